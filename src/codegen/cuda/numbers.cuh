// Element types, and the hardware's approximate functions.
// A type has its `bits`, the form in which it is `Stored`, and conversions. A `Pair` is two neighbours.

//- f32
struct f32 {
    static constexpr int bits = 32;
    using Stored = float;
    using Pair = float2;
    static TWILL_DEVICE float decode(Stored x) { return x; }
    static TWILL_DEVICE Stored encode(float x) { return x; }
    static TWILL_DEVICE Pair pack(float low, float high) { return make_float2(low, high); }
    static TWILL_DEVICE void add(Stored *to, float x) {
        asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "f"(x) : "memory");
    }
    static TWILL_DEVICE void add(Pair *to, Pair x) {
        asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(to)), "f"(x.x), "f"(x.y) : "memory");
    }
};

//- tf32
struct tf32 : f32 {
    static TWILL_DEVICE Stored encode(float x) { return __uint_as_float(__float_as_uint(x) & ~0x1FFFu); }
};

//- i32
struct i32 {
    static constexpr int bits = 32;
    using Stored = int;
    using Pair = int2;
    static TWILL_DEVICE int decode(Stored x) { return x; }
    static TWILL_DEVICE Stored encode(int x) { return x; }
    static TWILL_DEVICE Pair pack(int low, int high) { return make_int2(low, high); }
    static TWILL_DEVICE void add(Stored *to, int x) {
        asm volatile("red.global.add.s32 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "r"(x) : "memory");
    }
    static TWILL_DEVICE void add(Pair *to, Pair x) {
        add(&to->x, x.x);
        add(&to->y, x.y);
    }
};

//- i64
struct i64 {
    static constexpr int bits = 64;
    using Stored = long long;
    using Pair = longlong2;
    static TWILL_DEVICE int decode(Stored x) { return x == (int)x ? (int)x : 0x7FFFFFFF ^ (int)(x >> 63); }
    static TWILL_DEVICE Stored encode(int x) { return x; }
    static TWILL_DEVICE Pair pack(int low, int high) { return {low, high}; }
    static TWILL_DEVICE void add(Stored *to, int x) {
        asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "l"(encode(x)) : "memory");
    }
    static TWILL_DEVICE void add(Pair *to, Pair x) {
        add(&to->x, (int)x.x);
        add(&to->y, (int)x.y);
    }
};

//- f16
struct f16 {
    static constexpr int bits = 16;
    using Stored = unsigned short;
    using Pair = unsigned;
    static TWILL_DEVICE float decode(Stored x) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x));
        return value;
    }
    static TWILL_DEVICE Pair pack(float low, float high) {
        Pair pair;
        asm volatile("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
        return pair;
    }
    static TWILL_DEVICE Stored encode(float x) { return (Stored)pack(x, 0.0f); }
    static TWILL_DEVICE void add(Stored *to, float x) {
        asm volatile("red.global.add.noftz.f16 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "h"(encode(x))
                     : "memory");
    }
    static TWILL_DEVICE void add(Pair *to, Pair x) {
        asm volatile("red.global.add.noftz.f16x2 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "r"(x) : "memory");
    }
};

//- bf16
struct bf16 {
    static constexpr int bits = 16;
    using Stored = unsigned short;
    using Pair = unsigned;
    static TWILL_DEVICE float decode(Stored x) { return __uint_as_float((unsigned)x << 16); }
    static TWILL_DEVICE Pair pack(float low, float high) {
        Pair pair;
        asm volatile("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
        return pair;
    }
    static TWILL_DEVICE Stored encode(float x) { return (Stored)pack(x, 0.0f); }
    static TWILL_DEVICE void add(Stored *to, float x) {
        asm volatile("red.global.add.noftz.bf16 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "h"(encode(x))
                     : "memory");
    }
    static TWILL_DEVICE void add(Pair *to, Pair x) {
        asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "r"(x) : "memory");
    }
};

//- e4m3
struct e4m3 {
    static constexpr int bits = 8;
    using Stored = unsigned char;
    using Pair = unsigned short;
    // One conversion serves both of a pair.
    friend TWILL_DEVICE float decode_half(e4m3, Pair pair, int odd) {
        unsigned halves;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
        return f16::decode((unsigned short)(halves >> 16 * odd));
    }
    static TWILL_DEVICE float decode(Stored x) { return decode_half(e4m3(), (Pair)x, 0); }
    static TWILL_DEVICE Pair pack(float low, float high) {
        Pair pair;
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
        return pair;
    }
    static TWILL_DEVICE Stored encode(float x) { return (Stored)pack(x, 0.0f); }
};

//- e5m2
struct e5m2 {
    static constexpr int bits = 8;
    using Stored = unsigned char;
    using Pair = unsigned short;
    static TWILL_DEVICE float decode(Stored x) { return f16::decode((unsigned short)(x << 8)); }
    static TWILL_DEVICE Pair pack(float low, float high) {
        Pair pair;
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
        return pair;
    }
    static TWILL_DEVICE Stored encode(float x) { return (Stored)pack(x, 0.0f); }
};

//- e2m1
// Its magnitudes are 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
struct e2m1 {
    static constexpr int bits = 4;
    using Stored = unsigned char;
    using Pair = unsigned char;
    // As the lowest exponents of an f32, its bits have a value 2^126 times too small, subnormals too.
    static TWILL_DEVICE float decode(Stored x) { return __uint_as_float((x & 8u) << 28 | (x & 7u) << 22) * 0x1p126f; }
    static TWILL_DEVICE Stored encode(float x) {
        const unsigned word = __float_as_uint(fminf(fabsf(x), 6.0f));
        const unsigned normal = ((word + 0x1FFFFF + (word >> 22 & 1)) >> 22) - 252;
        const unsigned magnitude = fabsf(x) < 1.0f ? (fabsf(x) > 0.25f) + (fabsf(x) >= 0.75f) : normal;
        return magnitude | (x == x ? __float_as_uint(x) >> 28 & 8 : 0);
    }
    static TWILL_DEVICE Pair pack(float low, float high) { return encode(low) | encode(high) << 4; }
};

//- e8m0
// A power of two. The least is a subnormal f32, and all ones is NaN.
struct e8m0 {
    static constexpr int bits = 8;
    using Stored = unsigned char;
    using Pair = unsigned short;
    static TWILL_DEVICE float decode(Stored x) { return __uint_as_float(x << 23 | (x == 0 || x == 255) << 22); }
    static TWILL_DEVICE Stored encode(float x) {
        const unsigned magnitude = __float_as_uint(x) & 0x7FFFFFFF;
        return x != x ? 255 : magnitude > 0x400000 ? min((magnitude + 0x7FFFFF) >> 23, 254u) : 0;
    }
    static TWILL_DEVICE Pair pack(float low, float high) { return encode(low) | encode(high) << 8; }
};

//- Byte
// What is stored has been saturated already.
template <class T> struct Byte {
    static constexpr int bits = 8;
    using Stored = T;
    using Pair = unsigned short;
    static TWILL_DEVICE int decode(Stored x) { return x; }
    static TWILL_DEVICE Stored encode(int x) { return x; }
    static TWILL_DEVICE Pair pack(int low, int high) { return (low & 255) | high << 8; }
};

//- i8
using i8 = Byte<signed char>;

//- u8
using u8 = Byte<unsigned char>;

//- boolean
struct boolean : u8 {
    static TWILL_DEVICE int decode(Stored x) { return x != 0; }
};

//- u4
struct u4 {
    static constexpr int bits = 4;
    using Stored = unsigned char;
    static TWILL_DEVICE int decode(Stored x) { return x; }
};

//- bytes
// 8-bit elements that are only moved.
struct bytes {
    static TWILL_DEVICE unsigned short pack(unsigned low, unsigned high) { return low | high << 8; }
};

//- rounded
template <class T> TWILL_DEVICE float rounded(float x) {
    return T::decode(T::encode(x));
}

//- short_to_float
// The integer is added into the last bits of 1.5 * 2^23. ptxas would convert one that it knows to have 8 or 16 bits on
// the special function unit, which is several times slower.
TWILL_DEVICE float short_to_float(int x) {
    return __int_as_float(0x4B400000 + x) - 12582912.0f;
}

//- stored_at
// Element `index` of an array, as it is stored.
template <class T, class Index> TWILL_DEVICE typename T::Stored stored_at(const void *array, Index index) {
    const auto *elements = static_cast<const typename T::Stored *>(array);
    if constexpr (T::bits == 4)
        return elements[index >> 1] >> (index & 1) * 4 & 15;
    else
        return elements[index];
}

//- store
template <class T, class Value> TWILL_DEVICE void store(void *array, long long index, Value value) {
    if constexpr (T::bits == 4) { // another thread may store the other half of the byte
        const unsigned long long byte = (unsigned long long)array + (index >> 1);
        const unsigned shift = byte % 4 * 8 + (index & 1) * 4;
        atomicAnd((unsigned *)(byte & ~3ull), ~(15u << shift));
        atomicOr((unsigned *)(byte & ~3ull), (unsigned)T::encode(value) << shift);
    } else {
        static_cast<typename T::Stored *>(array)[index] = T::encode(value);
    }
}

//- add_to
template <class T, class Value> TWILL_DEVICE void add_to(void *array, long long index, Value value) {
    T::add(static_cast<typename T::Stored *>(array) + index, value);
}

//- infinity
TWILL_DEVICE float infinity() {
    return __int_as_float(0x7F800000);
}

//- not_a_number
TWILL_DEVICE float not_a_number() {
    return __int_as_float(0x7FFFFFFF);
}

//- fast_exp2
TWILL_DEVICE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

//- within_a_turn
// The instructions for sine and cosine are accurate only near 0, so whole turns come off first, with 2 pi in two parts.
TWILL_DEVICE float within_a_turn(float x) {
    const float turns = rintf(x * 0.159154937f);
    return fmaf(turns, 1.74845553e-7f, fmaf(turns, -6.28318548f, x));
}

//- fast_sin
TWILL_DEVICE float fast_sin(float x) {
    asm("sin.approx.f32 %0, %1;" : "=f"(x) : "f"(within_a_turn(x)));
    return x;
}

//- fast_cos
TWILL_DEVICE float fast_cos(float x) {
    asm("cos.approx.f32 %0, %1;" : "=f"(x) : "f"(within_a_turn(x)));
    return x;
}

//- fast_log2
TWILL_DEVICE float fast_log2(float x) {
    asm("lg2.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_log1p
// The hardware's logarithm has an absolute error, so near 0 the series serves. Both are right to 2e-6 of
// the result. CUDA's own log1pf has a branch, and a tile of those takes the assembler many seconds.
TWILL_DEVICE float fast_log1p(float x) {
    float series = fmaf(x, -1.0f / 6, 1.0f / 5);
    series = fmaf(x, series, -1.0f / 4);
    series = fmaf(x, series, 1.0f / 3);
    series = fmaf(x, series, -1.0f / 2);
    series = fmaf(x, series, 1.0f);
    float logarithm = fast_log2(1.0f + x) * 0.6931471806f;
    return fabsf(x) < 0.125f ? x * series : logarithm;
}

//- fast_erf
// 1 - erf(x) is 2 to the power of a polynomial, to within 2e-8 for any x from 0 on: it is a minimax fit up to 4, and
// keeps falling after that. So the error is that of the exponential, and it is absolute. erff takes twice as many instructions.
TWILL_DEVICE float fast_erf(float x) {
    const float size = fabsf(x);
    float power = fmaf(size, -4.53608191e-05f, 4.45523328e-04f);
    power = fmaf(size, power, -1.48948503e-03f);
    power = fmaf(size, power, -7.74569577e-04f);
    power = fmaf(size, power, 2.82536373e-02f);
    power = fmaf(size, power, -1.48481593e-01f);
    power = fmaf(size, power, -9.18416381e-01f);
    power = fmaf(size, power, -1.62790859f);
    return copysignf(1.0f - fast_exp2(size * power), x);
}

//- fast_tanh
TWILL_DEVICE float fast_tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_sqrt
TWILL_DEVICE float fast_sqrt(float x) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_rsqrt
TWILL_DEVICE float fast_rsqrt(float x) {
    asm("rsqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_sigmoid
TWILL_DEVICE float fast_sigmoid(float x) {
    x = 1.0f + fast_exp2(x * -1.442695041f);
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_divide
TWILL_DEVICE float fast_divide(float a, float b) {
    asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
