// What TMA does, done by a warp's lanes, for a tensor that is not aligned for TMA. As there, a box's coordinates
// come innermost first, and its first element lies a multiple of 16 bytes into a row. Its rows run along DOWN.

//- Box
// Its elements have SIZE bytes.
template <int SIZE, int DOWN, int RANK> struct Box {
    unsigned long long corner; // the address of its first element, which may lie outside the tensor
    long long stride;          // from one of its rows to the next
    unsigned top, height;      // its first row, and the tensor's count of rows; none if it is outside otherwise
    unsigned left, width;      // the same, of its columns

    TWILL_DEVICE Box(const View &view, const int (&at)[RANK])
        : corner(view.address), stride(DOWN ? view.strides[DOWN] : 0), top(DOWN ? at[DOWN] : 0),
          height(DOWN ? view.extents[DOWN] : 1), left(at[0]), width(view.extents[0]) {
#pragma unroll
        for (int d = 0; d < RANK; d++) {
            corner += (unsigned long long)at[d] * view.strides[d];
            if (d != 0 && d != DOWN && (unsigned)at[d] >= (unsigned)view.extents[d])
                height = 0;
        }
    }
    TWILL_DEVICE bool has_row(unsigned y) const { return top + y < height; }
    TWILL_DEVICE bool has_column(unsigned x) const { return left + x < width; }
    // Of `most` bytes from `byte` on in a row, those that lie in the tensor.
    TWILL_DEVICE int bytes_at(unsigned byte, unsigned most) const {
        return has_column(byte / SIZE) ? min(width - (left + byte / SIZE), most / SIZE) * SIZE : 0;
    }
    TWILL_DEVICE unsigned long long row(unsigned y) const { return corner + y * (unsigned long long)stride; }
};

//- gather_word
// 4 bytes from an address that is a multiple of UNIT, which is 1 or 2. Those from `bytes` on are zeros.
template <int UNIT> TWILL_DEVICE unsigned gather_word(unsigned long long from, int bytes) {
    const auto *start = static_cast<const unsigned char *>(__cvta_global_to_generic(from));
    unsigned word = 0;
#pragma unroll
    for (int byte = 0; byte < 4; byte += UNIT) {
        const unsigned unit = byte >= bytes ? 0 : UNIT == 1 ? start[byte] : *reinterpret_cast<const unsigned short *>(start + byte);
        word |= unit << byte * 8;
    }
    return word;
}

//- load_pieces
// Fills a tile in pieces of SIZE bytes. A lane keeps to one piece of a panel's rows, and goes down them. If the pieces are
// not aligned, they are words that it puts together from UNIT bytes at a time, for several rows at once.
template <class Layout, int PANELS, int SIZE, int UNIT = SIZE, class Place>
TWILL_DEVICE void load_pieces(unsigned char *tile, const Place &box, int rows) {
    constexpr int LANES = Layout::pitch / SIZE, DOWN = 32 / LANES, PASSES = (Layout::rows + DOWN - 1) / DOWN;
    constexpr int BATCH = UNIT == 1 || PASSES % 8 ? 4 : 8;
    const unsigned own = fresh_lane();
#pragma unroll 1
    for (unsigned byte = own % LANES * SIZE; byte < PANELS * Layout::pitch; byte += Layout::pitch) {
        const int bytes = box.bytes_at(byte, SIZE);
        unsigned long long from = box.row(own / LANES) + byte;
#pragma unroll 1
        for (unsigned first = 0; first < PASSES; first += BATCH) {
            auto row = [&](int pass) TWILL_INLINE { return (first + pass) * DOWN + own / LANES; };
            auto place = [&](int pass) TWILL_INLINE { return tile + Layout::offset(row(pass), byte * 8 / Layout::Type::bits); };
            auto is_in_tile = [&](int pass) TWILL_INLINE { return Layout::rows % (BATCH * DOWN) == 0 || row(pass) < Layout::rows; };
            auto read = [&](int pass) TWILL_INLINE { return (int)row(pass) < rows && box.has_row(row(pass)) ? bytes : 0; };
            if constexpr (UNIT == SIZE) {
                for_each<1, BATCH>([&](int, int pass) TWILL_INLINE {
                    if (is_in_tile(pass))
                        copy_word<SIZE>(address_of(place(pass)), from, read(pass));
                    from += DOWN * box.stride;
                });
            } else {
                unsigned words[BATCH];
                for_each<1, BATCH>([&](int, int pass) TWILL_INLINE {
                    words[pass] = gather_word<UNIT>(from, read(pass));
                    from += DOWN * box.stride;
                });
                for_each<1, BATCH>([&](int, int pass) TWILL_INLINE {
                    if (is_in_tile(pass))
                        *reinterpret_cast<unsigned *>(place(pass)) = words[pass];
                });
            }
        }
    }
}

//- load_box
// Fills the PANELS of a tile, with zeros outside the tensor and from row `rows` on. It takes the largest pieces that all
// the rows' addresses allow, and each lane has finished with its own when it returns.
template <class Layout, int PANELS, int DOWN, int RANK>
TWILL_DEVICE void load_box(unsigned char *tile, const View &view, const int (&at)[RANK], int rows = Layout::rows) {
    constexpr int SIZE = (Layout::Type::bits + 7) / 8;
    const Box<SIZE, DOWN, RANK> box(view, at);
    const unsigned addresses = box.corner | box.stride;
    rows = min(rows, Layout::rows);
    if (addresses % 8 == 0)
        load_pieces<Layout, PANELS, 8>(tile, box, rows);
    else if (SIZE >= 4 || addresses % 4 == 0)
        load_pieces<Layout, PANELS, 4>(tile, box, rows);
    else if constexpr (SIZE < 4)
        load_pieces<Layout, PANELS, 4, SIZE>(tile, box, rows);
    asm volatile("cp.async.wait_all;" ::: "memory");
}

//- tma_can_store
// TMA writes whole chunks of 16 bytes, so it must not get a box in which a row ends inside one.
template <class Chunk, int RANK> TWILL_DEVICE bool tma_can_store(const View &view, const int (&at)[RANK]) {
    constexpr int SIZE = Chunk::Type::bits / 8;
    const bool rows_end_whole = view.extents[0] % (16 / SIZE) == 0;
    return view.mapped && (rows_end_whole || at[0] <= view.extents[0] - Chunk::pitch / SIZE);
}

//- store_box
// Stores or adds what of a staged chunk lies in the tensor. Like TMA's store, it commits one group.
template <class Chunk, bool ADDS, int DOWN, int RANK>
TWILL_DEVICE void store_box(const unsigned char *chunk, const View &view, const int (&at)[RANK]) {
    using T = typename Chunk::Type;
    constexpr int COLS = Chunk::pitch * 8 / T::bits;
    constexpr int LANES = COLS < 32 ? COLS : 32, ROWS_AT_ONCE = 32 / LANES, BATCH = Chunk::rows / ROWS_AT_ONCE % 8 ? 1 : 8;
    static_assert(32 % LANES == 0 && Chunk::rows % ROWS_AT_ONCE == 0);
    const Box<T::bits / 8, DOWN, RANK> box(view, at);
    const unsigned own = fresh_lane();
#pragma unroll 1
    for (unsigned x = own % LANES; x < COLS; x += LANES) {
        unsigned long long address = box.row(own / LANES) + x * sizeof(typename T::Stored);
#pragma unroll 1
        for (unsigned top = own / LANES; top < Chunk::rows; top += BATCH * ROWS_AT_ONCE) {
            typename T::Stored elements[BATCH];
            for_each<1, BATCH>([&](int, int n) TWILL_INLINE { elements[n] = Chunk::stored(chunk, top + n * ROWS_AT_ONCE, x); });
            for_each<1, BATCH>([&](int, int n) TWILL_INLINE {
                auto *to = (typename T::Stored *)__cvta_global_to_generic(address);
                address += ROWS_AT_ONCE * box.stride;
                if (!box.has_column(x) || !box.has_row(top + n * ROWS_AT_ONCE))
                    return;
                if constexpr (ADDS)
                    T::add(to, T::decode(elements[n]));
                else
                    *to = elements[n];
            });
        }
    }
    if (elect())
        commit_stores();
}

//- fence_global
// Orders this thread's writes to global memory before later ones by TMA.
TWILL_DEVICE void fence_global() {
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

//- land_stores
// Waits until this warp's stores, by TMA or by its lanes, can be seen by the loads of either.
TWILL_DEVICE void land_stores() {
    finish_stores();
    __threadfence();
    fence_global();
    __syncwarp();
}
