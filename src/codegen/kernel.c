// The kernel function: shared memory, barriers, and a branch for each role.
#include "codegen/operator.h"
#include "codegen/work.h"

static void emit_slots(Emitter *e, RingId c) {
    const RingBuffer *ring = &e->plan->rings.at[c];
    const char *name = e->names.slots[c];
    line(e, "alignas(%d) unsigned char %s[%d * %d]; // @buffer %s %d %d %d", ring->alignment, name,
         ring->depth, ring->slot_bytes, name, ring->offset, ring->slot_bytes, ring->depth);
}

static void emit_barriers(Emitter *e, RingId c) {
    const RingBuffer *ring = &e->plan->rings.at[c];
    const char *name = e->names.slots[c];
    line(e, "// @barrier %s.full %d %d", name, ring->barriers, ring->depth);
    line(e, "// @barrier %s.empty %d %d", name, ring->barriers + ring->depth * BARRIER_BYTES, ring->depth);
    if (ring->trim_barrier != NONE)
        line(e, "// @barrier %s.landing %d 1", name, ring->trim_barrier);
    line(e, "tw::Barrier %s[%d];", e->names.barriers[c], 2 * ring->depth + (ring->trim_barrier != NONE));
}

// The members come in the order of the plan's offsets, which leave no gaps.
static void emit_shared_struct(Emitter *e) {
    const Plan *plan = e->plan;
    blank(e);
    line(e, "// The comments that begin with @ give the emulator's reports their names.");
    open_block(e, "struct %s_shared", e->program->name);
    if (plan->staging_bytes) {
        int chunk = e->kernel->staging_chunk;
        int each = plan->staging_slots * chunk;
        line(e, "alignas(1024) unsigned char staging[%d][%d][%d]; // @buffer staging 0 %d %d",
             plan->staging_bytes / each, plan->staging_slots, chunk, each, plan->staging_bytes / each);
    }
    for (int offset = plan->staging_bytes, before = NONE; offset != before;) {
        before = offset;
        for (RingId c = 0; c < plan->rings.count; c++) {
            const RingBuffer *ring = &plan->rings.at[c];
            if (ring->slot_bytes && ring->offset == offset) {
                emit_slots(e, c);
                offset += ring->depth * ring->slot_bytes;
            }
            if (ring->barriers == offset) {
                emit_barriers(e, c);
                offset += (2 * ring->depth + (ring->trim_barrier != NONE)) * BARRIER_BYTES;
            }
        }
    }
    if (e->kernel->chip->emit_members)
        e->kernel->chip->emit_members(e);
    emit_record_member(e);
    emit_work_members(e);
    close_block(e, ";");
}

static void emit_constants(Emitter *e) {
    for (int p = 0; p < e->program->params.count; p++)
        line(e, "[[maybe_unused]] constexpr int %s = %s;", e->names.params[p],
             constant_text(e->arena, TYPE_I32, e->program->params.at[p].value));
    if (e->kernel->target)
        line(e, "[[maybe_unused]] constexpr int OUTSIDE = 0x%X; // a TMA coordinate past every tensor",
             TMA_OUTSIDE);
    for (BufferId b = 0; b < e->kernel->buffers.count; b++)
        if (e->kernel->buffers.at[b].offset)
            line(e, "constexpr int %s = %d; // bytes into its slot", e->names.offsets[b],
                 e->kernel->buffers.at[b].offset);
    blank(e);
}

static void emit_spare_rings(Emitter *e) {
    Text names = {.arena = e->arena};
    for (RingId c = 0; c < e->plan->rings.count; c++)
        if (has_spare_slot(&e->plan->rings.at[c]))
            text_printf(&names, " %s", e->names.rings[c]);
    if (names.length)
        line(e, "// With more slots than the schedule needs:%s", text_string(&names));
}

static bool forms_clusters(const Emitter *e) {
    return e->kernel->clustered || e->program->joiner == JOINER_CLUSTER;
}

static void emit_rings(Emitter *e) {
    const Plan *plan = e->plan;
    if (!plan->launch.shared_bytes)
        return;
    line(e, "extern __shared__ __align__(1024) unsigned char shared_bytes[];");
    line(e, "auto &shared = *reinterpret_cast<%s_shared *>(shared_bytes);", e->program->name);
    for (RingId c = 0; c < plan->rings.count; c++) {
        const RingBuffer *ring = &plan->rings.at[c];
        const char *name = e->names.slots[c];
        if (buffer_allocation(e->kernel, ring->buffer))
            e->kernel->chip->emit_ring(e, c);
        else
            line(e, "const tw::Ring<%d, %d> %s{%s%s, shared.%s, \"%s\"};", ring->depth, ring->slot_bytes,
                 e->names.rings[c], ring->slot_bytes ? "shared." : "", ring->slot_bytes ? name : "nullptr",
                 e->names.barriers[c], name);
    }
    emit_spare_rings(e);
    for (BufferId b = 0; b < e->kernel->buffers.count; b++)
        if (plan->ring_of_buffer[b] != NONE && !buffer_allocation(e->kernel, b))
            line(e, "using %s [[maybe_unused]] = %s;", e->names.layouts[b],
                 layout_text(e, &e->kernel->buffers.at[b].layout));
    if (forms_clusters(e))
        line(e, "const tw::Cluster cluster;");
}

static void emit_prefetches(Emitter *e) {
    if (!e->plan->launch.maps.count)
        return;
    open_block(e, "if (ALIGNED)");
    for (int m = 0; m < e->plan->launch.maps.count; m++)
        line(e, "tw::prefetch(%s);", e->names.maps[m]);
    close_block(e, "");
}

void emit_first_sync(Emitter *e) {
    line(e, forms_clusters(e) ? "cluster.sync();" : "__syncthreads();");
}

static void emit_start(Emitter *e) {
    const Plan *plan = e->plan;
    if (!plan->rings.count && !forms_clusters(e))
        return;
    blank(e);
    open_block(e, "if (threadIdx.x == 0)");
    emit_prefetches(e);
    for (RingId c = 0; c < plan->rings.count; c++) {
        const RingBuffer *ring = &plan->rings.at[c];
        // No barrier can count 0, not even one that is never used.
        if (ring->full_count || is_in_queue(e))
            line(e, "%s.init(%d%s, %d%s);", e->names.rings[c], (int)max_of(ring->full_count, 1),
                 ring->joining == JOINS_BY_RELAY ? " + !cluster.rank" : "", (int)max_of(ring->empty_count, 1),
                 ring->multicast ? " * cluster.size" : "");
        if (ring->trim_barrier != NONE)
            line(e, "tw::init_barrier(&shared.%s[%d], 1);", e->names.barriers[c], 2 * ring->depth);
    }
    if (plan->exit_barrier != NONE)
        line(e, "tw::init_barrier(&shared.parting, 1);");
    emit_meeting_inits(e);
    line(e, "tw::fence_barriers();");
    close_block(e, "");
    if (e->kernel->chip->emit_setup)
        e->kernel->chip->emit_setup(e);
    else
        emit_first_sync(e);
}

static void emit_registers(Emitter *e, const Role *role) {
    if (role->regs && role->regs != e->plan->regs_at_launch)
        line(e, "tw::%s_registers<%d>();", role->regs < e->plan->regs_at_launch ? "give" : "take",
             role->regs);
}

// One branch, for `count` roles with the same code. setmaxnreg stands inside it, and the branches never join
// again, or ptxas ignores it.
static void emit_branch(Emitter *e, const Role *roles, int count) {
    for (const Role *role = roles; role < roles + count; role++)
        line(e, "// @role %s %d %d",
             role->single_warp ? role->name : arena_printf(e->arena, "group%d", role->group + role->team),
             role->first_thread, role->threads);
    if (!roles->single_warp)
        emit_registers(e, roles);
    if (count > 1)
        line(e, "[[maybe_unused]] const int group = warp / %d;", GROUP_WARPS);
    for (int r = 0; r < count; r++) {
        VEC_EACH (pass, &roles[r].opening) {
            if (count > 1)
                line(e, "if (group == %d)", r);
            line(e, "%stw::pass_turn(%d);", count > 1 ? "    " : "", pass->turn);
        }
    }
    emit_roles(e, roles, count);
}

// The roles of one warp share a warp group, which gives up its registers as one.
static void emit_narrow_branches(Emitter *e, const Role *roles, int count) {
    emit_registers(e, roles);
    for (int r = 0; r < count; r++) {
        const char *test = arena_printf(e->arena, "warp == %d", roles[r].first_thread / WARP_THREADS);
        if (r)
            else_block(e, test);
        else
            open_block(e, "if (%s)", test);
        emit_branch(e, &roles[r], 1);
    }
    close_block(e, "");
}

// Leaves the last branch open. `is_exhaustive` says that no other warp comes here.
static void emit_group_branches(Emitter *e, int groups, bool is_exhaustive) {
    const Role *roles = e->plan->roles.at;
    for (int r = 0, shares = e->plan->mirrored; r < groups; r += shares, shares = 1) {
        const Role *last = &roles[r + shares - 1];
        const char *test =
            arena_printf(e->arena, "warp < %d", (last->first_thread + last->threads) / WARP_THREADS);
        if (r)
            else_block(e, r + 1 == groups && is_exhaustive ? NULL : test);
        else
            open_block(e, "if (%s)", test);
        emit_branch(e, &roles[r], shares);
    }
}

static int count_groups(const Emitter *e) {
    int groups = 0;
    VEC_EACH (role, &e->plan->roles)
        groups += !role->single_warp;
    return groups;
}

static void emit_branches(Emitter *e) {
    int groups = count_groups(e);
    int narrow = e->plan->roles.count - groups;
    emit_group_branches(e, groups, !narrow);
    if (groups && narrow)
        else_block(e, NULL);
    if (narrow)
        emit_narrow_branches(e, &e->plan->roles.at[groups], narrow);
    if (groups)
        close_block(e, "");
}

// The last turn that was passed is taken too, so that the next step finds its barrier unused.
static void emit_last_turn(Emitter *e) {
    VEC_EACH (role, &e->plan->roles) {
        VEC_EACH (step, &role->regions[kernel_body(e->kernel)]) {
            if (step->kind != STEP_TAKE_TURN || !is_first_turn(e->plan, step->turn))
                continue;
            line(e, "if (warp / %d == %d)", GROUP_WARPS, role->first_thread / GROUP_THREADS);
            line(e, "    tw::take_turn(%d);", step->turn);
        }
    }
}

static void emit_queued_branches(Emitter *e) {
    int groups = count_groups(e);
    int narrow = e->plan->roles.count - groups;
    open_block(e, "if constexpr (COMPUTES)");
    emit_group_branches(e, groups, false);
    if (groups)
        close_block(e, "");
    emit_last_turn(e);
    else_block(e, NULL);
    if (narrow)
        emit_narrow_branches(e, &e->plan->roles.at[groups], narrow);
    close_block(e, "");
}

void emit_kernel(Emitter *e) {
    const Plan *plan = e->plan;
    if (plan->launch.shared_bytes)
        emit_shared_struct(e);
    emit_work_declarations(e);
    emit_token_functions(e);
    open_body(e);
    emit_constants(e);
    emit_rings(e);
    emit_scratch(e);
    for (int turn = 0; turn < (e->kernel->teams > 1 ? e->kernel->teams : plan->turns); turn++)
        line(e, "// @named_barrier turn%d %d", turn, 1 + turn);
    if (is_in_queue(e))
        line(e, "const uint2 work = queue.tiles();");
    emit_work_start(e);
    emit_start(e);
    if (is_in_queue(e))
        line(e, "queue.follow();");
    if (plan->launch.dependent)
        line(e, "tw::follow_earlier_kernel();");
    emit_work_tiles(e);
    line(e, "[[maybe_unused]] const int warp = tw::warp_index();");
    if (is_in_queue(e))
        emit_queued_branches(e);
    else
        emit_branches(e);
    close_body(e);
}
