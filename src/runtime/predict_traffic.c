// What a kernel moves through L2 and DRAM.
#include "graph/structure.h"
#include "runtime/predict_parts.h"
#include "runtime/walk.h"

// The bytes of one tensor that the accesses move.
typedef struct Moved {
    double loaded, stored;
    double most; // loaded by one loop
    int loops;   // that load it
} Moved;

static Moved moved_of(const Program *program, const Census *census, TensorId tensor) {
    double in_loop[MAX_LOOPS] = {0};
    Moved moved = {0};
    VEC_EACH (value, &program->values) {
        if (!value->access || value->access->tensor != tensor)
            continue;
        double bytes = bytes_moved(program, value) * runs_of(program, census, value);
        LoopId loop = region_loop(program, value->region);
        *(value->opcode == IR_LOAD ? &moved.loaded : &moved.stored) += bytes;
        if (loop == NONE || value->opcode != IR_LOAD || bytes <= 0)
            continue;
        moved.loops += in_loop[loop] <= 0;
        in_loop[loop] += bytes;
        moved.most = fmax(moved.most, in_loop[loop]);
    }
    return moved;
}

// L2 has two halves, and each keeps its own copy of a line.
static double usable_l2_bytes(const Target *target) {
    return target->l2_mib * 0x1p20 / 2;
}

static double dram_bytes_in_a_ms(const Target *target) {
    return target->dram_gb_per_s * 1e4 * target->dram_percent;
}

// A tensor of which only a part is touched, such as a pool of pages, counts for no more than its accesses.
// One that several loops load comes again for each, unless L2 holds what all resident blocks load of it and
// store meanwhile.
double dram_ms(Arena *arena, const Plan *plan, const Census *census, int resident) {
    const Program *program = program_source(plan->kernel->program);
    double l2_bytes = usable_l2_bytes(plan->kernel->target);
    double stored = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++)
        stored += moved_of(program, census, t).stored;
    double total = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++) {
        Moved moved = moved_of(program, census, t);
        double size = tensor_bytes(arena, program, t);
        double at_once = fmin((double)resident / census->work_tiles, 1);
        bool is_evicted = fmin(size, moved.most * at_once) + stored * at_once > l2_bytes;
        total += fmin(size * (is_evicted ? moved.loops : 1), moved.loaded);
        total += fmin(size, moved.stored);
    }
    return total / dram_bytes_in_a_ms(plan->kernel->target);
}

double l2_traffic(const Kernel *kernel, const Grid *grid) {
    return (double)(grid->cluster > 1 ? graph_traffic(&kernel->graph, kernel->target->l2_bandwidth)
                                      : unshared_traffic(kernel));
}

// Blocks that are at different trips share a load only through L2. If that cannot hold the loop's tensors,
// each of those loads is taken to come from DRAM.
double skewed_trip_cycles(Arena *arena, const Plan *plan, const Census *census, const Grid *grid) {
    const Program *program = program_source(plan->kernel->program);
    const Target *target = plan->kernel->target;
    double size = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++)
        if (is_loaded_in_loop(program, t))
            size += fmin(tensor_bytes(arena, program, t), moved_of(program, census, t).loaded);
    double trip_bytes = l2_traffic(plan->kernel, grid);
    bool is_shared = trip_bytes * census->total.trips > 2 * size;
    if (!is_shared || size <= usable_l2_bytes(target))
        return 0;
    return grid->resident * trip_bytes / dram_bytes_in_a_ms(target) * target->clock_mhz * 1e3;
}
