#include "runtime/grid.h"

#include "base/integer.h"
#include "runtime/array.h"

// L2 holds up lone blocks only if all SMs are busy.
static bool padding_pays(const Launch *launch, int tiles, int64_t padded, int sm_count) {
    int64_t waves = ceil_div(padded, (int64_t)(sm_count / launch->cluster) * launch->cluster);
    return tiles >= sm_count && 100 * waves < launch->lone_percent * ceil_div(tiles, sm_count);
}

static bool form_clusters(Diag *diag, const Program *program, const Launch *launch, int sm_count,
                          Grid *grid) {
    int extent =
        extent_of(diag->arena, program, program->sizes.at, program->grid.at[launch->cluster_index].extent);
    int64_t rounded = grid->work_tiles / extent * round_up(extent, launch->cluster);
    bool shares = launch->even_size == NONE || program->sizes.at[launch->even_size].value.i % 2 == 0;
    bool pays = shares && sm_count >= launch->cluster &&
                (rounded == grid->work_tiles || padding_pays(launch, grid->work_tiles, rounded, sm_count));
    if (!launch->cluster_required && !pays)
        return true;
    grid->cluster = launch->cluster;
    grid->work_tiles = (int)rounded;
    return rounded <= INT32_MAX ||
           diag_fail(diag, STATUS_BAD_INPUT, "in whole clusters the grid has more than %d work tiles",
                     INT32_MAX);
}

static int count_blocks(const Work *work, const Grid *grid, bool has_workspace) {
    if (work->tiles != TILES_STEAL || !(work->cancels || has_workspace))
        return grid->resident;
    if (work->cancels || work->policy)
        return grid->work_tiles;
    if (work->most_steals == GREEDY)
        return grid->resident;
    int64_t clusters = ceil_div(grid->work_tiles / grid->cluster, (int64_t)work->most_steals + 1);
    return (int)min_of(clusters * grid->cluster + grid->resident, grid->work_tiles);
}

static bool keep_runs_together(Diag *diag, const Launch *launch, int sm_count, Grid *grid) {
    grid->resident -= grid->resident % launch->runs;
    grid->blocks = grid->resident;
    if (launch->joiner == JOINER_CLUSTER) {
        grid->cluster = launch->runs;
        grid->resident = (int)max_of(grid->resident, launch->runs);
        grid->blocks = grid->work_tiles;
    }
    return grid->blocks || diag_fail(diag, STATUS_BAD_INPUT,
                                     "with --join=all the %d runs need an SM each, and the launch has %d",
                                     launch->runs, sm_count);
}

bool launch_grid(Diag *diag, const Program *program, const Launch *launch, int sm_count, bool has_workspace,
                 Grid *grid) {
    *grid = (Grid){.work_tiles = count_work_tiles(diag, program), .cluster = 1};
    if (launch->runs && grid->work_tiles > INT32_MAX / launch->runs)
        return diag_fail(diag, STATUS_BAD_INPUT, "the grid has more than %d runs", INT32_MAX);
    if (launch->runs && grid->work_tiles > 0)
        grid->work_tiles *= launch->runs;
    if (grid->work_tiles <= 0)
        return grid->work_tiles == 0;
    if (launch->cluster > 1 && !form_clusters(diag, program, launch, sm_count, grid))
        return false;
    int64_t places =
        min_of((int64_t)sm_count * launch->sm_blocks, launch->most_blocks ? launch->most_blocks : INT32_MAX);
    grid->resident = (int)max_of(1, min_of(grid->work_tiles, places) / grid->cluster) * grid->cluster;
    grid->blocks = count_blocks(&launch->work, grid, has_workspace);
    bool meet = launch->runs && joiner_meets(launch->joiner);
    return !meet || keep_runs_together(diag, launch, sm_count, grid);
}
