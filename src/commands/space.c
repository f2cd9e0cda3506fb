#include "commands/space.h"

#include "base/hash.h"
#include "front/read.h"
#include "runtime/array.h"
#include "target/target.h"

#include <string.h>

// With more points than this, automatic values are taken further apart.
enum { FEW_POINTS = 128 };

typedef struct Kernels {
    Arena *arena;
    const YamlNode *root;
    const char **defines; // with room for one more
    int count;
} Kernels;

static bool is_defined(const Kernels *kernels, const char *name) {
    size_t length = strlen(name);
    for (int i = 0; i < kernels->count; i++)
        if (!strncmp(kernels->defines[i], name, length) && kernels->defines[i][length] == '=')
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
typedef enum Part { PART_NONE, PART_MMA_ROWS, PART_OTHER_SIDE, PART_ROWS, PART_COLUMNS } Part;

// A tile size is a param that changes a tile and how many steps cover the data, but no tensor's shape.
static Part part_of(const Kernels *kernels, const Argument *param, Traits given) {
    if (param->value.i < (given.mma_rows ? 2 : 1) || param->value.i > MAX_TILE_EXTENT ||
        is_defined(kernels, param->name))
        return PART_NONE;
    const int trials[] = {param->value.i * 2, param->value.i / 2};
    for (int i = 0; i < COUNT_OF(trials); i++) {
        Arena *arena = arena_child(kernels->arena);
        Program other;
        kernels->defines[kernels->count] = arena_printf(arena, "%s=%d", param->name, trials[i]);
        bool read = program_read(arena, &(Diag){.arena = arena}, kernels->root, kernels->defines,
                                 kernels->count + 1, &other);
        Traits traits = read ? traits_of(arena, &other) : given;
        arena_free(arena);
        if (traits.shapes != given.shapes || traits.tiles == given.tiles || traits.bounds == given.bounds)
            continue;
        if (!given.mma_rows)
            return traits.tile_rows != given.tile_rows ? PART_ROWS : PART_COLUMNS;
        return traits.mma_rows != given.mma_rows ? PART_MMA_ROWS : PART_OTHER_SIDE;
    }
    return PART_NONE;
}

// Whether a smaller value needs no more work tiles, as when a few rows are all there are.
static bool covers_with(const Kernels *kernels, const Program *program, const Argument *param, int value) {
    Diag ignored = {.arena = kernels->arena};
    Program other;
    kernels->defines[kernels->count] = arena_printf(kernels->arena, "%s=%d", param->name, value);
    return program_read(kernels->arena, &ignored, kernels->root, kernels->defines, kernels->count + 1,
                        &other) &&
           count_work_tiles(&ignored, &other) <= count_work_tiles(&ignored, program);
}

// The least height of an MMA's tile that holds all its rows, if that is less than a sub-tile; else 0.
static int few_rows(const Kernels *kernels, const Program *program, const Argument *param) {
    for (int rows = COL_BLOCK; rows < FRAGMENT_ROWS; rows *= 2)
        if (covers_with(kernels, program, param, rows))
            return rows;
    return 0;
}

typedef enum Spread { SPREAD_FINE, SPREAD_COARSE, SPREAD_NEAR } Spread;

// The file's own value comes first, and so wins a tie.
static Ints sensible_values(Arena *arena, Part part, int own, Spread spread) {
    Ints values = {0};
    ints_add(arena, &values, own);
    int step = part == PART_MMA_ROWS || spread == SPREAD_COARSE ? FRAGMENT_ROWS : 16;
    if (spread == SPREAD_NEAR) {
        ints_add(arena, &values, own / 2);
        ints_add(arena, &values, own * 2);
        return values;
    }
    if (part == PART_ROWS || part == PART_COLUMNS) {
        static const int SIDES[][5] = {{1, 8, 64, 128, 256}, {64, 256, 1024, 4096, 16384}};
        for (int i = 0; i < COUNT_OF(SIDES[0]); i++)
            ints_add(arena, &values, SIDES[part == PART_COLUMNS][i]);
        return values;
    }
    if (part == PART_OTHER_SIDE)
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

static void choose_values(const Kernels *kernels, const Program *program, Space *space) {
    Part *parts = NEW(kernels->arena, Part, space->params);
    Traits given = traits_of(kernels->arena, program);
    for (int param = 0; param < space->params; param++) {
        parts[param] = part_of(kernels, &program->params.at[param], given);
        space->searched[param] = parts[param] != PART_NONE;
    }
    for (Spread spread = SPREAD_FINE;
         spread == SPREAD_FINE || (spread <= SPREAD_NEAR && count_points(space) > FEW_POINTS); spread++)
        for (int param = 0; param < space->params; param++)
            if (space->searched[param])
                space->values[param] =
                    sensible_values(kernels->arena, parts[param], program->params.at[param].value.i, spread);
    for (int param = 0; param < space->params; param++) {
        int rows = parts[param] == PART_MMA_ROWS ? few_rows(kernels, program, &program->params.at[param]) : 0;
        if (rows)
            ints_add(kernels->arena, &space->values[param], rows);
    }
}

bool space_make(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines, int define_count,
                const Program *program, Space *space) {
    Kernels kernels = {arena, root, NEW(arena, const char *, define_count + 1), define_count};
    for (int i = 0; i < define_count; i++)
        kernels.defines[i] = defines[i];
    const YamlNode *section = yaml_get(root, "tune");
    int params = program->params.count;
    *space = (Space){params, 1, NEW(arena, Ints, params), NEW(arena, bool, params), !program->tunings.count};
    VEC_EACH (tuning, &program->tunings) {
        space->searched[tuning->param] = !is_defined(&kernels, program->params.at[tuning->param].name);
        Ints *values = &space->values[tuning->param];
        for (int i = 0;
             space->searched[tuning->param] && i < tuning->values.count && values->count <= MAX_POINTS; i++)
            ints_add(arena, values, tuning->values.at[i]);
    }
    for (int param = 0; param < params; param++)
        if (!space->searched[param])
            VEC_PUSH(arena, &space->values[param], program->params.at[param].value.i);
    if (space->automatic)
        choose_values(&kernels, program, space);
    if (count_points(space) > MAX_POINTS)
        return diag_at(diag, section ? section->place : program->place,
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
