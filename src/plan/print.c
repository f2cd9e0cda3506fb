// A plan as text for --dump. It prints whatever the passes have made so far.
#include "plan/planner.h"

static void print_ring(Text *out, const Plan *plan, RingId c) {
    const RingBuffer *ring = &plan->rings.at[c];
    const Allocation *allocation = ring_allocation(plan, c);
    bool is_placed = plan->period != 0;
    if (allocation)
        text_printf(out, "ring %s: %d x %d columns", ring->name, ring->depth, allocation->columns);
    else
        text_printf(out, "ring %s: %d x %d bytes", ring->name, ring->depth, ring->slot_bytes);
    if (is_placed)
        text_printf(out, " at %d", allocation ? ring->column : ring->offset);
    text_printf(out, "; arrivals: %d full, %d empty\n", ring->full_count, ring->empty_count);
}

static const char *subject_of(Arena *arena, const Plan *plan, const Step *step) {
    switch (step->kind) {
    case STEP_RUN:
    case STEP_RETIRE:
        return plan->kernel->tasks.at[step->task].name;
    case STEP_ROTATE:
        return plan->kernel->variables.at[step->variable].name;
    case STEP_TAKE_TURN:
    case STEP_PASS_TURN:
        return arena_printf(arena, "%d", step->turn);
    default:
        return plan->rings.at[step->ring].name;
    }
}

static void print_steps(Text *out, const Plan *plan, const Steps *steps, int indent) {
    static const char *const KINDS[] = {
        [STEP_RUN] = "run",         [STEP_RETIRE] = "retire",       [STEP_ACQUIRE] = "acquire",
        [STEP_PUBLISH] = "publish", [STEP_AWAIT] = "await",         [STEP_RELEASE] = "release",
        [STEP_SEND] = "send",       [STEP_RECEIVE] = "receive",     [STEP_DRAIN] = "drain",
        [STEP_ROTATE] = "rotate",   [STEP_TAKE_TURN] = "take turn", [STEP_PASS_TURN] = "pass turn"};
    VEC_EACH (step, steps) {
        text_printf(out, "%*s%s %s", indent, "", KINDS[step->kind], subject_of(out->arena, plan, step));
        if (step->stage)
            text_printf(out, "@-%d", step->stage);
        if (step->kind == STEP_RETIRE && step->pending > 0)
            text_printf(out, "; %d stay in flight", step->pending);
        if (step->implied)
            text_add(out, "; implied");
        if (step->fences)
            text_add(out, "; after a proxy fence");
        if (step->commits)
            text_add(out, "; by a commit");
        if (step->destination != TO_BLOCK)
            text_add(out, step->destination == TO_CLUSTER ? "; to the cluster" : "; to the pair's leader");
        text_add(out, "\n");
    }
}

static void print_blocks(Text *out, const Plan *plan, const Role *role, int indent) {
    static const char *const KINDS[] = {[BLOCK_PROLOGUE] = "prologue",
                                        [BLOCK_STEADY] = "steady state",
                                        [BLOCK_EPILOGUE] = "epilogue",
                                        [BLOCK_SHORT] = "short loop",
                                        [BLOCK_GUARDED] = "guarded short loop"};
    VEC_EACH (block, &role->blocks) {
        text_printf(out, "%*s%s", indent - 2, "", KINDS[block->kind]);
        if (block->kind == BLOCK_SHORT)
            text_printf(out, " of %d trips, iteration %d", block->trips, block->iteration);
        if (block->kind == BLOCK_STEADY && role->unroll > 1)
            text_printf(out, ", unrolled by %d", role->unroll);
        text_add(out, "\n");
        print_steps(out, plan, &block->steps, indent);
    }
}

static void print_tasks(Text *out, const Kernel *kernel, const RoleTasks *assigned, RegionId region,
                        int indent) {
    VEC_EACH (task, &assigned->tasks[region]) {
        text_printf(out, "%*s%s", indent, "", kernel->tasks.at[*task].name);
        if (assigned->positions[*task].stage)
            text_printf(out, "@-%d", assigned->positions[*task].stage);
        text_add(out, "\n");
    }
}

static void print_role(Text *out, const Plan *plan, const Role *role, const RoleTasks *assigned) {
    const Kernel *kernel = plan->kernel;
    text_printf(out, "%s: %d threads", role->name, role->threads);
    if (role->regs)
        text_printf(out, ", %d registers", role->regs);
    text_add(out, "\n");
    if (role->overlaps)
        text_printf(out, "  overlaps work tiles, after %d steps of the next\n", role->early);
    print_steps(out, plan, &role->opening, 2);
    for (RegionId region = 0; region < kernel->program->regions.count; region++) {
        int indent = 2 + 2 * region_level(kernel->program, region);
        if (region == kernel_body(kernel) && role->blocks.count)
            print_blocks(out, plan, role, indent);
        else if (role->reads)
            print_steps(out, plan, &role->regions[region], indent);
        else
            print_tasks(out, kernel, assigned, region, indent);
    }
    print_steps(out, plan, &role->closing, 2);
}

void plan_print(Text *out, const Planner *p) {
    const Plan *plan = p->plan;
    for (RingId c = 0; c < plan->rings.count; c++)
        print_ring(out, plan, c);
    for (int r = 0; r < plan->roles.count; r++)
        print_role(out, plan, &plan->roles.at[r], &p->assigned[r]);
    if (plan->launch.entry)
        text_printf(out, "launch: %d threads, %d bytes of shared memory, %d tensor maps\n",
                    plan->launch.threads, plan->launch.shared_bytes, plan->launch.maps.count);
    if (plan->mirrored > 1)
        text_printf(out, "the first %d groups share their code\n", plan->mirrored);
}
