// How work tiles reach blocks, and what the host can know of each before the launch.
#ifndef TWILL_PLAN_WORK_H
#define TWILL_PLAN_WORK_H

#include "ir/program.h"

typedef enum Tiles { TILES_BY_TRIPS = -1, TILES_STATIC, TILES_PLANNED, TILES_STEAL } Tiles;

enum { BAND_ROWS = 16 }; // where work tiles are not sorted by their length
enum { GREEDY = -1, UNKNOWN_ON_HOST = -1, COUNTER_BYTES = 8 };

#define POLICY_DECLARATION "extern \"C\" __device__ bool twill_keep_stealing(int stolen, int tile, int tiles)"

// Shared memory through which stolen work tiles reach the roles, and the most that it takes once aligned.
enum { MAILBOX_BYTES = 64, MAILBOX_ALIGNMENT = 16, MAILBOX_ROOM = MAILBOX_BYTES + MAILBOX_ALIGNMENT };

// One dimension of a store. If its `extent` elements from `index` miss the tensor, or `end`, it writes
// nothing.
typedef struct StoreSpan {
    ValueId index, size, end; // values; `size` is the tensor's extent, and `end` may be -1
    int extent;
} StoreSpan;

typedef struct Effect {
    int level;            // the spine's loops around it
    VEC(StoreSpan) spans; // those that the host can compute
} Effect;

// A zeroed one deals work tiles statically.
typedef struct Work {
    Tiles tiles;
    // With `set_bytes`, the longest work tiles come first within sets whose tensors take no more than that.
    // Trips change along grid[lengthening], and `rising` says in which direction.
    int64_t set_bytes;
    int lengthening;
    bool rising;
    bool has_divisors;   // the host gives the kernel each extent as a Divisor, and any Bands
    int fastest, banded; // the kernel's order of work tiles; as in Kernel

    // A step in a chain's one launch takes its work tiles from a record. The block then has this many compute
    // groups,
    // and one more warp group for the loader and the issuer. Else it is 0.
    int block_groups;

    int overhead; // of a streamed loop whose trips vary: what a work tile costs beside them, in trips; else 0

    // Stealing.
    bool cancels;         // by cluster launch control, and not by a counter
    int most_steals;      // of a block, or GREEDY
    const Source *policy; // that is linked in, and decides in place of `most_steals`; or NULL
    int mailbox;          // its offset in shared memory

    // Planning.
    int devices;
    bool *tables; // each tensor: trip counts depend on it, so the planner reads a copy on the host
    int *levels;  // of each value that the planner computes: inside how many loops; else UNFORESEEN
    bool counted[MAX_LOOP_DEPTH]; // each loop of the spine: it computes the bounds. Any other is taken to
                                  // make one trip
    VEC(Effect) effects;
    uint32_t ii, moving[MAX_LOOP_DEPTH + 1]; // as in Costs
    int stages;
} Work;

// The index whose extent is the width of the Bands; or NONE. Their height is the extent of `fastest`, or with
// `set_bytes` the product of all others.
static inline int band_columns(const Work *work) {
    return work->set_bytes ? work->lengthening : work->banded;
}

// The n-th of the other indices, from the one that changes fastest; or NONE past the last.
static inline int walked_index(const Work *work, int count, int n) {
    if (work->fastest != NONE && n-- == 0)
        return work->fastest;
    for (int index = count; index-- > 0;)
        if (index != work->fastest && index != band_columns(work) && n-- == 0)
            return index;
    return NONE;
}

// What the user asks for.
typedef struct WorkChoice {
    Tiles tiles;
    bool limited; // `most_steals` or `policy` was given
    int most_steals;
    const Source *policy;
    int devices;
    bool dependent;   // as in Launch
    bool drains;      // each work tile ends before the next begins
    int block_groups; // as in Work
} WorkChoice;

// host_values.c
bool trips_vary(Arena *arena, const Program *program);
// The first index of the grid with which the trips of a loop may vary; or else the count of its indices.
int first_varying_index(Arena *arena, const Program *program);
// A grid index along which the trips only rise or only fall, as far as the loop's bounds show; or NONE.
int find_lengthening(Arena *arena, const Program *program, bool *rising);
bool is_loaded_in_loop(const Program *program, TensorId tensor); // the pipelined loop loads tiles of it
void find_host_values(Arena *arena, const Program *program,
                      Work *work); // its tables, levels, counted and effects

#endif
