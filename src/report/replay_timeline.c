// A replay's timeline: a track for each role and one for the tensor cores.
#include "report/replay.h"

#include "base/integer.h"
#include "base/json.h"
#include "report/canvas.h"
#include "report/escape.h"
#include "report/trace_event.h"

#include <inttypes.h>

enum { SHOWN_TRIPS = 4, NAME_CHARACTERS = 60 };
enum { LEFT = 150, WIDTH = 900, TOP = 36, ROW = 26, BAR = 18, MARGIN = 10, LEGEND_STEP = 110 };

static const char *state_name(Stall state) {
    return state == STALL_NONE ? "runs" : stall_name(state);
}

static const char *owner_label(Arena *arena, const Replayed *replayed, int warp) {
    VEC_EACH (role, &replayed->roles)
        if (warp >= role->first_warp && warp < role->first_warp + role->warps)
            return replay_role_label(arena, role);
    return arena_printf(arena, "warp %d", warp);
}

static void write_thread(Text *out, const Replayed *replayed, int thread, const char *name,
                         const ReplaySpans *spans) {
    trace_write_name(out, 1, thread, name);
    VEC_EACH (span, spans) {
        const char *label = spans == &replayed->mma_spans ? owner_label(out->arena, replayed, span->warp)
                                                          : state_name(span->state);
        trace_write_event(out, json_pack("{s:s, s:s, s:i, s:i, s:I, s:I}", "ph", "X", "name", label, "pid", 1,
                                         "tid", thread, "ts", (json_int_t)span->begin, "dur",
                                         (json_int_t)(span->end - span->begin)));
    }
}

void report_replay_trace(Text *out, const Replayed *replayed) {
    text_add(out, "{\"traceEvents\": [");
    trace_write_event(out, json_pack("{s:s, s:s, s:i, s:{s:s}}", "ph", "M", "name", "process_name", "pid", 1,
                                     "args", "name", "simulated; 1 us stands for 1 cycle"));
    int thread = 1;
    VEC_EACH (role, &replayed->roles)
        write_thread(out, replayed, thread++, replay_role_label(out->arena, role), &role->spans);
    write_thread(out, replayed, thread, "tensor cores", &replayed->mma_spans);
    text_add(out, "\n]}\n");
}

static const char *fill_of(Stall state) {
    static const char *const FILLS[STALLS] = {[STALL_NONE] = "fill=\"#4477aa\"",
                                              [STALL_MMA_QUEUE] = "fill=\"#ccbb44\"",
                                              [STALL_MMA_RESULT] = "fill=\"#ee8866\"",
                                              [STALL_MBARRIER] = "fill=\"#dddddd\"",
                                              [STALL_BARRIER] = "fill=\"#aa3377\""};
    return FILLS[state];
}

// The cycles that the picture shows.
typedef struct Shown {
    int64_t begin, end;
} Shown;

static double x_of(Shown shown, int64_t cycle) {
    int64_t clipped = min_of(max_of(cycle, shown.begin), shown.end);
    return LEFT + WIDTH * (double)(clipped - shown.begin) / (double)(shown.end - shown.begin);
}

static void draw_track(Text *out, Shown shown, int row, const char *name, const ReplaySpans *spans) {
    double top = TOP + row * ROW;
    canvas_text(out, (Point){MARGIN, top + BAR - 5}, "font-size=\"11\"", name);
    VEC_EACH (span, spans) {
        if (span->end <= shown.begin || span->begin >= shown.end)
            continue;
        const char *tooltip = arena_printf(out->arena, "%s: %" PRId64 " cycles", state_name(span->state),
                                           span->end - span->begin);
        canvas_box(out, (Box){x_of(shown, span->begin), top, x_of(shown, span->end), top + BAR},
                   fill_of(span->state), tooltip);
    }
}

static void draw_legend(Text *out, double top) {
    double left = LEFT;
    for (Stall state = STALL_NONE; state < STALLS; state++) {
        if (!fill_of(state))
            continue;
        canvas_box(out, (Box){left, top, left + MARGIN, top + MARGIN}, fill_of(state), NULL);
        canvas_text(out, (Point){left + MARGIN + 4, top + MARGIN - 1}, "font-size=\"11\"", state_name(state));
        left += LEGEND_STEP;
    }
}

// A few steady trips, or the whole block if it has none.
void report_replay_svg(Text *out, const Replayed *replayed) {
    Arena *arena = out->arena;
    const ReplayRole *pacer = replayed->pacer;
    Shown shown = {0, max_of(replayed->cycles, 1)};
    if (pacer)
        shown = (Shown){pacer->steady_cycle,
                        pacer->steady_cycle + (int64_t)(SHOWN_TRIPS * pacer->trip_cycles) + 1};
    int rows = replayed->roles.count + 1;
    int width = LEFT + WIDTH + MARGIN;
    int height = TOP + (rows + 1) * ROW;
    text_printf(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "font-family=\"Helvetica, sans-serif\">\n",
                width, height);
    canvas_box(out, (Box){0, 0, width, height}, "fill=\"white\"", NULL);
    canvas_text(out, (Point){MARGIN, TOP - 2 * MARGIN + 4}, "font-size=\"13\"",
                arena_printf(arena, "%s: simulated cycles %" PRId64 " to %" PRId64,
                             abbreviate(arena, replayed->kernel->name, NAME_CHARACTERS), shown.begin,
                             shown.end));
    int row = 0;
    VEC_EACH (role, &replayed->roles)
        draw_track(out, shown, row++, replay_role_label(arena, role), &role->spans);
    draw_track(out, shown, row, "tensor cores", &replayed->mma_spans);
    draw_legend(out, TOP + rows * ROW);
    text_add(out, "</svg>\n");
}
