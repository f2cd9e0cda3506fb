// Elementwise functions as the instructions that compute them.
#include "lower/lowering.h"
#include "opt/softmax.h"

static const float LN_2 = 0.693147181F;

static int elements_of(const Lowering *l, NodeId node) {
    const Node *at = node_at(l->kernel, node);
    return at->varies ? thread_elements(l->kernel, at->varies, at->width) : 0;
}

// Whether an operand is a product that nothing else reads, made here, which a sum can absorb.
static bool is_single_use_product(const Lowering *l, ValueId value, NodeId node) {
    const Node *product = node_at(l->kernel, node);
    return product->kind == NODE_APPLY && product->function == FN_MUL && product->value == value &&
           l->info[value].uses == 1 && value_at(l, value)->region == l->context.region;
}

// Negates whichever factor has fewer elements.
static NodeId fused(Lowering *l, NodeId product, bool negated, NodeId addend) {
    NodeId a = node_at(l->kernel, product)->args[0];
    NodeId b = node_at(l->kernel, product)->args[1];
    NodeId *smaller = elements_of(l, a) < elements_of(l, b) ? &a : &b;
    if (negated)
        *smaller = node_unary(l, FN_NEGATE, *smaller);
    return node_apply(l, FN_FMA, TYPE_F32, a, b, addend);
}

// Of two products the larger is fused, so that `s * c - m * c` is one instruction an element.
static NodeId float_sum(Lowering *l, const Value *value, NodeId a, NodeId b) {
    bool subtracts = value->function == FN_SUB;
    int size = (int)max_of(elements_of(l, a), elements_of(l, b));
    if (size && is_single_use_product(l, value->args[0], a) && elements_of(l, a) == size)
        return fused(l, a, false, subtracts ? node_unary(l, FN_NEGATE, b) : b);
    if (size && is_single_use_product(l, value->args[1], b) && elements_of(l, b) == size)
        return fused(l, b, subtracts, a);
    return node_binary(l, value->function, a, b);
}

// The first operand of a value times a factor. Two scalar factors in a row become one.
static NodeId times(Lowering *l, const Value *value, NodeId a, NodeId factor) {
    const Node *product = node_at(l->kernel, a);
    if (product->varies && !node_at(l->kernel, factor)->varies &&
        is_single_use_product(l, value->args[0], a)) {
        for (int i = 0; i < 2; i++) {
            NodeId scalar = product->args[i];
            NodeId tile = product->args[1 - i];
            if (!node_at(l->kernel, scalar)->varies)
                return node_binary(l, FN_MUL, tile, node_binary(l, FN_MUL, scalar, factor));
        }
    }
    return node_binary(l, FN_MUL, a, factor);
}

static NodeId quotient(Lowering *l, const Value *value, NodeId a, NodeId b) {
    if (elements_of(l, b) >= elements_of(l, a))
        return node_binary(l, FN_DIV, a, b);
    return times(l, value, a, node_binary(l, FN_DIV, node_float(l, 1), b));
}

// The mask multiplies what it keeps, and the trips which skip it skip that too. They are those in which it
// keeps everything and the factor is 1.
static NodeId with_factor(Lowering *l, Node mask, NodeId kept, NodeId factor) {
    NodeId is_one = node_binary(l, FN_EQUAL, factor, node_float(l, 1));
    mask.args[MASK_KEPT] = kept;
    mask.args[MASK_KEEPS_ALL] = node_binary(l, FN_AND, is_one, mask.args[MASK_KEEPS_ALL]);
    mask.args[MASK_FACTOR] = factor;
    mask.count = MASK_FACTOR + 1;
    return node_make(l, mask);
}

// In a loop, an MMA's result times a factor that may be 1 is a mask that keeps everything. Else it gives
// NONE.
static NodeId rare_product(Lowering *l, const Value *product, NodeId tile, NodeId factor) {
    const Node *result = node_at(l->kernel, tile);
    if (value_at(l, product->args[0])->opcode != IR_MMA || l->info[product->args[0]].uses > 1 ||
        result->varies != DATA_TILE || !may_be_one(l->program, product->args[1]) ||
        region_loop(l->program, l->context.region) == NONE)
        return NONE;
    Node mask = {.kind = NODE_MASK,
                 .function = FN_WHERE,
                 .type = TYPE_F32,
                 .varies = DATA_TILE,
                 .width = result->width};
    mask.args[MASK_OTHER] = node_float(l, 0);
    mask.args[MASK_KEEP] = node_int(l, 1);
    mask.args[MASK_KEEPS_ALL] = node_int(l, 1);
    return with_factor(l, mask, tile, factor);
}

// In `where(keep, x * sign, other)` the mask takes over the multiplication.
static NodeId absorb_factor(Lowering *l, const Value *masking, NodeId index) {
    Node mask = *node_at(l->kernel, index);
    if (mask.kind != NODE_MASK || mask.value != l->context.value)
        return index;
    Node kept = *node_at(l->kernel, mask.args[MASK_KEPT]);
    bool is_operand = false;
    for (int i = 0; i < MAX_ARGS; i++)
        is_operand |= kept.value == masking->args[i];
    if (!is_operand)
        return index;
    if (kept.kind == NODE_MASK && node_is_true(node_at(l->kernel, kept.args[MASK_KEEP])) &&
        l->info[kept.value].uses == 1)
        return with_factor(l, mask, kept.args[MASK_KEPT], kept.args[MASK_FACTOR]);
    if (!is_single_use_product(l, kept.value, mask.args[MASK_KEPT]))
        return index;
    const Value *product = value_at(l, kept.value);
    for (int i = 0; product->function == FN_MUL && i < 2; i++)
        if (may_be_one(l->program, product->args[i]) && kept.args[i] == scalar_node(l, product->args[i]))
            return with_factor(l, mask, kept.args[1 - i], kept.args[i]);
    return index;
}

// Lets the generated code call a param by its name.
static void name_params(Lowering *l, const Value *value, const NodeId *args, NodeId index) {
    Node *node = &l->kernel->nodes.at[index];
    for (int i = 0; node_applies(node, value->function) && i < node->count; i++) {
        const Value *operand = value_at(l, value->args[i]);
        if (node->params[i] || node->args[i] != args[i] || operand->opcode != IR_CONSTANT ||
            operand->type != TYPE_I32)
            continue;
        for (int p = 0; p < l->program->params.count; p++) {
            const Argument *param = &l->program->params.at[p];
            if (operand->named && param->name == operand->name && param->value.i == operand->constant.i)
                node->params[i] = p + 1;
        }
    }
}

NodeId elementwise_node(Lowering *l, ValueId v, Window window) {
    if (v == l->lazy.maximum)
        return lagging_maximum(l, window);
    const Value *value = value_at(l, v);
    NodeId args[3] = {NONE, NONE, NONE};
    for (int i = 0; i < function_arity(value->function); i++) {
        ValueId operand = value->args[i];
        bool stays_partial = l->info[v].partial && l->info[operand].partial;
        args[i] = stays_partial ? partial_node(l, operand, window.subtile) : window_node(l, operand, window);
    }
    NodeId mask = value->type == TYPE_F32 && function_arity(value->function) == 2
                      ? combining_mask(l, value->function, args[0], args[1], window.width)
                      : NONE;
    if (mask != NONE)
        return absorb_factor(l, value, mask);
    switch (value->function) {
    case FN_ADD:
    case FN_SUB:
        if (value->type == TYPE_F32)
            return float_sum(l, value, args[0], args[1]);
        break;
    case FN_DIV:
        return quotient(l, value, args[0], args[1]);
    case FN_MUL:
        if (value->type != TYPE_F32)
            break;
        mask = rare_product(l, value, args[0], args[1]);
        return mask != NONE ? mask : times(l, value, args[0], args[1]);
    case FN_EXP:
        return node_unary(l, FN_EXP2, times(l, value, args[0], node_float(l, LOG2_E)));
    case FN_LOG:
        return node_binary(l, FN_MUL, node_unary(l, FN_LOG2, args[0]), node_float(l, LN_2));
    case FN_WHERE:
        return absorb_factor(l, value, mask_node(l, args[0], args[1], args[2], window.width));
    default:
        break;
    }
    NodeId node = node_apply(l, value->function, value->type, args[0], args[1], args[2]);
    name_params(l, value, args, node);
    return node;
}
