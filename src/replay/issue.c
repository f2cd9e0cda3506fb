// One cycle of one SM. Each of its four schedulers issues from one of its warps, if any is ready. The rules
// follow Huerta et al. (arXiv 2503.20481).
#include "replay/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_WINDOW = 3,    // cycles in which an instruction must get its register reads
    QUEUED_CYCLES = 16, // of work, that a pipe of variable latency takes in before it holds up the issue
    LANDING_QUEUE = 32, // cycles of shared memory's port, that TMA's bytes may queue for; 4 KiB
    OPERAND_READ = 4,   // cycles until an instruction's registers may be written again
    SHORT_LATENCY = 12, // of a result for which no cost says otherwise, such as that of R2UR
};

// Which port an instruction takes, for how long, and how much work may stand before it.
typedef struct PipeUse {
    Pipe pipe;
    double cycles, queued;
} PipeUse;

// As in HMMA.16816.F32: 16 rows, 8 columns and a K of 16. The older shapes of 8 rows are a quarter of that.
// It is taken to run at the full rate of the tensor cores.
static double warp_mma_cycles(const Target *target, const Sass *instruction) {
    enum { ROWS = 16, COLS = 8 };
    const char *shape = strstr(instruction->opcode, ".168");
    int bits = strstr(instruction->opcode, "TF32") ? 32 : 16;
    if (instruction->opcode[0] == 'I')
        bits = 8;
    double bytes = shape ? (double)strtol(shape + strlen(".168"), NULL, 10) * bits / 8 : MMA_STEP_BYTES / 4.0;
    return ROWS * COLS * bytes * SCHEDULERS / target->mma_flops;
}

static PipeUse pipe_use(const Target *target, const Sass *instruction) {
    const double lanes = WARP_THREADS * SCHEDULERS;
    Pipe pipe = instruction->uniform ? PIPE_UNIFORM : instruction->info->pipe;
    switch (pipe) {
    case PIPE_FMA:
        return (PipeUse){pipe, lanes / target->fma_rate, 0};
    case PIPE_FMA_PAIR:
        return (PipeUse){PIPE_FMA, 2 * lanes / target->fma_rate, 0};
    case PIPE_FMA_HALF:
        return (PipeUse){pipe, 2 * lanes / target->fma_rate, 0};
    case PIPE_ALU:
        return (PipeUse){pipe, lanes / target->alu_rate, 0};
    case PIPE_SFU:
        return (PipeUse){pipe, lanes / target->sfu_rate, QUEUED_CYCLES};
    case PIPE_TENSOR:
        return (PipeUse){pipe, warp_mma_cycles(target, instruction), 0};
    case PIPE_SHUFFLE:
        return (PipeUse){PIPE_MEMORY, lanes / target->shuffle_rate, QUEUED_CYCLES};
    case PIPE_MEMORY:
        return (PipeUse){pipe, SCHEDULERS, QUEUED_CYCLES};
    default:
        return (PipeUse){pipe, 1, 0};
    }
}

static int latency_of(const Target *target, const Sass *instruction) {
    if (instruction->info->pipe == PIPE_SFU)
        return target->sfu_latency;
    return instruction->info->pipe == PIPE_SHUFFLE ? target->shuffle_latency : SHORT_LATENCY;
}

static bool reads_bank(const SassOperand *operand) {
    return operand->kind == SASS_REGISTER && operand->reg < RZ;
}

// Even registers lie in one bank and odd ones in the other. The tensor cores read an MMA's.
static void count_reads(const Scheduler *scheduler, const ReplayWarp *warp, const Sass *instruction,
                        int *reads) {
    for (int slot = 0; slot < OPERAND_SLOTS && !sass_is(instruction, MULTIPLIES); slot++) {
        const SassOperand *operand = input_of(instruction, slot);
        if (!reads_bank(operand))
            continue;
        int bank = operand->reg % REGISTER_BANKS;
        if (scheduler->cached[bank][slot].warp == warp && scheduler->cached[bank][slot].reg == operand->reg)
            continue;
        reads[bank]++;
        reads[!bank] += operand->wide;
    }
}

static void read_registers(Scheduler *scheduler, const ReplayWarp *warp, const Sass *instruction) {
    int reads[REGISTER_BANKS] = {0};
    count_reads(scheduler, warp, instruction, reads);
    for (int bank = 0; bank < REGISTER_BANKS; bank++)
        port_take(&scheduler->banks[bank], warp->replay->now, reads[bank]);
    for (int slot = 0; slot < OPERAND_SLOTS; slot++) {
        const SassOperand *operand = input_of(instruction, slot);
        if (!reads_bank(operand))
            continue;
        scheduler->cached[operand->reg % REGISTER_BANKS][slot].warp = operand->reused ? warp : NULL;
        scheduler->cached[operand->reg % REGISTER_BANKS][slot].reg = operand->reg;
    }
}

static Stall find_stall(const Scheduler *scheduler, const ReplayWarp *warp) {
    const Replay *replay = warp->replay;
    int64_t now = replay->now;
    if (now < warp->wake)
        return warp->asleep;
    if (now < warp->line_arrives)
        return STALL_CODE;
    const Sass *instruction = &replay->kernel->code.at[warp->paths[0].pc];
    EACH_LANE (index, (uint32_t)instruction->awaited)
        if (now < warp->scoreboards[index].clear)
            return warp->scoreboards[index].cause;
    Stall own = instruction->info->holds ? instruction->info->holds(warp, instruction) : STALL_NONE;
    if (own)
        return own;
    PipeUse use = pipe_use(replay->target, instruction);
    if (port_backlog(scheduler->pipes[use.pipe], now) > use.queued)
        return use.pipe == PIPE_SFU ? STALL_SFU : STALL_PIPE;
    if (port_backlog(scheduler->dispatch, now) >= 1)
        return STALL_MMA_DISPATCH;
    int reads[REGISTER_BANKS] = {0};
    count_reads(scheduler, warp, instruction, reads);
    for (int bank = 0; bank < REGISTER_BANKS; bank++)
        if (reads[bank] && port_backlog(scheduler->banks[bank], now) + 1 > READ_WINDOW)
            return STALL_REGISTERS;
    return STALL_NONE;
}

static void set_scoreboard(ReplayWarp *warp, int index, int64_t done, Stall cause) {
    if (index == NONE)
        return;
    Scoreboard *scoreboard = &warp->scoreboards[index];
    scoreboard->done[scoreboard->uses++ % HISTORY] = done;
    scoreboard->clear = max_of(scoreboard->clear, done);
    scoreboard->cause = cause;
}

static void execute(ReplayWarp *warp, const Sass *instruction) {
    const SassOpcode *info = instruction->info;
    if (info->execute)
        info->execute(warp, instruction);
    else if (info->compute)
        compute_lanes(warp, instruction);
    else
        forget_outputs(warp, instruction);
}

static void issue(Scheduler *scheduler, ReplayWarp *warp) {
    Replay *replay = warp->replay;
    int64_t now = replay->now;
    int pc = warp->paths[0].pc++;
    const Sass *instruction = &replay->kernel->code.at[pc];
    PipeUse use = pipe_use(replay->target, instruction);
    int64_t begins = now + (int64_t)port_backlog(scheduler->pipes[use.pipe], now);
    port_take(&scheduler->pipes[use.pipe], now, use.cycles);
    port_take(&scheduler->dispatch, now, 1);
    read_registers(scheduler, warp, instruction);
    scheduler->last = instruction->yields ? NULL : warp;

    warp->wake = now + max_of(instruction->stall, 1);
    warp->asleep = STALL_FIXED;
    warp->read_cycle = begins + OPERAND_READ;
    warp->result_cycle = begins + latency_of(replay->target, instruction);
    warp->doubtful = 0;
    warp->active = read_predicate(warp, &instruction->guard, &warp->doubtful);
    warp->active = (warp->active | warp->doubtful) & warp->paths[0].lanes;
    if (warp->active)
        execute(warp, instruction);

    Stall cause = use.pipe == PIPE_SFU ? STALL_SFU : STALL_MEMORY;
    set_scoreboard(warp, instruction->read_scoreboard, warp->read_cycle, cause);
    set_scoreboard(warp, instruction->write_scoreboard, warp->result_cycle, cause);
    if (now >= warp->polls_until && !warp->pending.instruction)
        replay->last_progress = now;
    record_issue(warp, pc);
    advance_warp(warp);
}

// The warp that issued last goes on if it can. Otherwise the first that is ready issues. Huerta et al. found
// that Ampere takes the last, but FlashAttention-3's times on Hopper fit only the first.
static void step_scheduler(ReplaySm *sm, int index) {
    Scheduler *scheduler = &sm->schedulers[index];
    Stall stalls[MAX_SM_BLOCKS * BLOCK_THREADS / GROUP_THREADS];
    ReplayWarp *chosen = NULL;
    for (int i = 0; i < sm->warps[index].count; i++) {
        ReplayWarp *warp = sm->warps[index].at[i];
        if (warp->pending.instruction)
            answer_wait(warp);
        if (warp->path_count)
            fetch_code(&sm->code, warp);
        stalls[i] = warp->path_count ? find_stall(scheduler, warp) : STALLS;
        if (!stalls[i] && (!chosen || warp == scheduler->last))
            chosen = warp;
    }
    for (int i = 0; i < sm->warps[index].count; i++) {
        ReplayWarp *warp = sm->warps[index].at[i];
        if (warp->visits && warp->path_count)
            record_cycle(warp, warp->paths[0].pc, stalls[i] || warp == chosen ? stalls[i] : STALL_OTHER_WARP);
    }
    if (chosen)
        issue(scheduler, chosen);
}

// Loaded bytes arrive evenly. They give way at shared memory's port, until their queue is full.
static void step_transfers(ReplaySm *sm, int64_t now) {
    double arrived = sm->arriving_cycles / fmax(port_backlog(sm->load_port, now), 1);
    sm->arriving_cycles -= arrived;
    sm->waiting_cycles += arrived;
    bool is_late = sm->waiting_cycles > LANDING_QUEUE;
    double spare = fmax(1 - port_backlog(sm->shared_port, now), 0);
    double share = fmin(sm->waiting_cycles, is_late ? 1 : spare);
    port_take(&sm->shared_port, now, share);
    sm->waiting_cycles -= share;
}

void step_sm(ReplaySm *sm, int64_t now) {
    step_tensor_cores(sm, now);
    for (int i = 0; i < SCHEDULERS; i++)
        step_scheduler(sm, i);
    step_transfers(sm, now);
}
