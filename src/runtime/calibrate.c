// A probe's cycles a round are the slope between two lengths of run, so that what surrounds its loop cancels.
#include "runtime/calibrate.h"

#include "base/embedded.h"
#include "base/integer.h"
#include "base/random.h"
#include "graph/read.h"
#include "runtime/nvrtc.h"

#include <math.h>

// These agree with probes.cu.
enum {
    STEPS = 512,     // instructions of each thread in a round of arithmetic
    FEW_STEPS = 64,  // in a round of loads from shared memory, or of barrier operations
    MMA_STEPS = 8,   // MMAs in a round
    ISSUE_STEPS = 4, // in a round of probe_mma_issue
    ROW_BYTES = 128,
    SHARED_BYTES = 129 * 1024, // which also keeps blocks on SMs of their own
    WIDE = 512,                // threads that saturate a unit
    SMALL_BOX = 8,
    LARGE_BOX = 256, // rows
};

enum { ATTEMPTS = 3, TIMEOUT_SECONDS = 20, PLAUSIBLE_FACTOR = 16 };

typedef enum ProbeName {
    PROBE_CLOCK, // first, as it warms the GPU up
    PROBE_MMA_RATE,
    PROBE_FMA_RATE,
    PROBE_ALU_RATE,
    PROBE_SFU_RATE,
    PROBE_SHUFFLE_RATE,
    PROBE_SHARED_RATE,
    PROBE_L2_RATE,
    PROBE_MMA_ISSUE,
    PROBE_MMA_LATENCY,
    PROBE_ALU_LATENCY,
    PROBE_SFU_LATENCY,
    PROBE_SHUFFLE_LATENCY,
    PROBE_SHARED_LATENCY,
    PROBE_BARRIER_WAIT,
    PROBE_BARRIER_ARRIVE,
    PROBE_NAMED_BARRIER,
    PROBE_SMALL_LOAD,
    PROBE_LARGE_LOAD,
    PROBE_COUNT
} ProbeName;

typedef struct Probe {
    const char *entry;
    int threads, rounds;
    int box_rows; // of its loads
    bool every_sm;
} Probe;

static const Probe PROBES[PROBE_COUNT] = {
    [PROBE_CLOCK] = {"probe_mma_rate", 2 * GROUP_THREADS, 50000, 0, true}, // long, so that power settles
    [PROBE_MMA_RATE] = {"probe_mma_rate", 2 * GROUP_THREADS, 200, 0, false},
    [PROBE_FMA_RATE] = {"probe_fma_rate", WIDE, 100, 0, false},
    [PROBE_ALU_RATE] = {"probe_alu_rate", WIDE, 100, 0, false},
    [PROBE_SFU_RATE] = {"probe_sfu_rate", WIDE, 100, 0, false},
    [PROBE_SHUFFLE_RATE] = {"probe_shuffle_rate", WIDE, 100, 0, false},
    [PROBE_SHARED_RATE] = {"probe_shared_rate", WIDE, 100, 0, false},
    [PROBE_L2_RATE] = {"probe_l2_rate", WARP_THREADS, 1000, LARGE_BOX, true},
    [PROBE_MMA_ISSUE] = {"probe_mma_issue", GROUP_THREADS, 200, 0, false},
    [PROBE_MMA_LATENCY] = {"probe_mma_latency", GROUP_THREADS, 200, 0, false},
    [PROBE_ALU_LATENCY] = {"probe_alu_latency", WARP_THREADS, 100, 0, false},
    [PROBE_SFU_LATENCY] = {"probe_sfu_latency", WARP_THREADS, 100, 0, false},
    [PROBE_SHUFFLE_LATENCY] = {"probe_shuffle_latency", WARP_THREADS, 100, 0, false},
    [PROBE_SHARED_LATENCY] = {"probe_shared_latency", WARP_THREADS, 100, 0, false},
    [PROBE_BARRIER_WAIT] = {"probe_barrier_wait", WARP_THREADS, 100, 0, false},
    [PROBE_BARRIER_ARRIVE] = {"probe_barrier_arrive", WARP_THREADS, 100, 0, false},
    [PROBE_NAMED_BARRIER] = {"probe_named_barrier", 2 * GROUP_THREADS, 100, 0, false},
    [PROBE_SMALL_LOAD] = {"probe_load_latency", WARP_THREADS, 500, SMALL_BOX, false},
    [PROBE_LARGE_LOAD] = {"probe_load_latency", WARP_THREADS, 500, LARGE_BOX, false},
};

// What each block writes. `checksum` only keeps its work from being optimised away.
typedef struct Result {
    uint64_t cycles, nanoseconds, checksum;
} Result;

// Means over the blocks.
typedef struct Reading {
    double cycles, nanoseconds;
} Reading;

typedef struct Rig {
    Arena *arena;
    Diag *diag;
    Driver *driver;
    KernelImage image;
    DeviceAddress results, data;
    int data_rows;
} Rig;

// A quarter of the L2 cache, since each of its two halves keeps copies of what its own SMs read.
static bool make_data(Rig *rig) {
    Driver *driver = rig->driver;
    rig->data_rows = (int)max_of(driver->l2_bytes / 4 / ROW_BYTES / LARGE_BOX, 2) * LARGE_BOX;
    size_t bytes = (size_t)rig->data_rows * ROW_BYTES;
    uint64_t *words = NEW(rig->arena, uint64_t, bytes / sizeof *words);
    Random random = {0};
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = random_next(&random);
    return driver->allocate(driver, rig->diag, "results", driver->sm_count * sizeof(Result), &rig->results) &&
           driver->allocate(driver, rig->diag, "data", bytes, &rig->data) &&
           driver->upload(driver, rig->diag, rig->data, words, bytes);
}

static bool launch_probe(Rig *rig, const Probe *probe, int rounds, Reading *reading) {
    Driver *driver = rig->driver;
    int blocks = probe->every_sm ? driver->sm_count : 1, box_rows = (int)max_of(probe->box_rows, SMALL_BOX);
    TensorMapShape shape = {.type = MAP_BF16,
                            .rank = 2,
                            .base = rig->data,
                            .extents = {ROW_BYTES / 2, (uint64_t)rig->data_rows},
                            .strides = {ROW_BYTES},
                            .box = {ROW_BYTES / 2, (uint32_t)box_rows},
                            .swizzle = ROW_BYTES};
    TensorMap map;
    int boxes = rig->data_rows / box_rows;
    KernelLaunch launch = {.entry = probe->entry,
                           .grid = {(unsigned)blocks, 1, 1},
                           .block = {(unsigned)probe->threads, 1, 1},
                           .shared_bytes = SHARED_BYTES,
                           .arguments = (void *[]){&rig->results, &rounds, &map, &box_rows, &boxes},
                           .timeout_seconds = TIMEOUT_SECONDS};
    Result *results = NEW(rig->arena, Result, blocks);
    if (!driver->encode_tensor_map(driver, rig->diag, &shape, &map) ||
        !driver->launch(driver, rig->diag, &rig->image, &launch) ||
        !driver->download(driver, rig->diag, results, rig->results, blocks * sizeof *results))
        return false;
    *reading = (Reading){0};
    for (int i = 0; i < blocks; i++) {
        reading->cycles += (double)results[i].cycles / blocks;
        reading->nanoseconds += (double)results[i].nanoseconds / blocks;
    }
    return true;
}

static double median_of(const double values[ATTEMPTS]) {
    return fmax(fmin(values[0], values[1]), fmin(fmax(values[0], values[1]), values[2]));
}

// Of one round.
static bool read_probe(Rig *rig, const Probe *probe, Reading *reading) {
    Reading shorter, longer;
    if (rig->driver->emulated) // enough rounds to go round every ring
        return launch_probe(rig, probe, probe->box_rows ? 9 : 2, reading);
    double cycles[ATTEMPTS], nanoseconds[ATTEMPTS];
    for (int i = 0; i < ATTEMPTS; i++) {
        if (!launch_probe(rig, probe, probe->rounds, &shorter) ||
            !launch_probe(rig, probe, 3 * probe->rounds, &longer))
            return false;
        cycles[i] = (longer.cycles - shorter.cycles) / (2 * probe->rounds);
        nanoseconds[i] = (longer.nanoseconds - shorter.nanoseconds) / (2 * probe->rounds);
    }
    *reading = (Reading){median_of(cycles), median_of(nanoseconds)};
    return true;
}

// A unit has a power of two of lanes, and the loop's own instructions keep a probe a little under that.
static double lanes(double rate) {
    double power = exp2(round(log2(rate)));
    return fabs(rate / power - 1) < 0.06 ? power : rate;
}

typedef struct Recorder {
    Arena *arena;
    Calibration *calibration;
} Recorder;

// `own` is the starting machine's figure, or 0 if it has none.
static void record(const Recorder *recorder, const char *section, const char *key, int own, double reading,
                   double value) {
    double least = own ? (double)own / PLAUSIBLE_FACTOR : 0,
           most = own ? (double)own * PLAUSIBLE_FACTOR : INFINITY;
    bool plausible = value > least && value <= fmin(most, MAX_COST);
    Figure figure = {section, key, plausible ? (int)fmax(round(value), 1) : 0, reading};
    VEC_PUSH(recorder->arena, &recorder->calibration->figures, figure);
}

static void record_bandwidth(const Recorder *recorder, const Machine *machine, const char *key,
                             double reading, double value) {
    int own = resource_find(&machine->bandwidth, key);
    record(recorder, "bandwidth", key, own == NONE ? 0 : machine->bandwidth.at[own].amount, reading, value);
}

static void derive(const Recorder *recorder, const Target *start, int sms, const Reading *readings) {
#define CYCLES(probe) (readings[PROBE_##probe].cycles)
#define COST(key, reading) record(recorder, "costs", #key, start->key, reading, reading)
#define RATE(key, reading) record(recorder, "costs", #key, start->key, reading, lanes(reading))
    double round_flops =
        2.0 * MMA_STEPS * start->chip->most_rows * start->chip->probe_cols * (MMA_STEP_BYTES / 2.0);
    double mma_flops = 2 * round_flops / CYCLES(MMA_RATE);
    double shared_bytes = 16.0 * WIDE * FEW_STEPS / CYCLES(SHARED_RATE);
    double l2_bytes = (double)LARGE_BOX * ROW_BYTES / CYCLES(L2_RATE);
    double row_cycles = (CYCLES(LARGE_LOAD) - CYCLES(SMALL_LOAD)) / (LARGE_BOX - SMALL_BOX);
    COST(sms, sms);
    COST(clock_mhz, 1e3 * CYCLES(CLOCK) / readings[PROBE_CLOCK].nanoseconds);
    RATE(mma_flops, mma_flops);
    RATE(fma_rate, WIDE * STEPS / CYCLES(FMA_RATE));
    RATE(alu_rate, WIDE * STEPS / CYCLES(ALU_RATE));
    RATE(sfu_rate, WIDE * STEPS / CYCLES(SFU_RATE));
    RATE(shuffle_rate, WIDE * STEPS / CYCLES(SHUFFLE_RATE));
    COST(mma_issue, CYCLES(MMA_ISSUE) / ISSUE_STEPS);
    COST(mma_latency, CYCLES(MMA_LATENCY) - round_flops / lanes(mma_flops));
    COST(alu_latency, CYCLES(ALU_LATENCY) / STEPS);
    COST(sfu_latency, CYCLES(SFU_LATENCY) / STEPS);
    COST(shuffle_latency, CYCLES(SHUFFLE_LATENCY) / STEPS);
    COST(shared_latency, CYCLES(SHARED_LATENCY) / FEW_STEPS);
    COST(barrier_wait, CYCLES(BARRIER_WAIT) / FEW_STEPS);
    COST(barrier_arrive, CYCLES(BARRIER_ARRIVE) / FEW_STEPS);
    COST(named_barrier, CYCLES(NAMED_BARRIER) / FEW_STEPS);
    COST(load_latency, CYCLES(SMALL_LOAD) - SMALL_BOX * row_cycles);
    COST(load_cycles_per_kib, row_cycles * 1024 / ROW_BYTES);
    COST(sm_load_rate, ROW_BYTES / row_cycles);
    record_bandwidth(recorder, &start->machine, "smem", shared_bytes, lanes(shared_bytes));
    record_bandwidth(recorder, &start->machine, "l2", l2_bytes, l2_bytes);
#undef CYCLES
#undef COST
#undef RATE
}

bool calibrate(Arena *arena, Diag *diag, Driver *driver, const Target *start, Calibration *calibration) {
    Rig rig = {.arena = arena, .diag = diag, .driver = driver};
    *calibration =
        (Calibration){.device = arena_printf(arena, "%s", driver->name), .emulated = driver->emulated};
    const Source *source = &EMBEDDED_PROBES->source;
    if (!nvrtc_compile(arena, diag, start->chip->arch, source, &rig.image, NULL) || !make_data(&rig))
        return false;
    Reading readings[PROBE_COUNT] = {0};
    for (; calibration->probes < PROBE_COUNT; calibration->probes++)
        if (!read_probe(&rig, &PROBES[calibration->probes], &readings[calibration->probes]))
            return false;
    if (!driver->emulated)
        derive(&(Recorder){arena, calibration}, start, driver->sm_count, readings);
    return true;
}
