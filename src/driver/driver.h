// The table of CUDA driver functions that the runtime needs. `libcuda` stands behind one table and the
// emulator behind another, so the code above it is the same on both.
#ifndef TWILL_DRIVER_DRIVER_H
#define TWILL_DRIVER_DRIVER_H

#include "base/diag.h"

typedef uint64_t DeviceAddress;

enum { TENSOR_MAP_MAX_RANK = 5 };

// The opaque CUtensorMap.
typedef struct TensorMap {
    _Alignas(64) uint64_t words[16];
} TensorMap;

// Some drivers set this bit of a map's second 64-bit word for a tensor that spans less than
// MAP_LARGE_TENSOR_BYTES and is not dense. Copies with such a map fault on Blackwell.
enum { MAP_LARGE_TENSOR_BIT = 1 << 21, MAP_LARGE_TENSOR_BYTES = 128 << 10 };

// The values of CUtensorMapDataType.
typedef enum MapType {
    MAP_U8 = 0,
    MAP_U16 = 1,
    MAP_U32 = 2,
    MAP_I32 = 3,
    MAP_I64 = 5,
    MAP_F16 = 6,
    MAP_F32 = 7,
    MAP_BF16 = 9,
} MapType;

// The arguments of cuTensorMapEncodeTiled. Dimension 0 is the innermost. There is no interleaving, every
// element stride is 1, and elements outside the tensor read as zero.
typedef struct TensorMapShape {
    MapType type;
    int rank;
    DeviceAddress base;
    uint64_t extents[TENSOR_MAP_MAX_RANK];
    uint64_t strides[TENSOR_MAP_MAX_RANK - 1]; // in bytes, of dimensions 1 and up
    uint32_t box[TENSOR_MAP_MAX_RANK];
    int swizzle; // its span in bytes: 0, 32, 64 or 128
} TensorMapShape;

// A compiled kernel file. A GPU takes the cubin; the emulator takes the PTX, and the source to quote in
// its reports.
typedef struct KernelImage {
    const char *ptx;
    const void *cubin;
    size_t cubin_size;
    int registers;        // per thread at launch, as the assembler chose; 0 if unknown
    const Source *source; // may be NULL
} KernelImage;

typedef struct KernelLaunch {
    const char *entry;
    unsigned grid[3], block[3], cluster[3]; // a cluster of zeros means none
    unsigned shared_bytes;                  // dynamic
    void **arguments;                       // one pointer for each parameter of the kernel
    int timeout_seconds;                    // on a GPU; 0 for none
    void *stream;                           // a CUstream, for `enqueue`
    bool dependent;                         // programmatic dependent launch
    bool cooperative;                       // all its blocks are resident at once, or it is refused
    bool blocks_wait;                       // for earlier ones, whose order the emulator then checks
    const struct KernelLaunch *next;        // of the same image, to follow it on the same stream; or NULL
} KernelLaunch;

// Launches of one kernel, each timed by itself and started with nothing of its data in the L2 cache.
typedef struct Series {
    double warm_up_seconds; // of launches before them, which raise a GPU's clock
    int count;
    float *milliseconds; // gets `count` times
} Series;

// Each function that can fail records why in `diag` and returns false.
typedef struct Driver Driver;
struct Driver {
    const char *name; // "emulator", or the GPU's
    bool emulated;
    int sm_count, capability; // 90 for Hopper
    int l2_bytes;             // 0 in the emulator

    bool (*allocate)(Driver *, Diag *diag, const char *name, size_t bytes, DeviceAddress *address);
    bool (*upload)(Driver *, Diag *diag, DeviceAddress to, const void *from, size_t bytes);
    bool (*download)(Driver *, Diag *diag, void *to, DeviceAddress from, size_t bytes);
    bool (*copy)(Driver *, Diag *diag, DeviceAddress to, DeviceAddress from, size_t bytes); // with no overlap
    bool (*encode_tensor_map)(Driver *, Diag *diag, const TensorMapShape *shape, TensorMap *map);
    // Loads the image, runs the kernel and waits for it. A fault in the kernel is STATUS_NO.
    bool (*launch)(Driver *, Diag *diag, const KernelImage *image, const KernelLaunch *launch);
    // The same for a series. The emulator's times are the host's, and say nothing of any GPU.
    bool (*time)(Driver *, Diag *diag, const KernelImage *image, const KernelLaunch *launch,
                 const Series *series);
    // Starts the kernel on its stream, and neither waits nor allocates. The image stays loaded, and must be
    // the same in every call. The emulator has none.
    bool (*enqueue)(Driver *, Diag *diag, const KernelImage *image, const KernelLaunch *launch);
    void (*close)(Driver *); // frees the driver and all that it allocated
};

Cleanup *driver_defer_close(Arena *arena, Driver *driver); // see arena_defer

// Opens `libcuda` and the first GPU. Gives NULL, with STATUS_MISSING, if there is none.
Driver *gpu_open(Diag *diag);

// The same for any GPU, which must be of the architecture `arch`, as in "sm_90a". The refusal of another
// ends in `advice`.
Driver *gpu_open_for(Diag *diag, const char *arch, int ordinal, const char *advice);

// Of the first GPU, or 0 if there is none. It makes no context there.
int gpu_capability(Arena *arena);

#endif
