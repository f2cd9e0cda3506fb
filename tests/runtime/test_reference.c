#include "front/tokens.h"
#include "runtime/data.h"
#include "runtime/reference.h"
#include "support/kernel.h"

#include <math.h>

// NULL on error.
static Array *try_reference(const Program *program) {
    Array *arrays = data_load(&arena, &diag, program, NULL, 1);
    return arrays && reference_run(&diag, program, arrays, 0) ? arrays : NULL;
}

static Array *reference(const Program *program) {
    Array *arrays = try_reference(program);
    ck_assert_msg(arrays, "%s", diag_text(&diag));
    return arrays;
}

static const char *values_of(const Array *array) {
    Text text = {.arena = &arena};
    for (int64_t i = 0; i < array->count; i++)
        text_printf(&text, "%s%g", i ? " " : "", array_get(array, i));
    return text_string(&text);
}

START_TEST(attention_is_a_softmax) {
    enum { SQ = 7, SK = 23, D = 13 };
    const Array *arrays =
        reference(kernel(example_text("attention"), "H=1 SQ=7 SK=23 D=13 BM=5 BN=9 scale=0.5"));
    const Element *q = arrays[0].at, *k = arrays[1].at, *v = arrays[2].at, *o = arrays[3].at;
    for (int i = 0; i < SQ * D; i++) {
        double sum = 0, weights = 0;
        for (int key = 0; key < SK; key++) {
            double logit = 0;
            for (int d = 0; d < D; d++)
                logit += q[i / D * D + d].f * k[key * D + d].f;
            weights += exp(logit / 2);
            sum += exp(logit / 2) * v[key * D + i % D].f;
        }
        ck_assert_double_eq_tol(o[i].f, sum / weights, 2e-3);
    }
}
END_TEST

static const char SMALL[] = "name: small\n"
                            "sizes: {TILES: 1, TRIPS: 1}\n"
                            "tensors:\n"
                            "  Y: {type: i32, shape: [2, 3], tile: [2, 3]}\n"
                            "  X: {type: i32, shape: [2, 3], tile: [2, 3], example: [[1, 2, 3], [4, 5, 6]]}\n"
                            "grid: {i: TILES}\n"
                            "loop:\n"
                            "  index: t\n"
                            "  to: TRIPS\n"
                            "  ops:\n"
                            "    x: load(X[0, 0])\n"
                            "    y: LINE\n";

static const char *const ACCESSES[][2] = {
    {"store(Y[0, 0], load(X[-1, 1]))", "0 0 0 2 3 0"},
    {"store(Y[0, 0], load(X[:1, -1:1]))", "0 1 0 0 0 0"},
    {"store(Y[0, 0], load(X[2147483647, -2147483648]) + 1)", "1 1 1 1 1 1"},
    {"store(Y[1, -1], x)", "0 0 0 2 3 0"},
    {"store(Y[0:9, 0:2], x)", "1 2 0 4 5 0"},
    {"store(Y[0, 0], hcat(x[:, 2:], x[:, :2].T))", "3 1 4 6 2 5"},
    {"store(Y[0, 0], vcat(colsum(x), rowmin(x.T).T - 9))", "5 7 9 -8 -7 -6"},
    {"store(Y[0, 0], rowmax(x) * -0.5)", "-1 -1 -1 -3 -3 -3"},
    {"add_to(Y[0, 0], mma(f16(x), f16(rows(3) <= cols(3)), 10))", "11 13 16 14 19 25"},
};

START_TEST(accesses_and_shapes) {
    ck_assert_str_eq(values_of(reference(kernel(edited(SMALL, "LINE", ACCESSES[_i][0]), ""))),
                     ACCESSES[_i][1]);
}
END_TEST

static const char NESTED[] = "name: nested\n"
                             "sizes: {N: 4}\n"
                             "tensors:\n"
                             "  Y: {type: i32, shape: [N + 2]}\n"
                             "loop:\n"
                             "  index: i\n"
                             "  to: N\n"
                             "  init: {total: 100, fib: -1}\n"
                             "  before: {limit: 2 * i}\n"
                             "  loop:\n"
                             "    index: j\n"
                             "    from: -1\n"
                             "    to: limit - 1\n"
                             "    init: {fib: 1, sum: prev(total)}\n"
                             "    ops:\n"
                             "      fib: prev(fib) + prev(fib, 2)\n"
                             "      sum: prev(sum) + j\n"
                             "  after:\n"
                             "    total: sum\n"
                             "    each: store(Y[i], fib)\n"
                             "after:\n"
                             "  a: store(Y[N], total)\n"
                             "  b: store(Y[N + 1], fib)\n";

START_TEST(carries_of_nested_loops) {
    ck_assert_str_eq(values_of(reference(kernel(NESTED, ""))), "1 3 8 21 110 21");
    ck_assert_str_eq(values_of(reference(kernel(NESTED, "N=0"))), "100 -1");
}
END_TEST

START_TEST(elements_written_twice) {
    const char *store = edited(SMALL, "LINE", "store(Y[0, 2 * i], x)");
    ck_assert(!try_reference(kernel(store, "TILES=2")));
    ck_assert_int_eq(diag.status, STATUS_NO);
    ck_assert_contains(diag_text(&diag),
                       "k.yaml:12:8: error: Y[0, 2] is stored twice by two work tiles, (i=0) and (i=1)");
    const Program *again = kernel(edited(SMALL, "LINE", "store(Y[0, 0], x + t)"), "TRIPS=3");
    ck_assert_str_eq(values_of(reference(again)), "3 4 5 6 7 8");
    ck_assert(!try_reference(kernel(edited(SMALL, "LINE", "store(Y[0, 0], x)"), "TILES=2")));
    ck_assert(!try_reference(kernel(edited(SMALL, "LINE", "store(Y[0, t], x)"), "TRIPS=2")));
    ck_assert_contains(diag_text(&diag), "Y[0, 1] is stored twice in one work tile");
    ck_assert(
        !try_reference(kernel(edited(SMALL, "LINE", "add_to(Y[1, 1], x)\n    z: store(Y[0, 0], x)"), "")));
    ck_assert_contains(diag_text(&diag),
                       "Y[1, 1] is both stored and added to in one work tile: by 'y' on line 12");
    const Program *adds = kernel(edited(SMALL, "LINE", "add_to(Y[0, 0], x)"), "TILES=2 TRIPS=5");
    ck_assert_str_eq(values_of(reference(adds)), "10 20 30 40 50 60");
}
END_TEST

// An example, definitions, and the message.
static const char *const TOO_MUCH[][3] = {
    {"gemm", "M=2147483647 K=2147483647", "'A' is [2147483647, 2147483647], but `run` holds at most"},
    {"attention", "B=0 H=2147483647 SQ=2147483647", "`run` holds at most"},
    {"gemm_split_k", "SPLITS=2147483647", "work tiles, and may have at most 2147483647"},
    {"gemm_split_k", "SPLITS=1000000000", "operations for the reference"},
    {"attention", "D=1 SQ=500000 SK=500000", "operations for the reference"},
    {"gemm_w4a16", "K=511", "must be even"},
    {"attention_packed", "B=5", "its example has only 5 values"},
};

START_TEST(what_cannot_run_is_refused) {
    ck_assert(!try_reference(kernel(example_text(TOO_MUCH[_i][0]), TOO_MUCH[_i][1])));
    ck_assert_int_eq(diag.status, STATUS_BAD_INPUT);
    ck_assert_contains(diag_text(&diag), TOO_MUCH[_i][2]);
}
END_TEST

static uint32_t mix(uint32_t a, uint32_t b) {
    uint32_t h = (a + 0x7F4A7C15U) * 0x9E3779B1U + b;
    h = (h ^ h >> 15) * 0x85EBCA6BU;
    return h ^ h >> 13;
}

START_TEST(tokens_follow_data_edges) {
    enum { TRIPS = 5 };
    Op ops[] = {op_default("late", 1), op_default("early", 1)};
    Edge edges[] = {{.from = 0, .to = 0, .distance = 2, .data = true},
                    {.from = 1, .to = 0, .data = true},
                    {.from = 0, .to = 1, .distance = 1}};
    Graph graph = {.name = "2-op loop", .ops = {ops, 2, 2}, .edges = {edges, 3, 3}};
    Program program;
    program_of_graph(&arena, &graph, TRIPS, &program);
    ck_assert_str_eq(program.name, "graph_2_op_loop");
    const Array *tokens = reference(&program);
    ck_assert_int_eq(tokens->count, 3 * 2 * TRIPS);
    for (uint32_t tile = 0; tile < 3; tile++)
        for (uint32_t trip = 0; trip < TRIPS; trip++) {
            const Element *late = tokens->at + tile * 2 * TRIPS, *early = late + TRIPS;
            uint32_t own = trip < 2 ? mix(0, UINT32_MAX) : (uint32_t)late[trip - 2].i,
                     input = mix(mix(1, tile), trip);
            ck_assert_uint_eq((uint32_t)early[trip].i, input);
            ck_assert_uint_eq((uint32_t)late[trip].i, mix(mix(mix(mix(0, tile), trip), own), input));
        }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("reference", &suite);
    tcase_add_test(tests, attention_is_a_softmax);
    tcase_add_loop_test(tests, accesses_and_shapes, 0, COUNT_OF(ACCESSES));
    tcase_add_test(tests, carries_of_nested_loops);
    tcase_add_test(tests, elements_written_twice);
    tcase_add_loop_test(tests, what_cannot_run_is_refused, 0, COUNT_OF(TOO_MUCH));
    tcase_add_test(tests, tokens_follow_data_edges);
    return suite;
}
