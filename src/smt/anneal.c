// A move changes the starts roughly, with no care for the units or for most delays. sequence.c then finds the
// best schedule in that order.
#include "smt/anneal.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/sequence.h"

// The first temperature and the last, as parts of the mean time between two ops.
static const double HOT = 0.4;
static const double COLD = 0.02;

typedef struct Annealer {
    const Problem *problem;
    Annealing *settings;
    Sequencer sequencer;
    Ints edges;   // by the topological order of their sources
    Ints movable; // the ops that are not streaming
    Schedule current, rough, next;
    int64_t *depths, *rough_depths; // the least slots of each ring
} Annealer;

static int pick(const Annealer *a, int count) {
    return random_below(a->settings->random, count);
}

static int pick_op(const Annealer *a) {
    return a->movable.at[pick(a, a->movable.count)];
}

// How long after `cycle` the op next starts.
static int64_t time_until(const Annealer *a, int op, int64_t cycle) {
    return floor_mod(a->current.start[op] - cycle, a->current.ii);
}

// Moves the readers on, or the writers back, until every edge runs forwards; or, if `rigid`, has its delay.
static void follow_edges(Annealer *a, bool forwards, bool rigid) {
    const Graph *graph = a->problem->graph;
    int64_t *start = a->rough.start;
    bool moved = true;
    for (int pass = 0; moved && pass < a->problem->count; pass++) {
        moved = false;
        for (int i = 0; i < a->edges.count; i++) {
            const Edge *edge = &graph->edges.at[a->edges.at[forwards ? i : a->edges.count - 1 - i]];
            int64_t delay = rigid ? edge->delay : min_of(edge->delay, 1);
            int64_t lack = start[edge->from] + delay - start[edge->to] - edge->distance * a->rough.ii;
            if (lack <= 0)
                continue;
            start[forwards ? edge->to : edge->from] += forwards ? lack : -lack;
            moved = true;
        }
        a->sequencer.ticks += 2 * a->edges.count;
    }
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

// A few times the mean time between two ops, and now and then much more.
static int64_t pick_shift(const Annealer *a) {
    double step = (double)a->current.ii / a->movable.count;
    double most = pick(a, 8) ? 6 * step : (double)a->current.ii / 2;
    return 1 + (int64_t)(most * random_unit(a->settings->random));
}

static bool shift_op(Annealer *a) {
    bool forwards = pick(a, 2);
    a->rough.start[pick_op(a)] += forwards ? pick_shift(a) : -pick_shift(a);
    follow_edges(a, forwards, pick(a, 2));
    return true;
}

static bool shift_group(Annealer *a) {
    int group = a->current.group[pick_op(a)];
    int64_t shift = pick(a, 2) ? pick_shift(a) : -pick_shift(a);
    VEC_EACH (op, &a->movable)
        a->rough.start[*op] += a->current.group[*op] == group ? shift : 0;
    follow_edges(a, shift > 0, false);
    return true;
}

static bool has_local_source(const Annealer *a, int op) {
    VEC_EACH (edge, &a->problem->graph->edges)
        if (edge->to == op && !edge->distance && a->current.group[edge->from] == a->current.group[op])
            return true;
    return false;
}

// An op of the group at which a run of ops may well begin: most often one that reads nothing of its group.
// NONE if the group is empty.
static int pick_run_start(const Annealer *a, int group, bool heads) {
    int ops[MAX_OPS];
    int count = 0;
    VEC_EACH (op, &a->movable)
        if (a->current.group[*op] == group)
            ops[count++] = *op;
    int op = count ? ops[pick(a, count)] : NONE;
    for (int tries = 0; heads && tries < count && has_local_source(a, op); tries++)
        op = ops[pick(a, count)];
    return op;
}

// Two neighbouring runs of a group's ops change places.
static bool swap_runs(Annealer *a) {
    int group = a->current.group[pick_op(a)];
    bool heads = pick(a, 4);
    int64_t begin = a->current.start[pick_run_start(a, group, heads)];
    int64_t one = time_until(a, pick_run_start(a, group, heads), begin);
    int64_t other = time_until(a, pick_run_start(a, group, heads), begin);
    int64_t middle = min_of(one, other);
    int64_t end = max_of(one, other);
    if (!middle || middle == end)
        return false;
    VEC_EACH (op, &a->movable) {
        int64_t at = time_until(a, *op, begin);
        if (a->current.group[*op] == group && at < end)
            a->rough.start[*op] += at < middle ? end - middle : -middle;
    }
    follow_edges(a, pick(a, 2), false);
    return true;
}

// The part of its group's period that a class takes, up to the start of the next op there.
typedef struct Extent {
    int class; // or NONE, for an empty place between two ops
    int group;
    int64_t begin, length;
} Extent;

static Extent extent_of(const Annealer *a, int member) {
    const Schedule *current = &a->current;
    Extent extent = {a->problem->classes.of[member], current->group[member], current->start[member], 0};
    int64_t last = extent.begin;
    VEC_EACH (op, &a->movable)
        if (problem_together(a->problem, *op, member)) {
            extent.begin = min_of(extent.begin, current->start[*op]);
            last = max_of(last, current->start[*op]);
        }
    int64_t rest = current->ii;
    VEC_EACH (op, &a->movable)
        if (current->group[*op] == extent.group)
            rest = min_of(rest, time_until(a, *op, last + 1) + 1);
    extent.length = last + rest - extent.begin;
    return extent;
}

// The class of `guest` takes the place of `place`, and the rest of that group is stretched to suit.
static void splice(Annealer *a, Extent place, Extent guest) {
    int64_t ii = a->current.ii;
    double stretch = (double)(ii - guest.length) / (double)(ii - place.length);
    VEC_EACH (op, &a->movable) {
        int class = a->problem->classes.of[*op];
        int64_t after = time_until(a, *op, place.begin + place.length);
        if (class == guest.class)
            a->rough.start[*op] += floor_mod(place.begin - guest.begin + ii / 2, ii) - ii / 2;
        else if (class != place.class && a->current.group[*op] == place.group)
            a->rough.start[*op] += guest.length - place.length + (int64_t)((double)after * (stretch - 1));
    }
}

static void move_class(Annealer *a, int class, int group) {
    VEC_EACH (op, &a->movable)
        if (a->problem->classes.of[*op] == class)
            a->rough.group[*op] = group;
}

// A class goes to another group, perhaps in exchange for one of those there.
static bool change_group(Annealer *a) {
    const Classes *classes = &a->problem->classes;
    Extent here = extent_of(a, pick_op(a));
    Extent there = {.class = NONE, .group = pick(a, classes->wide)};
    if (classes->pin[here.class] != NONE || there.group == here.group)
        return false;
    int other = pick_run_start(a, there.group, true);
    there.begin = other == NONE ? here.begin : a->current.start[other];
    if (other != NONE && classes->pin[classes->of[other]] == NONE && pick(a, 4))
        there = extent_of(a, other);
    move_class(a, here.class, there.group);
    move_class(a, there.class, here.group);
    if (max_of(here.length, there.length) < a->current.ii && pick(a, 4)) {
        splice(a, here, there);
        splice(a, there, here);
    }
    follow_edges(a, true, false);
    return true;
}

static int members_of(const Annealer *a, int member, int *ops) {
    int count = 0;
    VEC_EACH (op, &a->movable)
        if (problem_together(a->problem, *op, member))
            ops[count++] = *op;
    return count;
}

// Two classes of equal size change places, op by op. The pattern in which the units are shared stays.
static bool swap_classes(Annealer *a) {
    const Classes *classes = &a->problem->classes;
    int one[MAX_OPS];
    int other[MAX_OPS];
    int count = members_of(a, pick_op(a), one);
    if (members_of(a, pick_op(a), other) != count || !count || one[0] == other[0] ||
        classes->pin[classes->of[one[0]]] != classes->pin[classes->of[other[0]]])
        return false;
    for (int i = 0; i < count; i++) {
        a->rough.start[one[i]] = a->current.start[other[i]];
        a->rough.group[one[i]] = a->current.group[other[i]];
        a->rough.start[other[i]] = a->current.start[one[i]];
        a->rough.group[other[i]] = a->current.group[one[i]];
    }
    follow_edges(a, true, false);
    return true;
}

// One ring gains a slot, or another loses one, or both.
static bool change_depths(Annealer *a) {
    int rings = a->problem->graph->rings.count;
    if (!rings)
        return false;
    int how = pick(a, 3);
    int loser = pick(a, rings);
    if (how != 0 && a->rough_depths[loser] > 1)
        a->rough_depths[loser]--;
    if (how != 1)
        a->rough_depths[pick(a, rings)]++;
    return true;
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

static void copy_times(const Annealer *a, const Schedule *from, Schedule *to) {
    to->ii = from->ii;
    memcpy(to->start, from->start, sizeof *to->start * (size_t)a->problem->count);
    memcpy(to->group, from->group, sizeof *to->group * (size_t)a->problem->count);
}

// Gives whether the current schedule has changed.
static bool try_move(Annealer *a, double temperature) {
    static bool (*const MOVES[])(Annealer *) = {
        shift_op,      shift_op,     shift_op,     shift_op,     shift_op,    shift_op,     shift_op,
        shift_op,      shift_op,     shift_group,  swap_runs,    swap_runs,   change_group, change_group,
        change_depths, swap_classes, swap_classes, swap_classes, swap_classes};
    size_t depths_size = sizeof *a->depths * (size_t)a->problem->graph->rings.count;
    copy_times(a, &a->current, &a->rough);
    memcpy(a->rough_depths, a->depths, depths_size);
    a->sequencer.ticks += 8 * a->problem->count;
    if (!MOVES[pick(a, COUNT_OF(MOVES))](a))
        return false;
    delay_loads(a, &a->rough);
    int64_t highest = a->current.ii - (int64_t)(temperature * log(1 - random_unit(a->settings->random)));
    if (!sequence(&a->sequencer, &a->rough, a->rough_depths, a->settings->lowest, highest, &a->next))
        return false;
    if (!a->problem->graph->lags.count)
        delay_loads(a, &a->next);
    gather_clusters(a->problem, &a->next);
    if (a->next.stages > a->settings->max_stages)
        return false;
    copy_times(a, &a->next, &a->current);
    memcpy(a->depths, a->rough_depths, depths_size);
    return true;
}

static Annealer annealer_new(Arena *arena, const Problem *problem, Annealing *settings,
                             const Schedule *first) {
    const Graph *graph = problem->graph;
    Annealer a = {.problem = problem,
                  .settings = settings,
                  .sequencer = sequencer_new(arena, problem),
                  .current = schedule_copy(arena, graph, first),
                  .rough = schedule_new(arena, graph, 1),
                  .next = schedule_new(arena, graph, 1),
                  .depths = NEW(arena, int64_t, graph->rings.count),
                  .rough_depths = NEW(arena, int64_t, graph->rings.count)};
    for (int ring = 0; ring < graph->rings.count; ring++)
        a.depths[ring] = schedule_ring_depth(graph, first, ring);
    Ints order = graph_topological_order(arena, graph);
    VEC_EACH (op, &order) {
        if (problem->streaming[*op] && !graph->ops.at[*op].uses.count)
            continue;
        VEC_PUSH(arena, &a.movable, *op);
        for (int i = 0; i < graph->edges.count; i++)
            if (graph->edges.at[i].from == *op && !problem->streaming[*op])
                VEC_PUSH(arena, &a.edges, i);
    }
    return a;
}

static bool is_valid(Arena *scratch, const Annealer *a, const Schedule *schedule) {
    arena_free(scratch);
    return schedule_verify(scratch, a->problem->graph, schedule, NULL);
}

void anneal(Arena *arena, const Problem *problem, Annealing *settings, Schedule *schedule) {
    Annealer a = annealer_new(arena, problem, settings, schedule);
    Arena *scratch = arena_child(arena);

    double step = (double)schedule->ii / (double)max_of(a.movable.count, 1);
    while (a.movable.count && a.sequencer.ticks < settings->ticks && schedule->ii > settings->lowest &&
           !watch_cancelled(settings->watch)) {
        double progress = (double)a.sequencer.ticks / (double)settings->ticks;
        bool changed = try_move(&a, step * HOT * pow(COLD / HOT, progress));
        if (changed && a.current.ii < schedule->ii && is_valid(scratch, &a, &a.next))
            copy_times(&a, &a.next, schedule);
    }
    settings->ticks -= a.sequencer.ticks;
    schedule_normalise(problem->graph, schedule);
}
