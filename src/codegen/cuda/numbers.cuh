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
};

//- e4m3
struct e4m3 {
    static constexpr int bits = 8;
    using Stored = unsigned char;
    using Pair = unsigned short;
    static TWILL_DEVICE float decode(Stored x) {
        unsigned halves;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"((Pair)x));
        return f16::decode((unsigned short)halves);
    }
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

//- i8
struct i8 {
    static constexpr int bits = 8;
    using Stored = signed char;
    using Pair = unsigned short;
    static TWILL_DEVICE int decode(Stored x) { return x; }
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
    static_cast<typename T::Stored *>(array)[index] = T::encode(value);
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

//- fast_sin
// The instruction is accurate only near 0, so whole turns come off first, with 2 pi in two parts.
TWILL_DEVICE float fast_sin(float x) {
    const float turns = rintf(x * 0.159154937f);
    x = fmaf(turns, 1.74845553e-7f, fmaf(turns, -6.28318548f, x));
    asm("sin.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

//- fast_log2
TWILL_DEVICE float fast_log2(float x) {
    asm("lg2.approx.f32 %0, %0;" : "+f"(x));
    return x;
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
