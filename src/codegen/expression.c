// Nodes as C++ expressions for one element, which is (ri, ci) of a fragment or (ty, tx) of a copy loop.
#include "codegen/emitter.h"
#include "codegen/operator.h"
#include "lower/columns.h"
#include "lower/packed.h"

#include <stdlib.h>
#include <string.h>

// A longer expression gets a temporary.
enum { LONGEST = 72 };

typedef struct ExpressionPrinter {
    Emitter *e;
    int *uses;
    Expression *done; // of each node
    // Two neighbouring columns may be computed by one instruction. Each then has a printer.
    struct ExpressionPrinter *neighbour;
    bool odd;
} ExpressionPrinter;

const char *c_type(Type type) {
    return type_is_float(type) ? "float" : "int";
}

const char *variable_text(const Emitter *e, VariableId variable, int version) {
    const char *name = e->names.variables[variable];
    return e->role->versions[variable] > 1 ? arena_printf(e->arena, "%s[%d]", name, version) : name;
}

const char *input_text(const Emitter *e, const Input *input) {
    TaskId task = (int)(e->task - e->kernel->tasks.at);
    return variable_text(e, input->from, e->role->reads[task][input - e->task->variables.at]);
}

// How many times this block has run a region before. In the innermost loop each task is told.
const char *use_text(const Emitter *e, RegionId region) {
    LoopId loop = region_loop(e->program, region);
    if (loop == e->kernel->loop)
        return "use";
    const char *earlier = e->names.used[counter_of(e->kernel, region)];
    return loop == NONE ? earlier : arena_printf(e->arena, "%s + %s", earlier, e->names.trip[loop]);
}

const char *slot_text(const Emitter *e, BufferId buffer, int distance) {
    const Allocation *allocation = buffer_allocation(e->kernel, buffer);
    RingId ring = plan_slot_owner(e->plan, buffer);
    if (allocation && allocation->outer_buffer != NONE) // an accumulator stays in one slot through its loop
        return arena_printf(e->arena, "%s.slot(%s)", e->names.rings[ring],
                            e->plan->rings.at[ring].depth > 1 ? use_text(e, pipelined_loop(e->kernel)->before)
                                                              : "0");
    int offset = e->kernel->buffers.at[buffer].offset;
    return arena_printf(e->arena, "%s.slot(%s%s)%s", e->names.rings[ring],
                        use_text(e, e->plan->rings.at[ring].region),
                        distance ? arena_printf(e->arena, " - %d", distance) : "",
                        offset ? arena_printf(e->arena, " + %s", e->names.offsets[buffer]) : "");
}

// Strides are 64 bits wide, and so is the sum.
const char *offset_text(const Emitter *e, TensorId tensor, const char **indices) {
    Text text = {.arena = e->arena};
    int last = e->program->tensors.at[tensor].rank - 1;
    for (int d = 0; d <= last; d++) {
        bool plain = !strchr(indices[d], ' ');
        text_printf(&text, "%s%s%s%s", d ? " + " : "", plain ? "" : "(", indices[d], plain ? "" : ")");
        if (d < last)
            text_printf(&text, " * %s", e->names.strides[tensor * MAX_RANK + d]);
    }
    return text_string(&text);
}

static const char *element_text(const Emitter *e, const char *array, int varies, bool packed, Type type,
                                const char *ci) {
    if (packed)
        return arena_printf(e->arena, "tw::unpack<tw::%s>(%s, ri, %s)", cuda_type(type), array, ci);
    if ((varies & VARIES_BOTH) == VARIES_BOTH)
        return arena_printf(e->arena, "%s[tw::at(ri, %s)]", array, ci);
    if (!varies)
        return array;
    if (varies & VARIES_BY_ROW)
        return arena_printf(e->arena, "%s[ri]", array);
    return arena_printf(e->arena, "%s[%s]", array, varies & VARIES_BY_COL ? ci : "0");
}

static const char *input_element(const Emitter *e, const Input *input, const char *ci) {
    const Variable *variable = &e->kernel->variables.at[input->from];
    return element_text(e, input_text(e, input), variable->varies, variable->packed, variable->type, ci);
}

static const char *view_text(const Emitter *e, const Node *view, const char *own) {
    int cols = thread_cols(e->kernel, node_at(e->kernel, view->args[0])->width);
    int shift = thread_cols(e->kernel, view->left);
    const char *ci = shifted(e, own, shift);
    if (view->pair != EACH_COLUMN)
        ci = arena_printf(e->arena, view->pair == ODD_COLUMN ? "(%s) | 1" : "(%s) & ~1", ci);
    if (shift < 0 || shift + thread_cols(e->kernel, view->width) > cols)
        ci = arena_printf(e->arena, "tw::within<%d>(%s)", cols, ci);
    return input_element(e, task_input(e->task, view->args[0]), ci);
}

static bool is_leaf(const Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    return !node->count || node->kind == NODE_VIEW || e->locals[index] ||
           (e->task && task_input(e->task, index));
}

static const char *spacing_text(const Emitter *e, const Node *column) {
    return column->distance ? arena_printf(e->arena, ", %d", spaced_column(column, FOLD_COLS)) : "";
}

static const char *leaf_text(Emitter *e, NodeId index, const char *ci) {
    const Node *node = node_at(e->kernel, index);
    if (e->locals[index])
        return element_text(e, e->locals[index], node->varies, node->kind == NODE_READ, node->type, ci);
    if (e->task && task_input(e->task, index))
        return input_element(e, task_input(e->task, index), ci);
    if (e->task && node->kind == NODE_VIEW)
        return view_text(e, node, ci);
    switch (node->kind) {
    case NODE_TOP:
        return role_number(e, node->constant.i);
    case NODE_SIZE:
        return e->names.sizes[node->position];
    case NODE_SCALAR:
        return e->names.scalars[node->position];
    case NODE_GRID:
        return e->names.grid[node->position];
    case NODE_STRIDE:
        return arena_printf(e->arena, "int(%s)", e->names.strides[node->position]);
    case NODE_RUN:
        return arena_printf(e->arena, "stream.run.%s", RUN_FACT_NAMES[node->position]);
    case NODE_TRIP:
        return e->names.trip[node->loop];
    case NODE_ROW:
        e->uses_thread |= !e->by_loader;
        return e->by_loader ? "ty" : "me.row(ri)";
    case NODE_COL:
        e->uses_thread |= !e->by_loader;
        return e->by_loader ? "tx" : arena_printf(e->arena, "me.col(%s%s)", ci, spacing_text(e, node));
    default:
        if (node->type == TYPE_I32 && node->constant.i == TMA_OUTSIDE && e->names.params)
            return "OUTSIDE";
        return constant_text(e->arena, node->type, node->constant);
    }
}

static const char *column_text(const ExpressionPrinter *s) {
    return s->odd ? "ci + 1" : "ci";
}

static Expression print_node(ExpressionPrinter *s, NodeId index);

static const char *operand(ExpressionPrinter *s, NodeId index, Precedence least) {
    return bracketed(s->e->arena, print_node(s, index), least);
}

static bool is_floor_division(const Node *node) {
    return node->function == FN_FLOOR_DIV || node->function == FN_MOD;
}

// A shift or a mask rounds down, whatever the dividend's sign.
static void divide_by_power_of_two(Arena *arena, Operation *division, int divisor) {
    bool is_quotient = division->function == FN_FLOOR_DIV;
    int operand = is_quotient ? __builtin_ctz((unsigned)divisor) : divisor - 1;
    division->function = is_quotient ? FN_SHIFT_RIGHT : FN_BIT_AND;
    division->operands[1] = primary_expression(arena_printf(arena, "%d", operand));
}

static Expression column_test(ExpressionPrinter *s, const Node *node, ColumnTest test) {
    Arena *arena = s->e->arena;
    const char *divided = test.divisor > 1 ? arena_printf(arena, " / %d", test.divisor) : "";
    const char *limit = operand(s, node->args[1 - test.side], PRECEDENCE_SUM);
    if (test.clamps)
        limit = arena_printf(arena, "max(%s, -1)", limit);
    if (test.base != NONE)
        limit = arena_printf(arena, "%s - %s", limit, operand(s, test.base, PRECEDENCE_PRODUCT));
    Operation operation = {node->function, node->type, TYPE_I32, .plain = true};
    operation.operands[test.side] =
        (Expression){arena_printf(arena, "me.past_first_col(%s%s)%s", column_text(s),
                                  spacing_text(s->e, test.column), divided),
                     PRECEDENCE_PRODUCT};
    operation.operands[1 - test.side] =
        (Expression){arena_printf(arena, "%s - me.col(0)%s", limit, divided), PRECEDENCE_SUM};
    s->e->uses_thread = true;
    return print_operation(arena, &operation);
}

static Expression applied(ExpressionPrinter *s, const Node *node) {
    ColumnTest test;
    if (!s->e->by_loader && find_column_test(s->e->kernel, node, &test))
        return column_test(s, node, test);
    Arena *arena = s->e->arena;
    const Node *first = node_at(s->e->kernel, node->args[0]);
    const Node *last = node_at(s->e->kernel, node->args[node->count - 1]);
    Operation operation = {node->function, node->type, last->type, .plain = !node->wraps};
    for (int i = 0; i < node->count; i++) {
        if (node->params[i] && s->e->names.params)
            operation.operands[i] = primary_expression(s->e->names.params[node->params[i] - 1]);
        else
            operation.operands[i] = print_node(s, node->args[i]);
    }
    if (node->function == FN_DIV && !node->varies) // a scalar may go on to be an index, so it is exact
        return print_call(arena, "__fdiv_rn", 2, operation.operands);
    if (converts_short_integer(s->e->kernel, node))
        return print_call(arena, "tw::short_to_float", 1, operation.operands);
    if (is_floor_division(node)) {
        int divisor = last->kind == NODE_CONSTANT ? last->constant.i : 0;
        operation.plain = divisor > 0 && range_is_natural(first->range);
        if (!operation.plain && divisor > 0 && __builtin_popcount((unsigned)divisor) == 1)
            divide_by_power_of_two(arena, &operation, divisor);
    }
    return print_operation(arena, &operation);
}

static const char *read_text(ExpressionPrinter *s, const Node *node) {
    Emitter *e = s->e;
    e->uses_thread |= node->mode != READ_SINGLE;
    const char *layout = e->names.layouts[node->buffer];
    const char *slot = slot_text(e, node->buffer, node->distance);
    const char *stored;
    if (node->mode == READ_PAIRS)
        return arena_printf(e->arena, "tw::read_pair<%s>(%s, %s, %d, me, %s)", layout, slot,
                            operand(s, node->args[0], PRECEDENCE_CHOICE), node->left, column_text(s));
    const char *col = operand(s, node->args[1], PRECEDENCE_CHOICE);
    if (node->mode == READ_DOWN)
        stored = arena_printf(e->arena, "tw::stored_down<%s>(%s, %d, %s, me, %s)", layout, slot, node->top,
                              col, column_text(s));
    else
        stored = arena_printf(e->arena, "%s::stored(%s, %s, %s)", layout, slot,
                              operand(s, node->args[0], PRECEDENCE_CHOICE), col);
    return e->undecoded ? stored : arena_printf(e->arena, "%s::Type::decode(%s)", layout, stored);
}

// An earlier trip's slot must not be touched before there is such a trip.
static Expression shared_read(ExpressionPrinter *s, const Node *node) {
    const Emitter *e = s->e;
    const char *read = read_text(s, node);
    if (!node->distance)
        return primary_expression(read);
    const char *trip = e->names.trip[e->kernel->loop];
    return (Expression){arena_printf(e->arena, "%s >= %d ? %s : 0", trip, node->distance, read),
                        PRECEDENCE_CHOICE};
}

static Expression global_read(ExpressionPrinter *s, const Node *node) {
    const Emitter *e = s->e;
    const char *inside = operand(s, node->args[ARG_INSIDE], PRECEDENCE_LOGIC);
    const char **indices = NEW(e->arena, const char *, MAX_RANK);
    const Tensor *tensor = &e->program->tensors.at[node->tensor];
    for (int d = 0; d < tensor->rank; d++)
        indices[d] = operand(s, node->args[ARG_INDEX + d], PRECEDENCE_CHOICE);
    const char *type = cuda_type(tensor->type);
    return primary_expression(arena_printf(e->arena, "tw::%s::decode(%s ? tw::stored_at<tw::%s>(%s, %s) : 0)",
                                           type, inside, type, loaded_array_text(e, node->tensor, indices),
                                           offset_text(e, node->tensor, indices)));
}

// Where the grid makes no whole clusters, the last block has no work tile to be a run of.
static Expression arrival(ExpressionPrinter *s, const Node *node) {
    Emitter *e = s->e;
    const Kernel *kernel = e->kernel;
    const char *exists = "";
    if (launch_may_pad(&e->plan->launch))
        exists = arena_printf(e->arena, "%s < %s && ", e->names.grid[kernel->fastest],
                              operand(s, kernel->grid.at[kernel->fastest], PRECEDENCE_SUM));
    const char *work_tile = operand(s, node->args[0], PRECEDENCE_PRIMARY);
    const char *counter = operand(s, node->args[1], PRECEDENCE_PRIMARY);
    const char *call = arrival_text(e, work_tile, counter, operand(s, node->args[2], PRECEDENCE_SUM));
    return (Expression){arena_printf(e->arena, "%s%s", exists, call), PRECEDENCE_LOGIC};
}

static bool is_computed_in_pairs(const Emitter *e, const Node *node) {
    return is_vectorisable(node) || (e->kernel->polynomial && may_be_polynomial(e->kernel, node));
}

static void print_both(ExpressionPrinter *s, NodeId index) {
    static const char *const NAMES[FN_COUNT] = {
        [FN_ADD] = "add2", [FN_SUB] = "sub2", [FN_MUL] = "mul2", [FN_FMA] = "fma2"};
    Emitter *e = s->e;
    const Node *node = node_at(e->kernel, index);
    ExpressionPrinter *even = s->odd ? s->neighbour : s;
    ExpressionPrinter *odd = even->neighbour;
    Text args = {.arena = e->arena};
    for (int i = 0; i < node->count; i++) {
        const char *low = operand(even, node->args[i], PRECEDENCE_CHOICE);
        const char *high = operand(odd, node->args[i], PRECEDENCE_CHOICE);
        text_printf(&args, "%smake_float2(%s, %s)", i ? ", " : "", low, high);
    }
    const char *name = name_node(e, index, NULL);
    if (node->function == FN_EXP2)
        line(e, "const float2 %s = tw::shared_exp2<%d>(%s, ri, ci);", name, e->kernel->polynomial, args.data);
    else
        line(e, "const float2 %s = tw::%s(%s);", name, NAMES[node->function], args.data);
    even->done[index] = primary_expression(arena_printf(e->arena, "%s.x", name));
    odd->done[index] = primary_expression(arena_printf(e->arena, "%s.y", name));
}

// A whole warp reads tensor memory, so the read stands outside any condition.
static Expression tensor_read(const ExpressionPrinter *s, NodeId index) {
    const char *name = name_node(s->e, index, NULL);
    bool is_integer = node_at(s->e->kernel, index)->type == TYPE_I32;
    line(s->e, is_integer ? "const int %s = __float_as_int(%s%s(ri, %s));" : "const float %s = %s%s(ri, %s);",
         name, s->e->locals[index], s->odd && s->neighbour->done[index].text ? ".beside" : "",
         column_text(s));
    return primary_expression(name);
}

// Of a node that has operands.
static Expression print_inner(ExpressionPrinter *s, const Node *node) {
    switch (node->kind) {
    case NODE_APPLY:
        return applied(s, node);
    case NODE_READ:
        return shared_read(s, node);
    case NODE_ELEMENT:
        return global_read(s, node);
    case NODE_ARRIVE:
        return arrival(s, node);
    default:
        INVARIANT(s->e->arena, node->kind == NODE_COPY);
        return print_node(s, node->args[0]);
    }
}

static Expression print_node(ExpressionPrinter *s, NodeId index) {
    Emitter *e = s->e;
    const Node *node = node_at(e->kernel, index);
    if (s->odd && !(node->varies & VARIES_BY_COL))
        return print_node(s->neighbour, index);
    if (s->done[index].text)
        return s->done[index];
    if (is_tensor_read(node))
        return s->done[index] = tensor_read(s, index);
    if (is_leaf(e, index))
        return primary_expression(leaf_text(e, index, column_text(s)));
    if (s->neighbour && is_computed_in_pairs(e, node)) {
        print_both(s, index);
        return s->done[index];
    }
    Expression expression = print_inner(s, node);
    if ((s->uses[index] > 1 && strpbrk(expression.text, " (")) ||
        (s->uses[index] && strlen(expression.text) > LONGEST)) {
        const char *name = name_node(e, index, NULL);
        line(e, "const %s %s = %s;", c_type(node->type), name, expression.text);
        expression = primary_expression(name);
    }
    return s->done[index] = expression;
}

static void count_uses(ExpressionPrinter *s, NodeId index, bool *seen) {
    const Node *node = node_at(s->e->kernel, index);
    if (seen[index] || is_leaf(s->e, index))
        return;
    seen[index] = true;
    for (int i = 0; i < node->count; i++) {
        s->uses[node->args[i]] += node->kind != NODE_COPY;
        count_uses(s, node->args[i], seen);
    }
}

void print_expressions(Emitter *e, int count, const NodeId *nodes, const char **texts) {
    Arena scratch = {.trap = e->arena->trap};
    int all = e->kernel->nodes.count;
    ExpressionPrinter s = {e, NEW(&scratch, int, all), NEW(&scratch, Expression, all), NULL, false};
    bool *seen = NEW(&scratch, bool, all);
    for (int i = 0; i < count; i++) {
        s.uses[nodes[i]] += count > 1;
        count_uses(&s, nodes[i], seen);
    }
    for (int i = 0; i < count; i++)
        texts[i] = print_node(&s, nodes[i]).text;
    arena_free(&scratch);
}

const char *print_pair(Emitter *e, NodeId node) {
    if (!e->kernel->chip->pairs_floats || !type_is_float(node_at(e->kernel, node)->type))
        return NULL;
    Arena scratch = {.trap = e->arena->trap};
    int all = e->kernel->nodes.count;
    int *uses = NEW(&scratch, int, all);
    ExpressionPrinter even = {e, uses, NEW(&scratch, Expression, all), NULL, false};
    ExpressionPrinter odd = {e, uses, NEW(&scratch, Expression, all), &even, true};
    even.neighbour = &odd;
    bool *seen = NEW(&scratch, bool, all);
    bool gains = false;
    count_uses(&even, node, seen);
    for (NodeId n = 0; n < all; n++)
        gains |= seen[n] && is_computed_in_pairs(e, node_at(e->kernel, n));
    const char *low = gains ? print_node(&even, node).text : NULL;
    const char *text =
        gains ? arena_printf(e->arena, "make_float2(%s, %s)", low, print_node(&odd, node).text) : NULL;
    arena_free(&scratch);
    return text;
}

const char *print_expression(Emitter *e, NodeId node) {
    const char *text;
    print_expressions(e, 1, &node, &text);
    return text;
}

const char *shifted(const Emitter *e, const char *base, int by) {
    if (!base)
        return arena_printf(e->arena, "%d", by);
    if (!by)
        return base;
    return arena_printf(e->arena, "%s %c %d", base, by < 0 ? '-' : '+', abs(by));
}
