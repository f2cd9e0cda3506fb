#include "graph/schedule.h"

#include <string.h>

#include "base/integer.h"
#include "graph/structure.h"

const char *const STRATEGY_NAMES[] = {
    "joint", "sequential", "double-buffered", "specialised", "pipelined", "two-phase", NULL};

Schedule schedule_new(Arena *arena, const Graph *graph, int64_t ii) {
    return (Schedule){.ii = ii,
                      .stages = 1,
                      .start = NEW(arena, int64_t, graph->ops.count),
                      .group = NEW(arena, int, graph->ops.count)};
}

Schedule schedule_copy(Arena *arena, const Graph *graph, const Schedule *schedule) {
    Schedule copy = *schedule;
    copy.start = arena_copy(arena, schedule->start, sizeof *copy.start * (size_t)graph->ops.count);
    copy.group = arena_copy(arena, schedule->group, sizeof *copy.group * (size_t)graph->ops.count);
    return copy;
}

void schedule_copy_times(const Graph *graph, const Schedule *from, Schedule *to) {
    to->ii = from->ii;
    memcpy(to->start, from->start, sizeof *to->start * (size_t)graph->ops.count);
    memcpy(to->group, from->group, sizeof *to->group * (size_t)graph->ops.count);
}

void schedule_normalise(const Graph *graph, Schedule *schedule) {
    int64_t first = schedule->start[0], last = first;
    for (int op = 0; op < graph->ops.count; op++) {
        first = min_of(first, schedule->start[op]);
        last = max_of(last, schedule->start[op]);
    }
    for (int op = 0; op < graph->ops.count; op++)
        schedule->start[op] -= first;
    schedule->stages = (int)min_of((last - first) / schedule->ii + 1, INT32_MAX);
}

bool edge_crosses(const Schedule *schedule, const Edge *edge) {
    return schedule->group[edge->from] != schedule->group[edge->to];
}

int schedule_groups(const Graph *graph, const Schedule *schedule) {
    int64_t groups = 0;
    for (int op = 0; op < graph->ops.count; op++)
        groups = max_of(groups, schedule->group[op] + 1);
    return (int)groups;
}

bool *schedule_waits(Arena *arena, const Graph *graph, const Schedule *schedule) {
    bool *waits = NEW(arena, bool, graph->ops.count), *streaming = graph_streaming(arena, graph);
    VEC_EACH (edge, &graph->edges)
        waits[edge->to] |= edge->blocking || (edge_crosses(schedule, edge) && !streaming[edge->from]);
    for (int op = 0; op < graph->ops.count; op++)
        waits[op] = (waits[op] || graph->machine.in_order) && schedule->group[op] != LOADER;
    return waits;
}

// `amount` is held from `begin` up to, not including, `end`, and again every ii cycles.
typedef struct Holding {
    int64_t begin, end, amount;
} Holding;
typedef VEC(Holding) Holdings;

// The load only rises where a holding begins. It saturates far above any capacity.
static int64_t peak(const Holdings *holdings, int64_t ii) {
    int64_t highest = 0;
    VEC_EACH (at, holdings) {
        int64_t load = 0;
        VEC_EACH (held, holdings) {
            int64_t copies = floor_div(at->begin - held->begin, ii) - floor_div(at->begin - held->end, ii);
            load += min_of(copies, (int64_t)MAX_NUMBER * 2) * held->amount;
        }
        highest = max_of(highest, load);
    }
    return highest;
}

int64_t schedule_unit_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int unit) {
    Holdings holdings = {0};
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (use, &graph->ops.at[op].uses) {
            int64_t begin = schedule->start[op] + use->at;
            if (use->unit == unit)
                VEC_PUSH(arena, &holdings, (Holding){begin, begin + use->cycles, use->count});
        }
    return peak(&holdings, schedule->ii);
}

static int64_t read_time(const Schedule *schedule, const Edge *edge) {
    return schedule->start[edge->to] + edge->distance * schedule->ii;
}

int64_t schedule_result_end(const Graph *graph, const Schedule *schedule, int op) {
    int64_t end = schedule->start[op];
    VEC_EACH (edge, &graph->edges)
        if (edge->from == op && edge->data)
            end = max_of(end, read_time(schedule, edge) + edge->hold);
    return end;
}

static Holding lifetime(const Graph *graph, const Schedule *schedule, int op, int amount) {
    return (Holding){schedule->start[op], schedule_result_end(graph, schedule, op), amount};
}

int64_t schedule_memory_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int memory) {
    Holdings holdings = {0};
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (share, &graph->ops.at[op].memory)
            if (share->resource == memory)
                VEC_PUSH(arena, &holdings, lifetime(graph, schedule, op, share->amount));
    return peak(&holdings, schedule->ii);
}

int64_t schedule_register_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int group) {
    Holdings holdings = {0};
    int64_t resident = 0;
    for (int op = 0; op < graph->ops.count; op++) {
        if (schedule->group[op] != group)
            continue;
        resident += graph->ops.at[op].resident;
        if (graph->ops.at[op].regs)
            VEC_PUSH(arena, &holdings, lifetime(graph, schedule, op, graph->ops.at[op].regs));
    }
    return resident + peak(&holdings, schedule->ii);
}

int64_t schedule_ring_depth(const Graph *graph, const Schedule *schedule, int ring) {
    const Ring *slots = &graph->rings.at[ring];
    int64_t first_write = INT64_MAX, depth = slots->crossing_only ? 0 : slots->depth;
    for (int op = 0; op < graph->ops.count; op++)
        if (graph->ops.at[op].ring == ring)
            first_write = min_of(first_write, schedule->start[op]);
    VEC_EACH (edge, &graph->edges)
        if (graph->ops.at[edge->from].ring == ring && edge->data &&
            (!slots->crossing_only || edge_crosses(schedule, edge))) {
            int64_t held = read_time(schedule, edge) + max_of(edge->hold, 1) - first_write;
            depth = max_of(depth, max_of(slots->depth, ceil_div(held, schedule->ii)));
        }
    return depth;
}

int64_t schedule_crossing_depth(const Graph *graph, const Schedule *schedule, int op) {
    int64_t depth = 0;
    VEC_EACH (edge, &graph->edges)
        if (edge->from == op && edge_crosses(schedule, edge)) {
            int64_t held = read_time(schedule, edge) + max_of(edge->hold, 1) - schedule->start[op];
            depth = max_of(depth, ceil_div(held, schedule->ii));
        }
    return depth;
}

int64_t schedule_ring_bytes(const Graph *graph, const Schedule *schedule, int memory) {
    int64_t bytes = 0;
    for (int ring = 0; ring < graph->rings.count; ring++)
        if (graph->rings.at[ring].memory == memory)
            bytes += min_of(schedule_ring_depth(graph, schedule, ring), (int64_t)MAX_NUMBER * 2) *
                     graph->rings.at[ring].slot;
    return bytes;
}

bool schedule_cut_is_valid(const Graph *graph, const Schedule *schedule, int group, int64_t cycle) {
    VEC_EACH (edge, &graph->edges) {
        if (!edge->unbroken || schedule->group[edge->from] != group)
            continue;
        int64_t from = schedule->start[edge->from];
        int64_t next_cut = from + 1 + floor_mod(cycle - from - 1, schedule->ii);
        if (next_cut <= read_time(schedule, edge))
            return false;
    }
    return true;
}

int schedule_cut_op(const Graph *graph, const Schedule *schedule, int group) {
    VEC_EACH (edge, &graph->edges)
        if (edge->unbroken && schedule->group[edge->from] == group &&
            schedule_cut_is_valid(graph, schedule, group, schedule->start[edge->from]))
            return edge->from;
    return NONE;
}
