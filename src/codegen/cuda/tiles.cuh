// Tiles in shared memory, and their ways to and from global memory.

//- Tile
// Panels of ROWS rows of PITCH bytes. Swizzled, each row's 16-byte pieces are permuted as TMA and wgmma do it.
template <class T, int ROWS, int PITCH, bool SWIZZLED> struct Tile {
    using Type = T;
    static constexpr int rows = ROWS, pitch = PITCH, panel_bytes = ROWS * PITCH;

    // Where the rows from y on and the columns from x on begin, for TMA or an MMA, which swizzle by themselves.
    static TWILL_DEVICE constexpr int start(unsigned y, unsigned x) {
        return x * T::bits / 8 / PITCH * panel_bytes + y * PITCH + x * T::bits / 8 % PITCH;
    }

    // The same, in the units of a matrix descriptor.
    static TWILL_DEVICE constexpr int step(int y, int x) { return start(y, x) / 16; }

    static TWILL_DEVICE unsigned offset(unsigned y, unsigned x) {
        unsigned byte = x * T::bits / 8, flip = SWIZZLED ? y * PITCH / 8 & (PITCH - 16) : 0;
        return byte / PITCH * (ROWS * PITCH) + y * PITCH + (byte % PITCH ^ flip);
    }
    // `dx` columns on from an offset. The column there must have no bit in common with `dx`. With a constant `dx`
    // this is at most one instruction.
    static TWILL_DEVICE unsigned onward(unsigned from, unsigned dx) {
        unsigned byte = dx * T::bits / 8;
        return (SWIZZLED ? from ^ byte % PITCH : from + byte % PITCH) + byte / PITCH * (ROWS * PITCH);
    }
    static TWILL_DEVICE auto stored(const unsigned char *tile, int y, int x) {
        return stored_at<T>(tile + offset(y, x), T::bits == 4 ? x & 1 : 0);
    }
    template <class Value> static TWILL_DEVICE void write(unsigned char *tile, int y, int x, Value value) {
        *reinterpret_cast<typename T::Stored *>(tile + offset(y, x)) = T::encode(value);
    }
};

//- Lines
// LINES long rows, one after another, each folded into ROWS rows by COLS columns. Further rows repeat them.
template <class T, int LINES, int ROWS, int COLS> struct Lines : Tile<T, ROWS, T::bits, false> {
    static constexpr int lines = LINES, line_bytes = ROWS * COLS * T::bits / 8;

    static TWILL_DEVICE unsigned offset(unsigned y, unsigned x) {
        return y / ROWS % LINES * line_bytes + Tile<T, ROWS, T::bits, false>::offset(y % ROWS, x);
    }
    static TWILL_DEVICE auto stored(const unsigned char *tile, int y, int x) { return stored_at<T>(tile + offset(y, x), 0); }
};

//- Rows
// The first ROWS rows of a tile.
template <class Layout, int ROWS> struct Rows : Layout {
    static constexpr int rows = ROWS;
};

//- bytes_of
template <class Layout, int PANELS> constexpr int bytes_of = PANELS * Layout::rows * Layout::pitch;

//- decode_half
// One of two neighbours. A type may have a better way of its own.
template <class T> TWILL_DEVICE auto decode_half(T, typename T::Pair pair, int odd) {
    return T::decode(pair >> odd * T::bits);
}

//- word_in_piece
// The word that holds column x of row y. The compiler shares the load of 16 bytes among the columns in it.
template <class Layout> TWILL_DEVICE unsigned word_in_piece(const unsigned char *tile, int y, int x, int later = 0) {
    constexpr int BITS = Layout::Type::bits, PIECE = 128 / BITS;
    const uint4 piece = *reinterpret_cast<const uint4 *>(tile + Layout::onward(Layout::offset(y, 0), x - x % PIECE));
    unsigned words[] = {piece.x, piece.y, piece.z, piece.w};
    if constexpr (BITS == 8) // else it loads each pair by itself, and the rows meet in the same banks
        asm("" : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3]));
    return words[x % PIECE * BITS / 32 + later];
}

//- read_pair
// The thread's column `ci` of row y, from column `left` on. It comes with its neighbour in one access.
template <class Layout> TWILL_DEVICE auto read_pair(const unsigned char *tile, int y, int left, const Thread &me, int ci) {
    using T = typename Layout::Type;
    const int odd = ci % 2;
    const unsigned char *pair = tile + Layout::onward(Layout::offset(y, me.col(0)), left + ci / 2 * 8);
    if constexpr (T::bits == 4) {
        return T::decode(stored_at<T>(pair, odd));
    } else if constexpr (T::bits >= 32) {
        auto both = *reinterpret_cast<const typename T::Pair *>(pair);
        return T::decode(odd ? both.y : both.x);
    } else {
        return decode_half(T(), *reinterpret_cast<const typename T::Pair *>(pair), odd);
    }
}

//- stored_down
// The same for a transposed window, whose columns are the tile's rows from `top` on.
template <class Layout> TWILL_DEVICE auto stored_down(const unsigned char *tile, int top, int x, const Thread &me, int ci) {
    return stored_at<typename Layout::Type>(tile + Layout::offset(me.col(ci % 2), x) + (top + ci / 2 * 8) * Layout::pitch, 0);
}

//- read_matrix
// A window of a 16-bit tile from (`top`, `left`), as packed registers.
template <class Layout, bool TRANSPOSED, int N>
TWILL_DEVICE void read_matrix(unsigned (&out)[N], const unsigned char *tile, int top, int left) {
    const Thread me;
    unsigned down = me.first_row() + (me.lane() & 8), across = me.lane() / 16 * 8, line = me.lane() % 8;
    [[maybe_unused]] const unsigned first = address_of(tile) + Layout::offset(top + down + line, across);
    for_each<THREAD_ROWS / 2, N / THREAD_ROWS / 2>([&](int half, int n) TWILL_INLINE {
        unsigned *r = out + at(2 * half, 4 * n) / 2;
        if constexpr (TRANSPOSED)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[THREAD_ROWS]), "=r"(r[THREAD_ROWS + 1])
                         : "r"(address_of(tile) + Layout::offset(top + across + line, left + down + 16 * half) + 16 * n * Layout::pitch)
                         : "memory");
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[THREAD_ROWS]), "=r"(r[THREAD_ROWS + 1])
                         : "r"(Layout::onward(first, left + 16 * n) + 16 * half * Layout::pitch)
                         : "memory");
    });
}

//- Placed placed write_each
// An element for (`y`, `x`) of a tile, unless it is not `wanted`.
template <class Value> struct Placed {
    bool wanted;
    int y, x;
    Value value;
};

template <class Value> TWILL_DEVICE Placed<Value> placed(bool wanted, int y, int x, Value value) {
    return {wanted, y, x, value};
}

// A value may come from shared memory, and no load can pass a store. So several are made before any is stored.
template <class Layout, int ROWS, int COLS, class Make> TWILL_DEVICE void write_each(unsigned char *tile, Make element) {
    constexpr int BATCH = COLS % 4 ? COLS % 2 ? 1 : 2 : 4;
    for_each<1, COLS / BATCH>([&](int, int n) TWILL_INLINE {
        decltype(element(0, 0)) made[BATCH][ROWS];
        for_each<ROWS, BATCH>([&](int ri, int i) TWILL_INLINE { made[i][ri] = element(ri, n * BATCH + i); });
        for_each<ROWS, BATCH>([&](int ri, int i) TWILL_INLINE {
            if (made[i][ri].wanted)
                Layout::write(tile, made[i][ri].y, made[i][ri].x, made[i][ri].value);
        });
    });
}

//- write_rows
// A warp writes COLS columns of its rows, from its column pair `first` on, to (`top`, `left`). A pair may come from shared
// memory, and no load can pass a store. So several are made before any is stored.
template <class Layout, int COLS, class Pair>
TWILL_DEVICE void write_rows(unsigned char *tile, int top, int left, int first, Pair pair) {
    using T = typename Layout::Type;
    const Thread me;
    auto write = [&](int ri, int block, unsigned flip, typename T::Pair both) TWILL_INLINE {
        unsigned to = Layout::onward(Layout::offset(top + me.lane() / 4, me.col(0)) ^ flip, left + 8 * block);
        *reinterpret_cast<typename T::Pair *>(tile + to + 8 * ri * Layout::pitch) = both;
    };
    if constexpr (T::bits == 16 && COLS % 16 == 0) {
        constexpr int BATCH = COLS % 32 ? 1 : 2;
        for_each<THREAD_ROWS / 2, COLS / 16 / BATCH>([&](int half, int batch) TWILL_INLINE {
            unsigned made[2 * BATCH][2];
            for_each<2, 2 * BATCH>([&](int ri, int block) TWILL_INLINE {
                made[block][ri] = pair(2 * half + ri, first + 2 * (2 * BATCH * batch + block));
            });
            for_each<1, BATCH>([&](int, int n) TWILL_INLINE {
                unsigned to = Layout::onward(address_of(tile) + Layout::offset(top + me.lane() % 16, me.lane() / 16 * 8), left + 16 * (BATCH * batch + n));
                asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to + 16 * half * Layout::pitch),
                             "r"(made[2 * n][0]), "r"(made[2 * n][1]), "r"(made[2 * n + 1][0]), "r"(made[2 * n + 1][1])
                             : "memory");
            });
        });
    } else if constexpr (T::bits == 32 && COLS % 32 == 0 && Layout::pitch == 128) {
        // Neighbouring rows would meet in the same banks, so odd rows write their blocks in another order.
        const bool odd = me.lane() & 4 && left % 32 == 0;
        for_each<THREAD_ROWS, COLS / 32>([&](int ri, int n) TWILL_INLINE {
            typename T::Pair pairs[4];
            for_each<1, 4>([&](int, int i) TWILL_INLINE { pairs[i] = pair(ri, first + 2 * (4 * n + i)); });
            for_each<1, 2>([&](int, int i) TWILL_INLINE {
                write(ri, 4 * n + i, odd ? 64 : 0, odd ? pairs[i + 2] : pairs[i]);
                write(ri, 4 * n + i + 2, odd ? 64 : 0, odd ? pairs[i] : pairs[i + 2]);
            });
        });
    } else {
        constexpr int BATCH = COLS % 32 ? 1 : COLS % 64 ? 4 : 8;
        for_each<THREAD_ROWS, COLS / 8 / BATCH>([&](int ri, int n) TWILL_INLINE {
            typename T::Pair pairs[BATCH];
            for_each<1, BATCH>([&](int, int i) TWILL_INLINE { pairs[i] = pair(ri, first + 2 * (n * BATCH + i)); });
            for_each<1, BATCH>([&](int, int i) TWILL_INLINE { write(ri, n * BATCH + i, 0, pairs[i]); });
        });
    }
}

//- Major K_MAJOR MN_MAJOR
// Which of an operand's axes runs along a tile's rows in memory.
enum Major { K_MAJOR, MN_MAJOR };

//- REPEATED
// An operand has fewer rows than its MMA reads, and the rest are padding. A K-major one gives its first eight rows again
// and again, and another its first panel.
constexpr bool REPEATED = true;

//- matrix_descriptor
// A matrix descriptor of address 0. Its leading offset steps to the next panel, which a K-major operand never
// reaches, and its stride offset over eight rows. Both count 16 bytes.
template <class Layout, Major MAJOR, bool REPEATS> TWILL_DEVICE constexpr unsigned long long matrix_descriptor() {
    const unsigned long long next_panel = REPEATS ? 0 : Layout::panel_bytes / 16;
    const unsigned long long leading = MAJOR == K_MAJOR ? 1 : next_panel;
    const unsigned long long stride = REPEATS && MAJOR == K_MAJOR ? 0 : 8 * Layout::pitch / 16;
    const unsigned long long version = TWILL_DESCRIPTOR_VERSION;
    const unsigned long long swizzle = 1 + (Layout::pitch < 128) + (Layout::pitch < 64);
    return leading << 16 | stride << 32 | version << 46 | swizzle << 62;
}

//- Matrices
// Makes the matrix descriptors of tiles in shared memory.
struct Matrices {
    const void *shared;
    unsigned start; // of shared memory, as a descriptor has it

    TWILL_DEVICE Matrices(const void *base) : shared(base), start(settled((address_of(base) & 0x3FFFF) / 16, 0)){}

    // Of the operand that starts at (y, x). The result is opaque, so that a step from it stays one addition.
    template <class Layout, Major MAJOR, bool REPEATS = false>
    TWILL_DEVICE unsigned long long describe(const unsigned char *tile, unsigned y, unsigned x) const {
        unsigned long long descriptor = matrix_descriptor<Layout, MAJOR, REPEATS>();
        descriptor += start + (unsigned)(tile + Layout::start(y, x) - (const unsigned char *)shared) / 16;
        asm volatile("" : "+l"(descriptor));
        return descriptor;
    }
};

//- prefetch
TWILL_DEVICE void prefetch(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

//- expect_bytes
TWILL_DEVICE void expect_bytes(Barrier *barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_of(barrier)), "r"(bytes)
                 : "memory");
}

//- TWILL_TMA
// One TMA instruction. Its coordinates, innermost first, are operands 0 to RANK - 1, and the rest begin at 5.
#define TWILL_TMA_RANK(RANK, BEFORE, OPERANDS, LIST, AFTER, ...)                                            \
    if constexpr (sizeof(at) == RANK * sizeof(int))                                                          \
    asm volatile(BEFORE "." #RANK "d" OPERANDS ", {" LIST "}]" AFTER ";" ::"r"(at[0]), "r"(at[1 % RANK]),   \
                 "r"(at[2 % RANK]), "r"(at[3 % RANK]), "r"(at[4 % RANK]), __VA_ARGS__                        \
                 : "memory")
#define TWILL_TMA(BEFORE, OPERANDS, ...)                                                                     \
    TWILL_TMA_RANK(1, BEFORE, OPERANDS, "%0", __VA_ARGS__);                                                  \
    TWILL_TMA_RANK(2, BEFORE, OPERANDS, "%0, %1", __VA_ARGS__);                                              \
    TWILL_TMA_RANK(3, BEFORE, OPERANDS, "%0, %1, %2", __VA_ARGS__);                                          \
    TWILL_TMA_RANK(4, BEFORE, OPERANDS, "%0, %1, %2, %3", __VA_ARGS__);                                      \
    TWILL_TMA_RANK(5, BEFORE, OPERANDS, "%0, %1, %2, %3, %4", __VA_ARGS__)

//- tma_load
template <int RANK>
TWILL_DEVICE void tma_load(unsigned char *to, const TensorMap &map, const int (&at)[RANK], Barrier *full) {
    TWILL_TMA("cp.async.bulk.tensor", ".shared::cluster.global.tile.mbarrier::complete_tx::bytes [%6], [%5",
              ", [%7]", "l"(&map), "r"(address_of(to)), "r"(address_of(full)));
}

//- tma_load_once
// The same, of what nobody will read again, so L2 drops it before anything else.
template <int RANK> TWILL_DEVICE void tma_load_once(unsigned char *to, const TensorMap &map, const int (&at)[RANK], Barrier *full) {
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    TWILL_TMA("cp.async.bulk.tensor", ".shared::cluster.global.tile.mbarrier::complete_tx::bytes.L2::cache_hint [%6], [%5",
              ", [%7], %8", "l"(&map), "r"(address_of(to)), "r"(address_of(full)), "l"(policy));
}

//- tma_multicast
// To the same place, and the same barrier, in both blocks of the cluster.
template <int RANK>
TWILL_DEVICE void tma_multicast(unsigned char *to, const TensorMap &map, const int (&at)[RANK], Barrier *full) {
    TWILL_TMA("cp.async.bulk.tensor", ".shared::cluster.global.tile.mbarrier::complete_tx::bytes.multicast::cluster [%6], [%5",
              ", [%7], %8", "l"(&map), "r"(address_of(to)), "r"(address_of(full)), "h"((unsigned short)3));
}

//- commit_stores
TWILL_DEVICE void commit_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

//- tma_store
// A whole warp calls it, and one lane sends the box as a group of its own.
template <int RANK> TWILL_DEVICE void tma_store(const unsigned char *from, const TensorMap &map, const int (&at)[RANK]) {
    if (elect()) {
        TWILL_TMA("cp.async.bulk.tensor", ".global.shared::cta.tile.bulk_group [%5", ", [%6]", "l"(&map),
                  "r"(address_of(from)));
        commit_stores();
    }
}

//- tma_add
template <int RANK> TWILL_DEVICE void tma_add(const unsigned char *from, const TensorMap &map, const int (&at)[RANK]) {
    if (elect()) {
        TWILL_TMA("cp.reduce.async.bulk.tensor", ".global.shared::cta.add.tile.bulk_group [%5", ", [%6]", "l"(&map),
                  "r"(address_of(from)));
        commit_stores();
    }
}

//- wait_for_stores
// Until at most PENDING of this warp's TMA stores still read shared memory.
template <int PENDING> TWILL_DEVICE void wait_for_stores() {
    if (elect())
        asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
    __syncwarp();
}

//- finish_stores
// Until they have all landed, so that the next one to the same place comes after them.
TWILL_DEVICE void finish_stores() {
    if (elect())
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

//- write_columns
// A warp writes its rows of 16-bit elements, from its column pair `first` on, as the columns of a tile.
template <class Layout, class Pair> TWILL_DEVICE void write_columns(unsigned char *tile, int first, Pair pair) {
    const Thread me;
    for_each<THREAD_ROWS / 2, Layout::rows / 8>([&](int half, int n) TWILL_INLINE {
        const unsigned to = address_of(tile) + Layout::offset(me.lane() % 8, 16 * half + (me.lane() & 8));
        asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(to + 8 * n * Layout::pitch),
                     "r"(pair(2 * half, first + 2 * n)), "r"(pair(2 * half + 1, first + 2 * n))
                     : "memory");
    });
}

//- store_rows
// A warp stores its rows by itself, one chunk at a time through its own SLOTS staging buffers. With TURNS they become
// the chunk's columns. `send(chunk, x)` sends off the chunk that begins at its column x, and commits one group of stores.
template <class Chunk, int COLS, bool TURNS = false, int SLOTS, int SLOT_BYTES, class Pair, class Send>
TWILL_DEVICE void store_rows(unsigned char (&staging)[SLOTS][SLOT_BYTES], Pair pair, Send send) {
    constexpr int CHUNK_COLS = TURNS ? Chunk::rows : Chunk::pitch * 8 / Chunk::Type::bits;
    wait_for_stores<0>();
#pragma unroll
    for (int n = 0; n < COLS / CHUNK_COLS; n++) {
        if (n >= SLOTS)
            wait_for_stores<SLOTS - 1>();
        if constexpr (TURNS)
            write_columns<Chunk>(staging[n % SLOTS], n * CHUNK_COLS / ROW_THREADS, pair);
        else
            write_rows<Chunk, CHUNK_COLS>(staging[n % SLOTS], 0, 0, n * CHUNK_COLS / ROW_THREADS, pair);
        fence_async();
        __syncwarp();
        send(staging[n % SLOTS], n * CHUNK_COLS);
    }
}

//- copy_tile
// The loader's threads fill a tile that TMA cannot fetch. `element(y, x)` gives it as it is stored.
template <class Layout, int COLS, class Make> TWILL_DEVICE void copy_tile(unsigned char *tile, Make element) {
    using T = typename Layout::Type;
    constexpr int STEP = T::bits == 4 ? 2 : 1;
#pragma unroll 4
    for (unsigned i = fresh_lane() * STEP; i < Layout::rows * COLS; i += 32 * STEP) {
        typename T::Stored stored = element(i / COLS, i % COLS);
        if constexpr (STEP == 2)
            stored |= element(i / COLS, i % COLS + 1) << 4;
        *reinterpret_cast<typename T::Stored *>(tile + Layout::offset(i / COLS, i % COLS)) = stored;
    }
}

//- await_copies
// `full` does not complete until the copies that this lane has started are done.
TWILL_DEVICE void await_copies(Barrier *full) {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address_of(full)) : "memory");
}

//- copy_word
// Of SIZE bytes, of which those from `bytes` on are zeros.
template <int SIZE = 4> TWILL_DEVICE void copy_word(unsigned to, unsigned long long from, int bytes) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(SIZE), "r"(bytes) : "memory");
}

//- Element
// Where an element lies in its array. One that is outside its tensor is a zero.
struct Element {
    bool is_inside;
    long long offset;
};

//- copy_words
// The loader starts to fill a tile of 32-bit elements. `full` does not complete until that is done.
// `find(y, x)` gives an Element.
template <class Layout, int COLS, class Find> TWILL_DEVICE void copy_words(unsigned char *tile, const void *array, Barrier *full, Find find) {
    constexpr unsigned COUNT = Layout::rows * COLS;
#pragma unroll 4
    for (unsigned first = 0; first < COUNT; first += 32) {
        const unsigned i = first + lane(), y = Layout::rows > 1 ? i / COLS : 0, x = i - y * COLS;
        if (COUNT % 32 && i >= COUNT)
            break;
        const Element from = find(y, x);
        copy_word(address_of(tile) + Layout::offset(y, x), __cvta_generic_to_global(array) + 4 * from.offset, from.is_inside ? 4 : 0);
    }
    await_copies(full);
}

//- zero_rows
template <class Layout, int PANELS> TWILL_DEVICE void zero_rows(unsigned char *tile, int first) {
    for (int byte = (first > 0 ? first : 0) * Layout::pitch + lane() * 16; byte < Layout::rows * Layout::pitch; byte += 32 * 16)
        for (int panel = 0; panel < PANELS; panel++)
            *reinterpret_cast<uint4 *>(tile + panel * Layout::panel_bytes + byte) = make_uint4(0, 0, 0, 0);
}
