// The verifier, the bounds and the writer, on graphs small enough to work out by hand.
#include "graph/bound.h"
#include "graph/read.h"
#include "graph/schedule.h"
#include "graph/structure.h"
#include "graph/write.h"
#include "support/random_graph.h"
#include "support/suite.h"

static Arena arena;

static void tear_down(void) {
    arena_free(&arena);
}

static Graph parse(const char *text) {
    Diag diag = {.arena = &arena};
    Source source = {"graph.yaml", text, strlen(text)};
    const YamlNode *root = yaml_read(&arena, &diag, arena_copy(&arena, &source, sizeof source));
    Machine machine;
    Graph graph = {0};
    bool read = root && machine_read(&arena, &diag, yaml_get(root, "machine"), NULL, &machine) &&
                graph_read(&arena, &diag, root, &machine, &graph);
    ck_assert_msg(read, "%s", diag_text(&diag));
    return graph;
}

typedef struct Timing {
    int64_t ii, start[4];
    int group[4];
} Timing;

// `bad` breaks one rule by as little as it can, and `good` just keeps it.
typedef struct Case {
    const char *graph, *message;
    Timing bad, good;
} Case;

#define PAIR "ops: {a: {cycles: 3, transfer: 2, regs: 4}, b: {cycles: 1}}\n"

static const Case CASES[] = {
    {"machine: {}\n" PAIR, "shape: a starts before cycle 0", {1, {-1, 0}, {0}}, {1, {0, 0}, {0}}},
    {"machine: {}\n" PAIR, "shape: ii is 0, and must be at least 1", {0, {0}, {0}}, {1, {0}, {0}}},
    {"machine: {}\n" PAIR "edges: [{from: a, to: b, distance: 1}]",
     "dependence: a -> b needs 3 cycles and has 2",
     {2, {0, 0}, {0}},
     {2, {0, 1}, {0}}},
    {"machine: {groups: 2}\n" PAIR "edges: [{from: a, to: b}]",
     "dependence: a -> b needs 5 cycles and has 4",
     {1, {0, 4}, {0, 1}},
     {1, {0, 3}, {1, 1}}},
    {"machine: {}\nops: {k: {cycles: 9, variable_latency: true}, b: {cycles: 1}}\nedges: [{from: k, to: b}]",
     "dependence: k -> b needs 0 cycles and has -1",
     {1, {1, 0}, {LOADER, 0}},
     {1, {0, 0}, {LOADER, 0}}},
    {"machine: {units: {u: 2}}\nops: {a: {cycles: 5, unit: u}, b: {cycles: 1, uses: [{unit: u, at: 1}]}}",
     "capacity: unit u has 3 uses at once and takes 2",
     {3, {0, 0}, {0}},
     {3, {0, 1}, {0}}},
    {"machine: {groups: 2}\nops: {a: {cycles: 1, group: 1}}",
     "placement: a may not run on group 0",
     {1, {0}, {0}},
     {1, {0}, {1}}},
    {"machine: {}\nops: {a: {cycles: 1}}",
     "placement: a may not run on the loader",
     {1, {0}, {LOADER}},
     {1, {0}, {0}}},
    {"machine: {groups: 2}\nops: {a: {cycles: 1, with: b}, b: {cycles: 1}}",
     "placement: a must share a group with b",
     {1, {0}, {0, 1}},
     {1, {0}, {1, 1}}},
    {"machine: {groups: 2}\n" PAIR "edges: [{from: a, to: b, local: true}]",
     "placement: a -> b is local but crosses groups",
     {1, {0, 5}, {0, 1}},
     {1, {0, 5}, {0}}},
    {"machine: {}\n" PAIR "edges: [{from: a, to: b, blocking: true}]",
     "waiting: b starts while a issues on group 0",
     {4, {0, 6}, {0}},
     {4, {0, 7}, {0}}},
    {"machine: {in_order: true}\nops: {a: {cycles: 3}}",
     "waiting: a still issues when its next trip starts",
     {2, {0}, {0}},
     {3, {0}, {0}}},
    {"machine: {regs: 7}\n" PAIR "edges: [{from: a, to: b, hold: 1}]",
     "liveness: group 0 holds 8 registers of 7",
     {4, {0, 4}, {0}},
     {4, {0, 3}, {0}}},
    {"machine: {groups: 2, regs: 3}\nops: {a: {cycles: 1, resident: 2}, b: {cycles: 1, resident: 2}}",
     "liveness: group 0 holds 4 registers of 3",
     {1, {0}, {0}},
     {1, {0}, {0, 1}}},
    {"machine: {groups: 2, regs_total: 7}\nops: {a: {cycles: 1, regs: 4}, b: {cycles: 1, regs: 4}}\n"
     "edges: [{from: a, to: b}, {from: b, to: a, distance: 1}]",
     "liveness: the groups together hold 8 registers of 7",
     {2, {0, 1}, {0, 1}},
     {2, {0, 1}, {0}}},
    {"machine: {memories: {m: 9}}\nops: {a: {cycles: 1, memory: {m: 5}}, b: {cycles: 1}}\nedges: [{from: a, "
     "to: b}]",
     "liveness: memory m holds 10 of 9",
     {2, {0, 3}, {0}},
     {2, {0, 2}, {0}}},
    {"machine: {}\nops: {a: {cycles: 2}, b: {cycles: 0}, c: {cycles: 3}, d: {cycles: 0}}\n"
     "edges: [{from: a, to: b, unbroken: true}, {from: c, to: d, unbroken: true}]",
     "cut: the unbroken edges of group 0 span every cycle",
     {6, {0, 3, 3, 6}, {0}},
     {6, {0, 2, 3, 6}, {0}}},
    {"machine: {memories: {m: 9}}\nrings: {r: {memory: m, slot: 5}}\n"
     "ops: {a: {cycles: 0, ring: r}, b: {cycles: 0, ring: r}, c: {cycles: 0}}\nedges: [{from: b, to: c}]",
     "allocation: the rings in m take 10 of 9",
     {4, {0, 3, 4}, {0}},
     {4, {1, 3, 4}, {0}}},
    {"machine: {groups: 2, memories: {m: 9}}\nrings: {r: {memory: m, slot: 5, depth: 2, crossing_only: "
     "true}}\n"
     "ops: {a: {cycles: 0, ring: r}, b: {cycles: 0}}\nedges: [{from: a, to: b}]",
     "allocation: the rings in m take 10 of 9",
     {1, {0}, {0, 1}},
     {1, {0, 7}, {0}}},
    {"machine: {bandwidth: {w: 4}}\nops: {a: {cycles: 1, traffic: {w: 5}}, b: {cycles: 1, traffic: {w: 4}}}",
     "bandwidth: w takes 3 cycles for a trip's 9 bytes",
     {2, {0}, {0}},
     {3, {0}, {0}}},
};

static const char *broken_rules(const Graph *graph, Timing timing) {
    Text broken = {.arena = &arena};
    Schedule schedule = {.ii = timing.ii, .start = timing.start, .group = timing.group};
    bool valid = schedule_verify(&arena, graph, &schedule, &broken);
    ck_assert(valid == !broken.length && valid == schedule_verify(&arena, graph, &schedule, NULL));
    return text_string(&broken);
}

START_TEST(verifier_names_the_broken_rule) {
    Graph graph = parse(CASES[_i].graph);
    ck_assert_str_eq(broken_rules(&graph, CASES[_i].bad), arena_printf(&arena, "%s\n", CASES[_i].message));
    ck_assert_str_eq(broken_rules(&graph, CASES[_i].good), "");
}
END_TEST

static const struct {
    const char *graph, *bound;
} BOUNDS[] = {
    {"machine: {}\nops: {a: {cycles: 9}}", "1 one cycle a trip"},
    {"machine: {units: {u: 2}}\nops: {a: {cycles: 4, unit: u}, b: {cycles: 5, unit: u}}", "5 unit u"},
    {"machine: {units: {u: 3}}\nops: {a: &a {cycles: 3, uses: [{unit: u, count: 2}]}, b: *a}", "6 unit u"},
    {"machine: {bandwidth: {w: 4}}\nops: {a: {cycles: 1, traffic: {w: 9}}}", "3 the bandwidth of w"},
    {"machine: {}\n" PAIR "edges: [{from: a, to: b}, {from: b, to: a, delay: 4, distance: 2}]",
     "4 the recurrence "},
    {"machine: {groups: 2, in_order: true}\nops: {a: {cycles: 5}, b: {cycles: 5}, c: {cycles: 4}}",
     "9 the issue of the busiest group"},
};

START_TEST(bounds_name_their_cause) {
    Graph graph = parse(BOUNDS[_i].graph);
    Bound bound = graph_bound(&arena, &graph);
    const char *found = arena_printf(&arena, "%d %s", (int)bound.ii, bound.cause);
    ck_assert_msg(strstr(found, BOUNDS[_i].bound) == found, "%s", found);
}
END_TEST

START_TEST(topological_order_prefers_file_order) {
    Graph graph = parse("ops: {a: {cycles: 1}, b: {cycles: 1}, c: {cycles: 1}, d: {cycles: 1}}\n"
                        "edges: [{from: c, to: a}, {from: d, to: b, distance: 1}]");
    Ints order = graph_topological_order(&arena, &graph);
    ck_assert_int_eq(order.count, 4);
    ck_assert_mem_eq(order.at, ((int[]){1, 2, 0, 3}), 4 * sizeof(int));
}
END_TEST

// Writing twice would hide a key that is never written, so the graphs' schedules are compared too.
START_TEST(written_graphs_read_back) {
    for (int seed = 0; seed < 100; seed++) {
        Graph graph = random_graph(&arena, &(Random){(uint64_t)seed}, 2 + seed % 7, 4);
        Text first = {.arena = &arena}, second = {.arena = &arena};
        graph_write(&first, &graph);
        Graph again = parse(text_string(&first));
        graph_write(&second, &again);
        ck_assert_str_eq(text_string(&first), text_string(&second));
        Schedule one, other;
        bool exists = random_schedule(&arena, &(Random){1}, &graph, 3, &one);
        ck_assert(exists == random_schedule(&arena, &(Random){1}, &again, 3, &other));
        if (exists)
            ck_assert_mem_eq(one.start, other.start, sizeof *one.start * (size_t)graph.ops.count);
        arena_free(&arena);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("graph", &suite);
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, verifier_names_the_broken_rule, 0, COUNT_OF(CASES));
    tcase_add_loop_test(tests, bounds_name_their_cause, 0, COUNT_OF(BOUNDS));
    tcase_add_test(tests, topological_order_prefers_file_order);
    tcase_add_test(tests, written_graphs_read_back);
    return suite;
}
