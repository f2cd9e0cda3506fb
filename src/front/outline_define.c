// -D NAME=VALUE.
#include "front/lexer.h"
#include "front/outline.h"

#include <math.h>
#include <string.h>

static bool override_type(Diag *diag, Symbol *symbol, const char *text) {
    symbol->overridden = true;
    symbol->type = type_named(text);
    return symbol->type != TYPE_COUNT ||
           diag_fail(diag, STATUS_BAD_INPUT, "-D %s=%.60s: this param is a type, such as f16 or bf16",
                     symbol->name, text);
}

static bool override(Diag *diag, Symbol *symbol, const char *text) {
    if (symbol->kind == SYMBOL_TYPE)
        return override_type(diag, symbol, text);
    double number;
    bool is_float;
    bool is_number = literal_read(text, &number, &is_float);
    int least = symbol->kind == SYMBOL_SIZE ? 0 : INT32_MIN;
    if (symbol->kind == SYMBOL_SCALAR && !is_number)
        return diag_fail(diag, STATUS_BAD_INPUT, "-D %s=%.60s: a scalar must be a number", symbol->name,
                         text);
    if (symbol->kind != SYMBOL_SCALAR &&
        (!is_number || number != floor(number) || number < least || number > INT32_MAX))
        return diag_fail(diag, STATUS_BAD_INPUT, "-D %s=%.60s: a %s must be a whole number from %d to %d",
                         symbol->name, text, least ? "param" : "size", least, INT32_MAX);
    symbol->overridden = true;
    symbol->override =
        symbol->kind == SYMBOL_SCALAR ? (Element){.f = (float)number} : (Element){.i = (int)number};
    return true;
}

bool outline_define(Diag *diag, Outline *outline, const char *definition) {
    const char *equals = strchr(definition, '=');
    if (!equals)
        return diag_fail(diag, STATUS_BAD_INPUT, "-D %.60s: write it as NAME=VALUE", definition);
    const char *name = arena_string(diag->arena, definition, (size_t)(equals - definition));
    int index = names_find(&outline->names, name);
    if (index >= 0 && outline->symbols.at[index].kind <= SYMBOL_SCALAR)
        return override(diag, &outline->symbols.at[index], equals + 1);
    Text known = {.arena = diag->arena};
    VEC_EACH (symbol, &outline->symbols)
        if (symbol->kind <= SYMBOL_SCALAR)
            text_printf(&known, "%s%s", known.length ? ", " : "; it has ", symbol->name);
    const char *nearest = outline_suggest(diag->arena, outline, name, SYMBOL_TYPE, SYMBOL_SCALAR);
    return diag_fail(diag, STATUS_BAD_INPUT, "-D %.60s: %s has no param, size or scalar '%.60s'%s",
                     definition, outline->name, name, *nearest ? nearest : text_string(&known));
}
