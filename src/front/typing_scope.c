// What a name means where it is used: its value, its value of an earlier trip, or its last.
#include "base/suggest.h"
#include "front/typing.h"

#include <math.h>
#include <string.h>

// The outermost of `loop` and the loops around it that the current region lies outside of; or NONE.
static LoopId closed_around(const Typing *typing, LoopId loop) {
    const Outline *outline = typing->outline;
    LoopId closed = NONE;
    for (; loop != NONE; loop = outline->loops.at[loop].parent) {
        LoopId open = region_loop(typing->builder.program, typing->builder.region);
        while (open != NONE && open != loop)
            open = outline->loops.at[open].parent;
        if (open == loop)
            break;
        closed = loop;
    }
    return closed;
}

// Whether the symbol is a line of a loop that the file has.
static bool is_in_a_loop(const Typing *typing, const Symbol *symbol) {
    return symbol->kind == SYMBOL_LINE && symbol->loop != NONE &&
           typing->outline->loops.at[symbol->loop].node;
}

static int symbol_index(const Typing *typing, const Symbol *symbol) {
    return (int)(symbol - typing->outline->symbols.at);
}

Carried *find_carried(const Typing *typing, const Symbol *symbol, LoopId loop) {
    for (int i = 0; i < typing->outline->initials.count; i++) {
        const Initial *initial = &typing->outline->initials.at[i];
        if (initial->symbol == symbol_index(typing, symbol) && initial->loop == loop)
            return &typing->carried[i];
    }
    return NULL;
}

// Only what is read this way becomes one of the program's carries.
Value read_carried(Typing *typing, Carried *carried, Opcode opcode, Place place) {
    if (carried->carry < 0)
        carried->carry = VEC_PUSH(typing->builder.arena, &typing->builder.program->carries, (Carry){0});
    Value value = value_of(opcode, carried->guess.type, place);
    if (carried->guess.tile)
        value_set_tile(&value, carried->guess.rows, carried->guess.cols);
    value.carry = carried->carry;
    return value;
}

static const char *nearest_name(const Typing *typing, const char *word) {
    Arena *arena = typing->builder.arena;
    Suggestion constant = {.word = word};
    suggestion_offer_synonyms(&constant, "inf", "inf infinity infty");
    suggestion_offer_synonyms(&constant, "True", "true");
    suggestion_offer_synonyms(&constant, "False", "false");
    return constant.best ? suggestion_text(arena, &constant)
                         : outline_suggest(arena, typing->outline, word, SYMBOL_PARAM, typing->reach);
}

const Symbol *scope_find(Typing *typing, const Expr *name) {
    Builder *builder = &typing->builder;
    int index = names_find(&typing->outline->names, name->name);
    if (index < 0) {
        if (builder->diag->status == STATUS_OK)
            diag_at(builder->diag, name->place, "unknown name '%.200s'%s", name->name,
                    nearest_name(typing, name->name));
        return NULL;
    }
    const Symbol *symbol = &typing->outline->symbols.at[index];
    if (symbol->kind <= typing->reach)
        return symbol;
    diag_at(builder->diag, name->place, "%s may use only %s, and '%s' is not one", typing->subject,
            typing->reach == SYMBOL_PARAM ? "params" : "params and sizes", symbol->name);
    return NULL;
}

ValueId scope_line_value(Typing *typing, const Symbol *symbol, Place place) {
    Builder *builder = &typing->builder;
    ValueId value = typing->values[symbol_index(typing, symbol)];
    LoopId left = closed_around(typing, symbol->loop);
    if (value < 0)
        return build_error(builder, place,
                           is_in_a_loop(typing, symbol) && left == NONE
                               ? "'%s' is used before it is defined; prev(%s) is its value of the trip before"
                               : "'%s' is used before it is defined; move the line of '%s' above this one",
                           symbol->name, symbol->name);
    Opcode opcode = built(builder, value)->opcode;
    if (opcode == IR_STORE || opcode == IR_ADD_TO)
        return build_error(builder, place, "'%s' writes to a tensor, and has no value", symbol->name);
    if (left == NONE)
        return value;
    Carried *carried = find_carried(typing, symbol, left);
    if (!carried)
        return build_error(
            builder, place,
            "'%s' is used after the loop over '%s', so it needs an init there, for when no trip runs",
            symbol->name, builder->program->loops.at[left].index);
    if (carried->last < 0 || built(builder, carried->last)->region != builder->region)
        carried->last = build_value(builder, read_carried(typing, carried, IR_LAST, place));
    return carried->last;
}

// The file's own names come before these.
static ValueId find_constant(Typing *typing, const Expr *name) {
    if (names_find(&typing->outline->names, name->name) >= 0)
        return -1;
    if (!strcmp(name->name, "inf"))
        return build_float(&typing->builder, name->place, INFINITY);
    static const char *const TRUTHS[] = {"False", "True", "false", "true"};
    for (int i = 0; i < COUNT_OF(TRUTHS); i++)
        if (!strcmp(name->name, TRUTHS[i]))
            return build_integer(&typing->builder, name->place, i % 2);
    return -1;
}

ValueId scope_value(Typing *typing, const Expr *name) {
    Builder *builder = &typing->builder;
    ValueId constant = typing->merging != NONE ? merge_value(typing, name) : NONE;
    if (constant == NONE)
        constant = find_constant(typing, name);
    if (constant >= 0)
        return constant;
    const Symbol *symbol = scope_find(typing, name);
    if (!symbol)
        return build_integer(builder, name->place, 1);
    if (symbol->kind == SYMBOL_LINE)
        return scope_line_value(typing, symbol, name->place);
    if (symbol->kind == SYMBOL_TYPE)
        return build_error(builder, name->place, "'%s' is a type; %s(x) converts to it", symbol->name,
                           symbol->name);
    if (symbol->kind == SYMBOL_TENSOR)
        return build_error(builder, name->place, "'%s' is a tensor; read it with load(%s[...])", symbol->name,
                           symbol->name);
    if (closed_around(typing, symbol->loop) != NONE)
        return build_error(builder, name->place, "the index '%s' has a value only inside its loop",
                           symbol->name);
    ValueId value = typing->values[symbol_index(typing, symbol)];
    return value >= 0 ? value
                      : build_error(builder, name->place, "'%s' is used before it is defined", symbol->name);
}

ValueId scope_prev(Typing *typing, const Expr *name, int distance) {
    Builder *builder = &typing->builder;
    if (name->kind != EXPR_NAME)
        return build_error(builder, name->place,
                           "prev takes a name; give this expression a line and an init");
    const Symbol *symbol = scope_find(typing, name);
    if (!symbol)
        return build_integer(builder, name->place, 1);
    if (!is_in_a_loop(typing, symbol))
        return build_error(builder, name->place,
                           "prev takes the name of a line in a loop, and '%s' is not one", symbol->name);
    if (closed_around(typing, symbol->loop) != NONE)
        return build_error(builder, name->place,
                           "prev(%s) has a meaning only inside the loop that defines '%s'", symbol->name,
                           symbol->name);
    Carried *carried = find_carried(typing, symbol, symbol->loop);
    if (!carried)
        return build_error(
            builder, name->place,
            "prev(%s) needs an init for the first trip, such as `init: {%s: 0}`, in the loop over '%s'",
            symbol->name, symbol->name, builder->program->loops.at[symbol->loop].index);
    Value value = read_carried(typing, carried, IR_PREV, name->place);
    value.distance = distance;
    return build_value(builder, value);
}
