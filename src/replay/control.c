// Branches, and how a warp's lanes part and meet again. Of several paths the one with the least address runs,
// unless it has to wait for another.
#include "replay/state.h"

#include <stdlib.h>

enum { SLEEP_CYCLES = 64 };

static const Sass *instruction_of(const ReplayWarp *warp, const Path *path) {
    return &warp->replay->kernel->code.at[path->pc];
}

// As in B3 or SB1.
static int number_in(const SassOperand *name, int count) {
    const char *digits = name->text;
    while (*digits > '9')
        digits++;
    return (int)(strtoul(digits, NULL, 10) % (unsigned)count);
}

static const SassOperand *last_operand(const Sass *instruction) {
    return &instruction->operands[max_of(instruction->operand_count - 1, 0)];
}

// The lanes whose guard and predicate operand both hold. A condition that is unknown does not.
static uint32_t chosen_lanes(ReplayWarp *warp, const Sass *instruction) {
    uint32_t unknown = warp->doubtful;
    uint32_t lanes = warp->active & ~warp->doubtful;
    if (sass_is_predicate(&instruction->operands[0]))
        lanes &= read_predicate(warp, &instruction->operands[0], &unknown);
    if (unknown & warp->active && !warp->block->rank)
        warp->replay->data_branches++;
    return lanes;
}

// The first path's pc is already that of the next instruction.
static void jump(ReplayWarp *warp, const Sass *instruction, uint32_t lanes, int64_t pc) {
    if (!lanes)
        return;
    if (pc < 0 || pc >= warp->replay->kernel->code.count) {
        replay_unsupported(warp, instruction);
        return;
    }
    warp->wake += warp->replay->target->branch_latency;
    if (lanes == warp->paths[0].lanes) {
        warp->paths[0].pc = (int)pc;
        return;
    }
    warp->paths[0].lanes &= ~lanes;
    warp->paths[warp->path_count++] = (Path){(int)pc, lanes};
}

// BRA.DIV is taken by a warp that has diverged. Here such a warp waits for its other lanes instead.
void replay_branch(ReplayWarp *warp, const Sass *instruction) {
    if (sass_has(instruction, MOD_DIV))
        return;
    const SassOperand *label = last_operand(instruction);
    uint32_t lanes = chosen_lanes(warp, instruction);
    if (lanes && sass_has(instruction, MOD_ANY))
        lanes = warp->paths[0].lanes;
    jump(warp, instruction, lanes, label->kind == SASS_LABEL ? label->value : NONE);
}

// A RET, or a jump through a table. The register has the address from the kernel's start.
void replay_indirect_jump(ReplayWarp *warp, const Sass *instruction) {
    Lanes addresses = read_operand_word(warp, &instruction->operands[0], 0);
    uint32_t lane = (uint32_t)first_lane(warp->active);
    int64_t pc =
        addresses.known >> lane & 1 ? (int64_t)(lane_value(&addresses, lane) / INSTRUCTION_BYTES) : NONE;
    jump(warp, instruction, chosen_lanes(warp, instruction), pc);
}

void replay_exit(ReplayWarp *warp, const Sass *instruction) {
    warp->paths[0].lanes &= ~chosen_lanes(warp, instruction);
}

void replay_unsupported(ReplayWarp *warp, const Sass *instruction) {
    if (!(warp->active & ~warp->doubtful))
        return;
    ptrdiff_t pc = instruction - warp->replay->kernel->code.at;
    diag_fail(warp->replay->diag, STATUS_NO,
              "warp %d traps, or jumps where the replay cannot follow, at %04tx: %s", warp->index,
              pc * INSTRUCTION_BYTES, instruction->text);
}

void replay_mark_convergence(ReplayWarp *warp, const Sass *instruction) {
    warp->converging[number_in(&instruction->operands[0], CONVERGENCE_BARRIERS)] = warp->active;
}

void replay_break(ReplayWarp *warp, const Sass *instruction) {
    int barrier = number_in(last_operand(instruction), CONVERGENCE_BARRIERS);
    warp->converging[barrier] &= ~chosen_lanes(warp, instruction);
}

// Kernels sleep only between polls, so the length matters little.
void replay_sleep(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    warp->wake += SLEEP_CYCLES;
    warp->asleep = STALL_MBARRIER;
}

// Few operands need a division's slow path, so none is taken to.
void replay_division_check(ReplayWarp *warp, const Sass *instruction) {
    Lanes no = lanes_of(0);
    write_word(warp, &instruction->operands[0], 0, &no);
}

// DEPBAR.LE SBn, count: until at most that many of the scoreboard's uses are left.
Stall scoreboard_holds(const ReplayWarp *warp, const Sass *instruction) {
    const Scoreboard *scoreboard = &warp->scoreboards[number_in(&instruction->operands[0], SCOREBOARDS)];
    uint64_t allowed = (uint64_t)instruction->operands[1].value;
    if (allowed >= HISTORY || allowed >= scoreboard->uses)
        return STALL_NONE;
    int64_t done = scoreboard->done[(scoreboard->uses - 1 - allowed) % HISTORY];
    return done > warp->replay->now ? scoreboard->cause : STALL_NONE;
}

static bool waits_for_others(const ReplayWarp *warp, const Path *path, uint32_t alive) {
    const Sass *instruction = instruction_of(warp, path);
    if (!sass_is(instruction, CONVERGES) && !sass_has(instruction, MOD_DIV))
        return false;
    const SassOperand *first = &instruction->operands[0];
    uint32_t members =
        first->kind == SASS_NAME ? warp->converging[number_in(first, CONVERGENCE_BARRIERS)] : alive;
    return members & alive & ~path->lanes;
}

static uint32_t merge_paths(ReplayWarp *warp) {
    uint32_t alive = 0;
    int count = 0;
    for (int i = 0; i < warp->path_count; i++) {
        Path path = warp->paths[i];
        if (!path.lanes || path.pc >= warp->replay->kernel->code.count)
            continue;
        int same = 0;
        while (same < count && warp->paths[same].pc != path.pc)
            same++;
        if (same == count)
            warp->paths[count++] = path;
        warp->paths[same].lanes |= path.lanes;
        alive |= path.lanes;
    }
    warp->path_count = count;
    return alive;
}

void advance_warp(ReplayWarp *warp) {
    uint32_t alive = merge_paths(warp);
    if (warp->path_count == 1)
        return;
    int best = 0;
    int64_t best_rank = NEVER;
    for (int i = 0; i < warp->path_count; i++) {
        int64_t rank = (int64_t)waits_for_others(warp, &warp->paths[i], alive) << 32 | warp->paths[i].pc;
        if (rank < best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    Path first = warp->paths[0];
    warp->paths[0] = warp->paths[best];
    warp->paths[best] = first;
    if (!warp->path_count) // a barrier of the whole block does not wait for a warp that has left
        release_if_full(warp->replay, warp->block, &warp->block->named[0], NONE);
}
