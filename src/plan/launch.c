// Describes the launch: the kernel's parameters, tensor maps and entry points.
//
// Needs: the block's size and its shared memory.
// Leaves: the plan's Launch, but for its Work.
#include "graph/structure.h"
#include "plan/placement.h"
#include "plan/planner.h"

#include <string.h>

_Static_assert((int)VIEW_OUTSIDE == TMA_OUTSIDE, "the lowering's coordinate lies outside every view");

static LaunchMap map_of(const Kernel *kernel, const Transfer *transfer) {
    const Tensor *tensor = &kernel->program->tensors.at[transfer->tensor];
    SharedLayout tile = transfer->buffer == NONE ? transfer->staging : fetched_layout(kernel, transfer);
    const SharedLayout *layout = &tile;
    LaunchMap map = {.tensor = transfer->tensor, .swizzle = layout->swizzled ? layout->pitch : 0};
    int pieces = transfer->multicast ? CLUSTER_BLOCKS : 1;
    for (int d = 0; d < tensor->rank; d++)
        map.box[d] = d == tensor->row_dim ? layout_box_rows(layout, pieces) : 1;
    map.box[tensor->rank - 1] = layout->pitch / (int)ceil_div(type_bits(tensor->type), 8);
    return map;
}

int plan_map(const Plan *plan, const Transfer *transfer) {
    LaunchMap wanted = map_of(plan->kernel, transfer);
    for (int m = 0; m < plan->launch.maps.count; m++)
        if (!memcmp(&plan->launch.maps.at[m], &wanted, sizeof wanted))
            return m;
    return NONE;
}

static void add_parameter(const Planner *p, ParameterKind kind, int ref, int dim) {
    VEC_PUSH(p->arena, &p->plan->launch.parameters, (Parameter){kind, ref, dim});
}

static void add_views(const Planner *p) {
    const Kernel *kernel = p->kernel;
    Launch *launch = &p->plan->launch;
    for (TensorId t = 0; t < kernel->program->tensors.count; t++) {
        bool has_map = false;
        VEC_EACH (map, &launch->maps)
            has_map |= map->tensor == t;
        LaunchView view = {.tensor = t};
        VEC_EACH (task, &kernel->tasks)
            view.stored |= task_stages(kernel, task) && task_transfer(kernel, task)->tensor == t;
        VEC_EACH (transfer, &kernel->transfers)
            view.multicast |= transfer->multicast && transfer->tensor == t;
        if (has_map)
            VEC_PUSH(p->arena, &launch->views, view);
    }
    if (launch->views.count)
        launch->unaligned_entry = arena_printf(p->arena, "%s_unaligned", launch->entry);
}

int64_t unshared_traffic(const Kernel *kernel) {
    int64_t bytes = graph_traffic(&kernel->graph, kernel->target->l2_bandwidth);
    VEC_EACH (task, &kernel->tasks)
        if (task->kind == TASK_FETCH && task_transfer(kernel, task)->multicast)
            bytes +=
                fetched_bytes(kernel, task_transfer(kernel, task)) / CLUSTER_BLOCKS * (CLUSTER_BLOCKS - 1);
    return bytes;
}

// A block that only fills up a cluster must not load what another block writes.
static int lone_percent(const Kernel *kernel, int64_t ii) {
    VEC_EACH (tensor, &kernel->program->tensors)
        if (tensor->read && tensor->written)
            return 0;
    const Target *target = kernel->target;
    int64_t percent =
        100 * unshared_traffic(kernel) / target->machine.bandwidth.at[target->l2_bandwidth].amount / ii;
    return percent > 100 ? (int)percent : 0;
}

void describe_grouping(const Kernel *kernel, int64_t ii, Launch *launch) {
    launch->sm_blocks = kernel->target ? kernel->target->blocks : 1;
    launch->cluster = kernel->clustered ? CLUSTER_BLOCKS : 1;
    launch->cluster_index = kernel->fastest;
    launch->even_size = kernel->even_size;
    launch->cluster_required = kernel->paired;
    launch->runs = kernel->program->runs;
    launch->joiner = kernel->program->joiner;
    if (kernel->target && runs_stream(kernel->program))
        launch->most_blocks = (int)round_up(kernel->target->sms * launch->sm_blocks, launch->cluster);
    if (kernel->target && kernel->clustered && !kernel->paired)
        launch->lone_percent = lone_percent(kernel, ii);
}

void describe_launch(Planner *p) {
    const Kernel *kernel = p->kernel;
    const Program *program = kernel->program;
    Launch *launch = &p->plan->launch;
    launch->entry = arena_printf(p->arena, "%s_kernel", program->name);
    launch->arch = kernel->chip->arch;
    launch->dependent = p->choice->dependent;
    describe_grouping(kernel, p->schedule->ii, launch);
    if (p->choice->tiles == TILES_PLANNED) // its queues are level whatever the waves
        launch->lone_percent = 0;
    launch->rescales = kernel->lags || kernel->program->merged;
    if (program->joiner != JOINER_CLUSTER)
        launch->record_bytes = program->record_words * (int)sizeof(float);
    launch->cooperative = program->joiner == JOINER_ALL;

    bool *by_threads = NEW(p->arena, bool, program->tensors.count);
    VEC_EACH (task, &kernel->tasks) {
        if (task->kind == TASK_TOKEN)
            by_threads[0] = true;
        launch->has_rare_paths |= task->shortcuts.mostly_skips;
        if (task->kind != TASK_FETCH && task->kind != TASK_STORE)
            continue;
        const Transfer *transfer = &kernel->transfers.at[node_at(kernel, task->node)->transfer];
        by_threads[transfer->tensor] |= transfer->threads;
        launch->has_rare_paths |= transfer->copying == COPY_ROWS || transfer->copying == COPY_ODD_ROWS;
        if (transfer->tma && plan_map(p->plan, transfer) == NONE)
            add_parameter(p, PARAMETER_MAP, VEC_PUSH(p->arena, &launch->maps, map_of(kernel, transfer)), 0);
    }
    VEC_EACH (node, &kernel->nodes)
        if (node->kind == NODE_ELEMENT)
            by_threads[node->tensor] = true;
    for (TensorId t = 0; t < program->tensors.count; t++) {
        if (!by_threads[t] || program->tensors.at[t].scratch)
            continue;
        add_parameter(p, PARAMETER_POINTER, t, 0);
        for (int d = 0; d < program->tensors.at[t].rank - 1; d++)
            add_parameter(p, PARAMETER_STRIDE, t, d);
    }
    for (int s = 0; s < program->sizes.count; s++)
        add_parameter(p, PARAMETER_SIZE, s, 0);
    for (int s = 0; s < program->scalars.count; s++)
        add_parameter(p, PARAMETER_SCALAR, s, 0);
    add_views(p);
}
