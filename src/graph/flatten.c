#include "graph/flatten.h"

static Guards joined(Arena *arena, Guards first, const Guards *second) {
    Guards all = {0};
    VEC_EACH (guard, &first)
        VEC_PUSH(arena, &all, *guard);
    VEC_EACH (guard, second)
        VEC_PUSH(arena, &all, *guard);
    return all;
}

static void add_op(Arena *arena, Flat *flat, Op op, Guards when, int origin) {
    VEC_PUSH(arena, &flat->graph.ops, op);
    VEC_PUSH(arena, &flat->ops, when);
    VEC_PUSH(arena, &flat->origin, origin);
}

static void add_modes(Arena *arena, const Graph *graph, int op, Flat *flat) {
    OpOffer offer = graph->menu ? graph->menu->ops[op] : (OpOffer){.choice = NONE};
    if (offer.choice == NONE) {
        add_op(arena, flat, graph->ops.at[op], offer.when, op);
        return;
    }
    const Strings *options = &graph->menu->choices.at[offer.choice].options;
    for (int option = 0; option < options->count; option++) {
        Op mode = op_in_mode(graph, op, option);
        mode.name = arena_printf(arena, "%s (%s)", mode.name, options->at[option]);
        Guards when = joined(arena, offer.when, &(Guards){0});
        VEC_PUSH(arena, &when, (Guard){offer.choice, 1U << option});
        add_op(arena, flat, mode, when, op);
    }
}

// `first` has the first mode of each op, and then the count of all.
static void add_edges(Arena *arena, const Graph *graph, int index, const int *first, Flat *flat) {
    const Edge *given = &graph->edges.at[index];
    EdgeOffer offer = graph->menu ? graph->menu->edges[index] : (EdgeOffer){.has_delay = true};
    Edge edge = *given;
    for (edge.from = first[given->from]; edge.from < first[given->from + 1]; edge.from++) {
        INVARIANT(arena, flat->graph.ops.at && flat->ops.at);
        edge.delay = offer.has_delay ? given->delay : flat->graph.ops.at[edge.from].cycles;
        Guards source = joined(arena, offer.when, &flat->ops.at[edge.from]);
        for (edge.to = first[given->to]; edge.to < first[given->to + 1]; edge.to++) {
            VEC_PUSH(arena, &flat->graph.edges, edge);
            VEC_PUSH(arena, &flat->edges, joined(arena, source, &flat->ops.at[edge.to]));
        }
    }
}

Flat graph_flatten(Arena *arena, const Graph *graph) {
    Flat flat = {.graph = {.name = graph->name, .machine = graph->machine, .rings = graph->rings}};
    int *first = NEW(arena, int, graph->ops.count + 1);
    for (int op = 0; op < graph->ops.count; op++) {
        add_modes(arena, graph, op, &flat);
        first[op + 1] = flat.graph.ops.count;
    }
    for (int i = 0; i < graph->edges.count; i++)
        add_edges(arena, graph, i, first, &flat);
    return flat;
}
