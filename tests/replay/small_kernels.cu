// Kernels whose cycles can be worked out by hand, and kernels that trap unless the replay computes as C does.
#define KERNEL extern "C" __global__ void

KERNEL dependent(float *out, int rounds) {
    float x = out[threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 256; i++)
            x = fmaf(x, x, 1);
    out[threadIdx.x] = x;
}

KERNEL exponentials(float *out, int rounds) {
    float x[8];
    for (int i = 0; i < 8; i++)
        x[i] = out[threadIdx.x + i];
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 256; i++)
            asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x[i % 8]));
    for (int i = 0; i < 8; i++)
        out[threadIdx.x + i] = x[i];
}

KERNEL warp_products(float *out, int rounds) {
    float d[8][4] = {};
    const unsigned a = threadIdx.x, b = blockIdx.x;
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 256; i++)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%5, %5}, {%0, %1, %2, %3};"
                         : "+f"(d[i % 8][0]), "+f"(d[i % 8][1]), "+f"(d[i % 8][2]), "+f"(d[i % 8][3])
                         : "r"(a), "r"(b));
    for (int i = 0; i < 32; i++)
        out[32 * threadIdx.x + i] = d[i / 4][i % 4];
}

KERNEL strided(int stride, int rounds) {
    __shared__ int words[2048];
    volatile int *own = words + threadIdx.x % 32 * stride;
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 256; i++)
            own[i] = round;
}

// Each load waits for the one before it.
KERNEL lookups(int stride, int rounds, const volatile int *table) {
    int sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll 1
        for (int i = 0; i < 256; i++)
            if ((sum += table[(round * 256 + i) * stride]) == 12345)
                __trap();
}

KERNEL divisions(float *out, int rounds) {
    float x = out[threadIdx.x];
#pragma unroll 1
    for (int i = 0; i < 256 * rounds; i++)
        x = 3 / x;
    out[threadIdx.x] = x;
}

KERNEL integers(int a, int b, unsigned expected) {
    const unsigned u = a, v = b;
    const long long wide = (long long)a * b;
    const unsigned long long big = (unsigned long long)u << 20 | v;
    const unsigned terms[] = {
        (unsigned)(a / b), (unsigned)(a % b), u / v, u % 7, (unsigned)(a / 11), __umulhi(u, v),
        (unsigned)(wide >> (v & 63)), (unsigned)(big / (v | 1)), (unsigned)((big + wide) >> 32), wide < (long long)big,
        (unsigned)min(a, b), max(u, v), (unsigned)abs(a), u << (v & 31), (unsigned)(a >> (v & 31)), (u & ~v) ^ 0x55,
        (unsigned)__popc(u), (unsigned)__clz(a), __brev(v), __byte_perm(u, v, 0x5140), (unsigned)(short)a,
        __shfl_xor_sync(~0u, u + threadIdx.x, 5) - (threadIdx.x ^ 5), __ballot_sync(~0u, u >> threadIdx.x & 1)};
    unsigned hash = 0;
#pragma unroll
    for (unsigned term : terms)
        hash = hash * 31 + term;
    if (hash != expected)
        __trap();
}

// Lanes loop for different lengths, and hand their counts over through shared memory.
KERNEL divergent(int expected) {
    __shared__ int counts[64];
    int count = 0;
#pragma unroll 1
    for (int n = threadIdx.x + 1; n != 1; count++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    counts[threadIdx.x] = count;
    __syncthreads();
    if (threadIdx.x == 40 && counts[26] != expected)
        __trap();
}

KERNEL lonely() {
    asm volatile("bar.sync 1, 64;");
}

KERNEL polling() {
    __shared__ unsigned long long barrier;
    const unsigned address = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address));
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(address));
}
