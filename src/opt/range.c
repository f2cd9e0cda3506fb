#include "opt/range.h"

#include "base/integer.h"

enum { SIGN_BIT = 31 };
static const int64_t MODULUS = (int64_t)1 << 32;

// Exact results, before they wrap. It is empty if `low` is above `high`.
typedef struct Interval {
    int64_t low, high;
} Interval;

static const Interval EMPTY = {INT64_MAX, INT64_MIN};
static const Interval EVERY = {INT32_MIN, INT32_MAX};

static Interval join(Interval a, Interval b) {
    return (Interval){min_of(a.low, b.low), max_of(a.high, b.high)};
}

static Range wrapped(Interval exact, int zero_bits) {
    if (exact.high - exact.low >= MODULUS)
        exact = EVERY;
    zero_bits = (int)min_of(zero_bits, SIGN_BIT);
    int64_t step = (int64_t)1 << zero_bits;
    int64_t low = round_up(exact.low, step);
    int64_t high = floor_div(exact.high, step) * step;
    int64_t shift = floor_div(low - INT32_MIN, MODULUS) * MODULUS;
    return (Range){low - shift, high - shift, zero_bits};
}

Range range_between(int64_t low, int64_t high) {
    return wrapped((Interval){low, high}, 0);
}

Range range_of_constant(int32_t value) {
    return (Range){value, value, value ? __builtin_ctz((unsigned)value) : SIGN_BIT};
}

Range range_of_type(Type type) {
    return type_is_float(type) ? wrapped(EVERY, 0) : range_between(type_least(type), type_greatest(type));
}

Range range_signed(Range range) {
    return range.high <= INT32_MAX ? range : wrapped(EVERY, range.zero_bits);
}

bool range_is_natural(Range range) {
    return range.low >= 0 && range.high <= INT32_MAX;
}

bool range_meets(Range range, int32_t low, int32_t high) {
    int64_t step = (int64_t)1 << range.zero_bits;
    for (int64_t shift = 0; shift <= MODULUS; shift += MODULUS)
        if (round_up(max_of(range.low, low + shift), step) <= min_of(range.high, high + shift))
            return true;
    return false;
}

// The least and the greatest result of a function that is monotonic in each operand.
static Interval corners(int64_t (*function)(int64_t, int64_t), Range a, int64_t b_low, int64_t b_high) {
    if (b_low > b_high)
        return EMPTY;
    const int64_t results[] = {function(a.low, b_low), function(a.low, b_high), function(a.high, b_low),
                               function(a.high, b_high)};
    Interval hull = EMPTY;
    for (int i = 0; i < 4; i++)
        hull = join(hull, (Interval){results[i], results[i]});
    return hull;
}

static int64_t times(int64_t a, int64_t b) {
    return a * b;
}

static int64_t shifted(int64_t a, int64_t count) {
    return a >> count;
}

static bool is_small(Range range) {
    return range.low >= INT16_MIN && range.high <= INT16_MAX;
}

// A small factor keeps what is known of a range that wraps, and the product still fits 64 bits.
static Interval product(Range a, Range b) {
    if (!is_small(a) && !is_small(b)) {
        a = range_signed(a);
        b = range_signed(b);
    }
    return corners(times, a, b.low, b.high);
}

static Interval quotient(int64_t (*divide)(int64_t, int64_t), Range a, Range b) {
    Interval by_negative = corners(divide, a, b.low, min_of(b.high, -1));
    Interval by_positive = corners(divide, a, max_of(b.low, 1), b.high);
    Interval by_zero = range_meets(b, 0, 0) ? (Interval){0, 0} : EMPTY;
    return join(by_zero, join(by_negative, by_positive));
}

// It has the divisor's sign.
static Interval modulo(Range a, Range b) {
    Interval result = {min_of(b.low + 1, 0), max_of(b.high - 1, 0)};
    if (a.low >= 0)
        result.high = min_of(result.high, a.high);
    return result;
}

static Interval bit_and(Range a, Range b) {
    if (a.low < 0 && b.low < 0)
        return (Interval){INT32_MIN, max_of(a.high, b.high)};
    int64_t high = INT32_MAX;
    if (a.low >= 0)
        high = a.high;
    if (b.low >= 0)
        high = min_of(high, b.high);
    return (Interval){0, high};
}

// These four give the same low 32 bits whether or not an operand has wrapped yet.
static Interval ring_result(Function function, Range a, Range b) {
    switch (function) {
    case FN_ADD:
        return (Interval){a.low + b.low, a.high + b.high};
    case FN_SUB:
        return (Interval){a.low - b.high, a.high - b.low};
    case FN_MUL:
        return product(a, b);
    default:
        return (Interval){-a.high, -a.low};
    }
}

static Interval signed_result(Function function, Range a, Range b) {
    switch (function) {
    case FN_FLOOR_DIV:
        return quotient(floor_div, a, b);
    case FN_CDIV:
        return quotient(ceil_div, a, b);
    case FN_MOD:
        return modulo(a, b);
    case FN_SHIFT_RIGHT:
        if (b.low < 0 || b.high > SIGN_BIT)
            return corners(shifted, a, 0, SIGN_BIT);
        return corners(shifted, a, b.low, b.high);
    case FN_BIT_AND:
        return bit_and(a, b);
    case FN_ABS:
        return (Interval){max_of(0, max_of(a.low, -a.high)), max_of(a.high, -a.low)};
    case FN_MIN:
        return corners(min_of, a, b.low, b.high);
    case FN_MAX:
        return corners(max_of, a, b.low, b.high);
    case FN_WHERE:
        return join((Interval){a.low, a.high}, (Interval){b.low, b.high});
    default:
        return function_has(function, COMPARES | LOGICAL) ? (Interval){0, 1} : EVERY;
    }
}

static int result_zero_bits(Function function, int a, int b) {
    switch (function) {
    case FN_MUL:
        return a + b;
    case FN_BIT_AND:
        return (int)max_of(a, b);
    case FN_ADD:
    case FN_SUB:
    case FN_MOD:
    case FN_NEGATE:
    case FN_ABS:
    case FN_MIN:
    case FN_MAX:
    case FN_WHERE:
        return (int)min_of(a, b);
    default:
        return 0;
    }
}

Range range_apply(Function function, const Range *operands) {
    Range a = operands[function == FN_WHERE ? 1 : 0];
    Range b = operands[function_arity(function) - 1];
    int zero_bits = result_zero_bits(function, a.zero_bits, b.zero_bits);
    if (function_has(function, WRAPS))
        return wrapped(ring_result(function, a, b), zero_bits);
    return wrapped(signed_result(function, range_signed(a), range_signed(b)), zero_bits);
}

bool range_may_wrap(Function function, const Range *operands) {
    if (!function_has(function, WRAPS))
        return false;
    Range a = range_signed(operands[0]);
    Range b = range_signed(operands[function_arity(function) - 1]);
    Interval exact = ring_result(function, a, b);
    return exact.low < INT32_MIN || exact.high > INT32_MAX;
}
