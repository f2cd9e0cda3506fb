#include "smt/anneal.h"

#include <math.h>

#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/move.h"
#include "smt/sequence.h"

// A run from one temperature down to another, as parts of the mean time between two ops.
typedef struct Cooling {
    double first, last;
    double share; // of the work
} Cooling;

// The first lets chains of ops slide past each other. The second polishes the best schedule so far.
static const Cooling COOLINGS[] = {{1.6, 0.4, 0.45}, {0.4, 0.02, 0.45}};
static const double SHORTENING_SHARE = 0.1;

typedef struct Annealer {
    const Problem *problem;
    Annealing *settings;
    Mover mover;
    Sequencer sequencer;
    Schedule current, next;
    int64_t *depths; // the least slots of each ring
} Annealer;

static int64_t ticks_spent(const Annealer *a) {
    return a->mover.ticks + a->sequencer.ticks;
}

// A streaming op that needs no unit loses nothing by starting with its first reader.
static void delay_loads(const Annealer *a, Schedule *schedule) {
    const Graph *graph = a->problem->graph;
    int64_t *start = schedule->start;
    bool placed[MAX_OPS] = {0};
    VEC_EACH (edge, &graph->edges) {
        int load = edge->from;
        if (!a->problem->streaming[load])
            continue;
        int64_t read = start[edge->to] + edge->distance * schedule->ii;
        if (read < start[load] || (!placed[load] && !graph->ops.at[load].uses.count))
            start[load] = read;
        placed[load] = true;
    }
}

// Nothing ties the trips of two clusters together, so each begins within a period of the first op.
static void gather_clusters(const Problem *problem, Schedule *schedule) {
    int64_t first[MAX_OPS];
    schedule_normalise(problem->graph, schedule);
    for (int op = 0; op < problem->count; op++) {
        int cluster = problem->cluster[op];
        first[cluster] = cluster == op ? schedule->start[op] : min_of(first[cluster], schedule->start[op]);
    }
    for (int op = 0; op < problem->count; op++)
        schedule->start[op] -= first[problem->cluster[op]] / schedule->ii * schedule->ii;
    schedule_normalise(problem->graph, schedule);
}

// Whether a move gives a next schedule, with an interval of at most `highest`.
static bool propose(Annealer *a, int64_t highest) {
    if (!move_at_random(&a->mover, &a->current, a->depths))
        return false;
    delay_loads(a, &a->mover.rough);
    if (!sequence(&a->sequencer, &a->mover.rough, a->mover.depths, a->settings->lowest, highest, &a->next))
        return false;
    if (!a->problem->graph->lags.count)
        delay_loads(a, &a->next);
    gather_clusters(a->problem, &a->next);
    return a->next.stages <= a->settings->max_stages;
}

static void accept(Annealer *a) {
    schedule_copy_times(a->problem->graph, &a->next, &a->current);
    for (int ring = 0; ring < a->problem->graph->rings.count; ring++)
        a->depths[ring] = a->mover.depths[ring];
}

static void go_back(Annealer *a, const Schedule *schedule) {
    schedule_copy_times(a->problem->graph, schedule, &a->current);
    for (int ring = 0; ring < a->problem->graph->rings.count; ring++)
        a->depths[ring] = schedule_ring_depth(a->problem->graph, schedule, ring);
}

static bool is_valid(Arena *scratch, const Annealer *a, const Schedule *schedule) {
    arena_free(scratch);
    return schedule_verify(scratch, a->problem->graph, schedule, NULL);
}

// Begins at the best schedule, and replaces it with any better one.
static void cool(Arena *scratch, Annealer *a, Cooling cooling, Schedule *best) {
    const Annealing *settings = a->settings;
    double step = (double)best->ii / a->mover.movable.count;
    int64_t work = (int64_t)(cooling.share * (double)settings->ticks);
    int64_t begin = ticks_spent(a);
    go_back(a, best);
    while (ticks_spent(a) - begin < work && best->ii > settings->lowest &&
           !watch_cancelled(settings->watch)) {
        double progress = (double)(ticks_spent(a) - begin) / (double)work;
        double temperature = step * cooling.first * pow(cooling.last / cooling.first, progress);
        if (!propose(a, a->current.ii - (int64_t)(temperature * log(1 - random_unit(settings->random)))))
            continue;
        accept(a);
        if (a->next.ii < best->ii && is_valid(scratch, a, &a->next))
            schedule_copy_times(a->problem->graph, &a->next, best);
    }
}

// The registers of each result, times the cycles for which it lives.
static int64_t register_time(Annealer *a, const Schedule *schedule) {
    int64_t total = 0;
    VEC_EACH (span, &problem_registers(a->problem)->spans) {
        int64_t last = 0;
        VEC_EACH (end, &span->ends)
            last = max_of(last, moment_cycle(*end, schedule->start, schedule->ii));
        total += span->amount * (last - schedule->start[span->begin.op]);
    }
    a->sequencer.ticks += 2 * a->problem->count;
    return total;
}

// Random moves leave results waiting for no reason, and the assembler then has less room than it could have.
static void shorten_lives(Arena *scratch, Annealer *a, Schedule *best) {
    const Annealing *settings = a->settings;
    int64_t end = ticks_spent(a) + (int64_t)(SHORTENING_SHARE * (double)settings->ticks);
    int64_t least = register_time(a, best);
    go_back(a, best);
    while (ticks_spent(a) < end && !watch_cancelled(settings->watch)) {
        if (!propose(a, best->ii) || register_time(a, &a->next) > least)
            continue;
        accept(a);
        if (register_time(a, &a->next) < least && is_valid(scratch, a, &a->next)) {
            least = register_time(a, &a->next);
            schedule_copy_times(a->problem->graph, &a->next, best);
        }
    }
}

void anneal(Arena *arena, const Problem *problem, Annealing *settings, Schedule *schedule) {
    Annealer a = {.problem = problem,
                  .settings = settings,
                  .mover = mover_new(arena, problem, settings->random),
                  .sequencer = sequencer_new(arena, problem),
                  .current = schedule_new(arena, problem->graph, 1),
                  .next = schedule_new(arena, problem->graph, 1),
                  .depths = NEW(arena, int64_t, problem->graph->rings.count)};
    Arena *scratch = arena_child(arena);
    int64_t first = schedule->ii;
    for (int i = 0; i < COUNT_OF(COOLINGS) && a.mover.movable.count; i++)
        cool(scratch, &a, COOLINGS[i], schedule);
    if (schedule->ii < first && problem_registers(problem))
        shorten_lives(scratch, &a, schedule);
    settings->ticks -= ticks_spent(&a);
    schedule_normalise(problem->graph, schedule);
}
