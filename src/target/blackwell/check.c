// The plan's checker, for the columns of tensor memory.
#include "target/blackwell/blackwell.h"

// Tiles share columns only if they follow one another round one site, slot for slot.
static bool check_columns(Diag *diag, const Plan *plan, int c) {
    const Site *site = channel_site(plan, c);
    const Channel *own = &plan->channels.at[c], *before = &plan->channels.at[own->follows];
    int place = ints_find(&site->tenants, own->buffer), count = site->tenants.count;
    int end = own->column + own->depth * site->columns;
    bool sound =
        end <= plan->kernel->target->tensor_columns && before->column == own->column &&
        before->depth == own->depth &&
        before->buffer == (place == NONE ? own->buffer : site->tenants.at[(place + count - 1) % count]) &&
        own->same_trip == (place > 0);
    for (int other = 0; other < c; other++) {
        const Site *beside = channel_site(plan, other);
        const Channel *channel = &plan->channels.at[other];
        if (beside && beside != site && beside->upper == site->upper)
            sound &= max_of(own->column, channel->column) >=
                     min_of(end, channel->column + channel->depth * beside->columns);
    }
    return sound || plan_fault(diag, NULL, own->name, "overlaps another tile in tensor memory");
}

bool blackwell_check_plan(Diag *diag, const Plan *plan) {
    for (int c = 0; c < plan->channels.count; c++)
        if (channel_site(plan, c) && !check_columns(diag, plan, c))
            return false;
    return true;
}
