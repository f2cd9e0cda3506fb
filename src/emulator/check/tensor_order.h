// A block's tensor memory, and the order of the accesses to it.
#ifndef TWILL_EMULATOR_CHECK_TENSOR_ORDER_H
#define TWILL_EMULATOR_CHECK_TENSOR_ORDER_H

#include "emulator/check/check.h"

// Every instruction touches whole bands of 16 lanes. Columns are allocated in units of 32.
enum {
    TENSOR_LANES = 128,
    TENSOR_COLUMNS = 512,
    BAND_LANES = 16,
    TENSOR_BANDS = TENSOR_LANES / BAND_LANES,
    UNIT_COLUMNS = 32,
    TENSOR_UNITS = TENSOR_COLUMNS / UNIT_COLUMNS,
};

typedef enum TensorUse {
    TENSOR_NONE,
    TENSOR_LOAD,
    TENSOR_STORE,
    TENSOR_OPERAND,
    TENSOR_PRODUCT,
    TENSOR_COPY,
    TENSOR_FREE
} TensorUse;

// The `time`th access of the TensorStream that has `agent`.
typedef struct TensorAccess {
    TensorUse use;
    int agent, warp, at;
    Lanes lanes;
    uint32_t time;
    uint32_t accumulator, shape; // of a product: the address of D; M, N and the kind
} TensorAccess;

// One band of one column.
typedef struct TensorCell {
    TensorAccess write;
    VEC(TensorAccess) reads;
} TensorCell;

// The last allocation that held a unit.
typedef struct TensorAllocation {
    bool live;
    int first, columns;
    int named_from; // the columns that the block held before it
    int warp, at;
    uint32_t time;
} TensorAllocation;

typedef struct TensorMemory {
    uint32_t words[TENSOR_COLUMNS][TENSOR_LANES];
    TensorCell (*cells)[TENSOR_COLUMNS]; // by band; NULL without checks
    TensorAllocation units[TENSOR_UNITS];
    int last_columns; // of its last allocation
    bool relinquished;
} TensorMemory;

typedef struct TensorRegion {
    Block *block;
    int band, column, columns;
} TensorRegion;

TensorMemory *tensor_memory_of(Block *block);

// The current instruction's access, as the next of `stream`.
TensorAccess tensor_issue(Warp *warp, Lanes lanes, TensorStream *stream, TensorUse use);
void tensor_start_stream(Launch *launch, TensorStream *stream);
// Checks that the region is allocated, written if it is `read`, and free of races; then records the access.
void tensor_access(Warp *warp, const TensorAccess *access, TensorRegion region, bool read);

void tensor_fence_before(Warp *warp, Lanes lanes);
void tensor_fence_after(Warp *warp, Lanes lanes);

#endif
