// A loop body described by its costs alone, and the machine that it runs on: what the solver reads.
// docs/graph-format.md gives the meaning of every field, and docs/scheduling.md the rules.
#ifndef TWILL_GRAPH_GRAPH_H
#define TWILL_GRAPH_GRAPH_H

#include "base/yaml.h"

enum {
    LOADER = -2, // the group of variable-latency ops
    MAX_OPS = 256,
    MAX_EDGES = 4096,
    MAX_GROUPS = 16,
    MAX_DISTANCE = 16,
    MAX_STAGES = 32,
    MAX_RESOURCES = 256, // units, memories, bandwidths or rings, each
    MAX_USES = 1024,     // of all ops together
    MAX_NUMBER = 1 << 24,
};

// A unit and its capacity, a memory and its size, or a channel and the traffic that it takes in a cycle.
typedef struct Resource {
    const char *name;
    int amount;
} Resource;
typedef VEC(Resource) Resources;

typedef struct Machine {
    Resources units, memories, bandwidth;
    int groups;
    int narrow;           // the last so many of the groups take only the ops that are pinned to them
    int regs, regs_total; // or NONE
    bool in_order;
    const YamlNode *target, *costs; // for lowering kernels; NULL in a machine that serves only graphs
} Machine;

typedef struct Use {
    int unit, at, cycles, count;
} Use;

// How much of one of the machine's memories, or of its bandwidths.
typedef struct Share {
    int resource, amount;
} Share;
typedef VEC(Share) Shares;

typedef struct Op {
    const char *name;
    Place place;
    int cycles, issue, regs, transfer;
    int resident; // registers that its group holds through the whole loop
    VEC(Use) uses;
    Shares memory;
    Shares traffic; // in a trip
    bool variable_latency;
    int group;          // its pin, or NONE
    int with;           // an op that shares its group, or NONE
    int ring;           // the ring that it writes, or NONE
    const char *mirror; // a label that the same op of each sub-tile has; or NULL
} Op;

typedef struct Edge {
    int from, to;
    Place place;
    int delay, distance, hold;
    bool blocking, local, data;
    bool unbroken; // no back-edge of the group's loop may fall between its ends; implies `local`
} Edge;

// Slots of a memory that hold the results of one or more ops, trip after trip.
typedef struct Ring {
    const char *name;
    int memory, slot;
    int depth;          // the least number of slots
    bool crossing_only; // it exists only for edges that cross groups
} Ring;

// start[to] + distance * ii >= start[from] + delay, and no more: it makes no op wait. A strategy adds these
// to its own copy of a graph, and no file has any.
typedef struct Lag {
    int from, to, distance, delay;
} Lag;
typedef VEC(Lag) Lags;

// The option that a choice has.
typedef struct Pick {
    const char *choice, *option;
} Pick;
typedef VEC(Pick) Picks;

typedef struct Graph {
    const char *name;
    Machine machine;
    VEC(Op) ops;
    VEC(Edge) edges;
    VEC(Ring) rings;
    Lags lags;
    const struct Menu *menu;     // what it leaves open (choices.h); or NULL
    const struct Graph *offered; // the one with a menu that it was selected from; or NULL
    Picks picks;                 // that gave it: of that menu, or of the lowering's choices
} Graph;
typedef VEC(const Graph *) Graphs;

typedef enum Proof { PROOF_NONE, PROOF_BOUND, PROOF_SOLVER } Proof;

// What settled a question about the interval.
typedef enum Finder { BY_NOBODY, BY_BOUND, BY_SEARCH, BY_Z3 } Finder;

typedef enum Strategy {
    STRATEGY_JOINT,
    STRATEGY_SEQUENTIAL,
    STRATEGY_DOUBLE_BUFFERED,
    STRATEGY_SPECIALISED,
    STRATEGY_PIPELINED,
    STRATEGY_TWO_PHASE,
    STRATEGY_COUNT
} Strategy;
extern const char *const STRATEGY_NAMES[]; // ends with NULL

typedef struct Schedule {
    int64_t ii, bound;
    int stages;
    Proof proof;
    int64_t *start; // of each op; the earliest is 0
    int *group;     // of each op; LOADER, or 0 and up

    // How it came about.
    Strategy strategy;
    int max_stages;             // the limit within which `proof` holds
    Finder found_by, proved_by; // the first schedule with this `ii`; the refutation of the `ii` below
    int64_t deeper_ii;          // a smaller interval that more stages allow; or 0
    int deeper_stages;          // the fewest that it takes
    const char *standing;       // with PROOF_NONE, how good it is, in words; or NULL
    struct Schedule *others;    // further schedules with this `ii`; NULL unless they were asked for
    int other_count;
    const char *made_for; // the problem_hash of the file that it was read from; or NULL
    int64_t rounded_ii;   // the interval that it had with rounded costs; or 0
    double scale;         // real cycles to one of those
} Schedule;
typedef VEC(Schedule) Schedules;

static inline Finder schedule_prover(const Schedule *schedule) {
    if (schedule->proof != PROOF_SOLVER)
        return schedule->proof == PROOF_BOUND ? BY_BOUND : BY_NOBODY;
    return schedule->proved_by;
}

static inline int machine_wide_groups(const Machine *machine) {
    return machine->groups - machine->narrow;
}

// An op with nothing pinned or linked, whose issue is its cycles.
static inline Op op_default(const char *name, int cycles) {
    return (Op){.name = name, .cycles = cycles, .issue = cycles, .group = NONE, .with = NONE, .ring = NONE};
}

#endif
