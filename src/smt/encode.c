// Rules 1 and 4, Cut and Bandwidth, and the formula as a whole. With ii fixed, every atom has the form
// start[b] - start[a] >= constant, and "modulo ii" becomes one clause for each period that can occur.
#include "smt/encode.h"

#include "base/integer.h"
#include "graph/schedule.h"

// guard => (start[b] - start[a]) mod ii is in [after, ii - before]. For each q:
//   start[b] - start[a] <= q * ii - before  or  start[b] - start[a] >= q * ii + after
static void keep_gap(Encoding *encoding, Term guard, int a, int b, int64_t after, int64_t before) {
    Formula *formula = &encoding->formula;
    int64_t ii = encoding->ii, most = window_most(formula->window, a, b);
    if (guard == formula->no)
        return;
    Term excused = formula_not(formula, guard);
    if (after + before > ii) {
        formula_assert(formula, excused);
        return;
    }
    for (int64_t q = floor_div(window_least(formula->window, a, b) - after, ii) + 1; q * ii - before < most;
         q++)
        formula_assert(formula, ANY(formula, excused, formula_at_least(formula, b, a, before - q * ii),
                                    formula_at_least(formula, a, b, q * ii + after)));
}

// start[to] + distance * ii >= start[from] + delay, and + transfer if the edge crosses groups
static void encode_dependence(Encoding *encoding) {
    Formula *formula = &encoding->formula;
    VEC_EACH (edge, &encoding->problem->graph->edges) {
        Moment read = {edge->to, edge->distance, 0};
        Moment near = {edge->from, 0, problem_delay(encoding->problem, edge, false)};
        Moment far = {edge->from, 0, problem_delay(encoding->problem, edge, true)};
        formula_assert(formula, formula_ordered(formula, near, read));
        if (far.offset > near.offset)
            formula_assert(formula, ANY(formula, ops_same(encoding, edge->from, edge->to),
                                        formula_ordered(formula, far, read)));
    }
    VEC_EACH (lag, &encoding->problem->graph->lags)
        formula_assert(formula, formula_ordered(formula, (Moment){lag->from, 0, lag->delay},
                                                (Moment){lag->to, lag->distance, 0}));
}

// waits(op) <=> it always does, or an edge into it crosses groups from an op that is not streaming
Term *encode_waits(Encoding *encoding) {
    Formula *formula = &encoding->formula;
    const Problem *problem = encoding->problem;
    Term *waits = NEW(formula->arena, Term, problem->count);
    for (int op = 0; op < problem->count; op++)
        waits[op] = problem->waits[op] ? formula->yes : formula->no;
    VEC_EACH (edge, &problem->graph->edges)
        if (!problem->streaming[edge->from] && !problem->graph->ops.at[edge->to].variable_latency)
            waits[edge->to] = ANY(formula, waits[edge->to], edge_crossing(encoding, edge));
    return waits;
}

// waits(b) and same(a, b) => (start[b] - start[a]) mod ii >= issue(a), and the same the other way.
// The problem's gaps hold the cases that involve no choice, and the units that take one op at a time.
static void encode_pair(Encoding *encoding, const Term *waits, int a, int b) {
    Formula *formula = &encoding->formula;
    const Op *ops = encoding->problem->graph->ops.at;
    int after = problem_gap(encoding->problem, a, b), before = problem_gap(encoding->problem, b, a);
    if (after)
        keep_gap(encoding, formula->yes, a, b, after, before);
    Term same = ops_same(encoding, a, b);
    Term b_waits = ops[a].issue > after ? ALL(formula, same, waits[b]) : formula->no;
    Term a_waits = ops[b].issue > before ? ALL(formula, same, waits[a]) : formula->no;
    if (a_waits == b_waits) {
        keep_gap(encoding, a_waits, a, b, ops[a].issue, ops[b].issue);
        return;
    }
    keep_gap(encoding, b_waits, a, b, ops[a].issue, max_of(before, 1));
    keep_gap(encoding, a_waits, a, b, max_of(after, 1), ops[b].issue);
}

static void encode_waiting(Encoding *encoding) {
    const Term *waits = encode_waits(encoding);
    for (int b = 0; b < encoding->problem->count && encoding_goes_on(encoding); b++) {
        if (encoding->problem->graph->ops.at[b].issue > encoding->ii)
            formula_assert(&encoding->formula, formula_not(&encoding->formula, waits[b]));
        for (int a = 0; a < b; a++)
            encode_pair(encoding, waits, a, b);
    }
}

// clear(e, c) <=> for each q, start[c] + q * ii <= start[from] or start[c] + q * ii > start[to] + distance *
// ii
static Term is_clear_of(Encoding *encoding, const Edge *edge, int cut) {
    Formula *formula = &encoding->formula;
    int64_t ii = encoding->ii, latest = window_most(formula->window, cut, edge->to) + edge->distance * ii;
    Terms periods = {0};
    for (int64_t q = floor_div(window_least(formula->window, cut, edge->from), ii) + 1; q * ii <= latest;
         q++) {
        Moment at = {cut, 0, q * ii};
        Term before = formula_ordered(formula, at, (Moment){.op = edge->from});
        Term after = formula_ordered(formula, (Moment){edge->to, edge->distance, 1}, at);
        VEC_PUSH(formula->arena, &periods, ANY(formula, before, after));
    }
    return formula_all(formula, periods.at, periods.count);
}

// cut(c) => clear(e, c) for each unbroken edge e on the group of c
static Term cut_at(Encoding *encoding, int cut) {
    Formula *formula = &encoding->formula;
    Terms clear = {0};
    VEC_EACH (edge, &encoding->problem->graph->edges)
        if (edge->unbroken && ops_same(encoding, cut, edge->from) != formula->no)
            VEC_PUSH(formula->arena, &clear,
                     ANY(formula, formula_not(formula, ops_same(encoding, cut, edge->from)),
                         is_clear_of(encoding, edge, cut)));
    return formula_all(formula, clear.at, clear.count);
}

// For each class with an unbroken edge: cut(c) for some c on its group that begins such an edge.
static void encode_cuts(Encoding *encoding) {
    Formula *formula = &encoding->formula;
    Ints ops = {0}, classes = {0};
    Terms cuts = {0};
    VEC_EACH (edge, &encoding->problem->graph->edges)
        if (edge->unbroken && encoding_goes_on(encoding) && ints_add(formula->arena, &ops, edge->from))
            VEC_PUSH(formula->arena, &cuts, cut_at(encoding, edge->from));
    VEC_EACH (op, &ops) {
        if (!ints_add(formula->arena, &classes, encoding->problem->classes.of[*op]))
            continue;
        Term *options = NEW(formula->arena, Term, cuts.count);
        for (int i = 0; i < cuts.count; i++)
            options[i] = ALL(formula, ops_same(encoding, *op, ops.at[i]), cuts.at[i]);
        formula_assert(formula, formula_any(formula, options, cuts.count));
    }
}

// traffic <= ii * rate
static void encode_bandwidth(Encoding *encoding) {
    const Graph *graph = encoding->problem->graph;
    for (int i = 0; i < graph->machine.bandwidth.count; i++)
        if (ceil_div(graph_traffic(graph, i), graph->machine.bandwidth.at[i].amount) > encoding->ii)
            formula_assert(&encoding->formula, encoding->formula.no);
}

bool encode(Arena *arena, Engine *engine, const TimeWindow *window, int64_t room, Encoding *encoding) {
    const Problem *problem = window->problem;
    *encoding = (Encoding){.problem = problem, .ii = window->ii, .room = room};
    formula_open(arena, engine, window, &encoding->formula);
    encode_bandwidth(encoding);
    encode_placement(encoding);
    for (int i = 0; i < problem->pools.count && encoding_goes_on(encoding); i++)
        encode_pool(encoding, &problem->pools.at[i]);
    for (int i = 0; i < problem->graph->machine.memories.count && encoding_goes_on(encoding); i++)
        encode_allocation(encoding, i);
    static void (*const RULES[])(Encoding *) = {encode_dependence, encode_cuts, encode_waiting};
    for (int i = 0; i < COUNT_OF(RULES) && encoding_goes_on(encoding); i++)
        RULES[i](encoding);
    if (encoding_goes_on(encoding))
        formula_assert_window(&encoding->formula);
    return encoding->formula.refuted || encoding->formula.size <= room;
}

int encoding_group(const Encoding *encoding, int op) {
    for (int group = 0; group < encoding->problem->graph->machine.groups; group++)
        if (formula_holds(&encoding->formula, class_on(encoding, encoding->problem->classes.of[op], group)))
            return group;
    return LOADER;
}

Schedule encoding_schedule(Arena *arena, const Encoding *encoding) {
    const Problem *problem = encoding->problem;
    Schedule schedule = schedule_new(arena, problem->graph, encoding->ii);
    for (int op = 0; op < problem->count; op++) {
        schedule.start[op] = formula_start(&encoding->formula, op);
        schedule.group[op] = encoding_group(encoding, op);
    }
    schedule_normalise(problem->graph, &schedule);
    return schedule;
}
