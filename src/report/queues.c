#include "report/queues.h"

#include "base/plural.h"
#include "report/canvas.h"
#include "report/table.h"
#include "report/trace_event.h"

#include <math.h>

enum { LISTED_RECORDS = 8, LISTED_CRITICAL = 24, DRAWN_RECORDS = 20000 };
enum {
    LEFT = 60,
    WIDTH = 1000,
    TOP = 36,
    MARGIN = 10,
    LEGEND_ROW = 16,
    TALLEST_ROW = 20,
    PICTURE_HEIGHT = 660
};

void report_forecast(Text *out, const Forecast *forecast) {
    const Measure *measure = &forecast->queues.measure;
    text_printf(out, "work: %zu step%s, %.0f work tiles in %zu records, %.4g FLOP in MMAs\n", measure->passes,
                plural((int)measure->passes), forecast->work_tiles, measure->records, forecast->flops);
    text_printf(out, "predicted: %.4g ms in one launch on %d SMs, and %.4g ms in a launch for each step\n",
                forecast->one_ms, forecast->queues.count, forecast->each_ms);
    text_printf(out, "  one launch is %.2f times as fast, and uses %.0f%% of DRAM's peak bandwidth\n",
                forecast->each_ms / forecast->one_ms, 100 * forecast->peak_dram_ms / forecast->one_ms);
}

// Kernel steps count from 1, as --step does.
static const char *step_label(Arena *arena, const Chain *chain, unsigned step) {
    int number = 0;
    for (unsigned i = 0; i <= step; i++)
        number += !step_is_loop(&chain->steps.at[i]);
    return arena_printf(arena, "%d %s", number, chain->steps.at[step].name);
}

static const char *record_label(Arena *arena, const Forecast *forecast, unsigned r) {
    const Chain *chain = forecast->chain;
    const Record *record = &forecast->queues.records[r];
    Text text = {.arena = arena};
    text_printf(&text, "#%u: step %s", r, step_label(arena, chain, record->step));
    for (int i = 0, depth = 0; i < (int)record->step; i++)
        if (step_is_loop(&chain->steps.at[i]) && (int)record->step < chain->steps.at[i].end)
            text_printf(&text, ", %s=%d", chain->inner.sizes.at[chain->steps.at[i].index].name,
                        record->indices[depth++]);
    text_printf(&text, ", work tile%s %u", plural((int)(record->end - record->first)), record->first);
    if (record->end > record->first + 1)
        text_printf(&text, " to %u", record->end - 1);
    for (int i = 0; i < RECORD_WAITS && record->waits[i][1]; i++) {
        text_printf(&text, "%s #%u", i ? "," : ", after", record->waits[i][0]);
        if (record->waits[i][1] > record->waits[i][0] + 1)
            text_printf(&text, " to #%u", record->waits[i][1] - 1);
    }
    return text_string(&text);
}

static void write_steps(Text *out, const Forecast *forecast) {
    static const char *const HEADINGS[] = {
        "step", "ii", "runs", "work tiles", "records", "us alone", "us on the critical path"};
    Arena *arena = out->arena;
    Table table = {0};
    for (int i = 0; i < COUNT_OF(HEADINGS); i++)
        VEC_PUSH(arena, &table.columns, (Column){HEADINGS[i], i > 0});
    for (int s = 0; s < forecast->chain->steps.count; s++) {
        const ChainStep *step = &forecast->chain->steps.at[s];
        const StepTotals *totals = &forecast->steps[s];
        if (step_is_loop(step))
            continue;
        const char *cells[] = {step_label(arena, forecast->chain, (unsigned)s),
                               arena_printf(arena, "%lld", (long long)step->plan->schedule->ii),
                               arena_printf(arena, "%.0f", totals->passes),
                               arena_printf(arena, "%.0f", totals->work_tiles),
                               arena_printf(arena, "%.0f", totals->records),
                               arena_printf(arena, "%.1f", totals->alone_us),
                               arena_printf(arena, "%.1f", totals->critical_us)};
        VEC_PUSH(arena, &table.rows, (Row){.cells = arena_copy(arena, cells, sizeof cells)});
    }
    table_write_text(out, &table);
}

static void write_record(Text *out, const Forecast *forecast, unsigned r) {
    const RecordTime *time = &forecast->times[r];
    text_printf(out, "  %8.1f to %8.1f, after a wait of %5.1f  %s\n", time->start, time->finish,
                time->start - time->idle_from, record_label(out->arena, forecast, r));
}

static void write_rest(Text *out, int count, int listed) {
    if (count > listed)
        text_printf(out, "  and %d more\n", count - listed);
}

void report_queues(Text *out, const Forecast *forecast) {
    const Queues *queues = &forecast->queues;
    text_add(out, "\n");
    write_steps(out, forecast);
    text_add(out, "\nThe critical path, in predicted microseconds\n");
    int count = 0;
    for (unsigned r = 0; r < queues->measure.records; r++)
        if (forecast->times[r].is_critical && count++ < LISTED_CRITICAL)
            write_record(out, forecast, r);
    write_rest(out, count, LISTED_CRITICAL);
    for (int queue = 0; queue < queues->count; queue++) {
        if (queues->heads[queue] == NO_RECORD)
            continue;
        text_printf(out, "\nThe queue of SM %d\n", queue);
        count = 0;
        for (unsigned r = queues->heads[queue]; r != NO_RECORD; r = queues->records[r].next)
            if (count++ < LISTED_RECORDS)
                write_record(out, forecast, r);
        write_rest(out, count, LISTED_RECORDS);
    }
}

static const char *step_colour(unsigned step) {
    static const char *const COLOURS[] = {"#4477aa", "#66ccee", "#228833", "#ccbb44",
                                          "#ee6677", "#aa3377", "#ee8866"};
    return COLOURS[step % COUNT_OF(COLOURS)];
}

static int draw_legend(Text *out, const Chain *chain, double top) {
    int rows = 0;
    for (int s = 0; s < chain->steps.count; s++) {
        if (step_is_loop(&chain->steps.at[s]))
            continue;
        double y = top + LEGEND_ROW * rows++;
        canvas_box(out, (Box){LEFT, y, LEFT + MARGIN, y + MARGIN},
                   arena_printf(out->arena, "fill=\"%s\"", step_colour((unsigned)s)), NULL);
        canvas_text(out, (Point){LEFT + LEGEND_ROW, y + MARGIN}, "font-size=\"11\"",
                    step_label(out->arena, chain, (unsigned)s));
    }
    return rows;
}

static void draw_record(Text *out, const Forecast *forecast, unsigned r, double scale, double row) {
    const RecordTime *time = &forecast->times[r];
    const Record *record = &forecast->queues.records[r];
    double top = TOP + row * record->queue;
    double bottom = top + 0.8 * row;
    if (time->start > time->idle_from)
        canvas_box(out, (Box){LEFT + scale * time->idle_from, top, LEFT + scale * time->start, bottom},
                   "fill=\"#e4e4e4\"", NULL);
    const char *style = arena_printf(out->arena, "fill=\"%s\"%s", step_colour(record->step),
                                     time->is_critical ? " stroke=\"black\"" : "");
    canvas_box(out, (Box){LEFT + scale * time->start, top, LEFT + scale * time->finish, bottom}, style,
               record_label(out->arena, forecast, r));
}

void report_queues_svg(Text *out, const Forecast *forecast) {
    const Queues *queues = &forecast->queues;
    unsigned drawn = (unsigned)fmin((double)queues->measure.records, DRAWN_RECORDS);
    double end = 1e-3;
    for (unsigned r = 0; r < drawn; r++)
        end = fmax(end, forecast->times[r].finish);
    double row = fmin(TALLEST_ROW, (double)PICTURE_HEIGHT / queues->count);
    Text body = {.arena = out->arena};
    canvas_text(&body, (Point){MARGIN, TOP - LEGEND_ROW}, "font-size=\"13\"",
                arena_printf(
                    out->arena,
                    "%s: predicted microseconds 0 to %.1f. Waits are grey, and the critical path is outlined",
                    forecast->chain->inner.name, end));
    for (int queue = 0; queue < queues->count; queue += (int)ceil(LEGEND_ROW / row))
        canvas_text(&body, (Point){MARGIN, TOP + row * queue + MARGIN}, "font-size=\"10\"",
                    arena_printf(out->arena, "SM %d", queue));
    for (unsigned r = 0; r < drawn; r++)
        draw_record(&body, forecast, r, WIDTH / end, row);
    double legend = TOP + row * queues->count + MARGIN;
    double height = legend + LEGEND_ROW * draw_legend(&body, forecast->chain, legend) + MARGIN;
    text_printf(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" "
                "font-family=\"Helvetica, sans-serif\">\n",
                LEFT + WIDTH + MARGIN, height);
    canvas_box(out, (Box){0, 0, LEFT + WIDTH + MARGIN, height}, "fill=\"white\"", NULL);
    text_printf(out, "%s</svg>\n", body.data);
}

// Times are whole nanoseconds, so that a thread's slices never seem to overlap.
static void write_slice(Text *out, const char *name, const char *category, int thread, double begin,
                        double end) {
    json_int_t first = llround(1e3 * begin);
    trace_write_event(out, json_pack("{s:s, s:s, s:s, s:i, s:i, s:I, s:I}", "ph", "X", "name", name, "cat",
                                     category, "pid", 1, "tid", thread, "ts", first, "dur",
                                     (json_int_t)llround(1e3 * end) - first));
}

void report_queues_trace(Text *out, const Forecast *forecast) {
    enum { CRITICAL = 1, FIRST_QUEUE };
    const Queues *queues = &forecast->queues;
    text_add(out, "{\"traceEvents\": [");
    trace_write_name(out, 1, 0, "predicted; 1 us stands for 1 ns");
    trace_write_name(out, 1, CRITICAL, "the critical path");
    for (int queue = 0; queue < queues->count; queue++)
        trace_write_name(out, 1, FIRST_QUEUE + queue, arena_printf(out->arena, "SM %d", queue));
    for (unsigned r = 0; r < queues->measure.records; r++) {
        const RecordTime *time = &forecast->times[r];
        const char *label = record_label(out->arena, forecast, r);
        int thread = FIRST_QUEUE + (int)queues->records[r].queue;
        if (time->start > time->idle_from)
            write_slice(out, "waits", "wait", thread, time->idle_from, time->start);
        write_slice(out, label, "record", thread, time->start, time->finish);
        if (time->is_critical)
            write_slice(out, label, "critical", CRITICAL, time->start, time->finish);
    }
    text_add(out, "\n]}\n");
}
