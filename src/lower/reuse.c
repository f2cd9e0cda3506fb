// Finds the grid index along which work tiles load the same data. Neighbours along it run at the same time,
// so that they meet in L2. Where they also run the same trips, two of them form a cluster and fetch the data
// once.
//
// Needs: tasks, and the buffers' layouts.
// Leaves: the order of the work tiles, and which fetches are multicast or halved.
#include "lower/lowering.h"

static bool *dependents_of(const Lowering *l, int index) {
    bool *depends = NEW(l->arena, bool, l->program->values.count);
    for (ValueId v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        ValueId operands[MAX_OPERANDS];
        depends[v] = value_has(value, READS_CARRY) ||
                     (value->opcode == IR_GRID && value->position == index) ||
                     (value->opcode == IR_INDEX && depends[l->program->loops.at[value->loop].from]);
        for (int i = value_operands(l->program, value, operands); i-- > 0;)
            depends[v] |= depends[operands[i]];
    }
    return depends;
}

static bool runs_same_trips(const Lowering *l, const bool *depends) {
    VEC_EACH (loop, &l->program->loops)
        if (loop_contains(loop, kernel_body(l->kernel)) && (depends[loop->from] || depends[loop->to]))
            return false;
    return true;
}

static const Task *as_loop_fetch(const Lowering *l, const Task *task) {
    return task->kind == TASK_FETCH && task->region == kernel_body(l->kernel) ? task : NULL;
}

static ValueId loaded_value(const Lowering *l, const Task *fetch) {
    return node_at(l->kernel, fetch->node)->value;
}

// Bytes a trip that do not depend on one index, but do on `other` unless that is NULL.
static int shared_bytes(const Lowering *l, const bool *depends, const bool *other) {
    int bytes = 0;
    VEC_EACH (task, &l->kernel->tasks)
        if (as_loop_fetch(l, task) && !depends[loaded_value(l, task)] &&
            (!other || other[loaded_value(l, task)]))
            bytes += fetched_bytes(l->kernel, task_transfer(l->kernel, task));
    return bytes;
}

// Of equals the later index wins, as it is the faster one in the file.
static int best_index(const Lowering *l, const bool *other) {
    int best = NONE;
    int most = 1;
    for (int index = 0; index < l->program->grid.count; index++) {
        int bytes = shared_bytes(l, dependents_of(l, index), other);
        if (bytes >= most) {
            most = bytes;
            best = index;
        }
    }
    return best;
}

// Each block of a pair fetches half the rows for both.
static void choose_multicasts(Lowering *l, const bool *depends) {
    Kernel *kernel = l->kernel;
    VEC_EACH (task, &kernel->tasks) {
        if (!as_loop_fetch(l, task) || depends[loaded_value(l, task)])
            continue;
        Transfer *transfer = &kernel->transfers.at[node_at(kernel, task->node)->transfer];
        transfer->multicast = !l->program->tensors.at[transfer->tensor].written && transfer->tma &&
                              !transfer->threads && !transfer->trims &&
                              fetched_layout(kernel, transfer).rows % (CLUSTER_BLOCKS * SWIZZLE_ROWS) == 0;
        kernel->clustered |= transfer->multicast;
    }
}

void find_reuse(Lowering *l) {
    Kernel *kernel = l->kernel;
    for (int index = l->program->grid.count; l->split->clusters && index-- > 0;) {
        const bool *depends = dependents_of(l, index);
        if (kernel->chip->pair_blocks && runs_same_trips(l, depends) &&
            kernel->chip->pair_blocks(l, depends)) {
            kernel->fastest = index;
            kernel->banded = best_index(l, depends);
            return;
        }
    }
    int first = best_index(l, NULL);
    if (first == NONE)
        return;
    const bool *depends = dependents_of(l, first);
    kernel->fastest = first;
    kernel->banded = best_index(l, depends);
    if (l->split->clusters && runs_same_trips(l, depends))
        choose_multicasts(l, depends);
}
