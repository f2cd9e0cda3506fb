// Division by prepared divisors, and the walk in bands.
#include "base/arena.h"
#include "base/random.h"
#include "plan/walk.h"
#include "support/suite.h"

#include <limits.h>

enum { CASES = 20000, LONGEST_SIDE = 12 };

static void check_division(unsigned n, unsigned value) {
    Divisor by = divisor_make(value);
    if (divided(n, by) != n / value || left_over(n, by) != n % value)
        ck_abort_msg("%u by %u", n, value);
}

// An inexact factor shows first beside the largest multiple.
START_TEST(division_is_exact) {
    Random random = {1};
    for (int i = 0; i < CASES; i++) {
        unsigned value = 1 + ((unsigned)random_below(&random, INT_MAX) >> random_below(&random, 31));
        unsigned multiple = INT_MAX / value * value;
        const unsigned numbers[] = {0, value - 1, value, multiple - 1, multiple, INT_MAX};
        for (int n = 0; n < COUNT_OF(numbers); n++)
            check_division(numbers[n], value);
    }
}
END_TEST

static void check_bands(unsigned height, unsigned width, unsigned rows) {
    Bands bands = bands_make(height, width, rows);
    unsigned n = 0;
    for (unsigned top = 0; top < height; top += rows) {
        for (unsigned column = 0; column < width; column++) {
            for (unsigned row = top; row < top + rows && row < height; row++) {
                BandPoint point = band_point(n++, &bands);
                if (point.row != row || point.column != column)
                    ck_abort_msg("point %u of %u by %u, in bands of %u", n - 1, height, width, rows);
            }
        }
    }
}

START_TEST(bands_go_down_each_column_in_turn) {
    for (unsigned height = 1; height <= LONGEST_SIDE; height++)
        for (unsigned width = 1; width <= LONGEST_SIDE; width++)
            for (unsigned rows = 1; rows <= LONGEST_SIDE; rows++)
                check_bands(height, width, rows);
}
END_TEST

START_TEST(sets_are_of_like_size_and_keep_clusters_whole) {
    ck_assert_uint_eq(set_size(32, 0.5, 1), 32);
    ck_assert_uint_eq(set_size(32, 2.5, 1), 11);
    ck_assert_uint_eq(set_size(32, 2.5, 2), 12);
    ck_assert_uint_eq(set_size(32, 1e30, 2), 2);
    ck_assert_uint_eq(set_size(0, 0, 2), 2);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("walk", &suite);
    tcase_add_test(tests, division_is_exact);
    tcase_add_test(tests, bands_go_down_each_column_in_turn);
    tcase_add_test(tests, sets_are_of_like_size_and_keep_clusters_whole);
    return suite;
}
