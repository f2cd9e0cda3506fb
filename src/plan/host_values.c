// What the host can compute of a work tile: its trips, and whether any of its stores writes anything. It
// takes only integer arithmetic, whose results are exactly the kernel's.
#include "base/integer.h"
#include "plan/work.h"

// The operands, and for what a loop decides, that loop's bounds.
static int sources_of(const Program *program, const Value *value, ValueId *sources) {
    int count = value_operands(program, value, sources);
    const Carry *carry = value_has(value, READS_CARRY) ? &program->carries.at[value->carry] : NULL;
    if (carry) {
        sources[count++] = carry->value;
        sources[count++] = carry->init;
    }
    if (carry || value->opcode == IR_INDEX) {
        sources[count++] = program->loops.at[carry ? carry->loop : value->loop].from;
        sources[count++] = program->loops.at[carry ? carry->loop : value->loop].to;
    }
    return count;
}

// Marks the `pending` values, and all that they depend on.
static void mark_sources(Arena *arena, const Program *program, Ints pending, bool *marked) {
    while (pending.count) {
        ValueId v = pending.at[--pending.count];
        ValueId sources[MAX_OPERANDS];
        if (marked[v])
            continue;
        marked[v] = true;
        for (int i = sources_of(program, &program->values.at[v], sources); i-- > 0;)
            VEC_PUSH(arena, &pending, sources[i]);
    }
}

static void mark_bounds(Arena *arena, const Program *program, const Loop *loop, bool *marked) {
    Ints bounds = {0};
    VEC_PUSH(arena, &bounds, loop->from);
    VEC_PUSH(arena, &bounds, loop->to);
    mark_sources(arena, program, bounds, marked);
}

// Trips are `to` - `from`, so grid indices that enter both as the same multiple cancel, as in a split of K.
// slopes[v] is how much a value grows with grid[index], or CURVED if that is not a constant.
static const int64_t CURVED = INT64_MAX;

static int64_t slope_of(const Program *program, const Value *value, const int64_t *slopes, int index) {
    if (value->opcode == IR_GRID || value_has(value, READS_CARRY))
        return value_has(value, READS_CARRY) ? CURVED : value->position == index;
    if (value->opcode == IR_ARRIVE) // every work tile has as many runs that go on
        return slopes[value->args[1]] ? CURVED : 0;
    ValueId sources[MAX_OPERANDS];
    int count = sources_of(program, value, sources);
    bool flat = true;
    bool straight = value->opcode == IR_APPLY && value->type == TYPE_I32 && count == 2;
    for (int i = 0; i < count; i++) {
        flat &= slopes[sources[i]] == 0;
        straight &= slopes[sources[i]] != CURVED;
    }
    if (flat || !straight)
        return flat ? 0 : CURVED;
    int64_t a = slopes[sources[0]];
    int64_t b = slopes[sources[1]];
    const Value *factor = &program->values.at[sources[a ? 1 : 0]];
    if (value->function == FN_MUL && factor->opcode == IR_CONSTANT)
        return (int32_t)((a + b) * factor->constant.i);
    if (value->function == FN_ADD)
        return (int32_t)(a + b);
    return value->function == FN_SUB ? (int32_t)(a - b) : CURVED;
}

int first_varying_index(Arena *arena, const Program *program) {
    int64_t *slopes = NEW(arena, int64_t, program->values.count);
    for (int index = 0; index < program->grid.count; index++) {
        for (int v = 0; v < program->values.count; v++)
            slopes[v] = slope_of(program, &program->values.at[v], slopes, index);
        VEC_EACH (loop, &program->loops)
            if (slopes[loop->from] == CURVED || slopes[loop->from] != slopes[loop->to])
                return index;
    }
    return program->grid.count;
}

bool trips_vary(Arena *arena, const Program *program) {
    return first_varying_index(arena, program) < program->grid.count;
}

// The ways in which a value may change as an index grows.
enum { RISES = 1, FALLS = 2, WANDERS = RISES | FALLS };

static int reversed(int trend) {
    return (trend & RISES ? FALLS : 0) | (trend & FALLS ? RISES : 0);
}

// A factor or a divisor is taken to be positive unless it is a negative constant. A wrong guess only costs
// time.
static int trend_of(const Program *program, const Value *value, const int *trends, int index) {
    if (value->opcode == IR_GRID || value_has(value, READS_CARRY))
        return value_has(value, READS_CARRY) ? WANDERS : RISES * (value->position == index);
    ValueId sources[MAX_OPERANDS];
    int any = 0;
    for (int i = sources_of(program, value, sources); i-- > 0;)
        any |= trends[sources[i]];
    if (!any || value->opcode != IR_APPLY)
        return any ? WANDERS : 0;
    const Value *last = program_value(program, sources[function_arity(value->function) - 1]);
    switch (value->function) {
    case FN_ADD:
    case FN_MIN:
    case FN_MAX:
        return any;
    case FN_SUB:
        return trends[sources[0]] | reversed(trends[sources[1]]);
    case FN_MUL:
        return last->opcode == IR_CONSTANT && last->constant.i < 0 ? reversed(any) : any;
    case FN_FLOOR_DIV:
    case FN_CDIV:
        return trends[sources[1]] ? WANDERS : any;
    case FN_WHERE: // its condition tells whether there are any trips, and not how many
        return trends[sources[1]] | trends[sources[2]];
    default:
        return WANDERS;
    }
}

// Where both bounds rise, as under a sliding window, the trips rise until the window is full.
int find_lengthening(Arena *arena, const Program *program, bool *rising) {
    const Loop *loop = loop_at(program, program->pipelined);
    int *trends = NEW(arena, int, program->values.count);
    for (int index = program->grid.count; index-- > 0;) {
        for (ValueId v = 0; v < program->values.count; v++)
            trends[v] = trend_of(program, program_value(program, v), trends, index);
        int trend = trends[loop->to] ? trends[loop->to] : reversed(trends[loop->from]);
        *rising = trend == RISES;
        if (trend == RISES || trend == FALLS)
            return index;
    }
    return NONE;
}

bool is_loaded_in_loop(const Program *program, TensorId tensor) {
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_LOAD && value->tile && value->region == pipelined_body(program) &&
            value->access->tensor == tensor)
            return true;
    return false;
}

// Inside how many loops the host can compute each value, if it has the `tables`; NULL stands for all.
static int *find_levels(Arena *arena, const Program *program, const bool *tables) {
    int *levels = NEW(arena, int, program->values.count);
    ValueId sources[MAX_OPERANDS];
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = &program->values.at[v];
        bool known = !value->tile && value->type == TYPE_I32 && !value_has(value, READS_CARRY) &&
                     !(value->opcode == IR_APPLY && value->function == FN_MIX);
        if (value->access)
            known &= value->opcode == IR_LOAD &&
                     program->tensors.at[value->access->tensor].type == TYPE_I32 &&
                     (!tables || tables[value->access->tensor]);
        if (value->opcode == IR_INDEX) {
            known &= loop_contains(loop_at(program, value->loop), pipelined_body(program));
            levels[v] = region_level(program, loop_at(program, value->loop)->first);
        }
        for (int i = known ? sources_of(program, value, sources) : 0; i-- > 0;) {
            known &= levels[sources[i]] != UNKNOWN_ON_HOST;
            levels[v] = (int)max_of(levels[v], levels[sources[i]]);
        }
        levels[v] = known ? levels[v] : UNKNOWN_ON_HOST;
    }
    return levels;
}

static void add_effect(Arena *arena, const Program *program, const Value *store, Work *work, Ints *wanted) {
    const Access *access = store->access;
    const Tensor *tensor = &program->tensors.at[access->tensor];
    // A store in a loop beside the spine is taken to run.
    Effect effect = {.level = spine_level(program, store->region)};
    for (int d = 0; d < tensor->rank; d++) {
        StoreSpan span = {access->index[d], tensor->shape[d], access->end[d], 1};
        span.extent = access_extent(program, store, d);
        if (work->levels[span.index] != 0 || work->levels[span.size] != 0)
            continue;
        VEC_PUSH(arena, wanted, span.index);
        VEC_PUSH(arena, wanted, span.size);
        if (span.end != NONE && work->levels[span.end] == 0)
            VEC_PUSH(arena, wanted, span.end);
        else
            span.end = NONE;
        VEC_PUSH(arena, &effect.spans, span);
    }
    VEC_PUSH(arena, &work->effects, effect);
}

// A store's position may use only the tables that trips depend on, so that a plan outlasts changes to others.
void find_host_values(Arena *arena, const Program *program, Work *work) {
    const int *levels = find_levels(arena, program, NULL);
    bool *needed = NEW(arena, bool, program->values.count);
    for (int level = 0; level < spine_depth(program); level++) {
        const Loop *loop = loop_at(program, spine_loop(program, level));
        work->counted[level] = levels[loop->from] != UNKNOWN_ON_HOST && levels[loop->to] != UNKNOWN_ON_HOST;
        if (work->counted[level])
            mark_bounds(arena, program, loop, needed);
    }
    for (ValueId v = 0; v < program->values.count; v++)
        if (needed[v] && program->values.at[v].access)
            work->tables[program->values.at[v].access->tensor] = true;

    work->levels = find_levels(arena, program, work->tables);
    Ints wanted = {0};
    VEC_EACH (value, &program->values)
        if (value_has(value, WRITES_MEMORY))
            add_effect(arena, program, value, work, &wanted);
    mark_sources(arena, program, wanted, needed);
    for (int v = 0; v < program->values.count; v++)
        work->levels[v] = needed[v] ? work->levels[v] : UNKNOWN_ON_HOST;
}
