// The rules over a table of ops and cycles. The paper's op[v, i, t] is starts_at(v, t - i * ii), which makes
// its Consistency hold by construction; a sum over its copies is a sum over the cycles of one phase.
#include "base/integer.h"
#include "graph/schedule.h"
#include "smt/time_index.h"

static Term started(const Timetable *table, int op, int64_t cycle) {
    if (cycle < 0 || cycle >= table->cycles - 1)
        return cycle < 0 ? table->encoding.formula.no : table->encoding.formula.yes;
    return table->started[op * table->cycles + cycle];
}

// It starts after `first` - 1, and by `last`.
static Term starts_within(Timetable *table, int op, int64_t first, int64_t last) {
    Formula *formula = &table->encoding.formula;
    return ALL(formula, started(table, op, last), formula_not(formula, started(table, op, first - 1)));
}

// Uniqueness: each op's row turns true once. Some op starts in cycle 0.
static void add_rows(Timetable *table) {
    Formula *formula = &table->encoding.formula;
    int count = table->encoding.problem->count;
    Term *first = NEW(formula->arena, Term, count);
    table->started = NEW(formula->arena, Term, count * table->cycles);
    for (int op = 0; op < count; op++) {
        for (int64_t t = 0; t < table->cycles - 1; t++) {
            Term now = table->started[op * table->cycles + t] = formula_flag(formula, "started");
            formula_assert(formula, ANY(formula, formula_not(formula, started(table, op, t - 1)), now));
        }
        first[op] = started(table, op, 0);
    }
    formula_assert(formula, formula_any(formula, first, count));
}

// guard => start[b] - start[a] >= cycles
static void require(Timetable *table, Term guard, int a, int b, int64_t cycles) {
    Formula *formula = &table->encoding.formula;
    for (int64_t t = 0; t < table->cycles && guard != formula->no; t++)
        formula_assert(formula,
                       ANY(formula, formula_not(formula, guard), formula_not(formula, started(table, b, t)),
                           started(table, a, t - cycles)));
}

// Dependence and Cross-Warp Spills.
static void add_dependence(Timetable *table) {
    Encoding *encoding = &table->encoding;
    const Problem *problem = encoding->problem;
    VEC_EACH (edge, &problem->graph->edges) {
        int near = problem_delay(problem, edge, false), far = problem_delay(problem, edge, true);
        require(table, encoding->formula.yes, edge->from, edge->to, near - edge->distance * encoding->ii);
        if (far > near)
            require(table, edge_crossing(encoding, edge), edge->from, edge->to,
                    far - edge->distance * encoding->ii);
    }
    VEC_EACH (lag, &problem->graph->lags)
        require(table, encoding->formula.yes, lag->from, lag->to, lag->delay - lag->distance * encoding->ii);
}

static void add_capacity(Timetable *table, int unit, int64_t phase) {
    Formula *formula = &table->encoding.formula;
    const Graph *graph = table->encoding.problem->graph;
    Sum load = {0};
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (use, &graph->ops.at[op].uses) {
            if (use->unit != unit || !use->cycles)
                continue;
            for (int64_t t = phase; t < table->cycles + use->at + use->cycles; t += table->encoding.ii)
                sum_add(formula, &load, starts_within(table, op, t - use->at - use->cycles + 1, t - use->at),
                        use->count);
        }
    formula_limit(formula, formula->yes, &load, graph->machine.units.at[unit].amount);
}

// live[v, t] for the cycles of one phase: v has started, and some reader has not finished with it.
static Terms live_copies(Timetable *table, int op, int64_t phase) {
    Formula *formula = &table->encoding.formula;
    Terms copies = {0};
    for (int64_t t = phase, ii = table->encoding.ii;; t += ii) {
        Term needed = formula->no;
        VEC_EACH (edge, &table->encoding.problem->graph->edges)
            if (edge->from == op && edge->data)
                needed =
                    ANY(formula, needed,
                        formula_not(formula, started(table, edge->to, t - edge->distance * ii - edge->hold)));
        if (needed == formula->no)
            return copies;
        VEC_PUSH(formula->arena, &copies, ALL(formula, started(table, op, t), needed));
    }
}

// Memory Capacity and Register Limit. `registers` is NULL where the machine has no limit.
static void add_liveness(Timetable *table, const Pool *registers, const Quotas *quotas, int64_t phase) {
    Encoding *encoding = &table->encoding;
    Formula *formula = &encoding->formula;
    const Graph *graph = encoding->problem->graph;
    int groups = registers ? graph->machine.groups : 0;
    Sum *memories = NEW(formula->arena, Sum, graph->machine.memories.count), held[MAX_GROUPS];
    for (int group = 0; group < groups; group++)
        held[group] = resident_load(encoding, &encoding->on[group], groups);
    for (int op = 0; op < graph->ops.count; op++) {
        const Op *result = &graph->ops.at[op];
        Terms copies = result->regs || result->memory.count ? live_copies(table, op, phase) : (Terms){0};
        VEC_EACH (live, &copies) {
            VEC_EACH (share, &result->memory)
                sum_add(formula, &memories[share->resource], *live, share->amount);
            for (int group = 0; group < groups && result->regs; group++)
                sum_add(formula, &held[group],
                        ALL(formula, *live, class_on(encoding, encoding->problem->classes.of[op], group)),
                        result->regs);
        }
    }
    for (int i = 0; i < graph->machine.memories.count; i++)
        formula_limit(formula, formula->yes, &memories[i], graph->machine.memories.at[i].amount);
    for (int group = 0; group < groups; group++) {
        formula_limit(formula, formula->yes, &held[group], registers->capacity);
        limit_to_quota(encoding, quotas, group, formula->yes, &held[group]);
    }
}

// Some trip of the op is in its first `cycles` at this phase.
static Term is_in_first(Timetable *table, int op, int cycles, int64_t phase) {
    Formula *formula = &table->encoding.formula;
    Terms trips = {0};
    for (int64_t t = phase; cycles && t < table->cycles + cycles; t += table->encoding.ii)
        VEC_PUSH(formula->arena, &trips, starts_within(table, op, t - cycles + 1, t));
    return formula_any(formula, trips.at, trips.count);
}

static void add_concurrency(Timetable *table, const Term *waits, int64_t phase) {
    Encoding *encoding = &table->encoding;
    Formula *formula = &encoding->formula;
    int count = encoding->problem->count;
    Term *quiet = NEW(formula->arena, Term, count);
    for (int op = 0; op < count; op++)
        quiet[op] =
            formula_not(formula, is_in_first(table, op, encoding->problem->graph->ops.at[op].issue, phase));
    for (int op = 0; op < count; op++) {
        Term excused = formula_not(formula, ALL(formula, waits[op], is_in_first(table, op, 1, phase)));
        for (int other = 0; other < count; other++)
            if (other != op)
                formula_assert(formula, ANY(formula, excused, quiet[other],
                                            formula_not(formula, ops_same(encoding, op, other))));
    }
}

static void add_phases(Timetable *table) {
    Encoding *encoding = &table->encoding;
    const Graph *graph = encoding->problem->graph;
    const Term *waits = encode_waits(encoding);
    const Pool *registers = problem_registers(encoding->problem);
    Quotas quotas = registers ? share_registers(encoding, registers) : (Quotas){0};
    for (int op = 0; op < graph->ops.count; op++)
        if (graph->ops.at[op].issue > encoding->ii)
            formula_assert(&encoding->formula, formula_not(&encoding->formula, waits[op]));
    for (int64_t phase = 0; phase < encoding->ii && encoding_goes_on(encoding); phase++) {
        for (int unit = 0; unit < graph->machine.units.count; unit++)
            add_capacity(table, unit, phase);
        add_liveness(table, registers, &quotas, phase);
        add_concurrency(table, waits, phase);
    }
}

// The paper has neither of the last two rules. Each group cuts at some phase that no unbroken edge spans.
static void add_cut(Timetable *table, int group) {
    Encoding *encoding = &table->encoding;
    Formula *formula = &encoding->formula;
    int64_t ii = encoding->ii;
    Term *cuts = NULL;
    VEC_EACH (edge, &encoding->problem->graph->edges) {
        if (!edge->unbroken)
            continue;
        if (!cuts) {
            cuts = NEW(formula->arena, Term, ii);
            for (int64_t phase = 0; phase < ii; phase++)
                cuts[phase] = formula_flag(formula, "cut");
            formula_assert(formula, formula_any(formula, cuts, (int)ii));
        }
        Term there = class_on(encoding, encoding->problem->classes.of[edge->from], group);
        for (int64_t t = 1; t < table->cycles + edge->distance * ii; t++)
            formula_assert(formula,
                           ANY(formula, formula_not(formula, there), formula_not(formula, cuts[t % ii]),
                               formula_not(formula, started(table, edge->from, t - 1)),
                               started(table, edge->to, t - 1 - edge->distance * ii)));
    }
}

// A slot is taken for each depth that some edge outlasts.
static void add_ring(Timetable *table, int index, Sum *bytes) {
    Encoding *encoding = &table->encoding;
    Formula *formula = &encoding->formula;
    const Problem *problem = encoding->problem;
    const Ring *ring = &problem->graph->rings.at[index];
    Term exists = ring->crossing_only ? formula->no : formula->yes;
    bool outlasted = true;
    for (int64_t depth = ring->depth; outlasted && encoding_goes_on(encoding); depth++) {
        Term deeper = formula_flag(formula, "deeper");
        sum_add(formula, bytes, deeper, ring->slot);
        outlasted = false;
        VEC_EACH (reader, &problem->readers[index]) {
            const Edge *edge = &problem->graph->edges.at[*reader];
            Term counts = ring->crossing_only ? edge_crossing(encoding, edge) : formula->yes;
            int64_t cycles = (edge->distance - depth) * encoding->ii + ring_release(edge).offset;
            exists = depth == ring->depth ? ANY(formula, exists, counts) : exists;
            outlasted |= cycles > 1 - table->cycles;
            VEC_EACH (writer, &problem->writers[index])
                require(table, ALL(formula, counts, formula_not(formula, deeper)), edge->to, *writer, cycles);
        }
    }
    sum_add(formula, bytes, exists, (int64_t)ring->depth * ring->slot);
}

static void add_allocation(Timetable *table, int memory) {
    Formula *formula = &table->encoding.formula;
    const Graph *graph = table->encoding.problem->graph;
    Sum bytes = {0};
    for (int ring = 0; ring < graph->rings.count; ring++)
        if (graph->rings.at[ring].memory == memory && graph->rings.at[ring].slot)
            add_ring(table, ring, &bytes);
    formula_limit(formula, formula->yes, &bytes, graph->machine.memories.at[memory].amount);
}

bool timetable_encode(Arena *arena, Engine *engine, const Problem *problem, Scope scope, int64_t room,
                      Timetable *table) {
    const Graph *graph = problem->graph;
    *table = (Timetable){.encoding = {.problem = problem, .ii = scope.ii, .room = room},
                         .cycles = scope.ii * scope.stages};
    if (table->cycles > room ||
        table->cycles * (graph->ops.count + graph->edges.count + graph->lags.count) > room)
        return false;
    TimeWindow *window = NEW(arena, TimeWindow, 1);
    window_open_wide(arena, problem, scope, window);
    formula_open(arena, engine, window, &table->encoding.formula);
    table->encoding.formula.boolean = true;
    encode_placement(&table->encoding);
    if (table->encoding.formula.refuted)
        return true;
    add_rows(table);
    add_dependence(table);
    add_phases(table);
    for (int group = 0; group < graph->machine.groups && encoding_goes_on(&table->encoding); group++)
        add_cut(table, group);
    for (int memory = 0; memory < graph->machine.memories.count; memory++)
        add_allocation(table, memory);
    return table->encoding.formula.refuted || table->encoding.formula.size <= room;
}

Schedule timetable_schedule(Arena *arena, const Timetable *table) {
    const Graph *graph = table->encoding.problem->graph;
    Schedule schedule = schedule_new(arena, graph, table->encoding.ii);
    for (int op = 0; op < graph->ops.count; op++) {
        while (!formula_holds(&table->encoding.formula, started(table, op, schedule.start[op])))
            schedule.start[op]++;
        schedule.group[op] = encoding_group(&table->encoding, op);
    }
    schedule_normalise(graph, &schedule);
    return schedule;
}
