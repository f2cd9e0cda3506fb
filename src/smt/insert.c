#include "smt/insert.h"

#include "base/integer.h"
#include "graph/schedule.h"

#include <string.h>

enum { STEPS_PER_OP = 60 };

// A span whose op is placed, with the ops that end it as early as they still can be.
typedef struct Stay {
    int64_t begin, end;
    int64_t phase, laps, rest;
} Stay;

// A pool, or one group's part of the registers, less what it holds at all times.
typedef struct Store {
    Spans spans;
    Stay *stays; // of each span, when the store last fitted
    int64_t room;
} Store;

typedef struct Inserter {
    Arena *arena;
    TimeWindow *window;
    const Problem *problem;
    int count;
    Ints order;
    int *rank;        // of each op: its place in the order
    int64_t *release; // of each op: it has failed at every earlier start
    int64_t
        *early; // by rank and op: its earliest start, or its start, once the ops before that rank are placed
    VEC(Store) stores;
    Ints live; // scratch
} Inserter;

// Depth first, so that a result's readers follow it closely, and few results await theirs at a time.
static void list_from(Inserter *inserter, int op) {
    const Graph *graph = inserter->problem->graph;
    if (inserter->rank[op] != NONE)
        return;
    VEC_EACH (edge, &graph->edges)
        if (edge->to == op && !edge->distance)
            list_from(inserter, edge->from);
    if (inserter->rank[op] == NONE)
        inserter->rank[op] = VEC_PUSH(inserter->arena, &inserter->order, op);
}

// The first of the seeds that is not listed, on the group that has had the fewest ops listed; or NONE.
static int next_seed(const Inserter *inserter, const int *seeds) {
    const int *class = inserter->problem->classes.of;
    int *listed = NEW(inserter->arena, int, inserter->problem->classes.count), best = NONE;
    VEC_EACH (op, &inserter->order)
        listed[class[*op]]++;
    for (const int *op = seeds; op < seeds + inserter->count; op++)
        if (inserter->rank[*op] == NONE && (best == NONE || listed[class[*op]] < listed[class[best]]))
            best = *op;
    return best;
}

static void list_ops(Inserter *inserter, Random *random) {
    const Graph *graph = inserter->problem->graph;
    int *seeds = NEW(inserter->arena, int, inserter->count);
    for (int op = 0; op < inserter->count; op++) {
        int other = random_below(random, op + 1);
        seeds[op] = seeds[other];
        seeds[other] = op;
        inserter->rank[op] = NONE;
    }
    for (int next = 0; next < inserter->count;)
        for (list_from(inserter, next_seed(inserter, seeds)); next < inserter->order.count; next++)
            VEC_EACH (edge, &graph->edges)
                if (edge->from == inserter->order.at[next] && !graph->ops.at[edge->from].variable_latency)
                    list_from(inserter, edge->to);
    inserter->window->ticks += 2 * inserter->count * graph->edges.count;
}

// Pipelines the order: an op that lies deep in the graph goes after the first ops of the parts that follow
// its own. They then fill a unit from end to end, and leave no holes that nothing fits.
static void skew_order(Inserter *inserter, double skew) {
    const int64_t *depth = window_earliest(inserter->window);
    int *order = inserter->order.at;
    double *key = NEW(inserter->arena, double, inserter->count);
    for (int i = 0; i < inserter->count; i++) {
        int op = order[i], at = i;
        key[op] = i + skew * (double)depth[op];
        for (; at && key[order[at - 1]] > key[op]; at--)
            order[at] = order[at - 1];
        order[at] = op;
    }
    for (int i = 0; i < inserter->count; i++)
        inserter->rank[order[i]] = i;
}

// Each group gets what it needs of `regs_total`, and an equal share of the rest.
static int64_t register_quota(const Inserter *inserter, int class) {
    const Problem *problem = inserter->problem;
    int64_t spare = problem->graph->machine.regs_total, users = 0;
    if (spare == NONE)
        return INT64_MAX;
    for (int other = 0; other < problem->classes.count; other++) {
        spare -= inserter->window->needs[other].peak;
        users += inserter->window->needs[other].peak > 0;
    }
    return inserter->window->needs[class].peak + spare / max_of(users, 1);
}

static void add_stores(Inserter *inserter, const Pool *pool) {
    const Problem *problem = inserter->problem;
    for (int class = 0; class < (pool->per_group ? problem->classes.count : 1); class ++) {
        Store store = {.room = pool->capacity};
        if (pool->per_group)
            store.room = min_of(store.room, register_quota(inserter, class));
        store.room -= pool->always[class];
        VEC_EACH (span, &pool->passing)
            if (!pool->per_group || problem->classes.of[span->begin.op] == class)
                VEC_PUSH(inserter->arena, &store.spans, *span);
        store.stays = NEW(inserter->arena, Stay, store.spans.count);
        VEC_PUSH(inserter->arena, &inserter->stores, store);
    }
}

// The least start from `start` up that keeps the gaps to the ops that are placed; past a period, any.
static int64_t clear_of_others(Inserter *inserter, int rank, const int64_t *early, int64_t start) {
    int op = inserter->order.at[rank];
    int64_t limit = start + inserter->window->ii;
    for (int i = 0, clear = 0; clear < rank && start < limit; i = i + 1 < rank ? i + 1 : 0) {
        int other = inserter->order.at[i];
        int64_t moved = early[other] + window_skip_gap(inserter->window, other, op, start - early[other]);
        clear = moved == start ? clear + 1 : 1;
        start = moved;
        inserter->window->ticks += 2;
    }
    return start < limit ? start : INT64_MAX;
}

static int64_t since_begin(const Stay *stay, int64_t phase, int64_t ii) {
    return phase - stay->phase + (phase < stay->phase ? ii : 0);
}

static int64_t copies_at(const Stay *stay, int64_t phase, int64_t ii) {
    return stay->laps + (since_begin(stay, phase, ii) < stay->rest);
}

// Gives a phase at which the store overflows, or NONE.
static int64_t find_overflow(Inserter *inserter, Store *store, int rank, const int64_t *early) {
    int64_t ii = inserter->window->ii;
    bool grew = false;
    inserter->live.count = 0;
    for (int i = 0; i < store->spans.count; i++) {
        const Span *span = &store->spans.at[i];
        int64_t begin = moment_cycle(span->begin, early, ii), end = begin;
        VEC_EACH (last, &span->ends)
            end = inserter->rank[span->begin.op] <= rank ? max_of(end, moment_cycle(*last, early, ii)) : end;
        if (begin != store->stays[i].begin || end != store->stays[i].end) {
            store->stays[i] = (Stay){begin, end, begin % ii, (end - begin) / ii, (end - begin) % ii};
            grew |= end > begin;
        }
        if (end > begin)
            VEC_PUSH(inserter->arena, &inserter->live, i);
    }
    inserter->window->ticks += 4 * store->spans.count + grew * inserter->live.count * inserter->live.count;
    for (int at = inserter->live.count - 1; grew && at >= 0; at--) {
        int64_t phase = store->stays[inserter->live.at[at]].phase, load = 0;
        VEC_EACH (i, &inserter->live)
            load += copies_at(&store->stays[*i], phase, ii) * store->spans.at[*i].amount;
        if (load > store->room)
            return phase;
    }
    return NONE;
}

// Of the spans at an overflow, the one that was placed last must begin when another has ended. Gives its op.
static int relieve(Inserter *inserter, Store *store, int64_t phase, const int64_t *early) {
    int64_t ii = inserter->window->ii, wait = ii;
    int last = NONE;
    VEC_EACH (i, &inserter->live)
        if (copies_at(&store->stays[*i], phase, ii) &&
            (last == NONE ||
             inserter->rank[store->spans.at[*i].begin.op] > inserter->rank[store->spans.at[last].begin.op]))
            last = *i;
    int op = store->spans.at[last].begin.op;
    VEC_EACH (i, &inserter->live) {
        const Stay *stay = &store->stays[*i];
        if (*i != last && since_begin(stay, phase, ii) < stay->rest)
            wait = min_of(wait, stay->rest - since_begin(stay, phase, ii));
    }
    inserter->release[op] = early[op] + since_begin(&store->stays[last], phase, ii) + (wait < ii ? wait : 1);
    store->stays[last].end = NONE; // so that the store is looked at again
    return op;
}

// Places the op of this rank, or else delays it or an earlier one. Gives the rank to go on from, or NONE.
static int step(Inserter *inserter, int rank) {
    int op = inserter->order.at[rank], count = inserter->count;
    const int64_t *before = &inserter->early[rank * count];
    int64_t start = clear_of_others(inserter, rank, before, max_of(before[op], inserter->release[op]));
    if (start > window_most(inserter->window, count, op))
        return NONE;
    for (int i = rank - 1; i >= 0; i--) {
        int other = inserter->order.at[i];
        if (start - window_most(inserter->window, other, op) > before[other]) {
            inserter->release[other] = start - window_most(inserter->window, other, op);
            return i;
        }
    }
    int64_t *after = &inserter->early[(rank + 1) * count];
    for (int other = 0; other < count; other++)
        after[other] = max_of(before[other], start + window_least(inserter->window, op, other));
    inserter->window->ticks += 3 * count;
    VEC_EACH (store, &inserter->stores) {
        int64_t phase = find_overflow(inserter, store, rank, after);
        if (phase != NONE)
            return inserter->rank[relieve(inserter, store, phase, after)];
    }
    return rank + 1;
}

bool insert_all(Arena *arena, TimeWindow *window, const int *group, Random *random, double skew,
                Schedule *schedule) {
    const Problem *problem = window->problem;
    int count = problem->count, rank = 0;
    Inserter inserter = {.arena = arena,
                         .window = window,
                         .problem = problem,
                         .count = count,
                         .rank = NEW(arena, int, count),
                         .release = NEW(arena, int64_t, count),
                         .early = NEW(arena, int64_t, (count + 1) * count)};
    memcpy(inserter.early, window_earliest(window), sizeof(int64_t) * (size_t)count);
    list_ops(&inserter, random);
    skew_order(&inserter, skew * count / (double)window->ii);
    VEC_EACH (pool, &problem->pools)
        add_stores(&inserter, pool);
    for (int steps = 0; rank != NONE && rank < count && steps < STEPS_PER_OP * count; steps++) {
        int next = step(&inserter, rank);
        for (; next != NONE && rank > next; rank--)
            inserter.release[inserter.order.at[rank]] = 0;
        rank = next;
    }
    if (rank != count)
        return false;
    *schedule = (Schedule){.ii = window->ii,
                           .start = &inserter.early[count * count],
                           .group = arena_copy(arena, group, sizeof *group * (size_t)count)};
    schedule_normalise(problem->graph, schedule);
    return schedule_verify(arena, problem->graph, schedule, NULL); // cuts and rings have had no say
}
