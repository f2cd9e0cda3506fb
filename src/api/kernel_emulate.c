// Runs a TwillKernel in the emulator. Its copies of the caller's tensors keep their strides and their
// alignment, where it can take those.
#include "api/kernel_call.h"

#include "base/integer.h"
#include "runtime/execute.h"
#include "runtime/steps.h"
#include "runtime/workspace.h"

#include <math.h>
#include <string.h>

typedef enum Direction { TO_DEVICE, TO_HOST } Direction;

// Both the host and the device are little-endian.
static void copy_row(Direction direction, Type type, const TwillTensor *tensor, int64_t row,
                     unsigned char *device) {
    bool wide = type != TYPE_F32 && !strcmp(tensor->type, type_name(TYPE_F32));
    int unit = unit_bytes(type), host_unit = wide ? (int)sizeof(float) : unit, last = tensor->rank - 1;
    int64_t start = row_start(tensor->shape, tensor->strides, tensor->rank, row);
    int64_t together = !wide && tensor->strides[last] == 1 ? tensor->shape[last] : 1; // elements in one copy
    for (int64_t i = 0; i < tensor->shape[last]; i += together, device += together * unit) {
        char *host = (char *)tensor->data + (start + i * tensor->strides[last]) * host_unit;
        Element element = {0};
        if (!wide) {
            memcpy(direction == TO_DEVICE ? (void *)device : host,
                   direction == TO_DEVICE ? (void *)host : device, (size_t)(together * unit));
        } else if (direction == TO_DEVICE) {
            memcpy(&element, host, (size_t)host_unit);
            element.i = (int32_t)float_encode(type, element.f);
            memcpy(device, &element, (size_t)unit);
        } else {
            memcpy(&element, device, (size_t)unit);
            element.f = float_decode(type, (uint32_t)element.i);
            memcpy(host, &element, (size_t)host_unit);
        }
    }
}

// Row by row, since what lies between the rows may be another tensor's.
static bool copy(Direction direction, Diag *diag, Driver *driver, const TwillTensor *tensor,
                 const DeviceBuffer *buffer) {
    const Array *array = buffer->array;
    int width = array->shape[array->rank - 1], bits = type_bits(array->type);
    size_t size = array->count ? (size_t)width * (size_t)bits / 8 : 0;
    unsigned char *bytes = NEW(diag->arena, unsigned char, size);
    for (int64_t row = 0; row * width < array->count; row++) {
        DeviceAddress at = buffer->address +
                           (uint64_t)(row_start(tensor->shape, buffer->strides, array->rank, row) * bits / 8);
        if (direction == TO_HOST && !driver->download(driver, diag, bytes, at, size))
            return false;
        copy_row(direction, array->type, tensor, row, bytes);
        if (direction == TO_DEVICE && !driver->upload(driver, diag, at, bytes, size))
            return false;
    }
    return true;
}

// Dense, but for rows of whole multiples of 16 bytes.
static void repack(const Array *array, DeviceBuffer *buffer) {
    *buffer = (DeviceBuffer){.array = array};
    int64_t stride = 1;
    for (int dim = array->rank - 1; dim >= 0; dim--) {
        buffer->strides[dim] = stride;
        stride = round_up(stride * array->shape[dim], 128 / type_bits(array->type));
    }
}

static bool place(const Call *call, Driver *driver, int t, bool may_repack, DeviceBuffer *buffer) {
    const Array *array = &call->arrays[t];
    Diag ignored = {.arena = call->diag->arena};
    if (!call_check_type(call, t, may_repack))
        return false;
    if (array->count > MAX_RUN_ELEMENTS)
        return diag_fail(call->diag, STATUS_BAD_INPUT,
                         "'%s' is %s, and the emulator takes at most %d elements in a tensor", array->name,
                         shape_text(call->diag->arena, array->shape, array->rank), MAX_RUN_ELEMENTS);
    if (!call_buffer(call, may_repack ? &ignored : call->diag, t, buffer)) {
        if (!may_repack)
            return false;
        repack(array, buffer);
    }
    double span = 1;
    for (int dim = 0; dim < array->rank; dim++)
        span += (array->shape[dim] - 1.0) * (double)buffer->strides[dim];
    double bytes = array->count ? span * type_bits(array->type) / 8 : 0;
    size_t offset = buffer->address % (unsigned)call->kernel->signature.tensors[t].alignment;
    if (!driver->allocate(driver, call->diag, array->name, (size_t)fmin(bytes, 0x1p62) + offset,
                          &buffer->address))
        return false;
    buffer->address += offset;
    return copy(TO_DEVICE, call->diag, driver, &call->tensors[t], buffer);
}

static bool place_workspace(Call *call, Driver *driver, DeviceAddress *address) {
    Diag *diag = call->diag;
    Workspace workspace;
    return call_read_tables(call) &&
           workspace_make(diag, &call->program, call->kernel->launch, call->arrays, driver->sm_count,
                          &workspace) &&
           workspace_place(diag, driver, &workspace, 0, address);
}

static bool emulate_on(Driver *driver, TwillKernel *kernel, Call *call, bool may_repack) {
    Diag *diag = call->diag;
    int count = call->program.tensors.count;
    DeviceBuffer *buffers = NEW(diag->arena, DeviceBuffer, count);
    for (int t = 0; t < count; t++)
        if (!place(call, driver, t, may_repack, &buffers[t]))
            return false;
    if (!call_check_overlap(call))
        return false;
    DeviceAddress workspace = 0;
    const DeviceBuffer *all = place_workspace(call, driver, &workspace)
                                  ? with_scratch(diag, &call->program, buffers, workspace)
                                  : NULL;
    const KernelImage *image = all ? kernel_image(diag, kernel, entry_for(kernel->launch, all)) : NULL;
    KernelLaunch launch;
    bool done = image &&
                execute_prepare(diag, driver, &call->program, kernel->launch, all, workspace,
                                driver->sm_count, &launch) &&
                (!launch.grid[0] || driver->launch(driver, diag, image, &launch));
    for (int t = 0; done && t < count; t++)
        done = !call->program.tensors.at[t].written ||
               copy(TO_HOST, diag, driver, &call->tensors[t], &buffers[t]);
    return done;
}

bool kernel_emulate(Diag *diag, TwillKernel *kernel, const TwillCall *given, bool may_repack,
                    const Watch *watch) {
    Call call;
    EmulatorOptions options = kernel->emulator;
    options.watch = watch;
    Driver *driver = call_start(diag, kernel, given, &call) ? emulator_open(diag, &options) : NULL;
    if (!driver)
        return false;
    Cleanup *opened = driver_defer_close(diag->arena, driver);
    bool done = emulate_on(driver, kernel, &call, may_repack);
    cleanup_run(opened);
    return done;
}
