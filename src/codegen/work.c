// How a block comes by its work tiles.
#include "codegen/work.h"

#include "plan/queues.h"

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

static void emit_stream(Emitter *e) {
    open_block(e, "auto whole_trips = [&]([[maybe_unused]] unsigned tile) TWILL_INLINE -> int");
    emit_grid_indices(e);
    line(e, "return %s;", print_expression(e, e->kernel->whole_trips));
    close_block(e, ";");
    line(e, "tw::Stream<%d, %d> stream(tiles, %s, whole_trips);", e->program->runs, work_of(e)->overhead,
         e->kernel->clustered ? "cluster.rank, cluster.size" : "0, 1");
}

void emit_work_tiles(Emitter *e) {
    if (is_in_queue(e)) {
        line(e, "[[maybe_unused]] const unsigned tiles = work.y;");
        return;
    }
    blank(e);
    line(e, "const unsigned tiles = %s;", work_tile_count(e));
    if (runs_stream(e->program))
        emit_stream(e);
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

// A role that overlaps work tiles goes round once more, to end the last.
void open_work_loop(Emitter *e) {
    bool counts_tiles = e->role->counts[0];
    const char *count = counts_tiles ? arena_printf(e->arena, "%s++", e->names.used[0]) : "";
    const char *also = counts_tiles ? arena_printf(e->arena, ", %s", count) : "";
    const char *test = e->role->overlaps ? "" : " tile < tiles";
    if (work_of(e)->tiles == TILES_STEAL) {
        open_block(e, "for (;; %s)", count);
        if (e->role->steals)
            emit_steal(e);
        line(e, "const unsigned tile = shared.mailbox.receive(%s);", e->names.used[0]);
        if (!e->role->overlaps) {
            line(e, "if (tile >= tiles)");
            line(e, "    break;");
        }
    } else if (runs_stream(e->program)) {
        open_block(e, "for (; stream.next(whole_trips); %s)", count);
        line(e, "[[maybe_unused]] const unsigned tile = stream.run.tile;");
    } else if (is_in_queue(e)) {
        open_block(e, "for (unsigned tile = work.x;%s; tile++%s)", test, also);
    } else if (work_of(e)->tiles == TILES_PLANNED) {
        line(e, "tw::Queue work(workspace, %d);", PLAN_HEAD + e->program->sizes.count);
        open_block(e, "for (unsigned tile = work.next();%s; tile = work.next()%s)", test, also);
    } else {
        open_block(e, "for (unsigned tile = blockIdx.x;%s; tile += gridDim.x%s)", test, also);
    }
    if (e->role->overlaps) {
        line(e, "const bool has_tile = tile < tiles;");
        open_block(e, "if (has_tile)");
    }
    emit_grid_indices(e);
}
