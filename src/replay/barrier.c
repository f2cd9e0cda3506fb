// Named barriers, the cluster's barrier and mbarriers, and the events that take effect after a delay.
#include "replay/state.h"

// A try_wait gives up after this long. The hardware's limit is not published, and a kernel only asks again.
enum { WAIT_LIMIT = 2000 };

static int live_threads(const Replay *replay, const ReplayBlock *block) {
    int warps = 0;
    for (int i = 0; i < replay->warp_count; i++)
        warps += block->warps[i].path_count > 0;
    return warps * WARP_THREADS;
}

// `threads` is NONE for all.
void release_if_full(Replay *replay, ReplayBlock *block, NamedBarrier *barrier, int threads) {
    if (barrier->threads < (threads == NONE ? live_threads(replay, block) : threads))
        return;
    EACH_LANE (index, barrier->waiting)
        block->warps[index].wake = replay->now + replay->target->named_barrier;
    *barrier = (NamedBarrier){0};
    replay->last_progress = replay->now;
}

void replay_named_barrier(ReplayWarp *warp, const Sass *instruction) {
    NamedBarrier *barrier =
        &warp->block->named[read_first_lane(warp, &instruction->operands[0], 0) % NAMED_BARRIERS];
    const SassOperand *count = &instruction->operands[1];
    bool counted = instruction->operand_count > 1 && !sass_is_predicate(count);
    barrier->threads += WARP_THREADS;
    if (!sass_has(instruction, MOD_ARV)) {
        barrier->waiting |= 1U << warp->index;
        warp->wake = NEVER;
        warp->asleep = STALL_BARRIER;
    }
    release_if_full(warp->replay, warp->block, barrier,
                    counted ? (int)read_first_lane(warp, count, 0) : NONE);
}

void replay_cluster_arrive(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    warp->cluster_arrivals++;
}

Stall cluster_barrier_holds(const ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    const Replay *replay = warp->replay;
    for (int rank = 0; rank < replay->block_count; rank++) {
        for (int i = 0; i < replay->warp_count; i++) {
            const ReplayWarp *other = &replay->blocks[rank].warps[i];
            if (other->path_count && other->cluster_arrivals < warp->cluster_arrivals)
                return STALL_BARRIER;
        }
    }
    return STALL_NONE;
}

// With a `rank` of NONE, the address says which block's it is.
Mbarrier *mbarrier_of_block(Replay *replay, int rank, uint32_t address) {
    ReplayBlock *block =
        &replay->blocks[(rank == NONE ? (int)(address >> RANK_SHIFT) : rank) % replay->block_count];
    return &block->mbarriers[address % (1U << RANK_SHIFT) % SHARED_WINDOW_BYTES / BARRIER_BYTES];
}

void add_event(Replay *replay, Event event) {
    VEC_PUSH(replay->arena, &replay->events, event);
    replay->next_event = min_of(replay->next_event, event.cycle);
}

static void apply_event(const Event *event) {
    if (event->mma_owner) {
        event->mma_owner->mmas_retired++;
        return;
    }
    Mbarrier *barrier = event->barrier;
    barrier->missing -= event->arrivals;
    barrier->transfers -= event->transfers;
    if (barrier->missing <= 0 && !barrier->transfers) {
        barrier->parity = !barrier->parity;
        barrier->missing += barrier->expected;
    }
}

void apply_events(Replay *replay) {
    int kept = 0;
    replay->next_event = NEVER;
    VEC_EACH (event, &replay->events) {
        if (event->cycle <= replay->now) {
            apply_event(event);
            continue;
        }
        replay->next_event = min_of(replay->next_event, event->cycle);
        replay->events.at[kept++] = *event;
    }
    replay->events.count = kept;
    replay->last_progress = replay->now;
}

static Mbarrier *named_mbarrier(ReplayWarp *warp, const Sass *instruction) {
    return mbarrier_of_block(warp->replay, NONE, read_first_lane(warp, input_of(instruction, 0), 0));
}

// From bit 1, the word that is stored has 2^20 less the count.
void replay_mbarrier_init(ReplayWarp *warp, const Sass *instruction) {
    enum { COUNT_LIMIT = 1 << 20 };
    int count = COUNT_LIMIT - (int)(read_first_lane(warp, input_of(instruction, 1), 0) >> 1) % COUNT_LIMIT;
    *named_mbarrier(warp, instruction) = (Mbarrier){.expected = count, .missing = count};
}

// A tensor map's box is opaque, so a transfer is timed from the bytes that its barrier is told to expect.
// The copies that followed such an announcement before are taken to be of one size, and the blocks that
// announce bytes there to announce as many each.
static void expect_bytes(ReplayWarp *warp, Mbarrier *barrier, uint32_t bytes) {
    warp->announcement = warp->announced == barrier ? (warp->announcement + 1) % MOST_ANNOUNCEMENTS : 0;
    warp->announced = barrier;
    barrier->expecting_ranks |= 1U << warp->block->rank;
    const Copies *copies = &barrier->copies[warp->announcement];
    int blocks = copies->all ? __builtin_popcount(barrier->expecting_ranks) : 1;
    double each = (double)bytes * blocks / (copies->all + !copies->all);
    int fetched = copies->all ? copies->fetched : 1;
    int local = copies->all ? copies->landed : 1;
    int64_t landed = start_load(warp->replay, warp->block, each * fetched, each * local);
    barrier->transfers++;
    add_event(warp->replay, (Event){.cycle = landed, .barrier = barrier, .transfers = 1});
}

// The modifier says what the operand counts: A1T0 nothing, ART0 arrivals, A0TR bytes with no arrival, and
// none at all bytes with one arrival. A0T1 announces a lane's own copies, which replay_copy_arrive counts.
void replay_mbarrier_arrive(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
    Lanes amounts = read_operand_word(warp, input_of(instruction, 1), 0);
    forget_outputs(warp, instruction);
    if (sass_has(instruction, MOD_A0TX) || sass_has(instruction, MOD_A0T1))
        return;
    EACH_LANE (lane, warp->active) {
        Mbarrier *barrier = mbarrier_of_block(replay, NONE, lane_value(&addresses, lane));
        uint32_t amount = lane_value(&amounts, lane) % (1 << 20);
        int arrivals = !sass_has(instruction, MOD_A0TR);
        if (sass_has(instruction, MOD_ART0))
            arrivals = (int)amount;
        else if (amount && !sass_has(instruction, MOD_A1T0))
            expect_bytes(warp, barrier, amount);
        int64_t cycle = replay->now + replay->target->barrier_arrive;
        if (barrier != mbarrier_of_block(replay, warp->block->rank, lane_value(&addresses, lane)))
            cycle += peer_signal_latency(replay->target);
        add_event(replay, (Event){.cycle = cycle, .barrier = barrier, .arrivals = arrivals});
    }
}

// Each lane arrives once its copies have landed. Without .ARVCNT it also adds one to what is expected.
void replay_copy_arrive(ReplayWarp *warp, const Sass *instruction) {
    Mbarrier *barrier = named_mbarrier(warp, instruction);
    int arrivals = __builtin_popcount(warp->active);
    if (!sass_has(instruction, MOD_ARVCNT))
        barrier->missing += arrivals;
    int64_t cycle = max_of(warp->copies_done, warp->replay->now + 1);
    add_event(warp->replay, (Event){.cycle = cycle, .barrier = barrier, .arrivals = arrivals});
}

Stall mbarrier_test_holds(const ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    return warp->pending.instruction ? STALL_MBARRIER : STALL_NONE;
}

// The warp goes on, and the answer comes through the instruction's scoreboard.
void replay_mbarrier_test(ReplayWarp *warp, const Sass *instruction) {
    int64_t limit = sass_has(instruction, MOD_TRYWAIT) ? WAIT_LIMIT : 0;
    warp->announced = NULL;
    warp->pending = (PendingWait){.instruction = instruction,
                                  .barrier = named_mbarrier(warp, instruction),
                                  .parity = read_first_lane(warp, input_of(instruction, 1), 0) >> 31,
                                  .lanes = warp->active,
                                  .deadline = warp->replay->now + limit};
}

void answer_wait(ReplayWarp *warp) {
    const PendingWait *wait = &warp->pending;
    const Replay *replay = warp->replay;
    // Only the driver sets up the barrier at which a pair allocates tensor memory, so it is taken as open.
    bool complete = wait->barrier->parity != wait->parity || !wait->barrier->expected;
    bool waits = !complete && replay->now < wait->deadline;
    if (wait->instruction->write_scoreboard != NONE) {
        Scoreboard *scoreboard = &warp->scoreboards[wait->instruction->write_scoreboard];
        scoreboard->clear = max_of(scoreboard->clear, replay->now + replay->target->barrier_test);
        scoreboard->cause = STALL_MBARRIER;
    }
    if (waits)
        return;
    warp->polls_until = complete ? 0 : replay->now + WAIT_LIMIT;
    Lanes answer = lanes_of(complete);
    warp->active = wait->lanes;
    warp->doubtful = 0;
    write_register(warp, wait->instruction->operands[0].reg, &answer);
    warp->pending.instruction = NULL;
}
