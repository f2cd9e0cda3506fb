// Names in nested scopes, and the rows of the register file that they stand for. Rows are handed out on
// first use, so code that runs in order walks the file in order, however many registers it declares.
#include "emulator/ptx/parser.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 1 << 20 };

static const PtxType TYPES[] = {
    {.name = "b32", PTX_BITS, 32},
    {.name = "f32", PTX_FLOAT, 32, .format = TYPE_F32},
    {.name = "s32", PTX_SIGNED, 32},
    {.name = "u32", PTX_UNSIGNED, 32},
    {.name = "b64", PTX_BITS, 64},
    {.name = "s64", PTX_SIGNED, 64},
    {.name = "u64", PTX_UNSIGNED, 64},
    {.name = "f64", PTX_FLOAT, 64},
    {.name = "pred", PTX_PRED, 1},
    {.name = "b16", PTX_BITS, 16},
    {.name = "s16", PTX_SIGNED, 16},
    {.name = "u16", PTX_UNSIGNED, 16},
    {.name = "b8", PTX_BITS, 8},
    {.name = "s8", PTX_SIGNED, 8},
    {.name = "u8", PTX_UNSIGNED, 8},
    {.name = "f16", PTX_FLOAT, 16, .format = TYPE_F16},
    {.name = "bf16", PTX_FLOAT, 16, .format = TYPE_BF16},
    {.name = "e4m3", PTX_FLOAT, 8, .format = TYPE_E4M3},
    {.name = "e5m2", PTX_FLOAT, 8, .format = TYPE_E5M2},
    {.name = "e2m1", PTX_FLOAT, 4, .format = TYPE_E2M1},
    {.name = "f16x2", PTX_FLOAT, 16, .pair = true, .format = TYPE_F16},
    {.name = "bf16x2", PTX_FLOAT, 16, .pair = true, .format = TYPE_BF16},
    {.name = "e4m3x2", PTX_FLOAT, 8, .pair = true, .format = TYPE_E4M3},
    {.name = "e5m2x2", PTX_FLOAT, 8, .pair = true, .format = TYPE_E5M2},
    {.name = "f32x2", PTX_FLOAT, 32, .pair = true, .format = TYPE_F32},
    {.name = "tf32", PTX_FLOAT, 32, .format = TYPE_F32, .tf32 = true},
};

static const struct {
    const char *name;
    SpecialRegister special;
} SPECIALS[] = {
    {"%tid", SPECIAL_TID},
    {"%ntid", SPECIAL_NTID},
    {"%ctaid", SPECIAL_CTAID},
    {"%nctaid", SPECIAL_NCTAID},
    {"%clusterid", SPECIAL_CLUSTERID},
    {"%nclusterid", SPECIAL_NCLUSTERID},
    {"%cluster_ctaid", SPECIAL_CLUSTER_CTAID},
    {"%cluster_nctaid", SPECIAL_CLUSTER_NCTAID},
    {"%cluster_ctarank", SPECIAL_CLUSTER_CTARANK},
    {"%cluster_nctarank", SPECIAL_CLUSTER_NCTARANK},
    {"%is_explicit_cluster", SPECIAL_IS_EXPLICIT_CLUSTER},
    {"%laneid", SPECIAL_LANEID},
    {"%warpid", SPECIAL_WARPID},
    {"%nwarpid", SPECIAL_NWARPID},
    {"%smid", SPECIAL_SMID},
    {"%nsmid", SPECIAL_NSMID},
    {"%gridid", SPECIAL_GRIDID},
    {"%lanemask_eq", SPECIAL_LANEMASK_EQ},
    {"%lanemask_lt", SPECIAL_LANEMASK_LT},
    {"%lanemask_le", SPECIAL_LANEMASK_LE},
    {"%lanemask_gt", SPECIAL_LANEMASK_GT},
    {"%lanemask_ge", SPECIAL_LANEMASK_GE},
    {"%dynamic_smem_size", SPECIAL_DYNAMIC_SMEM_SIZE},
    {"%total_smem_size", SPECIAL_TOTAL_SMEM_SIZE},
    {"%clock", SPECIAL_CLOCK},
    {"%clock64", SPECIAL_CLOCK},
    {"%clock_hi", SPECIAL_CLOCK_HI},
    {"%globaltimer", SPECIAL_CLOCK},
    {"%globaltimer_lo", SPECIAL_CLOCK},
    {"%globaltimer_hi", SPECIAL_CLOCK_HI},
};

const PtxType *ptx_type_named(const char *name, int length) {
    for (int i = 0; i < COUNT_OF(TYPES); i++)
        if (ptx_token_is((PtxToken){PTX_WORD, name, length}, TYPES[i].name))
            return &TYPES[i];
    return NULL;
}

static int *bucket_of(PtxParser *parser, int scope, PtxToken name) {
    uint32_t hash = (uint32_t)scope * 2654435761U;
    for (int i = 0; i < name.length; i++)
        hash = (hash ^ (unsigned char)name.text[i]) * 16777619U;
    return &parser->buckets[hash % PTX_BUCKETS];
}

static PtxSymbol *find_in_scope(PtxParser *parser, int scope, PtxToken name, bool family) {
    for (int link = *bucket_of(parser, scope, name); link; link = parser->symbols.at[link - 1].next) {
        PtxSymbol *symbol = &parser->symbols.at[link - 1];
        if (symbol->scope == scope && symbol->name.length == name.length &&
            (symbol->kind == SYMBOL_FAMILY) == family && !memcmp(symbol->name.text, name.text, name.length))
            return symbol;
    }
    return NULL;
}

static PtxSymbol *insert(PtxParser *parser, int scope, PtxSymbol symbol) {
    int *bucket = bucket_of(parser, scope, symbol.name);
    symbol.scope = scope;
    symbol.next = *bucket;
    *bucket = VEC_PUSH(parser->arena, &parser->symbols, symbol) + 1;
    return &parser->symbols.at[*bucket - 1];
}

PtxSymbol *ptx_declare(PtxParser *parser, PtxSymbol symbol) {
    if (find_in_scope(parser, parser->scope, symbol.name, symbol.kind == SYMBOL_FAMILY))
        ptx_fail(parser, symbol.name.text, "`%.*s` is declared twice", symbol.name.length, symbol.name.text);
    return insert(parser, parser->scope, symbol);
}

static PtxSymbol *find_family_member(PtxParser *parser, int scope, PtxToken name) {
    PtxToken stem = name;
    while (stem.length > 1 && isdigit((unsigned char)stem.text[stem.length - 1])) {
        stem.length--;
        const PtxSymbol *family = find_in_scope(parser, scope, stem, true);
        if (family && strtoll(name.text + stem.length, NULL, 10) < family->value)
            return insert(parser, scope, (PtxSymbol){.name = name, .value = -1, .bits = family->bits});
    }
    return NULL;
}

PtxSymbol *ptx_lookup(PtxParser *parser, int scope, PtxToken name) {
    for (; scope >= 0; scope = parser->parents.at[scope]) {
        PtxSymbol *symbol = find_in_scope(parser, scope, name, false);
        if (!symbol)
            symbol = find_family_member(parser, scope, name);
        if (symbol)
            return symbol;
    }
    return NULL;
}

void ptx_open_scope(PtxParser *parser, int parent) {
    parser->scope = VEC_PUSH(parser->arena, &parser->parents, parent);
}

int ptx_new_rows(PtxParser *parser, int bits) {
    int row = parser->program->rows;
    if (row > MAX_ROWS)
        ptx_fail(parser, parser->token.text, "the kernel uses more than %d registers", MAX_ROWS);
    parser->program->rows += (bits + 31) / 32;
    return row;
}

PtxOperand ptx_constant(PtxParser *parser, ConstantBase base, uint64_t value) {
    // Equal constants share their rows, under a name that no identifier can have.
    char key[32];
    PtxToken name = {PTX_WORD, key, snprintf(key, sizeof key, "#%d:%" PRIx64, (int)base, value)};
    const PtxSymbol *symbol = find_in_scope(parser, PTX_MODULE_SCOPE, name, false);
    if (!symbol) {
        int row = ptx_new_rows(parser, 64);
        name.text = arena_string(parser->arena, key, name.length);
        symbol = insert(parser, PTX_MODULE_SCOPE, (PtxSymbol){.name = name, .value = row});
        VEC_PUSH(parser->arena, &parser->program->constants, (PtxConstant){row, base, value});
    }
    return (PtxOperand){.row = (int)symbol->value, .bits = 64, .constant = true};
}

static PtxOperand special_operand(PtxParser *parser, PtxToken name, PtxArgument *argument) {
    if (ptx_token_is(name, "WARP_SZ"))
        return ptx_constant(parser, BASE_NONE, WARP_LANES);
    PtxToken stem = name;
    int axis = name.length > 2 && name.text[name.length - 2] == '.' ? name.text[name.length - 1] - 'x' : -1;
    if (axis >= 0 && axis < 3)
        stem.length -= 2;
    for (int i = 0; i < COUNT_OF(SPECIALS); i++) {
        SpecialRegister special = SPECIALS[i].special;
        if (!ptx_token_is(stem, SPECIALS[i].name) || (special < SPECIAL_CLUSTER_CTARANK) != (axis >= 0))
            continue;
        if (special < SPECIAL_COUNT)
            return ptx_constant(parser, BASE_SPECIAL, special + (axis < 0 ? 0 : axis));
        argument->special = special;
        return ptx_constant(parser, BASE_NONE, 0);
    }
    ptx_fail(parser, name.text, "`%.*s` is not declared", name.length, name.text);
}

PtxOperand ptx_named_operand(PtxParser *parser, PtxToken name, PtxArgument *argument) {
    if (ptx_token_is(name, "_"))
        return (PtxOperand){.row = parser->sink, .bits = 64};
    PtxSymbol *symbol = ptx_lookup(parser, parser->scope, name);
    if (!symbol)
        return special_operand(parser, name, argument);
    if (symbol->kind == SYMBOL_REGISTER) {
        if (symbol->value < 0)
            symbol->value = ptx_new_rows(parser, symbol->bits);
        return (PtxOperand){.row = (int)symbol->value, .bits = (uint8_t)symbol->bits};
    }
    if (symbol->kind != SYMBOL_VARIABLE)
        ptx_fail(parser, name.text, "`%.*s` is not a register or a variable", name.length, name.text);
    // Shared variables take room only in the kernels that use them.
    if (symbol->value < 0)
        symbol->value = ptx_reserve(parser, &parser->program->static_shared_bytes, symbol);
    if (symbol->base == BASE_DYNAMIC_SHARED && symbol->alignment > parser->program->dynamic_alignment)
        parser->program->dynamic_alignment = symbol->alignment;
    argument->space = symbol->space;
    uint64_t offset = ptx_accept(parser, "+") ? (uint64_t)ptx_expression(parser) : 0;
    return ptx_constant(parser, symbol->base, (uint64_t)symbol->value + offset);
}
