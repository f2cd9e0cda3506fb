// Stream-K: how a block comes by its runs, and how they are joined.

//- Run
// A block's part of one work tile's loop.
struct Run {
    static constexpr int TO_THE_END = 0x7FFFFFFF;
    unsigned tile;
    int number = 0, count = 1;       // only the first run of a work tile knows how many there are
    int begin = 0, end = TO_THE_END; // of its trips
    int record = 0;                  // its block's, in the workspace. The next run has the next
};

//- Stream
// Whole waves of work tiles are dealt in turn. The trips of the rest are laid end to end, and each cluster takes an
// equal share, which is at least a RUNS-th of the longest loop. A `unit` is a cluster's work tiles.
//
// The first cluster takes the last share. So a run waits only for blocks that started before its own.
//
// If loops may differ in length, each counts OVERHEAD trips more, which come before its first.
template <int RUNS, int OVERHEAD> struct Stream {
    static constexpr unsigned MOST_RAGGED_UNITS = 1 << 16;
    const unsigned rank, shift;          // a cluster has 1 << shift blocks
    const unsigned units, places, place; // `places` counts the clusters
    unsigned first = 0;                  // of the units that are streamed
    unsigned dealt = 0;                  // the units of the waves that have begun
    unsigned unit;                       // the next in this cluster's share
    int most_trips;                      // that a loop counts for, so that no sum overflows
    int equal_trips = 0;
    int share = 1, room = 0; // the trips of any share, and what is left of this one
    int skipped = 0;         // what earlier shares have of `unit`
    Run run;

    template <class Trips> TWILL_DEVICE Stream(unsigned tiles, unsigned own_rank, unsigned blocks, Trips trips)
        : rank(own_rank), shift(blocks - 1), units(tiles >> shift), places(gridDim.x >> shift), place(blockIdx.x >> shift) {
        const unsigned most_units = OVERHEAD ? MOST_RAGGED_UNITS : places - 1;
        if (units > most_units)
            first = parts(units - most_units, places) * places;
        unit = first;
        const int count_bits = 32 - __clz(max(units - first, places));
        most_trips = 1 << (30 - count_bits);
        if (OVERHEAD)
            search(trips);
        else if (first < units)
            divide(trips);
    }
    static TWILL_DEVICE int parts(unsigned whole, unsigned each) { return (whole + each - 1) / each; }
    template <class Trips> TWILL_DEVICE int length(Trips trips, unsigned of_unit) const {
        return min(max(trips(of_unit << shift), 1), most_trips);
    }
    TWILL_DEVICE void take_share(int total) {
        const int end = total - (int)place * share;
        skipped = max(end - share, 0);
        room = end - skipped;
    }

    // Where RUNS limits the share, all loops are cut at the same trips, so that their loads still meet in L2.
    template <class Trips> TWILL_DEVICE void divide(Trips trips) {
        equal_trips = length(trips, first);
        share = parts((units - first) * equal_trips, places);
        if ((units - first) * RUNS <= places) {
            share = parts(equal_trips, RUNS);
            equal_trips = parts(equal_trips, share) * share;
        }
        take_share((units - first) * equal_trips);
        unit += (unsigned)skipped / equal_trips;
        skipped = (unsigned)skipped % equal_trips;
    }

    // Each lane sums a stretch of the units. The stretch in which this share starts is then searched in the same way.
    template <class Trips> TWILL_DEVICE void search(Trips trips) {
        for (unsigned count = units - first, round = 0; round == 0 || (count > 1 && room > 0); round++) {
            const unsigned each = parts(count, 32), start = unit + lane() * each;
            int own = 0, longest = 0;
#pragma unroll 4
            for (unsigned n = 0; n < each; n++) {
                const int its = length(trips, min(start + n, units - 1));
                own += lane() * each + n < count ? OVERHEAD + its : 0;
                longest = max(longest, its);
            }
            int sum = own;
            for (int step = 1; step < 32; step *= 2) {
                const int earlier = __shfl_up_sync(0xFFFFFFFF, sum, step);
                sum += lane() >= step ? earlier : 0;
                longest = max(longest, __shfl_xor_sync(0xFFFFFFFF, longest, step));
            }
            if (round == 0) {
                const int total = settled(sum, 31);
                share = max(parts(total, places), parts(OVERHEAD + settled(longest, 0), RUNS));
                take_share(total);
            }
            const unsigned passed = __popc(__ballot_sync(0xFFFFFFFF, sum <= skipped));
            skipped -= settled(sum - own, passed);
            unit += passed * each;
            count = min(each, count - passed * each);
        }
    }

    // Sets `run` to the next one, if there is any.
    template <class Trips> TWILL_DEVICE bool next(Trips trips) {
        if (dealt < first) {
            run.tile = ((dealt + place) << shift) + rank;
            dealt += places;
            return true;
        }
        const int reach = skipped + room - OVERHEAD; // the first trip that lies in a later share
        if (room <= 0 || reach <= 0)
            return false;
        const int all = OVERHEAD ? settled(length(trips, unit), 0) : equal_trips;
        run.tile = (unit++ << shift) + rank;
        run.begin = max(skipped - OVERHEAD, 0);
        run.end = reach < all ? reach : Run::TO_THE_END;
        run.number = parts(run.begin, share);
        run.count = 1 + parts(max(all - reach, 0), share);
        run.record = rank * places + places - 1 - place;
        room = reach - all;
        skipped = 0;
        return true;
    }
};

//- leads_stream
// THREADS of a block, from FIRST on, say that a later run has stored its values. Those of a work tile's first run wait
// for all the others, and then see what they have stored. The count is 0 again afterwards.
template <int BARRIER, int THREADS, int FIRST> TWILL_DEVICE bool leads_stream(unsigned *count, const Run &run) {
    const size_t address = __cvta_generic_to_global(count);
    if (run.number > 0) {
        asm volatile("bar.sync %0, %1;" ::"n"(BARRIER), "n"(THREADS) : "memory");
        if (threadIdx.x == FIRST)
            asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(address) : "memory");
        __syncwarp();
    } else if (run.count > 1) {
        for (int stored = 0;; __nanosleep(20)) {
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(stored) : "l"(address) : "memory");
            if (__all_sync(0xFFFFFFFF, stored == run.count - 1))
                break;
        }
        asm volatile("bar.sync %0, %1;" ::"n"(BARRIER), "n"(THREADS) : "memory");
        if (threadIdx.x == FIRST)
            asm volatile("st.relaxed.gpu.global.u32 [%0], 0;" ::"l"(address) : "memory");
        __syncwarp();
    }
    return run.number == 0;
}
