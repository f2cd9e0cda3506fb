// MMAs whose results lie in tensor memory. One warp issues them, and any group reads the result as it would
// a tile in shared memory. An accumulator that is carried from trip to trip stays where it is.
#include "base/tunables.h"
#include "target/blackwell/blackwell.h"

static const Carry *carry_at(const Lowering *l, CarryId carry) {
    return &l->program->carries.at[carry];
}

// The MMA that another can go on accumulating onto, or NONE. Only MMAs of one kind and shape stay in order.
static ValueId continued(const Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    const Value *addend = value->args[ARG_ADDEND] == NONE ? NULL : value_at(l, value->args[ARG_ADDEND]);
    if (!addend || addend->opcode != IR_MMA || l->info[value->args[ARG_ADDEND]].uses != 1 ||
        value_at(l, value->args[ARG_ADDEND])->region != value_at(l, v)->region ||
        addend->rows != value->rows || addend->cols != value->cols)
        return NONE;
    bool same_kind =
        type_bits(value_at(l, addend->args[ARG_A])->type) == type_bits(value_at(l, value->args[ARG_A])->type);
    same_kind &= !blackwell_is_block_scaled(l, v) && !blackwell_is_block_scaled(l, value->args[ARG_ADDEND]);
    return same_kind ? value->args[ARG_ADDEND] : NONE;
}

static ValueId first_addend(const Lowering *l, ValueId v) {
    while (continued(l, v) != NONE)
        v = continued(l, v);
    return value_at(l, v)->args[ARG_ADDEND];
}

static bool is_prev_of(const Lowering *l, ValueId v, CarryId carry) {
    return v != NONE && value_at(l, v)->opcode == IR_PREV && value_at(l, v)->carry == carry;
}

// Such an accumulator starts from zero, and each of its readers adds the init.
static bool only_accumulates(const Lowering *l, CarryId carry) {
    return is_prev_of(l, first_addend(l, carry_at(l, carry)->value), carry);
}

void blackwell_find_residents(Lowering *l) {
    RegionId body = kernel_body(l->kernel);
    for (CarryId c = 0; c < l->program->carries.count; c++) {
        ValueId v = carry_at(l, c)->value;
        bool stays = carry_at(l, c)->loop == l->kernel->loop && value_at(l, v)->opcode == IR_MMA &&
                     value_at(l, v)->region == body && l->info[v].resident == NONE;
        bool is_read = false;
        for (ValueId prev = 0; prev < l->program->values.count; prev++) {
            if (l->info[prev].live && is_prev_of(l, prev, c)) {
                stays &= value_at(l, prev)->distance == 1;
                is_read = true;
            }
        }
        if (stays && is_read)
            l->info[v].resident = c;
    }
}

static AllocationId add_allocation(Lowering *l, int columns) {
    return VEC_PUSH(l->arena, &l->kernel->allocations,
                    (Allocation){.columns = columns, .graph_ring = NONE, .outer_buffer = NONE});
}

static BufferId add_tile(Lowering *l, ValueId v, const char *suffix, Type type, Window window,
                         AllocationId allocation) {
    const char *name = arena_printf(l->arena, "%s%s.%d", value_at(l, v)->name, suffix, window.subtile);
    BufferId buffer = buffer_add(l, v, name, type, l->kernel->subtile_rows, window.width, true);
    l->kernel->buffers.at[buffer].allocation = allocation;
    return buffer;
}

// The buffer of one sub-tile of an MMA, made when it is first wanted: `prev` may ask before the MMA does.
static BufferId result_buffer(Lowering *l, ValueId v, Window window) {
    Ints *results = &l->info[v].results;
    while (results->count <= window.subtile)
        VEC_PUSH(l->arena, results, NONE);
    if (results->at[window.subtile] != NONE)
        return results->at[window.subtile];
    AllocationId allocation = add_allocation(l, window.width);
    BufferId buffer =
        add_tile(l, v, value_at(l, v)->named ? "" : ".mma", value_at(l, v)->type, window, allocation);
    VEC_PUSH(l->arena, &l->kernel->allocations.at[allocation].buffers, buffer);
    if (l->info[v].resident != NONE) {
        BufferId outer_buffer = l->kernel->allocations.at[allocation].outer_buffer =
            add_tile(l, v, ".last", value_at(l, v)->type, window, allocation);
        l->kernel->buffers.at[outer_buffer].region = pipelined_loop(l->kernel)->before;
    }
    return results->at[window.subtile] = buffer;
}

// It gives zeros unless `exists`.
static NodeId read_tile(Lowering *l, BufferId buffer, int width, int distance, NodeId exists) {
    return node_make(l, (Node){.kind = NODE_READ,
                               .type = l->kernel->buffers.at[buffer].layout.type,
                               .varies = DATA_TILE,
                               .width = width,
                               .buffer = buffer,
                               .distance = distance,
                               .count = 1,
                               .args = {exists},
                               .mode = READ_TENSOR});
}

static void write_tile(Lowering *l, BufferId buffer, NodeId node, int width, const char *suffix) {
    NodeId zero = node_int(l, 0);
    buffer_write(l, buffer, node, zero, zero, node_int(l, 1), width);
    l->kernel->nodes.at[l->kernel->nodes.count - 1].suffix = suffix;
}

static NodeId with_init(Lowering *l, CarryId carry, NodeId node, NodeId exists, Window window) {
    NodeId init = window_node(l, carry_at(l, carry)->init, window);
    if (node_is_zero(node_at(l->kernel, init)))
        return node;
    return only_accumulates(l, carry) ? node_binary(l, FN_ADD, node, init)
                                      : node_where(l, exists, node, init);
}

static NodeId after_first_trip(Lowering *l) {
    NodeId trip = node_make(l, (Node){.kind = NODE_TRIP, .type = TYPE_I32, .loop = l->kernel->loop});
    return node_binary(l, FN_GREATER, trip, node_int(l, 0));
}

// How often `prev` is read on the way to an addend, by steps that nothing else reads.
static int reads_on_the_way(const Lowering *l, ValueId v, ValueId prev) {
    if (v == NONE || v == prev)
        return v == prev;
    int reads = 0;
    for (int i = 0; i < 3 && value_at(l, v)->opcode == IR_APPLY && l->info[v].uses == 1; i++)
        reads += reads_on_the_way(l, value_at(l, v)->args[i], prev);
    return reads;
}

// Whether every reader of an accumulator's old value leads to the MMA's addend, and so comes before the MMA
// anyway. If not, the readers get a copy, which is made at the start of the trip.
static bool is_read_in_time(const Lowering *l, ValueId prev, CarryId carry) {
    return reads_on_the_way(l, first_addend(l, carry_at(l, carry)->value), prev) == l->info[prev].uses;
}

NodeId blackwell_lower_carried(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    if (l->info[carry_at(l, value->carry)->value].resident != value->carry)
        return NONE;
    CarryId carry = value->carry;
    BufferId buffer = result_buffer(l, carry_at(l, carry)->value, window);
    if (value->opcode == IR_LAST) {
        BufferId outer_buffer =
            l->kernel->allocations.at[l->kernel->buffers.at[buffer].allocation].outer_buffer;
        NodeId exists = node_binary(l, FN_GREATER, l->trips[l->kernel->loop], node_int(l, 0));
        return with_init(l, carry, read_tile(l, outer_buffer, window.width, 0, exists), exists, window);
    }
    NodeId exists = after_first_trip(l);
    NodeId node = read_tile(l, buffer, window.width, 1, exists);
    if (!is_read_in_time(l, v, carry))
        node = node_copy(l, node, DATA_TILE, window.width, "old");
    return with_init(l, carry, node, exists, window);
}

// Lowers the MMA of an accumulator that only `prev` and the section after the loop have asked for.
bool blackwell_lower_pending(Lowering *l) {
    int before = l->kernel->nodes.count;
    for (ValueId v = 0; v < l->program->values.count; v++)
        for (int subtile = 0; l->info[v].resident != NONE && subtile < l->info[v].results.count; subtile++)
            if (l->info[v].results.at[subtile] != NONE)
                partial_node(l, v, subtile);
    return l->kernel->nodes.count > before;
}

// Whether an operand is the 16-bit form of special functions' results that wait in registers. It is then
// packed by a task of its own. That runs in their shadow, before the wait for tensor memory, and frees half
// of their registers.
static bool is_packed_early(const Lowering *l, ValueId operand) {
    const Value *a = value_at(l, operand);
    if (a->opcode != IR_APPLY || a->function != FN_CONVERT || type_bits(a->type) != 16)
        return false;
    const Value *source = value_at(l, a->args[0]);
    return source->opcode == IR_APPLY && function_has(source->function, SPECIAL) &&
           l->info[a->args[0]].uses > 1 && l->info[operand].uses == 1;
}

static BufferId place_in_tensor_memory(Lowering *l, ValueId a, Window window, NodeId *registers) {
    (void)registers;
    ValueId product = l->context.value;
    NodeId node = window_node(l, a, window);
    ValueId named = value_at(l, a)->named ? a : product;
    AllocationId allocation = add_allocation(l, window.width * type_bits(value_at(l, a)->type) / 32);
    Context outer = enter(l, a, window.subtile);
    l->context.value = named;
    BufferId buffer = add_tile(l, named, ".a", value_at(l, a)->type, window, allocation);
    l->kernel->buffers.at[buffer].region = l->context.region;
    VEC_PUSH(l->arena, &l->kernel->allocations.at[allocation].buffers, buffer);
    if (is_packed_early(l, a))
        node = node_copy(l, node, DATA_TILE, window.width, "pack");
    write_tile(l, buffer, node, window.width, "a");
    l->context = outer;
    return buffer;
}

// An addend is written where the result will be.
static void start_from(Lowering *l, ValueId v, CarryId carry, Window window, Product *product) {
    ValueId addend = value_at(l, v)->args[ARG_ADDEND];
    if (carry != NONE && only_accumulates(l, carry)) {
        product->start = START_CARRIED;
        return;
    }
    NodeId node = addend == NONE ? NONE : window_node(l, addend, window);
    if (node == NONE || node_is_zero(node_at(l->kernel, node)))
        return;
    AllocationId allocation = l->kernel->buffers.at[product->result].allocation;
    product->start = START_WRITTEN;
    product->addend = add_tile(l, v, ".c", value_at(l, v)->type, window, allocation);
    Ints *buffers = &l->kernel->allocations.at[allocation].buffers;
    VEC_PUSH(l->arena, buffers, product->result);
    buffers->at[0] = product->addend;
    write_tile(l, product->addend, node, window.width, "c");
}

static void issue(Lowering *l, ValueId v, CarryId carry, Window window, BufferId result) {
    Context outer = enter(l, v, window.subtile);
    if (continued(l, v) != NONE)
        issue(l, continued(l, v), carry, window, result);
    Product product = blackwell_is_block_scaled(l, v)
                          ? blackwell_scaled_steps(l, v, window)
                          : product_steps(l, v, window, NULL, place_in_tensor_memory);
    product.result = result;
    if (continued(l, v) != NONE)
        product.start = START_WRITTEN;
    else
        start_from(l, v, carry, window, &product);
    Node node = {.kind = NODE_TMEM_MMA,
                 .varies = DATA_TILE,
                 .width = window.width,
                 .product = VEC_PUSH(l->arena, &l->kernel->products, product),
                 .suffix = value_at(l, v)->named ? NULL : "mma"};
    VEC_PUSH(l->arena, &l->effects, node_make(l, node));
    l->context = outer;
}

// A single reader saves registers if it takes a few columns at a time, but holds the tile until it is done.
static bool is_read_whole(const Lowering *l, ValueId mma) {
    static const char *const READS[] = {"streamed", "whole", NULL};
    return decide(l, mma_choice(l, value_at(l, mma), "result"), READS);
}

NodeId blackwell_lower_mma(Lowering *l, ValueId v, Window window) {
    const ValueInfo *info = &l->info[v];
    BufferId buffer = result_buffer(l, v, window);
    issue(l, v, info->resident, window, buffer);
    NodeId always = node_int(l, 1);
    NodeId node = read_tile(l, buffer, window.width, 0, always);
    if (info->resident != NONE)
        return with_init(l, info->resident, node, always, window);
    if (value_at(l, v)->region != kernel_body(l->kernel) ||
        thread_elements(l->kernel, VARIES_BOTH, window.width) > MOST_COPIED_REGS ||
        (info->uses == 1 && !is_read_whole(l, v)))
        return node;
    return node_copy(l, node, DATA_TILE, window.width, "read");
}
