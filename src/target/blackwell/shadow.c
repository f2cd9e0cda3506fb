// The special function unit takes eight cycles for an instruction, and ptxas fills them with whatever reads
// its results in the same basic block. A sum of those results is such work, and nothing waits for it. So it
// is kept ahead of their other readers, which end the block when they signal the issuer.
//
// Needs: `register_order`.
// Leaves: more of it.
#include "lower/count.h"
#include "target/blackwell/blackwell.h"

static bool is_special_tile(const Lowering *l, const Input *input) {
    const Task *writer = task_at(l, input->writer);
    return !input->distance && writer->kind == TASK_COMPUTE && writer->region == kernel_body(l->kernel) &&
           (node_at(l->kernel, writer->node)->varies & VARIES_BOTH) == VARIES_BOTH &&
           task_counts(l, writer).sfu;
}

static void order_before_readers(Lowering *l, TaskId sum, VariableId tile) {
    for (TaskId t = 0; t < l->kernel->tasks.count; t++) {
        const Task *reader = task_at(l, t);
        VEC_EACH (input, &reader->variables)
            if (input->from == tile && !input->distance && reader->region == kernel_body(l->kernel) &&
                !task_precedes(l, t, sum))
                VEC_PUSH(l->arena, &l->register_order, (Edge){.from = sum, .to = t});
    }
}

void blackwell_order_sums(Lowering *l) {
    for (TaskId t = 0; t < l->kernel->tasks.count; t++) {
        const Task *task = task_at(l, t);
        if (task->kind != TASK_COMPUTE || task->region != kernel_body(l->kernel) ||
            !task_counts(l, task).chain || task_counts(l, task).shuffle)
            continue;
        VEC_EACH (input, &task->variables)
            if (is_special_tile(l, input))
                order_before_readers(l, t, input->from);
    }
}
