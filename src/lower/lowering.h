// What the passes of the lowering share. lower.c lists them in order.
#ifndef TWILL_LOWER_LOWERING_H
#define TWILL_LOWER_LOWERING_H

#include "base/integer.h"
#include "lower/lower.h"

// Where a value lives in registers: the tile, or its transpose, is cut into `part_rows` rows by `col_parts`
// pieces. A value with one column is repeated in each piece. A value with no home (`col_parts` is 0)
// depends only on shared memory and indices, and is computed wherever it is wanted.
typedef struct Home {
    bool transposed;
    int col_parts;
} Home;

// `part_rows` rows of a value, or of its transpose. Elements outside the value may hold anything.
typedef struct Window {
    bool transposed;
    bool one_row, one_col; // every row is row `top`; every column is column `left`
    int top, left, width;
    int part, col_part; // the sub-tile that wants it
} Window;

typedef struct Memo {
    Window window;
    int node;
} Memo;

// What is known of one of the program's values.
typedef struct Facts {
    bool live;
    bool loaded; // it depends on a loaded or carried tile
    int uses;
    int region; // after hoisting
    Home home;
    Home source;  // of a reduction or a store: how its operand is cut
    bool partial; // it is kept as each thread's share of a sum
    int fetched;  // the buffer of a load, or of a reduction's partial results; or NONE
    VEC(Memo) computed;
    Ints results;     // of an MMA in tensor memory: each sub-tile's buffer, or NONE
    int resident;     // of one that stays there from trip to trip: its carry; else NONE
    int shared[2][2]; // buffers with its value: [as a whole matrix][transposed]
    int tails[2];     // buffers with an MMA's last step of it, padded with zeros: [transposed]
} Facts;

typedef struct CarryFacts {
    Home home;
    bool partial;
    Ints cells; // of each sub-tile, or NONE
} CarryFacts;

// A buffer's layout is settled once all its readers are known.
typedef struct Extent {
    int rows, cols;               // that hold the value
    int needed_rows, needed_cols; // that an MMA reads
    int pitch_limit;
    bool plain;
} Extent;

// For whom nodes are being made.
typedef struct Context {
    int value, region, part;
} Context;

typedef struct Lowering {
    Arena *arena;
    Diag *diag;
    const Program *program;
    const Split *split;
    Kernel *kernel;
    Facts *facts;
    CarryFacts *carries;
    VEC(Extent) extents; // of each buffer
    Context context;
    Ints buckets;                    // a hash table of the nodes
    int trips[MAX_LOOPS];            // nodes
    Ints effects;                    // fetches, shares and stores
    int *uses;                       // of each node: its live readers
    bool *carried;                   // of each node: it is a cell's value
    int *chain;                      // of each node: the node whose registers it overwrites, or NONE
    int *owner;                      // of each node: itself if it is a task's result; NONE if it is dead
    VEC(Edge) overwrites, handovers; // between tasks: of registers; of tensor memory
} Lowering;

static inline const Value *value_at(const Lowering *l, int value) {
    return &l->program->values.at[value];
}

static inline Task *task_at(const Lowering *l, int task) {
    return &l->kernel->tasks.at[task];
}

static inline Op *op_of(const Lowering *l, int task) {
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

// analyse.c: liveness, hoisting, and what the chip cannot do.
bool analyse(Lowering *l);

// home.c: homes, partial sums and sub-tiles.
void find_homes(Lowering *l);
Home default_home(const Lowering *l, const Value *value, bool transposed);
int part_count(const Lowering *l, const Value *value, Home home);
Window part_window(const Lowering *l, const Value *value, Home home, int part);
bool prev_reads_ring(const Lowering *l, const Value *value);

// node.c: nodes, made once each and folded where they can be.
int node_make(Lowering *l, Node node);
int node_int(Lowering *l, int value);
int node_float(Lowering *l, float value);
Range signed_range(const Lowering *l, int node); // of an integer node, with both ends an i32
int node_top(Lowering *l, int top, int rows);
int node_row(Lowering *l);
int node_row_below(Lowering *l, int rows); // of a copy loop
int node_row_from(Lowering *l, int top);
int node_row_within(Lowering *l, int top, int rows); // the same, where the tile has `rows` rows
int node_col(Lowering *l, int width);
int node_apply(Lowering *l, Function function, Type type, int a, int b, int c);
int node_unary(Lowering *l, Function function, int a);
int node_binary(Lowering *l, Function function, int a, int b);
int node_where(Lowering *l, int condition, int a, int b);
int node_offset(Lowering *l, int node, int by);
int node_copy(Lowering *l, int node, int varies, int width, const char *suffix);
bool node_is_recomputed(const Kernel *kernel, const Node *node);

// window.c: any window of any value.
Context enter(Lowering *l, int value, int part);
int scalar_node(Lowering *l, int value);
int window_node(Lowering *l, int value, Window window);
int part_node(Lowering *l, int value, int part);
int partial_node(Lowering *l, int value, int part);
bool in_own_registers(const Lowering *l, int value, Window window);
Window window_clipped(const Value *value, Window window);
int view_step(const Lowering *l, int value, Window *window, int rows, int cols);
int window_row(Lowering *l, Window window);
int window_row_of(Lowering *l, const Value *value, Window window);
int window_col(Lowering *l, Window window);

// elementwise.c
int elementwise_node(Lowering *l, int value, Window window);
int mask_node(Lowering *l, int condition, int a, int b, int width); // where(condition, a, b)

// reduce.c
int reduce_node(Lowering *l, int value, Window window);
int row_total(Lowering *l, Function function, int partial);

// carry.c
int carried_node(Lowering *l, int value, Window window);
void fill_cells(Lowering *l);

// product.c
Product product_steps(Lowering *l, int value, Window window, int *register_a, PlaceOperand *place_a);

// pad.c: an MMA's last step, where K is no whole number of steps.
bool load_ends_in_zeros(Lowering *l, int load, bool transposed);
int padded_tail(Lowering *l, int value, bool transposed, int left, int step);

// buffer.c: tiles in shared memory.
int buffer_add(Lowering *l, int value, const char *name, Type type, int rows, int cols, bool plain);
int buffer_read(Lowering *l, int buffer, int row, int col, int distance);
void buffer_write(Lowering *l, int buffer, int node, int row, int col, int when, int width);
int shared_matrix(Lowering *l, int value, bool transposed);
int shared_window(Lowering *l, int value, Window window);
void settle_layouts(Lowering *l);

// access.c: global memory.
int element_node(Lowering *l, int value);
int fetched_buffer(Lowering *l, int value);
int fetched_window(Lowering *l, int value, Window window, int distance);
void lower_store(Lowering *l, int value);

// fuse.c, task.c: nodes into tasks.
void fuse(Lowering *l);
void make_tasks(Lowering *l);
int add_keeper(Lowering *l, int original);

// mask.c
void find_mask_tests(Lowering *l);

// reuse.c
void find_reuse(Lowering *l);

// cost.c
Op task_op(const Lowering *l, Task *task);
Op tensor_core_op(const Lowering *l, Task *task,
                  int shared_rows); // which it reads from shared memory in each step
int issue_delay(const Kernel *kernel, const Task *mma);

// overwrite.c: the order edges that let one set of registers serve every trip, between tasks.
void order_overwrites(Lowering *l);
bool task_precedes(const Lowering *l, int from, int to); // within one trip
bool may_replace(const Kernel *kernel, const Task *reader, const Input *input);

// depend.c, tie.c, capacity.c: the graph.
void make_graph(Lowering *l);
void connect_tasks(Lowering *l, int from, int to, Edge edge); // two tasks
int add_ring(Lowering *l, const char *name, int bytes, bool crossing_only);
bool may_cross(const Kernel *kernel, const Task *reader, const Input *input);
void tie_tasks(Lowering *l);
bool fit_machine(Lowering *l);
int register_limit(const Kernel *kernel, int groups); // of a thread, with that many compute groups

// print.c: what the passes leave, for --dump.
void print_layouts(Text *out, const Lowering *l);
void print_nodes(Text *out, const Lowering *l);
void print_tasks(Text *out, const Lowering *l);

// verify.c: what is wrong with the kernel so far, or NULL.
const char *kernel_fault(Arena *arena, const Kernel *kernel);

#endif
