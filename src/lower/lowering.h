// What the passes of the lowering share. lower.c lists them in order.
#ifndef TWILL_LOWER_LOWERING_H
#define TWILL_LOWER_LOWERING_H

#include "base/integer.h"
#include "lower/lower.h"
#include "opt/lazy.h"

// Where a value lives in registers: the tile, or its transpose, is cut into `subtile_rows` rows by `strips`
// strips. A value with one column is repeated in each strip. A value with no layout (`strips` is 0)
// depends only on shared memory and indices, and is computed wherever it is wanted.
typedef struct RegisterLayout {
    bool transposed;
    int strips;
} RegisterLayout;

// `subtile_rows` rows of a value, or of its transpose. Elements outside the value may hold anything.
typedef struct Window {
    bool transposed;
    bool one_row, one_col; // every row is row `top`; every column is column `left`
    int top, left, width;
    int subtile, strip; // the sub-tile that wants it
} Window;

typedef struct Memo {
    Window window;
    NodeId node;
} Memo;

// How a tile that the loop computes reaches its readers. One that is parked may cross to another group.
typedef enum Residence { KEPT, PARKED, RECOMPUTED_BY_READERS } Residence;

// What is known of one of the program's values.
typedef struct ValueInfo {
    bool live;
    bool loaded; // it depends on a loaded or carried tile
    int uses;
    int terms;        // of it as an expression that the loader can evaluate for one element; 0 if it is none
    bool direct;      // it is a load that each reader's threads make for themselves
    bool joins_loads; // it is a concatenation of loads, which all land in one buffer
    RegisterLayout layout;
    RegisterLayout source; // of a reduction or a store: how its operand is cut
    bool replicated;       // it reduces a short vector, which each sub-tile that wants it does for itself
    bool partial;          // it is kept as each thread's share of a sum
    BufferId fetched;      // the buffer of a load, or of a reduction's partial results; or NONE
    VEC(Memo) computed;
    Ints results;          // of an MMA in tensor memory: each sub-tile's buffer, or NONE
    CarryId resident;      // of one that stays there from trip to trip: its carry; else NONE
    BufferId shared[2][2]; // buffers with its value: [as a whole matrix][transposed]
    BufferId atoms;        // a buffer with it as an MMA's scales
    BufferId permuted;     // a buffer with its transpose, for an MMA whose 8-bit A is in registers
    BufferId tails[2];     // buffers with an MMA's last step of it, padded with zeros: [transposed]
} ValueInfo;

typedef struct CarryInfo {
    RegisterLayout layout;
    bool partial;
    Ints phis; // of each sub-tile, or NONE
} CarryInfo;

// A buffer's layout is settled once all its readers are known.
typedef struct BufferExtent {
    int rows, cols;               // that hold the value
    int needed_rows, needed_cols; // that an MMA reads
    int pitch_limit;
    bool plain;
    Fold fold;
} BufferExtent;

// For whom nodes are being made.
typedef struct Context {
    ValueId value;
    RegionId region;
    int subtile;
} Context;

// The cycles that a group waits for each issue slot, and for each cycle of shared memory's port.
typedef struct Waits {
    double issue, shared;
    double loader; // the same for an issue slot of the loader
    double mma;    // and for a cycle of the port that an MMA needs
} Waits;

typedef struct Lowering {
    Arena *arena;
    Diag *diag;
    const Program *program;
    const Split *split;
    Kernel *kernel;
    ValueInfo *info;
    CarryInfo *carries;
    VEC(BufferExtent) extents; // of each buffer
    Context context;
    Ints buckets;                         // a hash table of the nodes
    NodeId trips[MAX_LOOPS];              // nodes
    Ints effects;                         // fetches, shares and stores
    int *uses;                            // of each node: its live readers
    bool *carried;                        // of each node: it is a phi's value
    NodeId *chain;                        // of each node: the node whose registers it overwrites, or NONE
    NodeId *owner;                        // of each node: itself if it is a task's result; NONE if it is dead
    VEC(Edge) register_order, tmem_order; // between tasks: of registers; of tensor memory
    Waits waits;
    LazyMaximum lazy;
} Lowering;

static inline const Value *value_at(const Lowering *l, ValueId value) {
    return &l->program->values.at[value];
}

static inline Task *task_at(const Lowering *l, TaskId task) {
    return &l->kernel->tasks.at[task];
}

static inline Op *op_of(const Lowering *l, TaskId task) {
    return &l->kernel->graph.ops.at[task_at(l, task)->op];
}

static inline int frame_rows(const Value *value, bool transposed) {
    return transposed ? value->cols : value->rows;
}

static inline int frame_cols(const Value *value, bool transposed) {
    return transposed ? value->rows : value->cols;
}

// Keeps a computed A operand where the chip's MMA reads it. Gives the buffer, or NONE and a node in
// `registers`.
typedef BufferId PlaceOperand(Lowering *l, ValueId a, Window window, NodeId *registers);

// decide.c: what the lowering leaves to the search. Each gives the index of the option that the split has
// picked.
int decide(const Lowering *l, const char *name, const char *const *options); // which end with NULL
Residence value_residence(const Lowering *l, ValueId value);
void print_choices(Text *out, const Lowering *l);

// roll.c
void find_passes(Lowering *l);

// analyse.c: liveness, and what the chip cannot do.
bool analyse(Lowering *l);

// layout.c: layouts, partial sums and sub-tiles.
void assign_layouts(Lowering *l);
RegisterLayout default_layout(const Lowering *l, const Value *value, bool transposed);
int subtile_count(const Lowering *l, const Value *value, RegisterLayout layout);
Window subtile_window(const Lowering *l, const Value *value, RegisterLayout layout, int subtile);
bool prev_reads_ring(const Lowering *l, const Value *value);

// node.c: nodes, made once each and folded where they can be.
NodeId node_make(Lowering *l, Node node);
NodeId node_int(Lowering *l, int value);
NodeId node_float(Lowering *l, float value);
Range signed_range(const Lowering *l, NodeId node); // of an integer node, with both ends an i32
NodeId node_top(Lowering *l, int top, int rows);
NodeId node_row(Lowering *l);
NodeId node_row_below(Lowering *l, int rows); // of a copy loop
NodeId node_row_from(Lowering *l, int top);
NodeId node_row_within(Lowering *l, int top, int rows); // the same, where the tile has `rows` rows
NodeId node_col(Lowering *l, int width);
NodeId node_apply(Lowering *l, Function function, Type type, NodeId a, NodeId b, NodeId c);
NodeId node_unary(Lowering *l, Function function, NodeId a);
NodeId node_binary(Lowering *l, Function function, NodeId a, NodeId b);
NodeId node_where(Lowering *l, NodeId condition, NodeId a, NodeId b);
NodeId node_offset(Lowering *l, NodeId node, int by);
NodeId node_copy(Lowering *l, NodeId node, int varies, int width, const char *suffix);
bool node_is_recomputed(const Kernel *kernel, const Node *node);

// window.c: any window of any value.
Context enter(Lowering *l, ValueId value, int subtile);
NodeId scalar_node(Lowering *l, ValueId value);
NodeId window_node(Lowering *l, ValueId value, Window window);
NodeId subtile_node(Lowering *l, ValueId value, int subtile);
NodeId partial_node(Lowering *l, ValueId value, int subtile);
bool in_own_registers(const Lowering *l, ValueId value, Window window);
Window window_clipped(const Value *value, Window window);
ValueId view_step(const Lowering *l, ValueId value, Window *window, int rows, int cols);
NodeId window_row(Lowering *l, Window window);
NodeId window_row_of(Lowering *l, const Value *value, Window window);
NodeId window_col(Lowering *l, Window window);

// elementwise.c
NodeId elementwise_node(Lowering *l, ValueId value, Window window);
NodeId mask_node(Lowering *l, NodeId condition, NodeId a, NodeId b, int width); // where(condition, a, b)
NodeId combining_mask(Lowering *l, Function function, NodeId a, NodeId b, int width); // or NONE

// reduce.c
NodeId reduce_node(Lowering *l, ValueId value, Window window);
NodeId warp_total_node(Lowering *l, ValueId value, Window window);
NodeId scan_node(Lowering *l, ValueId value, Window window);
NodeId row_total(Lowering *l, Function function, NodeId partial);

// carry.c
NodeId carried_node(Lowering *l, ValueId value, Window window);
void fill_phis(Lowering *l);

// product.c
const char *mma_choice(const Lowering *l, const Value *product, const char *part); // its name
Product product_steps(Lowering *l, ValueId value, Window window, NodeId *register_a, PlaceOperand *place_a);

Operand loaded_operand(Lowering *l, ValueId load, int top, int rows,
                       int k); // one step of it, with K along its rows

// pad.c: an MMA's last step, where K is no whole number of steps.
bool load_ends_in_zeros(Lowering *l, ValueId load, bool transposed);
BufferId padded_tail(Lowering *l, ValueId value, bool transposed, int left, int step);

// buffer.c: tiles in shared memory.
BufferId buffer_add(Lowering *l, ValueId value, const char *name, Type type, int rows, int cols, bool plain);
void fold_buffer(Lowering *l, BufferId buffer, Fold fold);
NodeId buffer_read(Lowering *l, BufferId buffer, NodeId row, NodeId col, int distance);
void buffer_write(Lowering *l, BufferId buffer, NodeId node, NodeId row, NodeId col, NodeId when, int width);
BufferId shared_matrix(Lowering *l, ValueId value, bool transposed);
BufferId permuted_transpose(Lowering *l, ValueId load);
NodeId shared_window(Lowering *l, ValueId value, Window window);
void settle_layouts(Lowering *l);

// element.c: single elements of tiles and tensors.
NodeId index_element(Lowering *l, ValueId value, NodeId row, NodeId col); // for the loader
void address_element(Lowering *l, const Value *value, const NodeId *indices, NodeId row, NodeId col,
                     NodeId when, Node *node);
NodeId direct_node(Lowering *l, ValueId v, Window window);
NodeId pick_node(Lowering *l, ValueId v, Window window);

// update.c: tensors that are both loaded and stored.
void order_update(Lowering *l, const Value *store, Transfer *transfer);

// access.c: tiles on their way to and from global memory.
void lower_fetch(Lowering *l, ValueId v, Transfer transfer);
void lower_stores(Lowering *l);       // store_order.c
void keep_fetches_apart(Lowering *l); // once the layouts are settled
void lower_store(Lowering *l, ValueId value);
NodeId arrival_node(Lowering *l, ValueId value);

// fetch.c: loads of tiles.
void find_joined_loads(Lowering *l);
bool is_fetched_whole(const Lowering *l, ValueId value); // a load, or such a concatenation
BufferId fetched_buffer(Lowering *l, ValueId value);
NodeId load_node(Lowering *l, ValueId value, Window window);
NodeId fetched_window(Lowering *l, ValueId value, Window window, int distance);

// fuse.c, task.c: nodes into tasks.
void fuse(Lowering *l);
bool make_tasks(Lowering *l);
VariableId add_saved_copy(Lowering *l, VariableId original);

// mask.c
void find_mask_tests(Lowering *l);

// rescale.c
void choose_lazy_maximum(Lowering *l);
NodeId lagging_maximum(Lowering *l, Window window);
void find_rescales(Lowering *l);

// reuse.c
void find_reuse(Lowering *l);

// cost.c
enum { SLOT_CYCLES = 40 }; // of a warp, by its stall counts, to find a ring's slot and phase
Op task_op(const Lowering *l, Task *task);
Op tensor_core_op(const Lowering *l, Task *task,
                  int shared_rows);                     // which it reads from shared memory in each step
int ring_count(const Kernel *kernel, const Task *task); // that it reads, of its own region
int issue_delay(const Kernel *kernel, const Task *mma);

// scalars.c
void charge_scalars(Lowering *l, RegionId body); // of an innermost loop

// crossing.c
bool may_cross(const Kernel *kernel, const Task *reader, const Input *input);
// Whether the input stays in its writer's registers, so that the two tasks share a group.
bool ties_to_writer(const Kernel *kernel, const Task *reader, const Input *input);
bool suits_helper(const Kernel *kernel, const Task *task);
void foresee_groups(Lowering *l);

// contention.c
void estimate_contention(Lowering *l);

// sequential.c
void time_sequential_loops(Lowering *l);

// overwrite.c: the order edges that let one set of registers serve every trip, between tasks.
void order_overwrites(Lowering *l);
bool task_precedes(const Lowering *l, TaskId from, TaskId to); // within one trip
bool may_replace(const Kernel *kernel, const Task *reader, const Input *input);

// depend.c, tie.c, capacity.c: the graph.
void make_graph(Lowering *l);
void connect_tasks(Lowering *l, TaskId from, TaskId to, Edge edge); // two tasks
int add_ring(Lowering *l, const char *name, int bytes, bool crossing_only);
void tie_tasks(Lowering *l);
bool fit_machine(Lowering *l);

// pressure.c
void allow_for_assembler(Lowering *l);

// print.c: what the passes leave, for --dump.
void print_layouts(Text *out, const Lowering *l);
void print_nodes(Text *out, const Lowering *l);
void print_tasks(Text *out, const Lowering *l);

// verify.c: what is wrong with the kernel so far, or NULL.
const char *kernel_fault(Arena *arena, const Kernel *kernel);

#endif
