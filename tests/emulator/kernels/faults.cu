// Small kernels, each with one fault if `faulty` is set and none otherwise. Each gets 256 zeroed words.
#include "wrappers.cuh"

enum {
    DATA = 0,     // @buffer data 0 1024 2
    READY = 2048, // @barrier ready 2048 2
};

#define CASE(name) KERNEL name(unsigned *words, int faulty)

WRAPPER void start(unsigned first_count, unsigned second_count = 1) {
    if (threadIdx.x == 0) {
        init(READY, first_count);
        init(READY + 8, second_count);
    }
    __syncthreads();
}

WRAPPER void fill_data() {
    for (int i = threadIdx.x; i < 512; i += blockDim.x)
        at(DATA + 4 * i) = 0x3C003C00;
    proxy_fence();
    __syncthreads();
}

// Every row of this A is the same bytes.
WRAPPER Descriptor small_a() {
    return describe(DATA) & ~(0x3FFFULL << 32);
}

CASE(read_after_write) {
    at(4 * threadIdx.x) = threadIdx.x;
    if (!faulty)
        __syncthreads();
    else
        __syncwarp();
    words[threadIdx.x] = at(4 * (threadIdx.x ^ 32));
}

CASE(write_after_read) {
    fill_data();
    words[threadIdx.x] = at(4 * (threadIdx.x ^ 32));
    if (!faulty)
        __syncthreads();
    at(4 * threadIdx.x) = 1;
}

CASE(two_writes) {
    at<unsigned char>(faulty ? threadIdx.x / 2 : threadIdx.x) = threadIdx.x;
}

CASE(lanes_of_a_warp) {
    at<unsigned short>(2 * threadIdx.x) = threadIdx.x;
    if (!faulty)
        __syncwarp();
    words[threadIdx.x] = at<unsigned short>(2 * (threadIdx.x ^ 1));
}

CASE(atomics) {
    fill_data();
    atomicAdd(&at(DATA), 1);
    if (!faulty)
        __syncthreads();
    words[threadIdx.x] = at(DATA);
}

CASE(flag) {
    fill_data();
    if (threadIdx.x == 0) {
        at(DATA + 4) = 7;
        if (!faulty)
            __threadfence_block();
        at<volatile unsigned>(DATA) = 0;
    } else if (threadIdx.x == 1 || threadIdx.x == 32) {
        while (at<volatile unsigned>(DATA))
            continue;
        __threadfence_block();
        words[threadIdx.x] = at(DATA + 4);
    }
}

CASE(unwritten_shared) {
    if (!faulty || threadIdx.x != 5)
        at(1024 + 4 * threadIdx.x) = 1;
    __syncthreads();
    words[threadIdx.x] = at(1024 + 4 * (threadIdx.x ^ 1));
}

CASE(unwritten_register) {
    unsigned value;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mov.u32 %0, 1; }" : "=r"(value) : "r"(faulty));
    words[threadIdx.x] = value * 3;
}

CASE(shuffle_from_absent_lane) {
    if (threadIdx.x < 16)
        words[threadIdx.x] = __shfl_sync(0xFFFF, threadIdx.x, faulty ? 20 : 2);
}

CASE(shared_bounds) {
    at(4 * threadIdx.x + (faulty ? 4000 : 0)) = 1;
}

CASE(global_bounds) {
    words[(int)threadIdx.x - faulty] = 1;
}

CASE(local_bounds) {
    volatile unsigned own[4] = {1, 2, 3, 4};
    words[threadIdx.x] = own[threadIdx.x % 4 + 100 * faulty];
}

CASE(misaligned) {
    *(uint4 *)(words + 4 * (threadIdx.x % 32) + faulty) = make_uint4(1, 2, 3, 4);
}

CASE(two_blocks) {
    if (threadIdx.x == 0)
        words[faulty ? 0 : blockIdx.x] = 1 + blockIdx.x;
}

CASE(global_exchange) {
    words[threadIdx.x] = 1;
    if (!faulty)
        __syncthreads();
    words[64 + threadIdx.x] = words[threadIdx.x ^ 32];
}

// Neighbours in one word do not race.
CASE(global_bytes) {
    ((unsigned char *)words)[threadIdx.x >> faulty] = 1 + threadIdx.x;
}

CASE(global_same_value) {
    PTX("st.global.u32 [%0], %1;" ::"l"(words), "r"(1 + faulty * threadIdx.x / 32));
    PTX("{ .reg .u32 r; ld.global.u32 r, [%0]; }" ::"l"(words));
}

CASE(global_flag) {
    unsigned ready = 0;
    if (threadIdx.x == 0) {
        words[1] = 7;
        if (!faulty)
            __threadfence();
        atomicExch(words, 1);
    } else if (threadIdx.x == 32) {
        while (!ready)
            PTX("ld.acquire.gpu.u32 %0, [%1];" : "=r"(ready) : "l"(words));
        words[2] = words[1];
    }
}

// With `.read` the source is free, but the first copy may yet land after the second.
CASE(global_stored_twice) {
    at(DATA + 4 * threadIdx.x) = 1 + threadIdx.x;
    proxy_fence();
    __syncthreads();
    for (int from = 0; from < 32 && threadIdx.x == 0; from += 16) {
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" ::"l"(words), "r"(address(DATA + from)));
        commit_stores();
        if (faulty)
            PTX("cp.async.bulk.wait_group.read 0;" ::);
        else
            PTX("cp.async.bulk.wait_group 0;" ::);
    }
}

CASE(trap) {
    if (faulty && threadIdx.x == 3) {
        printf("thread %d gives up: %s %5.2f %llx%%\n", -(int)threadIdx.x, "sorry", 1.5, 1ULL << 40);
        __trap();
    }
}

CASE(endless_loop) {
    while (faulty && !((volatile unsigned *)words)[threadIdx.x % 2])
        __nanosleep(100);
}

CASE(bounded_poll) {
    start(1 + faulty);
    if (threadIdx.x == 32)
        arrive(READY);
    for (int tries = 0; !poll(READY, 0); tries++)
        if (tries == 100)
            __trap();
}

CASE(timed_poll) {
    start(1 + faulty);
    if (threadIdx.x == 32)
        arrive(READY);
    unsigned long long begin, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(begin));
    while (!poll(READY, 0)) {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        if (now - begin > 2000000000) {
            printf("two seconds have passed\n");
            __trap();
        }
    }
}

// Two lanes of one warp wait for each other in turn.
CASE(lanes_wait_apart) {
    start(1);
    if (threadIdx.x == 0) {
        wait(READY, 0);
        arrive(READY + 8);
    } else if (threadIdx.x == 1) {
        if (!faulty)
            arrive(READY);
        wait(READY + 8, 0);
    }
    __syncwarp();
}

CASE(barrier_in_a_branch) {
    if (!faulty || threadIdx.x < 32)
        bar_sync(5, 64);
    __syncthreads();
}

CASE(barrier_count) {
    bar_sync(1, faulty ? 48 : 64);
}

CASE(second_arrival) {
    for (int round = 0; round < 2; round++) {
        if (threadIdx.x < 32)
            bar_arrive(1, 64);
        else
            bar_sync(1, 64);
        if (!faulty)
            __syncthreads();
    }
}

// The waiter could miss the first phase, or the second arrival could fall into it.
CASE(two_phases_ahead) {
    start(1);
    for (int round = 0; round < 2; round++) {
        if (threadIdx.x == 0)
            arrive(READY);
        if (threadIdx.x == 0 || threadIdx.x == 32)
            wait(READY, round);
        if (!faulty)
            __syncthreads();
    }
}

// Parity 1 also passes on a fresh barrier.
CASE(wait_passes_too_soon) {
    start(1);
    if (threadIdx.x == 0) {
        arrive(READY);
        wait(READY, 0);
    }
    if (!faulty)
        __syncthreads();
    if (threadIdx.x == 0) {
        arrive(READY);
        ((volatile unsigned *)words)[0] = 1;
    } else if (threadIdx.x == 32) {
        while (!((volatile unsigned *)words)[0])
            continue;
        wait(READY, 1);
    }
}

CASE(barrier_reused) {
    start(64);
    arrive(READY);
    __syncthreads();
    if (threadIdx.x == 0) {
        if (!faulty)
            PTX("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(address(READY)));
        at(READY) = 1;
    }
}

CASE(barrier_without_arrivals) {
    start(!faulty);
}

CASE(exit_during_load) {
    start(1);
    if (threadIdx.x == 0) {
        expect(READY, 64);
        load_bytes(DATA, words, 64, READY);
        if (!faulty)
            wait(READY, 0);
    }
}

// One warp reads a slot and releases it to the other, which has TMA fill it again.
CASE(refill_without_proxy_fence) {
    start(1, 32);
    if (threadIdx.x == 0) {
        for (int round = 0; round < 2; round++) {
            wait(READY + 8, round ^ 1);
            expect(READY, 512);
            load_bytes(DATA, words, 512, READY);
        }
        wait(READY, 1);
    } else if (threadIdx.x >= 32) {
        unsigned word;
        wait(READY, 0);
        PTX("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(address(DATA + threadIdx.x % 8 * 16)));
        if (!faulty)
            proxy_fence();
        arrive(READY + 8);
        words[128 + threadIdx.x] = word;
    }
}

CASE(thread_copy) {
    PTX("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address(4 * threadIdx.x)), "l"(words + threadIdx.x));
    PTX("cp.async.commit_group;" ::);
    if (!faulty)
        PTX("cp.async.wait_group 0;" ::);
    __syncthreads();
    words[64 + threadIdx.x] = at(4 * (threadIdx.x ^ 32));
}

CASE(thread_copy_with_barrier) {
    start(32);
    if (threadIdx.x < 32 && faulty)
        PTX("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address(READY)));
    if (threadIdx.x < 32)
        PTX("cp.async.ca.shared.global [%0], [%1], 4, 0;" ::"r"(address(4 * threadIdx.x)), "l"(0ULL));
    if (threadIdx.x < 32 && !faulty)
        PTX("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address(READY)));
    wait(READY, 0);
    words[threadIdx.x] = at(4 * (threadIdx.x % 32));
}

CASE(thread_copies_signalled_by_one_lane) {
    start(1);
    if (threadIdx.x < 32) {
        PTX("cp.async.ca.shared.global [%0], [%1], 4, 0;" ::"r"(address(4 * threadIdx.x)), "l"(0ULL));
        PTX("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address(READY)));
        if (!faulty)
            __syncwarp();
        if (threadIdx.x == 0)
            arrive(READY);
    }
    wait(READY, 0);
    words[threadIdx.x] = at(4 * (threadIdx.x % 32));
}

// In the rest, a block has 128 threads.
CASE(mma_without_proxy_fence) {
    for (int i = threadIdx.x; i < 512; i += 128)
        at(DATA + 4 * i) = 0;
    if (!faulty || threadIdx.x != 72)
        proxy_fence();
    __syncthreads();
    float d[4] = {0, 0, 0, 0};
    mma_fence();
    mma(d, small_a(), describe(DATA));
    mma_commit();
    mma_wait();
}

CASE(mma_operand_overwritten) {
    fill_data();
    float d[4] = {0, 0, 0, 0};
    unsigned a = threadIdx.x;
#pragma unroll 1
    for (int trip = 0; trip < 2; trip++) {
        mma_fence();
        PTX("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a), "l"(describe(DATA)));
        mma_commit();
        if (!faulty)
            mma_wait();
        PTX("add.u32 %0, %0, 1;" : "+r"(a) :);
    }
    mma_wait();
}

// An empty commit is a group too, so after it `wait_group 1` covers the wgmma.
CASE(mma_groups) {
    fill_data();
    float d[4] = {0, 0, 0, 0};
    mma_fence();
    mma(d, small_a(), describe(DATA));
    mma_commit();
    PTX("{ .reg .f32 copy; mov.f32 copy, %0; mov.f32 %0, copy; }" : "+f"(d[0]) :);
    if (!faulty)
        mma_commit();
    mma_wait<1>();
    pin(d);
    words[threadIdx.x] = d[0];
    mma_wait();
}

CASE(exit_during_mma) {
    fill_data();
    float d[4] = {0, 0, 0, 0};
    mma_fence();
    mma(d, small_a(), describe(DATA));
    mma_commit();
    if (!faulty)
        mma_wait();
}

CASE(mma_descriptors_differ) {
    fill_data();
    float d[4] = {0, 0, 0, 0};
    mma_fence();
    mma(d, small_a(), describe(faulty * (threadIdx.x / 64) * 1024));
    mma_commit();
    mma_wait();
}

CASE(mma_out_of_bounds) {
    fill_data();
    float d[4] = {0, 0, 0, 0};
    mma_fence();
    mma(d, faulty ? describe(DATA) | 1 << 12 : small_a(), describe(DATA));
    mma_commit();
    mma_wait();
}

KERNEL __maxnreg__(64) registers_wrong_way(unsigned *, int faulty) {
    PTX("setmaxnreg.dec.sync.aligned.u32 24;" ::);
    __syncthreads();
    if (faulty)
        PTX("setmaxnreg.dec.sync.aligned.u32 32;" ::);
}

KERNEL __maxnreg__(64) registers_for_printf(unsigned *, int faulty) {
    if (faulty)
        PTX("setmaxnreg.dec.sync.aligned.u32 24;" ::);
    else
        PTX("setmaxnreg.dec.sync.aligned.u32 32;" ::);
    if (threadIdx.x == 0)
        printf("hello\n");
}

// In the rest, a cluster has two blocks.
CASE(cluster_global) {
    if (threadIdx.x == 0 && blockIdx.x == 0)
        words[0] = 1;
    if (!faulty)
        cluster_sync();
    if (threadIdx.x == 0 && blockIdx.x == 1)
        words[0] = 2;
}

CASE(cluster_init) {
    if (threadIdx.x == 0)
        init(READY, 1);
    if (!faulty)
        PTX("fence.mbarrier_init.release.cluster;" ::);
    PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
    if (threadIdx.x == 0) {
        arrive_at(READY, blockIdx.x ^ 1);
        wait(READY, 0);
    }
}

CASE(cluster_race) {
    cluster_sync();
    PTX("st.shared::cluster.u32 [%0], %1;" ::"r"(remote(4 * threadIdx.x, blockIdx.x ^ 1)), "r"(blockIdx.x));
    if (!faulty)
        cluster_sync();
    words[blockIdx.x * 128 + threadIdx.x] = at(4 * threadIdx.x);
    cluster_sync();
}

CASE(cluster_start) {
    if (!faulty)
        cluster_sync();
    PTX("st.shared::cluster.u32 [%0], 1;" ::"r"(remote(4 * threadIdx.x, blockIdx.x ^ 1)));
    cluster_sync();
}

CASE(cluster_exit) {
    start(1);
    cluster_sync();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        arrive_at(READY, 1);
    if (blockIdx.x == 1 && !faulty)
        wait(READY, 0);
}

// In the faulty kernel, one warp of block 1 arrives and exits, and the other exits without arriving.
CASE(cluster_arrival_without_wait) {
    if (!faulty || blockIdx.x == 0)
        cluster_sync();
    else if (threadIdx.x < 32)
        PTX("barrier.cluster.arrive;" ::);
}

// Block 0 multicasts into a slot that block 1 has to release first.
CASE(cluster_multicast) {
    start(1, 2);
    cluster_sync();
    for (int round = 0; round < 2 && threadIdx.x == 0; round++) {
        expect(READY, 64);
        if (blockIdx.x == 0) {
            wait(READY + 8, round ^ 1);
            PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                "[%0], [%1], 64, [%2], 3;" ::"r"(address(DATA)), "l"(words), "r"(address(READY)));
        }
        wait(READY, round);
        if (faulty && blockIdx.x == 1)
            arrive_at(READY + 8, 0);
        words[64 + 2 * round + blockIdx.x] = at(DATA);
        proxy_fence();
        if (!faulty || blockIdx.x == 0)
            arrive_at(READY + 8, 0);
    }
    __syncwarp();
    cluster_sync();
}

CASE(cluster_scope) {
    start(64);
    cluster_sync();
    unsigned peer = blockIdx.x ^ 1, word;
    at(DATA + 4 * threadIdx.x) = 1;
    if (faulty)
        PTX("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(remote(READY, peer)));
    else
        arrive_at(READY, peer);
    wait(READY, 0);
    PTX("ld.shared::cluster.u32 %0, [%1];" : "=r"(word) : "r"(remote(DATA + 4 * threadIdx.x, peer)));
    words[64 * blockIdx.x + threadIdx.x] = word;
    cluster_sync();
}

// One thread's wait serves those that synchronise with it.
CASE(grid_wait_too_late) {
    if (threadIdx.x == 0)
        PTX("griddepcontrol.wait;" ::);
    if (!faulty)
        __syncthreads();
    words[threadIdx.x] = 1;
}

CASE(grid_wait_and_constant_load) {
    PTX("griddepcontrol.wait;" ::);
    words[64 + threadIdx.x] = faulty ? __ldg(words + threadIdx.x) : __ldcg(words + threadIdx.x);
}

WRAPPER void body(int faulty) {
    start(64);
    arrive(READY + 16 * faulty);
}

CASE(fault_in_body) {
    body(faulty); // @body
}
