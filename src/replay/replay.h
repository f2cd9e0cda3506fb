// Replays a kernel's machine code on a model of one SM, cycle by cycle. It computes the integers that decide
// branches and barriers, and no data. It knows nothing of schedules; docs/replay.md has the model.
#ifndef TWILL_REPLAY_REPLAY_H
#define TWILL_REPLAY_REPLAY_H

#include "base/watch.h"
#include "replay/sass.h"
#include "target/target.h"

// What a warp does in a cycle: it issues, or one of these holds it.
typedef enum Stall {
    STALL_NONE,
    STALL_FIXED,
    STALL_OTHER_WARP,
    STALL_PIPE,
    STALL_MMA_DISPATCH,
    STALL_REGISTERS,
    STALL_CODE,
    STALL_SFU,
    STALL_MEMORY,
    STALL_MMA_QUEUE,
    STALL_MMA_RESULT,
    STALL_MBARRIER,
    STALL_BARRIER,
    STALLS
} Stall;

const char *stall_name(Stall stall);

// Global memory whose contents are known, such as a table of offsets. A load from any other is unknown.
typedef struct KnownMemory {
    uint64_t address;
    size_t size;
    const unsigned char *bytes;
} KnownMemory;

typedef struct ReplayLaunch {
    int grid[3], block[3], cluster[3]; // a cluster of ones is none
    int resident;                      // blocks that the GPU runs at once
    int neighbours;                    // other blocks on the first one's SM
    void **arguments;                  // one for each of the kernel's parameters
    VEC(KnownMemory) memory;
    bool has_rare_paths; // a warp's vote on data guards one, so no lane is taken to dissent
    int64_t most_cycles; // after which it stops
    const Watch *watch;
} ReplayLaunch;

// The cycles that a warp waited to issue one instruction, and the main cause.
typedef struct StallPlace {
    int instruction;
    int64_t runs, cycles;
    Stall cause;
} StallPlace;

typedef struct ReplaySpan {
    int64_t begin, end;
    Stall state; // of a warp: STALL_NONE, which includes short stalls, or a long wait
    int warp;    // of the tensor cores: the one that issued the work
} ReplaySpan;
typedef VEC(ReplaySpan) ReplaySpans;

// Neighbouring warps that run the same loop. Its figures are those of the first.
typedef struct ReplayRole {
    const char *name; // the caller's; or NULL
    int first_warp, warps;
    int64_t cycles[STALLS];
    VEC(StallPlace) places; // the longest first
    VEC(StallPlace) loop;   // each instruction that most iterations run, in the order of the code
    int64_t iterations;
    // Of its steady loop; 0 if it has none. An iteration of that loop may hold several trips.
    double iteration_cycles;
    int unroll; // an iteration holds so many trips, or else one; 0 if that is not known
    double trip_cycles, trip_instructions, trip_mma_cycles;
    int64_t steady_cycle; // when some trip of that loop began
    int work_tiles;
    ReplaySpans spans;
} ReplayRole;

// All of the first block.
typedef struct Replayed {
    const SassKernel *kernel;
    int64_t cycles;
    bool finished;         // false if it was stopped after the launch's `most_cycles`
    double mma_cycles;     // that its MMAs take at the full rate
    int64_t data_branches; // whose condition was unknown; they fell through
    VEC(const char *) unknown_opcodes;
    VEC(ReplayRole) roles;
    const ReplayRole *pacer; // the role whose trip stands for the block's; NULL if no role has a loop
    int work_tiles;
    ReplaySpans mma_spans;
} Replayed;

enum { MOST_REPLAYED_CYCLES = 8000000, MOST_SPANS = 20000 };

// A deadlock or a trap is STATUS_NO.
bool replay(Diag *diag, const Target *target, const SassKernel *kernel, const ReplayLaunch *launch,
            Replayed *replayed);

// Says how long a trip is, roughly. Each role's loop is then taken to hold the nearest count of trips
// that it can.
void replayed_set_trip(Replayed *replayed, double cycles);

// The cycles of a work tile beyond its trips at the steady rate. NaN without steady trips of MMAs.
double replayed_tile_overhead(const Replayed *replayed);

#endif
