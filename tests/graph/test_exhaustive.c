// The solver, its encodings and its bounds against a search of every schedule of tiny random graphs.
// TWILL_GRAPHS=N in the environment tries N graphs in place of the usual number.
#include "graph/bound.h"
#include "graph/schedule.h"
#include "graph/smt2.h"
#include "graph/write.h"
#include "smt/encode.h"
#include "smt/insert.h"
#include "smt/solve.h"
#include "smt/tighten.h"
#include "support/random_graph.h"
#include "support/suite.h"

#include <stdlib.h>
#include <string.h>

typedef struct Trial {
    Arena *arena, *scratch;
    Engine *engine;
    Graph graph;
    Problem problem;
    int max_stages;
    const char *text; // for failures
} Trial;

static int graph_count(int usual) {
    const char *asked = getenv("TWILL_GRAPHS");
    return asked ? (int)strtol(asked, NULL, 10) : usual;
}

static Trial trial_new(Arena *arena, Engine *engine, int seed, int ops, int cycles, int max_stages) {
    Trial trial = {.arena = arena, .scratch = arena_child(arena), .engine = engine, .max_stages = max_stages};
    trial.graph = random_graph(arena, &(Random){(uint64_t)seed}, ops, cycles);
    trial.problem = problem_new(arena, arena_copy(arena, &trial.graph, sizeof trial.graph));
    Text text = {.arena = arena};
    text_printf(&text, "# seed %d, at most %d stages\n", seed, max_stages);
    graph_write(&text, &trial.graph);
    trial.text = text_string(&text);
    return trial;
}

#define EXPECT(trial, condition)                                                                             \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            ck_abort_msg("%s fails for\n%.3500s", #condition, (trial)->text);                                \
    } while (0)

// Only to cut the search short; the verifier has the last word.
static bool may_extend(const Graph *graph, const Schedule *schedule, int op) {
    VEC_EACH (edge, &graph->edges) {
        if (edge->from > op || edge->to > op)
            continue;
        int delay = graph->ops.at[edge->from].variable_latency ? 0 : edge->delay;
        if (schedule->start[edge->to] + edge->distance * schedule->ii < schedule->start[edge->from] + delay ||
            (edge->local && edge_crosses(schedule, edge)))
            return false;
    }
    return true;
}

static bool extend(Trial *trial, Schedule *schedule, int op, bool has_zero) {
    const Graph *graph = &trial->graph;
    if (op == graph->ops.count)
        return schedule_verify(trial->scratch, graph, schedule, NULL);
    if (op == 2)
        arena_free(trial->scratch);
    bool loads = graph->ops.at[op].variable_latency;
    int64_t starts = has_zero || op + 1 < graph->ops.count ? schedule->stages * schedule->ii : 1;
    for (int group = 0; group < (loads ? 1 : graph->machine.groups); group++)
        for (int64_t start = 0; start < starts; start++) {
            schedule->group[op] = loads ? LOADER : group;
            schedule->start[op] = start;
            if (may_extend(graph, schedule, op) && extend(trial, schedule, op + 1, has_zero || !start))
                return true;
        }
    return false;
}

static bool enumeration_finds(Trial *trial, int64_t ii, int stages) {
    Schedule schedule = schedule_new(trial->arena, &trial->graph, ii);
    schedule.stages = stages;
    return extend(trial, &schedule, 0, false);
}

static bool formula_finds(Trial *trial, int64_t ii, int stages, bool wide) {
    Scope scope = {.ii = ii, .stages = stages};
    TimeWindow window;
    Encoding encoding;
    int64_t spent = 0;
    arena_free(trial->scratch);
    if (wide)
        window_open_wide(trial->scratch, &trial->problem, scope, &window);
    else if (!window_open(trial->scratch, &trial->problem, scope, &window) || window_has_no_order(&window))
        return false;
    EXPECT(trial, encode(trial->scratch, trial->engine, &window, INT64_MAX, &encoding));
    Answer answer = formula_check(&encoding.formula, INT64_MAX, &spent);
    EXPECT(trial, answer != ANSWER_UNKNOWN);
    if (answer == ANSWER_YES) {
        Schedule found = encoding_schedule(trial->scratch, &encoding);
        EXPECT(trial, schedule_verify(trial->scratch, &trial->graph, &found, NULL) && found.stages <= stages);
    }
    return answer == ANSWER_YES;
}

static Z3_context script_reader;

static void open_script_reader(void) {
    script_reader = Z3_mk_context(NULL);
}

static void close_script_reader(void) {
    Z3_del_context(script_reader);
}

static bool script_finds(Trial *trial, int64_t ii, int stages) {
    arena_free(trial->scratch);
    Text script = {.arena = trial->scratch};
    graph_write_smt2(&script, &trial->graph, ii, stages);
    const char *body = strstr(text_string(&script), "(define-fun ii");
    const char *answer =
        Z3_eval_smtlib2_string(script_reader, arena_printf(trial->scratch, "(push)\n%s(pop)", body));
    EXPECT(trial, !strcmp(answer, "sat\n") || !strcmp(answer, "unsat\n"));
    return *answer == 's';
}

// `finds` is the judge. It goes a little past the solver's ceiling, to test that too.
static bool agrees(Trial *trial, bool (*finds)(Trial *, int64_t ii, int stages)) {
    int64_t ii = 1,
            ceiling = problem_ceiling(trial->arena, &trial->problem) + graph_traffic(&trial->graph, 0) + 1;
    while (ii <= ceiling && !finds(trial, ii, trial->max_stages))
        ii++;
    Diag diag = {.arena = trial->arena};
    Schedule best;
    Outcome outcome =
        solve(trial->arena, &diag, &trial->graph, &(SolveOptions){.max_stages = trial->max_stages}, &best);
    EXPECT(trial, outcome == (ii > ceiling ? OUTCOME_INFEASIBLE : OUTCOME_SCHEDULE));
    if (ii > ceiling)
        return false;
    EXPECT(trial, best.ii == ii && best.bound <= ii &&
                      best.proof == (best.bound == ii ? PROOF_BOUND : PROOF_SOLVER));
    EXPECT(trial,
           best.stages <= trial->max_stages && (best.stages == 1 || !finds(trial, ii, best.stages - 1)));
    EXPECT(trial, schedule_verify(trial->arena, &trial->graph, &best, NULL));
    return true;
}

static bool all_three_find(Trial *trial, int64_t ii, int stages) {
    bool exists = enumeration_finds(trial, ii, stages);
    EXPECT(trial, formula_finds(trial, ii, stages, false) == exists);
    EXPECT(trial, formula_finds(trial, ii, stages, true) == exists);
    return exists;
}

static bool wide_formula_finds(Trial *trial, int64_t ii, int stages) {
    return formula_finds(trial, ii, stages, true);
}

START_TEST(tiny_graphs_agree_with_enumeration) {
    Arena lasting = {0}, arena = {0};
    Engine *engine = engine_new(&lasting);
    int count = graph_count(200), feasible = 0;
    for (int seed = 0; seed < count; seed++) {
        int ops = seed % 20 ? 2 + seed % 3 : 1;
        Trial trial = trial_new(&arena, engine, seed, ops, ops < 4 ? 3 : 2, 1 + seed / 3 % (ops < 4 ? 3 : 2));
        feasible += agrees(&trial, all_three_find);
        arena_free(&arena);
    }
    arena_free(&lasting);
    ck_assert(feasible > count / 2 && feasible < count);
}
END_TEST

START_TEST(tiny_graphs_agree_with_their_scripts) {
    Arena arena = {0};
    for (int seed = 0; seed < graph_count(200) / 4; seed++) {
        Trial trial = trial_new(&arena, NULL, seed, 2 + seed % 3, 3, 1 + seed / 3 % 3);
        agrees(&trial, script_finds);
        arena_free(&arena);
    }
}
END_TEST

START_TEST(small_graphs_agree_with_counting_up) {
    Arena lasting = {0}, arena = {0};
    Engine *engine = engine_new(&lasting);
    for (int seed = 0; seed < graph_count(200) / 10; seed++) {
        Trial trial = trial_new(&arena, engine, seed, 5 + seed % 3, 5, 1 + seed % 4);
        agrees(&trial, wide_formula_finds);
        arena_free(&arena);
    }
    arena_free(&lasting);
}
END_TEST

START_TEST(tightening_keeps_a_schedule_valid) {
    Arena arena = {0};
    int count = graph_count(200), lowered = 0;
    for (int seed = 0; seed < count; seed++) {
        Trial trial = trial_new(&arena, NULL, seed, 2 + seed % 9, seed % 2 ? 4 : 100, 4);
        Schedule schedule;
        if (random_schedule(&arena, &(Random){(uint64_t)seed}, &trial.graph, 4, &schedule)) {
            int64_t before = schedule.ii;
            EXPECT(&trial,
                   schedule_verify(&arena, &trial.graph, &schedule, NULL) && schedule.bound <= before);
            tighten(&arena, &trial.graph, (Scope){.ii = schedule.bound, .stages = 4}, &schedule);
            EXPECT(&trial, schedule_verify(&arena, &trial.graph, &schedule, NULL) && schedule.stages <= 4);
            lowered += schedule.ii < before;
        }
        arena_free(&arena);
    }
    ck_assert_int_gt(lowered, count / 4);
}
END_TEST

// It gives only what the verifier passes, so the question is how often it finds a schedule that exists.
START_TEST(insertion_finds_most_roomy_schedules) {
    Arena arena = {0};
    int exist = 0, inserted = 0;
    for (int seed = 0; seed < graph_count(200); seed++) {
        Trial trial = trial_new(&arena, NULL, seed, 2 + seed % 12, seed % 2 ? 4 : 100, 4);
        Random random = {(uint64_t)seed};
        Schedule known, found;
        if (random_schedule(&arena, &random, &trial.graph, 4, &known)) {
            Problem pinned = problem_pinned(&arena, &trial.graph, known.group);
            TimeWindow window;
            EXPECT(&trial, window_open(&arena, &pinned, (Scope){.ii = known.ii, .stages = 4}, &window));
            exist++;
            if (insert_all(&arena, &window, known.group, &random, seed % 3, &found)) {
                EXPECT(&trial, found.ii == known.ii && found.stages <= 4);
                inserted++;
            }
        }
        arena_free(&arena);
    }
    ck_assert_int_gt(inserted, exist * 2 / 3);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("exhaustive", &suite);
    tcase_add_checked_fixture(tests, open_script_reader, close_script_reader);
    tcase_add_test(tests, tiny_graphs_agree_with_enumeration);
    tcase_add_test(tests, tiny_graphs_agree_with_their_scripts);
    tcase_add_test(tests, small_graphs_agree_with_counting_up);
    tcase_add_test(tests, tightening_keeps_a_schedule_valid);
    tcase_add_test(tests, insertion_finds_most_roomy_schedules);
    return suite;
}
