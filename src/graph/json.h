// Schedules as JSON (docs/graph-format.md).
#ifndef TWILL_GRAPH_JSON_H
#define TWILL_GRAPH_JSON_H

#include "graph/graph.h"

// 64-bit FNV-1a, in hexadecimal, of the graph as graph_write gives it with an empty name.
const char *graph_hash(Arena *arena, const Graph *graph);

void schedule_write_json(Text *out, const Graph *graph, const Schedule *schedule, const char *z3_version);

// Needs only `ii` and `ops`, and leaves the rules to the verifier. A file that is no schedule is bad input;
// one that lists other ops than the graph's is STATUS_NO.
bool schedule_read_json(Arena *arena, Diag *diag, const Source *source, const Graph *graph,
                        Schedule *schedule);

// Adds the file's `choices`, which say of which graph it is a schedule.
bool schedule_read_picks(Arena *arena, Diag *diag, const Source *source, Picks *picks);

// What a schedule file says of the ops that a graph has, whether or not it lists others or lacks some.
typedef struct PartialSchedule {
    const char *version, *name; // of the Twill that wrote it, and of its loop; each may be NULL
    Schedule schedule;
    bool *listed; // of each op of the graph, whether it has its start and group from the file
    int common;   // how many ops are listed
    int unknown;  // how many of the file's ops the graph lacks
} PartialSchedule;

bool schedule_read_partial(Arena *arena, Diag *diag, const Source *source, const Graph *graph,
                           PartialSchedule *partial);

#endif
