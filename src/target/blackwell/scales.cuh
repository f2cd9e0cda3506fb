// Block-scaled MMAs. An atom holds 4 scales for each of 128 rows, and row r has its own at byte r % 32 * 16 + r / 32 * 4.

//- copy_bytes
template <int BYTES> TWILL_DEVICE void copy_bytes(unsigned to, unsigned long long from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(BYTES) : "memory");
}

//- copy_any_scales
// Each lane finds its own words. Most are whole or absent, and need no branch. Those that are cut short, or lie at an odd
// place, are then taken apart.
template <int ROWS, int COLS, class Find> TWILL_DEVICE void copy_any_scales(unsigned char *atoms, const void *array, Find find) {
    constexpr int GROUPS = COLS / 4, ACROSS = GROUPS % 4 ? GROUPS % 2 ? 1 : 2 : 4, DOWN = 32 / ACROSS, PADDED = (ROWS + 127) / 128 * 128;
    const unsigned long long base = __cvta_generic_to_global(array);
    const int own_y = lane() / ACROSS, own_x = lane() % ACROSS * 4;
    unsigned char *const own = atoms + own_y * 16 + own_x * 128;
    auto place = [&](unsigned y, unsigned x) TWILL_INLINE { return own + (y / 128 * COLS + x) * 128 + y % 32 * 16 + y / 32 % 4 * 4; };
    struct Word { bool is_whole, is_ragged; unsigned long long from; };
    auto word_at = [&](int y, int x) TWILL_INLINE {
        const Element first = find(y + own_y, x + own_x), last = find(y + own_y, x + own_x + 3);
        const bool is_whole = first.is_inside & last.is_inside & (last.offset == first.offset + 3) & ((base + first.offset) % 4 == 0);
        const bool exists = first.is_inside | last.is_inside | find(y + own_y, x + own_x + 1).is_inside | find(y + own_y, x + own_x + 2).is_inside;
        return Word{is_whole, exists && !is_whole, is_whole ? base + first.offset : base & ~3ull};
    };
    bool any_is_ragged = false;
#pragma unroll 1
    for (int x = 0; x < COLS; x += ACROSS * 4) {
#pragma unroll 1
        for (int top = 0; top < PADDED; top += 4 * DOWN) {
            const Word words[] = {word_at(top, x), word_at(top + DOWN, x), word_at(top + 2 * DOWN, x), word_at(top + 3 * DOWN, x)};
#pragma unroll
            for (int n = 0; n < 4; n++) {
                any_is_ragged |= words[n].is_ragged;
                asm volatile("{ .reg .pred p; setp.eq.u32 p, %3, 0; @p cp.async.ca.shared.global [%0], [%1], 4, %2; }"
                             ::"r"(address_of(place(top + n * DOWN, x))), "l"(words[n].from), "r"(words[n].is_whole ? 4 : 0),
                             "r"((unsigned)words[n].is_ragged) : "memory");
            }
        }
    }
    if (__all_sync(0xFFFFFFFF, !any_is_ragged))
        return;
#pragma unroll 1
    for (int n = 0; n < PADDED / 32 * COLS; n++) {
        const int y = n / (COLS / ACROSS) * DOWN, x = n % (COLS / ACROSS) / 4 * ACROSS * 4;
        const Element scale = find(y + own_y, x + own_x + n % 4);
        if (word_at(y, x).is_ragged)
            place(y, x)[n % 4] = scale.is_inside ? static_cast<const unsigned char *>(array)[scale.offset] : 0;
    }
}

//- copy_scales SCALES_IN_ROWS SCALES_IN_BLOCKS SCALES_ANYWHERE
// The loader starts to fill the atoms of a tile of scales. `full` does not complete until that is done. `find(y, x)` gives
// an Element. A tile that lies wholly in its tensor needs few such calls.
enum ScaleOrder { SCALES_IN_ROWS, SCALES_IN_BLOCKS, SCALES_ANYWHERE };
template <int ROWS, int COLS, ScaleOrder ORDER, class Find>
TWILL_DEVICE void copy_scales(unsigned char *atoms, const void *array, Barrier *full, Find find) {
    constexpr int GROUPS = COLS / 4, ACROSS = GROUPS % 4 ? GROUPS % 2 ? 1 : 2 : 4, DOWN = 32 / ACROSS, PADDED = (ROWS + 127) / 128 * 128;
    const long long first = find(0, 0).offset, stride = find(ORDER == SCALES_IN_ROWS ? 1 : ROWS > 128 ? 128 : 0, 0).offset - first;
    const unsigned long long start = __cvta_generic_to_global(array) + first;
    const bool is_whole = __all_sync(0xFFFFFFFF, find(lane() % 2 * (ROWS - 1), lane() % 2 * (COLS - 1)).is_inside); // both corners
    if (ORDER == SCALES_IN_ROWS && ROWS % 32 == 0 && is_whole & ((start | stride) % 4 == 0)) {
        unsigned long long from = start + lane() / ACROSS * stride + lane() % ACROSS * 4;
        const unsigned to = address_of(atoms) + lane() / ACROSS * 16 + lane() % ACROSS * 512;
#pragma unroll
        for (int y = 0; y < PADDED; y += DOWN, from += y < ROWS ? DOWN * stride : 0) { // padding repeats the last rows
#pragma unroll
            for (int group = 0; group < GROUPS; group += ACROSS)
                copy_bytes<4>(to + (y / 128 * GROUPS + group) * 512 + y % 32 * 16 + y / 32 % 4 * 4, from + 4 * group);
        }
    } else if (ORDER == SCALES_IN_BLOCKS && ROWS % 128 == 0 && is_whole & (find(127, 3).offset == first + 511) & ((start | stride) % 16 == 0)) {
#pragma unroll
        for (int atom = 0; atom < ROWS / 128 * GROUPS; atom++)
            copy_bytes<16>(address_of(atoms) + atom * 512 + lane() * 16, start + atom / GROUPS * stride + atom % GROUPS * 512 + lane() * 16);
    } else {
        copy_any_scales<ROWS, COLS>(atoms, array, find);
    }
    await_copies(full);
}

//- move_scales
// An atom goes to four columns of every warp's lanes. Its descriptor has no swizzle, and 128 bytes to each 8 rows.
TWILL_DEVICE void move_scales(const Matrices &matrices, unsigned column, const unsigned char *atom) {
    const unsigned long long descriptor = (1ULL << 46 | 8ULL << 32 | 1 << 16) + matrices.start +
                                          (unsigned)(atom - (const unsigned char *)matrices.shared) / 16;
    asm volatile("tcgen05.cp" TWILL_GROUP ".32x128b.warpx4 [%0], %1;" ::"r"(unfolded(matrices, column)), "l"(descriptor) : "memory");
}

//- multiply_scaled
// One step of K, with BLOCK elements to a scale. A's scales start at byte FIRST of `column`, and B's four columns on.
// ROWS counts both blocks of a pair.
enum ScaledFormat { SCALED_e4m3, SCALED_e5m2, SCALED_e2m1 };
#define TWILL_SCALED_MMA(KIND)                                                                               \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma" TWILL_GROUP ".kind::" KIND " [%0], %1, %2, %3, [%5], [%6], p; }" \
                 ::"r"(d), "l"(a), "l"(b), "r"(instruction), "r"((unsigned)accumulate), "r"(unfolded(matrices, column)), \
                 "r"(unfolded(matrices, column + 4)) : "memory")
template <ScaledFormat A, ScaledFormat B, int BLOCK, int ROWS, int COLS, unsigned FIRST>
TWILL_DEVICE void multiply_scaled(const Matrices &matrices, unsigned d, unsigned long long a, unsigned long long b, unsigned column,
                                  bool accumulate) {
    constexpr unsigned formats = A == SCALED_e2m1 ? 1 << 7 | 1 << 10 : A << 7 | B << 10;
    constexpr unsigned instruction = FIRST << 4 | formats | COLS / 8 << 17 | (BLOCK == 32) << 23 | ROWS / 16 << 24 | FIRST << 29;
    if constexpr (A != SCALED_e2m1)
        TWILL_SCALED_MMA("mxf8f6f4.block_scale.scale_vec::1X");
    else if constexpr (BLOCK == 32)
        TWILL_SCALED_MMA("mxf4.block_scale.scale_vec::2X");
    else
        TWILL_SCALED_MMA("mxf4nvf4.block_scale.scale_vec::4X");
}
