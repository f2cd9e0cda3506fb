// The tensor cores of one SM, which run MMAs in the order of their issue. An MMA takes shared memory's port
// for the operands that lie there, and the register banks for an accumulator that lies in registers.
#include "replay/state.h"

#include <math.h>

// The tensor cores stop while shared memory is this many cycles behind.
enum { SHARED_PREFETCH = 16 };

// Whatever the type, one instruction covers MMA_STEP_BYTES of K.
static double mma_cycles(const Target *target, int cols) {
    return (double)target->chip->most_rows * cols * MMA_STEP_BYTES / target->mma_flops;
}

static void enqueue(ReplayWarp *warp, QueuedMma mma) {
    ReplaySm *sm = warp->block->sm;
    if (sm->mmas_in - sm->mmas_out == MMA_SLOTS) {
        diag_fail(warp->replay->diag, STATUS_NO, "warp %d has over %d commits in flight", warp->index,
                  MMA_SLOTS);
        return;
    }
    mma.replay = warp->replay;
    sm->mmas[sm->mmas_in++ % MMA_SLOTS] = mma;
}

// `shared_rows` are those of A and B together that it reads from shared memory.
static QueuedMma new_mma(ReplayWarp *owner, int cols, int shared_rows) {
    const Target *target = owner->replay->target;
    double cycles = mma_cycles(target, (int)max_of(cols, COL_BLOCK));
    double shared_cycles =
        (double)shared_rows * MMA_STEP_BYTES / target->machine.bandwidth.at[target->shared_bandwidth].amount;
    return (QueuedMma){.owner = owner, .cycles = cycles, .shared_share = shared_cycles / cycles};
}

static bool is_of_group(const Sass *instruction) {
    return instruction->info->execute != replay_thread_mma;
}

static ReplayWarp *group_leader(const ReplayWarp *warp) {
    return &warp->block->warps[warp->index - warp->index % GROUP_WARPS];
}

Stall mma_queue_holds(const ReplayWarp *warp, const Sass *instruction) {
    const ReplayWarp *owner = is_of_group(instruction) ? group_leader(warp) : warp;
    return warp->mmas_issued - owner->mmas_started >= warp->replay->target->mma_queue ? STALL_MMA_QUEUE
                                                                                      : STALL_NONE;
}

// HGMMA d, [a,] descriptors, c, ...; a last operand gsb0 commits. It is queued once all four warps issued it.
void replay_group_mma(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    forget_outputs(warp, instruction);
    warp->mmas_issued++;
    if (instruction->operands[instruction->operand_count - 1].kind == SASS_NAME)
        warp->commits[warp->commit_count++ % HISTORY] = warp->mmas_issued;
    ReplayWarp *leader = group_leader(warp);
    for (int i = 0; i < GROUP_WARPS && leader->index + i < replay->warp_count; i++)
        if (leader[i].mmas_issued == leader->mmas_queued)
            return;
    leader->mmas_queued++;
    int cols = 2 * instruction->width;
    bool a_in_registers = input_of(instruction, 0)->kind == SASS_REGISTER;
    QueuedMma mma = new_mma(leader, cols, cols + (a_in_registers ? 0 : FRAGMENT_ROWS));
    mma.dispatch_share = replay->target->mma_dispatch_percent / 100.0;
    mma.register_share = replay->target->mma_register_percent / 100.0;
    enqueue(warp, mma);
}

// WARPGROUP.DEPBAR.LE gsb0, count.
Stall mma_wait_holds(const ReplayWarp *warp, const Sass *instruction) {
    uint64_t allowed = (uint64_t)instruction->operands[1].value;
    if (allowed >= HISTORY || allowed >= warp->commit_count)
        return STALL_NONE;
    int needed = warp->commits[(warp->commit_count - 1 - allowed) % HISTORY];
    return group_leader(warp)->mmas_retired < needed ? STALL_MMA_RESULT : STALL_NONE;
}

// UTCHMMA a, b, d, -, descriptor, ...; each block of a pair reads half of B.
void replay_thread_mma(ReplayWarp *warp, const Sass *instruction) {
    uint32_t descriptor = read_first_lane(warp, &instruction->operands[4], 0);
    int blocks = sass_has(instruction, MOD_2CTA) ? 2 : 1;
    int cols = (int)(descriptor >> 17 & 63) * 8;
    int rows = (int)(descriptor >> 24 & 31) * 16 / blocks;
    bool a_in_shared = instruction->operands[0].text[0] == 'g'; // gdesc, and not tmem
    warp->mmas_issued++;
    enqueue(warp, new_mma(warp, cols, cols / blocks + (a_in_shared ? rows : 0)));
}

// It takes 16 bytes of each of 32 rows through shared memory's port, beside the MMAs.
void replay_tensor_copy(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    const Target *target = warp->replay->target;
    double bytes = WARP_THREADS * MAP_ALIGNMENT;
    port_take(&warp->block->sm->shared_port, warp->replay->now,
              bytes / target->machine.bandwidth.at[target->shared_bandwidth].amount);
}

void replay_mma_commit(ReplayWarp *warp, const Sass *instruction) {
    uint32_t address = read_first_lane(warp, &instruction->operands[0], 0);
    uint32_t ranks = 1U << (address >> RANK_SHIFT) % WARP_THREADS;
    if (sass_has(instruction, MOD_MULTICAST))
        ranks = read_first_lane(warp, &instruction->operands[2], 0) & UINT16_MAX;
    enqueue(warp, (QueuedMma){.barrier = address, .ranks = ranks});
}

void replay_tensor_memory(ReplayWarp *warp, const Sass *instruction) {
    const Replay *replay = warp->replay;
    const Target *target = replay->target;
    double bytes = (double)instruction->width * WARP_THREADS * sizeof(float);
    Port *port = &warp->block->sm->schedulers[warp->index % SCHEDULERS].tensor_memory;
    warp->read_cycle = port_take(port, replay->now, bytes / fmax(target->tensor_memory_rate, 1));
    warp->result_cycle = warp->read_cycle + target->tensor_memory_latency;
    warp->shared_done = max_of(warp->shared_done, warp->result_cycle);
    forget_outputs(warp, instruction);
}

static void pass_commits(ReplaySm *sm, int64_t now) {
    for (; sm->mmas_out != sm->mmas_in; sm->mmas_out++) {
        const QueuedMma *commit = &sm->mmas[sm->mmas_out % MMA_SLOTS];
        if (commit->owner)
            return;
        Replay *replay = commit->replay;
        int64_t cycle = max_of(sm->mmas_done, now + replay->target->barrier_arrive);
        EACH_LANE (rank, commit->ranks) {
            Mbarrier *barrier = mbarrier_of_block(replay, (int)rank, commit->barrier);
            int way = replay->blocks[(int)rank % replay->block_count].sm == sm
                          ? 0
                          : peer_signal_latency(replay->target);
            add_event(replay, (Event){.cycle = cycle + way, .barrier = barrier, .arrivals = 1});
        }
    }
}

void step_tensor_cores(ReplaySm *sm, int64_t now) {
    pass_commits(sm, now);
    if (sm->mmas_out == sm->mmas_in || port_backlog(sm->shared_port, now) > SHARED_PREFETCH)
        return;
    QueuedMma *mma = &sm->mmas[sm->mmas_out % MMA_SLOTS];
    Replay *replay = mma->replay;
    ReplayBlock *block = mma->owner->block;
    mma->owner->mmas_started += !mma->started;
    mma->started = true;
    port_take(&sm->shared_port, now, mma->shared_share);
    for (int i = 0; i < SCHEDULERS; i++) {
        port_take(&sm->schedulers[i].dispatch, now, mma->dispatch_share);
        for (int bank = 0; bank < REGISTER_BANKS; bank++)
            port_take(&sm->schedulers[i].banks[bank], now, mma->register_share);
    }
    block->mma_cycles += fmin(mma->cycles, 1);
    record_span(replay, &block->mma_spans, STALL_NONE, mma->owner->index);
    if (--mma->cycles > 0)
        return;
    sm->mmas_out++;
    sm->mmas_done = now + replay->target->mma_latency;
    add_event(replay, (Event){.cycle = sm->mmas_done, .mma_owner = mma->owner});
}
