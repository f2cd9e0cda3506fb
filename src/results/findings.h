// What a search has found: its candidates, each with its standing and its figures.
#ifndef TWILL_RESULTS_FINDINGS_H
#define TWILL_RESULTS_FINDINGS_H

#include "base/diag.h"
#include "results/ncu.h"

// Those up to STANDING_PREDICTED can be used.
typedef enum Standing {
    STANDING_MEASURED,  // right on a GPU, and timed there
    STANDING_EMULATED,  // right in the emulator
    STANDING_PREDICTED, // it fits, and has not been run
    STANDING_FAILED,    // when run, its result was wrong or it faulted
    STANDING_CRASHED,
    STANDING_TIMED_OUT,
    STANDING_DROPPED, // it does not fit, or means something else
    STANDING_COUNT
} Standing;

// docs/tuning.md says what each is.
// clang-format off
#define FIGURES(X) \
    X(cluster) X(alternative) X(ii) X(stages) X(groups) X(threads) X(blocks) X(work_tiles) X(waves) \
    X(shared_bytes) X(scheduled_registers) X(flops) X(loop_ms) X(outside_ms) X(dram_ms) X(predicted_ms) \
    X(registers) X(spill_bytes) X(simulated_ms) X(repeats) X(measured_ms) X(p10_ms) X(p90_ms) X(power_w) X(power_limit_w)
// clang-format on

// A figure that is not known is a NaN.
typedef struct Figures {
#define X(name) double name; // NOLINT(bugprone-macro-parentheses): a declaration
    FIGURES(X)
#undef X
    double counters[NCU_COUNTERS];
} Figures;

typedef struct Candidate {
    int point;
    const int *params; // a value for each param
    Standing standing;
    const char *reason;   // why it cannot be used, or why its counters are missing; or NULL
    const char *schedule; // as JSON on one line; NULL if it has none
    Figures figures;
} Candidate;
typedef VEC(Candidate) Candidates;

// Pairs of texts, in order. A name may be repeated.
typedef struct Entry {
    const char *name, *value;
} Entry;
typedef VEC(Entry) Entries;

typedef struct Findings {
    const char *name;   // of the kernel
    const char *kernel; // the text of its file
    const char *device; // the GPU that timed candidates, or NULL
    const char *arch;   // that the candidates are for
    Entries options;    // that the search was given
    Entries identity;   // all that its figures depend on; two searches merge only if these agree
    Entries sizes;
    VEC(const char *) params;
    int points, searched; // how many there are, and how many of them have candidates
    Candidates candidates;
} Findings;

const char *standing_name(Standing standing);

Candidate candidate_new(int point, const int *params); // predicted, with no figure
static inline bool candidate_is_usable(const Candidate *candidate) {
    return candidate->standing <= STANDING_PREDICTED;
}

int figure_count(void);
const char *figure_name(int figure);
double figure_get(const Figures *figures, int figure);
void figure_set(Figures *figures, int figure, double value);

int findings_param(const Findings *findings, const char *name);   // its index, or -1
const char *entry_find(const Entries *entries, const char *name); // the first value, or NULL

// Each puts the best first. By prediction, those that have none come last. By rank, measured ones come first,
// then simulated ones, and those that cannot be used last.
void sort_by_prediction(Candidates *candidates);
void sort_by_rank(Candidates *candidates);

#endif
