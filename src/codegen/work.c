// How a block comes by its work tiles.
#include "codegen/work.h"

#include "plan/queues.h"

static const char *extent_text(Emitter *e, int index) {
    const Launch *launch = &e->plan->launch;
    const char *extent =
        arena_printf(e->arena, "unsigned(%s)", print_expression(e, e->kernel->grid.at[index]));
    if (!launch->cluster_required || index != launch->cluster_index)
        return extent;
    return arena_printf(e->arena, "((%s + %d) / %d * %d)", extent, launch->cluster - 1, launch->cluster,
                        launch->cluster);
}

static void emit_index(Emitter *e, int index, const char *value) {
    line(e, "[[maybe_unused]] const int %s = %s;", e->names.grid[index], value);
}

// The indices along which work tiles share data change fastest, then the rest from the last to the first.
void emit_grid_indices(Emitter *e) {
    const Kernel *kernel = e->kernel;
    const Work *work = &e->plan->launch.work;
    const char *rest = "tile";
    if (work->banded != NONE) {
        const char *height = extent_text(e, work->fastest);
        const char *width = extent_text(e, work->banded);
        line(e, "const uint2 point = tw::banded(tile %% (%s * %s), %s, %s);", height, width, height, width);
        emit_index(e, work->fastest, "point.x");
        emit_index(e, work->banded, "point.y");
        rest = arena_printf(e->arena, "tile / (%s * %s)", height, width);
    }
    for (int n = kernel->grid.count; n >= 0; n--) {
        int index = n == kernel->grid.count ? work->fastest : n;
        bool done =
            n == kernel->grid.count ? work->banded != NONE : index == work->fastest || index == work->banded;
        if (index == NONE || done)
            continue;
        const char *extent = extent_text(e, index);
        emit_index(e, index, arena_printf(e->arena, "%s %% %s", rest, extent));
        rest = arena_printf(e->arena, "%s / %s", rest, extent);
    }
}

static const Work *work_of(const Emitter *e) {
    return &e->plan->launch.work;
}

static const char *mailbox_type(const Emitter *e) {
    return e->plan->launch.cluster > 1 ? "tw::Mailbox<true>" : "tw::Mailbox<false>";
}

void emit_work_declarations(Emitter *e) {
    const Work *work = work_of(e);
    if (work->tiles != TILES_STEAL)
        return;
    blank(e);
    line(e,
         "// Whether a block that has stolen so many work tiles, and has reached `tile`, tries for another.");
    if (!work->policy)
        line(e, "#ifdef TWILL_LINKED_POLICY");
    line(e, "%s;", POLICY_DECLARATION);
    if (work->policy)
        return;
    line(e, "#else");
    open_block(e, "static TWILL_DEVICE bool twill_keep_stealing(int%s, int, int)",
               work->most_steals == GREEDY ? "" : " stolen");
    line(e, "return %s;",
         work->most_steals == GREEDY ? "true" : arena_printf(e->arena, "stolen < %d", work->most_steals));
    close_block(e, "");
    line(e, "#endif");
}

// The offsets are those of the members of tw::Mailbox.
void emit_work_members(Emitter *e) {
    int at = work_of(e)->mailbox;
    if (work_of(e)->tiles != TILES_STEAL)
        return;
    line(e, "// @buffer mailbox.response %d 16 1", at);
    line(e, "// @barrier mailbox.answered %d 1", at + 16);
    line(e, "// @barrier mailbox.full %d 2", at + 24);
    line(e, "// @barrier mailbox.empty %d 2", at + 40);
    line(e, "// @buffer mailbox.posted %d 4 2", at + 56);
    line(e, "%s mailbox;", mailbox_type(e));
}

void emit_work_start(Emitter *e) {
    if (work_of(e)->tiles != TILES_STEAL)
        return;
    blank(e);
    line(e, "if (threadIdx.x == 0)");
    line(e, "    shared.mailbox.init(%d);", e->plan->mailbox_warps);
    if (!e->plan->rings.count)
        line(e, "__syncthreads();");
}

void emit_work_tiles(Emitter *e) {
    if (is_in_queue(e)) {
        line(e, "[[maybe_unused]] const unsigned tiles = work.y;");
        return;
    }
    Text product = {.arena = e->arena};
    for (int index = 0; index < e->kernel->grid.count; index++)
        text_printf(&product, "%s%s", index ? " * " : "", extent_text(e, index));
    blank(e);
    line(e, "const unsigned tiles = %s;", product.length ? product.data : "1");
    if (work_of(e)->tiles != TILES_PLANNED)
        return;
    Text sizes = {.arena = e->arena};
    for (int s = 0; s < e->program->sizes.count; s++)
        text_printf(&sizes, ", %s", e->names.sizes[s]);
    line(e, "tw::check_plan(workspace, %d, tiles, gridDim.x%s);", PLAN_VERSION, text_string(&sizes));
}

static void emit_steal(Emitter *e) {
    const char *n = e->names.used[0];
    open_block(e, "if (threadIdx.x == %d%s)", e->role->first_thread,
               e->plan->launch.cluster > 1 ? " && shared.mailbox.rank() == 0" : "");
    line(e,
         "const bool work = %s == 0 || %stwill_keep_stealing(%s - 1, shared.mailbox.posted[(%s - 1) %% 2], "
         "tiles);",
         n, e->space, n, n);
    if (work_of(e)->cancels)
        line(e, "shared.mailbox.post(%s, tw::steal_by_cancelling(shared.mailbox, %s, work));", n, n);
    else
        line(e,
             "shared.mailbox.post(%s, tw::steal_by_counter(shared.mailbox, %s, work, workspace, resident, "
             "tiles));",
             n, n);
    close_block(e, "");
    line(e, "__syncwarp();");
}

void open_work_loop(Emitter *e) {
    bool counts_tiles = e->role->counts[0];
    const char *count = counts_tiles ? arena_printf(e->arena, "%s++", e->names.used[0]) : "";
    if (work_of(e)->tiles == TILES_STEAL) {
        open_block(e, "for (;; %s)", count);
        if (e->role->steals)
            emit_steal(e);
        line(e, "const unsigned tile = shared.mailbox.receive(%s);", e->names.used[0]);
        line(e, "if (tile >= tiles)");
        line(e, "    break;");
    } else if (is_in_queue(e)) {
        open_block(e, "for (unsigned tile = work.x; tile < tiles; tile++%s%s)", counts_tiles ? ", " : "",
                   count);
    } else if (work_of(e)->tiles == TILES_PLANNED) {
        line(e, "tw::Queue work(workspace, %d);", PLAN_HEAD + e->program->sizes.count);
        open_block(e, "for (unsigned tile; (tile = work.next()) < tiles;%s%s)", counts_tiles ? " " : "",
                   count);
    } else {
        open_block(e, "for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x%s%s)",
                   counts_tiles ? ", " : "", count);
    }
    emit_grid_indices(e);
}
