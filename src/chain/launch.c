// Describes a chain's one launch, which has what any of its steps needs.
#include "base/integer.h"
#include "chain/chain.h"

#include <string.h>

static LaunchMap map_in_chain(const ChainStep *step, int step_map) {
    LaunchMap map = step->plan->launch.maps.at[step_map];
    map.tensor = step->bindings.at[map.tensor].tensor;
    return map;
}

int chain_map(const Chain *chain, const ChainStep *step, int step_map) {
    LaunchMap wanted = map_in_chain(step, step_map);
    for (int m = 0; m < chain->launch.maps.count; m++)
        if (!memcmp(&chain->launch.maps.at[m], &wanted, sizeof wanted))
            return m;
    return NONE;
}

static void add_parameter(Arena *arena, Launch *launch, Parameter parameter) {
    VEC_EACH (known, &launch->parameters)
        if (!memcmp(known, &parameter, sizeof parameter))
            return;
    VEC_PUSH(arena, &launch->parameters, parameter);
}

static void add_view(Arena *arena, Launch *launch, LaunchView view) {
    VEC_EACH (known, &launch->views) {
        if (known->tensor == view.tensor) {
            known->stored |= view.stored;
            return;
        }
    }
    VEC_PUSH(arena, &launch->views, view);
}

static void add_step(Arena *arena, Chain *chain, const ChainStep *step) {
    Launch *launch = &chain->launch;
    const Launch *own = &step->plan->launch;
    VEC_EACH (parameter, &own->parameters) {
        if (parameter->kind == PARAMETER_MAP && chain_map(chain, step, parameter->ref) == NONE)
            add_parameter(arena, launch,
                          (Parameter){PARAMETER_MAP,
                                      VEC_PUSH(arena, &launch->maps, map_in_chain(step, parameter->ref)), 0});
        if (parameter->kind == PARAMETER_POINTER || parameter->kind == PARAMETER_STRIDE)
            add_parameter(
                arena, launch,
                (Parameter){parameter->kind, step->bindings.at[parameter->ref].tensor, parameter->dim});
    }
    VEC_EACH (view, &own->views)
        add_view(arena, launch,
                 (LaunchView){.tensor = step->bindings.at[view->tensor].tensor, .stored = view->stored});
    launch->arch = own->arch;
    launch->rescales |= own->rescales;
    launch->threads = (int)max_of(launch->threads, own->threads);
    launch->shared_bytes = (int)max_of(launch->shared_bytes, own->shared_bytes);
}

void chain_describe_launch(Arena *arena, Chain *chain) {
    Launch *launch = &chain->launch;
    *launch = (Launch){.entry = arena_printf(arena, "%s_kernel", chain->inner.name),
                       .sm_blocks = 1,
                       .cluster = 1,
                       .of_steps = chain->each,
                       .cooperative = !chain->each};
    launch->work =
        (Work){.tiles = TILES_PLANNED, .devices = 1, .tables = NEW(arena, bool, chain->inner.tensors.count)};
    VEC_EACH (step, &chain->steps)
        if (!step_is_loop(step))
            add_step(arena, chain, step);
    for (int i = 0; i < chain->touch_count; i++)
        if (chain->script.touches[i].kind == TOUCH_AHEAD)
            add_parameter(arena, launch, (Parameter){PARAMETER_DENSE, chain->script.touches[i].tensor, 0});
    for (int s = 0; s < chain->size_count; s++)
        add_parameter(arena, launch, (Parameter){PARAMETER_SIZE, s, 0});
    for (int s = 0; s < chain->inner.scalars.count; s++)
        add_parameter(arena, launch, (Parameter){PARAMETER_SCALAR, s, 0});
    add_parameter(arena, launch, (Parameter){PARAMETER_WORKSPACE, 0, 0});
    if (launch->views.count)
        launch->unaligned_entry = arena_printf(arena, "%s_unaligned", launch->entry);
}
