#include "graph/read.h"

#include "base/suggest.h"
#include "graph/reader.h"
#include "graph/structure.h"

#include <string.h>

// Each of these reads one optional key of a map.
static bool read_range(GraphReader *reader, const YamlNode *map, const char *key, int least, int most,
                       int *value) {
    const YamlNode *node = yaml_get(map, key);
    return !node ||
           yaml_int(reader->diag, node, arena_printf(reader->arena, "'%s'", key), least, most, value);
}

static bool read_number(GraphReader *reader, const YamlNode *map, const char *key, int *value) {
    return read_range(reader, map, key, 0, MAX_NUMBER, value);
}

static bool read_flag(GraphReader *reader, const YamlNode *map, const char *key, bool *value) {
    const YamlNode *node = yaml_get(map, key);
    return !node || yaml_bool(reader->diag, node, arena_printf(reader->arena, "'%s'", key), value);
}

// A name may be `null`, as the key that declares it may.
bool graph_read_name(GraphReader *reader, const YamlNode *node, const char *what, const char **name) {
    if (!node || !node->text || !*node->text)
        return yaml_text(reader->diag, node, what, name);
    *name = node->text;
    return true;
}

static bool require(GraphReader *reader, const YamlNode *map, Place place, const char *what,
                    const char *key) {
    return yaml_get(map, key) || diag_at(reader->diag, place, "%s needs '%s'", what, key);
}

// The index of the key of `declared` that `node` names.
static bool read_link(GraphReader *reader, const YamlNode *node, const YamlNode *declared, const char *kind,
                      int *index) {
    Suggestion suggestion = {.word = ""};
    if (!node)
        return true;
    if (!graph_read_name(reader, node, "a name", &suggestion.word))
        return false;
    int count = declared ? declared->count : 0;
    for (*index = 0; *index < count; ++*index)
        if (!strcmp(declared->keys[*index]->text, suggestion.word))
            return true;
    for (int i = 0; i < count; i++)
        suggestion_offer(&suggestion, declared->keys[i]->text);
    return diag_at(reader->diag, node->place, "there is no %s '%s'%s", kind, suggestion.word,
                   suggestion_text(reader->arena, &suggestion));
}

static bool read_resource(GraphReader *reader, const YamlNode *node, const Resources *declared,
                          const char *kind, int *index) {
    Suggestion suggestion = {.word = ""};
    if (!graph_read_name(reader, node, "a name", &suggestion.word))
        return false;
    *index = resource_find(declared, suggestion.word);
    if (*index != NONE)
        return true;
    VEC_EACH (resource, declared)
        suggestion_offer(&suggestion, resource->name);
    return diag_at(reader->diag, node->place, "the machine has no %s '%s'%s", kind, suggestion.word,
                   suggestion_text(reader->arena, &suggestion));
}

static bool read_shares(GraphReader *reader, const YamlNode *map, const char *what, const Resources *declared,
                        const char *kind, Shares *shares) {
    if (!yaml_map(reader->diag, map, what, NULL))
        return false;
    for (int i = 0; map && i < map->count; i++) {
        Share share = {0};
        if (!read_resource(reader, map->keys[i], declared, kind, &share.resource) ||
            !yaml_int(reader->diag, map->items[i], "an amount", 0, MAX_NUMBER, &share.amount))
            return false;
        VEC_PUSH(reader->arena, shares, share);
    }
    return true;
}

// `map` is NULL for the short form.
static bool read_use(GraphReader *reader, const YamlNode *unit, const YamlNode *map, Op *op) {
    Use use = {.cycles = op->cycles, .count = 1};
    if (++reader->uses > MAX_USES)
        return diag_at(reader->diag, unit->place, "a graph may have at most %d uses of units", MAX_USES);
    if (!read_resource(reader, unit, &reader->graph->machine.units, "unit", &use.unit) ||
        !read_number(reader, map, "at", &use.at) || !read_number(reader, map, "cycles", &use.cycles) ||
        !read_range(reader, map, "count", 1, MAX_NUMBER, &use.count))
        return false;
    VEC_PUSH(reader->arena, &op->uses, use);
    return true;
}

static bool read_uses(GraphReader *reader, const YamlNode *map, Op *op) {
    static const char *const KEYS[] = {"unit", "at", "cycles", "count", NULL};
    const YamlNode *unit = yaml_get(map, "unit"), *uses = yaml_get(map, "uses");
    if (unit && uses)
        return diag_at(reader->diag, unit->place, "op '%s' has both 'unit' and 'uses'", op->name);
    if (unit)
        return read_use(reader, unit, NULL, op);
    if (!yaml_list(reader->diag, uses, "'uses'"))
        return false;
    for (int i = 0; uses && i < uses->count; i++) {
        const YamlNode *use = uses->items[i];
        if (!yaml_map(reader->diag, use, "a use", KEYS) ||
            !require(reader, use, use->place, "a use", "unit") ||
            !read_use(reader, yaml_get(use, "unit"), use, op))
            return false;
    }
    return true;
}

static bool read_placement(GraphReader *reader, const YamlNode *map, Op *op) {
    const YamlNode *pin = yaml_get(map, "group");
    if (!read_flag(reader, map, "variable_latency", &op->variable_latency))
        return false;
    if (pin && op->variable_latency)
        return diag_at(reader->diag, pin->place, "op '%s' runs on the loader, so it cannot be pinned",
                       op->name);
    return read_range(reader, map, "group", 0, reader->graph->machine.groups - 1, &op->group) &&
           read_link(reader, yaml_get(map, "with"), reader->ops, "op", &op->with);
}

bool graph_read_op(GraphReader *reader, const YamlNode *key, const YamlNode *map, Op *result) {
    static const char *const KEYS[] = {
        "cycles", "unit", "uses", "issue",  "regs",     "memory", "traffic", "transfer", "variable_latency",
        "group",  "with", "ring", "mirror", "resident", "modes",  "choice",  "when",     NULL};
    const Machine *machine = &reader->graph->machine;
    const char *what = arena_printf(reader->arena, "op '%s'", key->text);
    int cycles = 0;
    if (!yaml_map(reader->diag, map, what, KEYS) || !require(reader, map, key->place, what, "cycles") ||
        !read_number(reader, map, "cycles", &cycles))
        return false;
    Op op = op_default(key->text, cycles);
    op.place = key->place;
    if (!read_uses(reader, map, &op) || !read_number(reader, map, "issue", &op.issue) ||
        !read_number(reader, map, "regs", &op.regs) || !read_number(reader, map, "resident", &op.resident) ||
        !read_number(reader, map, "transfer", &op.transfer) ||
        !read_shares(reader, yaml_get(map, "memory"), "'memory'", &machine->memories, "memory", &op.memory) ||
        !read_shares(reader, yaml_get(map, "traffic"), "'traffic'", &machine->bandwidth, "bandwidth",
                     &op.traffic) ||
        !read_placement(reader, map, &op) ||
        !read_link(reader, yaml_get(map, "ring"), reader->rings, "ring", &op.ring) ||
        !graph_read_name(reader, yaml_get(map, "mirror"), "'mirror'", &op.mirror))
        return false;
    *result = op;
    return true;
}

static bool read_edge(GraphReader *reader, const YamlNode *map) {
    static const char *const KEYS[] = {"from",  "to",   "delay",    "distance", "hold", "blocking",
                                       "local", "data", "unbroken", "when",     NULL};
    Edge edge = {.place = map->place, .data = true};
    if (!yaml_map(reader->diag, map, "an edge", KEYS) ||
        !require(reader, map, map->place, "an edge", "from") ||
        !require(reader, map, map->place, "an edge", "to") ||
        !read_link(reader, yaml_get(map, "from"), reader->ops, "op", &edge.from) ||
        !read_link(reader, yaml_get(map, "to"), reader->ops, "op", &edge.to))
        return false;
    edge.delay = reader->graph->ops.at[edge.from].cycles;
    if (!read_number(reader, map, "delay", &edge.delay) ||
        !read_range(reader, map, "distance", 0, MAX_DISTANCE, &edge.distance) ||
        !read_number(reader, map, "hold", &edge.hold) ||
        !read_flag(reader, map, "blocking", &edge.blocking) ||
        !read_flag(reader, map, "local", &edge.local) || !read_flag(reader, map, "data", &edge.data) ||
        !read_flag(reader, map, "unbroken", &edge.unbroken))
        return false;
    edge.local |= edge.unbroken;
    VEC_PUSH(reader->arena, &reader->graph->edges, edge);
    return true;
}

static bool read_ring(GraphReader *reader, const YamlNode *key, const YamlNode *map) {
    static const char *const KEYS[] = {"memory", "slot", "depth", "crossing_only", NULL};
    const char *what = arena_printf(reader->arena, "ring '%s'", key->text);
    Ring ring = {.name = key->text, .depth = 1};
    if (!yaml_map(reader->diag, map, what, KEYS) || !require(reader, map, key->place, what, "memory") ||
        !require(reader, map, key->place, what, "slot") ||
        !read_resource(reader, yaml_get(map, "memory"), &reader->graph->machine.memories, "memory",
                       &ring.memory) ||
        !read_number(reader, map, "slot", &ring.slot) ||
        !read_range(reader, map, "depth", 1, MAX_NUMBER, &ring.depth) ||
        !read_flag(reader, map, "crossing_only", &ring.crossing_only))
        return false;
    VEC_PUSH(reader->arena, &reader->graph->rings, ring);
    return true;
}

static bool within(Diag *diag, const YamlNode *node, int most, const char *what) {
    return !node || node->count <= most ||
           diag_at(diag, (node->keys ? node->keys : node->items)[most]->place,
                   "a graph may have at most %d %s, and this has %d", most, what, node->count);
}

bool graph_read(Arena *arena, Diag *diag, const YamlNode *root, const Machine *machine, Graph *graph) {
    static const char *const KEYS[] = {"name", "machine", "ops", "edges", "rings", "choices", NULL};
    *graph = (Graph){.name = "loop", .machine = *machine};
    const YamlNode *ops = yaml_get(root, "ops"), *rings = yaml_get(root, "rings"),
                   *edges = yaml_get(root, "edges");
    GraphReader reader = {.arena = arena, .diag = diag, .graph = graph, .ops = ops, .rings = rings};
    if (!yaml_map(diag, root, "a graph file", KEYS) ||
        !graph_read_name(&reader, yaml_get(root, "name"), "'name'", &graph->name) ||
        !yaml_map(diag, ops, "'ops'", NULL) || !within(diag, ops, MAX_OPS, "ops") ||
        !yaml_list(diag, edges, "'edges'") || !within(diag, edges, MAX_EDGES, "edges") ||
        !yaml_map(diag, rings, "'rings'", NULL) || !within(diag, rings, MAX_RESOURCES, "rings"))
        return false;
    if (!ops || !ops->count)
        return diag_at(diag, (ops ? ops : root)->place, "a graph needs at least one op under 'ops'");
    for (int i = 0; rings && i < rings->count; i++)
        if (!read_ring(&reader, rings->keys[i], rings->items[i]))
            return false;
    for (int i = 0; i < ops->count; i++) {
        Op op;
        if (!graph_read_op(&reader, ops->keys[i], ops->items[i], &op))
            return false;
        VEC_PUSH(arena, &graph->ops, op);
    }
    for (int i = 0; edges && i < edges->count; i++)
        if (!read_edge(&reader, edges->items[i]))
            return false;
    return graph_read_choices(&reader, root) && graph_check_acyclic(arena, diag, graph);
}
