// Tensor memory: its rings, a group's reads and writes, and its allocation.
#include "target/blackwell/blackwell.h"

enum { UPPER_LANES = 16 << 16 };

void blackwell_emit_members(Emitter *e) {
    const Plan *plan = e->plan;
    if (plan->parting != NONE)
        line(e, "tw::Barrier parting; // @barrier parting %d 1", plan->parting);
    if (plan->allocation_bytes)
        line(e, "alignas(4) unsigned char allocation[%d]; // @buffer allocation %d %d 1",
             plan->allocation_bytes, plan->allocation, plan->allocation_bytes);
}

void blackwell_emit_ring(Emitter *e, int c) {
    const Channel *channel = &e->plan->channels.at[c];
    const Site *site = buffer_site(e->kernel, channel->buffer);
    const char *name = e->names.channels[c];
    line(e, "const tw::TensorRing<%d, %s%d, %d> %s{shared.%s, \"%s\"}; // @tensor_memory %s %d %d",
         channel->depth, site->upper ? arena_printf(e->arena, "0x%X + ", UPPER_LANES) : "", channel->column,
         site->columns, e->names.rings[c], e->names.barriers[c], name, name, channel->column,
         channel->depth * site->columns);
}

// A task that keeps the whole window anyway loads it at once.
void blackwell_emit_read(Emitter *e, int index) {
    const Node *node = node_at(e->kernel, index), *result = node_at(e->kernel, e->task->node);
    bool keeps = (result->kind == NODE_COPY || result->kind == NODE_MASK) && result->args[0] == index;
    const char *exists = spell_one(e, node->args[0]), *name = arena_printf(e->arena, "t%d", e->temporaries++);
    line(e, "tw::Columns<%d, %d> %s(%s%s, warp, %s);", node->width,
         keeps ? node->width : (int)min_of(node->width, CHUNK_COLS), name,
         slot_text(e, node->ref, node->distance),
         node->left ? arena_printf(e->arena, " + %d", node->left) : "", exists);
    e->spelt[index] = name;
}

void blackwell_emit_write(Emitter *e) {
    const Node *node = node_at(e->kernel, e->task->node);
    Type type = e->kernel->buffers.at[node->ref].layout.type;
    const char *call =
        arena_printf(e->arena, "tw::write_%s<%d>(%s, warp, ", type == TYPE_F32 ? "accumulator" : "operand",
                     node->width, slot_text(e, node->ref, 0));
    Shortcuts skip = e->task->shortcuts;
    emit_preludes(e, e->task->node);
    if (skip.factor != NONE) {
        const char *test = arena_printf(e->arena, "if (%s && tw::all_ones(", spell_one(e, skip.exists));
        emit_value_call(e, test, skip.factor, "))");
        line(e, "    return;");
    }
    if (type == TYPE_F32)
        emit_value_call(e, call, node->args[SHARE_VALUE], ");");
    else
        emit_pair_call(e, call, node->args[SHARE_VALUE], type, ");");
}

// No MMA is issued before this, and a group reaches tensor memory only after the sync that follows.
static void emit_allocation(Emitter *e) {
    VEC_EACH (role, &e->plan->roles) {
        if (role->group != issuer_group(e->kernel))
            continue;
        line(e, "if (tw::warp_index() == %d)", role->first_thread / WARP_THREADS);
        line(e, "    tw::allocate_tensor_memory(shared.allocation);");
    }
}

// The two blocks of a pair allocate together, so both must have started.
void blackwell_emit_setup(Emitter *e) {
    if (!e->kernel->paired)
        emit_allocation(e);
    emit_first_sync(e);
    if (e->kernel->paired) {
        emit_allocation(e);
        line(e, "__syncthreads();");
    }
}

void blackwell_emit_teardown(Emitter *e) {
    if (!e->kernel->issues || e->role->group == LOADER)
        return;
    if (e->role->group != issuer_group(e->kernel)) {
        line(e, "tw::leave_block<%d>();", e->plan->tensor_threads);
        return;
    }
    line(e, "tw::wait_for_block<%d>();", e->plan->tensor_threads);
    if (e->plan->parting != NONE)
        line(e, "tw::meet_peer(&shared.parting);");
    line(e, "tw::free_tensor_memory();");
}
