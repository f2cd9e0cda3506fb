// Tensor memory, and the MMAs that use it. An address is 65536 * lane + column. Row r of a sub-tile of 128 rows
// is in lane r. Each warp reaches a quarter of the lanes, and 64 rows take half of each quarter.

//- TWILL_GROUP
#define TWILL_GROUP ".cta_group::" TWILL_MMA_BLOCKS

//- borrow_tensor_memory
// A block that has its SM to itself takes all of it, so that it begins at column 0 and every address is a constant.
template <int COLUMNS = 512> TWILL_DEVICE void borrow_tensor_memory(void *result) {
    asm volatile("tcgen05.alloc" TWILL_GROUP ".sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(address_of(result)), "n"(COLUMNS) : "memory");
}

//- allocate_tensor_memory
// The same, for the last time in this block.
template <int COLUMNS = 512> TWILL_DEVICE void allocate_tensor_memory(void *result) {
    borrow_tensor_memory<COLUMNS>(result);
    asm volatile("tcgen05.relinquish_alloc_permit" TWILL_GROUP ".sync.aligned;");
}

//- allocated_at
// The shuffle tells the assembler that every lane has the same.
TWILL_DEVICE unsigned allocated_at(const void *result) {
    return __shfl_sync(~0u, *static_cast<const unsigned *>(result), 0);
}

//- free_tensor_memory
template <int COLUMNS = 512> TWILL_DEVICE void free_tensor_memory(unsigned base = 0) {
    asm volatile("tcgen05.dealloc" TWILL_GROUP ".sync.aligned.b32 %0, %1;" ::"r"(base), "n"(COLUMNS) : "memory");
}

//- leave_block wait_for_block
// The groups say on named barrier 1 that they have done with tensor memory.
template <int THREADS> TWILL_DEVICE void leave_block() {
    asm volatile("bar.arrive 1, %0;" ::"n"(THREADS) : "memory");
}

template <int THREADS> TWILL_DEVICE void wait_for_block() {
    asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory");
}

//- commit
// Arrives once all this warp's MMAs so far are complete.
TWILL_DEVICE void commit(Barrier *barrier) {
    if (elect())
        asm volatile("tcgen05.commit" TWILL_GROUP ".mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(address_of(barrier)) : "memory");
}

//- commit_to_all
// The same, in each of the cluster's `blocks`.
TWILL_DEVICE void commit_to_all(Barrier *barrier, unsigned blocks) {
    const unsigned short mask = (1 << blocks) - 1;
    if (blocks == 1)
        commit(barrier);
    else if (elect())
        asm volatile("tcgen05.commit" TWILL_GROUP ".mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(address_of(barrier)), "h"(mask) : "memory");
}

//- in_leader
// The address of the same barrier in the first block of a pair.
TWILL_DEVICE unsigned in_leader(Barrier *barrier) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(address) : "r"(address_of(barrier)));
    return address;
}

//- Leader
struct Leader {
    TWILL_DEVICE void arrive(Barrier *barrier) const {
        asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::"r"(in_leader(barrier)), "r"(lane()) : "memory");
    }
};

//- relay
// The second block of a pair tells the first that its slot is full. The fence covers only this block's shared memory,
// and so costs no more than a proxy fence.
template <class Slots> TWILL_DEVICE void relay(const Slots &ring, Use n) {
    ring.await(n);
    asm volatile("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    __syncwarp();
    Leader().arrive(ring.full(n));
}

//- meet_peer
// Tells the other block of a pair that this one has finished with both, and waits to hear the same.
// The rank comes from blockIdx: keeping %cluster_ctarank alive until here costs the loop a uniform register.
TWILL_DEVICE void meet_peer(Barrier *parting) {
    unsigned theirs;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(theirs) : "r"(address_of(parting)), "r"(~blockIdx.x & 1));
    if (elect())
        asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(theirs) : "memory");
    wait_for(parting, 0, "parting", "full", 0);
    fence_cluster();
    __syncwarp();
}

//- expect_bytes_in_leader
TWILL_DEVICE void expect_bytes_in_leader(Barrier *barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], %1;" ::"r"(in_leader(barrier)), "r"(bytes) : "memory");
}

//- tma_load_for_pair
// Into this block, but it arrives in the leader.
template <int RANK>
TWILL_DEVICE void tma_load_for_pair(unsigned char *to, const TensorMap &map, const int (&at)[RANK], Barrier *full) {
    TWILL_TMA("cp.async.bulk.tensor", ".shared::cluster.global.tile.mbarrier::complete_tx::bytes.cta_group::2 [%6], [%5",
              ", [%7]", "l"(&map), "r"(address_of(to)), "r"(in_leader(full)));
}

//- TensorRing
// A ring whose slots are WIDTH columns each, from address FIRST past any `base`. Its waits and signals also order tensor memory.
template <int DEPTH, unsigned FIRST, int WIDTH> struct TensorRing : Ring<DEPTH, 0> {
    using Barriers = Ring<DEPTH, 0>;

    const unsigned *base;
    unsigned first = FIRST;

    TWILL_DEVICE TensorRing(Barrier *barriers, const char *name, const unsigned *own_base = nullptr)
        : Barriers{nullptr, barriers, name}, base(own_base) {}
    TWILL_DEVICE TensorRing moved(int by_barriers, int columns) const {
        TensorRing other(Barriers::barriers + by_barriers, Barriers::name, base);
        other.first += columns;
        return other;
    }
    // One lane signals for its warp, once all have fenced.
    static TWILL_DEVICE void fence_before() {
        asm volatile("tcgen05.fence::before_thread_sync; bar.warp.sync 0xFFFFFFFF;" ::: "memory");
    }
    static TWILL_DEVICE void fence_after() {
        asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
    }
    TWILL_DEVICE unsigned slot(Use n) const { return (base ? *base : 0) + first + n.slot(DEPTH) * WIDTH; }
    TWILL_DEVICE void acquire(Use n) const {
        Barriers::acquire(n);
        fence_after();
    }
    // For the tile that follows this one in the same trip.
    TWILL_DEVICE void acquire_after(Use n) const { acquire(n - -DEPTH); }
    TWILL_DEVICE void await(Use n) const {
        Barriers::await(n);
        fence_after();
    }
    TWILL_DEVICE void publish(Use n) const {
        fence_before();
        Barriers::publish(n);
    }
    template <class Blocks> TWILL_DEVICE void publish(Use n, const Blocks &all) const {
        fence_before();
        all.arrive(Barriers::full(n));
    }
    template <class... Blocks> TWILL_DEVICE void release(Use n, const Blocks &...all) const {
        fence_before();
        Barriers::release(n, all...);
    }
};

//- unfolded
// The same address, but no constant. ptxas would give an MMA a constant through a vector register.
TWILL_DEVICE unsigned unfolded(const Matrices &matrices, unsigned address) {
    return address + (matrices.start >> 14);
}

//- instruction_descriptor
// For a product of `rows` by `cols`. `rows` counts both blocks of a pair.
enum Result { RESULT_f32 = 1, RESULT_i32 = 2 };
enum Format { FORMAT_f16 = 0, FORMAT_bf16 = 1, FORMAT_tf32 = 2, FORMAT_e4m3 = 0, FORMAT_e5m2 = 1, FORMAT_u8 = 0, FORMAT_i8 = 1 };

TWILL_DEVICE constexpr unsigned instruction_descriptor(Result result, Format of_a, Format of_b, unsigned rows, unsigned cols, Major a, Major b) {
    return result << 4 | of_a << 7 | of_b << 10 | a << 15 | b << 16 | cols / 8 << 17 | rows / 16 << 24;
}

//- TWILL_MMA
#define TWILL_MMA(KIND, A, ...)                                                                              \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; tcgen05.mma" TWILL_GROUP ".kind::" KIND " [%0], " A ", %1, %2, p; }" \
                 ::"r"(d), "l"(b), "r"(instruction), "r"((unsigned)accumulate), __VA_ARGS__ : "memory")

//- multiply
// d = a b, or d += a b, for one step of K. A is a descriptor, or an address in tensor memory.
enum Kind { KIND_f16, KIND_tf32, KIND_f8, KIND_i8 };

template <Kind KIND>
TWILL_DEVICE void multiply(unsigned d, unsigned long long a, unsigned long long b, unsigned instruction, bool accumulate) {
    if constexpr (KIND == KIND_f8)
        TWILL_MMA("f8f6f4", "%4", "l"(a));
    else if constexpr (KIND == KIND_i8)
        TWILL_MMA("i8", "%4", "l"(a));
    else if constexpr (KIND == KIND_tf32)
        TWILL_MMA("tf32", "%4", "l"(a));
    else
        TWILL_MMA("f16", "%4", "l"(a));
}

template <Kind KIND>
TWILL_DEVICE void multiply(unsigned d, unsigned a, unsigned long long b, unsigned instruction, bool accumulate) {
    static_assert(KIND != KIND_tf32, "such an A goes through shared memory");
    if constexpr (KIND == KIND_f8)
        TWILL_MMA("f8f6f4", "[%4]", "r"(a));
    else if constexpr (KIND == KIND_i8)
        TWILL_MMA("i8", "[%4]", "r"(a));
    else
        TWILL_MMA("f16", "[%4]", "r"(a));
}

//- own_lanes
// The address of one of this warp's sets of 16 lanes. `half` counts pairs of a thread's rows.
TWILL_DEVICE unsigned own_lanes(unsigned tile, int warp, int half) {
    return tile + ((warp % 4 * 32 + half * 16) << 16);
}

//- TWILL_BLOCKS
// The registers of 8 columns, or of 32, of one pair of a thread's rows.
#define TWILL_BLOCK(KIND, r, block) KIND(r[at(2 * half, 2 * (block))]), KIND(r[at(2 * half, 2 * (block) + 1)]), \
    KIND(r[at(2 * half + 1, 2 * (block))]), KIND(r[at(2 * half + 1, 2 * (block) + 1)])
#define TWILL_BLOCKS(KIND, r, block) TWILL_BLOCK(KIND, r, block), TWILL_BLOCK(KIND, r, block + 1), \
    TWILL_BLOCK(KIND, r, block + 2), TWILL_BLOCK(KIND, r, block + 3)

//- load_columns
// Those of `held` that come before column COLS, from column `first` on.
template <int COLS, int N> TWILL_DEVICE void load_columns(float (&held)[N], unsigned tile, int warp, int first) {
    constexpr int BLOCKS = N / THREAD_ROWS / 2;
#pragma unroll
    for (int block = 0; block < BLOCKS; block++) {
#pragma unroll
        for (int half = 0; half < THREAD_ROWS / 2; half++) {
            const unsigned from = own_lanes(tile, warp, half) + first + 8 * block;
            if (block / 4 * 4 + 4 > BLOCKS || first + block / 4 * 32 + 32 > COLS) {
                if (first + 8 * block < COLS)
                    asm volatile("tcgen05.ld.sync.aligned.16x256b.x1.b32 {%0, %1, %2, %3}, [%4];"
                                 : TWILL_BLOCK("=f", held, block) : "r"(from) : "memory");
            } else if (block % 4 == 0) {
                asm volatile("tcgen05.ld.sync.aligned.16x256b.x4.b32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, [%16];"
                             : TWILL_BLOCKS("=f", held, block) : "r"(from) : "memory");
            }
        }
    }
}

//- Columns
// A window of tensor memory as a function of (ri, ci), which a whole warp must call together. It loads CHUNK
// columns when it is first asked for one of them, so a wide tile passes through few registers. Once its caller
// is unrolled, all the tests here are constants but `exists`.
template <int COLS, int CHUNK> struct Columns {
    unsigned tile;
    int warp;
    bool exists;
    int first = -1;
    float held[THREAD_ROWS * CHUNK / ROW_THREADS];

    TWILL_DEVICE Columns(unsigned address, int own_warp, bool is_there) : tile(address), warp(own_warp), exists(is_there) {
        if constexpr (CHUNK == COLS)
            move_to(0);
    }
    TWILL_DEVICE void move_to(int col) {
        first = col;
#pragma unroll
        for (int i = 0; i < THREAD_ROWS * CHUNK / ROW_THREADS; i++)
            held[i] = 0;
        if (!exists)
            return;
        load_columns<COLS>(held, tile, warp, first);
        asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory");
    }
    TWILL_DEVICE float operator()(int ri, int ci) {
        if constexpr (CHUNK < COLS) {
            if (first != ROW_THREADS * ci / CHUNK * CHUNK)
                move_to(ROW_THREADS * ci / CHUNK * CHUNK);
        }
        return beside(ri, ci);
    }
    // An element of the chunk that was last asked for.
    TWILL_DEVICE float beside(int ri, int ci) const { return held[at(ri, ci % (CHUNK / ROW_THREADS))]; }
};

//- finish_writing
TWILL_DEVICE void finish_writing() {
    asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory");
}

//- store_columns
// Eight of the thread's own lane, from the address `to` on. Longer runs of registers make ptxas spill.
TWILL_DEVICE void store_columns(unsigned to, const unsigned (&r)[8]) {
    asm volatile("tcgen05.st.sync.aligned.32x32b.x8.b32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8};" ::"r"(to),
                 "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]), "r"(r[6]), "r"(r[7]) : "memory");
}

//- as_floats
// The bits of integers, for a function that moves floats.
template <class Value> TWILL_DEVICE auto as_floats(Value value) {
    return [=](int ri, int ci) TWILL_INLINE { return __int_as_float(value(ri, ci)); };
}

//- write_accumulator
template <int COLS, class Value> TWILL_DEVICE void write_accumulator(unsigned tile, int warp, Value value) {
    constexpr int STEP = COLS % 32 ? 8 : 32;
#pragma unroll
    for (int x = 0; x < COLS; x += STEP) {
        float chunk[THREAD_ROWS * STEP / 4];
        fill<THREAD_ROWS, STEP / 4>(chunk, halves([&](int ri, int ci) TWILL_INLINE { return two_of(value, ri, x / 4 + ci); }));
#pragma unroll
        for (int half = 0; half < THREAD_ROWS / 2; half++) {
            if constexpr (STEP == 8)
                asm volatile("tcgen05.st.sync.aligned.16x256b.x1.b32 [%0], {%1, %2, %3, %4};"
                             ::"r"(own_lanes(tile, warp, half) + x), TWILL_BLOCK("f", chunk, 0) : "memory");
            else
                asm volatile("tcgen05.st.sync.aligned.16x256b.x4.b32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16};"
                             ::"r"(own_lanes(tile, warp, half) + x), TWILL_BLOCKS("f", chunk, 0) : "memory");
        }
    }
    finish_writing();
}

//- write_operand
// Two 16-bit elements a column, as an MMA reads its A.
#define TWILL_PAIRS(block) "r"(chunk[(block) * THREAD_ROWS + 2 * half]), "r"(chunk[(block) * THREAD_ROWS + 2 * half + 1])
template <int COLS, class Pair> TWILL_DEVICE void write_operand(unsigned tile, int warp, Pair pair) {
    constexpr int STEP = COLS % 32 ? 16 : 32;
#pragma unroll
    for (int x = 0; x < COLS; x += STEP) {
        unsigned chunk[THREAD_ROWS * STEP / 8];
        fill_packed(chunk, [&](int ri, int ci) TWILL_INLINE { return pair(ri, x / 4 + ci); });
#pragma unroll
        for (int half = 0; half < THREAD_ROWS / 2; half++) {
            if constexpr (STEP == 16)
                asm volatile("tcgen05.st.sync.aligned.16x128b.x2.b32 [%0], {%1, %2, %3, %4};"
                             ::"r"(own_lanes(tile, warp, half) + x / 2), TWILL_PAIRS(0), TWILL_PAIRS(1) : "memory");
            else
                asm volatile("tcgen05.st.sync.aligned.16x128b.x4.b32 [%0], {%1, %2, %3, %4, %5, %6, %7, %8};"
                             ::"r"(own_lanes(tile, warp, half) + x / 2), TWILL_PAIRS(0), TWILL_PAIRS(1), TWILL_PAIRS(2), TWILL_PAIRS(3) : "memory");
        }
    }
    finish_writing();
}

//- write_byte_operand
// Four 8-bit elements a column. Two neighbouring threads have two of them each, in each of two rows. They exchange
// halves, so that each stores one row.
template <int COLS, class Pair> TWILL_DEVICE void write_byte_operand(unsigned tile, int warp, Pair pair) {
    const unsigned own_row = lane() % 2 ? 0x3276 : 0x5410;
#pragma unroll
    for (int x = 0; x < COLS; x += 32) {
        unsigned chunk[THREAD_ROWS / 2][4];
        for_each<THREAD_ROWS / 2, 4>([&](int half, int block) TWILL_INLINE {
            const int ci = x / 4 + 2 * block;
            unsigned both_rows;
            asm("mov.b32 %0, {%1, %2};" : "=r"(both_rows) : "h"(pair(2 * half, ci)), "h"(pair(2 * half + 1, ci)));
            chunk[half][block] = __byte_perm(both_rows, __shfl_xor_sync(0xFFFFFFFF, both_rows, 1), own_row);
        });
#pragma unroll
        for (int half = 0; half < THREAD_ROWS / 2; half++)
            asm volatile("tcgen05.st.sync.aligned.16x64b.x4.b32 [%0], {%1, %2, %3, %4};"
                         ::"r"(own_lanes(tile, warp, half) + x / 4), "r"(chunk[half][0]), "r"(chunk[half][1]), "r"(chunk[half][2]), "r"(chunk[half][3]) : "memory");
    }
    finish_writing();
}
