// Reads a program file: its arguments as a kernel's are read, and its steps. docs/programs.md has the format.
#include "front/read.h"
#include "base/file.h"
#include "base/suggest.h"
#include "chain/chain.h"
#include "front/lexer.h"

#include <string.h>

// Where an expression stands, and what it must be.
typedef struct FormulaUse {
    int step;
    int binding; // NONE for a loop's `to`
    enum { AS_PARAM, AS_INTEGER, AS_SCALAR } kind;
} FormulaUse;

typedef struct Reader {
    Arena *arena;
    Diag *diag;
    Chain *chain;
    KernelLoader *load;
    Syntax syntax;
    const YamlNode *root, *tensors, *sizes; // the last two as the chain has them
    Formulas formulas;
    VEC(FormulaUse) uses; // of each formula
} Reader;

static const YamlNode *parse(const Reader *reader, const char *name, const char *text) {
    Source source = {name, text, strlen(text)};
    return yaml_read(reader->arena, reader->diag, arena_copy(reader->arena, &source, sizeof source));
}

static int position_in(const YamlNode *map, const char *key) {
    for (int i = 0; map && map->kind == YAML_MAP && i < map->count; i++)
        if (!strcmp(map->keys[i]->text, key))
            return i;
    return NONE;
}

static const YamlNode *with_key(Arena *arena, const YamlNode *map, const char *key, const YamlNode *value) {
    YamlNode name = {.kind = YAML_TEXT, .text = key, .place = map->place};
    return yaml_with(arena, map, arena_copy(arena, &name, sizeof name), value);
}

static bool read_tensors(Reader *reader, bool scratch) {
    static const char *const KEYS[] = {"type", "shape", "example", "scratch", NULL};
    const YamlNode *tensors = yaml_get(reader->root, "tensors");
    for (int i = 0; i < tensors->count; i++) {
        bool is_scratch = false;
        if (!yaml_map(reader->diag, tensors->items[i], "a program's tensor", KEYS) ||
            !yaml_bool(reader->diag, yaml_get(tensors->items[i], "scratch"), "'scratch'", &is_scratch))
            return false;
        if (is_scratch != scratch)
            continue;
        const YamlNode *tensor = with_key(reader->arena, tensors->items[i], "scratch", NULL);
        reader->tensors = yaml_with(reader->arena, reader->tensors, tensors->keys[i], tensor);
        reader->chain->tensor_count += !scratch;
    }
    return true;
}

static void add_formula(Reader *reader, const Expr *expr, FormulaUse use) {
    VEC_PUSH(reader->arena, &reader->formulas, (Formula){expr, NONE});
    VEC_PUSH(reader->arena, &reader->uses, use);
}

// T or T[i, j]. The binding will be the step's next.
static bool read_tensor_binding(Reader *reader, int step, const YamlNode *node, Binding *binding) {
    const Expr *expr = syntax_parse(&reader->syntax, node, "a tensor");
    if (!expr)
        return false;
    const Expr *name = expr->kind == EXPR_SUBSCRIPT ? expr->items.at[0] : expr;
    if (name->kind != EXPR_NAME)
        return diag_at(reader->diag, expr->place,
                       "expected one of the program's tensors, as in X or \"W[l]\"");
    binding->place = expr->place;
    binding->tensor = position_in(reader->tensors, name->name);
    if (binding->tensor == NONE) {
        Suggestion suggestion = {.word = name->name};
        for (int i = 0; reader->tensors && i < reader->tensors->count; i++)
            suggestion_offer(&suggestion, reader->tensors->keys[i]->text);
        return diag_at(reader->diag, name->place, "the program has no tensor '%.60s'%s", name->name,
                       suggestion_text(reader->arena, &suggestion));
    }
    for (int i = 1; expr->kind == EXPR_SUBSCRIPT && i < expr->items.count; i++) {
        if (expr->items.at[i]->kind == EXPR_RANGE)
            return diag_at(reader->diag, expr->items.at[i]->place,
                           "a step takes a whole tensor or its leading indices, and no range");
        add_formula(reader, expr->items.at[i],
                    (FormulaUse){step, reader->chain->steps.at[step].bindings.count, AS_INTEGER});
    }
    return true;
}

// A param that is a type takes that of the tensors, unless `with` names one.
static void define_type(Reader *reader, ChainStep *step, const char *param, const YamlNode *given) {
    const YamlNode *own = yaml_get(yaml_get(reader->root, "params"), given->text);
    VEC_PUSH(reader->arena, &step->defines,
             arena_printf(reader->arena, "%s=%s%s", param, own ? "@" : "", given->text));
}

static bool bind_tensors(Reader *reader, int number, const YamlNode *with) {
    ChainStep *step = &reader->chain->steps.at[number];
    const YamlNode *tensors = yaml_get(step->root, "tensors");
    for (int t = 0; tensors && tensors->kind == YAML_MAP && t < tensors->count; t++) {
        Binding binding = {.name = tensors->keys[t]->text};
        const YamlNode *given = yaml_get(with, binding.name);
        if (!given)
            return diag_at(reader->diag, with ? with->place : step->place,
                           "'with' must give %s a tensor for '%.60s'", step->name, binding.name);
        if (!read_tensor_binding(reader, number, given, &binding))
            return false;
        VEC_PUSH(reader->arena, &step->bindings, binding);
        const YamlNode *type = yaml_get(tensors->items[t], "type");
        const YamlNode *own_type = yaml_get(reader->tensors->items[binding.tensor], "type");
        if (type && type->text && own_type && own_type->text &&
            yaml_get(yaml_get(step->root, "params"), type->text))
            define_type(reader, step, type->text, own_type);
    }
    return true;
}

static bool names_a_type(const Reader *reader, const YamlNode *node) {
    for (int hops = 0; node && node->text && hops < MAX_STEPS_WRITTEN; hops++) {
        if (type_named(node->text) != TYPE_COUNT)
            return true;
        node = yaml_get(yaml_get(reader->root, "params"), node->text);
    }
    return false;
}

static bool bind_name(Reader *reader, int number, const YamlNode *key, const YamlNode *value) {
    static const char *const SECTIONS[] = {
        [AS_PARAM] = "params", [AS_INTEGER] = "sizes", [AS_SCALAR] = "scalars", "tensors"};
    ChainStep *step = &reader->chain->steps.at[number];
    Suggestion suggestion = {.word = key->text};
    int section = NONE;
    for (int s = 0; s < COUNT_OF(SECTIONS); s++) {
        const YamlNode *names = yaml_get(step->root, SECTIONS[s]);
        section = yaml_get(names, key->text) ? s : section;
        for (int i = 0; names && names->kind == YAML_MAP && i < names->count; i++)
            suggestion_offer(&suggestion, names->keys[i]->text);
    }
    if (section == NONE)
        return diag_at(reader->diag, key->place, "%s has no tensor, param, size or scalar '%.60s'%s%s%s",
                       step->name, key->text, suggestion_text(reader->arena, &suggestion),
                       value->kind == YAML_NULL ? "; " : "", value->kind == YAML_NULL ? YAML_FLOW_HINT : "");
    if (section == AS_PARAM && names_a_type(reader, value)) {
        define_type(reader, step, key->text, value);
    } else if (section <= AS_SCALAR) {
        const Expr *expr = syntax_parse(&reader->syntax, value, "a value of 'with'");
        if (!expr)
            return false;
        add_formula(reader, expr, (FormulaUse){number, step->bindings.count, section});
        VEC_PUSH(reader->arena, &step->bindings,
                 (Binding){.name = key->text, .place = expr->place, .tensor = NONE});
    }
    return true;
}

static bool add_kernel(Reader *reader, ChainStep step, const YamlNode *with) {
    const YamlNode *name = yaml_get(step.root, "name");
    if (yaml_get(step.root, "steps") || !yaml_get(step.root, "tensors") || !name || !name->text ||
        !is_identifier(name->text))
        return diag_at(reader->diag, step.place,
                       "a step takes a kernel, with a 'name' and 'tensors'; and no graph or program");
    step.index = NONE;
    step.name = name->text;
    int number = VEC_PUSH(reader->arena, &reader->chain->steps, step);
    if (!yaml_map(reader->diag, with, "'with'", NULL) || !bind_tensors(reader, number, with))
        return false;
    for (int i = 0; with && i < with->count; i++)
        if (!bind_name(reader, number, with->keys[i], with->items[i]))
            return false;
    return true;
}

static bool read_kernel_step(Reader *reader, const YamlNode *node) {
    static const char *const KEYS[] = {"kernel", "with", NULL};
    ChainStep step = {.place = node->place, .root = yaml_get(node, "kernel")};
    if (!yaml_map(reader->diag, node, "a step", KEYS))
        return false;
    if (step.root->kind != YAML_MAP) {
        Place place = step.root->place;
        if (!yaml_text(reader->diag, step.root, "a kernel's file", &step.path))
            return false;
        step.path =
            file_beside(reader->arena, place.source->path, strcmp(step.path, "-") ? step.path : "./-");
        Diag failure = {.arena = reader->arena};
        step.root = reader->load(&failure, step.path);
        if (!step.root)
            return failure.path ? diag_copy(reader->diag, &failure)
                                : diag_at(reader->diag, place, "%s", failure.cause);
    }
    return add_kernel(reader, step, yaml_get(node, "with"));
}

// A kernel that stores zeros to all of a tensor of that rank.
static const char *zeroing_kernel(Arena *arena, int rank) {
    Text sizes = {.arena = arena};
    Text shape = {.arena = arena};
    Text grid = {.arena = arena};
    Text place = {.arena = arena};
    for (int d = 0; d < rank; d++) {
        const char *gap = d ? ", " : "";
        const char *side = d == rank - 1 ? "BN" : d == rank - 2 ? "BM" : "1";
        text_printf(&sizes, "%sN%d: 1", gap, d);
        text_printf(&shape, "%sN%d", gap, d);
        text_printf(&grid, "%si%d: 'cdiv(N%d, %s)'", gap, d, d, side);
        text_printf(&place, "%si%d * %s", gap, d, side);
    }
    return arena_printf(arena,
                        "name: zero\nparams: {E: f32, BM: 64, BN: 128}\nsizes: {%s}\n"
                        "tensors:\n  T: {type: E, shape: [%s], tile: [%sBN]}\n"
                        "grid: {%s}\nafter:\n  out: store(T[%s], 0)\n",
                        text_string(&sizes), text_string(&shape), rank > 1 ? "BM, " : "", text_string(&grid),
                        text_string(&place));
}

static bool read_zero_step(Reader *reader, const YamlNode *node) {
    static const char *const KEYS[] = {"zero", NULL};
    const YamlNode *given = yaml_get(node, "zero");
    const Expr *expr = yaml_map(reader->diag, node, "a step", KEYS)
                           ? syntax_parse(&reader->syntax, given, "a tensor")
                           : NULL;
    if (!expr)
        return false;
    int leading = expr->kind == EXPR_SUBSCRIPT ? expr->items.count - 1 : 0;
    const Expr *name = leading ? expr->items.at[0] : expr;
    const YamlNode *shape =
        name->kind == EXPR_NAME ? yaml_get(yaml_get(reader->tensors, name->name), "shape") : NULL;
    int rank = shape && shape->count > leading && shape->count <= MAX_RANK ? shape->count - leading : 1;
    ChainStep step = {.place = node->place,
                      .root = parse(reader, "<zero>", zeroing_kernel(reader->arena, rank))};
    return add_kernel(reader, step,
                      with_key(reader->arena, with_key(reader->arena, node, "zero", NULL), "T", given));
}

static bool read_steps(Reader *reader, const YamlNode *list, Ints open);

// Loops that follow one another may share an index.
static bool read_loop(Reader *reader, const YamlNode *node, Ints open) {
    static const char *const KEYS[] = {"index", "to", "steps", NULL};
    const YamlNode *index = yaml_get(node, "index");
    const char *name = NULL;
    if (!yaml_map(reader->diag, node, "a step that is no 'kernel' and no 'zero'", KEYS) ||
        !yaml_text(reader->diag, index, "an index", &name))
        return false;
    if (!name || !yaml_get(node, "to") || !yaml_get(node, "steps"))
        return diag_at(reader->diag, node->place,
                       "a step needs 'kernel', or 'zero', or 'index', 'to' and 'steps'");
    if (open.count == RECORD_INDICES)
        return diag_at(reader->diag, node->place, "loops of steps may be nested at most %d deep",
                       RECORD_INDICES);
    int position = position_in(reader->sizes, name);
    if (position != NONE && (position < reader->chain->size_count || ints_find(&open, position) >= 0))
        return diag_at(reader->diag, index->place, "'%s' is already defined on line %d", name,
                       reader->sizes->keys[position]->place.line);
    if (position == NONE)
        reader->sizes = yaml_with(reader->arena, reader->sizes, index, parse(reader, "<index>", "0"));
    const Expr *to = syntax_parse(&reader->syntax, yaml_get(node, "to"), "'to'");
    ChainStep loop = {.place = node->place, .index = position_in(reader->sizes, name)};
    int number = VEC_PUSH(reader->arena, &reader->chain->steps, loop);
    add_formula(reader, to, (FormulaUse){number, NONE, AS_INTEGER});
    VEC_PUSH(reader->arena, &open, loop.index);
    bool read = to && read_steps(reader, yaml_get(node, "steps"), open);
    reader->chain->steps.at[number].end = reader->chain->steps.count;
    return read;
}

static bool read_steps(Reader *reader, const YamlNode *list, Ints open) {
    if (!yaml_list(reader->diag, list, "'steps'"))
        return false;
    if (!list->count)
        return diag_at(reader->diag, list->place, "this list of steps is empty");
    for (int i = 0; i < list->count; i++) {
        const YamlNode *node = list->items[i];
        if (reader->chain->steps.count == MAX_STEPS_WRITTEN)
            return diag_at(reader->diag, node->place,
                           "a program may have at most %d steps; repeat them with 'index' and 'to'",
                           MAX_STEPS_WRITTEN);
        bool read = yaml_get(node, "kernel") ? read_kernel_step(reader, node)
                    : yaml_get(node, "zero") ? read_zero_step(reader, node)
                                             : read_loop(reader, node, open);
        if (!read)
            return false;
    }
    return true;
}

static bool is_open(const Chain *chain, int index, int step) {
    for (int loop = 0; loop < step; loop++)
        if (chain->steps.at[loop].index == index && step < chain->steps.at[loop].end)
            return true;
    return false;
}

// The planner must be able to compute an integer, and an index has a value only inside its loop.
static bool check_operands(const Reader *reader, ValueId v, int step, bool is_integer, Place place) {
    const Chain *chain = reader->chain;
    const Value *value = program_value(&chain->inner, v);
    if (value->tile)
        return diag_at(reader->diag, place, "expected a number, not a tile");
    if (is_integer && value->type != TYPE_I32)
        return diag_at(reader->diag, place, "this is computed with integers alone; use '//' or cdiv");
    if (value->opcode == IR_SIZE && value->position >= chain->size_count &&
        !is_open(chain, value->position, step))
        return diag_at(reader->diag, place, "the index '%s' has a value only inside its loop",
                       chain->inner.sizes.at[value->position].name);
    for (int i = 0; i < MAX_ARGS && value->args[i] != NONE; i++)
        if (!check_operands(reader, value->args[i], step, is_integer, place))
            return false;
    return true;
}

static bool place_formula(const Reader *reader, Formula formula, FormulaUse use) {
    ChainStep *step = &reader->chain->steps.at[use.step];
    const Value *value = program_value(&reader->chain->inner, formula.value);
    if (!check_operands(reader, formula.value, use.step, use.kind != AS_SCALAR, formula.expr->place))
        return false;
    if (use.binding == NONE) {
        step->to = formula.value;
        return true;
    }
    Binding *binding = &step->bindings.at[use.binding];
    VEC_PUSH(reader->arena, &binding->values, formula.value);
    if (use.kind != AS_PARAM)
        return true;
    VEC_PUSH(reader->arena, &step->defines,
             arena_printf(reader->arena, "%s=%d", binding->name, value->constant.i));
    return value->opcode == IR_CONSTANT ||
           diag_at(reader->diag, formula.expr->place, "'%s' is a param of %s, so it may use only params",
                   binding->name, step->name);
}

// "T=@U" stands for the type that the program's param U has, after -D.
static void resolve_types(const Reader *reader, ChainStep *step) {
    VEC_EACH (define, &step->defines) {
        const char *mark = strstr(*define, "=@");
        VEC_EACH (param, &reader->chain->inner.types)
            if (mark && !strcmp(param->name, mark + 2))
                *define = arena_printf(reader->arena, "%.*s=%s", (int)(mark - *define), *define,
                                       type_name(param->type));
    }
}

static bool read_arguments(Reader *reader, const Strings *defines) {
    Chain *chain = reader->chain;
    VEC_EACH (define, defines)
        if (position_in(reader->sizes, arena_string(reader->arena, *define, strcspn(*define, "="))) >=
            chain->size_count)
            return diag_fail(reader->diag, STATUS_BAD_INPUT, "-D %.60s: that is the index of a loop",
                             *define);
    const YamlNode *root = with_key(reader->arena, reader->root, "steps", NULL);
    root = with_key(reader->arena, with_key(reader->arena, root, "tensors", reader->tensors), "sizes",
                    reader->sizes);
    if (!arguments_read(reader->arena, reader->diag, root, defines, &reader->formulas, &chain->inner))
        return false;
    VEC_EACH (tensor, &chain->inner.tensors)
        for (int d = 0; d < tensor->rank; d++)
            if (!check_operands(reader, tensor->shape[d], 0, true, tensor->place))
                return false;
    for (int i = 0; i < reader->formulas.count; i++)
        if (!place_formula(reader, reader->formulas.at[i], reader->uses.at[i]))
            return false;
    VEC_EACH (step, &chain->steps)
        resolve_types(reader, step);
    return true;
}

bool chain_read(Diag *diag, const YamlNode *root, const Strings *defines, KernelLoader *load, Chain *chain) {
    static const char *const KEYS[] = {"name",    "params", "sizes",   "scalars",
                                       "tensors", "steps",  "machine", NULL};
    Reader reader = {diag->arena,
                     diag,
                     chain,
                     load,
                     {.arena = diag->arena, .diag = diag},
                     root,
                     .sizes = yaml_get(root, "sizes")};
    const YamlNode *tensors = yaml_get(root, "tensors");
    if (!yaml_map(diag, root, "a program", KEYS) || !yaml_map(diag, reader.sizes, "'sizes'", NULL) ||
        !yaml_map(diag, tensors, "'tensors'", NULL))
        return false;
    if (!yaml_get(root, "name") || !tensors || !tensors->count)
        return diag_at(diag, root->place, "a program needs a 'name' and 'tensors'");
    reader.sizes = reader.sizes && reader.sizes->count ? reader.sizes : NULL;
    *chain = (Chain){.size_count = reader.sizes ? reader.sizes->count : 0};
    if (!read_tensors(&reader, false) || !read_tensors(&reader, true))
        return false;
    if (!chain->tensor_count)
        return diag_at(diag, tensors->place, "every tensor is scratch, so the program has no effect");
    return read_steps(&reader, yaml_get(root, "steps"), (Ints){0}) && read_arguments(&reader, defines);
}

Program chain_arguments(const Chain *chain) {
    Program arguments = chain->inner;
    arguments.sizes.count = chain->size_count;
    arguments.tensors.count = chain->tensor_count;
    arguments.chain = chain;
    return arguments;
}
