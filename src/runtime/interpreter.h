// The state of one run of the reference.
#ifndef TWILL_RUNTIME_INTERPRETER_H
#define TWILL_RUNTIME_INTERPRETER_H

#include "runtime/reference.h"
#include "runtime/tile_math.h"

// Who last wrote an element of a tensor, or first read it.
typedef struct Writer {
    int value; // one more than its index; 0 for nobody
    int work_tile;
    int position; // in the tile that was written
} Writer;

// A carry's values of the last `depth` trips; trip t is in slot t % depth.
typedef struct History {
    int depth;
    Tile slots[MAX_PREV];
} History;

typedef struct Interpreter {
    Arena *arena;
    Diag *diag;
    const Program *program;
    Array *arrays;
    Tile *tiles; // of each value; a dead one has no elements
    History *histories;
    Writer **writers; // of each written tensor; NULL in a perturbed run
    Writer **readers; // the same, of each that is also read
    Noise *noises;    // of each value; NULL unless the run is perturbed
    bool unrounded;   // see SAMPLE_UNROUNDED
    Indices *stored;  // of each tensor, in the arena of `diag`; or NULL
    float *scratch;

    Ints live[MAX_REGIONS];            // the values of each region that something stored depends on
    double costs[MAX_REGIONS], spent;  // in units of one element's work
    double expected_work, next_report; // all of the work, as it seems so far; when `watch` hears again
    const Watch *watch;
    int work_tile, work_tiles,
        work_tiles_done; // the first is a number in the grid; the others count those run
    const Ints *chosen;  // the work tiles to run; NULL for all
    TripCounter *count;  // if set, nothing is stored
    void *context;
    int *grid_extents, *grid_point;
    int64_t trips_done[MAX_LOOPS];
} Interpreter;

static inline int interpreter_integer(const Interpreter *interpreter, int value) {
    return interpreter->tiles[value].at->i;
}

// Each fails where the result would depend on the order of the work tiles.
bool interpret_load(Interpreter *interpreter, int value);
bool interpret_store(Interpreter *interpreter, int value); // or an add_to

#endif
