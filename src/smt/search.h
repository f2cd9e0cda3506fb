// The state that the steps of the search share, and their two ways of looking for a schedule.
#ifndef TWILL_SMT_SEARCH_H
#define TWILL_SMT_SEARCH_H

#include "smt/formula.h"
#include "smt/relax.h"
#include "smt/repair.h"
#include "smt/solve.h"

enum { LARGE_GRAPH = 64 }; // ops, from which insertion comes before repair, and sub-tiles are looked for

typedef struct Search {
    Arena *arena;
    Arena *scratch; // holds the last attempt, and is freed by the next
    Diag *diag;
    const Graph *graph;
    Problem problem;
    Graphs parts;
    Engine *engine;
    Random random;
    const Watch *watch;
    bool alone;          // see SolveOptions.z3_alone
    Finder last_refuter; // what answered, if the last question got a no
    Finder prover;       // what last raised `lowest`
    int max_stages;
    int64_t lowest, highest; // the intervals that are still in question
    int64_t budget;          // the Z3 resource units that are left
    int64_t whole_budget;
    int64_t ties_end; // what will have been spent when the work on ties stops
    SolveReport report;
    Schedule best; // its `ii` is 0 until there is one
} Search;

// What to look for. `graph` is the search's own, or a variant of it.
typedef struct Goal {
    const Graph *graph;
    Scope scope;
    bool spread;             // sub-tiles are on different groups
    int most_crossings;      // or NONE
    const Schedules *unlike; // or NULL
    bool hasty;              // see Repair
} Goal;

static inline Goal search_goal(const Search *search, Scope scope) {
    return (Goal){.graph = search->graph, .scope = scope, .spread = scope.mirrored, .most_crossings = NONE};
}

static inline bool search_can_ask(const Search *search) {
    return search->budget > 0 && search->diag->status == STATUS_OK && !watch_cancelled(search->watch);
}

// Both leave what they find in the scratch arena. The first asks Z3, and spends at most about `effort` units.
// The second repairs for about `ticks`, on `group`, or if that is NULL on groups of its own choosing.
Answer search_ask(Search *search, Goal goal, int64_t effort, Schedule *found);
bool search_repair(Search *search, Goal goal, const int *group, int64_t ticks, Schedule *found);

bool search_refute(Search *search,
                   Scope scope); // whether the scope holds no schedule, as far as is quick to see

// Inserts the ops, in a few orders. `attempt` counts the calls, and varies the groups.
bool search_insert(Search *search, Scope scope, int attempt, Schedule *found);

void search_anneal(Search *search, int64_t effort, Schedule *schedule); // for about `effort` units
int64_t search_repair_ticks(const Search *search); // enough for a few restarts on this graph

// A schedule that breaks a rule is an error in the solver, and is reported.
bool search_verify(Search *search, const Schedule *schedule);
void search_keep(Search *search, const Schedule *schedule); // verifies it, and makes it the best one

// The steps, in order. The first gives whether `lowest` is settled: the optimum, or past `highest`.
bool search_interval(Search *search);
void search_stages(Search *search);
void search_ties(Search *search);
Schedules search_alternatives(Search *search, int count); // up to `count`, the best one first

#endif
