// Moves registers that the compute groups do not need to the loader, which spills if it has many fetches.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "target/hopper/hopper.h"

static bool can_give_more(const Planner *p) {
    VEC_EACH (role, &p->plan->roles) {
        if (role->single_warp && role->regs >= ENOUGH_FOR_LOADER)
            return false;
        if (role->single_warp)
            continue;
        int64_t peak = schedule_register_peak(p->arena, &p->kernel->graph, p->schedule, role->group);
        if (peak + p->kernel->target->spare_regs + KEPT_SPARE > role->regs - REGISTER_STEP)
            return false;
    }
    return true;
}

void hopper_share_registers(Planner *p, int groups, int pool) {
    (void)pool;
    while (can_give_more(p))
        VEC_EACH (role, &p->plan->roles)
            role->regs += role->single_warp ? groups * REGISTER_STEP : -REGISTER_STEP;
}
