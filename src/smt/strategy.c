// Each strategy is the joint search on a narrower problem, so its schedules are valid for the real one.
#include "smt/strategy.h"

#include "base/integer.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "smt/problem.h"

Graph *graph_without_transfers(Arena *arena, const Graph *graph, bool lowered) {
    Graph *variant = graph_variant(arena, graph);
    VEC_EACH (edge, &variant->edges) {
        const Op *from = &graph->ops.at[edge->from];
        bool in_buffer = lowered && (from->ring == NONE || !graph->rings.at[from->ring].crossing_only);
        edge->local |=
            edge->data && !in_buffer && !from->variable_latency && !graph->ops.at[edge->to].variable_latency;
    }
    return variant;
}

static int duration(const Op *op) {
    int64_t cycles = max_of(op->cycles, op->issue);
    VEC_EACH (use, &op->uses)
        cycles = max_of(cycles, use->at + use->cycles);
    return (int)cycles;
}

// The part of an op's duration that lies before its start. A kernel's load starts when its data has come.
static int lead_of(const Graph *graph, int op, bool lowered) {
    return lowered && op_is_streaming(graph, op) ? duration(&graph->ops.at[op]) : 0;
}

// Each of the ops begins when the one before it has ended, and the first when the last trip's last has.
static void add_chain(Arena *arena, Graph *graph, const Ints *ops, bool lowered) {
    for (int i = 0; i < ops->count; i++) {
        int from = ops->at[i], to = ops->at[(i + 1) % ops->count];
        int delay =
            duration(&graph->ops.at[from]) - lead_of(graph, from, lowered) + lead_of(graph, to, lowered);
        VEC_PUSH(arena, &graph->lags, (Lag){from, to, i + 1 == ops->count, delay});
    }
}

// Of each op, whether it is a load that depends on nothing but loads.
static bool *find_prefetches(Arena *arena, const Graph *graph, const Ints *order) {
    bool *prefetch = NEW(arena, bool, graph->ops.count);
    VEC_EACH (op, order) {
        prefetch[*op] = graph->ops.at[*op].variable_latency;
        VEC_EACH (edge, &graph->edges)
            prefetch[*op] &= edge->to != *op || prefetch[edge->from];
    }
    return prefetch;
}

// A load has ended when its readers start, and begins no more than a trip before the first of them.
static void add_prefetch(Arena *arena, Graph *graph, int load, const Ints *order, bool lowered) {
    int lead = lead_of(graph, load, lowered), rest = duration(&graph->ops.at[load]) - lead;
    const Edge *first = NULL;
    VEC_EACH (reader, order)
        VEC_EACH (edge, &graph->edges)
            if (edge->from == load && edge->to == *reader) {
                VEC_PUSH(arena, &graph->lags, (Lag){load, *reader, edge->distance, rest});
                first = !first || edge->distance < first->distance ? edge : first;
            }
    if (first)
        VEC_PUSH(arena, &graph->lags, (Lag){first->to, load, 1 - first->distance, lead});
}

static Graph *in_sequence(Arena *arena, const Graph *graph, bool prefetches, bool lowered) {
    Graph *variant = graph_variant(arena, graph);
    Ints order = graph_topological_order(arena, graph), chain = {0};
    const bool *ahead = find_prefetches(arena, graph, &order);
    VEC_EACH (op, &order)
        if (prefetches && ahead[*op])
            add_prefetch(arena, variant, *op, &order, lowered);
        else
            VEC_PUSH(arena, &chain, *op);
    add_chain(arena, variant, &chain, lowered);
    return variant;
}

// Each streaming load goes a whole trip ahead, if there is room for that.
static void hoist_loads(Arena *arena, const Graph *variant, int max_stages, Schedule *schedule) {
    Arena *scratch = arena_child(arena);
    VEC_EACH (lag, &variant->lags) {
        if (!op_is_streaming(variant, lag->to))
            continue;
        arena_free(scratch);
        Schedule early = schedule_copy(scratch, variant, schedule);
        early.start[lag->to] = early.start[lag->from] + lag->delay - lag->distance * early.ii;
        schedule_normalise(variant, &early);
        if (early.stages <= max_stages && schedule_verify(scratch, variant, &early, NULL))
            *schedule = schedule_copy(arena, variant, &early);
    }
    arena_free(scratch);
}

// Ops that start in one cycle may come in either order.
Graph *graph_in_order_of(Arena *arena, const Graph *graph, const Schedule *model) {
    Graph *variant = graph_variant(arena, graph);
    const int64_t *start = model->start, ii = model->ii;
    for (int from = 0; from < graph->ops.count; from++) {
        int64_t next = ii;
        for (int to = 0; to < graph->ops.count; to++)
            next = min_of(next, floor_mod(start[to] - start[from] - 1, ii) + 1);
        for (int to = 0; to < graph->ops.count; to++) {
            int64_t behind = start[from] + next - start[to];
            if (behind % ii == 0)
                VEC_PUSH(arena, &variant->lags, (Lag){from, to, (int)(behind / ii), 0});
        }
    }
    return variant;
}

SolveOptions options_left(const SolveOptions *options) {
    SolveOptions left = *options;
    if (left.budget)
        left.budget = max_of(left.budget - options->report->spent, 1);
    return left;
}

static Outcome solve_variant(Arena *arena, Diag *diag, const Graph *graph, SolveOptions options,
                             Schedule *schedule) {
    options.report->graph = graph;
    options.report->max_stages = options.max_stages;
    Outcome outcome = (options.method == METHOD_TIME_INDEXED ? solve_by_time_index : solve_by_differences)(
        arena, diag, graph, &options, schedule);
    if (outcome == OUTCOME_SCHEDULE && options.method == METHOD_TIME_INDEXED)
        schedule->found_by = schedule->proved_by = BY_Z3;
    options.report->settled = outcome == OUTCOME_SCHEDULE && schedule->proof != PROOF_NONE;
    options.report->refuted = outcome == OUTCOME_INFEASIBLE && !options.report->rounded;
    return outcome;
}

static Outcome solve_in_two_phases(Arena *arena, Diag *diag, const Graph *graph, const SolveOptions *options,
                                   Schedule *schedule) {
    Graph *blind = graph_variant(arena, graph);
    VEC_EACH (op, &blind->ops)
        op->issue = op->transfer = 0;
    SolveOptions first = *options;
    first.ii = first.alternatives = 0;
    first.budget = ceil_div(options->budget, 2);
    Schedule starts;
    Outcome outcome = solve_variant(arena, diag, blind, first, &starts);
    if (outcome != OUTCOME_SCHEDULE)
        return outcome;
    return solve_variant(arena, diag, graph_in_order_of(arena, graph, &starts), options_left(options),
                         schedule);
}

static Outcome follow(Arena *arena, Diag *diag, const Graph *graph, SolveOptions options,
                      Schedule *schedule) {
    Strategy strategy = options.strategy;
    if (strategy == STRATEGY_TWO_PHASE)
        return solve_in_two_phases(arena, diag, graph, &options, schedule);
    if (strategy == STRATEGY_SEQUENTIAL || strategy == STRATEGY_DOUBLE_BUFFERED)
        graph = in_sequence(arena, graph, strategy == STRATEGY_DOUBLE_BUFFERED, options.lowered);
    if (strategy == STRATEGY_PIPELINED)
        graph = graph_without_transfers(arena, graph, options.lowered);
    if (strategy == STRATEGY_SPECIALISED)
        options.max_stages = 1;
    Outcome outcome = solve_variant(arena, diag, graph, options, schedule);
    if (outcome == OUTCOME_SCHEDULE && strategy == STRATEGY_DOUBLE_BUFFERED && !options.lowered)
        for (int i = 0; i <= schedule->other_count; i++)
            hoist_loads(arena, graph, options.max_stages, i ? &schedule->others[i - 1] : schedule);
    return outcome;
}

// What was proved of the narrower problem says nothing of the real one.
static void restate_claims(Arena *arena, const Graph *graph, const SolveOptions *options,
                           Schedule *schedule) {
    const char *name = STRATEGY_NAMES[options->strategy];
    if (schedule->proof != PROOF_NONE)
        schedule->standing = arena_printf(arena, "the best under --strategy=%s", name);
    else if (!options->ii)
        schedule->standing = arena_printf(arena, "the best that was found under --strategy=%s", name);
    schedule->bound = graph_bound(arena, graph).ii;
    schedule->proof = schedule->ii == schedule->bound ? PROOF_BOUND : PROOF_NONE;
}

Outcome solve(Arena *arena, Diag *diag, const Graph *graph, const SolveOptions *options, Schedule *schedule) {
    SolveOptions own = *options;
    SolveReport unread;
    own.report = own.report ? own.report : &unread;
    *own.report = (SolveReport){0};
    Outcome outcome = follow(arena, diag, graph, own, schedule);
    if (outcome != OUTCOME_SCHEDULE)
        return outcome;
    if (options->strategy != STRATEGY_JOINT)
        restate_claims(arena, graph, options, schedule);
    for (int i = 0; i <= schedule->other_count; i++) {
        Schedule *each = i ? &schedule->others[i - 1] : schedule;
        each->bound = schedule->bound;
        each->proof = schedule->proof;
        each->proved_by = schedule->proved_by;
        each->strategy = options->strategy;
        each->max_stages = options->max_stages;
    }
    return outcome;
}
