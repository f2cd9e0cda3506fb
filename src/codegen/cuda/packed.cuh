// Small elements, several to a register.

//- Absent
struct Absent {};

//- TWILL_PACKED
#define TWILL_PACKED(OPERATION, OPERANDS, ...)                                                               \
    if constexpr (IS_HALF)                                                                                   \
        asm(OPERATION ".rn.f16x2 %0, %0, " OPERANDS ";" : "+r"(pair) : __VA_ARGS__);                         \
    else                                                                                                     \
        asm(OPERATION ".rn.bf16x2 %0, %0, " OPERANDS ";" : "+r"(pair) : __VA_ARGS__)

//- twice
// A number of the type in both halves. Unlike T::pack, the compiler may share this among a row's pairs.
template <bool IS_HALF> TWILL_DEVICE unsigned twice(float x) {
    unsigned pair;
    if constexpr (IS_HALF)
        asm("cvt.rn.f16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(x));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(x));
    return pair;
}

//- Same
template <class A, class B> constexpr bool Same = false;
template <class A> constexpr bool Same<A, A> = true;

//- extremum_of_pairs
// As reduce_own with Max or Min, of 16-bit floats or of their magnitudes. Neither rounds, so both halves of a register go at once.
template <class Op, class T, bool OF_MAGNITUDES, int ROWS, int N>
TWILL_DEVICE void extremum_of_pairs(float (&out)[ROWS], const unsigned (&pairs)[N]) {
    unsigned best[ROWS];
    for_each<ROWS, N / ROWS>([&](int ri, int n) TWILL_INLINE {
        unsigned pair = pairs[at(ri, 2 * n) / 2];
        if constexpr (OF_MAGNITUDES && Same<T, f16>)
            asm("abs.f16x2 %0, %0;" : "+r"(pair));
        else if constexpr (OF_MAGNITUDES)
            asm("abs.bf16x2 %0, %0;" : "+r"(pair));
        if (n == 0)
            best[ri] = pair;
        else if constexpr (Same<Op, Max> && Same<T, f16>)
            asm("max.f16x2 %0, %0, %1;" : "+r"(best[ri]) : "r"(pair));
        else if constexpr (Same<Op, Max>)
            asm("max.bf16x2 %0, %0, %1;" : "+r"(best[ri]) : "r"(pair));
        else if constexpr (Same<T, f16>)
            asm("min.f16x2 %0, %0, %1;" : "+r"(best[ri]) : "r"(pair));
        else
            asm("min.bf16x2 %0, %0, %1;" : "+r"(best[ri]) : "r"(pair));
    });
    for_each<ROWS, 1>([&](int ri, int) TWILL_INLINE {
        out[ri] = Op::of(T::decode((unsigned short)best[ri]), T::decode((unsigned short)(best[ri] >> 16)));
    });
}

//- two_bytes
// The thread's column `ci` of row y, from column `left` on, and its neighbour.
template <class Layout> TWILL_DEVICE unsigned two_bytes(const unsigned char *tile, int y, int left, const Thread &me, int ci) {
    return *reinterpret_cast<const unsigned short *>(tile + Layout::onward(Layout::offset(y, me.col(0)), left + me.past_first_col(ci)));
}

//- widen_integers
// code - zero for the thread's column `ci` of row y and its neighbour, in f16 or bf16. Each code
// becomes the fraction of BIAS, whose last bit is worth 1.
template <class T, class Layout>
TWILL_DEVICE unsigned widen_integers(const unsigned char *tile, int y, int left, const Thread &me, int ci, int zero) {
    constexpr bool IS_HALF = Same<T, f16>, IS_SIGNED = Same<typename Layout::Type::Stored, signed char>;
    constexpr unsigned BIAS = IS_HALF ? 1024 : 128, BIASES = IS_HALF ? 0x64006400 : 0x43004300;
    const int col = left + me.past_first_col(ci);
    const unsigned zeros = twice<IS_HALF>(zero + (int)BIAS + IS_SIGNED * 128);
    unsigned pair;
    if constexpr (Layout::Type::bits == 4) {
        // The compiler shares this load among the thread's four pairs in it.
        const uint4 codes = *reinterpret_cast<const uint4 *>(tile + Layout::onward(Layout::offset(y, 0), col / 32 * 32));
        const unsigned words[] = {codes.x, codes.y, codes.z, codes.w}, word = words[col / 8 % 4];
        const unsigned both = __byte_perm(word, IS_HALF ? word : word >> 4, 0x0400 + (me.col(0) + col % 8) / 2 * 0x0101);
        asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(pair) : "r"(both), "n"(IS_HALF ? 0x00F0000F : 0x000F000F), "r"(BIASES));
    } else {
        pair = __byte_perm(two_bytes<Layout>(tile, y, left, me, ci) ^ (IS_SIGNED && IS_HALF) * 0x8080, BIASES, 0x5150);
    }
    if constexpr (Layout::Type::bits == 4 && IS_HALF) { // the second code stands 16 times as high
        constexpr unsigned ONE_AND_A_SIXTEENTH = 0x2C003C00;
        const unsigned less = __byte_perm(zeros, twice<true>(zero + (int)BIAS / 16), 0x5410) ^ 0x80008000;
        TWILL_PACKED("fma", "%1, %2", "r"(ONE_AND_A_SIXTEENTH), "r"(less));
    } else if constexpr (Layout::Type::bits == 8 && !IS_HALF) { // the sign lands in the exponent, and there is no zero
        const unsigned less = pair & 0xFF80FF80;
        pair &= 0xFF7FFF7F;
        TWILL_PACKED("sub", "%1", "r"(less));
    } else {
        TWILL_PACKED("sub", "%1", "r"(zeros));
    }
    return pair;
}

//- widen_floats
// The same for two codes of e2m1. Each has its magnitude among the lowest exponents, which one product then raises.
template <class T, class Layout>
TWILL_DEVICE unsigned widen_floats(const unsigned char *tile, int y, int left, const Thread &me, int ci) {
    constexpr bool IS_HALF = Same<T, f16>;
    constexpr unsigned PLACE = IS_HALF ? 9 : 6, RAISE = IS_HALF ? 0x74007400 : 0x7E807E80; // 2^14 and 2^126
    const unsigned codes = tile[Layout::onward(Layout::offset(y, me.col(0)), left + me.past_first_col(ci))];
    unsigned pair = (codes * (0x1001 << PLACE) & 0x00070007 << PLACE) | (codes * (0x1001 << 12) & 0x80008000);
    TWILL_PACKED("mul", "%1", "r"(RAISE));
    return pair;
}

//- scale_pair
// pair * scale + offset, with one rounding. Either may be Absent.
template <class T, class Scale, class Offset> TWILL_DEVICE unsigned scale_pair(unsigned pair, Scale scale, Offset offset) {
    constexpr bool IS_HALF = Same<T, f16>;
    if constexpr (!Same<Offset, Absent>) {
        TWILL_PACKED("fma", "%1, %2", "r"(twice<IS_HALF>(scale)), "r"(twice<IS_HALF>(offset)));
    } else if constexpr (!Same<Scale, Absent>) {
        TWILL_PACKED("mul", "%1", "r"(twice<IS_HALF>(scale)));
    }
    return pair;
}

//- transpose_bytes
// The group fills 64 rows by COLS columns of a tile of bytes, from (`top`, `left`), with the transpose of what starts at
// (`from_top`, `from_left`). PERMUTED gives the columns the order of fill_quads.
// ldmatrix turns pairs of bytes, and a permutation then parts them. Half of the lanes take their two rows in the other
// order, which keeps each matrix's rows out of each other's banks.
template <class To, class From, int COLS, bool PERMUTED>
TWILL_DEVICE void transpose_bytes(unsigned char *to, int top, int left, const unsigned char *from, int from_top, int from_left) {
    const Thread me;
    const unsigned line = me.lane() % 8, second = me.lane() / 8 % 2 ^ line / 4, half = me.lane() & 16;
    const unsigned y = PERMUTED ? me.lane() : half + line / 2 * 4 + 2 * second + line % 2;
    const unsigned source = address_of(from) + From::offset(from_top + y, from_left + me.first_row());
    const unsigned target = address_of(to) + To::offset(top + me.first_row() + 2 * line + second, half);
    const unsigned bytes = 0x6420 ^ (half ? 0x1111 : 0) ^ (!PERMUTED && me.lane() & 2 ? 0x4444 : 0);
    constexpr int STEPS = COLS / 32, AHEAD = 2; // a helper group has no registers for more loads in flight
    unsigned r[STEPS][4];
    for_each<1, STEPS + AHEAD>([&](int, int step) TWILL_INLINE {
        if (step < STEPS)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[step][0]), "=r"(r[step][1]), "=r"(r[step][2]), "=r"(r[step][3])
                         : "r"(source + 32 * step * From::pitch)
                         : "memory");
        if (const int n = step - AHEAD; n >= 0)
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(To::onward(target, left + 32 * n)),
                         "r"(__byte_perm(r[n][0], r[n][1], bytes)), "r"(__byte_perm(r[n][0], r[n][1], bytes ^ 0x1111)),
                         "r"(__byte_perm(r[n][2], r[n][3], bytes)), "r"(__byte_perm(r[n][2], r[n][3], bytes ^ 0x1111))
                         : "memory");
    });
}
