// Counts the instructions of a task, and the latencies that nothing in it can hide.
#include "lower/count.h"
#include "lower/columns.h"
#include "lower/packed.h"

// To wait for a staging buffer, to fence it and to send it on.
enum { CHUNK_INSTRUCTIONS = 28 };

// To test where one element of a direct store lies and to find its address; and to branch round the store.
enum { ELEMENT_INSTRUCTIONS = 16, ELEMENT_BRANCH_CYCLES = 30 };
// To find where one of a thread's rows lies, when it stores whole rows.
enum { ROW_INSTRUCTIONS = 24 };
// To put a row's zero and its scale into both halves of a register.
enum { ROW_CONSTANTS = 6 };
// To spread two codes of e2m1 over a pair of floats.
enum { E2M1_INSTRUCTIONS = 4 };
// To decode a scale, whose least and greatest codes are special.
enum { E8M0_INSTRUCTIONS = 4 };
// To send a value to another group, or to receive it.
enum { CROSSING_INSTRUCTIONS = 10 };
// From a comparison, through a warp's vote, to the branch on it; by the stall counts.
enum { VOTE_CYCLES = 36 };

typedef struct Counter {
    const Kernel *kernel;
    const Task *task;
    bool *seen;
    Counts work;
} Counter;

static void count_conversion(Counter *c, const Node *node, int elements) {
    const Node *source = node_at(c->kernel, node->args[0]);
    // A thread's rows share the values of a tile of indices, such as distances, and the compiler keeps them.
    if (source->type == TYPE_I32 && source->varies == VARIES_BOTH)
        c->work.scratch += node->width / QUAD_THREADS;
    c->work.reads += elements;
    if (converts_short_integer(c->kernel, node))
        c->work.fma += 2 * elements;
    if (node->type == TYPE_I32)
        c->work.sfu += elements;
    else if (source->type == TYPE_I32 || node->type == TYPE_F32)
        c->work.alu += elements;
    else
        c->work.alu += (elements + 1) / 2;
}

// For each pair: its sum, two rounds across the row's threads, and the total that the next pair starts from.
static void count_scan(Counter *c, const Node *node, int elements) {
    const Target *target = c->kernel->target;
    if (holds_whole_rows(c->kernel)) { // one thread adds one column after another
        c->work.fma += elements;
        c->work.chain += elements * target->alu_latency;
        return;
    }
    c->work.fma += 4 * elements;
    c->work.shuffle += 2 * elements;
    c->work.scratch += elements;
    c->work.latency +=
        3 * (target->shuffle_latency + target->alu_latency) + node->width / COL_BLOCK * target->alu_latency;
}

static void count_reduction(Counter *c, const Node *node, int elements) {
    const Target *target = c->kernel->target;
    const int lanes[] = {[SCOPE_THREAD] = 1,
                         [SCOPE_ROW] = c->kernel->row_threads,
                         [SCOPE_WARP] = WARP_THREADS / c->kernel->row_threads};
    int rounds = __builtin_ctz((unsigned)lanes[node->scope]);
    int combined = node->scope == SCOPE_THREAD ? elements * thread_cols(c->kernel, node->left)
                                               : elements * (rounds + (node->scope == SCOPE_WARP));
    const Node *operand = node_at(c->kernel, node->args[0]);
    if (node->scope == SCOPE_THREAD) // each quarter of a row is one chain, of single columns or of pairs
        c->work.chain +=
            node->left / QUAD_THREADS * target->alu_latency / (target->chip->pairs_floats ? 2 : 1);
    if (node->function == FN_ADD && node->scope == SCOPE_THREAD && operand->kind == NODE_APPLY &&
        operand->function == FN_MUL && !task_input(c->task, node->args[0]))
        combined = 0; // the products are fused with their sum
    if (node->scope == SCOPE_THREAD && node->type == TYPE_F32 && node->function != FN_ADD)
        combined /= target->chip->extremum_operands - 1;
    if (node->scope == SCOPE_THREAD && node->type == TYPE_F32 && node->function == FN_ADD)
        c->work.paired += combined;
    c->work.reads += 2 * combined;
    *(node->function == FN_ADD ? &c->work.fma : &c->work.alu) += combined;
    c->work.shuffle += rounds * elements;
    c->work.latency += rounds * (target->shuffle_latency + 2 * target->alu_latency);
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
static void count_tensor_access(Counter *c, int regs, int waits) {
    const Target *target = c->kernel->target;
    c->work.other += (int)ceil_div(regs, 16) + 2;
    c->work.latency +=
        waits * target->tensor_memory_latency + regs * 4 * WARP_THREADS / target->tensor_memory_rate;
}

// Each takes eight steps on the FMA units, a clamp and a shift.
static void count_polynomials(Counter *c, int elements) {
    int count = elements * c->kernel->polynomial / POLYNOMIAL_SHARES;
    c->work.sfu -= count;
    c->work.fma += 8 * count;
    c->work.paired += 8 * count;
    c->work.alu += 2 * count;
}

// Whether a packed window that is read can become the task's result in place.
static bool is_kept(const Counter *c, const Node *read) {
    return c->task->variable != NONE && c->kernel->variables.at[c->task->variable].regs >=
                                            thread_elements(c->kernel, read->varies, read->width) / 2;
}

// A thread that holds a whole row moves its elements 16 bytes at a time.
static int pieces_of(int elements, Type type) {
    return (int)ceil_div(elements * type_bits(type), 8 * MAP_ALIGNMENT);
}

static int read_instructions(const Kernel *kernel, const Node *read, int elements) {
    if (!holds_whole_rows(kernel))
        return reads_matrix(read) ? elements / 8 : elements / (reads_singly(read) ? 1 : 2);
    if (reads_singly(read) || read->mode == READ_TRANSPOSED)
        return elements;
    return pieces_of(elements, kernel->buffers.at[read->buffer].layout.type);
}

static void count_read(Counter *c, const Node *node, int elements) {
    bool whole = reads_matrix(node);
    int loads = read_instructions(c->kernel, node, elements);
    int accesses = reads_singly(node) ? elements : elements / 2;
    int bytes = node->varies & VARIES_BY_ROW ? elements * GROUP_THREADS * type_bits(node->type) / 8 : 0;
    c->work.other += loads;
    if ((node->varies & VARIES_BOTH) != VARIES_BOTH)
        c->work.loaded += elements;
    else if (whole && !is_kept(c, node))
        c->work.loaded += elements / 2;
    int wavefronts = holds_whole_rows(c->kernel) ? loads : accesses;
    c->work.shared_bytes += (int)max_of(wavefront_bytes(wavefronts), type_is_float(node->type) ? bytes : 0);
    Type stored = c->kernel->buffers.at[node->buffer].layout.type;
    if (stored == TYPE_E8M0)
        c->work.alu += elements * E8M0_INSTRUCTIONS;
    else if (stored == TYPE_E4M3) // one conversion to f16 for each access
        c->work.alu += accesses;
    else if (type_bits(stored) <= 8 && node->mode == READ_PAIRS) // to take each from its pair
        c->work.alu += elements * 8 / type_bits(stored);
    c->work.other += address_instructions(&c->kernel->buffers.at[node->buffer].layout) +
                     (node->mode == READ_DOWN ? elements / 4 : 0);
}

// The reuse cache serves an operand that stays the same along a row.
static int tile_operands(const Kernel *kernel, const Node *node) {
    int count = 0;
    for (int i = 0; i < node->count; i++)
        count += (node_at(kernel, node->args[i])->varies & VARIES_BY_COL) != 0;
    return count;
}

static void count(Counter *c, NodeId index);

// Whether the rounded value goes into pairs as the task's last step.
static bool is_packed_at_once(const Counter *c, NodeId index) {
    const Node *result = node_at(c->kernel, c->task->node);
    if (result->kind == NODE_SHARE)
        return result->args[SHARE_VALUE] == index &&
               (result->as_it_lies || buffer_allocation(c->kernel, result->buffer));
    return c->task->node == index || (result->kind == NODE_COPY && result->args[0] == index);
}

static int spreading_instructions(Type codes, Type type) {
    if (codes == TYPE_E2M1)
        return E2M1_INSTRUCTIONS;
    return type == TYPE_BF16 ? 3 : 1 + (codes == TYPE_U4);
}

// For each pair: a load, or a quarter of one for 4 bits; the steps that spread its codes over two floats; a
// difference; and a product.
static bool count_dequantisation(Counter *c, NodeId index, int elements) {
    const Node *node = node_at(c->kernel, index);
    Dequantisation found;
    if (!node_applies(node, FN_CONVERT) || !is_packed_at_once(c, index) ||
        !find_dequantisation(c->kernel, c->task, node->args[0], node->type, &found))
        return false;
    int pairs = elements / 2;
    const SharedLayout *layout = &c->kernel->buffers.at[node_at(c->kernel, found.codes)->buffer].layout;
    int loads = pairs;
    if (layout->type == TYPE_U4)
        loads = pairs * c->kernel->row_threads / 16;
    else if (layout->type != TYPE_E2M1 && holds_whole_rows(c->kernel))
        loads = pieces_of(elements, layout->type);
    c->work.other += loads + address_instructions(layout);
    // Where each thread has a row of its own, four rows of a warp meet in the same banks.
    c->work.shared_bytes += wavefront_bytes(loads * QUAD_THREADS / c->kernel->row_threads);
    c->work.alu +=
        spreading_instructions(layout->type, node->type) * pairs + ROW_CONSTANTS * thread_rows(c->kernel);
    c->work.fma += (1 + (found.scale != NONE)) * pairs;
    c->work.reads += 4 * pairs;
    const NodeId others[] = {found.zero, found.scale, found.offset};
    for (int i = 0; i < COUNT_OF(others); i++)
        if (others[i] != NONE)
            count(c, others[i]);
    return true;
}

// One instruction for each pair, and then the halves of each row's last are unpacked and compared.
static bool count_packed_extremum(Counter *c, const Node *node, int rows) {
    PackedExtremum found;
    if (!find_packed_extremum(c->kernel, c->task, node, &found))
        return false;
    int pairs = thread_cols(c->kernel, node->left) / 2;
    c->work.alu += rows * (pairs + 2);
    c->work.reads += 2 * rows * pairs;
    c->work.chain += pairs * c->kernel->target->alu_latency;
    count(c, found.read);
    return true;
}

static int undecided_elements(const Kernel *kernel, const Node *condition, int elements) {
    return condition->width ? elements * undecided_blocks(kernel, condition) / (condition->width / COL_BLOCK)
                            : elements;
}

static bool count_column_test(Counter *c, const Node *node, int elements) {
    ColumnTest test;
    if (!find_column_test(c->kernel, node, &test))
        return false;
    c->work.alu += undecided_elements(c->kernel, node, elements);
    count(c, node->args[1 - test.side]);
    return true;
}

// Equal neighbours are computed once. But nothing is kept past a store, which comes after 32 columns.
static int distinct_elements(const Kernel *kernel, NodeId index) {
    const Node *node = node_at(kernel, index);
    int elements = thread_elements(kernel, node->varies, node->width);
    int run = node->varies & VARIES_BY_COL ? run_of_equal_columns(kernel, index) : 1;
    return elements / (int)min_of(run, max_of(thread_cols(kernel, (int)min_of(run, 32)), 2));
}

static void count(Counter *c, NodeId index) {
    const Node *node = node_at(c->kernel, index);
    if (c->seen[index] || !node->varies || task_input(c->task, index))
        return;
    c->seen[index] = true;
    int elements = distinct_elements(c->kernel, index);
    int operands = node->count;
    if (count_dequantisation(c, index, elements) || count_column_test(c, node, elements) ||
        count_packed_extremum(c, node, elements))
        return;
    if (is_tensor_read(node)) {
        // The assembler loads all chunks ahead into a result's registers, but none past a store.
        int chunks = node->width / tensor_read_chunk(c->kernel, c->task, index);
        count_tensor_access(c, elements, c->task->kind == TASK_COMPUTE ? 1 : chunks);
    } else if (node->kind == NODE_READ) {
        count_read(c, node, elements);
        operands = 0;
    } else if (node->kind ==
               NODE_COL) { // a folded one is a constant, which its sum with the row's start takes
        c->work.alu += node->distance ? 0 : elements;
    } else if (node->kind == NODE_ELEMENT) { // most are in L1, which is as far away as shared memory
        c->work.other += 3 * elements;
        c->work.latency += c->kernel->target->shared_latency;
    } else if (node->kind == NODE_REDUCE && node->scope == SCOPE_PREFIX) {
        count_scan(c, node, elements);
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
        if (node->function == FN_WHERE)
            elements = undecided_elements(c->kernel, node_at(c->kernel, node->args[0]), elements);
        c->work.fma += elements * function_info(node->function)->cost.fma;
        c->work.alu += elements * function_info(node->function)->cost.alu;
        c->work.sfu += elements * function_info(node->function)->cost.sfu;
        c->work.reads += elements * tile_operands(c->kernel, node);
        c->work.paired += is_vectorisable(node) ? elements : 0;
        c->work.chain += elements * function_info(node->function)->chain_cycles;
        c->work.unrolled += elements * function_info(node->function)->live_words;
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
        int bits = type_bits(kernel->buffers.at[node->buffer].layout.type);
        int words = elements * bits / 32;
        count_tensor_access(c, words, 1);
        if (bits == 8 && !holds_whole_rows(kernel)) { // neighbouring threads exchange halves of each word
            c->work.shuffle += words;
            c->work.alu += words;
        }
        count(c, node->args[SHARE_VALUE]);
        return;
    }
    if (node->kind == NODE_SHARE && transposes_blocks(kernel, node)) {
        int blocks = node->width / MMA_STEP_BYTES; // each is a load, four permutations and a store
        c->work.other += 2 * blocks + 2 * address_instructions(&kernel->buffers.at[node->buffer].layout);
        c->work.alu += 4 * blocks;
        c->work.shared_bytes += 2 * kernel->subtile_rows * node->width;
        c->work.latency += kernel->target->barrier_wait + kernel->target->proxy_fence;
        return;
    }
    if (node->kind == NODE_SHARE) {
        const SharedLayout *layout = &kernel->buffers.at[node->buffer].layout;
        bool pairs = node->as_it_lies && type_bits(layout->type) <= 16;
        c->work.shared_bytes += wavefront_bytes(pairs || !layout->swizzled ? elements / 2 : elements);
        int stores = type_bits(layout->type) == 16 && pairs ? elements / 8 : elements;
        if (node->as_it_lies && holds_whole_rows(kernel))
            stores = pieces_of(elements, layout->type);
        c->work.other += address_instructions(layout) + (layout->swizzled ? stores : 2);
        if (node->as_it_lies && type_bits(layout->type) == 32 && layout->pitch == MAX_PITCH &&
            !holds_whole_rows(kernel))
            c->work.alu += elements; // to keep rows out of each other's banks
        if (only_moves_bytes(node_at(kernel, node->args[SHARE_VALUE]), layout->type))
            c->work.alu += elements / 2;
        c->work.latency += kernel->target->barrier_wait;
        if (kernel->buffers.at[node->buffer].feeds_mma)
            c->work.latency += kernel->target->proxy_fence;
        if (!node_is_true(node_at(kernel, node->args[SHARE_WHEN])))
            c->work.latency += ELEMENT_BRANCH_CYCLES;
        count(c, node->args[SHARE_VALUE]);
        return;
    }
    const Transfer *transfer = &kernel->transfers.at[node->transfer];
    if (transfer->tma) { // written to the staging buffer, and read from it
        c->work.shared_bytes += 2 * transfer->rows * node->width * type_bits(transfer->staging.type) / 8;
        int chunks = node->width / (transfer->turns ? transfer->staging.rows : transfer->staging.cols);
        int stores = type_bits(transfer->staging.type) == 16 ? elements / 8 : elements / 2;
        if (holds_whole_rows(kernel))
            stores = transfer->turns ? elements : pieces_of(elements, transfer->staging.type);
        else if (type_bits(transfer->staging.type) == 32) // to keep rows out of each other's banks
            c->work.alu += elements;
        c->work.latency += chunks * kernel->target->proxy_fence;
        c->work.other += stores + chunks * CHUNK_INSTRUCTIONS;
    } else if (transfer->copying == COPY_ROWS) {
        c->work.other += elements / 2 + thread_rows(kernel) * ROW_INSTRUCTIONS;
        c->work.alu += transfer->ends_early ? elements / 2 : 0;
        // Each row is a pass through L1, unless the rows are neighbours.
        int passes = transfer->panel_step ? (int)ceil_div(type_bits(transfer->staging.type), 16) : COL_BLOCK;
        c->work.shared_bytes += wavefront_bytes(elements / 2 * passes);
        int branches = transfer->panel_step ? 1 : (int)ceil_div(node->width, CHUNK_COLS);
        c->work.latency += branches * ELEMENT_BRANCH_CYCLES;
    } else {
        int stores = transfer->cols == 1 && !transfer->turns ? thread_rows(kernel) : elements;
        c->work.alu += stores * ELEMENT_INSTRUCTIONS;
        c->work.latency += stores * ELEMENT_BRANCH_CYCLES;
    }
    c->work.latency += transfer->lands ? kernel->target->load_latency : 0;
    count(c, node->args[node->count - 1]);
}

static bool reads_shared_memory(const Kernel *kernel, const Task *task) {
    VEC_EACH (input, &task->buffers)
        if (!buffer_allocation(kernel, input->from))
            return true;
    return false;
}

// All that most trips do of a rescale: a test for each row, a vote, and a branch.
static void count_vote(Counter *c) {
    count(c, c->task->shortcuts.factor);
    c->work.alu += thread_rows(c->kernel);
    c->work.other += 2;
    c->work.latency += VOTE_CYCLES + c->kernel->target->branch_latency;
}

// Each side waits for a slot in shared memory, uses it, and signals.
static void count_crossings(Counter *c) {
    const Target *target = c->kernel->target;
    int crossings = c->task->sends + c->task->receives;
    c->work.other += crossings * CROSSING_INSTRUCTIONS;
    c->work.latency += crossings * (target->barrier_wait + target->barrier_arrive);
    c->work.latency += c->task->receives * target->shared_latency;
}

Counts task_counts(const Lowering *l, const Task *task) {
    Counter c = {l->kernel, task, NEW(l->arena, bool, l->kernel->nodes.count), {0}};
    if (task->shortcuts.mostly_skips)
        count_vote(&c);
    else if (task->kind == TASK_COMPUTE)
        count(&c, task->node);
    else
        count_output(&c, node_at(l->kernel, task->node));
    count_crossings(&c);
    if (reads_shared_memory(l->kernel, task)) // its loads are in flight together
        c.work.latency += l->kernel->target->shared_latency;
    return c.work;
}
