// A program as tables, and the walk through its steps. It is both C and C++: the library includes it, and
// generated files carry a copy, for which a line `//- name ...` begins each part.
#pragma once

#include "chain/record.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

//- Script ScriptStep ScriptTensor Term Touch
typedef enum TermKind {
    TERM_GIVEN,    // a size, or an index of a loop of steps or of a grid
    TERM_CONSTANT, // a
    TERM_UNKNOWN,  // it depends on a tensor's values
    TERM_RANGE,    // a kernel's loop index, from a up to b
    TERM_ADD,
    TERM_SUB,
    TERM_MUL,
    TERM_DIV,
    TERM_MOD,
    TERM_CDIV,
    TERM_MIN,
    TERM_MAX,
    TERM_LESS,
    TERM_EQUAL,
    TERM_WHERE,
    TERM_SHIFT_LEFT,
    TERM_SHIFT_RIGHT,
    TERM_AND,
    TERM_OR,
    TERM_XOR
} TermKind;

// An integer expression. Its operands are earlier terms, and the first terms are the sizes.
typedef struct Term {
    int kind, a, b, c;
} Term;

typedef enum TouchKind { TOUCH_READS, TOUCH_WRITES, TOUCH_ADDS, TOUCH_AHEAD } TouchKind;

// An access: `extent` elements from the term `first` in each dimension, as far as they lie before the term
// `end`. TOUCH_AHEAD reads a tensor that no step writes.
typedef struct Touch {
    int tensor, kind, first[8], extent[8], end[8];
} Touch;

typedef struct ScriptTensor {
    int bits, rank, shape[8]; // terms
} ScriptTensor;

// A loop has the term `index`, which counts up to the term `to`, and holds the steps before `end`. For a
// kernel `index` is -1, and each pair below is a stretch of the script's lists.
typedef struct ScriptStep {
    int index, to, end;
    int terms[2], touches[2], demands[2];
    int grid[2]; // among the terms: an index and then its extent, for each
    int trips;   // a term
    unsigned trip_cycles, tile_cycles;
} ScriptStep;

typedef struct Script {
    const Term *terms;
    const Touch *touches;
    const int *demands; // terms that must not be 0
    const ScriptTensor *tensors;
    const ScriptStep *steps;
    int size_count, own_terms, term_count; // the program's own come before those of its steps
    int tensor_count, first_scratch, step_count;
    int most_passes; // after which it stops; or 0
    unsigned fingerprint;
} Script;

//- TermSpan
// The least and the greatest value of a term.
typedef struct TermSpan {
    long long low, high;
} TermSpan;

static inline long long least_of(long long a, long long b) {
    return a < b ? a : b;
}

static inline long long greatest_of(long long a, long long b) {
    return a > b ? a : b;
}

// What wraps around may be anything.
static inline TermSpan span_of(long long low, long long high) {
    const bool wraps = low < INT32_MIN || high > INT32_MAX;
    const TermSpan span = {wraps ? INT32_MIN : low, wraps ? INT32_MAX : high};
    return span;
}

static inline long long rounded_down(long long a, long long b) {
    return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
}

static inline long long term_at(int kind, long long a, long long b) {
    const int shift = b >= 0 && b < 31 ? (int)b : 31;
    switch (kind) {
    case TERM_ADD:
        return a + b;
    case TERM_SUB:
        return a - b;
    case TERM_MUL:
        return a * b;
    case TERM_DIV:
        return rounded_down(a, b);
    case TERM_MOD:
        return b ? a - rounded_down(a, b) * b : 0;
    case TERM_CDIV:
        return -rounded_down(-a, b);
    case TERM_MIN:
        return least_of(a, b);
    case TERM_MAX:
        return greatest_of(a, b);
    case TERM_LESS:
        return a < b;
    case TERM_EQUAL:
        return a == b;
    case TERM_SHIFT_LEFT:
        return a * (1LL << shift);
    case TERM_SHIFT_RIGHT:
        return a >> shift;
    case TERM_AND:
        return a & b;
    case TERM_OR:
        return a | b;
    default:
        return a ^ b;
    }
}

// Of a function that only rises or only falls with each operand.
static inline TermSpan span_by_corners(int kind, TermSpan a, TermSpan b) {
    const long long p = term_at(kind, a.low, b.low), q = term_at(kind, a.low, b.high);
    const long long r = term_at(kind, a.high, b.low), s = term_at(kind, a.high, b.high);
    return span_of(least_of(least_of(p, q), least_of(r, s)),
                   greatest_of(greatest_of(p, q), greatest_of(r, s)));
}

static inline TermSpan span_applied(int kind, TermSpan a, TermSpan b) {
    const TermSpan any = {INT32_MIN, INT32_MAX};
    if (a.low == a.high && b.low == b.high) {
        const long long exact = term_at(kind, a.low, b.low);
        return span_of(exact, exact);
    }
    switch (kind) {
    case TERM_DIV:
    case TERM_CDIV:
        return b.low > 0 || b.high < 0 ? span_by_corners(kind, a, b) : any;
    case TERM_MOD:
        if (b.low == b.high && b.low && rounded_down(a.low, b.low) == rounded_down(a.high, b.low))
            return span_by_corners(kind, a, b);
        return b.low > 0 ? span_of(0, b.high - 1) : any;
    case TERM_EQUAL:
        return span_of(0, a.low <= b.high && b.low <= a.high);
    case TERM_SHIFT_LEFT:
    case TERM_SHIFT_RIGHT:
        return b.low >= 0 ? span_by_corners(kind, a, b) : any;
    case TERM_AND:
        return b.low >= 0 ? span_of(0, b.high) : any;
    case TERM_OR:
    case TERM_XOR:
        return any;
    default:
        return span_by_corners(kind, a, b);
    }
}

static inline TermSpan span_of_term(const Term *term, const TermSpan *spans) {
    if (term->kind == TERM_CONSTANT)
        return span_of(term->a, term->a);
    if (term->kind == TERM_UNKNOWN)
        return span_of(INT32_MIN, INT32_MAX);
    const TermSpan a = spans[term->a], b = spans[term->b], c = spans[term->c];
    if (term->kind == TERM_RANGE)
        return span_of(a.low, greatest_of(a.low, b.high - 1));
    if (term->kind != TERM_WHERE)
        return span_applied(term->kind, a, b);
    if (a.low == a.high)
        return a.low ? b : c;
    return span_of(least_of(b.low, c.low), greatest_of(b.high, c.high));
}

static inline void evaluate_terms(const Script *script, TermSpan *spans, int first, int end) {
    for (int t = first; t < end; t++)
        if (script->terms[t].kind != TERM_GIVEN)
            spans[t] = span_of_term(&script->terms[t], spans);
}

//- Walk walk_start walk_next walk_shape
enum { MOST_PASSES = 1 << 20, WALK_IS_TOO_LONG = -2, WALK_HAS_ENDED = -1 };

typedef struct Walk {
    const Script *script;
    TermSpan *spans; // of each term
    int at, depth, loops[RECORD_INDICES];
    int passes, turns; // of kernels, and of loops, so far
} Walk;

static inline Walk walk_start(const Script *script, const int32_t *sizes, TermSpan *spans) {
    for (int t = 0; t < script->term_count; t++)
        spans[t] = t < script->size_count ? span_of(sizes[t], sizes[t]) : span_of(0, 0);
    evaluate_terms(script, spans, 0, script->own_terms);
    const Walk walk = {script, spans, 0, 0, {0}, 0, 0};
    return walk;
}

static inline long long walk_extent(const Walk *walk, int term) {
    return greatest_of(walk->spans[term].low, 0);
}

static inline void walk_shape(const Walk *walk, int tensor, long long *shape) {
    for (int d = 0; d < walk->script->tensors[tensor].rank; d++)
        shape[d] = walk_extent(walk, walk->script->tensors[tensor].shape[d]);
}

// Begins that trip of the innermost loop, or leaves the loop.
static inline void walk_turn(Walk *walk, long long trip) {
    const int loop = walk->loops[walk->depth - 1];
    const ScriptStep *step = &walk->script->steps[loop];
    const bool goes_on = trip < walk->spans[step->to].low;
    walk->spans[step->index] = span_of(goes_on ? trip : 0, goes_on ? trip : 0);
    evaluate_terms(walk->script, walk->spans, 0, walk->script->own_terms);
    walk->at = goes_on ? loop + 1 : step->end;
    walk->depth -= !goes_on;
    walk->turns++;
}

// Gives the step of the next pass, with its terms evaluated for the first work tile.
static inline int walk_next(Walk *walk) {
    const Script *script = walk->script;
    while (!script->most_passes || walk->passes < script->most_passes) {
        const ScriptStep *loop = walk->depth ? &script->steps[walk->loops[walk->depth - 1]] : NULL;
        if (walk->passes > MOST_PASSES || walk->turns > 4 * MOST_PASSES)
            return WALK_IS_TOO_LONG;
        if (loop && walk->at == loop->end) {
            walk_turn(walk, walk->spans[loop->index].low + 1);
        } else if (walk->at == script->step_count) {
            break;
        } else if (script->steps[walk->at].index >= 0) {
            walk->loops[walk->depth++] = walk->at;
            walk_turn(walk, 0);
        } else {
            evaluate_terms(script, walk->spans, script->steps[walk->at].terms[0],
                           script->steps[walk->at].terms[1]);
            walk->passes++;
            return walk->at++;
        }
    }
    return WALK_HAS_ENDED;
}

//- scratch_offset
// Where a scratch tensor starts in the workspace; or, past the last, where they end. Its rows are whole
// multiples of 16 bytes apart. `strides` gets those of that tensor, if there is one. -1 if they are too
// large.
static inline long long scratch_offset(const Walk *walk, int tensor, long long *strides) {
    const Script *script = walk->script;
    long long offset = 0;
    for (int t = script->first_scratch; t <= tensor && t < script->tensor_count; t++) {
        const ScriptTensor *scratch = &script->tensors[t];
        const long long chunk = 128 / scratch->bits;
        long long elements = 1;
        for (int d = scratch->rank - 1; d >= 0; d--) {
            const long long extent = walk_extent(walk, scratch->shape[d]);
            if ((double)elements * (double)extent > 1e12)
                return -1;
            if (t == tensor)
                strides[d] = elements;
            elements = (elements * extent + chunk - 1) / chunk * chunk;
        }
        offset += t < tensor ? (elements * scratch->bits / 8 + 255) / 256 * 256 : 0;
    }
    return offset;
}
