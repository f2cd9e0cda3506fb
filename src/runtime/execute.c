#include "runtime/execute.h"

#include "base/integer.h"
#include "runtime/steps.h"
#include "runtime/walk.h"

enum { GPU_TIMEOUT_SECONDS = 60 };

static MapType map_type(Type type) {
    static const MapType TYPES[TYPE_COUNT] = {[TYPE_I32] = MAP_I32,
                                              [TYPE_I64] = MAP_I64,
                                              [TYPE_F32] = MAP_F32,
                                              [TYPE_F16] = MAP_F16,
                                              [TYPE_BF16] = MAP_BF16};
    return type_bits(type) <= 8 ? MAP_U8 : TYPES[type];
}

static bool encode_map(Diag *diag, Driver *driver, const LaunchMap *map, const DeviceBuffer *buffer,
                       TensorMap *encoded) {
    const Array *array = buffer->array;
    if (array->rank > TENSOR_MAP_MAX_RANK)
        return diag_fail(diag, STATUS_BAD_INPUT, "'%s' has %d dimensions, and a tensor map at most %d",
                         array->name, array->rank, TENSOR_MAP_MAX_RANK);
    View view = buffer_view(buffer);
    if (view_is_too_long(&view))
        return diag_fail(diag, STATUS_BAD_INPUT,
                         "'%s' is %s, and a tensor that is moved in tiles has at most %d "
                         "elements along a dimension",
                         array->name, shape_text(diag->arena, array->shape, array->rank), VIEW_OUTSIDE);
    if (!view.mapped)
        return true;
    TensorMapShape shape = {
        .type = map_type(array->type), .rank = array->rank, .base = view.address, .swizzle = map->swizzle};
    for (int d = 0; d < view.rank; d++) {
        shape.extents[d] = array->count ? (uint64_t)view.extents[d] : 1;
        shape.box[d] = (uint32_t)map->box[view.rank - 1 - d];
        if (d)
            shape.strides[d - 1] = (uint64_t)view.strides[d];
    }
    return driver->encode_tensor_map(driver, diag, &shape, encoded);
}

typedef struct Extras {
    DeviceAddress workspace;
    uint32_t resident;
    DeviceAddress none;
    WorkOrder walk;
} Extras;

static bool is_dense(const DeviceBuffer *buffer) {
    int64_t dense = 1;
    for (int d = buffer->array->rank - 1; d >= 0; dense *= buffer->array->shape[d--])
        if (buffer->array->shape[d] > 1 && buffer->strides[d] != dense)
            return false;
    return buffer->address % MAP_ALIGNMENT == 0;
}

static const void *argument_of(const Program *program, const Parameter *parameter,
                               const DeviceBuffer *buffers, const TensorMap *maps, const Extras *extras) {
    switch (parameter->kind) {
    case PARAMETER_MAP:
        return &maps[parameter->ref];
    case PARAMETER_POINTER:
        return &buffers[parameter->ref].address;
    case PARAMETER_DENSE:
        return is_dense(&buffers[parameter->ref]) ? &buffers[parameter->ref].address : &extras->none;
    case PARAMETER_STRIDE:
        return &buffers[parameter->ref].strides[parameter->dim];
    case PARAMETER_WORKSPACE:
        return &extras->workspace;
    case PARAMETER_EXTENT:
        return &extras->walk.extents[parameter->ref];
    case PARAMETER_BANDS:
        return &extras->walk.bands;
    case PARAMETER_RESIDENT:
        return &extras->resident;
    case PARAMETER_SIZE:
        return &program->sizes.at[parameter->ref].value;
    default:
        return &program->scalars.at[parameter->ref].value;
    }
}

// A tensor map is aligned more strictly than the arena's memory.
static TensorMap *new_maps(Arena *arena, int count) {
    unsigned char *bytes = arena_alloc(arena, (size_t)count + 1, sizeof(TensorMap));
    return (TensorMap *)(bytes + -(uintptr_t)bytes % _Alignof(TensorMap));
}

const DeviceBuffer *first_unaligned(const Launch *launch, const DeviceBuffer *buffers) {
    VEC_EACH (needed, &launch->views) {
        View view = buffer_view(&buffers[needed->tensor]);
        if (!view_is_aligned(&view, needed->stored))
            return &buffers[needed->tensor];
    }
    return NULL;
}

static bool can_multicast(const Launch *launch, const DeviceBuffer *buffers) {
    VEC_EACH (view, &launch->views)
        if (view->multicast && !buffer_view(&buffers[view->tensor]).mapped)
            return false;
    return true;
}

bool execute_prepare(Diag *diag, Driver *driver, const Program *program, const Launch *launch,
                     const DeviceBuffer *buffers, DeviceAddress workspace, int sm_count, KernelLaunch *call) {
    Grid grid;
    *call = (KernelLaunch){0};
    if (program->chain)
        return steps_prepare(diag, driver, program, buffers, workspace, sm_count, call);
    if (!launch_grid(diag, program, launch, sm_count, workspace != 0, &grid))
        return false;
    if (!grid.blocks)
        return true;
    if (launch->work.tiles == TILES_PLANNED && !workspace)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s needs its plan in a workspace", program->name);
    if (launch->record_bytes && !workspace)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s needs a workspace, in which the runs of its loop meet",
                         program->name);
    return execute_on_grid(diag, driver, program, launch, buffers, workspace, &grid, call);
}

bool execute_on_grid(Diag *diag, Driver *driver, const Program *program, const Launch *launch,
                     const DeviceBuffer *buffers, DeviceAddress workspace, const Grid *grid,
                     KernelLaunch *call) {
    TensorMap *maps = new_maps(diag->arena, launch->maps.count);
    for (int i = 0; i < launch->maps.count; i++)
        if (!encode_map(diag, driver, &launch->maps.at[i], &buffers[launch->maps.at[i].tensor], &maps[i]))
            return false;
    bool clustered = grid->cluster > 1 && can_multicast(launch, buffers);
    *call =
        (KernelLaunch){.entry = launch_entry(launch, entry_for(launch, buffers)),
                       .grid = {(unsigned)grid->blocks, 1, 1},
                       .block = {(unsigned)launch->threads, 1, 1},
                       .cluster = {clustered ? (unsigned)grid->cluster : 0, clustered, clustered},
                       .shared_bytes = (unsigned)launch->shared_bytes,
                       .arguments = NEW(diag->arena, void *, launch->parameters.count + launch->views.count),
                       .cooperative = launch->cooperative,
                       .blocks_wait = launch->joiner == JOINER_STREAM,
                       .timeout_seconds = GPU_TIMEOUT_SECONDS};
    Extras *extras = NEW(diag->arena, Extras, 1);
    *extras = (Extras){.workspace = workspace, .resident = (uint32_t)grid->resident};
    if (launch->work.has_divisors)
        extras->walk = walk_make(diag->arena, program, launch, grid->cluster);
    for (int i = 0; i < launch->parameters.count; i++)
        call->arguments[i] = (void *)argument_of(program, &launch->parameters.at[i], buffers, maps, extras);
    for (int v = 0; v < launch->views.count; v++) {
        View view = buffer_view(&buffers[launch->views.at[v].tensor]);
        call->arguments[launch->parameters.count + v] = arena_copy(diag->arena, &view, sizeof view);
    }
    return true;
}
