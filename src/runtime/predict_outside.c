// The cycles of a work tile outside its pipelined loop: other regions and loops, and the joining of its runs.
#include "base/integer.h"
#include "runtime/predict_parts.h"
#include "runtime/unaligned.h"

// For each element. Only a matrix has enough of them to matter, and it is divided by anything smaller with a
// product.
static int instructions_of(const Program *program, const Value *value) {
    bool takes_reciprocal = value->function == FN_DIV && !is_matrix(program_value(program, value->args[1]));
    if (!is_matrix(value) || takes_reciprocal)
        return 1;
    const FunctionInfo *function = function_info(value->function);
    return (int)max_of(function->cost.fma + function->cost.alu + function->cost.sfu, 1);
}

// Nothing overlaps outside the pipelined loop, except that the loader fetches ahead.
static double cycles_of(const Program *program, const Target *target, const Value *value) {
    if (value->access) {
        bool is_shared = program->joiner == JOINER_CLUSTER && accessed_tensor(program, value)->scratch;
        int channel = is_shared ? target->shared_bandwidth : target->l2_bandwidth;
        return bytes_moved(program, value) / target->machine.bandwidth.at[channel].amount;
    }
    double elements = (double)value->rows * value->cols;
    switch (value->opcode) {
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
        double special = function_has(value->function, SPECIAL) ? 1.0 / target->sfu_rate : 0;
        return elements * fmax((double)instructions_of(program, value) / target->fma_rate, special);
    }
    default:
        return 0;
    }
}

// Whether a work tile's loop starts while the one before it is finished: teams take alternate work tiles; or
// only single-warp roles run the loop, and tensor memory holds each of its accumulators twice.
static bool overlaps_work_tiles(const Plan *plan) {
    const Kernel *kernel = plan->kernel;
    if (kernel->teams > 1)
        return true;
    if (!plan->roles.count) // nothing is planned yet
        return kernel->has_issuer;
    VEC_EACH (role, &plan->roles)
        if (!role->single_warp && role->enters[kernel->loop])
            return false;
    VEC_EACH (allocation, &kernel->allocations)
        if (allocation->buffers.count && allocation->outer_buffer != NONE &&
            plan->rings.at[plan->ring_of_buffer[allocation->outer_buffer]].depth < 2)
            return false;
    return true;
}

// Threads load the parts, as many at a time as the loop is unrolled by. However small a part is, each step of
// its merge takes an instruction.
static double join_cycles(const Program *program, const Target *target, LoopId loop, int parts) {
    bool in_cluster = program->joiner == JOINER_CLUSTER;
    int rate = in_cluster ? target->peer_load_rate : target->sm_load_rate;
    double each = 0;
    VEC_EACH (value, &program->values) {
        if (region_loop(program, value->region) != loop || !value_has(value, READS_MEMORY | COMPUTES))
            continue;
        each += fmax(value->access ? bytes_moved(program, value) / rate : cycles_of(program, target, value),
                     target->alu_latency);
    }
    int64_t batches = ceil_div(parts, joining_unroll_factor(program, loop));
    return parts * each + (double)batches * (in_cluster ? target->peer_latency : target->load_latency);
}

// Of all the loops that follow an arrival, each of which joins a slice of the columns.
static double passes_cycles(const Program *program, const Target *target, const Value *arrival, int parts) {
    RegionId end = program->regions.count - 1;
    for (const Value *later = arrival + 1; later < program->values.at + program->values.count; later++)
        if (later->opcode == IR_ARRIVE)
            end = (RegionId)min_of(end, later->region);
    double cycles = 0;
    for (LoopId loop = 0; loop < program->loops.count; loop++) {
        const Loop *joining = loop_at(program, loop);
        if (joining->joins && joining->before >= arrival->region && joining->before < end)
            cycles += join_cycles(program, target, loop, parts);
    }
    return cycles;
}

// In each round every run waits for its arrival. Runs that meet then all join, and else only the last of a
// bunch.
static double joining_cycles(const Program *program, const Target *target, const Prediction *loop) {
    double cycles = 0;
    int runs_in_part = 1;
    int arrival = program->joiner == JOINER_CLUSTER ? target->load_latency + target->peer_latency
                                                    : target->counter_latency;
    VEC_EACH (value, &program->values) {
        if (value->opcode != IR_ARRIVE)
            continue;
        int bunch = runs_meet(program) ? 1 : value->position;
        int parts = (int)ceil_div(value->position, runs_in_part);
        cycles += ceil(loop->waves) * arrival;
        cycles += ceil(loop->waves / bunch) * passes_cycles(program, target, value, parts);
        runs_in_part = bunch;
    }
    return cycles;
}

// A later run stores its values and signals, and the first then joins them.
static double streamed_joining_cycles(const Program *program, const Target *target, const TripShare *share) {
    double cycles = 0;
    VEC_EACH (value, &program->values) {
        if (value->opcode == IR_STORE && accessed_tensor(program, value)->scratch)
            cycles += cycles_of(program, target, value);
        if (value->opcode == IR_ARRIVE)
            cycles += target->counter_latency + passes_cycles(program, target, value, share->runs - 1);
    }
    return share->runs > 1 ? cycles : 0;
}

double with_unaligned(const Kernel *kernel, const char *index, double cycles) {
    Unaligned unaligned = unaligned_cycles(kernel, index);
    return fmax(cycles + unaligned.storing, unaligned.fetching);
}

// The kernel's own figure for a trip of a loop of its source; or 0.
static double sequential_cycles(const Kernel *kernel, const Loop *loop) {
    VEC_EACH (timed, &kernel->sequential_loops)
        if (timed->index == loop->index)
            return with_unaligned(kernel, loop->index, (double)timed->cycles);
    return 0;
}

// The mean over the work tiles, for a region outside the pipelined loop. The arithmetic of another innermost
// loop runs beside its transfers.
static double region_cycles(const Kernel *kernel, const Census *census, RegionId region) {
    const Program *program = program_source(kernel->program);
    double moving = 0, computing = 0, runs = 0;
    VEC_EACH (value, &program->values) {
        bool is_seldom_made =
            runs_stream(program) && value->access && accessed_tensor(program, value)->scratch;
        if (value->region != region || !runs_of(program, census, value) || is_seldom_made)
            continue;
        runs = runs_of(program, census, value);
        *(value->access ? &moving : &computing) += cycles_of(program, kernel->target, value);
    }
    LoopId loop = region_loop(program, region);
    double trip = loop == NONE ? 0 : sequential_cycles(kernel, loop_at(program, loop));
    return (trip ? overlapped(moving, trip, L2_SHARPNESS) : moving + computing) * runs / census->work_tiles;
}

// Of a work tile: a reduction down the columns passes through the lanes, and unless a warp has it all,
// through shared memory and the lanes again. Outside a loop nothing hides that. The optimiser moves some
// there.
static double crossing_cycles(const Program *program, const Target *target) {
    enum { SHUFFLES = 3 };
    double lanes = SHUFFLES * (target->shuffle_latency + target->alu_latency);
    double warps = 2 * target->shared_latency + target->barrier_arrive + target->barrier_wait;
    double cycles = 0;
    VEC_EACH (value, &program->values) {
        if (region_loop(program, value->region) != NONE)
            continue;
        cycles += value->opcode == IR_WARP_REDUCE ? lanes : 0;
        cycles += value->opcode == IR_COL_REDUCE ? 2 * lanes + warps : 0;
    }
    return cycles;
}

// Of a work tile's runs, one makes the trips of the loops after those that they share.
static bool is_left_to_one_run(const Program *program, RegionId region) {
    VEC_EACH (loop, &program->loops)
        if (loop->shared && loop->last >= region)
            return false;
    return grid_has_runs(program) && region_loop(program, region) != NONE;
}

void predict_outside(const Plan *plan, const Census *census, const TripShare *share, Prediction *prediction) {
    const Program *program = program_source(plan->kernel->program);
    const Target *target = plan->kernel->target;
    Unaligned unaligned = unaligned_cycles(plan->kernel, NULL);
    double each = crossing_cycles(plan->kernel->program, target) + unaligned.fetching + unaligned.storing;
    double rounds = share ? share->work_tiles : ceil(prediction->waves);
    double unshared = 0; // more for the busiest SM, which has whole ones of those
    for (RegionId region = 0; region < program->regions.count; region++) {
        LoopId around = region_loop(program, region);
        if (region == pipelined_body(program) || (around != NONE && loop_at(program, around)->joins))
            continue;
        double mean = region_cycles(plan->kernel, census, region);
        each += mean;
        if (is_left_to_one_run(program, region))
            unshared += mean * (ceil(rounds / program->runs) * program->runs - rounds);
    }
    // The last one has no loop to hide under.
    double hidden =
        overlaps_work_tiles(plan) ? fmin(each, prediction->loop_cycles / rounds) * (rounds - 1) : 0;
    double starts = program->joiner == JOINER_CLUSTER ? rounds : 1; // of a block, whose first loads are late
    double joining =
        share ? share->search_cycles + streamed_joining_cycles(plan->kernel->program, target, share)
              : joining_cycles(plan->kernel->program, target, prediction);
    prediction->outside_cycles = starts * target->load_latency + each * rounds + unshared - hidden + joining;
    prediction->exposed_cycles = target->load_latency + joining / (share ? 1 : rounds);
}
