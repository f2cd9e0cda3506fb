// The functions that a kernel file can call.
#include "base/suggest.h"
#include "front/typing.h"

#include "base/integer.h"
#include "front/compound.h"
#include <string.h>

enum { MANY = MAX_TERMS };

// `function` serves reductions and IR_APPLY, and `type` serves conversions.
typedef struct Callee {
    const char *name;
    Opcode opcode;
    int least, most; // arguments
    Function function;
    Type type;
    Compound *compound; // that builds it, or NULL
} Callee;

#define CONVERSION(name, type)                                                                               \
    { name, IR_APPLY, 1, 1, FN_CONVERT, type, NULL }
#define REDUCTION(name, opcode, function)                                                                    \
    { name, opcode, 1, 1, function, TYPE_F32, NULL }
#define OTHER(name, opcode, least, most)                                                                     \
    { name, opcode, least, most, FN_COUNT, TYPE_F32, NULL }
#define COMPOUND(name, operands, build)                                                                      \
    { name, IR_COUNT, operands, operands, FN_COUNT, TYPE_F32, build }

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
    CONVERSION("e2m1", TYPE_E2M1),
    CONVERSION("e8m0", TYPE_E8M0),
    CONVERSION("tf32", TYPE_TF32),
    CONVERSION("i8", TYPE_I8),
    CONVERSION("u8", TYPE_U8),
    CONVERSION("bool", TYPE_BOOL),
    OTHER("left", IR_LEFT, 1, 1),
    OTHER("right", IR_RIGHT, 1, 1),
    OTHER("rowtopk", IR_ROW_REDUCE, 2, 2),
    OTHER("rowargtopk", IR_ROW_REDUCE, 2, 2),
    COMPOUND("rowargmax", 1, build_rowargmax),
    COMPOUND("rowcumsum", 1, build_rowcumsum),
    COMPOUND("colcumsum", 1, build_colcumsum),
    COMPOUND("inv_tril", 1, build_inv_tril),
    COMPOUND("interleave", 2, build_interleave),
    COMPOUND("scaled", 2, build_scaled),
    COMPOUND("rand", 2, build_rand),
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
    return (Callee){function_name(function), IR_APPLY, arity, most, function, TYPE_F32, NULL};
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
                                          {"i32", "int int32 i64 long int64"},
                                          {"i8", "int8"},
                                          {"u8", "uint8"},
                                          {"round", "rint nearbyint"},
                                          {"rand", "random uniform"}};

// Functions of those libraries that no one function here replaces, and how to write them.
static const char *const RECIPES[][2] = {
    {"sum amax amin reduce", REDUCTIONS_HINT},
    {"mean rowmean", "divide rowsum(x) by the number of columns"},
    {"cumsum scan associative_scan",
     "rowcumsum(x) gives the running sums along each row, and colcumsum(x) down each column"},
    {"cumprod rowcumprod colcumprod",
     "there is no running product; of positive numbers, write exp2(rowcumsum(log2(x)))"},
    {"cummax cummin", "there is no running maximum or minimum; of a row x, write rowmax(where(cols(n) <= "
                      "rows(n), x, -inf)).T"},
    {"prod rowprod colprod",
     "there is no product of a row; of positive numbers, write exp2(rowsum(log2(x)))"},
    {"argmax argmin rowargmin colargmax colargmin",
     "rowargmax(x) gives the column of each row's largest; negate or transpose x for the others"},
    {"topk sort argsort",
     "rowtopk(x, k) gives the k largest of each row in order, and rowargtopk(x, k) their columns"},
    {"gather take index_select take_along_axis",
     "an index that is a column gathers rows, as in load(X[token, 0])"},
    {"scatter scatter_add index_add",
     "an index that is a column scatters rows, as in add_to(Y[token, 0], x)"},
    {"reshape view flatten permute",
     "a tile keeps its shape; slice it, transpose it or join it, or give the tensor another shape"},
    {"flip", "write x[:, ::-1]"},
    {"tril triu", "write where(rows(m) >= cols(n), x, 0)"},
    {"inv inverse solve solve_triangular",
     "inv_tril(a) inverts the identity plus the part of a below its diagonal"},
    {"softmax", "write exp(x - rowmax(x)) / rowsum(exp(x - rowmax(x)))"},
    {"softplus", "write max(x, 0) + log1p(exp(-abs(x)))"},
    {"gelu", "write 0.5 * x * (1 + erf(x * 0.70710678))"},
    {"expm1", "write exp(x) - 1"},
    {"log10", "write log2(x) * 0.30103"},
    {"logit", "write log(x / (1 - x))"},
    {"tan", "write sin(x) / cos(x)"},
    {"trunc", "write f32(i32(x))"},
    {"sign", "write (x > 0) - (x < 0)"},
    {"isnan", "write x != x"},
    {"randn normal", "write sqrt(-2 * log(1 - rand(seed, 2 * n))) * cos(6.2831853 * rand(seed, 2 * n + 1))"},
    {"atomic_max atomic_min atomic_cas atomic_xchg",
     "the only atomic is add_to; store each work tile's part, and reduce those in a second kernel"},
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
static const Callee *find_callee(Typing *typing, const Expr *call) {
    Builder *builder = &typing->builder;
    for (int slot = 0; slot < CALLEE_SLOTS; slot++) {
        Callee callee = callee_at(slot);
        if (!callee.name || strcmp(callee.name, call->name) != 0)
            continue;
        return check_arguments(builder, call, &callee) ? arena_copy(builder->arena, &callee, sizeof callee)
                                                       : NULL;
    }
    const Symbol *param = outline_find(typing->outline, call->name);
    if (param && param->kind == SYMBOL_TYPE) {
        Callee callee = CONVERSION(param->name, param->type);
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
    int count = type_constant(typing, call->items.at[0], "the number of indices", 1, MAX_TILE_ELEMENTS);
    return build_indices(&typing->builder, call->place, opcode, count);
}

static ValueId type_top(Typing *typing, const Expr *call) {
    ValueId operand = type_expression(typing, call->items.at[0]);
    int most = (int)min_of(built(&typing->builder, operand)->cols, MAX_TOP);
    int k = type_constant(typing, call->items.at[1], "the number of elements to take", 1, most);
    return build_top(&typing->builder, call->place, operand, k, !strcmp(call->name, "rowargtopk"));
}

static ValueId type_prev(Typing *typing, const Expr *call) {
    int distance = 1;
    if (call->items.count == 2)
        distance = type_constant(typing, call->items.at[1], "the number of trips", 1, MAX_PREV);
    return scope_prev(typing, call->items.at[0], distance);
}

static ValueId combine(Builder *builder, Place place, const Callee *callee, const ValueId *operands) {
    if (callee->compound)
        return callee->compound(builder, place, operands);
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
        return callee->function == FN_CONVERT ? build_cast(builder, place, operands[0], callee->type)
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
    const Callee *callee = find_callee(typing, call);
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
    case IR_LEFT:
    case IR_RIGHT:
        return type_side(typing, call, callee->opcode);
    default:
        if (callee->opcode == IR_ROW_REDUCE && callee->least == 2)
            return type_top(typing, call);
        return type_over_values(typing, call, callee);
    }
}

ValueId type_line(Typing *typing, const Expr *expr) {
    const Callee *callee = expr->kind == EXPR_CALL ? find_callee(typing, expr) : NULL;
    if (callee && !callee->compound && opcode_has(callee->opcode, WRITES_MEMORY))
        return type_store(typing, expr, callee->opcode);
    return type_expression(typing, expr);
}
