// Tiles in registers, where each thread holds one whole row of 128: the one in its own lane of tensor memory. So `ri` is 0
// and `ci` is the column. Each wrapper here takes the place of the one of its name, in which four threads share a row.

//- ROW_THREADS
constexpr int ROW_THREADS = 1;

//- Thread
// A thread's place in its group.
struct Thread : ThreadIndex {
    TWILL_DEVICE int first_row() const { return id & 96; }
    TWILL_DEVICE int row(int) const { return id % 128; }
    static TWILL_DEVICE constexpr int past_first_col(int ci) { return ci; }
    static TWILL_DEVICE constexpr int col(int ci) { return ci; }
};

//- reduce_own
// In four chains, so that each step need not wait for the one before.
template <class Op, int COLS, class T, class Value> TWILL_DEVICE void reduce_own(T (&out)[1], Value value) {
    T chains[4] = {};
    for_each<1, COLS>([&](int, int ci) TWILL_INLINE {
        T &chain = chains[ci / 2 % 4];
        chain = ci >= 8 || ci % 2 ? Op::of(chain, (T)value(0, ci)) : value(0, ci);
    });
    out[0] = Op::of(Op::of(Op::of(chains[0], chains[1]), chains[2]), chains[3]);
}

//- reduce_warp
// Each column over the warp's rows.
template <class Op, class T, int COLS, class Value> TWILL_DEVICE void reduce_warp(T (&out)[COLS], Value value) {
    for_each<1, COLS>([&](int, int ci) TWILL_INLINE { out[ci] = across_lanes<Op, 1, 32, T>(value(0, ci)); });
}

//- scan_rows
// The running sums along the row.
template <int ROWS, int COLS, class T, class Value> TWILL_DEVICE void scan_rows(T (&out)[COLS], Value value) {
    fill<1, COLS>(out, value);
    for_each<1, COLS - 1>([&](int, int ci) TWILL_INLINE { out[ci + 1] = Sum::of(out[ci], out[ci + 1]); });
}

//- two_bytes
// Columns `left` + `ci` of row y and the next.
template <class Layout> TWILL_DEVICE unsigned two_bytes(const unsigned char *tile, int y, int left, const Thread &, int ci) {
    return word_in_piece<Layout>(tile, y, left + ci) >> (left + ci) % 4 * 8 & 0xFFFF;
}

//- read_pair
// Column `left` + `ci` of row y.
template <class Layout> TWILL_DEVICE auto read_pair(const unsigned char *tile, int y, int left, const Thread &, int ci) {
    using T = typename Layout::Type;
    const int x = left + ci, odd = x % 2, bit = x * T::bits % 32;
    const unsigned word = word_in_piece<Layout>(tile, y, x);
    if constexpr (T::bits == 4)
        return T::decode(word >> bit & 15);
    else if constexpr (T::bits == 64)
        return T::decode(word | (unsigned long long)word_in_piece<Layout>(tile, y, x, 1) << 32);
    else if constexpr (T::bits == 32)
        return T::decode(*reinterpret_cast<const typename T::Stored *>(&word));
    else
        return decode_half(T(), (typename T::Pair)(word >> (bit - odd * T::bits)), odd);
}

//- stored_down
// The same for a transposed window, whose columns are the tile's rows from `top` on.
template <class Layout> TWILL_DEVICE auto stored_down(const unsigned char *tile, int top, int x, const Thread &, int ci) {
    return stored_at<typename Layout::Type>(tile + Layout::offset(ci % 8, x) + (top + ci / 8 * 8) * Layout::pitch, 0);
}

//- read_matrix
// A window of a 16-bit tile from (`top`, `left`), as packed registers.
template <class Layout, bool TRANSPOSED, int N>
TWILL_DEVICE void read_matrix(unsigned (&out)[N], const unsigned char *tile, int top, int left) {
    const Thread me;
    if constexpr (TRANSPOSED) {
        for_each<1, N>([&](int, int n) TWILL_INLINE {
            const unsigned low = Layout::stored(tile, top + 2 * n, left + me.row(0));
            const unsigned high = Layout::stored(tile, top + 2 * n + 1, left + me.row(0));
            out[n] = low | high << 16;
        });
    } else {
        const unsigned first = address_of(tile) + Layout::offset(top + me.row(0), 0);
        for_each<1, N / 4>([&](int, int n) TWILL_INLINE {
            unsigned *r = out + 4 * n;
            asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(Layout::onward(first, left + 8 * n)) : "memory");
        });
    }
}

//- write_rows
// A thread writes COLS columns of its row, from its column `first` on, to (`top`, `left`), 16 bytes at a time if it can. A pair
// may come from shared memory, and no load can pass a store. So several are made before any is stored.
template <class Layout, int COLS, class Pair>
TWILL_DEVICE void write_rows(unsigned char *tile, int top, int left, int first, Pair pair) {
    using Two = typename Layout::Type::Pair;
    constexpr int PAIRS = sizeof(Two) == 2 ? 4 : 16 / sizeof(Two), BATCH = COLS % 32 ? 8 : 32;
    const Thread me;
    const unsigned row = Layout::offset(top + me.lane(), 0);
    for_each<1, COLS / BATCH>([&](int, int batch) TWILL_INLINE {
        Parcel<Two, PAIRS> made[BATCH / 2 / PAIRS];
        for_each<1, BATCH / 2>([&](int, int i) TWILL_INLINE { made[i / PAIRS].values[i % PAIRS] = pair(0, first + batch * BATCH + 2 * i); });
        for_each<1, BATCH / 2 / PAIRS>([&](int, int n) TWILL_INLINE {
            *reinterpret_cast<Parcel<Two, PAIRS> *>(tile + Layout::onward(row, left + batch * BATCH + 2 * PAIRS * n)) = made[n];
        });
    });
}

//- write_columns
// A thread writes its row of 16-bit elements, from its column `first` on, as a column of a tile.
template <class Layout, class Pair> TWILL_DEVICE void write_columns(unsigned char *tile, int first, Pair pair) {
    const Thread me;
    for_each<1, Layout::rows / 2>([&](int, int n) TWILL_INLINE {
        const unsigned both = pair(0, first + 2 * n);
        *reinterpret_cast<unsigned short *>(tile + Layout::offset(2 * n, me.lane())) = both;
        *reinterpret_cast<unsigned short *>(tile + Layout::offset(2 * n + 1, me.lane())) = both >> 16;
    });
}

//- store_pairs
// Each thread stores, or adds, the first COLS columns of its row, 8 at a time. Where a warp has a row that is cut short or
// is not aligned for that, it takes one element at a time.
template <class T, bool ADDS, int COLS, class Pair, class Where> TWILL_DEVICE void store_pairs(void *array, Pair pair, Where where) {
    using Two = typename T::Pair;
    constexpr int PAIRS = ADDS ? 1 : sizeof(Two) == 2 ? 4 : 16 / sizeof(Two);
    using Piece = Parcel<Two, PAIRS>;
    const Row row = where(0, 0);
    Two *const start = static_cast<Two *>(array) + (row.offset >> 1);
    const bool is_aligned = COLS % 8 == 0 && row.offset % 2 == 0 && (unsigned long long)start % sizeof(Piece) == 0;
    const bool is_whole = __all_sync(0xFFFFFFFF, row.end == 0 || (is_aligned && row.end - row.first == COLS));
    for_each<1, (COLS + 7) / 8>([&](int, int block) TWILL_INLINE {
        Piece made[4 / PAIRS];
        for_each<1, 4>([&](int, int i) TWILL_INLINE { made[i / PAIRS].values[i % PAIRS] = pair(0, 8 * block + 2 * i); });
        if (!is_whole) {
            for_each<1, 4>([&](int, int i) TWILL_INLINE { store_halves<T, ADDS>(array, row, 8 * block + 2 * i, made[i / PAIRS].values[i % PAIRS]); });
        } else if (row.end) {
            for_each<1, 4 / PAIRS>([&](int, int n) TWILL_INLINE {
                if constexpr (ADDS)
                    T::add(start + 4 * block + n, made[n].values[0]);
                else
                    reinterpret_cast<Piece *>(start + 4 * block)[n] = made[n];
            });
        }
    });
}

//- sum_own
// As reduce_own, two columns at a time.
template <int COLS, class Value> TWILL_DEVICE void sum_own(float (&out)[1], Value value) {
    float2 chains[4] = {};
    for_each<1, COLS / 2>([&](int, int n) TWILL_INLINE {
        const float2 pair = two_of(value, 0, 2 * n);
        chains[n % 4] = n >= 4 ? add2(chains[n % 4], pair) : pair;
    });
    const float2 total = add2(add2(chains[0], chains[1]), add2(chains[2], chains[3]));
    out[0] = total.x + total.y;
}

//- load_columns
// Those of `held` that come before column COLS, from column `first` on.
#define TWILL_EIGHT(KIND, r) KIND((r)[0]), KIND((r)[1]), KIND((r)[2]), KIND((r)[3]), KIND((r)[4]), KIND((r)[5]), KIND((r)[6]), KIND((r)[7])
template <int COLS, int N> TWILL_DEVICE void load_columns(float (&held)[N], unsigned tile, int warp, int first) {
#pragma unroll
    for (int x = 0; x < N; x += 8) {
        const unsigned from = own_lanes(tile, warp, 0) + first + x;
        if (x / 16 * 16 + 16 > N || first + x / 16 * 16 + 16 > COLS) {
            if (first + x < COLS)
                asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
                             : TWILL_EIGHT("=f", held + x) : "r"(from) : "memory");
        } else if (x % 16 == 0) {
            asm volatile("tcgen05.ld.sync.aligned.32x32b.x16.b32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, [%16];"
                         : TWILL_EIGHT("=f", held + x), TWILL_EIGHT("=f", held + x + 8) : "r"(from) : "memory");
        }
    }
}

//- write_accumulator
template <int COLS, class Value> TWILL_DEVICE void write_accumulator(unsigned tile, int warp, Value value) {
#pragma unroll
    for (int x = 0; x < COLS; x += 8) {
        unsigned chunk[8];
        for_each<1, 4>([&](int, int n) TWILL_INLINE {
            const float2 pair = two_of(value, 0, x + 2 * n);
            chunk[2 * n] = __float_as_uint(pair.x);
            chunk[2 * n + 1] = __float_as_uint(pair.y);
        });
        store_columns(own_lanes(tile, warp, 0) + x, chunk);
    }
    finish_writing();
}

//- write_operand
// Two 16-bit elements a column, as an MMA reads its A.
template <int COLS, class Pair> TWILL_DEVICE void write_operand(unsigned tile, int warp, Pair pair) {
#pragma unroll
    for (int x = 0; x < COLS; x += 16) {
        unsigned chunk[8];
        fill_packed(chunk, [&](int, int ci) TWILL_INLINE { return pair(0, x + ci); });
        store_columns(own_lanes(tile, warp, 0) + x / 2, chunk);
    }
    finish_writing();
}

//- write_byte_operand
// Four 8-bit elements a column.
template <int COLS, class Pair> TWILL_DEVICE void write_byte_operand(unsigned tile, int warp, Pair pair) {
#pragma unroll
    for (int x = 0; x < COLS; x += 32) {
        unsigned chunk[8];
        fill_quads(chunk, [&](int, int ci) TWILL_INLINE { return pair(0, x + ci); });
        store_columns(own_lanes(tile, warp, 0) + x / 4, chunk);
    }
    finish_writing();
}
