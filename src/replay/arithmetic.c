// What each instruction computes in one lane.
#include "replay/state.h"

#include "base/number.h"

#include <math.h>

static bool has(const Lane *lane, SassModifier modifier) {
    return sass_has(lane->instruction, modifier);
}

static int64_t signed_word(uint64_t value) {
    return (int32_t)(uint32_t)value;
}

// An operand of 32 bits, as the instruction's type takes it.
static int64_t integer_of(const Lane *lane, uint64_t value) {
    return has(lane, MOD_U32) ? (int64_t)(uint32_t)value : signed_word(value);
}

static float float_of(uint64_t bits) {
    return float_decode(TYPE_F32, (uint32_t)bits);
}

static uint64_t bits_of(float value) {
    return float_encode(TYPE_F32, value);
}

static uint64_t sum_of_inputs(const Lane *lane, int first) {
    uint64_t sum = 0;
    for (int i = first; i < lane->count; i++)
        sum += lane->in[i];
    return sum;
}

// Three operands can carry twice.
static void set_sum(Lane *lane, uint64_t sum) {
    lane->result = sum;
    lane->predicates[0] = sum >> 32 >= 1;
    lane->predicates[1] = sum >> 32 >= 2;
}

void compute_move(Lane *lane) {
    lane->result = lane->in[0];
}

// With .X, the carries are among the inputs.
void compute_add(Lane *lane) {
    set_sum(lane, sum_of_inputs(lane, 0));
}

void compute_multiply_add(Lane *lane) {
    uint64_t product = (uint64_t)integer_of(lane, lane->in[0]) * (uint64_t)integer_of(lane, lane->in[1]);
    uint64_t addend = sum_of_inputs(lane, 2);
    if (!has(lane, MOD_WIDE) && !has(lane, MOD_HI)) {
        set_sum(lane, (uint32_t)product + addend);
        return;
    }
    uint64_t sum = product + addend;
    lane->predicates[0] = sum < product;
    lane->result = has(lane, MOD_HI) ? sum >> 32 : sum;
}

// LEA is (a << shift) + b. With .HI, the upper word of the shifted pair is added, and a's upper word is an
// operand or, with .SX32, its sign.
void compute_scaled_add(Lane *lane) {
    bool has_upper = has(lane, MOD_HI) && !has(lane, MOD_SX32);
    int shift_index = has_upper ? 3 : 2;
    uint64_t shifted = (uint64_t)signed_word(lane->in[0]);
    if (has_upper)
        shifted = lane->in[2] << 32 | (uint32_t)lane->in[0];
    shifted <<= lane->in[shift_index] & 31;
    if (has(lane, MOD_HI))
        shifted >>= 32;
    set_sum(lane, (uint32_t)shifted + lane->in[1] + sum_of_inputs(lane, shift_index + 1));
}

uint32_t look_up_bits(uint64_t table, const uint64_t *in) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++) {
        uint64_t matches = UINT64_MAX;
        for (int i = 0; i < 3; i++)
            matches &= row >> (2 - i) & 1 ? in[i] : ~in[i];
        result |= table >> row & 1 ? matches : 0;
    }
    return (uint32_t)result;
}

void compute_logic(Lane *lane) {
    lane->result = look_up_bits(lane->in[3], lane->in);
    lane->predicates[0] = lane->result || lane->in[4];
}

void compute_predicate_logic(Lane *lane) {
    lane->predicates[0] = look_up_bits(lane->in[3], lane->in) & 1;
    lane->predicates[1] = look_up_bits(lane->in[4], lane->in) & 1;
}

// A funnel shift of the pair (in[2], in[0]) by in[1].
void compute_shift(Lane *lane) {
    uint64_t most = sass_is_64_bits(lane->instruction) ? 64 : 32;
    uint64_t count =
        has(lane, MOD_W) ? lane->in[1] % most : (uint64_t)min_of((uint32_t)lane->in[1], (int64_t)most);
    unsigned __int128 pair = lane->in[2] << 32 | (uint32_t)lane->in[0];
    if ((has(lane, MOD_S32) || has(lane, MOD_S64)) && signed_word(lane->in[2]) < 0)
        pair |= (unsigned __int128)UINT64_MAX << 64;
    pair = has(lane, MOD_L) ? pair << count : pair >> count;
    lane->result = (uint32_t)(has(lane, MOD_HI) ? pair >> 32 : pair);
}

void compute_permute(Lane *lane) {
    uint64_t bytes = lane->in[2] << 32 | (uint32_t)lane->in[0];
    lane->result = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t selector = lane->in[1] >> 4 * i;
        uint64_t byte = bytes >> 8 * (selector & 7) & UINT8_MAX;
        if (selector & 8)
            byte = byte >> 7 ? UINT8_MAX : 0;
        lane->result |= byte << 8 * i;
    }
}

void compute_select(Lane *lane) {
    lane->result = lane->in[2] ? lane->in[0] : lane->in[1];
}

void compute_magnitude(Lane *lane) {
    int64_t value = signed_word(lane->in[0]);
    lane->result = (uint64_t)(value < 0 ? -value : value);
}

void compute_extend(Lane *lane) {
    uint64_t top = UINT64_C(1) << min_of((uint32_t)lane->in[1], 32);
    lane->result = lane->in[0] & (top - 1);
    if (!has(lane, MOD_U32) && lane->result & top / 2)
        lane->result -= top;
}

void compute_bit_mask(Lane *lane) {
    lane->result = ((UINT64_C(1) << min_of((uint32_t)lane->in[1], 32)) - 1)
                   << min_of((uint32_t)lane->in[0], 32);
}

// The last input chooses the minimum.
static void set_extremum(Lane *lane, uint64_t first, int next) {
    bool least = lane->in[lane->count - 1];
    int64_t best = integer_of(lane, first);
    for (int i = next; i < lane->count - 1; i++) {
        int64_t other = integer_of(lane, lane->in[i]);
        best = least ? min_of(best, other) : max_of(best, other);
    }
    lane->result = (uint64_t)best;
}

void compute_extremum(Lane *lane) {
    set_extremum(lane, lane->in[0], 1);
}

void compute_add_extremum(Lane *lane) {
    set_extremum(lane, lane->in[0] + lane->in[1], 2);
}

void compute_leading_one(Lane *lane) {
    uint32_t value = (uint32_t)lane->in[0];
    if (!has(lane, MOD_U32) && signed_word(value) < 0)
        value = ~value;
    lane->result = UINT32_MAX;
    if (value)
        lane->result = (uint64_t)(has(lane, MOD_SH) ? __builtin_clz(value) : 31 - __builtin_clz(value));
}

void compute_population(Lane *lane) {
    lane->result = (uint64_t)__builtin_popcount((uint32_t)lane->in[0]);
}

void compute_reverse(Lane *lane) {
    lane->result = 0;
    EACH_LANE (bit, (uint32_t)lane->in[0])
        lane->result |= 1U << (31 - bit);
}

// Whether the instruction's relation holds of operands in that order: -1, 0 or 1.
static bool relation_holds(const Lane *lane, int order) {
    bool unequal = has(lane, MOD_NE) || has(lane, MOD_NEU);
    bool at_most = has(lane, MOD_LE) || has(lane, MOD_LEU);
    bool at_least = has(lane, MOD_GE) || has(lane, MOD_GEU);
    if (order < 0)
        return unequal || at_most || has(lane, MOD_LT) || has(lane, MOD_LTU);
    if (order > 0)
        return unequal || at_least || has(lane, MOD_GT) || has(lane, MOD_GTU);
    return at_most || at_least || has(lane, MOD_EQ) || has(lane, MOD_EQU);
}

// The second predicate takes the opposite answer. Each is combined with the third input.
static void set_predicates(Lane *lane, bool answer) {
    bool other = lane->in[2];
    for (int i = 0; i < 2; i++) {
        bool own = answer != (i == 1);
        lane->predicates[i] = own && other;
        if (has(lane, MOD_OR))
            lane->predicates[i] = own || other;
        if (has(lane, MOD_XOR))
            lane->predicates[i] = own != other;
    }
}

// With .EX these are the upper words, and where they are equal the lower words' answer stands.
void compute_compare(Lane *lane) {
    __int128 sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = integer_of(lane, lane->in[i]);
        if (has(lane, MOD_S64))
            sides[i] = (int64_t)lane->in[i];
        if (has(lane, MOD_U64))
            sides[i] = lane->in[i];
    }
    int order = (sides[0] > sides[1]) - (sides[0] < sides[1]);
    set_predicates(lane, has(lane, MOD_EX) && !order ? lane->in[3] : relation_holds(lane, order));
}

void compute_compare_floats(Lane *lane) {
    float a = float_of(lane->in[0]);
    float b = float_of(lane->in[1]);
    bool takes_nan = has(lane, MOD_EQU) || has(lane, MOD_NEU) || has(lane, MOD_LTU) || has(lane, MOD_LEU) ||
                     has(lane, MOD_GTU) || has(lane, MOD_GEU);
    set_predicates(lane, isunordered(a, b) ? takes_nan : relation_holds(lane, (a > b) - (a < b)));
}

void compute_float_add(Lane *lane) {
    lane->result = bits_of(float_of(lane->in[0]) + float_of(lane->in[1]));
}

// An FMUL's missing addend is 0.
void compute_float_multiply(Lane *lane) {
    lane->result = bits_of(fmaf(float_of(lane->in[0]), float_of(lane->in[1]), float_of(lane->in[2])));
}

void compute_float_extremum(Lane *lane) {
    lane->result = bits_of((lane->in[2] ? fminf : fmaxf)(float_of(lane->in[0]), float_of(lane->in[1])));
}

void compute_special(Lane *lane) {
    float value = float_of(lane->in[0]);
    if (has(lane, MOD_RCP))
        lane->result = bits_of(1 / value);
    else if (has(lane, MOD_EX2))
        lane->result = bits_of(exp2f(value));
    else
        lane->unknown = true;
}

void compute_to_float(Lane *lane) {
    long double exact = (long double)integer_of(lane, lane->in[0]);
    if (sass_is_64_bits(lane->instruction))
        exact = has(lane, MOD_U64) ? (long double)lane->in[0] : (long double)(int64_t)lane->in[0];
    float rounded = (float)exact;
    lane->result = bits_of(has(lane, MOD_RP) && rounded < exact ? nextafterf(rounded, INFINITY) : rounded);
}

// It truncates and saturates.
void compute_to_integer(Lane *lane) {
    bool is_unsigned = has(lane, MOD_U32) || has(lane, MOD_U64);
    long double top = ldexpl(1, (sass_is_64_bits(lane->instruction) ? 64 : 32) - !is_unsigned);
    long double value = float_of(lane->in[0]);
    value = isnan(value) ? 0 : fminl(fmaxl(value, is_unsigned ? 0 : -top), top - 1);
    lane->result = is_unsigned ? (uint64_t)value : (uint64_t)(int64_t)value;
}
