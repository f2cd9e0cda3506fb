// The IR: a program of typed tiles in SSA form. Its values lie in regions, which its loops arrange in a tree.
#ifndef TWILL_IR_PROGRAM_H
#define TWILL_IR_PROGRAM_H

#include "base/yaml.h"
#include "ir/function.h"
#include "ir/ids.h"
#include "ir/opcode.h"

enum { MAX_RANK = 8, MAX_PREV = 16, MAX_TILE_ELEMENTS = 1 << 20 };
enum {
    MAX_LOOP_DEPTH = 4,
    MAX_WRITTEN_LOOPS = 12,
    MAX_JOINING_LOOPS = 4, // that a split adds
    MAX_LOOPS = MAX_WRITTEN_LOOPS + MAX_JOINING_LOOPS
};

#define MAX_REGIONS (2 * MAX_LOOPS + 1)
enum { MAX_SCAN_COLS = 64, FOLD_COLS = 8 };
enum { WARP_ROWS = 16 }; // of a sub-tile, that one warp holds
enum { MAX_ARGS = 3, MAX_OPERANDS = MAX_ARGS + 2 * MAX_RANK };

// The operands of an IR_MMA.
enum { ARG_A, ARG_B, ARG_ADDEND };

// Long rows as a matrix. Each of so many `lines` of the tensor fills `rows` rows of the tile: each FOLD_COLS
// of their columns, row after row, are neighbours in the tensor. A taller tile repeats the lines.
typedef struct Fold {
    int lines, rows;
} Fold;

// A position in a tensor. Ends are i32 scalars, and so are the indices unless it gathers or scatters. Then
// they broadcast to the tile, and only the element's column is added to one, not its row.
typedef struct Access {
    TensorId tensor;
    bool gathers;
    Fold fold;      // zeros if it is not folded
    bool in_blocks; // it gathers only because it is a plain tile of a tensor in cuBLAS's blocked order
    ValueId index[MAX_RANK];
    ValueId end[MAX_RANK]; // or -1
} Access;

// One operation and its result. Values are sorted by region, and come after their operands. Every conversion
// is explicit. opcodes.def says which members each operation uses.
typedef struct Value {
    Opcode opcode;
    Type type;
    bool tile; // false for a scalar, which depends on no tile, and whose shape is 1 x 1
    int rows, cols;
    RegionId region;
    ValueId args[MAX_ARGS]; // NONE where unused
    union {
        int position;
        LoopId loop;
        CarryId carry;
    };
    int distance, top, left;
    Function function;
    Element constant;
    const Access *access;
    const char *name; // of the line that it is on
    bool named;       // it is that line's result
    Place place;
} Value;

// A name that `prev` reads, or that is used after its loop.
typedef struct Carry {
    const char *name;
    LoopId loop;
    ValueId value; // of this loop's own regions or an earlier one
    ValueId init;  // from before the loop; of the same type as `value`, and broadcasts to its shape
} Carry;

// A stretch of values with no loop in it. Regions are numbered in the order of the program's text.
typedef struct Region {
    LoopId parent;   // the innermost loop around it, or NONE
    LoopId previous; // the loop that ends just before it, or NONE
    LoopId next;     // the loop that starts just after it, or NONE
} Region;

// A loop's body is its regions from `first` to `last`, with an inner loop between each two of its own.
typedef struct Loop {
    const char *index;
    ValueId from, to; // i32 scalar values from before the loop
    Place place;
    RegionId before, first, last, after;
    bool once;   // it is the whole of a kernel that has no loop, and makes one trip
    bool aligns; // its strips start at multiples of 16 bytes, wherever their row does
    bool strips; // each trip of such loops touches only its own columns of a tensor that is updated in place
    bool shared; // its trips are split among the runs
    bool joins;  // each trip joins one more run of a split loop
} Loop;

typedef struct Tensor {
    const char *name;
    Place place;
    Type type;
    int rank;
    ValueId shape[MAX_RANK]; // i32 values over sizes alone; a negative one counts as 0
    // The dimensions along which a tile's rows and columns run, or -1; both are -1 without a `tile`.
    int row_dim, col_dim;
    int tile_rows, tile_cols;
    bool read, written;
    bool updated; // of a chain: it is read before any step has written it
    int leading;  // in a step of a chain: the dimensions that the step's `with` indexes
    VEC(double) example;
    // One run's last value of a carried name. Its indices are the work tile, the run, the row and the column.
    // It starts `offset` words into a record: the work tile's in the workspace, or the run's in a cluster.
    // A streamed loop has a record for each block, which stands in place of the work tile. The first run
    // skips its stores there.
    bool scratch;
    int offset;
} Tensor;

// A param that is a type.
typedef struct TypeParam {
    const char *name;
    Type type;
} TypeParam;

// What a carry is after two runs of trips, from their IR_LEFT and IR_RIGHT.
typedef struct Merge {
    CarryId carry;
    ValueId value;
} Merge;

// Who joins the runs of a split loop.
typedef enum Joiner {
    JOINER_LAST,    // the last to arrive, from the workspace. It alone goes on
    JOINER_ALL,     // all, from the workspace, once they have met. They share out what follows
    JOINER_CLUSTER, // the same, where they are a cluster and read each other's shared memory
    JOINER_STREAM,  // the first, from the workspace. A loop is cut only where an SM's share of all trips ends
} Joiner;

// What a block is told of its run of a streamed loop: which of the work tile's it is; if the first, how many
// there are; its first trip, and the trip after its last; and its block's record.
typedef enum RunFact { RUN_NUMBER, RUN_COUNT, RUN_BEGIN, RUN_END, RUN_RECORD, RUN_FACTS } RunFact;

extern const char *const RUN_FACT_NAMES[RUN_FACTS];

// Of a split loop's records: the words of a workspace before the first; the words that each keeps for its
// counters; and the multiple at which its tensors begin.
enum { WORKSPACE_HEAD_WORDS = 8, RECORD_COUNTER_WORDS = 24, RECORD_ALIGNMENT = 8 };

// A size or a scalar, with the value that `run` gives it.
typedef struct Argument {
    const char *name;
    Place place;
    Element value;
} Argument;

typedef struct GridIndex {
    const char *name;
    ValueId extent; // an i32 value over sizes alone; a negative one counts as 0
} GridIndex;

// The values of params[param] that tuning tries.
typedef struct Tuning {
    int param;
    Ints values;
} Tuning;

typedef struct Program {
    const char *name;
    Place place;
    VEC(Argument) params, sizes, scalars;
    VEC(TypeParam) types;
    VEC(Tensor) tensors; // scratch ones come last
    VEC(GridIndex) grid; // work tiles are numbered with the last index fastest
    VEC(Region) regions;
    VEC(Loop) loops;  // in the order in which they start
    LoopId pipelined; // the one that the solver schedules. It has no loop inside it
    VEC(Carry) carries;
    VEC(Value) values;
    VEC(Tuning) tunings;
    VEC(Merge) merges;
    int runs, record_words;        // of a program with a split loop; else 0
    Joiner joiner;                 // of those runs
    bool merged;                   // partial results are joined by a merge, among runs or among threads
    const struct Program *written; // as its file has it, if it was split or cut into strips; else NULL
    bool in_chain;                 // it is a step of one, which answers for what overlaps
    const struct Chain *chain;     // if it has only the arguments of that, and no loop; else NULL
    bool drops_trips;              // it may make more trips than its source, whose results it drops
    // Other forms of it that may be faster, or NULL.
    const struct Program *swapped;   // with every MMA's operands swapped
    const struct Program *in_step;   // in which neighbouring work tiles make the same trips
    const struct Program *in_pieces; // with its wide loads cut by columns
    const struct Program *source;    // that the optimiser made this one from, or NULL
} Program;

// The program before it was optimised. The predictions go by that one.
static inline const Program *program_source(const Program *program) {
    return program->source ? program->source : program;
}

// The program as its file has it, which the reference runs, whose tensors a caller gives, and whose work
// tiles the host plans.
static inline const Program *program_meaning(const Program *program) {
    return program->written ? program->written : program_source(program);
}

// Whether all the runs of a split loop wait for each other.
static inline bool joiner_meets(Joiner joiner) {
    return joiner == JOINER_ALL || joiner == JOINER_CLUSTER;
}

static inline bool runs_meet(const Program *program) {
    return joiner_meets(program->joiner);
}

static inline bool runs_stream(const Program *program) {
    return program->joiner == JOINER_STREAM;
}

// Whether its grid has one more index than its file, at the end: the run.
static inline bool grid_has_runs(const Program *program) {
    return program->runs && !runs_stream(program);
}

static inline const Value *program_value(const Program *program, ValueId value) {
    return &program->values.at[value];
}

// Whether its operation has any of the traits.
static inline bool value_has(const Value *value, int traits) {
    return opcode_has(value->opcode, traits);
}

static inline bool value_applies(const Value *value, Function function) {
    return value->opcode == IR_APPLY && value->function == function;
}

static inline const Tensor *accessed_tensor(const Program *program, const Value *access) {
    return &program->tensors.at[access->access->tensor];
}

static inline bool is_folded(const Value *value) {
    return value->access && value->access->fold.lines;
}

// Whether it loads a tensor that the program also writes.
static inline bool loads_in_place(const Program *program, const Value *value) {
    return value->opcode == IR_LOAD && accessed_tensor(program, value)->written;
}

// Whether it is a conversion that an MMA can do without. That takes an 8-bit integer as it lies in its
// tensor, and ignores the bits of an f32 that tf32 lacks.
static inline bool only_relabels(const Program *program, const Value *value) {
    if (!value_applies(value, FN_CONVERT))
        return false;
    return value->type == TYPE_TF32 ? program_value(program, value->args[0])->type == TYPE_F32
                                    : value->type == TYPE_I8 || value->type == TYPE_U8;
}

static inline bool is_matrix(const Value *value) {
    return value->rows > 1 && value->cols > 1;
}

// Lists its args and the indices of its access, and gives their count, which is at most MAX_OPERANDS.
int value_operands(const Program *program, const Value *value, ValueId *operands);

// Replaces each of those by its entry in `map`.
void value_map_operands(Arena *arena, const Program *program, Value *value, const ValueId *map);

// How many elements a load or a store covers along one dimension of its tensor.
int access_extent(const Program *program, const Value *value, int dim);

bool program_has_mma(const Program *program);

// Of each value, how often it is read on the way to a store or a loop's bound. A store counts as read once.
int *count_value_uses(Arena *arena, const Program *program);

// The first region in which a value could be computed if its operands were there.
RegionId value_first_region(const Program *program, const Value *value);

// How many loops enclose a region.
int region_level(const Program *program, RegionId region);

static inline const Loop *loop_at(const Program *program, LoopId loop) {
    return &program->loops.at[loop];
}

// The innermost loop around a region, or NONE.
static inline LoopId region_loop(const Program *program, RegionId region) {
    return program->regions.at[region].parent;
}

static inline LoopId loop_parent(const Program *program, LoopId loop) {
    return region_loop(program, loop_at(program, loop)->before);
}

static inline RegionId pipelined_body(const Program *program) {
    return loop_at(program, program->pipelined)->first;
}

static inline bool program_has_loop(const Program *program) {
    return !loop_at(program, program->pipelined)->once;
}

static inline bool loop_contains(const Loop *loop, RegionId region) {
    return region >= loop->first && region <= loop->last;
}

// The outermost loop that contains `inner` and not `outer`, or NONE.
LoopId loop_between(const Program *program, RegionId outer, RegionId inner);

// A guess at the work of a loop that holds no other, in elements.
double loop_work(const Program *program, const Loop *loop);

// Of the loops that hold no other, the one that seems to have the most work.
LoopId busiest_innermost_loop(const Program *program);

// The spine is the pipelined loop and those around it. These give the one that stands inside `level` others,
// and how many of them enclose a region.
LoopId spine_loop(const Program *program, int level);
int spine_level(const Program *program, RegionId region);

static inline int spine_depth(const Program *program) {
    return region_level(program, pipelined_body(program));
}

// Whether what is computed in one region can be read in another with no carry.
bool region_reaches(const Program *program, RegionId from, RegionId to);

#endif
