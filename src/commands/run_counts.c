#include "commands/run_counts.h"

#include "base/integer.h"
#include "base/tunables.h"
#include "opt/runs.h"

#include <math.h>

// Counts of runs that fill the SMs, or a part of them since joining takes time; or that fill the last wave.
static Ints runs_that_fill(Arena *arena, int tiles, double trips, int sms) {
    Ints counts = {0};
    int most = (int)fmin(trips, MAX_RUNS);
    for (int runs = (int)min_of(sms / tiles, most); runs > 1 && counts.count < AUTO_SPLITS; runs /= 2)
        ints_add(arena, &counts, runs);
    if (counts.count && counts.at[0] > MAX_CLUSTER_RUNS)
        ints_add(arena, &counts, MAX_CLUSTER_RUNS);
    double waves = (double)ceil_div(tiles, sms);
    for (int runs = 2; runs <= min_of(most, AUTO_SPLITS); runs++)
        if ((double)ceil_div((int64_t)tiles * runs, sms) / runs < waves * AUTO_WAVE_PERCENT / 100)
            ints_add(arena, &counts, runs);
    return counts;
}

// In a ragged batch, one loop may be longer than an SM's share of them all. It is then cut into about as
// many runs as it has shares: from half of that number, in steps of a half.
static void add_runs_that_level(Arena *arena, const Census *census, int sms, Ints *counts) {
    double shares = fmin(census->longest / fmax(census->total.trips / sms, 1), MAX_RUNS);
    for (int halves = 1; halves <= AUTO_SPLITS && census_is_ragged(census); halves++) {
        int runs = (int)fmin(ceil(shares * halves / 2), fmin(census->longest, MAX_RUNS));
        if (runs > 1)
            ints_add(arena, counts, runs);
    }
}

// Streaming pays where the last wave would leave SMs idle. The first count lets every block take a share of
// that wave, and the others cut each of its loops into equal runs.
Ints streamed_run_counts(Arena *arena, const Census *census, double trips, int sms) {
    Ints counts = {0};
    int rest = census->work_tiles % sms;
    double waves = (double)census->work_tiles / sms;
    if (census_is_ragged(census))
        add_runs_that_level(arena, census, sms, &counts);
    if (census_is_ragged(census) || waves >= ceil(waves) * AUTO_STREAM_PERCENT / 100)
        return counts;
    int most = (int)fmin(trips, MAX_RUNS);
    if (sms / rest < most)
        ints_add(arena, &counts, sms / rest + 1);
    for (int runs = (int)min_of(sms / rest, most); runs > 1 && waves > 1; runs = runs * 2 / 3)
        ints_add(arena, &counts, runs);
    return counts;
}

// With several SMs on each work tile, fewer work tiles are in L2 at once.
static void add_runs_that_spare_l2(Arena *arena, const Prediction *whole, double trips, Ints *counts) {
    if (!whole->dram_limits || whole->dram_ms <= whole->least_dram_ms)
        return;
    for (int runs = 2; runs <= fmin(trips, MAX_CLUSTER_RUNS); runs *= 2)
        ints_add(arena, counts, runs);
}

Ints equal_run_counts(Arena *arena, const Census *census, const Prediction *whole, double trips, int sms) {
    Ints counts = runs_that_fill(arena, census->work_tiles, trips, sms);
    add_runs_that_level(arena, census, sms, &counts);
    add_runs_that_spare_l2(arena, whole, trips, &counts);
    return counts;
}
