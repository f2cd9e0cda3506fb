// The functions of the CUDA runtime that a launcher may call, on top of the emulator. None of them allocates
// or synchronises, so a launcher that does either fails to link. test_launcher.py calls the `mock_`
// functions. As in the real runtime, a thread has no context until a call that uses the device binds one.
// For a Blackwell kernel the driver is one of those that make faulty tensor maps.
#if __has_include(<cuda.h>)
#include "../../emulator/mock/faulty_map.h"
#include "emulator/emulator.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <string.h>

enum { USUAL_SHARED_BYTES = 48 << 10, MOST_SHARED_BYTES = 227 << 10 };

// The runtime's functions take no context, so this state has to be global.
static Arena arena;
static Diag diag;
static Driver *driver;
static KernelImage image, unaligned_image;
static const char *entry;
static size_t shared_limit;
static _Thread_local bool has_context;

int mock_launches, mock_unaligned;
cudaStream_t mock_stream;

// The host's handle of the kernel, under the name that -DKERNEL gives.
void KERNEL(void) {
}

#define JOINED(a, b) a##b
#define UNALIGNED(kernel) JOINED(kernel, _unaligned)

// Its text differs from the first one's, so that the linker keeps the two apart.
void UNALIGNED(KERNEL)(void) {
    mock_launches = -1;
}

void mock_open(const char *ptx, const char *name, int sm_count) {
    diag = (Diag){.arena = &arena};
    driver = emulator_open(&diag, &(EmulatorOptions){.seed = 1, .sm_count = sm_count});
    image = (KernelImage){.ptx = arena_printf(&arena, "%s", ptx)};
    entry = arena_printf(&arena, "%s", name);
    shared_limit = USUAL_SHARED_BYTES;
    mock_launches = 0;
}

void mock_add_unaligned(const char *ptx) {
    unaligned_image = (KernelImage){.ptx = arena_printf(&arena, "%s", ptx)};
}

static bool is_kernel(const void *handle) {
    return handle == KERNEL || handle == UNALIGNED(KERNEL);
}

void mock_close(void) {
    driver->close(driver);
    arena_free(&arena);
}

const char *mock_message(void) {
    return diag_text(&diag);
}

DeviceAddress mock_upload(const void *bytes, size_t size) {
    DeviceAddress address = 0;
    has_context = true;
    if (driver->allocate(driver, &diag, "tensor", size, &address))
        driver->upload(driver, &diag, address, bytes, size);
    return address;
}

void mock_download(void *bytes, DeviceAddress address, size_t size) {
    driver->download(driver, &diag, bytes, address, size);
}

static CUresult encode_tiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                             const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                             const cuuint32_t *steps, CUtensorMapInterleave interleave,
                             CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                             CUtensorMapFloatOOBfill fill) {
    if (!has_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    TensorMapShape shape = {.type = (MapType)type, .rank = (int)rank, .base = (uintptr_t)base};
    shape.swizzle = swizzle ? 16 << swizzle : 0;
    bool valid = rank <= TENSOR_MAP_MAX_RANK && (uintptr_t)map % _Alignof(TensorMap) == 0 && !interleave &&
                 !fill && promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
    for (cuuint32_t d = 0; valid && d < rank; d++) {
        shape.extents[d] = extents[d];
        shape.box[d] = box[d];
        if (d)
            shape.strides[d - 1] = strides[d - 1];
        valid = steps[d] == 1;
    }
    if (!valid || !driver->encode_tensor_map(driver, &diag, &shape, (TensorMap *)map))
        return CUDA_ERROR_INVALID_VALUE;
    if (strstr(image.ptx, ".target sm_100a") && gets_faulty_map(type, rank, extents, strides))
        map->opaque[FAULTY_MAP_WORD] |= FAULTY_MAP_BIT;
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned cudaVersion,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    bool known =
        !strcmp(symbol, "cuTensorMapEncodeTiled") && cudaVersion >= 12000 && flags == cudaEnableDefault;
    __typeof__(&cuTensorMapEncodeTiled) function = encode_tiled;
    *funcPtr = known ? (void *)function : NULL;
    if (driverStatus)
        *driverStatus = known ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    has_context = device == 0;
    return has_context ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    *value = driver->sm_count;
    return attr == cudaDevAttrMultiProcessorCount && !device ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    if (!is_kernel(func) || attr != cudaFuncAttributeMaxDynamicSharedMemorySize || value > MOST_SHARED_BYTES)
        return cudaErrorInvalidValue;
    shared_limit = (size_t)value;
    has_context = true;
    return cudaSuccess;
}

static bool read_config(const cudaLaunchConfig_t *config, const void *kernel, KernelLaunch *launch) {
    *launch = (KernelLaunch){.entry = entry,
                             .grid = {config->gridDim.x, config->gridDim.y, config->gridDim.z},
                             .block = {config->blockDim.x, config->blockDim.y, config->blockDim.z},
                             .shared_bytes = (unsigned)config->dynamicSmemBytes};
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (config->attrs[i].id == cudaLaunchAttributeClusterDimension)
            memcpy(launch->cluster, &config->attrs[i].val.clusterDim, sizeof launch->cluster);
        else if (config->attrs[i].id == cudaLaunchAttributeCooperative)
            launch->cooperative = config->attrs[i].val.cooperative;
        else if (config->attrs[i].id != cudaLaunchAttributeProgrammaticStreamSerialization)
            return false;
    }
    return is_kernel(kernel) && config->dynamicSmemBytes <= shared_limit &&
           (!launch->cluster[0] || launch->grid[0] % launch->cluster[0] == 0);
}

cudaError_t cudaOccupancyMaxActiveClusters(int *numClusters, const void *func,
                                           const cudaLaunchConfig_t *launchConfig) {
    KernelLaunch launch;
    if (!read_config(launchConfig, func, &launch) || !launch.cluster[0])
        return cudaErrorInvalidValue;
    *numClusters = driver->sm_count / (int)(launch.cluster[0] * launch.cluster[1] * launch.cluster[2]);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args) {
    KernelLaunch launch;
    if (!read_config(config, func, &launch))
        return cudaErrorInvalidConfiguration;
    launch.arguments = args;
    mock_launches++;
    mock_stream = config->stream;
    if (func != KERNEL)
        launch.entry = arena_printf(&arena, "%s_unaligned", entry);
    mock_unaligned = func != KERNEL;
    return driver->launch(driver, &diag, mock_unaligned ? &unaligned_image : &image, &launch)
               ? cudaSuccess
               : cudaErrorLaunchFailure;
}
#endif
