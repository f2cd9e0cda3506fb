// What each instruction does, and which part of the SM it occupies.
#ifndef TWILL_REPLAY_OPCODE_H
#define TWILL_REPLAY_OPCODE_H

#include "replay/replay.h"

// Of one of an SM's four schedulers.
typedef enum Pipe {
    PIPE_NONE,
    PIPE_FMA,
    PIPE_FMA_PAIR, // two f32 in one instruction, which takes the FMA pipe twice
    PIPE_FMA_HALF, // the half of the FMA pipe that multiplies integers and 16-bit floats
    PIPE_ALU,
    PIPE_SFU,
    PIPE_TENSOR, // a warp's own MMA, on its scheduler's quarter of the tensor cores
    PIPE_UNIFORM,
    PIPE_SHUFFLE,
    PIPE_MEMORY,
    PIPES
} Pipe;

enum {
    WRITES_NOTHING = 1,
    WRITES_PREDICATES = 2, // and no register
    TAKES_FLOATS = 4,      // so a minus or bars on an operand change its sign bit
    BRANCHES = 8,          // so a guard that is unknown counts as false
    CONVERGES = 16,        // it waits for the warp's other lanes
    // A profile follows a warp by the instructions of these three kinds.
    SYNCHRONISES = 32,
    MULTIPLIES = 64,
    STORES = 128,
};

// One lane's operands, with their signs applied, and its results.
typedef struct Lane {
    const Sass *instruction;
    uint64_t in[SASS_OPERANDS];
    int count;
    uint64_t result;
    bool predicates[2];
    bool unknown; // the replay does not compute this form of the instruction
} Lane;

struct ReplayWarp;

// An instruction has `compute` if its results follow from each lane's operands, and else `execute`. With
// neither, its results are unknown.
typedef struct SassOpcode {
    const char *name;
    Pipe pipe;
    int traits;
    void (*compute)(Lane *lane);
    void (*execute)(struct ReplayWarp *warp, const Sass *instruction);
    Stall (*holds)(const struct ReplayWarp *warp, const Sass *instruction); // STALL_NONE once it may issue
} SassOpcode;

// Sets `info`, `uniform`, `outputs` and `width`.
void classify_instruction(Sass *instruction);

static inline bool sass_is(const Sass *instruction, int traits) {
    return instruction->info->traits & traits;
}

#endif
