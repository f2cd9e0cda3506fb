// A small integer that is or-ed into the fraction of a power of two is a 16-bit float, and so is its
// difference from another. Its product with a 16-bit scale is exact in f32. So one rounded product in 16 bits
// gives the same. The bits of an e2m1 are a 16-bit float too, but for a power of two.
#include "lower/packed.h"

#include "lower/columns.h"

// The node, if it applies that function and the task computes it itself; else NULL.
static const Node *own_application(const Kernel *kernel, const Task *task, NodeId index, Function function) {
    const Node *node = node_at(kernel, index);
    return node_applies(node, function) && !task_input(task, index) ? node : NULL;
}

static bool holds_every(Type type, Type narrow) {
    return narrow == type || narrow == TYPE_E4M3 || narrow == TYPE_E5M2 ||
           (narrow == TYPE_E8M0 && type == TYPE_BF16);
}

// Whether an f32 is the same for both columns of a pair, and is a value of the type.
static bool is_narrow_pair_value(const Kernel *kernel, NodeId index, Type type) {
    const Node *node = node_at(kernel, index);
    if (run_of_equal_columns(kernel, index) < 2)
        return false;
    if (node_applies(node, FN_NEGATE))
        return is_narrow_pair_value(kernel, node->args[0], type);
    if (node->kind == NODE_CONSTANT)
        return float_decode(type, float_encode(type, node->constant.f)) == node->constant.f;
    return node_applies(node, FN_CONVERT) && holds_every(type, node_at(kernel, node->args[0])->type);
}

static bool find_codes(const Kernel *kernel, const Task *task, NodeId index, Type type,
                       Dequantisation *found) {
    int exact =
        type == TYPE_F16 ? 1024 : 128; // from this up to twice it, the type's numbers are the integers
    const Node *widened;
    while ((widened = own_application(kernel, task, index, FN_CONVERT)) &&
           (widened->type == TYPE_F32 || widened->type == type))
        index = widened->args[0];
    const Node *difference = own_application(kernel, task, index, FN_SUB);
    found->codes = difference ? difference->args[0] : index;
    found->zero = difference ? difference->args[1] : NONE;
    if (difference) {
        const Node *zero = node_at(kernel, found->zero);
        if (run_of_equal_columns(kernel, found->zero) < 2 || zero->range.low < -exact / 2 ||
            zero->range.high > exact / 2)
            return false;
    }
    const Node *read = node_at(kernel, found->codes);
    if (read->kind != NODE_READ || read->mode != READ_PAIRS || read->distance ||
        !(read->varies & VARIES_BY_ROW))
        return false;
    Type stored = kernel->buffers.at[read->buffer].layout.type;
    if (stored == TYPE_I8 && !difference) // bf16 holds every byte, but not every difference of two
        return true;
    return stored == TYPE_U4 || stored == TYPE_E2M1 ||
           ((stored == TYPE_U8 || stored == TYPE_I8) && type == TYPE_F16);
}

bool find_dequantisation(const Kernel *kernel, const Task *task, NodeId node, Type type,
                         Dequantisation *found) {
    if (type != TYPE_F16 && type != TYPE_BF16)
        return false;
    *found = (Dequantisation){NONE, NONE, NONE, NONE};
    const Node *product = own_application(kernel, task, node, FN_MUL);
    const Node *sum = own_application(kernel, task, node, FN_FMA);
    if (!product && !sum)
        return find_codes(kernel, task, node, type, found);
    const NodeId *operands = (sum ? sum : product)->args;
    int tile = run_of_equal_columns(kernel, operands[0]) < 2 ? 0 : 1;
    found->scale = operands[1 - tile];
    found->offset = sum ? operands[2] : NONE;
    return is_narrow_pair_value(kernel, found->scale, type) &&
           (!sum || is_narrow_pair_value(kernel, found->offset, type)) &&
           find_codes(kernel, task, operands[tile], type, found);
}

bool find_packed_extremum(const Kernel *kernel, const Task *task, const Node *reduction,
                          PackedExtremum *found) {
    if (reduction->kind != NODE_REDUCE || reduction->scope != SCOPE_THREAD || reduction->function == FN_ADD)
        return false;
    const Node *magnitude = own_application(kernel, task, reduction->args[0], FN_ABS);
    found->of_magnitudes = magnitude != NULL;
    found->read = magnitude ? magnitude->args[0] : reduction->args[0];
    const Node *widened = own_application(kernel, task, found->read, FN_CONVERT);
    if (widened && widened->type == TYPE_F32)
        found->read = widened->args[0];
    const Node *read = node_at(kernel, found->read);
    return read->kind == NODE_READ && reads_matrix(read) && read->width == reduction->left &&
           (read->type == TYPE_F16 || read->type == TYPE_BF16);
}

bool converts_short_integer(const Kernel *kernel, const Node *node) {
    if (!node_applies(node, FN_CONVERT) || node->type != TYPE_F32)
        return false;
    const Node *source = node_at(kernel, node->args[0]);
    if (source->type != TYPE_I32 || (source->varies & DATA_TILE) != DATA_TILE)
        return false;
    Range range = range_signed(source->range);
    return range.low >= INT16_MIN && range.high <= UINT16_MAX && range.high - range.low > 1;
}

// An index that could leave what has been written is clamped.
static bool is_clamped(const Node *index) {
    return node_applies(index, FN_MIN) || node_applies(index, FN_MAX);
}

bool transposes_blocks(const Kernel *kernel, const Node *share) {
    const Node *read = node_at(kernel, share->args[SHARE_VALUE]);
    if (!share->as_it_lies || read->kind != NODE_READ || read->mode != READ_DOWN || read->distance ||
        (read->varies & VARIES_BOTH) != VARIES_BOTH)
        return false;
    const SharedLayout *from = &kernel->buffers.at[read->buffer].layout;
    const SharedLayout *to = &kernel->buffers.at[share->buffer].layout;
    return type_bits(from->type) == 8 && from->type == to->type && from->swizzled && to->swizzled &&
           kernel->subtile_rows == FRAGMENT_ROWS && share->width % MMA_STEP_BYTES == 0 &&
           share->left % MMA_STEP_BYTES == 0 && read->left % MAP_ALIGNMENT == 0 &&
           !is_clamped(node_at(kernel, read->args[1]));
}
