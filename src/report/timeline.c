#include "report/timeline.h"

#include "base/integer.h"
#include "base/plural.h"
#include "graph/schedule.h"
#include "graph/structure.h"
#include "report/escape.h"
#include "report/reserved.h"

#include <inttypes.h>
#include <stdlib.h>

// An op may last for millions of intervals, and no picture needs them all.
enum { LEAST_TRIPS = 2, MOST_TRIPS = MAX_STAGES + 2, CAPTION_CHARACTERS = 48 };

const char *group_label(Arena *arena, const Machine *machine, int group) {
    if (group < machine_wide_groups(machine))
        return group == LOADER ? "loader" : arena_printf(arena, "group %d", group);
    return machine->narrow == 1 ? "issuer" : arena_printf(arena, "issuer %d", group);
}

const char *schedule_caption(Arena *arena, const Graph *graph, const Schedule *schedule) {
    return arena_printf(arena, "%s: ii %" PRId64 " in %d stage%s",
                        abbreviate(arena, graph->name, CAPTION_CHARACTERS), schedule->ii, schedule->stages,
                        plural(schedule->stages));
}

static int64_t trip_length(const Graph *graph, const Schedule *schedule) {
    int64_t length = 0;
    for (int i = 0; i < graph->ops.count; i++) {
        const Op *op = &graph->ops.at[i];
        length = max_of(length, schedule->start[i] + max_of(op_is_streaming(graph, i) ? 0 : op->issue, 1));
        VEC_EACH (use, &op->uses)
            length = max_of(length, schedule->start[i] + use->at + use->cycles);
    }
    VEC_EACH (edge, &graph->edges)
        length = max_of(length, schedule->start[edge->to] + (edge->data ? edge->hold : 0));
    return length;
}

static void add_phase(Arena *arena, Timeline *timeline, const char *name, int64_t begin, int64_t end) {
    if (begin < end)
        VEC_PUSH(arena, &timeline->phases, (Phase){name, begin, end});
}

static int compare_bars(const void *left, const void *right) {
    const Bar *a = left, *b = right;
    int64_t order = a->begin - b->begin;
    if (!order)
        order = b->end - a->end;
    if (!order)
        order = a->trip - b->trip;
    if (!order)
        order = a->op - b->op;
    return (order > 0) - (order < 0);
}

static void add_bars(Arena *arena, const Timeline *timeline, Track *track, int op, int at, int cycles) {
    for (int trip = 0; trip < timeline->trips; trip++) {
        int64_t begin = timeline->schedule->start[op] + trip * timeline->schedule->ii + at;
        VEC_PUSH(arena, &track->bars, (Bar){op, trip, begin, begin + cycles, 0});
    }
}

static void add_track(Arena *arena, Timeline *timeline, Track track) {
    const Graph *graph = timeline->graph;
    for (int op = 0; op < graph->ops.count; op++) {
        if (timeline->schedule->group[op] == track.group)
            add_bars(arena, timeline, &track, op, 0, timeline->streaming[op] ? 0 : graph->ops.at[op].issue);
        VEC_EACH (use, &graph->ops.at[op].uses)
            if (use->unit == track.unit && use->cycles)
                add_bars(arena, timeline, &track, op, use->at, use->cycles);
    }
    if (!track.bars.count)
        return;
    qsort(track.bars.at, (size_t)track.bars.count, sizeof(Bar), compare_bars);
    int64_t *free_from = NEW(arena, int64_t, track.bars.count);
    VEC_EACH (bar, &track.bars) {
        while (free_from[bar->lane] > bar->begin)
            bar->lane++;
        free_from[bar->lane] = max_of(bar->end, bar->begin + 1);
        track.lanes = (int)max_of(track.lanes, bar->lane + 1);
    }
    VEC_PUSH(arena, &timeline->tracks, track);
}

static int64_t read_time(const Schedule *schedule, const Edge *edge) {
    return schedule->start[edge->to] + edge->distance * schedule->ii;
}

static bool reads_first(const Graph *graph, const Schedule *schedule, const Edge *edge) {
    VEC_EACH (other, &graph->edges)
        if (other->from == edge->from && schedule->group[other->to] == schedule->group[edge->to] &&
            read_time(schedule, other) < read_time(schedule, edge) + (other < edge))
            return false;
    return true;
}

static void add_crossings(Arena *arena, Timeline *timeline) {
    const Graph *graph = timeline->graph;
    int trips = timeline->trips, *track_of = NEW(arena, int, graph->ops.count),
        *bar_of = NEW(arena, int, graph->ops.count *trips);
    VEC_EACH (track, &timeline->tracks)
        for (int i = 0; track->group != NONE && i < track->bars.count; i++) {
            const Bar *bar = &track->bars.at[i];
            track_of[bar->op] = (int)(track - timeline->tracks.at);
            bar_of[bar->op * trips + bar->trip] = i;
        }
    VEC(Edge) edges = {0};
    VEC_EACH (edge, &graph->edges)
        if (edge_crosses(timeline->schedule, edge) && reads_first(graph, timeline->schedule, edge))
            VEC_PUSH(arena, &edges, *edge);
    for (int trip = 0; trip < trips; trip++)
        VEC_EACH (edge, &edges)
            if (edge->distance <= trip)
                VEC_PUSH(arena, &timeline->crossings,
                         (Crossing){track_of[edge->from], bar_of[edge->from * trips + trip - edge->distance],
                                    track_of[edge->to], bar_of[edge->to * trips + trip]});
}

// Room that one trip holds. Trips from -`carried` on have it: those below 0 are the loop's initial values.
typedef struct Life {
    int64_t begin, end, amount;
    int carried;
} Life;

static void extend(Life *life, const Schedule *schedule, const Edge *edge, int hold) {
    life->end = max_of(life->end, read_time(schedule, edge) + hold);
    life->carried = (int)max_of(life->carried, edge->distance);
}

static Life result_life(const Timeline *timeline, int op, int amount) {
    Life life = {.begin = timeline->schedule->start[op], .amount = amount};
    VEC_EACH (edge, &timeline->graph->edges)
        if (edge->from == op && edge->data)
            extend(&life, timeline->schedule, edge, edge->hold);
    return life;
}

static Life slot_life(const Timeline *timeline, int index) {
    const Graph *graph = timeline->graph;
    const Ring *ring = &graph->rings.at[index];
    Life life = {.begin = timeline->end, .amount = ring->slot};
    for (int op = 0; op < graph->ops.count; op++)
        if (graph->ops.at[op].ring == index)
            life.begin = min_of(life.begin, timeline->schedule->start[op]);
    VEC_EACH (edge, &graph->edges)
        if (graph->ops.at[edge->from].ring == index && edge->data &&
            (!ring->crossing_only || edge_crosses(timeline->schedule, edge)))
            extend(&life, timeline->schedule, edge, (int)max_of(edge->hold, 1));
    return life;
}

// Until add_gauge sums them, a gauge's levels are changes.
static void add_life(Arena *arena, const Timeline *timeline, Gauge *gauge, Life life) {
    for (int trip = -life.carried; life.begin < life.end && life.amount && trip < timeline->trips; trip++) {
        int64_t shift = trip * timeline->schedule->ii;
        VEC_PUSH(arena, &gauge->levels, (Level){max_of(life.begin + shift, 0), life.amount});
        VEC_PUSH(arena, &gauge->levels, (Level){max_of(life.end + shift, 0), -life.amount});
    }
}

static int compare_levels(const void *left, const void *right) {
    const Level *a = left, *b = right;
    return (a->cycle > b->cycle) - (a->cycle < b->cycle);
}

static void add_gauge(Arena *arena, Timeline *timeline, Gauge changes, int64_t resident) {
    Gauge gauge = {.name = changes.name, .limit = changes.limit, .reserved = changes.reserved};
    VEC_PUSH(arena, &changes.levels, (Level){0, resident + changes.reserved});
    qsort(changes.levels.at, (size_t)changes.levels.count, sizeof(Level), compare_levels);
    int64_t amount = 0, shown = -1;
    for (int i = 0; i < changes.levels.count && changes.levels.at[i].cycle < timeline->end; i++) {
        const Level *change = &changes.levels.at[i];
        amount += change->amount;
        if ((i + 1 < changes.levels.count && change[1].cycle == change->cycle) || amount == shown)
            continue;
        VEC_PUSH(arena, &gauge.levels, (Level){change->cycle, amount});
        gauge.peak = max_of(gauge.peak, amount);
        shown = amount;
    }
    if (gauge.peak)
        VEC_PUSH(arena, &timeline->gauges, gauge);
}

static void add_register_gauge(Arena *arena, Timeline *timeline, int group) {
    const Graph *graph = timeline->graph;
    Gauge gauge = {.name = arena_printf(arena, "registers %d", group), .limit = graph->machine.regs};
    int64_t resident = 0;
    for (int op = 0; op < graph->ops.count; op++)
        if (timeline->schedule->group[op] == group) {
            resident += graph->ops.at[op].resident;
            add_life(arena, timeline, &gauge, result_life(timeline, op, graph->ops.at[op].regs));
        }
    add_gauge(arena, timeline, gauge, resident);
}

static void add_memory_gauges(Arena *arena, Timeline *timeline, const Kernel *kernel, int index) {
    const Graph *graph = timeline->graph;
    const Resource *memory = &graph->machine.memories.at[index];
    Gauge values = {.name = memory->name, .limit = memory->amount};
    int reserved = reserved_memory(kernel, index);
    // A kernel has nothing in its memories but that and its rings.
    Gauge slots = {.name = kernel ? memory->name : arena_printf(arena, "%s rings", memory->name),
                   .limit = memory->amount + reserved,
                   .reserved = reserved};
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (share, &graph->ops.at[op].memory)
            if (share->resource == index)
                add_life(arena, timeline, &values, result_life(timeline, op, share->amount));
    for (int ring = 0; ring < graph->rings.count; ring++)
        if (graph->rings.at[ring].memory == index)
            add_life(arena, timeline, &slots, slot_life(timeline, ring));
    add_gauge(arena, timeline, values, 0);
    add_gauge(arena, timeline, slots, 0);
}

Timeline timeline_build(Arena *arena, const Graph *graph, const Schedule *schedule, const Kernel *kernel,
                        int extra) {
    int64_t ii = schedule->ii, length = trip_length(graph, schedule);
    int trips = (int)min_of(max_of(ceil_div(length, ii), LEAST_TRIPS), MOST_TRIPS) + extra;
    bool *blocks = NEW(arena, bool, graph->ops.count);
    Timeline timeline = {.graph = graph,
                         .schedule = schedule,
                         .trips = trips,
                         .end = (trips - 1) * ii + max_of(length, ii),
                         .streaming = graph_streaming(arena, graph),
                         .blocks = blocks};
    VEC_EACH (edge, &graph->edges)
        blocks[edge->to] |=
            schedule->group[edge->to] != LOADER &&
            (edge->blocking || (edge_crosses(schedule, edge) && !timeline.streaming[edge->from]));

    add_phase(arena, &timeline, "prologue", 0, (schedule->stages - 1) * ii);
    add_phase(arena, &timeline, "steady state", (schedule->stages - 1) * ii, trips * ii);
    add_phase(arena, &timeline, "epilogue", trips * ii, timeline.end);
    for (int group = LOADER; group < graph->machine.groups; group++)
        add_track(arena, &timeline,
                  (Track){.name = group_label(arena, &graph->machine, group), .group = group, .unit = NONE});
    for (int unit = 0; unit < graph->machine.units.count; unit++)
        add_track(arena, &timeline,
                  (Track){.name = graph->machine.units.at[unit].name, .group = NONE, .unit = unit});
    add_crossings(arena, &timeline);
    for (int group = 0; group < graph->machine.groups; group++)
        add_register_gauge(arena, &timeline, group);
    for (int memory = 0; memory < graph->machine.memories.count; memory++)
        add_memory_gauges(arena, &timeline, kernel, memory);
    return timeline;
}
