// Integer arithmetic as kernel files define it, for the kernel and its launcher.
// A line `//- name ...` begins a wrapper, which is emitted only if one of those names is used.

//- wrapping_add
// Signed overflow is undefined in C++, so arithmetic that may overflow is unsigned.
TWILL_ANYWHERE int wrapping_add(int a, int b) {
    return (int)((unsigned)a + (unsigned)b);
}

//- wrapping_sub
TWILL_ANYWHERE int wrapping_sub(int a, int b) {
    return (int)((unsigned)a - (unsigned)b);
}

//- wrapping_mul
TWILL_ANYWHERE int wrapping_mul(int a, int b) {
    return (int)((unsigned)a * (unsigned)b);
}

//- wrapping_negate
TWILL_ANYWHERE int wrapping_negate(int a) {
    return (int)(0u - (unsigned)a);
}

//- smaller
TWILL_ANYWHERE int smaller(int a, int b) {
    return a < b ? a : b;
}

//- larger
TWILL_ANYWHERE int larger(int a, int b) {
    return a > b ? a : b;
}

//- magnitude
TWILL_ANYWHERE int magnitude(int a) {
    return a < 0 ? wrapping_negate(a) : a;
}

//- floor_div
// It has no branch, so that the compiler can share one division among all its uses.
TWILL_ANYWHERE int floor_div(int a, int b) {
    const bool is_special = b == 0 || b == -1;
    const int divisor = is_special ? 1 : b;
    const int quotient = a / divisor - (a % divisor != 0 && (a < 0) != (b < 0));
    return is_special ? wrapping_mul(a, b) : quotient;
}

//- floor_mod
TWILL_ANYWHERE int floor_mod(int a, int b) {
    return b ? wrapping_sub(a, wrapping_mul(floor_div(a, b), b)) : 0;
}

//- ceil_div
TWILL_ANYWHERE int ceil_div(int a, int b) {
    return floor_div(a, b) + (floor_mod(a, b) != 0);
}

//- shift_right
TWILL_ANYWHERE int shift_right(int a, int count) {
    return a >> ((unsigned)count < 31 ? count : 31);
}

//- shift_left
TWILL_ANYWHERE int shift_left(int a, int count) {
    return (int)((unsigned)a << ((unsigned)count < 31 ? count : 31));
}

//- philox
// The first word of Philox 4x32-10. The key is the seed, widened to 64 bits.
TWILL_ANYWHERE int philox(int seed, int counter) {
    unsigned low = seed, high = seed >> 31, a = counter, b = 0, c = 0, d = 0;
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (int round = 0; round < 10; round++) {
        const unsigned long long first = 0xD2511F53ull * a, second = 0xCD9E8D57ull * c;
        a = (unsigned)(second >> 32) ^ b ^ low;
        b = (unsigned)second;
        c = (unsigned)(first >> 32) ^ d ^ high;
        d = (unsigned)first;
        low += 0x9E3779B9u;
        high += 0xBB67AE85u;
    }
    return (int)a;
}

//- mix
TWILL_ANYWHERE int mix(int a, int b) {
    unsigned hash = (a + 0x7F4A7C15u) * 0x9E3779B1u + b;
    hash = (hash ^ hash >> 15) * 0x85EBCA6Bu;
    return (int)(hash ^ hash >> 13);
}
