// The order between the clusters of a cooperative launch. Each has an agent in every clock, whose time counts
// its releases to global memory. A store is covered by the first release that it is ordered before, and
// another cluster may touch its bytes once it knows of that release.
#include "emulator/check/check.h"
#include "emulator/check/order.h"

enum { FLAG_BUCKETS = 4096, FLAG_BYTES = 4 };

// A word that was released to, with the time of each cluster's agent.
typedef struct Flag {
    DeviceAddress address;
    uint32_t *times;
    struct Flag *next;
} Flag;

// The times of the first releases that follow a store, and that follow a proxy fence after it; or 0.
typedef struct Cover {
    uint32_t released, fenced;
} Cover;

typedef struct Publisher {
    uint32_t time;
    VEC(Cover) covers; // of its cluster's stores
    int uncovered;     // the first that lacks either
} Publisher;

typedef struct Releases {
    Flag *flags[FLAG_BUCKETS];
    Publisher *publishers;
} Releases;

Releases *releases_create(Launch *launch) {
    Releases *releases = NEW(launch->arena, Releases, 1);
    releases->publishers = NEW(launch->arena, Publisher, launch->cluster_count);
    return releases;
}

static Flag **find_flag(const Launch *launch, DeviceAddress address) {
    Flag **link = &launch->residents->releases->flags[address / FLAG_BYTES % FLAG_BUCKETS];
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

// A bulk copy needs no proxy fence. Any other store needs one by its own warp.
static bool is_fenced(const Warp *warp, Lanes lanes, Access store) {
    uint32_t fenced = warp->launch->warps[store.warp].order.globally_fenced;
    if (!store.agent && fenced < store.time)
        return false;
    store.time = store.agent ? store.time : fenced;
    return access_is_over(warp, lanes, &store);
}

static void cover_stores(Warp *warp, Lanes lanes, Publisher *publisher) {
    Launch *launch = warp->launch;
    while (publisher->covers.count < launch->stores.count)
        VEC_PUSH(launch->arena, &publisher->covers, (Cover){0});
    for (int i = publisher->uncovered; i < launch->stores.count; i++) {
        Access store = launch->stores.at[i];
        Cover *cover = &publisher->covers.at[i];
        store.lanes = store.lanes ? store.lanes : ALL_LANES;
        if (!cover->released && access_is_over(warp, lanes, &store))
            cover->released = publisher->time;
        if (!cover->fenced && is_fenced(warp, lanes, store))
            cover->fenced = publisher->time;
        publisher->uncovered += i == publisher->uncovered && cover->released && cover->fenced;
    }
}

void across_release(Warp *warp, Lanes lanes, DeviceAddress address) {
    Launch *launch = warp->launch;
    Publisher *publisher = &launch->residents->releases->publishers[launch->cluster_index];
    publisher->time++;
    cover_stores(warp, lanes, publisher);
    Flag **link = find_flag(launch, address);
    if (!*link) {
        *link = NEW(launch->arena, Flag, 1);
        **link = (Flag){address, NEW(launch->arena, uint32_t, launch->cluster_count), NULL};
    }
    for (int c = 0; c < (int)launch->cluster_count; c++) {
        uint32_t known = order_known(warp, first_lane(lanes), launch->cluster_agents + c);
        (*link)->times[c] = known > (*link)->times[c] ? known : (*link)->times[c];
    }
    (*link)->times[launch->cluster_index] = publisher->time;
}

void across_acquire(Warp *warp, Lanes lanes, DeviceAddress address, uint32_t size, unsigned modifiers) {
    const Launch *launch = warp->launch;
    for (DeviceAddress word = address; word < address + size; word += FLAG_BYTES) {
        const Flag *flag = *find_flag(launch, word);
        for (int c = 0; flag && c < (int)launch->cluster_count; c++)
            order_observe(warp, lanes, launch->cluster_agents + c, flag->times[c], modifiers);
    }
}

const char *across_missing(GlobalAccess access, int cluster, int store) {
    const Launch *launch = access.warp->launch;
    const Publisher *publisher = &launch->residents->releases->publishers[cluster];
    Cover cover = store < publisher->covers.count ? publisher->covers.at[store] : (Cover){0};
    int agent = launch->cluster_agents + cluster;
    if (!cover.released || !order_all_know(access.warp, access.access.lanes, agent, cover.released))
        return "no release and acquire of a counter orders the two";
    bool is_asynchronous = access.access.kind >= ACCESS_COPY_READ;
    if (is_asynchronous &&
        (!cover.fenced || !order_all_know(access.warp, access.access.lanes, agent, cover.fenced)))
        return "no fence.proxy.async follows that store before this bulk copy (TMA)";
    return NULL;
}
