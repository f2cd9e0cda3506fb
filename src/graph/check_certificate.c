// Each form of certificate is one short argument, written to be read rather than to be fast.
#include "base/integer.h"
#include "graph/certificate.h"
#include "graph/read.h"
#include "graph/structure.h"

#include <inttypes.h>

typedef struct Checker {
    Arena *arena;
    const Graph *graph;
    Classes classes;
    const bool *waits; // of each op, wherever it is placed
    Text *argument;
} Checker;

static int named_resource(const Checker *c, const Resources *resources, const json_t *name) {
    int index = json_is_string(name) ? resource_find(resources, json_string_value(name)) : NONE;
    if (index == NONE)
        text_add(c->argument, "it names nothing that the machine has");
    return index;
}

// A unit does its capacity of work in a cycle, and two uses that each take over half of it never overlap.
static int64_t check_unit(const Checker *c, const json_t *name) {
    int unit = named_resource(c, &c->graph->machine.units, name);
    if (unit == NONE)
        return 0;
    int capacity = c->graph->machine.units.at[unit].amount;
    int64_t work = 0;
    int64_t exclusive = 0;
    VEC_EACH (op, &c->graph->ops) {
        VEC_EACH (use, &op->uses) {
            work += use->unit == unit ? (int64_t)use->cycles * use->count : 0;
            exclusive += use->unit == unit && 2 * use->count > capacity ? use->cycles : 0;
        }
    }
    if (exclusive > ceil_div(work, capacity)) {
        text_printf(c->argument, "uses of unit %s that cannot overlap take %" PRId64 " cycles",
                    json_string_value(name), exclusive);
        return exclusive;
    }
    text_printf(c->argument, "unit %s has %" PRId64 " cycles of work and takes %d at a time",
                json_string_value(name), work, capacity);
    return ceil_div(work, capacity);
}

static int64_t check_bandwidth(const Checker *c, const json_t *name) {
    int channel = named_resource(c, &c->graph->machine.bandwidth, name);
    if (channel == NONE)
        return 0;
    int rate = c->graph->machine.bandwidth.at[channel].amount;
    int64_t traffic = graph_traffic(c->graph, channel);
    text_printf(c->argument, "%s has traffic of %" PRId64 " and takes %d a cycle", json_string_value(name),
                traffic, rate);
    return ceil_div(traffic, rate);
}

static const Edge *listed_edge(const Checker *c, const json_t *edges, size_t position) {
    const json_t *index = json_array_get(edges, position % json_array_size(edges));
    json_int_t value = json_is_integer(index) ? json_integer_value(index) : NONE;
    return value >= 0 && value < c->graph->edges.count ? &c->graph->edges.at[value] : NULL;
}

// By rules 1 and 4.
static int64_t least_time(const Checker *c, const Edge *edge) {
    const Op *from = &c->graph->ops.at[edge->from];
    bool crosses = edge->data && classes_apart(&c->classes, edge->from, edge->to);
    bool follows =
        edge->from != edge->to && c->waits[edge->to] && c->classes.of[edge->from] == c->classes.of[edge->to];
    return max_of((int64_t)edge->delay + (crosses ? from->transfer : 0), follows ? from->issue : 0);
}

static int64_t check_recurrence(const Checker *c, const json_t *edges) {
    int64_t cycles = 0;
    int64_t trips = 0;
    for (size_t i = 0; i < json_array_size(edges); i++) {
        const Edge *edge = listed_edge(c, edges, i);
        const Edge *next = listed_edge(c, edges, i + 1);
        if (!edge || !next || edge->to != next->from) {
            trips = 0;
            break;
        }
        cycles += least_time(c, edge);
        trips += edge->distance;
    }
    if (!trips) {
        text_add(c->argument, "its edges are no cycle of the graph");
        return 0;
    }
    text_printf(c->argument, "a cycle of edges takes %" PRId64 " cycles in %" PRId64 " trip%s", cycles, trips,
                trips == 1 ? "" : "s");
    return ceil_div(cycles, trips);
}

// The least that the fullest group can have, with the classes from `next` on still to be placed.
static int64_t least_fullest(const Checker *c, const int64_t *issue, int next, int64_t *load, int64_t best,
                             int *steps) {
    int64_t fullest = 0;
    for (int group = 0; group < c->graph->machine.groups; group++)
        fullest = max_of(fullest, load[group]);
    if (fullest >= best || next == c->classes.count)
        return min_of(fullest, best);
    if (!issue[next])
        return least_fullest(c, issue, next + 1, load, best, steps);
    for (int group = 0; group < c->classes.wide && --*steps > 0; group++) {
        bool repeats = false;
        for (int other = 0; other < group; other++)
            repeats |= load[other] == load[group];
        if (repeats)
            continue;
        load[group] += issue[next];
        best = least_fullest(c, issue, next + 1, load, best, steps);
        load[group] -= issue[next];
    }
    return best;
}

// Ops that wait never overlap on one group. Where there are too many ways to place them, the fullest group
// has at least the mean, and at least any one class.
static int64_t check_issue(const Checker *c) {
    int64_t *issue = NEW(c->arena, int64_t, c->classes.count);
    int64_t load[MAX_GROUPS] = {0};
    int64_t wide = 0;
    int64_t largest = 0;
    for (int op = 0; op < c->graph->ops.count; op++) {
        int class = c->classes.of[op];
        int pin = c->classes.pin[class];
        int cycles = c->waits[op] ? c->graph->ops.at[op].issue : 0;
        int64_t *total = pin >= 0 ? &load[pin] : &issue[class];
        *total += cycles;
        largest = max_of(largest, *total);
        wide += pin < c->classes.wide ? cycles : 0;
    }
    int steps = 2000000;
    int64_t fullest = least_fullest(c, issue, 0, load, INT64_MAX, &steps);
    if (steps <= 0)
        fullest = max_of(largest, ceil_div(wide, c->classes.wide));
    text_printf(c->argument, "however its ops are placed, some group issues for %" PRId64 " cycles", fullest);
    return max_of(fullest, 1);
}

int64_t certificate_check(Arena *arena, const Graph *graph, const json_t *certificate, Text *argument) {
    Checker c = {
        .arena = arena, .graph = graph, .classes = graph_classes(arena, graph), .argument = argument};
    c.waits = graph_always_waits(arena, graph, &c.classes);
    if (json_object_get(certificate, "unit"))
        return check_unit(&c, json_object_get(certificate, "unit"));
    if (json_object_get(certificate, "bandwidth"))
        return check_bandwidth(&c, json_object_get(certificate, "bandwidth"));
    if (json_object_get(certificate, "recurrence"))
        return check_recurrence(&c, json_object_get(certificate, "recurrence"));
    if (json_object_get(certificate, "issue"))
        return check_issue(&c);
    text_add(argument, "a trip takes a cycle");
    return 1;
}
