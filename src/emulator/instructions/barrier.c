// A block's named barriers, the cluster's barrier, and fences (PTX ISA 9.7.13.1, .3 and .4).
#include "emulator/instructions/instructions.h"

enum { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_POPC, BARRIER_AND, BARRIER_OR };

static void release_warp(Warp *warp, const NamedBarrier *barrier, Lanes lanes) {
    phases_observe(warp, lanes, &barrier->phases, MOD_ACQUIRE);
    EACH_LANE (lane, lanes) {
        const PtxInstruction *in = &warp->launch->program->code.at[warp->pc[lane]];
        bool holds = in->mode == BARRIER_AND ? barrier->votes == barrier->voters : barrier->votes > 0;
        if (in->outputs)
            lane_write(warp, &in->operands[0], lane, in->mode == BARRIER_POPC ? barrier->votes : holds);
    }
    warp_release(warp, lanes);
}

static void complete_if_full(Launch *launch, Block *block, int id) {
    NamedBarrier *barrier = &block->named[id];
    if (!barrier->arrived ||
        barrier->arrived < (barrier->expected ? barrier->expected : block->live_warps * WARP_LANES))
        return;
    phases_complete(launch, &barrier->phases);
    for (Warp *warp = block->warps; warp < block->warps + launch->block_warps; warp++) {
        Lanes lanes = warp_waiting(warp, WAIT_NAMED_BARRIER, id);
        if (lanes)
            release_warp(warp, barrier, lanes);
    }
    barrier->arrived = barrier->votes = barrier->voters = 0;
}

// An arrival must be ordered after the barrier's last completion, or it could have counted towards that.
static void check_arrival(const Warp *warp, Lanes lanes, const NamedBarrier *barrier, int id) {
    Launch *launch = warp->launch;
    const Phases *phases = &barrier->phases;
    const BarrierVisit *visit = &phases->visits[warp->number];
    bool again = visit->arrived && visit->arrival_phase == phases->completed;
    if (!launch->checked || (!again && order_all_know(warp, lanes, phases->agent, phases->completed)))
        return;
    report_begin(launch, "phase overrun on %s: a warp %s before the barrier has completed its previous round",
                 name_of_named_barrier(launch, id), again ? "arrives again" : "may arrive");
    if (visit->arrived)
        report_note(launch, visit->arrival_at, "first %s arrives", name_of_threads(warp, lanes));
    report_current(warp, lanes, visit->arrived ? "then arrives again" : "arrives");
    report_end(launch);
}

static void execute_named_barrier(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    Launch *launch = warp->launch;
    const PtxOperand *inputs = in->operands + in->outputs;
    uint32_t id = (uint32_t)lane_read(warp, &inputs[0], first_lane(lanes));
    int count = in->width ? (int)lane_read(warp, &inputs[1], first_lane(lanes)) : 0;
    if (id >= NAMED_BARRIERS || count % WARP_LANES || count < in->width ||
        count > launch->block_warps * WARP_LANES)
        warp_fault(warp,
                   "bad barrier: number %u, for %d threads; a block has %d barriers, which count whole warps "
                   "of its own",
                   id, count, NAMED_BARRIERS);
    NamedBarrier *barrier = &warp->block->named[id];
    if (!barrier->phases.agent)
        phases_start(launch, &barrier->phases);
    int whole = launch->block_warps * WARP_LANES, theirs = barrier->expected ? barrier->expected : whole;
    if (barrier->arrived && theirs != (count ? count : whole))
        warp_fault(warp, "bad barrier: this use of %s counts %d threads, while another counts %d",
                   name_of_named_barrier(launch, (int)id), count ? count : whole, theirs);
    order_join_lanes(warp, lanes);
    if (!count)
        warp->order.synced = warp->order.time - 1;
    check_arrival(warp, lanes, barrier, (int)id);
    phases_arrive(warp, lanes, &barrier->phases, MOD_RELEASE);
    barrier->expected = count;
    barrier->arrived += WARP_LANES;
    if (in->outputs) {
        barrier->votes += __builtin_popcount(lanes & warp_predicate(warp, &in->operands[in->count - 1]));
        barrier->voters += __builtin_popcount(lanes);
    }
    if (in->mode != BARRIER_ARRIVE)
        warp_block(warp, lanes, WAIT_NAMED_BARRIER, (int)id);
    complete_if_full(launch, warp->block, (int)id);
}

static void complete_cluster_barrier_if_full(Launch *launch) {
    Phases *phases = &launch->cluster_barrier;
    bool any = false;
    for (const Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++) {
        if (warp->live && warp->cluster_arrivals <= phases->completed)
            return;
        any |= warp->cluster_arrivals > phases->completed;
    }
    if (!any)
        return;
    phases_complete(launch, phases);
    for (Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++)
        warp_retry(warp, warp_waiting(warp, WAIT_CLUSTER, 0));
}

static void execute_cluster_arrive(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    if (warp->cluster_arrivals++ != warp->cluster_waits)
        warp_fault(warp, "phase overrun on the cluster barrier: a warp arrives twice with no wait between");
    Phases *phases = &warp->launch->cluster_barrier;
    phases_arrive(warp, lanes, phases, in->modifiers);
    complete_cluster_barrier_if_full(warp->launch);
}

static void execute_cluster_wait(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    const Phases *phases = &warp->launch->cluster_barrier;
    if (phases->completed <= warp->cluster_waits) {
        warp_block(warp, lanes, WAIT_CLUSTER, 0);
        return;
    }
    warp->cluster_waits++;
    phases_observe(warp, lanes, phases, in->modifiers);
}

// Barriers of the whole block or cluster do not wait for warps that have exited.
void barriers_after_exit(Warp *warp) {
    for (int id = 0; id < NAMED_BARRIERS; id++)
        complete_if_full(warp->launch, warp->block, id);
    complete_cluster_barrier_if_full(warp->launch);
}

static void decode_named_barrier(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    decoder_take(decoder, "aligned");
    in->gather = GATHER_WARP;
    in->anywhere = !in->outputs;
    if (in->outputs) {
        in->mode = BARRIER_POPC + decoder_require(decoder, "popc and or");
        decoder_type(decoder);
    } else {
        decoder_take(decoder, "cta");
        in->mode = decoder_require(decoder, "sync arrive");
    }
    in->width = decoder->argument_count == (in->outputs ? 4 : 2); // whether it has a thread count
    if (in->mode == BARRIER_ARRIVE && !in->width)
        decoder_fail(decoder, "it needs a thread count");
}

static void decode_cluster_barrier(Decoder *decoder) {
    decoder_take(decoder, "aligned");
    decoder_order(decoder, MOD_ACQUIRE | MOD_RELEASE);
    decoder->in->modifiers |= MOD_CLUSTER;
    decoder->in->gather = GATHER_WARP;
    decoder->in->anywhere = true;
}

const Opcode BARRIER_OPCODES[] = {
    {"barrier.cluster.arrive", "", decode_cluster_barrier, .execute = execute_cluster_arrive},
    {"barrier.cluster.wait", "", decode_cluster_barrier, .execute = execute_cluster_wait},
    {"bar.red", "dss?s", decode_named_barrier, .execute = execute_named_barrier},
    {"bar.cta.red", "dss?s", decode_named_barrier, .execute = execute_named_barrier},
    {"barrier.red", "dss?s", decode_named_barrier, .execute = execute_named_barrier},
    {"barrier.cta.red", "dss?s", decode_named_barrier, .execute = execute_named_barrier},
    {"bar", "s?s", decode_named_barrier, .execute = execute_named_barrier},
    {"barrier", "s?s", decode_named_barrier, .execute = execute_named_barrier},
    {0},
};

static void execute_fence(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    order_fence(warp, lanes, in->modifiers);
}

// In global memory, proxy fences are checked only between the clusters of a cooperative launch.
static void execute_proxy_fence(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    if (in->space == SPACE_GLOBAL || in->space == SPACE_GENERIC)
        warp->order.globally_fenced = warp->order.time;
    if (in->space != SPACE_GLOBAL)
        order_proxy_fence(warp, lanes);
}

// This one also releases or acquires, around relaxed synchronisation.
static void execute_ordering_proxy_fence(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    order_fence(warp, lanes, in->modifiers & MOD_ACQUIRE);
    order_proxy_fence(warp, lanes);
    order_fence(warp, lanes, in->modifiers & (MOD_RELEASE | MOD_CLUSTER));
}

static void decode_fence(Decoder *decoder) {
    decoder_order(decoder, MOD_ACQUIRE | MOD_RELEASE);
    decoder_take(decoder, "mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster");
}

static void decode_proxy_fence(Decoder *decoder) {
    decode_fence(decoder);
    decoder->in->space = decoder_space(decoder);
}

const Opcode FENCE_OPCODES[] = {
    {"fence.proxy.async", "", decode_proxy_fence, .execute = execute_proxy_fence},
    {"fence.proxy.async::generic", "", decode_proxy_fence, .execute = execute_ordering_proxy_fence},
    {"fence.proxy.alias", "", decode_fence, .execute = execute_nothing},
    {"fence", "", decode_fence, .execute = execute_fence},
    {"membar", "", decode_fence, .execute = execute_fence},
    {0},
};
