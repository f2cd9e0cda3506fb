#include "smt/problem.h"

#include "base/integer.h"
#include "base/sets.h"

#include <inttypes.h>
#include <string.h>

// Neither op may start while the other is in its first `a_busy` or `b_busy` cycles, nor with it.
static void keep_apart(Problem *problem, int a, int b, int a_busy, int b_busy) {
    int *forward = &problem->gap[a * problem->count + b], *backward = &problem->gap[b * problem->count + a];
    *forward = (int)max_of(*forward, max_of(a_busy, 1));
    *backward = (int)max_of(*backward, max_of(b_busy, 1));
}

static void add_turns(Arena *arena, Problem *problem, Turns turns) {
    if (turns.count > 1)
        VEC_PUSH(arena, &problem->turns, turns);
}

static void add_issue_gaps(Arena *arena, Problem *problem) {
    const Op *ops = problem->graph->ops.at;
    Turns *turns = NEW(arena, Turns, problem->classes.count);
    for (int op = 0; op < problem->count; op++)
        if (problem->waits[op] && ops[op].issue)
            VEC_PUSH(arena, &turns[problem->classes.of[op]], (Turn){op, ops[op].issue});
    for (int class = 0; class < problem->classes.count; class ++)
        add_turns(arena, problem, turns[class]);
    for (int a = 0; a < problem->count; a++)
        for (int b = 0; b < problem->count; b++)
            if (a != b && problem->waits[b] && ops[a].issue && problem_together(problem, a, b))
                keep_apart(problem, a, b, ops[a].issue, 0);
}

// Gives whether the gaps say all that there is to say about the unit.
static bool add_unit_gaps(Problem *problem, const Pool *pool) {
    bool covered = true;
    VEC_EACH (a, &pool->spans) {
        covered &= 2 * a->amount > pool->capacity && a->amount <= pool->capacity;
        problem->monotone &= !a->begin.offset;
        for (const Span *b = pool->spans.at; b < a; b++)
            if (a->begin.op != b->begin.op && !a->begin.offset && !b->begin.offset &&
                a->amount + b->amount > pool->capacity)
                keep_apart(problem, a->begin.op, b->begin.op, (int)a->ends.at->offset,
                           (int)b->ends.at->offset);
            else
                covered = false;
    }
    return covered && pool->spans.count != 1; // a lone use has no gap to keep it from its own next trip
}

static void add_unit(Arena *arena, Problem *problem, int unit) {
    Pool pool = {.capacity = problem->graph->machine.units.at[unit].amount};
    Turns turns = {0};
    for (int op = 0; op < problem->count; op++)
        VEC_EACH (use, &problem->graph->ops.at[op].uses) {
            if (use->unit != unit || !use->cycles)
                continue;
            Span span = {.begin = {.op = op, .offset = use->at}, .amount = use->count};
            VEC_PUSH(arena, &span.ends, (Moment){.op = op, .offset = use->at + use->cycles});
            VEC_PUSH(arena, &pool.spans, span);
            if (!use->at && 2 * use->count > pool.capacity)
                VEC_PUSH(arena, &turns, (Turn){op, use->cycles});
        }
    add_turns(arena, problem, turns);
    pool.always = NEW(arena, int64_t, 1);
    pool.passing = pool.spans;
    if (add_unit_gaps(problem, &pool))
        VEC_PUSH(arena, &problem->covered_units, pool);
    else
        VEC_PUSH(arena, &problem->pools, pool);
}

static void add_end(Arena *arena, Moments *ends, Moment end) {
    VEC_EACH (known, ends)
        if (known->op == end.op && known->distance == end.distance) {
            known->offset = max_of(known->offset, end.offset);
            return;
        }
    VEC_PUSH(arena, ends, end);
}

static void add_result(Arena *arena, const Graph *graph, Pool *pool, int op, int amount) {
    Span span = {.begin = {.op = op}, .amount = amount};
    VEC_EACH (edge, &graph->edges)
        if (amount && edge->from == op && edge->data)
            add_end(arena, &span.ends, (Moment){edge->to, edge->distance, edge->hold});
    if (span.ends.count)
        VEC_PUSH(arena, &pool->spans, span);
}

static void add_memory(Arena *arena, Problem *problem, int memory) {
    const Graph *graph = problem->graph;
    Pool pool = {.capacity = graph->machine.memories.at[memory].amount};
    for (int op = 0; op < problem->count; op++)
        VEC_EACH (share, &graph->ops.at[op].memory)
            if (share->resource == memory)
                add_result(arena, graph, &pool, op, share->amount);
    if (!pool.spans.count)
        return;
    pool.always = NEW(arena, int64_t, 1);
    pool_find_cycles(arena, problem, &pool);
    VEC_PUSH(arena, &problem->pools, pool);
}

static void add_registers(Arena *arena, Problem *problem) {
    const Graph *graph = problem->graph;
    int each = graph->machine.regs, total = graph->machine.regs_total;
    if (each == NONE && total == NONE)
        return;
    Pool pool = {.capacity = min_of(each == NONE ? total : each, total == NONE ? each : total),
                 .per_group = true};
    for (int op = 0; op < problem->count; op++)
        if (!graph->ops.at[op].variable_latency)
            add_result(arena, graph, &pool, op, graph->ops.at[op].regs);
    pool.always = arena_copy(arena, problem->resident, sizeof(int64_t) * (size_t)problem->classes.count);
    pool_find_cycles(arena, problem, &pool);
    VEC_PUSH(arena, &problem->pools, pool);
}

const Pool *problem_registers(const Problem *problem) {
    VEC_EACH (pool, &problem->pools)
        if (pool->per_group)
            return pool;
    return NULL;
}

static void find_ring_ends(Arena *arena, Problem *problem) {
    const Graph *graph = problem->graph;
    problem->writers = NEW(arena, Ints, graph->rings.count);
    problem->readers = NEW(arena, Ints, graph->rings.count);
    for (int op = 0; op < problem->count; op++)
        if (graph->ops.at[op].ring != NONE)
            VEC_PUSH(arena, &problem->writers[graph->ops.at[op].ring], op);
    for (int i = 0; i < graph->edges.count; i++) {
        int ring = graph->ops.at[graph->edges.at[i].from].ring;
        if (ring != NONE && graph->edges.at[i].data)
            VEC_PUSH(arena, &problem->readers[ring], i);
    }
}

static void find_clusters(Arena *arena, Problem *problem) {
    int *parent = problem->cluster = sets_new(arena, problem->count);
    VEC_EACH (edge, &problem->graph->edges)
        if (edge->distance != TIMELESS)
            sets_unite(parent, edge->from, edge->to);
    VEC_EACH (lag, &problem->graph->lags)
        sets_unite(parent, lag->from, lag->to);
    for (int ring = 0; ring < problem->graph->rings.count; ring++)
        VEC_EACH (writer, &problem->writers[ring])
            sets_unite(parent, *writer, problem->writers[ring].at[0]);
    for (int op = 0; op < problem->count; op++) {
        parent[op] = sets_first(parent, op);
        problem->clusters += parent[op] == op;
    }
}

static void find_mirrors(Arena *arena, Problem *problem) {
    const Op *ops = problem->graph->ops.at;
    Mirror *mirror = problem->mirror = NEW(arena, Mirror, problem->count);
    for (int op = 0; op < problem->count; op++) {
        int first = ops[op].mirror ? 0 : op;
        while (first < op && (!ops[first].mirror || strcmp(ops[first].mirror, ops[op].mirror) != 0))
            first++;
        mirror[op].first = first;
        mirror[op].rank = mirror[first].size++;
        problem->has_mirror |= first != op;
    }
    for (int op = 0; op < problem->count; op++)
        mirror[op].size = mirror[mirror[op].first].size;
}

Problem problem_new(Arena *arena, const Graph *graph) {
    Problem problem = {.graph = graph, .count = graph->ops.count, .monotone = true};
    problem.classes = graph_classes(arena, graph);
    problem.streaming = graph_streaming(arena, graph);
    problem.waits = graph_always_waits(arena, graph, &problem.classes);
    problem.issue = NEW(arena, int64_t, problem.classes.count);
    problem.resident = NEW(arena, int64_t, problem.classes.count);
    for (int i = 0; i < problem.count; i++) {
        const Op *op = &graph->ops.at[i];
        problem.issue[problem.classes.of[i]] += problem.waits[i] ? op->issue : 0;
        problem.resident[problem.classes.of[i]] += op->variable_latency ? 0 : op->resident;
    }
    problem.gap = NEW(arena, int, problem.count *problem.count);
    add_issue_gaps(arena, &problem);
    for (int unit = 0; unit < graph->machine.units.count; unit++)
        add_unit(arena, &problem, unit);
    for (int memory = 0; memory < graph->machine.memories.count; memory++)
        add_memory(arena, &problem, memory);
    add_registers(arena, &problem);
    find_ring_ends(arena, &problem);
    find_clusters(arena, &problem);
    find_mirrors(arena, &problem);
    return problem;
}

Problem problem_pinned(Arena *arena, const Graph *graph, const int *group) {
    Graph *pinned = graph_variant(arena, graph);
    for (int op = 0; op < graph->ops.count; op++)
        pinned->ops.at[op].group = group[op] == LOADER ? NONE : group[op];
    return problem_new(arena, pinned);
}

int problem_delay(const Problem *problem, const Edge *edge, bool crosses) {
    if (problem->streaming[edge->from])
        return 0;
    return edge->delay + (crosses && edge->data ? problem->graph->ops.at[edge->from].transfer : 0);
}

Moment ring_release(const Edge *edge) {
    return (Moment){edge->to, edge->distance, max_of(edge->hold, 1)};
}

bool ring_surely_counts(const Problem *problem, int ring, const Edge *edge) {
    return !problem->graph->rings.at[ring].crossing_only ||
           classes_apart(&problem->classes, edge->from, edge->to);
}

// The slots that a ring takes in every schedule.
int64_t ring_least_depth(const Problem *problem, int ring) {
    bool exists = !problem->graph->rings.at[ring].crossing_only;
    VEC_EACH (edge, &problem->readers[ring])
        exists |= ring_surely_counts(problem, ring, &problem->graph->edges.at[*edge]);
    return exists ? problem->graph->rings.at[ring].depth : 0;
}

static int64_t least_ring_bytes(const Problem *problem, int memory) {
    int64_t bytes = 0;
    for (int ring = 0; ring < problem->graph->rings.count; ring++)
        if (problem->graph->rings.at[ring].memory == memory)
            bytes += ring_least_depth(problem, ring) * problem->graph->rings.at[ring].slot;
    return bytes;
}

int64_t ring_most_depth(const Problem *problem, int ring) {
    const Ring *slots = &problem->graph->rings.at[ring];
    int64_t spare =
        problem->graph->machine.memories.at[slots->memory].amount - least_ring_bytes(problem, slots->memory);
    return slots->slot ? ring_least_depth(problem, ring) + max_of(spare, 0) / slots->slot : INT32_MAX;
}

int64_t mirror_offset(const Problem *problem, int op, int64_t ii) {
    return problem->mirror[op].rank * ii / problem->mirror[op].size;
}

bool mirror_spreads(const Problem *problem, int a, int b) {
    const Mirror *mirror = problem->mirror;
    return mirror[a].first == mirror[b].first && (mirror[a].rank - mirror[b].rank) % problem->classes.wide &&
           !problem_together(problem, a, b);
}

// With this interval every op has room to finish before the next one starts, in whatever order they come.
int64_t problem_ceiling(Arena *arena, const Problem *problem) {
    const Graph *graph = problem->graph;
    int64_t *room = NEW(arena, int64_t, problem->count), sum = 0;
    VEC_EACH (edge, &graph->edges) {
        room[edge->from] = max_of(room[edge->from], problem_delay(problem, edge, true));
        room[edge->to] = max_of(room[edge->to], edge->hold);
    }
    VEC_EACH (lag, &graph->lags)
        room[lag->from] = max_of(room[lag->from], lag->delay);
    for (int op = 0; op < problem->count; op++) {
        VEC_EACH (use, &graph->ops.at[op].uses)
            room[op] = max_of(room[op], use->at + use->cycles);
        sum += max_of(room[op], max_of(graph->ops.at[op].issue, 1));
    }
    return sum;
}

static const char *unit_obstacle(Arena *arena, const Graph *graph) {
    VEC_EACH (op, &graph->ops)
        VEC_EACH (use, &op->uses) {
            const Resource *unit = &graph->machine.units.at[use->unit];
            if (use->cycles && use->count > unit->amount)
                return arena_printf(arena, "%s needs %d of unit %s, which has %d", op->name, use->count,
                                    unit->name, unit->amount);
        }
    return NULL;
}

const char *problem_obstacle(Arena *arena, const Problem *problem) {
    const Graph *graph = problem->graph;
    const int *clash = problem->classes.clash;
    if (clash[0] != NONE)
        return arena_printf(arena, "%s and %s must share a group, but are bound to different ones",
                            graph->ops.at[clash[0]].name, graph->ops.at[clash[1]].name);
    for (int i = 0; i < graph->machine.memories.count; i++) {
        const Resource *memory = &graph->machine.memories.at[i];
        if (least_ring_bytes(problem, i) > memory->amount)
            return arena_printf(arena, "the rings in %s take at least %" PRId64 " of %d", memory->name,
                                least_ring_bytes(problem, i), memory->amount);
    }
    return unit_obstacle(arena, graph);
}
