// Happens-before, by vector clocks. A clock has a time for each agent: each thread of the cluster, each
// thread's `cp.async` copies if the kernel has any, both again for what a proxy fence has covered, and then
// each barrier (phases completed) and warpgroup (wgmmas retired), and two for each BulkGroups and
// TensorStream.
#ifndef TWILL_EMULATOR_CHECK_ORDER_H
#define TWILL_EMULATOR_CHECK_ORDER_H

#include "emulator/run/machine.h"

void order_start(Launch *launch); // for a new cluster
int agent_create(Launch *launch);
VectorClock clock_create(Launch *launch);
void clock_join(const Launch *launch, VectorClock into, const uint32_t *from);

static inline int thread_agent(int warp_number, unsigned lane) {
    return warp_number * WARP_LANES + (int)lane;
}

static inline int copy_agent(const Launch *launch, int thread) {
    return launch->warp_count * WARP_LANES + thread;
}

static inline int fenced_agent(const Launch *launch, int agent) {
    return launch->generic_agents + agent;
}

uint32_t order_known(const Warp *warp, unsigned lane, int agent);
bool order_all_know(const Warp *warp, Lanes lanes, int agent, uint32_t time);
void order_learn(Warp *warp, Lanes lanes, int agent, uint32_t time);
void order_join_lanes(Warp *warp, Lanes lanes);
void order_proxy_fence(Warp *warp, Lanes lanes);
void order_release_to_cluster(Warp *warp, Lanes lanes);
void order_fence(Warp *warp, Lanes lanes, unsigned modifiers);

// Without MOD_RELEASE or MOD_ACQUIRE among `modifiers` these are relaxed, and take effect through a fence.
void order_release(Warp *warp, Lanes lanes, VectorClock into, unsigned modifiers);
void order_acquire(Warp *warp, Lanes lanes, const uint32_t *from, unsigned modifiers);

void order_observe(Warp *warp, Lanes lanes, int agent, uint32_t time, unsigned modifiers); // of one agent

void phases_start(Launch *launch, Phases *phases);
void phases_arrive(Warp *warp, Lanes lanes, Phases *phases, unsigned modifiers);
void phases_complete(Launch *launch, Phases *phases);
void phases_observe(Warp *warp, Lanes lanes, const Phases *phases, unsigned modifiers);

#endif
