#include "runtime/bench.h"

#include "base/integer.h"
#include "base/random.h"
#include "plan/queues.h"
#include "runtime/census.h"
#include "runtime/data.h"
#include "runtime/workspace.h"

#include <math.h>
#include <stdlib.h>

enum { GPU_REPEATS = 50, EMULATED_REPEATS = 3, LEAST_CHECKED = 2 };
static const double WARM_UP_SECONDS = 0.25;

// What one run of the reference may cost, in elements, which makes validation take some seconds.
static const double CHECK_BUDGET = 5e8, FLOPS_IN_AN_ELEMENT = 64;

static double intervals_of(const Plan *plan, const Trips *trips) {
    return trips->trips + trips->entries * (plan->schedule->stages - 1);
}

// The census has each work tile's trips. Whether by plan or by stealing, a work tile goes to the block that
// is free first: the longest first, or in the kernel's order.
static double balanced_intervals(Arena *arena, const Plan *plan, const Census *census, int sms) {
    const Program *program = program_source(plan->kernel->program);
    const int *extents = walk_extents(arena, program, &(Launch){0});
    size_t count = (size_t)census->work_tiles;
    uint64_t *items = NEW(arena, uint64_t, 2 * count), longest = 0;
    int *point = NEW(arena, int, program->grid.count);
    for (int n = 0; n < census->work_tiles; n++) {
        int work_tile = 0;
        walk_point(&plan->launch.work, extents, program->grid.count, n, point);
        for (int i = 0; i < program->grid.count; i++)
            work_tile = work_tile * extents[i] + point[i];
        items[n] = (uint64_t)fmin(intervals_of(plan, &census->of_block[work_tile]), UINT32_MAX) << 32;
    }
    if (plan->launch.work.tiles == TILES_PLANNED) {
        longest_first(items, count, (size_t)sms, items + count);
        items += count;
    }
    Tournament blocks = tournament_start(NEW(arena, uint64_t, 4 * (size_t)sms), (uint32_t)sms);
    for (size_t n = 0; n < count; n++)
        longest = (uint64_t)max_of((int64_t)longest,
                                   (int64_t)(tournament_add(blocks, items[n] >> 32) >> blocks.bits));
    return (double)longest;
}

// A loop of T trips in S stages takes (T + S - 1) * ii cycles, and the kernel as long as its busiest block.
static void predict(Arena *arena, const Plan *plan, const Census *census, int sms, Prediction *prediction) {
    const Schedule *schedule = plan->schedule;
    *prediction = (Prediction){.ii = schedule->ii,
                               .stages = schedule->stages,
                               .sms = sms,
                               .clock_mhz = plan->kernel->target->clock_mhz,
                               .waves = (double)census->work_tiles / sms};
    bool balanced = plan->launch.work.tiles != TILES_STATIC;
    double intervals = balanced ? balanced_intervals(arena, plan, census, sms) : 0;
    for (int block = 0; !balanced && block < sms; block++)
        intervals = fmax(intervals, intervals_of(plan, &census->of_block[block]));
    prediction->cycles = intervals * (double)schedule->ii;
    prediction->milliseconds = prediction->cycles / prediction->clock_mhz / 1e3;
}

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

static int tiles_to_check(const Census *census, int asked) {
    double share = CHECK_BUDGET / fmax(census->elements + census->flops / FLOPS_IN_AN_ELEMENT, 1);
    return (int)fmin(asked ? asked : fmax(share * census->work_tiles, LEAST_CHECKED), census->work_tiles);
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

static bool validate_and_time(Arena *arena, Diag *diag, const Plan *plan, Binary *binary,
                              const BenchOptions *options, Speed *speed) {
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
    bool timed = run_kernel(arena, diag, plan->kernel->program, binary, &run, &report);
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
    int blocks = plan->launch.work.tiles == TILES_STATIC ? sms : EACH_WORK_TILE;
    if (!paths || !census_take(diag, program, paths, run->seed, blocks, &census))
        return false;
    if (!census.work_tiles)
        return diag_fail(diag, STATUS_BAD_INPUT, "at these sizes %s has no work tile to time", program->name);
    *speed = (Speed){.program = program,
                     .work_tiles = census.work_tiles,
                     .checked_tiles = tiles_to_check(&census, options->check_tiles),
                     .trips = census.total.trips,
                     .flops = census.flops,
                     .emulated = run->device == DEVICE_EMULATOR};
    predict(diag->arena, plan, &census, sms, &speed->prediction);
    return true;
}

bool bench_kernel(Arena *arena, Diag *diag, const Plan *plan, Binary *binary, const BenchOptions *options,
                  Speed *speed) {
    return bench_predict(diag, plan, options, speed) &&
           validate_and_time(arena, diag, plan, binary, options, speed);
}
