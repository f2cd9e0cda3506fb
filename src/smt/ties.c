// Chooses among schedules of equal interval and stages, with a small and bounded effort.
#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/one_order.h"
#include "smt/search.h"

enum {
    TIE_EFFORT = 300000,     // Z3 resource units for one check
    TIE_ALLOWANCE = 1000000, // units for all ties together
    TIE_STEPS = 4,           // improvements of one kind
    SLACK_TRIES = 12,
};

// Lower is better, and an earlier entry outweighs all later ones.
typedef enum Measure { STAGES, UNMIRRORED, CROWDED, CROSSINGS, UNLIKE, REGISTERS, MEASURES } Measure;
typedef struct Cost {
    int64_t of[MEASURES];
} Cost;

static Cost cost_of(Search *search, const Schedule *schedule) {
    const Problem *problem = &search->problem;
    Cost cost = {.of[STAGES] = schedule->stages};
    for (int op = 0; op < problem->count; op++) {
        int first = problem->mirror[op].first;
        cost.of[UNMIRRORED] |=
            schedule->start[op] - schedule->start[first] != mirror_offset(problem, op, schedule->ii);
        for (int other = first; other < op; other++)
            cost.of[CROWDED] |=
                mirror_spreads(problem, op, other) && schedule->group[op] == schedule->group[other];
    }
    VEC_EACH (edge, &search->graph->edges)
        cost.of[CROSSINGS] += edge_crosses(schedule, edge);
    cost.of[UNLIKE] = !is_in_one_order(search->scratch, problem, schedule);
    for (int group = 0; group < search->graph->machine.groups; group++)
        cost.of[REGISTERS] = max_of(cost.of[REGISTERS],
                                    schedule_register_peak(search->scratch, search->graph, schedule, group));
    return cost;
}

static bool keep_unless_worse(Search *search, const Schedule *found) {
    Cost offered = cost_of(search, found), held = cost_of(search, &search->best);
    int measure = 0;
    while (measure < MEASURES && offered.of[measure] == held.of[measure])
        measure++;
    if (measure < MEASURES && offered.of[measure] > held.of[measure])
        return false;
    search_keep(search, found);
    return true;
}

// Schedules that are as mirrored and as spread as the best one.
static Goal like_best(Search *search) {
    Cost cost = cost_of(search, &search->best);
    Goal goal = search_goal(
        search,
        (Scope){.ii = search->best.ii, .stages = search->best.stages, .mirrored = !cost.of[UNMIRRORED]});
    goal.spread = !cost.of[CROWDED];
    return goal;
}

static bool may_go_on(const Search *search) {
    return search->report.spent < search->ties_end;
}

static void try_repair(Search *search, Goal goal) {
    Schedule found;
    if (search_repair(search, goal, choose_groups(search->arena, &search->problem, goal.scope.ii, NULL),
                      search_repair_ticks(search), &found))
        keep_unless_worse(search, &found);
}

static bool try_solver(Search *search, Goal goal) {
    Schedule found;
    return may_go_on(search) && search_ask(search, goal, TIE_EFFORT, &found) == ANSWER_YES &&
           keep_unless_worse(search, &found);
}

static void prefer_mirrored(Search *search) {
    Goal goal = like_best(search);
    if (goal.scope.mirrored && goal.spread)
        return;
    goal.scope.mirrored = goal.spread = true;
    try_repair(search, goal);
    Goal held = like_best(search);
    if ((held.scope.mirrored && held.spread) || try_solver(search, goal) || held.spread)
        return;
    held.spread = true;
    try_repair(search, held);
    if (!like_best(search).spread)
        try_solver(search, held);
}

// On groups chosen so that only the edges that must cross do.
static void try_keeping_together(Search *search) {
    Graph *joined = graph_variant(search->arena, search->graph);
    VEC_EACH (edge, &joined->edges)
        edge->local |= !classes_apart(&search->problem.classes, edge->from, edge->to);
    Problem problem = problem_new(search->arena, joined);
    Goal goal = like_best(search);
    Schedule found;
    if (!problem_obstacle(search->arena, &problem) &&
        search_repair(search, goal, choose_groups(search->arena, &problem, goal.scope.ii, NULL),
                      search_repair_ticks(search), &found))
        keep_unless_worse(search, &found);
}

static void prefer_few_crossings(Search *search) {
    int forced = 0;
    VEC_EACH (edge, &search->graph->edges)
        forced += classes_apart(&search->problem.classes, edge->from, edge->to);
    if (cost_of(search, &search->best).of[CROSSINGS] > forced)
        try_repair(search, like_best(search));
    if (cost_of(search, &search->best).of[CROSSINGS] > forced)
        try_keeping_together(search);
    for (int step = 0; step < TIE_STEPS; step++) {
        Goal goal = like_best(search);
        int crossings = (int)cost_of(search, &search->best).of[CROSSINGS];
        goal.most_crossings = step ? forced + (crossings - 1 - forced) * step / (TIE_STEPS - 1) : forced;
        if (crossings <= forced)
            return;
        if (!try_solver(search, goal))
            forced = goal.most_crossings + 1;
    }
}

static bool try_variant(Search *search, const Graph *variant) {
    Goal goal = like_best(search);
    Schedule found;
    goal.graph = variant;
    goal.hasty = true;
    return may_go_on(search) &&
           search_repair(search, goal, search->best.group, search_repair_ticks(search) / 3, &found) &&
           keep_unless_worse(search, &found);
}

// Gives the graph that holds the groups to one order, or else the search's own.
static const Graph *prefer_one_order(Search *search) {
    Graphs variants = graphs_in_one_order(search->arena, search->graph, &search->best);
    VEC_EACH (variant, &variants) {
        Goal goal = like_best(search);
        goal.graph = *variant;
        if (try_variant(search, *variant) || try_solver(search, goal))
            return *variant;
    }
    return search->graph;
}

// The step halves at each failure. Gives the graph with the peak that was reached as its limit.
static Graph *prefer_few_registers(Search *search, const Graph *graph) {
    Graph *variant = graph_variant(search->arena, graph);
    int64_t peak = cost_of(search, &search->best).of[REGISTERS], step = peak / 8;
    for (int tries = 0; tries < 2 * TIE_STEPS && step && peak <= MAX_NUMBER; tries++) {
        variant->machine.regs = (int)(peak - step);
        if (try_variant(search, variant))
            peak = cost_of(search, &search->best).of[REGISTERS];
        else
            step /= 4;
        step = min_of(step, peak);
    }
    variant->machine.regs = peak && peak <= MAX_NUMBER ? (int)peak : search->graph->machine.regs;
    return variant;
}

static bool is_awaited(const Search *search, const Edge *edge) {
    return !search->problem.streaming[edge->from] && search->best.group[edge->to] != LOADER &&
           (edge->blocking || edge->unbroken || edge_crosses(&search->best, edge));
}

static int64_t slack_of(const Search *search, const Edge *edge) {
    const Schedule *best = &search->best;
    return best->start[edge->to] + edge->distance * best->ii - best->start[edge->from] -
           problem_delay(&search->problem, edge, edge_crosses(best, edge));
}

// Each wait in turn gets `wanted` cycles of slack, if it can without taking any from another. The delays of
// `variant` hold what has been gained.
static void widen_waits(Search *search, Graph *variant, int wanted) {
    const Edge *edges = search->graph->edges.at;
    for (int i = 0; i < variant->edges.count; i++)
        if (is_awaited(search, &edges[i]) && slack_of(search, &edges[i]) >= wanted)
            variant->edges.at[i].delay = edges[i].delay + wanted;
    for (int i = 0, tries = SLACK_TRIES; i < variant->edges.count && tries; i++) {
        int *delay = &variant->edges.at[i].delay;
        int before = *delay;
        if (!is_awaited(search, &edges[i]) || before == edges[i].delay + wanted)
            continue;
        *delay = edges[i].delay + wanted;
        if (slack_of(search, &edges[i]) >= wanted)
            continue;
        if (!try_variant(search, variant))
            *delay = before;
        tries--;
    }
}

// A late result stalls a wait that has no slack. All waits get a little before any gets more.
static void prefer_slack(Search *search, Graph *variant) {
    static const int PARTS_OF_PERIOD[] = {16, 6, 3};
    for (int round = 0; round < COUNT_OF(PARTS_OF_PERIOD); round++)
        widen_waits(search, variant, (int)min_of(search->best.ii / PARTS_OF_PERIOD[round], MAX_NUMBER));
}

// A streaming op takes its slot as late as its readers allow.
static void delay_streaming(Search *search) {
    const Graph *graph = search->graph;
    for (int op = 0; op < graph->ops.count; op++) {
        if (!search->problem.streaming[op])
            continue;
        arena_free(search->scratch);
        Schedule later = schedule_copy(search->scratch, graph, &search->best);
        int64_t first_other = INT64_MAX / 2, latest = INT64_MAX;
        for (int other = 0; other < graph->ops.count; other++)
            first_other = other == op ? first_other : min_of(first_other, later.start[other]);
        VEC_EACH (edge, &graph->edges)
            if (edge->from == op)
                latest = min_of(latest, later.start[edge->to] + edge->distance * later.ii);
        if (latest == INT64_MAX)
            continue;
        later.start[op] = min_of(latest, first_other + later.stages * later.ii - 1);
        schedule_normalise(graph, &later);
        if (schedule_verify(search->scratch, graph, &later, NULL))
            search_keep(search, &later);
    }
}

// Groups that nothing is pinned to take their numbers in the order of their first op.
static void renumber_groups(Search *search) {
    const Graph *graph = search->graph;
    int number[MAX_GROUPS], next = 0;
    bool pinned[MAX_GROUPS] = {0};
    VEC_EACH (op, &graph->ops)
        if (op->group >= 0)
            pinned[op->group] = true;
    for (int group = 0; group < MAX_GROUPS; group++)
        number[group] = pinned[group] ? group : NONE;
    Schedule renumbered = schedule_copy(search->arena, graph, &search->best);
    for (int *group = renumbered.group; group < renumbered.group + graph->ops.count; group++) {
        if (*group == LOADER)
            continue;
        for (; number[*group] == NONE; next++)
            number[*group] = pinned[next] ? NONE : next;
        *group = number[*group];
    }
    search_keep(search, &renumbered);
}

void search_ties(Search *search) {
    search->ties_end = search->report.spent + TIE_ALLOWANCE;
    prefer_mirrored(search);
    prefer_few_crossings(search);
    const Graph *ordered = prefer_one_order(search);
    prefer_slack(search, prefer_few_registers(search, ordered));
    delay_streaming(search);
    renumber_groups(search);
}
