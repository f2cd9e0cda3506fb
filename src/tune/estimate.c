#include "tune/estimate.h"

#include "graph/schedule.h"
#include "runtime/grid.h"

#include <math.h>

// It is STATUS_NO if the kernel was scheduled for clusters that these sizes do not allow.
static bool grid_figures(Diag *diag, const Program *program, const Launch *launch, int sms,
                         Figures *figures) {
    Grid grid;
    figures->cluster = launch->cluster;
    figures->threads = launch->threads;
    figures->shared_bytes = launch->shared_bytes;
    if (!launch_grid(diag, program, launch, sms, true, &grid))
        return false;
    if (grid.cluster < launch->cluster)
        return diag_fail(diag, STATUS_NO,
                         "at these sizes the work tiles along '%s' make no whole clusters of %d",
                         program->grid.at[launch->cluster_index].name, launch->cluster);
    figures->blocks = grid.blocks;
    return true;
}

static void describe_schedule(Arena *arena, const Plan *plan, Figures *figures) {
    const Graph *graph = &plan->kernel->graph;
    int groups = schedule_groups(graph, plan->schedule);
    figures->ii = (double)plan->schedule->ii;
    figures->stages = plan->schedule->stages;
    figures->groups = groups * plan->kernel->teams;
    for (int group = 0; group < groups; group++)
        figures->scheduled_registers =
            fmax(figures->scheduled_registers,
                 (double)schedule_register_peak(arena, graph, plan->schedule, group));
}

bool estimate(Diag *diag, const Plan *plan, const BenchOptions *options, Figures *figures) {
    Speed speed;
    const Prediction *prediction = &speed.prediction;
    describe_schedule(diag->arena, plan, figures);
    if (!bench_predict(diag, plan, options, &speed) ||
        !grid_figures(diag, speed.program, &plan->launch, prediction->sms, figures))
        return false;
    figures->work_tiles = speed.work_tiles;
    figures->waves = prediction->waves;
    figures->flops = speed.flops;
    figures->loop_ms = prediction->loop_cycles / prediction->clock_mhz / 1e3;
    figures->outside_ms = prediction->outside_cycles / prediction->clock_mhz / 1e3;
    figures->dram_ms = prediction->dram_ms;
    figures->predicted_ms = prediction->milliseconds;
    return true;
}
