// The functions that a kernel file can call.
#include "base/suggest.h"
#include "front/typing.h"

#include <string.h>

enum { MANY = MAX_TERMS };

// `function` serves reductions and IR_APPLY, and `type` serves conversions.
typedef struct Callee {
    const char *name;
    Opcode opcode;
    int least, most; // arguments
    Function function;
    Type type;
} Callee;

#define CONVERSION(name, type)                                                                               \
    { name, IR_APPLY, 1, 1, FN_CONVERT, type }
#define REDUCTION(name, opcode, function)                                                                    \
    { name, opcode, 1, 1, function, TYPE_F32 }
#define OTHER(name, opcode, least, most)                                                                     \
    { name, opcode, least, most, FN_COUNT, TYPE_F32 }

// These, and the elementwise functions that are CALLABLE.
static const Callee CALLEES[] = {
    OTHER("load", IR_LOAD, 1, 1),
    OTHER("store", IR_STORE, 2, 2),
    OTHER("add_to", IR_ADD_TO, 2, 2),
    OTHER("prev", IR_PREV, 1, 2),
    OTHER("mma", IR_MMA, 2, 3),
    OTHER("hcat", IR_HCAT, 2, MANY),
    OTHER("vcat", IR_VCAT, 2, MANY),
    OTHER("rows", IR_ROWS, 1, 1),
    OTHER("cols", IR_COLS, 1, 1),
    REDUCTION("rowmax", IR_ROW_REDUCE, FN_MAX),
    REDUCTION("rowmin", IR_ROW_REDUCE, FN_MIN),
    REDUCTION("rowsum", IR_ROW_REDUCE, FN_ADD),
    REDUCTION("colmax", IR_COL_REDUCE, FN_MAX),
    REDUCTION("colmin", IR_COL_REDUCE, FN_MIN),
    REDUCTION("colsum", IR_COL_REDUCE, FN_ADD),
    CONVERSION("i32", TYPE_I32),
    CONVERSION("f32", TYPE_F32),
    CONVERSION("f16", TYPE_F16),
    CONVERSION("bf16", TYPE_BF16),
    CONVERSION("e4m3", TYPE_E4M3),
    CONVERSION("e5m2", TYPE_E5M2),
};

enum { CALLEE_SLOTS = COUNT_OF(CALLEES) + FN_COUNT };

// One of CALLEES or an elementwise function. Its name is NULL if a kernel file cannot call it.
static Callee callee_at(int slot) {
    if (slot < COUNT_OF(CALLEES))
        return CALLEES[slot];
    Function function = (Function)(slot - COUNT_OF(CALLEES));
    if (!function_has(function, CALLABLE))
        return (Callee){0};
    int arity = function_arity(function);
    int most = function_has(function, VARIADIC) ? MANY : arity;
    return (Callee){function_name(function), IR_APPLY, arity, most, function, TYPE_F32};
}

static bool check_arguments(Builder *builder, const Expr *call, const Callee *callee) {
    int count = call->items.count;
    if (count >= callee->least && count <= callee->most)
        return true;
    if (count == 1 && callee->opcode == IR_APPLY && callee->most == MANY)
        return diag_at(builder->diag, call->place,
                       "%s takes 2 or more arguments, not 1; to reduce a tile, write row%s(x)", callee->name,
                       callee->name);
    const char *more = "";
    if (callee->most == MANY)
        more = " or more";
    else if (callee->most > callee->least)
        more = arena_printf(builder->arena, " or %d", callee->most);
    return diag_at(builder->diag, call->place, "%s takes %d%s argument%s, not %d", callee->name,
                   callee->least, more, callee->most > 1 ? "s" : "", count);
}

// A function, and its names in NumPy, PyTorch, Triton and C.
static const char *const SYNONYMS[][2] = {{"mma", "dot matmul gemm mm"},
                                          {"max", "maximum fmax fmaxf"},
                                          {"min", "minimum fmin fminf"},
                                          {"abs", "fabs fabsf absolute"},
                                          {"exp", "expf"},
                                          {"exp2", "exp2f ex2"},
                                          {"log", "logf ln"},
                                          {"log2", "log2f lg2"},
                                          {"tanh", "tanhf"},
                                          {"erf", "erff"},
                                          {"sqrt", "sqrtf"},
                                          {"sigmoid", "expit logistic"},
                                          {"add_to", "atomic_add atomicadd"},
                                          {"cdiv", "ceil_div ceildiv"},
                                          {"where", "select"},
                                          {"hcat", "hstack"},
                                          {"vcat", "vstack"},
                                          {"f32", "float float32 fp32"},
                                          {"f16", "half float16 fp16"},
                                          {"bf16", "bfloat16"},
                                          {"i32", "int int32"}};

// Functions of those libraries that no one function here replaces, and how to write them.
static const char *const RECIPES[][2] = {
    {"sum amax amin reduce", REDUCTIONS_HINT},
    {"mean rowmean", "divide rowsum(x) by the number of columns"},
    {"cumsum", "a running sum along a row is an mma with a triangle of ones, rows(n) <= cols(n)"},
    {"arange iota", "cols(n) counts along a row, and rows(m) down a column"},
    {"cat concat concatenate", "hcat(x, y) joins tiles side by side, and vcat(x, y) stacks them"},
    {"trans transpose", "write x.T"},
    {"relu", "write max(x, 0)"},
    {"silu swish", "write x * sigmoid(x)"},
    {"clamp clip", "write min(max(x, low), high)"},
    {"pow power", "multiply, or write exp2(y * log2(x))"},
    {"fma", "write a * b + c"},
};

// The end of the message.
static const char *advice_on_unknown(Arena *arena, const char *name) {
    for (int i = 0; i < COUNT_OF(RECIPES); i++)
        if (is_among_words(name, RECIPES[i][0]))
            return arena_printf(arena, "; %s", RECIPES[i][1]);
    Suggestion suggestion = {.word = name};
    for (int i = 0; i < COUNT_OF(SYNONYMS); i++)
        suggestion_offer_synonyms(&suggestion, SYNONYMS[i][0], SYNONYMS[i][1]);
    Text known = {.arena = arena};
    for (int slot = 0; slot < CALLEE_SLOTS; slot++) {
        const char *callee = callee_at(slot).name;
        if (!callee)
            continue;
        suggestion_offer_strictly(&suggestion, callee);
        text_printf(&known, "%s%s", slot ? ", " : "", callee);
    }
    if (suggestion.best)
        return suggestion_text(arena, &suggestion);
    return arena_printf(arena, " (the functions are %s)", text_string(&known));
}

// NULL, with an error, unless the name and the number of arguments are right.
static const Callee *find_callee(Builder *builder, const Expr *call) {
    for (int slot = 0; slot < CALLEE_SLOTS; slot++) {
        Callee callee = callee_at(slot);
        if (!callee.name || strcmp(callee.name, call->name) != 0)
            continue;
        return check_arguments(builder, call, &callee) ? arena_copy(builder->arena, &callee, sizeof callee)
                                                       : NULL;
    }
    if (builder->diag->status != STATUS_OK)
        return NULL;
    diag_at(builder->diag, call->place, "unknown function '%.200s'%s", call->name,
            advice_on_unknown(builder->arena, call->name));
    return NULL;
}

static ValueId type_indices(Typing *typing, const Expr *call, Opcode opcode) {
    int count = type_constant(typing, call->items.at[0], "the number of indices", 1, MAX_TILE_EXTENT);
    Value value = value_of(opcode, TYPE_I32, call->place);
    value_set_tile(&value, opcode == IR_ROWS ? count : 1, opcode == IR_ROWS ? 1 : count);
    return build_value(&typing->builder, value);
}

static ValueId type_prev(Typing *typing, const Expr *call) {
    int distance = 1;
    if (call->items.count == 2)
        distance = type_constant(typing, call->items.at[1], "the number of trips", 1, MAX_PREV);
    return scope_prev(typing, call->items.at[0], distance);
}

static ValueId combine(Builder *builder, Place place, const Callee *callee, const ValueId *operands) {
    switch (callee->opcode) {
    case IR_MMA:
        return build_mma(builder, place, operands[0], operands[1], operands[2]);
    case IR_HCAT:
    case IR_VCAT:
        return build_join(builder, place, callee->opcode, operands[0], operands[1]);
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        return build_reduce(builder, place, callee->opcode, callee->function, operands[0]);
    default:
        return callee->function == FN_CONVERT ? build_convert(builder, place, operands[0], callee->type)
                                              : build_apply(builder, place, callee->function, operands);
    }
}

// With many arguments, f(a, b, c) is f(f(a, b), c).
static ValueId type_over_values(Typing *typing, const Expr *call, const Callee *callee) {
    int operands[3] = {-1, -1, -1}, count = 0;
    VEC_EACH (argument, &call->items) {
        if (callee->most == MANY && count == 2) {
            operands[0] = combine(&typing->builder, call->place, callee, operands);
            count = 1;
        }
        operands[count++] = type_expression(typing, *argument);
    }
    return combine(&typing->builder, call->place, callee, operands);
}

ValueId type_call(Typing *typing, const Expr *call) {
    const Callee *callee = find_callee(&typing->builder, call);
    if (!callee)
        return build_integer(&typing->builder, call->place, 1);
    switch (callee->opcode) {
    case IR_LOAD:
        return type_load(typing, call);
    case IR_STORE:
    case IR_ADD_TO:
        return build_error(&typing->builder, call->place, "%s must stand alone in its line", callee->name);
    case IR_PREV:
        return type_prev(typing, call);
    case IR_ROWS:
    case IR_COLS:
        return type_indices(typing, call, callee->opcode);
    default:
        return type_over_values(typing, call, callee);
    }
}

ValueId type_line(Typing *typing, const Expr *expr) {
    const Callee *callee = expr->kind == EXPR_CALL ? find_callee(&typing->builder, expr) : NULL;
    if (callee && opcode_has(callee->opcode, WRITES_MEMORY))
        return type_store(typing, expr, callee->opcode);
    return type_expression(typing, expr);
}
