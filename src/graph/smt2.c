// The script shares nothing with the search, so another solver's answer does not rest on ours. Each start is
// a stage and a phase. Units and waiting concern the phases alone, so they need not be refuted stage by
// stage. No term multiplies a stage by ii, which would make a solver branch on integers.
#include "graph/smt2.h"

#include "base/integer.h"
#include "base/yaml_quote.h"
#include "graph/flatten.h"
#include "graph/structure.h"

#include <inttypes.h>

typedef struct Script {
    Text *out;
    const Graph *graph;
    int64_t ii;
    const bool *streaming;
    const Flat *flat; // whose graph that is
} Script;

// NULL if it always holds.
static const char *guards_text(const Script *script, const Guards *guards) {
    Text text = {.arena = script->out->arena};
    VEC_EACH (guard, guards) {
        text_add(&text, " (or false");
        for (int option = 0; option < MAX_OPTIONS; option++)
            if (guard->options >> option & 1)
                text_printf(&text, " (= choice%d %d)", guard->choice, option);
        text_add(&text, ")");
    }
    return text.length ? arena_printf(text.arena, "(and true%s)", text.data) : NULL;
}

static const char *op_exists(const Script *script, int op) {
    return guards_text(script, &script->flat->ops.at[op]);
}

static const char *edge_exists(const Script *script, const Edge *edge) {
    return guards_text(script, &script->flat->edges.at[edge - script->graph->edges.at]);
}

static const char *term(const Script *script, const char *format, ...) __attribute__((format(printf, 2, 3)));
static const char *term(const Script *script, const char *format, ...) {
    Text text = {.arena = script->out->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    return text_string(&text);
}

// Each of these takes NULL for a condition that always holds.
static const char *implied(const Script *script, const char *condition, const char *claim) {
    return condition ? term(script, "(=> %s %s)", condition, claim) : claim;
}

static const char *also(const Script *script, const char *condition, const char *claim) {
    return condition ? term(script, "(and %s %s)", condition, claim) : claim;
}

static const char *counted(const Script *script, const char *condition, const char *amount) {
    return condition ? term(script, "(ite %s %s 0)", condition, amount) : amount;
}

static void demand(const Script *script, const char *condition, const char *claim) {
    text_printf(script->out, "(assert %s)\n", implied(script, condition, claim));
}

static void write_choices(const Script *script, const Choices *choices) {
    for (int i = 0; i < choices->count; i++)
        text_printf(script->out, "(declare-const choice%d Int) (assert (<= 0 choice%d %d)) ; %s\n", i, i,
                    choices->at[i].options.count - 1, yaml_quote(script->out->arena, choices->at[i].name));
}

// A cycle is its stage times ii, plus its phase.
typedef struct Cycle {
    const char *stage, *phase;
} Cycle;

static Cycle named_cycle(const Script *script, const char *name, int index) {
    return (Cycle){term(script, "%s_stage%d", name, index), term(script, "%s_phase%d", name, index)};
}

static Cycle start_of(const Script *script, int op) {
    return named_cycle(script, "start", op);
}

static Cycle declare_cycle(const Script *script, const char *name, int index) {
    Cycle cycle = named_cycle(script, name, index);
    text_printf(script->out,
                "(declare-const %s Int) (declare-const %s Int) (assert (and (<= 0 %s) (< %s ii)))\n",
                cycle.stage, cycle.phase, cycle.phase, cycle.phase);
    return cycle;
}

// SMT-LIB has no negative numerals.
static const char *integer(const Script *script, int64_t value) {
    return value < 0 ? term(script, "(- %" PRId64 ")", -value) : term(script, "%" PRId64, value);
}

// `later` is at least so many cycles after `earlier`.
static const char *follows(const Script *script, Cycle earlier, Cycle later, int64_t cycles) {
    return term(script, "(follows (- %s %s) (- %s %s) %s %" PRId64 ")", later.stage, earlier.stage,
                later.phase, earlier.phase, integer(script, floor_div(cycles, script->ii)),
                floor_mod(cycles, script->ii));
}

static void write_ops(const Script *script, int max_stages) {
    text_add(script->out, "; where the first stage begins\n");
    Cycle origin = declare_cycle(script, "origin", 0);
    for (int op = 0; op < script->graph->ops.count; op++) {
        text_printf(script->out, "; op %d is %s\n", op,
                    yaml_quote(script->out->arena, script->graph->ops.at[op].name));
        Cycle start = declare_cycle(script, "start", op);
        demand(script, NULL, follows(script, origin, start, 0));
        demand(script, NULL, follows(script, start, origin, 1 - max_stages * script->ii));
        text_printf(script->out, "(declare-const group%d Int)\n", op);
    }
    text_add(script->out, "; No rule changes if all starts move together, so one may be fixed.\n"
                          "(assert (and (= start_stage0 0) (= start_phase0 0)))\n");
}

static void write_dependence(const Script *script) {
    text_add(script->out, "; 1. dependence\n");
    VEC_EACH (edge, &script->graph->edges) {
        int delay = script->streaming[edge->from] ? 0 : edge->delay;
        int transfer =
            edge->data && !script->streaming[edge->from] ? script->graph->ops.at[edge->from].transfer : 0;
        Cycle from = start_of(script, edge->from);
        Cycle to = start_of(script, edge->to);
        int64_t cycles = delay - edge->distance * script->ii;
        demand(script, edge_exists(script, edge), follows(script, from, to, cycles));
        if (transfer)
            demand(script, edge_exists(script, edge),
                   term(script, "(or (= group%d group%d) %s)", edge->from, edge->to,
                        follows(script, from, to, cycles + transfer)));
    }
}

// Op `now`, `offset` cycles after its start, is less than `cycles` past the start of some trip of `op`.
static const char *within(const Script *script, int now, int op, int64_t offset, int64_t cycles) {
    return term(script, "(within (+ (- start_phase%d start_phase%d) %" PRId64 ") %" PRId64 ")", now, op,
                floor_mod(offset, script->ii), cycles);
}

typedef struct Booking {
    int op;
    Use use;
} Booking;
typedef VEC(Booking) Bookings;

// A use that cannot share the unit with `now` gets a clause of its own, which solvers take better than a sum.
static void write_load(const Script *script, const Bookings *bookings, const Booking *now, int capacity) {
    const char *exists = op_exists(script, now->op);
    Text load = {.arena = script->out->arena};
    text_printf(&load, "%" PRId64, now->use.count * ceil_div(now->use.cycles, script->ii));
    VEC_EACH (other, bookings) {
        const char *other_exists = op_exists(script, other->op);
        int offset = now->use.at - other->use.at;
        if (other == now)
            continue;
        if (other->use.count + now->use.count > capacity) {
            const char *meets = within(script, now->op, other->op, offset, other->use.cycles);
            demand(script, exists, term(script, "(not %s)", also(script, other_exists, meets)));
            continue;
        }
        const char *meets = within(script, now->op, other->op, offset, other->use.cycles % script->ii);
        const char *copies =
            term(script, "(+ %" PRId64 " (ite %s %d 0))", other->use.count * (other->use.cycles / script->ii),
                 meets, other->use.count);
        text_printf(&load, " %s", counted(script, other_exists, copies));
    }
    demand(script, exists, term(script, "(>= %d (+ 0 %s))", capacity, load.data));
}

static void write_capacity(const Script *script, int unit) {
    const Graph *graph = script->graph;
    Bookings bookings = {0};
    text_printf(script->out, "; 2. capacity of %s, where each use begins\n",
                yaml_quote(script->out->arena, graph->machine.units.at[unit].name));
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (use, &graph->ops.at[op].uses)
            if (use->unit == unit && use->cycles)
                VEC_PUSH(script->out->arena, &bookings, (Booking){op, *use});
    VEC_EACH (now, &bookings)
        write_load(script, &bookings, now, graph->machine.units.at[unit].amount);
}

static const char *allowed_groups(const Script *script, int index) {
    const Op *op = &script->graph->ops.at[index];
    if (op->variable_latency)
        return term(script, "(= group%d (- 1))", index);
    if (op->group != NONE)
        return term(script, "(= group%d %d)", index, op->group);
    return term(script, "(<= 0 group%d %d)", index, machine_wide_groups(&script->graph->machine) - 1);
}

// Groups that nothing is pinned to are alike, so the first free op need only try one of them.
static void write_symmetry(const Script *script) {
    const Graph *graph = script->graph;
    bool pinned[MAX_GROUPS] = {0};
    int first = NONE;
    for (int op = graph->ops.count; op-- > 0;) {
        if (graph->ops.at[op].group >= 0)
            pinned[graph->ops.at[op].group] = true;
        else if (!graph->ops.at[op].variable_latency)
            first = op;
    }
    bool is_spare = false;
    for (int group = 0; first != NONE && group < machine_wide_groups(&graph->machine); group++) {
        if (is_spare && !pinned[group])
            text_printf(script->out, "(assert (distinct group%d %d)) ; by symmetry\n", first, group);
        is_spare |= !pinned[group];
    }
}

// An op that does not exist has a group to itself, where it meets no other.
static void write_placement(const Script *script) {
    const Graph *graph = script->graph;
    text_add(script->out, "; 3. placement; the loader is group -1\n");
    for (int op = 0; op < graph->ops.count; op++) {
        const char *exists = op_exists(script, op);
        demand(script, exists, allowed_groups(script, op));
        if (exists)
            demand(script, NULL, term(script, "(or %s (= group%d (- %d)))", exists, op, op + 2));
        for (int other = 0; other < graph->ops.count; other++)
            if (script->flat->origin.at[other] == graph->ops.at[op].with)
                demand(script, exists,
                       implied(script, op_exists(script, other),
                               term(script, "(= group%d group%d)", op, other)));
    }
    VEC_EACH (edge, &graph->edges)
        if (edge->local || edge->unbroken)
            demand(script, edge_exists(script, edge),
                   term(script, "(= group%d group%d)", edge->from, edge->to));
    write_symmetry(script);
}

static void write_waiting(const Script *script, int op) {
    const Graph *graph = script->graph;
    Text *out = script->out;
    text_printf(out, "(define-fun waits%d () Bool (or false %s", op,
                graph->machine.in_order ? "true" : "false");
    VEC_EACH (edge, &graph->edges) {
        if (edge->to != op || (!edge->blocking && script->streaming[edge->from]))
            continue;
        const char *waits =
            edge->blocking ? "true" : term(script, "(distinct group%d group%d)", edge->from, op);
        text_printf(out, " %s", also(script, edge_exists(script, edge), waits));
    }
    text_add(out, "))\n");
    demand(script, op_exists(script, op),
           term(script, "(=> waits%d (<= %d ii))", op, graph->ops.at[op].issue));
    for (int other = 0; other < graph->ops.count; other++)
        if (other != op && graph->ops.at[other].issue && !graph->ops.at[other].variable_latency)
            text_printf(out, "(assert (not (and waits%d (= group%d group%d) %s)))\n", op, op, other,
                        within(script, op, other, 0, graph->ops.at[other].issue));
}

// An end that is later than it need be can only break a rule.
static void write_ends(const Script *script) {
    for (int op = 0; op < script->graph->ops.count; op++) {
        if (!script->graph->ops.at[op].regs && !script->graph->ops.at[op].memory.count)
            continue;
        Cycle end = declare_cycle(script, "end", op);
        demand(script, NULL, follows(script, start_of(script, op), end, 0));
        VEC_EACH (edge, &script->graph->edges)
            if (edge->from == op && edge->data)
                demand(script, edge_exists(script, edge),
                       follows(script, start_of(script, edge->to), end,
                               edge->distance * script->ii + edge->hold));
    }
}

// What the live copies of an op's result take at the phase `now`.
static void write_held(const Script *script, int op, int amount) {
    text_printf(script->out,
                "(- (+ (* %d end_stage%d) (ite (< now end_phase%d) %d 0))"
                " (* %d start_stage%d) (ite (< now start_phase%d) %d 0))",
                amount, op, op, amount, amount, op, op, amount);
}

static void write_memory(const Script *script, int memory) {
    const Graph *graph = script->graph;
    Text *out = script->out;
    Ints holders = {0};
    text_printf(out,
                "; 5. liveness in %s, where each result begins\n(define-fun held%d ((now Int)) Int (+ 0 0",
                yaml_quote(out->arena, graph->machine.memories.at[memory].name), memory);
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (share, &graph->ops.at[op].memory)
            if (share->resource == memory) {
                text_add(out, "\n  ");
                write_held(script, op, share->amount);
                VEC_PUSH(out->arena, &holders, op);
            }
    text_add(out, "))\n");
    VEC_EACH (op, &holders)
        text_printf(out, "(assert (<= (held%d start_phase%d) %d))\n", memory, *op,
                    graph->machine.memories.at[memory].amount);
}

static void define_registers(const Script *script) {
    Text *out = script->out;
    text_add(out, "; 5. liveness in registers\n(define-fun registers ((group Int) (now Int)) Int (+ 0 0");
    for (int i = 0; i < script->graph->ops.count; i++) {
        const Op *op = &script->graph->ops.at[i];
        if (op->resident)
            text_printf(out, "\n  (ite (= group group%d) %d 0)", i, op->resident);
        if (op->regs) {
            text_printf(out, "\n  (ite (= group group%d) ", i);
            write_held(script, i, op->regs);
            text_add(out, " 0)");
        }
    }
    text_add(out, "))\n");
}

static void write_registers(const Script *script) {
    const Graph *graph = script->graph;
    const Machine *machine = &graph->machine;
    Text *out = script->out, peaks = {.arena = out->arena};
    define_registers(script);
    for (int group = 0; group < machine->groups; group++) {
        text_printf(out, "(declare-const peak%d Int) (assert (<= 0 peak%d))\n", group, group);
        if (machine->regs != NONE)
            text_printf(out, "(assert (<= peak%d %d))\n", group, machine->regs);
        for (int op = 0; op < graph->ops.count; op++)
            if (graph->ops.at[op].regs || graph->ops.at[op].resident)
                text_printf(out,
                            "(assert (=> (= group%d %d) (<= (registers group%d start_phase%d) peak%d)))\n",
                            op, group, op, op, group);
        text_printf(&peaks, " peak%d", group);
    }
    if (machine->regs_total != NONE)
        text_printf(out, "(assert (<= (+ 0%s) %d))\n", text_string(&peaks), machine->regs_total);
}

// Counted from the group's cut, both ends of an unbroken edge lie in one period.
static void write_cuts(const Script *script) {
    Text *out = script->out;
    text_add(out, "; cut\n");
    for (int group = 0; group < script->graph->machine.groups; group++) {
        text_printf(out, "(declare-const cut%d Int) (assert (and (<= 0 cut%d) (< cut%d ii)))\n", group, group,
                    group);
        VEC_EACH (edge, &script->graph->edges)
            if (edge->unbroken)
                demand(script, edge_exists(script, edge),
                       term(script,
                            "(=> (= group%d %d) (= (- start_stage%d (ite (< start_phase%d cut%d) 1 0))"
                            " (- (+ start_stage%d %d) (ite (< start_phase%d cut%d) 1 0))))",
                            edge->from, group, edge->from, edge->from, group, edge->to, edge->distance,
                            edge->to, group));
    }
}

// A ring exists while one of its writers does. NULL if it always does.
static const char *ring_exists(const Script *script, int ring) {
    Text writers = {.arena = script->out->arena};
    for (int op = 0; op < script->graph->ops.count; op++) {
        if (script->graph->ops.at[op].ring != ring)
            continue;
        if (!op_exists(script, op))
            return NULL;
        text_printf(&writers, " %s", op_exists(script, op));
    }
    return writers.length ? term(script, "(or false%s)", writers.data) : NULL;
}

static void write_ring(const Script *script, int index) {
    const Graph *graph = script->graph;
    const Ring *ring = &graph->rings.at[index];
    const char *deep_enough = term(script, "(>= depth%d %d)", index, ring->depth);
    text_printf(script->out, "(declare-const depth%d Int) (assert (>= depth%d 0)) ; of %s\n", index, index,
                yaml_quote(script->out->arena, ring->name));
    if (!ring->crossing_only)
        demand(script, ring_exists(script, index), deep_enough);
    VEC_EACH (edge, &graph->edges) {
        if (graph->ops.at[edge->from].ring != index || !edge->data)
            continue;
        Text needs = {.arena = script->out->arena};
        for (int writer = 0; writer < graph->ops.count; writer++) {
            if (graph->ops.at[writer].ring != index)
                continue;
            Cycle reuse = start_of(script, writer);
            reuse.stage = term(script, "(+ %s depth%d)", reuse.stage, index);
            const char *lasts = follows(script, start_of(script, edge->to), reuse,
                                        edge->distance * script->ii + max_of(edge->hold, 1));
            text_printf(&needs, " %s", implied(script, op_exists(script, writer), lasts));
        }
        const char *spared =
            ring->crossing_only ? term(script, "(= group%d group%d)", edge->from, edge->to) : "false";
        demand(script, edge_exists(script, edge),
               term(script, "(or %s (and %s%s))", spared, deep_enough, needs.data));
    }
}

static void write_bandwidth(const Script *script, int channel) {
    const Resource *rate = &script->graph->machine.bandwidth.at[channel];
    Text traffic = {.arena = script->out->arena};
    for (int op = 0; op < script->graph->ops.count; op++)
        VEC_EACH (share, &script->graph->ops.at[op].traffic)
            if (share->resource == channel)
                text_printf(&traffic, " %s",
                            counted(script, op_exists(script, op), term(script, "%d", share->amount)));
    text_printf(script->out, "(assert (<= (+ 0 0%s) (* %d %" PRId64 "))) ; bandwidth of %s\n",
                text_string(&traffic), rate->amount, script->ii, yaml_quote(script->out->arena, rate->name));
}

static void write_allocation(const Script *script) {
    const Graph *graph = script->graph;
    text_add(script->out, "; allocation\n");
    for (int ring = 0; ring < graph->rings.count; ring++)
        write_ring(script, ring);
    for (int memory = 0; memory < graph->machine.memories.count; memory++) {
        text_printf(script->out, "(assert (>= %d (+ 0 0", graph->machine.memories.at[memory].amount);
        for (int ring = 0; ring < graph->rings.count; ring++)
            if (graph->rings.at[ring].memory == memory)
                text_printf(script->out, " (* %d depth%d)", graph->rings.at[ring].slot, ring);
        text_add(script->out, ")))\n");
    }
}

void graph_write_smt2(Text *out, const Graph *whole, int64_t ii, int max_stages) {
    Flat flat = graph_flatten(out->arena, whole);
    const Graph *graph = &flat.graph;
    const Machine *machine = &graph->machine;
    Script script = {out, graph, ii, graph_streaming(out->arena, graph), &flat};
    text_printf(out,
                "; Satisfiable exactly if %s has a schedule with ii %" PRId64 " in at most %d stages.\n"
                "(set-logic QF_LIA)\n(define-fun ii () Int %" PRId64 ")\n"
                "; stages * ii + phases >= q * ii + r, for phases between -ii and ii, and an r from 0 to ii\n"
                "(define-fun follows ((stages Int) (phases Int) (q Int) (r Int)) Bool\n"
                "  (and (>= stages q) (or (> stages q) (>= phases r)) (or (> stages (+ q 1)) (>= (+ phases "
                "ii) r))))\n"
                "; (x mod ii) < n, for an x between -ii and 2 * ii\n"
                "(define-fun within ((x Int) (n Int)) Bool\n"
                "  (or (< (+ x ii) n) (and (<= 0 x) (< x n)) (and (<= ii x) (< (- x ii) n))))\n",
                yaml_quote(out->arena, graph->name), ii, max_stages, ii);
    if (whole->menu)
        write_choices(&script, &whole->menu->choices);
    write_ops(&script, max_stages);
    write_dependence(&script);
    for (int unit = 0; unit < machine->units.count; unit++)
        write_capacity(&script, unit);
    write_placement(&script);
    text_add(out, "; 4. waiting\n");
    for (int op = 0; op < graph->ops.count; op++)
        if (!graph->ops.at[op].variable_latency)
            write_waiting(&script, op);
    write_ends(&script);
    for (int memory = 0; memory < machine->memories.count; memory++)
        write_memory(&script, memory);
    if (machine->regs != NONE || machine->regs_total != NONE)
        write_registers(&script);
    write_cuts(&script);
    write_allocation(&script);
    for (int channel = 0; channel < machine->bandwidth.count; channel++)
        write_bandwidth(&script, channel);
    text_add(out, "(check-sat)\n");
}
