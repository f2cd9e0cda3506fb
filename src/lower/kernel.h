// A lowered kernel: the tile program cut into sub-tiles, as tasks that pass values through registers and
// shared memory, with the graph of its innermost loop. It names no group, stage or barrier.
#ifndef TWILL_LOWER_KERNEL_H
#define TWILL_LOWER_KERNEL_H

#include "lower/node.h"
#include "target/layout.h"
#include "target/target.h"

DEFINE_ID(TaskId);
DEFINE_ID(VariableId);
DEFINE_ID(SiteId);

// One K step of one operand of an MMA.
typedef struct Operand {
    int buffer;   // NONE for registers
    int row, col; // of its first element
    bool k_major;
} Operand;

typedef struct MmaStep {
    Operand a, b;
} MmaStep;

// What an MMA in tensor memory adds to.
typedef enum Start {
    START_ZERO,
    START_WRITTEN, // its addend, or the MMA before it
    START_CARRIED, // its last trip's result; zero in the first trip
} Start;

typedef struct Product {
    Type type;
    VEC(MmaStep) steps;
    // In tensor memory:
    int result, addend; // buffers; the addend may be NONE
    Start start;
} Product;

typedef enum Axis { AXIS_NONE, AXIS_ROWS, AXIS_COLS } Axis;

// A tile's way between global memory and the block.
typedef struct Transfer {
    int tensor;
    int buffer;        // that a fetch fills
    bool tma, threads; // with both, ARG_TMA_USABLE chooses
    bool trims;        // a TMA fetch that must zero the rows past ARG_TMA_ROWS
    bool by_words;     // a fetch of a line of 32-bit elements, which threads copy without waiting
    bool multicast;    // a fetch that the blocks of a cluster share
    Axis halved;       // a fetch of which each block of a pair takes its own half
    bool adds;
    bool repeats;         // a store that a later trip may make to the same place
    int rows;             // of a store's window that belong to the tile
    SharedLayout staging; // of one chunk of a TMA store, for one warp
} Transfer;

// One sub-tile of a carried name.
typedef struct Cell {
    int loop;
    int value, init; // nodes
} Cell;

// A tile in shared or tensor memory. It is written once each time its region runs: by a fetch, by share
// tasks, or by MMAs.
typedef struct Buffer {
    const char *name;
    Place place;
    int region;
    SharedLayout layout;
    bool fetched;
    bool feeds_mma; // wgmma reads it, through the asynchronous proxy
    int ring;       // in the graph, or NONE. Buffers with the same readers may share one
    int offset;     // in that ring's slot
    int site;       // in tensor memory, or NONE
    bool repeats;   // an MMA that wants more of its columns than there are gets the same ones again
} Buffer;

// Columns of tensor memory, and the buffers that take turns in them.
typedef struct Site {
    int columns;
    Ints tenants; // in their order; none if the site is not used
    int ring;     // in the graph, or NONE
    // Of an accumulator that stays through the loop: a buffer of the section around it, which stands for the
    // columns there and for the last trip's result. Else NONE.
    int holder;
    bool upper; // it lies in the second 16 of each warp's lanes
} Site;

// A TMA coordinate that lies outside every tensor with a map, and from which no box reaches past INT32_MAX.
enum { TMA_OUTSIDE = INT32_MAX - (MAX_TILE_EXTENT - 1) };

enum { POLYNOMIAL_SHARES = 16 };

// Registers.
typedef struct Variable {
    const char *name;
    Type type;
    int varies, width;
    bool packed; // two 16-bit elements a register, which is also wgmma's A fragment
    bool pinned; // an MMA uses it, so it exists once and is never copied
    int regs;
    int loop;   // that carries it, or NONE
    int writer; // the task whose result readers see
    int seed;   // the task that gives it its init, or NONE
    int lodger; // of an accumulator: the last variable that is meant to take over its registers, or NONE
} Variable;

typedef struct Input {
    int node;   // that stands for it in the task's expression
    int from;   // a variable, or a buffer
    int writer; // of a variable: the task whose result it reads
    int distance;
    bool order_only;
} Input;
typedef VEC(Input) Inputs;

typedef enum TaskKind {
    TASK_SCALAR, // each role that needs its result runs it
    TASK_SEED,   // each role that holds its variable runs it
    TASK_COMPUTE,
    TASK_MMA,
    TASK_WAIT,  // for the MMA that is the task before it
    TASK_ISSUE, // an MMA in tensor memory
    TASK_FETCH,
    TASK_SHARE,
    TASK_STORE,
    TASK_TOKEN, // an op of a graph file
} TaskKind;

// What lets a task skip work in most trips. Each member is a node, or NONE.
typedef struct Shortcuts {
    // A mask is skipped where both tests hold. `each_trip` is NONE unless it is known before the trip begins.
    NodeId once, each_trip;
    // A task that scales an accumulator in place is skipped where `exists` holds and each `factor` is 1.
    NodeId factor, exists;
} Shortcuts;

static const Shortcuts NO_SHORTCUTS = {NONE, NONE, NONE, NONE};

typedef struct Task {
    TaskKind kind;
    const char *name, *family; // the family is the name without the sub-tile's number
    int node, region;
    int variable, buffer; // what it writes, or NONE
    Inputs variables, buffers;
    bool accumulates; // it continues what the variable already holds
    int op;           // in the graph, or NONE
    int instructions; // that each thread is expected to issue, if it has an op
    int beside;       // outside the graph: an op whose group runs it, or NONE for `group`
    int group;
    Shortcuts shortcuts;
    bool detaches; // it copies to or from an MMA's registers, and the compiler must not merge the two
} Task;

// When a split is worth solving.
typedef enum Resort { RESORT_ALWAYS, RESORT_IF_SLOW, RESORT_LAST } Resort;

// Which of the loop's tiles take turns in the same columns of tensor memory.
typedef enum Sharing {
    SHARING_NONE,
    SHARING_FAMILIES, // the sub-tiles of one MMA
    SHARING_OPERANDS, // an A operand goes over the result that it was computed from
    SHARING_ALL,
} Sharing;

// One way to cut a program's tiles.
typedef struct Split {
    int groups;
    int col_parts;         // a tile with few rows is cut by columns until it has this many sub-tiles
    int max_cols;          // of a sub-tile
    bool share_invariants; // tiles from before the loop stay in shared memory, not in registers
    bool spares;        // a tile computed from an accumulator gets registers of its own, and may outlive it
    bool direct_stores; // threads store tiles, which frees the staging buffers
    bool alternates;    // two copies of the one group take alternate work tiles
    bool clusters;      // blocks may share their loads
    Resort resort;
    bool tall;   // sub-tiles have 128 rows, not 64
    bool helper; // one more group, for what needs no sub-tile's registers
    Sharing sharing;
} Split;
typedef VEC(Split) Splits;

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
    VEC(Cell) cells;
    VEC(Buffer) buffers;
    VEC(Site) sites;
    VEC(Variable) variables;
    VEC(Task) tasks;      // within a region, in an order that runs
    int trips[MAX_LOOPS]; // the variable that holds each loop's trip count
    Ints grid;            // the node of each extent
    Ints shapes;          // the node of dimension d of tensor t, at t * MAX_RANK + d
    int part_rows;        // of every sub-tile
    int polynomial;       // of POLYNOMIAL_SHARES exponentials in the loop, how many are polynomials
    bool issues;          // a warp of its own issues the MMAs: the graph's last group
    int staging_chunk;    // bytes that each warp needs to store a tile, or 0
    int shared_limit;
    bool loader_copies;
    int teams;      // 2 where two copies of the one group take alternate work tiles; else 1
    int fastest;    // the grid index that changes from one work tile to the next, or NONE for the last
    int banded;     // an index that is walked across bands of `fastest`, or NONE
    bool clustered; // neighbours along `fastest` form clusters
    bool paired;    // and the two blocks of one multiply as one
    Graph graph;
} Kernel;

static inline const Loop *pipelined_loop(const Kernel *kernel) {
    return loop_at(kernel->program, kernel->loop);
}

static inline int kernel_body(const Kernel *kernel) {
    return pipelined_loop(kernel)->first;
}

// How many loops enclose the pipelined loop's body.
static inline int kernel_depth(const Kernel *kernel) {
    return region_level(kernel->program, kernel_body(kernel));
}

static inline const Node *node_at(const Kernel *kernel, int node) {
    return &kernel->nodes.at[node];
}

static inline int warp_rows(const Kernel *kernel) {
    return kernel->part_rows / GROUP_WARPS;
}

static inline int thread_rows(const Kernel *kernel) {
    return 2 * kernel->part_rows / FRAGMENT_ROWS;
}

// How many elements of a window each thread has.
static inline int thread_elements(const Kernel *kernel, int varies, int width) {
    return (varies & VARIES_BY_ROW ? thread_rows(kernel) : 1) * (varies & VARIES_BY_COL ? width / 4 : 1);
}

static inline RegisterSplit kernel_registers(const Kernel *kernel, int groups) {
    return target_registers(groups, kernel->loader_copies || kernel->issues);
}

static inline int issuer_group(const Kernel *kernel) {
    return kernel->issues ? kernel->graph.machine.groups - 1 : NONE;
}

// The site of a buffer in tensor memory; NULL for one in shared memory, or for NONE.
static inline const Site *buffer_site(const Kernel *kernel, int buffer) {
    return buffer == NONE || kernel->buffers.at[buffer].site == NONE
               ? NULL
               : &kernel->sites.at[kernel->buffers.at[buffer].site];
}

// The buffer that a node writes, or NONE.
static inline int written_buffer(const Kernel *kernel, const Node *node) {
    switch (node->kind) {
    case NODE_SHARE:
        return node->buffer;
    case NODE_ISSUE:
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

// The task's input that `node` stands for, or NULL.
static inline const Input *task_input(const Task *task, int node) {
    VEC_EACH (input, &task->variables)
        if (input->node == node)
            return input;
    return NULL;
}

static inline Transfer *task_transfer(const Kernel *kernel, const Task *fetch_or_store) {
    return &kernel->transfers.at[node_at(kernel, fetch_or_store->node)->ref];
}

static inline bool task_stages(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_STORE && task_transfer(kernel, task)->tma;
}

static inline bool task_multiplies(const Task *task) {
    return task->kind == TASK_MMA || task->kind == TASK_ISSUE;
}

static inline bool task_masks(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_COMPUTE && node_at(kernel, task->node)->kind == NODE_MASK;
}

static inline bool has_early_test(const Task *task) {
    return task->shortcuts.each_trip != NONE;
}

// Whether it runs on every role that needs it, not on one group.
static inline bool task_is_replicated(const Task *task) {
    return task->kind == TASK_SCALAR || task->kind == TASK_SEED;
}

#endif
