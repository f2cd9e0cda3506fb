// The timeline in the Trace Event format. A cycle is written as a microsecond, so that all times are whole.
#include "base/json.h"
#include "report/escape.h"
#include "report/pictures.h"
#include "report/timeline.h"
#include "report/trace_event.h"

#include <string.h>

// Viewers sort by these numbers, and each lane of a track is a thread, since a thread's slices must nest.
enum { LOOP = 1, GROUPS, UNITS, LIVE, FIRST_THREAD };
enum { EXTRA_TRIPS = 2, NAME_CHARACTERS = 200 };

// Perfetto 52 refuses a file in which a string ends in a backslash.
static const char *name_of(Text *out, const char *name) {
    const char *shown = abbreviate(out->arena, name, NAME_CHARACTERS), *last = strrchr(shown, '\\');
    return last && !last[1] ? arena_printf(out->arena, "%s ", shown) : shown;
}

static json_t *slice(const char *name, const char *category, int process, int thread, int64_t begin,
                     int64_t end) {
    return json_pack("{s:s, s:s, s:s, s:i, s:i, s:I, s:I}", "ph", "X", "name", name, "cat", category, "pid",
                     process, "tid", thread, "ts", (json_int_t)begin, "dur", (json_int_t)(end - begin));
}

static void write_track(Text *out, const Timeline *timeline, const Track *track, const char **names,
                        int first_thread) {
    int process = track->group == NONE ? UNITS : GROUPS;
    const char *name = name_of(out, track->name);
    for (int lane = 0; lane < track->lanes; lane++)
        trace_write_name(out, process, first_thread + lane,
                         lane ? arena_printf(out->arena, "%s, lane %d", name, lane + 1) : name);
    VEC_EACH (bar, &track->bars) {
        json_t *event = slice(names[bar->op], process == UNITS ? "use" : "issue", process,
                              first_thread + bar->lane, bar->begin, bar->end);
        json_object_set_new(
            event, "args",
            json_pack("{s:i, s:I, s:i, s:b, s:b}", "trip", bar->trip, "stage",
                      (json_int_t)(timeline->schedule->start[bar->op] / timeline->schedule->ii), "cycles",
                      timeline->graph->ops.at[bar->op].cycles, "blocks", timeline->blocks[bar->op],
                      "streaming", timeline->streaming[bar->op]));
        trace_write_event(out, event);
    }
}

// It follows its slice in the file, and so binds to it rather than to one that ends at the same time.
static void write_flow_end(Text *out, const char *phase, int id, const Bar *bar, int first_thread) {
    trace_write_event(out, json_pack("{s:s, s:s, s:s, s:i, s:s, s:i, s:i, s:I}", "ph", phase, "name",
                                     "crossing", "cat", "crossing", "id", id, "bp", "e", "pid", GROUPS, "tid",
                                     first_thread + bar->lane, "ts", (json_int_t)bar->begin));
}

static void write_gauge(Text *out, const Gauge *gauge, int64_t end) {
    const char *name = name_of(out, gauge->name);
    for (int i = 0; i <= gauge->levels.count; i++) {
        Level level = i < gauge->levels.count ? gauge->levels.at[i] : (Level){end, 0};
        trace_write_event(out, json_pack("{s:s, s:s, s:i, s:i, s:I, s:{s:I}}", "ph", "C", "name", name, "pid",
                                         LIVE, "tid", 0, "ts", (json_int_t)level.cycle, "args", "live",
                                         (json_int_t)level.amount));
    }
}

void report_trace(Text *out, const Graph *graph, const Schedule *schedule, const Kernel *kernel) {
    Arena *arena = out->arena;
    Timeline timeline = timeline_build(arena, graph, schedule, kernel, EXTRA_TRIPS);
    const char **names = NEW(arena, const char *, graph->ops.count);
    for (int op = 0; op < graph->ops.count; op++)
        names[op] = name_of(out, graph->ops.at[op].name);

    text_add(out, "{\"traceEvents\": [");
    trace_write_name(out, LOOP, 0, schedule_caption(arena, graph, schedule));
    trace_write_name(out, LOOP, FIRST_THREAD, "predicted; 1 us stands for 1 cycle");
    trace_write_name(out, GROUPS, 0, "groups");
    trace_write_name(out, UNITS, 0, "units");
    trace_write_name(out, LIVE, 0, "memories");
    VEC_EACH (phase, &timeline.phases)
        trace_write_event(out, slice(phase->name, "phase", LOOP, FIRST_THREAD, phase->begin, phase->end));
    int *first_thread = NEW(arena, int, timeline.tracks.count);
    for (int i = 0; i < timeline.tracks.count; i++) {
        first_thread[i] = i ? first_thread[i - 1] + timeline.tracks.at[i - 1].lanes : FIRST_THREAD + 1;
        write_track(out, &timeline, &timeline.tracks.at[i], names, first_thread[i]);
    }
    for (int i = 0; i < timeline.crossings.count; i++) {
        const Crossing *crossing = &timeline.crossings.at[i];
        write_flow_end(out, "s", i + 1, &timeline.tracks.at[crossing->from_track].bars.at[crossing->from_bar],
                       first_thread[crossing->from_track]);
        write_flow_end(out, "f", i + 1, &timeline.tracks.at[crossing->to_track].bars.at[crossing->to_bar],
                       first_thread[crossing->to_track]);
    }
    VEC_EACH (gauge, &timeline.gauges)
        write_gauge(out, gauge, timeline.end);
    text_add(out, "\n]}\n");
}
