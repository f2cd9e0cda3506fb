#include "smt/one_order.h"

#include "base/integer.h"

static bool is_labelled_in(const Problem *problem, const Schedule *schedule, int op, int group) {
    return schedule->group[op] == group && problem->mirror[op].size > 1;
}

// A group's ops with one label correspond to another's in their order. NONE if `group` has too few.
static int counterpart(const Problem *problem, const Schedule *schedule, int op, int group) {
    int label = problem->mirror[op].first;
    int earlier = 0;
    for (int other = label; other < op; other++)
        earlier += problem->mirror[other].first == label && schedule->group[other] == schedule->group[op];
    for (int other = label; other < problem->count; other++)
        if (problem->mirror[other].first == label && schedule->group[other] == group && !earlier--)
            return other;
    return NONE;
}

static bool is_like(const Problem *problem, const Schedule *schedule, int group, int model) {
    for (int op = 0; op < problem->count; op++)
        if (is_labelled_in(problem, schedule, op, model) && counterpart(problem, schedule, op, group) == NONE)
            return false;
    return true;
}

// To the labelled op that follows `from` round its group's loop.
static Lag lag_to_next(const Problem *problem, const Schedule *schedule, int from) {
    const int64_t *start = schedule->start;
    int64_t least_gap = INT64_MAX;
    int next = from;
    for (int to = 0; to < problem->count; to++) {
        int64_t gap = floor_mod(start[to] - start[from] - 1, schedule->ii) + 1;
        if (is_labelled_in(problem, schedule, to, schedule->group[from]) && gap < least_gap) {
            least_gap = gap;
            next = to;
        }
    }
    return (Lag){from, next, (int)((start[from] + least_gap - start[next]) / schedule->ii), 1};
}

static bool keeps(const Schedule *schedule, Lag lag) {
    return schedule->start[lag.to] + lag.distance * schedule->ii >= schedule->start[lag.from] + lag.delay;
}

// Gives whether the schedule keeps all the lags that it adds.
static bool add_order(Arena *arena, const Problem *problem, const Schedule *schedule, int model, Lags *lags) {
    bool is_kept = true;
    for (int group = 0; group < problem->graph->machine.groups; group++) {
        if (!is_like(problem, schedule, group, model))
            continue;
        for (int op = 0; op < problem->count; op++) {
            if (!is_labelled_in(problem, schedule, op, model))
                continue;
            Lag lag = lag_to_next(problem, schedule, op);
            lag.from = counterpart(problem, schedule, lag.from, group);
            lag.to = counterpart(problem, schedule, lag.to, group);
            is_kept &= keeps(schedule, lag);
            VEC_PUSH(arena, lags, lag);
        }
    }
    return is_kept;
}

bool is_in_one_order(Arena *arena, const Problem *problem, const Schedule *schedule) {
    for (int model = 0; problem->has_mirror && model < problem->graph->machine.groups; model++)
        if (!add_order(arena, problem, schedule, model, &(Lags){0}))
            return false;
    return true;
}

Graphs graphs_in_one_order(Arena *arena, const Graph *graph, const Schedule *schedule) {
    Problem problem = problem_new(arena, graph);
    Graphs variants = {0};
    for (int model = 0; problem.has_mirror && model < graph->machine.groups; model++) {
        Graph *variant = graph_variant(arena, graph);
        for (int op = 0; op < problem.count; op++)
            if (schedule->group[op] != LOADER)
                variant->ops.at[op].group = schedule->group[op];
        if (!add_order(arena, &problem, schedule, model, &variant->lags))
            VEC_PUSH(arena, &variants, variant);
    }
    return variants;
}

// By their labels, which are in the order of their first ops.
static Ints ops_pinned_to(Arena *arena, const Problem *problem, int group) {
    Ints ops = {0};
    for (int label = 0; label < problem->count; label++)
        for (int op = label; op < problem->count; op++)
            if (problem->mirror[op].first == label && problem->graph->ops.at[op].group == group)
                VEC_PUSH(arena, &ops, op);
    return ops;
}

Graph *graph_in_lockstep(Arena *arena, const Graph *graph) {
    Problem problem = problem_new(arena, graph);
    Graph *variant = graph_variant(arena, graph);
    for (int group = 0; group < problem.classes.wide; group++) {
        Ints ops = ops_pinned_to(arena, &problem, group);
        for (int i = 0; i < ops.count; i++) {
            bool is_last = i + 1 == ops.count;
            VEC_PUSH(arena, &variant->lags, (Lag){ops.at[i], ops.at[is_last ? 0 : i + 1], is_last, 1});
        }
    }
    return variant;
}
