// Rules 2 and 5, and Allocation: what is held at once fits.
#include "smt/encode.h"

#include "base/integer.h"

// Those of a span's ends that can be its last.
static Moments last_ends(const Encoding *encoding, const Span *span) {
    const TimeWindow *window = encoding->formula.window;
    Moments kept = {0};
    VEC_EACH (end, &span->ends) {
        bool outlasted = false;
        VEC_EACH (other, &span->ends) {
            int64_t lag = window_lag(window, *end, *other);
            outlasted |= window_least(window, end->op, other->op) >= lag + (other >= end);
        }
        if (!outlasted)
            VEC_PUSH(encoding->formula.arena, &kept, *end);
    }
    return kept;
}

static Moment trips_later(const Encoding *encoding, Moment moment, int64_t trips) {
    moment.offset += trips * encoding->ii;
    return moment;
}

// live(n) <=> begin + n * ii <= now and, for some end, now < end + n * ii
static Term is_live(Encoding *encoding, const Span *span, int64_t trip, Moment now) {
    Formula *formula = &encoding->formula;
    Terms ended = {0};
    VEC_EACH (end, &span->ends)
        VEC_PUSH(formula->arena, &ended, formula_ordered(formula, trips_later(encoding, *end, trip), now));
    return ALL(formula, formula_ordered(formula, trips_later(encoding, span->begin, trip), now),
               formula_not(formula, formula_all(formula, ended.at, ended.count)));
}

static bool lasts_one_period_at_most(const Encoding *encoding, const Span *span) {
    bool within = true;
    VEC_EACH (end, &span->ends)
        within &= window_last_trip(encoding->formula.window, *end, span->begin, true) >= -1;
    return within;
}

// Adds amount * (the number of trips n with live(n)), if `counts`.
static void add_live(Encoding *encoding, Sum *load, const Span *span, Moment now, Term counts) {
    Formula *formula = &encoding->formula;
    int64_t first = INT64_MAX, first_sure = INT64_MAX;
    VEC_EACH (end, &span->ends) {
        first = min_of(first, window_last_trip(encoding->formula.window, *end, now, true) + 1);
        first_sure = min_of(first_sure, window_last_trip(encoding->formula.window, *end, now, false) + 1);
    }
    int64_t last = window_last_trip(encoding->formula.window, span->begin, now, false);
    int64_t last_sure = window_last_trip(encoding->formula.window, span->begin, now, true);
    Terms live = {0};
    for (int64_t trip = first; trip <= last; trip++)
        if (trip == first_sure && first_sure <= last_sure) {
            sum_add(formula, load, counts, (last_sure - first_sure + 1) * span->amount);
            trip = last_sure;
        } else
            VEC_PUSH(formula->arena, &live, is_live(encoding, span, trip, now));
    if (lasts_one_period_at_most(encoding, span) && first_sure > last_sure) {
        sum_add(formula, load, ALL(formula, counts, formula_any(formula, live.at, live.count)), span->amount);
        return;
    }
    VEC_EACH (term, &live)
        sum_add(formula, load, ALL(formula, counts, *term), span->amount);
}

Sum resident_load(Encoding *encoding, const Term *members, int stride) {
    Sum load = {0};
    for (int class = 0; class < encoding->problem->classes.count; class ++)
        sum_add(&encoding->formula, &load, members[class * stride], encoding->problem->resident[class]);
    return load;
}

static Sum load_at(Encoding *encoding, const Pool *pool, Moment now) {
    const Classes *classes = &encoding->problem->classes;
    Sum load = pool->per_group
                   ? resident_load(encoding, &encoding->same[classes->of[now.op] * classes->count], 1)
                   : (Sum){0};
    VEC_EACH (span, &pool->spans) {
        Term counts = pool->per_group ? ops_same(encoding, span->begin.op, now.op) : encoding->formula.yes;
        if (counts != encoding->formula.no)
            add_live(encoding, &load, span, now, counts);
    }
    return load;
}

// sum over g of quota(g) <= regs_total. There are none where the limit of each group already ensures that.
Quotas share_registers(Encoding *encoding, const Pool *pool) {
    Formula *formula = &encoding->formula;
    const Machine *machine = &encoding->problem->graph->machine;
    int in_use = 0;
    for (int group = 0; group < machine->groups; group++) {
        bool used = false;
        for (int class = 0; class < encoding->problem->classes.count; class ++)
            used |= class_on(encoding, class, group) != formula->no;
        in_use += used;
    }
    Quotas quotas = {0};
    if (!pool->per_group || machine->regs_total == NONE || in_use * pool->capacity <= machine->regs_total)
        return quotas;
    while (pool->capacity >> quotas.bits)
        quotas.bits++;
    quotas.bit = NEW(formula->arena, Term, machine->groups * quotas.bits);
    Sum total = {0};
    for (int i = 0; i < machine->groups * quotas.bits; i++)
        sum_add(formula, &total, quotas.bit[i] = formula_flag(formula, "quota"), 1 << i % quotas.bits);
    formula_limit(formula, formula->yes, &total, machine->regs_total);
    return quotas;
}

// guard => load <= quota(group)
void limit_to_quota(Encoding *encoding, const Quotas *quotas, int group, Term guard, const Sum *load) {
    Formula *formula = &encoding->formula;
    if (!quotas->bits || guard == formula->no)
        return;
    Sum sum = {.constant = load->constant};
    for (int i = 0; i < load->terms.count; i++)
        sum_add(formula, &sum, load->terms.at[i], load->weights.at[i]);
    for (int i = 0; i < quotas->bits; i++)
        sum_add(formula, &sum, formula_not(formula, quotas->bit[group * quotas->bits + i]), 1 << i);
    formula_limit(formula, guard, &sum, (1 << quotas->bits) - 1);
}

// A load only rises where a span begins, so for each such moment:
//   sum over spans and trips n of amount * live(n) <= capacity
// For registers the sum takes the spans and the resident registers of that op's group.
void encode_pool(Encoding *encoding, const Pool *pool) {
    Formula *formula = &encoding->formula;
    int groups = pool->per_group ? encoding->problem->graph->machine.groups : 0;
    Pool pruned = {.capacity = pool->capacity, .per_group = pool->per_group};
    VEC_EACH (span, &pool->spans)
        VEC_PUSH(formula->arena, &pruned.spans, (Span){span->begin, last_ends(encoding, span), span->amount});
    Quotas quotas = share_registers(encoding, pool);
    for (int group = 0; group < groups; group++) {
        Sum load = resident_load(encoding, &encoding->on[group], groups);
        formula_limit(formula, formula->yes, &load, pool->capacity);
        limit_to_quota(encoding, &quotas, group, formula->yes, &load);
    }
    for (int i = 0; i < pool->spans.count && encoding_goes_on(encoding); i++) {
        Moment now = pool->spans.at[i].begin;
        Sum load = load_at(encoding, &pruned, now);
        formula_limit(formula, formula->yes, &load, pool->capacity);
        for (int group = 0; group < groups; group++)
            limit_to_quota(encoding, &quotas, group,
                           class_on(encoding, encoding->problem->classes.of[now.op], group), &load);
    }
}

static Term ring_counts(Encoding *encoding, int ring, const Edge *edge) {
    return encoding->problem->graph->rings.at[ring].crossing_only ? edge_crossing(encoding, edge)
                                                                  : encoding->formula.yes;
}

// deeper(k) <=> for some writer w and counted edge e, release(e) > start[w] + k * ii
static Term needs_more_than(Encoding *encoding, int ring, int64_t depth) {
    Formula *formula = &encoding->formula;
    const Problem *problem = encoding->problem;
    Terms cases = {0};
    VEC_EACH (index, &problem->readers[ring]) {
        const Edge *edge = &problem->graph->edges.at[*index];
        VEC_EACH (writer, &problem->writers[ring]) {
            Term free = formula_ordered(formula, ring_release(edge),
                                        trips_later(encoding, (Moment){.op = *writer}, depth));
            VEC_PUSH(formula->arena, &cases,
                     ALL(formula, ring_counts(encoding, ring, edge), formula_not(formula, free)));
        }
    }
    return formula_any(formula, cases.at, cases.count);
}

// The next depth above `depth` at which deeper(k) may change. A long hold makes the steps between many.
static int64_t next_threshold(const Encoding *encoding, int ring, int64_t depth) {
    const Problem *problem = encoding->problem;
    int64_t next = INT64_MAX;
    VEC_EACH (index, &problem->readers[ring])
        VEC_EACH (writer, &problem->writers[ring]) {
            Moment release = ring_release(&problem->graph->edges.at[*index]), write = {.op = *writer};
            if (-window_last_trip(encoding->formula.window, release, write, true) > depth)
                next = min_of(next, max_of(depth + 1, -window_last_trip(encoding->formula.window, release,
                                                                        write, false)));
        }
    return next;
}

// sum over rings of slot * (depth * exists + the number of k >= depth with deeper(k)) <= size
void encode_allocation(Encoding *encoding, int memory) {
    Formula *formula = &encoding->formula;
    const Graph *graph = encoding->problem->graph;
    Sum bytes = {0};
    for (int i = 0; i < graph->rings.count && encoding_goes_on(encoding); i++) {
        const Ring *ring = &graph->rings.at[i];
        if (ring->memory != memory || !ring->slot)
            continue;
        Term exists = ring->crossing_only ? formula->no : formula->yes;
        VEC_EACH (index, &encoding->problem->readers[i])
            exists = ANY(formula, exists, ring_counts(encoding, i, &graph->edges.at[*index]));
        sum_add(formula, &bytes, exists, (int64_t)ring->depth * ring->slot);
        for (int64_t depth = ring->depth, next; (next = next_threshold(encoding, i, depth)) != INT64_MAX;
             depth = next)
            sum_add(formula, &bytes, needs_more_than(encoding, i, depth), (next - depth) * ring->slot);
    }
    formula_limit(formula, formula->yes, &bytes, graph->machine.memories.at[memory].amount);
}
