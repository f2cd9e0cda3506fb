// Where the special function unit would set the pace, a share of the loop's exponentials is computed by a
// polynomial on the other units.
//
// Needs: tasks.
// Leaves: Kernel.polynomial.
#include "base/tunables.h"
#include "target/blackwell/blackwell.h"

typedef struct Load {
    int64_t sfu, others;
} Load;

static Load load_of(const Lowering *l) {
    const Target *target = l->kernel->target;
    int64_t *units = NEW(l->arena, int64_t, target->machine.units.count);
    VEC_EACH (task, &l->kernel->tasks) {
        if (task->region != kernel_body(l->kernel) || task->kind == TASK_SCALAR)
            continue;
        Op op = task_op(l, task);
        VEC_EACH (use, &op.uses)
            units[use->unit] += use->cycles;
    }
    Load load = {units[target->sfu], 0};
    for (int unit = 0; unit < target->machine.units.count; unit++)
        load.others = max_of(load.others, unit == target->sfu ? 0 : units[unit]);
    return load;
}

// The least share that leaves the unit some slack, as long as each step shortens the busiest unit's work.
void blackwell_choose_polynomial(Lowering *l) {
    Kernel *kernel = l->kernel;
    for (Load load = load_of(l); load.sfu * 100 > load.others * MOST_SFU_PERCENT;) {
        kernel->polynomial++;
        Load next = load_of(l);
        if (kernel->polynomial > POLYNOMIAL_SHARES / 2 || next.sfu >= load.sfu ||
            next.others > max_of(load.sfu, load.others)) {
            kernel->polynomial--;
            return;
        }
        load = next;
    }
}
