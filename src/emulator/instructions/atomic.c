// Atomic updates and reductions of memory (PTX ISA 9.7.13.5 and 9.7.13.6).
#include "emulator/instructions/instructions.h"

#include <math.h>
#include <string.h>

static uint64_t reduce_real(Reduction reduction, const PtxType *type, uint64_t old, uint64_t value) {
    uint64_t result = 0;
    for (int shift = 0; shift < type->bits << type->pair; shift += type->bits) {
        double a = real_decode(type, old >> shift), b = real_decode(type, value >> shift);
        double reduced = a + b;
        if (reduction != REDUCE_ADD)
            reduced = reduction == REDUCE_MIN ? fmin(a, b) : fmax(a, b);
        result |= real_encode(type, reduced, ROUND_NEAREST) << shift;
    }
    return result;
}

uint64_t reduce_value(Reduction reduction, const PtxType *type, uint64_t old, uint64_t value) {
    if (type->class == PTX_FLOAT && reduction <= REDUCE_MAX)
        return reduce_real(reduction, type, old, value);
    old = extend_integer(type, old);
    value = extend_integer(type, value);
    bool less = type->class == PTX_SIGNED ? (int64_t)old < (int64_t)value : old < value;
    const uint64_t results[] = {
        [REDUCE_ADD] = old + value,        [REDUCE_MIN] = less ? old : value,
        [REDUCE_MAX] = less ? value : old, [REDUCE_AND] = old & value,
        [REDUCE_OR] = old | value,         [REDUCE_XOR] = old ^ value,
        [REDUCE_INC] = less ? old + 1 : 0, [REDUCE_DEC] = old == 0 || old > value ? value : old - 1,
        [REDUCE_EXCHANGE] = value,         [REDUCE_COMPARE] = value};
    return results[reduction];
}

void execute_atomic(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    const PtxOperand *address = &in->operands[in->outputs], *values = address + 1;
    uint32_t size = (in->type->bits << in->type->pair) / 8, total = size * in->width;
    EACH_LANE (lane, lanes) {
        Located place = locate(warp, in->space, lane_address(warp, address, lane), total, total);
        unsigned char bytes[16];
        located_read(warp, LANE_BIT(lane), place, bytes, total);
        for (int i = 0; i < in->width; i++) {
            uint64_t old = 0, value = lane_read(warp, &values[i], lane);
            memcpy(&old, bytes + i * size, size);
            if (in->mode == REDUCE_COMPARE)
                value = old == low_bits(value, in->type->bits) ? lane_read(warp, &values[1], lane) : old;
            value = reduce_value(in->mode, in->type, old, value);
            memcpy(bytes + i * size, &value, size);
            if (in->outputs)
                lane_write(warp, &in->operands[i], lane, old);
        }
        located_write(warp, LANE_BIT(lane), place, bytes, total);
    }
}

void decode_atomic(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    decode_address_space(decoder);
    decoder_order(decoder, MOD_STRONG);
    decoder_cache_hints(decoder);
    decoder_take(decoder, "noftz");
    in->mode = decoder_require(decoder, REDUCTION_NAMES);
    in->width = 1 << (1 + decoder_choose(decoder, "v2 v4 v8"));
    in->type = decoder_type(decoder);
    decoder_expect_count(decoder, in->outputs ? 2 : 1, in->width);
    if (in->outputs)
        decoder_expect_count(decoder, 0, in->width);
    int bits = (in->type->bits << in->type->pair) * in->width;
    if (in->type->bits < 16 || bits > 128 || (in->mode == REDUCE_COMPARE && decoder->argument_count < 4))
        decoder_fail(decoder, "its type or its operands do not suit it");
}
