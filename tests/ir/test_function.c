#include "base/arena.h"
#include "ir/function.h"
#include "support/suite.h"

#include <math.h>

static const struct {
    Function function;
    int32_t a, b, result;
} INTEGER_CASES[] = {
    {FN_ADD, INT32_MAX, 1, INT32_MIN},
    {FN_MUL, 65536, 65537, 65536},
    {FN_FLOOR_DIV, INT32_MIN, -1, INT32_MIN},
    {FN_FLOOR_DIV, 7, -2, -4},
    {FN_FLOOR_DIV, 7, 0, 0},
    {FN_MOD, INT32_MIN, -1, 0},
    {FN_MOD, 7, 0, 0},
    {FN_CDIV, INT32_MAX, 2, 1 << 30},
    {FN_CDIV, 7, -2, -3},
    {FN_CDIV, 7, 0, 0},
    {FN_SHIFT_RIGHT, -9, 1, -5},
    {FN_SHIFT_RIGHT, -9, 32, -1},
    {FN_SHIFT_RIGHT, 9, -1, 0},
    {FN_ABS, INT32_MIN, 0, INT32_MIN},
    {FN_NEGATE, INT32_MIN, 0, INT32_MIN},
    {FN_AND, 2, 4, 1},
    {FN_OR, 0, -3, 1},
    {FN_NOT, 5, 0, 0},
    {FN_LESS, INT32_MAX - 1, INT32_MAX, 1},
};

START_TEST(integers_wrap_and_round_down) {
    Element operands[] = {{.i = INTEGER_CASES[_i].a}, {.i = INTEGER_CASES[_i].b}};
    ck_assert_int_eq(function_apply(INTEGER_CASES[_i].function, TYPE_I32, TYPE_I32, operands).i,
                     INTEGER_CASES[_i].result);
}
END_TEST

static Element on_floats(Function function, Type result, float a, float b) {
    return function_apply(function, result, TYPE_F32, (Element[]){{.f = a}, {.f = b}});
}

START_TEST(special_floats) {
    ck_assert_float_eq(on_floats(FN_MAX, TYPE_F32, NAN, -1).f, -1);
    ck_assert_float_eq(on_floats(FN_MIN, TYPE_F32, 1, NAN).f, 1);
    ck_assert(signbit(on_floats(FN_MIN, TYPE_F32, 0.0F, -0.0F).f) &&
              !signbit(on_floats(FN_MAX, TYPE_F32, -0.0F, 0.0F).f));
    ck_assert_int_eq(on_floats(FN_GREATER_EQUAL, TYPE_I32, NAN, 0).i, 0);
    ck_assert_int_eq(on_floats(FN_NOT_EQUAL, TYPE_I32, NAN, NAN).i, 1);
    ck_assert_float_eq(on_floats(FN_SIGMOID, TYPE_F32, -INFINITY, 0).f, 0);
    ck_assert_int_eq(on_floats(FN_CONVERT, TYPE_I32, NAN, 0).i, 0);
    ck_assert_int_eq(on_floats(FN_CONVERT, TYPE_I32, 3e9F, 0).i, INT32_MAX);
    ck_assert_int_eq(on_floats(FN_CONVERT, TYPE_I32, -INFINITY, 0).i, INT32_MIN);
    ck_assert_float_eq(on_floats(FN_CONVERT, TYPE_F16, 1e5F, 0).f, INFINITY);
}
END_TEST

START_TEST(the_table_has_every_function) {
    for (Function function = 0; function < FN_COUNT; function++) {
        ck_assert_ptr_nonnull(function_name(function));
        ck_assert_int_ge(function_arity(function), 1);
        ck_assert(function_has(function, ON_FLOATS) || function_has(function, ON_INTEGERS));
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("function", &suite);
    tcase_add_loop_test(tests, integers_wrap_and_round_down, 0, COUNT_OF(INTEGER_CASES));
    tcase_add_test(tests, special_floats);
    tcase_add_test(tests, the_table_has_every_function);
    return suite;
}
