// Gives one accumulator to a nest of loops. Where an outer loop only hands the inner loop's carried values
// from one of its trips to the next, the two become one loop over all their trips. Its pipeline then never
// drains.
//
// Needs: hoisted values, with sums in their MMAs.
// Leaves: such a nest as one loop, with its indices computed.
#include "opt/rewrite.h"
#include <string.h>

// The carry of that loop whose `prev` or `last` the value is; else NONE.
static CarryId carry_read(const Program *program, ValueId v, Opcode opcode, LoopId loop) {
    const Value *value = program_value(program, v);
    bool reads =
        value->opcode == opcode && value->distance <= 1 && program->carries.at[value->carry].loop == loop;
    return reads ? value->carry : NONE;
}

static int count_reads(const Program *program, CarryId carry, Opcode opcode) {
    int count = 0;
    VEC_EACH (value, &program->values)
        count += value->opcode == opcode && value->carry == carry;
    return count;
}

// Whether the carry is a sum of products from 0, of which nothing reads a part.
static bool only_accumulates(const Rewriter *r, CarryId c) {
    const Carry *carry = &r->program->carries.at[c];
    ValueId addend = carry->value;
    while (addend != NONE && may_move_sum(r, addend) && has_one_reader(r, addend))
        addend = program_value(r->program, addend)->args[ARG_ADDEND];
    return addend != NONE && is_constant(r, carry->init, 0) &&
           carry_read(r->program, addend, IR_PREV, carry->loop) == c && has_one_reader(r, addend) &&
           count_reads(r->program, c, IR_PREV) == 1 && count_reads(r->program, c, IR_LAST) == 1;
}

// `total: prev(total) + acc`, where acc starts at 0, is `total: acc` where acc starts at prev(total).
static void continue_sums(Rewriter *r, LoopId outer, LoopId inner) {
    Program *program = r->program;
    for (CarryId c = 0; c < program->carries.count; c++) {
        Carry *total = &program->carries.at[c];
        const Value *sum = program_value(program, total->value);
        if (total->loop != outer || !value_applies(sum, FN_ADD) || !has_one_reader(r, total->value))
            continue;
        for (int i = 0; i < 2; i++) {
            ValueId earlier = sum->args[i];
            ValueId last = sum->args[1 - i];
            CarryId part = carry_read(program, last, IR_LAST, inner);
            if (carry_read(program, earlier, IR_PREV, outer) != c || part == NONE ||
                !has_one_reader(r, last) || !only_accumulates(r, part) ||
                !value_broadcasts_to(sum, program_value(program, last)->rows,
                                     program_value(program, last)->cols))
                continue;
            program->values.at[earlier].region = loop_at(program, inner)->before;
            program->carries.at[part].init = earlier;
            total->value = last;
            break;
        }
    }
    compact(r);
}

// The inner loop's carry that starts from this one of the outer loop and becomes its next value; else NONE.
static CarryId handed_to(const Rewriter *r, CarryId c, LoopId inner) {
    const Program *program = r->program;
    const Carry *carry = &program->carries.at[c];
    CarryId partner = carry_read(program, carry->value, IR_LAST, inner);
    if (partner == NONE)
        return NONE;
    ValueId init = program->carries.at[partner].init;
    return carry_read(program, init, IR_PREV, carry->loop) == c && has_one_reader(r, init) ? partner : NONE;
}

// Whether a value of the outer loop's body keeps its meaning, and its cost, when the loops become one.
static bool survives(const Rewriter *r, ValueId v, LoopId outer, LoopId inner) {
    const Value *value = program_value(r->program, v);
    if (value->opcode == IR_PREV) {
        const Carry *carry = &r->program->carries.at[value->carry];
        if (carry->loop == outer)
            return r->program->carries.at[handed_to(r, value->carry, inner)].init == v;
        if (carry->loop == inner)
            return value->distance == 1;
    }
    if (value->region == loop_at(r->program, inner)->before)
        return !value->tile && !value_has(value, WRITES_MEMORY);
    return value->region != loop_at(r->program, inner)->after || value->opcode == IR_LAST;
}

static bool can_collapse(const Rewriter *r, LoopId outer, LoopId inner) {
    const Program *program = r->program;
    const Loop *around = loop_at(program, outer);
    const Loop *loop = loop_at(program, inner);
    if (program_value(program, loop->from)->region > around->before ||
        program_value(program, loop->to)->region > around->before)
        return false;
    int unpaired = 0; // of the inner loop's carries
    bool has_matrix = false;
    for (CarryId c = 0; c < program->carries.count; c++) {
        const Carry *carry = &program->carries.at[c];
        if (carry->loop == outer && handed_to(r, c, inner) == NONE)
            return false;
        unpaired += (carry->loop == inner) - (carry->loop == outer);
        has_matrix |= carry->loop == inner && is_matrix(program_value(program, carry->value));
    }
    if (unpaired || !has_matrix)
        return false;
    for (ValueId v = 0; v < program->values.count; v++)
        if (loop_contains(around, program_value(program, v)->region) && !survives(r, v, outer, inner))
            return false;
    return true;
}

static ValueId count_trips(Rewriter *r, const Loop *loop) {
    ValueId end = rewrite_apply(r, loop->place, FN_MAX, loop->to, loop->from);
    return rewrite_apply(r, loop->place, FN_SUB, end, loop->from);
}

// The product of two counts, or the largest i32 if that is less.
static ValueId saturating_product(Rewriter *r, Place place, ValueId a, ValueId b, ValueId positive_b) {
    ValueId largest = build_integer(&r->builder, place, INT32_MAX);
    ValueId most_a = rewrite_apply(r, place, FN_FLOOR_DIV, largest, positive_b);
    ValueId fits = rewrite_apply(r, place, FN_LESS_EQUAL, a, most_a);
    ValueId product = rewrite_apply(r, place, FN_MUL, a, b);
    return build_apply(&r->builder, place, FN_WHERE, (ValueId[]){fits, product, largest});
}

// Each index becomes its loop's start, plus the quotient or the remainder of the new loop's index.
static void compute_indices(Rewriter *r, LoopId outer, LoopId inner, ValueId inner_trips, const char *name) {
    Program *program = r->program;
    int count = program->values.count;
    r->builder.region = loop_at(program, outer)->first;
    r->builder.line = name;
    Value index = value_of(IR_INDEX, TYPE_I32, loop_at(program, inner)->place);
    index.loop = outer;
    index.named = true;
    ValueId trip = build_value(&r->builder, index);
    for (ValueId v = 0; v < count; v++) {
        Value old = value_copy(r, v);
        if (old.opcode != IR_INDEX || (old.loop != outer && old.loop != inner))
            continue;
        r->builder.line = old.name;
        ValueId offset =
            rewrite_apply(r, old.place, old.loop == outer ? FN_FLOOR_DIV : FN_MOD, trip, inner_trips);
        Value sum =
            value_copy(r, rewrite_apply(r, old.place, FN_ADD, loop_at(program, old.loop)->from, offset));
        sum.named = true;
        program->values.at[v] = sum;
    }
}

// Each of the inner loop's carries takes the place of the outer one that it was handed to.
static void merge_carries(Rewriter *r, LoopId outer, LoopId inner) {
    Program *program = r->program;
    for (CarryId c = 0; c < program->carries.count; c++) {
        if (program->carries.at[c].loop != outer)
            continue;
        CarryId partner = handed_to(r, c, inner);
        program->carries.at[partner].init = program->carries.at[c].init;
        VEC_EACH (value, &program->values)
            if (value->opcode == IR_LAST && value->carry == c)
                value->carry = partner;
    }
    VEC_EACH (carry, &program->carries)
        if (carry->loop == inner)
            carry->loop = outer;
}

static LoopId loop_after_removal(LoopId loop, LoopId removed) {
    return loop > removed ? loop - 1 : loop;
}

// The inner loop's region and the two around it become one.
static void remove_inner_loop(Rewriter *r, LoopId outer, LoopId inner) {
    Program *program = r->program;
    RegionId body = loop_at(program, outer)->first;
    VEC_EACH (value, &program->values) {
        if (value->region > body + 2)
            value->region -= 2;
        else if (value->region > body)
            value->region = body;
        if (value->opcode == IR_INDEX)
            value->loop = loop_after_removal(value->loop, inner);
    }
    VEC_EACH (carry, &program->carries)
        carry->loop = loop_after_removal(carry->loop, inner);

    const Program old = *program;
    memset(&program->loops, 0, sizeof program->loops);
    memset(&program->regions, 0, sizeof program->regions);
    build_start(&r->builder);
    for (RegionId region = 0; region + 1 < old.regions.count; region++) {
        LoopId next = old.regions.at[region].next;
        if (next != NONE && next != inner)
            build_loop_start(&r->builder, old.loops.at[next]);
        else if (next == NONE && region_loop(&old, region) != inner)
            build_loop_end(&r->builder);
    }
    program->pipelined = outer;
}

static void collapse(Rewriter *r, LoopId outer, LoopId inner) {
    Program *program = r->program;
    Loop *loop = &program->loops.at[outer];
    const char *name = arena_printf(r->builder.arena, "%s_%s", loop->index, loop_at(program, inner)->index);
    merge_carries(r, outer, inner);
    r->builder.region = loop->before;
    r->builder.line = name;
    ValueId outer_trips = count_trips(r, loop);
    ValueId inner_trips = count_trips(r, loop_at(program, inner));
    ValueId divisor =
        rewrite_apply(r, loop->place, FN_MAX, inner_trips, build_integer(&r->builder, loop->place, 1));
    ValueId trips = saturating_product(r, loop->place, outer_trips, inner_trips, divisor);
    ValueId zero = build_integer(&r->builder, loop->place, 0);
    compute_indices(r, outer, inner, divisor, name);
    loop->index = name;
    loop->from = zero;
    loop->to = trips;
    loop->place = loop_at(program, inner)->place;
    remove_inner_loop(r, outer, inner);
    compact(r);
}

void collapse_nests(Rewriter *r) {
    for (;;) {
        LoopId inner = r->program->pipelined;
        LoopId outer = loop_parent(r->program, inner);
        if (outer == NONE || loop_at(r->program, outer)->last != loop_at(r->program, outer)->first + 2)
            return;
        continue_sums(r, outer, inner);
        if (!can_collapse(r, outer, inner))
            return;
        collapse(r, outer, inner);
    }
}
