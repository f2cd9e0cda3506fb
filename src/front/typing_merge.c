// A loop's `merge`. Its values stand after the loop, where nothing reads them unless the loop is split.
#include "front/typing.h"

#include <string.h>

static Carried *carried_named(const Typing *typing, const char *name) {
    const Symbol *symbol = outline_find(typing->outline, name);
    return symbol ? find_carried(typing, symbol, typing->merging) : NULL;
}

ValueId merge_value(Typing *typing, const Expr *name) {
    const LoopOutline *loop = &typing->outline->loops.at[typing->merging];
    for (int i = 0; i < typing->merge_values.count; i++)
        if (!strcmp(loop->merge.at[i].name, name->name))
            return typing->merge_values.at[i];
    if (!carried_named(typing, name->name))
        return NONE;
    return build_error(&typing->builder, name->place, "'%s' is not joined yet; write left(%s) or right(%s)",
                       name->name, name->name, name->name);
}

ValueId type_side(Typing *typing, const Expr *call, Opcode opcode) {
    Builder *builder = &typing->builder;
    const Expr *name = call->items.at[0];
    if (typing->merging == NONE)
        return build_error(builder, call->place, "%s(x) has a meaning only in a loop's 'merge'", call->name);
    Carried *carried = name->kind == EXPR_NAME ? carried_named(typing, name->name) : NULL;
    if (!carried)
        return build_error(builder, name->place, "%s takes a name that has an init in this loop", call->name);
    return build_value(builder, read_carried(typing, carried, opcode, call->place));
}

static ValueId type_merge_line(Typing *typing, const MergeLine *line) {
    Builder *builder = &typing->builder;
    builder->line = line->name;
    ValueId value = type_expression(typing, line->expr);
    Carried *carried = carried_named(typing, line->name);
    if (!carried)
        return value;
    carried->merged = build_convert(builder, line->place, value, carried->guess.type);
    const Value *merged = built(builder, carried->merged);
    if (merged->tile != carried->guess.tile || merged->rows != carried->guess.rows ||
        merged->cols != carried->guess.cols)
        diag_at(builder->diag, line->place, "'%s' is %s in the loop, but %s here", line->name,
                value_shape_text(builder->arena, &carried->guess), value_shape_text(builder->arena, merged));
    return carried->merged;
}

void type_merge(Typing *typing, LoopId loop) {
    typing->merging = loop;
    typing->merge_values.count = 0;
    VEC_EACH (line, &typing->outline->loops.at[loop].merge) {
        ValueId value = type_merge_line(typing, line);
        VEC_PUSH(typing->builder.arena, &typing->merge_values, value);
    }
    typing->merging = NONE;
}
