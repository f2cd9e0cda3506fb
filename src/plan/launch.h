// How a kernel is launched. This one description drives both `run` and the generated launcher.
#ifndef TWILL_PLAN_LAUNCH_H
#define TWILL_PLAN_LAUNCH_H

#include "plan/work.h"

// A tensor map over the whole of one tensor. It is made only if the tensor's View is `mapped`.
// f32, i32, f16 and bf16 keep their element type; the narrower types are mapped as bytes, so a u4 tensor's
// innermost extent is halved. An empty tensor is mapped with every extent 1, every stride 16 and any
// aligned base: the kernel then keeps its accesses outside.
typedef struct LaunchMap {
    TensorId tensor;
    int box[MAX_RANK]; // in the tensor's order of dimensions, and in the map's elements
    int swizzle;       // in bytes
} LaunchMap;

// A tensor that has a map.
typedef struct LaunchView {
    TensorId tensor;
    bool stored;    // through one of its maps
    bool multicast; // a cluster's blocks keep in step through it, so if it has no map they run alone
} LaunchView;

// A kernel with maps has two entry points. The first leaves those tensors to TMA alone. The second takes a
// View of each after the other parameters, and has threads move what TMA cannot.
typedef enum EntryPoint { ENTRY_ALIGNED, ENTRY_UNALIGNED, ENTRY_POINTS } EntryPoint;

typedef enum ParameterKind {
    PARAMETER_MAP,       // maps[ref], 128 bytes
    PARAMETER_POINTER,   // of tensors[ref]
    PARAMETER_STRIDE,    // int64: of dimension `dim` of tensors[ref], in elements
    PARAMETER_SIZE,      // int32
    PARAMETER_SCALAR,    // float
    PARAMETER_WORKSPACE, // a pointer, which may be null
    PARAMETER_RESIDENT,  // uint32: how many blocks the GPU holds at once
    PARAMETER_EXTENT,    // a Divisor: of grid[ref], rounded up to whole clusters
    PARAMETER_BANDS,
    PARAMETER_DENSE, // a pointer to tensors[ref] if that is dense and aligned to 16 bytes; else null
} ParameterKind;

typedef struct Parameter {
    ParameterKind kind;
    int ref, dim;
} Parameter;

// Blocks are persistent. min(work tiles, `sm_blocks` * SMs) of them are resident, less any that make no whole
// cluster, and the grid has more only if they may stop stealing. With no work tile nothing is launched. There
// are fewer than 2^31 work tiles.
typedef struct Launch {
    const char *entry;
    const char *unaligned_entry; // NULL without maps
    const char *arch;            // "sm_90a" or "sm_100a"
    int threads, shared_bytes;
    int sm_blocks; // that share an SM
    // Blocks in a cluster; 1 for none. A kernel with clusters also runs without, and is launched so unless
    // the extent of grid[cluster_index] is a multiple of `cluster` and there are that many SMs.
    int cluster, cluster_index;
    int even_size; // the position of a size that must be even for that too; or NONE
    // A lone block takes this share of the time of one in a cluster. An odd extent is rounded up if the waves
    // are then shorter. With 0 it never is.
    int lone_percent;
    bool cluster_required; // it runs only in clusters, and any odd extent is rounded up
    bool of_steps;         // it stands for the launches of a chain's steps
    bool cooperative;      // its blocks wait for each other, so all must be resident
    bool dependent;        // programmatic dependent launch: it waits for the kernel before it by itself
    bool rescales;         // a running maximum lags, or its parts are merged; either changes the rounding
    bool has_rare_paths;   // its warps vote on data to skip a rescale or a slow copy, and mostly do
    // Of a split loop: the blocks that share a work tile, and its part of a workspace. Else 0.
    int runs, record_bytes;
    int most_blocks; // of a streamed loop, whose workspace has a record for each block; else 0
    // Runs that meet are resident together: as a cluster that takes one work tile, or in a cooperative
    // launch.
    Joiner joiner;
    Work work;
    VEC(LaunchMap) maps;
    VEC(LaunchView) views;
    VEC(Parameter) parameters;
} Launch;

// Whether some blocks may lie past the grid's end, only to fill up their clusters. They store nothing.
static inline bool launch_may_pad(const Launch *launch) {
    return launch->cluster_required || launch->lone_percent;
}

// Whether a launch takes a workspace that is zeroed once.
static inline bool launch_takes_zeros(const Launch *launch) {
    return launch->record_bytes || (launch->work.tiles == TILES_STEAL && !launch->work.cancels);
}

static inline const char *launch_entry(const Launch *launch, EntryPoint entry) {
    return entry == ENTRY_ALIGNED ? launch->entry : launch->unaligned_entry;
}

// A file that is compiled with this macro defined lacks that entry point.
static inline const char *entry_omitting_macro(EntryPoint entry) {
    return entry == ENTRY_ALIGNED ? "TWILL_NO_ALIGNED_ENTRY" : "TWILL_NO_UNALIGNED_ENTRY";
}

#endif
