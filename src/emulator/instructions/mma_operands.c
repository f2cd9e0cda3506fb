// The canonical layouts of shared memory (PTX ISA 9.7.15.5.1.2 and 9.7.16.3.3).
#include "emulator/instructions/mma_operands.h"
#include "emulator/instructions/tensor_map.h"

#include <string.h>

void locate_chunks(SharedOperand operand, uint32_t *chunks) {
    static const uint32_t SPANS[] = {16, 128, 64, 32};
    uint64_t descriptor = operand.descriptor;
    uint32_t start = (descriptor & 0x3FFF) << 4, leading = (descriptor >> 16 & 0x3FFF) << 4;
    uint32_t stride = (descriptor >> 32 & 0x3FFF) << 4, base_offset = descriptor >> 49 & 7;
    uint32_t span = SPANS[descriptor >> 62], across = span / MMA_CHUNK, depth = mma_depth(operand.type);
    bool swizzled = across > 1;
    for (uint32_t i = 0; i < 2 * (uint32_t)operand.rows; i++) {
        uint32_t offset;
        if (operand.transposed) {
            uint32_t run = i / depth, k = i % depth;
            offset = run % across * MMA_CHUNK + run / across * (swizzled ? leading : stride) +
                     k % CORE_ROWS * span + k / CORE_ROWS * (swizzled ? stride : leading);
        } else {
            offset = i / 2 / CORE_ROWS * stride + i / 2 % CORE_ROWS * span +
                     i % 2 * (swizzled ? MMA_CHUNK : leading);
        }
        chunks[i] = swizzle_address(start + offset, span, base_offset);
    }
}

void operand_check(Warp *warp, Block *block, Accessor *accessor, SharedOperand operand) {
    const Launch *launch = warp->launch;
    uint32_t chunks[2 * MMA_MAX_N] = {0};
    locate_chunks(operand, chunks);
    for (int i = 0; i < 2 * operand.rows; i += 1 + operand.first_halves) {
        if (chunks[i] < SHARED_START || chunks[i] + MMA_CHUNK > launch->shared_end)
            warp_fault(warp,
                       "out of bounds: the descriptor %#llx reaches offset %d of dynamic shared memory, "
                       "which has %u",
                       (unsigned long long)operand.descriptor, (int)chunks[i] - (int)launch->dynamic_start,
                       launch->shared_end - launch->dynamic_start);
        shadow_access(block, accessor, chunks[i], MMA_CHUNK);
    }
}

static const float *value_table(Launch *launch, const PtxType *type) {
    float **table = &launch->decoded[type->format];
    if (!*table) {
        *table = NEW(launch->arena, float, 1 << type->bits);
        for (uint32_t bits = 0; bits < 1U << type->bits; bits++)
            (*table)[bits] = float_decode(type->format, bits);
    }
    return *table;
}

// Decodes `size` bytes of elements to every `step`th float of `values`.
static inline void decode_elements(Launch *launch, const PtxType *type, const void *bytes, int size,
                                   float *values, int step) {
    uint16_t halves[MMA_CHUNK / 2];
    uint32_t words[MMA_CHUNK / 4];
    if (type->bits == 16) {
        memcpy(halves, bytes, size);
        const float *table = value_table(launch, type);
        for (int i = 0; i < size / 2; i++)
            values[i * step] = table[halves[i]];
    } else if (type->bits == 4) {
        const float *table = value_table(launch, type);
        for (int i = 0; i < 2 * size; i++)
            values[i * step] = table[((const unsigned char *)bytes)[i / 2] >> i % 2 * 4 & 15];
    } else if (type->bits == 32) {
        memcpy(words, bytes, size);
        for (int i = 0; i < size / 4; i++)
            values[i * step] = float_decode(TYPE_F32, words[i] & ~0x1FFFU);
    } else {
        const float *table = type->class == PTX_FLOAT ? value_table(launch, type) : NULL;
        for (int i = 0; i < size; i++) {
            unsigned char byte = ((const unsigned char *)bytes)[i];
            values[i * step] = table ? table[byte] : (float)(int64_t)extend_integer(type, byte);
        }
    }
}

void operand_decode(Launch *launch, const PtxType *type, uint32_t word, float *values) {
    decode_elements(launch, type, &word, sizeof word, values, 1);
}

void operand_read(const Block *block, SharedOperand operand, OperandRow *values) {
    uint32_t chunks[2 * MMA_MAX_N] = {0};
    locate_chunks(operand, chunks);
    int depth = mma_depth(operand.type), per_chunk = depth / 2;
    for (int i = 0; i < 2 * operand.rows; i++) {
        float *first = operand.transposed ? &values[i / depth * per_chunk][i % depth]
                                          : &values[i / 2][i % 2 * per_chunk];
        decode_elements(block->warps->launch, operand.type, block->shared + chunks[i], MMA_CHUNK, first,
                        operand.transposed ? MMA_MAX_K : 1);
    }
}
