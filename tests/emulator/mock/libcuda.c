// A stand-in for libcuda.so.1 that checks how it is called. It is compiled against the toolkit's
// cuda.h, so the layouts and constants that the driver table assumes are checked too. Device memory is host
// memory, and a kernel writes what it was launched with to its first argument. The kernels `hang` and `fault`
// do as they say. Generated kernels do nothing, in 1, 2, 3... ms, and calibration's probes report
// MOCK_CUDA_CYCLES a round. MOCK_CUDA_NO_DEVICE hides the GPU, and MOCK_CUDA_MAJOR sets its capability. A
// launch on a stream other than the default one only describes itself there: such a stream is a buffer of
// STREAM_BYTES for text. Each thread has its own current context, and none at first. As a Blackwell, it is
// one of the drivers that make faulty tensor maps. With MOCK_CUDA_STUCK every kernel is a debug build, which
// records a stuck wait, and then traps unless it is `hang`.
#if __has_include(<cuda.h>)
#include "faulty_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                                   \
    if (!(condition))                                                                                        \
    return CUDA_ERROR_INVALID_VALUE

#define REQUIRE_CONTEXT()                                                                                    \
    if (!has_context())                                                                                      \
    return CUDA_ERROR_INVALID_CONTEXT

enum { L2_BYTES = 1 << 16, STREAM_BYTES = 1024 };

static struct {
    int initialised, contexts, allocations, modules, shared_limit;
    int events, flushed, pending;
    float now, duration; // in milliseconds
    CUresult outcome;
    char kernels[2][64]; // the last aligned entry point that was asked for, and the last unaligned one
    const char *kernel;  // the last that was launched
    char *stuck_waits;   // the module's variable
    void *pinned;
} mock;

static _Thread_local CUcontext current;

__attribute__((destructor)) static void report_leaks(void) {
    if (mock.outcome != CUDA_ERROR_NOT_READY &&
        (mock.contexts || mock.allocations || mock.modules || mock.events || mock.pinned))
        fputs("mock libcuda: a context, an allocation, an event or a module was not released\n", stderr);
}

// After a hang the real call would never return.
static void abort_if_hung(void) {
    if (mock.outcome == CUDA_ERROR_NOT_READY)
        abort();
}

static bool has_context(void) {
    abort_if_hung();
    return current == (CUcontext)&mock && mock.contexts;
}

static int capability_major(void) {
    const char *major = getenv("MOCK_CUDA_MAJOR");
    return major ? (int)strtol(major, NULL, 10) : 9;
}

enum { MOST_ALLOCATIONS = 8 };

static void *host(CUdeviceptr address) {
    return (void *)(uintptr_t)address;
}

CUresult cuInit(unsigned Flags) {
    mock.initialised = !Flags;
    return getenv("MOCK_CUDA_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = error == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                  : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE(mock.initialised && ordinal == 0);
    *device = 7;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    REQUIRE(dev == 7);
    snprintf(name, len, "Mock H100");
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
    REQUIRE(dev == 7);
    memset(uuid, 0x5A, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    *pi = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE               ? CU_COMPUTEMODE_DEFAULT
          : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 114
          : attrib == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE            ? L2_BYTES
          : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability_major()
          : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
                                                                   : -1;
    REQUIRE(dev == 7 && *pi >= 0);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    REQUIRE(dev == 7);
    *pctx = (CUcontext)&mock;
    mock.contexts++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    abort_if_hung();
    REQUIRE(dev == 7);
    mock.contexts--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = current;
    return CUDA_SUCCESS;
}

// The driver owns its allocations, so what a hung kernel keeps is no leak of the caller's.
static void **find_block(const void *address) {
    static void *blocks[MOST_ALLOCATIONS];
    for (int i = 0; i < MOST_ALLOCATIONS; i++)
        if (blocks[i] == address)
            return &blocks[i];
    return NULL;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    const size_t most = getenv("MOCK_CUDA_LARGE") ? 1 << 30 : 1 << 20;
    REQUIRE_CONTEXT();
    REQUIRE(bytesize);
    if (bytesize > most || mock.allocations == MOST_ALLOCATIONS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mock.allocations++;
    void **block = find_block(NULL);
    *block = aligned_alloc(256, (bytesize + 255) / 256 * 256);
    *dptr = (uintptr_t)*block;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    REQUIRE_CONTEXT();
    void **block = find_block(host(dptr));
    REQUIRE(dptr && block);
    free(*block);
    *block = NULL;
    mock.allocations--;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
    REQUIRE_CONTEXT();
    memcpy(host(dstDevice), host(srcDevice), ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) {
    REQUIRE_CONTEXT();
    REQUIRE(!mock.pinned);
    *pp = mock.pinned = malloc(bytesize);
    memset(*pp, 0xEE, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
    REQUIRE_CONTEXT();
    REQUIRE(p == mock.pinned);
    free(p);
    mock.pinned = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    REQUIRE_CONTEXT();
    memcpy(host(dstDevice), srcHost, ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    REQUIRE_CONTEXT();
    memcpy(dstHost, host(srcDevice), ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    REQUIRE_CONTEXT();
    REQUIRE((!memcmp(image, "\177ELF", 4) || strstr(image, ".version")));
    *module = (CUmodule)&mock.modules;
    mock.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    REQUIRE_CONTEXT();
    REQUIRE(hmod == (CUmodule)&mock.modules);
    mock.modules--;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    REQUIRE_CONTEXT();
    REQUIRE(hmod == (CUmodule)&mock.modules);
    char *kernel = mock.kernels[strstr(name, "_unaligned") != NULL];
    snprintf(kernel, sizeof *mock.kernels, "%s", name);
    mock.shared_limit = 48 * 1024;
    *hfunc = (CUfunction)kernel;
    return strcmp(name, "absent") ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
    REQUIRE_CONTEXT();
    REQUIRE(hmod == (CUmodule)&mock.modules);
    if (!getenv("MOCK_CUDA_STUCK") || strcmp(name, "twill_stuck_waits") != 0)
        return CUDA_ERROR_NOT_FOUND;
    *dptr = (uintptr_t)&mock.stuck_waits;
    if (bytes)
        *bytes = sizeof mock.stuck_waits;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    REQUIRE_CONTEXT();
    REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= 227 * 1024);
    mock.shared_limit = value;
    return CUDA_SUCCESS;
}

// The map is its own description, in 64-bit words.
CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress, const cuuint64_t *globalDim,
                                const cuuint64_t *globalStrides, const cuuint32_t *boxDim,
                                const cuuint32_t *elementStrides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion,
                                CUtensorMapFloatOOBfill oobFill) {
    REQUIRE_CONTEXT();
    REQUIRE((uintptr_t)tensorMap % 64 == 0 && tensorRank >= 2 && (uintptr_t)globalAddress % 16 == 0);
    REQUIRE(elementStrides[0] == 1 && elementStrides[1] == 1 && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE);
    REQUIRE(l2Promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B &&
            oobFill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    cuuint64_t span = swizzle == CU_TENSOR_MAP_SWIZZLE_128B  ? 128
                      : swizzle == CU_TENSOR_MAP_SWIZZLE_64B ? 64
                      : swizzle == CU_TENSOR_MAP_SWIZZLE_32B ? 32
                                                             : 0;
    *tensorMap =
        (CUtensorMap){{(uintptr_t)globalAddress, 0, tensorDataType == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                       globalDim[0], globalDim[1], globalStrides[0], boxDim[0], boxDim[1], span}};
    if (capability_major() == 10 && gets_faulty_map(tensorDataType, tensorRank, globalDim, globalStrides))
        tensorMap->opaque[FAULTY_MAP_WORD] = FAULTY_MAP_BIT;
    return CUDA_SUCCESS;
}

// A probe's first arguments are its results, three for each block, and its rounds.
static CUresult run_probe(const CUlaunchConfig *config, void **arguments) {
    cuuint64_t *results = host(*(CUdeviceptr *)arguments[0]);
    const char *setting = getenv("MOCK_CUDA_CYCLES");
    cuuint64_t cycles = 1000 + *(int *)arguments[1] * strtoull(setting ? setting : "0", NULL, 10);
    for (unsigned block = 0; block < config->gridDimX; block++)
        memcpy(results + 3 * block, (cuuint64_t[]){cycles, cycles * 2 / 3, 0}, 3 * sizeof *results);
    return CUDA_SUCCESS;
}

// The kernel's first argument is a tensor map.
static CUresult describe_launch(const CUlaunchConfig *config, const cuuint64_t *map) {
    unsigned cluster = 0;
    int dependent = 0;
    int cooperative = 0;
    for (const CUlaunchAttribute *at = config->attrs; at < config->attrs + config->numAttrs; at++) {
        if (at->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            cluster = at->value.clusterDim.x;
        if (at->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            dependent = at->value.programmaticStreamSerializationAllowed;
        if (at->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            cooperative = at->value.cooperative;
    }
    REQUIRE_CONTEXT();
    REQUIRE((int)config->sharedMemBytes <= mock.shared_limit);
    snprintf((char *)config->hStream, STREAM_BYTES,
             "%s%s grid=%u cluster=%u dependent=%d modules=%d allocations=%d base=%lu columns=%lu rows=%lu "
             "pitch=%lu",
             mock.kernel, cooperative ? " cooperative" : "", config->gridDimX, cluster, dependent,
             mock.modules, mock.allocations, map[0], map[3], map[4], map[5]);
    return map[FAULTY_MAP_WORD] ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

// As warp 8 of block 5.
static CUresult record_stuck_wait(void) {
    static const struct {
        unsigned written, block, use;
        char role[20], state[16], ring[80];
    } WAIT = {1, 5, 3, "loader", "empty", "k"};
    REQUIRE(mock.stuck_waits == mock.pinned);
    memcpy(mock.stuck_waits + (32 + 8) * sizeof WAIT, &WAIT, sizeof WAIT);
    mock.outcome = strcmp(mock.kernel, "hang") ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_NOT_READY;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra) {
    mock.kernel = (const char *)f;
    if (config->hStream)
        return describe_launch(config, kernelParams[0]);
    REQUIRE_CONTEXT();
    REQUIRE(f && !extra && (int)config->sharedMemBytes <= mock.shared_limit);
    REQUIRE(!config->numAttrs ||
            (config->numAttrs == 1 && config->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION));
    if (mock.stuck_waits)
        return record_stuck_wait();
    if (!strncmp(mock.kernel, "probe_", 6))
        return run_probe(config, kernelParams);
    if (strstr(mock.kernel, "_kernel")) {
        mock.now += mock.flushed ? ++mock.duration : 0;
        mock.flushed = 0;
        return CUDA_SUCCESS;
    }
    CUlaunchAttributeValue cluster = config->numAttrs ? config->attrs->value : (CUlaunchAttributeValue){0};
    const cuuint64_t facts[] = {config->gridDimX,      config->gridDimY,     config->gridDimZ,
                                config->blockDimX,     config->blockDimY,    config->blockDimZ,
                                cluster.clusterDim.x,  cluster.clusterDim.y, cluster.clusterDim.z,
                                config->sharedMemBytes};
    char *out = host(*(CUdeviceptr *)kernelParams[0]);
    memcpy(out, facts, sizeof facts);
    const cuuint64_t *map = kernelParams[1];
    memcpy(out + sizeof facts, map + 2, 7 * sizeof *facts);
    mock.outcome = CUDA_SUCCESS;
    if (!strcmp(mock.kernel, "hang"))
        mock.outcome = CUDA_ERROR_NOT_READY;
    if (!strcmp(mock.kernel, "fault") || map[FAULTY_MAP_WORD])
        mock.outcome = CUDA_ERROR_ILLEGAL_ADDRESS;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    REQUIRE_CONTEXT();
    REQUIRE(!hStream);
    return mock.outcome;
}

// It takes long, which no timing may include.
CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    REQUIRE_CONTEXT();
    REQUIRE(!hStream);
    memset(host(dstDevice), uc, N);
    mock.flushed = N >= (size_t)2 * L2_BYTES;
    mock.now = (mock.now > 1e6F ? 0 : mock.now) + 1000;
    return CUDA_SUCCESS;
}

// An event is the time when it was recorded.
CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    static float times[64];
    REQUIRE_CONTEXT();
    REQUIRE(Flags == CU_EVENT_DEFAULT && mock.events < 64);
    times[mock.events] = -1;
    *phEvent = (CUevent)&times[mock.events++];
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    REQUIRE_CONTEXT();
    REQUIRE(hEvent && !hStream);
    *(float *)hEvent = mock.now;
    mock.pending = 1;
    return CUDA_SUCCESS;
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd);
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    REQUIRE_CONTEXT();
    REQUIRE(*(float *)hStart >= 0 && *(float *)hEnd >= 0);
    *pMilliseconds = *(float *)hEnd - *(float *)hStart;
    return mock.pending ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    REQUIRE_CONTEXT();
    REQUIRE(hEvent);
    mock.events--;
    return CUDA_SUCCESS;
}

// Every kernel takes a few polls.
CUresult cuStreamQuery(CUstream hStream) {
    static int polls;
    if (current != (CUcontext)&mock)
        return CUDA_ERROR_INVALID_CONTEXT;
    REQUIRE(!hStream);
    mock.pending = ++polls % 3;
    return mock.pending ? CUDA_ERROR_NOT_READY : mock.outcome;
}
#endif
