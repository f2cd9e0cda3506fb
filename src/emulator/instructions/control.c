// Branches, the end of a thread, and the register pool (PTX ISA 9.7.12 and 9.7.19).
#include "emulator/instructions/instructions.h"

enum { FEWEST_REGISTERS = 24, MOST_REGISTERS = 256, REGISTER_STEP = 8 };
enum { INCREASE, DECREASE };

// For hints, which have no effect that a program can see.
void execute_nothing(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)warp, (void)in, (void)lanes;
}

void execute_branch(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    warp_jump(warp, lanes, in->targets.at[0]);
}

static void execute_indexed_branch(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    EACH_LANE (lane, lanes) {
        uint32_t index = (uint32_t)lane_read(warp, &in->operands[0], lane);
        if (index >= (uint32_t)in->targets.count)
            warp_fault(warp, "out of bounds: a branch to target %u of %d", index, in->targets.count);
        warp_jump(warp, LANE_BIT(lane), in->targets.at[index]);
    }
}

void execute_exit(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)in;
    lifetime_exit_lanes(warp, lanes);
    warp->live &= ~lanes;
    warp->moved |= lanes;
    warp_retry(warp, warp_waiting(warp, WAIT_LANES, 0));
    note_result(warp->launch);
    if (warp->live)
        return;
    if (--warp->block->live_warps == 0) {
        tensor_memory_check_freed(warp->block);
        lifetime_exit_block(warp);
    }
    barriers_after_exit(warp);
}

// A polling loop that gives up while nothing else can run has found a deadlock.
static void execute_trap(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)in;
    if (lanes & warp->timed_out)
        report_deadlock(warp->launch);
    warp_fault(warp, "trap: the kernel stops itself");
}

void execute_external_call(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    if (lanes & warp->timed_out)
        report_deadlock(warp->launch);
    warp_fault(warp, "call of `%.*s`, which is not in the PTX, so the emulator cannot execute it", in->width,
               in->text);
}

static void execute_sleep(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)in;
    warp->launch->steps += WARP_LANES;
    if (warp->launch->residents)
        warp_block(warp, lanes, WAIT_OTHER_CLUSTERS, 0);
}

// Gives registers to each waiting warpgroup that the pool can serve.
static void serve_register_requests(Block *block, int warps) {
    for (Warp *first = block->warps; first + GROUP_WARPS <= block->warps + warps; first += GROUP_WARPS) {
        int wanted = first->awaited[0], change = (wanted - first->register_limit) * GROUP_WARPS;
        if (!warp_waiting(first, WAIT_REGISTERS, wanted) || change > block->free_registers)
            continue;
        block->free_registers -= change;
        for (Warp *warp = first; warp < first + GROUP_WARPS; warp++) {
            warp->register_limit = wanted;
            warp_release(warp, ALL_LANES);
        }
    }
}

static void check_register_request(const Warp *warp, const PtxInstruction *in) {
    if (in->width < FEWEST_REGISTERS || in->width > MOST_REGISTERS || in->width % REGISTER_STEP)
        warp_fault(warp, "bad setmaxnreg: %d is not a multiple of %d from %d to %d", in->width, REGISTER_STEP,
                   FEWEST_REGISTERS, MOST_REGISTERS);
    if (!warp->register_limit)
        warp_fault(warp, "bad setmaxnreg: the kernel has no register count at launch; give it "
                         "__launch_bounds__(threads, 1) or __maxnreg__");
    if (in->mode == INCREASE ? in->width < warp->register_limit : in->width > warp->register_limit)
        warp_fault(warp, "bad setmaxnreg: it cannot %s from %d registers to %d",
                   in->mode == INCREASE ? "increase" : "decrease", warp->register_limit, in->width);
}

// The warps may be in different roles, each with its own copy of the instruction, as in Triton.
static void execute_set_registers(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)lanes;
    check_register_request(warp, in);
    if (!warpgroup_meet(warp, -in->width))
        return;
    for (Warp *member = warp->group->warps; member < warp->group->warps + GROUP_WARPS; member++) {
        warp_jump(member, ALL_LANES, instruction_index(member));
        warp_block(member, ALL_LANES, WAIT_REGISTERS, in->width);
    }
    // A decrease may be what an increase by an earlier warpgroup waits for.
    for (int pass = 0; pass < 2; pass++)
        serve_register_requests(warp->block, warp->launch->block_warps);
    note_signal(warp->launch);
}

static void decode_steering(Decoder *decoder) {
    decoder_take(decoder, "uni");
    decoder->in->steers = true;
}

static void decode_sleep(Decoder *decoder) {
    decoder_require(decoder, "u32");
    decoder->in->steers = true;
}
static void decode_set_registers(Decoder *decoder) {
    decoder->in->mode = decoder_require(decoder, "inc dec");
    decoder->in->width = (int)decoder->arguments[0].number;
    decoder->in->gather = GATHER_WARP;
    decoder_require(decoder, "sync");
    decoder_require(decoder, "aligned");
    decoder_require(decoder, "u32");
}

// The launch before this one has finished, so the wait only tells the checks.
static void execute_grid_wait(Warp *warp, const PtxInstruction *in, Lanes lanes) {
    (void)in;
    order_learn(warp, lanes, warp->launch->earlier_grid, 1);
}

static void decode_grid_dependency(Decoder *decoder) {
    if (decoder_require(decoder, "launch_dependents wait")) {
        decoder->parser->program->is_dependent = true;
        decoder->in->execute = execute_grid_wait;
    }
}

const Opcode CONTROL_OPCODES[] = {
    {"bra", "l", decode_steering, .execute = execute_branch},
    {"brx.idx", "sl", decode_steering, .execute = execute_indexed_branch},
    {"ret", "", decode_steering, .execute = execute_exit},
    {"exit", "", decode_steering, .execute = execute_exit},
    {"trap", "", decode_steering, .execute = execute_trap},
    {"brkpt", "", decode_steering, .execute = execute_trap},
    {"nanosleep", "s", decode_sleep, .execute = execute_sleep},
    {"setmaxnreg", "n", decode_set_registers, .execute = execute_set_registers},
    {"griddepcontrol", "", decode_grid_dependency, .execute = execute_nothing},
    {0},
};
