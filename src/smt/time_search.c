// The paper's Algorithm 1 on normalised costs, and the way back to real cycles.
#include "base/integer.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "smt/strategy.h"
#include "smt/time_index.h"

#include <inttypes.h>

enum { MOST_TERMS = 4000000 };

typedef struct Climb {
    Arena *arena, *scratch;
    Diag *diag;
    const SolveOptions *options;
    Problem problem;
    const Graph *seed;
    Engine *engine;
} Climb;

// Classical modulo scheduling knows only dependences and units.
static const Graph *seed_graph(Arena *arena, const Graph *graph) {
    Graph *seed = graph_variant(arena, graph);
    seed->machine = (Machine){.units = graph->machine.units, .groups = 1, .regs = NONE, .regs_total = NONE};
    seed->rings.count = 0;
    VEC_EACH (op, &seed->ops)
        *op = (Op){.name = op->name,
                   .uses = op->uses,
                   .variable_latency = op->variable_latency,
                   .group = NONE,
                   .with = NONE,
                   .ring = NONE};
    VEC_EACH (edge, &seed->edges)
        edge->local = edge->unbroken = false;
    return seed;
}

// Whether the graph may have a schedule in the scope, as the default method judges it.
static bool may_fit(const Climb *climb, const Graph *graph, Scope scope, int64_t budget) {
    SolveOptions options = {.max_stages = scope.stages,
                            .ii = scope.ii,
                            .budget = budget,
                            .interval_only = true,
                            .watch = climb->options->watch,
                            .report = climb->options->report};
    Schedule found;
    return solve_by_differences(climb->scratch, climb->diag, graph, &options, &found) != OUTCOME_INFEASIBLE;
}

static Outcome ask(const Climb *climb, Scope scope, Schedule *found) {
    const SolveOptions *options = climb->options;
    const Graph *graph = climb->problem.graph;
    arena_free(climb->scratch);
    if (watch_cancelled(options->watch) || (options->budget && options->report->spent >= options->budget))
        return OUTCOME_BUDGET;
    if (!may_fit(climb, climb->seed, scope, options_left(options).budget))
        return OUTCOME_INFEASIBLE;
    watch_report(options->watch,
                 arena_printf(climb->scratch, "solving %.24s: normalised ii %" PRId64 " in %d stages",
                              graph->name, scope.ii, scope.stages),
                 -1);
    Timetable table;
    if (!timetable_encode(climb->scratch, climb->engine, &climb->problem, scope, MOST_TERMS, &table)) {
        diag_fail(climb->diag, STATUS_BAD_INPUT,
                  "the time-indexed formula of %s, at ii %" PRId64 " in %d stages, has over %d terms; lower "
                  "--resolution, or use the default encoding",
                  graph->name, scope.ii, scope.stages, MOST_TERMS);
        return OUTCOME_ERROR;
    }
    table.encoding.formula.watch = options->watch;
    options->report->checks++;
    Answer answer =
        formula_check(&table.encoding.formula, options->budget ? options_left(options).budget : INT64_MAX,
                      &options->report->spent);
    if (answer != ANSWER_YES)
        return answer == ANSWER_NO ? OUTCOME_INFEASIBLE : OUTCOME_BUDGET;
    *found = timetable_schedule(climb->arena, &table);
    Text broken = {.arena = climb->scratch};
    if (schedule_verify(climb->scratch, graph, found, &broken))
        return OUTCOME_SCHEDULE;
    diag_fail(climb->diag, STATUS_NO, "internal error: the time-indexed schedule is not valid\n%s",
              text_string(&broken));
    return OUTCOME_ERROR;
}

static Outcome count_up(const Climb *climb, int64_t lowest, int64_t highest, Schedule *found) {
    Outcome outcome = OUTCOME_INFEASIBLE;
    for (int64_t ii = lowest; ii <= highest && outcome == OUTCOME_INFEASIBLE; ii++)
        for (int stages = 1; stages <= climb->options->max_stages && outcome == OUTCOME_INFEASIBLE; stages++)
            outcome = ask(climb, (Scope){.ii = ii, .stages = stages}, found);
    return outcome;
}

// The groups, stages and order stay, and the real costs set the starts and the least interval.
static Outcome restore_costs(Arena *arena, const Climb *climb, const Graph *graph, const Schedule *small,
                             double scale, Schedule *schedule) {
    Graph *ordered = graph_in_order_of(arena, graph, small);
    for (int op = 0; op < graph->ops.count; op++)
        ordered->ops.at[op].group = small->group[op] == LOADER ? NONE : small->group[op];
    SolveOptions options = options_left(climb->options);
    options.below = 0;
    Outcome outcome = solve_by_differences(arena, climb->diag, ordered, &options, schedule);
    if (outcome == OUTCOME_INFEASIBLE)
        options.report->obstacle = "the order that the rounded costs gave does not fit the real ones";
    if (outcome != OUTCOME_SCHEDULE)
        return outcome;
    schedule->bound = graph_bound(climb->scratch, graph).ii;
    schedule->proof = schedule->ii == schedule->bound ? PROOF_BOUND : PROOF_NONE;
    schedule->rounded_ii = small->ii;
    schedule->scale = scale;
    schedule->standing = "from rounded costs";
    return climb->options->below && schedule->ii >= climb->options->below ? OUTCOME_INFEASIBLE : outcome;
}

static Outcome solve_exact(const Climb *climb, int64_t bound, int64_t ceiling, Schedule *schedule) {
    const SolveOptions *options = climb->options;
    int64_t highest =
        min_of(options->ii ? options->ii : ceiling, options->below ? options->below - 1 : INT64_MAX);
    Outcome outcome = count_up(climb, max_of(bound, options->ii), highest, schedule);
    if (outcome == OUTCOME_SCHEDULE) {
        schedule->bound = bound;
        schedule->proof = options->ii ? PROOF_NONE : PROOF_SOLVER;
        if (schedule->ii == bound)
            schedule->proof = PROOF_BOUND;
    }
    return outcome;
}

static Outcome solve_rounded(Climb *climb, const Graph *graph, double scale, int64_t bound, int64_t ceiling,
                             Schedule *schedule) {
    enum { GLANCE = 1000000 }; // the paper's loop would never end on a graph that has no schedule
    if (!may_fit(climb, graph, (Scope){.ii = climb->options->ii, .stages = climb->options->max_stages},
                 GLANCE))
        return OUTCOME_INFEASIBLE;
    Schedule small;
    climb->options->report->rounded = true;
    Outcome outcome = count_up(climb, bound, ceiling, &small);
    if (outcome == OUTCOME_INFEASIBLE)
        climb->options->report->obstacle = "none fits the rounded costs";
    return outcome == OUTCOME_SCHEDULE ? restore_costs(climb->arena, climb, graph, &small, scale, schedule)
                                       : outcome;
}

Outcome solve_by_time_index(Arena *arena, Diag *diag, const Graph *graph, const SolveOptions *options,
                            Schedule *schedule) {
    Arena *own = arena_child(arena);
    Normalised costs =
        normalise_graph(own, graph, options->resolution ? options->resolution : USUAL_RESOLUTION);
    Climb climb = {arena,
                   arena_child(own),
                   diag,
                   options,
                   problem_new(own, costs.graph),
                   seed_graph(own, costs.graph),
                   engine_new(own)};
    int64_t bound = graph_bound(own, costs.graph).ii,
            ceiling = max_of(bound, problem_ceiling(own, &climb.problem));
    Outcome outcome = costs.exact ? solve_exact(&climb, bound, ceiling, schedule)
                                  : solve_rounded(&climb, graph, costs.scale, bound, ceiling, schedule);
    arena_free(own);
    return diag->status == STATUS_OK ? outcome : OUTCOME_ERROR;
}
