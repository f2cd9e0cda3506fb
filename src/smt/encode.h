// The rules of docs/scheduling.md as a formula, for one interval and stage limit.
#ifndef TWILL_SMT_ENCODE_H
#define TWILL_SMT_ENCODE_H

#include "smt/formula.h"

typedef struct Encoding {
    Formula formula;
    const Problem *problem;
    int64_t ii;
    int64_t room; // the formula may grow to this size
    Term *on;     // by class and group: the class runs there
    Term *same;   // by pair of classes: they share a group
} Encoding;

// False if the formula would have more than `room` terms.
bool encode(Arena *arena, Engine *engine, const TimeWindow *window, int64_t room, Encoding *encoding);

// Further demands, for choosing among schedules.
void encode_spread(Encoding *encoding);
void encode_crossing_limit(Encoding *encoding, int most);
void encode_unlike(Encoding *encoding, const Schedule *other); // in the sense of alternatives.c

Schedule encoding_schedule(Arena *arena, const Encoding *encoding); // after ANSWER_YES

// The parts of `encode`.
void encode_placement(Encoding *encoding);
void encode_pool(Encoding *encoding, const Pool *pool);
void encode_allocation(Encoding *encoding, int memory);

// Each group's share of `regs_total`, as a binary number.
typedef struct Quotas {
    int bits;
    Term *bit; // by group and bit
} Quotas;

Quotas share_registers(Encoding *encoding, const Pool *pool);
void limit_to_quota(Encoding *encoding, const Quotas *quotas, int group, Term guard, const Sum *load);

// The registers of a group that its classes hold throughout, where `members` says which it has.
Sum resident_load(Encoding *encoding, const Term *members, int stride);

Term *encode_waits(Encoding *encoding);               // of each op: rule 4 binds it
int encoding_group(const Encoding *encoding, int op); // after ANSWER_YES

static inline bool encoding_goes_on(const Encoding *encoding) {
    return encoding->formula.size <= encoding->room && !encoding->formula.refuted;
}

static inline Term class_on(const Encoding *encoding, int class, int group) {
    return encoding->on[class * encoding->problem->graph->machine.groups + group];
}

static inline Term classes_same(const Encoding *encoding, int a, int b) {
    return encoding->same[a * encoding->problem->classes.count + b];
}

static inline Term ops_same(const Encoding *encoding, int a, int b) {
    return classes_same(encoding, encoding->problem->classes.of[a], encoding->problem->classes.of[b]);
}

static inline Term edge_crossing(Encoding *encoding, const Edge *edge) {
    return formula_not(&encoding->formula, ops_same(encoding, edge->from, edge->to));
}

#endif
