// Prints a random graph that has a schedule, or a random valid schedule of a graph file, for other tests.
#include "base/file.h"
#include "graph/json.h"
#include "graph/read.h"
#include "graph/write.h"
#include "smt/version.h"
#include "support/random_graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] = "usage: print_random graph SEED [OPS]\n"
                            "       print_random schedule SEED GRAPH.yaml [MAX_STAGES]";

enum { USUAL_STAGES = 4 };

static void print_graph(Text *out, Random *random, int ops) {
    Graph graph;
    Schedule schedule;
    int cycles = random_below(random, 2) ? 4 : 200;
    do
        graph = random_graph(out->arena, random, ops, cycles);
    while (!random_schedule(out->arena, random, &graph, USUAL_STAGES, &schedule));
    graph_write(out, &graph);
}

static void print_schedule(Text *out, Diag *diag, Random *random, const char *path, int max_stages) {
    Arena *arena = out->arena;
    const Source *source = file_read(arena, diag, path, MAX_FILE_BYTES);
    const YamlNode *root = source ? yaml_read(arena, diag, source) : NULL;
    Machine machine;
    Graph graph;
    Schedule schedule;
    if (!root || !machine_read(arena, diag, yaml_get(root, "machine"), NULL, &machine) ||
        !graph_read(arena, diag, root, &machine, &graph))
        return;
    if (random_schedule(arena, random, &graph, max_stages, &schedule))
        schedule_write_json(out, &graph, &schedule, solver_version(out->arena));
    else
        diag_fail(diag, STATUS_NO, "found no schedule");
}

static int number(int argc, char **argv, int index, int usual) {
    return index < argc ? (int)strtol(argv[index], NULL, 10) : usual;
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Diag diag = {.arena = &arena};
    Text out = {.arena = &arena};
    Random random = {(uint64_t)number(argc, argv, 2, 0)};
    if (argc >= 3 && !strcmp(argv[1], "graph"))
        print_graph(&out, &random, number(argc, argv, 3, 2 + random_below(&random, 10)));
    else if (argc >= 4 && !strcmp(argv[1], "schedule"))
        print_schedule(&out, &diag, &random, argv[3], number(argc, argv, 4, USUAL_STAGES));
    else
        diag_fail(&diag, STATUS_BAD_INPUT, "%s", USAGE);
    fputs(text_string(&out), stdout);
    fputs(diag_text(&diag), stderr);
    arena_free(&arena);
    return (int)diag.status;
}
