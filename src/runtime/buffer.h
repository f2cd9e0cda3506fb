// A tensor in device memory, with poison in its padding and in guard zones around it.
#ifndef TWILL_RUNTIME_BUFFER_H
#define TWILL_RUNTIME_BUFFER_H

#include "driver/driver.h"
#include "plan/placement.h"
#include "runtime/array.h"

typedef struct Spacing {
    int padding;  // elements added to every outer stride
    int offset;   // elements from an aligned address to the first one
    bool aligned; // outer strides are multiples of 16 bytes
    bool far;     // the outermost stride makes the tensor span over 4 GiB
} Spacing;

// A far buffer is touched only in `pieces`, one for each outermost index; any other is one piece.
typedef struct DeviceBuffer {
    const Array *array;
    int64_t strides[MAX_RANK]; // in elements
    int pieces;
    int64_t piece_bytes;
    DeviceAddress address; // of the first element
} DeviceBuffer;

View buffer_view(const DeviceBuffer *buffer);

// Allocates it for arrays of this shape.
bool buffer_create(Diag *diag, Driver *driver, const Array *array, Spacing spacing, DeviceBuffer *buffer);

// Writes the array and the poison. The device itself repeats the values of a dense array that has a period.
bool buffer_upload(Diag *diag, Driver *driver, const DeviceBuffer *buffer, const Array *array);

// Fills `result`, of the buffer's shape: at least its `wanted` elements, or all if that is NULL. Poison that
// has changed is STATUS_NO.
bool buffer_download(Diag *diag, Driver *driver, const DeviceBuffer *buffer, const Indices *wanted,
                     Array *result);

#endif
