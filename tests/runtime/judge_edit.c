// Whether an edit changes a kernel file's meaning, and whether the check of `run` then catches it. The edited
// file's reference stands for the wrong kernel. test_edits.py is the other end.
//
// usage: judge_edit FILE EDITED [NAME=VALUE...]
//
// It prints "invalid", "same", "caught" or "missed". TWILL_DRAWS stands for --draws.
#include "base/file.h"
#include "front/read.h"
#include "runtime/check.h"
#include "runtime/data.h"
#include "runtime/reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The meaning is judged on other data than the check's.
enum { FIRST_SEED = 101, SEEDS = 2 };
static const double LEAST_CHANGE = 2e-4;

static Arena arena;
static Diag diag = {.arena = &arena};

static Program *read_program(const char *path, char **defines, int count) {
    const Source *source = file_read(&arena, &diag, path, MAX_FILE_BYTES);
    const YamlNode *root = source ? yaml_read(&arena, &diag, source) : NULL;
    Program *program = NEW(&arena, Program, 1);
    return root && program_read(&arena, &diag, root, (const char *const *)defines, count, program) ? program
                                                                                                   : NULL;
}

// With every float an f32, two files that differ only in what they round agree.
static Program *unrounded(Program *program) {
    VEC_EACH (value, &program->values)
        value->type = type_is_float(value->type) ? TYPE_F32 : value->type;
    VEC_EACH (tensor, &program->tensors)
        tensor->type = type_is_float(tensor->type) ? TYPE_F32 : tensor->type;
    return program;
}

// The program's results with the scalars of `drawn`. NULL if it has none.
static Array *results_of(Program program, const Program *drawn, const Array *initial) {
    program.scalars = drawn->scalars;
    Array *arrays = NEW(&arena, Array, program.tensors.count);
    for (int i = 0; i < program.tensors.count; i++)
        arrays[i] = program.tensors.at[i].written ? array_copy(&arena, &initial[i]) : initial[i];
    return reference_run(&diag, &program, arrays, 0) ? arrays : NULL;
}

static bool differs(const Array *right, const Array *edited) {
    double squares = 0;
    for (int64_t i = 0; i < right->count; i++)
        squares += isfinite(array_get(right, i)) ? pow(array_get(right, i), 2) : 0;
    double typical = sqrt(squares / (double)right->count);
    for (int64_t i = 0; i < right->count; i++) {
        double value = array_get(right, i);
        if (isfinite(value) &&
            !(fabs(array_get(edited, i) - value) <= LEAST_CHANGE * (fabs(value) + typical)))
            return true;
    }
    return false;
}

static bool changes_meaning(const Program *program, const Program *edited) {
    for (int trial = 0; trial < SEEDS * DRAW_COUNT; trial++) {
        uint64_t seed = FIRST_SEED + (uint64_t)trial / DRAW_COUNT;
        Draw draw = (Draw)(trial % DRAW_COUNT);
        const Program *drawn = draw_scalars(&arena, draw, seed, program);
        const Array *loaded = data_load(&arena, &diag, program, NULL, seed);
        const Array *initial = loaded ? data_redraw(&arena, &diag, program, NULL, seed, draw, loaded) : NULL;
        const Array *right = initial ? results_of(*program, drawn, initial) : NULL;
        const Array *other = right ? results_of(*edited, drawn, initial) : NULL;
        if (!other)
            return false;
        for (int i = 0; i < program->tensors.count; i++)
            if (program->tensors.at[i].written && differs(&right[i], &other[i]))
                return true;
    }
    return false;
}

static Array *execute(void *edited, Arena *unused, const Expectation *expectation) {
    (void)unused;
    return results_of(*(const Program *)edited, expectation->program, expectation->initial);
}

static const char *judge(char **paths, char **defines, int count) {
    Program *programs[4];
    for (int i = 0; i < COUNT_OF(programs); i++)
        if (!(programs[i] = read_program(paths[i % 2], defines, count)))
            return "invalid";
    if (!changes_meaning(unrounded(programs[2]), unrounded(programs[3])))
        return diag.status ? "invalid" : "same";
    Check check = {.program = programs[0], .draws = draws_named(&diag, getenv("TWILL_DRAWS"))};
    Subject subject = {programs[1], .execute = execute};
    return check_kernel(&arena, &diag, &check, &subject, &(Text){.arena = &arena}) ? "missed" : "caught";
}

int main(int argc, char **argv) {
    if (argc < 3)
        return STATUS_BAD_INPUT;
    puts(judge(argv + 1, argv + 3, argc - 3));
    arena_free(&arena);
    return 0;
}
