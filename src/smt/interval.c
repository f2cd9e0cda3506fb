// The search for the least interval, and then for the fewest stages.
#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/search.h"
#include "smt/symmetry.h"
#include "smt/tighten.h"

enum {
    FIRST_EFFORT = 400000, // Z3 resource units for one check; each round allows four times as many
    ANNEALING_SHARE = 8,   // times the effort of a round's checks
    REPAIR_PROBES = 24,
    FREE_INSERTIONS = 4, // probes that are made whatever the budget
    REPAIR_CREDIT =
        1000000, // units by which repair may overdraw the budget, so that any gives a fair schedule
};

// In the later rounds, repair gets more work along with Z3.
static int64_t round_ticks(const Search *search, int64_t effort) {
    return min_of(max_of(2 * search_repair_ticks(search), 5 * effort),
                  10 * min_of(search->budget, INT64_MAX / 16));
}

static void keep_tightened(Search *search, Schedule *found, bool mirrored) {
    search_keep(search, found);
    if (search->diag->status != STATUS_OK || search->alone)
        return;
    Scope lowest = {.ii = search->lowest, .stages = search->max_stages, .mirrored = mirrored};
    tighten(search->scratch, search->graph, lowest, found);
    search_keep(search, found);
}

static bool is_open(const Search *search) {
    return search->lowest <= search->highest && search->diag->status == STATUS_OK;
}

static bool is_large(const Search *search) {
    return search->problem.count >= LARGE_GRAPH;
}

static bool improve_by_repair(Search *search, int64_t ii, bool mirrored, int64_t ticks) {
    Schedule found;
    Goal goal = search_goal(search, (Scope){.ii = ii, .stages = search->max_stages, .mirrored = mirrored});
    if (!search_repair(search, goal, NULL, ticks, &found))
        return false;
    keep_tightened(search, &found, mirrored);
    return true;
}

// `graph` is the search's own, or else a copy with labels, whose mirrored schedules are tried.
static bool improve_in_haste(Search *search, const Graph *graph, int64_t ii) {
    Schedule found;
    Goal goal = search_goal(
        search, (Scope){.ii = ii, .stages = search->max_stages, .mirrored = graph != search->graph});
    goal.graph = graph;
    goal.hasty = true;
    if (!search_repair(search, goal, NULL, 3 * search_repair_ticks(search), &found))
        return false;
    keep_tightened(search, &found, false);
    return true;
}

// The bound is often found at once. If not, it may be with the graph's like parts in step; or a roomy
// schedule tightens to it, or guides repair there.
static void descend_in_haste(Search *search) {
    const Graph *graph = search->graph;
    if (!is_open(search) || improve_in_haste(search, graph, search->lowest))
        return;
    const Graph *labelled = graph_with_mirrors(search->arena, graph);
    if (labelled != graph && improve_in_haste(search, labelled, search->lowest))
        return;
    int64_t ii = search->highest;
    for (int probe = 0; probe < REPAIR_PROBES && is_open(search) && improve_in_haste(search, graph, ii);
         probe++)
        ii = (search->lowest + search->highest + 1) / 2;
}

// The bound is tried first, as it is often the answer. From then on a bold step follows a success, and the
// least step, with more patience, a failure.
static void descend_by_repair(Search *search, bool mirrored, int64_t ticks) {
    int64_t first_ticks =
        mirrored || is_large(search) ? ticks : 3 * ticks; // still less than Z3 needs to start
    if (!is_open(search) || improve_by_repair(search, search->lowest, mirrored, first_ticks))
        return;
    int64_t floor = search->lowest;
    for (int probe = 0; probe < REPAIR_PROBES && is_open(search); probe++) {
        floor = floor < search->highest ? floor : search->lowest;
        int64_t ii = search->best.ii ? (floor + search->highest + 1) / 2 : search->highest;
        if (ii < search->highest && improve_by_repair(search, ii, mirrored, ticks))
            continue;
        floor = ii;
        if (!improve_by_repair(search, search->highest, mirrored, 2 * ticks) ||
            search->budget < -REPAIR_CREDIT)
            return;
    }
}

// With no schedule yet, every other probe is where there is most room. Else they fall anywhere below the
// best, since tightening often takes a schedule well below the interval at which it was found.
static int64_t insertion_target(Search *search, int probe) {
    double part = random_unit(&search->random);
    if (!search->best.ii)
        return probe % 2 ? search->highest : search->lowest;
    return search->highest - (int64_t)(part * part * (double)(search->highest - search->lowest + 1));
}

static void descend_by_insertion(Search *search, int64_t effort) {
    int64_t end = search->report.spent + effort;
    for (int probe = 0; is_open(search); probe++) {
        if (probe >= FREE_INSERTIONS && (!search_can_ask(search) || search->report.spent >= end))
            return;
        Scope scope = {.ii = insertion_target(search, probe), .stages = search->max_stages};
        Schedule found;
        if (search_insert(search, scope, probe < 2 ? 0 : probe, &found))
            keep_tightened(search, &found, false);
    }
}

// Whether a part of the graph shows that the scope holds no schedule. `fits` has, for each part, the least
// interval at which it is known to show nothing, or 0.
static bool refuted_by_parts(Search *search, Scope scope, int64_t *fits, int64_t effort) {
    scope.floating = true;
    for (int i = 0; i < search->parts.count; i++) {
        if (fits[i] && fits[i] <= scope.ii)
            continue;
        Goal goal = search_goal(search, scope);
        goal.graph = search->parts.at[i];
        Schedule found;
        Answer answer = search_ask(search, goal, effort, &found);
        if (answer != ANSWER_YES)
            return answer == ANSWER_NO;
        fits[i] = scope.ii;
    }
    return false;
}

// A family of schedules, none of which has an interval below `lowest`.
typedef struct Tier {
    int stages;
    bool mirrored;
    int64_t lowest;
    Finder prover; // of that
} Tier;

// Whether the tier has a schedule from `lowest` to `ii`. ANSWER_YES with no new best means "ask about less".
static Answer probe(Search *search, const Tier *tier, int64_t lowest, int64_t ii, int64_t effort) {
    Goal goal = search_goal(search, (Scope){.ii = ii, .stages = tier->stages, .mirrored = tier->mirrored});
    Arena *arena = arena_child(search->arena);
    bool exact = search->problem.monotone || lowest == ii;
    if (!exact)
        goal.graph = relax_over_range(arena, search->graph, lowest, ii);
    Schedule found;
    Answer answer = search_ask(search, goal, effort, &found);
    if (answer == ANSWER_YES && (exact || schedule_verify(arena, search->graph, &found, NULL))) {
        keep_tightened(search, &found, tier->mirrored);
        descend_by_repair(search, tier->mirrored, search_repair_ticks(search));
    }
    arena_free(arena);
    return answer;
}

// The best schedule is often optimal already, so every other probe is just below it.
static void descend_by_solver(Search *search, Tier *tier, int64_t effort) {
    int64_t floor = tier->lowest = max_of(tier->lowest, search->lowest), ii = search->highest;
    while (floor <= search->highest && search->diag->status == STATUS_OK) {
        int64_t highest = search->highest;
        Answer answer = probe(search, tier, floor, ii, effort);
        if (answer == ANSWER_UNKNOWN && (ii == highest || !search_can_ask(search)))
            return;
        if (answer == ANSWER_NO && (floor == tier->lowest || search->problem.monotone)) {
            tier->lowest = ii + 1;
            tier->prover = search->last_refuter;
        }
        if (answer != ANSWER_YES)
            floor = ii + 1;
        if (answer == ANSWER_YES && search->highest == highest)
            ii = (floor + ii - 1) / 2;
        else
            ii = ii == highest ? (floor + search->highest) / 2 : search->highest;
    }
}

// With `fits` NULL, only by counting.
static void refute_rest(Search *search, int64_t *fits, int64_t effort) {
    Scope scope = {.ii = search->highest, .stages = search->max_stages};
    if (is_open(search) && (search->problem.monotone || search->lowest == search->highest) &&
        (search_refute(search, scope) || (fits && refuted_by_parts(search, scope, fits, effort)))) {
        search->lowest = search->highest + 1;
        search->prover = search->last_refuter;
    }
}

// Bisects for the least interval that counting does not refute.
static void raise_lowest(Search *search) {
    int64_t open = search->highest;
    while (search->problem.monotone && search->lowest < open) {
        int64_t ii = (search->lowest + open) / 2;
        if (search_refute(search, (Scope){.ii = ii, .stages = search->max_stages})) {
            search->lowest = ii + 1;
            search->prover = BY_SEARCH;
        } else {
            open = ii;
        }
    }
}

// Annealing needs a schedule to start from. If none is good enough to keep, one with room to spare will do.
static bool find_any(Search *search, Schedule *found) {
    Scope roomy = {.ii = problem_ceiling(search->arena, &search->problem), .stages = search->max_stages};
    if (!search_insert(search, roomy, 0, found) &&
        !search_repair(search, search_goal(search, roomy), NULL, search_repair_ticks(search), found))
        return false;
    tighten(search->scratch, search->graph, (Scope){.ii = search->lowest, .stages = search->max_stages},
            found);
    return true;
}

static void descend_by_annealing(Search *search, int64_t effort) {
    Schedule found = search->best;
    if (!is_open(search) || !search_can_ask(search) || (!found.ii && !find_any(search, &found)))
        return;
    found = schedule_copy(search->arena, search->graph, &found);
    search_anneal(search, effort, &found);
    if (found.ii >= search->lowest && found.ii <= search->highest)
        keep_tightened(search, &found, false);
}

static int64_t next_effort(int64_t effort) {
    return min_of(4 * effort, INT64_MAX / 64);
}

static void take_lowest(Search *search, const Tier *all) {
    if (all->lowest > search->lowest)
        search->prover = all->prover;
    search->lowest = all->lowest;
}

// Z3 is asked about the bound, and then bisects. Few stages come first, since those formulas are small.
static bool descend_alone(Search *search) {
    Tier shallow = {.stages = (int)min_of(3, search->max_stages)};
    Tier all = {.stages = search->max_stages};
    for (int64_t effort = 4 * FIRST_EFFORT; is_open(search) && search_can_ask(search);
         effort = next_effort(effort)) {
        if (shallow.lowest <= search->lowest)
            probe(search, &shallow, search->lowest, search->lowest, effort);
        descend_by_solver(search, &shallow, effort);
        descend_by_solver(search, &all, effort);
        take_lowest(search, &all);
    }
    return search->lowest > search->highest;
}

bool search_interval(Search *search) {
    if (search->alone)
        return descend_alone(search);
    bool mirrors = search->problem.has_mirror;
    int64_t *fits = NEW(search->arena, int64_t, search->parts.count), ticks = search_repair_ticks(search);
    if (is_large(search))
        descend_by_insertion(search, 0);
    if (is_large(search) && !search->best.ii) // there may be none at all
        refute_rest(search, NULL, 0);
    if (mirrors)
        descend_by_repair(search, true, ticks);
    if (is_large(search)) {
        descend_by_insertion(search, min_of(8 * FIRST_EFFORT, search->budget / 8));
        descend_by_annealing(search, min_of(ANNEALING_SHARE * FIRST_EFFORT, search->budget));
    } else if (!search->best.ii) {
        descend_in_haste(search);
    }
    descend_by_repair(search, false, ticks);
    if (search->best.ii && !is_large(search)) // again, now that a good schedule guides it
        descend_by_repair(search, false, ticks);

    int most = search->max_stages, few = (int)min_of(most, search->best.ii ? 2 : 3);
    Tier mirrored = {.stages = (int)min_of(3, most), .mirrored = true};
    Tier shallow = {.stages = few};
    Tier all = {.stages = most};
    // Windows refute without Z3, so the first round runs even with no budget.
    for (int64_t effort = FIRST_EFFORT; is_open(search) && (effort == FIRST_EFFORT || search_can_ask(search));
         effort = next_effort(effort)) {
        if (effort > FIRST_EFFORT && is_large(search))
            descend_by_insertion(search, 2 * effort);
        if (effort > FIRST_EFFORT)
            descend_by_repair(search, false, round_ticks(search, effort));
        refute_rest(search, fits, effort);
        int64_t highest = search->highest;
        if (mirrors)
            descend_by_solver(search, &mirrored, effort);
        if (few < most)
            descend_by_solver(search, &shallow, effort);
        if (search->highest < highest)
            refute_rest(search, fits, effort);
        descend_by_solver(search, &all, effort);
        take_lowest(search, &all);
        if (effort == FIRST_EFFORT)
            raise_lowest(search);
        descend_by_annealing(search, ANNEALING_SHARE * effort);
    }
    return search->lowest > search->highest;
}

static bool repair_in_stages(Search *search, int stages, int64_t ticks, Schedule *found) {
    Goal goal = search_goal(search, (Scope){.ii = search->best.ii, .stages = stages});
    Goal mirrored = search_goal(search, (Scope){.ii = search->best.ii, .stages = stages, .mirrored = true});
    return (search->problem.has_mirror && search_repair(search, mirrored, NULL, ticks, found)) ||
           (is_large(search) && search_insert(search, goal.scope, 1, found)) ||
           search_repair(search, goal, NULL, ticks, found);
}

static bool save_a_stage(Search *search, Schedule *found) {
    Scope scope = {.ii = search->best.ii, .stages = search->best.stages - 1};
    int64_t *fits = NEW(search->arena, int64_t, search->parts.count);
    Answer answer = search_refute(search, scope) ? ANSWER_NO : ANSWER_UNKNOWN;
    for (int64_t effort = FIRST_EFFORT; answer == ANSWER_UNKNOWN && search_can_ask(search);
         effort = next_effort(effort)) {
        if (effort > FIRST_EFFORT &&
            repair_in_stages(search, scope.stages, round_ticks(search, effort), found))
            return true;
        if (refuted_by_parts(search, scope, fits, effort))
            return false;
        answer = search_ask(search, search_goal(search, scope), effort, found);
    }
    return answer == ANSWER_YES;
}

void search_stages(Search *search) {
    Schedule found;
    for (int stages = 1; stages < search->best.stages && search->budget > -2 * REPAIR_CREDIT; stages++)
        if (repair_in_stages(search, stages, search_repair_ticks(search), &found))
            search_keep(search, &found);
    while (search->best.stages > 1 && save_a_stage(search, &found))
        search_keep(search, &found);
}
