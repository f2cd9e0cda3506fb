#include "results/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t offset;
} OWN_FIGURES[] = {
#define X(name) {#name, offsetof(Figures, name)},
    FIGURES(X)
#undef X
};
enum { OWN = COUNT_OF(OWN_FIGURES) };

const char *standing_name(Standing standing) {
    static const char *const NAMES[STANDING_COUNT] = {"measured", "emulated",  "predicted", "failed",
                                                      "crashed",  "timed out", "dropped"};
    return NAMES[standing];
}

int figure_count(void) {
    return OWN + NCU_COUNTERS;
}

const char *figure_name(int figure) {
    return figure < OWN ? OWN_FIGURES[figure].name : ncu_counter_name(figure - OWN);
}

static size_t offset_of(int figure) {
    return figure < OWN ? OWN_FIGURES[figure].offset
                        : offsetof(Figures, counters) + (size_t)(figure - OWN) * sizeof(double);
}

double figure_get(const Figures *figures, int figure) {
    return *(const double *)((const char *)figures + offset_of(figure));
}

void figure_set(Figures *figures, int figure, double value) {
    *(double *)((char *)figures + offset_of(figure)) = value;
}

Candidate candidate_new(int point, const int *params) {
    Candidate candidate = {.point = point, .params = params, .standing = STANDING_PREDICTED};
    for (int figure = 0; figure < figure_count(); figure++)
        figure_set(&candidate.figures, figure, NAN);
    return candidate;
}

int findings_param(const Findings *findings, const char *name) {
    for (int i = 0; i < findings->params.count; i++)
        if (!strcmp(findings->params.at[i], name))
            return i;
    return -1;
}

const char *entry_find(const Entries *entries, const char *name) {
    VEC_EACH (entry, entries)
        if (!strcmp(entry->name, name))
            return entry->value;
    return NULL;
}

// A NaN comes after every number.
static int compare_numbers(double a, double b) {
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

// Where memory's bandwidth sets the time of several, the one that leaves the SMs most slack comes first.
static int compare_predictions(const void *first, const void *second) {
    const Candidate *a = first, *b = second;
    const Figures *x = &a->figures, *y = &b->figures;
    const double keys[][2] = {{x->predicted_ms, y->predicted_ms},
                              {x->loop_ms + x->outside_ms, y->loop_ms + y->outside_ms},
                              {x->alternative, y->alternative},
                              {a->point, b->point},
                              {y->cluster, x->cluster}};
    int order = 0;
    for (int i = 0; !order && i < COUNT_OF(keys); i++)
        order = compare_numbers(keys[i][0], keys[i][1]);
    return order;
}

static int compare_ranks(const void *first, const void *second) {
    const Candidate *a = first, *b = second;
    int order = candidate_is_usable(a) && candidate_is_usable(b)
                    ? compare_numbers(a->figures.measured_ms, b->figures.measured_ms)
                    : (int)a->standing - (int)b->standing;
    if (!order)
        order = compare_numbers(a->figures.simulated_ms, b->figures.simulated_ms);
    return order ? order : compare_predictions(a, b);
}

void sort_by_prediction(Candidates *candidates) {
    if (candidates->count)
        qsort(candidates->at, (size_t)candidates->count, sizeof(Candidate), compare_predictions);
}

void sort_by_rank(Candidates *candidates) {
    if (candidates->count)
        qsort(candidates->at, (size_t)candidates->count, sizeof(Candidate), compare_ranks);
}
