// Checks a launch as the driver would, and runs its clusters one after another.
#include "emulator/check/check.h"

#include "base/integer.h"
#include "driver/stuck.h"

#include <string.h>

// The limits of compute capabilities 9.0 and 10.0.
enum {
    MAX_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_HEIGHT = 65535,
    MAX_CLUSTER_BLOCKS = 8,
    MAX_SHARED_BYTES = 227 * 1024,
    MAX_STATIC_SHARED_BYTES = 48 * 1024,
    MAX_LOCAL_BYTES = 512 * 1024,
    MAX_PARAMETER_BYTES = 32764,
    SM_REGISTERS = 65536,
};

#define REFUSE(launch, ...)                                                                                  \
    diag_fail((launch)->diag, STATUS_NO, "the driver would refuse this launch: " __VA_ARGS__)

static uint64_t volume(const unsigned shape[3]) {
    return (uint64_t)shape[0] * shape[1] * shape[2];
}

static bool same_shape(const unsigned a[3], const unsigned b[3]) {
    return !memcmp(a, b, 3 * sizeof *a);
}

static bool shape_blocks(Launch *launch, const KernelLaunch *request) {
    const PtxProgram *program = launch->program;
    const unsigned *grid = request->grid, *block = request->block, *required = program->required_block;
    if (grid[0] > INT32_MAX || grid[1] > MAX_GRID_HEIGHT || grid[2] > MAX_GRID_HEIGHT || !volume(grid))
        return REFUSE(launch, "a grid of %u x %u x %u blocks", grid[0], grid[1], grid[2]);
    if (block[0] > MAX_THREADS || block[1] > MAX_THREADS || block[2] > MAX_BLOCK_DEPTH || !volume(block) ||
        volume(block) > MAX_THREADS)
        return REFUSE(launch, "a block of %u x %u x %u threads", block[0], block[1], block[2]);
    if (required[0] && !same_shape(required, block))
        return REFUSE(launch, "the kernel needs a block of %u x %u x %u threads", required[0], required[1],
                      required[2]);
    launch->threads = (int)volume(block);
    if (program->maximum_block[0] && volume(block) > volume(program->maximum_block))
        return REFUSE(launch, "%d threads are more than the kernel's launch bounds allow", launch->threads);
    memcpy(launch->grid, grid, sizeof launch->grid);
    memcpy(launch->block_shape, block, sizeof launch->block_shape);
    launch->block_warps = (int)ceil_div(launch->threads, WARP_LANES);
    return true;
}

static bool shape_clusters(Launch *launch, const KernelLaunch *request) {
    const unsigned *shape = request->cluster, *required = launch->program->required_cluster;
    bool requested = shape[0] || shape[1] || shape[2];
    if (requested && required[0] && !same_shape(shape, required))
        return REFUSE(launch, "the kernel needs a cluster of %u x %u x %u blocks", required[0], required[1],
                      required[2]);
    launch->has_clusters = requested || required[0];
    if (launch->program->explicit_cluster && !launch->has_clusters)
        return REFUSE(launch, "the kernel needs a cluster shape");
    for (int axis = 0; axis < 3; axis++) {
        unsigned otherwise = required[0] ? required[axis] : 1;
        unsigned extent = requested ? shape[axis] : otherwise;
        if (!extent || launch->grid[axis] % extent)
            return REFUSE(launch, "the grid's extent %u is no multiple of the cluster's, %u",
                          launch->grid[axis], extent);
        launch->cluster_shape[axis] = extent;
    }
    if (volume(launch->cluster_shape) > MAX_CLUSTER_BLOCKS)
        return REFUSE(launch, "a portable cluster has at most %d blocks", MAX_CLUSTER_BLOCKS);
    launch->block_count = (int)volume(launch->cluster_shape);
    launch->warp_count = launch->block_count * launch->block_warps;
    launch->cluster_count = volume(launch->grid) / launch->block_count;
    if (request->cooperative && volume(launch->grid) > (uint64_t)launch->options->sm_count)
        return REFUSE(launch, "%llu blocks cannot all be resident on %d SMs",
                      (unsigned long long)volume(launch->grid), launch->options->sm_count);
    return true;
}

// The assembler's count, or else the cap that the kernel's directives give it.
static int registers_at_launch(const PtxProgram *program, const KernelImage *image) {
    uint64_t threads = volume(program->required_block[0] ? program->required_block : program->maximum_block);
    if (image->registers > 0 || program->maximum_registers)
        return (int)round_up(image->registers > 0 ? image->registers : (int)program->maximum_registers, 8);
    if (!threads || !program->blocks_per_sm)
        return 0;
    int64_t resident = round_up((int64_t)threads, GROUP_WARPS * WARP_LANES) * program->blocks_per_sm;
    return (int)min_of(SM_REGISTERS / resident / 8 * 8, 256);
}

static bool size_resources(Launch *launch, const KernelImage *image, const KernelLaunch *request) {
    const PtxProgram *program = launch->program;
    launch->dynamic_start = SHARED_START + round_up(program->static_shared_bytes, program->dynamic_alignment);
    int64_t shared = (int64_t)launch->dynamic_start - SHARED_START + request->shared_bytes;
    if (shared > MAX_SHARED_BYTES || program->static_shared_bytes > MAX_STATIC_SHARED_BYTES)
        return REFUSE(launch, "%lld bytes of shared memory; a block has at most %d, of which %d static",
                      (long long)shared, MAX_SHARED_BYTES, MAX_STATIC_SHARED_BYTES);
    launch->shared_end = launch->dynamic_start + request->shared_bytes;
    if (program->local_bytes > MAX_LOCAL_BYTES || program->parameter_bytes > MAX_PARAMETER_BYTES)
        return REFUSE(launch, "its local memory or its parameters are too large");
    launch->launch_registers = registers_at_launch(program, image);
    // Each quarter of an SM has a quarter of the registers, and takes every fourth warp.
    if (launch->launch_registers * round_up(launch->block_warps, GROUP_WARPS) * WARP_LANES > SM_REGISTERS)
        return REFUSE(launch, "%d threads of %d registers do not fit in the %d of an SM", launch->threads,
                      launch->launch_registers, SM_REGISTERS);
    return true;
}

static Allocation *allocate_written(Launch *launch, const char *name, size_t size, DeviceAddress *address) {
    if (!global_allocate(launch->memory, launch->diag, name, size, address))
        return NULL;
    Allocation *allocation = &launch->memory->allocations[launch->memory->count - 1];
    global_mark_written(allocation, 0, size);
    return allocation;
}

static bool place_arguments(Launch *launch, const KernelLaunch *request) {
    const PtxProgram *program = launch->program;
    Allocation *allocation =
        allocate_written(launch, "the kernel's parameters", program->parameter_bytes, &launch->parameters);
    if (!allocation)
        return false;
    allocation->read_only = true;
    if (program->parameters.count && !request->arguments)
        return REFUSE(launch, "the kernel has parameters, and there are no arguments");
    for (int i = 0; i < program->parameters.count; i++)
        memcpy(allocation->bytes + program->parameters.at[i].offset, request->arguments[i],
               program->parameters.at[i].size);
    return true;
}

static bool place_variables(Launch *launch) {
    const PtxProgram *program = launch->program;
    if (program->records_waits) {
        DeviceAddress records;
        const Allocation *allocation =
            allocate_written(launch, "the stuck waits", STUCK_WAITS * sizeof(StuckWait), &records);
        if (!allocation)
            return false;
        memset(allocation->bytes, 0, allocation->size);
        launch->stuck_waits = (const StuckWait *)allocation->bytes;
        memcpy(program->variables.data + program->stuck_waits, &records, sizeof records);
    }
    Allocation *allocation =
        allocate_written(launch, "the module's variables", program->variables.length, &launch->variables);
    if (allocation && program->variables.length)
        memcpy(allocation->bytes, program->variables.data, program->variables.length);
    return allocation != NULL;
}

bool launch_take_cluster(Launch *launch, bool oldest, uint64_t *index) {
    while (launch->queued < CANCELLABLE_CLUSTERS && launch->unqueued < launch->cluster_count)
        launch->queue[launch->queued++] = launch->unqueued++;
    if (!launch->queued)
        return false;
    int place = oldest ? 0 : random_below(&launch->random, launch->queued);
    *index = launch->queue[place];
    memmove(&launch->queue[place], &launch->queue[place + 1], (--launch->queued - place) * sizeof *index);
    return true;
}

void launch_report_progress(const Launch *launch) {
    watch_report(launch->options->watch, "emulating",
                 (double)launch->clusters_finished / (double)launch->cluster_count);
}

static bool run_clusters(Launch *launch) {
    if (setjmp(launch->stopped))
        return false;
    cluster_allocate(launch);
    while (launch_take_cluster(launch, true, &launch->cluster_index)) {
        cluster_start(launch);
        cluster_run(launch);
        launch->clusters_finished = launch->unqueued - launch->queued;
        launch_report_progress(launch);
    }
    banks_report(launch);
    return true;
}

static bool prepare_and_run(Launch *launch, const KernelImage *image, const KernelLaunch *request) {
    launch->arena->trap = &launch->trap;
    if (setjmp(launch->trap.jump))
        return diag_fail(launch->diag, STATUS_BAD_INPUT, "the emulator ran out of memory");
    PtxProgram *program = NEW(launch->arena, PtxProgram, 1);
    launch->program = program;
    launch->annotations = annotations_read(launch->arena, image->source);
    return ptx_parse(launch->arena, launch->diag, image->ptx, request->entry, program) &&
           shape_blocks(launch, request) && shape_clusters(launch, request) &&
           size_resources(launch, image, request) && place_arguments(launch, request) &&
           place_variables(launch) &&
           (request->cooperative || request->blocks_wait ? residents_run(launch) : run_clusters(launch));
}

bool launch_run(GlobalMemory *memory, const EmulatorOptions *options, Diag *diag, const KernelImage *image,
                const KernelLaunch *request) {
    if (!image->ptx)
        return diag_fail(diag, STATUS_BAD_INPUT, "the emulator needs the kernel's PTX");
    Arena arena = {0}, cluster_arena = {0};
    Launch launch = {.arena = &arena,
                     .cluster_arena = &cluster_arena,
                     .diag = diag,
                     .options = options,
                     .checked = !options->unchecked,
                     .random = {options->seed},
                     .memory = memory,
                     .callers_allocations = memory->count,
                     .source = image->source,
                     .report = {.arena = &arena},
                     .printed = {.arena = &arena}};
    bool done = prepare_and_run(&launch, image, request);
    if (!done && launch.stuck_waits)
        stuck_waits_describe(diag, launch.stuck_waits);
    global_release(memory, launch.callers_allocations);
    global_forget_owners(memory);
    arena_free(&cluster_arena);
    arena_free(&arena);
    return done;
}
