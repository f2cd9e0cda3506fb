#include "runtime/bench.h"

#include "base/integer.h"
#include "base/random.h"
#include "runtime/census.h"
#include "runtime/data.h"
#include "runtime/predict.h"

#include <math.h>
#include <stdlib.h>

enum { GPU_REPEATS = 50, EMULATED_REPEATS = 3, LEAST_CHECKED = 2 };
static const double WARM_UP_SECONDS = 0.25;

// What one run of the reference may cost, in elements, which makes validation take some seconds.
static const double CHECK_BUDGET = 5e8, FLOPS_IN_AN_ELEMENT = 64;

// One from each of `count` equal stretches, so that no pattern of the grid is followed. The first and the
// last work tile, where ragged edges and the extremes of a mask lie, are among them.
static const Ints *sample_work_tiles(Arena *arena, int work_tiles, int count, uint64_t seed) {
    Ints *chosen = NEW(arena, Ints, 1);
    Random random = {seed};
    for (int64_t i = 0; i < count; i++) {
        int first = (int)(i * work_tiles / count), end = (int)((i + 1) * work_tiles / count);
        if (i == count - 1)
            VEC_PUSH(arena, chosen, end - 1);
        else
            VEC_PUSH(arena, chosen, i ? first + random_below(&random, end - first) : 0);
    }
    return chosen;
}

static int tiles_to_check(const Census *census, int work_tiles, int asked) {
    double share = CHECK_BUDGET / fmax(census->elements + census->flops / FLOPS_IN_AN_ELEMENT, 1);
    return (int)fmin(asked ? asked : fmax(share * work_tiles, LEAST_CHECKED), work_tiles);
}

static int compare_times(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static double quantile(const float *sorted, int count, double fraction) {
    double position = fraction * (count - 1), below = floor(position);
    return sorted[(int)below] + (position - below) * (sorted[(int)ceil(position)] - sorted[(int)below]);
}

static Times summarise(const Series *series) {
    float *times = series->milliseconds;
    int count = series->count;
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return (Times){.count = count,
                   .least = times[0],
                   .low = quantile(times, count, 0.1),
                   .median = quantile(times, count, 0.5),
                   .high = quantile(times, count, 0.9),
                   .most = times[count - 1]};
}

bool bench_measure(Arena *arena, Diag *diag, Binary *binary, const BenchOptions *options, Speed *speed) {
    RunOptions run = options->run;
    int repeats = options->repeats;
    if (!repeats)
        repeats = speed->emulated ? EMULATED_REPEATS : GPU_REPEATS;
    Timing timing = {.series = {WARM_UP_SECONDS, repeats, NEW(arena, float, repeats)}};
    if (speed->checked_tiles < speed->work_tiles)
        timing.checked = sample_work_tiles(arena, speed->work_tiles, speed->checked_tiles, run.seed);
    run.device = speed->emulated ? DEVICE_EMULATOR : DEVICE_GPU;
    run.timing = &timing;
    Text report = {.arena = arena};
    bool timed = run_kernel(arena, diag, speed->program, binary, &run, &report);
    speed->device = timing.device;
    speed->device_sms = timing.sm_count;
    speed->validation = text_string(&report);
    if (timed)
        speed->times = summarise(&timing.series);
    return timed;
}

bool bench_predict(Diag *diag, const Plan *plan, const BenchOptions *options, Speed *speed) {
    const Program *program = program_source(plan->kernel->program);
    const RunOptions *run = &options->run;
    int sms = plan->kernel->target->sms;
    sms = run->sm_count > 0 ? (int)min_of(sms, run->sm_count) : sms;
    const char **paths = data_paths(diag, program, "--in", run->inputs);
    Census census;
    *speed = (Speed){0};
    int blocks = plan->launch.work.tiles == TILES_STATIC ? sms * plan->launch.sm_blocks : EACH_WORK_TILE;
    if (!paths || !census_take(diag, plan->kernel->program, paths, run->seed, blocks, &census))
        return false;
    if (!census.work_tiles)
        return diag_fail(diag, STATUS_BAD_INPUT, "at these sizes %s has no work tile to time", program->name);
    int work_tiles = census.work_tiles / (grid_has_runs(program) ? program->runs : 1);
    *speed = (Speed){.program = program_meaning(program),
                     .work_tiles = work_tiles,
                     .checked_tiles = tiles_to_check(&census, work_tiles, options->check_tiles),
                     .trips = census.total.trips,
                     .flops = census.flops,
                     .emulated = run->device == DEVICE_EMULATOR};
    return predict_kernel(diag, plan, &census, sms, &speed->prediction);
}
