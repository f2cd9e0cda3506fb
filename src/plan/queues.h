// The list scheduler that deals work tiles to a queue for each SM. It is both C and C++: the library includes
// it, and generated files carry a copy, for which a line `//- name ...` begins each part.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

//- capped
static inline uint64_t capped(uint64_t count) {
    return count < 0x3FFFFFFF ? count : 0x3FFFFFFF;
}

//- Costs Tally weigh
// In cycles. moving[n] is what the loads and stores inside n loops take at an SM's share of the bandwidth.
typedef struct Costs {
    int loops, stages;
    uint32_t ii, moving[5];
} Costs;

// How often a work tile passes through what stands inside n loops, and enters the innermost to make a trip.
typedef struct Tally {
    uint64_t passes[5], entries;
} Tally;

// Twice the work tile's cycles, and one more if it is memory-bound.
static inline uint32_t weigh(const Costs *costs, const Tally *tally) {
    uint64_t trips = capped(tally->passes[costs->loops]), outside = 0;
    for (int level = 0; level < costs->loops; level++)
        outside += capped(tally->passes[level]) * costs->moving[level];
    uint64_t cycles =
        capped(outside + capped(trips + capped(tally->entries) * (costs->stages - 1)) * costs->ii);
    bool memory_bound = outside + trips * costs->moving[costs->loops] > trips * costs->ii;
    return (uint32_t)(2 * (cycles ? cycles : 1) + memory_bound);
}

//- Tournament tournament_start
// Finds the least loaded queue, and of equals the first. Each node holds the least key below it.
typedef struct Tournament {
    uint64_t *keys; // a queue's load, then `bits` bits of its number
    int bits;
} Tournament;

// `keys` has room for four times the queues.
static inline Tournament tournament_start(uint64_t *keys, uint32_t queues) {
    Tournament tournament = {keys, 0};
    while (1u << tournament.bits < queues)
        tournament.bits++;
    size_t leaves = (size_t)1 << tournament.bits;
    for (size_t queue = 0; queue < leaves; queue++)
        keys[leaves + queue] = queue < queues ? queue : UINT64_MAX;
    for (size_t node = leaves - 1; node > 0; node--)
        keys[node] = keys[2 * node];
    return tournament;
}

// Adds to the load of the least loaded queue, and gives that queue's new key.
static inline uint64_t tournament_add(Tournament tournament, uint64_t cycles) {
    uint64_t leaves = (uint64_t)1 << tournament.bits, *keys = tournament.keys;
    uint64_t key = keys[1] + (cycles << tournament.bits), least = key, node = leaves + (key & (leaves - 1));
    for (; node > 1; node /= 2) {
        keys[node] = least;
        least = keys[node ^ 1] < least ? keys[node ^ 1] : least;
    }
    keys[1] = least;
    return key;
}

//- Deal plan_words scratch_words can_deal
// A device's plan is 32-bit words: the format's version, `tiles`, `blocks`, each size, where each block's
// queue starts, and the queues. A queue is the numbers of its work tiles, and then all ones.
typedef struct Deal {
    uint32_t tiles, blocks; // blocks on each device
    uint32_t cluster;       // so many neighbouring blocks take neighbouring work tiles
    int devices, size_count;
    const int32_t *sizes;
} Deal;

enum {
    PLAN_VERSION = 1,
    PLAN_HEAD = 3,
    MOST_PLANNED_TILES = 1 << 26,
    MOST_DEVICES = 1024,
    MOST_QUEUES = 1 << 20
};

static inline bool can_deal(const Deal *deal) {
    return deal->tiles <= MOST_PLANNED_TILES && deal->devices >= 1 && deal->devices <= MOST_DEVICES &&
           (uint64_t)deal->blocks * deal->devices <= MOST_QUEUES;
}

static inline size_t plan_words(const Deal *deal) {
    return PLAN_HEAD + deal->size_count + 2 * (size_t)deal->blocks + deal->tiles;
}

static inline size_t scratch_words(const Deal *deal) {
    return 2 * (size_t)deal->tiles + 6 * (size_t)deal->blocks * deal->devices + 2;
}

//- sort_by_length
// An item has its cycles in the high half. This sorts by them, 11 bits at a time, and keeps equals in order.
// It gives whichever of the two arrays holds the result.
static inline uint64_t *sort_by_length(uint64_t *items, uint64_t *spare, size_t count) {
    uint64_t differ = 0;
    for (size_t i = 0; i < count; i++)
        differ |= items[i] ^ items[0];
    for (int shift = 32; shift < 64 && differ >> shift; shift += 11) {
        while (!(differ >> shift & 1))
            shift++;
        uint32_t places[2048] = {0};
        for (size_t i = 0; i < count; i++)
            places[~items[i] >> shift & 2047]++;
        for (uint32_t digit = 0, before = 0; digit < 2048; digit++) {
            before += places[digit];
            places[digit] = before - places[digit];
        }
        for (size_t i = 0; i < count; i++)
            spare[places[~items[i] >> shift & 2047]++] = items[i];
        uint64_t *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

//- longest_first
enum { LENGTH_CLASSES = 68 };

// Lengths of one class have the same two leading bits.
static inline int length_class(uint64_t item) {
    uint64_t padded = item >> 32 << 2 | 2;
    int top = 63 - __builtin_clzll(padded);
    return 2 * top + (int)(padded >> (top - 1) & 1);
}

// Writes the items to `sorted`, the longest class first, and spoils `items`. A class keeps its order, so that
// work tiles that share data still run at one time and find it in L2. The short classes level the queues and
// are sorted exactly: as many as could give each queue the longest item's cycles. Gives those cycles.
static inline uint64_t longest_first(uint64_t *items, size_t count, size_t queues, uint64_t *sorted) {
    uint64_t cycles[LENGTH_CLASSES] = {0}, longest = 0, levelling = 0;
    size_t places[LENGTH_CLASSES] = {0}, end = count, exact = count;
    for (size_t i = 0; i < count; i++) {
        places[length_class(items[i])]++;
        cycles[length_class(items[i])] += items[i] >> 32;
        longest = items[i] >> 32 > longest ? items[i] >> 32 : longest;
    }
    for (int c = 0; c < LENGTH_CLASSES; c++) {
        places[c] = end -= places[c];
        exact = levelling < longest * queues ? end : exact;
        levelling += cycles[c];
    }
    for (size_t i = 0; i < count; i++)
        sorted[places[length_class(items[i])]++] = items[i];
    const uint64_t *tail = sort_by_length(sorted + exact, items, count - exact);
    for (size_t i = exact; i < count; i++)
        sorted[i] = tail[i - exact];
    return longest;
}

//- write_plan
// Queue q is on device q % devices. Its compute-bound work tiles end at tiles[ends[2 * q]], and its
// memory-bound ones, which follow, at tiles[ends[2 * q + 1]]. These are spread evenly among those, in a phase
// of its own.
static inline void write_plan(const Deal *deal, int device, const uint64_t *tiles, const uint64_t *ends,
                              uint32_t *plan) {
    uint32_t *starts = plan + PLAN_HEAD + deal->size_count, *at = starts + deal->blocks;
    plan[0] = PLAN_VERSION, plan[1] = deal->tiles, plan[2] = deal->blocks;
    for (int s = 0; s < deal->size_count; s++)
        plan[PLAN_HEAD + s] = deal->sizes[s];
    for (uint32_t block = 0; block < deal->blocks; block++) {
        size_t queue = (size_t)(block / deal->cluster) * deal->devices + device;
        uint64_t computing = queue ? ends[2 * queue - 1] : 0, moving = ends[2 * queue];
        uint64_t count = ends[2 * queue + 1] - computing, memory_bound = ends[2 * queue + 1] - moving;
        uint64_t due = count * (block / deal->cluster) / (deal->blocks / deal->cluster);
        uint32_t rank = block % deal->cluster;
        starts[block] = (uint32_t)(at - plan);
        for (uint64_t n = 0; n < count; n++) {
            due += memory_bound;
            *at++ = (uint32_t)tiles[due >= count ? moving++ : computing++] + rank;
            due -= due >= count ? count : 0;
        }
        *at++ = UINT32_MAX;
    }
    while (at < plan + plan_words(deal))
        *at++ = UINT32_MAX;
}

//- deal_tiles
// What `weigh` says of a work tile, or 0 if it does nothing.
typedef uint32_t Weigher(const void *context, uint32_t tile);

// In cycles: the longest queue, and a length below which no dealing could bring it.
typedef struct Balance {
    uint64_t makespan, bound;
    uint32_t dropped;
} Balance;

// Gives each work tile, the longest first, to the queue that is then the shortest. Writes a plan for each
// device.
static inline Balance deal_tiles(const Deal *deal, Weigher *weigher, const void *context, uint64_t *scratch,
                                 uint32_t *plans) {
    size_t queues = (size_t)(deal->blocks / deal->cluster) * deal->devices, count = 0;
    uint64_t *ends = scratch + 4 * queues, *unsorted = ends + 2 * queues, total = 0;
    for (uint32_t tile = 0; tile < deal->tiles; tile += deal->cluster) {
        uint32_t weight = 0;
        for (uint32_t rank = 0; rank < deal->cluster; rank++) {
            uint32_t own = weigher(context, tile + rank);
            weight = own > weight ? own : weight;
        }
        unsorted[count] = (uint64_t)(weight / 2) << 32 | tile << 1 | weight % 2;
        count += weight != 0;
        total += weight / 2;
    }
    uint64_t *items = unsorted + count, *tiles = unsorted;
    uint64_t longest = longest_first(unsorted, count, queues, items);
    uint64_t even = count ? (total + queues - 1) / queues : 0;
    Balance balance = {0, longest > even ? longest : even, deal->tiles - (uint32_t)count * deal->cluster};

    for (size_t list = 0; list < 2 * queues; list++)
        ends[list] = 0;
    Tournament tournament = tournament_start(scratch, (uint32_t)queues);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = tournament_add(tournament, items[i] >> 32), load = key >> tournament.bits;
        uint64_t list = 2 * (key - (load << tournament.bits)) + items[i] % 2;
        balance.makespan = load > balance.makespan ? load : balance.makespan;
        items[i] = list << 32 | (uint32_t)items[i] >> 1;
        ends[list]++;
    }
    for (uint64_t list = 0, before = 0; list < 2 * queues; list++) {
        before += ends[list];
        ends[list] = before - ends[list];
    }
    for (size_t i = 0; i < count; i++)
        tiles[ends[items[i] >> 32]++] = items[i];
    for (int device = 0; device < deal->devices; device++)
        write_plan(deal, device, tiles, ends, plans + device * plan_words(deal));
    return balance;
}
