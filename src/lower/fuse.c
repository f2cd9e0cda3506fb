// Decides which nodes are the result of a task. Each of the others is fused into the task that reads it. It
// also finds the chains of nodes that update one set of registers in place, such as an accumulator, its
// rescaling and the next MMA.
//
// Needs: all nodes and phis.
// Leaves: `uses`, `owner` and `chain` of each node, and no copy that its operand can stand for.
#include "base/tunables.h"
#include "lower/columns.h"
#include "lower/lowering.h"

// In place of a node: several of them.
#define MANY (-2)

static Node *edit(Lowering *l, NodeId node) {
    return &l->kernel->nodes.at[node];
}

static void use(Lowering *l, int *uses, Ints *pending, NodeId node) {
    if (!uses[node]++)
        VEC_PUSH(l->arena, pending, node);
}

static int *count_uses(Lowering *l) {
    const Kernel *kernel = l->kernel;
    int *uses = NEW(l->arena, int, kernel->nodes.count);
    bool *seen = NEW(l->arena, bool, kernel->phis.count);
    Ints pending = {0};
    VEC_EACH (effect, &l->effects)
        if (node_at(kernel, *effect)->kind == NODE_STORE)
            use(l, uses, &pending, *effect);
    for (LoopId loop = 0; loop < l->program->loops.count; loop++)
        use(l, uses, &pending, l->trips[loop]);
    bool *read = NEW(l->arena, bool, kernel->buffers.count);
    while (pending.count) {
        while (pending.count) {
            const Node *node = node_at(kernel, pending.at[--pending.count]);
            for (int i = 0; i < node->count; i++)
                use(l, uses, &pending, node->args[i]);
            if (node_has(node, READS_PHI) && !seen[node->phi]) {
                seen[node->phi] = true;
                use(l, uses, &pending, kernel->phis.at[node->phi].value);
                use(l, uses, &pending, kernel->phis.at[node->phi].init);
            } else if (node->kind == NODE_READ) {
                const Allocation *allocation = buffer_allocation(kernel, node->buffer);
                read[allocation && allocation->outer_buffer == node->buffer
                         ? allocation->buffers.at[allocation->buffers.count - 1]
                         : node->buffer] = true;
            } else if (node->kind == NODE_STORE) {
                VEC_EACH (buffer, &kernel->transfers.at[node->transfer].fetches)
                    read[*buffer] = true;
            } else if (node_has(node, MULTIPLIES)) {
                if (kernel->products.at[node->product].addend != NONE)
                    read[kernel->products.at[node->product].addend] = true;
                for (int i = 0; i < 2 && kernel->products.at[node->product].scale_block; i++)
                    read[kernel->products.at[node->product].scales[i].buffer] = true;
                VEC_EACH (step, &kernel->products.at[node->product].steps) {
                    read[step->b.buffer] = true;
                    read[step->a.buffer == NONE ? step->b.buffer : step->a.buffer] = true;
                }
            }
        }
        VEC_EACH (effect, &l->effects) {
            const Node *node = node_at(kernel, *effect);
            if (!uses[*effect] && read[written_buffer(kernel, node)])
                use(l, uses, &pending, *effect);
        }
    }
    return uses;
}

// Whether the operand of a copy can stand in for it, being a result of the same layout.
static bool can_replace(const Kernel *kernel, const Node *copy) {
    const Node *source = node_at(kernel, copy->args[0]);
    return !node_is_recomputed(kernel, source) && source->varies == copy->varies &&
           source->width == copy->width;
}

static NodeId drop_copy(Lowering *l, int *uses, NodeId copy) {
    uses[copy] = 0;
    return node_at(l->kernel, copy)->args[0];
}

// A phi of the pipelined loop uses its value's registers where it can. Those of outer loops keep a copy, so
// that their versions can rotate.
static void claim_phi(Lowering *l, int *uses, Phi *phi) {
    const Node *copy = node_at(l->kernel, phi->value);
    RegionId body = kernel_body(l->kernel);
    NodeId source = copy->args[0];
    if (phi->loop == l->kernel->loop && can_replace(l->kernel, copy) &&
        node_at(l->kernel, source)->region == body && !l->carried[source])
        phi->value = drop_copy(l, uses, phi->value);
    l->carried[phi->value] = true;
}

static bool has_single_use(const Lowering *l, const int *uses, NodeId node, const Node *reader) {
    return uses[node] == 1 && node_at(l->kernel, node)->region == reader->region;
}

static void link_chain(Lowering *l, int *uses, NodeId index) {
    Node *node = edit(l, index);
    if (node->kind == NODE_MASK && node_at(l->kernel, node->args[MASK_KEPT])->kind == NODE_MMA &&
        has_single_use(l, uses, node->args[MASK_KEPT], node))
        l->chain[index] = node->args[MASK_KEPT];
    if (node->kind != NODE_MMA)
        return;
    if (has_register_operand(node) && type_bits(node_at(l->kernel, node->args[MMA_A])->type) == 16 &&
        can_replace(l->kernel, node_at(l->kernel, node->args[MMA_A]))) {
        Node *source = edit(l, node_at(l->kernel, node->args[MMA_A])->args[0]);
        if (!value_at(l, source->value)->named)
            source->suffix = "a";
        node->args[MMA_A] = drop_copy(l, uses, node->args[MMA_A]);
    }
    const Node *addend = node_at(l->kernel, node->args[MMA_ADDEND]);
    if (addend->kind != NODE_COPY)
        return;
    if (can_replace(l->kernel, addend) && has_single_use(l, uses, addend->args[0], node) &&
        node_at(l->kernel, addend->args[0])->kind != NODE_APPLY)
        node->args[MMA_ADDEND] = drop_copy(l, uses, node->args[MMA_ADDEND]);
    l->chain[index] = node->args[MMA_ADDEND];
}

// If a chain starts with a copy of its own result from the last trip, the copy is dropped and the MMA
// accumulates in place.
static void close_chain(Lowering *l, int *uses, PhiId phi) {
    NodeId mma = NONE;
    NodeId head = l->kernel->phis.at[phi].value;
    for (; l->chain[head] != NONE; head = l->chain[head])
        mma = head;
    if (mma == NONE || node_at(l->kernel, head)->kind != NODE_COPY)
        return;
    const Node *source = node_at(l->kernel, node_at(l->kernel, head)->args[0]);
    if (source->kind == NODE_PREV && source->phi == phi && source->distance == 1) {
        edit(l, mma)->args[MMA_ADDEND] = drop_copy(l, uses, head);
        l->chain[mma] = NONE;
    }
}

static void read_by(NodeId *readers, NodeId node, NodeId reader) {
    readers[node] = readers[node] == NONE || readers[node] == reader ? reader : MANY;
}

// Of each node: whether it is read from a buffer, or computed from nothing larger than a row or a column and
// such reads.
static const bool *find_streamed(const Lowering *l) {
    bool *streamed = NEW(l->arena, bool, l->kernel->nodes.count);
    for (NodeId n = 0; n < l->kernel->nodes.count; n++) {
        const Node *node = node_at(l->kernel, n);
        streamed[n] = node->kind == NODE_APPLY;
        for (int i = 0; i < node->count; i++)
            streamed[n] &= streamed[node->args[i]];
        streamed[n] |= node->kind == NODE_READ || (node->varies & DATA_TILE) != DATA_TILE;
    }
    return streamed;
}

// After the loops, a tile too large to keep is computed by each of its readers, a few columns at a time. Else
// it would force narrower sub-tiles on the loop. In the loop that is a choice.
static bool is_rematerialised(const Lowering *l, const Node *node, bool is_streamed) {
    const Kernel *kernel = l->kernel;
    if (node->kind == NODE_APPLY && (node->varies & DATA_TILE) == DATA_TILE &&
        node->region == kernel_body(kernel))
        return value_residence(l, node->value) == RECOMPUTED_BY_READERS;
    return node->kind == NODE_APPLY && node->region == kernel->program->regions.count - 1 &&
           thread_elements(kernel, node->varies, node->width) > MOST_COPIED_REGS && is_streamed;
}

// It takes one instruction, and so would the test of a copy of it in registers.
static bool is_column_test(const Kernel *kernel, const Node *node) {
    return find_column_test(kernel, node, &(ColumnTest){0});
}

// Each result and each reduction is computed by one loop over a thread's elements. A node that two such loops
// read, or that is read in another region, must be a result.
static void find_results(Lowering *l, const int *uses) {
    const Kernel *kernel = l->kernel;
    const bool *streamed = find_streamed(l);
    NodeId *readers = NEW(l->arena, int, kernel->nodes.count);
    bool *in_registers = NEW(l->arena, bool, kernel->nodes.count); // an MMA or a view takes it from there
    for (NodeId n = 0; n < kernel->nodes.count; n++)
        readers[n] = l->carried[n] ? MANY : NONE;
    for (NodeId n = kernel->nodes.count; n-- > 0;) {
        const Node *node = node_at(kernel, n);
        l->owner[n] = NONE;
        if (!uses[n])
            continue;
        NodeId loop = readers[n];
        bool is_wanted_whole = in_registers[n] || l->carried[n];
        bool is_left_to_readers =
            is_column_test(kernel, node) || (loop == MANY && is_rematerialised(l, node, streamed[n]));
        if (!node_is_recomputed(kernel, node) && (is_wanted_whole || !is_left_to_readers)) {
            bool fusable = node->varies && (node->kind == NODE_APPLY || node->kind == NODE_REDUCE ||
                                            node->kind == NODE_ELEMENT);
            bool result = !fusable || loop == MANY || node_at(kernel, loop)->region != node->region;
            l->owner[n] = result ? n : l->owner[loop];
            if (result || node->kind == NODE_REDUCE)
                loop = n;
        }
        bool needs_registers = node->kind == NODE_MMA || node->kind == NODE_VIEW;
        for (int i = 0; i < node->count; i++) {
            read_by(readers, node->args[i], needs_registers ? MANY : loop);
            in_registers[node->args[i]] |= needs_registers;
        }
    }
}

void fuse(Lowering *l) {
    Kernel *kernel = l->kernel;
    int count = kernel->nodes.count, *uses = count_uses(l);
    l->uses = uses;
    l->carried = NEW(l->arena, bool, count);
    l->chain = NEW(l->arena, int, count);
    l->owner = NEW(l->arena, int, count);
    VEC_EACH (phi, &kernel->phis)
        if (uses[phi->value])
            claim_phi(l, uses, phi);
    for (NodeId n = 0; n < count; n++) {
        l->chain[n] = NONE;
        if (uses[n])
            link_chain(l, uses, n);
    }
    for (PhiId phi = 0; phi < kernel->phis.count; phi++)
        close_chain(l, uses, phi);
    find_results(l, uses);
}
