// Moves registers that the compute groups do not need to the loader, which spills if it has many fetches.
#include "graph/schedule.h"
#include "target/hopper/hopper.h"

// Registers that each group gives up, and that it must still have to spare beside its loop's peak.
enum { GIVEN = 16, KEPT_SPARE = 48 };

void hopper_share_registers(Planner *p, int groups, int pool) {
    (void)pool;
    const Kernel *kernel = p->kernel;
    VEC_EACH (role, &p->plan->roles) {
        if (role->single_warp)
            continue;
        int64_t peak = schedule_register_peak(p->arena, &kernel->graph, p->schedule, role->group);
        if (peak + kernel->target->spare_regs + KEPT_SPARE > role->regs - GIVEN)
            return;
    }
    VEC_EACH (role, &p->plan->roles)
        role->regs += role->single_warp ? groups * GIVEN : -GIVEN;
}
