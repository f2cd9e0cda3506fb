// A schedule of an earlier release may be invalid, since ops and their costs change between releases. It then
// guides a new search, in which the ops that it names keep their groups and their order where they can.
#include "commands/job.h"

#include "base/integer.h"
#include "base/tunables.h"
#include "graph/bound.h"
#include "graph/json.h"
#include "graph/structure.h"
#include "smt/problem.h"

#include <string.h>

typedef enum Keep { KEEP_GROUPS_AND_ORDER, KEEP_GROUPS } Keep;

// One lowering of the kernel, and what the old schedule says of its ops.
typedef struct Match {
    const Kernel *kernel;
    PartialSchedule old;
} Match;
typedef VEC(Match) Matches;

bool is_earlier_release(const char *version) {
    return version && *version >= '0' && *version <= '9' && strverscmp(version, TWILL_VERSION) < 0;
}

bool can_carry_over(const Job *job, const Source *source) {
    PartialSchedule old;
    Diag unread = {.arena = job->arena};
    if (!job->is_kernel || !schedule_read_partial(job->arena, &unread, source, &job->graph, &old))
        return false;
    if (!is_earlier_release(old.version) || !old.name || old.schedule.ii < 1)
        return false;
    const char *name_in_file = yaml_get(job->root, "name")->text;
    return !strcmp(old.name, job->program.name) || !strcmp(old.name, name_in_file);
}

// How many ops only one of the two has.
static int differing_ops(const Match *match) {
    return match->kernel->graph.ops.count - match->old.common + match->old.unknown;
}

// The lowerings whose ops differ least from the schedule's. One with no op in common is no match.
static Matches closest_matches(Arena *arena, const Source *source, const Kernels *lowerings) {
    Matches closest = {0};
    VEC_EACH (kernel, lowerings) {
        Match match = {.kernel = kernel};
        Diag unread = {.arena = arena};
        if (!schedule_read_partial(arena, &unread, source, &kernel->graph, &match.old) || !match.old.common)
            continue;
        if (closest.count && differing_ops(&match) < differing_ops(&closest.at[0]))
            closest.count = 0;
        if (!closest.count || differing_ops(&match) == differing_ops(&closest.at[0]))
            VEC_PUSH(arena, &closest, match);
    }
    return closest;
}

// Pins each listed op to its old group. False if one of them may not run there.
static bool pin_groups(Graph *graph, const PartialSchedule *old) {
    for (int i = 0; i < graph->ops.count; i++) {
        if (!old->listed[i])
            continue;
        if (!op_may_run_on(graph, &graph->ops.at[i], old->schedule.group[i]))
            return false;
        if (old->schedule.group[i] != LOADER)
            graph->ops.at[i].group = old->schedule.group[i];
    }
    return true;
}

// Binds each listed op to come before the one that followed it in its group's loop, by the same number of
// trips. Ops that started in one cycle may come in either order. False if two are too many trips apart.
static bool bind_order(Arena *arena, Graph *graph, const PartialSchedule *old) {
    const int64_t *start = old->schedule.start;
    const int64_t ii = old->schedule.ii;
    for (int from = 0; from < graph->ops.count; from++) {
        if (!old->listed[from])
            continue;
        Ints mates = {0};
        int64_t gap = ii; // to the next start in the group
        for (int to = 0; to < graph->ops.count; to++) {
            if (!old->listed[to] || old->schedule.group[to] != old->schedule.group[from])
                continue;
            VEC_PUSH(arena, &mates, to);
            gap = min_of(gap, floor_mod(start[to] - start[from] - 1, ii) + 1);
        }
        VEC_EACH (to, &mates) {
            int64_t behind = start[from] + gap - start[*to];
            if (*to == from || behind % ii != 0)
                continue;
            int64_t trips = behind / ii;
            if (trips < -MAX_STAGES || trips > MAX_STAGES)
                return false;
            VEC_PUSH(arena, &graph->lags, (Lag){from, *to, (int)trips, 0});
        }
    }
    return true;
}

// The old schedule may have had more stages than a search allows by default.
static int stages_allowed(const Job *job, const Match *match) {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (int op = 0; op < match->kernel->graph.ops.count; op++) {
        if (!match->old.listed[op])
            continue;
        first = min_of(first, match->old.schedule.start[op]);
        last = max_of(last, match->old.schedule.start[op]);
    }
    int64_t old_stages = (last - first) / match->old.schedule.ii + 1;
    return (int)max_of(job->options.max_stages, min_of(old_stages, MAX_STAGES));
}

static bool solve_like(Job *job, const Match *match, Keep keep) {
    const Graph *graph = &match->kernel->graph;
    Graph *narrowed = graph_variant(job->arena, graph);
    if (!pin_groups(narrowed, &match->old))
        return false;
    if (keep == KEEP_GROUPS_AND_ORDER && !bind_order(job->arena, narrowed, &match->old))
        return false;

    SolveOptions options = job_solve_options(job, ATTEMPT_BUDGET);
    options.max_stages = stages_allowed(job, match);
    options.strategy = STRATEGY_JOINT;
    options.method = METHOD_DIFFERENCE;
    options.alternatives = 0;
    Schedule schedule;
    if (solve(job->arena, &(Diag){.arena = job->arena}, narrowed, &options, &schedule) != OUTCOME_SCHEDULE)
        return false;

    // What was proved of the narrowed graph says nothing of the real one.
    schedule.bound = graph_bound(job->arena, graph).ii;
    schedule.proof = schedule.ii == schedule.bound ? PROOF_BOUND : PROOF_NONE;
    schedule.standing = "adapted from the given schedule";
    job->kernel = *match->kernel;
    job->graph = *graph;
    job->schedule = schedule;
    return true;
}

static bool solve_like_any(Job *job, const Matches *matches, Keep keep) {
    VEC_EACH (match, matches)
        if (solve_like(job, match, keep))
            return true;
    return false;
}

bool carry_over(Job *job, const Source *source, const Kernels *lowerings) {
    Matches matches = closest_matches(job->arena, source, lowerings);
    const char *outcome;
    if (solve_like_any(job, &matches, KEEP_GROUPS_AND_ORDER))
        outcome = "its groups and order are kept, with new start times";
    else if (solve_like_any(job, &matches, KEEP_GROUPS))
        outcome = "its groups are kept, in a new order";
    else if (choose_and_solve(job))
        outcome = "the loop is solved anew";
    else
        return false;
    job->carried_over = arena_printf(
        job->arena, "note: the schedule in %s is of an earlier release, and does not fit this loop; %s\n",
        source->path, outcome);
    text_add(&job->summary, job->carried_over);
    return true;
}
