// The compiler's tuning constants, each with its reason. No value here can make a kernel wrong. Costs are in
// the machine files, and the hardware's limits in target/target.h.
#ifndef TWILL_BASE_TUNABLES_H
#define TWILL_BASE_TUNABLES_H

enum {
    // Choosing among splits

    // A later split has more exchanges than the model sees, so it must win by one part in this many.
    SPLIT_MARGIN = 32,
    // A schedule that keeps a unit or a bandwidth this busy leaves other splits little to gain, so those
    // that are marked TRY_IF_SLOW are not solved.
    GOOD_ENOUGH_PERCENT = 92,
    // A split that does not fit is lowered with each other option, unless it has more choices than this. In a
    // loop that large one option is seldom enough.
    MOST_MISFIT_CHOICES = 16,
    // Combinations of options that are lowered, whatever the budget. A lowering costs about so many of the
    // budget's units for each task, and the combinations are solved on one part in so many of it.
    MOST_COMBINATIONS = 65536,
    LOWERING_UNITS_PER_TASK = 200,
    COMBINING_PARTS = 8,
    // Tasks that are rolled up took 7 to 35% more instructions, and their schedule is rated this much slower.
    ROLLING_PERCENT = 10,
    // A schedule that may spill is taken if its interval is under this much of a safer one's.
    RISK_PERCENT = 75,
    // The same for one that still keeps half of the margin of registers.
    HALF_RISK_PERCENT = 85,
    // Accumulator registers of a thread, up to which one group holds a whole work tile and two take turns.
    // It leaves a third of the 240 for the code after the loop.
    MOST_TEAM_REGS = 160,

    // Times that --fit solves again, with 8 registers fewer each time. Each costs a run of the assembler.
    FIT_ATTEMPTS = 4,
    // Cycles for which `tune` replays a candidate: a hundred trips or more, in about half a second.
    TUNER_REPLAY_CYCLES = 400000,

    // Canonical forms

    // Sweeps of one pass over a program. Each undoes a level of nesting at least, and kernels have a few.
    MOST_REWRITE_ROUNDS = 16,
    // A rule looks this many operations deep into an operand, so a sweep takes linear time.
    MOST_PATTERN_DEPTH = 6,
    // A row of this length or more is long, and is folded. A shorter one gains less than its reduction across
    // lanes costs.
    LEAST_LONG_ROW = 256,
    // A row of an odd length is cut into aligned strips from this length on, even if it would fit whole.
    LEAST_ALIGNED_ROW = 4096,
    // It is folded, as far as it can be, into a sub-tile for each of this many groups, if a block has them.
    FOLDED_GROUPS = 2,
    // Up to this many rows get a warp each. More fill half of a sub-tile as they are.
    MOST_FOLDED_LINES = 16,
    // Long rows stay whole if two groups can hold them, with 128 registers in each thread; and if shared
    // memory has room to fetch the next work tile's meanwhile.
    MOST_WHOLE_ELEMENTS = 32768,
    LEAST_WHOLE_SLOTS = 2,
    // Else a strip has at most this many elements, and leaves room for so many slots of each load.
    MOST_STRIP_ELEMENTS = 16384,
    STRIP_SLOTS = 3,
    // A strip of a single row has a multiple of this, which is 8 columns for each thread of a group.
    STRIP_STEP_ELEMENTS = 1024,
    // A load of the loop may be cut into pieces of so many columns, which is what the widest sub-tile reads.
    // One with fewer bytes has enough slots as it is.
    PIECE_COLS = 256,
    LEAST_CUT_BYTES = 32768,

    // Lowering

    // A smaller variable is cheaper to copy than to wait for, so it may have several versions.
    LEAST_UNCOPIED_REGS = 8,
    // A tile in tensor memory with several readers is loaded once if it takes no more registers than this,
    // which is half of a thread's. A larger one is loaded by each reader, a few columns at a time.
    MOST_COPIED_REGS = 128,
    // Each sub-tile reduces a vector of up to this length for itself, which costs less than an exchange.
    MOST_REPLICATED_COLS = 32,
    // A shorter use of a unit, in cycles, slips between another group's instructions and reserves nothing.
    LEAST_RESERVATION = 48,
    // Arithmetic that takes fewer cycles may drift past a wait or a signal, which costs less than pinning it.
    LEAST_PINNED_CYCLES = 32,
    // Others that keep a channel busier than this must wait in turn, so a task's own waits stop growing.
    // It is fitted to the replay.
    MOST_BUSY_PERCENT = 60,
    // Two groups that keep a unit this busy meet on it often enough to pay for taking turns.
    CONTENDED_PERCENT = 40,
    // Groups take no turns on tensor cores that are busy for less of the time than this.
    LEAST_TURNS_PERCENT = 25,
    // The loader computes the indices of a gather if they have no more terms than this. Else the groups load
    // it.
    MOST_INDEX_TERMS = 128,
    // A task that is a loop has at least so many instructions in a pass, which hide its branch and its
    // latencies.
    LEAST_PASS_INSTRUCTIONS = 160,
    // Masks' conditions are small. Past this depth of operations nothing is concluded of one.
    MOST_CONDITION_DEPTH = 10,
    // Shared memory is set aside for the barriers of this many slots of each tile in tensor memory.
    RESERVED_TMEM_SLOTS = 4,

    // Planning

    // Staging buffers of each warp, if there is room: one is filled while TMA reads the other.
    STAGING_SLOTS = 2,
    // Slots of a tile that is fetched outside the loop: the next work tile's arrives during this one.
    OUTER_DEPTH = 2,
    // Spare shared memory deepens the loop's rings up to this, which is also the most that a loop unrolls.
    STREAM_DEPTH = 8,
    // Slots of a tile in tensor memory, if there is room: the next MMA runs while a group reads the last.
    SPARE_TMEM_SLOTS = 2,
    // Of the instruction cache, for all steady loops after unrolling. The rest is for masks and epilogues.
    MOST_UNROLLED_PERCENT = 75,
    // And for all stages of the loops, where a seam adds some. Unrolling and the code outside them need the
    // rest.
    MOST_STAGED_PERCENT = 35,
    // And for the loops before their long tasks are rolled up too. The count of instructions may be a tenth
    // short.
    MOST_UNROLLED_TASKS_PERCENT = 90,
    MOST_UNROLLED_ITERATIONS = STREAM_DEPTH,
    // Of the loader, for the starts of the rows that it gathers in every trip.
    MOST_KEPT_ROW_REGS = 32,
    // Registers of a thread for the parts of a split loop that are loaded together: a quarter of the most.
    MOST_JOINED_REGS = 64,
    // Up to this many stages, each trip count too small to fill the pipeline gets straight code. That code
    // grows with the cube of the stages.
    MOST_SPECIALISED_STAGES = 4,
    // In all copies of a loop's body. NVRTC takes tens of seconds for more.
    MOST_REPEATED_INSTRUCTIONS = 12000,
    // Work tiles overlap in loops of up to this many stages. Each stage but one adds a copy of the loop's
    // body.
    MOST_OVERLAPPED_STAGES = 3,
    // Registers that a thread may hold for the old work tile beside the new one's: a few values for each row.
    MOST_DOUBLED_REGS = 16,
    // Index arithmetic may leave the loops if no group takes more than this much of its registers.
    MOST_HOISTING_PERCENT = 40,
    // A group with fewer registers to spare spills in a seam, where two work tiles' scalars meet the code
    // after the loop.
    SEAM_SPARE_REGS = 24,
    // In a longer iteration ptxas finds much to share between a seam and the loop, and spills to keep it.
    MOST_SEAM_INSTRUCTIONS = 1024,
    // L2 has two halves, each of which may hold a copy, and the next set of work tiles begins before one
    // ends.
    SETS_IN_L2 = 3,
    // Equal work tiles need no balancing. A block that steals them exits after this many, so that other
    // streams get a share of its SM.
    EQUAL_TILES_STEALS = 15,

    // The solver's effort, in Z3 resource units, unless --budget says otherwise

    GRAPH_BUDGET = 32000000,  // a graph file is one problem, and its users want the proof
    KERNEL_BUDGET = 4000000,  // a kernel file is one problem for each split
    RIVAL_BUDGET = 1000000,   // a split that has another to beat gets the whole only once it has won
    CHOICES_BUDGET = 2000000, // and the split that wins is solved again with each other option
    TRIAL_BUDGET = 200000,    // a refusal tries many params to suggest one, and needs no optimum
    ATTEMPT_BUDGET = 1000000, // an earlier release's schedule fixes most of the search
    DEEPER_BUDGET = 8000000,  // a graph file is searched again without its stage limit
    CORE_BUDGET = 24000000,   // `explain` solves again for each constraint that it tries to drop
    WHAT_IF_BUDGET = 3000000, // and once for each change that it weighs, as for a split
};

// Registers move from equal groups to the loader. A group keeps, and the loader gets, so many beyond what it
// is thought to need. A loader whose lanes copy, or that serves every step of a program, gets up to the last
// figure.
enum { KEPT_SPARE = 48, LOADER_SPARE = 32, ENOUGH_FOR_LOADER = 104 };

// --auto.
enum {
    AUTO_ATTEMPTS = 16,       // points that are solved. With more, a choice takes over two seconds
    AUTO_BUDGET = 100000,     // for each; the winner is then solved with the usual budget
    AUTO_GAIN_PERCENT = 101,  // a point that could gain less than this is not solved
    AUTO_ALONE_PERCENT = 105, // a point that is slower than this with clusters is not solved without
    AUTO_SPLITS = 4,       // counts of runs that are tried to fill the SMs, and the most runs for a last wave
    AUTO_RECORD_PARTS = 4, // runs join in a cluster only if that takes one part in so many of shared memory
    AUTO_DRAM_PERCENT = 95,   // more blocks for each SM are tried only if DRAM is less busy than this,
    AUTO_TENSOR_PERCENT = 60, // and the tensor cores than this
    AUTO_STREAM_PERCENT = 95, // a loop is streamed only if its waves are less full than this
    AUTO_WAVE_PERCENT = 90,   // runs must shorten the waves to this, to pay for their joining
};

#endif
