#include "ir/print.h"
#include "sample.h"

#include <math.h>

static const Value *named(const Program *program, const char *name) {
    VEC_EACH (value, &program->values)
        if (value->named && !strcmp(value->name, name))
            return value;
    ck_abort_msg("no value is named %s", name);
    return NULL;
}

static const char *describe(const Value *value) {
    if (value->opcode == IR_CONSTANT && value->type == TYPE_I32)
        return arena_printf(&arena, "%d", value->constant.i);
    if (value->opcode == IR_CONSTANT)
        return arena_printf(&arena, "%s %.8g", type_name(value->type), value->constant.f);
    return value->tile ? arena_printf(&arena, "%s[%d, %d]", type_name(value->type), value->rows, value->cols)
                       : type_name(value->type);
}

static const char *printed(const Program *program) {
    Text text = {.arena = &arena};
    program_print(&text, program);
    return text_string(&text);
}

// An expression, and its value if it is a constant, else its type.
static const char *const MEANINGS[][2] = {
    {"2 + 3 * 4 - 1", "13"},
    {"20 - 4 - 3", "13"},
    {"-7 // 2", "-4"},
    {"-7 % 3", "2"},
    {"7 % -3", "-2"},
    {"cdiv(-7, 2)", "-3"},
    {"64 >> 1 + 1", "16"},
    {"6 & 3 == 2", "1"},
    {"12 & 8 >> 1", "4"},
    {"3 > 2 > 1", "1"},
    {"(3 > 2) > 1", "0"},
    {"not 1 == 2", "1"},
    {"1 or 0 and 0", "1"},
    {"5 and 7", "1"},
    {"not 0.5", "0"},
    {"-(- + 3)", "3"},
    {"0xF + 0b11 + 0o10 + 1_000", "1026"},
    {"-2147483648 - 1", "2147483647"},
    {"True + false", "1"},
    {"max(1, BM, 3,)", "64"},
    {"i32(-2.9)", "-2"},
    {"7 / 2", "f32 3.5"},
    {"1e-1 + .5 + 2.", "f32 2.5999999"},
    {"-.inf", "f32 -inf"},
    {"where(BM, 1, 2.0)", "f32 1"},
    {"f16(2049)", "f16 2048"},
    {"f32(e4m3(1000))", "f32 448"},
    {"sqrt(BM)", "f32 8"},
    {"M // 2", "i32"},
    {"M / 2", "f32"},
    {"scale > k", "i32"},
    {"load(START[i])", "i32"},
    {"-a", "f32[64, 32]"},
    {"a.T", "f16[32, 64]"},
    {"a > 0", "i32[64, 32]"},
    {"where(k, a, a)", "f32[64, 32]"},
    {"rows(3) + cols(5)", "i32[3, 5]"},
    {"rows(1) * 2", "i32[1, 1]"},
    {"rowmax(a)", "f32[64, 1]"},
    {"colsum(a > 0)", "i32[1, 32]"},
    {"mma(a, a.T)", "f32[64, 64]"},
    {"mma(a.T, a, cols(BK))", "f32[32, 32]"},
    {"mma(a[:1], a.T, rows(8))", "f32[8, 64]"},
    {"a[8:24]", "f16[16, 32]"},
    {"a[-8:, :BK // 2]", "f16[8, 16]"},
    {"hcat(a, a, a)", "f16[64, 96]"},
    {"vcat(a, cols(BK))", "f32[65, 32]"},
    {"load(W[top, 1, 0])", "i32[64, 32]"},
    {"load(ROW[top:M, 0])", "bf16[1, 64]"},
    // The carried name's init is the integer 0.
    {"prev(x) + 1", "i32"},
    {"prev(x) + scale", "f32"},
    {"max(prev(x, 16), rowmax(a))", "f32[64, 1]"},
    {"f16(prev(x) + a)", "f16[64, 32]"},
    {"mma(f16(prev(x)), a.T)[:, :32] + a", "f32[64, 32]"},
    {"hcat(prev(x)[:, 32:96], a)", "f16[64, 96]"},
    {"prev(x).T + rows(8)", "i32[8, 8]"},
};

START_TEST(expressions_mean_what_they_do_in_python) {
    const Program *program = kernel(sample_with(arena_printf(&arena, "x: %s", MEANINGS[_i][0])), "");
    ck_assert_str_eq(describe(named(program, "x")), MEANINGS[_i][1]);
}
END_TEST

START_TEST(every_conversion_is_explicit) {
    const char *text =
        printed(kernel(sample_with("x: where(scale, bf16(a), k)\n    y: store(OUT[top:M, 0], prev(x))"), ""));
    ck_assert_contains(text, "x is 0:f32 then x\n");
    ck_assert_contains(text, "  %25: f32[64, 32] = convert a\n"
                             "  %26: bf16[64, 32] = convert %25\n");
    ck_assert_contains(text, "i32 = != scale 0:f32\n");
    ck_assert_contains(text, "f32 = convert k\n");
    ck_assert_contains(text, "y: f16[64, 32] = store OUT[top:M, 0] %");
}
END_TEST

START_TEST(prev_reads_a_name_from_further_down) {
    const char *text =
        edited(sample_with("y: mma(a, prev(x, 2).T)\n    x: prev(z)\n    z: a"), "{x: 0}", "{x: 0.1, z: 1}");
    const Program *program = kernel(text, "");
    ck_assert_str_eq(describe(named(program, "y")), "f32[64, 64]");
    ck_assert_contains(printed(program), "x is 0.0999755859:f16 then x; z is 1:f16 then a\n");
}
END_TEST

START_TEST(tiles_drop_literal_ones) {
    const Tensor *tensors = kernel(sample_with("x: 0"), "BM=1")->tensors.at;
    const int expected[][4] = {{0, 1, 1, 32}, {0, 2, 1, 32}, {-1, 0, 1, 1}, {-1, -1, 1, 1}};
    for (int i = 0; i < COUNT_OF(expected); i++) {
        int found[] = {tensors[i].row_dim, tensors[i].col_dim, tensors[i].tile_rows, tensors[i].tile_cols};
        for (int k = 0; k < COUNT_OF(found); k++)
            ck_assert_int_eq(found[k], expected[i][k]);
    }
}
END_TEST

START_TEST(defines_override_defaults) {
    const char *text = edited(edited(sample_with("x: BK"), "BK: 32", "BK: BM // 2"), "0.5", "1 / sqrt(BK)");
    const Program *program =
        kernel(arena_printf(&arena, "%stune: {BK: [16, 0x20]}\nmachine: any", text), "BM=8 M=0 M=7");
    ck_assert_int_eq(program->params.at[1].value.i, 4);
    ck_assert_int_eq(program->sizes.at[0].value.i, 7);
    ck_assert_float_eq(program->scalars.at[0].value.f, 0.5F);
    ck_assert_int_eq(program->tunings.at[0].param, 1);
    ck_assert_int_eq(program->tunings.at[0].values.at[1], 32);
    ck_assert_float_eq(kernel(text, "scale=-inf")->scalars.at[0].value.f, -INFINITY);
}
END_TEST

START_TEST(any_identifier_is_a_name) {
    static const char *const NAMES[] = {"max", "class", "y",  "n",   "on",   "null", "inf",
                                        "T",   "and",   "or", "not", "prev", "true"};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        const char *n = NAMES[i];
        const char *lines = arena_printf(
            &arena, "%s: 5\n    z: %s\n    x: max(%s - 1, z - 2) + (not %s and %s or 0)", n, n, n, n, n);
        ck_assert_str_eq(describe(named(kernel(sample_with(lines), ""), "x")), "4");
    }
}
END_TEST

START_TEST(the_way_a_file_is_saved_changes_nothing) {
    const char *plain = sample_with("x: prev(x) + a\n    y: store(OUT[top, k * BK], x)");
    const char *text = edited(plain, "A: {", "A: &half {");
    text = edited(text, "OUT: {type: f16, shape: [M, K], tile: [BM, BK]}", "'OUT': {<<: *half}");
    text = edited(edited(text, "prev(x) + a", ">\n      prev(x)\n      + a"), "i * BM",
                  "\"i * BM\" # first row");
    Text windows = {.arena = &arena};
    text_add(&windows, "\xEF\xBB\xBF---\r\n");
    for (; *text; text++)
        text_printf(&windows, "%s%c", *text == '\n' ? "\r" : "", *text);
    ck_assert_str_eq(printed(kernel(text_string(&windows), "")), printed(kernel(plain, "")));
}
END_TEST

START_TEST(nested_loops_have_their_regions) {
    const Program *program = kernel(example_text("linear_cross_entropy"), "");
    static const char *const NAMES[] = {"target", "j", "logits", "m", "out"};
    for (int region = 0; region < COUNT_OF(NAMES); region++)
        ck_assert_int_eq(named(program, NAMES[region])->region, region);
    VEC_EACH (carry, &program->carries)
        ck_assert_int_eq(carry->loop, !strcmp(carry->name, "logits"));
    for (int i = 1; i < program->values.count; i++)
        ck_assert_int_le(program->values.at[i - 1].region, program->values.at[i].region);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("read", &suite);
    tcase_add_loop_test(tests, expressions_mean_what_they_do_in_python, 0, COUNT_OF(MEANINGS));
    tcase_add_test(tests, every_conversion_is_explicit);
    tcase_add_test(tests, prev_reads_a_name_from_further_down);
    tcase_add_test(tests, tiles_drop_literal_ones);
    tcase_add_test(tests, defines_override_defaults);
    tcase_add_test(tests, any_identifier_is_a_name);
    tcase_add_test(tests, the_way_a_file_is_saved_changes_nothing);
    tcase_add_test(tests, nested_loops_have_their_regions);
    return suite;
}
