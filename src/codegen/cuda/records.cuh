// How a block of a program's one kernel goes through its queue.

//- Records
// Every warp follows the queue. One of them, the keeper, waits for the counters and sets them.
struct Records {
    unsigned *plan;
    const unsigned *head;
    const Record *records;
    bool keeps;
    unsigned at; // the rest follows from the kernel's parameters, so it needs no register

    TWILL_DEVICE Records(unsigned *words, int sizes, bool is_keeper) : plan(words), head(words + RECORDS_HEAD + sizes), keeps(is_keeper) {
        records = (const Record *)(plan + ((RECORDS_HEAD + sizes + AT_QUEUES + gridDim.x + PLAN_ALIGNMENT - 1) & -PLAN_ALIGNMENT));
        at = settled(head[AT_QUEUES + blockIdx.x], 0);
    }

    // This record's counter, and what any counter is once its record has ended in this launch.
    struct Counter {
        unsigned *address, epoch;
    };

    TWILL_DEVICE Counter counter() const {
        unsigned *address = plan + head[AT_COUNTERS] + at;
        return {address, *address + 1};
    }

    TWILL_DEVICE unsigned step() const { return settled(records[at].step, 0); }
    TWILL_DEVICE int index(int depth) const { return settled(records[at].indices[depth], 0); }
    TWILL_DEVICE uint2 tiles() const { return make_uint2(settled(records[at].first, 0), settled(records[at].end, 0)); }
    TWILL_DEVICE unsigned next() const { return settled(records[at].next, 0); }

    // Each lane looks at four counters at a time.
    static TWILL_DEVICE bool have_ended(const unsigned *counters, unsigned first, unsigned end, unsigned epoch) {
        bool ended = true;
#pragma unroll 2
        for (unsigned r = first / 4 * 4 + lane() * 4; r < end; r += 128) {
            unsigned seen[4];
            asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(seen[0]), "=r"(seen[1]), "=r"(seen[2]), "=r"(seen[3])
                         : "l"(__cvta_generic_to_global(counters + r))
                         : "memory");
#pragma unroll
            for (unsigned i = 0; i < 4; i++)
                ended &= r + i < first || r + i >= end || seen[i] == epoch;
        }
        return __all_sync(0xFFFFFFFF, ended);
    }

    TWILL_DEVICE void await() const {
        const Counter own = counter();
#pragma unroll 1
        for (int i = 0; i < RECORD_WAITS && records[at].waits[i][1]; i++)
            while (!have_ended(own.address - at, records[at].waits[i][0], records[at].waits[i][1], own.epoch))
                __nanosleep(20);
        asm volatile("fence.acq_rel.gpu;" ::: "memory");
    }

    // A step calls this once it is set up, and before it touches any tensor.
    TWILL_DEVICE void follow() const {
        if (keeps)
            await();
        __syncthreads();
    }

    // Into L2: this record's weights, and what the block needs of the plan for the next record. So many `warps` share
    // the work while the keeper waits. `address` gives a tensor's, or null.
    template <class Address> TWILL_DEVICE void fetch_ahead(unsigned warp, unsigned warps, Address address) const {
#pragma unroll 1
        for (int i = 0; i < RECORD_AHEADS; i++) {
            const Ahead &ahead = records[at].aheads[i];
            const char *base = (const char *)address(ahead.tensor);
#pragma unroll 1
            for (unsigned row = warp + lane() * warps; base && row < ahead.rows; row += 32 * warps)
                asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(
                                 base + ahead.offset + (unsigned long long)row * ahead.pitch)),
                             "r"(ahead.width));
        }
        if (const unsigned following = records[at].next; warp == 0 && lane() == 0 && following != NO_RECORD) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(records + following)), "n"((int)sizeof(Record)));
            asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(plan + head[AT_COUNTERS] + following)));
        }
        __syncwarp();
    }

    // After this all that the block has written has landed, and TMA may read it or write over it.
    static TWILL_DEVICE void finish() {
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
    }

    static TWILL_DEVICE void signal(Counter own) {
        if (lane() == 0)
            asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(own.address)), "r"(own.epoch) : "memory");
        __syncwarp();
    }

    // The next step may use their bytes for anything. There are barriers.y of them, from the byte barriers.x on.
    static TWILL_DEVICE void invalidate(uint2 barriers) {
        extern __shared__ __align__(1024) unsigned char shared_bytes[];
        for (unsigned n = threadIdx.x; n < barriers.y; n += 128)
            asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(address_of(shared_bytes + barriers.x + 8 * n)) : "memory");
        __syncwarp();
    }
};
