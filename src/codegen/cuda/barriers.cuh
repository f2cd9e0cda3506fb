// Signals between roles, and their rings of slots.

//- arrive
// One lane arrives for its warp.
TWILL_DEVICE void arrive(Barrier *barrier) {
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(
                     address_of(barrier)),
                 "r"(lane())
                 : "memory");
}

//- fence_barriers
// Orders this thread's setting up of barriers before their use in the whole cluster.
TWILL_DEVICE void fence_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

//- settled
// The same value, but the compiler must keep it in a register and cannot compute it afresh in each trip.
TWILL_DEVICE unsigned settled(unsigned value, unsigned from_lane) {
    return __shfl_sync(0xFFFFFFFF, value, from_lane);
}

//- Cluster
// Of as many blocks as the launcher chose.
struct Cluster {
    unsigned rank, size;

    TWILL_DEVICE Cluster() {
        asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
        asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
    }
    TWILL_DEVICE void sync() const {
        asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
        asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    }
};

//- Peers
// Lane r of each warp speaks to block r of the cluster.
struct Peers {
    const void *own;
    unsigned theirs; // that block's shared memory, or all ones

    TWILL_DEVICE Peers(const void *shared, const Cluster &cluster) : own(shared) {
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(theirs) : "r"(address_of(shared)), "r"(lane() % cluster.size));
        theirs = settled(lane() < cluster.size ? theirs : ~0u, lane());
    }
    TWILL_DEVICE void arrive(Barrier *barrier) const {
        unsigned remote = theirs + (unsigned)((const char *)barrier - (const char *)own);
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, -1; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::"r"(remote), "r"(theirs) : "memory");
    }
};

//- Use
// How often a ring was used before: a plain count, or round * length + step in a loop that is unrolled by a
// multiple of the ring's depth. There the slot is a constant.
struct Use {
    unsigned round;
    int length, step;

    TWILL_DEVICE Use(unsigned rounds, int unroll = 1, int steps = 0) : round(rounds), length(unroll), step(steps) {}
    TWILL_DEVICE Use operator-(int back) const { return {round, length, step - back}; }
    TWILL_DEVICE unsigned count() const { return round * length + step; }
    TWILL_DEVICE unsigned slot(int depth) const { return length % depth ? count() % depth : (step % depth + depth) % depth; }
    TWILL_DEVICE unsigned parity(int depth) const {
        return (length % depth ? count() / depth : round * (length / depth) + (step - (int)slot(depth)) / depth) & 1;
    }
};

//- Ring
// Use `n` of a ring goes to slot n % DEPTH. The writer acquires and publishes it; each reader awaits and
// releases it. A fresh barrier counts as past parity 1, so the first DEPTH acquires do not block.
template <int DEPTH, int SLOT_BYTES> struct Ring {
    unsigned char *slots;
    Barrier *barriers; // DEPTH full ones, then DEPTH empty ones
    const char *name;

    TWILL_DEVICE Ring moved(int by_barriers, int bytes) const { return {slots + bytes, barriers + by_barriers, name}; }
    TWILL_DEVICE unsigned char *slot(Use n) const { return slots + n.slot(DEPTH) * SLOT_BYTES; }
    TWILL_DEVICE Barrier *full(Use n) const { return barriers + n.slot(DEPTH); }
    TWILL_DEVICE Barrier *empty(Use n) const { return full(n) + DEPTH; }
    TWILL_DEVICE void acquire(Use n) const { wait_for(empty(n), n.parity(DEPTH) ^ 1, name, "empty", n.count()); }
    TWILL_DEVICE void publish(Use n) const { arrive(full(n)); }
    TWILL_DEVICE void await(Use n) const { wait_for(full(n), n.parity(DEPTH), name, "full", n.count()); }
    TWILL_DEVICE void release(Use n) const { arrive(empty(n)); }
    template <class Blocks> TWILL_DEVICE void release(Use n, const Blocks &all) const { all.arrive(empty(n)); }
    TWILL_DEVICE void drain(unsigned uses) const {
        for (int n = 0; n < DEPTH; n++)
            acquire(uses + n);
    }
    TWILL_DEVICE void init(unsigned writers, unsigned readers) const {
        for (unsigned n = 0; n < DEPTH; n++) {
            init_barrier(full(n), writers);
            init_barrier(empty(n), readers);
        }
    }
};

//- take_turn pass_turn
// Ping-pong between two warp groups, on named barrier 1 + turn.
TWILL_DEVICE void take_turn(int turn) {
    asm volatile("bar.sync %0, 256;" ::"r"(1 + turn) : "memory");
}

TWILL_DEVICE void pass_turn(int turn) {
    asm volatile("bar.arrive %0, 256;" ::"r"(1 + turn) : "memory");
}

//- follow_earlier_kernel
// Programmatic dependent launch: the next kernel may start up, and this one waits for the last one's results.
TWILL_DEVICE void follow_earlier_kernel() {
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

//- take_registers
template <int COUNT> TWILL_DEVICE void take_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

//- give_registers
template <int COUNT> TWILL_DEVICE void give_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}
