#include "front/outline.h"

#include "base/suggest.h"
#include "front/lexer.h"

#include <string.h>

typedef struct Outliner {
    Arena *arena;
    Diag *diag;
    Outline *outline;
    Syntax syntax;
} Outliner;

const char *outline_suggest(Arena *arena, const Outline *outline, const char *word, SymbolKind first,
                            SymbolKind last) {
    Suggestion suggestion = {.word = word};
    VEC_EACH (symbol, &outline->symbols)
        if (symbol->kind >= first && symbol->kind <= last)
            suggestion_offer(&suggestion, symbol->name);
    return suggestion_text(arena, &suggestion);
}

const Symbol *outline_find(const Outline *outline, const char *name) {
    int index = names_find(&outline->names, name);
    return index < 0 ? NULL : &outline->symbols.at[index];
}

static bool check_name(Diag *diag, const YamlNode *node) {
    const char *text = node->text;
    if (!(text && is_identifier(text)) && yaml_text(diag, node, "a name", &text))
        diag_at(diag, node->place,
                "'%.60s' is not a name: use ASCII letters, digits and '_', and start with no digit%s", text,
                node->in_flow ? "; " YAML_FLOW_HINT : "");
    else if (text && strlen(text) > MAX_NAME_LENGTH)
        diag_at(diag, node->place, "a name may have at most %d characters", MAX_NAME_LENGTH);
    return diag->status == STATUS_OK;
}

static bool declare(Outliner *outliner, const YamlNode *name, Symbol symbol) {
    Outline *outline = outliner->outline;
    if (!check_name(outliner->diag, name))
        return false;
    int earlier = names_find(&outline->names, name->text);
    if (earlier >= 0)
        return diag_at(outliner->diag, name->place, "'%s' is already defined on line %d", name->text,
                       outline->symbols.at[earlier].place.line);
    if (outline->symbols.count == MAX_NAMES)
        return diag_at(outliner->diag, name->place, "a kernel may define at most %d names", MAX_NAMES);
    symbol.name = name->text;
    symbol.place = name->place;
    names_set(outliner->arena, &outline->names, symbol.name,
              VEC_PUSH(outliner->arena, &outline->symbols, symbol));
    return true;
}

// A param is a type if its value names one, or an earlier param that is one.
static bool names_type(const Outline *outline, const YamlNode *value) {
    const Symbol *earlier = value->text ? outline_find(outline, value->text) : NULL;
    return earlier ? earlier->kind == SYMBOL_TYPE : value->text && type_named(value->text) != TYPE_COUNT;
}

// Declares each key of a section as a symbol like `model`. They are numbered from `model.ref`.
static bool declare_section(Outliner *outliner, const YamlNode *parent, const char *key, Symbol model) {
    const YamlNode *section = yaml_get(parent, key);
    if (!yaml_map(outliner->diag, section, arena_printf(outliner->arena, "'%s'", key), NULL))
        return false;
    for (int i = 0; section && i < section->count; i++) {
        model.node = section->items[i];
        Symbol symbol = model;
        if (model.kind == SYMBOL_PARAM && names_type(outliner->outline, model.node))
            symbol.kind = SYMBOL_TYPE;
        else
            model.ref++;
        if (!declare(outliner, section->keys[i], symbol))
            return false;
    }
    return true;
}

static bool require(Diag *diag, const YamlNode *map, const char *what, const char *key) {
    return yaml_get(map, key) || diag_at(diag, map->place, "%s needs the key '%s'", what, key);
}

static bool check_loop_keys(Diag *diag, const YamlNode *node) {
    static const char *const KEYS[] = {"index", "from",  "to",   "init",  "ops", "before",
                                       "loop",  "after", "then", "merge", NULL};
    if (!yaml_map(diag, node, "a loop", KEYS) || !require(diag, node, "a loop", "index") ||
        !require(diag, node, "a loop", "to"))
        return false;
    bool nested = yaml_get(node, "loop");
    for (int i = 0; i < node->count; i++) {
        const char *key = node->keys[i]->text;
        if (nested && !strcmp(key, "ops"))
            return diag_at(diag, node->keys[i]->place,
                           "a loop that holds a loop has 'before' and 'after' in place of 'ops'");
        if (!nested && (!strcmp(key, "before") || !strcmp(key, "after")))
            return diag_at(diag, node->keys[i]->place,
                           "'%s' stands beside a 'loop', and this loop holds none; check the indentation",
                           key);
    }
    return nested || require(diag, node, "a loop", "ops");
}

static bool declare_lines(Outliner *outliner, const YamlNode *parent, const char *key, LoopId loop) {
    Symbol line = {.kind = SYMBOL_LINE, .region = outliner->outline->regions - 1, .loop = loop};
    return declare_section(outliner, parent, key, line);
}

// Gives the new loop, whose body's region has begun.
static LoopId open_loop(Outliner *outliner, const YamlNode *node, Place place, LoopId parent) {
    Outline *outline = outliner->outline;
    outline->regions++;
    return VEC_PUSH(
        outliner->arena, &outline->loops,
        (LoopOutline){.node = node, .place = place, .parent = parent, .index = outline->symbols.count});
}

static bool declare_body(Outliner *outliner, const YamlNode *parent, LoopId loop, int level);

static bool declare_loop(Outliner *outliner, const YamlNode *node, LoopId parent, int level) {
    Outline *outline = outliner->outline;
    if (level == MAX_LOOP_DEPTH)
        return diag_at(outliner->diag, node->place, "loops may be nested at most %d deep", MAX_LOOP_DEPTH);
    if (outline->loops.count == MAX_WRITTEN_LOOPS)
        return diag_at(outliner->diag, node->place, "a kernel may have at most %d loops", MAX_WRITTEN_LOOPS);
    if (!check_loop_keys(outliner->diag, node))
        return false;
    Symbol index = {.kind = SYMBOL_INDEX, .region = outline->regions - 1};
    index.ref = index.loop = open_loop(outliner, node, node->place, parent);
    if (!declare(outliner, yaml_get(node, "index"), index) ||
        !declare_body(outliner, node, index.loop, level + 1))
        return false;
    outline->regions++;
    return declare_lines(outliner, node, "then", parent);
}

// Declares the names under `parent`, which is the body of `loop` and lies inside `level` loops.
static bool declare_body(Outliner *outliner, const YamlNode *parent, LoopId loop, int level) {
    const YamlNode *node = yaml_get(parent, "loop");
    if (!node)
        return declare_lines(outliner, parent, "ops", loop);
    bool is_list = node->kind == YAML_LIST;
    if (is_list && !node->count)
        return diag_at(outliner->diag, node->place, "this list of loops is empty");
    if (!declare_lines(outliner, parent, "before", loop))
        return false;
    for (int i = 0; i < (is_list ? node->count : 1); i++)
        if (!declare_loop(outliner, is_list ? node->items[i] : node, loop, level))
            return false;
    return declare_lines(outliner, parent, "after", loop);
}

// The lines of a kernel with no loop are the body of one that makes a single trip, so that the solver orders
// them and their loads run ahead. Its index is a name that no file can spell.
static bool declare_single_trip(Outliner *outliner, const YamlNode *root) {
    Outline *outline = outliner->outline;
    if (!yaml_get(root, "before") && !yaml_get(root, "after"))
        return diag_at(outliner->diag, root->place,
                       "a kernel needs the key 'loop', or lines under 'before' or 'after'");
    LoopId loop = open_loop(outliner, NULL, outline->place, NONE);
    VEC_PUSH(
        outliner->arena, &outline->symbols,
        (Symbol){
            .kind = SYMBOL_INDEX, .name = "work.tile", .place = outline->place, .ref = loop, .loop = loop});
    bool declared =
        declare_lines(outliner, root, "before", loop) && declare_lines(outliner, root, "after", loop);
    outline->regions++;
    return declared;
}

static bool declare_all(Outliner *outliner, const YamlNode *root) {
    static const char *const SECTIONS[] = {[SYMBOL_PARAM] = "params",
                                           [SYMBOL_SIZE] = "sizes",
                                           [SYMBOL_SCALAR] = "scalars",
                                           [SYMBOL_TENSOR] = "tensors",
                                           [SYMBOL_GRID] = "grid"};
    for (int kind = SYMBOL_PARAM; kind < COUNT_OF(SECTIONS); kind++)
        if (!declare_section(outliner, root, SECTIONS[kind], (Symbol){.kind = kind, .loop = -1}))
            return false;
    if (!outliner->outline->has_body)
        return true;
    return yaml_get(root, "loop") ? declare_body(outliner, root, NONE, 0)
                                  : declare_single_trip(outliner, root);
}

// A load is typed before the store that makes its tensor one that is updated in place.
static void note_writing(Outline *outline, const Expr *line) {
    if (line->kind != EXPR_CALL || !line->items.count ||
        (strcmp(line->name, "store") != 0 && strcmp(line->name, "add_to") != 0))
        return;
    const Expr *position = line->items.at[0];
    const Expr *name = position->kind == EXPR_SUBSCRIPT ? position->items.at[0] : position;
    const Symbol *symbol = name->kind == EXPR_NAME ? outline_find(outline, name->name) : NULL;
    if (symbol && symbol->kind == SYMBOL_TENSOR && symbol->ref < outline->tensors.count)
        outline->tensors.at[symbol->ref].tensor.written = true;
}

static bool parse_symbol(Outliner *outliner, Symbol *symbol) {
    if (symbol->kind == SYMBOL_INDEX)
        return true;
    if (symbol->kind == SYMBOL_TYPE && !symbol->overridden) {
        const Symbol *earlier = outline_find(outliner->outline, symbol->node->text);
        symbol->type = earlier && earlier < symbol ? earlier->type : type_named(symbol->node->text);
    }
    if (symbol->kind == SYMBOL_TYPE)
        return true;
    if (symbol->kind == SYMBOL_TENSOR) {
        int index = VEC_PUSH(outliner->arena, &outliner->outline->tensors, (TensorOutline){0});
        return outline_read_tensor(&outliner->syntax, outliner->outline, symbol,
                                   &outliner->outline->tensors.at[index]);
    }
    const char *what = arena_printf(outliner->arena, "the value of '%s'", symbol->name);
    symbol->expr = syntax_parse(&outliner->syntax, symbol->node, what);
    if (symbol->expr)
        note_writing(outliner->outline, symbol->expr);
    return symbol->expr != NULL;
}

static bool loop_encloses(const Outline *outline, LoopId outer, LoopId inner) {
    while (inner != NONE && inner != outer)
        inner = outline->loops.at[inner].parent;
    return inner == outer;
}

static bool parse_initial(Outliner *outliner, LoopId loop, const YamlNode *key, const YamlNode *value) {
    Outline *outline = outliner->outline;
    if (!check_name(outliner->diag, key))
        return false;
    Initial initial = {.symbol = names_find(&outline->names, key->text), .loop = loop, .place = key->place};
    const Symbol *symbol = initial.symbol < 0 ? NULL : &outline->symbols.at[initial.symbol];
    if (!symbol || symbol->kind != SYMBOL_LINE || !loop_encloses(outline, loop, symbol->loop))
        return diag_at(
            outliner->diag, key->place, "'%s' has an init, but no line of this loop defines it%s", key->text,
            symbol ? "" : outline_suggest(outliner->arena, outline, key->text, SYMBOL_LINE, SYMBOL_LINE));
    initial.expr = syntax_parse(&outliner->syntax, value, "an init");
    VEC_PUSH(outliner->arena, &outline->initials, initial);
    return initial.expr != NULL;
}

static bool parse_merge(Outliner *outliner, LoopOutline *loop) {
    const YamlNode *merge = yaml_get(loop->node, "merge");
    if (!yaml_map(outliner->diag, merge, "'merge'", NULL))
        return false;
    for (int i = 0; merge && i < merge->count; i++) {
        const YamlNode *key = merge->keys[i];
        const Expr *expr = check_name(outliner->diag, key)
                               ? syntax_parse(&outliner->syntax, merge->items[i], "a line of 'merge'")
                               : NULL;
        if (!expr)
            return false;
        VEC_PUSH(outliner->arena, &loop->merge, (MergeLine){key->text, key->place, expr});
    }
    return true;
}

static bool parse_loop(Outliner *outliner, LoopId index) {
    LoopOutline *loop = &outliner->outline->loops.at[index];
    if (!loop->node)
        return true;
    const YamlNode *from = yaml_get(loop->node, "from");
    const YamlNode *init = yaml_get(loop->node, "init");
    loop->from = from ? syntax_parse(&outliner->syntax, from, "'from'") : NULL;
    loop->to = syntax_parse(&outliner->syntax, yaml_get(loop->node, "to"), "'to'");
    if ((from && !loop->from) || !loop->to || !yaml_map(outliner->diag, init, "'init'", NULL))
        return false;
    for (int i = 0; init && i < init->count; i++)
        if (!parse_initial(outliner, index, init->keys[i], init->items[i]))
            return false;
    return parse_merge(outliner, loop);
}

static bool read_tuning(Outliner *outliner, const YamlNode *key, const YamlNode *list) {
    Outline *outline = outliner->outline;
    int symbol = names_find(&outline->names, key->text);
    if (symbol >= 0 && outline->symbols.at[symbol].kind == SYMBOL_TYPE)
        return diag_at(outliner->diag, key->place, "'%s' is a type, and only integers are tuned", key->text);
    if (symbol < 0 || outline->symbols.at[symbol].kind != SYMBOL_PARAM)
        return diag_at(outliner->diag, key->place, "'%.60s' is not a param, and only params are tuned%s",
                       key->text,
                       outline_suggest(outliner->arena, outline, key->text, SYMBOL_PARAM, SYMBOL_PARAM));
    if (!yaml_list(outliner->diag, list, "the values to try"))
        return false;
    if (!list->count)
        return diag_at(outliner->diag, key->place, "'%s' needs at least one value to try", key->text);
    Tuning tuning = {.param = outline->symbols.at[symbol].ref};
    for (int i = 0; i < list->count; i++) {
        int value = 0;
        if (!yaml_int(outliner->diag, list->items[i], "a value to try", INT32_MIN, INT32_MAX, &value))
            return false;
        VEC_PUSH(outliner->arena, &tuning.values, value);
    }
    VEC_PUSH(outliner->arena, &outline->tunings, tuning);
    return true;
}

bool outline_read(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines,
                  int define_count, Outline *outline) {
    static const char *const KEYS[] = {"name", "params", "sizes", "scalars", "tensors",    "grid", "before",
                                       "loop", "after",  "tune",  "machine", "params_for", NULL};
    Outliner outliner = {arena, diag, outline, {.arena = arena, .diag = diag}};
    const YamlNode *name = yaml_get(root, "name"), *tune = yaml_get(root, "tune");
    if (!yaml_map(diag, root, "a kernel", KEYS) || !require(diag, root, "a kernel", "name") ||
        !require(diag, root, "a kernel", "tensors") || !check_name(diag, name))
        return false;
    *outline =
        (Outline){.has_body = outline->has_body, .name = name->text, .place = name->place, .regions = 1};
    if (!declare_all(&outliner, root) || !yaml_map(diag, tune, "'tune'", NULL))
        return false;
    for (int i = 0; i < define_count; i++)
        if (!outline_define(diag, outline, defines[i]))
            return false;
    outliner.syntax.not_is_name = names_find(&outline->names, "not") >= 0;
    VEC_EACH (symbol, &outline->symbols)
        if (!parse_symbol(&outliner, symbol) ||
            (symbol->kind == SYMBOL_INDEX && !parse_loop(&outliner, symbol->ref)))
            return false;
    for (int i = 0; tune && i < tune->count; i++)
        if (!read_tuning(&outliner, tune->keys[i], tune->items[i]))
            return false;
    return true;
}
