// The part of `libcuda` that Twill uses. The declarations follow cuda.h, so that building needs no toolkit.
#ifndef TWILL_DRIVER_LIBCUDA_H
#define TWILL_DRIVER_LIBCUDA_H

#include "driver/driver.h"

// Values of cuda.h's enumerations.
enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_NOT_READY = 600,
    ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    ATTRIBUTE_L2_BYTES = 38,
    ATTRIBUTE_CAPABILITY_MAJOR = 75,
    ATTRIBUTE_CAPABILITY_MINOR = 76,
    FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
    LAUNCH_COOPERATIVE = 2,
    LAUNCH_CLUSTER_DIMENSION = 4,
    LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    INTERLEAVE_NONE = 0,
    L2_PROMOTION_128B = 2,
    FILL_WITH_ZEROS = 0,
    EVENT_DEFAULT = 0,
};

// CUlaunchAttribute
typedef struct LaunchAttribute {
    int id;
    _Alignas(8) union {
        char pad[64];
        unsigned cluster[3];
        int allowed;
    } value;
} LaunchAttribute;

// CUlaunchConfig
typedef struct LaunchConfig {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    LaunchAttribute *attributes;
    unsigned attribute_count;
} LaunchConfig;

typedef struct Cuda {
    int (*init)(unsigned flags);
    int (*error_name)(int result, const char **name);
    int (*get_device)(int *device, int ordinal);
    int (*device_name)(char *name, int size, int device);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device);
    int (*release_context)(int device);
    int (*set_context)(void *context);
    int (*allocate)(DeviceAddress *address, size_t bytes);
    int (*free)(DeviceAddress address);
    int (*allocate_in_host)(void **address, size_t bytes);
    int (*free_in_host)(void *address);
    int (*upload)(DeviceAddress to, const void *from, size_t bytes);
    int (*download)(void *to, DeviceAddress from, size_t bytes);
    int (*copy)(DeviceAddress to, DeviceAddress from, size_t bytes);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*get_function)(void **function, void *module, const char *name);
    int (*get_variable)(DeviceAddress *address, size_t *bytes, void *module, const char *name);
    int (*set_function_attribute)(void *function, int attribute, int value);
    int (*launch)(const LaunchConfig *config, void *function, void **arguments, void **extra);
    int (*query_stream)(void *stream);
    int (*synchronise_stream)(void *stream);
    int (*fill)(DeviceAddress address, unsigned char byte, size_t bytes, void *stream);
    int (*create_event)(void **event, unsigned flags);
    int (*record_event)(void *event, void *stream);
    int (*elapsed)(float *milliseconds, void *start, void *end);
    int (*destroy_event)(void *event);
    int (*encode_tiled)(TensorMap *map, int type, uint32_t rank, DeviceAddress base, const uint64_t *extents,
                        const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave,
                        int swizzle, int promotion, int fill);
} Cuda;

// Opens the library, or fails with STATUS_MISSING.
bool libcuda_load(Cuda *cuda, Diag *diag);

#endif
