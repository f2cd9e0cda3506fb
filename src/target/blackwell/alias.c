// Lets tiles share columns of tensor memory. The buffers of one allocation follow one another in every trip:
// each is written only once the one before it has been read.
//
// Needs: tasks, and an allocation for each tile.
// Leaves: the merged allocations, and `tmem_order`.
#include "target/blackwell/blackwell.h"

#include <string.h>

static TaskId first_writer_of(const Kernel *kernel, BufferId buffer) {
    for (TaskId t = 0; t < kernel->tasks.count; t++)
        if (kernel->tasks.at[t].buffer == buffer)
            return t;
    return NONE;
}

static TaskId allocation_writer(const Kernel *kernel, const Allocation *allocation) {
    return allocation->buffers.count ? first_writer_of(kernel, allocation->buffers.at[0]) : NONE;
}

static bool is_rewritten_each_trip(const Kernel *kernel, const Allocation *allocation) {
    return allocation->buffers.count && allocation->outer_buffer == NONE &&
           kernel->buffers.at[allocation->buffers.at[0]].region == kernel_body(kernel);
}

// Orders the readers of `buffer` before a task of `distance` trips later.
static void order_after_readers(Lowering *l, int buffer, TaskId writer, int distance) {
    for (int t = 0; t < l->kernel->tasks.count; t++)
        VEC_EACH (input, &l->kernel->tasks.at[t].buffers)
            if (input->from == buffer && (t != writer || distance > input->distance))
                VEC_PUSH(l->arena, &l->tmem_order,
                         (Edge){.from = t, .to = writer, .distance = distance - input->distance});
}

// An MMA cannot overwrite its own operand, and a tile cannot wait for a reader that needs it.
static bool can_follow(const Lowering *l, const Allocation *allocation, const Allocation *next) {
    const Kernel *kernel = l->kernel;
    TaskId writer = allocation_writer(kernel, next);
    for (int t = 0; t < kernel->tasks.count; t++)
        VEC_EACH (input, &kernel->tasks.at[t].buffers)
            if (input->from == allocation->buffers.at[allocation->buffers.count - 1] &&
                (t == writer ? kernel->tasks.at[t].kind == TASK_TMEM_MMA : task_precedes(l, writer, t)))
                return false;
    return true;
}

static void join(Lowering *l, AllocationId into, AllocationId from) {
    Allocation *allocation = &l->kernel->allocations.at[into], *next = &l->kernel->allocations.at[from];
    order_after_readers(l, allocation->buffers.at[allocation->buffers.count - 1],
                        allocation_writer(l->kernel, next), 0);
    VEC_EACH (aliased, &next->buffers) {
        l->kernel->buffers.at[*aliased].allocation = into;
        VEC_PUSH(l->arena, &allocation->buffers, *aliased);
    }
    allocation->columns = (int)max_of(allocation->columns, next->columns);
    next->buffers.count = 0;
}

static bool is_wanted(const Lowering *l, const Allocation *allocation, const Allocation *next) {
    const Kernel *kernel = l->kernel;
    TaskId first = allocation_writer(kernel, allocation);
    TaskId second = allocation_writer(kernel, next);
    const Task *a = &kernel->tasks.at[first];
    const Task *b = &kernel->tasks.at[second];
    if (l->split->aliasing == ALIASING_FAMILIES)
        return a->kind == TASK_TMEM_MMA && !strcmp(a->family, b->family);
    if (l->split->aliasing == ALIASING_OPERANDS)
        return a->kind == TASK_TMEM_MMA && allocation->buffers.count == 1 && b->kind == TASK_SHARE &&
               next->buffers.count == 1 && task_precedes(l, first, second);
    return l->split->aliasing == ALIASING_ALL;
}

static bool can_host(const Lowering *l, const Allocation *host, const Allocation *next) {
    const Kernel *kernel = l->kernel;
    return is_rewritten_each_trip(kernel, host) && is_rewritten_each_trip(kernel, next) &&
           allocation_writer(kernel, host) < allocation_writer(kernel, next) && is_wanted(l, host, next) &&
           can_follow(l, host, next);
}

// A result hosts only one operand. So an operand takes the result that the fewest others could use, and what
// shares does not depend on the order of the lines.
static AllocationId choose_host(const Lowering *l, const Allocation *next) {
    const Kernel *kernel = l->kernel;
    AllocationId best = NONE;
    int fewest = INT32_MAX;
    for (AllocationId host = 0; host < kernel->allocations.count; host++) {
        if (!can_host(l, &kernel->allocations.at[host], next))
            continue;
        if (l->split->aliasing != ALIASING_OPERANDS)
            return host;
        int rivals = 0;
        VEC_EACH (other, &kernel->allocations)
            rivals += can_host(l, &kernel->allocations.at[host], other);
        if (rivals < fewest) {
            fewest = rivals;
            best = host;
        }
    }
    return best;
}

static bool join_allocations(Lowering *l) {
    const Kernel *kernel = l->kernel;
    bool joined = false;
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        BufferId buffer = kernel->tasks.at[t].buffer;
        const Allocation *next = buffer_allocation(kernel, buffer);
        AllocationId host = next && allocation_writer(kernel, next) == t ? choose_host(l, next) : NONE;
        if (host != NONE) {
            join(l, host, kernel->buffers.at[buffer].allocation);
            joined = true;
        }
    }
    return joined;
}

static bool overflows(const Kernel *kernel) {
    int room = tile_columns(kernel);
    VEC_EACH (allocation, &kernel->allocations)
        room -= allocation->buffers.count && !allocation->upper ? allocation->columns : 0;
    return room < 0;
}

static bool is_read_before(const Lowering *l, BufferId buffer, TaskId writer) {
    for (TaskId t = 0; t < l->kernel->tasks.count; t++)
        VEC_EACH (input, &l->kernel->tasks.at[t].buffers)
            if (input->from == buffer && (t == writer || !task_precedes(l, t, writer)))
                return false;
    return true;
}

// The nearest allocation whose tiles have all been read by the time that `writer` can start; or NONE.
static AllocationId spent_allocation(const Lowering *l, TaskId writer) {
    const Kernel *kernel = l->kernel;
    for (TaskId t = writer; t-- > 0;) {
        const Allocation *host = buffer_allocation(kernel, kernel->tasks.at[t].buffer);
        if (host && allocation_writer(kernel, host) == t && is_rewritten_each_trip(kernel, host) &&
            is_read_before(l, host->buffers.at[host->buffers.count - 1], writer))
            return (AllocationId)(host - kernel->allocations.at);
    }
    return NONE;
}

// Until all fit, the last results also go over those that they are computed from.
static bool join_results(Lowering *l) {
    const Kernel *kernel = l->kernel;
    bool joined = false;
    for (TaskId t = kernel->tasks.count; t-- > 0 && overflows(kernel);) {
        BufferId buffer = kernel->tasks.at[t].buffer;
        const Allocation *next = buffer_allocation(kernel, buffer);
        if (!next || allocation_writer(kernel, next) != t || !is_rewritten_each_trip(kernel, next))
            continue;
        AllocationId host = spent_allocation(l, t);
        if (host != NONE) {
            join(l, host, kernel->buffers.at[buffer].allocation);
            joined = true;
        }
    }
    return joined;
}

// Tiles of 64 rows take only the first 16 of each warp's 32 lanes, so accumulators move to the other 16.
static void fill_upper_lanes(Kernel *kernel) {
    int room = kernel->subtile_rows < kernel->chip->most_rows ? kernel->target->tensor_columns : 0;
    VEC_EACH (allocation, &kernel->allocations) {
        allocation->upper =
            allocation->buffers.count && allocation->outer_buffer != NONE && allocation->columns <= room;
        room -= allocation->upper * allocation->columns;
    }
}

bool blackwell_alias_buffers(Lowering *l) {
    Kernel *kernel = l->kernel;
    VEC_EACH (allocation, &kernel->allocations) {
        if (allocation_writer(kernel, allocation) == NONE)
            allocation->buffers.count = 0;
        else if (allocation->outer_buffer != NONE)
            order_after_readers(l, allocation->buffers.at[allocation->buffers.count - 1],
                                allocation_writer(kernel, allocation), 1);
    }
    fill_upper_lanes(kernel);
    bool joined = join_allocations(l);
    if (l->split->aliasing == ALIASING_OPERANDS)
        joined |= join_results(l);
    return joined || l->split->aliasing == ALIASING_NONE || l->split->aliasing == ALIASING_ALL ||
           diag_at(l->diag, l->program->place, "no tiles can share tensor memory in this way");
}
