// A minimal unsatisfiable core by deletion: each fact goes for good if the rest still has no schedule. The
// facts are the user's ops, edges and limits, not the formula's clauses, since windows and bounds refute
// without one.
#include "smt/core.h"

#include "base/integer.h"
#include "graph/bound.h"
#include "smt/relax.h"
#include "smt/window.h"

#include <string.h>

enum { CHECK_SHARE = 8 }; // one check may take this part of the budget

// The ways to refute, the cheapest first. The cheap ones leave little for the solver to be asked about.
typedef enum Judge { JUDGE_BOUND, JUDGE_WINDOW, JUDGE_SOLVER } Judge;

typedef struct Shrinker {
    Arena *arena, *scratch;
    const Graph *graph; // with its placement all in `with` and pins
    const SolveOptions *options;
    int64_t ii, spent;
    Limits limits;
    bool *kept; // of each fact: the limits, then the ops, then the edges
    Judge judge;
    bool doubts; // some fact was kept for lack of an answer
} Shrinker;

static Shares shares_without(Arena *arena, const Shares *shares, int resource) {
    Shares rest = {0};
    VEC_EACH (share, shares)
        if (share->resource != resource)
            VEC_PUSH(arena, &rest, *share);
    return rest;
}

static void lift_from_op(Arena *arena, Op *op, Limit limit) {
    if (limit.kind == LIMIT_TRANSFER)
        op->transfer = 0;
    if (limit.kind == LIMIT_WAITING)
        op->issue = 0;
    if (limit.kind == LIMIT_PLACEMENT)
        op->group = op->with = NONE;
    if (limit.kind == LIMIT_MEMORY)
        op->memory = shares_without(arena, &op->memory, limit.index);
    if (limit.kind == LIMIT_BANDWIDTH)
        op->traffic = shares_without(arena, &op->traffic, limit.index);
    if (limit.kind != LIMIT_UNIT)
        return;
    Op whole = *op;
    memset(&op->uses, 0, sizeof op->uses);
    VEC_EACH (use, &whole.uses)
        if (use->unit != limit.index)
            VEC_PUSH(arena, &op->uses, *use);
}

void lift_limit(Arena *arena, Graph *variant, Limit limit) {
    Machine *machine = &variant->machine;
    VEC_EACH (op, &variant->ops)
        lift_from_op(arena, op, limit);
    VEC_EACH (edge, &variant->edges) {
        edge->local =
            limit.kind != LIMIT_PLACEMENT && (edge->local || (limit.kind == LIMIT_CUT && edge->unbroken));
        edge->unbroken &= limit.kind != LIMIT_CUT;
    }
    if (limit.kind == LIMIT_MEMORY) {
        variant->rings.at = arena_copy(arena, variant->rings.at, sizeof(Ring) * (size_t)variant->rings.count);
        VEC_EACH (ring, &variant->rings)
            ring->slot = ring->memory == limit.index ? 0 : ring->slot;
    }
    machine->regs = limit.kind == LIMIT_REGS ? NONE : machine->regs;
    machine->regs_total = limit.kind == LIMIT_REGS_TOTAL ? NONE : machine->regs_total;
    machine->narrow = limit.kind == LIMIT_PLACEMENT ? 0 : machine->narrow;
    if (limit.kind == LIMIT_GROUPS)
        graph_set_wide_groups(variant, (int)min_of(machine->groups + variant->ops.count, MAX_GROUPS) -
                                           machine->narrow);
    if (limit.kind == LIMIT_ORDER)
        variant->lags.count = 0;
}

bool core_has(const Core *core, Limit limit) {
    VEC_EACH (held, &core->limits)
        if (held->kind == limit.kind && (limit.index == NONE || held->index == limit.index))
            return true;
    return false;
}

static void add_limits(Shrinker *shrinker, LimitKind kind, int count) {
    for (int i = count - 1; i >= 0; i--)
        VEC_PUSH(shrinker->arena, &shrinker->limits, (Limit){kind, i});
}

static void list_limits(Shrinker *shrinker) {
    const Graph *graph = shrinker->graph;
    const Machine *machine = &graph->machine;
    bool cuts = false, transfers = false;
    VEC_EACH (edge, &graph->edges) {
        cuts |= edge->unbroken;
        transfers |= graph->ops.at[edge->from].transfer > 0;
    }
    const int counts[] = {[LIMIT_CUT] = cuts,
                          [LIMIT_TRANSFER] = transfers,
                          [LIMIT_REGS_TOTAL] = machine->regs_total != NONE,
                          [LIMIT_MEMORY] = machine->memories.count,
                          [LIMIT_REGS] = machine->regs != NONE,
                          [LIMIT_WAITING] = 1,
                          [LIMIT_BANDWIDTH] = machine->bandwidth.count,
                          [LIMIT_UNIT] = machine->units.count,
                          [LIMIT_ORDER] = graph->lags.count > 0,
                          [LIMIT_PLACEMENT] = 1,
                          [LIMIT_GROUPS] = 1,
                          [LIMIT_STAGES] = 1};
    for (int kind = 0; kind < COUNT_OF(counts); kind++)
        add_limits(shrinker, (LimitKind)kind, counts[kind]);
}

// Ops that must share a group still must when the ops and edges that linked them are gone.
static const Graph *with_plain_placement(Arena *arena, const Graph *graph) {
    Graph *plain = graph_variant(arena, graph), *unpinned = graph_variant(arena, graph);
    unpinned->machine = (Machine){.groups = MAX_GROUPS};
    VEC_EACH (op, &unpinned->ops) {
        op->group = NONE;
        op->variable_latency = false;
    }
    Classes classes = graph_classes(arena, unpinned);
    for (int op = 0; op < graph->ops.count; op++) {
        int first = 0;
        while (classes.of[first] != classes.of[op])
            first++;
        plain->ops.at[op].with = first;
        plain->ops.at[op].mirror = NULL;
    }
    VEC_EACH (edge, &plain->edges)
        edge->local = false;
    return plain;
}

// The ops of a class that are left link to the first of them, and a ring goes with its last writer.
static void detach_dropped_ops(Arena *arena, Graph *graph, const bool *kept) {
    int *head = NEW(arena, int, graph->ops.count);
    int *writers = NEW(arena, int, graph->rings.count), *left = NEW(arena, int, graph->rings.count);
    for (int i = 0; i < graph->ops.count; i++) {
        Op *op = &graph->ops.at[i];
        if (kept[i] && !head[op->with])
            head[op->with] = i + 1;
        op->with = kept[i] && head[op->with] != i + 1 ? head[op->with] - 1 : NONE;
        if (op->ring != NONE) {
            writers[op->ring]++;
            left[op->ring] += kept[i];
        }
    }
    graph->rings.at = arena_copy(arena, graph->rings.at, sizeof(Ring) * (size_t)graph->rings.count);
    for (int ring = 0; ring < graph->rings.count; ring++)
        if (writers[ring] && !left[ring])
            graph->rings.at[ring].slot = 0;
}

static Core what_is_kept(Arena *arena, const Shrinker *shrinker) {
    const Graph *whole = shrinker->graph;
    const bool *ops = shrinker->kept + shrinker->limits.count, *edges = ops + whole->ops.count;
    Graph *thin = graph_variant(arena, whole);
    thin->edges.count = 0;
    for (int i = 0; i < whole->edges.count; i++)
        if (edges[i])
            VEC_PUSH(arena, &thin->edges, whole->edges.at[i]);
    detach_dropped_ops(arena, thin, ops);
    Graph *part = relax_to_ops(arena, thin, ops);
    Core core = {.graph = part, .max_stages = shrinker->options->max_stages, .ii = shrinker->options->ii};
    for (int i = 0; i < shrinker->limits.count; i++)
        if (shrinker->kept[i])
            VEC_PUSH(arena, &core.limits, shrinker->limits.at[i]);
        else if (shrinker->limits.at[i].kind == LIMIT_STAGES)
            core.max_stages = MAX_STAGES;
        else
            lift_limit(arena, part, shrinker->limits.at[i]);
    core.added_groups = part->machine.groups - whole->machine.groups;
    return core;
}

static Outcome judge(Shrinker *shrinker) {
    Arena *arena = shrinker->scratch;
    arena_free(arena);
    Core core = what_is_kept(arena, shrinker);
    const SolveOptions *whole = shrinker->options;
    if (!core.graph->ops.count)
        return OUTCOME_SCHEDULE;
    if (watch_cancelled(whole->watch))
        return OUTCOME_BUDGET;
    if (graph_bound(arena, core.graph).ii > shrinker->ii)
        return OUTCOME_INFEASIBLE;
    Problem problem = problem_new(arena, core.graph);
    TimeWindow window;
    if (problem_obstacle(arena, &problem) ||
        (shrinker->judge >= JUDGE_WINDOW &&
         !window_open(arena, &problem, (Scope){.ii = shrinker->ii, .stages = core.max_stages}, &window)))
        return OUTCOME_INFEASIBLE;
    if (shrinker->judge < JUDGE_SOLVER || (whole->budget && shrinker->spent >= whole->budget))
        return OUTCOME_BUDGET;
    SolveReport report;
    Schedule found;
    SolveOptions options = {.max_stages = core.max_stages,
                            .budget = ceil_div(whole->budget, CHECK_SHARE),
                            .ii = shrinker->ii,
                            .interval_only = true,
                            .watch = whole->watch,
                            .report = &report};
    Outcome outcome = solve(arena, &(Diag){.arena = arena}, core.graph, &options, &found);
    shrinker->spent += report.spent;
    return outcome;
}

// Drops all of the facts if it can, and else what it can of each half, the later one first.
static void shrink(Shrinker *shrinker, const int *facts, int count) {
    if (!count)
        return;
    for (int i = 0; i < count; i++)
        shrinker->kept[facts[i]] = false;
    Outcome outcome = judge(shrinker);
    if (outcome == OUTCOME_INFEASIBLE)
        return;
    for (int i = 0; i < count; i++)
        shrinker->kept[facts[i]] = true;
    if (count == 1) {
        shrinker->doubts |= outcome != OUTCOME_SCHEDULE;
        return;
    }
    shrink(shrinker, facts + count / 2, count - count / 2);
    shrink(shrinker, facts, count / 2);
}

static void shrink_limits(Shrinker *shrinker, LimitKind first, LimitKind last) {
    for (int i = 0; i < shrinker->limits.count; i++)
        if (shrinker->kept[i] && shrinker->limits.at[i].kind >= first && shrinker->limits.at[i].kind <= last)
            shrink(shrinker, &i, 1);
}

// Lifting the last limits makes a formula larger, so they wait until few ops are left.
static void shrink_all(Shrinker *shrinker) {
    const Graph *graph = shrinker->graph;
    bool *ops = shrinker->kept + shrinker->limits.count, *edges = ops + graph->ops.count;
    Ints facts = {0};
    shrinker->doubts = false;
    shrink_limits(shrinker, LIMIT_CUT, LIMIT_ORDER);
    for (int op = 0; op < graph->ops.count; op++)
        if (ops[op])
            VEC_PUSH(shrinker->arena, &facts, shrinker->limits.count + op);
    shrink(shrinker, facts.at, facts.count);
    facts.count = 0;
    for (int i = 0; i < graph->edges.count; i++)
        if (edges[i] && ops[graph->edges.at[i].from] && ops[graph->edges.at[i].to])
            VEC_PUSH(shrinker->arena, &facts, shrinker->limits.count + graph->ops.count + i);
    shrink(shrinker, facts.at, facts.count);
    shrink_limits(shrinker, LIMIT_PLACEMENT, LIMIT_STAGES);
}

Core find_core(Arena *arena, const Graph *graph, const SolveOptions *options) {
    Shrinker shrinker = {
        .arena = arena, .scratch = arena_child(arena), .options = options, .ii = options->ii};
    shrinker.graph = with_plain_placement(arena, graph);
    if (!shrinker.ii) {
        Problem problem = problem_new(shrinker.scratch, graph);
        shrinker.ii =
            max_of(problem_ceiling(shrinker.scratch, &problem), graph_bound(shrinker.scratch, graph).ii);
    }
    list_limits(&shrinker);
    size_t facts = (size_t)shrinker.limits.count + (size_t)graph->ops.count + (size_t)graph->edges.count;
    shrinker.kept = memset(NEW(arena, bool, facts), true, facts);
    for (; shrinker.judge < JUDGE_SOLVER; shrinker.judge++)
        if (judge(&shrinker) == OUTCOME_INFEASIBLE)
            shrink_all(&shrinker);
    shrink_all(&shrinker);
    arena_free(shrinker.scratch);
    Core core = what_is_kept(arena, &shrinker);
    core.minimal = !shrinker.doubts;
    return core;
}
