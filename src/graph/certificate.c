#include "graph/certificate.h"

#include "graph/bound.h"

static json_t *list_of(const Ints *numbers) {
    json_t *list = json_array();
    VEC_EACH (number, numbers)
        json_array_append_new(list, json_integer(*number));
    return list;
}

json_t *certificate_make(Arena *arena, const Graph *graph) {
    Bound bound = graph_bound(arena, graph);
    switch (bound.kind) {
    case BOUND_UNIT:
        return json_pack("{s:s}", "unit", graph->machine.units.at[bound.resource].name);
    case BOUND_BANDWIDTH:
        return json_pack("{s:s}", "bandwidth", graph->machine.bandwidth.at[bound.resource].name);
    case BOUND_RECURRENCE:
        return json_pack("{s:o}", "recurrence", list_of(&bound.edges));
    case BOUND_ISSUE:
        return json_pack("{s:s}", "issue", "groups");
    default:
        return json_object();
    }
}
