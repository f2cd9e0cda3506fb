// The state of a launch. One cluster runs at a time; a launch without clusters has clusters of one block. In
// a cooperative launch each cluster has a copy of this state, and they take turns.
#ifndef TWILL_EMULATOR_RUN_MACHINE_H
#define TWILL_EMULATOR_RUN_MACHINE_H

#include "base/random.h"
#include "emulator/emulator.h"
#include "emulator/ptx/program.h"
#include "emulator/run/memory.h"

enum {
    GROUP_WARPS = 4,
    NAMED_BARRIERS = 16,
    MAX_MBARRIERS = 1024, // in a block
    WGMMA_GROUPS_KEPT = 64,
    THREAD_GROUPS_KEPT = 16,
    MAX_ISSUERS = 64, // threads of a block that issue tcgen05.mma or commit
    CANCELLABLE_CLUSTERS = 8,
    FLAG_CLOCKS = 61,
    // As on the chip, a block's first KiB of shared memory is the system's, and a shared address has the
    // block's rank in its top byte.
    SHARED_START = 1024,
    SHARED_RANK_SHIFT = 24,
};

// Where shared and local memory appear among generic addresses.
#define SHARED_WINDOW (0xFFFFULL << 40)
#define LOCAL_WINDOW (0xFFFEULL << 40)

typedef struct Launch Launch;
typedef struct Block Block;
typedef struct Row {
    uint32_t lane[WARP_LANES];
} Row;

// A vector clock; see check/order.h.
typedef uint32_t *VectorClock;

typedef enum LaneWait {
    WAIT_LANES, // for other lanes of its warp
    WAIT_WARPGROUP,
    WAIT_NAMED_BARRIER,
    WAIT_CLUSTER,
    WAIT_MBARRIER,
    WAIT_PEER, // for a warp of the other block of its pair
    WAIT_TENSOR_MEMORY,
    WAIT_OTHER_CLUSTERS, // it sleeps between two looks at global memory
    WAIT_REGISTERS,
} LaneWait;

typedef enum RegisterUse { USE_ACCUMULATOR, USE_OPERAND, USE_COPY } RegisterUse;

// What the checker knows of one row of a warp's registers.
typedef struct RegisterState {
    Lanes defined;
    uint32_t wgmma;  // the number of the last wgmma that uses it; in flight until the warp has retired that
    int wgmma_at;    // that instruction
    RegisterUse use; // by that wgmma; USE_COPY if this is a `mov` of its accumulator
    uint32_t issued, touched,
        copied; // the warp's count of wgmma fences at that wgmma, other access and `mov`
    int touched_at;
    int origin; // the accumulator of which this is a copy, or 0
} RegisterState;

// What the lanes of a warp know to have happened.
typedef struct WarpOrder {
    uint32_t time;
    VectorClock common;          // known to every lane
    VectorClock own[WARP_LANES]; // known besides to the lanes in `apart`
    Lanes apart;
    uint32_t proxy_fenced[WARP_LANES]; // the time of each lane's last proxy fence
    uint32_t globally_fenced;          // and of the warp's last one that covers global memory
    uint32_t synced; // the time of its last barrier of the whole block, before which its reads are performed
    VectorClock fenced, observed; // released by a fence; seen by relaxed reads, for a fence to acquire
} WarpOrder;

// The bulk async-groups of one thread.
typedef struct BulkGroups {
    int agent; // 0 until its first copy. It counts the groups that have read; the next, those that have
               // written
    uint32_t committed;
    uint32_t last_used, last_source; // the group and the shared offset of its last copy
    int last_at;
} BulkGroups;

// The `cp.async` groups of each thread of a warp.
typedef struct ThreadCopies {
    uint32_t issued, commits[WARP_LANES], committed[WARP_LANES][THREAD_GROUPS_KEPT];
    Lanes unjoined;        // that have told a barrier to wait for their copies, and not met the others since
    uint32_t told_barrier; // its address
} ThreadCopies;

// One kind of tcgen05 work of a warp or thread, numbered from 1. Its agent's time is how much of it is
// complete, and the next agent's is how much lies before a tcgen05.fence::before_thread_sync.
typedef struct TensorStream {
    int agent; // 0 until it is used
    uint32_t issued, complete;
} TensorStream;

typedef struct TensorWork {
    TensorStream loads, stores, mmas[WARP_LANES];
    // What every lane, and each lane besides, knew at its last tcgen05.fence::after_thread_sync.
    VectorClock fenced, fenced_own[WARP_LANES];
} TensorWork;

struct Warp {
    Launch *launch;
    Block *block;
    struct Warpgroup *group;
    int index, number; // in its block; in its cluster
    Row *rows;
    RegisterState *registers;
    unsigned char *local;
    const PtxInstruction *current;
    int pc[WARP_LANES];
    Lanes live, blocked;
    Lanes moved; // by the current instruction, which therefore does not advance them
    LaneWait wait[WARP_LANES];
    int awaited[WARP_LANES];
    Lanes polling, timed_out; // their last mbarrier test failed; and that while nothing else could run
    int polled_at[WARP_LANES];
    uint32_t polled[WARP_LANES];
    int weight; // its share of the turns
    int register_limit;
    uint32_t cluster_arrivals, cluster_waits;
    uint32_t wgmma_fences, wgmma_retired, wgmma_commits, wgmma_committed[WGMMA_GROUPS_KEPT];
    BulkGroups bulk[WARP_LANES];
    ThreadCopies thread_copies;
    TensorWork tensor;
    WarpOrder order;
};

typedef struct PendingMma {
    const PtxInstruction *in;
    uint64_t a, b; // descriptors
    bool accumulate;
} PendingMma;

typedef struct Warpgroup {
    Warp *warps;
    int size, agent;
    uint32_t issued; // wgmmas, which are numbered from 1
    int last_at;
    VEC(PendingMma) pending; // the last ones issued, which have yet to take effect
} Warpgroup;

// A warp's last arrival at a barrier, and its last successful wait for it.
typedef struct BarrierVisit {
    bool arrived;
    uint32_t arrival_phase;
    int arrival_at;
    Lanes waiters; // since the current phase began
    uint32_t wait_time, next_wgmma;
    int wait_at;
} BarrierVisit;

// What every kind of barrier has. Its agent's time is the number of phases that have completed.
typedef struct Phases {
    int agent;
    uint32_t completed;
    VectorClock gathering, released;
    BarrierVisit *visits; // by warp number
} Phases;

typedef struct NamedBarrier {
    Phases phases;
    int arrived, expected; // in threads; `expected` is 0 for the whole block
    int votes, voters;
} NamedBarrier;

typedef struct Mbarrier {
    Block *block;
    uint32_t offset;
    bool valid, used;
    Phases phases;
    uint32_t first_phase; // `phases.completed` when it was initialised
    int expected, pending;
    int64_t bytes_expected, bytes_issued, bytes_landed; // in the current phase
    int copies_in_flight, commits_in_flight;
    uint32_t copy_phase; // the time at which the last copy is known to have landed
    int copy_at, copy_warp;
} Mbarrier;

struct Block {
    int rank;
    unsigned id[3];
    Warp *warps;
    Warpgroup *groups;
    int live_warps, free_registers;
    unsigned char *shared;
    struct Shadow *shadow;
    NamedBarrier named[NAMED_BARRIERS];
    VEC(Mbarrier *) mbarriers;
    VectorClock exited;           // what its threads knew when they exited
    VectorClock released;         // what they have released at the cluster's scope; NULL if nothing
    struct RemoteVisit *visitors; // by thread of the cluster
    VEC(struct Incoming) incoming;
    struct TensorMemory *tensor; // NULL until it is used
    int issuers;
    bool saw_failed_cancel;
};

struct Launch {
    Arena *arena, *cluster_arena;
    Diag *diag;
    jmp_buf stopped; // by a report
    Trap trap;
    const EmulatorOptions *options;
    bool checked;
    Random random;
    GlobalMemory *memory;
    int callers_allocations; // the launch's own follow them
    const PtxProgram *program;
    const Source *source;
    const struct Annotations *annotations;
    Text report, printed;

    unsigned grid[3], block_shape[3], cluster_shape[3];
    bool has_clusters;
    int threads, block_warps, block_count, warp_count; // the last two of a cluster
    int launch_registers;                              // 0 if unknown
    uint32_t dynamic_start, shared_end;
    DeviceAddress parameters, variables;
    const struct StuckWait *stuck_waits; // NULL unless the kernel records them

    uint64_t cluster_index, cluster_count, clusters_finished;
    // The clusters that have neither started nor been cancelled: the oldest few, and all from `unqueued` on.
    uint64_t queue[CANCELLABLE_CLUSTERS], unqueued;
    int queued;
    Block *blocks;
    Warp *warps;
    Phases cluster_barrier;
    VEC(struct Copy) copies;    // in flight
    VEC(struct Commit) commits; // likewise
    VEC(struct Access) stores;  // the cluster's, to global memory
    int generic_agents, agents, agent_limit;
    int earlier_grid; // the agent that `griddepcontrol.wait` waits for; 0 if the kernel has no such wait
    VectorClock flags[FLAG_CLOCKS];                // released through memory, by a hash of the address
    bool observes_globally, synchronises_globally; // it has read global memory strongly; and acquired that

    struct Residents *residents; // of a cooperative launch; else NULL
    int cluster_agents; // there: the first of an agent for each cluster, whose time counts its releases
    uint64_t steps;     // instructions executed by warps
    uint64_t last_signal, last_result; // when a barrier or memory last changed; when global memory did
    int timeouts;                      // rounds of them since `last_signal`
    uint64_t idle_time;                // nanoseconds spent in timeouts
    struct BankCount *bank_counts;     // by instruction
    float *decoded[TYPE_COUNT];        // the value of each bit pattern
};

// The clusters of a cooperative launch.
typedef struct Residents {
    Launch *clusters;
    uint64_t signals;          // strong stores to global memory, so far
    struct Releases *releases; // see check/across.c
} Residents;

// launch.c
bool launch_run(GlobalMemory *memory, const EmulatorOptions *options, Diag *diag, const KernelImage *image,
                const KernelLaunch *request);

// Takes a cluster that has not started, the oldest or any; false if none is left.
bool launch_take_cluster(Launch *launch, bool oldest, uint64_t *index);
void launch_report_progress(const Launch *launch);

// residents.c: runs a cooperative launch. False after a report.
bool residents_run(Launch *launch);

// cluster.c
void cluster_first_block(const Launch *launch, uint64_t index, uint32_t id[3]);
void cluster_allocate(Launch *launch);
void cluster_start(Launch *launch);

// scheduler.c
bool cluster_run(Launch *launch); // false if it has not ended, but sleeps until others have had a turn
// Whether asynchronous work that is issued now takes effect at once, by the options and the seed.
bool completes_at_once(Launch *launch);

// warp.c
void warp_run(Warp *warp, int budget);
void warp_jump(Warp *warp, Lanes lanes, int pc);
void warp_block(Warp *warp, Lanes lanes, LaneWait wait, int awaited);
Lanes warp_waiting(const Warp *warp, LaneWait wait, int awaited);
void warp_retry(Warp *warp, Lanes lanes);   // blocked lanes execute their instruction again
void warp_release(Warp *warp, Lanes lanes); // blocked lanes go on past their instruction
// True for the last warp of a warpgroup to come with this key, which executes the instruction for all four.
bool warpgroup_meet(Warp *warp, int key);
Lanes warp_predicate(const Warp *warp, const PtxOperand *operand);
Lanes warp_same_value(const Warp *warp, const PtxOperand *operand, Lanes lanes); // as the first of `lanes`

static inline int instruction_index(const Warp *warp) {
    return (int)(warp->current - warp->launch->program->code.at);
}

static inline int first_lane(Lanes lanes) {
    return __builtin_ctz(lanes);
}

static inline uint64_t low_bits(uint64_t value, int bits) {
    return bits >= 64 ? value : value & ((1ULL << bits) - 1);
}

// The low bits of `value` as an integer of that type, sign-extended if it is signed.
static inline uint64_t extend_integer(const PtxType *type, uint64_t value) {
    uint64_t sign = type->class == PTX_SIGNED ? 1ULL << (type->bits - 1) : 0;
    return (low_bits(value, type->bits << type->pair) ^ sign) - sign;
}

static inline uint64_t lane_read(const Warp *warp, const PtxOperand *operand, unsigned lane) {
    uint64_t value = warp->rows[operand->row].lane[lane];
    if (operand->bits == 64)
        value |= (uint64_t)warp->rows[operand->row + 1].lane[lane] << 32;
    return value ^ operand->negated;
}

static inline void lane_write(Warp *warp, const PtxOperand *operand, unsigned lane, uint64_t value) {
    warp->rows[operand->row].lane[lane] = (uint32_t)low_bits(value, operand->bits);
    if (operand->bits == 64)
        warp->rows[operand->row + 1].lane[lane] = (uint32_t)(value >> 32);
}

static inline void row_write(Warp *warp, int row, const Row *values, Lanes lanes) {
    if (lanes == ALL_LANES)
        warp->rows[row] = *values;
    else
        EACH_LANE (lane, lanes)
            warp->rows[row].lane[lane] = values->lane[lane];
}

static inline uint64_t lane_address(const Warp *warp, const PtxOperand *operand, unsigned lane) {
    return lane_read(warp, operand, lane) + (uint64_t)operand->offset;
}

static inline void note_signal(Launch *launch) {
    launch->last_signal = launch->steps;
    launch->timeouts = 0;
}

static inline void note_result(Launch *launch) {
    note_signal(launch);
    launch->last_result = launch->steps;
}

#endif
