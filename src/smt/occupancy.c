// Refutes a window by the room that results take over time. Each lives for at least as long as the window
// says, and a pool has only its capacity in each cycle of the period.
#include "base/integer.h"
#include "smt/window.h"

enum { MOST_SHARERS = 4 };

// A span, with the least time for which it lives.
typedef struct Stay {
    const Span *span;
    int64_t cycles;
    const struct Stay *giver; // one that ends as this begins, in the same pool; or NULL
    const struct Stay *heir;  // the one whose giver this is; or NULL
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
        VEC_PUSH(window->arena, &load->stays, (Stay){.span = span, .cycles = cycles});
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

// The pool is cut into `sharers` + 1 parts, and an amount takes a share for each part that it more than
// fills. Amounts that fit together take no more than `sharers` shares.
static int64_t shares_of(const Load *load, const Stay *stay, int sharers) {
    if (!stay)
        return 0;
    return min_of(ceil_div((sharers + 1) * stay->span->amount, load->capacity) - 1, sharers);
}

static bool hands_over(const TimeWindow *window, const Load *load, const Span *from, const Span *to) {
    bool same_pool = !load->per_group || problem_together(window->problem, from->begin.op, to->begin.op);
    return same_pool && from->ends.count == 1 && from->ends.at->op == to->begin.op &&
           from->ends.at->offset == to->begin.offset;
}

static void find_handovers(const TimeWindow *window, Load *load) {
    VEC_EACH (from, &load->stays)
        VEC_EACH (to, &load->stays)
            if (!from->heir && !to->giver && hands_over(window, load, from->span, to->span)) {
                from->heir = to;
                to->giver = from;
            }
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

// How long the shares that a stay gives up lie idle, until some stay takes more than it was handed.
static int64_t idle_time(const TimeWindow *window, const Load *load, const Stay *stay, int sharers) {
    int64_t least = INT64_MAX;
    VEC_EACH (next, &load->stays)
        if (shares_of(load, next, sharers) > shares_of(load, next->giver, sharers))
            least = min_of(least, time_to_next(window, load, stay, next));
    return least == INT64_MAX ? 0 : least - stay->cycles;
}

static bool exceeds_shares(const TimeWindow *window, const Load *load, int sharers) {
    int64_t total = 0;
    VEC_EACH (stay, &load->stays) {
        int64_t shares = shares_of(load, stay, sharers);
        int64_t given_up = shares - shares_of(load, stay->heir, sharers);
        total += shares * stay->cycles;
        if (given_up > 0)
            total += given_up * idle_time(window, load, stay, sharers);
    }
    return total > window->ii * load->copies * sharers;
}

static bool is_overfull(TimeWindow *window, Load *load) {
    if (!load->stays.count)
        return false;
    if (load->capacity <= 0)
        return true;
    window->ticks += 8 * load->stays.count * load->stays.count;
    find_handovers(window, load);
    for (int sharers = 1; sharers <= MOST_SHARERS; sharers++)
        if (exceeds_shares(window, load, sharers))
            return true;
    VEC_EACH (stay, &load->stays)
        if (2 * stay->span->amount <= load->capacity && exceeds_area(load, window->ii, stay->span->amount))
            return true;
    return false;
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

// A slot is taken for at least as long as the window puts between a writer and a reader.
static int64_t least_slots(TimeWindow *window, int ring) {
    const Problem *problem = window->problem;
    int64_t slots = ring_least_depth(problem, ring);
    VEC_EACH (index, &problem->readers[ring]) {
        const Edge *edge = &problem->graph->edges.at[*index];
        if (!ring_surely_counts(problem, ring, edge))
            continue;
        VEC_EACH (writer, &problem->writers[ring]) {
            Span slot = {.begin = {.op = *writer}};
            slots =
                max_of(slots, ceil_div(max_of(least_life(window, &slot, ring_release(edge)), 0), window->ii));
        }
        window->ticks += problem->writers[ring].count;
    }
    return slots;
}

static bool rings_overfill(TimeWindow *window, int memory) {
    const Graph *graph = window->problem->graph;
    int64_t room = graph->machine.memories.at[memory].amount;
    for (int ring = 0; ring < graph->rings.count && room >= 0; ring++)
        if (graph->rings.at[ring].memory == memory)
            room -= min_of(least_slots(window, ring), MAX_NUMBER) * graph->rings.at[ring].slot;
    return room < 0;
}

bool window_overfills_a_pool(TimeWindow *window) {
    VEC_EACH (pool, &window->problem->pools)
        if (pool_is_overfull(window, pool))
            return true;
    for (int memory = 0; memory < window->problem->graph->machine.memories.count; memory++)
        if (rings_overfill(window, memory))
            return true;
    return false;
}
