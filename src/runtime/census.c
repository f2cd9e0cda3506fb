#include "runtime/census.h"

#include "plan/work.h"
#include "runtime/data.h"
#include "runtime/reference.h"

#include <math.h>

enum { MAX_WORK_TILES = 1 << 24 };

typedef struct Counter {
    Census *census;
    int blocks;
    LoopId pipelined;
    int period; // the work tiles that are walked, after which their trips repeat
    int alike;  // so many times
    double trips[MAX_LOOPS];
} Counter;

static void add_trips(Trips *sum, int64_t trips, int times) {
    sum->entries += trips > 0 ? times : 0;
    sum->trips += (double)trips * times;
}

static void count_trips(void *context, int work_tile, LoopId loop, int64_t trips) {
    Counter *counter = context;
    counter->trips[loop] += (double)trips * counter->alike;
    if (loop != counter->pipelined)
        return;
    add_trips(&counter->census->total, trips, counter->alike);
    counter->census->longest = fmax(counter->census->longest, (double)trips);
    for (int i = 0; i < counter->alike && i < counter->blocks; i++) {
        int times = (counter->alike - i - 1) / counter->blocks + 1;
        int block = (work_tile + i * counter->period) % counter->blocks;
        add_trips(&counter->census->of_block[block], trips, times);
    }
}

// The work tiles of the grid's last indices, from the first that any trip count depends on.
static int period_of_trips(Arena *arena, const Program *program) {
    int period = 1;
    for (int index = first_varying_index(arena, program); index < program->grid.count; index++)
        period *= extent_of(arena, program, program->sizes.at, program->grid.at[index].extent);
    return period;
}

Array *census_load_scalars(Diag *diag, const Program *program, const char *const *paths, uint64_t seed) {
    Arena *arena = diag->arena;
    Program shrunk = *program;
    shrunk.tensors.at = NEW(arena, Tensor, program->tensors.count);
    const char **wanted = NEW(arena, const char *, program->tensors.count);
    VEC_EACH (value, &program->values) {
        if (value->opcode != IR_LOAD || value->tile || accessed_tensor(program, value)->scratch)
            continue;
        int tensor = value->access->tensor;
        shrunk.tensors.at[tensor] = program->tensors.at[tensor];
        wanted[tensor] = paths[tensor];
    }
    return data_load_part(arena, diag, &shrunk, wanted, seed, &(Ints){0});
}

static bool count_work(Diag *diag, const Program *program, const char *const *paths, uint64_t seed,
                       int blocks, Census *census) {
    *census = (Census){.work_tiles = count_work_tiles(diag, program)};
    if (census->work_tiles > MAX_WORK_TILES)
        return diag_fail(diag, STATUS_BAD_INPUT, "the grid has %d work tiles, and `bench` takes at most %d",
                         census->work_tiles, MAX_WORK_TILES);
    blocks = blocks == EACH_WORK_TILE && census->work_tiles > 0 ? census->work_tiles : blocks;
    census->of_block = NEW(diag->arena, Trips, blocks);
    int period = census->work_tiles > 0 ? period_of_trips(diag->arena, program) : 0;
    Counter counter = {census, blocks, program->pipelined, period, period ? census->work_tiles / period : 1,
                       {0}};
    Ints walked = {0};
    for (int work_tile = 0; counter.alike > 1 && work_tile < period; work_tile++)
        VEC_PUSH(diag->arena, &walked, work_tile);
    Array *arrays = census->work_tiles < 0 ? NULL : census_load_scalars(diag, program, paths, seed);
    if (!arrays ||
        !reference_count_trips(diag, program, arrays, walked.count ? &walked : NULL, count_trips, &counter))
        return false;
    const int *uses = count_value_uses(diag->arena, program);
    census->runs = NEW(diag->arena, double, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        LoopId loop = region_loop(program, value->region);
        if (uses[v])
            census->runs[v] = loop == NONE ? census->work_tiles : counter.trips[loop];
        double elements = census->runs[v] * value->rows * value->cols;
        census->elements += elements;
        if (value->opcode == IR_MMA)
            census->flops += 2 * elements * program->values.at[value->args[0]].cols;
    }
    return true;
}

bool census_take(Diag *diag, const Program *program, const char *const *paths, uint64_t seed, int blocks,
                 Census *census) {
    if (!count_work(diag, program_source(program), paths, seed, blocks, census))
        return false;
    if (!program->drops_trips)
        return true;
    Census made;
    if (!count_work(diag, program, paths, seed, blocks, &made))
        return false;
    census->total = made.total;
    census->longest = made.longest;
    census->of_block = made.of_block;
    return true;
}
