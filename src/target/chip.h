// A chip is a folder that fills in this table. No other file asks which chip it is compiling for: it reads a
// property here, or calls a function. The functions stand in the order in which they are called, and those
// marked optional may be NULL.
#ifndef TWILL_TARGET_CHIP_H
#define TWILL_TARGET_CHIP_H

#include "base/diag.h"
#include "graph/graph.h"

struct Emitter;
struct Kernel;
struct Lowering;
struct Offers;
struct Plan;
struct Planner;
struct Step;
struct Target;
struct Task;
struct Window;

// Where the driver puts a launch's figures in bank 0 of constant memory, in bytes. Extents take three words.
typedef struct ConstantBank {
    int block, grid, cluster, cluster_inverse, clusters;
    int cluster_blocks, clustered, stack, parameters;
} ConstantBank;

typedef struct Chip {
    const char *name;         // as a machine file's `target` has it
    const char *machine;      // the built-in one
    const char *arch;         // as NVRTC has it
    int capability;           // the compute capability, times ten
    const char *mma;          // the instruction's name
    int most_rows;            // of an MMA, and so of a sub-tile
    int probe_cols;           // of the MMA that calibration times
    int tensor_columns;       // of tensor memory; 0 if there is none
    int extremum_operands;    // of one minimum or maximum
    int beside_accumulators;  // registers that the assembler wants beside those of the MMAs in flight
    bool transposes_bytes;    // an 8-bit operand may have K run down its rows
    bool truncates_byte_sums; // an MMA of 8-bit operands accumulates with far fewer bits than an f32 has
    bool pairs_floats;        // one instruction can add or multiply two f32
    bool has_launch_control;  // a block can cancel the launch of another, and take its work
    int descriptor_version;   // a field of every matrix descriptor
    ConstantBank constant_bank;
    const char *const *(*wrapper_files)(const struct Kernel *kernel); // its own .cuh files, up to a NULL

    // Optional: reads what only this chip's machine files have.
    bool (*read_machine)(Diag *diag, struct Target *target);

    // Lowering; see lower/lowering.h.
    bool (*offer_splits)(struct Offers *offers);
    void (*place_values)(struct Lowering *l); // optional: once values have layouts
    int (*lower_mma)(struct Lowering *l, int value, struct Window window);
    // Optional: a `prev` or a `last` of what the chip keeps outside registers; NONE for any other.
    int (*lower_carried)(struct Lowering *l, int value, struct Window window);
    bool (*lower_pending)(struct Lowering *l); // optional: what those asked for. True if it made any node
    bool (*alias_buffers)(struct Lowering *l); // optional: false if the split is of no use
    // Optional: lets two blocks multiply as one, if it can. `depends` says which values differ between them.
    bool (*pair_blocks)(struct Lowering *l, const bool *depends);
    void (*refine_tasks)(struct Lowering *l);
    void (*add_graph_rings)(struct Lowering *l); // optional: beside those in shared memory
    Op (*mma_op)(const struct Lowering *l, struct Task *task);
    void (*connect_task)(struct Lowering *l, int task); // the edges that its MMAs need
    bool (*fit_machine)(struct Lowering *l);            // false if the kernel breaks one of the chip's limits

    // Planning; see plan/planner.h. All are optional.
    void (*add_rings)(struct Planner *p);               // beside those in shared memory
    void (*order_mmas)(struct Planner *p);              // between groups
    void (*batch_mmas)(struct Planner *p, int role);    // within one
    void (*allocate)(struct Planner *p);                // the slots of its own rings
    int (*place_shared)(struct Planner *p, int offset); // puts its own data there, and gives the end
    void (*count_arrivals)(struct Planner *p);          // those that its pairs and its tensor memory add
    bool (*check_plan)(Diag *diag, const struct Plan *plan);

    // Printing; see codegen/emitter.h. Those that its plans never need may be NULL.
    void (*emit_macros)(struct Emitter *e);
    void (*emit_wrappers)(struct Emitter *e); // that depend on the kernel
    void (*emit_members)(struct Emitter *e);  // what place_shared put there
    void (*emit_ring)(struct Emitter *e, int ring);
    void (*emit_setup)(struct Emitter *e); // up to the sync that follows the barriers' init
    void (*emit_mma)(struct Emitter *e);
    void (*emit_mma_wait)(struct Emitter *e, const struct Step *step);
    void (*emit_commit)(struct Emitter *e, const struct Step *step, const char *use);
    void (*emit_read)(struct Emitter *e, int node); // of a buffer that is not in shared memory
    void (*emit_write)(struct Emitter *e);
    void (*emit_teardown)(struct Emitter *e); // of each role
} Chip;

extern const Chip *const CHIPS[]; // the oldest first, up to a NULL

#endif
