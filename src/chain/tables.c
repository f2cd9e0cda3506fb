// Writes a chain's script: the integer expressions and the accesses of its steps, as the planner reads them.
#include "base/hash.h"
#include "base/integer.h"
#include "chain/chain.h"

typedef struct Writer {
    Arena *arena;
    Chain *chain;
    VEC(Term) terms;
    Ints foreseen; // each term: no tensor's values enter into it
    VEC(Touch) touches;
    Ints demands;
    int zero;
    int *own; // the term of each of the chain's values

    const Program *program; // of the step that is being written, or the chain's own
    int *known;             // the term of each of its values, or NONE
    int grid;               // its first index
} Writer;

static int add_term(Writer *w, TermKind kind, int a, int b, int c) {
    const int *known = w->foreseen.at;
    bool foreseen = kind < TERM_UNKNOWN || (kind > TERM_UNKNOWN && known[a] && known[b] && known[c]);
    VEC_PUSH(w->arena, &w->foreseen, foreseen);
    return VEC_PUSH(w->arena, &w->terms, (Term){kind, a, b, c});
}

static int binary(Writer *w, TermKind kind, int a, int b) {
    return add_term(w, kind, a, b, 0);
}

static int negation(Writer *w, int a) {
    return binary(w, TERM_EQUAL, a, w->zero);
}

static int applied(Writer *w, Function function, int a, int b, int c) {
    static const TermKind KINDS[FN_COUNT] = {[FN_ADD] = TERM_ADD,
                                             [FN_SUB] = TERM_SUB,
                                             [FN_MUL] = TERM_MUL,
                                             [FN_FLOOR_DIV] = TERM_DIV,
                                             [FN_MOD] = TERM_MOD,
                                             [FN_CDIV] = TERM_CDIV,
                                             [FN_MIN] = TERM_MIN,
                                             [FN_MAX] = TERM_MAX,
                                             [FN_LESS] = TERM_LESS,
                                             [FN_EQUAL] = TERM_EQUAL,
                                             [FN_WHERE] = TERM_WHERE,
                                             [FN_SHIFT_LEFT] = TERM_SHIFT_LEFT,
                                             [FN_SHIFT_RIGHT] = TERM_SHIFT_RIGHT,
                                             [FN_BIT_AND] = TERM_AND,
                                             [FN_BIT_OR] = TERM_OR,
                                             [FN_BIT_XOR] = TERM_XOR};
    switch (function) {
    case FN_NEGATE:
        return binary(w, TERM_SUB, w->zero, a);
    case FN_ABS:
        return binary(w, TERM_MAX, a, binary(w, TERM_SUB, w->zero, a));
    case FN_NOT:
        return negation(w, a);
    case FN_NOT_EQUAL:
        return negation(w, binary(w, TERM_EQUAL, a, b));
    case FN_GREATER:
        return binary(w, TERM_LESS, b, a);
    case FN_LESS_EQUAL:
        return negation(w, binary(w, TERM_LESS, b, a));
    case FN_GREATER_EQUAL:
        return negation(w, binary(w, TERM_LESS, a, b));
    case FN_AND:
    case FN_OR: {
        int first = negation(w, a);
        int second = negation(w, b);
        return negation(w, binary(w, function == FN_AND ? TERM_MAX : TERM_MIN, first, second));
    }
    default:
        return KINDS[function] ? add_term(w, KINDS[function], a, b, c) : binary(w, TERM_UNKNOWN, 0, 0);
    }
}

static int term_of(Writer *w, ValueId v);

static int translate(Writer *w, const Value *value) {
    int operands[MAX_ARGS] = {0};
    if (value->type != TYPE_I32)
        return binary(w, TERM_UNKNOWN, 0, 0);
    switch (value->opcode) {
    case IR_CONSTANT:
        return binary(w, TERM_CONSTANT, value->constant.i, 0);
    case IR_SIZE:
        return value->position;
    case IR_GRID:
        return w->grid + 2 * value->position;
    case IR_ROWS:
    case IR_COLS:
        return binary(w, TERM_RANGE, w->zero, binary(w, TERM_CONSTANT, value->rows * value->cols, 0));
    case IR_INDEX:
        operands[0] = term_of(w, loop_at(w->program, value->loop)->from);
        operands[1] = term_of(w, loop_at(w->program, value->loop)->to);
        return binary(w, TERM_RANGE, operands[0], operands[1]);
    case IR_TRANSPOSE:
        return term_of(w, value->args[0]);
    case IR_APPLY:
        for (int i = 0; i < MAX_ARGS && value->args[i] != NONE; i++)
            operands[i] = term_of(w, value->args[i]);
        return applied(w, value->function, operands[0], operands[1], operands[2]);
    default:
        return binary(w, TERM_UNKNOWN, 0, 0);
    }
}

// Of a tile, its span covers every element.
static int term_of(Writer *w, ValueId v) {
    if (w->known[v] == NONE)
        w->known[v] = translate(w, program_value(w->program, v));
    return w->known[v];
}

// A step's first values are the chain's own.
static void begin_program(Writer *w, const Program *program) {
    w->program = program;
    w->known = NEW(w->arena, int, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++)
        w->known[v] = w->own && v < w->chain->inner.values.count ? w->own[v] : NONE;
}

static void demand(Writer *w, int test, Complaint complaint) {
    VEC_PUSH(w->arena, &w->demands, test);
    VEC_PUSH(w->arena, &w->chain->complaints, complaint);
}

static void demand_shape(Writer *w, const ChainStep *step, TensorId t) {
    const Binding *binding = &step->bindings.at[t];
    const Tensor *given = &w->chain->inner.tensors.at[binding->tensor];
    const Tensor *own = &w->program->tensors.at[t];
    for (int d = 0; d < own->rank; d++) {
        int extent = w->own[given->shape[d]];
        const char *before = arena_printf(w->arena, "dimension %d of '%s' is", d, given->name);
        int other = term_of(w, d < own->leading ? binding->values.at[d] : own->shape[d]);
        if (d < own->leading) {
            int inside = applied(w, FN_AND, binary(w, TERM_LESS, other, extent),
                                 applied(w, FN_GREATER_EQUAL, other, w->zero, 0), 0);
            demand(w, inside, (Complaint){binding->place, before, "so it has no index", {extent, other}});
        } else if (other != extent) {
            const char *between =
                arena_printf(w->arena, "but as '%s' of %s it must be", own->name, step->name);
            demand(w, binary(w, TERM_EQUAL, other, extent),
                   (Complaint){binding->place, before, between, {extent, other}});
        }
    }
}

// As in a launch of its own, a tensor that the kernel writes overlaps no other.
static void demand_apart(Writer *w, const ChainStep *step, TensorId t, TensorId u) {
    const Binding *a = &step->bindings.at[t];
    const Binding *b = &step->bindings.at[u];
    if (a->tensor != b->tensor || !(w->program->tensors.at[t].written || w->program->tensors.at[u].written))
        return;
    int differ = w->zero;
    for (int d = 0; d < a->values.count && d < b->values.count; d++)
        differ = applied(w, FN_OR, differ,
                         applied(w, FN_NOT_EQUAL, w->own[a->values.at[d]], w->own[b->values.at[d]], 0), 0);
    const char *cause = arena_printf(w->arena,
                                     "'%s' and '%s' of %s are the same memory, and one is written; to update "
                                     "a tensor, load and store it under one name",
                                     a->name, b->name, step->name);
    demand(w, differ, (Complaint){b->place, cause, NULL, {0, 0}});
}

static Touch touch_of(Writer *w, const ChainStep *step, const Value *value, TouchKind kind) {
    const Access *access = value->access;
    Touch touch = {.tensor = step->bindings.at[access->tensor].tensor, .kind = kind};
    const Tensor *tensor = &w->chain->inner.tensors.at[touch.tensor];
    for (int d = 0; d < tensor->rank; d++) {
        touch.first[d] = term_of(w, access->index[d]);
        touch.extent[d] = access_extent(w->program, value, d);
        touch.end[d] = w->own[tensor->shape[d]];
        if (access->end[d] != NONE)
            touch.end[d] = binary(w, TERM_MIN, touch.end[d], term_of(w, access->end[d]));
    }
    return touch;
}

static bool is_written(const Writer *w, const ChainStep *step, const Value *access) {
    return w->chain->inner.tensors.at[step->bindings.at[access->access->tensor].tensor].written;
}

// What is worth fetching ahead: the largest tiles whose places are known, of tensors that are never written.
static void add_aheads(Writer *w, const ChainStep *step, const int *uses) {
    bool *taken = NEW(w->arena, bool, w->program->values.count);
    for (int count = 0; count < RECORD_AHEADS;) {
        const Value *best = NULL;
        for (ValueId v = 0; v < w->program->values.count; v++) {
            const Value *value = program_value(w->program, v);
            if (value->access && value->tile && uses[v] && !taken[v] && !is_written(w, step, value) &&
                step->bindings.at[value->access->tensor].tensor < w->chain->tensor_count &&
                (!best || value->rows * value->cols > best->rows * best->cols))
                best = value;
        }
        if (!best)
            return;
        taken[best - w->program->values.at] = true;
        Touch touch = touch_of(w, step, best, TOUCH_AHEAD);
        bool foreseen = true;
        for (int d = 0; d < accessed_tensor(w->program, best)->rank; d++)
            foreseen &= w->foreseen.at[touch.first[d]];
        if (foreseen)
            VEC_PUSH(w->arena, &w->touches, touch);
        count += foreseen;
    }
}

static void add_touches(Writer *w, const ChainStep *step) {
    const int *uses = count_value_uses(w->arena, w->program);
    for (ValueId v = 0; v < w->program->values.count; v++) {
        const Value *value = program_value(w->program, v);
        if (!value->access || !uses[v] || !is_written(w, step, value))
            continue;
        TouchKind kind = value->opcode == IR_LOAD    ? TOUCH_READS
                         : value->opcode == IR_STORE ? TOUCH_WRITES
                                                     : TOUCH_ADDS;
        Touch touch = touch_of(w, step, value, kind);
        VEC_PUSH(w->arena, &w->touches, touch);
    }
    add_aheads(w, step, uses);
}

// Into which the one trip of a kernel with no loop was cut, in all its loops.
static int count_strips(const Program *program) {
    int strips = 0;
    VEC_EACH (loop, &program->loops)
        strips += loop->strips ? program_value(program, loop->to)->constant.i : 0;
    return strips ? strips : 1;
}

static int count_trips(Writer *w, const ChainStep *step) {
    int trips = binary(w, TERM_CONSTANT, count_strips(step_program(step)), 0);
    for (LoopId loop = w->program->pipelined; loop != NONE; loop = loop_parent(w->program, loop)) {
        int from = term_of(w, loop_at(w->program, loop)->from);
        int to = term_of(w, loop_at(w->program, loop)->to);
        trips = binary(w, TERM_MUL, trips, binary(w, TERM_SUB, to, from));
    }
    return trips;
}

static ScriptStep write_kernel(Writer *w, const ChainStep *step) {
    begin_program(w, program_meaning(step_program(step)));
    const Program *program = w->program;
    ScriptStep written = {.index = NONE,
                          .terms = {w->terms.count},
                          .touches = {w->touches.count},
                          .demands = {w->demands.count}};
    for (TensorId t = 0; t < program->tensors.count; t++) {
        demand_shape(w, step, t);
        for (TensorId u = 0; u < t; u++)
            demand_apart(w, step, u, t);
    }
    VEC_EACH (index, &program->grid)
        term_of(w, index->extent);
    w->grid = written.grid[0] = w->terms.count;
    VEC_EACH (index, &program->grid) {
        binary(w, TERM_GIVEN, 0, 0);
        binary(w, TERM_MAX, term_of(w, index->extent), w->zero);
    }
    written.grid[1] = w->terms.count;
    add_touches(w, step);
    written.trips = count_trips(w, step);
    const Schedule *schedule = step->plan->schedule;
    written.trip_cycles = (unsigned)min_of(schedule->ii, MAX_NUMBER);
    written.tile_cycles = (unsigned)min_of(
        schedule->ii * schedule->stages + step->plan->kernel->target->load_latency, MAX_NUMBER);
    written.terms[1] = w->terms.count;
    written.touches[1] = w->touches.count;
    written.demands[1] = w->demands.count;
    return written;
}

static const ScriptTensor *write_tensors(const Writer *w) {
    const Program *inner = &w->chain->inner;
    ScriptTensor *tensors = NEW(w->arena, ScriptTensor, inner->tensors.count);
    for (TensorId t = 0; t < inner->tensors.count; t++) {
        tensors[t] =
            (ScriptTensor){.bits = type_bits(inner->tensors.at[t].type), .rank = inner->tensors.at[t].rank};
        for (int d = 0; d < tensors[t].rank; d++)
            tensors[t].shape[d] = w->own[inner->tensors.at[t].shape[d]];
    }
    return tensors;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = hash_byte(hash, ((const unsigned char *)bytes)[i]);
    return hash;
}

void chain_write_script(Arena *arena, Chain *chain) {
    Writer w = {.arena = arena, .chain = chain};
    chain->complaints.count = 0;
    for (int s = 0; s < chain->inner.sizes.count; s++)
        binary(&w, TERM_GIVEN, 0, 0);
    w.zero = binary(&w, TERM_CONSTANT, 0, 0);
    begin_program(&w, &chain->inner);
    for (ValueId v = 0; v < chain->inner.values.count; v++)
        term_of(&w, v);
    w.own = w.known;
    int own_terms = w.terms.count;

    ScriptStep *steps = NEW(arena, ScriptStep, chain->steps.count);
    for (int i = 0; i < chain->steps.count; i++) {
        const ChainStep *step = &chain->steps.at[i];
        steps[i] = step_is_loop(step)
                       ? (ScriptStep){.index = step->index, .to = w.own[step->to], .end = step->end}
                       : write_kernel(&w, step);
    }
    uint64_t hash = hash_bytes(hash_number(HASH_START, (uint64_t)chain->stop_after), w.terms.at,
                               sizeof(Term) * (size_t)w.terms.count);
    hash = hash_bytes(hash, w.touches.at, sizeof(Touch) * (size_t)w.touches.count);
    hash = hash_bytes(hash, steps, sizeof(ScriptStep) * (size_t)chain->steps.count);
    chain->touch_count = w.touches.count;
    chain->script = (Script){.terms = w.terms.at,
                             .touches = w.touches.at,
                             .demands = w.demands.at,
                             .tensors = write_tensors(&w),
                             .steps = steps,
                             .size_count = chain->size_count,
                             .own_terms = own_terms,
                             .term_count = w.terms.count,
                             .tensor_count = chain->inner.tensors.count,
                             .first_scratch = chain->tensor_count,
                             .step_count = chain->steps.count,
                             .most_passes = chain->stop_after,
                             .fingerprint = (unsigned)(hash >> 33)};
}
