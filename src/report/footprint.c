#include "report/footprint.h"

#include "base/integer.h"

// The plan adds what lies outside the loop, and deepens the rings with what is spare.
static void write_shared_memory(Text *out, const Plan *plan) {
    text_printf(out, "\nThe generated kernel takes %d of %d bytes of shared memory\n",
                plan->launch.shared_bytes, plan->kernel->shared_limit);
    int rest = plan->launch.shared_bytes - plan->staging_bytes;
    VEC_EACH (ring, &plan->rings)
        if (ring->slot_bytes) {
            text_printf(out, "  %s: %d x %d\n", ring->name, ring->depth, ring->slot_bytes);
            rest -= ring->depth * ring->slot_bytes;
        }
    if (plan->staging_bytes)
        text_printf(out, "  staging for stores: %d\n", plan->staging_bytes);
    text_printf(out, "  barriers and the rest: %d\n", rest);
}

static void write_tensor_memory(Text *out, const Plan *plan) {
    Text allocations = {.arena = out->arena};
    int columns = 0;
    VEC_EACH (allocation, &plan->kernel->allocations) {
        if (!allocation->buffers.count)
            continue;
        const RingBuffer *owner = &plan->rings.at[plan_column_owner(plan, allocation)];
        VEC_EACH (aliased, &allocation->buffers)
            text_printf(&allocations, "%s%s", aliased == allocation->buffers.at ? "  " : ", then ",
                        plan->kernel->buffers.at[*aliased].name);
        text_printf(&allocations, "%s: %d x %d\n",
                    allocation->upper ? ", in the other half of the lanes" : "", owner->depth,
                    allocation->columns);
        columns = (int)max_of(columns, owner->column + owner->depth * allocation->columns);
    }
    if (columns)
        text_printf(out, "\nIt takes %d of %d columns of tensor memory\n%s", columns,
                    plan->kernel->target->tensor_columns, text_string(&allocations));
}

void report_footprint(Text *out, const Plan *plan) {
    write_shared_memory(out, plan);
    write_tensor_memory(out, plan);
}
