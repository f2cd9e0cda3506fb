// Tasks that compute in registers. Each is a wrapper's unrolled loop around a function of one element.
#include "codegen/emitter.h"
#include "codegen/operator.h"
#include "lower/packed.h"

// `before` and `after` are the text of a call around the function.
void emit_value_call(Emitter *e, const char *before, NodeId node, const char *after) {
    Text *out = e->out;
    Text lines = {.arena = e->arena};
    e->out = &lines;
    e->indent++;
    const char *pair = print_pair(e, node);
    const char *value = pair ? pair : print_expression(e, node);
    e->indent--;
    e->out = out;
    open_block(e, "%s%s[&](int ri, int ci) TWILL_INLINE", before, pair ? "tw::halves(" : "");
    text_add(out, text_string(&lines));
    line(e, "return %s;", value);
    close_block(e, pair ? arena_printf(e->arena, ")%s", after) : after);
}

// Looks through what the final packing or encoding does anyway.
static NodeId unrounded(const Emitter *e, NodeId index, Type type) {
    const Node *node = node_at(e->kernel, index);
    if (task_input(e->task, index))
        return index;
    if (node->kind == NODE_COPY)
        return unrounded(e, node->args[0], type);
    bool rounds = node->kind == NODE_APPLY && node->function == FN_CONVERT && node->type == type &&
                  type_bits(type) < 32;
    return rounds ? node->args[0] : index;
}

static void emit_dequantisation(Emitter *e, const char *before, Dequantisation found, Type type,
                                const char *after) {
    const Node *codes = node_at(e->kernel, found.codes);
    const NodeId nodes[] = {codes->args[0], found.zero, found.scale, found.offset};
    const char *texts[] = {NULL, "0", "tw::Absent()", "tw::Absent()"};
    e->uses_thread = true;
    open_block(e, "%s[&](int ri, int ci) TWILL_INLINE", before);
    for (int i = 0; i < COUNT_OF(nodes); i++)
        if (nodes[i] != NONE)
            texts[i] = print_expression(e, nodes[i]);
    bool are_floats = codes->type == TYPE_E2M1;
    const char *zero = are_floats ? "" : arena_printf(e->arena, ", %s", texts[1]);
    const char *pair = claim_local(e, e->kernel->buffers.at[codes->buffer].name, "_pair");
    line(e, "const unsigned %s = tw::widen_%s<tw::%s, %s>(%s, %s, %d, me, ci%s);", pair,
         are_floats ? "floats" : "integers", cuda_type(type), e->names.layouts[codes->buffer],
         slot_text(e, codes->buffer, 0), texts[0], codes->left, zero);
    line(e, "return tw::scale_pair<tw::%s>(%s, %s, %s);", cuda_type(type), pair, texts[2], texts[3]);
    close_block(e, after);
}

// The same, with a function that gives two neighbours in the type's packed form.
void emit_pair_call(Emitter *e, const char *before, NodeId node, Type type, const char *after) {
    node = unrounded(e, node, type);
    const Input *input = task_input(e->task, node);
    bool packed = input ? e->kernel->variables.at[input->from].packed
                        : e->locals[node] && node_at(e->kernel, node)->kind == NODE_READ &&
                              !is_tensor_read(node_at(e->kernel, node));
    if (packed && node_at(e->kernel, node)->type == type) {
        open_block(e, "%s[&](int ri, int ci) TWILL_INLINE", before);
        line(e, "return %s[tw::at(ri, ci) / 2];", input ? input_text(e, input) : e->locals[node]);
        close_block(e, after);
        return;
    }
    Dequantisation found;
    if (find_dequantisation(e->kernel, e->task, node, type, &found)) {
        emit_dequantisation(e, before, found, type, after);
        return;
    }
    e->undecoded = only_moves_bytes(node_at(e->kernel, node), type);
    emit_value_call(
        e, arena_printf(e->arena, "%stw::paired<tw::%s>(", before, e->undecoded ? "bytes" : cuda_type(type)),
        node, arena_printf(e->arena, ")%s", after));
    e->undecoded = false;
}

static void emit_reduction(Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    const char *name = name_node(e, index, node->scope == SCOPE_THREAD ? "_own" : "_all");
    static const char *const OPERATORS[FN_COUNT] = {
        [FN_ADD] = "tw::Sum", [FN_MIN] = "tw::Min", [FN_MAX] = "tw::Max"};
    const char *op = OPERATORS[node->function];
    line(e, "%s %s[%d];", c_type(node->type), name, thread_elements(e->kernel, node->varies, node->width));
    PackedExtremum packed;
    if (find_packed_extremum(e->kernel, e->task, node, &packed)) {
        line(e, "tw::extremum_of_pairs<%s, tw::%s, %s>(%s, %s);", op,
             cuda_type(node_at(e->kernel, packed.read)->type), packed.of_magnitudes ? "true" : "false", name,
             e->locals[packed.read]);
        e->locals[index] = name;
        return;
    }
    const char *call =
        arena_printf(e->arena, "tw::reduce_%s<%s>(%s, ", node->scope == SCOPE_ROW ? "row" : "warp", op, name);
    if (node->scope == SCOPE_THREAD)
        call = arena_printf(e->arena, "tw::reduce_own<%s, %d>(%s, ", op, thread_cols(e->kernel, node->left),
                            name);
    if (node->scope == SCOPE_THREAD && node->function == FN_ADD && node->type == TYPE_F32 &&
        e->kernel->chip->pairs_floats)
        call = arena_printf(e->arena, "tw::sum_own<%d>(%s, ", thread_cols(e->kernel, node->left), name);
    if (node->scope == SCOPE_PREFIX)
        call = arena_printf(e->arena, "tw::scan_rows<%d, %d>(%s, ",
                            node->varies & VARIES_BY_ROW ? thread_rows(e->kernel) : 1,
                            thread_cols(e->kernel, node->width), name);
    emit_value_call(e, call, node->args[0], ");");
    e->locals[index] = name;
}

static void emit_matrix_read(Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    const char *name = e->locals[index] = claim_local(e, e->kernel->buffers.at[node->buffer].name, "_regs");
    line(e, "unsigned %s[%d];", name, thread_elements(e->kernel, VARIES_BOTH, node->width) / 2);
    line(e, "tw::read_matrix<%s, %s>(%s, %s, %s, %s);", e->names.layouts[node->buffer],
         node->mode == READ_TRANSPOSED ? "true" : "false", name, slot_text(e, node->buffer, 0),
         role_number(e, node->top), role_number(e, node->left));
}

static void emit_fill(Emitter *e, const Variable *variable, const char *name, NodeId node) {
    int cols = variable->varies & VARIES_BY_COL ? thread_cols(e->kernel, variable->width) : 1;
    if (variable->packed)
        emit_pair_call(e,
                       arena_printf(e->arena, "tw::fill_%s(%s, ",
                                    type_bits(variable->type) == 8 ? "quads" : "packed", name),
                       node, variable->type, ");");
    else
        emit_value_call(e,
                        arena_printf(e->arena, "tw::fill<%d, %d>(%s, ",
                                     variable->varies & VARIES_BY_ROW ? thread_rows(e->kernel) : 1, cols,
                                     name),
                        node, ");");
}

// What is the same all along a row is computed once for it.
static void emit_row_value(Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    const char *name = name_node(e, index, NULL);
    line(e, "%s %s[%d];", c_type(node->type), name, thread_elements(e->kernel, node->varies, 0));
    emit_fill(e, &(Variable){.varies = node->varies}, name, index);
    e->locals[index] = name;
}

static bool is_row_value(const Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    return (node->kind == NODE_APPLY || node->kind == NODE_ELEMENT) &&
           (node->varies & (VARIES_BY_DATA | VARIES_BY_COL)) == VARIES_BY_DATA && !e->locals[index] &&
           !task_input(e->task, index);
}

static void find_preludes(Emitter *e, NodeId index, bool *seen) {
    const Node *node = node_at(e->kernel, index);
    if (seen[index] || !(node->varies & VARIES_BY_DATA) || task_input(e->task, index) || e->locals[index])
        return;
    seen[index] = true;
    for (int i = 0; i < node->count; i++)
        find_preludes(e, node->args[i], seen);
    for (int i = 0; i < node->count && node->varies & VARIES_BY_COL; i++)
        if (is_row_value(e, node->args[i]))
            emit_row_value(e, node->args[i]);
    if (node->kind == NODE_REDUCE)
        emit_reduction(e, index);
    else if (is_tensor_read(node))
        e->kernel->chip->emit_read(e, index);
    else if (node->kind == NODE_READ && reads_matrix(node))
        emit_matrix_read(e, index);
}

// A reduction, or a read of a whole window, is a loop of its own before the loop that uses it.
void emit_preludes(Emitter *e, NodeId node) {
    find_preludes(e, node, NEW(e->arena, bool, e->kernel->nodes.count));
}

// Without keep_order, ptxas would always compute the block and then select.
static void open_rare_update(Emitter *e, const char *condition) {
    const Node *mask = node_at(e->kernel, e->task->node);
    open_block(e, "if (%s)", condition);
    line(e, "tw::keep_order(tiles);");
    open_block(e, "tw::fill<%d, %d>(%s, [&](int ri, int ci) TWILL_INLINE", thread_rows(e->kernel),
               thread_cols(e->kernel, mask->width), variable_text(e, e->task->variable, 0));
}

static void close_rare_update(Emitter *e) {
    close_block(e, ");");
    close_block(e, "");
}

// A mask's task first computes what the mask keeps; this then applies its factor and replaces the rest.
void emit_mask(Emitter *e) {
    const Node *mask = node_at(e->kernel, e->task->node);
    const char *kept = arena_printf(e->arena, "%s[tw::at(ri, ci)]", variable_text(e, e->task->variable, 0));
    if (mask->count > MASK_FACTOR) {
        const char *factor = print_expression(e, mask->args[MASK_FACTOR]);
        open_rare_update(e, arena_printf(e->arena, "(%s) != 1.0f", factor));
        line(e, "return %s * (%s);", kept, factor);
        close_rare_update(e);
    }
    if (node_is_true(node_at(e->kernel, mask->args[MASK_KEEP])))
        return;
    open_rare_update(e, arena_printf(e->arena, "!(%s)", print_expression(e, mask->args[MASK_KEEPS_ALL])));
    const char *texts[2];
    print_expressions(e, 2, &mask->args[MASK_OTHER], texts);
    const char *other = arena_printf(e->arena, "(%s)", texts[0]);
    if (mask->function != FN_WHERE)
        other = arena_printf(e->arena, "%s %s %s", kept, function_info(mask->function)->cuda.symbol, other);
    line(e, "return (%s) ? %s : %s;", texts[1], kept, other);
    close_rare_update(e);
}

// A rescale ends here if it would change nothing.
void emit_skip(Emitter *e) {
    Shortcuts skip = e->task->shortcuts;
    if (skip.factor == NONE)
        return;
    emit_preludes(e, skip.factor);
    const char *exists =
        skip.exists == NONE ? "" : arena_printf(e->arena, "%s && ", print_expression(e, skip.exists));
    emit_value_call(e, arena_printf(e->arena, "if (%stw::all_ones(", exists), skip.factor, "))");
    line(e, "    return;");
}

void emit_compute(Emitter *e) {
    const Node *node = node_at(e->kernel, e->task->node);
    const char *name = variable_text(e, e->task->variable, 0);
    NodeId value = node->kind == NODE_MASK ? node->args[MASK_KEPT] : e->task->node;
    if (e->task->accumulates)
        return;
    emit_skip(e);
    emit_preludes(e, e->task->node);
    emit_fill(e, &e->kernel->variables.at[e->task->variable], name, value);
    if (e->task->detaches)
        line(e, "tw::detach(%s, matrices);", name);
}

static void emit_rows(Emitter *e, const Node *share, const char *slot) {
    int passes = e->plan->rolls_tasks ? (int)max_of(e->task->passes, 1) : 1;
    int cols = share->width / passes;
    const char *left = NULL;
    const char *first = "0";
    e->uses_thread = true;
    if (passes > 1) {
        const char *pass = claim_local(e, "pass", "");
        left = arena_printf(e->arena, "%s * %d", pass, cols);
        first = arena_printf(e->arena, "%s * %d", pass, thread_cols(e->kernel, cols));
        line(e, "#pragma unroll 1");
        open_block(e, "for (int %s = 0; %s < %d; %s++)", pass, pass, passes, pass);
    }
    const char *call = arena_printf(e->arena, "tw::write_rows<%s, %d>(%s, %s + me.first_row(), %s, %s, ",
                                    e->names.layouts[share->buffer], cols, slot, role_number(e, share->top),
                                    shifted(e, left, share->left), first);
    emit_pair_call(e, call, share->args[SHARE_VALUE], e->kernel->buffers.at[share->buffer].layout.type, ");");
    if (passes > 1)
        close_block(e, "");
}

void emit_share(Emitter *e) {
    const Node *node = node_at(e->kernel, e->task->node);
    const char *layout = e->names.layouts[node->buffer];
    const char *slot = slot_text(e, node->buffer, 0);
    if (transposes_blocks(e->kernel, node)) {
        const Node *read = node_at(e->kernel, node->args[SHARE_VALUE]);
        line(e, "tw::transpose_bytes<%s, %s, %d, %s>(%s, %s, %d, %s, %d, %s);", layout,
             e->names.layouts[read->buffer], node->width,
             e->kernel->buffers.at[node->buffer].permuted ? "true" : "false", slot, role_number(e, node->top),
             node->left, slot_text(e, read->buffer, 0), read->top, role_number(e, read->left));
        return;
    }
    INVARIANT(e->arena, !e->kernel->buffers.at[node->buffer].permuted);
    emit_preludes(e, e->task->node);
    if (node->as_it_lies) {
        emit_rows(e, node, slot);
        return;
    }
    open_block(e, "tw::write_each<%s, %d, %d>(%s, [&](int ri, int ci) TWILL_INLINE", layout,
               thread_rows(e->kernel), thread_cols(e->kernel, node->width), slot);
    const char *texts[4];
    print_expressions(e, 4, node->args, texts);
    line(e, "return tw::placed(%s, %s, %s, %s);", texts[SHARE_WHEN], texts[SHARE_ROW], texts[SHARE_COL],
         texts[SHARE_VALUE]);
    close_block(e, ");");
}
