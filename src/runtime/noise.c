#include "runtime/noise.h"

#include <float.h>
#include <math.h>

// Each is at least twice the greatest error, so that a perturbed run is likely to cross any threshold that
// a correct kernel can. Errors of f32 are so far below those of any fault that they get more room still.
static const float ROUNDING = 0x1p-21F;      // one f32 operation errs by 2^-24
static const float APPROXIMATION = 0x1p-20F; // lg2, rcp, rsqrt and sqrt by about 2^-22
static const float EXPONENTIAL = 0x1p-17F;   // the polynomial that may stand for ex2 by 2^-18
static const float TANH = 0x1p-10F;          // tanh.approx by 2^-11

static float uniform(Noise noise) {
    return (float)(int32_t)(random_next(noise.random) >> 32) * 0x1p-31F;
}

static float perturb(Noise noise, float result, float size) {
    float perturbed = result + size * (noise.bias + uniform(noise));
    return isfinite(perturbed) ? perturbed : result;
}

bool function_is_inexact(Function function, Type type) {
    return type == TYPE_F32 && function_has(function, ROUNDS);
}

// A sum or product that needs no rounding is the same fused or not, so whole numbers stay whole. In another
// order, only a sum of those is sure to need none.
static float allowed_error(Noise noise, Function function, const Element *x, float result) {
    float size = fabsf(result), first = fabsf(x[0].f), second = fabsf(x[1].f);
    switch (function) {
    case FN_ADD:
    case FN_SUB: {
        float addend = function == FN_ADD ? x[1].f : -x[1].f;
        bool exact = result - x[0].f == addend && result - addend == x[0].f;
        exact &= !noise.accumulates || result == floorf(result);
        return exact ? 0 : ROUNDING * (first + second);
    }
    case FN_MUL:
        return (double)x[0].f * x[1].f == result ? 0 : ROUNDING * size;
    case FN_FMA:
        return ROUNDING * (first * second + fabsf(x[2].f));
    case FN_EXP:     // exp2 of a rounded product
    case FN_SIGMOID: // the reciprocal of 1 plus that
        return size * (EXPONENTIAL + APPROXIMATION * first);
    case FN_EXP2:
        return EXPONENTIAL * size;
    case FN_LOG:
    case FN_LOG2:
    case FN_ERF: // their error is absolute near their zero
        return APPROXIMATION * (size + 1);
    case FN_COS:
    case FN_SIN: // absolute too, and whole turns come off a huge operand less exactly
        return APPROXIMATION * (2 + first * 0x1p-22F);
    case FN_TANH:
        return TANH * size + ROUNDING;
    default:
        return APPROXIMATION * size;
    }
}

float noise_in_function(Noise noise, Function function, const Element *operands, float result) {
    if (fabsf(result) < FLT_MIN && noise.bias < 0) // denormal results may be flushed
        return copysignf(0, result);
    return perturb(noise, result, allowed_error(noise, function, operands, result));
}

float noise_in_sum(Noise noise, int terms, float magnitudes, float sum) {
    return perturb(noise, sum, ROUNDING * sqrtf((float)terms) * magnitudes);
}

// Rounding to nearest has no bias. A zero is taken to be exact.
float noise_in_rounding(Noise noise, Type type, float rounded) {
    if (rounded == 0 || !isfinite(rounded))
        return rounded;
    return rounded + float_ulp(type, rounded) / 2 * uniform(noise);
}

// In another order the partial sums differ, and each is rounded to the tensor's type.
float noise_in_atomic_sum(Noise noise, Type type, float old, float addend) {
    float sum = old + addend, magnitudes = fabsf(old) + fabsf(addend);
    if (old == 0 || addend == 0 || !isfinite(sum))
        return sum;
    return type == TYPE_F32 ? perturb(noise, sum, ROUNDING * magnitudes)
                            : sum + float_ulp(type, magnitudes) * uniform(noise);
}

Accumulation accumulation_of(Type type, int depth) {
    bool fp8 = type_bits(type) == 8;
    float terms = 256.0F / (float)type_bits(type), steps = ceilf((float)depth / terms);
    return (Accumulation){terms, steps, fp8 ? 0x1p-13F : 0x1p-22F, 8 * sqrtf(steps), 2 / sqrtf((float)depth)};
}

// A tensor core adds 16 products (32 of fp8, 8 of tf32) to the accumulator in one step. It aligns them to the
// greatest and cuts each towards zero, by up to a unit. Cuts of mixed sign add up like a random walk; as far
// as the products agree in sign they add up in full, and so do the cuts of the accumulator.
float noise_in_mma(Noise noise, const Accumulation *sum, float lengths, float start, float result) {
    if (lengths == 0)
        return result;
    float greatest = (fabsf(start) > fabsf(result) ? fabsf(start) : fabsf(result)) + sum->peak * lengths;
    float agreement = (result - start) / lengths;
    float drift = sum->steps * (sum->terms * agreement + copysignf(1, result));
    float perturbed = result + greatest * sum->unit * (sum->walk * uniform(noise) + noise.bias * drift);
    return isfinite(perturbed) ? perturbed : result;
}
