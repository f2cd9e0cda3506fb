// Channels in tensor memory. The tenants of a site pass its columns round: each one's writer waits until the
// tenant before it is empty. A site that holds an accumulator has one more channel, outside the loop, which
// its writers acquire before the loop and publish after it.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "target/blackwell/blackwell.h"

static Channel *channel_of(const Planner *p, int buffer) {
    return &p->plan->channels.at[p->plan->channel_of_buffer[buffer]];
}

static void add_tile(Planner *p, int buffer, int depth) {
    const Buffer *tile = &p->kernel->buffers.at[buffer];
    Channel channel = {.name = tile->name, .buffer = buffer, .variable = NONE, .region = tile->region};
    channel.depth = depth;
    channel.alignment = 4;
    channel.trim_barrier = NONE;
    channel.follows = p->plan->channels.count;
    p->plan->channel_of_buffer[buffer] = VEC_PUSH(p->arena, &p->plan->channels, channel);
}

void blackwell_add_rings(Planner *p) {
    const Kernel *kernel = p->kernel;
    VEC_EACH (site, &kernel->sites) {
        int count = site->tenants.count;
        VEC_EACH (tenant, &site->tenants)
            add_tile(p, *tenant,
                     site->ring == NONE ? 1
                                        : (int)schedule_ring_depth(&kernel->graph, p->schedule, site->ring));
        for (int i = 0; i < count; i++) {
            Channel *channel = channel_of(p, site->tenants.at[i]);
            channel->follows = p->plan->channel_of_buffer[site->tenants.at[(i + count - 1) % count]];
            channel->same_trip = i > 0;
        }
        if (count && site->holder != NONE)
            add_tile(p, site->holder, 1);
    }
}

static int site_columns(const Plan *plan, const Site *site) {
    return site->tenants.count ? plan->channels.at[plan_column_owner(plan, site)].depth * site->columns : 0;
}

static int spare_columns(const Planner *p, bool upper) {
    int spare = p->kernel->target->tensor_columns;
    VEC_EACH (site, &p->kernel->sites)
        spare -= site->upper == upper ? site_columns(p->plan, site) : 0;
    return spare;
}

// All the accumulators get a second slot, or none, since the next work tile's MMAs need them all.
static void double_accumulators(const Planner *p) {
    int wanted[2] = {0};
    VEC_EACH (site, &p->kernel->sites)
        wanted[site->upper] += site->holder != NONE ? site_columns(p->plan, site) : 0;
    if (wanted[0] > spare_columns(p, false) || wanted[1] > spare_columns(p, true))
        return;
    VEC_EACH (site, &p->kernel->sites)
        if (site->tenants.count && site->holder != NONE && channel_of(p, site->holder)->empty_count)
            channel_of(p, site->holder)->depth = SPARE_TMEM_SLOTS;
}

static void double_rings(const Planner *p) {
    VEC_EACH (site, &p->kernel->sites)
        if (site->ring != NONE && site_columns(p->plan, site) == site->columns &&
            site->columns <= spare_columns(p, false))
            VEC_EACH (tenant, &site->tenants)
                channel_of(p, *tenant)->depth = SPARE_TMEM_SLOTS;
}

void blackwell_allocate(Planner *p) {
    const Kernel *kernel = p->kernel;
    if (!kernel->issues)
        return;
    p->plan->chip_bytes = kernel->paired ? 2 * BARRIER_BYTES : BARRIER_BYTES;
    double_accumulators(p);
    double_rings(p);
    int next[2] = {0};
    VEC_EACH (site, &kernel->sites) {
        if (!site->tenants.count)
            continue;
        VEC_EACH (tenant, &site->tenants)
            channel_of(p, *tenant)->column = next[site->upper];
        p->plan->channels.at[plan_column_owner(p->plan, site)].column = next[site->upper];
        next[site->upper] += site_columns(p->plan, site);
    }
}

// The barrier at which a pair's issuers meet, and the word that receives tensor memory's address.
int blackwell_place_shared(Planner *p, int offset) {
    Plan *plan = p->plan;
    if (p->kernel->paired) {
        plan->parting = (int)round_up(offset, BARRIER_BYTES);
        offset = plan->parting + BARRIER_BYTES;
    }
    if (!p->kernel->issues)
        return offset;
    // Two blocks on one SM could each wait for the other's tensor memory through their clusters. So a block
    // in a cluster pads its shared memory to more than half of the SM's.
    int padding = p->kernel->clustered ? MAX_SHARED_BYTES / 2 - offset : 0;
    plan->allocation = offset;
    plan->allocation_bytes = (int)round_up(max_of(1, padding), BARRIER_BYTES);
    return offset + plan->allocation_bytes;
}

// In a pair, both blocks signal the barriers that the issuer waits for.
static void count_for_pair(Plan *plan) {
    for (int c = 0; c < plan->channels.count; c++) {
        Channel *channel = &plan->channels.at[c];
        if (channel_site(plan, c)) {
            channel->empty_count *= CLUSTER_BLOCKS;
        } else if (channel->region == kernel_body(plan->kernel)) {
            channel->fills_leader = true;
            channel->full_count *= CLUSTER_BLOCKS;
        }
    }
}

void blackwell_count_arrivals(Planner *p) {
    VEC_EACH (role, &p->plan->roles)
        if (p->kernel->issues && role->group != LOADER)
            p->plan->tensor_threads += role->threads;
    if (p->kernel->paired)
        count_for_pair(p->plan);
}
