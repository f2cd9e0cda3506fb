#include "base/random.h"
#include "sample.h"

static void check_refused(const char *text, const char *defines, const char *message) {
    ck_assert_msg(!try_kernel(text, defines), "accepted, though it should give: %s", message);
    ck_assert_int_eq(diag.status, STATUS_BAD_INPUT);
    ck_assert_contains(diag_text(&diag), message);
}

// A line of the loop, and the message. The expression after "x: " starts in column 8.
static const char *const BAD_LINES[][2] = {
    {"x: a +", "22:11: error: expected a value, but the expression ends"},
    {"x: 'a + * a'", "22:13: error: expected a value, not '*'"},
    {"x: a a", "22:10: error: expected an operator, not 'a'"},
    {"x: max(a, 1", "expected ',' or ')'"},
    {"x: a if k else 0", "where(condition, a, b)"},
    {"x: a ** 2", "22:10: error: '**' is not an operator"},
    {"x: a @ a", "is written mma(a, b)"},
    {"x: a \xE2\x88\x92 1", "22:10: error: '\xE2\x88\x92' is not ASCII"},
    {"x: 1.2.3", "'1.2.3' is not a number"},
    {"x: 010", "leading zero"},
    {"x: 1e39", "too large for f32"},
    {"x: 2147483648", "does not fit in 32 bits"},
    {"x: a.t", "expected T after '.'"},
    {"x: load(A[::2, 0])", "a range of a tensor has no step"},
    {"x:", "is empty"},
    {"x: [a]", "is a list"},
    {"x: a * scal", "22:12: error: unknown name 'scal'; did you mean 'scale'?"},
    {"x: rowmx(a)", "22:8: error: unknown function 'rowmx'; did you mean 'rowmax'?"},
    {"x: laod(A[0, 0])", "did you mean 'load'?"},
    {"x: row_sum(a)", "did you mean 'rowsum'?"},
    {"x: relu(a)", "unknown function 'relu'; write max(x, 0)"},
    {"x: cosh(a)", "unknown function 'cosh' (the functions are load, store, "},
    {"x: sum(a, 0)", "colsum(x), colmax(x) and colmin(x) axis 0"},
    {"x: sum(a, axis=1)", "22:15: error: no function takes 'axis'; rowsum(x), "},
    {"x: max(a, dim = 1)", "no function takes 'dim'"},
    {"x: max(a)", "to reduce a tile, write rowmax(x)"},
    {"x: mma(a, a.T, acc=0)", "arguments go by position"},
    {"x: where(k = 1, a, 0)", "a comparison is written '=='"},
    {"x: a.sum(1)", "there are no methods or modules"},
    {"x: exp(a, a)", "exp takes 1 argument, not 2"},
    {"x: mma(a)", "mma takes 2 or 3 arguments, not 1"},
    {"x: x + a", "prev(x) is its value of the trip before"},
    {"x: A", "'A' is a tensor; read it with load(A[...])"},
    {"x: A[0, 0]", "'A' is a tensor"},
    {"x: load(a[0, 0])", "'a' is not a tensor"},
    {"x: load(A)", "takes a position in a tensor"},
    {"x: load(A[0])", "'A' has 2 dimensions, but is given 1 index"},
    {"x: load(A[k / 2, 0])", "22:17: error: an index must be an integer, not f32"},
    {"x: load(A[rows(1), 0])", "an index must be a scalar or a column of [64, 1], not [1, 1]"},
    {"x: a + a.T", "22:10: error: the shapes [64, 32] and [32, 64] do not broadcast"},
    {"x: a // 2", "'//' takes integers, not f16"},
    {"x: k % (BM - 64)", "divides by the constant 0"},
    {"x: mma(a * 2, a.T)", "its first operand is f32; convert it, as in f16(x)"},
    {"x: mma(a, bf16(a).T)", "operands of one type, not f16 and bf16"},
    {"x: mma(a, a)", "is a .T missing?"},
    {"x: mma(a, a.T, a)", "[64, 64] and [64, 32] do not broadcast"},
    {"x: rowsum(k)", "takes tiles, not scalars"},
    {"x: hcat(a, a.T)", "equal numbers of rows"},
    {"x: a[0:65]", "reaches outside the tile's 64 rows"},
    {"x: a[:, 8:8]", "takes none of the tile's 32 columns"},
    {"x: a[k:8]", "must be a constant"},
    {"x: a[3]", "a tile takes ranges"},
    {"x: rows(0)", "must be from 1 to 1048576, not 0"},
    {"x: rows(2048) + cols(2048)", "a tile may have at most 1048576 elements"},
    {"x: prev(a)", "22:13: error: prev(a) needs an init"},
    {"x: prev(top)", "'top' is not one"},
    {"x: prev(x + 1)", "prev takes a name"},
    {"x: prev(x, 17)", "must be from 1 to 16, not 17"},
    {"x: hcat(prev(x), a)", "the shape or type of 'x' changes from trip to trip"},
    {"x: 1 + store(OUT[0, 0], a)", "store must stand alone"},
    {"x: store(OUT[0, 0], a)", "'x' writes to a tensor, and has no value"},
    {"x: 0\n    y: store(W[0, 0, 0], a)", "can only be read"},
    {"x: 0\n    y: store(OUT[0, 0], a.T)", "does not broadcast to it; is a .T missing?"},
    {"x: 0\n    y: add_to(SUM[0], a)", "one element at a time"},
    {"x: 0\n    top: 1", "23:5: error: 'top' is already defined on line 15"},
    {"x: 0\n    2y: 1", "'2y' is not a name"},
    {"xx: 0", "'x' has an init, but no line of this loop defines it; did you mean"},
    {"x: 0\nafter:\n  y: a", "'a' is used after the loop over 'k', so it needs an init"},
    {"x: 0\nafter:\n  y: k", "only inside its loop"},
    {"x: 0\nafter:\n  y: prev(x)", "only inside the loop that defines 'x'"},
    {"x: 0\n  after: {y: 1}", "'after' stands beside a 'loop'"},
    {"x: 0\n  loop: {index: j, to: 1, ops: {}}", "in place of 'ops'"},
    {"x: 0\ntune: {M: [1]}", "only params are tuned"},
    {"x: 0\ntune: {BM: []}", "at least one value"},
    {"x: 0\ntune: {BM: [1.5]}", "must be a whole number"},
};

START_TEST(bad_lines) {
    check_refused(sample_with(BAD_LINES[_i][0]), "", BAD_LINES[_i][1]);
}
END_TEST

// Text of the sample, what replaces it, and the message.
static const char *const BAD_EDITS[][3] = {
    {"name: sample", "name: my-kernel", "1:7: error: 'my-kernel' is not a name"},
    {"name: sample", "", "needs the key 'name'"},
    {"scalars", "scalar", "did you mean 'scalars'?"},
    {"BM: 64", "BM: 6.4", "a param must be an integer"},
    {"BM: 64", "BM: BK", "'BK' is used before it is defined"},
    {"M: 100", "M: -1", "a size must be from 0"},
    {"scale: 0.5", "scale: M", "a default may use only params"},
    {"type: f16", "type: fp16", "unknown type 'fp16'"},
    {"type: f16, ", "", "tensor 'A' needs the key 'type'"},
    {"[M, K]", "[]", "from 1 to 8 extents"},
    {"[M, K]", "[cdiv(M, 2), K]", "in quotes or in block style"},
    {"[M, K]", "[M, i]", "a shape may use only params and sizes"},
    {"[BM, BK]", "[M, BK]", "a tile may use only params, and 'M' is not one"},
    {"[BM, BK]", "[1, BM, BK]", "from 1 to 2 extents, not 3"},
    {"[BM, 1, BK]", "[BM, 2, BK]", "only two extents"},
    {"[1, 2]", "[1, 2.5]", "2.5 is not a value of type i32"},
    {"i: cdiv(M, BM)", "i: load(START[0])", "the grid may use only params and sizes"},
    {"i: cdiv(M, BM)", "i: i32(M / 2)", "13:12: error: an extent is computed with integers alone"},
    {"to: cdiv(K, BK)", "to: scale", "'to' must be an integer"},
    {"to: cdiv(K, BK)", "from: 1", "needs the key 'to'"},
    {"{x: 0}", "{x: a}", "'a' is used before it is defined"},
    {"{x: 0}", "{x: cols(5)}", "'x' is [64, 32], and its init of [1, 5] does not broadcast"},
};

START_TEST(bad_sections) {
    check_refused(edited(sample_with("x: a"), BAD_EDITS[_i][0], BAD_EDITS[_i][1]), "", BAD_EDITS[_i][2]);
}
END_TEST

START_TEST(fp8_has_no_atomic_add) {
    const char *text = edited(sample_with("x: 0\n    y: add_to(SUM[0], 1)"), "type: f32", "type: e5m2");
    check_refused(text, "", "23:8: error: there is no atomic add of e5m2");
}
END_TEST

START_TEST(bad_defines) {
    const char *text = sample_with("x: a");
    check_refused(text, "BM", "write it as NAME=VALUE");
    check_refused(text, "scael=1", "did you mean 'scale'?");
    check_refused(text, "START=1", "it has BM, BK, M, K, scale");
    check_refused(text, "M=-1", "a size must be a whole number from 0");
    check_refused(text, "M=4294967297", "a size must be a whole number");
    check_refused(text, "BM=1.5", "a param must be a whole number");
    check_refused(text, "scale=1,5", "a scalar must be a number");
    check_refused(text, "BM=0", "6:40: error: a tile's extent must be from 1 to 1048576, not 0");
}
END_TEST

static const char *repeated(const char *start, const char *piece, int count, const char *end) {
    Text text = {.arena = &arena};
    text_add(&text, start);
    for (int i = 0; i < count; i++)
        text_add(&text, strchr(piece, '#') ? edited(piece, "#", arena_printf(&arena, "%d", i)) : piece);
    text_add(&text, end);
    return sample_with(text_string(&text));
}

START_TEST(limits) {
    check_refused(repeated("x: ", "(", 100000, "1"), "", "nested more than 64 deep");
    check_refused(repeated("x: ", "not ", 100000, "1"), "", "nested more than 64 deep");
    check_refused(repeated("x: a", ".T", 100000, ""), "", "more than 1000 operators");
    check_refused(repeated("x: max(", "1, ", 100000, ")"), "", "at most 8192 terms");
    check_refused(repeated("x: 1", "\n    y#: 1", 3000, ""), "", "at most 2048 names");
    kernel(repeated("x: a", " + a", 900, ""), "");
    check_refused(
        "{name: n, tensors: {}, loop: {index: a, to: 1, loop: {index: b, to: 1, loop: {index: c, to: 1, "
        "loop: {index: d, to: 1, loop: {index: e, to: 1, ops: {}}}}}}}",
        "", "nested at most 4 deep");
}
END_TEST

START_TEST(damaged_files_get_an_error_with_a_place) {
    static const char *const FILES[] = {"attention_causal", "linear_cross_entropy", "mla_decode"};
    static const char PIECES[] = "()[]:,.-*<01 \nTijkmsB";
    Random random = {(uint64_t)_i};
    const char *original = example_text(FILES[_i]);
    int size = (int)strlen(original), refused = 0, trials = 400;
    for (int trial = 0; trial < trials; trial++) {
        char *text = arena_string(&arena, original, (size_t)size);
        for (int i = 0; i <= trial % 3; i++)
            text[size / 4 + random_below(&random, size * 3 / 4)] =
                PIECES[random_below(&random, COUNT_OF(PIECES) - 1)];
        if (try_kernel(text, ""))
            continue;
        refused++;
        ck_assert_contains(diag_text(&diag), "k.yaml:");
    }
    ck_assert_int_gt(refused, trials / 2);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("kernel errors", &suite);
    tcase_add_loop_test(tests, bad_lines, 0, COUNT_OF(BAD_LINES));
    tcase_add_loop_test(tests, bad_sections, 0, COUNT_OF(BAD_EDITS));
    tcase_add_test(tests, fp8_has_no_atomic_add);
    tcase_add_test(tests, bad_defines);
    tcase_add_test(tests, limits);
    tcase_add_loop_test(tests, damaged_files_get_an_error_with_a_place, 0, 3);
    return suite;
}
