#include "smt/move.h"

#include "base/integer.h"
#include "graph/schedule.h"

Mover mover_new(Arena *arena, const Problem *problem, Random *random) {
    const Graph *graph = problem->graph;
    Mover m = {.problem = problem,
               .random = random,
               .rough = schedule_new(arena, graph, 1),
               .depths = NEW(arena, int64_t, graph->rings.count)};
    Ints order = graph_topological_order(arena, graph);
    VEC_EACH (op, &order) {
        if (problem->streaming[*op] && !graph->ops.at[*op].uses.count)
            continue;
        VEC_PUSH(arena, &m.movable, *op);
        for (int i = 0; i < graph->edges.count; i++)
            if (graph->edges.at[i].from == *op && !problem->streaming[*op])
                VEC_PUSH(arena, &m.edges, i);
    }
    return m;
}

static int pick(const Mover *m, int count) {
    return random_below(m->random, count);
}

static int pick_op(const Mover *m) {
    return m->movable.at[pick(m, m->movable.count)];
}

// How long after `cycle` the op next starts.
static int64_t time_until(const Mover *m, int op, int64_t cycle) {
    return floor_mod(m->current->start[op] - cycle, m->current->ii);
}

static const Edge *edge_in_turn(const Mover *m, int turn, bool forwards) {
    return &m->problem->graph->edges.at[m->edges.at[forwards ? turn : m->edges.count - 1 - turn]];
}

// Moves the readers on, or the writers back, until every edge runs forwards; or, if `rigid`, has its delay.
static void follow_edges(Mover *m, bool forwards, bool rigid) {
    int64_t *start = m->rough.start;
    bool moved = true;
    for (int pass = 0; moved && pass < m->problem->count; pass++) {
        moved = false;
        for (int i = 0; i < m->edges.count; i++) {
            const Edge *edge = edge_in_turn(m, i, forwards);
            int64_t delay = rigid ? edge->delay : min_of(edge->delay, 1);
            int64_t lack = start[edge->from] + delay - start[edge->to] - edge->distance * m->rough.ii;
            if (lack <= 0)
                continue;
            start[forwards ? edge->to : edge->from] += forwards ? lack : -lack;
            moved = true;
        }
        m->ticks += 2 * m->edges.count;
    }
}

// A few times the mean time between two ops, and now and then much more.
static int64_t pick_shift(const Mover *m) {
    double step = (double)m->current->ii / m->movable.count;
    double most = pick(m, 8) ? 6 * step : (double)m->current->ii / 2;
    return 1 + (int64_t)(most * random_unit(m->random));
}

static bool shift_op(Mover *m) {
    bool forwards = pick(m, 2);
    m->rough.start[pick_op(m)] += forwards ? pick_shift(m) : -pick_shift(m);
    follow_edges(m, forwards, pick(m, 2));
    return true;
}

// The time from an op's start on to the first start in its group that is further than `past`; or back to it.
static int64_t time_to_neighbour(const Mover *m, int op, int direction, int64_t past) {
    const Schedule *current = m->current;
    int64_t nearest = current->ii;
    VEC_EACH (other, &m->movable) {
        int64_t away = floor_mod(direction * (current->start[*other] - current->start[op]), current->ii);
        if (current->group[*other] == current->group[op] && away > past)
            nearest = min_of(nearest, away);
    }
    return nearest;
}

// An op passes a few of its neighbours in its group, however long they are.
static bool pass_neighbours(Mover *m) {
    int op = pick_op(m);
    int direction = pick(m, 2) ? 1 : -1;
    int64_t shift = 0;
    do {
        shift = time_to_neighbour(m, op, direction, shift);
        m->ticks += 2 * m->movable.count;
    } while (pick(m, 3));
    m->rough.start[op] += direction * (shift + 1);
    follow_edges(m, direction > 0, pick(m, 2));
    return true;
}

// An op moves on with all that follows from it in its trip, or back with all that leads to it.
static bool shift_cone(Mover *m) {
    bool forwards = pick(m, 2);
    bool moves[MAX_OPS] = {0};
    moves[pick_op(m)] = true;
    for (int i = 0; i < m->edges.count; i++) {
        const Edge *edge = edge_in_turn(m, i, forwards);
        if (!edge->distance && moves[forwards ? edge->from : edge->to])
            moves[forwards ? edge->to : edge->from] = true;
    }
    m->ticks += 2 * m->edges.count;
    int64_t shift = forwards ? pick_shift(m) : -pick_shift(m);
    VEC_EACH (op, &m->movable)
        m->rough.start[*op] += moves[*op] ? shift : 0;
    follow_edges(m, forwards, false);
    return true;
}

static bool shift_group(Mover *m) {
    int group = m->current->group[pick_op(m)];
    int64_t shift = pick(m, 2) ? pick_shift(m) : -pick_shift(m);
    VEC_EACH (op, &m->movable)
        m->rough.start[*op] += m->current->group[*op] == group ? shift : 0;
    follow_edges(m, shift > 0, false);
    return true;
}

static bool has_local_source(const Mover *m, int op) {
    VEC_EACH (edge, &m->problem->graph->edges)
        if (edge->to == op && !edge->distance && m->current->group[edge->from] == m->current->group[op])
            return true;
    return false;
}

// An op of the group at which a run of ops may well begin: most often one that reads nothing of its group.
// NONE if the group is empty.
static int pick_run_start(const Mover *m, int group, bool heads) {
    int ops[MAX_OPS];
    int count = 0;
    VEC_EACH (op, &m->movable)
        if (m->current->group[*op] == group)
            ops[count++] = *op;
    int op = count ? ops[pick(m, count)] : NONE;
    for (int tries = 0; heads && tries < count && has_local_source(m, op); tries++)
        op = ops[pick(m, count)];
    return op;
}

// Two neighbouring runs of a group's ops change places.
static bool swap_runs(Mover *m) {
    int group = m->current->group[pick_op(m)];
    bool heads = pick(m, 4);
    int64_t begin = m->current->start[pick_run_start(m, group, heads)];
    int64_t one = time_until(m, pick_run_start(m, group, heads), begin);
    int64_t other = time_until(m, pick_run_start(m, group, heads), begin);
    int64_t middle = min_of(one, other);
    int64_t end = max_of(one, other);
    if (!middle || middle == end)
        return false;
    VEC_EACH (op, &m->movable) {
        int64_t at = time_until(m, *op, begin);
        if (m->current->group[*op] == group && at < end)
            m->rough.start[*op] += at < middle ? end - middle : -middle;
    }
    follow_edges(m, pick(m, 2), false);
    return true;
}

// The part of its group's period that a class takes, up to the start of the next op there.
typedef struct Extent {
    int class; // or NONE, for an empty place between two ops
    int group;
    int64_t begin, length;
} Extent;

static Extent extent_of(const Mover *m, int member) {
    const Schedule *current = m->current;
    Extent extent = {m->problem->classes.of[member], current->group[member], current->start[member], 0};
    int64_t last = extent.begin;
    VEC_EACH (op, &m->movable)
        if (problem_together(m->problem, *op, member)) {
            extent.begin = min_of(extent.begin, current->start[*op]);
            last = max_of(last, current->start[*op]);
        }
    int64_t rest = current->ii;
    VEC_EACH (op, &m->movable)
        if (current->group[*op] == extent.group)
            rest = min_of(rest, time_until(m, *op, last + 1) + 1);
    extent.length = last + rest - extent.begin;
    return extent;
}

// The class of `guest` takes the place of `place`, and the rest of that group is stretched to suit.
static void splice(Mover *m, Extent place, Extent guest) {
    int64_t ii = m->current->ii;
    double stretch = (double)(ii - guest.length) / (double)(ii - place.length);
    VEC_EACH (op, &m->movable) {
        int class = m->problem->classes.of[*op];
        int64_t after = time_until(m, *op, place.begin + place.length);
        if (class == guest.class)
            m->rough.start[*op] += floor_mod(place.begin - guest.begin + ii / 2, ii) - ii / 2;
        else if (class != place.class && m->current->group[*op] == place.group)
            m->rough.start[*op] += guest.length - place.length + (int64_t)((double)after * (stretch - 1));
    }
}

static void move_class(Mover *m, int class, int group) {
    VEC_EACH (op, &m->movable)
        if (m->problem->classes.of[*op] == class)
            m->rough.group[*op] = group;
}

// A class goes to another group, perhaps in exchange for one of those there.
static bool change_group(Mover *m) {
    const Classes *classes = &m->problem->classes;
    Extent here = extent_of(m, pick_op(m));
    Extent there = {.class = NONE, .group = pick(m, classes->wide)};
    if (classes->pin[here.class] != NONE || there.group == here.group)
        return false;
    int other = pick_run_start(m, there.group, true);
    there.begin = other == NONE ? here.begin : m->current->start[other];
    if (other != NONE && classes->pin[classes->of[other]] == NONE && pick(m, 4))
        there = extent_of(m, other);
    move_class(m, here.class, there.group);
    move_class(m, there.class, here.group);
    if (max_of(here.length, there.length) < m->current->ii && pick(m, 4)) {
        splice(m, here, there);
        splice(m, there, here);
    }
    follow_edges(m, true, false);
    return true;
}

static int members_of(const Mover *m, int member, int *ops) {
    int count = 0;
    VEC_EACH (op, &m->movable)
        if (problem_together(m->problem, *op, member))
            ops[count++] = *op;
    return count;
}

// Two classes of equal size change places, op by op. The pattern in which the units are shared stays.
static bool swap_classes(Mover *m) {
    const Classes *classes = &m->problem->classes;
    int one[MAX_OPS];
    int other[MAX_OPS];
    int count = members_of(m, pick_op(m), one);
    if (members_of(m, pick_op(m), other) != count || !count || one[0] == other[0] ||
        classes->pin[classes->of[one[0]]] != classes->pin[classes->of[other[0]]])
        return false;
    for (int i = 0; i < count; i++) {
        m->rough.start[one[i]] = m->current->start[other[i]];
        m->rough.group[one[i]] = m->current->group[other[i]];
        m->rough.start[other[i]] = m->current->start[one[i]];
        m->rough.group[other[i]] = m->current->group[one[i]];
    }
    follow_edges(m, true, false);
    return true;
}

// One ring gains a slot, or another loses one, or both.
static bool change_depths(Mover *m) {
    int rings = m->problem->graph->rings.count;
    if (!rings)
        return false;
    int how = pick(m, 3);
    int loser = pick(m, rings);
    if (how != 0 && m->depths[loser] > 1)
        m->depths[loser]--;
    if (how != 1)
        m->depths[pick(m, rings)]++;
    return true;
}

static bool make_any_move(Mover *m) {
    static const struct {
        bool (*make)(Mover *);
        int percent;
    } MOVES[] = {{pass_neighbours, 27}, {shift_cone, 20},  {swap_classes, 17}, {shift_op, 12},
                 {swap_runs, 8},        {change_group, 8}, {shift_group, 4},   {change_depths, 4}};
    int move = 0;
    for (int left = pick(m, 100); left >= MOVES[move].percent; move++)
        left -= MOVES[move].percent;
    return MOVES[move].make(m);
}

bool move_at_random(Mover *m, const Schedule *current, const int64_t *depths) {
    m->current = current;
    schedule_copy_times(m->problem->graph, current, &m->rough);
    for (int ring = 0; ring < m->problem->graph->rings.count; ring++)
        m->depths[ring] = depths[ring];
    m->ticks += 8 * m->problem->count;
    return make_any_move(m);
}
