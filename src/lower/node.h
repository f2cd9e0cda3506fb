// Nodes: the operations of a lowered kernel, each on one window of a tile. node_kinds.def is their table.
#ifndef TWILL_LOWER_NODE_H
#define TWILL_LOWER_NODE_H

#include "ir/program.h"
#include "opt/pairs.h"
#include "opt/range.h"

DEFINE_ID(NodeId);
DEFINE_ID(BufferId);
DEFINE_ID(PhiId);
DEFINE_ID(ProductId);
DEFINE_ID(TransferId);

// A node is one operation on a window of `subtile_rows` rows, spread over a warp group as a wgmma accumulator
// is. What it varies with decides its layout: a tile, a value per row or per column, or a single one.
enum {
    VARIES_BY_ROW = 1,
    VARIES_BY_COL = 2,
    VARIES_BOTH = VARIES_BY_ROW | VARIES_BY_COL,
    VARIES_BY_DATA = 4, // it depends on a tile's contents, or is too expensive to compute twice
    DATA_TILE = VARIES_BOTH | VARIES_BY_DATA,
};

typedef enum NodeKind {
#define NODE_KIND(id, ...) NODE_##id,
#include "lower/node_kinds.def"
#undef NODE_KIND
} NodeKind;

typedef enum NodeTrait {
    RECOMPUTED = 1 << 0, // it costs nothing to keep, so each reader makes it again
    UNIQUE = 1 << 1,     // two equal nodes stay two
    IS_EFFECT = 1 << 2,  // it writes a buffer or a tensor, and gives no value
    READS_PHI = 1 << 3,
    MULTIPLIES = 1 << 4,
} NodeTrait;

typedef struct NodeKindInfo {
    const char *name;
    int traits;
} NodeKindInfo;

// The operands of each kind that has several.
enum { MMA_ADDEND, MMA_A };
// A mask may have a factor for what it keeps, which is 1 whenever MASK_KEEPS_ALL holds.
enum { MASK_KEPT, MASK_OTHER, MASK_KEEP, MASK_KEEPS_ALL, MASK_FACTOR };
enum { SHARE_VALUE, SHARE_ROW, SHARE_COL, SHARE_WHEN };

// The operands of an access. Threads use the first 1 + rank, which vary by row and column; or, if they move
// whole rows, those of each row's first element and where its columns end. TMA also has whether it can serve,
// how many rows lie before a written `end`, and the indices of the first element.
enum { ARG_INSIDE, ARG_INDEX };
#define ARG_COLUMN_END(rank) (ARG_INDEX + (rank))
#define ARG_TMA_USABLE(rank) (ARG_INDEX + (rank) + 1)
#define ARG_TMA_ROWS(rank) (ARG_INDEX + (rank) + 2)
#define ARG_TMA_INDEX(rank) (ARG_INDEX + (rank) + 3)
enum { MAX_NODE_ARGS = ARG_TMA_INDEX(MAX_RANK) + MAX_RANK + 1 };

typedef enum ReductionScope {
    SCOPE_THREAD, // a thread's own columns, which gives a partial result for each row
    SCOPE_ROW,    // the four partial results of a row
    SCOPE_WARP,   // a warp's rows
    SCOPE_PREFIX, // for each element, those of its row up to it
} ReductionScope;

// How a NODE_READ gets its elements.
typedef enum ReadMode {
    READ_SINGLE,
    READ_DOWN,       // singly, where the window's rows are the buffer's columns
    READ_PAIRS,      // neighbours in a row together
    READ_MATRIX,     // the whole window at once, from (`top`, `left`), with ldmatrix
    READ_TRANSPOSED, // the same, where the window's rows are the buffer's columns
    READ_TENSOR,     // the window from column `left` of tensor memory; zeros unless its one operand is true
} ReadMode;

typedef struct Node {
    NodeKind kind;
    Function function;
    Type type;
    int varies, width; // `width` counts columns, and is 0 unless it varies by column
    union {            // node_kinds.def says which
        int position;
        int limit;
        ReductionScope scope;
        PairColumn pair;
        LoopId loop;
        TensorId tensor;
        BufferId buffer;
        PhiId phi;
        ProductId product;
        TransferId transfer;
    };
    int distance, top, left;
    Element constant;
    RegionId region;
    int subtile; // 0 for a node that is recomputed wherever it is used
    int count;
    NodeId args[MAX_NODE_ARGS];
    // The rest is no part of its identity.
    ValueId value;        // the program's value that it was made for
    const char *suffix;   // what it is to that value; NULL if it is the value
    bool as_it_lies;      // a NODE_SHARE that writes its window as it is, from (`top`, `left`)
    RegionId earliest;    // the first region in which it could be computed
    int params[MAX_ARGS]; // of a NODE_APPLY: 1 + the param that each constant operand was written as; or 0
    ReadMode mode;
    Range range; // of an integer
    bool wraps;  // it is a sum, difference, product or negation of integers that may overflow
} Node;

const NodeKindInfo *node_kind_info(NodeKind kind);

// Whether its kind has any of the traits.
static inline bool node_has(const Node *node, int traits) {
    return node_kind_info(node->kind)->traits & traits;
}

static inline bool node_applies(const Node *node, Function function) {
    return node->kind == NODE_APPLY && node->function == function;
}

// Whether a NODE_MMA takes its A operand from registers.
static inline bool has_register_operand(const Node *mma) {
    return mma->count > MMA_A;
}

// Whether a NODE_READ gets one element at a time, or the whole window at once.
static inline bool reads_singly(const Node *read) {
    return read->mode == READ_SINGLE || read->mode == READ_DOWN;
}

static inline bool reads_matrix(const Node *read) {
    return read->mode == READ_MATRIX || read->mode == READ_TRANSPOSED;
}

// What a NODE_COL is in that column of its window.
static inline int spaced_column(const Node *node, int col) {
    return col + col / FOLD_COLS * node->distance;
}

static inline bool node_is_zero(const Node *node) {
    return node->kind == NODE_CONSTANT && node->constant.i == 0;
}

static inline bool node_is_true(const Node *node) {
    return node->kind == NODE_CONSTANT && node->constant.i != 0;
}

// Whether packing the node as `type` needs no conversion, as when an fp8 tile is transposed.
static inline bool only_moves_bytes(const Node *node, Type type) {
    return node->kind == NODE_READ && reads_singly(node) && node->type == type && type_bits(type) == 8;
}

static inline bool is_tensor_read(const Node *node) {
    return node->kind == NODE_READ && node->mode == READ_TENSOR;
}

// Whether a chip that pairs f32 arithmetic does so for this node's neighbouring columns.
static inline bool is_vectorisable(const Node *node) {
    return node->kind == NODE_APPLY && node->type == TYPE_F32 &&
           (node->varies & VARIES_BOTH) == VARIES_BOTH && function_has(node->function, VECTORISES);
}

#endif
