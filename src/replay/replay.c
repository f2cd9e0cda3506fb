// Sets up the grid's first cluster, and runs it until its first block has left.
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
    warp->paths[warp->path_count++] = (Path){0, ALL_LANES >> (WARP_THREADS - threads)};
    for (int reg = 0; reg < REGISTER_NAMES; reg++)
        warp->registers[reg] = lanes_of(reg == PT);
    if (!block->rank)
        warp->visits = NEW(replay->arena, Visits, replay->kernel->code.count);
}

static void start_block(Replay *replay, int rank) {
    Arena *arena = replay->arena;
    ReplayBlock *block = &replay->blocks[rank];
    *block = (ReplayBlock){.rank = rank,
                           .warps = NEW(arena, ReplayWarp, replay->warp_count),
                           .shared = NEW(arena, unsigned char, SHARED_WINDOW_BYTES),
                           .shared_unknown = NEW(arena, bool, SHARED_WINDOW_BYTES / sizeof(uint32_t)),
                           .staged = NEW(arena, bool, SHARED_WINDOW_BYTES / STAGING_UNIT),
                           .mbarriers = NEW(arena, Mbarrier, SHARED_WINDOW_BYTES / BARRIER_BYTES),
                           .mmas = NEW(arena, QueuedMma, MMA_SLOTS)};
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

static bool run(Replay *replay) {
    for (; replay->now < replay->launch->most_cycles && !has_left(replay); replay->now++) {
        if (replay->now >= replay->next_event)
            apply_events(replay);
        for (int rank = 0; rank < replay->block_count; rank++)
            step_block(replay, &replay->blocks[rank]);
        if (replay->diag->status != STATUS_OK)
            return false;
        if (replay->now - replay->last_progress > DEADLOCK_CYCLES)
            return report_deadlock(replay);
        if (replay->now % WATCH_PERIOD == 0 && watch_cancelled(replay->launch->watch))
            return diag_fail(replay->diag, STATUS_NO, "interrupted");
    }
    return true;
}

bool replay(Diag *diag, const Target *target, const SassKernel *kernel, const ReplayLaunch *launch,
            Replayed *replayed) {
    *replayed = (Replayed){0};
    if (!kernel->code.count)
        return diag_fail(diag, STATUS_BAD_INPUT, "nvdisasm shows no instruction in %s", kernel->name);
    if (kernel->capability != target->chip->capability)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is for sm_%d, and the machine is %s", kernel->name,
                         kernel->capability, target->chip->arch);
    Replay state = {.arena = diag->arena,
                    .diag = diag,
                    .target = target,
                    .kernel = kernel,
                    .launch = launch,
                    .block_count = product(launch->cluster),
                    .warp_count = (int)ceil_div(product(launch->block), WARP_THREADS),
                    .next_event = NEVER,
                    .passes = NEW(diag->arena, int, kernel->code.count)};
    state.blocks = NEW(diag->arena, ReplayBlock, state.block_count);
    fill_constants(&state);
    for (int rank = 0; rank < state.block_count; rank++)
        start_block(&state, rank);
    if (!run(&state))
        return false;
    replayed->finished = has_left(&state);
    summarise_replay(&state, replayed);
    return true;
}
