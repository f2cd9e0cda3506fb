#include "base/integer.h"
#include "graph/schedule.h"
#include "graph/structure.h"
#include "report/escape.h"
#include "report/pictures.h"
#include "report/timeline.h"

#include <inttypes.h>

enum { NAME_CHARACTERS = 40, UNITS_SHOWN = 3, OPS_IN_A_RANK = 8 };

static const char *label_of(Text *out, const char *name) {
    return escape_dot(out->arena, abbreviate(out->arena, name, NAME_CHARACTERS));
}

static void write_op(Text *out, const Graph *graph, const Schedule *schedule, int index) {
    const Op *op = &graph->ops.at[index];
    Ints units = {0};
    text_printf(out, "    op%d [label=\"%s\\n", index, label_of(out, op->name));
    VEC_EACH (use, &op->uses)
        if (ints_add(out->arena, &units, use->unit) && units.count <= UNITS_SHOWN)
            text_printf(out, "%s ", label_of(out, graph->machine.units.at[use->unit].name));
    text_printf(out, "%s%d @ %" PRId64 "\"];\n", units.count > UNITS_SHOWN ? "... " : "", op->cycles,
                schedule->start[index]);
}

static void write_group(Text *out, const Graph *graph, const Schedule *schedule, int group) {
    static const char *const COLOURS[] = {"#dcecf8", "#fdebcd", "#d9f0e6", "#f5e1ec", "#fbf7c9"};
    bool begun = false;
    for (int op = 0; op < graph->ops.count; op++) {
        if (schedule->group[op] != group)
            continue;
        const char *name = group_label(out->arena, &graph->machine, group);
        if (!begun)
            text_printf(out,
                        "  subgraph \"cluster %s\" {\n    label=\"%s\"; labeljust=l; fillcolor=\"%s\";\n",
                        name, name, group == LOADER ? "#ececec" : COLOURS[group % COUNT_OF(COLOURS)]);
        begun = true;
        write_op(out, graph, schedule, op);
    }
    text_add(out, begun ? "  }\n" : "");
}

// Only the edges within a trip set the ranks, so a trip reads in one direction.
static void write_edge(Text *out, const Schedule *schedule, const Edge *edge) {
    const char *data_style = edge->distance ? "dashed" : "solid";
    text_printf(out, "  op%d -> op%d [style=%s", edge->from, edge->to, edge->data ? data_style : "dotted");
    if (edge->distance)
        text_printf(out, ", label=\" %d \", constraint=false", edge->distance);
    if (edge_crosses(schedule, edge))
        text_add(out, ", color=\"#c1440e\", penwidth=1.8");
    if (edge->blocking)
        text_add(out, ", arrowhead=odotnormal");
    text_add(out, "];\n");
}

// Many short chains make a better page one under another than side by side.
static bool is_wide(Arena *arena, const Graph *graph) {
    Ints order = graph_topological_order(arena, graph);
    int64_t *rank = NEW(arena, int64_t, graph->ops.count), ranks = 1;
    VEC_EACH (op, &order)
        VEC_EACH (edge, &graph->edges)
            if (edge->from == *op && !edge->distance) {
                rank[edge->to] = max_of(rank[edge->to], rank[*op] + 1);
                ranks = max_of(ranks, rank[edge->to] + 1);
            }
    return graph->ops.count > OPS_IN_A_RANK * ranks;
}

void report_dot(Text *out, const Graph *graph, const Schedule *schedule) {
    text_printf(out,
                "digraph schedule {\n"
                "  label=\"%s\\nOps: unit, cycles @ start. Thick: crosses groups. Ringed: blocking.\\n"
                "Numbered: from that many trips ago. Dotted: order only.\";\n"
                "  graph [fontname=Helvetica, fontsize=11, style=\"filled,rounded\", color=\"#999999\", "
                "newrank=true, ranksep=0.25, nodesep=0.2];\n"
                "  node [fontname=Helvetica, fontsize=10, shape=box, style=filled, fillcolor=white, "
                "height=0.3, margin=\"0.08,0.04\"];\n"
                "  edge [fontname=Helvetica, fontsize=9, color=\"#444444\", arrowsize=0.6];\n",
                escape_dot(out->arena, schedule_caption(out->arena, graph, schedule)));
    text_add(out, is_wide(out->arena, graph) ? "  rankdir=LR;\n" : "");
    for (int group = LOADER; group < graph->machine.groups; group++)
        write_group(out, graph, schedule, group);
    VEC_EACH (edge, &graph->edges)
        write_edge(out, schedule, edge);
    text_add(out, "}\n");
}
