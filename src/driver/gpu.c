// The driver table over `libcuda`.
#include "driver/libcuda.h"

#include "base/clock.h"
#include "base/integer.h"
#include "driver/stuck.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POLL_NANOSECONDS = 100 * 1000 };

// A batch of timed launches is short enough never to fill the driver's queue, which would block for ever
// behind a kernel that hangs. Before each, FLUSH_FACTOR times the cache's size is written.
enum { BATCH = 16, FLUSH_FACTOR = 5 };

typedef struct GpuBuffer {
    DeviceAddress address;
    struct GpuBuffer *next;
} GpuBuffer;

typedef struct Loaded {
    void *module, *function;
} Loaded;

typedef struct Gpu {
    Driver driver; // first, so that the two share their address
    Cuda cuda;
    int device;
    void *context;
    GpuBuffer *buffers;
    void *module, *function; // that `enqueue` loaded
    const char *entry;       // of that function
    void *events[2 * BATCH]; // these and `flush` are made for the first series
    DeviceAddress flush;
    size_t flush_bytes;
    StuckWait *stuck_waits; // made for the first kernel that records them
    bool hung; // a kernel is still running, so any call that waits for the GPU would never return
    char name[256];
} Gpu;

static bool succeeded(const Gpu *gpu, Diag *diag, Status status, const char *what, int result) {
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    gpu->cuda.error_name(result, &name);
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        status = STATUS_MISSING;
    return diag_fail(diag, status, "%s: %s (%d)", what, name ? name : "unknown CUDA error", result);
}

// The caller may be on another thread than last time, or use CUDA itself.
static bool enter(const Gpu *gpu, Diag *diag) {
    if (gpu->hung)
        return diag_fail(diag, STATUS_NO, "the GPU is still running a kernel that timed out");
    return succeeded(gpu, diag, STATUS_MISSING, "cannot use the GPU", gpu->cuda.set_context(gpu->context));
}

static bool gpu_allocate(Driver *driver, Diag *diag, const char *name, size_t bytes, DeviceAddress *address) {
    Gpu *gpu = (Gpu *)driver;
    const char *what =
        arena_printf(diag->arena, "cannot allocate %zu bytes on the GPU for `%s`", bytes, name);
    // cuMemAlloc refuses a size of zero.
    if (!enter(gpu, diag) ||
        !succeeded(gpu, diag, STATUS_NO, what, gpu->cuda.allocate(address, bytes ? bytes : 1)))
        return false;
    GpuBuffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        gpu->cuda.free(*address);
        return diag_fail(diag, STATUS_MISSING, "%s: the host is out of memory", what);
    }
    *buffer = (GpuBuffer){*address, gpu->buffers};
    gpu->buffers = buffer;
    return true;
}

static bool gpu_upload(Driver *driver, Diag *diag, DeviceAddress to, const void *from, size_t bytes) {
    const Gpu *gpu = (Gpu *)driver;
    return !bytes || (enter(gpu, diag) && succeeded(gpu, diag, STATUS_NO, "cannot copy to the GPU",
                                                    gpu->cuda.upload(to, from, bytes)));
}

static bool gpu_download(Driver *driver, Diag *diag, void *to, DeviceAddress from, size_t bytes) {
    const Gpu *gpu = (Gpu *)driver;
    return !bytes || (enter(gpu, diag) && succeeded(gpu, diag, STATUS_NO, "cannot copy from the GPU",
                                                    gpu->cuda.download(to, from, bytes)));
}

static bool gpu_copy(Driver *driver, Diag *diag, DeviceAddress to, DeviceAddress from, size_t bytes) {
    const Gpu *gpu = (Gpu *)driver;
    return enter(gpu, diag) &&
           succeeded(gpu, diag, STATUS_NO, "cannot copy on the GPU", gpu->cuda.copy(to, from, bytes));
}

static double bytes_spanned(const TensorMapShape *shape) {
    static const int ELEMENT_BYTES[] = {[MAP_U8] = 1,  [MAP_U16] = 2, [MAP_U32] = 4, [MAP_I32] = 4,
                                        [MAP_I64] = 8, [MAP_F16] = 2, [MAP_F32] = 4, [MAP_BF16] = 2};
    double bytes = (double)shape->extents[0] * ELEMENT_BYTES[shape->type];
    for (int d = 1; d < shape->rank; d++)
        bytes += (double)(shape->extents[d] - 1) * (double)shape->strides[d - 1];
    return bytes;
}

// NVIDIA's workaround. No driver version is known to be safe, so it applies to all.
static void mend_small_map(const TensorMapShape *shape, TensorMap *map) {
    if (bytes_spanned(shape) < MAP_LARGE_TENSOR_BYTES)
        map->words[1] &= ~(uint64_t)MAP_LARGE_TENSOR_BIT;
}

static bool gpu_encode(Driver *driver, Diag *diag, const TensorMapShape *shape, TensorMap *map) {
    static const uint32_t STEPS[TENSOR_MAP_MAX_RANK] = {1, 1, 1, 1, 1};
    const Gpu *gpu = (Gpu *)driver;
    int swizzle = shape->swizzle == 128 ? 3 : shape->swizzle / 32; // CUtensorMapSwizzle
    if (shape->swizzle != (swizzle ? 16 << (swizzle & 3) : 0))
        return diag_fail(diag, STATUS_NO, "a tensor map's swizzle spans 32, 64 or 128 bytes, not %d",
                         shape->swizzle);
    if (!enter(gpu, diag) ||
        !succeeded(gpu, diag, STATUS_NO, "the driver refuses a tensor map",
                   gpu->cuda.encode_tiled(map, shape->type, shape->rank, shape->base, shape->extents,
                                          shape->strides, shape->box, STEPS, INTERLEAVE_NONE, swizzle,
                                          L2_PROMOTION_128B, FILL_WITH_ZEROS)))
        return false;
    mend_small_map(shape, map);
    return true;
}

static bool wait_for_kernel(Gpu *gpu, Diag *diag, const KernelLaunch *launch) {
    double start = seconds_now();
    int result;
    while ((result = gpu->cuda.query_stream(NULL)) == CUDA_ERROR_NOT_READY) {
        gpu->hung = launch->timeout_seconds > 0 && seconds_now() - start > launch->timeout_seconds;
        if (gpu->hung)
            return diag_fail(
                diag, STATUS_NO,
                "the kernel `%s` has not finished after %d s; --device=emulator says who waits for what",
                launch->entry, launch->timeout_seconds);
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
    // A query does not flush what a hand-edited kernel printed.
    gpu->cuda.synchronise_stream(NULL);
    return succeeded(gpu, diag, STATUS_NO, "the kernel failed on the GPU", result);
}

static bool find_kernel(Gpu *gpu, Diag *diag, void *module, const KernelLaunch *launch, void **function) {
    return succeeded(gpu, diag, STATUS_BAD_INPUT,
                     arena_printf(diag->arena, "cannot find the kernel `%s`", launch->entry),
                     gpu->cuda.get_function(function, module, launch->entry)) &&
           succeeded(gpu, diag, STATUS_NO, "the driver refuses this much shared memory",
                     gpu->cuda.set_function_attribute(*function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                                      (int)launch->shared_bytes));
}

static bool start_one(Gpu *gpu, Diag *diag, void *function, const KernelLaunch *launch, void *stream) {
    LaunchAttribute attributes[3] = {0};
    LaunchConfig config = {.shared_bytes = launch->shared_bytes, .stream = stream, .attributes = attributes};
    if (launch->cluster[0]) {
        memcpy(attributes[0].value.cluster, launch->cluster, sizeof launch->cluster);
        attributes[config.attribute_count++].id = LAUNCH_CLUSTER_DIMENSION;
    }
    if (launch->dependent)
        attributes[config.attribute_count++] =
            (LaunchAttribute){.id = LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, .value.allowed = 1};
    if (launch->cooperative)
        attributes[config.attribute_count++] =
            (LaunchAttribute){.id = LAUNCH_COOPERATIVE, .value.allowed = 1};
    memcpy(config.grid, launch->grid, sizeof config.grid);
    memcpy(config.block, launch->block, sizeof config.block);
    return succeeded(gpu, diag, STATUS_NO, "the driver refuses this launch",
                     gpu->cuda.launch(&config, function, launch->arguments, NULL));
}

// The function is that of the first launch.
static bool start_kernel(Gpu *gpu, Diag *diag, Loaded loaded, const KernelLaunch *launch) {
    bool started = start_one(gpu, diag, loaded.function, launch, launch->stream);
    for (const KernelLaunch *later = launch->next; started && later; later = later->next)
        started = find_kernel(gpu, diag, loaded.module, later, &loaded.function) &&
                  start_one(gpu, diag, loaded.function, later, launch->stream);
    return started;
}

static bool timed(const Gpu *gpu, Diag *diag, int result) {
    return succeeded(gpu, diag, STATUS_NO, "cannot time the kernel", result);
}

// While the GPU clears its cache the host gets ahead, so that no time includes a wait for the host.
static bool time_batch(Gpu *gpu, Diag *diag, Loaded loaded, const KernelLaunch *launch, int count,
                       float *milliseconds) {
    const Cuda *cuda = &gpu->cuda;
    for (int i = 0; i < count; i++)
        if (!timed(gpu, diag, cuda->fill(gpu->flush, 0, gpu->flush_bytes, NULL)) ||
            !timed(gpu, diag, cuda->record_event(gpu->events[2 * i], NULL)) ||
            !start_kernel(gpu, diag, loaded, launch) ||
            !timed(gpu, diag, cuda->record_event(gpu->events[2 * i + 1], NULL)))
            return false;
    KernelLaunch all = *launch;
    all.timeout_seconds *= count;
    bool done = wait_for_kernel(gpu, diag, &all);
    for (int i = 0; done && i < count; i++)
        done = timed(gpu, diag, cuda->elapsed(&milliseconds[i], gpu->events[2 * i], gpu->events[2 * i + 1]));
    return done;
}

static bool prepare_timing(Gpu *gpu, Diag *diag) {
    for (int i = 0; i < COUNT_OF(gpu->events); i++)
        if (!gpu->events[i] && !timed(gpu, diag, gpu->cuda.create_event(&gpu->events[i], EVENT_DEFAULT)))
            return false;
    gpu->flush_bytes = (size_t)FLUSH_FACTOR * (size_t)gpu->driver.l2_bytes;
    return gpu->flush ||
           gpu_allocate(&gpu->driver, diag, "clearing the cache", gpu->flush_bytes, &gpu->flush);
}

static bool time_series(Gpu *gpu, Diag *diag, Loaded loaded, const KernelLaunch *launch,
                        const Series *series) {
    bool done = prepare_timing(gpu, diag);
    float ignored;
    for (double start = seconds_now(); done && seconds_now() - start < series->warm_up_seconds;)
        done = time_batch(gpu, diag, loaded, launch, 1, &ignored);
    for (int first = 0; done && first < series->count; first += BATCH)
        done = time_batch(gpu, diag, loaded, launch, (int)min_of(BATCH, series->count - first),
                          series->milliseconds + first);
    return done;
}

// An image with no cubin is assembled by the driver.
static bool load_image(const Gpu *gpu, Diag *diag, const KernelImage *image, void **module) {
    return succeeded(gpu, diag, STATUS_MISSING, "the driver cannot load the kernel",
                     gpu->cuda.load_module(module, image->cubin ? image->cubin : image->ptx));
}

// With unified addressing the device reaches pinned memory at the host's own address.
static bool watch_waits(Gpu *gpu, Diag *diag, void *module) {
    static const char WHAT[] = "cannot give the kernel a place for its stuck waits";
    const size_t bytes = STUCK_WAITS * sizeof *gpu->stuck_waits;
    DeviceAddress variable;
    if (gpu->cuda.get_variable(&variable, NULL, module, STUCK_WAITS_VARIABLE) != CUDA_SUCCESS)
        return true;
    if (!gpu->stuck_waits &&
        !succeeded(gpu, diag, STATUS_NO, WHAT, gpu->cuda.allocate_in_host((void **)&gpu->stuck_waits, bytes)))
        return false;
    memset(gpu->stuck_waits, 0, bytes);
    DeviceAddress records = (uintptr_t)gpu->stuck_waits;
    return succeeded(gpu, diag, STATUS_NO, WHAT, gpu->cuda.upload(variable, &records, sizeof records));
}

// With no series, the kernel runs once.
static bool gpu_time(Driver *driver, Diag *diag, const KernelImage *image, const KernelLaunch *launch,
                     const Series *series) {
    Gpu *gpu = (Gpu *)driver;
    void *module, *function;
    if (!enter(gpu, diag) || !load_image(gpu, diag, image, &module))
        return false;
    bool done = find_kernel(gpu, diag, module, launch, &function) && watch_waits(gpu, diag, module) &&
                (series ? time_series(gpu, diag, (Loaded){module, function}, launch, series)
                        : start_kernel(gpu, diag, (Loaded){module, function}, launch) &&
                              wait_for_kernel(gpu, diag, launch));
    if (!done && gpu->stuck_waits)
        stuck_waits_describe(diag, gpu->stuck_waits);
    if (!gpu->hung)
        gpu->cuda.unload_module(module);
    return done;
}

static bool gpu_launch(Driver *driver, Diag *diag, const KernelImage *image, const KernelLaunch *launch) {
    return gpu_time(driver, diag, image, launch, NULL);
}

static bool gpu_enqueue(Driver *driver, Diag *diag, const KernelImage *image, const KernelLaunch *launch) {
    Gpu *gpu = (Gpu *)driver;
    void *function = gpu->entry == launch->entry ? gpu->function : NULL;
    if (!enter(gpu, diag) || !(gpu->module || load_image(gpu, diag, image, &gpu->module)) ||
        !(function || find_kernel(gpu, diag, gpu->module, launch, &function)))
        return false;
    gpu->function = function;
    gpu->entry = launch->entry;
    return start_kernel(gpu, diag, (Loaded){gpu->module, function}, launch);
}

// After a hang, what is on the GPU stays there until the process ends.
static void gpu_close(Driver *driver) {
    Gpu *gpu = (Gpu *)driver;
    bool usable = gpu->context && !gpu->hung;
    if (usable)
        gpu->cuda.set_context(gpu->context);
    for (int i = 0; usable && i < COUNT_OF(gpu->events) && gpu->events[i]; i++)
        gpu->cuda.destroy_event(gpu->events[i]);
    for (GpuBuffer *buffer = gpu->buffers, *next; buffer; buffer = next) {
        next = buffer->next;
        if (usable)
            gpu->cuda.free(buffer->address);
        free(buffer);
    }
    if (usable && gpu->stuck_waits)
        gpu->cuda.free_in_host(gpu->stuck_waits);
    if (usable && gpu->module)
        gpu->cuda.unload_module(gpu->module);
    if (usable)
        gpu->cuda.release_context(gpu->device);
    free(gpu);
}

static bool find_device(Gpu *gpu, Diag *diag, int ordinal) {
    const Cuda *cuda = &gpu->cuda;
    int major = 0, minor = 0, result = cuda->init(0);
    result = result ? result : cuda->get_device(&gpu->device, ordinal);
    result = result ? result : cuda->device_name(gpu->name, sizeof gpu->name - 1, gpu->device);
    result = result
                 ? result
                 : cuda->device_attribute(&gpu->driver.sm_count, ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu->device);
    result = result ? result : cuda->device_attribute(&gpu->driver.l2_bytes, ATTRIBUTE_L2_BYTES, gpu->device);
    result = result ? result : cuda->device_attribute(&major, ATTRIBUTE_CAPABILITY_MAJOR, gpu->device);
    result = result ? result : cuda->device_attribute(&minor, ATTRIBUTE_CAPABILITY_MINOR, gpu->device);
    gpu->driver.capability = 10 * major + minor;
    return succeeded(gpu, diag, STATUS_MISSING, "there is no GPU to use", result);
}

static Driver *open_at(Diag *diag, int ordinal) {
    Gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        diag_fail(diag, STATUS_MISSING, "cannot open the GPU: the host is out of memory");
        return NULL;
    }
    gpu->driver = (Driver){.name = gpu->name,
                           .allocate = gpu_allocate,
                           .upload = gpu_upload,
                           .download = gpu_download,
                           .copy = gpu_copy,
                           .encode_tensor_map = gpu_encode,
                           .launch = gpu_launch,
                           .time = gpu_time,
                           .enqueue = gpu_enqueue,
                           .close = gpu_close};
    if (libcuda_load(&gpu->cuda, diag) && find_device(gpu, diag, ordinal) &&
        succeeded(gpu, diag, STATUS_MISSING, "there is no GPU to use",
                  gpu->cuda.retain_context(&gpu->context, gpu->device)))
        return &gpu->driver;
    free(gpu);
    return NULL;
}

int gpu_capability(Arena *arena) {
    Gpu gpu = {0};
    Diag ignored = {.arena = arena};
    return libcuda_load(&gpu.cuda, &ignored) && find_device(&gpu, &ignored, 0) ? gpu.driver.capability : 0;
}

Driver *gpu_open(Diag *diag) {
    return open_at(diag, 0);
}

Driver *gpu_open_for(Diag *diag, const char *arch, int ordinal, const char *advice) {
    int wanted = (int)strtol(arch + strlen("sm_"), NULL, 10);
    Driver *gpu = open_at(diag, ordinal);
    if (!gpu || gpu->capability == wanted)
        return gpu;
    diag_fail(diag, STATUS_MISSING, "the GPU (%s) is sm_%d, but the kernel needs sm_%d; %s", gpu->name,
              gpu->capability, wanted, advice);
    gpu->close(gpu);
    return NULL;
}
