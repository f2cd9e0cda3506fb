// What a graph leaves open: ops with several modes, and ops and edges that exist only under some options.
#ifndef TWILL_GRAPH_CHOICES_H
#define TWILL_GRAPH_CHOICES_H

#include <stdint.h>

#include "graph/graph.h"

enum { MAX_CHOICES = 64, MAX_OPTIONS = 16 };

typedef struct Choice {
    const char *name;
    Strings options;
} Choice;
typedef VEC(Choice) Choices;

// It holds if the choice has one of the options, each of which is a bit.
typedef struct Guard {
    int choice;
    uint32_t options;
} Guard;
typedef VEC(Guard) Guards;

typedef struct OpOffer {
    Guards when;
    int choice; // that its modes follow, or NONE
    Op *modes;  // under each option of that choice; only their costs and their ring count
} OpOffer;

typedef struct EdgeOffer {
    Guards when;
    bool has_delay; // else it takes the cycles of its source's mode
} EdgeOffer;

// It goes with a graph that has every op and edge.
typedef struct Menu {
    Choices choices;
    OpOffer *ops;
    EdgeOffer *edges;
} Menu;

int choices_find(const Choices *choices, const char *name); // or NONE
int choice_find_option(const Choice *choice, const char *name);
const char *picks_find(const Picks *picks,
                       const char *choice); // the last option that it has for that, or NULL

// Fails unless each pick names a choice and one of its options. `origin` says where the picks come from.
bool picks_check(Diag *diag, const Picks *picks, const Choices *choices, const char *origin);

int *picks_options(Arena *arena, const Picks *picks, const Choices *choices); // of each choice, or NONE

// The graph under one option of each choice. Where some are NONE it is a relaxation: each op has the least
// costs of its modes, and what might not exist does not.
Graph *graph_select(Arena *arena, const Graph *graph, const int *options);

// The op under one option of its choice.
Op op_in_mode(const Graph *graph, int op, int option);

// The graph that this one was selected from, or else itself.
static inline const Graph *graph_whole(const Graph *graph) {
    return graph->offered ? graph->offered : graph;
}

#endif
