#include "front/tokens.h"

#include "front/lexer.h"
#include "ir/build.h"

#include <string.h>

enum { DEFAULT_TILES = 3 };

typedef struct Tokens {
    Builder builder;
    const Graph *graph;
    ValueId tile, trip;
    ValueId *token; // of each op; -1 until it is built
    CarryId *carry; // of each op; -1 if no later trip reads it
} Tokens;

static const char *identifier_from(Arena *arena, const char *name) {
    if (!name || !*name)
        return "graph";
    char *identifier = arena_printf(arena, "%s%s", *name >= '0' && *name <= '9' ? "graph_" : "", name);
    for (char *at = identifier; *at; at++)
        if (!is_identifier((char[]){'_', *at, '\0'}))
            *at = '_';
    return identifier;
}

static ValueId build_named(Builder *builder, Opcode opcode, int position, const char *name) {
    Value value = value_of(opcode, TYPE_I32, builder->program->place);
    value.position = position; // for a loop's index, this is `loop`
    value.named = true;
    builder->line = name;
    return build_value(builder, value);
}

static ValueId build_size(Builder *builder, const char *name, int size) {
    int ref = VEC_PUSH(builder->arena, &builder->program->sizes, (Argument){.name = name, .value.i = size});
    return build_named(builder, IR_SIZE, ref, name);
}

static ValueId build_mix(Builder *builder, Place place, ValueId a, ValueId b) {
    return build_apply(builder, place, FN_MIX, (int[3]){a, b});
}

static void declare_carries(Tokens *tokens) {
    Builder *builder = &tokens->builder;
    VEC_EACH (edge, &tokens->graph->edges) {
        if (!edge->data || !edge->distance || tokens->carry[edge->from] >= 0)
            continue;
        const Op *source = &tokens->graph->ops.at[edge->from];
        builder->line = source->name;
        ValueId index = build_integer(builder, source->place, edge->from);
        ValueId init = build_mix(builder, source->place, index, build_integer(builder, source->place, -1));
        tokens->carry[edge->from] =
            VEC_PUSH(builder->arena, &builder->program->carries, (Carry){.name = source->name, .init = init});
    }
}

static ValueId build_input(Tokens *tokens, const Edge *edge) {
    if (!edge->distance)
        return tokens->token[edge->from];
    Value value = value_of(IR_PREV, TYPE_I32, edge->place);
    value.carry = tokens->carry[edge->from];
    value.distance = edge->distance;
    return build_value(&tokens->builder, value);
}

static void store_token(Tokens *tokens, Place place, ValueId op_index, ValueId token) {
    Access *access = NEW(tokens->builder.arena, Access, 1);
    *access = (Access){.index = {tokens->tile, op_index, tokens->trip}};
    memset(access->end, -1, sizeof access->end);
    Value store = value_of(IR_STORE, TYPE_I32, place);
    store.args[0] = token;
    store.access = access;
    build_value(&tokens->builder, store);
}

// Builds the tokens of this trip that the op reads, and then its own.
static void build_token(Tokens *tokens, int op) {
    Builder *builder = &tokens->builder;
    if (tokens->token[op] >= 0)
        return;
    VEC_EACH (edge, &tokens->graph->edges)
        if (edge->to == op && edge->data && !edge->distance)
            build_token(tokens, edge->from);
    Place place = tokens->graph->ops.at[op].place;
    builder->line = tokens->graph->ops.at[op].name;
    ValueId index = build_integer(builder, place, op);
    int token = build_mix(builder, place, build_mix(builder, place, index, tokens->tile), tokens->trip);
    VEC_EACH (edge, &tokens->graph->edges)
        if (edge->to == op && edge->data)
            token = build_mix(builder, place, token, build_input(tokens, edge));
    builder->program->values.at[token].named = true;
    tokens->token[op] = token;
    if (tokens->carry[op] >= 0)
        builder->program->carries.at[tokens->carry[op]].value = token;
    store_token(tokens, place, index, token);
}

void program_of_graph(Arena *arena, const Graph *graph, int trips, Program *program) {
    *program = (Program){.name = identifier_from(arena, graph->name)};
    Diag unused = {.arena = arena};
    int ops = graph->ops.count;
    Tokens tokens = {.builder = {.arena = arena, .diag = &unused, .program = program}, .graph = graph};
    tokens.token = memset(NEW(arena, int, ops), -1, ops * sizeof(int));
    tokens.carry = memset(NEW(arena, int, ops), -1, ops * sizeof(int));
    Builder *builder = &tokens.builder;
    build_start(builder);

    ValueId trip_count = build_size(builder, "trips", trips);
    ValueId tile_count = build_size(builder, "tiles", DEFAULT_TILES);
    Tensor tensor = {.name = "tokens",
                     .type = TYPE_I32,
                     .rank = 3,
                     .written = true,
                     .shape = {tile_count, build_integer(builder, program->place, ops), trip_count},
                     .row_dim = -1,
                     .col_dim = -1,
                     .tile_rows = 1,
                     .tile_cols = 1};
    VEC_PUSH(arena, &program->tensors, tensor);
    VEC_PUSH(arena, &program->grid, (GridIndex){"tile", tile_count});
    tokens.tile = build_named(builder, IR_GRID, 0, "tile");
    Loop loop = {.index = "trip", .from = build_integer(builder, program->place, 0), .to = trip_count};
    declare_carries(&tokens);

    build_loop_start(builder, loop);
    tokens.trip = build_named(builder, IR_INDEX, 0, "trip");
    for (int op = 0; op < ops; op++)
        build_token(&tokens, op);
    build_loop_end(builder);
}
