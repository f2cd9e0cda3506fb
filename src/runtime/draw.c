#include "runtime/draw.h"
#include "ir/scaled.h"

#include <math.h>
#include <string.h>

const char *const DRAW_NAMES[] = {"normal", "alternating", "paired", "wide"};

enum { SMALL_INTEGERS = 16 };

// In the wide draw a row is scaled by a power of two. Half of the rows lie above the middle exponent.
enum { LEAST_EXPONENT = -12, MIDDLE_EXPONENT = -1, GREATEST_EXPONENT = 3 };

unsigned draws_named(Diag *diag, const char *list) {
    if (!list)
        return (1U << DRAW_COUNT) - 1;
    unsigned draws = 0;
    for (char *rest = arena_printf(diag->arena, "%s", list); rest;) {
        const char *name = strsep(&rest, ",");
        Draw draw = 0;
        while (draw < DRAW_COUNT && strcmp(name, DRAW_NAMES[draw]) != 0)
            draw++;
        if (draw == DRAW_COUNT)
            return diag_fail(
                diag, STATUS_BAD_INPUT,
                "--draws takes some of normal, alternating, paired and wide, with commas; not '%s'", name);
        draws |= 1U << draw;
    }
    return draws;
}

static double between(Random *random, double low, double high) {
    return low + (high - low) * random_unit(random);
}

// By Box and Muller's transform.
static double normal(Random *random) {
    float radius = sqrtf(-2 * logf((float)(1 - random_unit(random))));
    return radius * cosf((float)(2 * M_PI * random_unit(random)));
}

// An example may keep to a sign or to a bound, so it only shrinks.
static double shrinking_factor(Random *random) {
    return between(random, 0.5, 1);
}

bool draw_varies(const Tensor *tensor) {
    return type_is_float(tensor->type) || !tensor->example.count;
}

static double mean_of(Draw draw, int tensor) {
    if (draw == DRAW_ALTERNATING)
        return tensor % 2 ? -1 : 1;
    if (draw == DRAW_PAIRED)
        return tensor / 2 % 2 ? -1 : 1;
    return 0;
}

static double row_scale(Draw draw, Random *random) {
    if (draw != DRAW_WIDE)
        return 1;
    if (random_below(random, 2))
        return exp2(between(random, MIDDLE_EXPONENT, GREATEST_EXPONENT));
    return exp2(between(random, LEAST_EXPONENT, MIDDLE_EXPONENT));
}

// Only a scalar can bound a loop.
static bool is_read_as_scalar(const Program *program, int tensor) {
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_LOAD && !value->tile && value->access->tensor == tensor)
            return true;
    return program->chain != NULL; // whose steps may
}

// An integer is most often an index or a length, of which dimension nobody says.
static int any_index(Random *random, const Program *program, const Array *shapes) {
    const Array *indexed = &shapes[random_below(random, program->tensors.count)];
    int extent = indexed->shape[random_below(random, indexed->rank)];
    return (int)(random_unit(random) * (extent + 1.0));
}

static void draw_integers(Draw draw, Random *random, const Program *program, const Array *shapes, int tensor,
                          Array *array) {
    bool has_all_bits = draw == DRAW_WIDE && !is_read_as_scalar(program, tensor);
    for (int64_t i = 0; i < array_stored(array); i++) {
        if (type_bits(array->type) <= 8)
            array->at[i].i = type_least(array->type) +
                             random_below(random, type_greatest(array->type) - type_least(array->type) + 1);
        else if (draw == DRAW_NORMAL)
            array->at[i].i = random_below(random, SMALL_INTEGERS);
        else if (has_all_bits && random_below(random, 2))
            array->at[i].i = (int32_t)random_next(random);
        else
            array->at[i].i = any_index(random, program, shapes);
    }
}

static void draw_floats(Draw draw, Random *random, int tensor, Array *array) {
    double scale = 1;
    for (int64_t i = 0; i < array_stored(array); i++) {
        if (array->rank == 1 || i % array->shape[array->rank - 1] == 0)
            scale = row_scale(draw, random);
        array_set(array, i, mean_of(draw, tensor) + scale * normal(random));
    }
}

// An output that starts from zeros would hide a missing store of zeros, and a store in the place of a sum.
void draw_tensor(Draw draw, Random *random, const Program *program, const Array *shapes, int tensor,
                 Array *array) {
    const Tensor *declared = &program->tensors.at[tensor];
    bool is_output = declared->written && !declared->read;
    if (!draw_varies(declared) || ((declared->example.count || is_output) && draw == DRAW_NORMAL))
        return;
    if (declared->example.count) {
        for (int64_t i = 0; i < array_stored(array); i++)
            array_set(array, i, array->at[i].f * shrinking_factor(random));
    } else if (type_is_float(array->type)) {
        draw_floats(is_output ? DRAW_NORMAL : draw, random, tensor, array);
        bool is_unsigned = holds_unsigned_scales(program, tensor);
        for (int64_t i = 0; is_unsigned && i < array_stored(array); i++)
            array_set(array, i, fabsf(array->at[i].f));
    } else {
        draw_integers(draw, random, program, shapes, tensor, array);
    }
}

const Program *draw_scalars(Arena *arena, Draw draw, uint64_t seed, const Program *program) {
    if (draw != DRAW_WIDE)
        return program;
    Program *drawn = arena_copy(arena, program, sizeof *program);
    drawn->scalars.at =
        arena_copy(arena, program->scalars.at, (size_t)program->scalars.count * sizeof(Argument));
    Random random = {seed};
    VEC_EACH (scalar, &drawn->scalars)
        scalar->value.f = (float)((scalar->value.f ? scalar->value.f : 1) * shrinking_factor(&random));
    return drawn;
}
