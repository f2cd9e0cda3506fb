// What the readers of a graph file's parts share.
#ifndef TWILL_GRAPH_READER_H
#define TWILL_GRAPH_READER_H

#include "graph/graph.h"

typedef struct GraphReader {
    Arena *arena;
    Diag *diag;
    Graph *graph;
    const YamlNode *ops, *rings;
    int uses;
} GraphReader;

// read.c
bool graph_read_name(GraphReader *reader, const YamlNode *node, const char *what, const char **name);
bool graph_read_op(GraphReader *reader, const YamlNode *key, const YamlNode *map, Op *op);

// read_choices.c: once the ops and edges are read. It gives the graph a menu if the file has any choice.
bool graph_read_choices(GraphReader *reader, const YamlNode *root);

#endif
