// Tensor memory: its rings, a group's reads and writes, and its allocation.
#include "target/blackwell/blackwell.h"

enum { UPPER_LANES = 16 << 16 };

// Blocks that share an SM each take their part of tensor memory, wherever it is free.
static bool takes_a_part(const Emitter *e) {
    return e->kernel->has_issuer && e->kernel->target->blocks > 1;
}

// The template argument that says how much is allocated.
static const char *columns_text(const Emitter *e) {
    const Target *target = e->kernel->target;
    return takes_a_part(e) ? arena_printf(e->arena, "<%d>", target->chip->tensor_columns / target->blocks)
                           : "";
}

const char *blackwell_address_text(const Emitter *e, int column) {
    return arena_printf(e->arena, "%s%d", takes_a_part(e) ? "tensor_base + " : "", column);
}

static bool is_first_tensor_ring(const Plan *plan, RingId index) {
    for (RingId earlier = 0; earlier < index; earlier++)
        if (ring_allocation(plan, earlier))
            return false;
    return true;
}

void blackwell_emit_members(Emitter *e) {
    const Plan *plan = e->plan;
    if (plan->exit_barrier != NONE)
        line(e, "tw::Barrier parting; // @barrier parting %d 1", plan->exit_barrier);
    if (plan->tmem_address_bytes)
        line(e, "alignas(4) unsigned char allocation[%d]; // @buffer allocation %d %d 1",
             plan->tmem_address_bytes, plan->tmem_address, plan->tmem_address_bytes);
}

void blackwell_emit_ring(Emitter *e, RingId index) {
    const RingBuffer *ring = &e->plan->rings.at[index];
    const Allocation *allocation = buffer_allocation(e->kernel, ring->buffer);
    const char *name = e->names.slots[index];
    if (takes_a_part(e) && is_first_tensor_ring(e->plan, index))
        line(e, "unsigned tensor_base; // known once the block has met");
    line(e, "const tw::TensorRing<%d, %s%d, %d> %s{shared.%s, \"%s\"%s}; // @tensor_memory %s %d %d",
         ring->depth, allocation->upper ? arena_printf(e->arena, "0x%X + ", UPPER_LANES) : "", ring->column,
         allocation->columns, e->names.rings[index], e->names.barriers[index], name,
         takes_a_part(e) ? ", &tensor_base" : "", name, ring->column, ring->depth * allocation->columns);
}

void blackwell_emit_read(Emitter *e, NodeId index) {
    const Node *node = node_at(e->kernel, index);
    const char *exists = print_expression(e, node->args[0]);
    const char *name = claim_local(e, e->kernel->buffers.at[node->buffer].name, "_columns");
    line(e, "tw::Columns<%d, %d> %s(%s%s, warp, %s);", node->width,
         tensor_read_chunk(e->kernel, e->task, index), name, slot_text(e, node->buffer, node->distance),
         node->left ? arena_printf(e->arena, " + %d", node->left) : "", exists);
    e->locals[index] = name;
}

void blackwell_emit_write(Emitter *e) {
    const Node *node = node_at(e->kernel, e->task->node);
    Type type = e->kernel->buffers.at[node->buffer].layout.type;
    static const char *const BY_BYTES[] = {[1] = "byte_operand", [2] = "operand", [4] = "accumulator"};
    const char *call = arena_printf(e->arena, "tw::write_%s<%d>(%s, warp, ", BY_BYTES[type_bits(type) / 8],
                                    node->width, slot_text(e, node->buffer, 0));
    emit_skip(e);
    emit_preludes(e, e->task->node);
    if (type == TYPE_I32)
        emit_value_call(e, arena_printf(e->arena, "%stw::as_floats(", call), node->args[SHARE_VALUE], "));");
    else if (type == TYPE_F32)
        emit_value_call(e, call, node->args[SHARE_VALUE], ");");
    else
        emit_pair_call(e, call, node->args[SHARE_VALUE], type, ");");
}

// No MMA is issued before this, and a group reaches tensor memory only after the sync that follows.
static void emit_tmem_alloc(Emitter *e) {
    VEC_EACH (role, &e->plan->roles) {
        if (role->group != issuer_group(e->kernel))
            continue;
        line(e, "if (tw::warp_index() == %d)", role->first_thread / WARP_THREADS);
        line(e, "    tw::%s_tensor_memory%s(shared.allocation);", is_in_queue(e) ? "borrow" : "allocate",
             columns_text(e));
    }
}

// The two blocks of a pair allocate together, so both must have started.
void blackwell_emit_setup(Emitter *e) {
    if (!e->kernel->paired)
        emit_tmem_alloc(e);
    emit_first_sync(e);
    if (e->kernel->paired) {
        emit_tmem_alloc(e);
        line(e, "__syncthreads();");
    }
    if (takes_a_part(e))
        line(e, "tensor_base = tw::allocated_at(shared.allocation);");
}

void blackwell_emit_teardown(Emitter *e) {
    if (!e->kernel->has_issuer || e->role->group == LOADER)
        return;
    if (e->role->group != issuer_group(e->kernel)) {
        line(e, "tw::leave_block<%d>();", e->plan->tensor_threads);
        return;
    }
    line(e, "tw::wait_for_block<%d>();", e->plan->tensor_threads);
    if (e->plan->exit_barrier != NONE)
        line(e, "tw::meet_peer(&shared.parting);");
    line(e, "tw::free_tensor_memory%s(%s);", columns_text(e), takes_a_part(e) ? "tensor_base" : "");
}
