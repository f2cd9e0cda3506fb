// A small kernel file into which tests put their own lines.
#ifndef TWILL_TESTS_SAMPLE_H
#define TWILL_TESTS_SAMPLE_H

#include "support/kernel.h"

// `line` is on line 22, from column 5.
static inline const char *sample_with(const char *line) {
    return arena_printf(&arena,
                        "name: sample\n"
                        "params: {BM: 64, BK: 32}\n"
                        "sizes: {M: 100, K: 96}\n"
                        "scalars: {scale: 0.5}\n"
                        "tensors:\n"
                        "  A: {type: f16, shape: [M, K], tile: [BM, BK]}\n"
                        "  W: {type: u4, shape: [M, 2, K], tile: [BM, 1, BK]}\n"
                        "  ROW: {type: bf16, shape: [M, 2], tile: [BM, 1]}\n"
                        "  START: {type: i32, shape: [M + 1], example: [1, 2]}\n"
                        "  OUT: {type: f16, shape: [M, K], tile: [BM, BK]}\n"
                        "  SUM: {type: f32, shape: [1]}\n"
                        "grid:\n"
                        "  i: cdiv(M, BM)\n"
                        "before:\n"
                        "  top: i * BM\n"
                        "loop:\n"
                        "  index: k\n"
                        "  to: cdiv(K, BK)\n"
                        "  init: {x: 0}\n"
                        "  ops:\n"
                        "    a: load(A[top, k * BK])\n"
                        "    %s\n",
                        line);
}

#endif
