#include "ir/function.h"

#include "base/integer.h"

#include <math.h>

static float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

static float reciprocal_sqrt(float x) {
    return 1 / sqrtf(x);
}

static const FunctionInfo FUNCTIONS[FN_COUNT] = {
#define FUNCTION(id, word, operands, ...)                                                                    \
    [FN_##id] = {.name = (word), .arity = (operands), .traits = __VA_ARGS__},
#include "ir/functions.def"
#undef FUNCTION
};

const FunctionInfo *function_info(Function function) {
    return &FUNCTIONS[function];
}

static uint32_t mix(uint32_t a, uint32_t b) {
    uint32_t hash = (a + 0x7F4A7C15U) * 0x9E3779B1U + b;
    hash = (hash ^ hash >> 15) * 0x85EBCA6BU;
    return hash ^ hash >> 13;
}

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
static uint32_t philox(int64_t seed, uint32_t counter) {
    uint32_t key[] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    uint32_t words[] = {counter, 0, 0, 0};
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53 * words[0];
        uint64_t second = (uint64_t)0xCD9E8D57 * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ key[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ key[1];
        words[3] = (uint32_t)first;
        key[0] += 0x9E3779B9;
        key[1] += 0xBB67AE85;
    }
    return words[0];
}

// Computed in 64 bits, where nothing overflows; the caller keeps the low half.
static int64_t apply_to_integers(Function function, int64_t a, int64_t b) {
    switch (function) {
    case FN_ADD:
        return a + b;
    case FN_SUB:
        return a - b;
    case FN_MUL:
        return a * b;
    case FN_FLOOR_DIV:
        return b ? floor_div(a, b) : 0;
    case FN_MOD:
        return b ? floor_mod(a, b) : 0;
    case FN_CDIV:
        return b ? ceil_div(a, b) : 0;
    case FN_SHIFT_RIGHT:
        return a >> (b >= 0 && b < 32 ? b : 31);
    case FN_SHIFT_LEFT:
        return (uint32_t)a << (b >= 0 && b < 32 ? b : 31);
    case FN_BIT_OR:
        return a | b;
    case FN_BIT_XOR:
        return a ^ b;
    case FN_PHILOX:
        return philox(a, (uint32_t)b);
    case FN_BIT_AND:
        return a & b;
    case FN_NEGATE:
        return -a;
    case FN_ABS:
        return max_of(a, -a);
    case FN_MIN:
        return min_of(a, b);
    case FN_MAX:
        return max_of(a, b);
    case FN_AND:
        return a && b;
    case FN_OR:
        return a || b;
    case FN_NOT:
        return !a;
    default:
        return mix((uint32_t)a, (uint32_t)b);
    }
}

// As the hardware's min and max: a NaN is ignored, and -0 is less than +0.
static float extreme(bool greatest, float a, float b) {
    if (a == b)
        return (signbit(a) != 0) == greatest ? b : a;
    return (greatest ? a > b : a < b) || isnan(b) ? a : b;
}

static float apply_to_floats(Function function, const Element *x) {
    switch (function) {
    case FN_ADD:
        return x[0].f + x[1].f;
    case FN_SUB:
        return x[0].f - x[1].f;
    case FN_MUL:
        return x[0].f * x[1].f;
    case FN_DIV:
        return x[0].f / x[1].f;
    case FN_NEGATE:
        return -x[0].f;
    case FN_ABS:
        return fabsf(x[0].f);
    case FN_MIN:
    case FN_MAX:
        return extreme(function == FN_MAX, x[0].f, x[1].f);
    case FN_FMA:
        return fmaf(x[0].f, x[1].f, x[2].f);
    default:
        return FUNCTIONS[function].evaluate(x[0].f);
    }
}

// A double holds every i32 and every f32 exactly.
static bool compare(Function function, double a, double b) {
    switch (function) {
    case FN_LESS:
        return a < b;
    case FN_LESS_EQUAL:
        return a <= b;
    case FN_GREATER:
        return a > b;
    case FN_GREATER_EQUAL:
        return a >= b;
    case FN_EQUAL:
        return a == b;
    default:
        return a != b;
    }
}

static Element convert(Type to, Type from, Element x) {
    if (!type_is_float(to) && !type_is_float(from))
        return x;
    float value = type_is_float(from) ? x.f : (float)x.i;
    if (type_is_float(to))
        return (Element){.f = to == TYPE_F32 ? value : float_decode(to, float_encode(to, value))};
    if (isnan(value))
        return (Element){.i = 0};
    if (value >= 0x1p31F)
        return (Element){.i = INT32_MAX};
    return (Element){.i = value <= -0x1p31F ? INT32_MIN : (int32_t)value};
}

Element function_apply(Function function, Type result_type, Type operand_type, const Element *operands) {
    const Element *x = operands;
    if (function == FN_WHERE)
        return x[0].i ? x[1] : x[2];
    if (function == FN_CONVERT)
        return convert(result_type, operand_type, x[0]);
    if (function_has(function, COMPARES))
        return (Element){.i = operand_type == TYPE_I32 ? compare(function, x[0].i, x[1].i)
                                                       : compare(function, x[0].f, x[1].f)};
    if (operand_type != TYPE_I32)
        return (Element){.f = apply_to_floats(function, x)};
    int64_t result = apply_to_integers(function, x[0].i, x[FUNCTIONS[function].arity - 1].i);
    return (Element){.i = (int32_t)(uint32_t)result};
}
