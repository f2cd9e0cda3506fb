#include "commands/meaning.h"

#include "runtime/census.h"
#include "runtime/data.h"
#include "runtime/reference.h"

#include <math.h>
#include <string.h>

// What one run of the reference may cost, in elements: about a second.
static const double BUDGET = 2e8, FLOPS_IN_AN_ELEMENT = 64;

static Array *outputs_of(Diag *diag, const Program *program, const Array *inputs) {
    Array *arrays = NEW(diag->arena, Array, program->tensors.count);
    for (int i = 0; i < program->tensors.count; i++)
        arrays[i] = program->tensors.at[i].written ? array_copy(diag->arena, &inputs[i]) : inputs[i];
    return reference_run(diag, program, arrays, 0) ? arrays : NULL;
}

// A few steps of the coarsest type that anything is rounded to; and room for long sums in another order.
static double rounding_of(const Program *program) {
    double rounding = 1e-3;
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_APPLY && type_is_float(value->type))
            rounding = fmax(rounding, 4 * float_ulp(value->type, 1));
    return fmin(rounding, 0.25);
}

bool meaning_take(Arena *arena, const Program *program, Meaning *meaning) {
    Diag ignored = {.arena = arena};
    Census census;
    if (!census_take(&ignored, program, NEW(arena, const char *, program->tensors.count), 0, 1, &census) ||
        !census.total.trips || census.elements + census.flops / FLOPS_IN_AN_ELEMENT > BUDGET)
        return false;
    meaning->inputs = data_load(arena, &ignored, program, NULL, 0);
    meaning->outputs = meaning->inputs ? outputs_of(&ignored, program, meaning->inputs) : NULL;
    meaning->rounding = rounding_of(program);
    return meaning->outputs != NULL;
}

static bool is_near(Diag *diag, const Array *own, const Array *other, double rounding) {
    double largest = 0;
    for (int64_t i = 0; i < own->count; i++)
        largest = isfinite(array_get(own, i)) ? fmax(largest, fabs(array_get(own, i))) : largest;
    double tolerance = type_is_float(own->type) ? rounding * largest : 0;
    for (int64_t i = 0; i < own->count; i++) {
        double a = array_get(own, i), b = array_get(other, i);
        if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= tolerance))
            return diag_fail(diag, STATUS_NO,
                             "it computes something else: %s is %.4g, but %.4g with the file's own params",
                             array_element_name(diag->arena, own, i), b, a);
    }
    return true;
}

bool meaning_is_kept(Diag *diag, const Meaning *meaning, const Program *other) {
    const Array *shapes = arrays_of(diag->arena, diag, other, MAX_RUN_ELEMENTS);
    for (int i = 0; shapes && i < other->tensors.count; i++)
        if (memcmp(shapes[i].shape, meaning->inputs[i].shape, sizeof shapes[i].shape) != 0)
            return diag_fail(diag, STATUS_NO, "it changes the shape of '%s'", shapes[i].name);
    const Array *outputs = shapes ? outputs_of(diag, other, meaning->inputs) : NULL;
    for (int i = 0; outputs && i < other->tensors.count; i++)
        if (other->tensors.at[i].written &&
            !is_near(diag, &meaning->outputs[i], &outputs[i], meaning->rounding))
            return false;
    return outputs != NULL;
}
