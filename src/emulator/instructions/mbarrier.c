// mbarriers (PTX ISA 9.7.13.15). A barrier keeps one bit of its phase, so besides what happens in this run,
// three rules make sure that no other timing could mix its phases up:
// - whatever counts towards a phase is ordered after the completion of the phase before;
// - a wait for a phase is ordered after the completion of the phase before, or it could pass too soon;
// - a wait for a phase is ordered before the completion of the phase after, or it could miss its own.
#include "emulator/instructions/instructions.h"

#include <stdlib.h>

enum { BARRIER_BYTES = 8, COUNT_LIMIT = 1 << 20 };
enum { ARRIVE, ARRIVE_AND_DROP };

Mbarrier *mbarrier_at(const Block *block, uint32_t offset) {
    VEC_EACH (barrier, &block->mbarriers)
        if ((*barrier)->offset == offset)
            return *barrier;
    return NULL;
}

static const char *name_of(const Mbarrier *barrier) {
    return name_of_mbarrier(barrier->block, barrier->offset);
}

static uint32_t phase_of(const Mbarrier *barrier) {
    return barrier->phases.completed - barrier->first_phase;
}

static Located locate_barrier(Warp *warp, const PtxInstruction *in, unsigned lane) {
    return locate_shared(warp, in->space, lane_address(warp, &in->operands[in->outputs], lane), BARRIER_BYTES,
                         BARRIER_BYTES);
}

static void record_access(Warp *warp, Lanes lanes, Located place, AccessKind kind) {
    Accessor accessor = accessor_of(warp, lanes, kind);
    shadow_access(place.block, &accessor, (uint32_t)place.address, BARRIER_BYTES);
}

static Mbarrier *find_valid(Warp *warp, Located place) {
    Mbarrier *barrier = mbarrier_at(place.block, (uint32_t)place.address);
    if (!barrier || !barrier->valid)
        warp_fault(warp, "uninitialised mbarrier: %s is used, and no mbarrier.init is ordered before that",
                   name_of_mbarrier(place.block, (uint32_t)place.address));
    return barrier;
}

Mbarrier *mbarrier_use(Warp *warp, Lanes lanes, Located place) {
    lifetime_visit(warp, lanes, place.block);
    Mbarrier *barrier = find_valid(warp, place);
    barrier->used = true;
    record_access(warp, lanes, place, ACCESS_BARRIER_USE);
    return barrier;
}

static Mbarrier *create_barrier(Warp *warp, Located place) {
    if (place.block->mbarriers.count == MAX_MBARRIERS)
        warp_fault(warp, "too many mbarriers: the emulator has at most %d in a block", MAX_MBARRIERS);
    Mbarrier *barrier = NEW(warp->launch->cluster_arena, Mbarrier, 1);
    barrier->block = place.block;
    barrier->offset = (uint32_t)place.address;
    phases_start(warp->launch, &barrier->phases);
    VEC_PUSH(warp->launch->cluster_arena, &place.block->mbarriers, barrier);
    return barrier;
}

static void execute_init(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    for (Lanes same; lanes; lanes &= ~same) {
        same = warp_same_value(warp, &in->operands[0], lanes);
        Located place = locate_barrier(warp, in, first_lane(lanes));
        uint32_t count = (uint32_t)lane_read(warp, &in->operands[1], first_lane(lanes));
        if (count < 1 || count >= COUNT_LIMIT)
            warp_fault(warp, "bad mbarrier count: %s cannot expect %u arrivals",
                       name_of_mbarrier(place.block, (uint32_t)place.address), count);
        record_access(warp, same, place, ACCESS_BARRIER_INIT);
        Mbarrier *barrier = mbarrier_at(place.block, (uint32_t)place.address);
        if (!barrier)
            barrier = create_barrier(warp, place);
        barrier->valid = true;
        barrier->used = false;
        barrier->first_phase = barrier->phases.completed;
        barrier->expected = barrier->pending = (int)count;
        barrier->bytes_expected = barrier->bytes_issued = barrier->bytes_landed = 0;
        for (int i = 0; i < warp->launch->warp_count; i++)
            barrier->phases.visits[i] = (BarrierVisit){0};
    }
}

static void execute_invalidate(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    for (Lanes same; lanes; lanes &= ~same) {
        same = warp_same_value(warp, &in->operands[0], lanes);
        Located place = locate_barrier(warp, in, first_lane(lanes));
        Mbarrier *barrier = find_valid(warp, place);
        if (warp->launch->checked && !order_all_know(warp, same, barrier->phases.agent, barrier->copy_phase))
            warp_fault(warp,
                       "race on %s: it is invalidated, and no wait for its last copy is ordered before that",
                       name_of(barrier));
        record_access(warp, same, place, ACCESS_BARRIER_INVAL);
        barrier->valid = false;
    }
}

static _Noreturn void finish_report(Launch *launch, const Mbarrier *barrier) {
    report_mbarrier_state(launch, barrier);
    report_end(launch);
}

// Lanes that wait together pass together. A warp has also passed if a wgmma that it issued later is known
// to be complete: that lets one thread release a slot for its whole warpgroup.
static bool wait_is_over(const Warp *warp, const BarrierVisit *visit, const uint32_t *clock) {
    EACH_LANE (lane, visit->waiters)
        if (clock[thread_agent(warp->number, lane)] >= visit->wait_time)
            return true;
    return !visit->waiters || clock[warp->group->agent] >= visit->next_wgmma;
}

static void check_completion(Launch *launch, const Mbarrier *barrier) {
    if (barrier->copies_in_flight) {
        report_begin(launch,
                     "wrong byte count on %s: its phase completes while a copy that signals it is in flight",
                     name_of(barrier));
        report_note(launch, barrier->copy_at, "%s issued its last copy",
                    name_of_threads(&launch->warps[barrier->copy_warp], ALL_LANES));
        finish_report(launch, barrier);
    }
    for (int i = 0; i < launch->block_warps; i++) {
        const Warp *warp = &barrier->block->warps[i];
        const BarrierVisit *visit = &barrier->phases.visits[warp->number];
        if (wait_is_over(warp, visit, barrier->phases.gathering))
            continue;
        report_begin(launch,
                     "phase overrun on %s: phase %u may complete before a wait for the phase before it has "
                     "passed, which would then block",
                     name_of(barrier), phase_of(barrier));
        report_note(launch, visit->wait_at, "%s waits, and nothing orders that before the arrivals",
                    name_of_threads(warp, visit->waiters));
        finish_report(launch, barrier);
    }
}

static void complete_if_ready(Launch *launch, Mbarrier *barrier) {
    if (llabs(barrier->bytes_expected - barrier->bytes_landed) >= COUNT_LIMIT) {
        report_begin(launch, "wrong byte count on %s: it can count fewer than %d bytes", name_of(barrier),
                     COUNT_LIMIT);
        finish_report(launch, barrier);
    }
    note_signal(launch);
    if (barrier->pending || barrier->commits_in_flight || barrier->bytes_expected != barrier->bytes_landed)
        return;
    if (launch->checked)
        check_completion(launch, barrier);
    phases_complete(launch, &barrier->phases);
    barrier->pending = barrier->expected;
    barrier->bytes_expected = barrier->bytes_issued = barrier->bytes_landed = 0;
    for (Warp *warp = barrier->block->warps; warp < barrier->block->warps + launch->block_warps; warp++) {
        barrier->phases.visits[warp->number].waiters = 0;
        warp_retry(warp, warp_waiting(warp, WAIT_MBARRIER, (int)barrier->offset));
    }
}

static void check_contribution(const Warp *warp, Lanes lanes, const Mbarrier *barrier, const char *action,
                               const char *hint) {
    const Phases *phases = &barrier->phases;
    if (!warp->launch->checked || !phase_of(barrier) ||
        order_all_know(warp, lanes, phases->agent, phases->completed))
        return;
    report_begin(warp->launch,
                 "phase overrun%s on %s: this counts towards phase %u, but no wait for phase %u is "
                 "ordered before it",
                 hint, name_of(barrier), phase_of(barrier), phase_of(barrier) - 1);
    report_current(warp, lanes, action);
    finish_report(warp->launch, barrier);
}

uint32_t mbarrier_issue_copy(Warp *warp, Lanes lanes, Mbarrier *barrier, uint32_t bytes) {
    check_contribution(warp, lanes, barrier, "issues a copy", " or wrong byte count");
    order_release(warp, lanes, barrier->phases.gathering, MOD_RELEASE);
    barrier->bytes_issued += bytes;
    barrier->copies_in_flight++;
    barrier->copy_at = instruction_index(warp);
    barrier->copy_warp = warp->number;
    return barrier->copy_phase = barrier->phases.completed + 1;
}

void mbarrier_land_copy(Launch *launch, Mbarrier *barrier, uint32_t bytes) {
    barrier->copies_in_flight--;
    barrier->bytes_landed += bytes;
    complete_if_ready(launch, barrier);
}

void mbarrier_land_commit(Launch *launch, Mbarrier *barrier) {
    barrier->commits_in_flight--;
    complete_if_ready(launch, barrier);
}

// In the order of the operations of one lane: expect, then arrive.
static void arrive(Warp *warp, const PtxInstruction *in, Mbarrier *barrier, uint32_t operand) {
    uint32_t count = in->modifiers & MOD_EXPECT_TX ? 1 : operand;
    if (in->modifiers & MOD_EXPECT_TX)
        barrier->bytes_expected += operand;
    if (count < 1 || count > (uint32_t)barrier->pending ||
        (in->modifiers & MOD_NO_COMPLETE && count == (uint32_t)barrier->pending)) {
        report_begin(warp->launch,
                     "phase overrun on %s: an arrival of count %u is more than its phase still expects",
                     name_of(barrier), count);
        report_current(warp, ALL_LANES, "arrives");
        finish_report(warp->launch, barrier);
    }
    barrier->pending -= (int)count;
    barrier->expected -= in->outputs && in->mode == ARRIVE_AND_DROP ? (int)count : 0;
    complete_if_ready(warp->launch, barrier);
}

void mbarrier_arrive(Warp *warp, Lanes lanes, Mbarrier *barrier) {
    const PtxInstruction *in = warp->current;
    uint32_t phase = UINT32_MAX;
    EACH_LANE (lane, lanes) {
        if (phase != phase_of(barrier)) {
            check_contribution(warp, lanes, barrier, "arrives", "");
            phases_arrive(warp, lanes, &barrier->phases, in->modifiers);
        }
        phase = phase_of(barrier);
        uint32_t operand = in->count > 2 ? (uint32_t)lane_read(warp, &in->operands[2], lane) : 1;
        if (in->outputs)
            lane_write(warp, &in->operands[0], lane, (uint64_t)barrier->pending << 32 | phase);
        arrive(warp, in, barrier, operand);
    }
}

static void execute_arrive(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    for (Lanes same; lanes; lanes &= ~same) {
        same = warp_same_value(warp, &in->operands[1], lanes);
        Located place = locate_barrier(warp, in, first_lane(lanes));
        Mbarrier *barrier = mbarrier_use(warp, same, place);
        uint32_t phase = phase_of(barrier);
        mbarrier_arrive(warp, same, barrier);
        ThreadCopies *copies = &warp->thread_copies;
        if (copies->told_barrier != (uint32_t)place.address)
            continue;
        copies->unjoined &= ~same;
        if (copies->unjoined && phase != phase_of(barrier) && warp->launch->checked)
            warp_fault(warp,
                       "phase overrun on %s: this arrival ends the phase, but nothing orders lane %u's "
                       "cp.async.mbarrier.arrive before it",
                       name_of(barrier), first_lane(copies->unjoined));
    }
}

static void execute_transaction(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    EACH_LANE (lane, lanes) {
        Mbarrier *barrier = mbarrier_use(warp, LANE_BIT(lane), locate_barrier(warp, in, lane));
        uint32_t bytes = (uint32_t)lane_read(warp, &in->operands[1], lane);
        check_contribution(warp, LANE_BIT(lane), barrier, "changes the byte count", "");
        if (in->mode == MOD_EXPECT_TX) {
            barrier->bytes_expected += bytes;
        } else {
            barrier->bytes_issued += bytes;
            barrier->bytes_landed += bytes;
        }
        complete_if_ready(warp->launch, barrier);
    }
}

static void pass_wait(Warp *warp, const PtxInstruction *in, Lanes lanes, Mbarrier *barrier) {
    Phases *phases = &barrier->phases;
    uint32_t phase = phase_of(barrier);
    if (warp->launch->checked && phase > 1 &&
        !order_all_know(warp, lanes, phases->agent, phases->completed - 1)) {
        report_begin(warp->launch,
                     "phase overrun on %s: this wait passes for phase %u, but no wait for phase %u is "
                     "ordered before it, so it could pass too soon",
                     name_of(barrier), phase - 1, phase - 2);
        report_current(warp, lanes, "waits");
        finish_report(warp->launch, barrier);
    }
    BarrierVisit *visit = &phases->visits[warp->number];
    visit->waiters |= lanes;
    visit->wait_time = warp->order.time;
    visit->next_wgmma = warp->group->issued + 1;
    visit->wait_at = instruction_index(warp);
    if (phase)
        phases_observe(warp, lanes, phases, in->modifiers);
    warp->polling &= ~lanes;
    warp->timed_out &= ~lanes;
}

// A first failure returns false, as it may on the chip. Lanes that fail again are in a polling loop, and
// sleep until the barrier's phase changes or nothing else can run.
static void fail_wait(Warp *warp, Lanes lanes, const Mbarrier *barrier) {
    EACH_LANE (lane, lanes) {
        warp->polled[lane] = barrier->offset;
        warp->polled_at[lane] = instruction_index(warp);
    }
    warp_block(warp, lanes & warp->polling, WAIT_MBARRIER, (int)barrier->offset);
    warp->polling |= lanes;
}

static void execute_wait(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    for (Lanes same; lanes; lanes &= ~same) {
        same = warp_same_value(warp, &in->operands[2], warp_same_value(warp, &in->operands[1], lanes));
        Located place = locate_barrier(warp, in, first_lane(lanes));
        if (place.block != warp->block)
            warp_fault(warp, "remote wait: a thread cannot wait for %s",
                       name_of_mbarrier(place.block, (uint32_t)place.address));
        Mbarrier *barrier = mbarrier_use(warp, same, place);
        uint64_t complete = (lane_read(warp, &in->operands[2], first_lane(lanes)) ^ phase_of(barrier)) & 1;
        if (complete)
            pass_wait(warp, in, same, barrier);
        else
            fail_wait(warp, same, barrier);
        EACH_LANE (lane, same)
            lane_write(warp, &in->operands[0], lane, complete);
    }
}

static uint64_t pending_count(const PtxInstruction *in, LaneValues *x) {
    (void)in;
    return x->a >> 32;
}

static void decode_mbarrier(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    decode_address_space(decoder);
    decoder_order(decoder, MOD_ACQUIRE | MOD_RELEASE);
    decoder_require(decoder, "b64");
    in->steers = true;
    if (in->modifiers & MOD_EXPECT_TX && in->count < 3)
        decoder_fail(decoder, "it needs a byte count");
}

const Opcode MBARRIER_OPCODES[] = {
    {"mbarrier.init", "as", decode_mbarrier, .execute = execute_init},
    {"mbarrier.inval", "a", decode_mbarrier, .execute = execute_invalidate},
    {"mbarrier.arrive", "da?s", decode_mbarrier, execute_arrive,
     .modifiers = MOD_EXPECT_TX | MOD_NO_COMPLETE},
    {"mbarrier.arrive_drop", "da?s", decode_mbarrier, execute_arrive,
     .modifiers = MOD_EXPECT_TX | MOD_NO_COMPLETE, .mode = ARRIVE_AND_DROP},
    {"mbarrier.expect_tx", "as", decode_mbarrier, execute_transaction, .mode = MOD_EXPECT_TX},
    {"mbarrier.complete_tx", "as", decode_mbarrier, .execute = execute_transaction},
    {"mbarrier.test_wait", "das", decode_mbarrier, execute_wait, .modifiers = MOD_PARITY},
    {"mbarrier.try_wait", "das?s", decode_mbarrier, execute_wait, .modifiers = MOD_PARITY},
    {"mbarrier.pending_count", "ds", decode_lanewise, .lane = pending_count},
    {0},
};
