#include "smt/search.h"

#include "base/integer.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "smt/anneal.h"
#include "smt/encode.h"
#include "smt/insert.h"
#include "smt/strategy.h"
#include "smt/symmetry.h"

#include <inttypes.h>

// The budget should follow time, so other work is charged to it at about its worth in Z3's units, and a
// unit counts for more in a formula with many variables, where each bound updates a larger matrix.
enum {
    UNITS_TO_BUILD = 3, // for each term
    UNITS_TO_LOAD = 40, // what Z3 spends on a term before it gets anywhere
    TICKS_PER_UNIT = 100,
    ANNEALING_TICKS_PER_UNIT = 200,
    DOUBLING_ROOTS = 90, // a unit counts twice with this many variables
};

enum { MOST_GROUPINGS = 11, REPAIR_TICKS = 5000000, MOST_SKEW = 6, INSERTION_ORDERS = 8 };

static void charge(Search *search, int64_t units) {
    search->report.spent += units;
    search->budget -= units;
}

static void report_progress(Search *search) {
    const char *name = search->graph->name, *doing;
    if (!search->best.ii)
        doing = arena_printf(search->scratch, "solving %.24s: ii is at least %" PRId64, name, search->lowest);
    else if (search->lowest < search->best.ii)
        doing = arena_printf(search->scratch, "solving %.24s: ii is from %" PRId64 " to %" PRId64, name,
                             search->lowest, search->best.ii);
    else
        doing = arena_printf(search->scratch, "solving %.24s: ii %" PRId64 " in at most %d stages", name,
                             search->best.ii, search->best.stages);
    int64_t whole = search->whole_budget;
    watch_report(search->watch, doing,
                 whole ? (double)min_of(search->report.spent, whole) / (double)whole : -1);
}

static Answer check(Search *search, Formula *formula, int64_t effort) {
    double weight = 1 + (double)(formula->roots * formula->roots) / (DOUBLING_ROOTS * DOUBLING_ROOTS);
    int64_t spent = 0;
    int64_t units = (int64_t)((double)min_of(effort, INT64_MAX / 2) / weight) + 1;
    formula->watch = search->watch;
    Answer answer = formula_check(formula, units, &spent);
    // With no limit, asking again would not help.
    if (answer == ANSWER_UNKNOWN && units > UINT32_MAX && !watch_cancelled(search->watch))
        diag_fail(search->diag, STATUS_NO,
                  "Z3 gave up with no answer; --budget gives the best schedule so far");
    search->report.checks += !formula->refuted;
    charge(search, (int64_t)((double)spent * weight));
    return answer;
}

static bool open_window(Search *search, Goal goal, TimeWindow *window) {
    arena_free(search->scratch);
    Problem *problem = NEW(search->scratch, Problem, 1);
    *problem = problem_new(search->scratch, goal.graph);
    // Only a window can state that sub-tiles are mirrored.
    if (search->alone && !goal.scope.mirrored) {
        window_open_wide(search->scratch, problem, goal.scope, window);
        return true;
    }
    bool open = window_open(search->scratch, problem, goal.scope, window);
    charge(search, window->ticks / TICKS_PER_UNIT);
    return open;
}

bool search_refute(Search *search, Scope scope) {
    TimeWindow window;
    if (search->alone)
        return false;
    search->last_refuter = BY_SEARCH;
    if (!open_window(search, search_goal(search, scope), &window))
        return true;
    window.ticks = 0;
    bool refuted = window_overfills_a_pool(&window) || window_crosses_more(&window, MAX_EDGES) ||
                   window_has_no_order(&window);
    charge(search, window.ticks / TICKS_PER_UNIT);
    return refuted;
}

static bool has_too_many_crossings(Search *search, TimeWindow *window, int most) {
    window->ticks = 0;
    bool refuted = most != NONE && window_crosses_more(window, most);
    charge(search, window->ticks / TICKS_PER_UNIT);
    return refuted;
}

Answer search_ask(Search *search, Goal goal, int64_t effort, Schedule *found) {
    Arena *arena = search->scratch;
    TimeWindow window;
    if (watch_cancelled(search->watch))
        return ANSWER_UNKNOWN;
    report_progress(search);
    search->last_refuter = BY_SEARCH;
    if (!open_window(search, goal, &window) || has_too_many_crossings(search, &window, goal.most_crossings))
        return ANSWER_NO;
    if (!search_can_ask(search))
        return ANSWER_UNKNOWN;
    effort = min_of(effort, search->budget);
    Encoding encoding;
    bool whole = encode(arena, search->engine, &window, effort / UNITS_TO_LOAD, &encoding);
    if (whole && goal.spread && !encoding.formula.refuted)
        encode_spread(&encoding);
    if (whole && goal.most_crossings != NONE && !encoding.formula.refuted)
        encode_crossing_limit(&encoding, goal.most_crossings);
    for (int i = 0; whole && goal.unlike && i < goal.unlike->count && !encoding.formula.refuted; i++)
        encode_unlike(&encoding, &goal.unlike->at[i]);
    charge(search, encoding.formula.size * UNITS_TO_BUILD);
    Answer answer = whole ? check(search, &encoding.formula, effort) : ANSWER_UNKNOWN;
    if (search->alone || !encoding.formula.refuted)
        search->last_refuter = BY_Z3;
    if (answer == ANSWER_YES) {
        *found = encoding_schedule(arena, &encoding);
        found->found_by = BY_Z3;
    }
    return answer;
}

int64_t search_repair_ticks(const Search *search) {
    int64_t count = search->problem.count;
    return max_of(min_of(REPAIR_TICKS, 5000 * count * count), 15 * count * count * count);
}

// The most natural groups come first, then the best schedule's, then random ones.
static const int *groups_to_try(Search *search, int64_t ii, int attempt) {
    if (attempt == 1 && search->best.ii)
        return search->best.group;
    return choose_groups(search->scratch, &search->problem, ii, attempt ? &search->random : NULL);
}

// Each choice of groups gets half of the work that is left.
bool search_repair(Search *search, Goal goal, const int *group, int64_t ticks, Schedule *found) {
    if (search->alone)
        return false;
    int attempts = 1;
    for (int class = 0; class < search->problem.classes.count && !group && attempts < MOST_GROUPINGS;
         class ++)
        attempts += search->problem.classes.pin[class] == NONE ? 2 : 0;
    Repair settings = {.random = &search->random,
                       .guide = search->best.ii ? &search->best : NULL,
                       .watch = search->watch,
                       .hasty = goal.hasty};
    bool done = false;
    report_progress(search);
    for (int attempt = 0; attempt < attempts && ticks > 0 && !done && repair_goes_on(&settings); attempt++) {
        TimeWindow window;
        if (attempt == 1 && !open_window(search, goal, &window))
            break;
        arena_free(search->scratch);
        int64_t share = settings.ticks = attempts == 1 ? ticks : ticks / 2;
        done =
            repair(search->scratch, goal.graph, group ? group : groups_to_try(search, goal.scope.ii, attempt),
                   goal.scope, &settings, found);
        ticks -= share - settings.ticks;
        charge(search, (share - settings.ticks) / TICKS_PER_UNIT);
    }
    return done;
}

bool search_insert(Search *search, Scope scope, int attempt, Schedule *found) {
    if (search->alone)
        return false;
    Arena *arena = search->scratch;
    arena_free(arena);
    report_progress(search);
    // At a roomy interval all would crowd on one group, and the schedule could not be tightened.
    const int *group = groups_to_try(search, attempt % 2 ? search->lowest : scope.ii, attempt % 3);
    Problem problem = problem_pinned(arena, search->graph, group);
    TimeWindow window = {0};
    bool done = false;
    if (!problem_obstacle(arena, &problem) && window_open(arena, &problem, scope, &window))
        for (int order = 0; order < INSERTION_ORDERS && !done && !watch_cancelled(search->watch); order++) {
            double skew = order + 1 < INSERTION_ORDERS ? MOST_SKEW * random_unit(&search->random) : 0;
            done = insert_all(arena, &window, group, &search->random, skew, found);
        }
    charge(search, (window.ticks + 20 * problem.count * problem.count) / TICKS_PER_UNIT);
    return done;
}

void search_anneal(Search *search, int64_t effort, Schedule *schedule) {
    arena_free(search->scratch);
    report_progress(search);
    int64_t ticks = min_of(min_of(effort, search->budget), INT32_MAX) * ANNEALING_TICKS_PER_UNIT;
    int stages = (int)min_of(schedule->stages + 1, search->max_stages);
    Annealing settings = {&search->random, search->watch, stages, search->lowest, ticks};
    anneal(search->scratch, &search->problem, &settings, schedule);
    schedule->found_by = BY_SEARCH;
    charge(search, (ticks - settings.ticks) / ANNEALING_TICKS_PER_UNIT);
}

bool search_verify(Search *search, const Schedule *schedule) {
    Text broken = {.arena = search->scratch};
    if (!schedule_verify(search->scratch, search->graph, schedule, &broken) ||
        schedule->stages > search->max_stages)
        return diag_fail(search->diag, STATUS_NO,
                         "internal error: the solver's schedule, in %d stages, is not valid\n%s",
                         schedule->stages, text_string(&broken));
    return true;
}

void search_keep(Search *search, const Schedule *schedule) {
    search_verify(search, schedule);
    Finder finder = schedule->found_by ? schedule->found_by : BY_SEARCH;
    if (schedule->ii == search->best.ii)
        finder = search->best.found_by;
    search->best = schedule_copy(search->arena, search->graph, schedule);
    search->best.found_by = finder;
    search->highest = schedule->ii - 1;
}

static Outcome run_steps(Arena *arena, Search *search, const SolveOptions *options, int64_t bound) {
    search->lowest = max_of(bound, options->ii);
    search->highest =
        options->ii ? options->ii : max_of(bound, problem_ceiling(search->arena, &search->problem));
    if (options->below)
        search->highest = min_of(search->highest, options->below - 1);
    bool settled = search_interval(search);
    if (!search->best.ii)
        return settled ? OUTCOME_INFEASIBLE : OUTCOME_BUDGET;
    if (!options->interval_only) {
        search_stages(search);
        search_ties(search);
    }
    Schedule *best = &search->best;
    best->proof = settled && !options->ii ? PROOF_SOLVER : PROOF_NONE;
    if (best->ii == bound)
        best->proof = PROOF_BOUND;
    best->bound = best->proof == PROOF_NONE && !options->ii ? search->lowest : bound;
    best->proved_by = search->prover;
    best->standing = NULL;
    if (best->proof == PROOF_NONE && !options->ii)
        best->standing = arena_printf(arena, "at most %.1f%% above the optimum when %s",
                                      100.0 * (double)(best->ii - best->bound) / (double)best->bound,
                                      watch_cancelled(search->watch) ? "interrupted" : "the budget ran out");
    return OUTCOME_SCHEDULE;
}

static void add_alternatives(Arena *arena, Search *search, int count, Schedule *schedule) {
    Schedules found = search_alternatives(search, count);
    schedule->other_count = found.count - 1;
    schedule->others = NEW(arena, Schedule, schedule->other_count);
    for (int i = 1; i < found.count; i++)
        schedule->others[i - 1] = schedule_copy(arena, search->graph, &found.at[i]);
}

Outcome solve_by_differences(Arena *arena, Diag *diag, const Graph *graph, const SolveOptions *options,
                             Schedule *schedule) {
    Arena *own = arena_child(arena);
    if (graph->ops.count >= LARGE_GRAPH)
        graph = graph_with_mirrors(own, graph);
    Search search = {.arena = own,
                     .scratch = arena_child(own),
                     .diag = diag,
                     .graph = graph,
                     .engine = engine_new(own),
                     .watch = options->watch,
                     .alone = options->z3_alone,
                     .max_stages = options->max_stages,
                     .budget = options->budget ? options->budget : INT64_MAX,
                     .whole_budget = options->budget};
    search.problem = problem_new(own, graph);
    if (!search.alone)
        search.parts = relax_to_parts(own, &search.problem);
    options->report->obstacle = problem_obstacle(arena, &search.problem);
    Outcome outcome = options->report->obstacle
                          ? OUTCOME_INFEASIBLE
                          : run_steps(arena, &search, options, graph_bound(own, graph).ii);
    if (outcome == OUTCOME_SCHEDULE) {
        *schedule = schedule_copy(arena, graph, &search.best);
        if (options->alternatives)
            add_alternatives(arena, &search, options->alternatives, schedule);
    }
    options->report->spent += search.report.spent;
    options->report->checks += search.report.checks;
    arena_free(own);
    return diag->status == STATUS_OK ? outcome : OUTCOME_ERROR;
}
