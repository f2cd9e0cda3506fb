// Each op keeps the period that it has in the rough times, and the links speak of its start within that.
#include "smt/sequence.h"

#include <string.h>

#include "base/integer.h"
#include "graph/schedule.h"

// A pool is taken to have no more room than this many periods' results need.
enum { MOST_PERIODS_AHEAD = 2 };

static void add_usage(Arena *arena, Sequencer *s, const Pool *pool) {
    int count = pool->spans.count;
    Usage usage = {pool, NEW(arena, Event, count), NEW(arena, Event, count)};
    for (int i = 0; i < count; i++) {
        usage.begins[i].span = &pool->spans.at[i];
        usage.ends[i].span = &pool->spans.at[i];
    }
    VEC_PUSH(arena, &s->usages, usage);
}

Sequencer sequencer_new(Arena *arena, const Problem *problem) {
    int count = problem->count;
    Sequencer s = {.problem = problem,

                   .phase = NEW(arena, int64_t, count),
                   .period = NEW(arena, int64_t, count),
                   .order = NEW(arena, int, count),
                   .waits = NEW(arena, bool, count),
                   .links = links_new(arena, count)};
    for (int op = 0; op < count; op++)
        s.order[op] = op;
    VEC_EACH (pool, &problem->pools)
        add_usage(arena, &s, pool);
    VEC_EACH (pool, &problem->covered_units)
        add_usage(arena, &s, pool);
    return s;
}

// The sorts are by insertion, since each call finds its list much as the last one left it.
static void sort_ops(Sequencer *s) {
    for (int op = 0; op < s->problem->count; op++) {
        s->period[op] = floor_div(s->rough->start[op], s->rough->ii);
        s->phase[op] = s->rough->start[op] - s->period[op] * s->rough->ii;
    }
    for (int i = 1; i < s->problem->count; i++) {
        int op = s->order[i];
        int at = i;
        for (; at && s->phase[s->order[at - 1]] > s->phase[op]; at--)
            s->order[at] = s->order[at - 1];
        s->order[at] = op;
        s->ticks += i - at;
    }
}

static void sort_events(Sequencer *s, Event *events, int count) {
    for (int i = 1; i < count; i++) {
        Event event = events[i];
        int at = i;
        for (; at && events[at - 1].key > event.key; at--)
            events[at] = events[at - 1];
        events[at] = event;
        s->ticks += i - at;
    }
}

// `earlier` of trip 0 is no later than `later` of trip `trips`.
static void keep_order(Sequencer *s, Moment earlier, Moment later, int64_t trips) {
    int64_t periods = s->period[later.op] + later.distance + trips - s->period[earlier.op] - earlier.distance;
    links_add(&s->links, earlier.op, later.op, periods, earlier.offset - later.offset);
}

// Rule 1. It also finds the ops that rule 4 binds.
static void link_edges(Sequencer *s) {
    const Problem *problem = s->problem;
    memcpy(s->waits, problem->waits, (size_t)problem->count);
    VEC_EACH (edge, &problem->graph->edges) {
        bool crosses = s->rough->group[edge->from] != s->rough->group[edge->to];
        s->waits[edge->to] |= crosses && !problem->streaming[edge->from];
        Moment ready = {edge->from, 0, problem_delay(problem, edge, crosses)};
        keep_order(s, ready, (Moment){.op = edge->to}, edge->distance);
    }
    VEC_EACH (lag, &problem->graph->lags)
        keep_order(s, (Moment){lag->from, 0, lag->delay}, (Moment){.op = lag->to}, lag->distance);
}

// Rule 4: each op starts after the last one that waits, and has issued before the next one that does.
static void link_group(Sequencer *s, const int *ops, int count) {
    const Op *all = s->problem->graph->ops.at;
    for (int i = 0; i < count; i++) {
        int waiter = ops[i];
        if (!s->waits[waiter])
            continue;
        int next = i;
        do {
            next++;
        } while (!s->waits[ops[next % count]]);
        int follower = ops[next % count];
        bool issues = follower != waiter && all[follower].issue;
        links_add(&s->links, waiter, follower, next / count, max_of(all[waiter].issue, issues));
        for (int between = i + 1; between < next; between++) {
            int op = ops[between % count];
            if (!all[op].issue)
                continue;
            links_add(&s->links, waiter, op, between / count, 1);
            links_add(&s->links, op, follower, next / count - between / count, all[op].issue);
        }
    }
}

// Whether some op of the group starts where none of its unbroken edges is open.
static bool has_cut(const Sequencer *s, const int *ops, int count, int group) {
    int opened[MAX_OPS] = {0};
    int open = 0;
    VEC_EACH (edge, &s->problem->graph->edges) {
        if (!edge->unbroken || s->rough->group[edge->from] != group)
            continue;
        opened[edge->from]++;
        opened[edge->to]--;
        open += (int)(s->period[edge->to] + edge->distance - s->period[edge->from]);
    }
    for (int i = 0; i < count && open > 0; i++)
        open += opened[ops[i]];
    return open <= 0;
}

static bool link_groups(Sequencer *s) {
    for (int group = 0; group < s->problem->graph->machine.groups; group++) {
        int ops[MAX_OPS];
        int count = 0;
        for (int i = 0; i < s->problem->count; i++)
            if (s->rough->group[s->order[i]] == group)
                ops[count++] = s->order[i];
        if (!has_cut(s, ops, count, group))
            return false;
        link_group(s, ops, count);
    }
    return true;
}

static int owner(const Sequencer *s, const Usage *usage, const Span *span) {
    return usage->pool->per_group ? s->rough->group[span->begin.op] : 0;
}

static void place_event(const Sequencer *s, const Usage *usage, Event *event, int64_t half_cycle) {
    int64_t whole = 2 * s->rough->ii;
    event->period = floor_div(half_cycle, whole);
    event->key = half_cycle + (owner(s, usage, event->span) - event->period) * whole;
}

static int64_t begin_of(const Sequencer *s, const Span *span) {
    return 2 * moment_cycle(span->begin, s->rough->start, s->rough->ii);
}

// A span ends, as far as the order goes, where its last reader starts: the links see to the rest.
static int64_t end_of(const Sequencer *s, const Span *span) {
    int64_t last = begin_of(s, span) + 1;
    VEC_EACH (end, &span->ends) {
        int64_t read = s->rough->start[end->op] + end->distance * s->rough->ii;
        last = max_of(last, 2 * read + (end->offset ? 1 : -1));
    }
    return last;
}

static void place_events(Sequencer *s, Usage *usage) {
    int count = usage->pool->spans.count;
    for (int i = 0; i < count; i++) {
        place_event(s, usage, &usage->begins[i], begin_of(s, usage->begins[i].span));
        place_event(s, usage, &usage->ends[i], end_of(s, usage->ends[i].span));
    }
    sort_events(s, usage->begins, count);
    sort_events(s, usage->ends, count);
}

// The events of a pool, or of one group's registers.
typedef struct Store {
    const Event *begins, *ends;
    int count;
    int64_t carried; // what is held as the period begins
    int64_t peak;
} Store;

static Store measure_store(const Event *begins, const Event *ends, int count, int64_t resident) {
    Store store = {begins, ends, count, resident, resident};
    for (int i = 0; i < count; i++)
        store.carried += ends[i].period * ends[i].span->amount - begins[i].period * begins[i].span->amount;
    int64_t load = store.carried;
    int ended = 0;
    for (int i = 0; i < count; i++) {
        for (; ended < count && ends[ended].key < begins[i].key; ended++)
            load -= ends[ended].span->amount;
        load += begins[i].span->amount;
        store.peak = max_of(store.peak, load);
    }
    return store;
}

// The end with this index, which counts on from period to period, comes before `begin`.
static void link_end(Sequencer *s, const Store *store, int index, const Event *begin) {
    const Event *end = &store->ends[floor_mod(index, store->count)];
    int64_t trips = end->period - floor_div(index, store->count) - begin->period;
    VEC_EACH (moment, &end->span->ends)
        keep_order(s, *moment, begin->span->begin, trips);
}

static int64_t amount_ending(const Store *store, int index) {
    return store->ends[floor_mod(index, store->count)].span->amount;
}

// Spans begin in order, and each waits for as few of the earlier ones to end as leaves it room.
static void link_store(Sequencer *s, const Store *store, int64_t capacity) {
    int64_t load = store->carried;
    int next = 0;
    while (next > -MOST_PERIODS_AHEAD * store->count && load + amount_ending(store, next - 1) <= capacity)
        load += amount_ending(store, --next);
    int stop = next + store->count;
    for (int i = 0; i < store->count; i++) {
        const Event *begin = &store->begins[i];
        bool is_last = i + 1 == store->count;
        load += begin->span->amount;
        for (; next < stop && (load > capacity || is_last); next++) {
            link_end(s, store, next, begin);
            load -= amount_ending(store, next);
        }
        const Event *following = is_last ? store->begins : begin + 1;
        keep_order(s, begin->span->begin, following->span->begin,
                   begin->period + is_last - following->period);
    }
}

static int64_t resident_registers(const Sequencer *s, int group) {
    int64_t resident = 0;
    for (int op = 0; op < s->problem->count; op++)
        resident += s->rough->group[op] == group ? s->problem->graph->ops.at[op].resident : 0;
    return resident;
}

// Rules 2 and 5. Each group gets what its order needs of `regs_total`, and an equal share of the rest.
static bool link_pool(Sequencer *s, Usage *usage) {
    const Pool *pool = usage->pool;
    const Machine *machine = &s->problem->graph->machine;
    int parts = pool->per_group ? machine->groups : 1;
    int64_t spare = pool->per_group && machine->regs_total != NONE ? machine->regs_total : INT32_MAX;
    Store stores[MAX_GROUPS];
    place_events(s, usage);
    int first = 0;
    for (int part = 0; part < parts; part++) {
        int last = first;
        while (last < pool->spans.count && owner(s, usage, usage->begins[last].span) == part)
            last++;
        int64_t resident = pool->per_group ? resident_registers(s, part) : 0;
        stores[part] = measure_store(usage->begins + first, usage->ends + first, last - first, resident);
        spare -= stores[part].peak;
        if (stores[part].peak > pool->capacity || spare < 0)
            return false;
        first = last;
    }
    for (int part = 0; part < parts; part++)
        link_store(s, &stores[part], min_of(pool->capacity, stores[part].peak + spare / parts));
    return true;
}

static bool ring_serves(const Sequencer *s, int ring, const Edge *edge) {
    return !s->problem->graph->rings.at[ring].crossing_only || edge_crosses(s->rough, edge);
}

// Gives the slots that it takes: those that the order needs, or `wanted` if that is more.
static int64_t link_ring(Sequencer *s, int ring, int64_t wanted) {
    const Graph *graph = s->problem->graph;
    const int64_t *start = s->rough->start;
    int64_t least = max_of(graph->rings.at[ring].depth, wanted);
    int64_t depth = graph->rings.at[ring].crossing_only ? 0 : least;
    VEC_EACH (index, &s->problem->readers[ring]) {
        const Edge *edge = &graph->edges.at[*index];
        VEC_EACH (writer, &s->problem->writers[ring]) {
            int64_t needed = floor_div(start[edge->to] - start[*writer], s->rough->ii) + edge->distance + 1;
            if (ring_serves(s, ring, edge))
                depth = max_of(depth, max_of(least, needed));
        }
    }
    VEC_EACH (index, &s->problem->readers[ring]) {
        const Edge *edge = &graph->edges.at[*index];
        VEC_EACH (writer, &s->problem->writers[ring])
            if (ring_serves(s, ring, edge))
                keep_order(s, ring_release(edge), (Moment){.op = *writer}, depth);
    }
    return depth;
}

static bool link_rings(Sequencer *s, const int64_t *depths) {
    const Graph *graph = s->problem->graph;
    for (int memory = 0; memory < graph->machine.memories.count; memory++) {
        int64_t bytes = 0;
        for (int ring = 0; ring < graph->rings.count; ring++)
            if (graph->rings.at[ring].memory == memory)
                bytes += link_ring(s, ring, depths[ring]) * graph->rings.at[ring].slot;
        if (bytes > graph->machine.memories.at[memory].amount)
            return false;
    }
    return true;
}

static bool link_all(Sequencer *s, const int64_t *depths) {
    links_clear(&s->links);
    VEC_EACH (usage, &s->usages)
        if (!link_pool(s, usage))
            return false;
    link_edges(s);
    return link_groups(s) && link_rings(s, depths);
}

static void write_starts(const Sequencer *s, Schedule *schedule) {
    for (int op = 0; op < s->problem->count; op++) {
        schedule->start[op] = s->links.start[op] + s->period[op] * schedule->ii;
        schedule->group[op] = s->rough->group[op];
    }
}

bool sequence(Sequencer *s, const Schedule *rough, const int64_t *depths, int64_t lowest, int64_t highest,
              Schedule *schedule) {
    s->rough = rough;
    sort_ops(s);
    bool linked = link_all(s, depths);
    s->ticks += 8 * s->links.all.count + 16 * s->problem->count;
    if (!linked)
        return false;
    s->links.visited = 0;
    int64_t needed = lowest;
    do {
        schedule->ii = needed;
        needed = links_find_starts(&s->links, s->order, schedule->ii);
    } while (needed > schedule->ii && needed <= highest);
    s->ticks += 2 * s->links.visited;
    if (needed > highest)
        return false;
    write_starts(s, schedule);
    return true;
}
