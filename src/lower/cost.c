// What each task costs on the target. A warp group has one warp on each of the SM's four schedulers, so an
// instruction of every thread takes GROUP_THREADS / rate cycles of its unit.
#include "base/tunables.h"
#include "lower/count.h"

#include <math.h>

// To poll a ring's barrier, to branch on the answer, and to release the slot.
enum { RING_INSTRUCTIONS = 8 };

// Cycles of the loader warp, by its stall counts: to elect a lane and announce a
// fetch's bytes; for each index of a box; and for each of a lane's own loads.
enum { FETCH_CYCLES = 50, INDEX_CYCLES = 5, ELEMENT_CYCLES = 30 };
enum { LOADS_IN_FLIGHT = 4 }; // of those
// And of a gather: to find its rows, and more for each band of 32; to hand those of one pass round the lanes;
// and for each copy of that pass.
enum { FIND_CYCLES = 35, BAND_CYCLES = 30, PASS_CYCLES = 9, PIECE_CYCLES = 4 };
// Or for a pass whose rows the lanes have kept.
enum { KEPT_PASS_CYCLES = 3 };
// And for each word that a lane copies along its own row.
enum { ROW_WORD_CYCLES = 20 };
// And for each copy of scales: if they lie in rows, and if each has an address of its own.
enum { SCALES_CYCLES = 4, SCATTERED_SCALES_CYCLES = 150 };

// And to find how much of a long row lies in its tensor, and whether a whole tile of scales does.
enum { EXTENT_CYCLES = 60, CORNER_CYCLES = 15 };
// And for the bulk copy of each further row.
enum { LINE_CYCLES = 30 };
// What `copy_shifted` has in flight.
enum { SHIFTED_BYTES = 2048 };

static void reserve(const Lowering *l, Op *op, int unit, int cycles) {
    VEC_PUSH(l->arena, &op->uses, (Use){.unit = unit, .cycles = cycles, .count = 1});
}

static void add_traffic(const Lowering *l, Op *op, int channel, int64_t amount) {
    if (amount)
        VEC_PUSH(l->arena, &op->traffic, (Share){channel, (int)min_of(amount, MAX_NUMBER)});
}

// `slots` of each scheduler, and `reads` of a register by each thread of a group.
static void add_issue(const Lowering *l, Op *op, int64_t slots, int64_t reads) {
    add_traffic(l, op, l->kernel->target->issue_bandwidth, slots * GROUP_THREADS);
    add_traffic(l, op, l->kernel->target->register_bandwidth, reads * GROUP_THREADS * REGISTER_BYTES);
}

static int shared_cycles(const Target *target, int bytes) {
    return (int)ceil_div(bytes, target->machine.bandwidth.at[target->shared_bandwidth].amount);
}

// Whether a task must wait for an input's ring. Of the buffers that share a slot, the first stands for all.
static bool opens_slot(const Kernel *kernel, const Task *task, const Input *input) {
    return kernel->buffers.at[input->from].region == task->region && !kernel->buffers.at[input->from].offset;
}

int ring_count(const Kernel *kernel, const Task *task) {
    int count = 0;
    VEC_EACH (input, &task->buffers)
        count += opens_slot(kernel, task, input);
    return count;
}

static int readers_in_group(const Kernel *kernel, const Task *task, BufferId buffer) {
    int count = 0;
    VEC_EACH (other, &kernel->tasks) {
        if (other->region != task->region || other->likely_group != task->likely_group ||
            other->kind == TASK_TMEM_MMA || other->kind == TASK_WAIT)
            continue;
        VEC_EACH (input, &other->buffers)
            count += input->from == buffer;
    }
    return count;
}

// A group waits for a slot once. Its readers share that cost, so the order of the lines does not matter.
static double ring_share(const Kernel *kernel, const Task *task) {
    double count = 0;
    VEC_EACH (input, &task->buffers)
        if (opens_slot(kernel, task, input))
            count += 1.0 / readers_in_group(kernel, task, input->from);
    return count;
}

// Between its last operand and its first instruction, an MMA waits for its rings and for its turn.
int issue_delay(const Kernel *kernel, const Task *mma) {
    return ring_count(kernel, mma) * kernel->target->barrier_wait + kernel->target->named_barrier;
}

static int stored_bytes(const Kernel *kernel, const Node *store) {
    const Transfer *transfer = &kernel->transfers.at[store->transfer];
    const Tensor *tensor = &kernel->program->tensors.at[transfer->tensor];
    const Value *value = program_value(kernel->program, store->value);
    int elements = (int)min_of(kernel->subtile_rows * store->width, value->rows * value->cols);
    return elements * type_bits(tensor->type) / 8;
}

// The op holds the unit that it needs longest, and runs its other instructions in that unit's shadow.
static Op compute_op(const Lowering *l, Task *task) {
    const Target *target = l->kernel->target;
    Counts work = task_counts(l, task);
    int alu = work.fma * GROUP_THREADS / target->fma_rate + work.alu * GROUP_THREADS / target->alu_rate +
              work.sfu + work.other;
    int sfu = work.sfu * GROUP_THREADS / target->sfu_rate;
    int port = shared_cycles(target, work.shared_bytes);
    int lsu = port + work.shuffle * GROUP_THREADS / target->shuffle_rate;
    int longest = (int)max_of(alu, max_of(sfu, lsu));
    int unit = longest == alu ? target->alu : target->lsu;
    if (longest == sfu)
        unit = target->sfu;
    double reads = ring_share(l->kernel, task);
    int latency = work.latency + task->scalar_cycles + (sfu ? target->sfu_latency : target->alu_latency) +
                  (int)(reads * (target->barrier_wait + target->barrier_arrive));
    task->instructions = work.fma + work.alu + work.sfu + work.shuffle + work.other -
                         (target->chip->pairs_floats ? work.paired / 2 : 0);
    int slots = task->instructions + (int)((reads + (task->kind == TASK_SHARE)) * RING_INSTRUCTIONS);
    // A block has a part of each unit in the long run, but the whole while it uses it.
    int busy = (int)max_of(longest / target->blocks, work.chain);
    // Its arithmetic goes on while it waits for shared memory.
    int waits = (int)fmax(slots * l->waits.issue, (lsu + port * l->waits.shared) / target->blocks - busy);
    task->is_long = longest >= LEAST_PINNED_CYCLES;
    if (task->is_long) // the plan ends a basic block beside it
        latency += target->branch_latency;
    if (l->kernel->contends_for_sfu && unit == target->sfu &&
        longest >= LEAST_RESERVATION) // it takes its turn
        latency += target->named_barrier;
    Op op = op_default(task->name, busy + latency + waits);
    add_issue(l, &op, slots, work.reads);
    op.resident = work.scratch;
    if (longest >= LEAST_RESERVATION)
        reserve(l, &op, unit, unit == target->sfu ? longest + waits : longest);
    if (unit != target->sfu && sfu >= LEAST_RESERVATION &&
        2 * sfu >= longest) // too much to slip between others'
        reserve(l, &op, target->sfu, sfu);
    add_traffic(l, &op, target->shared_bandwidth, work.shared_bytes);
    if (task->kind == TASK_STORE)
        add_traffic(l, &op, target->l2_bandwidth, stored_bytes(l->kernel, node_at(l->kernel, task->node)));
    return op;
}

// Each step with its descriptors, and with a NOP if it is wide; the first descriptors; the fence.
static int mma_instructions(const Task *task, const Node *mma, int steps) {
    return steps * ((has_register_operand(mma) ? 2 : 3) + (mma->width > MAX_SUBTILE_COLS / 2)) +
           task->buffers.count + 2;
}

// An 8-bit step has twice the K at twice the rate. Fewer rows take no less time.
int mma_cycles(const Kernel *kernel, const Task *task) {
    const Node *node = node_at(kernel, task->node);
    int64_t steps = kernel->products.at[node->product].steps.count;
    return (int)ceil_div(steps * kernel->chip->most_rows * node->width * MMA_STEP_BYTES,
                         kernel->target->mma_flops);
}

// It holds the tensor cores for its own time, but its result comes later if it must wait for shared memory.
Op tensor_core_op(const Lowering *l, Task *task, int shared_rows) {
    const Target *target = l->kernel->target;
    const Node *node = node_at(l->kernel, task->node);
    int steps = l->kernel->products.at[node->product].steps.count;
    int cycles = mma_cycles(l->kernel, task);
    int bytes = steps * MMA_STEP_BYTES * shared_rows;
    int reading = shared_cycles(target, bytes);
    Op op = op_default(task->name, (int)fmax(cycles, reading * (1 + l->waits.mma)));
    reserve(l, &op, target->tc, (int)max_of(cycles, reading));
    add_traffic(l, &op, target->shared_bandwidth, bytes);

    int rings = ring_count(l->kernel, task);
    task->instructions = mma_instructions(task, node, steps);
    int slots = task->instructions + rings * RING_INSTRUCTIONS;
    add_issue(l, &op, slots + (int64_t)cycles * target->mma_dispatch_percent / 100,
              (int64_t)cycles * REGISTER_BANKS * target->mma_register_percent / 100);
    int issuing = steps * target->mma_issue + (int)(slots * l->waits.issue) + rings * target->barrier_wait;
    // The last step can be issued only when all but a queue of them have begun.
    int64_t queued = (int64_t)op.cycles * (steps - target->mma_queue) / steps;
    op.issue = (int)max_of(issuing + task->scalar_cycles, queued);
    return op;
}

// How long a ring slot is taken between its release and its next contents' arrival.
static int fetch_latency(const Kernel *kernel, int bytes) {
    return kernel->target->load_latency + bytes * kernel->target->load_cycles_per_kib / 1024;
}

// The loader waits for each batch of a row that it shifts, and once more for the row's ends.
int shifting_cycles(const Kernel *kernel, const Transfer *transfer) {
    SharedLayout layout = fetched_layout(kernel, transfer);
    int batches = (int)ceil_div(layout_bytes(&layout) / layout.lines, SHIFTED_BYTES);
    return layout.lines * (batches + 1) * kernel->target->load_latency;
}

static int loader_cycles(const Kernel *kernel, const Task *task) {
    const Transfer *transfer = task_transfer(kernel, task);
    SharedLayout layout = fetched_layout(kernel, transfer);
    int cycles = task->scalar_cycles + FETCH_CYCLES;
    if (kernel->buffers.at[task->buffer].offset == 0 && !transfer->part.top && !transfer->part.left)
        cycles += SLOT_CYCLES + kernel->target->barrier_wait;
    const Value *load = program_value(kernel->program, node_at(kernel, task->node)->value);
    if (transfer->copying == COPY_LONG_ROW) {
        // A thread's load of an index takes half the time of TMA's.
        int finding = load->access->gathers ? FIND_CYCLES + kernel->target->load_latency / 2 : 0;
        return cycles + finding + EXTENT_CYCLES + (layout.lines - 1) * LINE_CYCLES +
               kernel->target->proxy_fence;
    }
    if (transfer->copying == COPY_SCALES) {
        int lane_bytes = load->access->in_blocks ? MAP_ALIGNMENT : ATOM_COLS;
        int each =
            load->access->gathers && !load->access->in_blocks ? SCATTERED_SCALES_CYCLES : SCALES_CYCLES;
        return cycles + CORNER_CYCLES + layout_bytes(&layout) / (WARP_THREADS * lane_bytes) * each;
    }
    if (transfer->copying == COPY_ROWS) {
        int passes = row_passes(kernel, transfer);
        if (kept_row_registers(kernel, transfer))
            return cycles + FIND_CYCLES + passes * (KEPT_PASS_CYCLES + layout_panels(&layout) * PIECE_CYCLES);
        return cycles + FIND_CYCLES + (int)ceil_div(layout.rows, WARP_THREADS) * BAND_CYCLES +
               passes * (PASS_CYCLES + layout_panels(&layout) * PIECE_CYCLES);
    }
    if (transfer->copying == COPY_ODD_ROWS) {
        int words = copied_cols(kernel, transfer) * type_bits(layout.type) / 32;
        return cycles + (int)ceil_div(layout.rows, WARP_THREADS) * words * ROW_WORD_CYCLES;
    }
    if (transfer->copying == COPY_WORDS) {
        int words = (int)ceil_div((int64_t)layout.rows * copied_cols(kernel, transfer), WARP_THREADS);
        return cycles + words * ELEMENT_CYCLES;
    }
    if (!transfer->tma) {
        int loads = (int)ceil_div((int64_t)transfer->rows * copied_cols(kernel, transfer), WARP_THREADS);
        // A thread's load takes half the time of TMA's.
        return cycles + loads * ELEMENT_CYCLES +
               (int)ceil_div(loads, LOADS_IN_FLIGHT) * kernel->target->load_latency / 2;
    }
    int boxes = layout_panels(&layout) * (layout.rows / layout_box_rows(&layout, 1));
    return cycles + boxes * kernel->program->tensors.at[transfer->tensor].rank * INDEX_CYCLES;
}

// Fetched bytes may take less of shared memory's port than those that are read.
static int64_t landing_traffic(const Target *target, int bytes) {
    return (int64_t)bytes * target->machine.bandwidth.at[target->shared_bandwidth].amount /
           target->landing_rate;
}

// Whether its copies stand one after another in the code, and not in a loop.
static bool is_straight_code(const Transfer *fetch) {
    return fetch->tma || fetch->copying == COPY_ROWS;
}

static Op fetch_op(const Lowering *l, Task *task) {
    const Kernel *kernel = l->kernel;
    const Transfer *transfer = task_transfer(kernel, task);
    int bytes = fetched_bytes(kernel, transfer);
    int own_cycles = loader_cycles(kernel, task);
    task->instructions = is_straight_code(transfer) ? own_cycles / LOADER_CYCLES_PER_INSTRUCTION : 0;
    double cycles = own_cycles * (1 + l->waits.loader / LOADER_CYCLES_PER_INSTRUCTION);
    cycles += transfer->shifts ? shifting_cycles(kernel, transfer) : 0;
    int latency = fetch_latency(kernel, bytes);
    if (!transfer->tma) // the tile cannot arrive before the loader has asked for its last part
        latency = (int)max_of(latency, (int64_t)cycles);
    Op op = op_default(task->name, latency);
    op.variable_latency = true;
    add_traffic(l, &op, kernel->target->shared_bandwidth, landing_traffic(kernel->target, bytes));
    add_traffic(l, &op, kernel->target->l2_bandwidth, transfer->multicast ? bytes / CLUSTER_BLOCKS : bytes);
    add_traffic(l, &op, kernel->target->loader_bandwidth, (int64_t)cycles);
    return op;
}

Op task_op(const Lowering *l, Task *task) {
    const Kernel *kernel = l->kernel;
    switch (task->kind) {
    case TASK_MMA:
    case TASK_TMEM_MMA:
        return kernel->chip->mma_op(l, task);
    case TASK_WAIT:
        return op_default(task->name, 2 + ring_count(kernel, task) * kernel->target->barrier_arrive);
    case TASK_FETCH:
        return fetch_op(l, task);
    default:
        return compute_op(l, task);
    }
}
