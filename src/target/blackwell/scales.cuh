// Block-scaled MMAs. An atom holds 4 scales for each of 128 rows, and row r has its own at byte r % 32 * 16 + r / 32 * 4.

//- copy_word
template <int BYTES> TWILL_DEVICE void copy_word(unsigned to, unsigned long long from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(BYTES) : "memory");
}

//- copy_any_scales
// Each lane finds its own words, and takes apart those that are cut short or lie at an odd place.
template <int ROWS, int COLS, class Index> TWILL_DEVICE void copy_any_scales(unsigned char *atoms, const void *array, Index index) {
#pragma unroll 1
    for (int word = lane(); word < (ROWS + 127) / 128 * 32 * COLS; word += 32) {
        const int y = word / (COLS / 4), x = word % (COLS / 4) * 4;
        unsigned char *to = atoms + (y / 128 * COLS + x) * 128 + y % 32 * 16 + y / 32 % 4 * 4;
        const long long first = index(y, x);
        const unsigned long long from = __cvta_generic_to_global(array) + first;
        if (first >= 0 && index(y, x + 3) == first + 3 && from % 4 == 0) {
            copy_word<4>(address_of(to), from);
            continue;
        }
#pragma unroll 1
        for (int i = 0; i < 4; i++)
            to[i] = index(y, x + i) < 0 ? 0 : static_cast<const unsigned char *>(array)[index(y, x + i)];
    }
}

//- copy_scales SCALES_IN_ROWS SCALES_IN_BLOCKS SCALES_ANYWHERE
// The loader starts to fill the atoms of a tile of scales. `full` does not complete until that is done. `index(y, x)` is
// where a scale lies in `array`, or negative for a zero. A tile that lies wholly in its tensor needs few such calls.
enum ScaleOrder { SCALES_IN_ROWS, SCALES_IN_BLOCKS, SCALES_ANYWHERE };
template <int ROWS, int COLS, ScaleOrder ORDER, class Index>
TWILL_DEVICE void copy_scales(unsigned char *atoms, const void *array, Barrier *full, Index index) {
    constexpr int GROUPS = COLS / 4, ACROSS = GROUPS % 4 ? GROUPS % 2 ? 1 : 2 : 4, DOWN = 32 / ACROSS;
    const long long first = index(0, 0), stride = index(ORDER == SCALES_IN_ROWS ? 1 : ROWS > 128 ? 128 : 0, 0) - first;
    const unsigned long long start = __cvta_generic_to_global(array) + first;
    const bool is_whole = ROWS % 128 == 0 && first >= 0 && index(ROWS - 1, COLS - 1) >= 0;
    if (ORDER == SCALES_IN_ROWS && is_whole && (start | stride) % 4 == 0) {
        unsigned long long from = start + lane() / ACROSS * stride + lane() % ACROSS * 4;
        const unsigned to = address_of(atoms) + lane() / ACROSS * 16 + lane() % ACROSS * 512;
#pragma unroll
        for (int y = 0; y < ROWS; y += DOWN, from += DOWN * stride) {
#pragma unroll
            for (int group = 0; group < GROUPS; group += ACROSS)
                copy_word<4>(to + (y / 128 * GROUPS + group) * 512 + y % 32 * 16 + y / 32 % 4 * 4, from + 4 * group);
        }
    } else if (ORDER == SCALES_IN_BLOCKS && is_whole && index(127, 3) == first + 511 && (start | stride) % 16 == 0) {
#pragma unroll
        for (int atom = 0; atom < ROWS / 128 * GROUPS; atom++)
            copy_word<16>(address_of(atoms) + atom * 512 + lane() * 16, start + atom / GROUPS * stride + atom % GROUPS * 512 + lane() * 16);
    } else {
        copy_any_scales<ROWS, COLS>(atoms, array, index);
    }
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address_of(full)) : "memory");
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
enum ScaledFormat { SCALED_e4m3, SCALED_e5m2, SCALED_e2m1 };
#define TWILL_SCALED_MMA(KIND)                                                                               \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma" TWILL_GROUP ".kind::" KIND " [%0], %1, %2, %3, [%5], [%6], p; }" \
                 ::"r"(d), "l"(a), "l"(b), "r"(instruction), "r"((unsigned)accumulate), "r"(unfolded(matrices, column)), \
                 "r"(unfolded(matrices, column + 4)) : "memory")
template <ScaledFormat A, ScaledFormat B, int BLOCK, int COLS, unsigned FIRST>
TWILL_DEVICE void multiply_scaled(const Matrices &matrices, unsigned d, unsigned long long a, unsigned long long b, unsigned column,
                                  bool accumulate) {
    constexpr unsigned formats = A == SCALED_e2m1 ? 1 << 7 | 1 << 10 : A << 7 | B << 10;
    constexpr unsigned instruction = FIRST << 4 | formats | COLS / 8 << 17 | (BLOCK == 32) << 23 | 128 / 16 << 24 | FIRST << 29;
    if constexpr (A != SCALED_e2m1)
        TWILL_SCALED_MMA("mxf8f6f4.block_scale.scale_vec::1X");
    else if constexpr (BLOCK == 32)
        TWILL_SCALED_MMA("mxf4.block_scale.scale_vec::2X");
    else
        TWILL_SCALED_MMA("mxf4nvf4.block_scale.scale_vec::4X");
}
