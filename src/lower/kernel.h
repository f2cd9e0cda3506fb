// A lowered kernel: the tile program cut into sub-tiles, as tasks that pass values through registers and
// shared memory, with the graph of its innermost loop. It names no group, stage or barrier.
#ifndef TWILL_LOWER_KERNEL_H
#define TWILL_LOWER_KERNEL_H

#include "base/integer.h"
#include "base/tunables.h"
#include "graph/choices.h"
#include "lower/node.h"
#include "target/layout.h"
#include "target/target.h"

DEFINE_ID(TaskId);
DEFINE_ID(VariableId);
DEFINE_ID(AllocationId);

// One K step of one operand of an MMA.
typedef struct Operand {
    BufferId buffer; // NONE for registers
    int row, col;    // of its first element
    bool k_major;
    bool repeats; // the MMA's padding rows are its first eight again, or if not `k_major` its first panel
} Operand;

typedef struct MmaStep {
    Operand a, b;
} MmaStep;

// What an MMA in tensor memory adds to.
typedef enum MmaStart {
    START_ZERO,
    START_WRITTEN, // its addend, or the MMA before it
    START_CARRIED, // its last trip's result; zero in the first trip
} MmaStart;

// Scales lie in shared memory in atoms of 128 rows by 4, each as tensor memory takes it. A row's atoms are
// neighbours.
enum { ATOM_ROWS = 128, ATOM_COLS = 4, ATOM_BYTES = ATOM_ROWS * ATOM_COLS };

typedef struct Product {
    Type type, b_type; // of A and of B, which are as wide
    VEC(MmaStep) steps;
    // In tensor memory:
    BufferId result, addend; // buffers; the addend may be NONE
    MmaStart start;
    int scale_block;   // of a block-scaled one: the elements that share a scale; else 0
    Operand scales[2]; // of its A and B. Their `row` counts the tile's rows
} Product;

typedef enum Axis { AXIS_NONE, AXIS_ROWS, AXIS_COLS } Axis;

// A rectangle of a buffer. A `bottom` or a `right` of 0 stands for the buffer's own edge, past its padding.
typedef struct Part {
    int top, left, bottom, right;
} Part;

// How threads move a tile that has no tensor map. A fetch waits for single elements, and starts other copies
// without waiting.
typedef enum Copying {
    COPY_ELEMENTS,
    COPY_ROWS,     // runs of a row's elements: pieces of 16 bytes in a fetch, and pairs in a store
    COPY_ODD_ROWS, // a fetch of short rows that are aligned to 4 bytes at best
    COPY_WORDS,    // a fetch of 32-bit elements, at any strides
    COPY_LONG_ROW, // a fetch of folded rows, each by a bulk copy as far as that can be
    COPY_SCALES,   // a fetch of a block-scaled MMA's scales, as atoms
} Copying;

// A tile's way between global memory and the block.
typedef struct Transfer {
    TensorId tensor;
    BufferId buffer;   // that a fetch fills
    Part part;         // of that buffer
    bool tma, threads; // with both, ARG_TMA_USABLE chooses
    bool trims;        // a TMA fetch that must zero the rows past ARG_TMA_ROWS
    Copying copying;
    bool shifts;     // a fetch of folded rows, most of which start at no multiple of 16 bytes
    bool same_rows;  // a gather whose rows are the same in every trip of the pipelined loop
    bool read_once;  // a fetch of what no other work tile reads, which L2 may drop first
    int panel_step;  // of a folded store: from each FOLD_COLS elements of a row to the next; else 0
    bool ends_early; // a folded store whose every pair must be tested
    bool multicast;  // a fetch that the blocks of a cluster share
    Axis halved;     // a fetch of which each block of a pair takes its own half
    bool adds;
    bool turns;   // a store of a window whose rows are the tile's columns
    bool repeats; // a store that a later trip may make to the same place
    bool lands;   // a store that is complete before its task ends, since a later trip may fetch it
    Ints
        fetches; // of a store: the buffers with what it may overwrite, which it reads so that they come first
    int rows, cols;       // of a store's window that belong to the tile; of a fetch's tile, or of each line
    SharedLayout staging; // of one chunk of a TMA store, for one warp
} Transfer;

// One sub-tile of a carried name.
typedef struct Phi {
    LoopId loop;
    NodeId value, init; // nodes
} Phi;

// A tile in shared or tensor memory. It is written once each time its region runs: by a fetch, by share
// tasks, or by MMAs.
typedef struct Buffer {
    const char *name;
    ValueId value; // that it was made for
    RegionId region;
    SharedLayout layout;
    bool fetched;
    bool
        serial; // it is fetched only once the stores that read its last value have landed, so it has one slot
    bool feeds_mma;          // wgmma reads it, through the asynchronous proxy
    int graph_ring;          // in the graph, or NONE. Buffers with the same readers may share one
    int offset;              // in that ring's slot
    AllocationId allocation; // in tensor memory, or NONE
    bool permuted;           // its columns are in the order in which an MMA takes an 8-bit A from registers
} Buffer;

// Columns of tensor memory, and the buffers that take turns in them.
typedef struct Allocation {
    int columns;
    Ints buffers;   // in their order; none if it is not used
    int graph_ring; // in the graph, or NONE
    // Of an accumulator that stays through the loop: a buffer of the section around it, which stands for the
    // columns there and for the last trip's result. Else NONE.
    BufferId outer_buffer;
    bool upper; // it lies in the second 16 of each warp's lanes
} Allocation;

// No row or column of a lowered tile, or of its padding, comes this far.
enum { MAX_TILE_EXTENT = 1 << 16 };

// A TMA coordinate that lies outside every tensor with a map, and from which no box reaches past INT32_MAX.
enum { TMA_OUTSIDE = INT32_MAX - (MAX_TILE_EXTENT - 1) };

enum { POLYNOMIAL_SHARES = 16 };

// Most of the loader's instructions wait for the one before, on the uniform datapath.
enum { LOADER_CYCLES_PER_INSTRUCTION = 4 };

// Of a trip with that traffic on the channels of issue and of the loader; 0 if a block has its SM to itself.
double scheduler_cycles(const Target *target, int64_t issue, int64_t loader);

// Registers.
typedef struct Variable {
    const char *name;
    Type type;
    int varies, width;
    bool packed; // two 16-bit elements a register, which is also wgmma's A fragment; or four of an 8-bit A
    bool pinned; // an MMA uses it, so it exists once and is never copied
    bool needs_no_zeros; // its init is 0, and only an MMA reads that, which may as well overwrite it
    int regs;
    LoopId loop;   // that carries it, or NONE
    TaskId writer; // the task whose result readers see
    TaskId init;   // the task that gives it its init, or NONE
    VariableId
        coalesced; // of an accumulator: the last variable that is meant to take over its registers, or NONE
} Variable;

typedef struct Input {
    NodeId node;   // that stands for it in the task's expression
    int from;      // a variable, or a buffer
    TaskId writer; // of a variable: the task whose result it reads
    int distance;
    bool order_only;
} Input;
typedef VEC(Input) Inputs;

typedef enum TaskKind {
    TASK_SCALAR, // each role that needs its result runs it
    TASK_INIT,   // each role that holds its variable runs it
    TASK_COMPUTE,
    TASK_MMA,
    TASK_WAIT,     // for the MMA that is the task before it
    TASK_TMEM_MMA, // an MMA in tensor memory
    TASK_FETCH,
    TASK_SHARE,
    TASK_STORE,
    TASK_TOKEN, // an op of a graph file
} TaskKind;

// What lets a task skip work in most trips. Each member is a node, or NONE.
typedef struct Shortcuts {
    // A mask is skipped where both tests hold. `each_trip` is NONE unless it is known before the trip begins.
    NodeId once, each_trip;
    // A task that scales an accumulator in place is skipped where each `factor` is 1, and any `exists` holds.
    NodeId factor, exists;
    bool mostly_skips; // that is so in most trips, since a maximum lags
} Shortcuts;

static const Shortcuts NO_SHORTCUTS = {NONE, NONE, NONE, NONE, false};

typedef struct Task {
    TaskKind kind;
    const char *name, *family; // the family is the name without the sub-tile's number
    NodeId node;
    RegionId region;
    VariableId variable;
    BufferId buffer; // what it writes, or NONE
    Inputs variables, buffers;
    bool accumulates;  // it continues what the variable already holds
    TaskId op;         // in the graph, or NONE
    int instructions;  // that each thread is expected to issue, if it has an op
    int passes;        // of a loop in which it could take its columns; 0 or 1 if it cannot
    bool is_long;      // it has enough arithmetic to be kept in its place among waits, signals and MMAs
    int scalar_cycles; // of the scalars that it is the first of its role to need in a trip
    int likely_group;  // tasks with the same number are expected to share a group
    int receives;      // values that are expected to come from other groups
    bool sends;        // its result is expected to go to one
    TaskId beside;     // outside the graph: an op whose group runs it, or NONE for `group`
    int group;
    Shortcuts shortcuts;
    bool detaches; // it copies to or from an MMA's registers, and the compiler must not merge the two
} Task;

// When a split is worth solving.
typedef enum Priority { TRY_ALWAYS, TRY_IF_SLOW, TRY_LAST } Priority;

// Which of the loop's tiles take turns in the same columns of tensor memory.
typedef enum Aliasing {
    ALIASING_NONE,
    ALIASING_FAMILIES, // the sub-tiles of one MMA
    ALIASING_OPERANDS, // an A operand goes over the result that it was computed from
    ALIASING_ALL,
} Aliasing;

// One way to cut a program's tiles.
typedef struct Split {
    int groups;
    int strips;            // a tile with few rows is cut by columns until it has this many sub-tiles
    int max_cols;          // of a sub-tile
    bool share_invariants; // tiles from before the loop stay in shared memory, not in registers
    bool
        separate_results; // a tile computed from an accumulator gets registers of its own, and may outlive it
    bool direct_stores;   // threads store tiles, which frees the staging buffers
    bool uses_teams;      // two copies of the one group take alternate work tiles
    bool clusters;        // blocks may share their loads
    bool is_planned;      // work tiles are numbered as the format of plans has them
    Priority priority;
    bool tall;           // sub-tiles have 128 rows, not 64
    bool helper;         // one more group, for what needs no sub-tile's registers
    bool short_operands; // a computed A of 64 rows usually lies in tensor memory, as a taller one does
    Aliasing aliasing;
    Picks picks; // of the lowering's choices; the others have their first option
} Split;
typedef VEC(Split) Splits;

// An innermost loop that is not pipelined.
typedef struct SequentialLoop {
    const char *index; // the loop's own string, which every form of the program keeps
    int64_t cycles;    // of a trip
} SequentialLoop;

typedef struct Kernel {
    Arena *arena;
    const Program *program;
    const Chip *chip;
    const Target *target; // the chip's costs; NULL for a token kernel
    LoopId loop;          // the one that is pipelined. It has no loop inside it
    Split split;
    VEC(Node) nodes;
    VEC(Product) products;
    VEC(Transfer) transfers;
    VEC(Phi) phis;
    VEC(Buffer) buffers;
    VEC(Allocation) allocations;
    VEC(Variable) variables;
    VEC(Task) tasks;             // within a region, in an order that runs
    VariableId trips[MAX_LOOPS]; // the variable that holds each loop's trip count
    VEC(SequentialLoop) sequential_loops;
    Ints grid;             // the node of each extent
    NodeId whole_trips;    // of a streamed loop, over all the runs of a work tile
    Ints shapes;           // the node of dimension d of tensor t, at t * MAX_RANK + d
    int groups;            // that compute: the split's, and any helper
    int subtile_rows;      // of every sub-tile
    int row_threads;       // that share each of its rows: a quad, or 1
    int polynomial;        // of POLYNOMIAL_SHARES exponentials in the loop, how many are polynomials
    bool contends_for_sfu; // the special function unit is as busy as any, and two groups take turns on it
    bool has_issuer;       // a warp of its own issues the MMAs: the graph's last group
    int scale_columns;     // the last of tensor memory, which hold the scales of one MMA at a time
    int staging_chunk;     // bytes that each warp needs to store a tile, or 0
    int shared_limit;
    bool loader_copies;
    int teams;       // 2 where two copies of the one group take alternate work tiles; else 1
    int fastest;     // the grid index that changes from one work tile to the next, or NONE for the last
    int banded;      // an index that is walked across bands of `fastest`, or NONE
    bool clustered;  // neighbours along `fastest` form clusters
    int even_size;   // they do so only if the size at this position is even; or NONE
    bool paired;     // and the two blocks of one multiply as one
    bool lags;       // a running maximum does, whether or not trips skip its rescale
    Choices choices; // that the lowering met
    Graph graph;
    // The same with more constraints, under which the assembler is less likely to spill; or NULL.
    Graph *cautious;
    Graph *half_cautious; // with half of its margin of registers and no other constraint; or NULL
    bool starves_mmas;    // its accumulators fit the graph's registers, but not the assembler's
    // If the lowering failed only for a value outside the loop: that value, and the graph is complete.
    const Value *outside_misfit;
} Kernel;

static inline const Loop *pipelined_loop(const Kernel *kernel) {
    return loop_at(kernel->program, kernel->loop);
}

static inline RegionId kernel_body(const Kernel *kernel) {
    return pipelined_loop(kernel)->first;
}

// With no issuer, accumulators lie in their groups' registers. A helper then takes only work that needs none.
static inline bool has_copying_helper(const Kernel *kernel) {
    return kernel->split.helper && !kernel->has_issuer;
}

static inline const Node *node_at(const Kernel *kernel, NodeId node) {
    return &kernel->nodes.at[node];
}

static inline int warp_rows(const Kernel *kernel) {
    return kernel->subtile_rows / GROUP_WARPS;
}

static inline int thread_rows(const Kernel *kernel) {
    return kernel->subtile_rows * kernel->row_threads / GROUP_THREADS;
}

static inline int thread_cols(const Kernel *kernel, int width) {
    return width / kernel->row_threads;
}

static inline bool holds_whole_rows(const Kernel *kernel) {
    return kernel->row_threads == 1;
}

// How many elements of a window each thread has.
static inline int thread_elements(const Kernel *kernel, int varies, int width) {
    return (varies & VARIES_BY_ROW ? thread_rows(kernel) : 1) *
           (varies & VARIES_BY_COL ? thread_cols(kernel, width) : 1);
}

static inline RegisterSplit kernel_registers(const Kernel *kernel, int groups) {
    return target_registers(kernel->target, groups, kernel->loader_copies || kernel->has_issuer);
}

int mma_cycles(const Kernel *kernel, const Task *task); // cost.c: of its arithmetic alone

// cost.c: what the loader spends on a fetch of folded rows that start at no multiple of 16 bytes.
int shifting_cycles(const Kernel *kernel, const Transfer *transfer);

static inline int issuer_group(const Kernel *kernel) {
    return kernel->has_issuer ? kernel->graph.machine.groups - 1 : NONE;
}

// Of tensor memory, for accumulators and operands.
static inline int tile_columns(const Kernel *kernel) {
    return kernel->target->tensor_columns - kernel->scale_columns;
}

// The allocation of a buffer in tensor memory; NULL for one in shared memory, or for NONE.
static inline const Allocation *buffer_allocation(const Kernel *kernel, BufferId buffer) {
    return buffer == NONE || kernel->buffers.at[buffer].allocation == NONE
               ? NULL
               : &kernel->allocations.at[kernel->buffers.at[buffer].allocation];
}

// The buffer that a node writes, or NONE.
static inline BufferId written_buffer(const Kernel *kernel, const Node *node) {
    switch (node->kind) {
    case NODE_SHARE:
        return node->buffer;
    case NODE_TMEM_MMA:
        return kernel->products.at[node->product].result;
    case NODE_FETCH:
        return kernel->transfers.at[node->transfer].buffer;
    default:
        return NONE;
    }
}

static inline bool may_be_polynomial(const Kernel *kernel, const Node *node) {
    return node->kind == NODE_APPLY && node->function == FN_EXP2 && node->region == kernel_body(kernel) &&
           (node->varies & VARIES_BOTH) == VARIES_BOTH;
}

// The columns of tensor memory that a task loads at a time: all of them, if it keeps the whole window anyway;
// and few if it seldom runs, since its group may hold a tile meanwhile.
static inline int tensor_read_chunk(const Kernel *kernel, const Task *task, NodeId read) {
    const Node *result = node_at(kernel, task->node);
    int width = node_at(kernel, read)->width;
    bool keeps = (result->kind == NODE_COPY || result->kind == NODE_MASK) && result->args[0] == read;
    if (task->shortcuts.mostly_skips)
        return COL_BLOCK;
    return keeps || width < CHUNK_COLS ? width : CHUNK_COLS;
}

static inline bool reads_earlier_trip(const Task *task, VariableId variable) {
    VEC_EACH (input, &task->variables)
        if (input->from == variable && input->distance > 0 && !input->order_only)
            return true;
    return false;
}

// The task's input that `node` stands for, or NULL.
static inline const Input *task_input(const Task *task, NodeId node) {
    VEC_EACH (input, &task->variables)
        if (input->node == node)
            return input;
    return NULL;
}

static inline Transfer *task_transfer(const Kernel *kernel, const Task *fetch_or_store) {
    return &kernel->transfers.at[node_at(kernel, fetch_or_store->node)->transfer];
}

// The layout of what a fetch fills, as if it were a tile by itself. Its panels lie as far apart as the
// buffer's.
static inline SharedLayout fetched_layout(const Kernel *kernel, const Transfer *fetch) {
    SharedLayout layout = kernel->buffers.at[fetch->buffer].layout;
    layout.rows = (fetch->part.bottom ? fetch->part.bottom : layout.rows) - fetch->part.top;
    layout.cols = (fetch->part.right ? fetch->part.right : layout.cols) - fetch->part.left;
    return layout;
}

// The columns that the loader's threads copy. Where most of a slot is padding, they zero that instead.
int copied_cols(const Kernel *kernel, const Transfer *fetch);

static inline int fetched_bytes(const Kernel *kernel, const Transfer *fetch) {
    SharedLayout layout = fetched_layout(kernel, fetch);
    return layout_bytes(&layout);
}

static inline bool task_stages(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_STORE && task_transfer(kernel, task)->tma;
}

static inline bool task_arrives(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_SCALAR && node_at(kernel, task->node)->kind == NODE_ARRIVE;
}

static inline bool task_deposits(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_STORE &&
           kernel->program->tensors.at[task_transfer(kernel, task)->tensor].scratch;
}

// Of shared memory: a run's record, where the others of its cluster read it, and the most padding before
// that.
static inline int cluster_record_room(const Kernel *kernel) {
    const Program *program = kernel->program;
    return program->joiner == JOINER_CLUSTER ? program->record_words * (int)sizeof(float) + MAP_ALIGNMENT : 0;
}

// Whether it may write through the asynchronous proxy.
static inline bool fills_by_engine(const Transfer *fetch) {
    return fetch->tma || fetch->copying == COPY_LONG_ROW;
}

// Whether the loader's threads make copies that they do not wait for, and that an MMA may read.
static inline bool copies_ahead(const Transfer *fetch) {
    return fetch->copying != COPY_ELEMENTS && fetch->copying != COPY_LONG_ROW;
}

// Each of the loader's lanes copies 16 bytes of one row in a pass.
static inline int row_passes(const Kernel *kernel, const Transfer *fetch) {
    SharedLayout layout = fetched_layout(kernel, fetch);
    return (int)ceil_div((int64_t)layout.rows * layout.pitch / MAP_ALIGNMENT, WARP_THREADS);
}

// The registers in which the loader keeps the starts of a gather's rows through the loop; or 0. They go to
// the first gather that can use them, unless more than two groups leave too few.
static inline int kept_row_registers(const Kernel *kernel, const Transfer *fetch) {
    VEC_EACH (other, &kernel->transfers)
        if (other->same_rows && row_passes(kernel, other) <= MOST_KEPT_ROW_REGS)
            return other == fetch && kernel->groups <= 2 ? row_passes(kernel, fetch) : 0;
    return 0;
}

// Whether the threads find where each row starts, and not where each element lies.
static inline bool finds_rows(const Transfer *transfer) {
    return transfer->copying == COPY_ROWS || transfer->copying == COPY_ODD_ROWS ||
           transfer->copying == COPY_LONG_ROW;
}

// Only TMA fills its slot, and so it can signal a barrier of another block.
static inline bool signals_by_tma(const Transfer *fetch) {
    return !fetch->threads && !fetch->trims;
}

// Whether the loader's threads may fill it with copies that they do not wait for.
static inline bool is_copied_ahead(const Kernel *kernel, BufferId buffer) {
    VEC_EACH (transfer, &kernel->transfers)
        if (transfer->buffer == buffer && copies_ahead(transfer))
            return true;
    return false;
}

static inline bool task_multiplies(const Task *task) {
    return task->kind == TASK_MMA || task->kind == TASK_TMEM_MMA;
}

static inline bool task_masks(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_COMPUTE && node_at(kernel, task->node)->kind == NODE_MASK;
}

static inline bool has_early_test(const Task *task) {
    return task->shortcuts.each_trip != NONE;
}

// Whether it runs on every role that needs it, not on one group.
static inline bool task_is_replicated(const Task *task) {
    return task->kind == TASK_SCALAR || task->kind == TASK_INIT;
}

#endif
