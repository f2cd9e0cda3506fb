#include "emulator/check/order.h"

#include "base/integer.h"
#include "emulator/run/vectorise.h"

// Clocks are joined this many agents at a time.
enum { STRIDE = 16 };

void order_start(Launch *launch) {
    int threads = launch->warp_count * WARP_LANES;
    launch->generic_agents = launch->program->has_thread_copies ? 2 * threads : threads;
    launch->agents = 2 * launch->generic_agents;
    int streams =
        launch->program->has_tensor_memory ? 2 * launch->warp_count + launch->block_count * MAX_ISSUERS : 0;
    int residents = launch->residents ? (int)launch->cluster_count : 0;
    launch->cluster_agents = launch->agents;
    launch->agents += residents;
    launch->agent_limit =
        (int)round_up(launch->agents + 2 * threads + launch->warp_count + 2 * streams +
                          launch->block_count * (MAX_MBARRIERS + NAMED_BARRIERS) + residents + 2,
                      STRIDE);
    launch->earlier_grid = launch->program->is_dependent ? agent_create(launch) : 0;
    for (int i = 0; i < FLAG_CLOCKS; i++)
        launch->flags[i] = NULL;
}

int agent_create(Launch *launch) {
    return launch->agents++;
}

VectorClock clock_create(Launch *launch) {
    return NEW(launch->cluster_arena, uint32_t, launch->agent_limit);
}

VECTORISED static void take_later(uint32_t *restrict into, const uint32_t *restrict from, int count) {
    for (; count > 0; count -= STRIDE, into += STRIDE, from += STRIDE)
        for (int i = 0; i < STRIDE; i++)
            into[i] = into[i] < from[i] ? from[i] : into[i];
}

void clock_join(const Launch *launch, VectorClock into, const uint32_t *from) {
    take_later(into, from, launch->agents);
}

static void raise_time(uint32_t *time, uint32_t least) {
    if (*time < least)
        *time = least;
}

uint32_t order_known(const Warp *warp, unsigned lane, int agent) {
    const WarpOrder *order = &warp->order;
    int self = thread_agent(warp->number, lane);
    if (agent == self)
        return order->time;
    uint32_t time = order->common[agent];
    if (order->apart & LANE_BIT(lane))
        raise_time(&time, order->own[lane][agent]);
    if (agent == fenced_agent(warp->launch, self))
        raise_time(&time, order->proxy_fenced[lane]);
    return time;
}

bool order_all_know(const Warp *warp, Lanes lanes, int agent, uint32_t time) {
    if (warp->order.common[agent] >= time)
        return true;
    EACH_LANE (lane, lanes)
        if (order_known(warp, lane, agent) < time)
            return false;
    return true;
}

// A lane's own clock may be stale when it is next used; what it knew then, it still knows.
static VectorClock own_clock(Warp *warp, unsigned lane) {
    if (!warp->order.own[lane])
        warp->order.own[lane] = clock_create(warp->launch);
    warp->order.apart |= LANE_BIT(lane);
    return warp->order.own[lane];
}

static bool is_whole_warp(const Warp *warp, Lanes lanes) {
    return !(warp->live & ~lanes);
}

void order_learn(Warp *warp, Lanes lanes, int agent, uint32_t time) {
    if (is_whole_warp(warp, lanes)) {
        raise_time(&warp->order.common[agent], time);
        return;
    }
    EACH_LANE (lane, lanes)
        raise_time(&own_clock(warp, lane)[agent], time);
}

// What these lanes do next has a later time, so that it is not published along with this.
static void publish(Warp *warp, Lanes lanes, VectorClock into) {
    WarpOrder *order = &warp->order;
    if (into != order->common)
        clock_join(warp->launch, into, order->common);
    EACH_LANE (lane, lanes & order->apart)
        if (into != order->own[lane])
            clock_join(warp->launch, into, order->own[lane]);
    EACH_LANE (lane, lanes) {
        int self = thread_agent(warp->number, lane);
        into[self] = order->time;
        raise_time(&into[fenced_agent(warp->launch, self)], order->proxy_fenced[lane]);
    }
    order->time++;
}

void order_release_to_cluster(Warp *warp, Lanes lanes) {
    Block *block = warp->block;
    if (!block->released)
        block->released = clock_create(warp->launch);
    publish(warp, lanes, block->released);
}

void order_release(Warp *warp, Lanes lanes, VectorClock into, unsigned modifiers) {
    if (modifiers & MOD_RELEASE && modifiers & MOD_CLUSTER)
        order_release_to_cluster(warp, lanes);
    if (modifiers & MOD_RELEASE)
        publish(warp, lanes, into);
    else if (warp->order.fenced)
        clock_join(warp->launch, into, warp->order.fenced);
}

void order_acquire(Warp *warp, Lanes lanes, const uint32_t *from, unsigned modifiers) {
    if (!(modifiers & MOD_ACQUIRE)) {
        if (!warp->order.observed)
            warp->order.observed = clock_create(warp->launch);
        clock_join(warp->launch, warp->order.observed, from);
    } else if (is_whole_warp(warp, lanes)) {
        clock_join(warp->launch, warp->order.common, from);
    } else {
        EACH_LANE (lane, lanes)
            if (own_clock(warp, lane) != from)
                clock_join(warp->launch, warp->order.own[lane], from);
    }
}

void order_observe(Warp *warp, Lanes lanes, int agent, uint32_t time, unsigned modifiers) {
    if (modifiers & MOD_ACQUIRE) {
        order_learn(warp, lanes, agent, time);
        return;
    }
    if (!warp->order.observed)
        warp->order.observed = clock_create(warp->launch);
    raise_time(&warp->order.observed[agent], time);
}

void order_join_lanes(Warp *warp, Lanes lanes) {
    warp->thread_copies.unjoined &= ~lanes;
    bool whole = is_whole_warp(warp, lanes);
    VectorClock joined = whole ? warp->order.common : own_clock(warp, first_lane(lanes));
    publish(warp, lanes, joined);
    if (whole)
        warp->order.apart = 0;
    else
        order_acquire(warp, lanes, joined, MOD_ACQUIRE);
}

// The fence covers every generic access that is ordered before it, whichever thread made it.
void order_proxy_fence(Warp *warp, Lanes lanes) {
    WarpOrder *order = &warp->order;
    int threads = warp->launch->generic_agents;
    bool whole = is_whole_warp(warp, lanes);
    if (whole)
        take_later(order->common + threads, order->common, threads);
    EACH_LANE (lane, whole ? lanes & order->apart : lanes) {
        VectorClock own = own_clock(warp, lane);
        take_later(own + threads, own, threads);
        take_later(own + threads, order->common, threads);
    }
    EACH_LANE (lane, lanes)
        order->proxy_fenced[lane] = order->time;
    order->time++;
}

void order_fence(Warp *warp, Lanes lanes, unsigned modifiers) {
    WarpOrder *order = &warp->order;
    if (modifiers & MOD_ACQUIRE)
        warp->launch->synchronises_globally |= warp->launch->observes_globally;
    if (modifiers & MOD_ACQUIRE && order->observed)
        order_acquire(warp, lanes, order->observed, MOD_ACQUIRE);
    if (modifiers & MOD_RELEASE) {
        if (!order->fenced)
            order->fenced = clock_create(warp->launch);
        order_release(warp, lanes, order->fenced, modifiers);
    }
}

void phases_start(Launch *launch, Phases *phases) {
    *phases = (Phases){.agent = agent_create(launch),
                       .gathering = clock_create(launch),
                       .released = clock_create(launch),
                       .visits = NEW(launch->cluster_arena, BarrierVisit, launch->warp_count)};
}

void phases_arrive(Warp *warp, Lanes lanes, Phases *phases, unsigned modifiers) {
    BarrierVisit *visit = &phases->visits[warp->number];
    visit->arrived = true;
    visit->arrival_phase = phases->completed;
    visit->arrival_at = instruction_index(warp);
    order_release(warp, lanes, phases->gathering, modifiers);
    note_signal(warp->launch);
}

void phases_complete(Launch *launch, Phases *phases) {
    clock_join(launch, phases->released, phases->gathering);
    phases->released[phases->agent] = ++phases->completed;
}

void phases_observe(Warp *warp, Lanes lanes, const Phases *phases, unsigned modifiers) {
    order_acquire(warp, lanes, phases->released, modifiers);
    if (!(modifiers & MOD_ACQUIRE))
        order_learn(warp, lanes, phases->agent, phases->completed);
}
