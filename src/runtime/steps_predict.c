// A chain's predicted time. Each step takes what the model of a whole kernel gives it, and this follows the
// queues. docs/programs.md states the rest.
#include "base/integer.h"
#include "runtime/bench.h"
#include "runtime/predict.h"
#include "runtime/steps.h"

#include <math.h>

typedef struct Forecaster {
    Diag *diag;
    const Program *program;
    const RunOptions *options;
    const char **paths;
    Forecast *forecast;
    const Target *target;
    Speed *speeds;   // of each step's latest pass
    TermSpan *trips; // and what the planner knew of its trips
    int *tails;      // of each queue: its last record so far, or NONE
    double dram_free;
} Forecaster;

static bool predict_pass(const Forecaster *f, const Walk *walk, int number) {
    Arena *arena = f->diag->arena;
    const ChainStep *step = &f->program->chain->steps.at[number];
    Program pass = chain_pass(arena, f->program, walk, step_program(step));
    Kernel kernel = *step->plan->kernel;
    Plan plan = *step->plan;
    kernel.program = &pass;
    plan.kernel = &kernel;
    Strings inputs = {0};
    for (TensorId t = 0; t < pass.tensors.count; t++) {
        TensorId given = step->bindings.at[t].tensor;
        if (given < f->program->tensors.count && f->paths[given])
            VEC_PUSH(arena, &inputs, arena_printf(arena, "%s=%s", pass.tensors.at[t].name, f->paths[given]));
    }
    BenchOptions options = {.run = *f->options};
    options.run.inputs = (TensorFiles){inputs.at, inputs.count};
    return bench_predict(f->diag, &plan, &options, &f->speeds[number]);
}

static double counter_us(const Forecaster *f) {
    return (double)f->target->counter_latency / f->target->clock_mhz;
}

static void start_record(const Forecaster *f, unsigned r) {
    const Record *record = &f->forecast->queues.records[r];
    RecordTime *times = f->forecast->times;
    int before = f->tails[record->queue];
    RecordTime time = {.idle_from = before == NONE ? 0 : times[before].finish, .cause = before};
    time.start = time.idle_from;
    for (int i = 0; i < RECORD_WAITS; i++) {
        for (unsigned other = record->waits[i][0]; other < record->waits[i][1]; other++) {
            double seen = times[other].finish + counter_us(f);
            time.cause = seen > time.start ? (int)other : time.cause;
            time.start = fmax(time.start, seen);
        }
    }
    times[r] = time;
}

static double sm_time(const Speed *speed, const Record *record) {
    const Prediction *prediction = &speed->prediction;
    double busiest = (prediction->loop_cycles + prediction->outside_cycles) / prediction->clock_mhz;
    return busiest * (record->end - record->first) / ceil(prediction->waves);
}

// When DRAM has served a pass. What is fetched ahead is asked for while the records wait, and the rest as
// they run.
static double serve_from_dram(Forecaster *f, const Speed *speed, unsigned first, unsigned end) {
    double bytes_per_us = f->target->dram_gb_per_s * 10.0 * f->target->dram_percent;
    double whole = speed->prediction.dram_ms * 1e3;
    double ahead = 0;
    double idle_from = INFINITY;
    double start = INFINITY;
    for (unsigned r = first; r < end; r++) {
        const RecordTime *time = &f->forecast->times[r];
        for (int i = 0; i < RECORD_AHEADS; i++)
            ahead += (double)f->forecast->queues.records[r].aheads[i].rows *
                     f->forecast->queues.records[r].aheads[i].width / bytes_per_us;
        idle_from = fmin(idle_from, time->idle_from);
        start = fmin(start, time->start);
    }
    ahead = fmin(ahead, whole);
    return f->dram_free = fmax(fmax(f->dram_free, idle_from) + ahead, start) + whole - ahead;
}

// Twice: the first time with DRAM left out, to learn when the records ask for it.
static void time_pass(Forecaster *f, const Speed *speed, unsigned first, unsigned end) {
    const Queues *queues = &f->forecast->queues;
    int *tails = arena_copy(f->diag->arena, f->tails, sizeof(int) * (size_t)queues->count);
    double served = 0;
    for (int round = 0; round < 2; round++) {
        for (unsigned r = first; r < end; r++) {
            RecordTime *time = &f->forecast->times[r];
            start_record(f, r);
            time->finish =
                time->start + with_dram(sm_time(speed, &queues->records[r]), fmax(served - time->start, 0));
            f->tails[queues->records[r].queue] = (int)r;
        }
        if (!round) {
            served = serve_from_dram(f, speed, first, end);
            f->tails = tails;
        }
    }
}

static void add_pass(Forecaster *f, int number, unsigned first, unsigned end) {
    const Speed *speed = &f->speeds[number];
    Forecast *forecast = f->forecast;
    StepTotals *totals = &forecast->steps[number];
    double alone_us = speed->prediction.milliseconds * 1e3;
    totals->passes++;
    totals->work_tiles += speed->work_tiles;
    totals->records += end - first;
    totals->alone_us += alone_us;
    forecast->each_ms += alone_us / 1e3;
    forecast->dram_ms += speed->prediction.dram_ms;
    forecast->work_tiles += speed->work_tiles;
    forecast->trips += speed->trips;
    forecast->flops += speed->flops;
    time_pass(f, speed, first, end);
}

static bool add_passes(Forecaster *f) {
    const Queues *queues = &f->forecast->queues;
    Walk walk = chain_walk(f->diag->arena, f->program);
    unsigned first = 0;
    for (int number; (number = walk_next(&walk)) >= 0;) {
        const ScriptStep *step = &walk.script->steps[number];
        unsigned end = first;
        while (end < queues->measure.records && queues->records[end].pass == (unsigned)walk.passes - 1)
            end++;
        if (end == first)
            continue;
        long long tiles = count_tiles(&walk, step);
        evaluate_tiles(&walk, step, 0, tiles);
        TermSpan trips = walk.spans[step->trips];
        bool is_as_before = f->speeds[number].work_tiles == tiles && trips.low == f->trips[number].low &&
                            trips.high == f->trips[number].high;
        if (!is_as_before && !predict_pass(f, &walk, number))
            return false;
        f->trips[number] = trips;
        add_pass(f, number, first, end);
        first = end;
    }
    return true;
}

static void follow_critical_path(Forecast *forecast) {
    RecordTime *times = forecast->times;
    int last = NONE;
    for (int r = 0; r < (int)forecast->queues.measure.records; r++)
        last = last == NONE || times[r].finish > times[last].finish ? r : last;
    forecast->one_ms += last == NONE ? 0 : times[last].finish / 1e3;
    for (int r = last; r != NONE; r = times[r].cause) {
        times[r].is_critical = true;
        forecast->steps[forecast->queues.records[r].step].critical_us +=
            times[r].finish - (times[r].cause == NONE ? 0 : times[times[r].cause].finish);
    }
}

bool forecast_steps(Diag *diag, const Program *program, const RunOptions *options, Forecast *forecast) {
    Arena *arena = diag->arena;
    const Chain *chain = program->chain;
    const ChainStep *kernel = chain->steps.at;
    while (step_is_loop(kernel))
        kernel++;
    const Target *target = kernel->plan->kernel->target;
    int sms = options->sm_count > 0 ? (int)min_of(target->sms, options->sm_count) : target->sms;
    *forecast = (Forecast){.chain = chain,
                           .steps = NEW(arena, StepTotals, chain->steps.count),
                           .one_ms = target->launch_ns / 1e6};
    Forecaster f = {diag,
                    program,
                    options,
                    data_paths(diag, program, "--in", options->inputs),
                    forecast,
                    target,
                    NEW(arena, Speed, chain->steps.count),
                    NEW(arena, TermSpan, chain->steps.count),
                    NEW(arena, int, sms),
                    0};
    if (!f.paths || !chain_deal(diag, program, sms, &forecast->queues))
        return false;
    forecast->times = NEW(arena, RecordTime, forecast->queues.measure.records);
    for (int queue = 0; queue < sms; queue++)
        f.tails[queue] = NONE;
    if (!add_passes(&f))
        return false;
    follow_critical_path(forecast);
    forecast->peak_dram_ms = forecast->dram_ms * target->dram_percent / 100;
    return true;
}
