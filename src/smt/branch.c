// Refutes a window by trying both ways out of each gap. On small graphs that is over before Z3 has started.
#include "base/integer.h"
#include "smt/window.h"

enum { MOST_TICKS = 100000 };

// start[b] - start[a] lies in the gap round `period` * ii.
typedef struct Clash {
    int a, b;
    int64_t period;
} Clash;

// Under the earliest starts, the clash with the widest gap; `a` is NONE if there is none.
static Clash find_clash(TimeWindow *window) {
    const Problem *problem = window->problem;
    const int64_t *start = window_earliest(window);
    Clash clash = {.a = NONE};
    int widest = 0;
    for (int b = 0; b < problem->count; b++)
        for (int a = 0; a < b; a++) {
            int64_t apart = start[b] - start[a];
            int before = problem_gap(problem, b, a), width = (int)min_of(problem_gap(problem, a, b), before);
            if (width > widest && window_skip_gap(window, a, b, apart) != apart) {
                clash = (Clash){a, b, floor_div(apart + before, window->ii)};
                widest = width;
            }
        }
    window->ticks += problem->count * problem->count;
    return clash;
}

static bool every_order_fails(TimeWindow *window, int64_t last_tick) {
    Clash clash = find_clash(window);
    if (clash.a == NONE || window->ticks > last_tick)
        return false;
    int mark = window->trail.count;
    bool fails = true;
    for (int way = 0; way < 2 && fails; way++) {
        int first = way ? clash.b : clash.a, second = way ? clash.a : clash.b;
        int64_t cycles =
            (way ? -clash.period : clash.period) * window->ii + problem_gap(window->problem, first, second);
        fails = !window_add(window, first, second, cycles) || every_order_fails(window, last_tick);
        window_undo(window, mark);
    }
    return fails;
}

bool window_has_no_order(TimeWindow *window) {
    return every_order_fails(window, window->ticks + MOST_TICKS);
}
