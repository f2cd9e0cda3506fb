// Branch and bound over the choices. With some still open, the graph's relaxation bounds every way to settle
// them.
#include "smt/select.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "graph/bound.h"
#include "graph/schedule.h"

enum {
    UNITS_FOR_AN_EDGE = 4, // what a relaxation and its bound cost, in Z3's units
    LEAF_SHARE = 4,        // one selection may take this part of the budget that is left
    BLENDS = 16,           // in which two units' loads are mixed
};

typedef struct Selector {
    Arena *arena, *scratch;
    Diag *diag;
    const Graph *graph;
    SolveOptions options; // `below` and `max_stages` fall with each success
    int64_t spent;
    int checks;
    int *open;         // of each choice: its option so far, or NONE
    int *best;         // the same, of `schedule`
    Schedule schedule; // its `ii` is 0 until there is one
    int64_t unsettled; // the least interval that some selection may still have
    bool uses_z3;
} Selector;

static double load_on(const Graph *graph, const Op *op, int unit) {
    double work = 0;
    VEC_EACH (use, &op->uses)
        work += use->unit == unit ? (double)use->cycles * use->count : 0;
    return work / graph->machine.units.at[unit].amount;
}

// A mean of two units' loads, with each op in the mode that adds least to it.
static double blended_load(const Selector *s, int first, int second, double weight) {
    const Graph *graph = s->graph;
    double total = 0;
    for (int op = 0; op < graph->ops.count; op++) {
        const OpOffer *offer = &graph->menu->ops[op];
        int modes = offer->choice == NONE ? 1 : graph->menu->choices.at[offer->choice].options.count;
        double least = offer->when.count ? 0 : INFINITY;
        for (int option = 0; option < modes; option++) {
            const Op *mode = offer->choice == NONE ? &graph->ops.at[op] : &offer->modes[option];
            if (offer->choice == NONE || s->open[offer->choice] == NONE || s->open[offer->choice] == option)
                least = fmin(least, weight * load_on(graph, mode, first) +
                                        (1 - weight) * load_on(graph, mode, second));
        }
        total += least;
    }
    return total;
}

static int first_unit(const Op *op) {
    return op->uses.count ? op->uses.at->unit : NONE;
}

// An op that may take either of two units is on neither in the relaxation, but the busier of them has at
// least any mean of their loads.
static int64_t blended_bound(Selector *s) {
    const Menu *menu = s->graph->menu;
    Ints pairs = {0};
    double bound = 0;
    for (int op = 0; op < s->graph->ops.count; op++) {
        const OpOffer *offer = &menu->ops[op];
        if (offer->choice == NONE || s->open[offer->choice] != NONE)
            continue;
        int first = first_unit(&offer->modes[0]);
        int second = first_unit(&offer->modes[menu->choices.at[offer->choice].options.count - 1]);
        if (first == second || first == NONE || second == NONE ||
            !ints_add(s->scratch, &pairs, first * MAX_RESOURCES + second))
            continue;
        for (int blend = 1; blend < BLENDS; blend++)
            bound = fmax(bound, blended_load(s, first, second, (double)blend / BLENDS));
        s->spent += s->graph->ops.count;
    }
    return (int64_t)ceil(bound - 1e-6);
}

static int64_t bound_of_open(Selector *s) {
    arena_free(s->scratch);
    s->spent += UNITS_FOR_AN_EDGE * (s->graph->ops.count + s->graph->edges.count);
    int64_t relaxed = graph_bound(s->scratch, graph_select(s->scratch, s->graph, s->open)).ii;
    return max_of(relaxed, blended_bound(s));
}

static bool is_too_high(const Selector *s, int64_t bound) {
    return (s->options.below && bound >= s->options.below) || (s->options.ii && bound > s->options.ii);
}

static bool is_spent(const Selector *s) {
    return (s->options.budget && s->spent >= s->options.budget) || watch_cancelled(s->options.watch) ||
           s->diag->status != STATUS_OK;
}

static Outcome solve_selection(Selector *s, Arena *arena, const Graph *graph, SolveOptions options,
                               Schedule *found) {
    if (options.budget)
        options.budget = max_of((options.budget - s->spent) / LEAF_SHARE, 1);
    Outcome outcome = solve(arena, s->diag, graph, &options, found);
    s->spent += options.report->spent;
    s->checks += options.report->checks;
    return outcome;
}

static void try_selection(Selector *s, int64_t bound) {
    arena_free(s->scratch);
    const Graph *graph = graph_select(s->scratch, s->graph, s->open);
    SolveReport report;
    SolveOptions options = s->options;
    options.report = &report;
    options.interval_only = true;
    options.alternatives = 0;
    Schedule found;
    Outcome outcome = solve_selection(s, s->scratch, graph, options, &found);
    s->uses_z3 |= report.checks > 0;
    if (outcome == OUTCOME_BUDGET)
        s->unsettled = min_of(s->unsettled, bound);
    if (outcome != OUTCOME_SCHEDULE)
        return;
    if (!report.settled && !options.ii)
        s->unsettled = min_of(s->unsettled, max_of(bound, found.bound));
    s->schedule = schedule_copy(s->arena, graph, &found);
    memcpy(s->best, s->open, sizeof *s->best * (size_t)s->graph->menu->choices.count);
    s->options.below = found.ii;
}

// Settles the choices from `choice` on. The option with the least bound goes first, so a good schedule comes
// early.
static void branch(Selector *s, int choice, int64_t bound) {
    const Choices *choices = &s->graph->menu->choices;
    if (is_too_high(s, bound))
        return;
    if (is_spent(s) && (s->schedule.ii || s->unsettled != INT64_MAX)) {
        s->unsettled = min_of(s->unsettled, bound);
        return;
    }
    while (choice < choices->count && s->open[choice] != NONE)
        choice++;
    if (choice == choices->count) {
        try_selection(s, bound);
        return;
    }
    int count = choices->at[choice].options.count;
    int64_t bounds[MAX_OPTIONS];
    for (int option = 0; option < count; option++) {
        s->open[choice] = option;
        bounds[option] = max_of(bound, bound_of_open(s));
    }
    for (int tried = 0; tried < count; tried++) {
        int least = 0;
        for (int option = 1; option < count; option++)
            least = bounds[option] < bounds[least] ? option : least;
        s->open[choice] = least;
        branch(s, choice + 1, bounds[least]);
        bounds[least] = INT64_MAX;
    }
    s->open[choice] = NONE;
}

// Another selection may have the same interval in fewer stages.
static void save_stages(Selector *s, int64_t bound) {
    int64_t unsettled = s->unsettled;
    s->options.ii = s->schedule.ii;
    for (int stages = s->schedule.stages - 1; stages > 0 && stages < s->schedule.stages && !is_spent(s);) {
        s->options.max_stages = stages;
        s->options.below = 0;
        branch(s, 0, bound);
        if (s->schedule.stages > stages)
            break;
        stages = s->schedule.stages - 1;
    }
    s->unsettled = unsettled;
}

// The search so far has wanted any schedule, so the winner's ties are still to be broken.
static void finish(Selector *s, const Graph *selected, const SolveOptions *given) {
    SolveOptions options = *given;
    options.ii = s->schedule.ii;
    options.below = 0;
    Schedule polished;
    if (solve_selection(s, s->arena, selected, options, &polished) == OUTCOME_SCHEDULE &&
        polished.stages <= s->schedule.stages)
        s->schedule = polished;
}

static void state_claims(const Selector *s, const SolveOptions *given, bool is_whole, int64_t bound,
                         Schedule *schedule) {
    bool settled = s->unsettled >= schedule->ii && !given->ii;
    bool proved = settled && is_whole && given->strategy == STRATEGY_JOINT;
    schedule->proof = proved ? PROOF_SOLVER : PROOF_NONE;
    schedule->bound =
        is_whole && given->strategy == STRATEGY_JOINT && !settled && !given->ii ? s->unsettled : bound;
    schedule->proved_by = s->uses_z3 ? BY_Z3 : BY_SEARCH;
    schedule->max_stages = given->max_stages;
    schedule->standing = NULL;
    if (!proved && !given->ii)
        schedule->standing =
            settled ? "the best under these options" : "the best that was found within the budget";
    for (int i = 0; i < schedule->other_count; i++) {
        schedule->others[i].proof = schedule->proof;
        schedule->others[i].bound = schedule->bound;
        schedule->others[i].proved_by = schedule->proved_by;
    }
}

Outcome solve_choices(Arena *arena, Diag *diag, const Graph *graph, const Picks *fixed,
                      const SolveOptions *options, Graph *selected, Schedule *schedule) {
    const Choices *choices = &graph->menu->choices;
    SolveReport unread;
    SolveOptions given = *options;
    given.report = given.report ? given.report : &unread;
    Selector s = {.arena = arena,
                  .scratch = arena_child(arena),
                  .diag = diag,
                  .graph = graph,
                  .options = given,
                  .open = picks_options(arena, &(Picks){0}, choices),
                  .best = NEW(arena, int, choices->count),
                  .unsettled = INT64_MAX};
    int64_t bound = bound_of_open(&s);
    s.open = picks_options(arena, fixed, choices);
    for (int i = 0; i < choices->count; i++)
        s.best[i] = (int)max_of(s.open[i], 0);
    branch(&s, 0, bound);
    if (s.schedule.ii && !given.interval_only)
        save_stages(&s, bound);
    arena_free(s.scratch);
    *selected = *graph_select(arena, graph, s.best);
    *given.report = (SolveReport){.graph = selected, .max_stages = given.max_stages};
    if (s.schedule.ii && !given.interval_only)
        finish(&s, selected, &given);
    given.report->spent = s.spent;
    given.report->checks = s.checks;
    if (diag->status != STATUS_OK)
        return OUTCOME_ERROR;
    if (!s.schedule.ii)
        return s.unsettled == INT64_MAX ? OUTCOME_INFEASIBLE : OUTCOME_BUDGET;
    *schedule = s.schedule;
    state_claims(&s, &given, !fixed->count, bound, schedule);
    given.report->settled = s.unsettled >= schedule->ii && !given.ii;
    return OUTCOME_SCHEDULE;
}
