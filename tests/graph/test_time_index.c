// The time-indexed baseline against the default encoding, and its normalisation against enumeration.
#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/solve.h"
#include "smt/time_index.h"
#include "support/random_graph.h"
#include "support/suite.h"

#include <stdlib.h>

enum { GRAPHS = 30, STAGES = 3 };

static Outcome solve_with(Arena *arena, const Graph *graph, Method method, Schedule *schedule) {
    Diag diag = {.arena = arena};
    Outcome outcome =
        solve(arena, &diag, graph, &(SolveOptions){.max_stages = STAGES, .method = method}, schedule);
    ck_assert_msg(outcome != OUTCOME_ERROR, "%s", diag_text(&diag));
    ck_assert(outcome != OUTCOME_SCHEDULE || schedule_verify(arena, graph, schedule, NULL));
    return outcome;
}

// TWILL_GRAPHS=N in the environment tries N graphs.
START_TEST(the_encodings_agree_on_small_costs) {
    const char *asked = getenv("TWILL_GRAPHS");
    int count = asked ? (int)strtol(asked, NULL, 10) : GRAPHS, feasible = 0, above_bound = 0;
    for (int seed = 0; seed < count; seed++) {
        Arena arena = {0};
        Graph graph = random_graph(&arena, &(Random){(uint64_t)seed}, 2 + seed % 5, 4);
        Schedule ours, theirs;
        Outcome outcome = solve_with(&arena, &graph, METHOD_DIFFERENCE, &ours);
        ck_assert_msg(solve_with(&arena, &graph, METHOD_TIME_INDEXED, &theirs) == outcome, "seed %d", seed);
        if (outcome == OUTCOME_SCHEDULE) {
            ck_assert_msg(!theirs.rounded_ii && theirs.ii == ours.ii && theirs.stages == ours.stages &&
                              theirs.proof == ours.proof,
                          "seed %d", seed);
            feasible++;
            above_bound += ours.proof == PROOF_SOLVER;
        }
        arena_free(&arena);
    }
    ck_assert(above_bound > count / 10 && feasible < count);
}
END_TEST

static int64_t distortion(const int64_t *costs, const int64_t *small) {
    int64_t most = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            most = max_of(most, costs[i] * small[j] - costs[j] * small[i]);
    return most;
}

static int64_t least_distortion(const int64_t *costs, int most) {
    int64_t least = INT64_MAX;
    for (int a = 0; a <= most; a++)
        for (int b = 0; a + b <= most; b++)
            for (int c = !(a + b); a + b + c <= most; c++)
                least = min_of(least, distortion(costs, (int64_t[]){a, b, c}));
    return least;
}

START_TEST(normalisation_is_optimal) {
    Arena arena = {0};
    Random random = {0};
    for (int trial = 0; trial < 300; trial++) {
        int64_t costs[3];
        for (int i = 0; i < 3; i++)
            costs[i] = (i ? costs[i - 1] : 0) + 1 + random_below(&random, 700);
        int most = 1 + random_below(&random, 30);
        const int64_t *small = normalise_costs(&arena, costs, 3, most);
        int64_t sum = small[0] + small[1] + small[2];
        ck_assert(sum >= 1 && sum <= most);
        ck_assert_int_eq(distortion(costs, small), least_distortion(costs, most));
    }
    arena_free(&arena);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("time_index", &suite);
    tcase_add_test(tests, the_encodings_agree_on_small_costs);
    tcase_add_test(tests, normalisation_is_optimal);
    return suite;
}
