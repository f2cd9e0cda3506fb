// Recognises a sum that an online softmax rescales in each trip.
#include "ir/alias.h"
#include "opt/rewrite.h"
#include "opt/softmax.h"

#include <math.h>

enum { MOST_DEPTH = 12 }; // of the terms that are looked through

typedef struct Matcher {
    const Program *program;
    const bool *recurs; // of each value: it depends on an earlier trip
    LazyMaximum running;
    ValueId scores;
    Opcode along;       // the reduction of the scores
    const Value *total; // of that reduction's column, if the rows are folded; else NULL
    RescaledSum *sum;
} Matcher;

static const Value *at(const Matcher *m, ValueId v) {
    return program_value(m->program, v);
}

static bool is_zero(const Value *value) {
    return value->opcode == IR_CONSTANT && value->constant.i == 0;
}

static bool is_weight_of_sum(const Matcher *m, ValueId v) {
    const Power *factor = &m->sum->factor;
    Power power;
    return find_power(m->program, &m->running, v, &power) && power.minuend == m->scores &&
           power.function == factor->function && same_operand(m->program, power.scale, factor->scale) &&
           power.scaling == factor->scaling;
}

static bool is_weighted(const Matcher *m, ValueId v, Opcode along, int depth);

static bool is_weighted_product(const Matcher *m, const Value *mma, Opcode along, int depth) {
    int weighted = along == IR_ROW_REDUCE ? ARG_A : ARG_B;
    return !m->recurs[mma->args[ARG_A + ARG_B - weighted]] &&
           is_weighted(m, mma->args[weighted], along, depth);
}

static bool is_weighted_function(const Matcher *m, const Value *value, Opcode along, int depth) {
    const ValueId *args = value->args;
    switch (value->function) {
    case FN_CONVERT: // a narrower type would lose other weights under another maximum
        return type_is_float(value->type) && type_bits(value->type) >= 16 &&
               is_weighted(m, args[0], along, depth);
    case FN_MUL:
        if (!m->recurs[args[0]])
            return is_weighted(m, args[1], along, depth);
        return !m->recurs[args[1]] && is_weighted(m, args[0], along, depth);
    case FN_DIV:
        return !m->recurs[args[1]] && is_weighted(m, args[0], along, depth);
    case FN_ADD:
    case FN_SUB:
        return is_weighted(m, args[0], along, depth) && is_weighted(m, args[1], along, depth);
    case FN_WHERE:
        return !m->recurs[args[0]] && is_weighted(m, args[1], along, depth) &&
               is_weighted(m, args[2], along, depth);
    default:
        return false;
    }
}

// Whether it is exp(-m * c) times what depends on no earlier trip. The maximum is the same `along` its rows
// or its columns, which is given as the reduction that runs that way.
static bool is_weighted(const Matcher *m, ValueId v, Opcode along, int depth) {
    v = unguarded(m->program, &m->running, v);
    const Value *value = at(m, v);
    if (is_zero(value))
        return true;
    if (is_weight_of_sum(m, v))
        return along == m->along;
    if (depth++ > MOST_DEPTH)
        return false;
    switch (value->opcode) {
    case IR_APPLY:
        return is_weighted_function(m, value, along, depth);
    case IR_TRANSPOSE:
        return is_weighted(m, value->args[0], along == IR_ROW_REDUCE ? IR_COL_REDUCE : IR_ROW_REDUCE, depth);
    case IR_MMA:
        return is_weighted_product(m, value, along, depth) &&
               (value->args[ARG_ADDEND] == NONE || is_weighted(m, value->args[ARG_ADDEND], along, depth));
    default:
        return value->opcode == along && value->function == FN_ADD &&
               is_weighted(m, value->args[0], along, depth);
    }
}

// Whether it is the last trip's sum times its factor, which it then notes.
static bool is_rescaled_past(const Matcher *m, const Value *product) {
    for (int i = 0; value_applies(product, FN_MUL) && i < 2; i++) {
        const Value *past = at(m, product->args[i]);
        ValueId factor = unguarded(m->program, &m->running, product->args[1 - i]);
        if (past->opcode == IR_PREV && past->carry == m->sum->carry && past->distance == 1 &&
            find_power(m->program, &m->running, factor, &m->sum->factor))
            return m->sum->factor.minuend == m->running.previous;
    }
    return false;
}

static bool is_term(const Matcher *m, ValueId v, int depth) {
    if (!m->total)
        return is_weighted(m, v, m->along, depth);
    const Value *total = at(m, v);
    return total->opcode == m->total->opcode && totals_column(total, FN_ADD) &&
           is_weighted(m, total->args[0], m->along, depth);
}

static bool adds_to_rescaled_past(const Matcher *m, ValueId v, int depth) {
    const Value *value = at(m, v);
    if (is_rescaled_past(m, value))
        return true;
    if (depth++ > MOST_DEPTH)
        return false;
    if (value->opcode == IR_MMA && value->args[ARG_ADDEND] != NONE && !m->total)
        return adds_to_rescaled_past(m, value->args[ARG_ADDEND], depth) &&
               is_weighted_product(m, value, m->along, depth);
    for (int i = 0; value_applies(value, FN_ADD) && i < 2; i++)
        if (adds_to_rescaled_past(m, value->args[i], depth))
            return is_term(m, value->args[1 - i], depth);
    return false;
}

// Folding hides a row's padding from its maximum behind a NaN, which a maximum ignores.
static ValueId without_padding_mask(const Matcher *m, ValueId scores) {
    const Value *mask = at(m, scores);
    if (!value_applies(mask, FN_WHERE))
        return scores;
    const Value *padding = at(m, mask->args[2]);
    return padding->opcode == IR_CONSTANT && isnan(padding->constant.f) ? mask->args[1] : scores;
}

// Notes the running maximum, if the carry is one of a reduction of scores.
static bool take_maximum(Matcher *m, CarryId carry) {
    m->running = running_maximum(m->program, carry);
    if (m->running.maximum == NONE || m->recurs[m->running.newest])
        return false;
    const Value *newest = at(m, m->running.newest);
    bool is_total = totals_column(newest, FN_MAX) && at(m, newest->args[0])->opcode == IR_ROW_REDUCE;
    m->total = is_total ? newest : NULL;
    if (is_total)
        newest = at(m, newest->args[0]);
    if ((newest->opcode != IR_ROW_REDUCE && newest->opcode != IR_COL_REDUCE) || newest->function != FN_MAX)
        return false;
    m->along = newest->opcode;
    m->scores = is_total ? without_padding_mask(m, newest->args[0]) : newest->args[0];
    m->sum->maximum = carry;
    return true;
}

bool find_rescaled_sum(Arena *arena, const Program *program, CarryId carry, RescaledSum *sum) {
    const Carry *own = &program->carries.at[carry];
    if (!is_zero(program_value(program, own->init)) || loop_parent(program, own->loop) != NONE)
        return false;
    *sum = (RescaledSum){.carry = carry};
    Matcher m = {.program = program, .recurs = find_recurring(arena, program, own->loop), .sum = sum};
    for (CarryId c = 0; c < program->carries.count; c++) {
        if (program->carries.at[c].loop != own->loop || !take_maximum(&m, c) ||
            !adds_to_rescaled_past(&m, own->value, 0))
            continue;
        ValueId scale = sum->factor.scale;
        return scale == NONE || at(&m, scale)->region < loop_at(program, own->loop)->first;
    }
    return false;
}
