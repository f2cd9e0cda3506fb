// What the chips share in offering the ways to cut a program's tiles.
#ifndef TWILL_LOWER_SPLIT_H
#define TWILL_LOWER_SPLIT_H

#include "lower/lower.h"

// The choice between a program and its swapped form.
#define OPERANDS_CHOICE "mma.operands"
static const char *const OPERAND_ORDERS[] = {"given", "swapped", NULL};

// And its form in which neighbours are in step, which only a cluster gains by.
#define TRIPS_CHOICE "loop.trips"
static const char *const TRIP_COUNTS[] = {"own", "common", NULL};

// And its form in which wide loads are cut by columns.
#define LOADS_CHOICE "loop.loads"
static const char *const LOAD_WAYS[] = {"whole", "pieces", NULL};

static inline bool may_run_in_step(const Program *program, const Split *split) {
    return program->in_step && split->clusters && !split->is_planned;
}

// The tiles that decide the split: the MMAs' results, or with no MMA the loaded and stored tiles.
typedef struct Survey {
    int most_subtiles, fewest_subtiles;
    Place tallest;
    bool has_mma, has_tall, has_short;
} Survey;

typedef struct Offers Offers;
struct Offers {
    Arena *arena;
    Diag *diag;
    const Program *program;
    Splits *splits; // the most promising first
    int subtiles;   // that the user asks for, or 0
    int most_groups;
    bool clusters;
    bool tall;         // what is offered next has sub-tiles of 128 rows
    Survey found;      // for such sub-tiles
    Aliasing aliasing; // of the last resorts
};

Survey survey(const Program *program, int subtile_rows);

// How many groups the tallest tile suits best.
int usual_groups(const Offers *o);

// Each adds splits, unless they are there already.
void offer(const Offers *o, Split split);
void offer_usual_cuts(const Offers *o);
void offer_direct_stores(const Offers *o);
void offer_last_resorts(const Offers *o);

// Calls `offer_variants` for each count of groups that --subtiles allows. Fails if it asks for too few.
bool offer_fixed(const Offers *o, void (*offer_variants)(const Offers *, Split));

#endif
