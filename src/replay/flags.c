// When predicates run out, ptxas keeps them as the bits of one register, which it clears, sets and tests with
// LOP3. Some may depend on data while another ends a loop, so such a register is known bit by bit.
#include "replay/state.h"

static Flags flags_of(const ReplayWarp *warp, int reg) {
    const Lanes *lanes = &warp->registers[reg];
    return lanes->known == ALL_LANES && lanes->same ? (Flags){UINT32_MAX, lanes->at[0]} : warp->flags[reg];
}

// What is known of a value that is one of the two.
static Flags either(Flags a, Flags b) {
    return (Flags){a.known & b.known & ~(a.bits ^ b.bits), a.bits};
}

static Flags combine(Flags flags, uint32_t mask, uint64_t table) {
    uint32_t with_zeros = look_up_bits(table, (const uint64_t[]){flags.bits & flags.known, mask, 0});
    uint32_t with_ones = look_up_bits(table, (const uint64_t[]){flags.bits | ~flags.known, mask, 0});
    return (Flags){~(with_zeros ^ with_ones), with_zeros};
}

// LOP3 [p,] d, a, mask, RZ, table, !PT. Any other form is only computed in each lane.
void replay_logic(ReplayWarp *warp, const Sass *instruction) {
    const SassOperand *in = input_of(instruction, 0);
    bool is_masked = in[0].kind == SASS_REGISTER && !in[0].inverted && in[1].kind == SASS_IMMEDIATE &&
                     in[2].reg == RZ && in[4].reg == PT && in[4].inverted;
    if (!is_masked) {
        compute_lanes(warp, instruction);
        return;
    }
    int written = instruction->operands[instruction->outputs - 1].reg;
    Flags result = combine(flags_of(warp, in[0].reg), (uint32_t)in[1].value, (uint64_t)in[3].value);
    bool is_certain = warp->active == ALL_LANES && !warp->doubtful;
    Flags kept = is_certain ? result : either(result, flags_of(warp, written));
    compute_lanes(warp, instruction);
    warp->flags[written] = kept;
    if (instruction->outputs > 1 && result.known == UINT32_MAX)
        write_predicate(warp, instruction->operands[0].reg, result.bits ? ALL_LANES : 0);
}
