// Reads operands and writes results, and runs an instruction's `compute` in each lane.
#include "replay/state.h"

#include <string.h>

enum { SIGN_BIT = 31, SHARED_WINDOW_HIGH = 0x7F00 };

static const Lanes UNKNOWN = {.same = true};

Lanes lanes_of(uint32_t value) {
    Lanes lanes;
    lanes.known = ALL_LANES;
    lanes.same = true;
    lanes.at[0] = value;
    return lanes;
}

static const Lanes *register_at(const ReplayWarp *warp, int reg, int word) {
    return &warp->registers[reg == RZ || reg + word >= REGISTER_NAMES ? RZ : reg + word];
}

static int coordinate(int number, const int *extents, int axis) {
    for (int i = 0; i < axis; i++)
        number /= extents[i];
    return number % extents[axis];
}

// The cluster that is replayed is the grid's first, so a block's index is its place in that cluster.
static Lanes read_special(const ReplayWarp *warp, const char *name) {
    const ReplayLaunch *launch = warp->replay->launch;
    const char *dot = strchr(name, '.');
    int axis = dot && dot[1] >= 'X' && dot[1] <= 'Z' ? dot[1] - 'X' : 0;
    if (!strcmp(name, "SRZ") || !strcmp(name, "SR_CgaSize"))
        return lanes_of(0);
    if (!strcmp(name, "SR_SWINHI"))
        return lanes_of(SHARED_WINDOW_HIGH);
    if (!strcmp(name, "SR_CgaCtaId"))
        return lanes_of((uint32_t)warp->block->rank);
    if (strstr(name, "SR_CTAID"))
        return lanes_of((uint32_t)coordinate(warp->block->rank, launch->cluster, axis));
    bool is_thread = strstr(name, "SR_TID");
    bool is_lower_lanes = !strcmp(name, "SR_LTMASK");
    if (!is_thread && !is_lower_lanes && strcmp(name, "SR_LANEID") != 0)
        return UNKNOWN;
    Lanes lanes = {.known = ALL_LANES};
    EACH_LANE (lane, ALL_LANES) {
        lanes.at[lane] = is_lower_lanes ? (1U << lane) - 1 : lane;
        if (is_thread)
            lanes.at[lane] =
                (uint32_t)coordinate(warp->index * WARP_THREADS + (int)lane, launch->block, axis);
    }
    return lanes;
}

static uint64_t address_term(const ReplayWarp *warp, int reg, bool wide, uint32_t lane) {
    uint64_t high = wide ? lane_value(register_at(warp, reg, 1), lane) : 0;
    return high << 32 | lane_value(register_at(warp, reg, 0), lane);
}

static Lanes read_address(const ReplayWarp *warp, const SassOperand *operand, int word) {
    const Lanes *first = register_at(warp, operand->reg, 0);
    const Lanes *high = register_at(warp, operand->reg, operand->wide);
    const Lanes *second = register_at(warp, operand->second_reg, 0);
    Lanes lanes;
    lanes.known = first->known & high->known & second->known;
    lanes.same = first->same && high->same && second->same;
    EACH_LANE (lane, lanes.same ? 1 : ALL_LANES) {
        uint64_t address = address_term(warp, operand->reg, operand->wide, lane) + (uint64_t)operand->value;
        address += address_term(warp, operand->second_reg, operand->wide, lane);
        lanes.at[lane] = (uint32_t)(address >> 32 * word);
    }
    return lanes;
}

// Bank 0 has the launch and the parameters. Of the others, only the jump tables are known.
static Lanes read_constant(const ReplayWarp *warp, const SassOperand *operand, int word) {
    const SassKernel *kernel = warp->replay->kernel;
    const unsigned char *bank = operand->bank ? kernel->jump_tables.at : warp->replay->constants;
    int size = operand->bank == JUMP_TABLE_BANK ? kernel->jump_tables.count : CONSTANT_BYTES * !operand->bank;
    Lanes lanes = read_address(warp, operand, 0);
    EACH_LANE (lane, lanes.same ? 1 : ALL_LANES) {
        uint64_t offset = lanes.at[lane] + sizeof(uint32_t) * (uint64_t)word;
        if (offset + sizeof(uint32_t) > (uint64_t)size)
            return UNKNOWN;
        memcpy(&lanes.at[lane], bank + offset, sizeof(uint32_t));
    }
    return lanes;
}

Lanes read_operand_word(const ReplayWarp *warp, const SassOperand *operand, int word) {
    switch (operand->kind) {
    case SASS_REGISTER:
        return *register_at(warp, operand->reg, word);
    case SASS_CONSTANT:
        return read_constant(warp, operand, word);
    case SASS_ADDRESS:
        return read_address(warp, operand, word % 2);
    case SASS_NAME:
        return read_special(warp, operand->text);
    default:
        return lanes_of((uint32_t)((uint64_t)operand->value >> 32 * (word % 2)));
    }
}

uint32_t read_first_lane(const ReplayWarp *warp, const SassOperand *operand, int word) {
    Lanes lanes = read_operand_word(warp, operand, word);
    return lane_value(&lanes, (uint32_t)first_lane(warp->active));
}

uint32_t read_predicate(const ReplayWarp *warp, const SassOperand *operand, uint32_t *unknown) {
    const Lanes *predicate = &warp->registers[operand->reg];
    uint32_t lanes = predicate->same && predicate->at[0] ? ALL_LANES : 0;
    EACH_LANE (lane, predicate->same ? 0 : ALL_LANES)
        lanes |= (uint32_t)(predicate->at[lane] != 0) << lane;
    *unknown |= ~predicate->known;
    return (operand->inverted ? ~lanes : lanes) & predicate->known;
}

static bool is_uniform_register(int reg) {
    return (reg >= FIRST_UNIFORM && reg < RPC) || reg >= FIRST_UNIFORM_PREDICATE;
}

void merge_lanes(Lanes *target, const Lanes *value, uint32_t active, uint32_t known) {
    target->known = (target->known & ~active) | (known & active);
    if (active == ALL_LANES && value->same) {
        target->same = true;
        target->at[0] = value->at[0];
    } else if (known & active) {
        EACH_LANE (lane, target->same ? ALL_LANES : 0)
            target->at[lane] = target->at[0];
        target->same = false;
        EACH_LANE (lane, known & active)
            target->at[lane] = lane_value(value, lane);
    }
}

void write_register(ReplayWarp *warp, int reg, const Lanes *value) {
    if (reg == RZ || reg == PT || reg >= REGISTER_NAMES)
        return;
    Lanes *target = &warp->registers[reg];
    warp->flags[reg].known = 0;
    uint32_t active = warp->active;
    uint32_t known = value->known & ~warp->doubtful;
    if (is_uniform_register(reg)) {
        uint32_t lane = (uint32_t)first_lane(active);
        target->at[0] = lane_value(value, lane);
        target->known = known >> lane & 1 ? ALL_LANES : 0;
        return;
    }
    merge_lanes(target, value, active, known);
}

void write_word(ReplayWarp *warp, const SassOperand *operand, int word, const Lanes *value) {
    if (operand->reg != RZ)
        write_register(warp, operand->reg + word, value);
}

void write_predicate(ReplayWarp *warp, int reg, uint32_t lanes) {
    Lanes value = {.known = ALL_LANES};
    EACH_LANE (lane, lanes)
        value.at[lane] = 1;
    write_register(warp, reg, &value);
}

void forget_outputs(ReplayWarp *warp, const Sass *instruction) {
    for (int i = 0; i < instruction->outputs; i++) {
        const SassOperand *output = &instruction->operands[i];
        for (int word = 0; word < (sass_is_predicate(output) ? 1 : instruction->width); word++)
            write_word(warp, output, word, &UNKNOWN);
    }
}

static bool is_wide_input(const Sass *instruction, int index) {
    Compute *compute = instruction->info->compute;
    if (sass_is_predicate(input_of(instruction, index)))
        return false;
    if (compute == compute_multiply_add)
        return index == 2 && (sass_has(instruction, MOD_WIDE) || sass_has(instruction, MOD_HI));
    if (compute == compute_shift || compute == compute_to_integer)
        return false;
    return instruction->width > 1 || sass_is_64_bits(instruction);
}

// A negated integer of 32 bits keeps the carry out of ~x + 1.
static uint64_t apply_sign(const Sass *instruction, const SassOperand *operand, uint64_t value, bool wide) {
    uint64_t all = wide ? UINT64_MAX : UINT32_MAX;
    if (sass_is_predicate(operand))
        return value ^ operand->inverted;
    if (sass_is(instruction, TAKES_FLOATS))
        return (value & ~((uint64_t)operand->absolute << SIGN_BIT)) ^ (uint64_t)operand->negated << SIGN_BIT;
    if (operand->negated || operand->inverted)
        return (~value & all) + operand->negated;
    return value;
}

// Most instructions of a steady loop work on tiles, so this is the common way out.
static bool reads_unknown_register(const ReplayWarp *warp, const Sass *instruction) {
    for (int i = instruction->outputs; i < instruction->operand_count; i++)
        if (!(warp->registers[instruction->operands[i].reg].known & warp->active))
            return true;
    return false;
}

static void write_results(ReplayWarp *warp, const Sass *instruction, const Lanes *words,
                          const Lanes *predicates) {
    for (int i = 0; i < instruction->outputs; i++) {
        const SassOperand *output = &instruction->operands[i];
        if (sass_is_predicate(output))
            write_register(warp, output->reg, predicates++);
        else
            for (int word = 0; word < instruction->width && word < 2; word++)
                write_word(warp, output, word, &words[word]);
    }
}

void compute_lanes(ReplayWarp *warp, const Sass *instruction) {
    if (reads_unknown_register(warp, instruction)) {
        forget_outputs(warp, instruction);
        return;
    }
    Lane lane = {.instruction = instruction, .count = instruction->operand_count - instruction->outputs};
    Lanes inputs[SASS_OPERANDS][2];
    bool wide[SASS_OPERANDS];
    Lanes results[4]; // two words, and two predicates
    uint32_t known = ALL_LANES;
    bool same = true;
    for (int i = 0; i < lane.count; i++) {
        wide[i] = is_wide_input(instruction, i);
        for (int word = 0; word <= wide[i]; word++) {
            inputs[i][word] = read_operand_word(warp, input_of(instruction, i), word);
            known &= inputs[i][word].known;
            same &= inputs[i][word].same;
        }
    }
    for (int i = 0; i < COUNT_OF(results); i++)
        results[i] = (Lanes){.known = known, .same = same};
    EACH_LANE (index, same ? 1 : warp->active & known) {
        for (int i = 0; i < lane.count; i++) {
            uint64_t high = wide[i] ? lane_value(&inputs[i][1], index) : 0;
            uint64_t value = high << 32 | lane_value(&inputs[i][0], index);
            lane.in[i] = apply_sign(instruction, input_of(instruction, i), value, wide[i]);
        }
        instruction->info->compute(&lane);
        results[0].at[index] = (uint32_t)lane.result;
        results[1].at[index] = (uint32_t)(lane.result >> 32);
        results[2].at[index] = lane.predicates[0];
        results[3].at[index] = lane.predicates[1];
    }
    if (lane.unknown)
        forget_outputs(warp, instruction);
    else
        write_results(warp, instruction, results, results + 2);
}
