// One sample of the reference settles most kernels. It can miss a rare event, such as a comparison that
// flips, so a result is called wrong only after all of them.
#include "runtime/validate.h"

#include "runtime/reference.h"
#include "runtime/tolerance.h"

#include <math.h>

enum { NO_DRIFT = -1 };
// Among many elements, a rounding flips in one that few samples flip. So a lone wrong element gets more,
// unless it is the last trace of an error that the elements shared.
enum { MOST_SAMPLES = 32, MOST_SAMPLES_FOR_ONE = 128 };

typedef struct Output {
    int tensor;
    const Array *wanted, *result;
    Tolerance tolerance;
} Output;

typedef struct Validation {
    Arena *arena;
    Diag *diag;
    const Expectation *expectation;
    bool against_user; // and not against the reference
    VEC(Output) outputs;
} Validation;

// Of one output. `shown` is the element to report: the one furthest outside its tolerance, or else the one
// with the largest error.
typedef struct Verdict {
    int64_t wrong, first_wrong, shown, infinite, nan, first_nan, unconstrained;
    double largest_value, magnitudes; // of the finite values that are wanted
    int drift;                        // the Drift that is too large, or NO_DRIFT
} Verdict;

// Arrays that share what is only read with `initial`.
static Array *copy_outputs(Arena *arena, const Program *program, const Array *initial) {
    Array *arrays = NEW(arena, Array, program->tensors.count);
    for (int i = 0; i < program->tensors.count; i++)
        arrays[i] = program->tensors.at[i].written ? array_copy(arena, &initial[i]) : initial[i];
    return arrays;
}

bool expectation_make(Arena *arena, Diag *diag, const Program *program, const Array *initial,
                      const Ints *work_tiles, const Watch *watch, Expectation *expectation) {
    Indices *judged = work_tiles ? NEW(arena, Indices, program->tensors.count) : NULL;
    *expectation = (Expectation){.program = program,
                                 .initial = initial,
                                 .reference = copy_outputs(arena, program, initial),
                                 .work_tiles = work_tiles,
                                 .judged = judged,
                                 .watch = watch};
    return reference_run_part(diag, program, expectation->reference, 0, work_tiles, judged, watch);
}

static double value_of(const Output *output, const Array *array, int64_t element) {
    return array_get(array, tolerance_index(&output->tolerance, element));
}

// Infinite unless NaN and infinity stand where they are wanted.
static double error_of(const Output *output, int64_t element) {
    double result = value_of(output, output->result, element);
    double wanted = value_of(output, output->wanted, element);
    if (result == wanted || (isnan(result) && isnan(wanted)))
        return 0;
    return isfinite(result) && isfinite(wanted) ? fabs(result - wanted) : INFINITY;
}

static double drift_of(const Output *output, Drift drift) {
    return drift_between(&output->tolerance, drift, output->wanted, output->result);
}

static void tally_value(Verdict *verdict, int64_t element, double value, double tolerance) {
    if (isnan(value) && !verdict->nan++)
        verdict->first_nan = element;
    verdict->infinite += isinf(value) != 0;
    if (!isfinite(value))
        return;
    verdict->unconstrained += value != 0 && tolerance >= fabs(value);
    verdict->largest_value = fmax(verdict->largest_value, fabs(value));
    verdict->magnitudes += fabs(value);
}

static Verdict judge(const Output *output) {
    Verdict verdict = {.drift = NO_DRIFT};
    double worst = -1;
    for (int64_t i = 0; i < output->tolerance.count; i++) {
        double error = error_of(output, i);
        double tolerance = tolerance_of_element(&output->tolerance, i);
        if (error > tolerance && !verdict.wrong++) {
            verdict.first_wrong = i;
            worst = 0;
        }
        double badness = verdict.wrong ? error - tolerance : error;
        if (badness > worst) {
            worst = badness;
            verdict.shown = i;
        }
        tally_value(&verdict, i, value_of(output, output->wanted, i), tolerance);
    }
    for (Drift drift = 0; drift < DRIFTS; drift++)
        if (fabs(drift_of(output, drift)) > tolerance_of_drift(&output->tolerance, drift))
            verdict.drift = (int)drift;
    return verdict;
}

static bool is_wrong(const Verdict *verdict) {
    return verdict->wrong || verdict->drift != NO_DRIFT;
}

static const char *element_name(const Validation *validation, const Output *output, int64_t element) {
    return array_element_name(validation->arena, output->wanted,
                              tolerance_index(&output->tolerance, element));
}

static void refuse_elements(const Validation *validation, const Output *output, const Verdict *verdict) {
    int64_t first = verdict->first_wrong;
    diag_fail(validation->diag, STATUS_NO,
              "%s result: %s is %.10g, but %s %.10g, with tolerance %.3g; %lld of %lld elements are wrong",
              validation->against_user ? "unexpected" : "wrong", element_name(validation, output, first),
              value_of(output, output->result, first),
              validation->against_user ? "--expect has" : "the reference is",
              value_of(output, output->wanted, first), tolerance_of_element(&output->tolerance, first),
              (long long)verdict->wrong, (long long)output->tolerance.count);
}

static void refuse_drift(const Validation *validation, const Output *output, const Verdict *verdict) {
    bool outwards = verdict->drift == DRIFT_OUTWARDS;
    double scale = outwards ? 100 / verdict->magnitudes : 1 / (double)output->tolerance.count;
    const char *unit = outwards ? "%" : "";
    diag_fail(validation->diag, STATUS_NO,
              "%s result: the elements of %s share an error: their mean %s differs from %s by %+.3g%s, with "
              "tolerance %.3g%s",
              validation->against_user ? "unexpected" : "wrong", output->wanted->name,
              outwards ? "magnitude" : "value",
              validation->against_user ? "that of --expect" : "the reference's",
              drift_of(output, (Drift)verdict->drift) * scale, unit,
              tolerance_of_drift(&output->tolerance, (Drift)verdict->drift) * scale, unit);
}

static void report_values(const Validation *validation, const Output *output, const Verdict *verdict,
                          Text *report) {
    long long count = output->tolerance.count;
    if (verdict->infinite)
        text_printf(report, "; %lld of %lld elements are infinite", (long long)verdict->infinite, count);
    if (2 * verdict->unconstrained > count)
        text_add(report, "; rounding decides most elements, so these inputs show little");
    text_add(report, "\n");
    if (verdict->nan && !validation->against_user)
        text_printf(
            report,
            "warning: the file itself gives NaN on these inputs, in %lld of %lld elements, from %s on\n",
            (long long)verdict->nan, count, element_name(validation, output, verdict->first_nan));
}

static void report_output(const Validation *validation, const Output *output, Text *report) {
    text_printf(report, "%s%s: ", output->wanted->name, validation->against_user ? " against --expect" : "");
    if (!output->tolerance.count) {
        text_add(report, output->wanted->count ? "not checked, as the sampled work tiles store none of it\n"
                                               : "ok, no elements\n");
        return;
    }
    Verdict verdict = judge(output);
    text_printf(report, "%s, error %.3g, tolerance %.3g, values up to %.3g",
                is_wrong(&verdict) ? "WRONG" : "ok", error_of(output, verdict.shown),
                tolerance_of_element(&output->tolerance, verdict.shown), verdict.largest_value);
    report_values(validation, output, &verdict, report);
    if (verdict.wrong)
        refuse_elements(validation, output, &verdict);
    else if (is_wrong(&verdict))
        refuse_drift(validation, output, &verdict);
}

// Whether more samples could still change the answer. Only leniency excuses a NaN, or an infinity, out of
// place. Sets `has_drifted` if an output's elements share an error, and never clears it.
static bool needs_more_samples(const Validation *validation, int samples, bool *has_drifted) {
    bool wrong = false;
    bool is_lone = true;
    VEC_EACH (output, &validation->outputs) {
        Verdict verdict = judge(output);
        if (verdict.wrong && isinf(error_of(output, verdict.shown)) && !output->tolerance.lenient)
            return false;
        wrong |= is_wrong(&verdict);
        is_lone &= verdict.wrong <= 1;
        *has_drifted |= verdict.drift != NO_DRIFT;
    }
    int most = is_lone && !*has_drifted ? MOST_SAMPLES_FOR_ONE : MOST_SAMPLES;
    return wrong && samples < most;
}

static bool take_sample(const Validation *validation, int sample) {
    const Expectation *expectation = validation->expectation;
    Arena *scratch = arena_child(validation->arena);
    Array *arrays = copy_outputs(scratch, expectation->program, expectation->initial);
    bool unrounded = validation->against_user || expectation->rounds_others;
    bool taken = reference_run_part(validation->diag, expectation->program, arrays,
                                    sample + (unrounded ? SAMPLE_UNROUNDED : 0), expectation->work_tiles,
                                    NULL, expectation->watch);
    for (int i = 0; taken && i < validation->outputs.count; i++)
        tolerance_widen(&validation->outputs.at[i].tolerance, &arrays[validation->outputs.at[i].tensor]);
    arena_free(scratch);
    return taken;
}

static bool compare(Validation *validation, const Array *results, const Array *wanted, Text *report) {
    const Expectation *expectation = validation->expectation;
    for (int i = 0; i < expectation->program->tensors.count; i++) {
        if (!expectation->program->tensors.at[i].written || !wanted[i].at)
            continue;
        Tolerance tolerance =
            tolerance_start(validation->arena, &expectation->reference[i],
                            expectation->judged ? &expectation->judged[i] : NULL, expectation->lenient);
        VEC_PUSH(validation->arena, &validation->outputs, (Output){i, &wanted[i], &results[i], tolerance});
    }
    bool undecided = validation->outputs.count > 0;
    bool has_drifted = false;
    for (int sample = 1; undecided; sample++) {
        if (!take_sample(validation, sample))
            return false;
        undecided = needs_more_samples(validation, sample, &has_drifted);
    }
    VEC_EACH (output, &validation->outputs)
        report_output(validation, output, report);
    return validation->diag->status == STATUS_OK;
}

bool validate(Arena *arena, Diag *diag, const Expectation *expectation, const Array *results, Text *report) {
    Validation validation = {.arena = arena, .diag = diag, .expectation = expectation};
    return compare(&validation, results, expectation->reference, report);
}

bool validate_expected(Arena *arena, Diag *diag, const Expectation *expectation, const Array *results,
                       const Array *expected, Text *report) {
    Validation validation = {.arena = arena, .diag = diag, .expectation = expectation, .against_user = true};
    return compare(&validation, results, expected, report);
}
