#include "commands/space.h"

#include "base/hash.h"
#include "front/read.h"
#include "runtime/array.h"
#include "target/target.h"

#include <math.h>
#include <string.h>

// With more points than this, automatic values are taken further apart.
enum { FEW_POINTS = 128 };

typedef struct Probe {
    Arena *arena;
    const Job *job;
    const char **defines; // with room for one more
    int count;
} Probe;

// The job's kernel with another value of one param. False if it has no meaning then.
static bool read_with(const Probe *probe, Arena *arena, const Argument *param, int value, Program *other) {
    const Job *job = probe->job;
    Diag ignored = {.arena = arena};
    probe->defines[probe->count] = arena_printf(arena, "%s=%d", param->name, value);
    return program_read(arena, &ignored, job->root, probe->defines, probe->count + 1, other) &&
           (!job->step || chain_bind(arena, &ignored, job->within, job->step, other));
}

static bool is_defined(const Probe *probe, const char *name) {
    size_t length = strlen(name);
    for (int i = 0; i < probe->count; i++)
        if (!strncmp(probe->defines[i], name, length) && probe->defines[i][length] == '=')
            return true;
    return false;
}

// Hashes of what a param can change.
typedef struct Traits {
    uint64_t shapes, tiles, bounds, mma_rows, tile_rows;
} Traits;

static Traits traits_of(Arena *arena, const Program *program) {
    Traits traits = {0};
    uint64_t *hashes = NEW(arena, uint64_t, program->values.count);
    for (int i = 0; i < program->values.count; i++) {
        const Value *value = &program->values.at[i];
        uint64_t hash = hash_number(hash_number(HASH_START, value->opcode), (uint32_t)value->constant.i);
        for (int k = 0; k < COUNT_OF(value->args); k++)
            hash = hash_number(hash, value->args[k] < 0 ? 0 : hashes[value->args[k]]);
        hashes[i] = hash;
        if (value->opcode == IR_MMA)
            traits.mma_rows = hash_number(traits.mma_rows, (uint64_t)value->rows);
    }
    VEC_EACH (tensor, &program->tensors) {
        for (int dim = 0; dim < tensor->rank; dim++)
            traits.shapes = hash_number(traits.shapes, hashes[tensor->shape[dim]]);
        traits.tile_rows = hash_number(traits.tile_rows, (uint64_t)tensor->tile_rows);
        traits.tiles =
            hash_number(hash_number(traits.tiles, (uint64_t)tensor->tile_rows), (uint64_t)tensor->tile_cols);
    }
    VEC_EACH (index, &program->grid)
        traits.bounds = hash_number(traits.bounds, hashes[index->extent]);
    VEC_EACH (loop, &program->loops)
        traits.bounds = hash_number(hash_number(traits.bounds, hashes[loop->from]), hashes[loop->to]);
    return traits;
}

// The last two are of a kernel with no MMA.
typedef enum Side { SIDE_NONE, SIDE_MMA_ROWS, SIDE_MMA_OTHER, SIDE_ROWS, SIDE_COLUMNS } Side;

// A tile size is a param that changes a tile and how many steps cover the data, but no tensor's shape.
static Side side_of(const Probe *probe, const Argument *param, Traits given) {
    if (param->value.i < (given.mma_rows ? 2 : 1) || param->value.i > MAX_TILE_ELEMENTS ||
        is_defined(probe, param->name))
        return SIDE_NONE;
    const int trials[] = {param->value.i * 2, param->value.i / 2};
    for (int i = 0; i < COUNT_OF(trials); i++) {
        Arena *arena = arena_child(probe->arena);
        Program other;
        bool read = read_with(probe, arena, param, trials[i], &other);
        Traits traits = read ? traits_of(arena, &other) : given;
        arena_free(arena);
        if (traits.shapes != given.shapes || traits.tiles == given.tiles || traits.bounds == given.bounds)
            continue;
        if (!given.mma_rows)
            return traits.tile_rows != given.tile_rows ? SIDE_ROWS : SIDE_COLUMNS;
        return traits.mma_rows != given.mma_rows ? SIDE_MMA_ROWS : SIDE_MMA_OTHER;
    }
    return SIDE_NONE;
}

// Infinity if the file has no meaning with that value.
static double work_tiles_with(const Probe *probe, const Argument *param, int value) {
    Program other;
    if (!read_with(probe, probe->arena, param, value, &other))
        return INFINITY;
    return count_work_tiles(&(Diag){.arena = probe->arena}, &other);
}

// Heights under a sub-tile's: the least that holds all the rows, and those that leave no work tile without an
// SM.
static void add_few_rows(const Probe *probe, const Argument *param, Ints *values) {
    double own = work_tiles_with(probe, param, param->value.i);
    for (int rows = COL_BLOCK; rows < FRAGMENT_ROWS; rows *= 2) {
        double tiles = work_tiles_with(probe, param, rows);
        if (tiles <= own || tiles <= probe->job->target.sms)
            ints_add(probe->arena, values, rows);
        if (tiles <= own)
            return;
    }
}

typedef enum Spread { SPREAD_FINE, SPREAD_COARSE, SPREAD_NEAR } Spread;

// The file's own value comes first, and so wins a tie.
static Ints sensible_values(Arena *arena, Side side, int own, Spread spread) {
    Ints values = {0};
    ints_add(arena, &values, own);
    int step = side == SIDE_MMA_ROWS || spread == SPREAD_COARSE ? FRAGMENT_ROWS : 16;
    if (spread == SPREAD_NEAR) {
        ints_add(arena, &values, own / 2);
        ints_add(arena, &values, own * 2);
        return values;
    }
    if (side == SIDE_ROWS || side == SIDE_COLUMNS) {
        static const int EXTENTS[][6] = {{1, 4, 8, 64, 128, 256}, {64, 256, 1024, 2048, 4096, 16384}};
        for (int i = 0; i < COUNT_OF(EXTENTS[0]); i++)
            ints_add(arena, &values, EXTENTS[side == SIDE_COLUMNS][i]);
        return values;
    }
    if (side == SIDE_MMA_OTHER)
        ints_add(arena, &values, 32);
    for (int value = step < 32 ? 32 : step; value <= MAX_BOX; value += step)
        ints_add(arena, &values, value);
    return values;
}

static double count_points(const Space *space) {
    double points = 1;
    for (int param = 0; param < space->params; param++)
        points *= space->values[param].count;
    return points;
}

static void choose_values(const Probe *probe, const Program *program, Space *space) {
    Side *sides = NEW(probe->arena, Side, space->params);
    Traits given = traits_of(probe->arena, program);
    for (int param = 0; param < space->params; param++) {
        sides[param] = side_of(probe, &program->params.at[param], given);
        space->searched[param] = sides[param] != SIDE_NONE;
    }
    for (Spread spread = SPREAD_FINE;
         spread == SPREAD_FINE || (spread <= SPREAD_NEAR && count_points(space) > FEW_POINTS); spread++)
        for (int param = 0; param < space->params; param++)
            if (space->searched[param])
                space->values[param] =
                    sensible_values(probe->arena, sides[param], program->params.at[param].value.i, spread);
    for (int param = 0; param < space->params; param++)
        if (sides[param] == SIDE_MMA_ROWS)
            add_few_rows(probe, &program->params.at[param], &space->values[param]);
}

bool space_make(const Job *job, Space *space) {
    Arena *arena = job->arena;
    const Program *program = &job->program;
    const Strings *defines = &job->options.defines;
    Probe probe = {arena, job, NEW(arena, const char *, defines->count + 1), defines->count};
    for (int i = 0; i < defines->count; i++)
        probe.defines[i] = defines->at[i];
    const YamlNode *section = yaml_get(job->root, "tune");
    int params = program->params.count;
    *space = (Space){params, 1, NEW(arena, Ints, params), NEW(arena, bool, params), !program->tunings.count};
    VEC_EACH (tuning, &program->tunings) {
        space->searched[tuning->param] = !is_defined(&probe, program->params.at[tuning->param].name);
        Ints *values = &space->values[tuning->param];
        for (int i = 0;
             space->searched[tuning->param] && i < tuning->values.count && values->count <= MAX_POINTS; i++)
            ints_add(arena, values, tuning->values.at[i]);
    }
    for (int param = 0; param < params; param++)
        if (!space->searched[param])
            VEC_PUSH(arena, &space->values[param], program->params.at[param].value.i);
    if (space->automatic)
        choose_values(&probe, program, space);
    if (count_points(space) > MAX_POINTS)
        return diag_at(job->diag, section ? section->place : program->place,
                       "there are more than %d combinations of params to try; list fewer under 'tune', or "
                       "fix some with -D",
                       MAX_POINTS);
    space->points = (int)count_points(space);
    return true;
}

int *space_point(Arena *arena, const Space *space, int point) {
    int *values = NEW(arena, int, space->params);
    for (int param = space->params - 1; param >= 0; param--) {
        values[param] = space->values[param].at[point % space->values[param].count];
        point /= space->values[param].count;
    }
    return values;
}

int space_find(const Space *space, const int *values) {
    int point = 0;
    for (int param = 0; param < space->params; param++) {
        int index = ints_find(&space->values[param], values[param]);
        if (index < 0)
            return -1;
        point = point * space->values[param].count + index;
    }
    return point;
}
