// Loads, stores and TMA. Every access to global memory is taken to hit in L2.
#include "replay/state.h"

#include <math.h>
#include <string.h>

enum { WORD = 4, SHARED_BANKS = 32, MATRIX_ROWS = 8, MATRIX_ROW_WORDS = 4 };

static double bandwidth(const Replay *replay, int which) {
    return replay->target->machine.bandwidth.at[which].amount;
}

// Of one lane.
static int access_bytes(const Sass *instruction) {
    if (sass_has(instruction, MOD_U8) || sass_has(instruction, MOD_S8))
        return 1;
    if (sass_has(instruction, MOD_U16) || sass_has(instruction, MOD_S16))
        return 2;
    return WORD * instruction->width;
}

static int warp_bytes(const ReplayWarp *warp, const Sass *instruction) {
    return access_bytes(instruction) * __builtin_popcount(warp->active);
}

// A load of less than a word clears the rest, so a negative byte is not extended.
void replay_load_constant(ReplayWarp *warp, const Sass *instruction) {
    Lanes words[MATRIX_ROW_WORDS];
    int count = (int)min_of(instruction->width, COUNT_OF(words));
    uint32_t mask = UINT32_MAX >> 8 * (WORD - min_of(access_bytes(instruction), WORD));
    for (int word = 0; word < count; word++) {
        words[word] = read_operand_word(warp, input_of(instruction, 0), word);
        EACH_LANE (lane, words[word].same ? 1 : ALL_LANES)
            words[word].at[lane] &= mask;
    }
    for (int word = 0; word < count; word++)
        write_word(warp, &instruction->operands[0], word, &words[word]);
}

// The most different words that one bank must give.
static int count_passes(const Lanes *addresses, uint32_t lanes, int words) {
    uint32_t seen[SHARED_BANKS][WARP_THREADS];
    int counts[SHARED_BANKS] = {0};
    int passes = 1;
    EACH_LANE (lane, lanes) {
        for (int i = 0; i < words && i < MATRIX_ROW_WORDS; i++) {
            bool known = addresses->known >> lane & 1;
            uint32_t word =
                (known ? lane_value(addresses, lane) / WORD : lane * (uint32_t)words) + (uint32_t)i;
            uint32_t bank = word % SHARED_BANKS;
            int at = 0;
            while (at < counts[bank] && seen[bank][at] != word)
                at++;
            seen[bank][at] = word;
            counts[bank] += at == counts[bank];
            passes = (int)max_of(passes, counts[bank]);
        }
    }
    return passes;
}

// An instruction's bank conflicts are counted when it first runs.
static void use_shared_memory(ReplayWarp *warp, const Sass *instruction, uint32_t lanes, int words) {
    Replay *replay = warp->replay;
    int *passes = &replay->passes[instruction - replay->kernel->code.at];
    if (!*passes) {
        Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
        *passes = count_passes(&addresses, lanes, words);
    }
    double cycles =
        (double)*passes * SHARED_BANKS * WORD / bandwidth(replay, replay->target->shared_bandwidth);
    warp->read_cycle = port_take(&warp->block->sm->shared_port, replay->now, cycles);
    warp->result_cycle = warp->read_cycle + replay->target->shared_latency;
    warp->shared_done = warp->result_cycle;
}

typedef struct SharedWord {
    unsigned char *bytes;
    bool *unknown;
} SharedWord;

static SharedWord shared_word(const Replay *replay, uint32_t address, int word) {
    const ReplayBlock *block = &replay->blocks[(int)(address >> RANK_SHIFT) % replay->block_count];
    uint32_t offset = (address % (1U << RANK_SHIFT) + (uint32_t)(WORD * word)) % (SHARED_WINDOW_BYTES - WORD);
    return (SharedWord){block->shared + offset, block->shared_unknown + offset / WORD};
}

// Shared memory starts as zeros, and only threads' stores change it.
static Lanes load_shared_word(const ReplayWarp *warp, const Sass *instruction, const Lanes *addresses,
                              int word) {
    Lanes value = {.known = addresses->known, .same = addresses->same};
    EACH_LANE (lane, addresses->same ? 1 : warp->active) {
        SharedWord place = shared_word(warp->replay, lane_value(addresses, lane), word);
        memcpy(&value.at[lane], place.bytes, (size_t)min_of(access_bytes(instruction), WORD));
        if (!*place.unknown)
            continue;
        value.known &= addresses->same ? 0 : ~(1U << lane);
    }
    return value;
}

void replay_load_shared(ReplayWarp *warp, const Sass *instruction) {
    use_shared_memory(warp, instruction, warp->active, instruction->width);
    Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
    for (int word = 0; word < instruction->width; word++) {
        Lanes value = load_shared_word(warp, instruction, &addresses, word);
        write_word(warp, &instruction->operands[0], word, &value);
    }
}

static uint32_t staging_unit(uint32_t address) {
    return address % (1U << RANK_SHIFT) % SHARED_WINDOW_BYTES / STAGING_UNIT;
}

static void mark_staged(ReplayWarp *warp, const Lanes *addresses, uint32_t lanes) {
    EACH_LANE (lane, lanes & addresses->known)
        warp->block->staged[staging_unit(lane_value(addresses, lane))] = true;
}

void replay_store_shared(ReplayWarp *warp, const Sass *instruction) {
    use_shared_memory(warp, instruction, warp->active, instruction->width);
    Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
    for (int word = 0; word < instruction->width; word++) {
        Lanes value = read_operand_word(warp, input_of(instruction, 1), word);
        EACH_LANE (lane, warp->active & addresses.known) {
            SharedWord place = shared_word(warp->replay, lane_value(&addresses, lane), word);
            uint32_t bits = lane_value(&value, lane);
            memcpy(place.bytes, &bits, (size_t)min_of(access_bytes(instruction), WORD));
            *place.unknown = !(value.known >> lane & 1);
        }
    }
    mark_staged(warp, &addresses, warp->active);
}

static uint64_t combine(const Sass *instruction, uint64_t old, uint64_t operand) {
    if (sass_has(instruction, MOD_AND))
        return old & operand;
    if (sass_has(instruction, MOD_OR))
        return old | operand;
    if (sass_has(instruction, MOD_XOR))
        return old ^ operand;
    return sass_has(instruction, MOD_EXCH) ? operand : old + operand;
}

void replay_atomic_shared(ReplayWarp *warp, const Sass *instruction) {
    use_shared_memory(warp, instruction, warp->active, 1);
    Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
    Lanes operands = read_operand_word(warp, input_of(instruction, 1), 0);
    Lanes old = {.known = addresses.known};
    EACH_LANE (lane, warp->active & addresses.known) {
        SharedWord place = shared_word(warp->replay, lane_value(&addresses, lane), 0);
        memcpy(&old.at[lane], place.bytes, WORD);
        old.known &= ~((uint32_t)*place.unknown << lane);
        uint32_t changed = (uint32_t)combine(instruction, old.at[lane], lane_value(&operands, lane));
        memcpy(place.bytes, &changed, WORD);
        *place.unknown |= !(operands.known >> lane & 1);
    }
    write_word(warp, &instruction->operands[0], 0, &old);
}

// Eight lanes give the rows of each matrix.
void replay_move_matrices(ReplayWarp *warp, const Sass *instruction) {
    int rows = (int)min_of(MATRIX_ROWS * instruction->width, WARP_THREADS);
    uint32_t lanes = ALL_LANES >> (WARP_THREADS - rows);
    use_shared_memory(warp, instruction, lanes, MATRIX_ROW_WORDS);
    forget_outputs(warp, instruction);
    if (instruction->outputs)
        return;
    Lanes addresses = read_operand_word(warp, input_of(instruction, 0), 0);
    mark_staged(warp, &addresses, lanes);
}

// Spills hit in L1, which has shared memory's port. Every lane uses the same offset. The stack starts as
// zeros, since a word may be loaded before it is stored, for a selection that then passes it over.
void replay_local(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    if (!warp->stack) {
        warp->stack = NEW(replay->arena, Lanes, STACK_WORDS);
        for (int word = 0; word < STACK_WORDS; word++)
            warp->stack[word] = lanes_of(0);
    }
    uint32_t first = read_first_lane(warp, input_of(instruction, 0), 0) / WORD;
    for (int word = 0; word < instruction->width; word++) {
        Lanes *slot = &warp->stack[(first + (uint32_t)word) % STACK_WORDS];
        if (instruction->outputs) {
            write_word(warp, &instruction->operands[0], word, slot);
        } else {
            Lanes value = read_operand_word(warp, input_of(instruction, 1), word);
            merge_lanes(slot, &value, warp->active, value.known & ~warp->doubtful);
        }
    }
    warp->read_cycle = port_take(&warp->block->sm->shared_port, replay->now, instruction->width);
    warp->result_cycle = warp->read_cycle + replay->target->shared_latency;
}

// Waits for the warp's accesses to shared and tensor memory.
void replay_fence(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    warp->result_cycle = max_of(warp->shared_done, warp->replay->now + warp->replay->target->shared_latency);
}

// With multicast, more bytes land in an SM than it fetches from L2. All come through its one link.
int64_t start_load(Replay *replay, ReplayBlock *block, double fetched_bytes, double landed_bytes) {
    const Target *target = replay->target;
    double from_l2 = fetched_bytes / bandwidth(replay, target->l2_bandwidth);
    double into_shared = landed_bytes / target->landing_rate;
    double cycles =
        fmax(from_l2, landed_bytes / fmax(target->sm_load_rate, bandwidth(replay, target->l2_bandwidth)));
    block->sm->arriving_cycles += into_shared;
    return port_take(&block->sm->load_port, replay->now, cycles) + target->load_latency;
}

static uint64_t global_address(const Lanes words[2], uint32_t lane) {
    return (uint64_t)lane_value(&words[1], lane) << 32 | lane_value(&words[0], lane);
}

static bool read_global(const Replay *replay, uint64_t address, int size, uint32_t *value) {
    VEC_EACH (known, &replay->launch->memory) {
        uint64_t offset = address - known->address;
        if (offset < known->size && offset + (uint64_t)size <= known->size) {
            memcpy(value, known->bytes + offset, (size_t)size);
            return true;
        }
    }
    return false;
}

// A thread's own load is taken to need half the time of TMA's, which also fetches and walks a tensor map.
static int64_t thread_load(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    int bytes = warp_bytes(warp, instruction);
    return start_load(replay, warp->block, bytes, bytes) - replay->target->load_latency / 2;
}

// Whether this SM's threads loaded every sector not long ago, as when a table is walked.
static bool hits_in_l1(ReplayWarp *warp, const Lanes words[2]) {
    if (warp->active & ~words[0].known)
        return false;
    bool hits = true;
    EACH_LANE (lane, warp->active) {
        uint64_t sector = global_address(words, lane) / SECTOR_BYTES;
        uint64_t *tag = &warp->block->sectors[sector % CACHED_SECTORS];
        hits &= *tag == sector + 1;
        *tag = sector + 1;
    }
    return hits;
}

static bool is_counter(const Replay *replay, uint64_t address) {
    VEC_EACH (counter, &replay->counters)
        if (counter->address == address)
            return true;
    return false;
}

// Other blocks change a counter too, so its value is unknown, and a loop that polls it ends at once.
void replay_load_global(ReplayWarp *warp, const Sass *instruction) {
    const SassOperand *address = input_of(instruction, 0);
    Lanes words[2] = {read_operand_word(warp, address, 0), read_operand_word(warp, address, 1)};
    if (warp->active &&
        is_counter(warp->replay, global_address(words, (uint32_t)__builtin_ctz(warp->active)))) {
        forget_outputs(warp, instruction);
        warp->result_cycle = thread_load(warp, instruction);
        return;
    }
    int size = (int)min_of(access_bytes(instruction), WORD);
    for (int word = 0; word < instruction->width; word++) {
        Lanes value = {0};
        EACH_LANE (lane, warp->active & words[0].known) {
            uint64_t at = global_address(words, lane) + (uint64_t)(WORD * word);
            value.known |= (uint32_t)read_global(warp->replay, at, size, &value.at[lane]) << lane;
        }
        write_word(warp, &instruction->operands[instruction->outputs - 1], word, &value);
    }
    const Replay *replay = warp->replay;
    warp->result_cycle = hits_in_l1(warp, words) ? replay->now + replay->target->shared_latency
                                                 : thread_load(warp, instruction);
}

static int64_t start_store(ReplayWarp *warp, int bytes) {
    Replay *replay = warp->replay;
    return port_take(&warp->block->sm->store_port, replay->now,
                     bytes / bandwidth(replay, replay->target->l2_bandwidth));
}

void replay_store_global(ReplayWarp *warp, const Sass *instruction) {
    warp->read_cycle = start_store(warp, warp_bytes(warp, instruction));
}

static uint64_t *counter_at(Replay *replay, uint64_t address) {
    VEC_EACH (counter, &replay->counters)
        if (counter->address == address)
            return &counter->value;
    int index = VEC_PUSH(replay->arena, &replay->counters, (GlobalCounter){.address = address});
    return &replay->counters.at[index].value;
}

// One lane's atomic on an integer is taken to count work tiles from 0. Every other cluster on the GPU then
// does the same, so this one gets its turn once a round.
void replay_atomic_global(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    forget_outputs(warp, instruction);
    warp->result_cycle = thread_load(warp, instruction);
    if (__builtin_popcount(warp->active) > 1 || strstr(instruction->opcode, ".F"))
        return;
    uint64_t numbers[2] = {0}; // the address and the operand
    for (int i = 0; i < 2; i++)
        for (int word = 0; word < (i ? instruction->width : 2) && word < 2; word++)
            numbers[i] |= (uint64_t)read_first_lane(warp, input_of(instruction, i), word) << 32 * word;
    uint64_t *counter = counter_at(replay, numbers[0]);
    for (int word = 0; word < instruction->width && word < 2; word++) {
        Lanes old = lanes_of((uint32_t)(*counter >> 32 * word));
        write_word(warp, &instruction->operands[instruction->outputs - 1], word, &old);
    }
    uint64_t clusters = (uint64_t)(replay->launch->resident / replay->block_count);
    *counter = combine(instruction, *counter, numbers[1] * (sass_has(instruction, MOD_ADD) ? clusters : 1));
}

void replay_copy_by_threads(ReplayWarp *warp, const Sass *instruction) {
    warp->copies_done = thread_load(warp, instruction);
}

void replay_copy_commit(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    warp->result_cycle = warp->copies_done;
}

// The first operand's second register has the barrier. The bytes are timed where they are expected, so this
// only counts who fetches them.
void replay_tma_load(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    SassOperand registers = {.kind = SASS_REGISTER, .reg = instruction->operands[0].reg};
    uint32_t address = read_first_lane(warp, &registers, 1);
    bool multicast = sass_has(instruction, MOD_MULTICAST);
    uint32_t ranks =
        multicast ? (1U << replay->block_count) - 1 : 1U << (address >> RANK_SHIFT) % WARP_THREADS;
    EACH_LANE (rank, ranks) {
        Copies *copies = &mbarrier_of_block(replay, (int)rank, address)->copies[warp->announcement];
        copies->all++;
        copies->fetched += (int)rank == warp->block->rank;
        copies->landed += multicast || (int)rank == warp->block->rank;
    }
}

// It is taken to move all that threads have stored from its address on, up to the first gap.
static void store_staged(ReplayWarp *warp, const SassOperand *address) {
    Replay *replay = warp->replay;
    ReplayBlock *block = warp->block;
    int bytes = 0;
    uint32_t unit = staging_unit(read_first_lane(warp, address, 0));
    for (; unit < SHARED_WINDOW_BYTES / STAGING_UNIT && block->staged[unit]; unit++) {
        block->staged[unit] = false;
        bytes += STAGING_UNIT;
    }
    block->sm->waiting_cycles += bytes / bandwidth(replay, replay->target->shared_bandwidth);
    warp->stores_done = start_store(warp, bytes) + replay->target->shared_latency;
}

void replay_tma_store(ReplayWarp *warp, const Sass *instruction) {
    store_staged(warp, &instruction->operands[0]);
}

void replay_bulk_store(ReplayWarp *warp, const Sass *instruction) {
    store_staged(warp, &instruction->operands[1]);
}

void replay_tma_commit(ReplayWarp *warp, const Sass *instruction) {
    (void)instruction;
    warp->result_cycle = warp->stores_done;
    warp->read_cycle = warp->stores_done;
}

// Cluster launch control. As with a counter, this cluster gets one of each round of launches. The response
// has the block's index, and then whether there was one.
void replay_cancel_launch(ReplayWarp *warp, const Sass *instruction) {
    Replay *replay = warp->replay;
    const int *grid = replay->launch->grid;
    int64_t next = (int64_t)++replay->cancelled * replay->launch->resident;
    uint32_t y = (uint32_t)(next / grid[0] % grid[1]);
    uint32_t z = (uint32_t)(next / grid[0] / grid[1]);
    uint32_t response[] = {(uint32_t)(next % grid[0]), z << 16 | y, z < (uint32_t)grid[2], 0};
    uint32_t address = read_first_lane(warp, &instruction->operands[0], 0) % (1U << RANK_SHIFT);
    for (int rank = 0; rank < replay->block_count; rank++) {
        for (int word = 0; word < COUNT_OF(response); word++) {
            SharedWord place = shared_word(replay, (uint32_t)rank << RANK_SHIFT | address, word);
            memcpy(place.bytes, &response[word], WORD);
            *place.unknown = false;
        }
    }
}
