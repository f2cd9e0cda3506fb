// The emulator behind the driver table.
#include "base/clock.h"
#include "emulator/instructions/tensor_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HOPPER_CAPABILITY = 90, H100_SMS = 132 };

typedef struct Emulator {
    Driver driver; // first, so that the two share their address
    EmulatorOptions options;
    GlobalMemory memory;
} Emulator;

static GlobalMemory *memory_of(Driver *driver) {
    return &((Emulator *)driver)->memory;
}

static bool emulator_allocate(Driver *driver, Diag *diag, const char *name, size_t bytes,
                              DeviceAddress *address) {
    return global_allocate(memory_of(driver), diag, name, bytes, address);
}

static Allocation *find_transfer(Driver *driver, Diag *diag, DeviceAddress address, size_t bytes,
                                 int64_t *offset) {
    Allocation *allocation = global_find(memory_of(driver), address, bytes, offset);
    if (!allocation)
        diag_fail(diag, STATUS_NO, "a transfer of %zu bytes at %#" PRIx64 " is not inside an allocation",
                  bytes, address);
    return allocation;
}

static bool emulator_upload(Driver *driver, Diag *diag, DeviceAddress to, const void *from, size_t bytes) {
    int64_t offset;
    Allocation *allocation = find_transfer(driver, diag, to, bytes, &offset);
    if (allocation && bytes) {
        memcpy(allocation->bytes + offset, from, bytes);
        global_mark_written(allocation, offset, bytes);
    }
    return allocation != NULL;
}

static bool emulator_download(Driver *driver, Diag *diag, void *to, DeviceAddress from, size_t bytes) {
    int64_t offset;
    const Allocation *allocation = find_transfer(driver, diag, from, bytes, &offset);
    if (allocation && bytes)
        memcpy(to, allocation->bytes + offset, bytes);
    return allocation != NULL;
}

static bool emulator_copy(Driver *driver, Diag *diag, DeviceAddress to, DeviceAddress from, size_t bytes) {
    int64_t offset;
    const Allocation *source = find_transfer(driver, diag, from, bytes, &offset);
    return source && emulator_upload(driver, diag, to, source->bytes + offset, bytes);
}

static bool emulator_encode(Driver *driver, Diag *diag, const TensorMapShape *shape, TensorMap *map) {
    const char *fault = tensor_map_encode(shape, map);
    int64_t offset;
    const Allocation *allocation = global_nearest(memory_of(driver), shape->base, &offset);
    return !fault || diag_fail(diag, STATUS_NO, "the driver would refuse the tensor map of `%s`: %s",
                               allocation ? allocation->name : "no allocation", fault);
}

static bool emulator_launch(Driver *driver, Diag *diag, const KernelImage *image,
                            const KernelLaunch *launch) {
    for (; launch; launch = launch->next)
        if (!launch_run(memory_of(driver), &((Emulator *)driver)->options, diag, image, launch))
            return false;
    return true;
}

static bool emulator_time(Driver *driver, Diag *diag, const KernelImage *image, const KernelLaunch *launch,
                          const Series *series) {
    for (int i = 0; i < series->count; i++) {
        double start = seconds_now();
        if (!emulator_launch(driver, diag, image, launch))
            return false;
        series->milliseconds[i] = (float)(1e3 * (seconds_now() - start));
    }
    return true;
}

static void emulator_close(Driver *driver) {
    global_release(memory_of(driver), 0);
    free(driver);
}

Driver *emulator_open(Diag *diag, const EmulatorOptions *options) {
    Emulator *emulator = calloc(1, sizeof *emulator);
    if (!emulator) {
        diag_fail(diag, STATUS_BAD_INPUT, "the emulator ran out of memory");
        return NULL;
    }
    emulator->options = *options;
    if (options->sm_count <= 0)
        emulator->options.sm_count = H100_SMS;
    emulator->driver = (Driver){.name = "emulator",
                                .emulated = true,
                                .sm_count = emulator->options.sm_count,
                                .capability = HOPPER_CAPABILITY,
                                .allocate = emulator_allocate,
                                .upload = emulator_upload,
                                .download = emulator_download,
                                .copy = emulator_copy,
                                .encode_tensor_map = emulator_encode,
                                .launch = emulator_launch,
                                .time = emulator_time,
                                .close = emulator_close};
    return &emulator->driver;
}
