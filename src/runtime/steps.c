#include "runtime/steps.h"

#include "runtime/execute.h"
#include "runtime/reference.h"

#include <math.h>
#include <string.h>

// Of all the chain's tensors, with no values. NULL on error.
static Array *shapes_of(Diag *diag, const Program *program, int64_t limit) {
    Program whole = *program;
    whole.tensors = program->chain->inner.tensors;
    return arrays_of(diag->arena, diag, &whole, limit);
}

const DeviceBuffer *with_scratch(Diag *diag, const Program *program, const DeviceBuffer *buffers,
                                 DeviceAddress workspace) {
    if (!program->chain)
        return buffers;
    Measure measure;
    const Array *shapes =
        chain_measure(diag, program, 0, &measure) ? shapes_of(diag, program, INT64_MAX) : NULL;
    if (!shapes)
        return NULL;
    Walk walk = chain_walk(diag->arena, program);
    DeviceBuffer *all = NEW(diag->arena, DeviceBuffer, walk.script->tensor_count);
    memcpy(all, buffers, sizeof *all * (size_t)program->tensors.count);
    for (int t = program->tensors.count; t < walk.script->tensor_count; t++) {
        long long strides[MAX_RANK] = {0};
        all[t] = (DeviceBuffer){.array = &shapes[t],
                                .address = workspace + (DeviceAddress)scratch_offset(&walk, t, strides)};
        for (int d = 0; d < shapes[t].rank; d++)
            all[t].strides[d] = strides[d];
    }
    return all;
}

// They all come from one image, so one unaligned tensor gives every step its second entry point.
static bool prepare_each(Diag *diag, Driver *driver, const Program *program, const DeviceBuffer *buffers,
                         int sm_count, KernelLaunch *call) {
    Arena *arena = diag->arena;
    const Chain *chain = program->chain;
    EntryPoint entry = entry_for(&chain->launch, buffers);
    KernelLaunch *last = NULL;
    Walk walk = chain_walk(arena, program);
    for (int number; (number = walk_next(&walk)) >= 0;) {
        const ChainStep *step = &chain->steps.at[number];
        const Launch *launch = &step->plan->launch;
        Program pass = chain_pass(arena, program, &walk, step_program(step));
        DeviceBuffer *own = NEW(arena, DeviceBuffer, pass.tensors.count);
        for (TensorId t = 0; t < pass.tensors.count; t++)
            own[t] = buffers[step->bindings.at[t].tensor];
        KernelLaunch *next = last ? NEW(arena, KernelLaunch, 1) : call;
        if (!execute_prepare(diag, driver, &pass, launch, own, 0, sm_count, next))
            return false;
        if (!next->grid[0])
            continue;
        next->entry = launch_entry(launch, launch->unaligned_entry ? entry : ENTRY_ALIGNED);
        next->dependent = true;
        if (last)
            last->next = next;
        last = next;
    }
    return true;
}

bool steps_prepare(Diag *diag, Driver *driver, const Program *program, const DeviceBuffer *buffers,
                   DeviceAddress workspace, int sm_count, KernelLaunch *call) {
    const Chain *chain = program->chain;
    if (chain->each)
        return prepare_each(diag, driver, program, buffers, sm_count, call);
    Walk walk = chain_walk(diag->arena, program);
    DeviceAddress plan = workspace + (DeviceAddress)scratch_offset(&walk, walk.script->tensor_count, NULL);
    Grid grid = {.cluster = 1, .resident = sm_count, .blocks = sm_count};
    return execute_on_grid(diag, driver, program, &chain->launch, buffers, plan, &grid, call);
}

// A scratch tensor of floats begins as NaN, so that a use of what nothing wrote shows.
static Array *with_undefined_scratch(Diag *diag, const Program *program, const Array *given) {
    Array *arrays = shapes_of(diag, program, MAX_RUN_ELEMENTS);
    for (int t = 0; arrays && t < program->chain->inner.tensors.count; t++) {
        if (t < program->tensors.count) {
            arrays[t] = given[t];
            continue;
        }
        arrays[t].at = NEW(diag->arena, Element, arrays[t].count);
        for (int64_t i = 0; type_is_float(arrays[t].type) && i < arrays[t].count; i++)
            arrays[t].at[i].f = NAN;
    }
    return arrays;
}

static bool run_passes(Diag *diag, const Program *program, const Array *given, int sample,
                       const Watch *watch) {
    Measure measure;
    const Array *arrays =
        chain_measure(diag, program, 0, &measure) ? with_undefined_scratch(diag, program, given) : NULL;
    Walk walk = chain_walk(diag->arena, program);
    for (int number; arrays && (number = walk_next(&walk)) >= 0;) {
        const ChainStep *step = &program->chain->steps.at[number];
        Program pass = chain_pass(diag->arena, program, &walk, step_program(step));
        Array *own = NEW(diag->arena, Array, pass.tensors.count);
        for (TensorId t = 0; t < pass.tensors.count; t++)
            own[t] = arrays[step->bindings.at[t].tensor];
        if (!reference_run_part(diag, &pass, own, sample, NULL, NULL, watch))
            return false;
    }
    return arrays != NULL;
}

bool steps_reference(Diag *diag, const Program *program, Array *arrays, int sample, const Watch *watch) {
    Diag own = {.arena = arena_child(diag->arena)};
    bool done = run_passes(&own, program, arrays, sample, watch) || diag_copy(diag, &own);
    arena_free(own.arena);
    return done;
}
