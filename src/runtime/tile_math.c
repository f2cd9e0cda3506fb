#include "runtime/tile_math.h"

#include "base/integer.h"

#include <math.h>
#include <string.h>

// A product is made in blocks whose sums fit the host's vector registers.
enum { LANES = 4, BLOCK_ROWS = 4, BLOCK_COLS = 2 * LANES };
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));

void tile_broadcast(Tile *out, const Tile *from) {
    for (int row = 0; row < out->rows; row++)
        for (int col = 0; col < out->cols; col++)
            out->at[row * out->cols + col] = tile_element(from, row, col);
}

void tile_apply(Tile *out, Function function, const Tile *const *operands, const Noise *noise) {
    int arity = function_arity(function);
    const Tile *a = operands[0], *b = operands[arity > 1], *c = operands[arity - 1];
    bool noisy = noise && function_is_inexact(function, out->type);
    Element *result = out->at;
    for (int row = 0; row < out->rows; row++)
        for (int col = 0; col < out->cols; col++, result++) {
            Element x[3] = {tile_element(a, row, col), tile_element(b, row, col), tile_element(c, row, col)};
            *result = function_apply(function, out->type, c->type, x);
            if (noisy)
                result->f = noise_in_function(*noise, function, x, result->f);
        }
}

// Whole numbers sum exactly in any order while their magnitudes stay below 2^24.
static float sum_floats(const Element *first, int count, int step, const Noise *noise) {
    double sum = 0, magnitudes = 0;
    bool whole = true;
    for (int i = 0; i < count; i++) {
        float term = first[i * step].f;
        sum += term;
        magnitudes += fabsf(term);
        whole = whole && term == floorf(term);
    }
    bool exact = whole && magnitudes < 0x1p24;
    return noise && !exact ? noise_in_sum(*noise, count, (float)magnitudes, (float)sum) : (float)sum;
}

void tile_reduce(Tile *out, Function function, const Tile *from, bool along_rows, const Noise *noise) {
    int count = along_rows ? from->cols : from->rows, step = along_rows ? 1 : from->cols;
    for (int i = 0; i < out->rows * out->cols; i++) {
        const Element *first = from->at + (along_rows ? i * from->cols : i);
        if (function == FN_ADD && out->type == TYPE_F32) {
            out->at[i].f = sum_floats(first, count, step, noise);
            continue;
        }
        out->at[i] = *first;
        for (int k = 1; k < count; k++)
            out->at[i] =
                function_apply(function, out->type, out->type, (Element[]){out->at[i], first[k * step]});
    }
}

void tile_scan(Tile *out, const Tile *from, const Noise *noise) {
    for (int row = 0; row < out->rows; row++) {
        const Element *first = from->at + row * from->cols;
        uint32_t sum = 0;
        for (int col = 0; col < out->cols; col++) {
            sum += (uint32_t)first[col].i;
            if (out->type == TYPE_F32)
                out->at[row * out->cols + col].f = sum_floats(first, col + 1, 1, noise);
            else
                out->at[row * out->cols + col].i = (int32_t)sum;
        }
    }
}

void tile_pick(Tile *out, const Tile *from, const Tile *rows, const Tile *cols) {
    for (int row = 0; row < out->rows; row++)
        for (int col = 0; col < out->cols; col++)
            out->at[row * out->cols + col] =
                tile_element(from, tile_element(rows, row, col).i, tile_element(cols, row, col).i);
}

void tile_transpose(Tile *out, const Tile *from) {
    for (int row = 0; row < out->rows; row++)
        for (int col = 0; col < out->cols; col++)
            out->at[row * out->cols + col] = from->at[col * from->cols + row];
}

void tile_paste(Tile *out, const Tile *from, int top, int left) {
    int64_t first = max_of(left, 0), width = min_of(left + from->cols, out->cols) - first;
    for (int64_t row = max_of(top, 0); row < min_of(top + from->rows, out->rows); row++)
        memcpy(out->at + row * out->cols + first, from->at + (row - top) * from->cols + first - left,
               (size_t)width * sizeof(Element));
}

// `panel` holds BLOCK_COLS columns of b, from `left`.
static void multiply_block(Tile *out, const Tile *a, const float *panel, int top, int left) {
    Lanes sums[BLOCK_ROWS][2] = {0};
    const Element *rows[BLOCK_ROWS];
    for (int i = 0; i < BLOCK_ROWS; i++)
        rows[i] = a->at + min_of(top + i, a->rows - 1) * a->cols;
    for (int k = 0; k < a->cols; k++) {
        Lanes low, high;
        memcpy(&low, panel + k * BLOCK_COLS, sizeof low);
        memcpy(&high, panel + k * BLOCK_COLS + LANES, sizeof high);
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK_ROWS; i++) {
            sums[i][0] += rows[i][k].f * low;
            sums[i][1] += rows[i][k].f * high;
        }
    }
    Element block[BLOCK_ROWS * BLOCK_COLS];
    memcpy(block, sums, sizeof block);
    tile_paste(out, &(Tile){TYPE_F32, BLOCK_ROWS, BLOCK_COLS, block}, top, left);
}

static float length_of(const Element *first, int count, int step) {
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += (double)first[i * step].f * first[i * step].f;
    return (float)sqrt(squares);
}

size_t tile_mma_scratch(const Tile *b) {
    return (size_t)max_of(b->rows * BLOCK_COLS, b->cols);
}

// The sums are exact, and wrap around.
static void multiply_integers(Tile *out, const Tile *a, const Tile *b, const Tile *c) {
    for (int row = 0; row < out->rows; row++) {
        Element *sums = out->at + row * out->cols;
        for (int col = 0; col < out->cols; col++)
            sums[col].i = c ? tile_element(c, row, col).i : 0;
        for (int k = 0; k < a->cols; k++)
            for (int col = 0; col < out->cols; col++)
                sums[col].i = (int32_t)((uint32_t)sums[col].i +
                                        (uint32_t)(a->at[row * a->cols + k].i * b->at[k * b->cols + col].i));
    }
}

void tile_mma(Tile *out, const Tile *a, const Tile *b, const Tile *c, float *scratch, const Noise *noise) {
    if (out->type == TYPE_I32) {
        multiply_integers(out, a, b, c);
        return;
    }
    for (int left = 0; left < b->cols; left += BLOCK_COLS) {
        for (int k = 0; k < b->rows; k++)
            for (int i = 0; i < BLOCK_COLS; i++)
                scratch[k * BLOCK_COLS + i] = left + i < b->cols ? b->at[k * b->cols + left + i].f : 0;
        for (int top = 0; top < a->rows; top += BLOCK_ROWS)
            multiply_block(out, a, scratch, top, left);
    }
    Accumulation sum = accumulation_of(a->type, a->cols);
    for (int col = 0; noise && col < b->cols; col++)
        scratch[col] = length_of(b->at + col, b->rows, b->cols);
    for (int row = 0; row < out->rows; row++) {
        float length = noise ? length_of(a->at + row * a->cols, a->cols, 1) : 0;
        for (int col = 0; col < out->cols; col++) {
            float start = c ? tile_element(c, row, col).f : 0, *result = &out->at[row * out->cols + col].f;
            *result += start;
            if (noise)
                *result = noise_in_mma(*noise, &sum, length * scratch[col], start, *result);
        }
    }
}
