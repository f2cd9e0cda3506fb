// A graph file as a kernel: one task for each op, which mixes its inputs into a token.
#include "lower/lowering.h"

static NodeId add_node(Kernel *kernel, NodeKind kind, int position) {
    Node node = {.kind = kind, .type = TYPE_I32, .position = position, .range = range_between(0, INT32_MAX)};
    return VEC_PUSH(kernel->arena, &kernel->nodes, node);
}

static Task new_task(TaskKind kind, const char *name, RegionId region, int variable) {
    return (Task){kind,     name, name,       NONE,           region,
                  variable, NONE, .op = NONE, .beside = NONE, .shortcuts = NO_SHORTCUTS};
}

// Variable k holds the token of op k. Task k computes it, and task ops + k gives its init.
void lower_graph(Arena *arena, const Graph *graph, const Program *program, Kernel *kernel) {
    *kernel = (Kernel){.arena = arena, .program = program, .shared_limit = MAX_SHARED_BYTES, .graph = *graph};
    kernel->chip = CHIPS[0]; // it uses nothing that only some chips have
    kernel->teams = 1;
    kernel->subtile_rows = FRAGMENT_ROWS;
    kernel->row_threads = QUAD_THREADS;
    kernel->fastest = kernel->banded = kernel->even_size = NONE;
    int ops = graph->ops.count;
    NodeId trips = add_node(kernel, NODE_SIZE, 0);
    NodeId tiles = add_node(kernel, NODE_SIZE, 1);
    NodeId count = add_node(kernel, NODE_CONSTANT, 0);
    kernel->nodes.at[count].constant.i = ops;
    VEC_PUSH(arena, &kernel->grid, tiles);
    const NodeId shape[MAX_RANK] = {tiles, count, trips};
    for (int d = 0; d < MAX_RANK; d++)
        VEC_PUSH(arena, &kernel->shapes, shape[d]);

    for (TaskId op = 0; op < ops; op++) {
        const char *name = graph->ops.at[op].name;
        VEC_PUSH(arena, &kernel->variables,
                 (Variable){name, TYPE_I32, VARIES_BY_DATA, .regs = 1, .writer = op, .init = ops + op});
        VEC_PUSH(arena, &kernel->tasks, new_task(TASK_TOKEN, name, 1, op));
        kernel->tasks.at[op].op = op;
    }
    for (int op = 0; op < ops; op++)
        VEC_PUSH(arena, &kernel->tasks, new_task(TASK_INIT, graph->ops.at[op].name, 0, op));
    VEC_EACH (edge, &graph->edges)
        VEC_PUSH(arena, &kernel->tasks.at[edge->to].variables,
                 (Input){NONE, edge->from, edge->from, edge->distance, !edge->data});

    kernel->trips[0] = kernel->variables.count;
    Task counter = new_task(TASK_SCALAR, "trips", 0, kernel->trips[0]);
    counter.node = trips;
    TaskId writer = VEC_PUSH(arena, &kernel->tasks, counter);
    VEC_PUSH(arena, &kernel->variables,
             (Variable){"trips", TYPE_I32, .loop = NONE, .writer = writer, .init = NONE});
}
