// Finds the groups that can share one copy of their code, which the instruction cache then holds once. Their
// steps and tasks must be the same but for a few numbers: a sub-tile's first row, its place in a buffer, a
// turn, the place of a ring. The generator prints each of those as a function of the group
// (codegen/mirror.c).
//
// Needs: the finished roles.
// Leaves: Plan.mirrored, and those roles' `counterparts`, with the same waits left out in each.
#include "plan/planner.h"

#include <string.h>

// A one-to-one correspondence between two sets of indices, which grows as they are compared.
typedef struct Matching {
    int *forward, *backward; // each holds the partner plus 1, or 0
} Matching;

typedef struct Comparison {
    const Plan *plan;
    const Kernel *kernel;
    const Role *a, *b;
    Matching tasks, variables, nodes, rings;
    const Task *task_a, *task_b; // whose nodes are being compared
} Comparison;

static Matching new_matching(Arena *arena, int count) {
    return (Matching){NEW(arena, int, count), NEW(arena, int, count)};
}

// Pairs the two. False if either has another partner.
static bool match(Matching *matching, int a, int b) {
    if (a == NONE || b == NONE)
        return a == b;
    if (matching->forward[a] || matching->backward[b])
        return matching->forward[a] == b + 1;
    matching->forward[a] = b + 1;
    matching->backward[b] = a + 1;
    return true;
}

static bool same_tensor_memory_shape(const Allocation *a, const Allocation *b) {
    if (!a || !b)
        return a == b;
    return a->columns == b->columns && a->upper == b->upper &&
           (a->outer_buffer == NONE) == (b->outer_buffer == NONE);
}

// Each group may have a ring of its own, if the two differ only in where they lie.
static bool same_ring(Comparison *c, RingId a, RingId b) {
    if (a == NONE || b == NONE || c->rings.forward[a] || a == b)
        return match(&c->rings, a, b);
    const RingBuffer *first = &c->plan->rings.at[a];
    const RingBuffer *second = &c->plan->rings.at[b];
    if (first->depth != second->depth || first->slot_bytes != second->slot_bytes ||
        first->region != second->region)
        return false;
    return same_tensor_memory_shape(ring_allocation(c->plan, a), ring_allocation(c->plan, b)) &&
           match(&c->rings, a, b);
}

static bool same_shared_layout(const SharedLayout *a, const SharedLayout *b) {
    return a->type == b->type && a->rows == b->rows && a->cols == b->cols && a->pitch == b->pitch &&
           a->swizzled == b->swizzled && a->lines == b->lines;
}

static bool same_buffer(Comparison *c, BufferId a, BufferId b) {
    if (a == NONE || b == NONE)
        return a == b;
    const Buffer *first = &c->kernel->buffers.at[a];
    const Buffer *second = &c->kernel->buffers.at[b];
    return same_shared_layout(&first->layout, &second->layout) && first->offset == second->offset &&
           first->permuted == second->permuted && first->region == second->region &&
           same_ring(c, plan_slot_owner(c->plan, a), plan_slot_owner(c->plan, b));
}

static int64_t start_of(const Kernel *kernel, Operand operand) {
    const SharedLayout *layout = &kernel->buffers.at[operand.buffer].layout;
    return layout_start(layout, operand.row, operand.col);
}

// Within one buffer, all of one MMA's operands must lie at the same distance from the other's.
static bool same_operand(Comparison *c, Operand a, Operand b, int64_t *shifts, bool *known) {
    const Kernel *kernel = c->kernel;
    if (!same_buffer(c, a.buffer, b.buffer) || a.k_major != b.k_major || a.repeats != b.repeats)
        return false;
    if (a.buffer == NONE || buffer_allocation(kernel, a.buffer))
        return a.col == b.col;
    int64_t shift = start_of(kernel, b) - start_of(kernel, a);
    if (!known[a.buffer])
        shifts[a.buffer] = shift;
    known[a.buffer] = true;
    return shifts[a.buffer] == shift;
}

static bool same_product(Comparison *c, const Product *a, const Product *b) {
    const Kernel *kernel = c->kernel;
    if (a->type != b->type || a->b_type != b->b_type || a->steps.count != b->steps.count)
        return false;
    int64_t *shifts = NEW(kernel->arena, int64_t, kernel->buffers.count);
    bool *known = NEW(kernel->arena, bool, kernel->buffers.count);
    for (int i = 0; i < a->steps.count; i++)
        if (!same_operand(c, a->steps.at[i].a, b->steps.at[i].a, shifts, known) ||
            !same_operand(c, a->steps.at[i].b, b->steps.at[i].b, shifts, known))
            return false;
    return true;
}

static bool same_store(const Transfer *a, const Transfer *b) {
    return a->tensor == b->tensor && a->tma == b->tma && a->threads == b->threads && a->adds == b->adds &&
           a->copying == b->copying && a->turns == b->turns && a->panel_step == b->panel_step &&
           a->ends_early == b->ends_early && (!a->threads || a->cols == b->cols) &&
           (!a->tma || (a->rows == b->rows && a->staging.pitch == b->staging.pitch));
}

static bool uses_buffer(const Node *node) {
    return node->kind == NODE_READ || node->kind == NODE_SHARE;
}

// A node without its operands, and without what may differ between two groups.
static Node shape_of(const Node *node) {
    Node shape = *node;
    shape.subtile = 0;
    if (node->kind == NODE_TOP)
        shape.constant.i = shape.limit = 0;
    if (node->kind == NODE_MMA)
        shape.product = 0;
    if (node->kind == NODE_STORE)
        shape.transfer = 0;
    if (uses_buffer(node))
        shape.buffer = 0;
    if (node->kind == NODE_SHARE || (node->kind == NODE_READ && node->mode != READ_DOWN))
        shape.top = 0;
    if (node->kind == NODE_READ && (reads_singly(node) || reads_matrix(node)))
        shape.left = 0;
    return shape;
}

static bool same_shape(Comparison *c, const Node *a, const Node *b) {
    const Kernel *kernel = c->kernel;
    Node first = shape_of(a);
    Node second = shape_of(b);
    if (memcmp(&first, &second, offsetof(Node, args)) != 0)
        return false;
    if (a->as_it_lies != b->as_it_lies || a->mode != b->mode || a->wraps != b->wraps)
        return false;
    if (uses_buffer(a))
        return same_buffer(c, a->buffer, b->buffer);
    if (a->kind == NODE_MMA)
        return same_product(c, &kernel->products.at[a->product], &kernel->products.at[b->product]);
    if (a->kind == NODE_STORE)
        return same_store(&kernel->transfers.at[a->transfer], &kernel->transfers.at[b->transfer]);
    if (node_applies(a, FN_FLOOR_DIV) || node_applies(a, FN_MOD)) // the dividend's sign chooses the code
        return range_is_natural(node_at(kernel, a->args[0])->range) ==
               range_is_natural(node_at(kernel, b->args[0])->range);
    return true;
}

// Whether the generated code has any use for that operand.
static bool is_printed(const Kernel *kernel, const Node *node, int operand) {
    if (node->kind == NODE_READ && reads_matrix(node))
        return false;
    if (node->kind == NODE_SHARE && node->as_it_lies)
        return operand == SHARE_VALUE;
    if (node->kind != NODE_STORE || operand == node->count - 1)
        return true;
    const Transfer *transfer = &kernel->transfers.at[node->transfer];
    int rank = kernel->program->tensors.at[transfer->tensor].rank;
    if (operand == ARG_TMA_ROWS(rank))
        return false;
    return operand < ARG_TMA_USABLE(rank) ? transfer->threads : transfer->tma;
}

static bool same_node(Comparison *c, NodeId a, NodeId b) {
    if (a == NONE || b == NONE)
        return a == b;
    const Input *input_a = task_input(c->task_a, a);
    const Input *input_b = task_input(c->task_b, b);
    if (input_a || input_b)
        return input_a && input_b && input_a - c->task_a->variables.at == input_b - c->task_b->variables.at;
    const Node *first = node_at(c->kernel, a);
    const Node *second = node_at(c->kernel, b);
    if (first->count && (c->nodes.forward[a] || c->nodes.backward[b]))
        return match(&c->nodes, a, b);
    if (!same_shape(c, first, second))
        return false;
    for (int i = 0; i < first->count; i++)
        if (is_printed(c->kernel, first, i) && !same_node(c, first->args[i], second->args[i]))
            return false;
    return !first->count || match(&c->nodes, a, b);
}

static bool same_variable(Comparison *c, VariableId a, VariableId b) {
    if (a == NONE || b == NONE)
        return a == b;
    const Variable *first = &c->kernel->variables.at[a];
    const Variable *second = &c->kernel->variables.at[b];
    return first->type == second->type && first->varies == second->varies && first->width == second->width &&
           first->needs_no_zeros == second->needs_no_zeros && c->a->versions[a] == c->b->versions[b] &&
           match(&c->variables, a, b) && match(&c->variables, first->coalesced, second->coalesced);
}

static bool same_inputs(Comparison *c, TaskId a, TaskId b) {
    const Inputs *first = &c->kernel->tasks.at[a].variables;
    const Inputs *second = &c->kernel->tasks.at[b].variables;
    if (first->count != second->count)
        return false;
    for (int i = 0; i < first->count; i++)
        if (!same_variable(c, first->at[i].from, second->at[i].from) ||
            c->a->reads[a][i] != c->b->reads[b][i])
            return false;
    return true;
}

static bool same_task(Comparison *c, TaskId a, TaskId b) {
    if (c->tasks.forward[a])
        return match(&c->tasks, a, b);
    const Task *first = c->task_a = &c->kernel->tasks.at[a];
    const Task *second = c->task_b = &c->kernel->tasks.at[b];
    if (first->kind != second->kind || strcmp(first->family, second->family) != 0 ||
        !same_buffer(c, first->buffer, second->buffer) || first->accumulates != second->accumulates ||
        first->detaches != second->detaches || first->passes != second->passes ||
        c->a->unwaited[a] != c->b->unwaited[b] ||
        memcmp(&c->a->fences[a], &c->b->fences[b], sizeof(Fences)) != 0)
        return false;
    if (!match(&c->tasks, a, b) || !same_variable(c, first->variable, second->variable) ||
        !same_inputs(c, a, b))
        return false;
    if (first->kind == TASK_WAIT)
        return true;
    c->nodes = new_matching(c->kernel->arena, c->kernel->nodes.count);
    return same_node(c, first->node, second->node) &&
           same_node(c, first->shortcuts.once, second->shortcuts.once) &&
           same_node(c, first->shortcuts.each_trip, second->shortcuts.each_trip);
}

static bool same_step(Comparison *c, const Step *a, const Step *b) {
    const RingBuffer *rings = c->plan->rings.at;
    if (a->kind != b->kind || a->stage != b->stage || a->pending != b->pending || a->settles != b->settles ||
        a->fences != b->fences || a->joins != b->joins || a->commits != b->commits ||
        a->destination != b->destination)
        return false;
    switch (a->kind) {
    case STEP_RUN:
    case STEP_RETIRE:
        return same_task(c, a->task, b->task);
    case STEP_ROTATE:
        return match(&c->variables, a->variable, b->variable);
    case STEP_TAKE_TURN:
    case STEP_PASS_TURN:
        return true;
    case STEP_ACQUIRE:
        return same_ring(c, a->ring, b->ring) && rings[a->ring].same_trip == rings[b->ring].same_trip &&
               same_ring(c, rings[a->ring].follows, rings[b->ring].follows);
    case STEP_SEND:
    case STEP_RECEIVE:
        return same_ring(c, a->ring, b->ring) &&
               same_variable(c, rings[a->ring].variable, rings[b->ring].variable);
    default:
        return same_ring(c, a->ring, b->ring);
    }
}

static bool same_steps(Comparison *c, const Steps *a, const Steps *b) {
    if (a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (!same_step(c, &a->at[i], &b->at[i]))
            return false;
    return true;
}

// Where a role's warps find their staging buffers, from their index in the block.
static int staging_shift(const Role *role) {
    return role->staging == NONE ? NONE : role->first_thread / WARP_THREADS - role->staging;
}

static bool mirrors(const Plan *plan, const Role *a, Role *b) {
    const Kernel *kernel = plan->kernel;
    if (a->single_warp || b->single_warp || b->steals || a->regs != b->regs ||
        memcmp(a->enters, b->enters, sizeof a->enters) != 0 || a->overlaps != b->overlaps ||
        a->early != b->early || a->tail != b->tail || a->blocks.count != b->blocks.count ||
        staging_shift(a) != staging_shift(b) || memcmp(a->counts, b->counts, sizeof a->counts) != 0)
        return false;
    Comparison c = {.plan = plan,
                    .kernel = kernel,
                    .rings = new_matching(kernel->arena, plan->rings.count),
                    .a = a,
                    .b = b,
                    .tasks = new_matching(kernel->arena, kernel->tasks.count),
                    .variables = new_matching(kernel->arena, kernel->variables.count)};
    if (!same_steps(&c, &a->closing, &b->closing))
        return false;
    for (RegionId region = 0; region < kernel->program->regions.count; region++)
        if (!same_steps(&c, &a->regions[region], &b->regions[region]))
            return false;
    for (int i = 0; i < a->blocks.count; i++)
        if (a->blocks.at[i].kind != b->blocks.at[i].kind ||
            !same_steps(&c, &a->blocks.at[i].steps, &b->blocks.at[i].steps))
            return false;
    b->counterparts = NEW(kernel->arena, RingId, plan->rings.count);
    for (RingId ring = 0; ring < plan->rings.count; ring++)
        b->counterparts[ring] = c.rings.forward[ring] ? c.rings.forward[ring] - 1 : ring;
    return true;
}

// A wait is left out of the shared code only if every group may leave it out.
static void keep_needed_waits(Role *first, const Role *other) {
    for (int b = 0; b < first->blocks.count; b++) {
        Steps *steps = &first->blocks.at[b].steps;
        for (int i = 0; i < steps->count; i++)
            steps->at[i].implied &= other->blocks.at[b].steps.at[i].implied;
    }
}

// A token kernel is a frame for the user's own code, so each of its groups keeps a branch.
void find_mirrors(Planner *p) {
    Plan *plan = p->plan;
    Role *roles = plan->roles.at;
    plan->mirrored = 1;
    if (!p->kernel->target)
        return;
    while (plan->mirrored < plan->roles.count && mirrors(plan, roles, &roles[plan->mirrored]))
        plan->mirrored++;
    for (int r = 1; r < plan->mirrored; r++)
        keep_needed_waits(roles, &roles[r]);
    for (int r = 1; r < plan->mirrored; r++)
        keep_needed_waits(&roles[r], roles);
}
