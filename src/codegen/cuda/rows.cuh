// Tiles whose rows lie anywhere in a tensor: gathers, scatters, and stores that TMA does not make.

//- Row row_at
// A row of a tile starts at element `offset` of its tensor, which has its elements from `first` up to `end`.
struct Row {
    long long offset;
    int first, end;
};

// The row starts at column `origin` of the tensor's `extent`.
template <int COLS> TWILL_DEVICE Row row_at(bool exists, long long offset, int origin, int extent) {
    const long long room = (long long)extent - origin;
    const int first = origin < 0 ? -max(origin, -COLS) : 0, end = room < COLS ? room > 0 ? (int)room : 0 : COLS;
    return exists && first < end ? Row{offset, first, end} : Row{0, 0, 0};
}

//- copy_piece
// 16 bytes, of which those from `bytes` on are zeros.
TWILL_DEVICE void copy_piece(unsigned to, unsigned long long from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}

//- copy_whole_rows
// Fills a band of 32 rows from `top` on. Each lane has found one of them: it starts `pieces` times 16 bytes past `base`
// and has all its columns, or it does not exist. A few lanes share each row, and each copies 16 bytes of every panel.
template <class Layout, int PANELS>
TWILL_DEVICE void copy_whole_rows(unsigned char *tile, int top, unsigned long long base, unsigned pieces, bool exists) {
    constexpr int LANES = Layout::pitch / 16, DOWN = 32 / LANES;
    const unsigned y = lane() / LANES, byte = lane() % LANES * 16;
    const unsigned existing = __ballot_sync(0xFFFFFFFF, exists) >> y;
#pragma unroll
    for (int down = 0; down < 32; down += DOWN) {
        const unsigned long long from = base + byte + 16ull * __shfl_sync(0xFFFFFFFF, pieces, y + down);
        // The swizzle repeats after eight rows.
        const unsigned to = address_of(tile) + top * Layout::pitch + Layout::offset(y + down % 8, byte * 8 / Layout::Type::bits);
#pragma unroll
        for (int panel = 0; panel < PANELS; panel++)
            if (Layout::rows % 32 == 0 || top + y + down < Layout::rows)
                copy_piece(to + down / 8 * 8 * Layout::pitch + panel * Layout::panel_bytes, from + panel * Layout::pitch,
                           existing >> down & 1 ? 16 : 0);
    }
}

//- copy_short_rows
// Fills a band in the same way, where the lane's row has only so many `bytes` from an aligned `start`.
template <class Layout, int PANELS>
TWILL_DEVICE void copy_short_rows(unsigned char *tile, int top, unsigned long long start, int bytes) {
    constexpr int LANES = Layout::pitch / 16;
    const unsigned byte = lane() % LANES * 16;
#pragma unroll 1
    for (int pass = 0; pass < LANES; pass++) {
        const unsigned y = pass * (32 / LANES) + lane() / LANES;
        const unsigned long long from = __shfl_sync(0xFFFFFFFF, start, y) + byte;
        const int left = __shfl_sync(0xFFFFFFFF, bytes, y) - byte;
        const unsigned to = address_of(tile) + Layout::offset(top + y, byte * 8 / Layout::Type::bits);
#pragma unroll
        for (int panel = 0; panel < PANELS; panel++)
            if (Layout::rows % 32 == 0 || top + y < Layout::rows)
                copy_piece(to + panel * Layout::panel_bytes, from + panel * Layout::pitch, min(max(left - panel * Layout::pitch, 0), 16));
    }
}

//- copy_any_rows
// Fills a band of any rows. The lanes copy each row element by element.
template <class Layout, int COLS> TWILL_DEVICE void copy_any_rows(unsigned char *tile, int top, const void *array, Row own) {
    using T = typename Layout::Type;
    constexpr int PAIR = T::bits == 4 ? 2 : 1;
#pragma unroll 1
    for (int y = 0; y < 32 && top + y < Layout::rows; y++) {
        const Row row = {__shfl_sync(0xFFFFFFFF, own.offset, y), __shfl_sync(0xFFFFFFFF, own.first, y), __shfl_sync(0xFFFFFFFF, own.end, y)};
        auto element = [&](int x) TWILL_INLINE { return x >= row.first && x < row.end ? stored_at<T>(array, row.offset + x) : 0; };
#pragma unroll 1
        for (int x = lane() * PAIR; x < COLS; x += 32 * PAIR) {
            auto *to = reinterpret_cast<typename T::Stored *>(tile + Layout::offset(top + y, x));
            if constexpr (PAIR == 2)
                *to = element(x) | element(x + 1) << 4;
            else
                *to = element(x);
        }
    }
}

//- copy_bands
// Fills the bands from row `top` up to `end`, with rows that may be short or unaligned.
template <class Layout, int PANELS, class Where>
TWILL_DEVICE void copy_bands(unsigned char *tile, const void *array, int top, int end, Where where) {
    constexpr int BITS = Layout::Type::bits, COLS = PANELS * Layout::pitch * 8 / BITS, PAIR = BITS == 4 ? 2 : 1;
    const unsigned long long base = __cvta_generic_to_global(array);
#pragma unroll 1
    for (int first = top; first < end; first += 32) {
        const Row own = where(first + lane());
        const unsigned long long start = own.end ? base + own.offset * BITS / 8 : base & ~15ull;
        if (__all_sync(0xFFFFFFFF, !own.first && start % 16 == 0 && (own.offset | own.end) % PAIR == 0))
            copy_short_rows<Layout, PANELS>(tile, first, start, own.end * BITS / 8);
        else
            copy_any_rows<Layout, COLS>(tile, first, array, own);
    }
}

//- copy_uneven_rows
// As copy_rows, but slowly and in few registers.
template <class Layout, int PANELS, class Where>
TWILL_DEVICE void copy_uneven_rows(unsigned char *tile, const void *array, Barrier *full, Where where) {
    copy_bands<Layout, PANELS>(tile, array, 0, Layout::rows, where);
    await_copies(full);
}

//- copy_rows
// The loader starts to fill a tile, with zeros for what its rows lack. `full` does not complete until that is done.
template <class Layout, int PANELS, class Where>
TWILL_DEVICE void copy_rows(unsigned char *tile, const void *array, Barrier *full, Where where) {
    constexpr int BITS = Layout::Type::bits, COLS = PANELS * Layout::pitch * 8 / BITS, PIECE = 128 / BITS;
    const unsigned long long base = __cvta_generic_to_global(array);
    // One warp does it all, so it finds several bands at once, whose instructions fill one another's latencies.
    constexpr int BANDS = (Layout::rows + 31) / 32, AT_ONCE = BANDS % 4 == 0 ? 4 : BANDS % 3 == 0 ? 3 : 2 - BANDS % 2;
#pragma unroll 1
    for (int top = 0; top < Layout::rows; top += 32 * AT_ONCE) {
        unsigned pieces[AT_ONCE];
        bool exists[AT_ONCE], are_whole = base % 16 == 0;
#pragma unroll
        for (int band = 0; band < AT_ONCE; band++) {
            const Row own = where(top + 32 * band + lane());
            pieces[band] = (unsigned long long)own.offset / PIECE;
            exists[band] = own.end;
            // Its offset must be a whole number of pieces, and fit in 32 bits as that.
            are_whole &= !(own.offset & ~(0xFFFFFFFFll * PIECE)) & !own.first & (own.end % COLS == 0);
        }
        if (__all_sync(0xFFFFFFFF, are_whole)) {
#pragma unroll
            for (int band = 0; band < AT_ONCE; band++)
                copy_whole_rows<Layout, PANELS>(tile, top + 32 * band, base, pieces[band], exists[band]);
            continue;
        }
        copy_bands<Layout, PANELS>(tile, array, top, top + 32 * AT_ONCE, where);
    }
    await_copies(full);
}

//- KeptRows
// The rows of a gather that are the same in every trip. Each lane keeps the starts of those that it helps to copy.
template <class Layout> struct KeptRows {
    static constexpr int PIECE = 128 / Layout::Type::bits, LANES = Layout::pitch / 16, DOWN = 32 / LANES;
    static constexpr int PASSES = (Layout::rows + DOWN - 1) / DOWN;
    static constexpr unsigned NO_ROW = 0xFFFFFFFF;
    unsigned long long base;
    unsigned pieces[PASSES]; // of 16 bytes, past `base`
    bool are_aligned;

    // `where` gives each row's column 0.
    template <class Where> TWILL_DEVICE KeptRows(const void *array, Where where) : base(__cvta_generic_to_global(array)) {
        bool is_aligned = base % 16 == 0;
#pragma unroll
        for (int top = 0; top < Layout::rows; top += 32) {
            const Element own = where(top + lane());
            const unsigned start = own.is_inside ? (unsigned long long)own.offset / PIECE : NO_ROW;
            is_aligned &= !own.is_inside || ((int)start >= 0 && (long long)start * PIECE == own.offset);
#pragma unroll
            for (int down = 0; down < 32 && top + down < Layout::rows; down += DOWN)
                pieces[(top + down) / DOWN] = __shfl_sync(0xFFFFFFFF, start, lane() / LANES + down);
        }
        are_aligned = __all_sync(0xFFFFFFFF, is_aligned);
    }

    // As copy_rows, from column `origin` of `extent`. False, with nothing done, unless the rows are whole and aligned.
    template <int PANELS> TWILL_DEVICE bool copy(unsigned char *tile, Barrier *full, int origin, int extent) const {
        if (!are_aligned || origin < 0 || origin % PIECE || (long long)extent - origin < PANELS * LANES * PIECE)
            return false;
        const unsigned y = lane() / LANES, byte = lane() % LANES * 16;
        const unsigned long long first = base + byte + 16ull * (origin / PIECE);
        // Any from 2^31 on would do. With a constant, ptxas packs all the tests into bits before the loop, which is slower.
        const unsigned limit = NO_ROW - origin;
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            const int down = pass * DOWN;
            const unsigned to = address_of(tile) + Layout::offset(y + down % 8, byte * 8 / Layout::Type::bits);
            unsigned long long from; // the compiler would add the column to each row first, in four instructions
            asm("mad.wide.u32 %0, %1, 16, %2;" : "=l"(from) : "r"(pieces[pass]), "l"(first));
#pragma unroll
            for (int panel = 0; panel < PANELS; panel++)
                if (Layout::rows % DOWN == 0 || y + down < Layout::rows)
                    copy_piece(to + down / 8 * 8 * Layout::pitch + panel * Layout::panel_bytes, from + panel * Layout::pitch,
                               pieces[pass] < limit ? 16 : 0);
        }
        await_copies(full);
        return true;
    }
};

//- copy_odd_rows
// The same for the first COLS columns of short rows that start at no multiple of 16 bytes. Each lane copies a row of each band
// in words. If some row does not start at a word either, the lanes then copy the tile element by element.
template <class Layout, int COLS, class Where>
TWILL_DEVICE void copy_odd_rows(unsigned char *tile, const void *array, Barrier *full, Where where) {
    using T = typename Layout::Type;
    constexpr int WORDS = COLS * T::bits / 32, ELEMENT_BYTES = (T::bits + 7) / 8, PAIR = T::bits == 4 ? 2 : 1;
    const unsigned long long base = __cvta_generic_to_global(array);
    bool are_aligned = true;
#pragma unroll WORDS <= 4 ? 4 : 1
    for (int top = 0; top < Layout::rows; top += 32) {
        const int y = top + (WORDS <= 4 ? lane() : fresh_lane()); // a few addresses are worth keeping
        const Row row = where(y);
        const unsigned long long start = base + row.offset * T::bits / 8;
        const bool is_aligned = !row.first & (start % 4 == 0) & ((row.offset | row.end) % PAIR == 0);
        const int bytes = is_aligned ? row.end * T::bits / 8 : 0;
        are_aligned &= is_aligned;
        // NVRTC 13.0 computes wrong offsets if this loop is unrolled only in part.
#pragma unroll
        for (int word = 0; word < WORDS; word++)
            if (Layout::rows % 32 == 0 || y < Layout::rows)
                copy_word(address_of(tile) + Layout::offset(y, word * 32 / T::bits) + 4 * word % ELEMENT_BYTES,
                          (start & ~3ull) + 4 * word, min(max(bytes - 4 * word, 0), 4));
    }
    if (__all_sync(0xFFFFFFFF, are_aligned))
        return await_copies(full);
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncwarp();
    copy_tile<Layout, COLS>(tile, [&](int y, int x) TWILL_INLINE {
        const Row row = where(y);
        return x >= row.first && x < row.end ? stored_at<T>(array, row.offset + x) : 0;
    });
}

//- copy_bulk
// One lane starts to copy COUNT runs of `bytes`, a multiple of 16, from the addresses `from(y)`. They land PITCH apart.
template <int COUNT, int PITCH, class From> TWILL_DEVICE void copy_bulk(unsigned char *to, unsigned bytes, Barrier *full, From from) {
    if (!elect())
        return;
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" ::"r"(address_of(full)), "r"(COUNT * bytes) : "memory");
#pragma unroll
    for (int y = 0; y < COUNT; y++)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(address_of(to) + y * PITCH),
                     "l"(from(y)), "r"(bytes), "r"(address_of(full))
                     : "memory");
}

//- zero_pieces
// Clears COUNT lines of PITCH bytes from byte `first` on, which is a multiple of 16.
template <int COUNT, int PITCH> TWILL_DEVICE void zero_pieces(unsigned char *lines, int first) {
#pragma unroll 1
    for (int byte = first + 16 * lane(); byte < PITCH; byte += 32 * 16)
#pragma unroll
        for (int y = 0; y < COUNT; y++)
            *reinterpret_cast<uint4 *>(lines + y * PITCH + byte) = make_uint4(0, 0, 0, 0);
}

//- copy_shifted
// Copies whole pieces of 16 bytes from an address that is no multiple of 16. Each is cut from the two aligned pieces
// that it lies across, so those must be in the tensor.
TWILL_DEVICE void copy_shifted(unsigned char *to, unsigned long long from, int pieces) {
    constexpr int BATCH = 4;
    const unsigned words = from % 16 / 4, bits = from % 4 * 8;
    const uint4 *aligned = static_cast<const uint4 *>(__cvta_global_to_generic(from & ~15ull));
#pragma unroll 1
    for (int first = lane(); first < pieces; first += 32 * BATCH) {
        uint4 loaded[BATCH][2];
        for_each<2, BATCH>([&](int side, int n) TWILL_INLINE { loaded[n][side] = aligned[min(first + 32 * n, pieces - 1) + side]; });
        for_each<1, BATCH>([&](int, int n) TWILL_INLINE {
            const uint4 a = loaded[n][0], b = loaded[n][1];
            unsigned word[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
            for_each<1, 6>([&](int, int i) TWILL_INLINE { word[i] = words & 2 ? word[i + 2] : word[i]; });
            for_each<1, 5>([&](int, int i) TWILL_INLINE { word[i] = words & 1 ? word[i + 1] : word[i]; });
            for_each<1, 4>([&](int, int i) TWILL_INLINE { word[i] = __funnelshift_r(word[i], word[i + 1], bits); });
            if (first + 32 * n < pieces)
                reinterpret_cast<uint4 *>(to)[first + 32 * n] = make_uint4(word[0], word[1], word[2], word[3]);
        });
    }
}

//- copy_any_line
// Fills a line of PITCH bytes with any row. Only the elements at its two ends are copied singly.
template <class Stored, int PITCH> TWILL_DEVICE void copy_any_line(unsigned char *line, const void *array, Barrier *full, Row row) {
    constexpr int PIECE = 16 / sizeof(Stored);
    const Stored *elements = static_cast<const Stored *>(array) + row.offset;
    const unsigned long long start = __cvta_generic_to_global(elements);
    const int margin = start % 16 != 0;
    const int all = (row.end + PIECE - 1) / PIECE;
    const int first = min((row.first + PIECE - 1) / PIECE + margin, all);
    const int pieces = max(row.end / PIECE - margin - first, 0);
    if (margin)
        copy_shifted(line + 16 * first, start + 16 * first, pieces);
    else if (pieces)
        copy_bulk<1, PITCH>(line + 16 * first, 16 * pieces, full, [&](int) TWILL_INLINE { return start + 16 * first; });
#pragma unroll 1
    for (int i = lane(); i < (all - pieces) * PIECE; i += 32) {
        const int x = i < first * PIECE ? i : i + pieces * PIECE;
        reinterpret_cast<Stored *>(line)[x] = x >= row.first && x < row.end ? elements[x] : 0;
    }
    zero_pieces<1, PITCH>(line, 16 * all);
}

//- copy_any_lines
template <class Layout, class Where> TWILL_DEVICE void copy_any_lines(unsigned char *tile, const void *array, Barrier *full, Where where) {
    constexpr int PITCH = Layout::line_bytes;
#pragma unroll 1
    for (int y = 0; y < Layout::lines; y++)
        copy_any_line<typename Layout::Type::Stored, PITCH>(tile + y * PITCH, array, full, where(y));
}

//- copy_aligned_lines
// Fills each line with so many `bytes` from the address `from(y)`, and then with zeros.
template <class Layout, class From> TWILL_DEVICE void copy_aligned_lines(unsigned char *tile, int bytes, Barrier *full, From from) {
    constexpr int LINES = Layout::lines, PITCH = Layout::line_bytes;
    copy_bulk<LINES, PITCH>(tile, bytes, full, from);
    if (bytes < PITCH)
        zero_pieces<LINES, PITCH>(tile, bytes);
}

//- copy_lines
// The loader starts to fill each line of a tile with a row, in its own order. `full` does not complete until that is done.
template <class Layout, class Where> TWILL_DEVICE void copy_lines(unsigned char *tile, const void *array, Barrier *full, Where where) {
    using Stored = typename Layout::Type::Stored;
    constexpr int LINES = Layout::lines;
    const Row top = where(0);
    const unsigned long long start = __cvta_generic_to_global(array) + top.offset * sizeof(Stored);
    const long long stride = LINES > 1 ? (where(1).offset - top.offset) * sizeof(Stored) : 0;
    const int bytes = top.end * sizeof(Stored);
    // If the first row and the last exist, so do those between them.
    if (bytes && where(LINES - 1).end && !top.first && (start | stride | bytes) % 16 == 0) {
        return copy_aligned_lines<Layout>(tile, bytes, full, [&](int y) TWILL_INLINE { return start + y * stride; });
    }
    copy_any_lines<Layout>(tile, array, full, where);
}

//- gather_lines
// The same for rows that lie anywhere. Each lane finds one, so that their indices are loaded together.
template <class Layout, class Where> TWILL_DEVICE void gather_lines(unsigned char *tile, const void *array, Barrier *full, Where where) {
    using Stored = typename Layout::Type::Stored;
    constexpr int LINES = Layout::lines;
    const Row own = where(lane() % LINES);
    const unsigned long long start = __cvta_generic_to_global(array) + own.offset * sizeof(Stored);
    const int bytes = __shfl_sync(0xFFFFFFFF, own.end, 0) * sizeof(Stored);
    // A row that exists is as long as the others.
    if (__all_sync(0xFFFFFFFF, own.end && !own.first && (start | bytes) % 16 == 0)) {
        unsigned long long starts[LINES];
#pragma unroll
        for (int y = 0; y < LINES; y++)
            starts[y] = __shfl_sync(0xFFFFFFFF, start, y);
        return copy_aligned_lines<Layout>(tile, bytes, full, [&](int y) TWILL_INLINE { return starts[y]; });
    }
    copy_any_lines<Layout>(tile, array, full, where);
}

//- half_of
template <class T> TWILL_DEVICE auto half_of(typename T::Pair pair, int odd) {
    if constexpr (T::bits >= 32)
        return T::decode(odd ? pair.y : pair.x);
    else
        return T::decode(pair >> odd * T::bits & ((1 << T::bits) - 1));
}

//- store_pair
template <class T, bool ADDS> TWILL_DEVICE void store_pair(typename T::Pair *to, typename T::Pair pair) {
    if constexpr (ADDS)
        T::add(to, pair);
    else
        *to = pair;
}

//- first_pair
// The thread's first pair of a row. The address is opaque, or the compiler would work it out again beside each store.
template <class Pair> TWILL_DEVICE Pair *first_pair(void *array, Row row, const Thread &me) {
    unsigned long long address = __cvta_generic_to_global(static_cast<Pair *>(array) + (row.offset >> 1) + me.lane() % 4);
    asm volatile("" : "+l"(address));
    return static_cast<Pair *>(__cvta_global_to_generic(address));
}

//- store_halves
// One at a time, to columns `x` and `x` + 1 if the row has them.
template <class T, bool ADDS> TWILL_DEVICE void store_halves(void *array, Row row, int x, typename T::Pair pair) {
    for_each<1, 2>([&](int, int odd) TWILL_INLINE {
        if (x + odd < row.first || x + odd >= row.end)
            return;
        if constexpr (ADDS)
            add_to<T>(array, row.offset + x + odd, half_of<T>(pair, odd));
        else
            store<T>(array, row.offset + x + odd, half_of<T>(pair, odd));
    });
}

//- store_pairs
// Each thread stores, or adds, its own pairs of the first COLS columns. Where a warp has a row that is cut short or
// lies at an odd place, it takes one element at a time.
template <class T, bool ADDS, int COLS, class Pair, class Where> TWILL_DEVICE void store_pairs(void *array, Pair pair, Where where) {
    using Two = typename T::Pair;
    constexpr int BLOCKS = (COLS + 7) / 8, BATCH = BLOCKS % 4 ? 1 : 4;
    const Thread me;
    Row rows[THREAD_ROWS];
    bool is_whole = COLS % 2 == 0 && (unsigned long long)array % sizeof(Two) == 0;
    for_each<THREAD_ROWS, 1>([&](int ri, int) TWILL_INLINE {
        rows[ri] = where(ri, 0);
        is_whole &= rows[ri].offset % 2 == 0 && (rows[ri].end == 0 || rows[ri].end - rows[ri].first == COLS);
    });
    is_whole = __all_sync(0xFFFFFFFF, is_whole);
    for_each<1, BLOCKS / BATCH>([&](int, int batch) TWILL_INLINE {
        Two pairs[THREAD_ROWS][BATCH];
        for_each<THREAD_ROWS, BATCH>([&](int ri, int i) TWILL_INLINE { pairs[ri][i] = pair(ri, 2 * (batch * BATCH + i)); });
        if (is_whole) {
            for_each<THREAD_ROWS, BATCH>([&](int ri, int i) TWILL_INLINE {
                const int block = batch * BATCH + i;
                Two *to = static_cast<Two *>(array) + (rows[ri].offset >> 1) + me.lane() % 4 + 4 * block;
                if (rows[ri].end && (8 * block + 8 <= COLS || me.col(2 * block) < COLS))
                    store_pair<T, ADDS>(to, pairs[ri][i]);
            });
            return;
        }
        for_each<THREAD_ROWS, BATCH>([&](int ri, int i) TWILL_INLINE {
            store_halves<T, ADDS>(array, rows[ri], me.col(2 * (batch * BATCH + i)), pairs[ri][i]);
        });
    });
}

//- store_lines
// The same for folded rows, in which each 8 columns lie STEP after the 8 before. If they may END_EARLY, each pair is tested.
template <class T, bool ADDS, int COLS, int STEP, bool END_EARLY, class Pair, class Where>
TWILL_DEVICE void store_lines(void *array, Pair pair, Where where) {
    using Two = typename T::Pair;
    const Thread me;
    Row rows[THREAD_ROWS];
    bool in_pairs = (unsigned long long)array % sizeof(Two) == 0;
    for_each<THREAD_ROWS, 1>([&](int ri, int) TWILL_INLINE {
        rows[ri] = where(ri, 0);
        in_pairs &= !rows[ri].first && (rows[ri].offset | rows[ri].end) % 2 == 0;
    });
    if (!__all_sync(0xFFFFFFFF, in_pairs)) {
        for_each<THREAD_ROWS, COLS / 8>([&](int ri, int block) TWILL_INLINE {
            store_halves<T, ADDS>(array, rows[ri], me.col(0) + STEP * block, pair(ri, 2 * block));
        });
        return;
    }
    Two *starts[THREAD_ROWS];
    for_each<THREAD_ROWS, 1>([&](int ri, int) TWILL_INLINE { starts[ri] = first_pair<Two>(array, rows[ri], me); });
    for_each<THREAD_ROWS, COLS / 8>([&](int ri, int block) TWILL_INLINE {
        const Two both = pair(ri, 2 * block);
        if (END_EARLY ? STEP * block < rows[ri].end - me.col(0) : rows[ri].end)
            store_pair<T, ADDS>(starts[ri] + STEP / 2 * block, both);
    });
}
