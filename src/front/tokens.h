// The sequential meaning of a graph's token kernel.
#ifndef TWILL_FRONT_TOKENS_H
#define TWILL_FRONT_TOKENS_H

#include "graph/graph.h"
#include "ir/program.h"

// sizes[0] is `trips` and sizes[1] `tiles`; grid[0] is `tile` and loops[0] `trip`. Op k's token starts as
// mix(mix(k, tile), trip). Each data edge into the op, in file order, mixes in its source's token of
// `distance` trips ago, or mix(source, -1) where there is no such trip. The token is stored at
// tokens[tile, k, trip], the only tensor. The graph's edges of distance 0 must form no cycle.
void program_of_graph(Arena *arena, const Graph *graph, int trips, Program *program);

#endif
