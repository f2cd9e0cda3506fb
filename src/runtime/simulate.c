// The launch is prepared as for a GPU, through a driver that only hands out addresses.
#include "runtime/simulate.h"

#include "base/integer.h"
#include "runtime/census.h"
#include "runtime/execute.h"
#include "runtime/workspace.h"

typedef struct AddressSpace {
    Driver driver;
    DeviceAddress next;
} AddressSpace;

static bool allocate(Driver *driver, Diag *diag, const char *name, size_t bytes, DeviceAddress *address) {
    (void)diag, (void)name;
    AddressSpace *space = (AddressSpace *)driver;
    *address = space->next;
    space->next += (DeviceAddress)round_up((int64_t)bytes + 1, 1024);
    return true;
}

static bool encode_nothing(Driver *driver, Diag *diag, const TensorMapShape *shape, TensorMap *map) {
    (void)driver, (void)diag, (void)shape, (void)map;
    return true;
}

// Bounds and indices can come only from the integers that are loaded as scalars.
static void add_table(Arena *arena, const DeviceBuffer *buffer, const Array *table, ReplayLaunch *prepared) {
    if (table->type != TYPE_I32 || table->count != buffer->array->count)
        return;
    int32_t *words = NEW(arena, int32_t, table->count);
    for (int64_t i = 0; i < table->count; i++)
        words[i] = array_at(table, i).i;
    VEC_PUSH(arena, &prepared->memory,
             (KnownMemory){buffer->address, (size_t)table->count * sizeof *words, (unsigned char *)words});
}

static bool prepare_launch(Diag *diag, const Program *program, const Launch *launch,
                           const RunOptions *options, ReplayLaunch *prepared, EntryPoint *entry) {
    Arena *arena = diag->arena;
    int sms = options->sm_count ? (int)min_of(options->sm_count, options->machine_sms) : options->machine_sms;
    const char **paths = data_paths(diag, program, "--in", options->inputs);
    const Array *arrays = paths ? arrays_of(arena, diag, program, MAX_SAMPLED_ELEMENTS) : NULL;
    const Array *tables = arrays ? census_load_scalars(diag, program, paths, options->seed) : NULL;
    Workspace workspace;
    Grid grid;
    if (!tables || !launch_grid(diag, program, launch, sms, true, &grid) ||
        !workspace_make(diag, program, launch, tables, sms, &workspace))
        return false;
    if (!grid.blocks)
        return diag_fail(diag, STATUS_BAD_INPUT, "at these sizes %s has no work tile to replay",
                         program->name);

    AddressSpace space = {{.allocate = allocate, .encode_tensor_map = encode_nothing}, UINT64_C(1) << 40};
    DeviceBuffer *buffers = NEW(arena, DeviceBuffer, program->tensors.count);
    for (int i = 0; i < program->tensors.count; i++) {
        if (!buffer_create(diag, &space.driver, &arrays[i], (Spacing){0}, &buffers[i]))
            return false;
        add_table(arena, &buffers[i], &tables[i], prepared);
    }
    VEC_PUSH(arena, &prepared->memory,
             (KnownMemory){space.next, workspace.size, (unsigned char *)workspace.words});
    KernelLaunch call;
    if (!execute_prepare(diag, &space.driver, program, launch, buffers, space.next, sms, &call))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        prepared->grid[axis] = (int)call.grid[axis];
        prepared->block[axis] = (int)call.block[axis];
        prepared->cluster[axis] = (int)max_of(call.cluster[axis], 1);
    }
    prepared->resident = grid.resident;
    prepared->neighbours = (int)min_of((grid.resident - 1) / sms, launch->sm_blocks - 1);
    prepared->arguments = call.arguments;
    *entry = entry_for(launch, buffers);
    return true;
}

bool simulate_kernel(Diag *diag, const Target *target, const Program *program, Binary *binary,
                     const RunOptions *options, int64_t most_cycles, Replayed *replayed) {
    const Launch *launch = binary->launch;
    ReplayLaunch prepared = {
        .has_rare_paths = launch->has_rare_paths, .most_cycles = most_cycles, .watch = &options->watch};
    EntryPoint entry = ENTRY_ALIGNED;
    if (!prepare_launch(diag, program, launch, options, &prepared, &entry))
        return false;
    const KernelImage *image = binary_image(diag, binary, entry);
    const char *listing =
        image ? disassemble(diag, &(Source){binary->cuda->path, image->cubin, image->cubin_size}) : NULL;
    SassKernel *kernel = NEW(diag->arena, SassKernel, 1);
    if (!listing || !sass_read(diag, listing, launch_entry(launch, entry), kernel))
        return false;
    int parameters = launch->parameters.count + (entry == ENTRY_UNALIGNED ? launch->views.count : 0);
    if (kernel->parameters.count != parameters)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s takes %d parameters, and its launcher passes %d",
                         kernel->name, kernel->parameters.count, parameters);
    return replay(diag, target->whole_sm ? target->whole_sm : target, kernel, &prepared, replayed);
}
