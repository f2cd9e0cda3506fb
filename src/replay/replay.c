// Sets up the grid's first cluster, and runs it until its first block has left. Where several blocks share an
// SM, the others are copies of the first.
#include "replay/state.h"

#include "base/number.h"

#include <string.h>

// If warps have only waited or polled for this long, nothing will happen again.
enum { DEADLOCK_CYCLES = 200000, WATCH_PERIOD = 1 << 16 };

static int product(const int *extents) {
    return extents[0] * extents[1] * extents[2];
}

static void put_word(Replay *replay, int offset, uint32_t value) {
    memcpy(replay->constants + offset, &value, sizeof value);
}

// Bank 0 of constant memory, as the driver fills it.
static void fill_constants(Replay *replay) {
    const ReplayLaunch *launch = replay->launch;
    const ConstantBank *bank = &replay->target->chip->constant_bank;
    replay->constants = NEW(replay->arena, unsigned char, CONSTANT_BYTES);
    for (int axis = 0; axis < 3; axis++) {
        int offset = axis * (int)sizeof(uint32_t);
        int cluster = launch->cluster[axis];
        put_word(replay, bank->block + offset, (uint32_t)launch->block[axis]);
        put_word(replay, bank->grid + offset, (uint32_t)launch->grid[axis]);
        put_word(replay, bank->cluster + offset, (uint32_t)cluster);
        put_word(replay, bank->cluster_inverse + offset, float_encode(TYPE_F32, 1.0F / (float)cluster));
        put_word(replay, bank->clusters + offset, (uint32_t)(launch->grid[axis] / cluster));
    }
    put_word(replay, bank->cluster_blocks, (uint32_t)replay->block_count);
    put_word(replay, bank->clustered, replay->block_count > 1);
    put_word(replay, bank->stack, STACK_WORDS * sizeof(uint32_t));
    for (int i = 0; i < replay->kernel->parameters.count; i++) {
        SassParameter parameter = replay->kernel->parameters.at[i];
        int offset = bank->parameters + parameter.offset;
        if (parameter.offset >= 0 && parameter.size >= 0 && offset + parameter.size <= CONSTANT_BYTES)
            memcpy(replay->constants + offset, launch->arguments[i], (size_t)parameter.size);
    }
}

static void start_warp(Replay *replay, ReplayBlock *block, int index) {
    ReplayWarp *warp = &block->warps[index];
    int threads = (int)min_of(product(replay->launch->block) - index * WARP_THREADS, WARP_THREADS);
    warp->replay = replay;
    warp->block = block;
    warp->index = index;
    warp->line = NONE;
    warp->paths[warp->path_count++] = (Path){0, ALL_LANES >> (WARP_THREADS - threads)};
    for (int reg = 0; reg < REGISTER_NAMES; reg++)
        warp->registers[reg] = lanes_of(reg == PT);
    VEC_PUSH(replay->arena, &block->sm->warps[index % SCHEDULERS], warp);
    if (!block->rank)
        warp->visits = NEW(replay->arena, Visits, replay->kernel->code.count);
}

static void start_block(Replay *replay, int rank, ReplaySm *sm) {
    Arena *arena = replay->arena;
    ReplayBlock *block = &replay->blocks[rank];
    *block = (ReplayBlock){.rank = rank,
                           .sm = sm,
                           .warps = NEW(arena, ReplayWarp, replay->warp_count),
                           .shared = NEW(arena, unsigned char, SHARED_WINDOW_BYTES),
                           .shared_unknown = NEW(arena, bool, SHARED_WINDOW_BYTES / sizeof(uint32_t)),
                           .staged = NEW(arena, bool, SHARED_WINDOW_BYTES / STAGING_UNIT),
                           .mbarriers = NEW(arena, Mbarrier, SHARED_WINDOW_BYTES / BARRIER_BYTES)};
    for (int i = 0; i < replay->warp_count; i++)
        start_warp(replay, block, i);
}

static bool has_left(const Replay *replay) {
    for (int i = 0; i < replay->warp_count; i++)
        if (replay->blocks[0].warps[i].path_count)
            return false;
    return true;
}

static bool report_deadlock(const Replay *replay) {
    diag_fail(
        replay->diag, STATUS_NO,
        "the replay is stuck after %lld cycles. The launch may be wrong, or a branch may depend on data",
        (long long)replay->last_progress);
    for (int i = 0; i < replay->warp_count; i++) {
        const ReplayWarp *warp = &replay->blocks[0].warps[i];
        int pc = warp->paths[0].pc;
        if (warp->path_count)
            diag_note(replay->diag, "  warp %d is at %04x: %s\n", i, pc * INSTRUCTION_BYTES,
                      replay->kernel->code.at[pc].text);
    }
    Replayed partial = {0};
    list_unknown_opcodes(replay, &partial);
    VEC_EACH (opcode, &partial.unknown_opcodes)
        diag_note(replay->diag, "note: it ran %s, whose result it does not compute\n", *opcode);
    return false;
}

// Of the replays that share the SMs, the last is the one that is reported: the schedulers prefer the others.
static bool run(Replay *replays, int count, ReplaySm *sms) {
    const Replay *last = &replays[count - 1];
    while (last->now < last->launch->most_cycles && !has_left(last)) {
        for (int i = 0; i < count; i++)
            if (replays[i].now >= replays[i].next_event)
                apply_events(&replays[i]);
        for (int rank = 0; rank < last->block_count; rank++)
            step_sm(&sms[rank], last->now);
        if (last->diag->status != STATUS_OK)
            return false;
        if (last->now - last->last_progress > DEADLOCK_CYCLES)
            return report_deadlock(last);
        if (last->now % WATCH_PERIOD == 0 && watch_cancelled(last->launch->watch))
            return diag_fail(last->diag, STATUS_NO, "interrupted");
        for (int i = 0; i < count; i++)
            replays[i].now++;
    }
    return true;
}

static void start_replay(Replay *replay, ReplaySm *sms) {
    replay->passes = NEW(replay->arena, int, replay->kernel->code.count);
    replay->blocks = NEW(replay->arena, ReplayBlock, replay->block_count);
    fill_constants(replay);
    for (int rank = 0; rank < replay->block_count; rank++)
        start_block(replay, rank, &sms[rank]);
}

bool replay(Diag *diag, const Target *target, const SassKernel *kernel, const ReplayLaunch *launch,
            Replayed *replayed) {
    *replayed = (Replayed){0};
    if (!kernel->code.count)
        return diag_fail(diag, STATUS_BAD_INPUT, "nvdisasm shows no instruction in %s", kernel->name);
    if (kernel->capability != target->chip->capability)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is for sm_%d, and the machine is %s", kernel->name,
                         kernel->capability, target->chip->arch);
    int blocks = product(launch->cluster);
    ReplaySm *sms = NEW(diag->arena, ReplaySm, blocks);
    for (int rank = 0; rank < blocks; rank++)
        sms[rank].mmas = NEW(diag->arena, QueuedMma, MMA_SLOTS);
    int count = 1 + launch->neighbours;
    Replay *replays = NEW(diag->arena, Replay, count);
    for (int i = 0; i < count; i++) {
        replays[i] = (Replay){.arena = diag->arena,
                              .diag = diag,
                              .target = target,
                              .kernel = kernel,
                              .launch = launch,
                              .block_count = blocks,
                              .warp_count = (int)ceil_div(product(launch->block), WARP_THREADS),
                              .next_event = NEVER};
        start_replay(&replays[i], sms);
    }
    for (int rank = 0; rank < blocks; rank++)
        start_code_cache(replays, &sms[rank].code);
    if (!run(replays, count, sms))
        return false;
    replayed->finished = has_left(&replays[count - 1]);
    summarise_replay(&replays[count - 1], replayed);
    return true;
}
