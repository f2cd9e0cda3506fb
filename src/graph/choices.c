#include "graph/choices.h"

#include <string.h>

#include "base/integer.h"
#include "base/plural.h"
#include "base/text.h"

int choices_find(const Choices *choices, const char *name) {
    for (int i = 0; i < choices->count; i++)
        if (!strcmp(choices->at[i].name, name))
            return i;
    return NONE;
}

int choice_find_option(const Choice *choice, const char *name) {
    for (int i = 0; i < choice->options.count; i++)
        if (!strcmp(choice->options.at[i], name))
            return i;
    return NONE;
}

const char *picks_find(const Picks *picks, const char *choice) {
    const char *option = NULL;
    VEC_EACH (pick, picks)
        if (!strcmp(pick->choice, choice))
            option = pick->option;
    return option;
}

static bool refuse_choice(Diag *diag, const Pick *pick, const Choices *choices, const char *origin) {
    Text known = {.arena = diag->arena};
    for (int i = 0; i < choices->count; i++)
        text_printf(&known, "%s%s", list_separator(i, i + 1 == choices->count, " and "), choices->at[i].name);
    return diag_fail(diag, STATUS_BAD_INPUT, "%s: the loop has no choice '%.60s'; it has %s", origin,
                     pick->choice, known.length ? known.data : "none");
}

static bool refuse_option(Diag *diag, const Pick *pick, const Strings *options, const char *origin) {
    Text known = {.arena = diag->arena};
    for (int i = 0; i < options->count; i++)
        text_printf(&known, "%s%s", list_separator(i, i + 1 == options->count, " or "), options->at[i]);
    return diag_fail(diag, STATUS_BAD_INPUT, "%s: the choice '%s' takes %s, not '%.60s'", origin,
                     pick->choice, known.data, pick->option);
}

bool picks_check(Diag *diag, const Picks *picks, const Choices *choices, const char *origin) {
    VEC_EACH (pick, picks) {
        int choice = choices_find(choices, pick->choice);
        if (choice == NONE)
            return refuse_choice(diag, pick, choices, origin);
        if (choice_find_option(&choices->at[choice], pick->option) == NONE)
            return refuse_option(diag, pick, &choices->at[choice].options, origin);
    }
    return true;
}

int *picks_options(Arena *arena, const Picks *picks, const Choices *choices) {
    int *options = NEW(arena, int, choices->count);
    for (int i = 0; i < choices->count; i++) {
        const char *option = picks_find(picks, choices->at[i].name);
        options[i] = option ? choice_find_option(&choices->at[i], option) : NONE;
    }
    return options;
}

static bool surely_holds(const Guards *guards, const int *options) {
    VEC_EACH (guard, guards)
        if (options[guard->choice] == NONE || !(guard->options >> options[guard->choice] & 1))
            return false;
    return true;
}

Op op_in_mode(const Graph *graph, int op, int option) {
    const Op *placed = &graph->ops.at[op];
    Op mode = graph->menu->ops[op].modes[option];
    mode.group = placed->group;
    mode.with = placed->with;
    return mode;
}

static Shares least_shares(Arena *arena, const Shares *a, const Shares *b) {
    Shares least = {0};
    VEC_EACH (first, a)
        VEC_EACH (second, b)
            if (first->resource == second->resource)
                VEC_PUSH(arena, &least, (Share){first->resource, (int)min_of(first->amount, second->amount)});
    return least;
}

// Uses are compared in their order, so none is counted twice.
static void lower_to(Arena *arena, Op *least, const Op *mode) {
    Op was = *least;
    least->cycles = (int)min_of(was.cycles, mode->cycles);
    least->issue = (int)min_of(was.issue, mode->issue);
    least->regs = (int)min_of(was.regs, mode->regs);
    least->resident = (int)min_of(was.resident, mode->resident);
    least->transfer = (int)min_of(was.transfer, mode->transfer);
    least->memory = least_shares(arena, &was.memory, &mode->memory);
    least->traffic = least_shares(arena, &was.traffic, &mode->traffic);
    least->ring = was.ring == mode->ring ? was.ring : NONE;
    memset(&least->uses, 0, sizeof least->uses);
    for (int i = 0; i < min_of(was.uses.count, mode->uses.count); i++) {
        Use a = was.uses.at[i];
        Use b = mode->uses.at[i];
        a.cycles = (int)min_of(a.cycles, b.cycles);
        a.count = (int)min_of(a.count, b.count);
        if (a.unit == b.unit && a.at == b.at)
            VEC_PUSH(arena, &least->uses, a);
    }
}

static Op select_op(Arena *arena, const Graph *graph, int op, const int *options) {
    const OpOffer *offer = &graph->menu->ops[op];
    if (offer->choice == NONE)
        return graph->ops.at[op];
    if (options[offer->choice] != NONE)
        return op_in_mode(graph, op, options[offer->choice]);
    Op least = op_in_mode(graph, op, 0);
    for (int option = 1; option < graph->menu->choices.at[offer->choice].options.count; option++)
        lower_to(arena, &least, &offer->modes[option]);
    return least;
}

static bool may_write(const Graph *graph, int op, int ring) {
    const OpOffer *offer = &graph->menu->ops[op];
    if (offer->choice == NONE)
        return graph->ops.at[op].ring == ring;
    for (int option = 0; option < graph->menu->choices.at[offer->choice].options.count; option++)
        if (offer->modes[option].ring == ring)
            return true;
    return false;
}

// A ring goes when all that could write it have gone.
static void select_rings(Arena *arena, const Graph *graph, Graph *selected) {
    int *index = NEW(arena, int, graph->rings.count);
    for (int ring = 0; ring < graph->rings.count; ring++) {
        bool offered = false;
        for (int op = 0; op < graph->ops.count; op++)
            offered |= may_write(graph, op, ring);
        bool written = false;
        VEC_EACH (op, &selected->ops)
            written |= op->ring == ring;
        if (written || !offered)
            index[ring] = VEC_PUSH(arena, &selected->rings, graph->rings.at[ring]);
    }
    VEC_EACH (op, &selected->ops)
        op->ring = op->ring == NONE ? NONE : index[op->ring];
}

Graph *graph_select(Arena *arena, const Graph *graph, const int *options) {
    const Menu *menu = graph->menu;
    Graph *selected = NEW(arena, Graph, 1);
    *selected = (Graph){.name = graph->name, .machine = graph->machine, .offered = graph};
    int *index = NEW(arena, int, graph->ops.count);
    for (int op = 0; op < graph->ops.count; op++) {
        index[op] = NONE;
        if (surely_holds(&menu->ops[op].when, options))
            index[op] = VEC_PUSH(arena, &selected->ops, select_op(arena, graph, op, options));
    }
    VEC_EACH (op, &selected->ops)
        op->with = op->with == NONE ? NONE : index[op->with];
    for (int i = 0; i < graph->edges.count; i++) {
        Edge edge = graph->edges.at[i];
        edge.from = index[edge.from];
        edge.to = index[edge.to];
        if (edge.from == NONE || edge.to == NONE || !surely_holds(&menu->edges[i].when, options))
            continue;
        INVARIANT(arena, selected->ops.at);
        if (!menu->edges[i].has_delay)
            edge.delay = selected->ops.at[edge.from].cycles;
        VEC_PUSH(arena, &selected->edges, edge);
    }
    select_rings(arena, graph, selected);
    for (int i = 0; i < menu->choices.count; i++) {
        const Choice *choice = &menu->choices.at[i];
        if (options[i] != NONE)
            VEC_PUSH(arena, &selected->picks, (Pick){choice->name, choice->options.at[options[i]]});
    }
    return selected;
}
