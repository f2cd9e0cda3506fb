// Decides what the runs of a split loop share out. Runs that meet all have the joined values. So they also
// split any other loop that can be split, and each stores its own columns of a wide result. A run that joins
// alone may take those slices in turn.
#include "base/integer.h"
#include "base/tunables.h"
#include "opt/runs.h"

const char *const JOINER_NAMES[] = {"last", "all", "cluster", "stream", NULL};

// A run has the same strips in every loop that is shared.
static bool updates_own_strips(const Program *program, const Sharing *sharing, const Value *store) {
    for (LoopId loop = 0; loop < program->loops.count; loop++)
        if (!loop_at(program, loop)->strips || !sharing->shared[loop])
            return false;
    return region_loop(program, store->region) != NONE;
}

// Nothing orders one run's loads before another's stores, unless the last run alone goes on to store.
static bool check_updates_by_runs(Diag *diag, const Program *program, Joiner joiner, const Sharing *sharing) {
    VEC_EACH (store, &program->values) {
        if (!value_has(store, WRITES_MEMORY) || !accessed_tensor(program, store)->read ||
            updates_own_strips(program, sharing, store))
            continue;
        const char *name = accessed_tensor(program, store)->name;
        if (joiner_meets(joiner))
            return diag_at(diag, store->place,
                           "with --join=%s one run may store '%s' while another loads it; --join=last can "
                           "update it in place",
                           JOINER_NAMES[joiner], name);
        if (store->region < loop_at(program, sharing->last)->after || !sharing->joined[sharing->last])
            return diag_at(diag, store->place,
                           "the loop cannot be split: one run may store '%s' while another loads it", name);
    }
    return true;
}

static bool joins_any(const Program *program, const Join *joins) {
    for (CarryId c = 0; c < program->carries.count; c++)
        if (joins[c].needed)
            return true;
    return false;
}

static void share_loop(const Program *program, LoopId loop, const Join *joins, Sharing *sharing) {
    sharing->shared[loop] = true;
    sharing->joined[loop] = joins_any(program, joins);
    sharing->last = (LoopId)max_of(sharing->last, loop);
    for (CarryId c = 0; c < program->carries.count; c++)
        if (joins[c].needed)
            sharing->joins[c] = joins[c];
}

// Every run would else repeat an earlier loop, which costs less than a join only if the loop is short.
static bool is_worth_sharing(const Program *program, LoopId loop, LoopId split) {
    enum { SHORT_FRACTION = 8 };
    double least = loop_work(program, loop_at(program, program->pipelined)) / SHORT_FRACTION;
    return loop > split || (loop < split && loop_work(program, loop_at(program, loop)) >= least);
}

static void share_other_loops(Arena *arena, const Program *program, LoopId split, Sharing *sharing) {
    int rounds = sharing->joined[split];
    for (LoopId loop = 0; loop < program->loops.count; loop++) {
        if (loop_parent(program, loop) != NONE || !is_worth_sharing(program, loop, split))
            continue;
        const Join *joins = find_joins(arena, &(Diag){.arena = arena}, program, loop);
        if (!joins || rounds + joins_any(program, joins) > MAX_JOINING_LOOPS)
            continue;
        share_loop(program, loop, joins, sharing);
        rounds += sharing->joined[loop];
    }
}

typedef struct Slicer {
    const Program *program;
    const Sharing *sharing;
    int cols;     // of the widest carries
    bool *sliced; // of each value: it depends on one of those
    bool *known;  // of each value: it can be sliced
} Slicer;

// The columns of a carry that the last shared loop joins; 0 for any other.
static int joined_cols(const Slicer *s, CarryId c) {
    const Carry *carry = &s->program->carries.at[c];
    bool is_joined = carry->loop == s->sharing->last && s->sharing->joins[c].needed;
    return is_joined ? program_value(s->program, carry->value)->cols : 0;
}

static bool reads_wide_carry(const Slicer *s, const Value *value) {
    return value_has(value, READS_CARRY) && value->opcode != IR_PREV &&
           joined_cols(s, value->carry) == s->cols;
}

// Whether each of its columns needs only that column of its operands.
static bool can_slice(const Slicer *s, ValueId v) {
    const Value *value = program_value(s->program, v);
    if (s->known[v] || reads_wide_carry(s, value))
        return true;
    if (value->cols == 1)
        return !s->sliced[v];
    bool can =
        value->access ? !value->access->gathers : value->opcode == IR_APPLY || value->opcode == IR_COLS;
    for (int i = 0; can && i < MAX_ARGS && value->args[i] != NONE; i++)
        can = can_slice(s, value->args[i]);
    return s->known[v] = can;
}

static void mark_sliced(const Slicer *s) {
    for (ValueId v = 0; v < s->program->values.count; v++) {
        const Value *value = program_value(s->program, v);
        ValueId operands[MAX_OPERANDS];
        s->sliced[v] = reads_wide_carry(s, value);
        for (int i = value_operands(s->program, value, operands); i-- > 0;)
            s->sliced[v] |= s->sliced[operands[i]];
    }
}

static bool can_slice_all(const Slicer *s) {
    const Program *program = s->program;
    for (ValueId v = 0; v < program->values.count; v++)
        if (s->sliced[v] && !can_slice(s, v))
            return false;
    for (CarryId c = 0; c < program->carries.count; c++) {
        ValueId merge = joined_cols(s, c) ? s->sharing->joins[c].merge : NONE;
        bool is_wide = joined_cols(s, c) == s->cols;
        if (is_wide && !can_slice(s, program->carries.at[c].init))
            return false;
        if (merge != NONE && (is_wide ? !can_slice(s, merge) : s->sliced[merge]))
            return false;
    }
    return true;
}

// A slice is whole blocks of a fragment's columns.
static int count_slices(int cols, int runs) {
    int slices = runs;
    while (slices > 1 && cols % (slices * FOLD_COLS))
        slices--;
    return slices;
}

// Later passes would load what earlier ones have stored, or store over it.
static bool accesses_keep_apart(const Program *program) {
    VEC_EACH (store, &program->values) {
        if (!store->access || !value_has(store, WRITES_MEMORY))
            continue;
        VEC_EACH (other, &program->values)
            if (other != store && other->access && other->access->tensor == store->access->tensor)
                return false;
    }
    return true;
}

// A thread holds a row of each tall tile, in a register for each column.
static int joined_registers(const Slicer *s) {
    enum { SHORT_ROWS = 4 * WARP_ROWS };
    int regs = 0;
    for (CarryId c = 0; c < s->program->carries.count; c++)
        if (program_value(s->program, s->program->carries.at[c].value)->rows > SHORT_ROWS)
            regs += joined_cols(s, c) == s->cols ? s->cols : 0;
    return regs;
}

// A slice is whole steps of an MMA's columns.
static int count_passes(const Slicer *s, Splitting splitting) {
    enum { STEP_COLS = 16 };
    bool is_bunched = splitting.joiner == JOINER_LAST && splitting.runs >= LEAST_BUNCHED_RUNS;
    if (!splitting.has_tensor_memory || joined_registers(s) <= MOST_COPIED_REGS || is_bunched ||
        !accesses_keep_apart(s->program))
        return 1;
    int passes = (int)min_of(ceil_div(joined_registers(s), MOST_JOINED_REGS), MAX_JOINING_LOOPS);
    while (passes > 1 && s->cols % (passes * STEP_COLS))
        passes--;
    return passes;
}

static void slice_columns(Arena *arena, const Program *program, Splitting splitting, Sharing *sharing) {
    Slicer s = {.program = program,
                .sharing = sharing,
                .sliced = NEW(arena, bool, program->values.count),
                .known = NEW(arena, bool, program->values.count)};
    for (CarryId c = 0; c < program->carries.count; c++)
        s.cols = (int)max_of(s.cols, joined_cols(&s, c));
    bool ends_program = program->regions.at[loop_at(program, sharing->last)->after].next == NONE;
    if (!ends_program || !s.cols)
        return;
    bool meets = joiner_meets(splitting.joiner);
    int slices = meets ? count_slices(s.cols, splitting.runs) : count_passes(&s, splitting);
    if (slices == 1)
        return;
    mark_sliced(&s);
    if (!can_slice_all(&s))
        return;
    sharing->slices = slices;
    sharing->in_passes = !meets;
    sharing->slice_cols = s.cols / sharing->slices;
    sharing->sliced = s.sliced;
}

bool share_out(Arena *arena, Diag *diag, const Program *program, Splitting splitting, Sharing *sharing) {
    Joiner joiner = splitting.joiner;
    *sharing = (Sharing){.joins = NEW(arena, Join, program->carries.count),
                         .slices = 1,
                         .sliced = NEW(arena, bool, program->values.count)};
    LoopId first = loop_to_split(program);
    const Join *joins = find_joins(arena, diag, program, first);
    if (!joins || (joiner == JOINER_STREAM && !check_streamed_bounds(arena, diag, program, first)))
        return false;
    share_loop(program, first, joins, sharing);
    if (joiner_meets(joiner))
        share_other_loops(arena, program, first, sharing);
    slice_columns(arena, program, splitting, sharing);
    return check_updates_by_runs(diag, program, joiner, sharing);
}
