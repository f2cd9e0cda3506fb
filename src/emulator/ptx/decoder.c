#include "emulator/instructions/instructions.h"

#include <string.h>

// In the order of Modifier's bits.
static const char *const SHARED_MODIFIERS[] = {
    "ftz",       "sat",
    "relu",      "satfinite",
    "NaN",       "approx",
    "full",      "lo",
    "hi",        "wide",
    "cc",        "shiftamt",
    "wrap",      "clamp",
    "xorsign",   "abs",
    "trans",     "parity",
    "expect_tx", "noComplete",
    "read",      "multicast::cluster",
};

void decoder_fail(Decoder *decoder, const char *format, ...) {
    Text reason = {.arena = decoder->parser->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    ptx_fail(decoder->parser, decoder->opcode.text, "the emulator cannot execute `%.*s`: %s",
             decoder->opcode.length, decoder->opcode.text, text_string(&reason));
}

static int index_among(PtxToken word, const char *choices) {
    for (int index = 0; word.length && *choices; index++) {
        int length = (int)strcspn(choices, " ");
        if (length == word.length && !memcmp(choices, word.text, length))
            return index;
        choices += length + (choices[length] == ' ');
    }
    return -1;
}

int decoder_choose(Decoder *decoder, const char *choices) {
    for (PtxToken *word = decoder->modifiers; word < decoder->modifiers + decoder->modifier_count; word++) {
        int index = index_among(*word, choices);
        if (index >= 0) {
            word->length = 0;
            return index;
        }
    }
    return -1;
}

void decoder_need_target(Decoder *decoder, const char *targets) {
    if (index_among(decoder->parser->target, targets) < 0)
        decoder_fail(decoder, "the module's target must be one of these: %s", targets);
}

int decoder_require(Decoder *decoder, const char *choices) {
    int index = decoder_choose(decoder, choices);
    if (index < 0)
        decoder_fail(decoder, "it needs one of these modifiers: %s", choices);
    return index;
}

bool decoder_take(Decoder *decoder, const char *choices) {
    return decoder_choose(decoder, choices) >= 0;
}

static void check_packed_singles(Decoder *decoder) {
    PtxToken name = decoder->opcode;
    name.length = (int)strcspn(name.text, ".");
    decoder_need_target(decoder, BLACKWELL_TARGETS);
    if (index_among(name, "add sub mul fma") < 0)
        decoder_fail(decoder, "only add, sub, mul and fma take f32x2");
}

const PtxType *decoder_type(Decoder *decoder) {
    for (PtxToken *word = decoder->modifiers; word < decoder->modifiers + decoder->modifier_count; word++) {
        const PtxType *type = ptx_type_named(word->text, word->length);
        if (type) {
            word->length = 0;
            if (type->pair && type->bits == 32)
                check_packed_singles(decoder);
            return type;
        }
    }
    decoder_fail(decoder, "a type is missing or unknown");
}

void decoder_rounding(Decoder *decoder) {
    int index = decoder_choose(decoder, "rn rz rm rp rna");
    decoder->in->rounding = index < 0 ? ROUND_NEAREST : (Rounding)index;
}

StateSpace decoder_space(Decoder *decoder) {
    static const StateSpace SPACES[] = {SPACE_GENERIC, SPACE_GLOBAL, SPACE_GLOBAL, SPACE_GLOBAL,
                                        SPACE_GLOBAL,  SPACE_SHARED, SPACE_SHARED, SPACE_CLUSTER,
                                        SPACE_LOCAL,   SPACE_LOCAL};
    return SPACES[1 + decoder_choose(decoder, "global const param param::entry shared shared::cta "
                                              "shared::cluster local param::func")];
}

void decoder_order(Decoder *decoder, unsigned usual) {
    static const unsigned ORDERS[] = {0,
                                      MOD_STRONG,
                                      MOD_STRONG,
                                      MOD_STRONG | MOD_ACQUIRE,
                                      MOD_STRONG | MOD_RELEASE,
                                      MOD_STRONG | MOD_ACQUIRE | MOD_RELEASE,
                                      MOD_STRONG | MOD_ACQUIRE | MOD_RELEASE};
    int index = decoder_choose(decoder, "weak volatile relaxed acquire release acq_rel sc");
    decoder->in->modifiers |= index < 0 ? usual : ORDERS[index];
    if (decoder_choose(decoder, "cta cluster gpu gl sys") > 0)
        decoder->in->modifiers |= MOD_CLUSTER;
}

void decoder_cache_hints(Decoder *decoder) {
    if (decoder_take(decoder, "nc"))
        decoder->in->modifiers |= MOD_NON_COHERENT;
    while (decoder_take(decoder, "ca cg cs lu cv wb wt L1::evict_normal L1::evict_unchanged L1::evict_first "
                                 "L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first "
                                 "L2::evict_last L2::cache_hint L2::64B L2::128B L2::256B"))
        continue;
}

void decoder_expect_count(Decoder *decoder, int argument, int count) {
    if (decoder->arguments[argument].count != count)
        decoder_fail(decoder, "operand %d needs %d elements", argument + 1, count);
}

void decoder_insert(Decoder *decoder, int index, PtxOperand operand) {
    if (decoder->in->count == MAX_OPERANDS - 1)
        decoder_fail(decoder, "it has too many operands");
    memmove(&decoder->operands[index + 1], &decoder->operands[index],
            (decoder->in->count++ - index) * sizeof operand);
    decoder->operands[index] = operand;
}

static const PtxType *last_type(PtxToken opcode) {
    const char *dot = memrchr(opcode.text, '.', opcode.length);
    return dot ? ptx_type_named(dot + 1, (int)(opcode.text + opcode.length - dot - 1)) : NULL;
}

static const Opcode *find_opcode(Decoder *decoder) {
    static const Opcode *const FAMILIES[] = {
        FLOAT_OPCODES,      INTEGER_OPCODES,           MOVE_OPCODES,
        MEMORY_OPCODES,     CONTROL_OPCODES,           COLLECTIVE_OPCODES,
        BARRIER_OPCODES,    MBARRIER_OPCODES,          WGMMA_OPCODES,
        BULK_COPY_OPCODES,  THREAD_COPY_OPCODES,       TENSOR_MAP_OPCODES,
        FENCE_OPCODES,      TENSOR_ALLOCATION_OPCODES, TENSOR_TRANSFER_OPCODES,
        TENSOR_MMA_OPCODES, TENSOR_SCALE_OPCODES,      LAUNCH_CONTROL_OPCODES};
    PtxToken word = decoder->opcode;
    const PtxType *type = last_type(word);
    for (int i = 0; i < COUNT_OF(FAMILIES); i++) {
        for (const Opcode *opcode = FAMILIES[i]; opcode->name; opcode++) {
            if (opcode->name[0] != word.text[0])
                continue;
            int length = (int)strlen(opcode->name);
            if (length <= word.length && !memcmp(opcode->name, word.text, length) &&
                (length == word.length || word.text[length] == '.') &&
                (!opcode->classes || (type && (opcode->classes & type->class))))
                return opcode;
        }
    }
    decoder_fail(decoder, "it does not know this instruction");
}

static void split_modifiers(Decoder *decoder, const Opcode *opcode) {
    const char *at = decoder->opcode.text + strlen(opcode->name);
    const char *end = decoder->opcode.text + decoder->opcode.length;
    while (at++ < end) {
        const char *dot = memchr(at, '.', end - at);
        PtxToken word = {PTX_WORD, at, (int)((dot ? dot : end) - at)};
        if (decoder->modifier_count == MAX_MODIFIERS || !word.length)
            decoder_fail(decoder, "its modifiers are malformed");
        decoder->modifiers[decoder->modifier_count++] = word;
        at += word.length;
    }
    for (int bit = 0; bit < COUNT_OF(SHARED_MODIFIERS); bit++)
        if (opcode->modifiers >> bit & 1 && decoder_take(decoder, SHARED_MODIFIERS[bit]))
            decoder->in->modifiers |= 1U << bit;
}

// A decimal fraction is a double, and takes the precision of the instruction that uses it.
static uint64_t parse_number(Decoder *decoder) {
    PtxParser *parser = decoder->parser;
    PtxToken start = parser->token;
    bool negative = ptx_accept(parser, "-"), is_double = false;
    uint64_t bits = parser->token.kind == PTX_NUMBER ? ptx_literal(parser, &is_double) : 0;
    if (!is_double) {
        parser->token = start;
        return (uint64_t)ptx_expression(parser);
    }
    bits ^= (uint64_t)negative << 63;
    const PtxType *type = last_type(decoder->opcode);
    double value;
    memcpy(&value, &bits, sizeof value);
    return type && type->bits == 32 ? float_encode(TYPE_F32, (float)value) : bits;
}

static void parse_value(Decoder *decoder, PtxArgument *argument) {
    PtxParser *parser = decoder->parser;
    bool negated = ptx_accept(parser, "!");
    PtxOperand operand;
    argument->is_number = parser->token.kind != PTX_WORD;
    if (argument->is_number) {
        argument->number = parse_number(decoder);
        operand = ptx_constant(parser, BASE_NONE, argument->number);
    } else {
        operand = ptx_named_operand(parser, ptx_name(parser), argument);
    }
    operand.negated = negated;
    if (argument->is_address && (ptx_accept(parser, "+") || ptx_token_is(parser->token, "-")))
        operand.offset = ptx_expression(parser);
    // A 128-bit register is a vector of its two halves.
    int halves = operand.bits > 64 ? 2 : 1;
    operand.bits /= halves;
    for (int half = 0; half < halves; half++, operand.row += 2)
        decoder_insert(decoder, decoder->in->count, operand);
    argument->count += halves;
}

static void parse_vector(Decoder *decoder, PtxArgument *argument) {
    argument->is_vector = true;
    ptx_expect(decoder->parser, "{");
    do
        parse_value(decoder, argument);
    while (ptx_accept(decoder->parser, ","));
    ptx_expect(decoder->parser, "}");
}

static void parse_argument(Decoder *decoder, char shape, PtxArgument *argument) {
    PtxParser *parser = decoder->parser;
    const char *at = parser->token.text;
    argument->first = decoder->in->count;
    if (shape == 'l') {
        PtxJump jump = {parser->program->code.count, parser->scope, ptx_name(parser)};
        VEC_PUSH(parser->arena, &parser->jumps, jump);
    } else if (shape == 'a' || shape == 't' || (shape == 'x' && ptx_token_is(parser->token, "["))) {
        argument->is_address = true;
        ptx_expect(parser, "[");
        parse_value(decoder, argument);
        if (shape == 't' && ptx_accept(parser, ","))
            parse_vector(decoder, argument);
        ptx_expect(parser, "]");
    } else if ((shape == 'D' || shape == 'v' || shape == 'x') && ptx_token_is(parser->token, "{")) {
        parse_vector(decoder, argument);
    } else {
        parse_value(decoder, argument);
        if (shape == 'D' && ptx_accept(parser, "|"))
            parse_value(decoder, argument);
    }
    if (shape == 'n' && !argument->is_number)
        ptx_fail(parser, at, "expected a number");
    if (shape == 'd' || shape == 'D')
        decoder->in->outputs = decoder->in->count;
}

static void parse_arguments(Decoder *decoder, const char *shape) {
    PtxParser *parser = decoder->parser;
    for (bool optional = false; *shape; shape++) {
        if (*shape == '?') {
            optional = true;
            continue;
        }
        if (optional && ptx_token_is(parser->token, ";"))
            break;
        if (decoder->argument_count)
            ptx_expect(parser, ",");
        parse_argument(decoder, *shape, &decoder->arguments[decoder->argument_count++]);
    }
    ptx_expect(parser, ";");
    for (int i = 0; i < decoder->in->outputs; i++)
        if (decoder->operands[i].constant)
            decoder_fail(decoder, "its result must go to a register");
}

void ptx_decode(PtxParser *parser, PtxToken word, PtxInstruction *in) {
    Decoder decoder = {.parser = parser, .in = in, .opcode = word};
    const Opcode *opcode = find_opcode(&decoder);
    in->execute = opcode->execute;
    in->lane = opcode->lane;
    in->real = opcode->real;
    in->mode = opcode->mode;
    split_modifiers(&decoder, opcode);
    parse_arguments(&decoder, opcode->shape);
    opcode->decode(&decoder);
    for (int i = 0; i < decoder.modifier_count; i++)
        if (decoder.modifiers[i].length)
            decoder_fail(&decoder, "it does not know the modifier `.%.*s` here", decoder.modifiers[i].length,
                         decoder.modifiers[i].text);
    for (int i = 0; i < decoder.argument_count; i++)
        if (decoder.arguments[i].special && in->execute != execute_clock)
            decoder_fail(&decoder, "only `mov` reads a clock");
    in->steers |= in->gather != GATHER_NONE;
    in->operands = arena_copy(parser->arena, decoder.operands, (in->count + 1) * sizeof(PtxOperand));
    if (!decoder.arguments[1].is_vector)
        choose_row_function(in, word);
}
