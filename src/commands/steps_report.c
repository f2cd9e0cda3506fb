// What the commands make of a program.
#include "commands/job.h"
#include "report/table.h"
#include "runtime/steps.h"

static const Forecast *forecast_of(Job *job) {
    Forecast *forecast = NEW(job->arena, Forecast, 1);
    RunOptions options = job_run_options(job, &job->options);
    return forecast_steps(job->diag, &job->program, &options, forecast) ? forecast : NULL;
}

static bool emit_each(Job *job, Emit kind, const char *between) {
    bool is_first = true;
    for (int i = 0; i < job->chain->steps.count; i++) {
        Job *step = job->steps[i];
        if (!step)
            continue;
        step->options.emit = kind;
        step->output.length = 0;
        if (!job_emit(step))
            return diag_copy(job->diag, step->diag);
        text_printf(&job->output, "%s%s", is_first ? "" : between, text_string(&step->output));
        is_first = false;
    }
    return true;
}

bool steps_emit(Job *job, Emit kind) {
    if (kind == EMIT_LISTING)
        return emit_each(job, kind, "\n");
    if (kind == EMIT_JSON) {
        text_printf(&job->output, "{\"name\": \"%s\", \"steps\": [\n", job->program.name);
        bool emitted = emit_each(job, kind, ",\n");
        text_add(&job->output, "]}\n");
        return emitted;
    }
    if (kind != EMIT_SVG && kind != EMIT_TRACE)
        return diag_fail(
            job->diag, STATUS_BAD_INPUT,
            "that kind of output is of one loop, and this is a program; --step=N takes one of its kernels");
    const Forecast *forecast = forecast_of(job);
    if (forecast)
        (kind == EMIT_SVG ? report_queues_svg : report_queues_trace)(&job->output, forecast);
    return forecast != NULL;
}

bool steps_predict(Job *job) {
    const Forecast *forecast = forecast_of(job);
    if (!forecast)
        return false;
    job->speed = (Speed){.program = &job->program,
                         .work_tiles = (int)forecast->work_tiles,
                         .checked_tiles = (int)forecast->work_tiles,
                         .trips = forecast->trips,
                         .flops = forecast->flops,
                         .forecast = forecast,
                         .emulated = job->options.device == DEVICE_EMULATOR};
    job->speed.prediction =
        (Prediction){.sms = forecast->queues.count,
                     .milliseconds = job->chain->each ? forecast->each_ms : forecast->one_ms};
    return true;
}

bool steps_explain(Job *job) {
    const Forecast *forecast = job_solve(job) ? forecast_of(job) : NULL;
    if (!forecast)
        return false;
    text_printf(&job->output, "%s\n", text_string(&job->summary));
    job->summary.length = 0;
    report_forecast(&job->output, forecast);
    report_queues(&job->output, forecast);
    return job_write(job);
}

bool steps_compare(Job *job, Table *table) {
    static const char *const HEADINGS[] = {"program", "launches", "predicted ms", "percent of peak DRAM"};
    Arena *arena = job->arena;
    const Forecast *forecast = job_solve(job) ? forecast_of(job) : NULL;
    if (!forecast)
        return false;
    for (int i = table->columns.count; i < COUNT_OF(HEADINGS); i++)
        VEC_PUSH(arena, &table->columns, (Column){HEADINGS[i], i > 1});
    for (int each = 0; each < 2; each++) {
        double milliseconds = each ? forecast->each_ms : forecast->one_ms;
        const char *cells[] = {job->program.name, each ? "each" : "one",
                               arena_printf(arena, "%.4g", milliseconds),
                               arena_printf(arena, "%.0f", 100 * forecast->peak_dram_ms / milliseconds)};
        VEC_PUSH(arena, &table->rows, (Row){.cells = arena_copy(arena, cells, sizeof cells), .opens = !each});
    }
    return true;
}

// The replay is of one SM, which knows nothing of the others' counters. So each step is replayed by itself.
bool steps_replay(Job *job) {
    if (options_format(&job->options) != FORMAT_TEXT || options_emit(&job->options) == EMIT_SVG ||
        options_emit(&job->options) == EMIT_TRACE)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "a program is replayed as text; --step=N takes one of its kernels");
    for (int i = 0; i < job->chain->steps.count; i++) {
        Job *step = job->steps[i];
        if (!step)
            continue;
        step->options.output = NULL;
        step->options.given = 0;
        bool replayed = job_replay(step);
        text_add(&job->summary, text_string(&step->summary));
        if (!replayed)
            return diag_copy(job->diag, step->diag);
        text_printf(&job->output, "%s%s", job->output.length ? "\n" : "", text_string(&step->output));
    }
    return job_write(job);
}

// Each step has had its params chosen as it was loaded.
bool steps_tune(Job *job) {
    if (job->options.output || job->options.csv || job->options.shard || job->options.format >= 0)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "'twillc tune' prints the params for a program's 'with', and saves no result; "
                         "--auto builds with them");
    const Forecast *forecast = job_solve(job) ? forecast_of(job) : NULL;
    if (!forecast)
        return false;
    job->summary.length = 0;
    for (int i = 0; i < job->chain->steps.count; i++) {
        const Job *step = job->steps[i];
        if (!step)
            continue;
        text_printf(&job->output, "line %d, %s:", step->step->place.line, step->step->name);
        VEC_EACH (param, &step->program.params)
            text_printf(&job->output, "%s %s: %d", param == step->program.params.at ? "" : ",", param->name,
                        param->value.i);
        text_add(&job->output, "\n");
    }
    report_forecast(&job->output, forecast);
    return true;
}
