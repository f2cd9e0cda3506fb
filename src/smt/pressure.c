// The registers that each class needs in every schedule of a window. Classes that cannot be packed on the
// groups refute it at once, where Z3 would try each order of their ops.
#include "base/integer.h"
#include "smt/window.h"

static int64_t surely_live(TimeWindow *window, const Pool *pool, Moment now) {
    int64_t load = 0;
    VEC_EACH (span, &pool->passing) {
        if (!problem_together(window->problem, span->begin.op, now.op))
            continue;
        int64_t ended = INT64_MAX;
        VEC_EACH (end, &span->ends)
            ended = min_of(ended, window_last_trip(window, *end, now, false));
        load += max_of(window_last_trip(window, span->begin, now, true) - ended, 0) * span->amount;
        window->ticks += 10 * span->ends.count;
    }
    return load;
}

static void find_needs(TimeWindow *window, const Pool *pool) {
    const Problem *problem = window->problem;
    VEC_EACH (span, &pool->spans) {
        Need *need = &window->needs[problem->classes.of[span->begin.op]];
        need->peak = max_of(need->peak, surely_live(window, pool, span->begin));
    }
    for (int class = 0; class < problem->classes.count; class ++) {
        window->needs[class].always = pool->always[class];
        window->needs[class].peak += pool->always[class];
    }
}

// Of any k * groups + 1 classes, some group has k + 1: one at its peak, and what the others always hold.
static bool too_many_classes(const TimeWindow *window, int64_t capacity) {
    const Classes *classes = &window->problem->classes;
    int count = classes->count, groups = classes->wide;
    for (int smallest = 0; smallest < count; smallest++) {
        Need least = window->needs[smallest];
        int as_large = 0;
        for (int class = 0; class < count; class ++)
            as_large += classes->pin[class] < groups && window->needs[class].peak >= least.peak &&
                        window->needs[class].always >= least.always;
        if (least.peak + max_of(as_large - 1, 0) / groups * least.always > capacity)
            return true;
    }
    return false;
}

bool window_lacks_registers(TimeWindow *window) {
    const Pool *pool = problem_registers(window->problem);
    if (!pool)
        return false;
    find_needs(window, pool);
    window->registers = pool->capacity;
    return too_many_classes(window, pool->capacity);
}

bool window_parts_classes(const TimeWindow *window, int a, int b) {
    Need first = window->needs[a], second = window->needs[b];
    return window->problem->issue[a] + window->problem->issue[b] > window->ii ||
           first.peak + second.always > window->registers || second.peak + first.always > window->registers;
}
