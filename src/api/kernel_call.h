// One call of a TwillKernel, as it is checked.
#ifndef TWILL_API_KERNEL_CALL_H
#define TWILL_API_KERNEL_CALL_H

#include "api/kernel.h"
#include "runtime/buffer.h"

typedef struct Call {
    Diag *diag;
    const TwillKernel *kernel;
    const TwillTensor *tensors;
    Program program; // with this call's sizes and scalars
    Array *arrays;   // their shapes, with no values
} Call;

// Finds the sizes and checks all shapes.
bool call_start(Diag *diag, const TwillKernel *kernel, const TwillCall *given, Call *call);

// Tensor `t` has its own type; or, if it `may_widen`, f32 for a narrower float.
bool call_check_type(const Call *call, int t, bool may_widen);

// Describes tensor `t` as it lies. It fails, into `diag`, if the kernel cannot take it so.
bool call_buffer(const Call *call, Diag *diag, int t, DeviceBuffer *buffer);

// No tensor that is written shares a byte with itself or another. Their types have been checked.
bool call_check_overlap(const Call *call);

// Copies of the tables that planning reads, which must be in host memory, go into the call's arrays.
bool call_read_tables(Call *call);

// Where a row of a tensor begins, in elements. Rows are numbered as if it were dense.
int64_t row_start(const int64_t *shape, const int64_t *strides, int rank, int64_t row);

#endif
