// Instructions whose results do not follow from one lane's operands alone.
#include "replay/state.h"

#include "base/number.h"

// The output that is a register, or RZ; or else the first that is a predicate, or PT.
static int output_of(const Sass *instruction, bool predicate) {
    for (int i = 0; i < instruction->outputs; i++)
        if (sass_is_predicate(&instruction->operands[i]) == predicate)
            return instruction->operands[i].reg;
    return predicate ? PT : RZ;
}

static void write_constant(ReplayWarp *warp, int reg, uint32_t value, bool known) {
    Lanes lanes = lanes_of(value);
    lanes.known = known ? ALL_LANES : 0;
    write_register(warp, reg, &lanes);
}

static int predicate_file(const Sass *instruction) {
    return instruction->uniform ? FIRST_UNIFORM_PREDICATE : FIRST_PREDICATE;
}

// P2R d, PR, a, mask: the predicates of the mask replace those bits of a.
void replay_pack_predicates(ReplayWarp *warp, const Sass *instruction) {
    Lanes others = read_operand_word(warp, input_of(instruction, 1), 0);
    uint32_t mask = read_first_lane(warp, input_of(instruction, 2), 0) & 0x7F;
    Lanes packed = {.known = others.known};
    EACH_LANE (lane, ALL_LANES)
        packed.at[lane] = lane_value(&others, lane) & ~mask;
    EACH_LANE (bit, mask) {
        const Lanes *predicate = &warp->registers[predicate_file(instruction) + (int)bit];
        packed.known &= predicate->known;
        EACH_LANE (lane, ALL_LANES)
            packed.at[lane] |= lane_value(predicate, lane) << bit;
    }
    write_register(warp, output_of(instruction, false), &packed);
}

// R2P PR, a, mask.
void replay_unpack_predicates(ReplayWarp *warp, const Sass *instruction) {
    Lanes packed = read_operand_word(warp, input_of(instruction, 1), 0);
    EACH_LANE (bit, read_first_lane(warp, input_of(instruction, 2), 0) & 0x7F) {
        Lanes predicate = {.known = packed.known};
        EACH_LANE (lane, ALL_LANES)
            predicate.at[lane] = lane_value(&packed, lane) >> bit & 1;
        write_register(warp, predicate_file(instruction) + (int)bit, &predicate);
    }
}

static uint32_t half_of(const SassOperand *immediate) {
    return float_encode(TYPE_F16, float_decode(TYPE_F32, (uint32_t)immediate->value));
}

// ptxas makes constants on the FMA pipe as HFMA2 d, -RZ, RZ, high, low.
void replay_half_constant(ReplayWarp *warp, const Sass *instruction) {
    const SassOperand *in = input_of(instruction, 0);
    bool is_constant = in[0].reg == RZ && in[1].reg == RZ && in[2].kind == SASS_IMMEDIATE;
    uint32_t value = is_constant ? half_of(&in[2]) << 16 | half_of(&in[3]) : 0;
    write_constant(warp, output_of(instruction, false), value, is_constant);
}

// Its predicate, if it has one, says that the lanes differ. They are taken to agree.
void replay_to_uniform(ReplayWarp *warp, const Sass *instruction) {
    Lanes value = read_operand_word(warp, input_of(instruction, 0), 0);
    write_register(warp, output_of(instruction, false), &value);
    if (!sass_has(instruction, MOD_OR))
        write_constant(warp, output_of(instruction, true), 0, true);
}

// As in PTX's shfl.sync.
static uint32_t shuffle_source(const Sass *instruction, int lane, int offset, int bounds) {
    int segment = bounds >> 8 & 31;
    int lowest = lane & segment;
    int limit = lowest | (bounds & 31 & ~segment);
    int source = lowest | (offset & ~segment);
    if (sass_has(instruction, MOD_UP))
        return (uint32_t)(lane - offset >= limit ? lane - offset : lane);
    if (sass_has(instruction, MOD_DOWN))
        source = lane + offset;
    if (sass_has(instruction, MOD_BFLY))
        source = lane ^ offset;
    return (uint32_t)(source <= limit ? source : lane);
}

void replay_shuffle(ReplayWarp *warp, const Sass *instruction) {
    Lanes value = read_operand_word(warp, input_of(instruction, 0), 0);
    Lanes offsets = read_operand_word(warp, input_of(instruction, 1), 0);
    int bounds = (int)(read_first_lane(warp, input_of(instruction, 2), 0) & UINT16_MAX);
    Lanes result = {.same = true};
    EACH_LANE (lane, value.known ? offsets.known : 0) {
        uint32_t source =
            shuffle_source(instruction, (int)lane, (int)(lane_value(&offsets, lane) & 31), bounds);
        result.at[lane] = lane_value(&value, source);
        result.known |= (value.known >> source & 1) << lane;
        result.same &= result.at[lane] == result.at[0];
    }
    forget_outputs(warp, instruction);
    write_register(warp, output_of(instruction, false), &result);
    port_take(&warp->block->sm->shared_port, warp->replay->now, 1);
}

void replay_vote(ReplayWarp *warp, const Sass *instruction) {
    uint32_t unknown = 0;
    uint32_t ballot = read_predicate(warp, input_of(instruction, 0), &unknown) & warp->active;
    bool known = !(unknown & warp->active);
    if (!known && warp->replay->launch->has_rare_paths) {
        ballot = sass_has(instruction, MOD_ANY) ? 0 : warp->active;
        known = true;
    }
    bool answer = sass_has(instruction, MOD_ANY) ? ballot : ballot == warp->active;
    if (sass_has(instruction, MOD_EQ))
        answer |= !ballot;
    write_constant(warp, output_of(instruction, false), ballot, known);
    write_constant(warp, output_of(instruction, true), answer, known);
}

// With no modifier it is an AND. Sums and extrema are left unknown.
void replay_reduce(ReplayWarp *warp, const Sass *instruction) {
    Lanes value = read_operand_word(warp, input_of(instruction, 0), 0);
    bool is_or = sass_has(instruction, MOD_OR);
    uint32_t result = is_or ? 0 : UINT32_MAX;
    EACH_LANE (lane, warp->active)
        result = is_or ? result | lane_value(&value, lane) : result & lane_value(&value, lane);
    bool known = !(~value.known & warp->active) && (is_or || !instruction->opcode[sizeof "REDUX" - 1]);
    write_constant(warp, output_of(instruction, false), result, known);
}

void replay_elect(ReplayWarp *warp, const Sass *instruction) {
    uint32_t leader = (uint32_t)first_lane(warp->active);
    write_predicate(warp, output_of(instruction, true), 1U << leader);
    write_constant(warp, output_of(instruction, false), leader, true);
}

// A request for registers or for tensor memory, which succeeds at once and starts at 0.
void replay_granted(ReplayWarp *warp, const Sass *instruction) {
    write_constant(warp, output_of(instruction, true), 1, true);
    write_constant(warp, output_of(instruction, false), 0, true);
}
