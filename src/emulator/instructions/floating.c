// Floating-point arithmetic and comparison of any type (PTX ISA 9.7.3 to 9.7.7). The approximate functions
// give the correctly rounded result, which is within the error that the chip is allowed.
#include "emulator/instructions/instructions.h"

#include <fenv.h>
#include <math.h>

static double input(const PtxInstruction *in, uint64_t bits, int element) {
    const PtxType *type = in->source;
    bits = low_bits(bits >> element * type->bits, type->bits);
    return real_decode(type, in->modifiers & MOD_FTZ ? real_flush(type, bits) : bits);
}

// The sum, product, quotient or root of narrower values rounds through a double as it would directly.
static uint64_t apply(const PtxInstruction *in, LaneValues *x) {
    static const int DIRECTIONS[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    uint64_t result = 0;
    for (int element = 0; element <= in->type->pair; element++) {
        double a = input(in, x->a, element), b = input(in, x->b, element), c = input(in, x->c, element);
        if (in->rounding != ROUND_NEAREST)
            fesetround(DIRECTIONS[in->rounding]);
        double value = in->real(in, a, b, c);
        if (in->rounding != ROUND_NEAREST)
            fesetround(FE_TONEAREST);
        uint64_t bits = real_result(in, value);
        result |= (in->modifiers & MOD_FTZ ? real_flush(in->type, bits) : bits) << element * in->type->bits;
    }
    return result;
}

static double extreme(const PtxInstruction *in, double a, double b, bool greatest) {
    double sign = !signbit(a) == !signbit(b) ? 1 : -1;
    if (in->modifiers & MOD_ABS) {
        a = fabs(a);
        b = fabs(b);
    }
    double result = (a == b ? !signbit(a) : a > b) == greatest ? a : b;
    if ((isnan(a) || isnan(b)) && in->modifiers & MOD_NAN)
        result = NAN;
    else if (isnan(a) || isnan(b))
        result = isnan(a) ? b : a;
    return in->modifiers & MOD_XORSIGN ? copysign(result, sign) : result;
}

static double extreme_of_all(const PtxInstruction *in, double a, double b, double c, bool greatest) {
    double first = extreme(in, a, b, greatest);
    return in->count > 3 ? extreme(in, first, c, greatest) : first;
}

// `div.approx` multiplies by the reciprocal, which is zero for the largest divisors.
static double quotient(const PtxInstruction *in, double a, double b) {
    return in->modifiers & MOD_APPROX && fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
}

#define REAL(name, result)                                                                                   \
    static double name(const PtxInstruction *in, double a, double b, double c) {                             \
        (void)in, (void)b, (void)c;                                                                          \
        return (result);                                                                                     \
    }

REAL(real_add, a + b)
REAL(real_subtract, a - b)
REAL(real_multiply, (a * b))
REAL(real_fused, in->type->bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c))
REAL(real_divide, quotient(in, a, b))
REAL(real_minimum, extreme_of_all(in, a, b, c, false))
REAL(real_maximum, extreme_of_all(in, a, b, c, true))
REAL(real_absolute, fabs(a))
REAL(real_negate, -a)
REAL(real_copy_sign, copysign(b, a))
REAL(real_reciprocal, 1 / a)
REAL(real_root, sqrt(a))
REAL(real_reciprocal_root, 1 / sqrt(a))
REAL(real_sine, sin(a))
REAL(real_cosine, cos(a))
REAL(real_logarithm, log2(a))
REAL(real_power, exp2(a))
REAL(real_tanh, tanh(a))

static void decode_real(Decoder *decoder) {
    decode_lanewise(decoder);
    decoder_rounding(decoder);
    decoder->in->lane = apply;
}

static void decode_extreme(Decoder *decoder) {
    decode_real(decoder);
    if (decoder->argument_count < 4)
        return;
    decoder_need_target(decoder, BLACKWELL_TARGETS);
    if (decoder->in->type->bits != 32 || decoder->in->modifiers & MOD_XORSIGN)
        decoder_fail(decoder, "with three inputs it takes only f32, and no .xorsign");
}

static uint64_t test_property(const PtxInstruction *in, LaneValues *x) {
    double value = real_decode(in->type, x->a);
    bool subnormal = value != 0 && real_flush(in->type, x->a) != x->a;
    const bool properties[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !subnormal, subnormal};
    return properties[in->mode];
}

static void decode_test(Decoder *decoder) {
    decode_lanewise(decoder);
    decoder->in->mode = decoder_require(decoder, "finite infinite number notanumber normal subnormal");
}

// A comparison's mode has a bit for each outcome on which it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static bool holds(const PtxInstruction *in, const LaneValues *x, int element) {
    if (in->source->class == PTX_FLOAT) {
        double a = input(in, x->a, element), b = input(in, x->b, element);
        return in->mode &
               ((a < b) * LESS | (a == b) * EQUAL | (a > b) * GREATER | isunordered(a, b) * UNORDERED);
    }
    uint64_t bias = in->source->class == PTX_SIGNED ? 1ULL << 63 : 0;
    uint64_t a = extend_integer(in->source, x->a) ^ bias, b = extend_integer(in->source, x->b) ^ bias;
    return in->mode & ((a < b) * LESS | (a == b) * EQUAL | (a > b) * GREATER);
}

static bool combine(const PtxInstruction *in, bool outcome, const LaneValues *x) {
    bool c = x->c & 1;
    const bool results[] = {outcome, outcome && c, outcome || c, outcome != c};
    return results[in->width];
}

static uint64_t set_predicate(const PtxInstruction *in, LaneValues *x) {
    bool outcome = holds(in, x, 0);
    x->second = combine(in, in->source->pair ? holds(in, x, 1) : !outcome, x);
    return combine(in, outcome, x);
}

static uint64_t set_value(const PtxInstruction *in, LaneValues *x) {
    int bits = in->source->pair ? in->source->bits : in->type->bits;
    uint64_t truth =
        in->type->class == PTX_FLOAT ? real_encode(in->type, 1, ROUND_NEAREST) : low_bits(UINT64_MAX, bits);
    uint64_t result = 0;
    for (int element = 0; element <= in->source->pair; element++)
        result |= combine(in, holds(in, x, element), x) ? truth << element * bits : 0;
    return result;
}

static void decode_comparison(Decoder *decoder) {
    static const int UNSIGNED_MODES[] = {LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
    PtxInstruction *in = decoder->in;
    decode_lanewise(decoder);
    if (in->lane == set_value)
        in->source = decoder_type(decoder);
    int index = decoder_choose(decoder, "lo ls hi hs");
    in->mode = index >= 0 ? UNSIGNED_MODES[index]
                          : 1 + decoder_require(decoder, "lt eq le gt ne ge num nan ltu equ leu gtu neu geu");
    in->width = decoder->argument_count == 4 ? 1 + decoder_require(decoder, "and or xor") : 0;
    if (decoder->arguments[0].is_vector)
        decoder_fail(decoder, "its result is no vector");
}

static uint64_t select_by_sign(const PtxInstruction *in, LaneValues *x) {
    bool first = in->source->class == PTX_FLOAT ? input(in, x->c, 0) >= 0 : (int32_t)x->c >= 0;
    return first ? x->a : x->b;
}

static void decode_select_by_sign(Decoder *decoder) {
    decode_lanewise(decoder);
    decoder->in->source = decoder_type(decoder);
    decoder->in->undefined = UNDEFINED_MASKED;
}

enum { EXTREME_MODIFIERS = MOD_FTZ | MOD_NAN | MOD_XORSIGN | MOD_ABS };

#define FLOAT(name, shape, modifiers, function)                                                              \
    { name, shape, decode_real, NULL, PTX_FLOAT, MOD_FTZ | (modifiers), .real = (function) }

const Opcode FLOAT_OPCODES[] = {
    FLOAT("add", "dss", MOD_SAT, real_add),
    FLOAT("sub", "dss", MOD_SAT, real_subtract),
    FLOAT("mul", "dss", MOD_SAT, real_multiply),
    FLOAT("fma", "dsss", MOD_SAT | MOD_RELU, real_fused),
    FLOAT("mad", "dsss", MOD_SAT, real_fused),
    FLOAT("div", "dss", MOD_APPROX | MOD_FULL, real_divide),
    {"min", "dss?s", decode_extreme, NULL, PTX_FLOAT, EXTREME_MODIFIERS, .real = real_minimum},
    {"max", "dss?s", decode_extreme, NULL, PTX_FLOAT, EXTREME_MODIFIERS, .real = real_maximum},
    FLOAT("abs", "ds", 0, real_absolute),
    FLOAT("neg", "ds", 0, real_negate),
    FLOAT("copysign", "dss", 0, real_copy_sign),
    FLOAT("rcp", "ds", MOD_APPROX, real_reciprocal),
    FLOAT("sqrt", "ds", MOD_APPROX, real_root),
    FLOAT("rsqrt", "ds", MOD_APPROX, real_reciprocal_root),
    FLOAT("sin", "ds", MOD_APPROX, real_sine),
    FLOAT("cos", "ds", MOD_APPROX, real_cosine),
    FLOAT("lg2", "ds", MOD_APPROX, real_logarithm),
    FLOAT("ex2", "ds", MOD_APPROX, real_power),
    FLOAT("tanh", "ds", MOD_APPROX, real_tanh),
    {"testp", "ds", decode_test, .classes = PTX_FLOAT, .lane = test_property},
    {"setp", "Dss?s", decode_comparison, .modifiers = MOD_FTZ, .lane = set_predicate},
    {"set", "dss?s", decode_comparison, .modifiers = MOD_FTZ, .lane = set_value},
    {"slct", "dsss", decode_select_by_sign, .modifiers = MOD_FTZ, .lane = select_by_sign},
    {0},
};
