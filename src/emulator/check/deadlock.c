// Says who waits for what, and who should have arrived, when a cluster can go no further.
#include "emulator/check/check.h"

#include <string.h>

// Lanes of one warp that are in the same state.
typedef struct Standing {
    Lanes lanes;
    int at; // -1 if they have exited
    const char *state;
} Standing;

static bool same_role(const Warp *a, const Warp *b) {
    return a->block == b->block && name_of_role(a) == name_of_role(b);
}

static bool same_arrival(const BarrierVisit *a, const BarrierVisit *b) {
    return b->arrived && a->arrival_phase == b->arrival_phase && a->arrival_at == b->arrival_at;
}

static void report_arrivals(Launch *launch, const Phases *phases) {
    bool any = false;
    for (int first = 0, last; first < launch->warp_count; first = last + 1) {
        const BarrierVisit *visit = &phases->visits[last = first];
        if (!visit->arrived)
            continue;
        while (last + 1 < launch->warp_count && same_arrival(visit, &phases->visits[last + 1]) &&
               same_role(&launch->warps[first], &launch->warps[last + 1]))
            last++;
        report_note(
            launch, visit->arrival_at, "- %s %s", name_of_warps(&launch->warps[first], &launch->warps[last]),
            visit->arrival_phase == phases->completed ? "has arrived"
                                                      : "arrived in an earlier phase, but not in this one");
        any = true;
    }
    if (!any)
        report_note(launch, -1, "- no thread has ever arrived");
}

void report_mbarrier_state(Launch *launch, const Mbarrier *barrier) {
    Text bytes = {.arena = launch->arena};
    if (barrier->bytes_expected != barrier->bytes_issued)
        text_printf(&bytes, "; %s%lld bytes are expected, and copies of %lld were issued",
                    barrier->pending ? "" : "wrong byte count: ", (long long)barrier->bytes_expected,
                    (long long)barrier->bytes_issued);
    report_note(launch, -1, "%s is in phase %u, with %d of %d arrivals%s",
                name_of_mbarrier(barrier->block, barrier->offset),
                barrier->phases.completed - barrier->first_phase, barrier->expected - barrier->pending,
                barrier->expected, text_string(&bytes));
    report_arrivals(launch, &barrier->phases);
}

static const char *describe_wait(const Warp *warp, int lane) {
    Launch *launch = warp->launch;
    int awaited = warp->awaited[lane];
    switch (warp->wait[lane]) {
    case WAIT_LANES:
        return "waits for other lanes of its warp";
    case WAIT_WARPGROUP:
        return "waits for the rest of its warpgroup to execute the same instruction";
    case WAIT_NAMED_BARRIER:
        return arena_printf(launch->arena, "waits at %s", name_of_named_barrier(launch, awaited));
    case WAIT_CLUSTER:
        return "waits at the cluster barrier";
    case WAIT_MBARRIER:
        return arena_printf(launch->arena, "waits for %s", name_of_mbarrier(warp->block, awaited));
    case WAIT_PEER:
        return "waits for a warp of the other block of its pair to do the same";
    case WAIT_TENSOR_MEMORY:
        return arena_printf(launch->arena, "waits for %d free columns of tensor memory", awaited);
    case WAIT_OTHER_CLUSTERS:
        return "polls global memory, which no other block will change";
    case WAIT_REGISTERS:
        break;
    }
    return arena_printf(launch->arena,
                        "asks setmaxnreg for %d registers a thread, beyond the block's pool: it has %d, "
                        "and %d more are free",
                        awaited, warp->register_limit, warp->block->free_registers / GROUP_WARPS);
}

static Standing standing_of(const Warp *warp, Lanes lanes) {
    if (!lanes)
        return (Standing){ALL_LANES, -1, "has exited"};
    int first = first_lane(lanes);
    Standing standing = {0, warp->pc[first],
                         warp->blocked >> first & 1 ? describe_wait(warp, first) : "is running"};
    EACH_LANE (lane, lanes)
        if (warp->pc[lane] == standing.at && (warp->blocked >> lane & 1) == (warp->blocked >> first & 1) &&
            (!(warp->blocked >> lane & 1) || warp->awaited[lane] == warp->awaited[first]))
            standing.lanes |= LANE_BIT(lane);
    return standing;
}

static bool stands_as(const Warp *warp, Standing other) {
    Standing standing = standing_of(warp, warp->live);
    return standing.lanes == ALL_LANES && standing.at == other.at && !strcmp(standing.state, other.state);
}

static void report_warps(Launch *launch) {
    const Warp *end = launch->warps + launch->warp_count;
    for (const Warp *warp = launch->warps, *last; warp < end; warp = last + 1) {
        Lanes rest = (last = warp)->live;
        do {
            Standing standing = standing_of(warp, rest);
            bool whole = standing.lanes == ALL_LANES;
            while (whole && last + 1 < end && same_role(warp, last + 1) && stands_as(last + 1, standing))
                last++;
            report_note(launch, standing.at, "%s %s",
                        whole ? name_of_warps(warp, last) : name_of_threads(warp, standing.lanes),
                        standing.state);
            rest &= ~standing.lanes;
        } while (rest);
    }
}

static bool is_awaited(const Block *block, LaneWait wait, int awaited) {
    for (int i = 0; i < block->warps->launch->block_warps; i++)
        if (warp_waiting(&block->warps[i], wait, awaited))
            return true;
    return false;
}

static void report_barriers(Launch *launch) {
    bool at_cluster_barrier = false;
    for (const Block *block = launch->blocks; block < launch->blocks + launch->block_count; block++) {
        VEC_EACH (barrier, &block->mbarriers)
            if (is_awaited(block, WAIT_MBARRIER, (int)(*barrier)->offset))
                report_mbarrier_state(launch, *barrier);
        for (int id = 0; id < NAMED_BARRIERS; id++) {
            const NamedBarrier *barrier = &block->named[id];
            if (!is_awaited(block, WAIT_NAMED_BARRIER, id))
                continue;
            report_note(launch, -1, "%s has %d of %d threads", name_of_named_barrier(launch, id),
                        barrier->arrived,
                        barrier->expected ? barrier->expected : block->live_warps * WARP_LANES);
            report_arrivals(launch, &barrier->phases);
        }
        at_cluster_barrier |= is_awaited(block, WAIT_CLUSTER, 0);
    }
    if (at_cluster_barrier) {
        report_note(launch, -1, "the cluster barrier needs every thread that has not exited");
        report_arrivals(launch, &launch->cluster_barrier);
    }
}

// Lanes in a polling loop count as waiting at their last poll, wherever in the loop they are.
static void suspend_pollers(Launch *launch) {
    for (Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++) {
        EACH_LANE (lane, warp->timed_out & warp->live & ~warp->blocked) {
            warp->pc[lane] = warp->polled_at[lane];
            warp_block(warp, LANE_BIT(lane), WAIT_MBARRIER, (int)warp->polled[lane]);
        }
    }
}

static _Noreturn void report_standstill(Launch *launch) {
    suspend_pollers(launch);
    report_warps(launch);
    report_barriers(launch);
    report_end(launch);
}

void report_deadlock(Launch *launch) {
    report_begin(launch, "deadlock: every thread that has not exited waits for something that cannot happen");
    report_standstill(launch);
}

void report_endless_loop(Launch *launch) {
    report_begin(
        launch, "endless loop: no thread has exited or changed global memory in %llu instructions%s",
        (unsigned long long)(launch->steps - launch->last_result),
        launch->cluster_count > 1 ? " (blocks run one after another, so none can wait for a later one)" : "");
    report_standstill(launch);
}
