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

//- copy_rows
// The loader starts to fill a tile, with zeros for what its rows lack. `full` does not complete until that is done.
template <class Layout, int PANELS, class Where>
TWILL_DEVICE void copy_rows(unsigned char *tile, const void *array, Barrier *full, Where where) {
    constexpr int BITS = Layout::Type::bits, COLS = PANELS * Layout::pitch * 8 / BITS, PIECE = 128 / BITS, PAIR = BITS == 4 ? 2 : 1;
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
#pragma unroll 1
        for (int first = top; first < top + 32 * AT_ONCE; first += 32) {
            const Row own = where(first + lane());
            const unsigned long long start = own.end ? base + own.offset * BITS / 8 : base & ~15ull;
            if (__all_sync(0xFFFFFFFF, !own.first && start % 16 == 0 && (own.offset | own.end) % PAIR == 0))
                copy_short_rows<Layout, PANELS>(tile, first, start, own.end * BITS / 8);
            else
                copy_any_rows<Layout, COLS>(tile, first, array, own);
        }
    }
    await_copies(full);
}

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
        const int y = top + lane();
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

//- copy_line
// The loader starts to fill a tile with one row of LENGTH elements, in their own order. `full` does not complete until
// that is done. One bulk copy takes all the whole pieces of 16 bytes, if the row starts at one. The lanes do the rest.
template <class Stored, int LENGTH> TWILL_DEVICE void copy_line(unsigned char *tile, const void *array, Barrier *full, Row row) {
    constexpr int PIECE = 16 / sizeof(Stored);
    const Stored *from = static_cast<const Stored *>(array) + row.offset;
    const int bulk = row.first || (unsigned long long)from % 16 ? 0 : row.end / PIECE * PIECE;
    if (bulk && elect()) {
        const unsigned bytes = bulk * sizeof(Stored);
        asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" ::"r"(address_of(full)), "r"(bytes) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(address_of(tile)),
                     "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(address_of(full))
                     : "memory");
    }
    if (bulk == LENGTH)
        return;
    const int zeros = (row.end + PIECE - 1) / PIECE * PIECE;
#pragma unroll 4
    for (int x = bulk + lane(); x < zeros; x += 32)
        reinterpret_cast<Stored *>(tile)[x] = x >= row.first && x < row.end ? from[x] : 0;
#pragma unroll 1
    for (int x = zeros / PIECE + lane(); x < LENGTH / PIECE; x += 32)
        reinterpret_cast<uint4 *>(tile)[x] = make_uint4(0, 0, 0, 0);
}

//- copy_lines
template <class Layout, int LENGTH, class Where>
TWILL_DEVICE void copy_lines(unsigned char *tile, const void *array, Barrier *full, Where where) {
#pragma unroll 1
    for (int y = 0; y < Layout::lines; y++)
        copy_line<typename Layout::Type::Stored, LENGTH>(tile + y * Layout::line_bytes, array, full, where(y));
}

//- half_of
template <class T> TWILL_DEVICE auto half_of(typename T::Pair pair, int odd) {
    if constexpr (T::bits >= 32)
        return T::decode(odd ? pair.y : pair.x);
    else
        return T::decode(pair >> odd * T::bits & ((1 << T::bits) - 1));
}

//- store_pairs
// Each thread stores, or adds, its own pairs of the first COLS columns. Each 8 of those lie STEP after the 8 before.
// Where a warp has a row that is cut short or
// lies at an odd place, it takes one element at a time.
template <class T, bool ADDS, int COLS, int STEP, class Pair, class Where> TWILL_DEVICE void store_pairs(void *array, Pair pair, Where where) {
    using Two = typename T::Pair;
    constexpr int BLOCKS = (COLS + 7) / 8, BATCH = BLOCKS % 4 ? 1 : 4, SPAN = COLS + (BLOCKS - 1) * (STEP - 8);
    const Thread me;
    Row rows[THREAD_ROWS];
    bool is_whole = COLS % 2 == 0 && (unsigned long long)array % sizeof(Two) == 0;
    for_each<THREAD_ROWS, 1>([&](int ri, int) TWILL_INLINE {
        rows[ri] = where(ri, 0);
        is_whole &= rows[ri].offset % 2 == 0 && (rows[ri].end == 0 || rows[ri].end - rows[ri].first == SPAN);
    });
    is_whole = __all_sync(0xFFFFFFFF, is_whole);
    for_each<1, BLOCKS / BATCH>([&](int, int batch) TWILL_INLINE {
        Two pairs[THREAD_ROWS][BATCH];
        for_each<THREAD_ROWS, BATCH>([&](int ri, int i) TWILL_INLINE { pairs[ri][i] = pair(ri, 2 * (batch * BATCH + i)); });
        if (is_whole) {
            for_each<THREAD_ROWS, BATCH>([&](int ri, int i) TWILL_INLINE {
                const int block = batch * BATCH + i;
                Two *to = static_cast<Two *>(array) + (rows[ri].offset >> 1) + me.lane() % 4 + STEP / 2 * block;
                if (!rows[ri].end || (8 * block + 8 > COLS && me.col(2 * block) >= COLS))
                    return;
                if constexpr (ADDS)
                    T::add(to, pairs[ri][i]);
                else
                    *to = pairs[ri][i];
            });
            return;
        }
        for_each<THREAD_ROWS, 2 * BATCH>([&](int ri, int i) TWILL_INLINE {
            const int x = me.col(i % 2) + (batch * BATCH + i / 2) * STEP;
            if (x < rows[ri].first || x >= rows[ri].end)
                return;
            if constexpr (ADDS)
                add_to<T>(array, rows[ri].offset + x, half_of<T>(pairs[ri][i / 2], i % 2));
            else
                store<T>(array, rows[ri].offset + x, half_of<T>(pairs[ri][i / 2], i % 2));
        });
    });
}
