// What surrounds a wgmma. The instruction itself, whose operands differ with its width, is written by emit_mma.c.

//- pin
// Keeps the compiler from moving reads or writes of these registers across this point.
template <class T, int N> TWILL_DEVICE void pin(T (&registers)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        if constexpr (T(0.5f) == T(0))
            asm volatile("" : "+r"(registers[i])::"memory");
        else
            asm volatile("" : "+f"(registers[i])::"memory");
    }
}

//- forget
// Tells the compiler that the old contents are dead.
template <class T, int N> TWILL_DEVICE void forget(T (&registers)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        if constexpr (T(0.5f) == T(0))
            asm volatile("" : "=r"(registers[i]));
        else
            asm volatile("" : "=f"(registers[i]));
    }
}

//- detach
// Makes a copy real. The compiler would otherwise give it the registers of its source, which an MMA may be using.
template <class T, int N> TWILL_DEVICE void detach(T (&registers)[N], const Matrices &matrices) {
    const unsigned zero = matrices.start >> 20;
#pragma unroll
    for (int i = 0; i < N; i++) {
        if constexpr (T(0.5f) == T(0))
            asm volatile("xor.b32 %0, %1, %2;" : "=r"(registers[i]) : "r"(registers[i]), "r"(zero));
        else
            asm volatile("xor.b32 %0, %1, %2;" : "=f"(registers[i]) : "f"(registers[i]), "r"(zero));
    }
}

//- keep_whole
// If part of an accumulator is never used, ptxas drops the arithmetic that feeds that part to the last MMA, and then
// finds no registers for the rest (C7511). These stores use all of it, and never run.
template <class T, int N> TWILL_DEVICE void keep_whole(const T (&accumulator)[N], unsigned never_zero) {
    asm volatile("" : "+r"(never_zero));
    if (never_zero)
        return;
#pragma unroll
    for (int i = 0; i < N; i++)
        asm volatile("st.volatile.shared.f32 [%0], %1;" ::"r"(never_zero), "f"((float)accumulator[i]));
}

//- mma_fence
TWILL_DEVICE void mma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

//- mma_commit
TWILL_DEVICE void mma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

//- mma_wait
template <int PENDING> TWILL_DEVICE void mma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

//- no_mma_in_flight
// ptxas wants a wait on every path to a use of an accumulator, even on one that passes no MMA. Without this one it
// would add its own inside the loop (C7517).
TWILL_DEVICE void no_mma_in_flight() {
    mma_wait<0>();
}
