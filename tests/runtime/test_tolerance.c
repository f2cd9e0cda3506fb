// A "kernel" here is the reference of an edited file, or a model of the tensor core.
#include "runtime/data.h"
#include "runtime/validate.h"
#include "support/kernel.h"

#include <math.h>

static Text report = {.arena = &arena};

static Expectation expect(const char *text, const char *defines) {
    const Program *program = kernel(text, defines);
    Expectation expectation;
    ck_assert(expectation_make(&arena, &diag, program, data_load(&arena, &diag, program, NULL, 3), NULL, NULL,
                               &expectation));
    return expectation;
}

typedef struct Edit {
    const char *example, *defines, *old, *new;
} Edit;

static bool passes(const char *text, const Edit *edit) {
    Expectation expectation = expect(text, edit->defines);
    const Array *results = expect(edited(text, edit->old, edit->new), edit->defines).reference;
    return validate(&arena, &diag, &expectation, results, &report);
}

#define SMALL_ATTENTION "H=1 SQ=32 BM=32 D=64 SK=500"
#define LONG_GEMM "M=32 N=32 BM=32 BN=32 K=4096"

static const Edit FAULTS[] = {
    {"gemm", LONG_GEMM, "to: cdiv(K, BK)", "to: cdiv(K, BK) - 1"},
    {"gemm", LONG_GEMM, "B[j * BN, k * BK]", "B[j * BN, (k - (k == 9)) * BK]"},
    {"gemm", LONG_GEMM, "A[i * BM, k * BK]", "A[i * BM, k * BK:K - 1]"},
    {"gemm", LONG_GEMM, "prev(acc)", "bf16(prev(acc))"},
    {"gemm", LONG_GEMM, "], acc)", "], acc * 1.02)"},
    {"gemm_fp8_blockwise", "M=32 BM=32 N=32 K=2048", "SB[j, k]", "SB[j, k - (k == 9)]"},
    {"attention", SMALL_ATTENTION, "< SK", "<= SK"},
    {"attention", SMALL_ATTENTION, "< SK", "< SK - 1"},
    {"attention", SMALL_ATTENTION, "prev(o) * alpha", "prev(o)"},
    {"attention", SMALL_ATTENTION, "f16(p)", "f16(bf16(p))"},
    {"attention_fp8", SMALL_ATTENTION, "< SK", "< SK - 1"},
    {"attention_softcap", SMALL_ATTENTION, "< SK", "< SK - 1"},
    {"attention_causal", "G=1 SQ=32 BM=32 D=64 WINDOW=300", "back < WINDOW", "back <= WINDOW"},
    {"attention_causal", "G=1 SQ=32 BM=32 D=64 SK=20", "where(l > 0, 1 / l, 0)", "(1 / l)"},
    {"attention_causal", "G=1 SQ=32 BM=32 D=64 SK=20", "log(l)", "log(l) * 0 + max(log(l), -1e30)"},
    {"layer_norm_statistics", "M=8 BM=8", "squares / N", "squares / (N - 1)"},
};

START_TEST(a_fault_fails) {
    ck_assert_msg(!passes(example_text(FAULTS[_i].example), &FAULTS[_i]), "%s", text_string(&report));
    ck_assert_int_eq(diag.status, STATUS_NO);
    ck_assert_contains(diag_text(&diag), "but the reference is");
    ck_assert_contains(text_string(&report), ": WRONG, error ");
}
END_TEST

static const Edit LIBERTIES[] = {
    {"gemm_split_k", LONG_GEMM, "SPLITS: 4", "SPLITS: 13"},
    {"gemm", LONG_GEMM, "BK: 64", "BK: 16"},
    {"attention", SMALL_ATTENTION, "s * c - m * c", "(s - m) * c"},
    {"attention_softcap", SMALL_ATTENTION, "(scale / cap))", "(scale / cap)) * (1 + 1 / 2048)"},
    {"swiglu", "M=64 N=64", "sigmoid(gate)", "(1 / (1 + exp2(gate * -1.442695041)))"},
    {"attention_causal", "G=1 SQ=32 BM=32 D=64 SK=20", "log(l)", "log2(l) * 0.69314718"},
};

START_TEST(what_a_kernel_may_do_passes) {
    ck_assert_msg(passes(example_text(LIBERTIES[_i].example), &LIBERTIES[_i]), "%s", diag_text(&diag));
    ck_assert_contains(text_string(&report), ": ok, error ");
}
END_TEST

static const char JUMPS[] = "name: jumps\n"
                            "tensors:\n"
                            "  X: {type: f32, shape: [256, 256], tile: [256, 256]}\n"
                            "  Y: {type: f32, shape: [3, 256, 256], tile: [256, 256]}\n"
                            "  I: {type: i32, shape: [256, 256], tile: [256, 256]}\n"
                            "loop:\n"
                            "  index: j\n"
                            "  to: 1\n"
                            "  ops:\n"
                            "    t: tanh(load(X[0, 0]))\n"
                            "    a: store(Y[0, 0, 0], where(t > 0.5, 100, t))\n"
                            "    b: store(Y[1, 0, 0], e5m2(t))\n"
                            "    c: store(Y[2, 0, 0], 1 / (t - 0.25))\n"
                            "    d: store(I[0, 0], t * 10)\n";

START_TEST(a_tiny_error_may_cross_a_threshold) {
    ck_assert_msg(passes(JUMPS, &(Edit){NULL, "", "0, 0]))", "0, 0])) * (1 - 1 / 2048)"}), "%s",
                  diag_text(&diag));
    ck_assert(!passes(JUMPS, &(Edit){NULL, "", "t > 0.5", "t > 0.505"}));
}
END_TEST

START_TEST(a_sigmoid_is_held_to_the_accuracy_of_its_exponential) {
    const char *text = edited(JUMPS, "tanh", "sigmoid"), *exact = "sigmoid(load(X[0, 0]))";
    Edit expanded = {NULL, "", exact, "1 / (1 + exp2(load(X[0, 0]) * -1.442695041)) * (1 + 1 / 4194304)"};
    ck_assert_msg(passes(text, &expanded), "%s", diag_text(&diag));
    ck_assert(!passes(text, &(Edit){NULL, "", exact, "sigmoid(load(X[0, 0]) * 1.001)"}));
}
END_TEST

// One step of Hopper's tensor core: every term is cut to `bits` places below the greatest, and so is the sum.
static float truncating_step(float sum, const Element *a, const Element *b, int terms, int bits) {
    double greatest = fabsf(sum);
    for (int k = 0; k < terms; k++)
        greatest = fmax(greatest, fabsf(a[k].f * b[k].f));
    double unit = ldexp(1, ilogb(greatest + 1e-30) - bits), total = trunc(sum / unit) * unit;
    for (int k = 0; k < terms; k++)
        total += trunc(a[k].f * b[k].f / unit) * unit;
    unit = ldexp(1, ilogb(fabs(total) + 1e-30) - (bits < 23 ? bits : 23));
    return (float)(trunc(total / unit) * unit);
}

START_TEST(truncating_accumulation_passes) {
    enum { SIDE = 32, K = 4096 };
    bool fp8 = _i % 2, positive = _i / 2;
    const char *text = example_text("gemm"), *type = fp8 ? "type: e4m3" : "type: f16";
    text = edited(edited(edited(text, "type: bf16", type), "type: bf16", type), "type: bf16", "type: f32");
    const Program *program = kernel(text, LONG_GEMM);
    Array *arrays = data_load(&arena, &diag, program, NULL, 5);
    for (int i = 0; positive && i < 2 * SIDE * K; i++)
        arrays[i % 2].at[i / 2].f = fabsf(arrays[i % 2].at[i / 2].f);
    Array results[] = {arrays[0], arrays[1], array_copy(&arena, &arrays[2])};
    int terms = fp8 ? 32 : 16;
    Expectation expectation;
    ck_assert(expectation_make(&arena, &diag, program, arrays, NULL, NULL, &expectation));
    for (int trips = K / 64; trips >= K / 64 - !positive; trips--) {
        for (int i = 0; i < SIDE * SIDE; i++) {
            float sum = 0;
            for (int k = 0; k < trips * 64; k += terms)
                sum = truncating_step(sum, arrays[0].at + i / SIDE * K + k, arrays[1].at + i % SIDE * K + k,
                                      terms, fp8 ? 13 : 25);
            results[2].at[i].f = sum;
        }
        ck_assert_msg(validate(&arena, &diag, &expectation, results, &report) == (trips == K / 64), "%s",
                      text_string(&report));
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("tolerance", &suite);
    tcase_add_loop_test(tests, a_fault_fails, 0, COUNT_OF(FAULTS));
    tcase_add_loop_test(tests, what_a_kernel_may_do_passes, 0, COUNT_OF(LIBERTIES));
    tcase_add_test(tests, a_tiny_error_may_cross_a_threshold);
    tcase_add_test(tests, a_sigmoid_is_held_to_the_accuracy_of_its_exponential);
    tcase_add_loop_test(tests, truncating_accumulation_passes, 0, 4);
    return suite;
}
