// Two blocks that multiply by the same B can do so as one. Each holds half of B, and a thread of the first
// block issues one MMA for both. That halves B's traffic from L2 and in shared memory.
//
// Needs: tasks.
// Leaves: `paired`, and B's fetches and buffers halved; or nothing changed.
#include "target/blackwell/blackwell.h"

// Each half must be whole groups of eight rows, or whole 32 bytes.
enum { PAIR_COLS = 32 };

// The axis of a buffer along which every MMA takes all of it as its columns; AXIS_NONE if they do not.
static Axis halving_axis(const Lowering *l, BufferId buffer) {
    const Kernel *kernel = l->kernel;
    const BufferExtent *extent = &l->extents.at[buffer];
    Axis axis = AXIS_NONE;
    VEC_EACH (task, &kernel->tasks) {
        const Node *node = node_at(kernel, task->node);
        if (task->kind != TASK_TMEM_MMA)
            continue;
        VEC_EACH (step, &kernel->products.at[node->product].steps) {
            Axis own = step->b.k_major ? AXIS_ROWS : AXIS_COLS;
            int cols = own == AXIS_ROWS ? extent->rows : extent->cols;
            int least = own == AXIS_ROWS
                            ? PAIR_COLS
                            : 2 * MIN_PITCH * 8 / type_bits(kernel->products.at[node->product].type);
            if (step->a.buffer == buffer ||
                (step->b.buffer == buffer && (cols != node->width || cols % least || (axis && axis != own))))
                return AXIS_NONE;
            axis = step->b.buffer == buffer ? own : axis;
        }
    }
    return axis;
}

static const Task *fetch_of(const Kernel *kernel, BufferId buffer) {
    VEC_EACH (task, &kernel->tasks)
        if (task->kind == TASK_FETCH && task->buffer == buffer)
            return task;
    return NULL;
}

// Each block can fetch its own half of the buffer.
static bool can_halve(const Lowering *l, const Task *fetch) {
    const Transfer *transfer = task_transfer(l->kernel, fetch);
    const SharedLayout *layout = &l->kernel->buffers.at[fetch->buffer].layout;
    return signals_by_tma(transfer) && fetched_bytes(l->kernel, transfer) == layout_bytes(layout) &&
           halving_axis(l, fetch->buffer);
}

// Whether both blocks would fetch the same into the buffer in each trip.
static bool is_common(const Kernel *kernel, BufferId buffer, const bool *depends) {
    const Task *fetch = fetch_of(kernel, buffer);
    return fetch && !depends[node_at(kernel, fetch->node)->value];
}

static bool can_share(const Lowering *l, const Product *product, const bool *depends) {
    const Kernel *kernel = l->kernel;
    VEC_EACH (step, &product->steps) {
        bool has_own_a = fetch_of(kernel, step->a.buffer) || buffer_allocation(kernel, step->a.buffer);
        if (!has_own_a || !is_common(kernel, step->b.buffer, depends) ||
            !can_halve(l, fetch_of(kernel, step->b.buffer)))
            return false;
    }
    return !product->scale_block || (fetch_of(kernel, product->scales[ARG_A].buffer) &&
                                     is_common(kernel, product->scales[ARG_B].buffer, depends));
}

static bool is_multiplied(const Kernel *kernel, BufferId buffer) {
    VEC_EACH (task, &kernel->tasks)
        VEC_EACH (input, &task->buffers)
            if (input->from == buffer && task->kind == TASK_TMEM_MMA)
                return true;
    return false;
}

// What the issuer waits for is signalled in the first block alone, so no other role may read it. Nor may a
// scalar read any buffer, which the second block's issuer would not release.
static bool can_pair(const Lowering *l, const bool *depends) {
    const Kernel *kernel = l->kernel;
    VEC_EACH (task, &kernel->tasks) {
        if (task->kind == TASK_TMEM_MMA) {
            if (task->region != kernel_body(kernel) ||
                !can_share(l, &kernel->products.at[node_at(kernel, task->node)->product], depends))
                return false;
            continue;
        }
        VEC_EACH (input, &task->buffers)
            if (task->kind == TASK_SCALAR || is_multiplied(kernel, input->from))
                return false;
    }
    return true;
}

// A pair needs an even count of work tiles, and has no seams. That is worth it where the loop only
// multiplies. Where it also computes, the search finds out; but a stored plan numbers its work tiles for
// blocks that are no pair.
static bool wants_pair(const Lowering *l) {
    static const char *const BLOCKS[] = {"1", "2", NULL};
    VEC_EACH (task, &l->kernel->tasks)
        if (task->region == kernel_body(l->kernel) && task->kind != TASK_TMEM_MMA &&
            task->kind != TASK_SCALAR && task->kind != TASK_FETCH)
            return !l->split->is_planned && decide(l, "mma.blocks", BLOCKS);
    return true;
}

bool blackwell_pair_blocks(Lowering *l, const bool *depends) {
    Kernel *kernel = l->kernel;
    if (!kernel->has_issuer || kernel->subtile_rows < kernel->chip->most_rows || !can_pair(l, depends) ||
        !wants_pair(l))
        return false;
    VEC_EACH (task, &kernel->tasks)
        if (task->kind == TASK_FETCH)
            task_transfer(kernel, task)->halved = halving_axis(l, task->buffer);
    VEC_EACH (transfer, &kernel->transfers) {
        BufferExtent *extent = transfer->halved ? &l->extents.at[transfer->buffer] : NULL;
        if (extent)
            *(transfer->halved == AXIS_ROWS ? &extent->needed_rows : &extent->needed_cols) /= 2;
    }
    settle_layouts(l);
    return kernel->paired = kernel->clustered = true;
}
