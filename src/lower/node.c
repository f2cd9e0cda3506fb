// Makes nodes. Equal ones are made once, and what can be folded is.
#include "lower/lowering.h"

#include <string.h>

static bool is_widening(const Kernel *kernel, const Node *node) {
    return node->function == FN_CONVERT && node->type == TYPE_F32 &&
           type_is_float(node_at(kernel, node->args[0])->type);
}

// An instruction takes the magnitude of a float operand for free.
static bool is_free_magnitude(const Kernel *kernel, const Node *node) {
    return node->function == FN_ABS && type_is_float(node->type) &&
           node_is_recomputed(kernel, node_at(kernel, node->args[0]));
}

// The CUDA compiler will not move a division out of a loop, in case its divisor is 0.
static bool is_invariant_division(const Kernel *kernel, const Node *node) {
    return function_has(node->function, DIVIDES) && !node->varies && node->earliest < kernel_body(kernel) &&
           node_at(kernel, node->args[1])->kind != NODE_CONSTANT;
}

bool node_is_recomputed(const Kernel *kernel, const Node *node) {
    if (node->kind == NODE_APPLY && is_invariant_division(kernel, node))
        return false;
    if (node->kind == NODE_APPLY)
        return (!(node->varies & VARIES_BY_DATA) && !function_has(node->function, EXPENSIVE)) ||
               is_widening(kernel, node) || is_free_magnitude(kernel, node);
    if (node->kind == NODE_ELEMENT) // only the loader has one that varies, and not by data
        return node->varies && !(node->varies & VARIES_BY_DATA);
    return node_has(node, RECOMPUTED);
}

Range signed_range(const Lowering *l, NodeId node) {
    return range_signed(node_at(l->kernel, node)->range);
}

// From `low` up to, not including, `end`. If there is no such value the node is never computed.
static Range range_below(int64_t low, int64_t end) {
    return range_between(low, max_of(low, min_of(end, INT32_MAX) - 1));
}

// A loop's bounds have their nodes before anything inside it does.
static Range index_range(Lowering *l, LoopId loop) {
    NodeId from = scalar_node(l, l->program->loops.at[loop].from);
    NodeId to = scalar_node(l, l->program->loops.at[loop].to);
    return range_below(signed_range(l, from).low, signed_range(l, to).high);
}

static Range trip_range(Lowering *l, LoopId loop) {
    Range index = index_range(l, loop);
    return range_below(0, index.high - index.low + 1);
}

// A loop's index is `from` plus the trip, and stays below `to`.
static bool is_loop_index(Lowering *l, const Node *node) {
    if (node->function != FN_ADD)
        return false;
    const Node *trip = node_at(l->kernel, node->args[1]);
    return trip->kind == NODE_TRIP && node->args[0] == scalar_node(l, l->program->loops.at[trip->loop].from);
}

static void deduce_applied(Lowering *l, Node *node) {
    if (is_loop_index(l, node)) {
        node->range = index_range(l, node_at(l->kernel, node->args[1])->loop);
        return;
    }
    Range operands[3];
    for (int i = 0; i < node->count; i++)
        operands[i] = node_at(l->kernel, node->args[i])->range;
    node->range = range_apply(node->function, operands);
    node->wraps = range_may_wrap(node->function, operands);
}

static Range given_range(Lowering *l, const Node *node) {
    const Kernel *kernel = l->kernel;
    switch (node->kind) {
    case NODE_CONSTANT:
        return range_of_constant(node->constant.i);
    case NODE_TOP:
        return range_between(node->constant.i < 0 ? -MAX_TILE_EXTENT : 0, node->limit);
    case NODE_SIZE:
    case NODE_RUN:
        return range_between(0, INT32_MAX);
    case NODE_GRID: // the second block of the last pair may lie past the extent
        return range_below(0,
                           round_up(signed_range(l, kernel->grid.at[node->position]).high, CLUSTER_BLOCKS));
    case NODE_TRIP:
        return trip_range(l, node->loop);
    case NODE_ROW:
        return range_below(0, node->limit);
    case NODE_COL:
        return range_between(0, spaced_column(node, node->width - 1));
    case NODE_ELEMENT:
        return range_of_type(l->program->tensors.at[node->tensor].type);
    case NODE_READ:
        return range_of_type(kernel->buffers.at[node->buffer].layout.type);
    case NODE_VIEW:
    case NODE_COPY:
        return node_at(kernel, node->args[0])->range;
    default:
        return range_of_type(TYPE_I32);
    }
}

// An integer's range decides which tests an access needs, and which arithmetic must be written to wrap.
static void deduce(Lowering *l, Node *node) {
    if (node->type != TYPE_I32)
        node->range = range_of_type(TYPE_I32);
    else if (node->kind == NODE_APPLY)
        deduce_applied(l, node);
    else
        node->range = given_range(l, node);
}

// Every member before `value` is as wide as an int, so there is no padding among them.
static size_t identity_bytes(const Node *node) {
    return offsetof(Node, args) + sizeof(int) * (size_t)node->count;
}

static int *bucket_of(Lowering *l, const Node *node) {
    uint64_t mixed = 0;
    for (size_t i = 0; i < identity_bytes(node); i += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)node + i, sizeof word);
        mixed = (mixed ^ word) * 0x9E3779B97F4A7C15U;
    }
    for (uint32_t hash = mixed >> 32;; hash++) {
        int *bucket = &l->buckets.at[hash & (uint32_t)(l->buckets.count - 1)];
        if (!*bucket || !memcmp(node_at(l->kernel, *bucket - 1), node, identity_bytes(node)))
            return bucket;
    }
}

static void keep_buckets_sparse(Lowering *l) {
    if (2 * l->kernel->nodes.count < l->buckets.count)
        return;
    l->buckets.count = l->buckets.count ? 4 * l->buckets.count : 1024;
    l->buckets.at = NEW(l->arena, int, l->buckets.count);
    for (NodeId i = 0; i < l->kernel->nodes.count; i++)
        *bucket_of(l, node_at(l->kernel, i)) = i + 1;
}

// The first region in which a node with no operands has a meaning.
static RegionId first_region(const Lowering *l, const Node *node) {
    if (node->kind == NODE_TRIP)
        return loop_at(l->program, node->loop)->first;
    if (!node_has(node, READS_PHI))
        return 0;
    const Loop *loop = loop_at(l->program, l->kernel->phis.at[node->phi].loop);
    return node->kind == NODE_PREV ? loop->first : loop->after;
}

static RegionId earliest_region(const Lowering *l, const Node *node) {
    RegionId earliest = first_region(l, node);
    for (int i = 0; i < node->count; i++)
        earliest = (int)max_of(earliest, node_at(l->kernel, node->args[i])->earliest);
    return earliest;
}

// Sub-tiles each compute what is the same in all their rows, unless one group runs them all.
static bool serves_all_subtiles(const Lowering *l, const Node *node) {
    bool serves = l->split->groups == 1 && !l->split->helper && !(node->varies & VARIES_BY_ROW) &&
                  !node_has(node, UNIQUE | IS_EFFECT | READS_PHI);
    for (int i = 0; i < node->count; i++) {
        const Node *operand = node_at(l->kernel, node->args[i]);
        serves &= !operand->subtile && !(operand->varies & VARIES_BY_ROW);
    }
    return serves;
}

NodeId node_make(Lowering *l, Node node) {
    node.earliest = earliest_region(l, &node);
    if (!(node.varies & VARIES_BY_COL))
        node.width = 0;
    if (!node_is_recomputed(l->kernel, &node)) {
        // A scalar function, such as the reciprocal of a divisor, is computed as soon as it can be.
        if (node.varies || node.kind != NODE_APPLY)
            node.earliest = l->context.region;
        node.region = node.earliest;
        node.subtile = node.varies && !serves_all_subtiles(l, &node) ? l->context.subtile : 0;
    }
    node.value = l->context.value;
    deduce(l, &node);
    keep_buckets_sparse(l);
    int *bucket = bucket_of(l, &node);
    if (!*bucket || node_has(&node, UNIQUE))
        *bucket = VEC_PUSH(l->arena, &l->kernel->nodes, node) + 1;
    return *bucket - 1;
}

NodeId node_int(Lowering *l, int value) {
    return node_make(l, (Node){.kind = NODE_CONSTANT, .type = TYPE_I32, .constant.i = value});
}

NodeId node_float(Lowering *l, float value) {
    return node_make(l, (Node){.kind = NODE_CONSTANT, .type = TYPE_F32, .constant.f = value});
}

NodeId node_row_below(Lowering *l, int rows) {
    return node_make(l, (Node){.kind = NODE_ROW, .type = TYPE_I32, .varies = VARIES_BY_ROW, .limit = rows});
}

NodeId node_row(Lowering *l) {
    return node_row_below(l, l->kernel->subtile_rows);
}

// All sub-tiles of `rows` rows get one range, so that the same code is made for each.
NodeId node_top(Lowering *l, int top, int rows) {
    int last = (int)max_of(top, round_up(rows, l->kernel->subtile_rows) - l->kernel->subtile_rows);
    return node_make(l, (Node){.kind = NODE_TOP, .type = TYPE_I32, .constant.i = top, .limit = last});
}

NodeId node_row_within(Lowering *l, int top, int rows) {
    return node_binary(l, FN_ADD, node_row(l), node_top(l, top, rows));
}

NodeId node_row_from(Lowering *l, int top) {
    return node_row_within(l, top, MAX_TILE_EXTENT);
}

NodeId node_col(Lowering *l, int width) {
    return node_make(l, (Node){.kind = NODE_COL, .type = TYPE_I32, .varies = VARIES_BY_COL, .width = width});
}

static bool is_truth(const Node *node) {
    return node->kind == NODE_APPLY && function_has(node->function, COMPARES | LOGICAL);
}

// `constant` and `other` are the operands of a function that takes them in either order.
static NodeId simplify_symmetric(Lowering *l, const Node *node, NodeId constant, NodeId other) {
    const Node *known = node_at(l->kernel, constant);
    if (known->kind != NODE_CONSTANT)
        return NONE;
    if (node->type != TYPE_I32)
        return node->function == FN_MUL && known->constant.f == 1 ? other : NONE;
    int value = known->constant.i;
    bool truth = is_truth(node_at(l->kernel, other));
    switch (node->function) {
    case FN_ADD:
        return value == 0 ? other : NONE;
    case FN_MUL:
        if (value == 0)
            return constant;
        return value == 1 ? other : NONE;
    case FN_MAX:
        return value <= 0 && range_is_natural(node_at(l->kernel, other)->range) ? other : NONE;
    case FN_AND:
        if (!value)
            return constant;
        return truth ? other : NONE;
    case FN_OR:
        if (value)
            return node_int(l, 1);
        return truth ? other : NONE;
    default:
        return NONE;
    }
}

// a + (b + column) is (a + b) + column, which is one addition for each element, or none in a comparison.
static NodeId gather_base(Lowering *l, NodeId a, NodeId sum) {
    const Node inner = *node_at(l->kernel, sum);
    if (!node_applies(&inner, FN_ADD) || node_at(l->kernel, a)->varies & VARIES_BY_COL)
        return NONE;
    for (int i = 0; i < 2; i++) {
        const Node *column = node_at(l->kernel, inner.args[i]);
        if (column->kind == NODE_COL && column->distance)
            return node_binary(l, FN_ADD, node_binary(l, FN_ADD, a, inner.args[1 - i]), inner.args[i]);
    }
    return NONE;
}

static NodeId simplify(Lowering *l, const Node *node) {
    const Node *first = node_at(l->kernel, node->args[0]);
    if (node->function == FN_WHERE && first->kind == NODE_CONSTANT)
        return node->args[first->constant.i ? 1 : 2];
    if (node->function == FN_CONVERT && first->type == node->type)
        return node->args[0];
    if (node->count != 2)
        return NONE;
    if (node->function == FN_SUB && node_is_zero(node_at(l->kernel, node->args[1])))
        return node->args[0];
    NodeId simpler = NONE;
    for (int i = 0; i < 2 && simpler == NONE; i++) {
        simpler = simplify_symmetric(l, node, node->args[i], node->args[1 - i]);
        if (simpler == NONE && node->function == FN_ADD)
            simpler = gather_base(l, node->args[i], node->args[1 - i]);
    }
    return simpler;
}

NodeId node_apply(Lowering *l, Function function, Type type, NodeId a, NodeId b, NodeId c) {
    Node node = {.kind = NODE_APPLY, .function = function, .type = type, .args = {a, b, c}};
    node.count = function_arity(function);
    Element operands[3] = {0};
    bool constant = true;
    for (int i = 0; i < node.count; i++) {
        const Node *operand = node_at(l->kernel, node.args[i]);
        constant &= operand->kind == NODE_CONSTANT;
        operands[i] = operand->constant;
        node.varies |= operand->varies;
        node.width = (int)max_of(node.width, operand->width);
    }
    if (constant) {
        Type last = node_at(l->kernel, node.args[node.count - 1])->type;
        return node_make(l, (Node){.kind = NODE_CONSTANT,
                                   .type = type,
                                   .constant = function_apply(function, type, last, operands)});
    }
    if (node.varies && function_has(function, EXPENSIVE))
        node.varies |= VARIES_BY_DATA;
    NodeId simpler = simplify(l, &node);
    return simpler != NONE ? simpler : node_make(l, node);
}

NodeId node_unary(Lowering *l, Function function, NodeId a) {
    return node_apply(l, function, node_at(l->kernel, a)->type, a, NONE, NONE);
}

NodeId node_binary(Lowering *l, Function function, NodeId a, NodeId b) {
    bool compares = function_has(function, COMPARES);
    return node_apply(l, function, compares ? TYPE_I32 : node_at(l->kernel, a)->type, a, b, NONE);
}

NodeId node_where(Lowering *l, NodeId condition, NodeId a, NodeId b) {
    return node_apply(l, FN_WHERE, node_at(l->kernel, a)->type, condition, a, b);
}

NodeId node_offset(Lowering *l, NodeId node, int by) {
    return by < 0 ? node_binary(l, FN_SUB, node, node_int(l, -by))
                  : node_binary(l, FN_ADD, node, node_int(l, by));
}

NodeId node_copy(Lowering *l, NodeId node, int varies, int width, const char *suffix) {
    return node_make(l, (Node){.kind = NODE_COPY,
                               .type = node_at(l->kernel, node)->type,
                               .varies = varies,
                               .width = width,
                               .count = 1,
                               .args = {node},
                               .suffix = suffix});
}
