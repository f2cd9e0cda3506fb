#include "runtime/shares.h"

#include "base/integer.h"

#include <math.h>

// Cycles of paged attention in the replay: for the divisions and shuffles, and for each work tile that a lane
// looks at.
enum { START_CYCLES = 800, LOOK_CYCLES = 105 };

static TripShare share_of_equal_loops(const Launch *launch, const Census *census, const Grid *grid) {
    int work_tiles = grid->work_tiles / launch->runs;
    int waves = work_tiles / grid->resident;
    int rest = work_tiles % grid->resident;
    double trips = census->total.trips / census->work_tiles;
    TripShare share = {.whole_trips = waves * trips, .work_tiles = waves, .runs = 1};
    if (!rest)
        return share;
    share.is_skewed = (int64_t)rest * launch->runs > grid->resident;
    share.trips = ceil(share.is_skewed ? trips * rest / grid->resident : trips / launch->runs);
    share.work_tiles += 1 + share.is_skewed;
    share.runs = (int)ceil(trips / fmax(share.trips, 1)) + share.is_skewed;
    return share;
}

// One block may have only trips of the longest loop, and another many short ones. This has the costs of both.
static TripShare share_of_ragged_loops(const Plan *plan, const Census *census, const Grid *grid) {
    const Launch *launch = &plan->launch;
    double overhead = streamed_overhead(plan->kernel, plan->schedule);
    double total = census->total.trips + overhead * census->work_tiles;
    double size = ceil(fmax(total / grid->resident, (census->longest + overhead) / launch->runs));
    int64_t looks = ceil_div(census->work_tiles / grid->cluster, WARP_THREADS);
    return (TripShare){.trips = size,
                       .work_tiles = 1 + census->work_tiles * size / total,
                       .runs = (int)ceil(census->longest / size) + 1,
                       .is_skewed = true,
                       .search_cycles = plan->kernel->target->load_latency + LOOK_CYCLES * (double)looks};
}

TripShare busiest_share(const Plan *plan, const Census *census, const Grid *grid) {
    const Kernel *kernel = plan->kernel;
    TripShare share = trips_vary(kernel->arena, program_meaning(kernel->program))
                          ? share_of_ragged_loops(plan, census, grid)
                          : share_of_equal_loops(&plan->launch, census, grid);
    share.search_cycles += START_CYCLES;
    return share;
}
