// Tiles in registers. A warp group holds a sub-tile as a wgmma accumulator does: each thread has every eighth of
// its warp's rows, counted by `ri`, and a quarter of the columns, counted by `ci`. A `value` is a function of both.

//- ROW_THREADS
constexpr int ROW_THREADS = 4;

//- THREAD_ROWS
constexpr int THREAD_ROWS = TWILL_SUB_TILE_ROWS * ROW_THREADS / 128;

//- ThreadIndex
// A thread's number. Unless registers are plentiful, each use makes its own, which the compiler cannot
// see through; or it would hoist a tile's worth of index arithmetic out of the loop, and run out of them.
struct ThreadIndex {
    unsigned id = threadIdx.x;

    TWILL_DEVICE ThreadIndex() {
        if constexpr (!TWILL_HOISTS_INDICES)
            asm volatile("" : "+r"(id));
    }
    TWILL_DEVICE unsigned lane() const { return id % 32; }
};

//- Thread
// Its place in its group.
struct Thread : ThreadIndex {
    TWILL_DEVICE int first_row() const { return id / 32 % 4 * 8 * THREAD_ROWS; }
    TWILL_DEVICE int row(int ri) const { return (first_row() | lane() / 4) + ri * 8; }
    // In a folded row, each 8 columns lie `step` after the 8 before.
    static TWILL_DEVICE constexpr int past_first_col(int ci, int step = 8) { return ci / 2 * step + ci % 2; }
    TWILL_DEVICE int col(int ci, int step = 8) const { return (int)(id % 4 * 2) + past_first_col(ci, step); }
};

//- at
TWILL_DEVICE constexpr int at(int ri, int ci) {
    return (ci / 2 * THREAD_ROWS + ri) * 2 + ci % 2;
}

//- within
// Columns outside a part of a tile may hold anything, but their index must be valid.
template <int COLS> TWILL_DEVICE constexpr int within(int ci) {
    return ci < 0 ? 0 : ci < COLS ? ci : COLS - 1;
}

//- for_each
template <int ROWS, int COLS, class Action> TWILL_DEVICE void for_each(Action action) {
#pragma unroll
    for (int ci = 0; ci < COLS; ci++) {
#pragma unroll
        for (int ri = 0; ri < ROWS; ri++)
            action(ri, ci);
    }
}

//- assign
template <class T, int N> TWILL_DEVICE void assign(T (&to)[N], const T (&from)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++)
        to[i] = from[i];
}

//- fill
// `value` may read `out`: it sees the old contents.
template <int ROWS, int COLS, class T, class Value> TWILL_DEVICE void fill(T (&out)[ROWS * COLS], Value value) {
    T result[ROWS * COLS];
    for_each<ROWS, COLS>([&](int ri, int ci) TWILL_INLINE { result[ROWS > 1 ? at(ri, ci) / (COLS > 1 ? 1 : 2) : ci] = value(ri, ci); });
    assign(out, result);
}

//- paired
// Gives the element at an even `ci` and its neighbour together, in type T.
template <class T, class Value> TWILL_DEVICE auto paired(Value value) {
    return [=](int ri, int ci) TWILL_INLINE { return T::pack(value(ri, ci), value(ri, ci + 1)); };
}

//- fill_packed
// Two 16-bit elements a register. Each four registers are also the A fragment of one wgmma.
template <int N, class Pair> TWILL_DEVICE void fill_packed(unsigned (&out)[N], Pair pair) {
    unsigned result[N];
    for_each<THREAD_ROWS, N / THREAD_ROWS>([&](int ri, int ci) TWILL_INLINE { result[at(ri, 2 * ci) / 2] = pair(ri, 2 * ci); });
    assign(out, result);
}

//- fill_quads
// Four 8-bit elements a register, as the A fragment of a wgmma. Each thread keeps its own columns, so of every 16 the
// MMA takes them in the order 0 1 8 9 2 3 10 11 and so on. B must have its K in that order too.
template <int N, class Pair> TWILL_DEVICE void fill_quads(unsigned (&out)[N], Pair pair) {
    for_each<THREAD_ROWS, N / THREAD_ROWS>([&](int ri, int n) TWILL_INLINE {
        asm("mov.b32 %0, {%1, %2};" : "=r"(out[n * THREAD_ROWS + ri]) : "h"(pair(ri, 4 * n)), "h"(pair(ri, 4 * n + 2)));
    });
}

//- unpack
template <class T, int N> TWILL_DEVICE float unpack(const unsigned (&packed)[N], int ri, int ci) {
    return T::decode((unsigned short)(packed[at(ri, ci) / 2] >> ci % 2 * 16));
}

//- rotate
// Version 0 is the newest, and stays as it is.
template <class T, int VERSIONS> TWILL_DEVICE void rotate(T (&versions)[VERSIONS]) {
#pragma unroll
    for (int i = VERSIONS - 1; i > 0; i--)
        versions[i] = versions[i - 1];
}

template <class T, int VERSIONS, int N> TWILL_DEVICE void rotate(T (&versions)[VERSIONS][N]) {
#pragma unroll
    for (int i = VERSIONS - 1; i > 0; i--)
        assign(versions[i], versions[i - 1]);
}

//- exchange
template <class T> TWILL_DEVICE void exchange(T &a, T &b) {
    const T was = a;
    a = b;
    b = was;
}
template <class T, int N> TWILL_DEVICE void exchange(T (&a)[N], T (&b)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++)
        exchange(a[i], b[i]);
}

//- spread
template <class T, int VERSIONS> TWILL_DEVICE void spread(T (&versions)[VERSIONS]) {
#pragma unroll
    for (int i = 1; i < VERSIONS; i++)
        rotate(versions);
}

//- Sum
struct Sum {
    static TWILL_DEVICE float of(float a, float b) { return a + b; }
    static TWILL_DEVICE int of(int a, int b) { return wrapping_add(a, b); }
};

//- Min
struct Min {
    static TWILL_DEVICE float of(float a, float b) { return fminf(a, b); }
    static TWILL_DEVICE int of(int a, int b) { return a < b ? a : b; }
};

//- Max
struct Max {
    static TWILL_DEVICE float of(float a, float b) { return fmaxf(a, b); }
    static TWILL_DEVICE int of(int a, int b) { return a > b ? a : b; }
};

//- reduce_own
// Each thread's own columns of its rows.
template <class Op, int COLS, class T, int ROWS, class Value> TWILL_DEVICE void reduce_own(T (&out)[ROWS], Value value) {
    for_each<ROWS, COLS>([&](int ri, int ci) TWILL_INLINE { out[ri] = ci ? Op::of(out[ri], (T)value(ri, ci)) : value(ri, ci); });
}

//- across_lanes
template <class Op, int FROM, int TO, class T> TWILL_DEVICE T across_lanes(T x) {
#pragma unroll
    for (int distance = FROM; distance < TO; distance *= 2)
        x = Op::of(x, __shfl_xor_sync(0xFFFFFFFF, x, distance));
    return x;
}

//- reduce_row
// The results of the four threads that share a row.
template <class Op, class T, int ROWS, class Value> TWILL_DEVICE void reduce_row(T (&out)[ROWS], Value value) {
    for_each<ROWS, 1>([&](int ri, int) TWILL_INLINE { out[ri] = across_lanes<Op, 1, 4, T>(value(ri, 0)); });
}

//- reduce_warp
// Each column over the warp's rows.
template <class Op, class T, int COLS, class Value> TWILL_DEVICE void reduce_warp(T (&out)[COLS], Value value) {
    for_each<THREAD_ROWS, COLS>([&](int ri, int ci) TWILL_INLINE { out[ci] = ri ? Op::of(out[ci], (T)value(ri, ci)) : value(ri, ci); });
    for_each<1, COLS>([&](int, int ci) TWILL_INLINE { out[ci] = across_lanes<Op, 4, 32>(out[ci]); });
}

//- scan_rows
// The running sums along each row. Four threads share each block of eight columns, a pair to each.
template <int ROWS, int COLS, class T, class Value> TWILL_DEVICE void scan_rows(T (&out)[ROWS * COLS], Value value) {
    fill<ROWS, COLS>(out, value);
    const int place = lane() % 4;
    T earlier[ROWS] = {};
    for_each<ROWS, COLS / 2>([&](int ri, int block) TWILL_INLINE {
        T *pair = out + (ROWS > 1 ? at(ri, 2 * block) : 2 * block);
        T sum = pair[1] = Sum::of(pair[0], pair[1]);
#pragma unroll
        for (int distance = 1; distance < 4; distance *= 2) {
            const T other = __shfl_up_sync(0xFFFFFFFF, sum, distance, 4);
            sum = place >= distance ? Sum::of(other, sum) : sum;
        }
        const T before = __shfl_up_sync(0xFFFFFFFF, sum, 1, 4), start = place ? Sum::of(earlier[ri], before) : earlier[ri];
        pair[0] = Sum::of(start, pair[0]);
        pair[1] = Sum::of(start, pair[1]);
        earlier[ri] = Sum::of(earlier[ri], __shfl_sync(0xFFFFFFFF, sum, 3, 4));
    });
}

//- Parcel
// A thread's registers on their way to the same thread of another group.
template <class T, int N> struct alignas(sizeof(T) * N) Parcel {
    T values[N];
};

//- send
template <class T, int N> TWILL_DEVICE void send(unsigned char *slot, const T (&from)[N]) {
    Parcel<T, N> parcel;
    assign(parcel.values, from);
    reinterpret_cast<Parcel<T, N> *>(slot)[threadIdx.x % 128] = parcel;
}

//- receive
template <class T, int N> TWILL_DEVICE void receive(const unsigned char *slot, T (&to)[N]) {
    const Parcel<T, N> parcel = reinterpret_cast<const Parcel<T, N> *>(slot)[threadIdx.x % 128];
    assign(to, parcel.values);
}

//- all_ones
// Whether a factor is 1 in every row of this warp.
template <class Value> TWILL_DEVICE bool all_ones(Value factor) {
    bool ones = true;
    for_each<THREAD_ROWS, 1>([&](int ri, int ci) TWILL_INLINE { ones &= factor(ri, ci) == 1.0f; });
    return __all_sync(0xFFFFFFFF, ones);
}
