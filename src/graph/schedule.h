// What a schedule asks of the machine, and the verifier. Nothing here uses a solver.
#ifndef TWILL_GRAPH_SCHEDULE_H
#define TWILL_GRAPH_SCHEDULE_H

#include "graph/graph.h"

Schedule schedule_new(Arena *arena, const Graph *graph, int64_t ii); // every op at cycle 0 on group 0
Schedule schedule_copy(Arena *arena, const Graph *graph, const Schedule *schedule);
void schedule_copy_times(const Graph *graph, const Schedule *from, Schedule *to); // `ii`, starts and groups

// Moves the earliest start to 0, and sets `stages`.
void schedule_normalise(const Graph *graph, Schedule *schedule);

bool edge_crosses(const Schedule *schedule, const Edge *edge);
int schedule_groups(const Graph *graph, const Schedule *schedule); // the highest compute group in use, plus 1

// Of each op, whether rule 4 binds it.
bool *schedule_waits(Arena *arena, const Graph *graph, const Schedule *schedule);

// The first cycle at which trip 0's result is no longer live.
int64_t schedule_result_end(const Graph *graph, const Schedule *schedule, int op);

// The most that is held at any cycle, over all trips.
int64_t schedule_unit_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int unit);
int64_t schedule_memory_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int memory);
int64_t schedule_register_peak(Arena *arena, const Graph *graph, const Schedule *schedule, int group);

// The slots that a ring takes under the rule "Allocation"; 0 for a crossing_only ring that nothing crosses.
int64_t schedule_ring_depth(const Graph *graph, const Schedule *schedule, int ring);
int64_t schedule_ring_bytes(const Graph *graph, const Schedule *schedule, int memory); // of all its rings

// The slots of the ring that takes an op's result to other groups, where the graph declares none; or 0.
int64_t schedule_crossing_depth(const Graph *graph, const Schedule *schedule, int op);

// Whether a group's loop body may begin at `cycle`, modulo ii: none of its unbroken edges spans it.
bool schedule_cut_is_valid(const Graph *graph, const Schedule *schedule, int group, int64_t cycle);

// The first op of the group that begins an unbroken edge and whose start is a valid cut, or NONE.
int schedule_cut_op(const Graph *graph, const Schedule *schedule, int group);

// Whether the schedule keeps every rule. If `broken` is not NULL, it gets a line for each violation.
bool schedule_verify(Arena *arena, const Graph *graph, const Schedule *schedule, Text *broken);

#endif
