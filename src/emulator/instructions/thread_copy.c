// `cp.async`, the asynchronous copy of one thread (PTX ISA 9.7.9.25.3). Its bytes move at once, but nothing
// is ordered after it until a wait or an mbarrier says so. A warp's copies are numbered from 1.
#include "emulator/instructions/instructions.h"

#include <string.h>

static uint32_t source_size(Warp *warp, const PtxInstruction *in, unsigned lane) {
    if (!in->mode)
        return in->width;
    uint32_t size = (uint32_t)lane_read(warp, &in->operands[3], lane);
    if (in->operands[3].bits == 1)
        return size ? 0 : in->width;
    if (size > (uint32_t)in->width)
        warp_fault(warp, "bad copy: it reads %u bytes and writes %d", size, in->width);
    return size;
}

static void execute_copy(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    warp->thread_copies.issued++;
    EACH_LANE (lane, lanes) {
        Located to = locate_shared(warp, SPACE_SHARED, lane_address(warp, &in->operands[0], lane), in->width,
                                   in->width);
        Accessor accessor = accessor_of(warp, LANE_BIT(lane), ACCESS_THREAD_COPY);
        accessor.access.time = warp->thread_copies.issued;
        shadow_access(to.block, &accessor, (uint32_t)to.address, in->width);
        memset(to.block->shared + to.address, 0, in->width);
        uint32_t size = source_size(warp, in, lane);
        if (size)
            located_read(
                warp, LANE_BIT(lane),
                locate(warp, SPACE_GLOBAL, lane_address(warp, &in->operands[1], lane), size, in->width),
                to.block->shared + to.address, size);
    }
}

static void execute_commit(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)in;
    ThreadCopies *copies = &warp->thread_copies;
    EACH_LANE (lane, lanes)
        copies->committed[lane][copies->commits[lane]++ % THREAD_GROUPS_KEPT] = copies->issued;
}

static void execute_wait(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    const ThreadCopies *copies = &warp->thread_copies;
    if (!in->count)
        execute_commit(warp, in, lanes);
    EACH_LANE (lane, lanes)
        if (copies->commits[lane] > (uint32_t)in->width)
            order_learn(
                warp, LANE_BIT(lane), copy_agent(warp->launch, thread_agent(warp->number, lane)),
                copies->committed[lane][(copies->commits[lane] - 1 - in->width) % THREAD_GROUPS_KEPT]);
}

static void execute_arrive(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    for (Lanes same; lanes; lanes &= ~same) {
        same = warp_same_value(warp, &in->operands[0], lanes);
        uint64_t address = lane_address(warp, &in->operands[0], first_lane(lanes));
        Located place = locate_shared(warp, in->space, address, 8, 8);
        Mbarrier *barrier = mbarrier_use(warp, same, place);
        EACH_LANE (lane, same)
            barrier->phases.gathering[copy_agent(warp->launch, thread_agent(warp->number, lane))] =
                warp->thread_copies.issued;
        // Without `.noinc` the barrier first expects one more arrival for each.
        barrier->pending += in->mode ? 0 : __builtin_popcount(same);
        warp->thread_copies.unjoined |= in->mode ? 0 : same;
        warp->thread_copies.told_barrier = (uint32_t)place.address;
        mbarrier_arrive(warp, same, barrier);
    }
}

static void decode_any(Decoder *decoder) {
    decoder->parser->program->has_thread_copies = true;
}

static void decode_copy(Decoder *decoder) {
    PtxInstruction *in = decoder->in;
    decode_any(decoder);
    decoder_require(decoder, "shared shared::cta");
    decoder_require(decoder, "global");
    in->mode = in->count - decoder_take(decoder, "L2::cache_hint") > 3; // whether it has a source size
    decoder_cache_hints(decoder);
    in->width = (int)decoder->arguments[2].number;
    if (in->width != 4 && in->width != 8 && in->width != 16)
        decoder_fail(decoder, "it copies 4, 8 or 16 bytes");
}

static void decode_wait(Decoder *decoder) {
    decode_any(decoder);
    if (decoder->arguments[0].number >= THREAD_GROUPS_KEPT)
        decoder_fail(decoder, "it leaves at most %d groups in flight", THREAD_GROUPS_KEPT - 1);
    decoder->in->width = (int)decoder->arguments[0].number;
}

static void decode_arrive(Decoder *decoder) {
    decode_any(decoder);
    decode_address_space(decoder);
    decoder_require(decoder, "b64");
    decoder->in->mode = decoder_take(decoder, "noinc");
    decoder->in->modifiers = MOD_RELEASE;
    decoder->in->steers = true;
}

const Opcode THREAD_COPY_OPCODES[] = {
    {"cp.async.ca", "aan?ss", decode_copy, .execute = execute_copy},
    {"cp.async.cg", "aan?ss", decode_copy, .execute = execute_copy},
    {"cp.async.commit_group", "", decode_any, .execute = execute_commit},
    {"cp.async.wait_group", "n", decode_wait, .execute = execute_wait},
    {"cp.async.wait_all", "", decode_any, .execute = execute_wait},
    {"cp.async.mbarrier.arrive", "a", decode_arrive, .execute = execute_arrive},
    {0},
};
