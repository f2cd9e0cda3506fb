// Times the innermost loops that are not pipelined. Each role runs its tasks one after another, with the
// loader ahead of the groups.
//
// Needs: tasks, with their likely groups, and the waits of the pipelined loop.
// Leaves: Kernel.sequential_loops.
#include "lower/lowering.h"

// The loop is not unrolled, so a group works out the slot and the phase of each ring that it reads. It has
// nothing to do during the fence before it releases the slot.
static int64_t time_trip(Lowering *l, RegionId body) {
    charge_scalars(l, body);
    const Target *target = l->kernel->target;
    int64_t groups[MAX_COMPUTE_GROUPS] = {0};
    int64_t *units = NEW(l->arena, int64_t, target->machine.units.count);
    int64_t *channels = NEW(l->arena, int64_t, target->machine.bandwidth.count);
    int64_t longest = 0;
    VEC_EACH (task, &l->kernel->tasks) {
        if (task->region != body || task_is_replicated(task))
            continue;
        Task timed = *task;
        Op op = task_op(l, &timed);
        VEC_EACH (share, &op.traffic)
            channels[share->resource] += share->amount;
        if (task->kind == TASK_FETCH)
            continue;
        int64_t *group = &groups[node_at(l->kernel, task->node)->subtile % l->split->groups];
        *group += op.cycles + ring_count(l->kernel, task) * (SLOT_CYCLES + target->proxy_fence) +
                  (task_multiplies(task) ? target->mma_latency : 0);
        longest = max_of(longest, *group);
        VEC_EACH (use, &op.uses) {
            units[use->unit] += use->cycles;
            longest = max_of(longest, units[use->unit]);
        }
    }
    int64_t loader = channels[target->loader_bandwidth];
    longest = max_of(longest, (int64_t)scheduler_cycles(target, channels[target->issue_bandwidth], loader));
    return max_of(longest, loader) + target->branch_latency;
}

void time_sequential_loops(Lowering *l) {
    for (LoopId index = 0; index < l->program->loops.count; index++) {
        const Loop *loop = loop_at(l->program, index);
        if (index != l->kernel->loop && loop->first == loop->last && !loop->joins)
            VEC_PUSH(l->arena, &l->kernel->sequential_loops,
                     (SequentialLoop){loop->index, time_trip(l, loop->first)});
    }
}
