#include "smt/repair.h"

#include "base/integer.h"
#include "graph/schedule.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_TRAIL = 400000, // of changes that can be undone, which bounds the memory
    MANY_OPS = 100,         // from which list scheduling is tried first
    MOST_FIXES = 3,         // that are tried for one broken rule
    DEAD_ENDS = 12,         // before starting afresh
    RESTART_KINDS = 4,
};

typedef enum FixKind { FIX_LAG, FIX_SPAN, FIX_RING, FIX_CUT } FixKind;

// FIX_LAG: start[b] - start[a] >= amount.   FIX_SPAN: `span` ends by start[b] + amount.
// FIX_RING: ring `a` has at most `amount` slots.   FIX_CUT: no unbroken edge spans the start of `a`.
typedef struct Fix {
    FixKind kind;
    int a, b;
    int64_t amount;
    const Span *span;
    double promise;
} Fix;

// The most promising first.
typedef struct Fixes {
    Fix at[MOST_FIXES];
    int count;
} Fixes;

typedef struct Step {
    Fixes fixes;
    int tried;
    int mark; // the length of the window's trail before any of them
} Step;

// A span under the earliest starts: `laps` whole periods and `rest` cycles long.
typedef struct Placed {
    const Span *span;
    int64_t begin, phase, laps, rest;
} Placed;

typedef struct Pair {
    int a, b;
    int64_t after, before;
} Pair;

typedef struct Mender {
    const Problem *problem; // with every op pinned
    Repair *settings;
    TimeWindow window;
    Schedule schedule; // the window's earliest starts
    VEC(Pair) pairs;
    int64_t *phase; // of each op
    Placed *placed;
    int placed_count;
    VEC(Step) steps;
    bool by_time;        // units and groups are settled by list scheduling
    bool forgot;         // earlier steps can no longer be undone
    double noise, faith; // how far choices stray, and how often they follow the guide
} Mender;

static double jitter(Mender *mender) {
    return 1 + mender->noise * random_unit(mender->settings->random);
}

static bool follows_guide(Mender *mender) {
    return mender->settings->guide && random_unit(mender->settings->random) < mender->faith;
}

static void offer(Fixes *fixes, Fix fix) {
    int at = fixes->count < MOST_FIXES ? fixes->count++ : MOST_FIXES;
    for (; at && fixes->at[at - 1].promise < fix.promise; at--)
        if (at < MOST_FIXES)
            fixes->at[at] = fixes->at[at - 1];
    if (at < MOST_FIXES)
        fixes->at[at] = fix;
}

// How much room start[b] - start[a] >= cycles leaves, up to a period; negative if it cannot hold.
static int64_t room_for(const Mender *mender, int a, int b, int64_t cycles) {
    return min_of(window_most(&mender->window, a, b) - cycles, mender->window.ii);
}

// The two ways out of a gap: `b` goes after `a`, or `a` after `b`.
static void leave_gap(Mender *mender, const Pair *pair, int64_t period, Fix *ways) {
    const int64_t *start = mender->schedule.start, ii = mender->window.ii;
    ways[0] = (Fix){.a = pair->a, .b = pair->b, .amount = period * ii + pair->after};
    ways[1] = (Fix){.a = pair->b, .b = pair->a, .amount = pair->before - period * ii};
    for (Fix *way = ways; way < ways + 2; way++) {
        int64_t push = way->amount - (start[way->b] - start[way->a]);
        way->promise =
            (double)(room_for(mender, way->a, way->b, way->amount) + 1) / ((double)push + (double)ii / 8);
    }
}

// Of the pairs that are too close, the one that has least room either way for its size.
static bool find_gap_fault(Mender *mender, Fixes *fixes) {
    const int64_t *start = mender->schedule.start, ii = mender->window.ii;
    for (int op = 0; op < mender->problem->count; op++)
        mender->phase[op] = start[op] % ii;
    const Pair *worst = NULL;
    int64_t worst_period = 0;
    double least = INFINITY;
    VEC_EACH (pair, &mender->pairs) {
        int64_t apart = mender->phase[pair->b] - mender->phase[pair->a];
        apart += apart < 0 ? ii : 0;
        if (apart >= pair->after && apart <= ii - pair->before)
            continue;
        int64_t period = floor_div(start[pair->b] - start[pair->a] + pair->before, ii);
        double room = (double)(room_for(mender, pair->a, pair->b, period * ii + pair->after) + 1) *
                      (double)(room_for(mender, pair->b, pair->a, pair->before - period * ii) + 1);
        double freedom =
            sqrt(room) / ((double)min_of(pair->after, pair->before) + (double)ii / 64) * jitter(mender);
        mender->window.ticks += 10;
        if (freedom < least) {
            least = freedom;
            worst = pair;
            worst_period = period;
        }
    }
    mender->window.ticks += 2 * mender->pairs.count;
    if (!worst)
        return false;
    Fix ways[2];
    leave_gap(mender, worst, worst_period, ways);
    const Schedule *guide = mender->settings->guide;
    if (follows_guide(mender))
        ways[guide->start[worst->b] - guide->start[worst->a] < worst_period * guide->ii].promise = INFINITY;
    for (int i = 0; i < 2; i++) {
        ways[i].promise *= jitter(mender);
        offer(fixes, ways[i]);
    }
    return true;
}

// List scheduling: of the ops that can still move, the one that can start first stays there, or moves on.
// It packs a unit tightly, and takes one step for each op where mending pairs takes many.
static bool find_next_in_time(Mender *mender, Fixes *fixes) {
    const int64_t *start = mender->schedule.start;
    int origin = mender->problem->count, next = NONE;
    double least = 0;
    for (int op = 0; op < origin; op++) {
        double freedom = (double)(window_most(&mender->window, origin, op) - start[op]) * jitter(mender);
        if (freedom > 0 &&
            (next == NONE || start[op] < start[next] || (start[op] == start[next] && freedom < least))) {
            next = op;
            least = freedom;
        }
    }
    mender->window.ticks += 8 * origin;
    if (next == NONE)
        return false;
    offer(fixes, (Fix){.a = next, .b = origin, .amount = -start[next], .promise = 1});
    offer(fixes, (Fix){.a = origin,
                       .b = next,
                       .amount = start[next] + mender->problem->graph->ops.at[next].issue + 1});
    return true;
}

// Takes the pool's spans; for the registers, those of one class.
static void place_spans(Mender *mender, const Pool *pool, int class) {
    int64_t ii = mender->window.ii;
    mender->placed_count = 0;
    VEC_EACH (span, &pool->spans) {
        if (pool->per_group && mender->problem->classes.of[span->begin.op] != class)
            continue;
        int64_t begin = moment_cycle(span->begin, mender->schedule.start, ii), length = 0;
        VEC_EACH (end, &span->ends)
            length = max_of(length, moment_cycle(*end, mender->schedule.start, ii) - begin);
        mender->placed[mender->placed_count++] = (Placed){span, begin, begin % ii, length / ii, length % ii};
    }
    mender->window.ticks += 2 * mender->placed_count * (mender->placed_count + 8);
}

static int64_t copies_at(const Mender *mender, const Placed *placed, int64_t phase) {
    int64_t since = phase - placed->phase;
    return placed->laps + (since + (since < 0 ? mender->window.ii : 0) < placed->rest);
}

static int64_t peak_load(const Mender *mender, int64_t *phase) {
    int64_t peak = 0;
    for (int i = 0; i < mender->placed_count; i++) {
        int64_t load = 0;
        for (int j = 0; j < mender->placed_count; j++)
            load += copies_at(mender, &mender->placed[j], mender->placed[i].phase) *
                    mender->placed[j].span->amount;
        if (load > peak) {
            peak = load;
            *phase = mender->placed[i].phase;
        }
    }
    return peak;
}

// The fix in which `first` ends before `second` begins, `trips` later.
static void offer_succession(Mender *mender, const Span *first, const Span *second, int64_t trips,
                             int64_t excess, Fixes *fixes) {
    const Schedule *guide = mender->settings->guide;
    int64_t ii = mender->window.ii, room = ii, push = 0;
    Moment begin = {second->begin.op, 0, second->begin.offset + trips * ii};
    bool guided = guide != NULL;
    VEC_EACH (end, &first->ends) {
        room = min_of(room, room_for(mender, end->op, begin.op, window_lag(&mender->window, *end, begin)));
        push = max_of(push, moment_cycle(*end, mender->schedule.start, ii) -
                                moment_cycle(begin, mender->schedule.start, ii));
        guided = guided && moment_cycle(*end, guide->start, guide->ii) <=
                               moment_cycle(second->begin, guide->start, guide->ii) + trips * guide->ii;
    }
    mender->window.ticks += 8 * first->ends.count;
    if (room < 0)
        return;
    double relief = (double)min_of(excess, min_of(first->amount, second->amount));
    double promise = relief * relief * (double)(room + 1) / ((double)push + (double)ii / 8) * jitter(mender);
    offer(fixes, (Fix){FIX_SPAN, 0, begin.op, begin.offset, first,
                       guided && follows_guide(mender) ? promise * 1e3 : promise});
}

// Some two of the copies that are live at `phase` must not overlap: the oldest of one span, and the newest
// of another or of the same.
static void offer_successions(Mender *mender, int64_t phase, int64_t excess, Fixes *fixes) {
    int64_t ii = mender->window.ii;
    for (const Placed *first = mender->placed; first < mender->placed + mender->placed_count; first++) {
        int64_t copies = copies_at(mender, first, phase);
        if (!copies)
            continue;
        int64_t oldest = floor_div(phase - first->begin, ii) - copies + 1;
        for (const Placed *second = mender->placed; second < mender->placed + mender->placed_count; second++)
            if (copies_at(mender, second, phase))
                offer_succession(mender, first->span, second->span,
                                 floor_div(phase - second->begin, ii) - oldest, excess, fixes);
    }
}

// For the registers, also `regs_total`: any group's peak may come down.
static bool find_pool_fault(Mender *mender, const Pool *pool, Fixes *fixes) {
    const Problem *problem = mender->problem;
    int parts = pool->per_group ? problem->classes.count : 1, limit = problem->graph->machine.regs_total;
    int64_t total = 0, phase = 0;
    for (int class = 0; class < parts; class ++) {
        place_spans(mender, pool, class);
        int64_t peak = peak_load(mender, &phase) + (pool->per_group ? problem->resident[class] : 0);
        if (peak > pool->capacity) {
            offer_successions(mender, phase, peak - pool->capacity, fixes);
            return true;
        }
        total += peak;
    }
    if (!pool->per_group || limit == NONE || total <= limit)
        return false;
    for (int class = 0; class < parts; class ++) {
        place_spans(mender, pool, class);
        peak_load(mender, &phase);
        offer_successions(mender, phase, total - limit, fixes);
    }
    return true;
}

static bool find_ring_fault(Mender *mender, int memory, Fixes *fixes) {
    const Graph *graph = mender->problem->graph;
    mender->window.ticks += graph->rings.count * (graph->edges.count + graph->ops.count) / 2;
    if (schedule_ring_bytes(graph, &mender->schedule, memory) <= graph->machine.memories.at[memory].amount)
        return false;
    for (int ring = 0; ring < graph->rings.count; ring++) {
        int64_t depth = schedule_ring_depth(graph, &mender->schedule, ring);
        if (graph->rings.at[ring].memory != memory || !graph->rings.at[ring].slot ||
            depth <= graph->rings.at[ring].depth)
            continue;
        bool guided =
            follows_guide(mender) && schedule_ring_depth(graph, mender->settings->guide, ring) < depth;
        offer(fixes, (Fix){.kind = FIX_RING,
                           .a = ring,
                           .amount = depth - 1,
                           .promise = (double)depth * jitter(mender) * (guided ? 1e3 : 1)});
    }
    return true;
}

static bool find_cut_fault(Mender *mender, int group, Fixes *fixes) {
    const Graph *graph = mender->problem->graph;
    const Schedule *guide = mender->settings->guide;
    mender->window.ticks += graph->edges.count;
    if (group == NONE || schedule_cut_op(graph, &mender->schedule, group) != NONE)
        return false;
    VEC_EACH (edge, &graph->edges)
        if (edge->unbroken && mender->schedule.group[edge->from] == group) {
            bool guided =
                follows_guide(mender) &&
                schedule_cut_is_valid(graph, guide, guide->group[edge->from], guide->start[edge->from]);
            offer(fixes, (Fix){.kind = FIX_CUT,
                               .a = edge->from,
                               .promise = random_unit(mender->settings->random) + guided});
        }
    return fixes->count;
}

// Storage and cuts come first: few choices settle them, and those shape the whole schedule.
static bool find_fault(Mender *mender, Fixes *fixes) {
    const Problem *problem = mender->problem;
    for (int memory = 0; memory < problem->graph->machine.memories.count; memory++)
        if (find_ring_fault(mender, memory, fixes))
            return true;
    VEC_EACH (pool, &problem->pools)
        if (find_pool_fault(mender, pool, fixes))
            return true;
    for (int class = 0; class < problem->classes.count; class ++)
        if (find_cut_fault(mender, problem->classes.pin[class], fixes))
            return true;
    return mender->by_time ? find_next_in_time(mender, fixes) : find_gap_fault(mender, fixes);
}

static bool add_order(Mender *mender, Moment earlier, Moment later) {
    return window_add(&mender->window, earlier.op, later.op, window_lag(&mender->window, earlier, later));
}

static bool limit_ring(Mender *mender, int ring, int64_t depth) {
    const Problem *problem = mender->problem;
    VEC_EACH (index, &problem->readers[ring]) {
        const Edge *edge = &problem->graph->edges.at[*index];
        VEC_EACH (writer, &problem->writers[ring])
            if (ring_surely_counts(problem, ring, edge) &&
                !add_order(mender, ring_release(edge), (Moment){*writer, 0, depth * mender->window.ii}))
                return false;
    }
    return true;
}

// Each edge that spans the cut goes to whichever side of it has more room.
static bool clear_cut(Mender *mender, int op) {
    const int64_t *start = mender->schedule.start, ii = mender->window.ii;
    VEC_EACH (edge, &mender->problem->graph->edges) {
        if (!edge->unbroken || !problem_together(mender->problem, op, edge->from))
            continue;
        Moment cut = {op, 0, (floor_div(start[edge->from] - start[op], ii) + 1) * ii};
        Moment from = {.op = edge->from}, to = {edge->to, edge->distance, 1};
        if (moment_cycle(to, start, ii) <= moment_cycle(cut, start, ii))
            continue;
        bool before =
            (double)room_for(mender, to.op, op, window_lag(&mender->window, to, cut)) * jitter(mender) >
            (double)room_for(mender, op, from.op, cut.offset) * jitter(mender);
        if (!(before ? add_order(mender, to, cut) : add_order(mender, cut, from)))
            return false;
    }
    return true;
}

static bool apply(Mender *mender, const Fix *fix) {
    if (fix->kind == FIX_LAG)
        return window_add(&mender->window, fix->a, fix->b, fix->amount);
    if (fix->kind != FIX_SPAN)
        return fix->kind == FIX_RING ? limit_ring(mender, fix->a, fix->amount) : clear_cut(mender, fix->a);
    VEC_EACH (end, &fix->span->ends)
        if (!add_order(mender, *end, (Moment){fix->b, 0, fix->amount}))
            return false;
    return true;
}

// Depth first, until the schedule keeps every rule. It leaves no step open only if it has tried them all.
static bool mend(Mender *mender) {
    for (int dead_ends = 0; dead_ends < DEAD_ENDS && mender->window.ticks < mender->settings->ticks;) {
        if (mender->window.trail.count > LONGEST_TRAIL) {
            mender->window.trail.count = mender->steps.count = 0;
            mender->forgot = true;
        }
        Step fresh = {.mark = mender->window.trail.count};
        if (!find_fault(mender, &fresh.fixes))
            return true;
        VEC_PUSH(mender->window.arena, &mender->steps, fresh);
        for (bool applied = false; !applied; dead_ends += !applied) {
            if (!mender->steps.count)
                return false;
            Step *step = &mender->steps.at[mender->steps.count - 1];
            window_undo(&mender->window, step->mark);
            if (step->tried == step->fixes.count)
                mender->steps.count--;
            else
                applied = apply(mender, &step->fixes.at[step->tried++]);
        }
    }
    return false;
}

static void prepare(Arena *arena, Mender *mender, const int *group) {
    const Problem *problem = mender->problem;
    mender->schedule = (Schedule){
        .ii = mender->window.ii, .start = (int64_t *)window_earliest(&mender->window), .group = (int *)group};
    mender->phase = NEW(arena, int64_t, problem->count);
    mender->placed = NEW(arena, Placed, MAX_USES);
    for (int b = 0; b < problem->count; b++)
        for (int a = 0; a < b; a++) {
            Pair pair = {a, b, problem_gap(problem, a, b), problem_gap(problem, b, a)};
            int64_t ii = mender->window.ii;
            if (pair.after && floor_div(window_least(&mender->window, a, b), ii) !=
                                  floor_div(window_most(&mender->window, a, b), ii))
                VEC_PUSH(arena, &mender->pairs, pair);
        }
}

static bool is_large_and_loose(const Problem *problem) {
    return problem->count >= MANY_OPS && !problem->pools.count;
}

bool repair_goes_on(const Repair *settings) {
    return !(settings->hasty && settings->restarts >= RESTART_KINDS) && !watch_cancelled(settings->watch);
}

static bool mend_with_restarts(Mender *mender) {
    size_t bytes = sizeof(int64_t) * (size_t)(mender->window.size * mender->window.size);
    const int64_t *opened = arena_copy(mender->window.arena, mender->window.least, bytes);
    while (mender->window.ticks < mender->settings->ticks && repair_goes_on(mender->settings)) {
        int restart = mender->settings->restarts++;
        memcpy(mender->window.least, opened, bytes);
        mender->window.trail.count = mender->steps.count = 0;
        mender->forgot = false;
        mender->by_time = restart % RESTART_KINDS == (is_large_and_loose(mender->problem) ? 0 : 2);
        mender->noise = restart ? 4 * random_unit(mender->settings->random) : 0;
        mender->faith = restart % RESTART_KINDS == 3 ? 0 : 1 - 0.3 * random_unit(mender->settings->random);
        if (mend(mender))
            return true;
        if (!mender->steps.count && !mender->forgot && !mender->by_time)
            break;
    }
    return false;
}

bool repair(Arena *arena, const Graph *graph, const int *group, Scope scope, Repair *settings,
            Schedule *schedule) {
    Problem problem = problem_pinned(arena, graph, group);
    Mender mender = {.problem = &problem, .settings = settings};
    bool found = !problem_obstacle(arena, &problem);
    for (int class = 0; class < problem.classes.count; class ++)
        found &= problem.issue[class] <= scope.ii;
    found = found && window_open(arena, &problem, scope, &mender.window);
    if (found) {
        prepare(arena, &mender, group);
        found = mend_with_restarts(&mender);
    }
    settings->ticks -= mender.window.ticks + 20 * problem.count * problem.count + 1000;
    if (found) {
        *schedule = schedule_copy(arena, graph, &mender.schedule);
        schedule_normalise(graph, schedule);
    }
    return found;
}
