// Decides whether a loop's trips may be made in separate runs, and how their results are joined.
#include "ir/alias.h"
#include "opt/runs.h"

typedef struct Splitter {
    Arena *arena;
    Diag *diag;
    const Program *program;
    LoopId loop;
    const bool *recurs; // of each value: it depends on an earlier trip of the loop
    Join *joins;
} Splitter;

// The first outermost loop with a `merge`, or else the one that holds the pipelined loop.
LoopId loop_to_split(const Program *program) {
    VEC_EACH (merge, &program->merges) {
        LoopId loop = program->carries.at[merge->carry].loop;
        if (loop_parent(program, loop) == NONE)
            return loop;
    }
    return spine_loop(program, 0);
}

// Whether the value is `prev` of the carry, combined by the function with what depends on no earlier trip.
static bool accumulates(const Splitter *s, ValueId v, CarryId carry, Function function) {
    const Program *program = s->program;
    const Value *value = program_value(program, v);
    if (value->opcode == IR_PREV)
        return value->carry == carry && value->distance == 1;
    if (value->opcode == IR_LAST) {
        const Carry *inner = &program->carries.at[value->carry];
        return accumulates(s, inner->init, carry, function) &&
               accumulates(s, inner->value, value->carry, function);
    }
    if (value->opcode == IR_MMA)
        return function == FN_ADD && value->args[ARG_ADDEND] != NONE && !s->recurs[value->args[ARG_A]] &&
               !s->recurs[value->args[ARG_B]] && accumulates(s, value->args[ARG_ADDEND], carry, function);
    bool subtracts = function == FN_ADD && value_applies(value, FN_SUB);
    if (!subtracts && !value_applies(value, function))
        return false;
    int chain = s->recurs[value->args[0]] || subtracts ? 0 : 1;
    return !s->recurs[value->args[1 - chain]] && accumulates(s, value->args[chain], carry, function);
}

static bool need_join(const Splitter *s, CarryId c);

// A line of `merge` may read other carried names.
static bool need_sides(const Splitter *s, ValueId merge, bool *seen) {
    const Value *value = program_value(s->program, merge);
    if (seen[merge] || value->region != loop_at(s->program, s->loop)->after)
        return true;
    seen[merge] = true;
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(s->program, value, operands); i-- > 0;)
        if (!need_sides(s, operands[i], seen))
            return false;
    return (value->opcode != IR_LEFT && value->opcode != IR_RIGHT) || need_join(s, value->carry);
}

static bool need_join(const Splitter *s, CarryId c) {
    static const Function FUNCTIONS[] = {FN_ADD, FN_MIN, FN_MAX};
    const Carry *carry = &s->program->carries.at[c];
    Join *join = &s->joins[c];
    if (join->needed)
        return true;
    *join = (Join){.needed = true, .merge = NONE};
    VEC_EACH (merge, &s->program->merges)
        join->merge = merge->carry == c ? merge->value : join->merge;
    if (join->merge != NONE)
        return need_sides(s, join->merge, NEW(s->arena, bool, s->program->values.count));
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        join->function = FUNCTIONS[i];
        if (accumulates(s, carry->value, c, join->function))
            return true;
    }
    return diag_at(s->diag, program_value(s->program, carry->value)->place,
                   "the loop cannot be split: '%s' is no plain sum, maximum or minimum, so the loop's "
                   "'merge' must say how to "
                   "join left(%s) and right(%s)",
                   carry->name, carry->name, carry->name);
}

static bool check_value(const Splitter *s, ValueId v) {
    const Program *program = s->program;
    const Value *value = program_value(program, v);
    const Loop *loop = loop_at(program, s->loop);
    const char *fault = NULL;
    if (value->opcode == IR_PREV && program->carries.at[value->carry].loop == s->loop && value->distance > 1)
        fault = "reads more than one trip back";
    if (value_has(value, WRITES_MEMORY) && value->region < loop->after) {
        if (accessed_tensor(program, value)->read && !loop->strips)
            fault = "writes a tensor that another run may be loading";
        else if (s->recurs[v])
            fault = "writes what depends on earlier trips";
        else if (value->opcode == IR_STORE && value->region >= loop->first &&
                 !access_steps_with(program, value, s->loop))
            fault = "may store to one place in several trips";
    }
    return !fault || diag_at(s->diag, value->place, "the loop cannot be split: '%s' %s", value->name, fault);
}

const Join *find_joins(Arena *arena, Diag *diag, const Program *program, LoopId loop) {
    if (loop_at(program, loop)->once) {
        diag_at(diag, program->place, "%s has no loop to split", program->name);
        return NULL;
    }
    Splitter s = {arena,
                  diag,
                  program,
                  loop,
                  find_recurring(arena, program, loop),
                  NEW(arena, Join, program->carries.count)};
    const int *uses = count_value_uses(arena, program);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        bool is_result = value->opcode == IR_LAST && program->carries.at[value->carry].loop == loop;
        if (uses[v] && (!check_value(&s, v) || (is_result && !need_join(&s, value->carry))))
            return NULL;
    }
    return s.joins;
}
