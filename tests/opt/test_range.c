// Range analysis against the language's own arithmetic, on random expressions whose values lie near overflow.
#include "base/arena.h"
#include "base/random.h"
#include "opt/range.h"
#include "support/suite.h"

enum { EXPRESSIONS = 200000, DEPTH = 4 };

// A value, and the range that is claimed for it.
typedef struct Sample {
    int32_t value;
    Range range;
} Sample;

static int64_t edge(Random *random) {
    static const int64_t EDGES[] = {0, 0, 16, 31, 128, 40503, 1 << 16, 1 << 30, INT32_MAX, INT32_MIN};
    int64_t near = EDGES[random_below(random, COUNT_OF(EDGES))];
    near += random_below(random, 2) ? random_below(random, 7) - 3 : 0;
    return (int32_t)(random_below(random, 4) ? near : -near);
}

static Sample leaf(Random *random) {
    int64_t a = edge(random), b = edge(random);
    if (random_below(random, 3) == 0)
        return (Sample){(int32_t)a, range_of_constant((int32_t)a)};
    int64_t low = a < b ? a : b, high = a < b ? b : a;
    const int64_t choices[] = {low, high, low + (int64_t)(random_next(random) % (uint64_t)(high - low + 1))};
    return (Sample){(int32_t)choices[random_below(random, 3)], range_between(low, high)};
}

static int64_t exact_result(Function function, int64_t a, int64_t b) {
    switch (function) {
    case FN_ADD:
        return a + b;
    case FN_SUB:
        return a - b;
    case FN_MUL:
        return a * b;
    case FN_NEGATE:
        return -a;
    default:
        return 0;
    }
}

static Sample expression(Random *random, int depth) {
    static const Function FUNCTIONS[] = {FN_ADD, FN_SUB,  FN_MUL,         FN_MUL,     FN_FLOOR_DIV,
                                         FN_MOD, FN_CDIV, FN_SHIFT_RIGHT, FN_BIT_AND, FN_NEGATE,
                                         FN_ABS, FN_MIN,  FN_MAX,         FN_LESS,    FN_WHERE};
    if (!depth || random_below(random, 4) == 0)
        return leaf(random);
    Function function = FUNCTIONS[random_below(random, COUNT_OF(FUNCTIONS))];
    Element values[3] = {0};
    Range ranges[3] = {0};
    for (int i = 0; i < function_arity(function); i++) {
        Sample operand = expression(random, depth - 1);
        values[i].i = operand.value;
        ranges[i] = operand.range;
    }
    Sample result = {function_apply(function, TYPE_I32, TYPE_I32, values).i, range_apply(function, ranges)};
    int64_t exact = exact_result(function, values[0].i, values[1].i);
    if (!range_meets(result.range, result.value, result.value))
        ck_abort_msg("function %d of %d and %d gives %d, outside its range", function, values[0].i,
                     values[1].i, result.value);
    if (exact != (int32_t)exact && !range_may_wrap(function, ranges))
        ck_abort_msg("function %d of %d and %d wraps", function, values[0].i, values[1].i);
    return result;
}

START_TEST(every_value_lies_in_its_range) {
    Random random = {2};
    for (int i = 0; i < EXPRESSIONS; i++)
        expression(&random, DEPTH);
}
END_TEST

START_TEST(the_start_of_a_tile_does_not_wrap) {
    Range blocks = range_apply(FN_CDIV, (Range[]){range_between(0, INT32_MAX), range_of_constant(128)});
    const Range operands[] = {range_between(0, blocks.high - 1), range_of_constant(128)};
    Range start = range_apply(FN_MUL, operands);
    ck_assert(!range_may_wrap(FN_MUL, operands) && range_is_natural(start) && start.zero_bits == 7);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("range", &suite);
    tcase_add_test(tests, every_value_lies_in_its_range);
    tcase_add_test(tests, the_start_of_a_tile_does_not_wrap);
    return suite;
}
