#include "graph/bound.h"

#include "base/integer.h"
#include "graph/structure.h"

#include <stdlib.h>

// Packing classes on groups is searched exactly, up to this many placements.
enum { PACKING_STEPS = 20000 };

static void raise_bound(Bound *bound, Bound other) {
    if (other.ii > bound->ii || (other.ii == bound->ii && !bound->cause))
        *bound = other;
}

int64_t unit_bound(const Graph *graph, int unit) {
    int64_t work = 0, alone = 0;
    int capacity = graph->machine.units.at[unit].amount;
    VEC_EACH (op, &graph->ops)
        VEC_EACH (use, &op->uses)
            if (use->unit == unit) {
                work += use->cycles * min_of(use->count, capacity);
                alone += 2 * use->count > capacity ? use->cycles : 0; // no two of these fit together
            }
    return max_of(ceil_div(work, capacity), alone);
}

double unit_share(const Graph *graph, int unit, int64_t ii) {
    double work = 0;
    VEC_EACH (op, &graph->ops)
        VEC_EACH (use, &op->uses)
            work += use->unit == unit ? (double)use->cycles * use->count : 0;
    return work / graph->machine.units.at[unit].amount / (double)ii;
}

// The least time from an edge's `from` to its `to`, wherever they are placed. An op that waits cannot
// start while a predecessor on its group issues.
static int64_t *least_delays(Arena *arena, const Graph *graph, const Classes *classes, const bool *waits) {
    int64_t *delay = NEW(arena, int64_t, graph->edges.count);
    for (int i = 0; i < graph->edges.count; i++) {
        const Edge *edge = &graph->edges.at[i];
        const Op *from = &graph->ops.at[edge->from];
        delay[i] = edge->delay;
        if (edge->data && classes_apart(classes, edge->from, edge->to))
            delay[i] += from->transfer;
        if (edge->from != edge->to && waits[edge->to] && classes->of[edge->from] == classes->of[edge->to])
            delay[i] = max_of(delay[i], from->issue);
    }
    return delay;
}

// Bellman-Ford. Gives an op on a cycle whose delay exceeds its distance times `ii`, or NONE; `into` then
// leads backwards round it.
static int find_long_cycle(const Graph *graph, const int64_t *delay, int64_t ii, int64_t *start, int *into) {
    int count = graph->ops.count, moved = 0;
    for (int op = 0; op < count; op++)
        start[op] = 0;
    for (int pass = 0; pass <= count && moved != NONE; pass++) {
        moved = NONE;
        for (int i = 0; i < graph->edges.count; i++) {
            const Edge *edge = &graph->edges.at[i];
            int64_t least = start[edge->from] + delay[i] - edge->distance * ii;
            if (least > start[edge->to]) {
                start[moved = edge->to] = least;
                into[moved] = i;
            }
        }
    }
    for (int step = 0; step < count && moved != NONE; step++)
        moved = graph->edges.at[into[moved]].from;
    return moved;
}

// Each cycle that is too long for the bound so far raises it to that cycle's own ratio.
static void bound_recurrences(Arena *arena, const Graph *graph, const int64_t *delay, Bound *bound) {
    int64_t *start = NEW(arena, int64_t, graph->ops.count);
    int *into = NEW(arena, int, graph->ops.count), last;
    while ((last = find_long_cycle(graph, delay, bound->ii, start, into)) != NONE) {
        int64_t length = 0, distance = 0;
        const char *path = graph->ops.at[last].name;
        int op = last, shown = 0;
        Ints edges = {0};
        do {
            VEC_PUSH(arena, &edges, into[op]);
            length += delay[into[op]];
            distance += graph->edges.at[into[op]].distance;
            op = graph->edges.at[into[op]].from;
            if (++shown <= 6 || op == last)
                path = arena_printf(arena, "%s -> %s%s", graph->ops.at[op].name, shown > 7 ? "... -> " : "",
                                    path);
        } while (op != last);
        if (!distance)
            return;
        *bound = (Bound){.ii = ceil_div(length, distance),
                         .cause = arena_printf(arena, "the recurrence %s", path),
                         .kind = BOUND_RECURRENCE};
        for (int i = edges.count; i-- > 0;)
            VEC_PUSH(arena, &bound->edges, edges.at[i]);
    }
}

typedef struct Packing {
    int64_t *sizes; // of the classes that are free to move, largest first
    int count, groups, steps;
    int64_t load[MAX_GROUPS];
    int64_t least, best; // the heaviest group's load can be no less than `least`, and is `best` so far
} Packing;

static void pack(Packing *packing, int next, int64_t heaviest) {
    if (next == packing->count) {
        packing->best = heaviest;
        return;
    }
    for (int group = 0; group < packing->groups && packing->best > max_of(heaviest, packing->least);
         group++) {
        int twin = 0;
        while (packing->load[twin] != packing->load[group])
            twin++;
        if (twin < group || packing->load[group] + packing->sizes[next] >= packing->best)
            continue;
        if (++packing->steps > PACKING_STEPS)
            return;
        packing->load[group] += packing->sizes[next];
        pack(packing, next + 1, max_of(heaviest, packing->load[group]));
        packing->load[group] -= packing->sizes[next];
    }
}

static int larger_first(const void *a, const void *b) {
    return (*(const int64_t *)a < *(const int64_t *)b) - (*(const int64_t *)a > *(const int64_t *)b);
}

// Ops that wait issue one after another on their group, so some group is busy for at least this long.
static int64_t issue_bound(Arena *arena, const Graph *graph, const Classes *classes, const bool *waits) {
    int64_t *issue = NEW(arena, int64_t, classes->count), total = 0, pinned = 0;
    for (int op = 0; op < graph->ops.count; op++)
        issue[classes->of[op]] += waits[op] ? graph->ops.at[op].issue : 0;
    Packing packing = {
        .sizes = NEW(arena, int64_t, classes->count), .groups = classes->wide, .best = INT64_MAX};
    for (int class = 0; class < classes->count; class ++) {
        total += classes->pin[class] < classes->wide ? issue[class] : 0;
        packing.least = max_of(packing.least, issue[class]);
        if (classes->pin[class] >= 0)
            pinned = max_of(pinned, packing.load[classes->pin[class]] = issue[class]);
        else if (issue[class])
            packing.sizes[packing.count++] = issue[class];
    }
    packing.least = max_of(packing.least, ceil_div(total, packing.groups));
    qsort(packing.sizes, (size_t)packing.count, sizeof(int64_t), larger_first);
    pack(&packing, 0, pinned);
    return packing.steps > PACKING_STEPS ? packing.least : packing.best;
}

Bound recurrence_bound(Arena *arena, const Graph *graph) {
    Bound bound = {.ii = 1};
    Classes classes = graph_classes(arena, graph);
    const bool *waits = graph_always_waits(arena, graph, &classes);
    bound_recurrences(arena, graph, least_delays(arena, graph, &classes, waits), &bound);
    return bound;
}

Bound graph_bound(Arena *arena, const Graph *graph) {
    const Machine *machine = &graph->machine;
    Bound bound = {.ii = 1};
    for (int i = 0; i < machine->units.count; i++)
        raise_bound(&bound, (Bound){.ii = unit_bound(graph, i),
                                    .cause = arena_printf(arena, "unit %s", machine->units.at[i].name),
                                    .kind = BOUND_UNIT,
                                    .resource = i});
    for (int i = 0; i < machine->bandwidth.count; i++)
        raise_bound(&bound, (Bound){.ii = ceil_div(graph_traffic(graph, i), machine->bandwidth.at[i].amount),
                                    .cause = arena_printf(arena, "the bandwidth of %s",
                                                          machine->bandwidth.at[i].name),
                                    .kind = BOUND_BANDWIDTH,
                                    .resource = i});
    Classes classes = graph_classes(arena, graph);
    const bool *waits = graph_always_waits(arena, graph, &classes);
    raise_bound(&bound, (Bound){.ii = issue_bound(arena, graph, &classes, waits),
                                .cause = "the issue of the busiest group",
                                .kind = BOUND_ISSUE});
    bound_recurrences(arena, graph, least_delays(arena, graph, &classes, waits), &bound);
    raise_bound(&bound, (Bound){.ii = 1, .cause = "one cycle a trip"});
    return bound;
}
