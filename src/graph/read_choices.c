// The keys `choices`, `modes`, `choice` and `when`.
#include <string.h>

#include "base/suggest.h"
#include "graph/choices.h"
#include "graph/reader.h"

// `names` are the `count` nodes of its options.
static bool declare_choice(GraphReader *reader, Menu *menu, const YamlNode *key, const YamlNode **names,
                           int count) {
    Choice choice = {.name = key->text};
    if (choices_find(&menu->choices, choice.name) != NONE)
        return diag_at(reader->diag, key->place,
                       "there is a choice '%s' already; to follow it, add 'choice: %s'", choice.name,
                       choice.name);
    if (menu->choices.count == MAX_CHOICES)
        return diag_at(reader->diag, key->place, "a graph may have at most %d choices", MAX_CHOICES);
    if (count < 1 || count > MAX_OPTIONS)
        return diag_at(reader->diag, key->place, "the choice '%s' must have from 1 to %d options, not %d",
                       choice.name, MAX_OPTIONS, count);
    for (int i = 0; i < count; i++) {
        const char *option = "";
        if (!graph_read_name(reader, names[i], "an option", &option))
            return false;
        if (choice_find_option(&choice, option) != NONE)
            return diag_at(reader->diag, names[i]->place, "the option '%s' is listed twice", option);
        VEC_PUSH(reader->arena, &choice.options, option);
    }
    VEC_PUSH(reader->arena, &menu->choices, choice);
    return true;
}

// An op whose modes follow no choice has one of its own, under its name.
static bool declare_choices(GraphReader *reader, const YamlNode *declared, Menu *menu) {
    if (!yaml_map(reader->diag, declared, "'choices'", NULL))
        return false;
    for (int i = 0; declared && i < declared->count; i++) {
        const YamlNode *options = declared->items[i];
        if (!yaml_list(reader->diag, options, "a choice's options") ||
            !declare_choice(reader, menu, declared->keys[i], options->items, options->count))
            return false;
    }
    for (int op = 0; op < reader->ops->count; op++) {
        const YamlNode *modes = yaml_get(reader->ops->items[op], "modes");
        if (!yaml_map(reader->diag, modes, "'modes'", NULL))
            return false;
        if (modes && !yaml_get(reader->ops->items[op], "choice") &&
            !declare_choice(reader, menu, reader->ops->keys[op], modes->keys, modes->count))
            return false;
    }
    return true;
}

static bool find_choice(GraphReader *reader, const Menu *menu, const YamlNode *node, int *choice) {
    Suggestion suggestion = {.word = ""};
    if (!graph_read_name(reader, node, "a choice", &suggestion.word))
        return false;
    *choice = choices_find(&menu->choices, suggestion.word);
    VEC_EACH (known, &menu->choices)
        suggestion_offer(&suggestion, known->name);
    return *choice != NONE || diag_at(reader->diag, node->place, "there is no choice '%s'%s", suggestion.word,
                                      suggestion_text(reader->arena, &suggestion));
}

static bool find_option(GraphReader *reader, const Choice *choice, const YamlNode *node, int *option) {
    Suggestion suggestion = {.word = ""};
    if (!graph_read_name(reader, node, "an option", &suggestion.word))
        return false;
    *option = choice_find_option(choice, suggestion.word);
    VEC_EACH (known, &choice->options)
        suggestion_offer(&suggestion, *known);
    return *option != NONE ||
           diag_at(reader->diag, node->place, "the choice '%s' has no option '%s'%s", choice->name,
                   suggestion.word, suggestion_text(reader->arena, &suggestion));
}

// `node` is an option, or a list of them.
static bool read_options(GraphReader *reader, const Choice *choice, const YamlNode *node, uint32_t *options) {
    bool is_list = node->kind == YAML_LIST;
    for (int i = 0; i < (is_list ? node->count : 1); i++) {
        int option;
        if (!find_option(reader, choice, is_list ? node->items[i] : node, &option))
            return false;
        *options |= 1U << option;
    }
    return *options || diag_at(reader->diag, node->place, "'when' needs at least one option");
}

static bool read_guards(GraphReader *reader, const Menu *menu, const YamlNode *owner, Guards *guards) {
    const YamlNode *when = yaml_get(owner, "when");
    if (!yaml_map(reader->diag, when, "'when'", NULL))
        return false;
    for (int i = 0; when && i < when->count; i++) {
        Guard guard = {0};
        if (!find_choice(reader, menu, when->keys[i], &guard.choice) ||
            !read_options(reader, &menu->choices.at[guard.choice], when->items[i], &guard.options))
            return false;
        VEC_PUSH(reader->arena, guards, guard);
    }
    return true;
}

// A mode is its op with some keys replaced.
static bool read_mode(GraphReader *reader, int op, const YamlNode *mode, Op *result) {
    static const char *const KEYS[] = {"cycles", "unit",    "uses",     "issue", "regs", "resident",
                                       "memory", "traffic", "transfer", "ring",  NULL};
    const YamlNode *map = reader->ops->items[op];
    if (!yaml_map(reader->diag, mode, "a mode", KEYS))
        return false;
    if (yaml_get(mode, "unit") || yaml_get(mode, "uses")) {
        map = yaml_with(reader->arena, map, &(YamlNode){.text = "unit"}, NULL);
        map = yaml_with(reader->arena, map, &(YamlNode){.text = "uses"}, NULL);
    }
    for (int i = 0; i < mode->count; i++)
        map = yaml_with(reader->arena, map, mode->keys[i], mode->items[i]);
    return graph_read_op(reader, reader->ops->keys[op], map, result);
}

static bool read_modes(GraphReader *reader, const Menu *menu, int op, OpOffer *offer) {
    const YamlNode *modes = yaml_get(reader->ops->items[op], "modes");
    const YamlNode *followed = yaml_get(reader->ops->items[op], "choice");
    offer->choice = NONE;
    if (!modes)
        return !followed || diag_at(reader->diag, followed->place, "'choice' goes with 'modes'");
    if (!find_choice(reader, menu, followed ? followed : reader->ops->keys[op], &offer->choice))
        return false;
    const Choice *choice = &menu->choices.at[offer->choice];
    offer->modes = NEW(reader->arena, Op, choice->options.count);
    for (int option = 0; option < choice->options.count; option++)
        offer->modes[option] = reader->graph->ops.at[op];
    for (int i = 0; i < modes->count; i++) {
        int option;
        if (!find_option(reader, choice, modes->keys[i], &option) ||
            !read_mode(reader, op, modes->items[i], &offer->modes[option]))
            return false;
    }
    return true;
}

static bool read_edge_offer(GraphReader *reader, Menu *menu, int index, const YamlNode *map) {
    const Edge *edge = &reader->graph->edges.at[index];
    EdgeOffer *offer = &menu->edges[index];
    offer->has_delay = yaml_get(map, "delay");
    if (!read_guards(reader, menu, map, &offer->when))
        return false;
    const Op *to = &reader->graph->ops.at[edge->to];
    if (to->variable_latency && (offer->when.count || menu->ops[edge->from].when.count))
        return diag_at(reader->diag, edge->place,
                       "no choice may decide whether the load '%s' waits for an op", to->name);
    return true;
}

bool graph_read_choices(GraphReader *reader, const YamlNode *root) {
    Graph *graph = reader->graph;
    Menu *menu = NEW(reader->arena, Menu, 1);
    menu->ops = NEW(reader->arena, OpOffer, graph->ops.count);
    menu->edges = NEW(reader->arena, EdgeOffer, graph->edges.count);
    if (!declare_choices(reader, yaml_get(root, "choices"), menu))
        return false;
    bool has_sure_op = false;
    for (int op = 0; op < graph->ops.count; op++) {
        OpOffer *offer = &menu->ops[op];
        if (!read_guards(reader, menu, reader->ops->items[op], &offer->when) ||
            !read_modes(reader, menu, op, offer))
            return false;
        has_sure_op |= !offer->when.count;
    }
    for (int i = 0; i < graph->edges.count; i++)
        if (!read_edge_offer(reader, menu, i, yaml_get(root, "edges")->items[i]))
            return false;
    graph->menu = menu->choices.count ? menu : NULL;
    return has_sure_op ||
           diag_at(reader->diag, reader->ops->place, "a graph needs at least one op without 'when'");
}
