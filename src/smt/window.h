// For one interval and stage limit, the range of start[b] - start[a] for every pair of ops: all-pairs
// longest paths over the constraints that involve no choice, kept clear of the problem's gaps.
#ifndef TWILL_SMT_WINDOW_H
#define TWILL_SMT_WINDOW_H

#include "smt/problem.h"

// The schedules that a step of the search looks among.
typedef struct Scope {
    int64_t ii;
    int stages;
    bool mirrored;
    bool floating; // the stage limit holds only within each cluster; good for refuting alone
} Scope;

typedef struct WindowCell {
    int index;
    int64_t value;
} WindowCell;

// (start[b] - start[a]) mod ii is from `after` to ii - `before`.
typedef struct Gap {
    int after, before;
} Gap;

// Registers that a class holds at every cycle, and at some cycle, at the least.
typedef struct Need {
    int64_t always, peak;
} Need;

typedef struct TimeWindow {
    Arena *arena;
    const Problem *problem;
    int64_t ii;
    int size;                   // the ops, and last the origin, which no op starts before
    int64_t *least;             // see window_least
    Need *needs;                // of each class
    int64_t registers;          // that a group may hold, if any need is above 0
    Gap *gaps;                  // of each cell
    VEC(WindowCell) trail;      // the cells that changed, with the values that they had
    Ints in_gap;                // cells whose value has to move past a gap
    WindowCell *rows, *columns; // scratch
    int64_t ticks;              // work done, in cells visited
} TimeWindow;

// False if that already shows that the scope holds no schedule.
bool window_open(Arena *arena, const Problem *problem, Scope scope, TimeWindow *window);

// The same with no constraint but the stage limit.
void window_open_wide(Arena *arena, const Problem *problem, Scope scope, TimeWindow *window);

// The last two of window_open's checks.
bool window_overloaded(TimeWindow *window);
bool window_lacks_registers(TimeWindow *window);

// Whether the results would take more of a pool over the period than it has.
bool window_overfills_a_pool(TimeWindow *window);

// Whether a short search shows that no order of the ops keeps all the gaps. The window stays as it was.
bool window_has_no_order(TimeWindow *window);

// Whether two classes are too much for one group: in the issue of their ops that wait, or in registers.
bool window_parts_classes(const TimeWindow *window, int a, int b);

// Whether a short search shows that more than `most` edges cross groups, however the classes are placed.
bool window_crosses_more(TimeWindow *window, int most);

static inline int64_t window_least(const TimeWindow *window, int a, int b) {
    return window->least[a * window->size + b];
}

static inline int64_t window_most(const TimeWindow *window, int a, int b) {
    return -window->least[b * window->size + a];
}

// Each op's earliest start. Together they meet every constraint that was added.
static inline const int64_t *window_earliest(const TimeWindow *window) {
    return &window->least[(window->size - 1) * window->size];
}

// The least value from `cycles` up that the gaps allow for start[b] - start[a].
int64_t window_skip_gap(const TimeWindow *window, int a, int b, int64_t cycles);

// Adds start[b] - start[a] >= cycles. After a contradiction (false) only window_undo may follow.
bool window_add(TimeWindow *window, int a, int b, int64_t cycles);
void window_undo(TimeWindow *window, int trail_count);

// The value that start[later.op] - start[earlier.op] must reach for `later` not to precede `earlier`.
static inline int64_t window_lag(const TimeWindow *window, Moment earlier, Moment later) {
    return (earlier.distance - later.distance) * window->ii + earlier.offset - later.offset;
}

// The last trip whose `moment` is surely, or possibly, not after trip 0's `now`.
int64_t window_last_trip(const TimeWindow *window, Moment moment, Moment now, bool surely);

#endif
