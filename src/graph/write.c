#include "graph/write.h"

#include "graph/choices.h"

#include "base/yaml_quote.h"

// These write `, key: value` into a flow map that already has a first key, unless the value is the default.
static void write_number(Text *out, const char *key, int value, int usual) {
    if (value != usual)
        text_printf(out, ", %s: %d", key, value);
}

static void write_flag(Text *out, const char *key, bool value, bool usual) {
    if (value != usual)
        text_printf(out, ", %s: %s", key, value ? "true" : "false");
}

static void write_name(Text *out, const char *key, const char *name) {
    if (name)
        text_printf(out, ", %s: %s", key, yaml_quote(out->arena, name));
}

static void write_amount(Text *out, const char *key, int index, int count, const char *name, int amount) {
    if (!index)
        text_printf(out, ", %s: {", key);
    text_printf(out, "%s: %d%s", yaml_quote(out->arena, name), amount, index + 1 < count ? ", " : "}");
}

static void write_resources(Text *out, const char *key, const Resources *resources) {
    for (int i = 0; i < resources->count; i++)
        write_amount(out, key, i, resources->count, resources->at[i].name, resources->at[i].amount);
}

static void write_shares(Text *out, const char *key, const Shares *shares, const Resources *resources) {
    for (int i = 0; i < shares->count; i++)
        write_amount(out, key, i, shares->count, resources->at[shares->at[i].resource].name,
                     shares->at[i].amount);
}

static void write_machine(Text *out, const Machine *machine) {
    text_printf(out, "machine: {groups: %d", machine->groups);
    write_number(out, "narrow", machine->narrow, 0);
    write_resources(out, "units", &machine->units);
    write_number(out, "regs", machine->regs, NONE);
    write_number(out, "regs_total", machine->regs_total, NONE);
    write_resources(out, "memories", &machine->memories);
    write_resources(out, "bandwidth", &machine->bandwidth);
    write_flag(out, "in_order", machine->in_order, false);
    text_add(out, "}\n");
}

static void write_uses(Text *out, const Op *op, const Resources *units) {
    const Use *uses = op->uses.at;
    if (op->uses.count == 1 && !uses->at && uses->cycles == op->cycles && uses->count == 1) {
        write_name(out, "unit", units->at[uses->unit].name);
        return;
    }
    for (int i = 0; i < op->uses.count; i++) {
        text_printf(out, "%s{unit: %s", i ? ", " : ", uses: [",
                    yaml_quote(out->arena, units->at[uses[i].unit].name));
        write_number(out, "at", uses[i].at, 0);
        write_number(out, "cycles", uses[i].cycles, op->cycles);
        write_number(out, "count", uses[i].count, 1);
        text_add(out, i + 1 < op->uses.count ? "}" : "}]");
    }
}

static void write_options(Text *out, const Choice *choice, uint32_t options) {
    const char *separator = ": [";
    text_add(out, yaml_quote(out->arena, choice->name));
    for (int i = 0; i < choice->options.count; i++) {
        if (!(options >> i & 1))
            continue;
        text_printf(out, "%s%s", separator, yaml_quote(out->arena, choice->options.at[i]));
        separator = ", ";
    }
    text_add(out, "]");
}

static void write_guards(Text *out, const Menu *menu, const Guards *guards) {
    for (int i = 0; i < guards->count; i++) {
        const Choice *choice = &menu->choices.at[guards->at[i].choice];
        text_add(out, i ? ", " : ", when: {");
        write_options(out, choice, guards->at[i].options);
    }
    text_add(out, guards->count ? "}" : "");
}

// All that a mode may change, but the ring.
static void write_costs(Text *out, const Graph *graph, const Op *op) {
    text_printf(out, "cycles: %d", op->cycles);
    write_uses(out, op, &graph->machine.units);
    write_number(out, "issue", op->issue, op->cycles);
    write_number(out, "regs", op->regs, 0);
    write_number(out, "resident", op->resident, 0);
    write_shares(out, "memory", &op->memory, &graph->machine.memories);
    write_shares(out, "traffic", &op->traffic, &graph->machine.bandwidth);
    write_number(out, "transfer", op->transfer, 0);
}

static void write_ring_name(Text *out, const Graph *graph, const Op *op) {
    write_name(out, "ring", op->ring == NONE ? NULL : graph->rings.at[op->ring].name);
}

// Each mode states all its costs, so the op itself has none.
static void write_modes(Text *out, const Graph *graph, const OpOffer *offer) {
    const Choice *choice = &graph->menu->choices.at[offer->choice];
    text_printf(out, "cycles: 0, choice: %s", yaml_quote(out->arena, choice->name));
    for (int i = 0; i < choice->options.count; i++) {
        text_printf(out, "%s%s: {", i ? ", " : ", modes: {", yaml_quote(out->arena, choice->options.at[i]));
        write_costs(out, graph, &offer->modes[i]);
        write_ring_name(out, graph, &offer->modes[i]);
        text_add(out, "}");
    }
    text_add(out, "}");
}

static void write_op(Text *out, const Graph *graph, int index) {
    const Op *op = &graph->ops.at[index];
    OpOffer offer = graph->menu ? graph->menu->ops[index] : (OpOffer){.choice = NONE};
    text_printf(out, "  %s: {", yaml_quote(out->arena, op->name));
    if (offer.choice == NONE)
        write_costs(out, graph, op);
    else
        write_modes(out, graph, &offer);
    write_flag(out, "variable_latency", op->variable_latency, false);
    write_number(out, "group", op->group, NONE);
    write_name(out, "with", op->with == NONE ? NULL : graph->ops.at[op->with].name);
    if (offer.choice == NONE)
        write_ring_name(out, graph, op);
    write_name(out, "mirror", op->mirror);
    write_guards(out, graph->menu, &offer.when);
    text_add(out, "}\n");
}

static void write_edge(Text *out, const Graph *graph, int index) {
    const Edge *edge = &graph->edges.at[index];
    EdgeOffer offer = graph->menu ? graph->menu->edges[index] : (EdgeOffer){0};
    text_printf(out, "  - {from: %s", yaml_quote(out->arena, graph->ops.at[edge->from].name));
    write_name(out, "to", graph->ops.at[edge->to].name);
    write_number(out, "delay", edge->delay, offer.has_delay ? NONE : graph->ops.at[edge->from].cycles);
    write_number(out, "distance", edge->distance, 0);
    write_number(out, "hold", edge->hold, 0);
    write_flag(out, "blocking", edge->blocking, false);
    write_flag(out, "local", edge->local || edge->unbroken, edge->unbroken);
    write_flag(out, "unbroken", edge->unbroken, false);
    write_flag(out, "data", edge->data, true);
    write_guards(out, graph->menu, &offer.when);
    text_add(out, "}\n");
}

static void write_ring(Text *out, const Graph *graph, const Ring *ring) {
    text_printf(out, "  %s: {memory: %s, slot: %d", yaml_quote(out->arena, ring->name),
                yaml_quote(out->arena, graph->machine.memories.at[ring->memory].name), ring->slot);
    write_number(out, "depth", ring->depth, 1);
    write_flag(out, "crossing_only", ring->crossing_only, false);
    text_add(out, "}\n");
}

void graph_write(Text *out, const Graph *graph) {
    text_printf(out, "name: %s\n", yaml_quote(out->arena, graph->name));
    write_machine(out, &graph->machine);
    for (int i = 0; graph->menu && i < graph->menu->choices.count; i++) {
        text_add(out, i ? "  " : "choices:\n  ");
        write_options(out, &graph->menu->choices.at[i], UINT32_MAX);
        text_add(out, "\n");
    }
    text_add(out, graph->rings.count ? "rings:\n" : "");
    VEC_EACH (ring, &graph->rings)
        write_ring(out, graph, ring);
    text_add(out, "ops:\n");
    for (int op = 0; op < graph->ops.count; op++)
        write_op(out, graph, op);
    text_add(out, graph->edges.count ? "edges:\n" : "");
    for (int edge = 0; edge < graph->edges.count; edge++)
        write_edge(out, graph, edge);
}
