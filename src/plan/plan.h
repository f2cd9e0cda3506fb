// The plan: what each role of a block does, step by step, and the rings and barriers between the roles.
// It follows the schedule's order and groups; its correctness depends on no cycle count.
#ifndef TWILL_PLAN_PLAN_H
#define TWILL_PLAN_PLAN_H

#include "ir/dump.h"
#include "lower/kernel.h"
#include "plan/launch.h"

DEFINE_ID(RingId);

// The blocks in which a signal arrives.
typedef enum Destination { TO_BLOCK, TO_LEADER, TO_CLUSTER } Destination;

// How the issuer of a pair learns that the slots of both blocks are full.
typedef enum Joining {
    JOINS_NOT,      // there is no pair, or the issuer does not read the ring
    JOINS_DIRECTLY, // the writers of both arrive at the first block's barrier
    JOINS_BY_RELAY, // the second block's issuer waits for its own, and then is one more arrival at the
                    // first's
} Joining;

// A ring of slots in shared or tensor memory, with a `full` and an `empty` barrier for each slot. It carries
// a buffer, or a variable from one group's registers to others'. Its n-th value goes to slot n % depth.
typedef struct RingBuffer {
    const char *name;
    BufferId buffer;
    VariableId variable; // one is NONE; `buffer` is the first of those in a slot
    bool multicast;      // the whole cluster writes it, so the whole cluster's readers release it
    RegionId region;     // that writes it
    int depth, slot_bytes, alignment;
    int least_depth; // that the schedule needs
    Joining joining;
    Destination released_to;     // in a pair, by the groups
    int full_count, empty_count; // arrivals that complete a phase; with `multicast`, empty_count a block
    int offset, barriers;        // in shared memory: the slots; the full barriers, then the empty ones
    int trim_barrier;            // in shared memory, or NONE: where a fetch lands that must be trimmed
    int column;                  // in tensor memory: the slots
    // A writer waits for this ring to be empty: itself, unless others take turns in its slots. It waits
    // for the use of `depth` trips ago, or with `same_trip` for this trip's.
    RingId follows;
    bool same_trip;
} RingBuffer;

// Where a group's publish goes. If both blocks of a pair hear each other's releases, they also hear each
// other's publishes, or one could release a second time before the other has waited for the first.
static inline Destination published_to(const RingBuffer *ring) {
    if (ring->joining == JOINS_DIRECTLY)
        return TO_LEADER;
    return ring->released_to == TO_CLUSTER ? TO_CLUSTER : TO_BLOCK;
}

// Its writer is then a whole trip further from waiting for its readers than the schedule has it.
static inline bool has_spare_slot(const RingBuffer *ring) {
    return ring->depth > ring->least_depth;
}

typedef enum StepKind {
    STEP_RUN,       // `task`; a fetch also publishes its slot
    STEP_RETIRE,    // `task`, which waits for an MMA
    STEP_ACQUIRE,   // waits until the slot of `ring` is empty
    STEP_PUBLISH,   // marks it full
    STEP_AWAIT,     // waits until it is full
    STEP_RELEASE,   // marks it empty
    STEP_SEND,      // copies its variable to it
    STEP_RECEIVE,   // copies its variable from it
    STEP_DRAIN,     // waits until all its slots are empty, so that no other block will signal this one
    STEP_ROTATE,    // moves each version of `variable` one back; version 0 stays as it is
    STEP_TAKE_TURN, // waits until `turn` on a unit is passed to it
    STEP_PASS_TURN,
} StepKind;

// In the innermost loop, iteration i does each step for trip i - stage, if there is such a trip. A
// STEP_ROTATE is done in every iteration.
typedef struct Step {
    StepKind kind;
    union {
        int ref; // any of these, where steps are compared
        TaskId task;
        RingId ring;
        VariableId variable;
        int turn;
    };
    int stage;
    TaskId anchor; // the task that it is done for, or NONE
    int pending;   // of a STEP_RETIRE: how many later MMAs may stay in flight; NONE if it has no need to wait
    bool settles;  // of a STEP_RETIRE: no MMA on that accumulator is in flight after it
    bool implied;  // of a wait in a block: other waits have seen to it
    bool pinned;   // the assembler must move nothing across its start
    // Of a STEP_PUBLISH or a STEP_RELEASE:
    bool fences;  // each thread first orders its accesses to shared memory before those of TMA and MMAs
    bool joins;   // then the warp's lanes wait for each other
    bool commits; // it arrives once the role's MMAs are complete; else one lane of each warp arrives at once
    Destination destination;
} Step;
typedef VEC(Step) Steps;

static inline bool step_waits(const Step *step) {
    return step->kind == STEP_ACQUIRE || step->kind == STEP_AWAIT;
}

static inline bool step_signals(const Step *step) {
    return step->kind == STEP_PUBLISH || step->kind == STEP_RELEASE;
}

// Whether it is about one slot of its ring.
static inline bool step_uses_slot(const Step *step) {
    return step_waits(step) || step_signals(step) || step->kind == STEP_SEND || step->kind == STEP_RECEIVE;
}

// The task of a STEP_RUN; else NULL.
static inline const Task *step_task(const Kernel *kernel, const Step *step) {
    return step->kind == STEP_RUN ? &kernel->tasks.at[step->task] : NULL;
}

// The innermost loop, peeled. With at least stages - 1 trips, and at least one, a role runs each prologue
// block once, the steady block for iterations stages - 1 to trips - 1, and each epilogue block once. With
// fewer it runs the short blocks of that trip count; or, if it has none, the guarded block for every
// iteration.
typedef enum BlockKind { BLOCK_PROLOGUE, BLOCK_STEADY, BLOCK_EPILOGUE, BLOCK_SHORT, BLOCK_GUARDED } BlockKind;

typedef struct Block {
    BlockKind kind;
    int iteration; // the first that it runs; an epilogue block counts it from the trip count
    int trips;     // of a short block
    Steps steps;
} Block;

static inline bool block_is_short(const Block *block) {
    return block->kind == BLOCK_SHORT || block->kind == BLOCK_GUARDED;
}

// The fences and waits that stand inside one task.
typedef struct Fences {
    bool mma;   // a wgmma begins with wgmma.fence
    bool proxy; // a fetch orders what its threads stored before the accesses of TMA and MMAs; an MMA does so
                // for
                // the copies that the loader did not wait for
    bool cluster; // and makes it visible to the other block of a pair
    bool earlier; // a store first waits until the role's earlier TMA stores have landed
    bool global;  // a store by threads ends with a proxy fence, since TMA may store there next
    bool lands;   // a store ends by waiting until the loader can see it
} Fences;

// The regions of a kernel with one loop.
static const RegionId BEFORE_LOOP = 0, IN_LOOP = 1, AFTER_LOOP = 2;

typedef struct Role {
    const char *name;
    int group;        // LOADER, or 0 and up
    int team;         // of the kernel's teams: it takes the block's work tiles team, team + teams and so on
    bool single_warp; // it is one warp: the loader, or the issuer of MMAs
    int first_thread, threads;
    int staging; // the place of its first warp among those that stage stores; NONE if it stages none
    int regs;    // that it asks for with setmaxnreg, or 0
    Steps opening, closing; // once, around all work tiles
    Steps regions[MAX_REGIONS];
    bool steals;                // it asks for the block's next work tile
    bool counts[MAX_LOOPS + 1]; // whether it counts each of the block's runs of regions; see counter_of
    bool enters[MAX_LOOPS];
    int stages;
    int unroll; // iterations by which its steady loop is unrolled
    // The unrolled loop has a way out after each iteration. That keeps ptxas from sinking one's arithmetic
    // into the next, which would take more registers than the schedule has.
    bool exits_early;
    // It begins each work tile before it ends the one before: see seam.c.
    bool overlaps;
    int early; // how many of the steps before its loop come before that end
    int tail;  // the steady block's steps from this one on come after that end, in the seam's last iteration
    bool *doubled;    // of each variable: both work tiles have their own
    int instructions; // that a thread is expected to issue in a steady trip
    int64_t cut;      // the cycle at which its iteration 0 begins
    VEC(Block) blocks;
    bool *unwaited; // of each MMA in its loop: it is only ever retired with a later one, and needs no commit
    RingId *counterparts; // of each ring: its own in that one's place, if it shares the first group's code
    Fences *fences;       // of each task
    int *versions;        // of each variable: how many copies it holds
    int **reads;          // of each of its tasks and that task's variable inputs: the version that it reads
} Role;

// A seam's steps are those of the steady block, once for each stage but one.
static inline int seam_length(const Role *role) {
    return (role->stages - 1) * role->regions[IN_LOOP].count;
}

// How many of them come before the old work tile's end.
static inline int seam_tail(const Role *role) {
    return (role->stages - 2) * role->regions[IN_LOOP].count + role->tail;
}

// Counter 0 is of the block's work tiles, and counter 1 + n of the trips of loop n. This one counts the runs
// of a region.
static inline int counter_of(const Kernel *kernel, RegionId region) {
    return 1 + region_loop(kernel->program, region);
}

static inline int body_counter(const Kernel *kernel) {
    return counter_of(kernel, kernel_body(kernel));
}

typedef struct Plan {
    const Kernel *kernel;
    const Schedule *schedule;
    VEC(Role) roles; // the compute groups, then the issuer and the loader if there are any
    VEC(RingBuffer) rings;
    RingId *ring_of_buffer, *ring_of_variable; // or NONE
    int turns;                                 // in one trip; 0 without ping-pong
    unsigned first_turns;                      // those that have a token at the start, one for each unit
    int period;                                // counts of trips wrap at this multiple of every 2 * depth
    int staging_slots, staging_bytes;          // each warp's chunks, and all warps' bytes, from offset 0
    int mirrored;                              // how many of the first groups share one copy of their code
    bool rolls_tasks;                          // those that can take their columns in passes do so
    int chip_bytes;                            // of shared memory, that the chip's own data take at least
    int regs_at_launch;                        // where roles use setmaxnreg
    bool hoists_indices; // the CUDA compiler may keep what it computes from a thread's number
    int tmem_address, tmem_address_bytes; // in shared memory: where tensor memory's address goes, and padding
    int exit_barrier;   // in shared memory, or NONE: the barrier at which a pair's issuers meet at the end
    int record;         // in shared memory: what a run leaves for the others of its cluster
    int tensor_threads; // that meet before tensor memory is freed
    int mailbox_warps;  // of one block, that receive each stolen work tile
    Launch launch;
} Plan;

static inline const Allocation *ring_allocation(const Plan *plan, RingId ring) {
    return buffer_allocation(plan->kernel, plan->rings.at[ring].buffer);
}

static inline bool is_first_turn(const Plan *plan, int turn) {
    return turn == 0 || (plan->first_turns >> turn & 1);
}

// Whether the assembler may move the step among the arithmetic beside it, which often makes that faster.
static inline bool step_may_drift(const Plan *plan, const Step *step) {
    return (step->kind == STEP_ACQUIRE || step->kind == STEP_RELEASE) &&
           has_spare_slot(&plan->rings.at[step->ring]);
}

// The schedule must be valid for the kernel's graph. Fails where a block has no room for the plan.
bool plan_build(Arena *arena, Diag *diag, const Kernel *kernel, const Schedule *schedule,
                const WorkChoice *choice, Dump dump, Plan *plan);
const PassName *planning_pass(int index); // NULL past the last

// Proves, for every trip count, that each buffer's write, reads and reuse are ordered, that each task reads
// the right trip's registers, and that no wait blocks for ever. It runs last, on the steps as they are
// emitted.
bool plan_check(Arena *arena, Diag *diag, const Plan *plan);

// One step of one iteration.
typedef struct Instance {
    Step *step;
    int trip; // NONE outside the loop
    int tile;
} Instance;
typedef VEC(Instance) Instances;

Instances role_trace(Arena *arena, const Role *role, int trips); // what its blocks do in that many trips

// What a role does in work tiles of those trip counts. An instance with no step is where it asks for a work
// tile. The steps outside the loop are right only if the kernel has no other loop.
Instances role_run(Arena *arena, const Role *role, const Ints *trip_counts);

// With no loop, roles that each keep to one stage go from one work tile to the next as from trip to trip.
bool plan_streams_work_tiles(const Plan *plan);

bool plan_overlaps(const Plan *plan);                                     // whether any role does
void describe_grouping(const Kernel *kernel, int64_t ii, Launch *launch); // of blocks, in clusters and on SMs
int streamed_overhead(const Kernel *kernel, const Schedule *schedule);    // as Work has it, where trips vary
int64_t unshared_traffic(const Kernel *kernel); // bytes from L2 in a trip, where no cluster forms
RingId plan_column_owner(const Plan *plan,
                         const Allocation *allocation);    // the ring whose slots are its columns
RingId plan_slot_owner(const Plan *plan, BufferId buffer); // the ring whose slots hold it

int64_t plan_loop_bytes(const Plan *plan); // of machine code, that the steady loops of all roles take
// A trip of so many cycles takes longer if that code outgrows the instruction cache.
double with_code_fetched(const Plan *plan, double cycles);
// Whether it finds the rows of that gather once, before the loop.
bool loader_keeps_rows(const Plan *plan, const Role *loader, const Transfer *fetch);
int joining_unroll_factor(const Program *program, LoopId loop); // of a loop that joins runs

bool ring_needs_relay(const Plan *plan, RingId ring); // threads may fill it, and signal only their own block

int plan_map(const Plan *plan, const Transfer *transfer); // which of the launch's tensor maps it uses

#endif
