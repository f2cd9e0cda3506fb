#include "runtime/workspace.h"

#include "base/integer.h"
#include "chain/chain.h"
#include "plan/queues.h"
#include "runtime/execute.h"
#include "runtime/walk.h"

#include <inttypes.h>

// Each value that the planner computes takes a step.
static const int64_t MAX_STEPS = 1000000000;

// Runs a work tile's integer arithmetic on the host, to count its trips and its stores.
typedef struct TileWalk {
    const Program *program;
    const Work *work;
    const Array *arrays;
    WorkOrder order;
    Costs costs;
    Ints values[MAX_LOOP_DEPTH + 1]; // to compute inside so many loops
    int *point, *indices;
    Element *known;
    int64_t *steps;
} TileWalk;

static int read_table(const TileWalk *walk, const Access *access) {
    const Array *table = &walk->arrays[access->tensor];
    int64_t offset = 0;
    for (int d = 0; d < table->rank; d++) {
        int index = walk->known[access->index[d]].i;
        if (index < 0 || index >= table->shape[d] ||
            (access->end[d] >= 0 && index >= walk->known[access->end[d]].i))
            return 0;
        offset = offset * table->shape[d] + index;
    }
    return array_at(table, offset).i;
}

static int evaluate(const TileWalk *walk, const Value *value) {
    switch (value->opcode) {
    case IR_CONSTANT:
        return value->constant.i;
    case IR_SIZE:
        return walk->program->sizes.at[value->position].value.i;
    case IR_GRID:
        return walk->point[value->position];
    case IR_INDEX:
        return walk->indices[value->loop];
    case IR_LOAD:
        return read_table(walk, value->access);
    default:
        break;
    }
    Element operands[3] = {0};
    for (int i = 0; i < function_arity(value->function); i++)
        operands[i] = walk->known[value->args[i]];
    return function_apply(value->function, TYPE_I32, TYPE_I32, operands).i;
}

static void count_passes(const TileWalk *walk, int level, Tally *tally) {
    LoopId id = spine_loop(walk->program, level);
    const Loop *loop = loop_at(walk->program, id);
    *walk->steps += 1 + walk->values[level].count;
    VEC_EACH (v, &walk->values[level])
        walk->known[*v].i = evaluate(walk, &walk->program->values.at[*v]);
    int64_t from = walk->work->counted[level] ? walk->known[loop->from].i : 0;
    int64_t to = walk->work->counted[level] ? walk->known[loop->to].i : 1;
    tally->passes[level + 1] += (uint64_t)max_of(to - from, 0);
    if (id == walk->program->pipelined) {
        tally->entries += to > from;
        return;
    }
    for (int64_t index = from; index < to && *walk->steps <= MAX_STEPS; index++) {
        walk->indices[id] = (int)index;
        count_passes(walk, level + 1, tally);
    }
}

static bool writes(const TileWalk *walk, const Effect *effect, const Tally *tally) {
    VEC_EACH (span, &effect->spans) {
        int64_t first = walk->known[span->index].i, end = walk->known[span->size].i;
        end = span->end >= 0 ? min_of(end, walk->known[span->end].i) : end;
        if (max_of(first, 0) >= min_of(first + span->extent, end))
            return false;
    }
    return tally->passes[effect->level] > 0;
}

static uint32_t weigh_work_tile(const void *context, uint32_t tile) {
    const TileWalk *walk = context;
    if (*walk->steps > MAX_STEPS)
        return 0;
    Tally tally = {.passes = {1}};
    walk_point(&walk->order, tile, walk->point);
    count_passes(walk, 0, &tally);
    VEC_EACH (effect, &walk->work->effects)
        if (writes(walk, effect, &tally))
            return weigh(&walk->costs, &tally);
    return 0;
}

static TileWalk new_tile_walk(Arena *arena, const Program *program, const Launch *launch,
                              const Array *arrays) {
    const Work *work = &launch->work;
    TileWalk walk = {.program = program,
                     .work = work,
                     .arrays = arrays,
                     .order =
                         walk_make(arena, program, launch, launch->cluster_required ? launch->cluster : 1),
                     .costs = {.loops = spine_depth(program), .stages = work->stages, .ii = work->ii},
                     .point = NEW(arena, int, program->grid.count),
                     .indices = NEW(arena, int, MAX_LOOPS),
                     .known = NEW(arena, Element, program->values.count),
                     .steps = NEW(arena, int64_t, 1)};
    for (int level = 0; level <= MAX_LOOP_DEPTH; level++)
        walk.costs.moving[level] = work->moving[level];
    for (int v = 0; v < program->values.count; v++)
        if (work->levels[v] != UNKNOWN_ON_HOST)
            VEC_PUSH(arena, &walk.values[work->levels[v]], v);
    return walk;
}

static bool make_plans(Diag *diag, const Program *program, const Launch *launch, const Array *arrays,
                       const Grid *grid, Workspace *workspace) {
    Arena *arena = diag->arena;
    int32_t *sizes = NEW(arena, int32_t, program->sizes.count);
    for (int s = 0; s < program->sizes.count; s++)
        sizes[s] = program->sizes.at[s].value.i;
    Deal deal = {(uint32_t)grid->work_tiles, (uint32_t)grid->resident, (uint32_t)grid->cluster,
                 launch->work.devices,       program->sizes.count,     sizes};
    if (!can_deal(&deal))
        return diag_fail(
            diag, STATUS_BAD_INPUT,
            "a plan has at most %d work tiles and %d queues, and this would have %d and %" PRId64,
            MOST_PLANNED_TILES, MOST_QUEUES, grid->work_tiles, (int64_t)deal.blocks * deal.devices);
    TileWalk walk = new_tile_walk(arena, program, launch, arrays);
    uint32_t *words = NEW(arena, uint32_t, plan_words(&deal) * deal.devices);
    Balance balance =
        deal_tiles(&deal, weigh_work_tile, &walk, NEW(arena, uint64_t, scratch_words(&deal)), words);
    *workspace = (Workspace){.size = sizeof *words * plan_words(&deal),
                             .words = words,
                             .work_tiles = grid->work_tiles,
                             .dropped = (int)balance.dropped,
                             .queues = grid->resident * deal.devices,
                             .makespan = balance.makespan,
                             .bound = balance.bound};
    return *walk.steps <= MAX_STEPS ||
           diag_fail(diag, STATUS_BAD_INPUT,
                     "counting the trips for a plan takes more than %" PRId64 " steps", MAX_STEPS);
}

bool workspace_zeros(Diag *diag, const Program *program, const Launch *launch, size_t *size) {
    *size = launch_takes_zeros(launch) ? COUNTER_BYTES : 0;
    int64_t records = launch->record_bytes ? count_work_tiles(diag, program) : 0;
    if (launch->most_blocks)
        records = min_of(records * launch->runs * launch->cluster, launch->most_blocks);
    if (launch->record_bytes)
        *size = WORKSPACE_HEAD_WORDS * sizeof(uint32_t) + (size_t)records * (size_t)launch->record_bytes;
    return records >= 0;
}

bool workspace_make(Diag *diag, const Program *program, const Launch *launch, const Array *arrays,
                    int sm_count, Workspace *workspace) {
    const Work *work = &launch->work;
    *workspace = (Workspace){0};
    if (program->chain) {
        Queues queues;
        if (!chain_deal(diag, program, program->chain->each ? 0 : sm_count, &queues))
            return false;
        *workspace = (Workspace){.size = queues.measure.workspace_bytes,
                                 .undefined = queues.measure.scratch_bytes,
                                 .words = queues.workspace};
        return true;
    }
    if (!workspace_zeros(diag, program, launch, &workspace->size))
        return false;
    workspace->words = NEW(diag->arena, uint32_t, workspace->size / sizeof(uint32_t));
    Grid grid;
    return work->tiles != TILES_PLANNED || (launch_grid(diag, program, launch, sm_count, true, &grid) &&
                                            make_plans(diag, program, launch, arrays, &grid, workspace));
}

bool workspace_place(Diag *diag, Driver *driver, const Workspace *workspace, int device,
                     DeviceAddress *address) {
    const char *content = (const char *)workspace->words + (size_t)device * workspace->size;
    size_t skipped = workspace->undefined;
    *address = 0;
    return !workspace->size ||
           (driver->allocate(driver, diag, "the workspace", workspace->size, address) &&
            driver->upload(driver, diag, *address + skipped, content + skipped, workspace->size - skipped));
}

void workspace_report(Text *out, const Work *work, const Workspace *workspace) {
    if (work->tiles == TILES_PLANNED)
        text_printf(
            out,
            "work tiles: %d planned in %d queues, %d dropped; the longest is predicted to take %" PRIu64
            " cycles, and the bound is %" PRIu64 "\n",
            workspace->work_tiles - workspace->dropped, workspace->queues, workspace->dropped,
            workspace->makespan, workspace->bound);
    if (work->tiles != TILES_STEAL)
        return;
    text_printf(out, "work tiles: stolen by %s, under the policy ",
                work->cancels ? "cluster launch control" : "a counter");
    if (work->policy || work->most_steals == GREEDY)
        text_printf(out, "%s\n", work->policy ? work->policy->path : "greedy");
    else
        text_printf(out, "at-most-%d\n", work->most_steals);
}
