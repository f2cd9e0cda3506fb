// One entry of `tensors`.
#include "base/suggest.h"
#include "front/lexer.h"
#include "front/outline.h"

#include <string.h>

static bool read_type(Diag *diag, const Outline *kernel, const YamlNode *node, Type *type) {
    static const char *const ELSEWHERE[TYPE_COUNT] = {[TYPE_I32] = "int int32",
                                                      [TYPE_F32] = "float float32 fp32",
                                                      [TYPE_F16] = "half float16 fp16",
                                                      [TYPE_BF16] = "bfloat16",
                                                      [TYPE_E4M3] = "fp8 float8_e4m3fn float8e4nv",
                                                      [TYPE_E5M2] = "float8_e5m2 float8e5",
                                                      [TYPE_I8] = "int8",
                                                      [TYPE_U8] = "uint8",
                                                      [TYPE_U4] = "uint4",
                                                      [TYPE_I64] = "int64 long",
                                                      [TYPE_BOOL] = "boolean",
                                                      [TYPE_E2M1] = "fp4 float4_e2m1fn",
                                                      [TYPE_E8M0] = "ue8m0 float8_e8m0fnu"};
    const char *name = "";
    if (!yaml_text(diag, node, "a type", &name))
        return false;
    const Symbol *param = outline_find(kernel, name);
    *type = param && param->kind == SYMBOL_TYPE ? param->type : type_named(name);
    if (*type == TYPE_TF32)
        return diag_at(diag, node->place,
                       "no tensor is of type tf32; make it f32, and write tf32(x) in the mma");
    if (*type != TYPE_COUNT)
        return true;
    Suggestion suggestion = {.word = name};
    Text known = {.arena = diag->arena};
    for (*type = 0; *type < TYPE_TF32; (*type)++) {
        suggestion_offer_strictly(&suggestion, type_name(*type));
        suggestion_offer_synonyms(&suggestion, type_name(*type), ELSEWHERE[*type]);
        text_printf(&known, "%s%s", *type ? ", " : "", type_name(*type));
    }
    return diag_at(diag, node->place, "unknown type '%.60s' (the types are %s)%s", name, text_string(&known),
                   suggestion_text(diag->arena, &suggestion));
}

static bool parse_extents(Syntax *syntax, const YamlNode *list, const char *what, int most, Exprs *extents) {
    if (!yaml_list(syntax->diag, list, what))
        return false;
    if (list->count < 1 || list->count > most)
        return diag_at(syntax->diag, list->place, "%s must have from 1 to %d extents, not %d", what, most,
                       list->count);
    for (int i = 0; i < list->count; i++) {
        const Expr *extent = syntax_parse(syntax, list->items[i], "an extent");
        if (!extent)
            return false;
        VEC_PUSH(syntax->arena, extents, extent);
    }
    return true;
}

// Nested lists are flattened.
static bool read_example(Syntax *syntax, const YamlNode *node, Tensor *tensor) {
    if (node->kind == YAML_LIST) {
        for (int i = 0; i < node->count; i++)
            if (!read_example(syntax, node->items[i], tensor))
                return false;
        return true;
    }
    double number;
    bool is_float;
    if (node->kind != YAML_TEXT || !literal_read(node->text, &number, &is_float))
        return diag_at(syntax->diag, node->place, "an example is a list of plain numbers");
    if (!type_holds(tensor->type, number))
        return diag_at(syntax->diag, node->place, "%s is not a value of type %s", node->text,
                       type_name(tensor->type));
    VEC_PUSH(syntax->arena, &tensor->example, number);
    return true;
}

static bool read_order(Diag *diag, const YamlNode *node, TensorOutline *outline) {
    const char *order = "row-major";
    if (!yaml_text(diag, node, "an order", &order))
        return false;
    outline->blocked = !strcmp(order, "blocked");
    if (!outline->blocked && strcmp(order, "row-major") != 0)
        return diag_at(diag, node->place, "a tensor's order is row-major or blocked, not '%.60s'", order);
    if (outline->blocked &&
        (outline->shape.count < 2 || outline->shape.count == MAX_RANK || outline->tile.count != 2))
        return diag_at(diag, node->place,
                       "a blocked tensor has from 2 to %d dimensions, and a tile of its last two",
                       MAX_RANK - 1);
    return true;
}

bool outline_read_tensor(Syntax *syntax, const Outline *kernel, const Symbol *symbol,
                         TensorOutline *outline) {
    static const char *const KEYS[] = {"type", "shape", "tile", "example", "order", NULL};
    const YamlNode *type = yaml_get(symbol->node, "type");
    const YamlNode *shape = yaml_get(symbol->node, "shape");
    const YamlNode *tile = yaml_get(symbol->node, "tile");
    const YamlNode *example = yaml_get(symbol->node, "example");
    outline->tensor = (Tensor){.name = symbol->name, .place = symbol->place};
    if (!yaml_map(syntax->diag, symbol->node, "a tensor", KEYS))
        return false;
    if (!type || !shape)
        return diag_at(syntax->diag, symbol->place, "tensor '%s' needs the key '%s'", symbol->name,
                       type ? "shape" : "type");
    return read_type(syntax->diag, kernel, type, &outline->tensor.type) &&
           parse_extents(syntax, shape, "a shape", MAX_RANK, &outline->shape) &&
           (!tile || parse_extents(syntax, tile, "this tensor's tile", shape->count, &outline->tile)) &&
           read_order(syntax->diag, yaml_get(symbol->node, "order"), outline) &&
           (!example || read_example(syntax, example, &outline->tensor));
}
