// A task's arithmetic is unrolled over its columns, since registers cannot be indexed. One that goes from
// shared memory to shared memory holds no tile in them. So it could be a loop instead, and the plan makes it
// one where the code would otherwise outgrow the instruction cache.
//
// Needs: each op's instructions.
// Leaves: each task's `passes`.
#include "base/tunables.h"
#include "lower/lowering.h"
#include "lower/packed.h"

// Threads read 16 bytes at a time, and write 16 columns.
enum { PIECE_BITS = 128, WRITTEN_COLS = 16 };

// The columns of which a pass must take a multiple; or 0 if something on the way is an array of all of them.
static int grain_of(const Kernel *kernel, const Task *task, NodeId index, bool *seen) {
    const Node *node = node_at(kernel, index);
    int grain = holds_whole_rows(kernel) ? COL_BLOCK : WRITTEN_COLS;
    if (seen[index] || !(node->varies & VARIES_BY_COL))
        return grain;
    seen[index] = true;
    if (task_input(task, index) || node->kind == NODE_REDUCE || node->kind == NODE_VIEW)
        return 0;
    if (node->kind == NODE_READ && (is_tensor_read(node) || reads_matrix(node)))
        return 0;
    if (node->kind == NODE_READ)
        grain = (int)max_of(grain, PIECE_BITS / type_bits(kernel->buffers.at[node->buffer].layout.type));
    for (int i = 0; i < node->count && grain; i++) {
        int of_operand = grain_of(kernel, task, node->args[i], seen);
        grain = of_operand ? (int)max_of(grain, of_operand) : 0;
    }
    return grain;
}

static int count_passes(const Lowering *l, const Task *task) {
    const Kernel *kernel = l->kernel;
    const Node *share = node_at(kernel, task->node);
    if (task->kind != TASK_SHARE || !share->as_it_lies || buffer_allocation(kernel, task->buffer) ||
        transposes_blocks(kernel, share))
        return 1;
    int grain = grain_of(kernel, task, share->args[SHARE_VALUE], NEW(l->arena, bool, kernel->nodes.count));
    int passes = 1;
    while (grain && share->width % (2 * passes * grain) == 0 &&
           task->instructions >= 2 * passes * LEAST_PASS_INSTRUCTIONS)
        passes *= 2;
    return passes;
}

void find_passes(Lowering *l) {
    VEC_EACH (task, &l->kernel->tasks)
        if (task->op != NONE)
            task->passes = count_passes(l, task);
}
