// The reference's loads and stores.
#include "base/integer.h"
#include "runtime/interpreter.h"

#include <string.h>

// The rows or columns of a tile that lie inside a tensor, and the step between them there.
typedef struct Span {
    int64_t first, end, step;
} Span;

// Tile element (r, c) is tensor element origin + r * rows.step + c * cols.step.
typedef struct Clip {
    int64_t origin;
    Span rows, cols;
} Clip;

static Clip clip_of(const Interpreter *interpreter, const Value *value) {
    const Access *access = value->access;
    const Tensor *tensor = &interpreter->program->tensors.at[access->tensor];
    const Array *array = &interpreter->arrays[access->tensor];
    Clip clip = {.rows.end = 1, .cols.end = 1};
    int64_t stride = 1;
    for (int dim = tensor->rank - 1; dim >= 0; dim--) {
        int64_t index = interpreter_integer(interpreter, access->index[dim]), end = array->shape[dim];
        if (access->end[dim] >= 0)
            end = min_of(end, interpreter_integer(interpreter, access->end[dim]));
        int extent = access_extent(interpreter->program, value, dim);
        Span span = {max_of(0, -index), min_of(extent, end - index), stride};
        if (span.first >= span.end)
            return (Clip){0};
        if (dim == tensor->row_dim)
            clip.rows = span;
        if (dim == tensor->col_dim)
            clip.cols = span;
        clip.origin += index * stride;
        stride *= array->shape[dim];
    }
    return clip;
}

static int64_t element_at(const Clip *clip, int64_t row, int64_t col) {
    return clip->origin + row * clip->rows.step + col * clip->cols.step;
}

void interpret_load(Interpreter *interpreter, int value) {
    const Value *load = &interpreter->program->values.at[value];
    const Array *array = &interpreter->arrays[load->access->tensor];
    Tile *tile = &interpreter->tiles[value];
    Clip clip = clip_of(interpreter, load);
    memset(tile->at, 0, tile_bytes(tile));
    for (int64_t row = clip.rows.first; row < clip.rows.end; row++)
        for (int64_t col = clip.cols.first; col < clip.cols.end; col++)
            tile->at[row * tile->cols + col] = array_at(array, element_at(&clip, row, col));
}

static const char *work_tile_name(const Interpreter *interpreter, int work_tile) {
    const char *name = "";
    for (int i = interpreter->program->grid.count - 1; i >= 0; i--) {
        name = arena_printf(interpreter->arena, "%s=%d%s%s", interpreter->program->grid.at[i].name,
                            work_tile % interpreter->grid_extents[i], *name ? ", " : "", name);
        work_tile /= interpreter->grid_extents[i];
    }
    return name;
}

static bool report_overlap(Interpreter *interpreter, const Value *second, int64_t element, Writer earlier) {
    const Value *first = &interpreter->program->values.at[earlier.value - 1];
    const Array *array = &interpreter->arrays[second->access->tensor];
    const char *who = "in one work tile";
    if (earlier.work_tile != interpreter->work_tile)
        who = arena_printf(interpreter->arena, "by two work tiles, (%s) and (%s)",
                           work_tile_name(interpreter, earlier.work_tile),
                           work_tile_name(interpreter, interpreter->work_tile));
    diag_at(interpreter->diag, second->place,
            "%s is %s %s: by '%s' on line %d and by '%s' here; they may land in any order",
            array_element_name(interpreter->arena, array, element),
            first->opcode == second->opcode ? "stored twice" : "both stored and added to", who, first->name,
            first->place.line, second->name);
    interpreter->diag->status = STATUS_NO;
    return false;
}

// One thread writes a given position of a line's tile in every trip, so those writes land in order.
static bool claim(Interpreter *interpreter, int value, int64_t element, int position) {
    const Value *values = interpreter->program->values.at;
    Writer *earlier = &interpreter->writers[values[value].access->tensor][element];
    Writer now = {value + 1, interpreter->work_tile, position};
    bool ordered =
        earlier->value == now.value && earlier->work_tile == now.work_tile && earlier->position == position;
    if (earlier->value && !ordered &&
        (values[value].opcode == IR_STORE || values[earlier->value - 1].opcode == IR_STORE))
        return report_overlap(interpreter, &values[value], element, *earlier);
    if (interpreter->stored && !earlier->value && values[value].opcode == IR_STORE)
        VEC_PUSH(interpreter->diag->arena, &interpreter->stored[values[value].access->tensor], element);
    *earlier = now;
    return true;
}

static Element add_atomically(Type type, Element old, Element addend, const Noise *noise) {
    if (type == TYPE_I32)
        return function_apply(FN_ADD, type, type, (Element[]){old, addend});
    Element sum = {.f = noise ? noise_in_atomic_sum(*noise, type, old.f, addend.f) : old.f + addend.f};
    return function_apply(FN_CONVERT, type, TYPE_F32, &sum);
}

bool interpret_store(Interpreter *interpreter, int value) {
    const Value *store = &interpreter->program->values.at[value];
    const Noise *noise = interpreter->noises ? &interpreter->noises[value] : NULL;
    Element *elements = interpreter->arrays[store->access->tensor].at;
    Clip clip = clip_of(interpreter, store);
    for (int64_t row = clip.rows.first; row < clip.rows.end; row++)
        for (int64_t col = clip.cols.first; col < clip.cols.end; col++) {
            int64_t at = element_at(&clip, row, col);
            if (interpreter->writers && !claim(interpreter, value, at, (int)(row * store->cols + col)))
                return false;
            Element given = tile_element(&interpreter->tiles[store->args[0]], (int)row, (int)col);
            elements[at] =
                store->opcode == IR_STORE ? given : add_atomically(store->type, elements[at], given, noise);
        }
    return true;
}
