// Elements of every float type, rounded in every direction.
#include "emulator/instructions/instructions.h"

#include <math.h>
#include <string.h>

enum { TF32_DROPPED_BITS = 13 };

static uint64_t sign_bit(const PtxType *type) {
    return 1ULL << (type->bits - 1);
}

double real_decode(const PtxType *type, uint64_t bits) {
    if (type->bits < 64)
        return float_decode(type->format, (uint32_t)low_bits(bits, type->bits));
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Rounding twice would be wrong on a tie, so an inexact first step keeps its lowest bit set.
static float round_to_odd(long double value) {
    float nearest = (float)value;
    uint32_t bits = float_encode(TYPE_F32, nearest);
    if (nearest != value && !(bits & 1))
        bits += fabsl(nearest) > fabsl(value) ? UINT32_MAX : 1;
    return float_decode(TYPE_F32, bits);
}

static uint64_t encode_nearest(const PtxType *type, long double value) {
    if (type->bits < 64)
        return float_encode(type->format, type->bits == 32 ? (float)value : round_to_odd(value));
    double nearest = (double)value;
    uint64_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    return bits;
}

static uint64_t encode_tf32(long double value, Rounding rounding) {
    uint32_t bits = float_encode(TYPE_F32, (float)value), half = 1U << (TF32_DROPPED_BITS - 1);
    if (rounding != ROUND_ZERO)
        bits += rounding == ROUND_AWAY ? half : half - 1 + (bits >> TF32_DROPPED_BITS & 1);
    return bits >> TF32_DROPPED_BITS << TF32_DROPPED_BITS;
}

uint64_t real_encode(const PtxType *type, long double value, Rounding rounding) {
    if (isnan(value))
        return sign_bit(type) - 1;
    if (type->tf32)
        return encode_tf32(value, rounding);
    uint64_t bits = encode_nearest(type, value);
    if (rounding == ROUND_NEAREST)
        return bits;
    long double excess = fabsl(real_decode(type, bits)) - fabsl(value);
    bool outward = rounding == (signbit(value) ? ROUND_DOWN : ROUND_UP);
    return outward ? bits + (excess < 0) : bits - (excess > 0);
}

uint64_t real_flush(const PtxType *type, uint64_t bits) {
    int fraction_bits = type->format == TYPE_F16 ? 10 : 7;
    if (type->bits >= 32)
        fraction_bits = type->bits == 64 ? 52 : 23;
    uint64_t smallest_normal = 1ULL << fraction_bits;
    uint64_t magnitude = bits & (sign_bit(type) - 1);
    return magnitude < smallest_normal ? bits & sign_bit(type) : bits;
}

uint64_t real_result(const PtxInstruction *in, long double value) {
    if (in->modifiers & MOD_SAT)
        value = value > 0 ? fmin(value, 1) : 0;
    if (in->modifiers & MOD_RELU && value <= 0)
        value = 0;
    uint64_t bits = real_encode(in->type, value, in->rounding);
    if (in->modifiers & MOD_SATFINITE && isinf(real_decode(in->type, bits)))
        bits -= in->type->tf32 ? 1 << TF32_DROPPED_BITS : 1;
    return bits;
}
