// What the chip is: its fixed shapes, and the costs that its machine file gives.
#ifndef TWILL_TARGET_TARGET_H
#define TWILL_TARGET_TARGET_H

#include "graph/graph.h"
#include "target/chip.h"

enum {
    WARP_THREADS = 32,
    GROUP_THREADS = 128,
    GROUP_WARPS = GROUP_THREADS / WARP_THREADS,
    BLOCK_THREADS = 1024,
    MAX_COMPUTE_GROUPS = 4,
    FRAGMENT_ROWS = 64, // over which a warp group has two rows a thread; a sub-tile has one or two of these
    QUAD_THREADS = 4,   // that share a row of it
    COL_BLOCK = 8,      // a sub-tile's width is a multiple of this
    MAX_SUBTILE_COLS = 256,
    CHUNK_COLS = 32,     // of tensor memory, that a group loads at a time unless it keeps them all
    MMA_STEP_BYTES = 32, // of K, in one MMA instruction
    MAX_SHARED_BYTES = 227 * 1024,
    BARRIER_BYTES = 8,
    INSTRUCTION_BYTES = 16,
    NAMED_BARRIERS = 16,
    ARRIVAL_BARRIER = NAMED_BARRIERS - 1,
    CLUSTER_BLOCKS = 2,
    MAX_SM_BLOCKS = 4,
    MAX_MAP_RANK = 5,
    MAX_BOX = 256,
    MAX_COST = 65536,
    REGISTER_STEP = 8,
    REGISTER_BYTES = 4,
    REGISTER_BANKS = 2, // of each scheduler; each gives one register of a warp in a cycle
    MAP_ALIGNMENT = 16, // bytes, of a tensor map's base and strides and of a box's first element
};

// machines/h100.yaml says what each is.
#define COSTS(X)                                                                                             \
    X(sms)                                                                                                   \
    X(clock_mhz)                                                                                             \
    X(dram_gb_per_s)                                                                                         \
    X(mma_flops)                                                                                             \
    X(fma_rate)                                                                                              \
    X(alu_rate)                                                                                              \
    X(sfu_rate)                                                                                              \
    X(shuffle_rate)                                                                                          \
    X(mma_issue)                                                                                             \
    X(mma_latency)                                                                                           \
    X(alu_latency)                                                                                           \
    X(sfu_latency)                                                                                           \
    X(shuffle_latency)                                                                                       \
    X(shared_latency)                                                                                        \
    X(barrier_wait)                                                                                          \
    X(barrier_arrive)                                                                                        \
    X(named_barrier)                                                                                         \
    X(load_latency)                                                                                          \
    X(load_cycles_per_kib)                                                                                   \
    X(spare_regs)

// A machine file may leave these out. They then have the values of the built-in machine for its chip.
#define LATER_COSTS(X)                                                                                       \
    X(branch_latency)                                                                                        \
    X(barrier_test)                                                                                          \
    X(mma_queue)                                                                                             \
    X(peer_latency)                                                                                          \
    X(peer_load_rate)                                                                                        \
    X(cluster_sms)                                                                                           \
    X(counter_latency)                                                                                       \
    X(landing_rate)                                                                                          \
    X(code_cache_kib)                                                                                        \
    X(code_load_rate)                                                                                        \
    X(code_latency)                                                                                          \
    X(proxy_fence) X(sm_load_rate) X(dram_percent) X(l2_mib) X(launch_ns) X(power_clock_mhz) X(power_delay_us)
// The same, only for a chip whose accumulators lie in registers.
#define REGISTER_MMA_COSTS(X) X(mma_register_percent) X(mma_dispatch_percent)

// Only for a chip with tensor memory.
#define TENSOR_COSTS(X) X(tensor_memory_rate) X(tensor_memory_latency)

typedef struct Target {
    const Chip *chip;
    int blocks;                    // that share an SM. The machine and the rates below are one block's part
    const struct Target *whole_sm; // NULL if that is all of it
    Machine machine;
    const YamlNode *built_in;           // its chip's own machine
    int tc, sfu, alu, lsu;              // in machine.units
    int shared_memory, tensor_memory;   // in machine.memories
    int tensor_columns;                 // that a kernel may use
    int shared_bandwidth, l2_bandwidth; // in machine.bandwidth
    int issue_bandwidth, register_bandwidth,
        loader_bandwidth; // the same; by default as in the built-in machine
#define X(name) int name; // NOLINT(bugprone-macro-parentheses): a declaration
    COSTS(X)
    LATER_COSTS(X)
    REGISTER_MMA_COSTS(X)
    TENSOR_COSTS(X)
#undef X
} Target;

// `user` is where to report a machine that describes no chip.
bool target_read(Diag *diag, const Machine *machine, Place user, Target *target);

// Leaves an equal part of the SM's memories, registers and rates, for one of so many blocks.
void target_share(Arena *arena, Target *target, int blocks);

// For a chip's read_machine. Each fails with the place in the machine file.
bool target_find(Diag *diag, const Target *target, const Resources *resources, const char *key,
                 const char *name, int *index);
bool target_read_cost(Diag *diag, const Target *target, const char *name, int *value);
bool target_read_later_cost(Diag *diag, const Target *target, const char *name, int *value);

// Registers a thread has after `setmaxnreg`; `loader` is 0 where the launch's own count serves everyone.
typedef struct RegisterSplit {
    int compute, loader;
    int at_launch, pool; // what each thread starts with; what the groups can share out
} RegisterSplit;

// A loader that copies with its threads, or has an issuer of MMAs beside it, needs more registers.
RegisterSplit target_registers(const Target *target, int groups, bool busy_loader);

static inline int64_t code_cache_bytes(const Target *target) {
    return (int64_t)target->code_cache_kib * 1024;
}

// More for a signal to another block of the cluster: half of a load's round trip.
static inline int peer_signal_latency(const Target *target) {
    return target->peer_latency / 2;
}

#endif
