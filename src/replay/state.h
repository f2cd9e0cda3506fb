// The state of a replay: the blocks of one cluster, each on another SM. Blocks that share an SM each have a
// replay of their own, and these keep in step.
#ifndef TWILL_REPLAY_STATE_H
#define TWILL_REPLAY_STATE_H

#include "base/integer.h"
#include "replay/opcode.h"

enum {
    SCHEDULERS = 4,
    OPERAND_SLOTS = 3,
    CONVERGENCE_BARRIERS = 16,
    SHARED_WINDOW_BYTES = 228 * 1024,
    RANK_SHIFT = 24,   // an address in shared memory has its block's rank from this bit on
    STAGING_UNIT = 16, // bytes
    STACK_WORDS = 1024,
    SECTOR_BYTES = 32,
    CACHED_SECTORS = 256, // of L1
    CONSTANT_BYTES = 64 * 1024,
    HISTORY = 16,     // of a scoreboard's uses, and of a warp's commits
    MMA_SLOTS = 1024, // in the tensor cores' queue
};

#define ALL_LANES UINT32_MAX
#define NEVER INT64_MAX

// A register in all lanes. Tiles' contents are unknown, and so is whatever is computed from them.
typedef struct Lanes {
    uint32_t known;
    bool same; // every lane has at[0]; the others are not kept up
    uint32_t at[WARP_THREADS];
} Lanes;

// The bits of a register that are known and the same in every lane, where the whole is not.
typedef struct Flags {
    uint32_t known, bits;
} Flags;

// Something that does its work in order, at a fixed rate. It has work until `free`.
typedef struct Port {
    double free;
} Port;

static inline double port_backlog(Port port, int64_t now) {
    return port.free > (double)now ? port.free - (double)now : 0;
}

// Gives the cycle in which the work is done.
static inline int64_t port_take(Port *port, int64_t now, double cycles) {
    port->free = (double)now + port_backlog(*port, now) + cycles;
    return (int64_t)port->free;
}

typedef struct Scoreboard {
    int64_t clear; // when all its uses are done
    Stall cause;
    int64_t done[HISTORY]; // of its latest uses
    unsigned uses;
} Scoreboard;

// Lanes that are at one instruction.
typedef struct Path {
    int pc;
    uint32_t lanes;
} Path;

// A wait on an mbarrier that has issued, and whose answer has not come.
typedef struct PendingWait {
    const Sass *instruction; // NULL if there is none
    const struct Mbarrier *barrier;
    bool parity;
    uint32_t lanes;
    int64_t deadline;
} PendingWait;

// A warp has issued a wait, a signal, an MMA or a store.
typedef struct Milestone {
    int pc;
    int64_t cycle, instructions;
    double mma_cycles; // of its block, so far
} Milestone;

// What a profile knows of one instruction in one warp.
typedef struct Visits {
    int64_t count, first, last;
    int32_t stalled[STALLS];
} Visits;

typedef struct ReplayWarp {
    struct Replay *replay;
    struct ReplayBlock *block;
    int index; // in its block
    Lanes registers[REGISTER_NAMES];
    Flags flags[REGISTER_NAMES];
    Lanes *stack; // NULL until it spills

    Path paths[WARP_THREADS]; // the first runs; there is none once all lanes have left
    int path_count;
    uint32_t converging[CONVERGENCE_BARRIERS];
    uint32_t active, doubtful; // while it executes: lanes whose guard holds, and whose guard is unknown
    int64_t result_cycle;      // and when the result will have been written
    int64_t read_cycle;        // and when the operands will have been read

    int64_t wake; // it issues nothing sooner
    Stall asleep; // why
    int line;     // of code, that it has last asked for; NONE at first
    int64_t line_arrives;
    Scoreboard scoreboards[SCOREBOARDS];
    PendingWait pending;
    int64_t polls_until; // a wait has failed lately, so what it issues is no sign of progress
    int cluster_arrivals;
    int64_t shared_done;              // its accesses to shared and tensor memory
    int64_t copies_done, stores_done; // its copies by threads have landed; its TMA stores are read
    const struct Mbarrier *announced; // where it has announced bytes since its last wait, or NULL
    int announcement;                 // how often before the last time

    // Counts of MMAs. The first warp of a warp group keeps the last three for all four.
    int mmas_issued, mmas_queued, mmas_started, mmas_retired;
    int commits[HISTORY]; // `mmas_issued` at its latest commits
    unsigned commit_count;

    Visits *visits; // of each instruction; NULL outside the first block
    VEC(Milestone) milestones;
    ReplaySpans spans;
    int64_t issued;
} ReplayWarp;

typedef struct Scheduler {
    Port dispatch, pipes[PIPES], banks[REGISTER_BANKS], tensor_memory;
    ReplayWarp *last;
    // The reuse cache: a register for each bank and place among the operands.
    struct {
        const ReplayWarp *warp;
        int reg;
    } cached[REGISTER_BANKS][OPERAND_SLOTS];
} Scheduler;

// TMA loads: all; those that the barrier's block fetched; those that landed in it.
typedef struct Copies {
    int all, fetched, landed;
} Copies;

// A warp may announce bytes on one barrier several times running, each time for another tile.
enum { MOST_ANNOUNCEMENTS = 4 };

typedef struct Mbarrier {
    int expected, missing;             // arrivals
    int transfers;                     // in flight
    bool parity;                       // of the phase that is not yet complete
    Copies copies[MOST_ANNOUNCEMENTS]; // that have named it, after each of those announcements
    uint32_t expecting_ranks;
} Mbarrier;

typedef struct NamedBarrier {
    int threads;
    uint32_t waiting; // warps
} NamedBarrier;

// An MMA, or with no cycles a commit, which arrives at `barrier` in each block of `ranks`.
typedef struct QueuedMma {
    struct Replay *replay;
    ReplayWarp *owner;
    double cycles;
    double shared_share, register_share, dispatch_share; // of those ports, in each of its cycles
    bool started;
    uint32_t barrier, ranks;
} QueuedMma;

typedef struct CodeLine {
    bool held;
    int64_t arrives, used;
} CodeLine;

typedef struct CodeCache {
    CodeLine *lines; // all of the kernel's
    int count, room;
    Port port;
} CodeCache;

typedef struct ReplaySm {
    CodeCache code;
    VEC(ReplayWarp *) warps[SCHEDULERS]; // of each scheduler, in the order in which it prefers them
    Scheduler schedulers[SCHEDULERS];
    Port shared_port, load_port, store_port;
    double arriving_cycles, waiting_cycles; // of shared memory's port: for bytes on their way, and at it
    QueuedMma *mmas;
    unsigned mmas_in, mmas_out;
    int64_t mmas_done; // when the last one's result is ready
} ReplaySm;

typedef struct ReplayBlock {
    int rank;
    ReplaySm *sm;
    ReplayWarp *warps;
    unsigned char *shared;
    bool *shared_unknown;
    Mbarrier *mbarriers; // one for each 8 bytes of shared memory
    NamedBarrier named[NAMED_BARRIERS];
    bool *staged; // each STAGING_UNIT of shared memory: threads have stored to it, and TMA has not read it
                  // since
    uint64_t sectors[CACHED_SECTORS]; // 1 + the number of each in L1
    double mma_cycles;
    ReplaySpans mma_spans;
} ReplayBlock;

// What takes effect later: a change of an mbarrier, or the end of an MMA.
typedef struct Event {
    int64_t cycle;
    Mbarrier *barrier;
    int arrivals, transfers;
    ReplayWarp *mma_owner;
} Event;

typedef struct GlobalCounter {
    uint64_t address, value;
} GlobalCounter;

typedef struct Replay {
    Arena *arena;
    Diag *diag;
    const Target *target;
    const SassKernel *kernel;
    const ReplayLaunch *launch;
    unsigned char *constants;
    ReplayBlock *blocks;
    int block_count, warp_count; // warps of each block
    int64_t now, last_progress, next_event;
    VEC(Event) events;
    VEC(GlobalCounter) counters;
    int cancelled; // launches, by this cluster
    int *passes;   // of each instruction through shared memory; 0 until it first runs
    int64_t data_branches;
} Replay;

static inline int first_lane(uint32_t lanes) {
    return lanes ? __builtin_ctz(lanes) : 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `lane`
#define EACH_LANE(lane, lanes)                                                                               \
    for (uint32_t lane##s_left = (lanes), lane = 0;                                                          \
         lane##s_left && (lane = __builtin_ctz(lane##s_left), true); lane##s_left &= lane##s_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint32_t lane_value(const Lanes *lanes, uint32_t lane) {
    return lanes->at[lanes->same ? 0 : lane];
}

static inline bool sass_is_64_bits(const Sass *instruction) {
    return sass_has(instruction, MOD_U64) || sass_has(instruction, MOD_S64);
}

static inline const SassOperand *input_of(const Sass *instruction, int index) {
    return &instruction->operands[instruction->outputs + index];
}

// register.c
Lanes lanes_of(uint32_t value);
// One word of a register, an immediate, a constant, a special register or an address, without its sign.
Lanes read_operand_word(const ReplayWarp *warp, const SassOperand *operand, int word);
uint32_t read_first_lane(const ReplayWarp *warp, const SassOperand *operand, int word); // of the active ones
uint32_t read_predicate(const ReplayWarp *warp, const SassOperand *operand, uint32_t *unknown); // as lanes
void merge_lanes(Lanes *target, const Lanes *value, uint32_t active, uint32_t known);
void write_register(ReplayWarp *warp, int reg, const Lanes *value); // in the active lanes
void write_word(ReplayWarp *warp, const SassOperand *operand, int word, const Lanes *value);
void write_predicate(ReplayWarp *warp, int reg, uint32_t lanes);
void forget_outputs(ReplayWarp *warp, const Sass *instruction);
void compute_lanes(ReplayWarp *warp, const Sass *instruction);

// issue.c: one cycle of one SM.
void step_sm(ReplaySm *sm, int64_t now);

// fetch.c
void start_code_cache(Replay *replay, CodeCache *cache);
void fetch_code(CodeCache *cache, ReplayWarp *warp); // the line of its next instruction, and some after that

// control.c
void advance_warp(ReplayWarp *warp); // past the instruction that it issued; then picks the path to run

// barrier.c
Mbarrier *mbarrier_of_block(Replay *replay, int rank, uint32_t address);
void add_event(Replay *replay, Event event);
void apply_events(Replay *replay);
void answer_wait(ReplayWarp *warp); // if its phase is complete, or its time is up
void release_if_full(Replay *replay, ReplayBlock *block, NamedBarrier *barrier, int threads);

// memory.c: gives the cycle in which those bytes have landed.
int64_t start_load(Replay *replay, ReplayBlock *block, double fetched_bytes, double landed_bytes);

// tensor.c
void step_tensor_cores(ReplaySm *sm, int64_t now);

// profile.c
void record_cycle(ReplayWarp *warp, int pc, Stall stall);
void record_issue(ReplayWarp *warp, int pc);
void record_span(Replay *replay, ReplaySpans *spans, Stall state, int warp);
void list_unknown_opcodes(const Replay *replay, Replayed *replayed);
void summarise_replay(Replay *replay, Replayed *replayed);

// The functions that opcodes.def names.
typedef void Compute(Lane *lane);
typedef void Execute(ReplayWarp *warp, const Sass *instruction);
typedef Stall Holds(const ReplayWarp *warp, const Sass *instruction);

// arithmetic.c
Compute compute_move, compute_add, compute_multiply_add, compute_scaled_add, compute_logic, compute_shift,
    compute_permute, compute_select, compute_magnitude, compute_extend, compute_bit_mask, compute_extremum,
    compute_add_extremum, compute_leading_one, compute_population, compute_reverse, compute_compare,
    compute_compare_floats, compute_predicate_logic, compute_float_add, compute_float_multiply,
    compute_float_extremum, compute_special, compute_to_float, compute_to_integer;
uint32_t look_up_bits(uint64_t table, const uint64_t *in); // LOP3's function of three words

// flags.c
Execute replay_logic;

// lanes.c
Execute replay_pack_predicates, replay_unpack_predicates, replay_half_constant, replay_to_uniform,
    replay_shuffle, replay_vote, replay_reduce, replay_elect, replay_granted;

// control.c
Execute replay_branch, replay_indirect_jump, replay_exit, replay_unsupported, replay_mark_convergence,
    replay_break, replay_sleep, replay_division_check;
Holds scoreboard_holds;

// barrier.c
Execute replay_named_barrier, replay_cluster_arrive, replay_mbarrier_init, replay_mbarrier_arrive,
    replay_mbarrier_test, replay_copy_arrive;
Holds cluster_barrier_holds, mbarrier_test_holds;

// memory.c
Execute replay_load_constant, replay_fence, replay_load_shared, replay_store_shared, replay_atomic_shared,
    replay_move_matrices, replay_local, replay_load_global, replay_store_global, replay_atomic_global,
    replay_copy_by_threads, replay_copy_commit, replay_tma_load, replay_tma_store, replay_bulk_store,
    replay_tma_commit, replay_cancel_launch;

// tensor.c
Execute replay_group_mma, replay_thread_mma, replay_mma_commit, replay_tensor_copy, replay_tensor_memory;
Holds mma_queue_holds, mma_wait_holds;

#endif
