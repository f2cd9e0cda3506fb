// Where a tcgen05.mma has its rows in tensor memory, and its arithmetic (PTX ISA 9.7.16.10.5).
#include "emulator/instructions/tcgen05.h"
#include "emulator/instructions/truncation.h"
#include "emulator/run/vectorise.h"

#include "base/integer.h"

#include <string.h>

typedef float Band __attribute__((vector_size(BAND_LANES * sizeof(float))));

// With 128 rows a block, each has a lane. With 64, a single block uses half of each warp's lanes, and the
// blocks of a pair put the second half of the columns in the second half of their lanes.
BandShare tensor_band_share(const TensorMma *mma, int band) {
    if (mma->m / mma->blocks == TENSOR_LANES)
        return (BandShare){band * BAND_LANES, 0, mma->n};
    if (mma->blocks == 1)
        return (BandShare){band / 2 * BAND_LANES, 0, band % 2 == mma->half ? mma->n : 0};
    return (BandShare){band % (TENSOR_BANDS / 2) * BAND_LANES, band / (TENSOR_BANDS / 2) * mma->n / 2,
                       mma->n / 2};
}

VECTORISED static void multiply_band(const Band *a, OperandRow *b, int depth, int columns,
                                     Band *restrict product) {
    enum { TOGETHER = 4 };
    for (int first = 0; first < columns; first += TOGETHER) {
        Band sums[TOGETHER] = {{0}};
        for (int k = 0; k < depth; k++) {
#pragma GCC unroll 4
            for (int i = 0; i < TOGETHER; i++)
                sums[i] += a[k] * b[first + i][k];
        }
#pragma GCC unroll 4
        for (int i = 0; i < TOGETHER; i++)
            product[first + i] = sums[i];
    }
}

VECTORISED static void add_singles(uint32_t *restrict words, const Band *product, int columns,
                                   const TensorMma *mma) {
    for (int column = 0; column < columns; column++, words += TENSOR_LANES) {
        Band sum = {0};
        if (mma->accumulate)
            memcpy(&sum, words, sizeof sum);
        sum = sum * mma->scale + product[column];
        memcpy(words, &sum, sizeof sum);
    }
}

static uint32_t add_element(const TensorMma *mma, uint32_t old, float product) {
    const PtxType *type = mma->d_type;
    if (type->class == PTX_FLOAT)
        return float_encode(type->format,
                            float_decode(type->format, (uint32_t)low_bits(old, type->bits)) * mma->scale +
                                product);
    int64_t sum = (int32_t)old + (int64_t)product;
    return (uint32_t)(mma->saturate ? max_of(INT32_MIN, min_of(sum, INT32_MAX)) : sum);
}

static void accumulate(const TensorMma *mma, uint32_t *words, const Band *product, int columns,
                       Lanes disabled) {
    if (!disabled && mma->d_type->class == PTX_FLOAT && mma->d_type->bits == 32) {
        add_singles(words, product, columns, mma);
        return;
    }
    for (int column = 0; column < columns; column++, words += TENSOR_LANES)
        EACH_LANE (lane, ~disabled & 0xFFFF)
            words[lane] = add_element(mma, mma->accumulate ? words[lane] : 0, product[column][lane]);
}

static void accumulate_truncating(const TensorMma *mma, uint32_t *words, const Band *a, OperandRow *b,
                                  int columns, Lanes disabled) {
    Truncation truncation = truncation_of(mma->a.type, mma->b.type, KEPT_BITS);
    EACH_LANE (lane, ~disabled & 0xFFFF) {
        OperandRow row;
        for (int k = 0; k < truncation.depth; k++)
            row[k] = a[k][lane];
        for (int column = 0; column < columns; column++) {
            uint32_t *word = &words[column * TENSOR_LANES + lane];
            float start = mma->accumulate ? float_decode(TYPE_F32, *word) * mma->scale : 0;
            *word = float_encode(TYPE_F32, truncated_sum(&truncation, start, row, b[column]));
        }
    }
}

// A in tensor memory has each row in the lane of the result's row, packed along the columns.
static void read_band(Block *block, const TensorMma *mma, int band, OperandRow *rows) {
    int per_word = 32 / mma->a.type->bits;
    for (int lane = 0; lane < BAND_LANES; lane++)
        for (int column = 0; column < TENSOR_A_COLUMNS; column++)
            operand_decode(block->warps->launch, mma->a.type,
                           block->tensor->words[mma->a_column + column][band * BAND_LANES + lane],
                           &rows[lane][column * per_word]);
}

static void multiply_block(Block *block, const TensorMma *mma, OperandRow *columns,
                           const uint32_t *disabled) {
    int depth = mma_depth(mma->a.type);
    bool truncating = block->warps->launch->options->truncating && !mma->scale_count &&
                      mma->d_type->class == PTX_FLOAT && mma->d_type->bits == 32;
    OperandRow rows[TENSOR_LANES];
    Band a[MMA_MAX_K], product[MMA_MAX_N];
    if (!mma->a_in_tensor_memory)
        operand_read(block, mma->a, rows);
    if (mma->scale_count)
        apply_scales(block, mma, 0, rows);
    for (int band = 0; band < TENSOR_BANDS; band++) {
        BandShare share = tensor_band_share(mma, band);
        if (!share.columns)
            continue;
        if (mma->a_in_tensor_memory)
            read_band(block, mma, band, &rows[share.row]);
        for (int lane = 0; lane < BAND_LANES; lane++)
            for (int k = 0; k < depth; k++)
                a[k][lane] = mma->negate ? -rows[share.row + lane][k] : rows[share.row + lane][k];
        uint32_t *words = &block->tensor->words[mma->d_column][band * BAND_LANES];
        Lanes skipped = disabled[band / 2] >> band % 2 * BAND_LANES & 0xFFFF;
        if (truncating) {
            accumulate_truncating(mma, words, a, &columns[share.first_column], share.columns, skipped);
            continue;
        }
        multiply_band(a, &columns[share.first_column], depth, share.columns, product);
        accumulate(mma, words, product, share.columns, skipped);
    }
}

// Each block of a pair has its own rows of A, and half of B's columns for both.
void tensor_multiply(Block *first, const TensorMma *mma) {
    OperandRow columns[MMA_MAX_N];
    for (int i = 0; i < mma->blocks; i++)
        operand_read(&first[i], mma->b, &columns[i * mma->b.rows]);
    if (mma->scale_count)
        apply_scales(first, mma, 1, columns);
    for (int i = 0; i < mma->blocks; i++)
        multiply_block(&first[i], mma, columns, &mma->disabled[i * TENSOR_LANES / 32]);
}
