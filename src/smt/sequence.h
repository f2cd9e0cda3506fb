// Turns rough start times into a schedule. Only their order counts: it says in which order the ops take each
// group, unit and memory. The least interval and the true starts follow from that.
#ifndef TWILL_SMT_SEQUENCE_H
#define TWILL_SMT_SEQUENCE_H

#include "smt/links.h"
#include "smt/problem.h"

// A span's beginning or end within the period.
typedef struct Event {
    const Span *span;
    int64_t key;    // by group, and then by half cycles, so that an end may lie either side of a beginning
    int64_t period; // in which trip 0 has it
} Event;

typedef struct Usage {
    const Pool *pool;
    Event *begins; // each kept in order
    Event *ends;
} Usage;

typedef struct Sequencer {
    const Problem *problem;

    const Schedule *rough;
    int64_t *phase; // of each op, in `rough`
    int64_t *period;
    int *order; // the ops by phase
    bool *waits;
    VEC(Usage) usages;
    Links links;
    int64_t ticks; // work done
} Sequencer;

Sequencer sequencer_new(Arena *arena, const Problem *problem);

// Each ring gets at least the slots of `depths`. Fails if the order breaks a rule, or needs an interval above
// `highest`. Else `schedule`, which has its arrays, keeps the rules, with an interval of at least `lowest`.
// Its starts are not normalised.
bool sequence(Sequencer *s, const Schedule *rough, const int64_t *depths, int64_t lowest, int64_t highest,
              Schedule *schedule);

#endif
