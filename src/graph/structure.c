#include "graph/structure.h"

#include "base/sets.h"

bool op_is_streaming(const Graph *graph, int op) {
    if (!graph->ops.at[op].variable_latency)
        return false;
    VEC_EACH (edge, &graph->edges)
        if (edge->to == op)
            return false;
    return true;
}

bool *graph_streaming(Arena *arena, const Graph *graph) {
    bool *streaming = NEW(arena, bool, graph->ops.count);
    for (int op = 0; op < graph->ops.count; op++)
        streaming[op] = op_is_streaming(graph, op);
    return streaming;
}

bool op_may_run_on(const Graph *graph, const Op *op, int group) {
    if (op->variable_latency)
        return group == LOADER;
    if (op->group != NONE)
        return group == op->group;
    return group >= 0 && group < machine_wide_groups(&graph->machine);
}

int64_t graph_traffic(const Graph *graph, int channel) {
    int64_t bytes = 0;
    VEC_EACH (op, &graph->ops)
        VEC_EACH (share, &op->traffic)
            bytes += share->resource == channel ? share->amount : 0;
    return bytes;
}

void graph_set_wide_groups(Graph *graph, int wide) {
    int had = machine_wide_groups(&graph->machine);
    VEC_EACH (op, &graph->ops)
        op->group += op->group >= had ? wide - had : 0;
    graph->machine.groups += wide - had;
}

Ints graph_topological_order(Arena *arena, const Graph *graph) {
    int *awaited = NEW(arena, int, graph->ops.count);
    VEC_EACH (edge, &graph->edges)
        awaited[edge->to] += !edge->distance;
    Ints order = {0};
    for (;;) {
        int op = 0;
        while (op < graph->ops.count && awaited[op])
            op++;
        if (op == graph->ops.count)
            return order;
        VEC_PUSH(arena, &order, op);
        awaited[op] = NONE;
        VEC_EACH (edge, &graph->edges)
            awaited[edge->to] -= edge->from == op && !edge->distance;
    }
}

bool graph_check_acyclic(Arena *arena, Diag *diag, const Graph *graph) {
    Ints order = graph_topological_order(arena, graph);
    if (order.count == graph->ops.count)
        return true;
    // Each op that was left out has an edge from another, so walking back along those ends in a cycle.
    int *into = NEW(arena, int, graph->ops.count), last = 0;
    const Edge *edges = graph->edges.at;
    for (int i = 0; i < graph->edges.count; i++)
        if (!edges[i].distance && ints_find(&order, edges[i].from) < 0)
            last = into[edges[i].to] = i;
    for (int step = 0; step < graph->ops.count; step++)
        last = into[edges[last].from];
    const char *path = graph->ops.at[edges[last].to].name;
    int edge = last, latest = last;
    do {
        path = arena_printf(arena, "%.40s -> %s", graph->ops.at[edges[edge].from].name, path);
        latest = edge > latest ? edge : latest;
        edge = into[edges[edge].from];
    } while (edge != last);
    return diag_at(diag, edges[latest].place,
                   "the edges %s form a cycle at distance 0; one needs a 'distance'", path);
}

static int bound_group(const Graph *graph, int op) {
    if (graph->ops.at[op].variable_latency)
        return LOADER;
    int pin = graph->ops.at[op].group;
    return pin == NONE && machine_wide_groups(&graph->machine) == 1 ? 0 : pin;
}

static int *unite_linked_ops(Arena *arena, const Graph *graph) {
    int *parent = sets_new(arena, graph->ops.count);
    VEC_EACH (edge, &graph->edges)
        if (edge->local || edge->unbroken)
            sets_unite(parent, edge->from, edge->to);
    for (int op = 0; op < graph->ops.count; op++) {
        if (graph->ops.at[op].with != NONE)
            sets_unite(parent, op, graph->ops.at[op].with);
        for (int other = 0; other < op && bound_group(graph, op) != NONE; other++)
            if (bound_group(graph, other) == bound_group(graph, op))
                sets_unite(parent, op, other);
    }
    return parent;
}

Classes graph_classes(Arena *arena, const Graph *graph) {
    int count = graph->ops.count;
    int *parent = unite_linked_ops(arena, graph), *pinned_by = NEW(arena, int, count);
    Classes classes = {.of = NEW(arena, int, count), .pin = NEW(arena, int, count), .clash = {NONE, NONE}};
    classes.wide = machine_wide_groups(&graph->machine);
    for (int op = 0; op < count; op++) {
        int root = sets_first(parent, op), group = bound_group(graph, op);
        int class = classes.of[op] = root == op ? classes.count++ : classes.of[root];
        if (root == op || classes.pin[class] == NONE) {
            classes.pin[class] = group;
            pinned_by[class] = op;
        } else if (group != NONE && group != classes.pin[class]) {
            classes.clash[0] = pinned_by[class];
            classes.clash[1] = op;
        }
    }
    for (int op = 0; op < count; op++)
        if (classes.pin[classes.of[op]] >= classes.wide && bound_group(graph, op) == NONE) {
            classes.clash[0] = pinned_by[classes.of[op]];
            classes.clash[1] = op;
        }
    return classes;
}

bool classes_apart(const Classes *classes, int a, int b) {
    int first = classes->pin[classes->of[a]], second = classes->pin[classes->of[b]];
    bool exclusive = first == LOADER || second == LOADER || first >= classes->wide || second >= classes->wide;
    return first != second && (exclusive || (first != NONE && second != NONE));
}

bool *graph_always_waits(Arena *arena, const Graph *graph, const Classes *classes) {
    bool *waits = NEW(arena, bool, graph->ops.count), *streaming = graph_streaming(arena, graph);
    VEC_EACH (edge, &graph->edges)
        waits[edge->to] |=
            edge->blocking || (!streaming[edge->from] && classes_apart(classes, edge->from, edge->to));
    for (int op = 0; op < graph->ops.count; op++)
        waits[op] = (waits[op] || graph->machine.in_order) && !graph->ops.at[op].variable_latency;
    return waits;
}

Graph *graph_variant(Arena *arena, const Graph *graph) {
    Graph *copy = arena_copy(arena, graph, sizeof *graph);
    copy->ops.at = arena_copy(arena, graph->ops.at, sizeof(Op) * (size_t)graph->ops.count);
    copy->edges.at = arena_copy(arena, graph->edges.at, sizeof(Edge) * (size_t)graph->edges.count);
    copy->lags.at = arena_copy(arena, graph->lags.at, sizeof(Lag) * (size_t)graph->lags.count);
    copy->lags.capacity = graph->lags.count;
    copy->ops.capacity = graph->ops.count;
    copy->edges.capacity = graph->edges.count;
    return copy;
}
