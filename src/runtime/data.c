#include "runtime/data.h"

#include "base/file.h"
#include "base/suggest.h"
#include "runtime/npy.h"
#include "runtime/reference.h"

#include <string.h>

// A larger tensor repeats its first values. It is twice a prime, so no stride is likely to meet it, and u4
// pairs do.
enum { PERIOD = 2 * 1048573 };

int data_find_tensor(Diag *diag, const Program *program, const char *option, const char *name) {
    Suggestion suggestion = {.word = name};
    Text known = {.arena = diag->arena};
    for (int i = 0; i < program->tensors.count; i++) {
        if (!strcmp(program->tensors.at[i].name, name))
            return i;
        suggestion_offer(&suggestion, program->tensors.at[i].name);
        text_printf(&known, "%s%s", i ? ", " : "; its tensors are ", program->tensors.at[i].name);
    }
    diag_fail(diag, STATUS_BAD_INPUT, "%s: %s has no tensor '%.60s'%s%s", option, program->name, name,
              text_string(&known), suggestion_text(diag->arena, &suggestion));
    return -1;
}

static bool assign_path(Diag *diag, const Program *program, const char *option, const char *item,
                        const char **paths) {
    const char *equals = strchr(item, '=');
    if (!equals || !equals[1])
        return diag_fail(diag, STATUS_BAD_INPUT, "%s %s: write it as NAME=F.npy", option, item);
    const char *name = arena_string(diag->arena, item, (size_t)(equals - item));
    int tensor = data_find_tensor(diag, program, option, name);
    if (tensor < 0)
        return false;
    if (paths[tensor])
        return diag_fail(diag, STATUS_BAD_INPUT, "%s names '%s' twice", option, name);
    paths[tensor] = equals + 1;
    return true;
}

const char **data_paths(Diag *diag, const Program *program, const char *option, TensorFiles files) {
    const char **paths = NEW(diag->arena, const char *, program->tensors.count);
    for (int i = 0; i < files.count; i++)
        if (!assign_path(diag, program, option, files.at[i], paths))
            return NULL;
    return paths;
}

bool data_check_outputs(Diag *diag, const Program *program, const char *const *outputs,
                        const char *const *inputs) {
    const Tensor *tensors = program->tensors.at;
    for (int i = 0; i < program->tensors.count; i++) {
        for (int k = 0; outputs[i] && k < program->tensors.count; k++) {
            if (k < i && outputs[k] && (!strcmp(outputs[i], outputs[k]) || file_same(outputs[i], outputs[k])))
                return diag_fail(diag, STATUS_BAD_INPUT, "--out sends both '%s' and '%s' to %s",
                                 tensors[k].name, tensors[i].name, outputs[i]);
            bool updates = k == i && tensors[i].written;
            if (inputs[k] && !updates && file_same(outputs[i], inputs[k]))
                return diag_fail(diag, STATUS_BAD_INPUT, "--out %s would replace the input '%s', %s",
                                 tensors[i].name, tensors[k].name, inputs[k]);
        }
    }
    return true;
}

// Bisects for the least value of one size that gives an extent, and keeps it in `sizes` if there is one.
static bool solve_for_size(Arena *arena, const Program *program, Argument *sizes, int size, int value,
                           int wanted) {
    int original = sizes[size].value.i, low = 0, high = 1;
    for (; high < INT32_MAX / 2; high *= 2) {
        sizes[size].value.i = high;
        if (extent_of(arena, program, sizes, value) >= wanted)
            break;
    }
    while (low < high) {
        sizes[size].value.i = low + (high - low) / 2;
        if (extent_of(arena, program, sizes, value) >= wanted)
            high = sizes[size].value.i;
        else
            low = sizes[size].value.i + 1;
    }
    sizes[size].value.i = low;
    bool solved = extent_of(arena, program, sizes, value) == wanted;
    sizes[size].value.i = solved ? low : original;
    return solved;
}

// "; -D M=100 would fit", or "" if no such definitions are found.
static const char *fitting_defines(Arena *arena, const Program *program, const Tensor *tensor,
                                   const Npy *npy) {
    Argument *sizes = arena_copy(arena, program->sizes.at, program->sizes.count * sizeof *sizes);
    Text defines = {.arena = arena};
    for (int dim = 0; dim < tensor->rank; dim++) {
        const Value *extent = &program->values.at[tensor->shape[dim]];
        if (extent_of(arena, program, sizes, tensor->shape[dim]) == npy->shape[dim])
            continue;
        int size = 0;
        while (size < program->sizes.count &&
               !solve_for_size(arena, program, sizes, size, tensor->shape[dim], npy->shape[dim]))
            size++;
        if (size == program->sizes.count && !(extent->opcode == IR_CONSTANT && extent->named))
            return "";
        bool is_param = size == program->sizes.count;
        const char *name = arena_printf(arena, " -D %s=", is_param ? extent->name : sizes[size].name);
        if (strstr(text_string(&defines), name))
            return "";
        text_printf(&defines, "%s%d", name, is_param ? npy->shape[dim] : sizes[size].value.i);
    }
    for (int dim = 0; dim < tensor->rank; dim++)
        if (program->values.at[tensor->shape[dim]].opcode != IR_CONSTANT &&
            extent_of(arena, program, sizes, tensor->shape[dim]) != npy->shape[dim])
            return "";
    return arena_printf(arena, ";%s would fit", text_string(&defines));
}

static bool fill_from_file(Diag *diag, const Program *program, const Tensor *tensor, const Source *file,
                           Array *array) {
    Npy npy;
    if (!file || !npy_open(diag, file, &npy))
        return false;
    if (npy.rank == array->rank && !memcmp(npy.shape, array->shape, sizeof npy.shape))
        return npy_check_size(diag, &npy) && npy_fill(diag, &npy, array);
    return diag_fail(diag, STATUS_BAD_INPUT, "%s has the shape %s, but '%s' has %s%s", file->path,
                     shape_text(diag->arena, npy.shape, npy.rank), tensor->name,
                     shape_text(diag->arena, array->shape, array->rank),
                     npy.rank == array->rank ? fitting_defines(diag->arena, program, tensor, &npy) : "");
}

// Too few floats repeat. Integers are most often offsets or indices, which would then be wrong.
static bool fill_from_example(Diag *diag, const Tensor *tensor, Array *array) {
    int given = tensor->example.count;
    if (given > 1 && given < array->count && !type_is_float(array->type))
        return diag_at(diag, tensor->place,
                       "'%s' is %s, but its example has only %d values; give --in %s=FILE.npy", tensor->name,
                       shape_text(diag->arena, array->shape, array->rank), given, tensor->name);
    for (int64_t i = 0; i < array_stored(array); i++)
        array_set(array, i, tensor->example.at[i % given]);
    return true;
}

static bool read_file(Arena *arena, Diag *diag, const Program *program, int index, const char *path,
                      Array *array) {
    size_t limit = (size_t)array->count * NPY_WIDEST_ELEMENT + NPY_HEADER_LIMIT;
    const Source *file = file_read_head(arena, diag, path, limit);
    array->at = NEW(arena, Element, array->count);
    return fill_from_file(diag, program, &program->tensors.at[index], file, array);
}

static bool fill_as_given(Arena *arena, Diag *diag, const Program *program, int index, const char *path,
                          Array *array) {
    const Tensor *tensor = &program->tensors.at[index];
    if (path)
        return read_file(arena, diag, program, index, path, array);
    array->period = array->count > PERIOD && tensor->example.count <= 1 ? PERIOD : 0;
    array->at = NEW(arena, Element, array_stored(array));
    return !tensor->example.count || fill_from_example(diag, tensor, array);
}

static void fill_from_draw(const Program *program, const char *const *paths, uint64_t seed, Draw draw,
                           Array *arrays) {
    Random seeds = {seed + ((uint64_t)draw << 32)};
    for (int i = 0; i < program->tensors.count; i++) {
        Random random = {random_next(&seeds)};
        if (!paths || !paths[i])
            draw_tensor(draw, &random, program, arrays, i, &arrays[i]);
    }
}

Array *data_load_part(Arena *arena, Diag *diag, const Program *program, const char *const *paths,
                      uint64_t seed, const Ints *work_tiles) {
    Array *arrays = arrays_of(arena, diag, program, work_tiles ? MAX_SAMPLED_ELEMENTS : MAX_RUN_ELEMENTS);
    for (int i = 0; arrays && i < program->tensors.count; i++)
        if (!fill_as_given(arena, diag, program, i, paths ? paths[i] : NULL, &arrays[i]))
            return NULL;
    if (!arrays || !reference_check_work(diag, program, arrays, work_tiles))
        return NULL;
    fill_from_draw(program, paths, seed, DRAW_NORMAL, arrays);
    return arrays;
}

Array *data_load(Arena *arena, Diag *diag, const Program *program, const char *const *paths, uint64_t seed) {
    return data_load_part(arena, diag, program, paths, seed, NULL);
}

Array *data_redraw(Arena *arena, Diag *diag, const Program *program, const char *const *paths, uint64_t seed,
                   Draw draw, const Array *loaded) {
    Array *arrays = arena_copy(arena, loaded, (size_t)program->tensors.count * sizeof *loaded);
    for (int i = 0; i < program->tensors.count; i++)
        if (!paths || !paths[i])
            fill_as_given(arena, diag, program, i, NULL, &arrays[i]); // which has worked once
    fill_from_draw(program, paths, seed, draw, arrays);
    return arrays;
}

Array *data_expected(Arena *arena, Diag *diag, const Program *program, const char *const *paths,
                     const Array *loaded) {
    Array *arrays = NEW(arena, Array, program->tensors.count);
    for (int i = 0; paths && i < program->tensors.count; i++) {
        if (!paths[i])
            continue;
        if (!program->tensors.at[i].written) {
            diag_fail(diag, STATUS_BAD_INPUT, "--expect: %s does not write '%s'; --in gives an input",
                      program->name, loaded[i].name);
            return NULL;
        }
        arrays[i] = loaded[i];
        arrays[i].period = 0;
        if (!read_file(arena, diag, program, i, paths[i], &arrays[i]))
            return NULL;
    }
    return arrays;
}

bool data_save(Diag *diag, const Program *program, const Array *arrays, const char *const *paths) {
    for (int i = 0; paths && i < program->tensors.count; i++) {
        if (!paths[i])
            continue;
        Text file = npy_of(diag->arena, &arrays[i]);
        if (!file_write(diag, paths[i], file.data, file.length))
            return false;
    }
    return true;
}
