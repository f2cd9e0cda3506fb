// The reference's operations on whole tiles.
#ifndef TWILL_RUNTIME_TILE_MATH_H
#define TWILL_RUNTIME_TILE_MATH_H

#include "runtime/noise.h"

#include <stddef.h>

// Row-major. A scalar is 1 x 1.
typedef struct Tile {
    Type type;
    int rows, cols;
    Element *at;
} Tile;

// An element of the tile broadcast to any shape.
static inline Element tile_element(const Tile *tile, int row, int col) {
    return tile->at[(tile->rows > 1 ? row * tile->cols : 0) + (tile->cols > 1 ? col : 0)];
}

static inline size_t tile_bytes(const Tile *tile) {
    return (size_t)tile->rows * (size_t)tile->cols * sizeof(Element);
}

// Each fills `out`, which has the result's shape and type. `noise` is NULL for the reference itself.
void tile_broadcast(Tile *out, const Tile *from);
void tile_apply(Tile *out, Function function, const Tile *const *operands, const Noise *noise);
void tile_reduce(Tile *out, Function function, const Tile *from, bool along_rows, const Noise *noise);
void tile_scan(Tile *out, const Tile *from, const Noise *noise);
void tile_pick(Tile *out, const Tile *from, const Tile *rows, const Tile *cols);
void tile_transpose(Tile *out, const Tile *from);

// Copies the part of `from` that falls inside `out`, when its first element is put at (top, left).
void tile_paste(Tile *out, const Tile *from, int top, int left);

// `c` may be NULL. `scratch` holds tile_mma_scratch floats.
void tile_mma(Tile *out, const Tile *a, const Tile *b, const Tile *c, float *scratch, const Noise *noise);
size_t tile_mma_scratch(const Tile *b);

#endif
