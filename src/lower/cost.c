// What each task costs on the target. A warp group has one warp on each of the SM's four schedulers, so an
// instruction of every thread takes GROUP_THREADS / rate cycles of its unit.
#include "base/tunables.h"
#include "lower/lowering.h"

// To wait for a staging buffer, to fence it and to send it on.
enum { CHUNK_INSTRUCTIONS = 28 };

// Instructions of each thread, and the cycles that they wait for one another.
typedef struct Work {
    int fma, alu, sfu, shuffle;
    int other;        // that only take their turn to issue
    int paired;       // of `fma`, those that go two to an instruction
    int shared_bytes; // of the whole group
    int latency;
    int scratch; // registers, beside those of its inputs and its result
} Work;

typedef struct Counter {
    const Kernel *kernel;
    const Task *task;
    bool *seen;
    Work work;
} Counter;

static void count_conversion(Counter *c, const Node *node, int elements) {
    const Node *source = node_at(c->kernel, node->args[0]);
    // A thread's rows share the values of a tile of indices, such as distances, and the compiler keeps them.
    if (source->type == TYPE_I32 && source->varies == VARIES_BOTH)
        c->work.scratch += node->width / 4;
    if (node->type == TYPE_I32)
        c->work.sfu += elements;
    else if (source->type == TYPE_I32 || node->type == TYPE_F32)
        c->work.alu += elements;
    else
        c->work.alu += (elements + 1) / 2;
}

static void count_reduction(Counter *c, const Node *node, int elements) {
    const Target *target = c->kernel->target;
    static const int SHUFFLE_ROUNDS[] = {[SCOPE_THREAD] = 0, [SCOPE_ROW] = 2, [SCOPE_WARP] = 3};
    int rounds = SHUFFLE_ROUNDS[node->scope];
    int combined = node->scope == SCOPE_THREAD ? elements * node->left / 4
                                               : elements * (rounds + (node->scope == SCOPE_WARP));
    const Node *operand = node_at(c->kernel, node->args[0]);
    if (node->function == FN_ADD && node->scope == SCOPE_THREAD && operand->kind == NODE_APPLY &&
        operand->function == FN_MUL && !task_input(c->task, node->args[0]))
        combined = 0; // the products are fused with their sum
    if (node->scope == SCOPE_THREAD && node->type == TYPE_F32 && node->function != FN_ADD)
        combined /= target->chip->extremum_operands - 1;
    if (node->scope == SCOPE_THREAD && node->type == TYPE_F32 && node->function == FN_ADD)
        c->work.paired += combined;
    *(node->function == FN_ADD ? &c->work.fma : &c->work.alu) += combined;
    c->work.shuffle += rounds * elements;
    c->work.latency += rounds * target->shuffle_latency;
}

// A warp's access to shared memory takes at least one wavefront of 128 bytes.
static int wavefront_bytes(int accesses) {
    return accesses * GROUP_WARPS * MAX_PITCH;
}

// To find a thread's place in a tile in shared memory.
static int address_instructions(const SharedLayout *layout) {
    return layout->swizzled ? 12 : 4;
}

// A warp moves 16 registers of each thread to or from tensor memory with one instruction.
static void count_tensor_access(Counter *c, int regs) {
    const Target *target = c->kernel->target;
    c->work.other += (int)ceil_div(regs, 16) + 2;
    c->work.latency += target->tensor_memory_latency + regs * 4 * WARP_THREADS / target->tensor_memory_rate;
}

// Each takes eight steps on the FMA units, a clamp and a shift.
static void count_polynomials(Counter *c, int elements) {
    int count = elements * c->kernel->polynomial / POLYNOMIAL_SHARES;
    c->work.sfu -= count;
    c->work.fma += 8 * count;
    c->work.paired += 8 * count;
    c->work.alu += 2 * count;
}

static void count_read(Counter *c, const Node *node, int elements) {
    bool whole = reads_matrix(node);
    int accesses = reads_singly(node) ? elements : elements / 2;
    int bytes = node->varies & VARIES_BY_ROW ? elements * GROUP_THREADS * type_bits(node->type) / 8 : 0;
    c->work.other += whole ? elements / 8 : accesses;
    c->work.shared_bytes += (int)max_of(wavefront_bytes(accesses), type_is_float(node->type) ? bytes : 0);
    int bits = type_bits(c->kernel->buffers.at[node->buffer].layout.type);
    if (bits <= 8 && node->mode == READ_PAIRS) // to take each from its pair
        c->work.alu += bits == 4 ? 2 * elements : elements;
    c->work.other += address_instructions(&c->kernel->buffers.at[node->buffer].layout) +
                     (node->mode == READ_DOWN ? elements / 4 : 0);
}

static void count(Counter *c, NodeId index) {
    const Node *node = node_at(c->kernel, index);
    if (c->seen[index] || !node->varies || task_input(c->task, index))
        return;
    c->seen[index] = true;
    int elements = thread_elements(c->kernel, node->varies, node->width);
    int operands = node->count;
    if (is_tensor_read(node)) {
        count_tensor_access(c, elements);
    } else if (node->kind == NODE_READ) {
        count_read(c, node, elements);
        operands = 0;
    } else if (node->kind == NODE_COL) {
        c->work.alu += elements;
    } else if (node->kind == NODE_REDUCE) {
        count_reduction(c, node, elements);
    } else if (node->kind == NODE_MASK) {
        c->work.other += 2; // the test; the trips that need the mask are few
        operands = 1;
    } else if (node->kind == NODE_COPY && node_at(c->kernel, node->args[0])->kind != NODE_APPLY) {
        c->work.fma += is_tensor_read(node_at(c->kernel, node->args[0])) ? 0 : elements;
    } else if (node->kind == NODE_APPLY && node->function == FN_CONVERT) {
        count_conversion(c, node, elements);
    } else if (node->kind == NODE_APPLY) {
        c->work.fma += elements * function_info(node->function)->cost.fma;
        c->work.alu += elements * function_info(node->function)->cost.alu;
        c->work.sfu += elements * function_info(node->function)->cost.sfu;
        c->work.paired += is_vectorisable(node) ? elements : 0;
        if (may_be_polynomial(c->kernel, node))
            count_polynomials(c, elements);
    }
    for (int i = 0; i < operands; i++)
        count(c, node->args[i]);
}

static void count_output(Counter *c, const Node *node) {
    const Kernel *kernel = c->kernel;
    int elements = thread_elements(c->kernel, node->varies, node->width);
    if (node->kind == NODE_SHARE && buffer_allocation(kernel, node->buffer)) {
        count_tensor_access(c, elements * type_bits(kernel->buffers.at[node->buffer].layout.type) / 32);
        count(c, node->args[SHARE_VALUE]);
        return;
    }
    if (node->kind == NODE_SHARE) {
        const SharedLayout *layout = &kernel->buffers.at[node->buffer].layout;
        bool pairs = node->whole_rows && type_bits(layout->type) <= 16;
        c->work.shared_bytes += wavefront_bytes(pairs || !layout->swizzled ? elements / 2 : elements);
        int stores = type_bits(layout->type) == 16 && pairs ? elements / 8 : elements;
        c->work.other += address_instructions(layout) + (layout->swizzled ? stores : 2);
        if (only_moves_bytes(node_at(kernel, node->args[SHARE_VALUE]), layout->type))
            c->work.alu += elements / 2;
        c->work.latency += kernel->target->barrier_wait + kernel->target->shared_latency;
        count(c, node->args[SHARE_VALUE]);
        return;
    }
    const Transfer *transfer = &kernel->transfers.at[node->transfer];
    if (transfer->tma) { // written to the staging buffer, and read from it
        c->work.shared_bytes +=
            2 * kernel->subtile_rows * node->width * type_bits(transfer->staging.type) / 8;
        int chunks = node->width / transfer->staging.cols;
        if (type_bits(transfer->staging.type) == 32) // to keep rows out of each other's banks
            c->work.alu += elements;
        c->work.latency += chunks * kernel->target->shared_latency;
        c->work.other += (type_bits(transfer->staging.type) == 16 ? elements / 8 : elements / 2) +
                         chunks * CHUNK_INSTRUCTIONS;
    } else {
        c->work.alu += 3 * elements;
    }
    count(c, node->args[node->count - 1]);
}

static void reserve(const Lowering *l, Op *op, int unit, int cycles) {
    VEC_PUSH(l->arena, &op->uses, (Use){.unit = unit, .cycles = cycles, .count = 1});
}

static void add_traffic(const Lowering *l, Op *op, int bandwidth, int bytes) {
    if (bytes)
        VEC_PUSH(l->arena, &op->traffic, (Share){bandwidth, bytes});
}

static int shared_cycles(const Target *target, int bytes) {
    return (int)ceil_div(bytes, target->machine.bandwidth.at[target->shared_bandwidth].amount);
}

// Of the loop's rings, how many a task waits for.
static int ring_count(const Kernel *kernel, const Task *task) {
    int count = 0;
    VEC_EACH (input, &task->buffers)
        count +=
            kernel->buffers.at[input->from].region == task->region && !kernel->buffers.at[input->from].offset;
    return count;
}

// Between its last operand and its first instruction, an MMA waits for its rings and for its turn.
int issue_delay(const Kernel *kernel, const Task *mma) {
    return ring_count(kernel, mma) * kernel->target->barrier_wait + kernel->target->named_barrier;
}

static int stored_bytes(const Kernel *kernel, const Node *store) {
    const Transfer *transfer = &kernel->transfers.at[store->transfer];
    const Tensor *tensor = &kernel->program->tensors.at[transfer->tensor];
    int elements = (int)min_of(kernel->subtile_rows * store->width, tensor->tile_rows * tensor->tile_cols);
    return elements * type_bits(tensor->type) / 8;
}

// The op holds the unit that it needs longest, and runs its other instructions in that unit's shadow.
static Op compute_op(const Lowering *l, Task *task) {
    const Target *target = l->kernel->target;
    Counter c = {l->kernel, task, NEW(l->arena, bool, l->kernel->nodes.count), {0}};
    if (task->kind == TASK_COMPUTE)
        count(&c, task->node);
    else
        count_output(&c, node_at(l->kernel, task->node));
    Work work = c.work;
    int alu = work.fma * GROUP_THREADS / target->fma_rate + work.alu * GROUP_THREADS / target->alu_rate +
              work.sfu + work.other;
    int sfu = work.sfu * GROUP_THREADS / target->sfu_rate;
    int lsu = shared_cycles(target, work.shared_bytes) + work.shuffle * GROUP_THREADS / target->shuffle_rate;
    int longest = (int)max_of(alu, max_of(sfu, lsu));
    int unit = longest == alu ? target->alu : target->lsu;
    if (longest == sfu)
        unit = target->sfu;
    int latency = work.latency + (sfu ? target->sfu_latency : target->alu_latency) +
                  ring_count(l->kernel, task) * (target->barrier_wait + target->barrier_arrive);
    Op op = op_default(task->name, longest + latency);
    op.resident = work.scratch;
    if (longest >= LEAST_RESERVATION)
        reserve(l, &op, unit, longest);
    add_traffic(l, &op, target->shared_bandwidth, work.shared_bytes);
    if (task->kind == TASK_STORE)
        add_traffic(l, &op, target->l2_bandwidth, stored_bytes(l->kernel, node_at(l->kernel, task->node)));
    task->instructions = work.fma + work.alu + work.sfu + work.shuffle + work.other -
                         (target->chip->pairs_floats ? work.paired / 2 : 0);
    return op;
}

Op tensor_core_op(const Lowering *l, Task *task, int shared_rows) {
    const Target *target = l->kernel->target;
    const Node *node = node_at(l->kernel, task->node);
    const Product *product = &l->kernel->products.at[node->product];
    int steps = product->steps.count;
    // An 8-bit step has twice the K at twice the rate. Fewer rows take no less time.
    int cycles = (int)ceil_div((int64_t)steps * target->chip->most_rows * node->width * MMA_STEP_BYTES,
                               target->mma_flops);
    int bytes = steps * MMA_STEP_BYTES * shared_rows;
    Op op = op_default(task->name, (int)max_of(cycles, shared_cycles(target, bytes)));
    op.issue = steps * target->mma_issue + ring_count(l->kernel, task) * target->barrier_wait;
    reserve(l, &op, target->tc, op.cycles);
    add_traffic(l, &op, target->shared_bandwidth, bytes);
    // Each step with its descriptors, and with a NOP if it is wide; the first descriptors; the fence.
    task->instructions =
        steps * ((has_register_operand(node) ? 2 : 3) + (node->width > MAX_SUBTILE_COLS / 2)) +
        task->buffers.count + 2;
    return op;
}

// How long a ring slot is taken between its release and its next contents' arrival.
static int fetch_latency(const Kernel *kernel, int bytes) {
    return kernel->target->load_latency + bytes * kernel->target->load_cycles_per_kib / 1024;
}

Op task_op(const Lowering *l, Task *task) {
    const Kernel *kernel = l->kernel;
    switch (task->kind) {
    case TASK_MMA:
    case TASK_TMEM_MMA:
        return kernel->chip->mma_op(l, task);
    case TASK_WAIT:
        return op_default(task->name, 2 + ring_count(kernel, task) * kernel->target->barrier_arrive);
    case TASK_FETCH: {
        int bytes = fetched_bytes(kernel, task_transfer(kernel, task));
        Op op = op_default(task->name, fetch_latency(kernel, bytes));
        op.variable_latency = true;
        bool multicast = kernel->transfers.at[node_at(kernel, task->node)->transfer].multicast;
        add_traffic(l, &op, kernel->target->shared_bandwidth, bytes);
        add_traffic(l, &op, kernel->target->l2_bandwidth, multicast ? bytes / CLUSTER_BLOCKS : bytes);
        return op;
    }
    default:
        return compute_op(l, task);
    }
}
