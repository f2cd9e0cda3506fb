// The busiest block's loops, as `bench` predicts them; what its work tiles do outside the innermost loop; and
// under both, the time that memory needs to deliver each tensor once.
#include "tune/estimate.h"

#include "graph/schedule.h"
#include "runtime/census.h"
#include "runtime/data.h"
#include "tune/grid.h"

#include <math.h>

static double bytes_moved(const Program *program, const Value *access) {
    return (double)access->rows * access->cols * type_bits(program->tensors.at[access->access->tensor].type) /
           8;
}

// Nothing overlaps outside the innermost loop, except that the loader fetches ahead.
static double cycles_of(const Program *program, const Target *target, const Value *value) {
    double elements = (double)value->rows * value->cols;
    switch (value->opcode) {
    case IR_LOAD:
    case IR_STORE:
    case IR_ADD_TO:
        return bytes_moved(program, value) / target->machine.bandwidth.at[target->l2_bandwidth].amount;
    case IR_MMA: {
        const Value *left = &program->values.at[value->args[0]];
        return 2 * elements * left->cols / target->mma_flops * type_bits(left->type) / 16 +
               target->mma_latency;
    }
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE: {
        const Value *operand = &program->values.at[value->args[0]];
        return (double)operand->rows * operand->cols / target->alu_rate;
    }
    case IR_APPLY: {
        bool special = function_has(value->function, SPECIAL);
        return elements / (special ? target->sfu_rate : target->fma_rate);
    }
    default:
        return 0;
    }
}

// How often what stands inside `level` loops runs. For the levels between the first and the last, that is
// taken to be as often as the innermost loop is entered.
static double passes_of(const Program *program, const Census *census, int level) {
    if (!level)
        return census->work_tiles;
    return level == program->loops.count ? census->total.trips : census->total.entries;
}

// Whether a work tile's loop starts while the one before it is finished: teams take alternate work tiles; or
// only narrow roles run the loop, and tensor memory holds each of its accumulators twice.
static bool overlaps_work_tiles(const Plan *plan) {
    const Kernel *kernel = plan->kernel;
    if (kernel->teams > 1)
        return true;
    VEC_EACH (role, &plan->roles)
        if (!role->single_warp && role->levels == kernel->program->loops.count)
            return false;
    VEC_EACH (allocation, &kernel->allocations)
        if (allocation->buffers.count && allocation->outer_buffer != NONE &&
            plan->rings.at[plan->ring_of_buffer[allocation->outer_buffer]].depth < 2)
            return false;
    return true;
}

static double outside_cycles(const Plan *plan, const Census *census, const Prediction *loop) {
    const Program *program = program_source(plan->kernel->program);
    double each = 0, rounds = ceil(loop->waves);
    VEC_EACH (value, &program->values) {
        int level = region_level(program, value->region);
        if (level < program->loops.count)
            each += cycles_of(program, plan->kernel->target, value) * passes_of(program, census, level) /
                    census->work_tiles;
    }
    // The last one has no loop to hide under.
    double hidden = overlaps_work_tiles(plan) ? fmin(each, loop->cycles / rounds) * (rounds - 1) : 0;
    return plan->kernel->target->load_latency + each * rounds - hidden;
}

// A tensor of which only a part is touched, such as a pool of pages, counts for no more than its accesses.
static double dram_bytes(Arena *arena, const Program *program, const Census *census) {
    double *moved = NEW(arena, double, program->tensors.count), total = 0;
    VEC_EACH (value, &program->values)
        if (value->access)
            moved[value->access->tensor] += bytes_moved(program, value) *
                                            passes_of(program, census, region_level(program, value->region));
    for (int i = 0; i < program->tensors.count; i++) {
        const Tensor *tensor = &program->tensors.at[i];
        double bytes = type_bits(tensor->type) / 8.0;
        for (int dim = 0; dim < tensor->rank; dim++)
            bytes *= extent_of(arena, program, program->sizes.at, tensor->shape[dim]);
        total += fmin(bytes, moved[i]);
    }
    return total;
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
    const Program *program = program_source(plan->kernel->program);
    const RunOptions *run = &options->run;
    Speed speed;
    Census census;
    describe_schedule(diag->arena, plan, figures);
    if (!bench_predict(diag, plan, options, &speed) ||
        !census_take(diag, program, data_paths(diag, program, "--in", run->inputs), run->seed, 1, &census) ||
        !grid_figures(diag, program, &plan->launch, speed.prediction.sms, figures))
        return false;
    const Prediction *loop = &speed.prediction;
    figures->work_tiles = speed.work_tiles;
    figures->waves = loop->waves;
    figures->flops = speed.flops;
    figures->loop_ms = loop->milliseconds;
    figures->outside_ms = outside_cycles(plan, &census, loop) / loop->clock_mhz / 1e3;
    figures->dram_ms = dram_bytes(diag->arena, program, &census) / plan->kernel->target->dram_gb_per_s / 1e6;
    figures->predicted_ms = fmax(figures->loop_ms + figures->outside_ms, figures->dram_ms);
    return true;
}
