#include "report/cause.h"

#include "base/integer.h"
#include "base/plural.h"
#include "graph/bound.h"
#include "graph/structure.h"

#include <inttypes.h>

enum { MOST_LISTED = 24 };

static bool has_limit(const Core *core, LimitKind kind) {
    return core_has(core, (Limit){kind, NONE});
}

static const char *limit_name(Arena *arena, const Core *core, Limit limit) {
    const Machine *machine = &core->graph->machine;
    switch (limit.kind) {
    case LIMIT_UNIT:
        return arena_printf(arena, "unit %s", machine->units.at[limit.index].name);
    case LIMIT_MEMORY:
        return arena_printf(arena, "memory %s", machine->memories.at[limit.index].name);
    case LIMIT_BANDWIDTH:
        return arena_printf(arena, "the bandwidth of %s", machine->bandwidth.at[limit.index].name);
    case LIMIT_GROUPS:
        return arena_printf(arena, "the limit of %d group%s", machine_wide_groups(machine),
                            plural(machine_wide_groups(machine)));
    case LIMIT_STAGES:
        return arena_printf(arena, "the limit of %d stage%s", core->max_stages, plural(core->max_stages));
    default:
        return (const char *[]){[LIMIT_CUT] = "unbroken edges",
                                [LIMIT_TRANSFER] = "transfers",
                                [LIMIT_REGS_TOTAL] = "the registers of all groups",
                                [LIMIT_REGS] = "registers",
                                [LIMIT_WAITING] = "waiting",
                                [LIMIT_ORDER] = "the strategy's order",
                                [LIMIT_PLACEMENT] = "placement"}[limit.kind];
    }
}

// "a -> b -> a" for a cycle that is longer than the core's interval, or NULL.
static const char *recurrence(Arena *arena, const Core *core) {
    Bound bound = recurrence_bound(arena, core->graph);
    return core->ii && bound.ii > core->ii ? bound.cause : NULL;
}

// Units and storage come before the rules that only decide how they are shared.
static Limits by_weight(Arena *arena, const Core *core) {
    static const LimitKind KINDS[] = {LIMIT_ORDER,    LIMIT_REGS,      LIMIT_REGS_TOTAL, LIMIT_MEMORY,
                                      LIMIT_UNIT,     LIMIT_BANDWIDTH, LIMIT_WAITING,    LIMIT_CUT,
                                      LIMIT_TRANSFER, LIMIT_PLACEMENT, LIMIT_GROUPS,     LIMIT_STAGES};
    Limits sorted = {0};
    for (int i = 0; i < COUNT_OF(KINDS); i++)
        for (int at = core->limits.count - 1; at >= 0; at--)
            if (core->limits.at[at].kind == KINDS[i])
                VEC_PUSH(arena, &sorted, core->limits.at[at]);
    return sorted;
}

const char *report_cause(Arena *arena, const Core *core) {
    Limits limits = by_weight(arena, core);
    VEC(const char *) names = {0};
    const char *cycle = recurrence(arena, core);
    if (cycle)
        VEC_PUSH(arena, &names, cycle);
    VEC_EACH (limit, &limits)
        VEC_PUSH(arena, &names, limit_name(arena, core, *limit));
    Text out = {.arena = arena};
    for (int i = 0; i < names.count; i++)
        text_printf(&out, "%s%s", i == 1 ? ", with " : list_separator(i, i + 1 == names.count, " and "),
                    names.at[i]);
    return names.count ? text_string(&out) : "its dependences";
}

static int64_t share_of(const Shares *shares, int resource) {
    int64_t amount = 0;
    VEC_EACH (share, shares)
        amount += share->resource == resource ? share->amount : 0;
    return amount;
}

// Only a result that is read takes room.
static bool is_read(const Graph *graph, int op) {
    VEC_EACH (edge, &graph->edges)
        if (edge->from == op && edge->data)
            return true;
    return false;
}

static int64_t demand_of(const Graph *graph, int index, Limit limit) {
    const Op *op = &graph->ops.at[index];
    int64_t amount = 0;
    switch (limit.kind) {
    case LIMIT_UNIT:
        VEC_EACH (use, &op->uses)
            amount += use->unit == limit.index ? (int64_t)use->cycles * use->count : 0;
        return amount;
    case LIMIT_MEMORY:
        amount = is_read(graph, index) ? share_of(&op->memory, limit.index) : 0;
        return op->ring != NONE && graph->rings.at[op->ring].memory == limit.index
                   ? max_of(amount, graph->rings.at[op->ring].slot)
                   : amount;
    case LIMIT_BANDWIDTH:
        return share_of(&op->traffic, limit.index);
    case LIMIT_REGS:
    case LIMIT_REGS_TOTAL:
        if (op->variable_latency)
            return 0;
        return op->resident + (is_read(graph, index) ? op->regs : 0);
    case LIMIT_WAITING:
        return op->variable_latency ? 0 : op->issue;
    case LIMIT_TRANSFER:
        return is_read(graph, index) ? op->transfer : 0;
    default:
        return 0;
    }
}

static void write_demands(Text *out, const Graph *graph, Limit limit, bool adds_up) {
    int64_t total = 0;
    int count = 0;
    for (int op = 0; op < graph->ops.count; op++) {
        int64_t amount = demand_of(graph, op, limit);
        total += amount;
        const char *separator = adds_up ? " + " : ", ";
        if (amount && count++ < MOST_LISTED)
            text_printf(out, "%s%s %" PRId64, count == 1 ? ": " : separator, graph->ops.at[op].name, amount);
    }
    if (count > MOST_LISTED)
        text_printf(out, " and %d more", count - MOST_LISTED);
    if (count > 1 && adds_up)
        text_printf(out, " = %" PRId64, total);
}

static void write_placement(Text *out, const Core *core) {
    const Graph *graph = core->graph;
    int wide = machine_wide_groups(&graph->machine);
    const char *separator = " ";
    for (int first = 0; first < graph->ops.count; first++) {
        const Op *op = &graph->ops.at[first];
        int others = 0;
        for (int other = first + 1; other < graph->ops.count; other++)
            if (graph->ops.at[other].with == first) {
                if (!others++)
                    text_printf(out, "%s%s", separator, op->name);
                text_printf(out, ", %s", graph->ops.at[other].name);
            }
        text_add(out, others ? " share a group" : "");
        separator = others ? "; " : separator;
        if (op->group == NONE && !(op->variable_latency && (others || op->with != NONE)))
            continue;
        if (op->variable_latency)
            text_printf(out, "%s%s runs on the loader", separator, op->name);
        else
            text_printf(out, "%s%s is pinned to group %d", separator, op->name,
                        op->group - (op->group < wide ? 0 : core->added_groups));
        separator = "; ";
    }
}

static void write_limit(Text *out, const Core *core, Limit limit) {
    const Machine *machine = &core->graph->machine;
    text_printf(out, "  %s", limit_name(out->arena, core, limit));
    if (limit.kind == LIMIT_UNIT)
        text_printf(out, " takes %d at a time; cycles on it", machine->units.at[limit.index].amount);
    else if (limit.kind == LIMIT_MEMORY)
        text_printf(out, " holds %d; one copy of each result", machine->memories.at[limit.index].amount);
    else if (limit.kind == LIMIT_BANDWIDTH)
        text_printf(out, " is %d a cycle; traffic", machine->bandwidth.at[limit.index].amount);
    else if (limit.kind == LIMIT_REGS)
        text_printf(out, " are %d a group; one copy of each result", machine->regs);
    else if (limit.kind == LIMIT_REGS_TOTAL)
        text_printf(out, " are %d; one copy of each result", machine->regs_total);
    else if (limit.kind == LIMIT_WAITING)
        text_printf(out,
                    "%s: an op that waits cannot start while another of its group issues; cycles of issue",
                    machine->in_order ? " (the machine is in order)" : "");
    else if (limit.kind == LIMIT_TRANSFER)
        text_add(out, " to another group take extra cycles");
    else if (limit.kind == LIMIT_CUT)
        text_add(out, " must leave a cycle at which their group's loop body can begin");
    else if (limit.kind == LIMIT_PLACEMENT) {
        text_add(out, ":");
        write_placement(out, core);
    }
    write_demands(out, core->graph, limit,
                  limit.kind == LIMIT_UNIT || limit.kind == LIMIT_BANDWIDTH || limit.kind == LIMIT_WAITING);
    text_add(out, "\n");
}

static void write_edge(Text *out, const Core *core, const Edge *edge) {
    const Graph *graph = core->graph;
    bool holds =
        has_limit(core, LIMIT_MEMORY) || has_limit(core, LIMIT_REGS) || has_limit(core, LIMIT_REGS_TOTAL);
    int delay = op_is_streaming(graph, edge->from) ? 0 : edge->delay;
    text_printf(out, "  %s -> %s: %d cycle%s", graph->ops.at[edge->from].name, graph->ops.at[edge->to].name,
                delay, plural(delay));
    if (edge->distance)
        text_printf(out, ", %d trip%s later", edge->distance, plural(edge->distance));
    if (edge->hold && edge->data && holds)
        text_printf(out, ", held for %d", edge->hold);
    text_printf(out, "%s%s%s\n", edge->blocking && has_limit(core, LIMIT_WAITING) ? ", blocking" : "",
                edge->unbroken ? ", unbroken" : "", edge->data ? "" : ", order only");
}

void report_core(Text *out, const Core *core) {
    const Graph *graph = core->graph;
    Limits limits = by_weight(out->arena, core);
    text_add(out, "  ops");
    for (int op = 0; op < graph->ops.count; op++)
        text_printf(out, "%s %s", op ? "," : ":", graph->ops.at[op].name);
    text_add(out, "\n");
    VEC_EACH (limit, &limits)
        write_limit(out, core, *limit);
    for (int i = 0; i < min_of(graph->edges.count, MOST_LISTED); i++)
        write_edge(out, core, &graph->edges.at[i]);
    if (graph->edges.count > MOST_LISTED)
        text_printf(out, "  and %d more edges\n", graph->edges.count - MOST_LISTED);
    if (!core->minimal)
        text_add(out, "  (some of these may not be needed: the search for fewer ended early)\n");
}
