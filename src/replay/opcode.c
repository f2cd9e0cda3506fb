// Finds an instruction in the table, and tells its outputs from its inputs.
#include "replay/state.h"

#include <stdlib.h>
#include <string.h>

static const SassOpcode OPCODES[] = {
#define SASS(name, pipe, ...) {name, pipe, __VA_ARGS__},
#include "replay/opcodes.def"
#undef SASS
};

static const SassOpcode UNKNOWN = {.pipe = PIPE_ALU};

static const SassOpcode *find_opcode(const char *opcode) {
    for (int i = 0; i < COUNT_OF(OPCODES); i++) {
        size_t length = strlen(OPCODES[i].name);
        if (!strncmp(opcode, OPCODES[i].name, length) && (!opcode[length] || opcode[length] == '.'))
            return &OPCODES[i];
    }
    return NULL;
}

// The outputs come first: at most one register and two predicates, in any order.
static int count_outputs(const Sass *instruction) {
    if (sass_is(instruction, WRITES_NOTHING))
        return 0;
    int registers = sass_is(instruction, WRITES_PREDICATES) ? 0 : 1;
    int predicates = 2;
    int count = 0;
    for (; count < instruction->operand_count - 1; count++) {
        const SassOperand *operand = &instruction->operands[count];
        int *left = sass_is_predicate(operand) ? &predicates : &registers;
        if (operand->kind != SASS_REGISTER || operand->inverted || !*left)
            break;
        --*left;
    }
    return count;
}

static int number_after(const char *text, const char *mark, int otherwise) {
    const char *found = strstr(text, mark);
    return found ? (int)strtol(found + strlen(mark), NULL, 10) : otherwise;
}

// Of tensor memory, as in LDTM.16dp256bit.x4: that many lanes by bits, repeated, over 32 threads.
static int tensor_memory_width(const char *opcode) {
    int bits = strstr(opcode, "16dp") ? 16 * number_after(opcode, "16dp", 0) : 1024;
    return (int)max_of(bits / 1024, 1) * number_after(opcode, ".x", 1);
}

static int width_of(const Sass *instruction) {
    const SassOpcode *info = instruction->info;
    const char *opcode = instruction->opcode;
    if (info->execute == replay_group_mma) // as in HGMMA.64x128x16.F32
        return number_after(opcode, ".64x", 0) / 2;
    if (info->execute == replay_tensor_memory)
        return tensor_memory_width(opcode);
    if (info->execute == replay_move_matrices) // as in LDSM.16.M88.4
        return number_after(opcode, "88.", 1);
    if (info->pipe == PIPE_TENSOR)
        return strstr(opcode, ".F16") ? 2 : 4;
    if (sass_has(instruction, MOD_128))
        return 4;
    bool pair = sass_has(instruction, MOD_64) || sass_has(instruction, MOD_WIDE);
    pair |= info->pipe == PIPE_FMA_PAIR || !strcmp(opcode, "CS2R");
    pair |= info->compute == compute_to_integer && sass_is_64_bits(instruction);
    return pair ? 2 : 1;
}

void classify_instruction(Sass *instruction) {
    const char *opcode = instruction->opcode;
    instruction->info = find_opcode(opcode);
    if (!instruction->info && *opcode == 'U') {
        instruction->info = find_opcode(opcode + 1);
        instruction->uniform = true;
    }
    if (!instruction->info)
        instruction->info = &UNKNOWN;
    instruction->outputs = count_outputs(instruction);
    instruction->width = (int)min_of(max_of(width_of(instruction), 1), RZ);
}
