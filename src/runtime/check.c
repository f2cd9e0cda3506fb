#include "runtime/check.h"

#include "runtime/data.h"

typedef struct Checker {
    Arena *arena;
    Diag *diag;
    const Check *check;
    const Subject *subject;
    const Array *loaded, *expected;
    Text outputs, draws, skipped; // parts of the report
} Checker;

static bool leaves_something_to_draw(const Check *check) {
    for (int i = 0; i < check->program->tensors.count; i++) {
        const Tensor *tensor = &check->program->tensors.at[i];
        if ((tensor->read || !tensor->written) && draw_varies(tensor) && !(check->inputs && check->inputs[i]))
            return true;
    }
    return false;
}

static bool expect(const Checker *checker, Arena *arena, Diag *diag, Draw draw, Expectation *expectation) {
    const Check *check = checker->check;
    const Program *program = draw_scalars(arena, draw, check->seed, check->program);
    const Array *initial = checker->loaded;
    if (draw != DRAW_NORMAL)
        initial = data_redraw(arena, diag, program, check->inputs, check->seed, draw, checker->loaded);
    bool made = expectation_make(arena, diag, program, initial, check->work_tiles, check->watch, expectation);
    expectation->lenient = draw != DRAW_NORMAL;
    expectation->rounds_others = check->rescales;
    return made;
}

static void note_draw(Checker *checker, Draw draw) {
    text_printf(&checker->draws, "%s%s", checker->draws.length ? ", " : "", DRAW_NAMES[draw]);
}

static bool check_first(Checker *checker, Draw draw) {
    Arena *arena = checker->arena;
    Diag *diag = checker->diag;
    Expectation expectation;
    if (!expect(checker, arena, diag, draw, &expectation))
        return false;
    const Array *results = checker->subject->execute(checker->subject->context, arena, &expectation);
    if (!results)
        return false;
    note_draw(checker, draw);
    return data_save(diag, checker->check->program, results, checker->check->outputs) &&
           validate(arena, diag, &expectation, results, &checker->outputs) &&
           validate_expected(arena, diag, &expectation, results, checker->expected, &checker->outputs);
}

// Random indices may make the file store an element twice, or loop too long. That is no fault of the kernel.
static bool check_further(Checker *checker, Arena *scratch, Draw draw) {
    Diag *diag = checker->diag;
    Diag refusal = {.arena = scratch};
    Expectation expectation;
    if (!expect(checker, scratch, &refusal, draw, &expectation)) {
        text_printf(&checker->skipped,
                    "note: the %s draw is left out, as the file has no meaning on its data\n",
                    DRAW_NAMES[draw]);
        return !watch_cancelled(checker->check->watch) || diag_fail(diag, STATUS_NO, "interrupted");
    }
    note_draw(checker, draw);
    Text outputs = {.arena = checker->arena};
    const Array *results = checker->subject->execute(checker->subject->context, scratch, &expectation);
    if (results && validate(scratch, diag, &expectation, results, &outputs))
        return true;
    if (watch_cancelled(checker->check->watch))
        return false;
    checker->outputs = outputs;
    diag_note(diag, "note: this is on the %s draw, which --draws=%s runs alone\n", DRAW_NAMES[draw],
              DRAW_NAMES[draw]);
    return false;
}

static bool check_draws(Checker *checker) {
    const Check *check = checker->check;
    Draw first = (Draw)__builtin_ctz(check->draws);
    bool right = check_first(checker, first);
    for (Draw draw = first + 1; right && draw < DRAW_COUNT && leaves_something_to_draw(check); draw++) {
        Arena *scratch = arena_child(checker->arena);
        right = !(check->draws >> draw & 1) || check_further(checker, scratch, draw);
        arena_free(scratch);
    }
    return right;
}

bool check_kernel(Arena *arena, Diag *diag, const Check *check, const Subject *subject, Text *report) {
    Checker checker = {
        arena, diag, check, subject, .outputs.arena = arena, .draws.arena = arena, .skipped.arena = arena};
    checker.loaded =
        data_load_part(arena, diag, check->program, check->inputs, check->seed, check->work_tiles);
    if (!checker.loaded)
        return false;
    checker.expected = data_expected(arena, diag, check->program, check->expected, checker.loaded);
    if (!checker.expected || (subject->prepare && !subject->prepare(subject->context, checker.loaded)))
        return false;
    bool right = check_draws(&checker);
    text_add(report, text_string(&checker.outputs));
    if (checker.draws.length)
        text_printf(report, "draws: %s\n%s", checker.draws.data, text_string(&checker.skipped));
    return right;
}
