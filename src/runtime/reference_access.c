// The reference's loads and stores.
#include "base/integer.h"
#include "runtime/interpreter.h"

// The rows or columns of a tile that lie inside a tensor, and the step between them there.
typedef struct Span {
    int64_t first, end, step;
} Span;

// Tile element (r, c) is tensor element origin + r * rows.step + c * cols.step.
typedef struct Clip {
    int64_t origin;
    Span rows, cols;
} Clip;

// A gather is taken in pieces: of single elements, or where the tensor has a tile, of rows. This gives the
// piece that starts at (`top`, `left`), or else the whole tile.
static Clip clip_of(const Interpreter *interpreter, const Value *value, int top, int left) {
    const Access *access = value->access;
    const Tensor *tensor = &interpreter->program->tensors.at[access->tensor];
    const Array *array = &interpreter->arrays[access->tensor];
    Clip clip = {.rows = {top, top + 1, 0}, .cols = {left, left + 1, 0}};
    int64_t stride = 1;
    for (int dim = tensor->rank - 1; dim >= 0; dim--) {
        int64_t index = tile_element(&interpreter->tiles[access->index[dim]], top, left).i;
        int64_t end = array->shape[dim];
        if (access->end[dim] >= 0)
            end = min_of(end, interpreter_integer(interpreter, access->end[dim]));
        int extent = access_extent(interpreter->program, value, dim);
        Span span = {max_of(0, -index), min_of(extent, end - index), stride};
        if (span.first >= span.end)
            return (Clip){0};
        if (dim == tensor->row_dim && !access->gathers)
            clip.rows = span;
        if (dim == tensor->col_dim)
            clip.cols = span;
        clip.origin += index * stride;
        stride *= array->shape[dim];
    }
    return clip;
}

static int piece_count(const Interpreter *interpreter, const Value *value) {
    if (!value->access->gathers)
        return 1;
    return accessed_tensor(interpreter->program, value)->col_dim == NONE ? value->rows * value->cols
                                                                         : value->rows;
}

static Clip piece_of(const Interpreter *interpreter, const Value *value, int piece) {
    int across = (int)max_of(piece_count(interpreter, value) / value->rows, 1);
    return clip_of(interpreter, value, piece / across, piece % across);
}

static int64_t element_at(const Clip *clip, int64_t row, int64_t col) {
    return clip->origin + row * clip->rows.step + col * clip->cols.step;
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

static bool report_sharing(Interpreter *interpreter, int64_t element, Writer reader, Writer writer) {
    const Value *load = program_value(interpreter->program, reader.value - 1);
    const Value *store = program_value(interpreter->program, writer.value - 1);
    diag_at(interpreter->diag, store->place,
            "%s is written here by the work tile (%s), and loaded by '%s' on line %d in the work tile (%s); "
            "they may run "
            "in any order",
            array_element_name(interpreter->arena, &interpreter->arrays[load->access->tensor], element),
            work_tile_name(interpreter, writer.work_tile), load->name, load->place.line,
            work_tile_name(interpreter, reader.work_tile));
    interpreter->diag->status = STATUS_NO;
    return false;
}

// Work tiles run one after another here. So if any other has read an element, the first to read it is
// another.
static bool note_read(Interpreter *interpreter, int value, int64_t element) {
    TensorId tensor = program_value(interpreter->program, value)->access->tensor;
    Writer now = {value + 1, interpreter->work_tile, 0};
    Writer *first = &interpreter->readers[tensor][element];
    Writer writer = interpreter->writers[tensor][element];
    if (!first->value)
        *first = now;
    return !writer.value || writer.work_tile == now.work_tile ||
           report_sharing(interpreter, element, now, writer);
}

static bool load_piece(Interpreter *interpreter, int value, Clip clip) {
    TensorId tensor = program_value(interpreter->program, value)->access->tensor;
    const Array *array = &interpreter->arrays[tensor];
    Tile *tile = &interpreter->tiles[value];
    bool is_watched = interpreter->readers && interpreter->readers[tensor];
    for (int64_t row = clip.rows.first; row < clip.rows.end; row++) {
        for (int64_t col = clip.cols.first; col < clip.cols.end; col++) {
            int64_t at = element_at(&clip, row, col);
            if (is_watched && !note_read(interpreter, value, at))
                return false;
            tile->at[row * tile->cols + col] = array_at(array, at);
        }
    }
    return true;
}

// What lies outside the tensor has all its bits clear.
bool interpret_load(Interpreter *interpreter, int value) {
    const Value *load = program_value(interpreter->program, value);
    Tile *tile = &interpreter->tiles[value];
    Element outside = {.f = type_is_float(load->type) ? float_decode(load->type, 0) : 0};
    for (int i = 0; i < tile->rows * tile->cols; i++)
        tile->at[i] = outside;
    int pieces = accessed_tensor(interpreter->program, load)->scratch ? 0 : piece_count(interpreter, load);
    for (int piece = 0; piece < pieces; piece++)
        if (!load_piece(interpreter, value, piece_of(interpreter, load, piece)))
            return false;
    return true;
}

// One thread writes a given position of a line's tile in every trip, so those writes land in order.
static bool claim(Interpreter *interpreter, int value, int64_t element, int position) {
    const Value *values = interpreter->program->values.at;
    Writer *earlier = &interpreter->writers[values[value].access->tensor][element];
    Writer now = {value + 1, interpreter->work_tile, position};
    const Writer *readers = interpreter->readers[values[value].access->tensor];
    if (readers && readers[element].value && readers[element].work_tile != now.work_tile)
        return report_sharing(interpreter, element, readers[element], now);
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

static bool store_piece(Interpreter *interpreter, int value, Clip clip) {
    const Value *store = &interpreter->program->values.at[value];
    const Noise *noise = interpreter->noises ? &interpreter->noises[value] : NULL;
    Element *elements = interpreter->arrays[store->access->tensor].at;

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

bool interpret_store(Interpreter *interpreter, int value) {
    const Value *store = program_value(interpreter->program, value);
    for (int piece = 0; piece < piece_count(interpreter, store); piece++)
        if (!store_piece(interpreter, value, piece_of(interpreter, store, piece)))
            return false;
    return true;
}
