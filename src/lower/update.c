// Orders the loads and stores of a tensor that is updated in place, with no barrier of its own. A store reads
// the buffer of each load that it may overwrite, so it waits for that fetch. And the loader waits for the
// store's release before it fills that slot again. So where a later trip may load what was stored, the buffer
// has one slot, and the store lands before it is released.
#include "ir/alias.h"
#include "lower/lowering.h"

static bool may_load_it_again(const Program *program, const Value *load, const Value *store) {
    bool coincide = accesses_coincide(program, load, store);
    for (LoopId loop = region_loop(program, load->region); loop != NONE; loop = loop_parent(program, loop))
        if (!loop_at(program, loop)->once && !(coincide && access_steps_with(program, store, loop)))
            return true;
    return false;
}

void order_update(Lowering *l, const Value *store, Transfer *transfer) {
    const Program *program = l->program;
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *load = value_at(l, v);
        if (!loads_in_place(program, load) || load->access->tensor != store->access->tensor ||
            !region_reaches(program, load->region, store->region) || accesses_are_apart(program, load, store))
            continue;
        BufferId buffer = fetched_buffer(l, v);
        VEC_PUSH(l->arena, &transfer->fetches, buffer);
        if (may_load_it_again(program, load, store))
            transfer->lands = l->kernel->buffers.at[buffer].serial = true;
    }
}
