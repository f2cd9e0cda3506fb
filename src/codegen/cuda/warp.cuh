// Lanes, warps and shared-memory addresses.

//- address_of
TWILL_DEVICE unsigned address_of(const void *shared) {
    return (unsigned)__cvta_generic_to_shared(shared);
}

//- lane
TWILL_DEVICE unsigned lane() {
    return threadIdx.x % 32;
}

//- fresh_lane
// The same, but the compiler cannot see through it. It would else hoist the addresses of every copy out of the
// loader's loops, and spill them.
TWILL_DEVICE unsigned fresh_lane() {
    unsigned id;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
    return id % 32;
}

//- warp_index
// Through a shuffle, so that ptxas knows that the whole warp agrees.
TWILL_DEVICE int warp_index() {
    return __shfl_sync(0xFFFFFFFF, threadIdx.x / 32, 0);
}

//- keep_order
// ptxas moves instructions freely within a basic block, and would hoist a wait above the arithmetic that is
// meant to hide it, or sink a signal below it. This ends the block with a loop that is never entered.
TWILL_DEVICE void keep_order(unsigned never_zero) {
    asm volatile("{ .reg .pred p; again: setp.eq.u32 p, %0, 0; @p bar.warp.sync 0xFFFFFFFF; @p bra.uni again; }" ::"r"(never_zero) : "memory");
}

//- elect
// True in one lane of the warp, the same one each time.
TWILL_DEVICE bool elect() {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

//- fence_cluster
// Orders this thread's accesses before a signal to another block, and after one from it.
TWILL_DEVICE void fence_cluster() {
    asm volatile("fence.acq_rel.cluster;" ::: "memory");
}

//- fence_async
// Orders this thread's loads and stores of shared memory before later accesses by TMA and MMAs.
TWILL_DEVICE void fence_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

//- TensorMap
struct alignas(64) TensorMap {
    unsigned long long opaque[16];
};
