// A scheduler for large graphs. It inserts one op after another into the period, each as early as it fits,
// and goes back only to delay an op whose result would wait too long. It finds schedules fast, and proves
// nothing.
#ifndef TWILL_SMT_INSERT_H
#define TWILL_SMT_INSERT_H

#include "base/random.h"
#include "smt/window.h"

// `window` is open, and its problem has every op pinned to its group of `group`. The work is added to the
// window's ticks. With a `skew` of 0 the ops come depth first; with 1, about in the order in which they will
// start.
bool insert_all(Arena *arena, TimeWindow *window, const int *group, Random *random, double skew,
                Schedule *schedule);

#endif
