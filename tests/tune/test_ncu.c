// The layout is that of `ncu --csv --page=raw`; the units are those of --print-units=base and =auto.
#include "results/ncu.h"
#include "support/suite.h"

#include <math.h>

#define DURATION "gpu__time_duration.sum"
#define CLOCK "sm__cycles_elapsed.avg.per_second"
#define READ "dram__bytes_read.sum"
#define HITS "lts__t_sector_hit_rate.pct"

static const struct {
    const char *metric, *unit, *value, *counter;
    double expected;
} CASES[] = {
    {DURATION, "ns", "1420000", "ncu_ms", 1.42},
    {DURATION, "nsecond", "1,420,000", "ncu_ms", 1.42},
    {DURATION, "usecond", "1,420.50", "ncu_ms", 1.4205},
    {DURATION, "us", "12.5", "ncu_ms", 0.0125},
    {DURATION, "ms", "1.420000", "ncu_ms", 1.42},
    {DURATION, "second", "2", "ncu_ms", 2000},
    {CLOCK, "hz", "1755000000.50", "ncu_clock_mhz", 1755.0000005},
    {CLOCK, "Ghz", "1.755", "ncu_clock_mhz", 1755},
    {CLOCK, "cycle/second", "1,755,000,000", "ncu_clock_mhz", 1755},
    {CLOCK, "cycle/nsecond", "1.76", "ncu_clock_mhz", 1760},
    {CLOCK, "cycle/usecond", "990.25", "ncu_clock_mhz", 990.25},
    {READ, "byte", "12,884,901,888", "ncu_dram_read_bytes", 12884901888},
    {READ, "Kbyte", "1.02", "ncu_dram_read_bytes", 1020},
    {READ, "Mbyte", "268.435456", "ncu_dram_read_bytes", 268435456},
    {HITS, "%", "50.04", "ncu_l2_hit_pct", 50.04},
    {HITS, "%", "0", "ncu_l2_hit_pct", 0},
    {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "", "65,536", "ncu_bank_conflicts", 65536},
    {HITS, "%", "n/a", "ncu_l2_hit_pct", NAN},
    {HITS, "%", "", "ncu_l2_hit_pct", NAN},
    {HITS, "%", "nan", "ncu_l2_hit_pct", NAN},
    {HITS, "%", "50,04", "ncu_l2_hit_pct", NAN},
    {READ, "byte", "1.234.567", "ncu_dram_read_bytes", NAN},
    {READ, "byte/s", "1024", "ncu_dram_read_bytes", NAN},
    {DURATION, "fortnight", "1", "ncu_ms", NAN},
};

START_TEST(one_counter_and_no_other) {
    Arena arena = {0};
    const char *output = arena_printf(&arena,
                                      "==PROF== Connected to process 7 (/bin/twillc)\n"
                                      "C: ok\r\n"
                                      "\"ID\",\"Kernel Name\",\"Block Size\",\"%s\"\r\n"
                                      "\"\",\"\",\"\",\"%s\"\r\n"
                                      "\"0\",\"k(float *, \"\"x\"\")\",\"(384, 1, 1)\",\"%s\"\r\n",
                                      CASES[_i].metric, CASES[_i].unit, CASES[_i].value);
    double counters[NCU_COUNTERS], expected = CASES[_i].expected;
    ck_assert((ncu_parse(&arena, output, counters) != NULL) == (isnan(expected) != 0));
    for (int i = 0; i < NCU_COUNTERS; i++)
        if (isnan(expected) || strcmp(ncu_counter_name(i), CASES[_i].counter) != 0)
            ck_assert_double_nan(counters[i]);
        else
            ck_assert_double_le(fabs(counters[i] - expected), expected * 1e-12);
    arena_free(&arena);
}
END_TEST

START_TEST(output_without_counters_says_why) {
    Arena arena = {0};
    double counters[NCU_COUNTERS];
    ck_assert_str_eq(
        ncu_parse(&arena, "==PROF== Connected\n==ERROR== no permission\n==ERROR== more\n", counters),
        "ncu: no permission");
    ck_assert_str_eq(ncu_parse(&arena, "\"ID\",\"" HITS "\"\n\"\",\"%\"\n\"0\"", counters),
                     "ncu gave no counters");
    ck_assert_str_eq(ncu_parse(&arena, "\"", counters), "ncu gave no counters");
    arena_free(&arena);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("ncu", &suite);
    tcase_add_loop_test(tests, one_counter_and_no_other, 0, COUNT_OF(CASES));
    tcase_add_test(tests, output_without_counters_says_why);
    return suite;
}
