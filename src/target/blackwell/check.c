// The plan's checker, for the columns of tensor memory.
#include "target/blackwell/blackwell.h"

// Tiles share columns only if they take turns in one allocation, slot for slot.
static bool check_columns(Diag *diag, const Plan *plan, RingId c) {
    const Allocation *allocation = ring_allocation(plan, c);
    const RingBuffer *own = &plan->rings.at[c];
    const RingBuffer *before = &plan->rings.at[own->follows];
    int place = ints_find(&allocation->buffers, own->buffer);
    int count = allocation->buffers.count;
    int end = own->column + own->depth * allocation->columns;
    bool sound = end <= tile_columns(plan->kernel) && before->column == own->column &&
                 before->depth == own->depth &&
                 before->buffer ==
                     (place == NONE ? own->buffer : allocation->buffers.at[(place + count - 1) % count]) &&
                 own->same_trip == (place > 0);
    for (RingId other = 0; other < c; other++) {
        const Allocation *beside = ring_allocation(plan, other);
        const RingBuffer *ring = &plan->rings.at[other];
        if (beside && beside != allocation && beside->upper == allocation->upper)
            sound &= max_of(own->column, ring->column) >=
                     min_of(end, ring->column + ring->depth * beside->columns);
    }
    return sound || plan_fault(diag, NULL, own->name, "overlaps another tile in tensor memory");
}

bool blackwell_check_plan(Diag *diag, const Plan *plan) {
    for (RingId c = 0; c < plan->rings.count; c++)
        if (ring_allocation(plan, c) && !check_columns(diag, plan, c))
            return false;
    return true;
}
