// Peels a role's pipelined loop into prologue, steady state and epilogue, and counts for each wait how many
// later MMAs it may leave in flight. ptxas serialises MMAs that are issued under a condition and waited for
// later, so the guarded block waits for each MMA at once.
//
// Needs: the role's steps.
// Leaves: its blocks, and which of its MMAs need no commit.
#include "base/tunables.h"
#include "plan/planner.h"

static void add_block(Planner *p, Role *role, BlockKind kind, int iteration, int least, int most) {
    Block block = {.kind = kind, .iteration = iteration};
    VEC_EACH (step, &role->regions[kernel_body(p->kernel)]) {
        if (step->kind != STEP_ROTATE && (step->stage < least || step->stage > most))
            continue;
        Step copy = *step;
        copy.pending = NONE;
        VEC_PUSH(p->arena, &block.steps, copy);
        if (kind == BLOCK_GUARDED && step->kind == STEP_RUN &&
            p->kernel->tasks.at[step->task].kind == TASK_MMA)
            VEC_PUSH(p->arena, &block.steps,
                     (Step){.kind = STEP_RETIRE,
                            .task = step->task + 1,
                            .stage = step->stage,
                            .anchor = NONE,
                            .pending = NONE,
                            .settles = true});
    }
    VEC_PUSH(p->arena, &role->blocks, block);
}

// MMAs retire in the order of their issue. A block's wait must be right for every way into the block.
static void count_pending(const Planner *p, const Role *role, int trips) {
    const Task *tasks = p->kernel->tasks.at;
    Instances instances = role_trace(p->arena, role, trips);
    Instances issued = {0};
    int retired = 0;
    VEC_EACH (instance, &instances) {
        Step *step = instance->step;
        if (step->kind == STEP_RUN && tasks[step->task].kind == TASK_MMA)
            VEC_PUSH(p->arena, &issued, *instance);
        if (step->kind != STEP_RETIRE)
            continue;
        for (int i = retired; i < issued.count; i++) {
            if (issued.at[i].step->task == step->task - 1 && issued.at[i].trip == instance->trip) {
                int later = 0;
                for (int k = i + 1; k < issued.count; k++)
                    later += !role->unwaited[issued.at[k].step->task];
                step->pending = step->pending == NONE ? later : (int)min_of(step->pending, later);
                retired = i + 1;
            }
        }
        for (int i = retired; i < issued.count; i++)
            step->settles &= tasks[issued.at[i].step->task].variable != tasks[step->task - 1].variable;
    }
}

// For trip counts too small to fill the pipeline. In a loop with guarded steps the compiler must keep every
// tile live throughout, so where there are few such counts, each gets straight code.
static void add_short_blocks(Planner *p, Role *role, bool has_tiles) {
    int last = role->stages - 1;
    if (last > 1 && (!has_tiles || role->stages > MOST_SPECIALISED_STAGES)) {
        add_block(p, role, BLOCK_GUARDED, 0, 0, last);
        return;
    }
    for (int trips = 1; trips < last; trips++) {
        for (int i = 0; i < trips + last; i++) {
            add_block(p, role, BLOCK_SHORT, i, i - trips + 1, i);
            role->blocks.at[role->blocks.count - 1].trips = trips;
        }
    }
}

// The first round finds the MMAs that no wait is for, and the second counts without them.
static void count_waits(const Planner *p, Role *role) {
    for (int round = 0; round < 2; round++) {
        VEC_EACH (step, &role->regions[kernel_body(p->kernel)])
            if (round && step->kind == STEP_RETIRE)
                role->unwaited[step->task - 1] = true;
        VEC_EACH (block, &role->blocks) {
            VEC_EACH (step, &block->steps) {
                if (step->kind == STEP_RETIRE && step->pending != NONE)
                    role->unwaited[step->task - 1] = false;
                step->pending = NONE;
            }
        }
        for (int trips = 1; trips <= 2 * role->stages; trips++)
            count_pending(p, role, trips);
    }
}

void peel(Planner *p, Role *role) {
    const Steps *body = &role->regions[kernel_body(p->kernel)];
    role->unwaited = NEW(p->arena, bool, p->kernel->tasks.count);
    if (!body->count)
        return;
    bool waits = false;
    VEC_EACH (step, body) {
        role->stages = (int)max_of(role->stages, step->stage + 1);
        waits |= step->kind == STEP_RETIRE;
    }
    int last = role->stages - 1;
    for (int i = 0; i < last; i++)
        add_block(p, role, BLOCK_PROLOGUE, i, 0, i);
    add_block(p, role, BLOCK_STEADY, last, 0, last);
    for (int i = 0; i < last; i++)
        add_block(p, role, BLOCK_EPILOGUE, i, i + 1, last);
    add_short_blocks(p, role, waits || (p->kernel->has_issuer && !role->single_warp));
    if (waits)
        count_waits(p, role);
}
