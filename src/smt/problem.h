// A graph's rules in the few shapes that the search works with, whatever the interval.
#ifndef TWILL_SMT_PROBLEM_H
#define TWILL_SMT_PROBLEM_H

#include "graph/structure.h"

// An edge at this distance binds no start within any stage limit, but still decides placement and waiting.
enum { TIMELESS = 4 * MAX_STAGES };

// The cycle start[op] + distance * ii + offset.
typedef struct Moment {
    int op, distance;
    int64_t offset;
} Moment;
typedef VEC(Moment) Moments;

// Each trip holds `amount` from `begin` up to, not including, the latest of `ends`.
typedef struct Span {
    Moment begin;
    Moments ends;
    int64_t amount;
} Span;
typedef VEC(Span) Spans;

// A unit, a memory or the registers: the spans that overlap at any cycle add up to at most `capacity`.
typedef struct Pool {
    Spans spans;
    int64_t capacity;
    bool per_group; // the registers: each group has a pool of its own

    // The same load in two parts: what is held at every cycle, by class for the registers; and the rest.
    int64_t *always;
    Spans passing;
} Pool;

// Ops of which no two may be in their first `cycles` at once: those of a unit, or those that wait in a class.
typedef struct Turn {
    int op, cycles;
} Turn;
typedef VEC(Turn) Turns;

// An op is the `rank`-th of the `size` that have its label, and `first` is the first of them.
typedef struct Mirror {
    int first, rank, size;
} Mirror;

typedef struct Problem {
    const Graph *graph;
    int count; // of ops
    Classes classes;
    bool *streaming, *waits;   // of each op; `waits` wherever it is placed
    int64_t *issue, *resident; // of each class: the cycles of its ops that must wait, and its registers
    int *gap;                  // see problem_gap
    VEC(Pool) pools;           // all but the units that the gaps already cover
    VEC(Pool) covered_units;   // and those
    VEC(Turns) turns;          // implied by the gaps
    int *cluster;              // of each op: the first op that edges or rings link it to
    int clusters;
    Ints *writers;  // of each ring
    Ints *readers;  // of each ring: the data edges out of its writers
    Mirror *mirror; // of each op
    bool has_mirror;
    bool monotone; // a schedule at one interval gives one at every larger interval
} Problem;

Problem problem_new(Arena *arena, const Graph *graph);

// Of a pool of results: moves to `always` what recurrences hold, and leaves the rest in `passing`.
void pool_find_cycles(Arena *arena, const Problem *problem, Pool *pool);

const Pool *problem_registers(const Problem *problem); // NULL if they have no limit

// The problem with each op pinned to its group of `group`.
Problem problem_pinned(Arena *arena, const Graph *graph, const int *group);

// In every schedule (start[b] - start[a]) mod ii is at least this. It is 0 both ways, or neither way.
static inline int problem_gap(const Problem *problem, int a, int b) {
    return problem->gap[a * problem->count + b];
}

static inline bool problem_together(const Problem *problem, int a, int b) {
    return problem->classes.of[a] == problem->classes.of[b];
}

static inline int64_t moment_cycle(Moment moment, const int64_t *start, int64_t ii) {
    return start[moment.op] + moment.distance * ii + moment.offset;
}

// The delay of an edge under rule 1.
int problem_delay(const Problem *problem, const Edge *edge, bool crosses);

// When a ring's slot is free again, as far as one of its edges goes.
Moment ring_release(const Edge *edge);

// The slots that a ring has in any schedule, and the most that its memory leaves room for.
int64_t ring_least_depth(const Problem *problem, int ring);
int64_t ring_most_depth(const Problem *problem, int ring);
bool ring_surely_counts(const Problem *problem, int ring, const Edge *edge);

// In the mirrored schedule, how long after the first op with its label an op starts.
int64_t mirror_offset(const Problem *problem, int op, int64_t ii);

// Whether two ops of one label should be on different groups.
bool mirror_spreads(const Problem *problem, int a, int b);

// If no schedule has this interval, none has a larger one.
int64_t problem_ceiling(Arena *arena, const Problem *problem);

// Why no schedule exists at any interval, where that is plain to see; else NULL.
const char *problem_obstacle(Arena *arena, const Problem *problem);

#endif
