// What the lowering's passes leave, as text for --dump.
#include "ir/print.h"
#include "lower/lowering.h"

void print_layouts(Text *out, const Lowering *l) {
    text_printf(out, "sub-tiles of %d rows, on %d groups\n", l->kernel->subtile_rows, l->kernel->groups);
    for (ValueId v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        const ValueInfo *info = &l->info[v];
        if (!info->live || !value->tile)
            continue;
        RegisterLayout layout = value_has(value, WRITES_MEMORY) ? info->source : info->layout;
        value_print_name(out, l->program, v);
        if (layout.strips)
            text_printf(out, ": %d x [%d, %d]", subtile_count(l, value, layout), l->kernel->subtile_rows,
                        subtile_window(l, value, layout, 0).width);
        else
            text_add(out, ": no layout");
        if (layout.transposed)
            text_add(out, ", transposed");
        if (info->partial)
            text_add(out, ", partial sums");
        if (info->resident != NONE)
            text_add(out, ", stays in tensor memory");
        text_add(out, "\n");
    }
}

// A node with no operands is printed where it is used. Gives whether it was one.
static bool print_leaf(Text *out, const Kernel *kernel, const Node *node) {
    const Program *program = kernel->program;
    switch (node->kind) {
    case NODE_CONSTANT:
        if (node->type == TYPE_I32)
            text_printf(out, "%d", node->constant.i);
        else
            text_printf(out, "%.9g:%s", node->constant.f, type_name(node->type));
        return true;
    case NODE_TOP:
        text_printf(out, "top(%d)", node->constant.i);
        return true;
    case NODE_SIZE:
        text_add(out, program->sizes.at[node->position].name);
        return true;
    case NODE_SCALAR:
        text_add(out, program->scalars.at[node->position].name);
        return true;
    case NODE_STRIDE:
        text_printf(out, "stride(%s, %d)", program->tensors.at[node->position / MAX_RANK].name,
                    node->position % MAX_RANK);
        return true;
    case NODE_GRID:
        text_add(out, program->grid.at[node->position].name);
        return true;
    case NODE_RUN:
        text_printf(out, "run.%s", RUN_FACT_NAMES[node->position]);
        return true;
    case NODE_TRIP:
        text_printf(out, "trip(%s)", loop_at(program, node->loop)->index);
        return true;
    case NODE_ROW:
    case NODE_COL:
        text_add(out, node_kind_info(node->kind)->name);
        return true;
    default:
        return false;
    }
}

static void print_operand(Text *out, const Kernel *kernel, NodeId node) {
    text_add(out, " ");
    if (!print_leaf(out, kernel, node_at(kernel, node)))
        text_printf(out, "n%d", node);
}

static const char *buffer_name(const Kernel *kernel, BufferId buffer) {
    return buffer == NONE ? "registers" : kernel->buffers.at[buffer].name;
}

// What a node names apart from its operands.
static void print_referent(Text *out, const Kernel *kernel, const Node *node) {
    static const char *const SCOPES[] = {
        [SCOPE_THREAD] = "thread", [SCOPE_ROW] = "row", [SCOPE_WARP] = "warp", [SCOPE_PREFIX] = "prefix"};
    const Program *program = kernel->program;
    if (node->kind == NODE_APPLY)
        text_add(out, function_name(node->function));
    if (node->kind == NODE_REDUCE)
        text_printf(out, "(%s, %s)", function_name(node->function), SCOPES[node->scope]);
    if (node->kind == NODE_VIEW && node->pair != EACH_COLUMN)
        text_add(out, node->pair == ODD_COLUMN ? "(odd)" : "(even)");
    if (node_has(node, READS_PHI))
        text_printf(out, "(phi%d)", node->phi);
    if (node->kind == NODE_READ || node->kind == NODE_SHARE)
        text_printf(out, "(%s)", buffer_name(kernel, node->buffer));
    if (node->kind == NODE_ELEMENT)
        text_printf(out, "(%s)", program->tensors.at[node->tensor].name);
    if (node->kind == NODE_FETCH || node->kind == NODE_STORE)
        text_printf(out, "(%s)", program->tensors.at[kernel->transfers.at[node->transfer].tensor].name);
    if (node_has(node, MULTIPLIES)) {
        const Product *product = &kernel->products.at[node->product];
        text_printf(out, "(%s, %s, %d steps)", buffer_name(kernel, product->steps.at[0].a.buffer),
                    buffer_name(kernel, product->steps.at[0].b.buffer), product->steps.count);
    }
}

static void print_node(Text *out, const Lowering *l, NodeId n) {
    const Kernel *kernel = l->kernel;
    const Node *node = node_at(kernel, n);
    text_printf(out, "n%d", n);
    if (!node_has(node, IS_EFFECT))
        text_printf(out, ": %s", type_name(node->type));
    if (!node_has(node, IS_EFFECT) && node->varies)
        text_printf(out, "[%d, %d]", node->varies & VARIES_BY_ROW ? kernel->subtile_rows : 1,
                    (int)max_of(node->width, 1));
    text_printf(out, " = %s", node_kind_info(node->kind)->name);
    print_referent(out, kernel, node);
    for (int i = 0; i < node->count; i++)
        print_operand(out, kernel, node->args[i]);
    if (node->wraps)
        text_add(out, "; may wrap");
    if (l->owner && l->owner[n] == n)
        text_add(out, "; a result");
    else if (l->owner && l->owner[n] != NONE)
        text_printf(out, "; fused into n%d", l->owner[n]);
    if (l->chain && l->chain[n] != NONE)
        text_printf(out, "; overwrites n%d", l->chain[n]);
    text_add(out, "\n");
}

void print_nodes(Text *out, const Lowering *l) {
    const Kernel *kernel = l->kernel;
    Text unwanted = {.arena = l->arena};
    for (NodeId n = 0; n < kernel->nodes.count; n++) {
        bool is_dead = l->uses && !l->uses[n];
        if (!is_dead && !print_leaf(&unwanted, kernel, node_at(kernel, n)))
            print_node(out, l, n);
    }
    for (PhiId c = 0; c < kernel->phis.count; c++)
        text_printf(out, "phi%d is n%d then n%d\n", c, kernel->phis.at[c].init, kernel->phis.at[c].value);
}

static void print_inputs(Text *out, const Kernel *kernel, const Task *task) {
    const char *before = " reads ";
    VEC_EACH (input, &task->variables) {
        text_printf(out, "%s%s", before, kernel->variables.at[input->from].name);
        if (input->distance)
            text_printf(out, "@-%d", input->distance);
        before = ", ";
    }
    VEC_EACH (input, &task->buffers) {
        text_printf(out, "%s[%s]", before, buffer_name(kernel, input->from));
        if (input->distance)
            text_printf(out, "@-%d", input->distance);
        before = ", ";
    }
}

static void print_task(Text *out, const Kernel *kernel, const Task *task) {
    static const char *const KINDS[] = {
        [TASK_SCALAR] = "scalar", [TASK_INIT] = "init",   [TASK_COMPUTE] = "compute",
        [TASK_MMA] = "mma",       [TASK_WAIT] = "wait",   [TASK_TMEM_MMA] = "tmem_mma",
        [TASK_FETCH] = "fetch",   [TASK_SHARE] = "share", [TASK_STORE] = "store",
        [TASK_TOKEN] = "token"};
    text_printf(out, "%*s%s: %s", 2 * region_level(kernel->program, task->region), "", task->name,
                KINDS[task->kind]);
    print_inputs(out, kernel, task);
    if (task->buffer != NONE)
        text_printf(out, "; writes [%s]", buffer_name(kernel, task->buffer));
    if (task->variable != NONE && kernel->variables.at[task->variable].regs)
        text_printf(out, "; %s %d registers", task->accumulates ? "updates" : "writes",
                    kernel->variables.at[task->variable].regs);
    if (task->kind == TASK_FETCH && task_transfer(kernel, task)->multicast)
        text_add(out, "; multicast");
    if (has_early_test(task) || task->shortcuts.mostly_skips)
        text_add(out, "; most trips skip it");
    text_add(out, "\n");
}

static void print_buffer(Text *out, const Buffer *buffer) {
    const SharedLayout *layout = &buffer->layout;
    text_printf(out, "[%s]: %s[%d, %d]", buffer->name, type_name(layout->type), layout->rows, layout->cols);
    if (buffer->allocation != NONE)
        text_printf(out, " in allocation %d of tensor memory\n", buffer->allocation);
    else if (layout->swizzled)
        text_printf(out, " in shared memory, swizzled by %d bytes\n", layout->pitch);
    else
        text_add(out, " in shared memory\n");
}

static void print_order(Text *out, const Kernel *kernel, const Edge *edge) {
    text_printf(out, "%s comes before %s", kernel->tasks.at[edge->from].name,
                kernel->tasks.at[edge->to].name);
    text_add(out, edge->distance ? " of the next trip\n" : "\n");
}

void print_tasks(Text *out, const Lowering *l) {
    const Kernel *kernel = l->kernel;
    VEC_EACH (buffer, &kernel->buffers)
        print_buffer(out, buffer);
    for (RegionId region = 0; region < l->program->regions.count; region++)
        VEC_EACH (task, &kernel->tasks)
            if (task->region == region)
                print_task(out, kernel, task);
    VEC_EACH (edge, &l->register_order)
        print_order(out, kernel, edge);
    VEC_EACH (edge, &l->tmem_order)
        print_order(out, kernel, edge);
    if (kernel->fastest != NONE)
        text_printf(out, "work tiles run along %s first\n", l->program->grid.at[kernel->fastest].name);
    if (kernel->paired)
        text_add(out, "two blocks multiply as one\n");
    if (kernel->polynomial)
        text_printf(out, "%d of %d exponentials are polynomials\n", kernel->polynomial, POLYNOMIAL_SHARES);
}
