#include "runtime/census.h"

#include "runtime/data.h"
#include "runtime/reference.h"

enum { MAX_WORK_TILES = 1 << 24 };

typedef struct Counter {
    Census *census;
    int blocks, innermost;
    double passes[MAX_LOOPS + 1]; // through what stands inside so many loops
} Counter;

static void add_trips(Trips *sum, int64_t trips) {
    sum->entries += trips > 0;
    sum->trips += (double)trips;
}

static void count_trips(void *context, int work_tile, int level, int64_t trips) {
    Counter *counter = context;
    counter->passes[level + 1] += (double)trips;
    if (level != counter->innermost)
        return;
    add_trips(&counter->census->total, trips);
    add_trips(&counter->census->of_block[work_tile % counter->blocks], trips);
}

Array *census_load_scalars(Diag *diag, const Program *program, const char *const *paths, uint64_t seed) {
    Arena *arena = diag->arena;
    Program shrunk = *program;
    shrunk.tensors.at = NEW(arena, Tensor, program->tensors.count);
    const char **wanted = NEW(arena, const char *, program->tensors.count);
    VEC_EACH (value, &program->values) {
        if (value->opcode != IR_LOAD || value->tile)
            continue;
        int tensor = value->access->tensor;
        shrunk.tensors.at[tensor] = program->tensors.at[tensor];
        wanted[tensor] = paths[tensor];
    }
    return data_load_part(arena, diag, &shrunk, wanted, seed, &(Ints){0});
}

bool census_take(Diag *diag, const Program *program, const char *const *paths, uint64_t seed, int blocks,
                 Census *census) {
    *census = (Census){.work_tiles = count_work_tiles(diag, program)};
    if (census->work_tiles > MAX_WORK_TILES)
        return diag_fail(diag, STATUS_BAD_INPUT, "the grid has %d work tiles, and `bench` takes at most %d",
                         census->work_tiles, MAX_WORK_TILES);
    blocks = blocks == EACH_WORK_TILE && census->work_tiles > 0 ? census->work_tiles : blocks;
    census->of_block = NEW(diag->arena, Trips, blocks);
    Counter counter = {census, blocks, program->loops.count - 1, {census->work_tiles}};
    Array *arrays = census->work_tiles < 0 ? NULL : census_load_scalars(diag, program, paths, seed);
    if (!arrays || !reference_count_trips(diag, program, arrays, count_trips, &counter))
        return false;
    VEC_EACH (value, &program->values) {
        double elements = counter.passes[region_level(program, value->region)] * value->rows * value->cols;
        census->elements += elements;
        if (value->opcode == IR_MMA)
            census->flops += 2 * elements * program->values.at[value->args[0]].cols;
    }
    return true;
}
