#include "runtime/array.h"

#include "base/integer.h"

#include <math.h>
#include <string.h>

// Values come after their operands, and an extent uses only constants, sizes and functions of them.
int extent_of(Arena *arena, const Program *program, const Argument *sizes, int value) {
    const Value *values = program->values.at;
    Arena scratch = {.trap = arena->trap};
    Element *known = NEW(&scratch, Element, value + 1);
    for (int i = 0; i <= value; i++) {
        known[i] = values[i].opcode == IR_SIZE ? sizes[values[i].position].value : values[i].constant;
        if (values[i].opcode != IR_APPLY)
            continue;
        Element operands[3] = {0};
        int arity = function_arity(values[i].function);
        for (int k = 0; k < arity; k++)
            operands[k] = known[values[i].args[k]];
        known[i] = function_apply(values[i].function, values[i].type, values[values[i].args[arity - 1]].type,
                                  operands);
    }
    int extent = (int)max_of(known[value].i, 0);
    arena_free(&scratch);
    return extent;
}

int count_work_tiles(Diag *diag, const Program *program) {
    double count = 1;
    VEC_EACH (index, &program->grid)
        count = fmin(count * extent_of(diag->arena, program, program->sizes.at, index->extent), 1e30);
    if (count <= INT32_MAX)
        return (int)count;
    diag_fail(diag, STATUS_BAD_INPUT, "the grid has %.3g work tiles, and may have at most %d", count,
              INT32_MAX);
    return -1;
}

const char *shape_text(Arena *arena, const int *shape, int rank) {
    Text text = {.arena = arena};
    for (int dim = 0; dim < rank; dim++)
        text_printf(&text, "%s%d", dim ? ", " : "", shape[dim]);
    return arena_printf(arena, "[%s]", text_string(&text));
}

// Adds to `total` as if no extent were 0, since the strides of an empty tensor must fit too.
static bool measure(Diag *diag, const Program *program, const Tensor *tensor, int64_t limit, Array *array,
                    double *total) {
    *array = (Array){.name = tensor->name, .type = tensor->type, .rank = tensor->rank};
    double span = 1;
    bool empty = false;
    for (int dim = 0; dim < tensor->rank; dim++) {
        array->shape[dim] = extent_of(diag->arena, program, program->sizes.at, tensor->shape[dim]);
        span *= fmax(array->shape[dim], 1);
        empty |= !array->shape[dim];
    }
    const char *shape = shape_text(diag->arena, array->shape, array->rank);
    *total += span;
    if (*total > (double)limit)
        return diag_at(
            diag, tensor->place,
            "'%s' is %s, but `%s` holds at most %lld elements in all tensors; set smaller sizes with -D",
            tensor->name, shape, limit == MAX_RUN_ELEMENTS ? "run" : "bench", (long long)limit);
    if (type_bits(tensor->type) == 4 && array->shape[array->rank - 1] % 2)
        return diag_at(diag, tensor->place,
                       "'%s' is %s, but the innermost extent of a %s tensor must be even", tensor->name,
                       shape, type_name(tensor->type));
    array->count = empty ? 0 : (int64_t)span;
    return true;
}

Array *arrays_of(Arena *arena, Diag *diag, const Program *program, int64_t limit) {
    Array *arrays = NEW(arena, Array, program->tensors.count);
    double total = 0;
    for (int i = 0; i < program->tensors.count; i++)
        if (!measure(diag, program, &program->tensors.at[i], limit, &arrays[i], &total))
            return NULL;
    return arrays;
}

static bool is_zero(const Element *elements, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (elements[i].i)
            return false;
    return true;
}

// A large copy of zeros takes memory only where it is written.
Array array_copy(Arena *arena, const Array *array) {
    Array copy = *array;
    copy.at = NEW(arena, Element, array->count);
    copy.period = 0;
    int64_t stored = array_stored(array);
    if (is_zero(array->at, stored))
        return copy;
    for (int64_t first = 0; first < array->count; first += stored)
        memcpy(copy.at + first, array->at, (size_t)min_of(stored, array->count - first) * sizeof(Element));
    return copy;
}

double array_get(const Array *array, int64_t index) {
    Element element = array_at(array, index);
    return type_is_float(array->type) ? (double)element.f : (double)element.i;
}

// Rounding to odd first keeps the second rounding from going the wrong way at a tie.
static float round_to(Type type, double number) {
    Element near = {.f = (float)number};
    if (type == TYPE_F32)
        return near.f;
    if (near.f != number && isfinite(near.f) && !(near.i & 1))
        near.f = nextafterf(near.f, number > near.f ? INFINITY : -INFINITY);
    return float_decode(type, float_encode(type, near.f));
}

void array_set(Array *array, int64_t index, double number) {
    if (type_is_float(array->type))
        array->at[index].f = round_to(array->type, number);
    else
        array->at[index].i = (int32_t)fmax(INT32_MIN, fmin(number, INT32_MAX));
}

const char *array_element_name(Arena *arena, const Array *array, int64_t index) {
    int position[MAX_RANK] = {0};
    for (int dim = array->rank - 1; dim >= 0; dim--) {
        position[dim] = (int)(index % array->shape[dim]);
        index /= array->shape[dim];
    }
    return arena_printf(arena, "%s%s", array->name, shape_text(arena, position, array->rank));
}
