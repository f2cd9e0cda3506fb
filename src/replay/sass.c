// Reads one kernel's instructions and parameters from the text of `nvdisasm -hex`.
#include "replay/sass.h"

#include "base/names.h"
#include "base/number.h"
#include "replay/opcode.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(MODIFIER_COUNT <= 64, "Sass.modifiers has a bit for each");

typedef VEC(const char *) Lines;

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static char *trimmed(Arena *arena, const char *text, size_t length) {
    while (length && isspace((unsigned char)*text))
        text++, length--;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_string(arena, text, length);
}

// The register that the text begins with, or NONE.
static int register_named(const char *text) {
    static const struct {
        const char *prefix;
        int first, count, constant;
    } FILES[] = {{"R", 0, RZ, RZ},
                 {"UR", FIRST_UNIFORM, RPC - FIRST_UNIFORM, RZ},
                 {"P", FIRST_PREDICATE, PT - FIRST_PREDICATE, PT},
                 {"UP", FIRST_UNIFORM_PREDICATE, PT - FIRST_PREDICATE, PT}};
    if (starts_with(text, "Rpc."))
        return RPC + starts_with(text, "Rpc.HI");
    for (int i = 0; i < COUNT_OF(FILES); i++) {
        if (!starts_with(text, FILES[i].prefix))
            continue;
        const char *rest = text + strlen(FILES[i].prefix);
        if (*rest == (FILES[i].constant == RZ ? 'Z' : 'T'))
            return FILES[i].constant;
        if (isdigit((unsigned char)*rest) && strtol(rest, NULL, 10) < FILES[i].count)
            return FILES[i].first + (int)strtol(rest, NULL, 10);
    }
    return NONE;
}

// As in [R4.64+UR5+-0x10].
static void read_address(const char *bracket, SassOperand *operand) {
    for (const char *term = bracket; *term && *term != ']'; term += strcspn(term, "+]")) {
        int reg = register_named(++term);
        if (reg == NONE)
            operand->value += strtoll(term, NULL, 0);
        else if (operand->reg == RZ)
            operand->reg = reg;
        else
            operand->second_reg = reg;
    }
    operand->wide = strstr(bracket, ".64") != NULL;
}

// Integers are printed in hexadecimal, and floats in decimal.
static bool read_number(const char *text, SassOperand *operand) {
    if (starts_with(text + (*text == '-'), "0x")) {
        operand->value = (int64_t)strtoull(text, NULL, 16);
        return true;
    }
    char *end;
    float number = (float)decimal_read(strstr(text, "QNAN") ? "nan" : text, &end);
    operand->value = float_encode(TYPE_F32, number);
    return *text && !*end;
}

static SassOperand read_operand(const char *text) {
    SassOperand operand = {.kind = SASS_IMMEDIATE, .text = text, .reg = RZ, .second_reg = RZ};
    if (read_number(text, &operand))
        return operand;
    operand.value = 0;
    for (; *text && strchr("-~!|", *text); text++) {
        operand.negated |= *text == '-';
        operand.inverted |= *text == '~' || *text == '!';
        operand.absolute |= *text == '|';
    }
    if (strchr(text, '`')) {
        operand.kind = SASS_LABEL;
    } else if (starts_with(text, "c[")) {
        operand.kind = SASS_CONSTANT;
        operand.bank = (int)strtol(text + strlen("c["), NULL, 0);
        read_address(strrchr(text, '['), &operand);
    } else if (strchr(text, '[')) {
        operand.kind = SASS_ADDRESS;
        read_address(strrchr(text, '['), &operand);
    } else if (register_named(text) != NONE) {
        operand.kind = SASS_REGISTER;
        operand.reg = register_named(text);
        operand.wide = strstr(text, ".F32x2") != NULL;
        operand.reused = strstr(text, ".reuse") != NULL;
    } else {
        operand.kind = SASS_NAME;
    }
    return operand;
}

static uint64_t read_modifiers(const char *opcode) {
#define X(name) #name,
    static const char *const NAMES[] = {SASS_MODIFIERS(X)};
#undef X
    uint64_t modifiers = 0;
    for (const char *dot = strchr(opcode, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        for (int i = 0; i < MODIFIER_COUNT; i++)
            if (strlen(NAMES[i]) == length && !strncmp(dot + 1, NAMES[i], length))
                modifiers |= UINT64_C(1) << i;
    }
    return modifiers;
}

// As in "@!P0 IADD3 R1, R2, 0x1, RZ". A blank, and no comma, stands before the label of a RET.
static Sass read_statement(Arena *arena, const char *text) {
    Sass instruction = {.text = text, .guard = read_operand("PT")};
    if (*text == '@') {
        instruction.guard = read_operand(arena_string(arena, text + 1, strcspn(text + 1, " ")));
        text = skip_blanks(text + strcspn(text, " "));
    }
    instruction.opcode = arena_string(arena, text, strcspn(text, " "));
    instruction.modifiers = read_modifiers(instruction.opcode);
    text = skip_blanks(text + strlen(instruction.opcode));
    SassOperand operands[SASS_OPERANDS];
    while (*text && instruction.operand_count < SASS_OPERANDS) {
        size_t length = *text == '`' ? strlen(text) : strcspn(text, ",`");
        operands[instruction.operand_count++] = read_operand(trimmed(arena, text, length));
        text = skip_blanks(text + length + (text[length] == ','));
    }
    // The spare ones read as RZ, so an instruction of an unforeseen form is harmless.
    for (int i = instruction.operand_count; i < SASS_OPERANDS; i++)
        operands[i] = read_operand("RZ");
    instruction.operands = arena_copy(arena, operands, sizeof operands);
    return instruction;
}

// Bits 41 to 57 of an instruction's upper half. Huerta et al. describe them in arXiv 2503.20481.
static void read_control_bits(uint64_t upper, Sass *instruction) {
    int bits = (int)(upper >> 41);
    int written = bits >> 5 & 7;
    int read = bits >> 8 & 7;
    instruction->stall = bits & 15;
    instruction->yields = !(bits >> 4 & 1);
    instruction->write_scoreboard = written < SCOREBOARDS ? written : NONE;
    instruction->read_scoreboard = read < SCOREBOARDS ? read : NONE;
    instruction->awaited = bits >> 11 & 63;
}

static void resolve_labels(Arena *arena, const Names *labels, SassKernel *kernel) {
    VEC_EACH (instruction, &kernel->code) {
        for (int i = 0; i < instruction->operand_count; i++) {
            SassOperand *operand = &instruction->operands[i];
            if (operand->kind != SASS_LABEL)
                continue;
            const char *name = operand->text + strspn(operand->text, "`(");
            operand->value = names_find(labels, arena_string(arena, name, strcspn(name, ")")));
        }
    }
}

// An instruction takes two lines, each of which ends in half of its encoding.
static void read_code(Arena *arena, Lines lines, SassKernel *kernel) {
    Names labels = {0};
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.at[i];
        const char *start = strstr(line, "*/");
        const char *end = start ? strchr(start, ';') : NULL;
        const char *upper = i + 1 < lines.count ? strstr(lines.at[i + 1], "0x") : NULL;
        size_t length = strlen(line);
        if (end && upper) {
            start += strlen("*/");
            const char *remark = strstr(start, "(*"); // such as the targets of a BRX
            Sass instruction = read_statement(
                arena, trimmed(arena, start, (size_t)((remark && remark < end ? remark : end) - start)));
            read_control_bits(strtoull(upper, NULL, 16), &instruction);
            classify_instruction(&instruction);
            VEC_PUSH(arena, &kernel->code, instruction);
        } else if (length && line[length - 1] == ':') {
            names_set(arena, &labels, arena_string(arena, line, length - 1), kernel->code.count);
        }
    }
    resolve_labels(arena, &labels, kernel);
}

// The numbers of the .byte, .short and .word lines after a title, up to the next.
static Ints read_numbers(Arena *arena, Lines lines, int title) {
    Ints numbers = {0};
    for (int i = title + 1; i < lines.count && !strstr(lines.at[i], "nvinfo"); i++) {
        const char *data = strstr(lines.at[i], "*/");
        for (; data && (data = strstr(data, "0x")); data += strlen("0x"))
            VEC_PUSH(arena, &numbers, (int)strtol(data, NULL, 16));
    }
    return numbers;
}

// The last parameter is described first. The upper 14 bits of the description's last word are the size.
static void read_parameters(Arena *arena, Lines lines, SassKernel *kernel) {
    enum { OFFSET = 4, SIZE_LOW = 7, SIZE_HIGH = 8 };
    for (int i = lines.count; i-- > 0;) {
        if (!strstr(lines.at[i], "EIATTR_KPARAM_INFO"))
            continue;
        Ints numbers = read_numbers(arena, lines, i);
        if (numbers.count <= SIZE_HIGH)
            continue;
        int size = (numbers.at[SIZE_HIGH] << 8 | numbers.at[SIZE_LOW]) >> 2;
        VEC_PUSH(arena, &kernel->parameters, (SassParameter){numbers.at[OFFSET], size});
    }
}

static void read_jump_tables(Arena *arena, Lines lines, SassKernel *kernel) {
    Ints bytes = read_numbers(arena, lines, NONE);
    VEC_EACH (byte, &bytes)
        VEC_PUSH(arena, &kernel->jump_tables, (unsigned char)*byte);
}

static Lines section_lines(Arena *arena, const char *listing, const char *prefix, const char *name) {
    static const char SECTION[] = "\t.section\t";
    Lines lines = {0};
    const char *at = strstr(listing, arena_printf(arena, "%s%s%s,", SECTION, prefix, name));
    while (at && (at = strchr(at, '\n')) && !starts_with(++at, SECTION))
        VEC_PUSH(arena, &lines, arena_string(arena, at, strcspn(at, "\n")));
    return lines;
}

static Lines find_kernels(Arena *arena, const char *listing) {
    static const char OTHER[] = ".other";
    Lines names = {0};
    for (const char *at = listing; (at = strstr(at, OTHER));) {
        at = skip_blanks(at + strlen(OTHER));
        size_t length = strcspn(at, ",\n");
        if (starts_with(at + length, ",@\"STO_CUDA_ENTRY"))
            VEC_PUSH(arena, &names, arena_string(arena, at, length));
    }
    return names;
}

static bool choose_kernel(Diag *diag, const char *listing, const char *entry, SassKernel *kernel) {
    Lines names = find_kernels(diag->arena, listing);
    VEC_EACH (name, &names)
        if (entry ? !strcmp(*name, entry) : names.count == 1)
            kernel->name = *name;
    if (kernel->name)
        return true;
    if (entry)
        diag_fail(diag, STATUS_BAD_INPUT, "the cubin has no kernel '%s'", entry);
    else
        diag_fail(diag, STATUS_BAD_INPUT, "the cubin has %d kernels; name one under `entry`", names.count);
    VEC_EACH (name, &names)
        diag_note(diag, "  it has %s\n", *name);
    return false;
}

// The first line has it: as sm_90a, or in a cubin from before CUDA 13 as EF_CUDA_SM90.
static int read_capability(const char *listing) {
    static const char *const MARKS[] = {"EF_CUDA_SM", "sm_"};
    for (int i = 0; i < COUNT_OF(MARKS); i++)
        for (const char *at = listing; (at = strstr(at, MARKS[i])); at++)
            if (isdigit((unsigned char)at[strlen(MARKS[i])]))
                return (int)strtol(at + strlen(MARKS[i]), NULL, 10);
    return 0;
}

bool sass_read(Diag *diag, const char *listing, const char *entry, SassKernel *kernel) {
    Arena *arena = diag->arena;
    *kernel = (SassKernel){0};
    if (!choose_kernel(diag, listing, entry, kernel))
        return false;
    kernel->capability = read_capability(listing);
    read_code(arena, section_lines(arena, listing, ".text.", kernel->name), kernel);
    read_parameters(arena, section_lines(arena, listing, ".nv.info.", kernel->name), kernel);
    read_jump_tables(arena, section_lines(arena, listing, ".nv.constant2.", kernel->name), kernel);
    return true;
}
