// The verifiers, on real programs and kernels that are damaged in one place; and what a broken invariant
// does.
#include "api/context.h"
#include "ir/build.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "lower/lowering.h"
#include "support/suite.h"

static Arena arena;
static Diag diag = {.arena = &arena};
static Job job;

static void compile(void) {
    job = (Job){.arena = &arena, .diag = &diag, .options = options_default(), .path = "tests/ir/small.yaml"};
    job.output.arena = job.summary.arena = &arena;
    ck_assert_msg(job_perform(&job), "%s", diag_text(&diag));
}

static void release(void) {
    arena_free(&arena);
}

static Value *find_value(Opcode opcode) {
    VEC_EACH (value, &job.program.values)
        if (value->opcode == opcode)
            return value;
    ck_abort_msg("no such value");
}

static void expect_fault(const char *fault, const char *reason) {
    ck_assert_msg(fault, "accepted, though it %s", reason);
    ck_assert_contains(fault, reason);
}

#define EXPECT_FAULT(check, field, wrong, reason)                                                            \
    do {                                                                                                     \
        __typeof__(field) kept = (field);                                                                    \
        (field) = (wrong);                                                                                   \
        expect_fault(check, reason);                                                                         \
        (field) = kept;                                                                                      \
        ck_assert_ptr_null(check);                                                                           \
    } while (0)
#define EXPECT_PROGRAM_FAULT(...) EXPECT_FAULT(program_fault(&arena, &job.program), __VA_ARGS__)
#define EXPECT_KERNEL_FAULT(...) EXPECT_FAULT(kernel_fault(&arena, &job.kernel), __VA_ARGS__)

START_TEST(a_damaged_program) {
    Value *mma = find_value(IR_MMA);
    Value *store = find_value(IR_STORE);
    Value *prev = find_value(IR_PREV);
    ValueId product = (ValueId)(mma - job.program.values.at);
    EXPECT_PROGRAM_FAULT(mma->args[ARG_B], NONE, "wrong number of operands");
    EXPECT_PROGRAM_FAULT(mma->args[ARG_B], product, "not defined there");
    EXPECT_PROGRAM_FAULT(store->args[0], product, "not defined there"); // outside its loop
    EXPECT_PROGRAM_FAULT(mma->args[ARG_B], mma->args[ARG_A], "a type or a shape");
    EXPECT_PROGRAM_FAULT(mma->type, TYPE_F16, "a type or a shape");
    EXPECT_PROGRAM_FAULT(mma->region, 0, "after a value of a later region");
    EXPECT_PROGRAM_FAULT(store->access, NULL, "must have an access");
    EXPECT_PROGRAM_FAULT(prev->opcode, IR_LAST, "no meaning");
    EXPECT_PROGRAM_FAULT(job.program.carries.at[0].init, product, "wrong init or value");
    EXPECT_PROGRAM_FAULT(job.program.loops.at[0].to, product, "wrong regions or bounds");
    EXPECT_PROGRAM_FAULT(job.program.regions.at[1].parent, NONE, "wrong regions or bounds");
}
END_TEST

static Task *find_task(TaskKind kind) {
    VEC_EACH (task, &job.kernel.tasks)
        if (task->kind == kind)
            return task;
    ck_abort_msg("no such task");
}

START_TEST(a_damaged_kernel) {
    Task *task = find_task(TASK_MMA);
    Task *fetch = find_task(TASK_FETCH);
    Node *mma = &job.kernel.nodes.at[task->node];
    EXPECT_KERNEL_FAULT(mma->product, 99, "does not exist");
    EXPECT_KERNEL_FAULT(mma->args[MMA_ADDEND], task->node, "does not come before it");
    EXPECT_KERNEL_FAULT(mma->width, 0, "must have a width");
    EXPECT_KERNEL_FAULT(job.kernel.products.at[0].steps.at[0].b.row, 16, "outside its buffer");
    EXPECT_KERNEL_FAULT(job.kernel.phis.at[0].init, NONE, "lacks its value or its init");
    EXPECT_KERNEL_FAULT(task->kind, TASK_COMPUTE, "does not follow its MMA");
    EXPECT_KERNEL_FAULT(task->variables.at[0].writer, 0, "does not write it");
    EXPECT_KERNEL_FAULT(fetch->buffer, NONE, "nothing writes");
}
END_TEST

static ValueId add_loop(Builder *builder, const char *name, ValueId trips, ValueId operand) {
    build_loop_start(builder, (Loop){.index = name, .from = trips, .to = trips});
    Value index = value_of(IR_INDEX, TYPE_I32, (Place){0});
    index.loop = builder->program->loops.count - 1;
    index.named = true;
    builder->line = name;
    ValueId sum = build_apply(builder, (Place){0}, FN_ADD, (ValueId[]){build_value(builder, index), operand});
    build_loop_end(builder);
    return sum;
}

START_TEST(loops_may_follow_one_another) {
    Program program = {.name = "two"};
    Builder builder = {.arena = &arena, .diag = &diag, .program = &program};
    build_start(&builder);
    ValueId three = build_integer(&builder, (Place){0}, 3);
    ValueId first = add_loop(&builder, "i", three, three);
    add_loop(&builder, "j", three, three);
    ck_assert_ptr_null(program_fault(&arena, &program));
    Text text = {.arena = &arena};
    program_print(&text, &program);
    ck_assert_str_eq(text_string(&text), "kernel two\nloop i from 3 to 3\n  %2: i32 = + i 3\n"
                                         "loop j from 3 to 3\n  %4: i32 = + j 3\n");
    add_loop(&builder, "k", three, first);
    expect_fault(program_fault(&arena, &program), "not defined there");
}
END_TEST

static void break_invariant(Twill *twill, void *state) {
    INVARIANT(&twill->work, state != NULL);
}

START_TEST(a_broken_invariant_is_an_internal_error) {
    Twill *twill = twill_new();
    ck_assert_int_eq(context_enter(twill, break_invariant, NULL), TWILL_NO);
    ck_assert_contains(twill_error(twill), "error: internal error: test_verify.c:");
    ck_assert_contains(twill_error(twill), "state != NULL\n");
    ck_assert_int_eq(twill_solve(twill, "tests/ir/small.yaml"), TWILL_OK);
    ck_assert_str_eq(twill_error(twill), "");
    twill_free(twill);
}
END_TEST

START_TEST(an_error_keeps_its_place_apart_from_its_cause) {
    Source source = {"odd: error: name.yaml", "a: b\n", 5};
    Diag error = {.arena = &arena};
    diag_at(&error, (Place){&source, 1, 4}, "%s is wrong", "b");
    diag_note(&error, "note: try c\n");
    ck_assert_str_eq(error.cause, "b is wrong\n");
    ck_assert_int_eq(error.column, 4);
    ck_assert_str_eq(diag_text(&error),
                     "odd: error: name.yaml:1:4: error: b is wrong\n  a: b\n     ^\nnote: try c\n");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("verify", &suite);
    tcase_add_checked_fixture(tests, compile, release);
    tcase_add_test(tests, a_damaged_program);
    tcase_add_test(tests, a_damaged_kernel);
    tcase_add_test(tests, loops_may_follow_one_another);
    tcase_add_test(tests, a_broken_invariant_is_an_internal_error);
    tcase_add_test(tests, an_error_keeps_its_place_apart_from_its_cause);
    return suite;
}
