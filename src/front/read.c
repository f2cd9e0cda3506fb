// Types an outline, symbol by symbol. The shape and type of a carried name may depend on themselves, so the
// file is typed again and again: each pass assumes what the pass before found, and the first assumes the
// init's. Errors count only in the pass whose assumptions hold.
#include "front/read.h"

#include "front/typing.h"
#include "ir/updates.h"

enum { MAX_PASSES = 64 };

static void limit_reach(Typing *typing, SymbolKind reach, const char *subject) {
    typing->reach = reach;
    typing->subject = subject;
}

static Element type_default(Typing *typing, const Symbol *symbol) {
    Builder *builder = &typing->builder;
    limit_reach(typing, SYMBOL_PARAM, "a default");
    if (symbol->kind == SYMBOL_PARAM)
        return (Element){.i = type_constant(typing, symbol->expr, "a param", INT32_MIN, INT32_MAX)};
    if (symbol->kind == SYMBOL_SIZE)
        return (Element){.i = type_constant(typing, symbol->expr, "a size", 0, INT32_MAX)};
    ValueId value =
        build_convert(builder, symbol->expr->place, type_expression(typing, symbol->expr), TYPE_F32);
    if (built(builder, value)->opcode != IR_CONSTANT)
        diag_at(builder->diag, symbol->expr->place, "a scalar's default must be a number, not a tile");
    return built(builder, value)->constant;
}

static ValueId build_reference(Builder *builder, Opcode opcode, Type type, const Symbol *symbol) {
    Value value = value_of(opcode, type, symbol->place);
    if (opcode == IR_INDEX)
        value.loop = symbol->ref;
    else
        value.position = symbol->ref;
    return build_value(builder, value);
}

static ValueId type_argument(Typing *typing, const Symbol *symbol) {
    Builder *builder = &typing->builder;
    Program *program = builder->program;
    Argument argument = {symbol->name, symbol->place, type_default(typing, symbol)};
    if (symbol->overridden)
        argument.value = symbol->override;
    if (symbol->kind == SYMBOL_PARAM) {
        VEC_PUSH(builder->arena, &program->params, argument);
        return build_integer(builder, symbol->place, argument.value.i);
    }
    if (symbol->kind == SYMBOL_SIZE) {
        VEC_PUSH(builder->arena, &program->sizes, argument);
        return build_reference(builder, IR_SIZE, TYPE_I32, symbol);
    }
    VEC_PUSH(builder->arena, &program->scalars, argument);
    return build_reference(builder, IR_SCALAR, TYPE_F32, symbol);
}

// The launcher computes these on the host, with integers alone.
static ValueId type_extent(Typing *typing, const Expr *expr) {
    Builder *builder = &typing->builder;
    ValueId first = builder->program->values.count;
    ValueId extent = type_index(typing, expr, "an extent");
    for (ValueId i = first; i < extent; i++)
        if (built(builder, i)->type != TYPE_I32 && built(builder, i)->opcode != IR_CONSTANT)
            diag_at(builder->diag, built(builder, i)->place,
                    "an extent is computed with integers alone; use '//' or cdiv");
    return extent;
}

// Each extent that is kept becomes the columns, and makes the one before it the rows.
static void type_tile(Typing *typing, const Exprs *extents, Tensor *tensor) {
    tensor->row_dim = tensor->col_dim = -1;
    tensor->tile_rows = tensor->tile_cols = 1;
    limit_reach(typing, SYMBOL_PARAM, "a tile");
    for (int i = 0; i < extents->count; i++) {
        const Expr *extent = extents->at[i];
        if (extent->kind == EXPR_NUMBER && extent->type == TYPE_I32 && extent->number.i == 1)
            continue;
        if (tensor->row_dim >= 0)
            diag_at(typing->builder.diag, extent->place,
                    "a tile may have only two extents that are not a literal 1");
        tensor->row_dim = tensor->col_dim;
        tensor->tile_rows = tensor->tile_cols;
        tensor->col_dim = tensor->rank - extents->count + i;
        tensor->tile_cols = type_constant(typing, extent, "a tile's extent", 1, MAX_TILE_ELEMENTS);
    }
}

static void type_tensor(Typing *typing, const TensorOutline *outline) {
    Tensor tensor = outline->tensor;
    tensor.rank = outline->shape.count;
    limit_reach(typing, SYMBOL_SIZE, "a shape");
    for (int dim = 0; dim < tensor.rank; dim++)
        tensor.shape[dim] = type_extent(typing, outline->shape.at[dim]);
    type_tile(typing, &outline->tile, &tensor);
    if (outline->blocked)
        block_tensor(typing, &tensor);
    VEC_PUSH(typing->builder.arena, &typing->builder.program->tensors, tensor);
}

static ValueId type_grid_index(Typing *typing, const Symbol *symbol) {
    Builder *builder = &typing->builder;
    limit_reach(typing, SYMBOL_SIZE, "the grid");
    GridIndex index = {symbol->name, type_extent(typing, symbol->expr)};
    VEC_PUSH(builder->arena, &builder->program->grid, index);
    return build_reference(builder, IR_GRID, TYPE_I32, symbol);
}

static void start_carried(Typing *typing, const Initial *initial, Carried *carried) {
    Builder *builder = &typing->builder;
    builder->line = typing->outline->symbols.at[initial->symbol].name;
    ValueId init = type_expression(typing, initial->expr);
    Value guess = carried->guessed ? carried->guess : *built(builder, init);
    init = build_convert(builder, initial->expr->place, init, guess.type);
    *carried =
        (Carried){.guess = guess, .guessed = true, .init = init, .carry = -1, .last = -1, .merged = -1};
    const Value *given = built(builder, init);
    if (given->tile && !(guess.tile && value_broadcasts_to(given, guess.rows, guess.cols)))
        diag_at(builder->diag, initial->expr->place,
                "'%s' is %s, and its init of %s does not broadcast to that", builder->line,
                value_shape_text(builder->arena, &guess), value_shape_text(builder->arena, given));
}

static ValueId enter_loop(Typing *typing, const Symbol *index) {
    Builder *builder = &typing->builder;
    const LoopOutline *outline = &typing->outline->loops.at[index->ref];
    Loop loop = {.index = index->name, .place = outline->place};
    loop.from =
        outline->from ? type_index(typing, outline->from, "'from'") : build_integer(builder, loop.place, 0);
    loop.once = !outline->node;
    loop.to = loop.once ? build_integer(builder, loop.place, 1) : type_index(typing, outline->to, "'to'");
    for (int i = 0; i < typing->outline->initials.count; i++)
        if (typing->outline->initials.at[i].loop == index->ref)
            start_carried(typing, &typing->outline->initials.at[i], &typing->carried[i]);
    build_loop_start(builder, loop);
    builder->line = index->name;
    return build_reference(builder, IR_INDEX, TYPE_I32, index);
}

static void leave_loop(Typing *typing) {
    Builder *builder = &typing->builder;
    LoopId loop = region_loop(builder->program, builder->region);
    for (int i = 0; i < typing->outline->initials.count; i++) {
        const Initial *initial = &typing->outline->initials.at[i];
        const Symbol *symbol = &typing->outline->symbols.at[initial->symbol];
        builder->line = symbol->name;
        if (initial->loop == loop)
            typing->carried[i].value = scope_line_value(typing, symbol, initial->place);
    }
    build_loop_end(builder);
    type_merge(typing, loop);
}

// Closes loops from the inside out, until `region` is the current one.
static void leave_loops(Typing *typing, RegionId region) {
    while (typing->builder.region < region)
        leave_loop(typing);
}

// Gives its value, or -1 for a tensor or a type.
static ValueId type_symbol(Typing *typing, const Symbol *symbol) {
    leave_loops(typing, symbol->region);
    typing->builder.line = symbol->name;
    limit_reach(typing, SYMBOL_LINE, "a line");
    switch (symbol->kind) {
    case SYMBOL_TYPE:
        VEC_PUSH(typing->builder.arena, &typing->builder.program->types,
                 (TypeParam){symbol->name, symbol->type});
        return -1;
    case SYMBOL_TENSOR:
        type_tensor(typing, &typing->outline->tensors.at[symbol->ref]);
        return -1;
    case SYMBOL_GRID:
        return type_grid_index(typing, symbol);
    case SYMBOL_INDEX:
        return enter_loop(typing, symbol);
    case SYMBOL_LINE:
        return type_line(typing, symbol->expr);
    default:
        return type_argument(typing, symbol);
    }
}

static void type_all(Typing *typing) {
    const Outline *outline = typing->outline;
    Program *program = typing->builder.program;
    *program = (Program){.name = outline->name, .place = outline->place, .values = program->values};
    program->values.count = 0;
    build_start(&typing->builder);
    for (int i = 0; i < outline->symbols.count; i++)
        typing->values[i] = -1;
    for (int i = 0; i < outline->symbols.count; i++) {
        int first = program->values.count;
        ValueId value = typing->values[i] = type_symbol(typing, &outline->symbols.at[i]);
        if (value >= first && program->values.at[value].opcode != IR_LAST)
            program->values.at[value].named = true;
    }
    leave_loops(typing, outline->regions - 1);
}

// Takes what the pass found as the next guesses. Gives an initial whose guess was wrong, or NULL.
static const Initial *revise_guesses(Typing *typing) {
    const Initial *wrong = NULL;
    for (int i = typing->outline->initials.count - 1; i >= 0; i--) {
        Value *guess = &typing->carried[i].guess;
        const Value *found = built(&typing->builder, typing->carried[i].value);
        if (guess->type != found->type || guess->tile != found->tile || guess->rows != found->rows ||
            guess->cols != found->cols)
            wrong = &typing->outline->initials.at[i];
        *guess = *found;
    }
    return wrong;
}

static void finish(Typing *typing) {
    const Outline *outline = typing->outline;
    Program *program = typing->builder.program;
    for (int i = 0; i < outline->initials.count; i++) {
        const Carried *carried = &typing->carried[i];
        const Initial *initial = &outline->initials.at[i];
        if (carried->carry >= 0)
            program->carries.at[carried->carry] = (Carry){outline->symbols.at[initial->symbol].name,
                                                          initial->loop, carried->value, carried->init};
        if (carried->carry >= 0 && carried->merged != NONE)
            VEC_PUSH(typing->builder.arena, &program->merges, (Merge){carried->carry, carried->merged});
    }
    program->pipelined = busiest_innermost_loop(program);
    VEC_EACH (tuning, &outline->tunings)
        VEC_PUSH(typing->builder.arena, &program->tunings, *tuning);
}

static void type_formulas(Typing *typing, Formulas *formulas) {
    typing->builder.line = "with";
    limit_reach(typing, SYMBOL_SCALAR, "a step");
    VEC_EACH (formula, formulas)
        formula->value = type_expression(typing, formula->expr);
}

static bool type_until_settled(Arena *arena, Diag *diag, const Outline *outline, Formulas *formulas,
                               Program *program) {
    Diag trial;
    Typing typing = {.builder = {.arena = arena, .diag = &trial, .program = program},
                     .outline = outline,
                     .values = NEW(arena, int, outline->symbols.count),
                     .carried = NEW(arena, Carried, outline->initials.count),
                     .unblocked = arena_alloc(arena, (size_t)outline->tensors.count, sizeof(ValueId[2])),
                     .merging = NONE};
    *program = (Program){0};
    for (int pass = 1;; pass++) {
        trial = (Diag){.arena = arena};
        typing.builder.tentative = pass == 1;
        type_all(&typing);
        type_formulas(&typing, formulas);
        const Initial *wrong = revise_guesses(&typing);
        if (!wrong && pass > 1)
            break;
        const Symbol *symbol = wrong ? &outline->symbols.at[wrong->symbol] : NULL;
        if (symbol && pass == MAX_PASSES)
            return diag_at(diag, symbol->place, "the shape or type of '%s' changes from trip to trip",
                           symbol->name);
    }
    if (trial.status != STATUS_OK)
        return diag_copy(diag, &trial);
    finish(&typing);
    return true;
}

bool program_read(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines,
                  int define_count, Program *program) {
    Outline outline = {.has_body = true};
    return outline_read(arena, diag, root, defines, define_count, &outline) &&
           type_until_settled(arena, diag, &outline, &(Formulas){0}, program) &&
           check_updates(arena, diag, program);
}

bool arguments_read(Arena *arena, Diag *diag, const YamlNode *root, const Strings *defines,
                    Formulas *formulas, Program *program) {
    Outline outline = {.has_body = false};
    return outline_read(arena, diag, root, defines->at, defines->count, &outline) &&
           type_until_settled(arena, diag, &outline, formulas, program);
}
