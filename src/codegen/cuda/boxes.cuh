// What TMA does, done by a warp's lanes, for a tensor that is not aligned for TMA. As there, a box's coordinates
// come innermost first, and its first element lies a multiple of 16 bytes into a row. Its rows run along DOWN.

//- Box
template <int DOWN, int RANK> struct Box {
    unsigned long long corner; // the address of its first element, which may lie outside the tensor
    long long stride;          // from one of its rows to the next
    unsigned top, height;      // its first row, and the tensor's count of rows; none if it is outside otherwise

    TWILL_DEVICE Box(const View &view, const int (&at)[RANK])
        : corner(view.address), stride(DOWN ? view.strides[DOWN] : 0), top(DOWN ? at[DOWN] : 0),
          height(DOWN ? view.extents[DOWN] : 1) {
#pragma unroll
        for (int d = 0; d < RANK; d++) {
            corner += (unsigned long long)at[d] * view.strides[d];
            if (d != 0 && d != DOWN && (unsigned)at[d] >= (unsigned)view.extents[d])
                height = 0;
        }
    }
    TWILL_DEVICE bool has_row(unsigned y) const { return top + y < height; }
    TWILL_DEVICE unsigned long long row(unsigned y) const { return corner + y * (unsigned long long)stride; }
};

//- copy_pieces
// Starts the copy of 16 bytes in pieces of SIZE. Those from `bytes` on become zeros.
template <int SIZE> TWILL_DEVICE void copy_pieces(unsigned char *to, unsigned long long from, int bytes) {
#pragma unroll
    for (int done = 0; done < 16; done += SIZE) {
        const int read = min(max(bytes - done, 0), SIZE);
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address_of(to) + done),
                     "l"(read ? from + done : from), "n"(SIZE), "r"(read)
                     : "memory");
    }
}

//- gather_chunk
// 16 bytes from any element's address. Those from `bytes` on are zeros.
template <class Unit> TWILL_DEVICE uint4 gather_chunk(unsigned long long from, int bytes) {
    const auto *elements = (const Unit *)__cvta_global_to_generic(from);
    unsigned words[4] = {};
#pragma unroll
    for (int byte = 0; byte < 16; byte += sizeof(Unit))
        if (byte < bytes)
            words[byte / 4] |= (unsigned)elements[byte / sizeof(Unit)] << byte % 4 * 8;
    return make_uint4(words[0], words[1], words[2], words[3]);
}

//- load_box
// Fills the PANELS of a tile, with zeros outside the tensor and from row `rows` on. Each lane takes chunks of 16
// bytes, in the largest pieces that their address allows, and has finished with them when it returns.
template <class Layout, int PANELS, int DOWN, int RANK>
TWILL_DEVICE void load_box(unsigned char *tile, const View &view, const int (&at)[RANK], int rows = Layout::rows) {
    constexpr int BITS = Layout::Type::bits, SIZE = (BITS + 7) / 8, CHUNKS = PANELS * Layout::pitch / 16;
    const Box<DOWN, RANK> box(view, at);
#pragma unroll 1
    for (unsigned i = fresh_lane(); i < Layout::rows * CHUNKS; i += 32) {
        const unsigned y = i / CHUNKS, byte = i % CHUNKS * 16, x = at[0] + byte / SIZE;
        const bool inside = (int)y < rows && box.has_row(y) && x < (unsigned)view.extents[0];
        const int bytes = inside ? min(view.extents[0] - (int)x, 16 / SIZE) * SIZE : 0;
        const unsigned long long from = box.row(y) + byte;
        unsigned char *to = tile + Layout::offset(y, byte * 8 / BITS);
        if (inside && from % 16 == 0)
            copy_pieces<16>(to, from, bytes);
        else if (inside && from % 8 == 0)
            copy_pieces<8>(to, from, bytes);
        else if (inside && from % 4 == 0)
            copy_pieces<4>(to, from, bytes);
        else if constexpr (SIZE == 1)
            *(uint4 *)to = gather_chunk<unsigned char>(from, bytes);
        else
            *(uint4 *)to = gather_chunk<unsigned short>(from, SIZE == 2 ? bytes : 0);
    }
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
    const Box<DOWN, RANK> box(view, at);
#pragma unroll 2
    for (unsigned i = lane(); i < Chunk::rows * COLS; i += 32) {
        const unsigned y = i / COLS, x = i % COLS;
        if (!box.has_row(y) || at[0] + x >= (unsigned)view.extents[0])
            continue;
        auto *to = (typename T::Stored *)__cvta_global_to_generic(box.row(y)) + x;
        if constexpr (ADDS)
            T::add(to, T::decode(Chunk::stored(chunk, y, x)));
        else
            *to = Chunk::stored(chunk, y, x);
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
