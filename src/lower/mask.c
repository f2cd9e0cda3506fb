// Masks. A `where` on indices, such as a causal mask, keeps every element in most trips. Interval arithmetic
// over the window gives one scalar test for that, so that those trips can skip it.
//
// Needs: masks in the forms of opt/masks.c; and for find_mask_tests, tasks.
// Leaves: a NODE_MASK for each, and in its task the tests that are known before a trip begins.
#include "base/tunables.h"
#include "lower/lowering.h"

// A window's elements are not followed where they may lie further apart than this.
enum { MAX_SPREAD = 1 << 28 };

// Scalar nodes that enclose the elements of an integer node, as long as `guard` is true. Counting up from
// `low`, and wrapping around, one passes every element and reaches `high` within `spread` steps.
typedef struct Bounds {
    NodeId low, high, guard;
    int64_t spread;
} Bounds;

static const Bounds UNKNOWN = {NONE, NONE, NONE, 0};

static Bounds guarded(Lowering *l, Bounds bounds, NodeId test) {
    bounds.guard = node_binary(l, FN_AND, bounds.guard, test);
    return bounds;
}

static bool may_wrap_between(const Lowering *l, Bounds bounds) {
    return signed_range(l, bounds.low).high + bounds.spread > INT32_MAX &&
           signed_range(l, bounds.high).low - bounds.spread < INT32_MIN;
}

// Bounds in the usual sense: no element is less than `low` or greater than `high`.
static Bounds ordered(Lowering *l, Bounds bounds) {
    if (!may_wrap_between(l, bounds))
        return bounds;
    NodeId last_start = node_int(l, (int)(INT32_MAX - bounds.spread));
    return guarded(l, bounds, node_binary(l, FN_LESS_EQUAL, bounds.low, last_start));
}

static Bounds negated(Lowering *l, Bounds a) {
    return (Bounds){node_unary(l, FN_NEGATE, a.high), node_unary(l, FN_NEGATE, a.low), a.guard, a.spread};
}

// Of a function that rises with `a`, and with `b` too unless it is a difference.
static Bounds combined(Lowering *l, Function function, Bounds a, Bounds b, int64_t spread) {
    if (spread > MAX_SPREAD)
        return UNKNOWN;
    bool falls = function == FN_SUB;
    NodeId low = node_binary(l, function, a.low, falls ? b.high : b.low);
    NodeId high = node_binary(l, function, a.high, falls ? b.low : b.high);
    return guarded(l, (Bounds){low, high, a.guard, spread}, b.guard);
}

static Bounds extreme(Lowering *l, Function function, Bounds a, Bounds b) {
    a = ordered(l, a);
    b = ordered(l, b);
    return combined(l, function, a, b, max_of(a.spread, b.spread));
}

// Holds a scalar to the values from 0 to `most`.
static Bounds limited(Lowering *l, Bounds scalar, int64_t most) {
    Range range = signed_range(l, scalar.low);
    if (range.low < 0)
        scalar = guarded(l, scalar, node_binary(l, FN_GREATER_EQUAL, scalar.low, node_int(l, 0)));
    if (range.high > most)
        scalar = guarded(l, scalar, node_binary(l, FN_LESS_EQUAL, scalar.low, node_int(l, (int)most)));
    return scalar;
}

// A run-time factor gets a sixteenth of the spread, which leaves room to add several such products.
static Bounds scaled(Lowering *l, Bounds a, Bounds factor) {
    Range range = signed_range(l, factor.low);
    if (factor.spread || range.high < 0)
        return UNKNOWN;
    int64_t most = min_of(range.high, MAX_SPREAD / 16 / max_of(a.spread, 1));
    most = max_of(most, range.low);
    return combined(l, FN_MUL, a, limited(l, factor, most), a.spread * most);
}

static Bounds divided(Lowering *l, Function function, Bounds a, Bounds divisor) {
    if (divisor.spread || signed_range(l, divisor.low).high < 0)
        return UNKNOWN;
    a = ordered(l, a);
    return combined(l, function, a, limited(l, divisor, INT32_MAX), a.spread);
}

static Bounds applied_bounds(Lowering *l, Function function, Bounds a, Bounds b) {
    switch (function) {
    case FN_NEGATE:
        return negated(l, a);
    case FN_ABS:
        return extreme(l, FN_MAX, negated(l, a), a);
    case FN_ADD:
    case FN_SUB:
        return combined(l, function, a, b, a.spread + b.spread);
    case FN_MIN:
    case FN_MAX:
        return extreme(l, function, a, b);
    case FN_MUL:
        return a.spread ? scaled(l, a, b) : scaled(l, b, a);
    case FN_FLOOR_DIV:
    case FN_CDIV:
    case FN_SHIFT_RIGHT:
        return divided(l, function, a, b);
    default:
        return UNKNOWN;
    }
}

static Bounds bounds_of(Lowering *l, NodeId index, int depth) {
    Node node = *node_at(l->kernel, index);
    if (!node.varies)
        return (Bounds){index, index, node_int(l, 1), 0};
    bool wraps_round = node_applies(&node, FN_BIT_AND) && range_is_natural(node.range);
    if (node.kind == NODE_ROW || node.kind == NODE_COL || (wraps_round && node.range.high <= MAX_SPREAD))
        return (Bounds){node_int(l, 0), node_int(l, (int)node.range.high), node_int(l, 1), node.range.high};
    if (node.kind != NODE_APPLY || node.type != TYPE_I32 || depth > MOST_CONDITION_DEPTH)
        return UNKNOWN;
    Bounds a = bounds_of(l, node.args[0], depth + 1);
    Bounds b = node.count > 1 ? bounds_of(l, node.args[1], depth + 1) : a;
    if (a.low == NONE || b.low == NONE)
        return UNKNOWN;
    return applied_bounds(l, node.function, a, b);
}

// A scalar node that is true only if `comparison`, which is < or <=, holds in every element.
static NodeId always_below(Lowering *l, Function comparison, NodeId lesser, NodeId greater) {
    Bounds a = bounds_of(l, lesser, 0);
    Bounds b = bounds_of(l, greater, 0);
    if (a.low == NONE || b.low == NONE)
        return node_int(l, 0);
    b = ordered(l, b);
    int left = a.high;
    NodeId right = b.low;
    if (may_wrap_between(l, a) && signed_range(l, right).low - a.spread >= INT32_MIN) {
        // With the spread moved to the other side, the one comparison also shows that `a` does not wrap.
        left = a.low;
        right = node_offset(l, right, (int)-a.spread);
    } else {
        a = ordered(l, a);
    }
    NodeId guard = node_binary(l, FN_AND, a.guard, b.guard);
    return node_binary(l, FN_AND, guard, node_binary(l, comparison, left, right));
}

// A scalar node that is true only if the condition is `wanted` in every element.
static NodeId always(Lowering *l, NodeId condition, bool wanted, int depth) {
    Node node = *node_at(l->kernel, condition);
    if (!node.varies)
        return wanted ? condition : node_unary(l, FN_NOT, condition);
    if (node.kind != NODE_APPLY || depth > MOST_CONDITION_DEPTH ||
        node_at(l->kernel, node.args[0])->type != TYPE_I32)
        return node_int(l, 0);
    NodeId a = node.args[0];
    NodeId b = node.args[1];
    switch (node.function) {
    case FN_NOT:
        return always(l, a, !wanted, depth + 1);
    case FN_AND:
    case FN_OR: {
        NodeId first = always(l, a, wanted, depth + 1);
        NodeId second = always(l, b, wanted, depth + 1);
        return node_binary(l, (node.function == FN_AND) == wanted ? FN_AND : FN_OR, first, second);
    }
    case FN_LESS:
    case FN_LESS_EQUAL:
    case FN_GREATER:
    case FN_GREATER_EQUAL: {
        bool strict = node.function == FN_LESS || node.function == FN_GREATER;
        bool ascends = (node.function == FN_LESS || node.function == FN_LESS_EQUAL) == wanted;
        return always_below(l, strict == wanted ? FN_LESS : FN_LESS_EQUAL, ascends ? a : b, ascends ? b : a);
    }
    default:
        return node_int(l, 0);
    }
}

// Whether a test comes out the same in every work tile and trip.
static bool is_fixed(const Lowering *l, NodeId index, int depth) {
    const Node *node = node_at(l->kernel, index);
    bool fixed = node->kind == NODE_CONSTANT || node->kind == NODE_TOP ||
                 (node->kind == NODE_APPLY && depth < 2 * MOST_CONDITION_DEPTH);
    for (int i = 0; i < node->count; i++)
        fixed = fixed && is_fixed(l, node->args[i], depth + 1);
    return fixed;
}

// A node that is `kept` where the condition is `wanted`. Elsewhere it is `other`, or with any function but
// FN_WHERE that function of the two. NONE if no trip could skip it.
static NodeId make_mask(Lowering *l, Function function, NodeId condition, bool wanted, NodeId kept,
                        NodeId other, int width) {
    int tests = node_at(l->kernel, condition)->varies;
    if (!tests || tests & VARIES_BY_DATA || node_at(l->kernel, kept)->varies != DATA_TILE ||
        node_at(l->kernel, other)->varies || node_at(l->kernel, kept)->type != TYPE_F32)
        return NONE;
    // A mask is a result, for which there may be no room beside its operand. A `where` fuses into its reader.
    bool is_outside_loops = region_loop(l->program, l->context.region) == NONE;
    if (is_outside_loops && thread_elements(l->kernel, VARIES_BOTH, width) >= MOST_COPIED_REGS)
        return NONE;
    NodeId keeps_all = always(l, condition, wanted, 0);
    if (is_fixed(l, keeps_all, 0))
        return node_is_true(node_at(l->kernel, keeps_all)) ? kept : NONE;
    NodeId keep = wanted ? condition : node_unary(l, FN_NOT, condition);
    return node_make(l, (Node){.kind = NODE_MASK,
                               .function = function,
                               .type = TYPE_F32,
                               .varies = DATA_TILE,
                               .width = width,
                               .count = MASK_KEEPS_ALL + 1,
                               .args = {kept, other, keep, keeps_all}});
}

// It is a mask if one branch is a tile of data and the other a scalar.
NodeId mask_node(Lowering *l, NodeId condition, NodeId a, NodeId b, int width) {
    bool keeps_a = node_at(l->kernel, a)->varies == DATA_TILE;
    NodeId mask = make_mask(l, FN_WHERE, condition, keeps_a, keeps_a ? a : b, keeps_a ? b : a, width);
    return mask != NONE ? mask : node_where(l, condition, a, b);
}

// Whether the function of any number and this node is that number.
static bool is_identity(Function function, const Node *node) {
    if (node->kind != NODE_CONSTANT)
        return false;
    return (function == FN_ADD && node->constant.f == 0) || (function == FN_MUL && node->constant.f == 1);
}

// A sum or a product is a mask if one operand is a `where` that picks 0, or 1, or else a scalar.
NodeId combining_mask(Lowering *l, Function function, NodeId a, NodeId b, int width) {
    const NodeId operands[] = {a, b};
    for (int i = 0; i < 2; i++) {
        Node choice = *node_at(l->kernel, operands[i]);
        for (int branch = 1; node_applies(&choice, FN_WHERE) && branch <= 2; branch++)
            if (is_identity(function, node_at(l->kernel, choice.args[branch])))
                return make_mask(l, function, choice.args[0], branch == 1, operands[1 - i],
                                 choice.args[3 - branch], width);
    }
    return NONE;
}

// Whether a node reads a scalar that its own trip computes.
static bool needs_loop_scalar(const Kernel *kernel, const Task *task, NodeId index, int depth) {
    const Input *input = task_input(task, index);
    if (input)
        return kernel->tasks.at[input->writer].region == task->region;
    const Node *node = node_at(kernel, index);
    for (int i = 0; i < node->count; i++)
        if (depth == 2 * MOST_CONDITION_DEPTH || needs_loop_scalar(kernel, task, node->args[i], depth + 1))
            return true;
    return false;
}

// A condition that implies `test`, and needs no scalar of the trip; or NONE.
static NodeId early_part(const Kernel *kernel, const Task *task, NodeId test) {
    if (!needs_loop_scalar(kernel, task, test, 0))
        return test;
    const Node *either = node_at(kernel, test);
    for (int side = 0; side < 2 && node_applies(either, FN_OR); side++)
        if (!needs_loop_scalar(kernel, task, either->args[side], 0))
            return either->args[side];
    return NONE;
}

// A test that can be made before its iteration begins lets the loop have a copy with no mask in it. Whether
// the mask's factor is 1 is often the same in every trip, and is then tested once.
static void find_tests(const Kernel *kernel, Task *task) {
    const Node *mask = node_at(kernel, task->node);
    NodeId each_trip = mask->args[MASK_KEEPS_ALL];
    NodeId once = NONE;
    const Node *both = node_at(kernel, each_trip);
    for (int side = 0; side < 2 && once == NONE && mask->count > MASK_FACTOR && node_applies(both, FN_AND);
         side++) {
        if (node_at(kernel, both->args[side])->earliest < task->region) {
            once = both->args[side];
            each_trip = both->args[1 - side];
        }
    }
    task->shortcuts.each_trip = early_part(kernel, task, each_trip);
    task->shortcuts.once = task->shortcuts.each_trip == NONE ? NONE : once;
}

void find_mask_tests(Lowering *l) {
    VEC_EACH (task, &l->kernel->tasks)
        if (task_masks(l->kernel, task))
            find_tests(l->kernel, task);
}
