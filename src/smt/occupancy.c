// Refutes a window by the room that results take over time. Each lives for at least as long as the window
// says, and a pool has only its capacity in each cycle of the period.
#include "base/integer.h"
#include "smt/window.h"

enum { MOST_SHARERS = 4 };

// A span, with the least time for which it lives.
typedef struct Stay {
    const Span *span;
    int64_t cycles;
} Stay;

// Stays that share `copies` pools, each of `capacity`.
typedef struct Load {
    VEC(Stay) stays;
    int64_t capacity;
    int copies;
    bool per_group;
} Load;

static int64_t least_life(const TimeWindow *window, const Span *span, Moment end) {
    return window_least(window, span->begin.op, end.op) + window_lag(window, end, span->begin);
}

static void add_stay(TimeWindow *window, Load *load, const Span *span) {
    int64_t cycles = 0;
    VEC_EACH (end, &span->ends)
        cycles = max_of(cycles, least_life(window, span, *end));
    if (cycles)
        VEC_PUSH(window->arena, &load->stays, (Stay){span, cycles});
}

// Amounts below `small` count for nothing, and those that leave no room for any other count as the whole.
static bool exceeds_area(const Load *load, int64_t ii, int64_t small) {
    double area = 0;
    VEC_EACH (stay, &load->stays) {
        int64_t amount = stay->span->amount;
        if (amount >= small)
            area +=
                (double)stay->cycles * (double)(amount > load->capacity - small ? load->capacity : amount);
    }
    return area > (double)ii * (double)(load->copies * load->capacity) * (1 + 1e-9);
}

// The pool is cut into `sharers` + 1 parts, and an amount counts the parts that it more than fills. Amounts
// that fit together count no more than `sharers`.
static bool exceeds_shares(const Load *load, int64_t ii, int sharers) {
    int64_t shares = 0;
    VEC_EACH (stay, &load->stays) {
        int64_t parts = ceil_div((sharers + 1) * stay->span->amount, load->capacity) - 1;
        shares += min_of(parts, sharers) * stay->cycles;
    }
    return shares > ii * load->copies * sharers;
}

static bool excludes_others(const Load *load, const Stay *stay) {
    return 2 * stay->span->amount > load->capacity;
}

// The stay of the same pool that lasts until this one begins; or NULL.
static const Stay *handed_over_by(const TimeWindow *window, const Load *load, const Stay *stay) {
    Moment begin = stay->span->begin;
    VEC_EACH (other, &load->stays) {
        bool same_pool =
            !load->per_group || problem_together(window->problem, other->span->begin.op, begin.op);
        if (!same_pool || !excludes_others(load, other))
            continue;
        VEC_EACH (end, &other->span->ends)
            if (end->op == begin.op && end->offset == begin.offset &&
                least_life(window, other->span, *end) > 0)
                return other;
    }
    return NULL;
}

// The least time from the beginning of `stay` to that of `next`, if that follows it in the same pool. The op
// that ends the one may keep the op that begins the other from starting.
static int64_t time_to_next(const TimeWindow *window, const Load *load, const Stay *stay, const Stay *next) {
    const Problem *problem = window->problem;
    Moment begin = next->span->begin;
    int64_t cycles = stay->cycles;
    VEC_EACH (end, &stay->span->ends) {
        int64_t gap = problem_gap(problem, end->op, begin.op);
        bool same_group = load->per_group && problem_together(problem, stay->span->begin.op, end->op);
        if (same_group && end->op != begin.op && problem->waits[begin.op])
            gap = max_of(gap, problem->graph->ops.at[end->op].issue);
        if (!begin.offset)
            cycles = max_of(cycles, least_life(window, stay->span, *end) - end->offset + gap);
    }
    return cycles;
}

// Stays that take over half of a pool follow one another, with idle time where the next cannot begin at once.
static bool exceeds_turns(TimeWindow *window, const Load *load) {
    const Stay **before = NEW(window->arena, const Stay *, load->stays.count);
    for (int i = 0; i < load->stays.count; i++)
        before[i] = handed_over_by(window, load, &load->stays.at[i]);
    int64_t total = 0;
    VEC_EACH (stay, &load->stays) {
        if (!excludes_others(load, stay))
            continue;
        int64_t least = INT64_MAX;
        for (int i = 0; i < load->stays.count; i++)
            if (excludes_others(load, &load->stays.at[i]) && (!before[i] || before[i] == stay))
                least = min_of(least, time_to_next(window, load, stay, &load->stays.at[i]));
        total += least == INT64_MAX ? stay->cycles : least;
    }
    return total > window->ii * load->copies;
}

static bool is_overfull(TimeWindow *window, const Load *load) {
    if (!load->stays.count)
        return false;
    if (load->capacity <= 0)
        return true;
    window->ticks += 4 * load->stays.count * load->stays.count;
    for (int sharers = 2; sharers <= MOST_SHARERS; sharers++)
        if (exceeds_shares(load, window->ii, sharers))
            return true;
    VEC_EACH (stay, &load->stays)
        if (!excludes_others(load, stay) && exceeds_area(load, window->ii, stay->span->amount))
            return true;
    return exceeds_turns(window, load);
}

// The spans of one class, or with NONE those of all the wide groups.
static void add_registers(TimeWindow *window, Load *load, const Spans *spans, int class) {
    const Classes *classes = &window->problem->classes;
    VEC_EACH (span, spans) {
        int own = classes->of[span->begin.op];
        if (class == NONE ? classes->pin[own] < classes->wide : own == class)
            add_stay(window, load, span);
    }
}

static bool registers_are_overfull(TimeWindow *window, const Pool *pool) {
    const Classes *classes = &window->problem->classes;
    int64_t least_always = pool->capacity;
    for (int class = 0; class < classes->count; class ++) {
        Load own = {.capacity = pool->capacity - pool->always[class], .copies = 1, .per_group = true};
        add_registers(window, &own, &pool->passing, class);
        if (is_overfull(window, &own))
            return true;
        if (own.stays.count)
            least_always = min_of(least_always, pool->always[class]);
    }
    Load all = {.capacity = pool->capacity - least_always, .copies = classes->wide, .per_group = true};
    add_registers(window, &all, &pool->passing, NONE);
    return classes->count > 1 && is_overfull(window, &all);
}

static bool pool_is_overfull(TimeWindow *window, const Pool *pool) {
    if (pool->per_group)
        return registers_are_overfull(window, pool);
    Load load = {.capacity = pool->capacity - pool->always[0], .copies = 1};
    VEC_EACH (span, &pool->passing)
        add_stay(window, &load, span);
    return is_overfull(window, &load);
}

bool window_overfills_a_pool(TimeWindow *window) {
    VEC_EACH (pool, &window->problem->pools)
        if (pool_is_overfull(window, pool))
            return true;
    return false;
}
