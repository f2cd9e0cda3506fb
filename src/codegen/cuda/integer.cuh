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

//- mix
TWILL_ANYWHERE int mix(int a, int b) {
    unsigned hash = (a + 0x7F4A7C15u) * 0x9E3779B1u + b;
    hash = (hash ^ hash >> 15) * 0x85EBCA6Bu;
    return (int)(hash ^ hash >> 13);
}
