// Moves between registers, and conversions of values and addresses (PTX ISA 9.7.9).
#include "emulator/instructions/instructions.h"

#include <math.h>

static uint64_t move(const PtxInstruction *in, LaneValues *x) {
    (void)in;
    return x->a;
}

static uint64_t select_value(const PtxInstruction *in, LaneValues *x) {
    (void)in;
    return x->c & 1 ? x->a : x->b;
}

static uint64_t pack(const PtxInstruction *in, LaneValues *x) {
    const uint64_t parts[] = {x->a, x->b, x->c, x->d};
    uint64_t result = 0;
    for (int i = 0; i < in->count - 1; i++)
        result |= low_bits(parts[i], in->width) << i * in->width;
    return result;
}

static void execute_unpack(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    EACH_LANE (lane, lanes) {
        uint64_t value = lane_read(warp, &in->operands[in->outputs], lane);
        for (int i = 0; i < in->outputs; i++)
            lane_write(warp, &in->operands[i], lane, low_bits(value >> i * in->width, in->width));
    }
}

// A move between wide registers and their words, all of which are whole rows.
static void execute_move_rows(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    Row words[4];
    int from = in->width / (in->count - in->outputs), to = in->width / in->outputs;
    for (int i = 0; i < in->width; i++)
        words[i] = warp->rows[in->operands[in->outputs + i / from].row + i % from];
    for (int i = 0; i < in->width; i++)
        row_write(warp, in->operands[i / to].row + i % to, &words[i], lanes);
}

// Whether the operands are `words` words on each side.
static bool moves_rows(const Decoder *decoder, int words) {
    for (int side = 0; side < 2; side++) {
        const PtxArgument *argument = &decoder->arguments[side];
        for (int i = argument->first; i < argument->first + argument->count; i++)
            if (words % argument->count || decoder->operands[i].bits * argument->count < 32 * words)
                return false;
    }
    return true;
}

static void decode_wide_move(Decoder *decoder) {
    decoder->in->width = 4;
    decoder->in->undefined = UNDEFINED_MASKED;
    if (!moves_rows(decoder, 4))
        decoder_fail(decoder, "it moves 128 bits");
}

// Each instruction that a warp executes takes a nanosecond, and a cycle.
void execute_clock(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    uint64_t now = warp->launch->steps++ + warp->launch->idle_time;
    EACH_LANE (lane, lanes)
        lane_write(warp, &in->operands[0], lane, in->mode == SPECIAL_CLOCK_HI ? now >> 32 : now);
}

static void decode_move(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    int parts = in->count - 1;
    decode_lanewise(decoder);
    in->width = in->type->bits / parts;
    if ((parts != 1 && parts != 2 && parts != 4) || (in->outputs > 1 && in->outputs != parts))
        decoder_fail(decoder, "it packs or unpacks two or four parts");
    if (decoder->arguments[1].special) {
        in->execute = execute_clock;
        in->mode = decoder->arguments[1].special;
    } else if (in->outputs > 1) {
        in->execute = execute_unpack;
    } else if (parts > 1) {
        in->lane = pack;
        in->undefined = UNDEFINED_MASKED;
    } else if (decoder->operands[0].bits == 32) {
        in->undefined = UNDEFINED_COPIES;
    }
    if (parts == 2 && in->type->bits == 64 && moves_rows(decoder, 2)) {
        in->execute = execute_move_rows;
        in->width = 2;
    }
}

static void decode_select(Decoder *decoder) {
    decode_lanewise(decoder);
    decoder->in->undefined = UNDEFINED_SELECTS;
}

static long double source_value(const PtxInstruction *in, uint64_t bits) {
    const PtxType *type = in->source;
    if (type->class != PTX_FLOAT)
        return type->class == PTX_SIGNED ? (long double)(int64_t)extend_integer(type, bits)
                                         : (long double)extend_integer(type, bits);
    double value =
        real_decode(type, in->modifiers & MOD_FTZ && type->bits == 32 ? real_flush(type, bits) : bits);
    if (!(in->modifiers & MOD_INTEGRAL))
        return value;
    const double rounded[] = {nearbyint(value), trunc(value), floor(value), ceil(value)};
    return rounded[in->mode];
}

static uint64_t clamp_to_integer(const PtxType *type, long double value) {
    uint64_t greatest = low_bits(UINT64_MAX, type->bits - (type->class == PTX_SIGNED));
    int64_t least = type->class == PTX_SIGNED ? (int64_t)~greatest : 0;
    if (value >= (long double)greatest)
        return greatest;
    if (value <= (long double)least)
        return (uint64_t)least;
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t convert_element(const PtxInstruction *in, uint64_t bits) {
    const PtxType *type = in->type;
    if (type->class != PTX_FLOAT && in->source->class != PTX_FLOAT && !(in->modifiers & MOD_SAT))
        return extend_integer(type, extend_integer(in->source, bits));
    long double value = source_value(in, bits);
    if (type->class == PTX_FLOAT) {
        bits = real_result(in, value);
        return in->modifiers & MOD_FTZ && type->bits == 32 ? real_flush(type, bits) : bits;
    }
    if (isnan(value))
        return in->source->bits == 64 || type->bits == 64 ? 1ULL << (type->bits - 1) : 0;
    return clamp_to_integer(type, value);
}

// Of two sources, the first goes to the high half.
static uint64_t convert(const PtxInstruction *in, LaneValues *x) {
    if (!in->type->pair)
        return convert_element(in, x->a);
    uint64_t high = in->source->pair ? x->a >> in->source->bits : x->a, low = in->source->pair ? x->a : x->b;
    return convert_element(in, high) << (in->type->bits == 8 ? 8 : 16) | convert_element(in, low);
}

static void decode_convert(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    decode_lanewise(decoder);
    in->source = decoder_type(decoder);
    decoder_rounding(decoder);
    in->mode = decoder_choose(decoder, "rni rzi rmi rpi");
    in->modifiers |= in->mode >= 0 ? MOD_INTEGRAL : 0;
    if (in->count != (in->type->pair && !in->source->pair ? 3 : 2))
        decoder_fail(decoder, "it has the wrong number of operands");
    if (in->type->pair)
        in->undefined = UNDEFINED_MASKED;
}

static uint64_t window_of(StateSpace space) {
    if (space == SPACE_GLOBAL)
        return 0;
    return space == SPACE_LOCAL ? LOCAL_WINDOW : SHARED_WINDOW;
}

static uint64_t to_generic(const PtxInstruction *in, LaneValues *x) {
    return in->space == SPACE_GLOBAL ? x->a : window_of(in->space) + (uint32_t)x->a;
}

static uint64_t from_generic(const PtxInstruction *in, LaneValues *x) {
    return x->a - window_of(in->space);
}

static uint64_t is_in_space(const PtxInstruction *in, LaneValues *x) {
    return in->space == SPACE_GLOBAL ? x->a < LOCAL_WINDOW : x->a - window_of(in->space) <= UINT32_MAX;
}

static uint64_t map_to_rank(const PtxInstruction *in, LaneValues *x) {
    (void)in;
    return (x->a & ~(0xFFULL << SHARED_RANK_SHIFT)) | (x->b & 0xFF) << SHARED_RANK_SHIFT;
}

static uint64_t rank_of_address(const PtxInstruction *in, LaneValues *x) {
    (void)in;
    return (uint32_t)x->a >> SHARED_RANK_SHIFT;
}

static void decode_address(Decoder *decoder) {
    decode_lanewise(decoder);
    decoder->in->space = decoder_space(decoder);
}

static void decode_space_test(Decoder *decoder) {
    decoder->in->space = decoder_space(decoder);
    decoder->in->undefined = UNDEFINED_SPREADS;
}

// A cache policy is opaque, and a hint.
static uint64_t make_policy(const PtxInstruction *in, LaneValues *x) {
    (void)in, (void)x;
    return 0;
}

static void decode_policy(Decoder *decoder) {
    decode_lanewise(decoder);
    if (decoder->in->count == 1)
        decoder_insert(decoder, 1, ptx_constant(decoder->parser, BASE_NONE, 0));
    decoder_cache_hints(decoder);
    decoder_take(decoder, "L2::evict_unchanged");
}

const Opcode MOVE_OPCODES[] = {
    {"mov.b128", "Dv", decode_wide_move, .execute = execute_move_rows},
    {"mov", "Dv", decode_move, .lane = move},
    {"selp", "dsss", decode_select, .lane = select_value},
    {"cvt", "ds?s", decode_convert, .modifiers = MOD_FTZ | MOD_SAT | MOD_RELU | MOD_SATFINITE,
     .lane = convert},
    {"cvta.to", "ds", decode_address, .lane = from_generic},
    {"cvta", "ds", decode_address, .lane = to_generic},
    {"isspacep", "ds", decode_space_test, execute_lanewise, .lane = is_in_space},
    {"mapa", "dss", decode_address, .lane = map_to_rank},
    {"getctarank", "ds", decode_address, .lane = rank_of_address},
    {"createpolicy.fractional", "d?s", decode_policy, .lane = make_policy},
    {0},
};
