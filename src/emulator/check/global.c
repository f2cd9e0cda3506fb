// Accesses to global memory: bounds, bytes that nothing wrote, and races with earlier stores.
#include "emulator/check/check.h"

#include <inttypes.h>
#include <string.h>

enum { WORD = 4, OWNER_LIMIT = (1 << 28) - 1, STORE_LIMIT = (1 << 23) - 1 };

static _Noreturn void finish(GlobalAccess access, const char *action) {
    report_note(access.warp->launch, access.access.at, "%s %s", name_of_threads(access.warp, ALL_LANES),
                action);
    report_end(access.warp->launch);
}

static Allocation *find(GlobalAccess access, DeviceAddress address, size_t size, int64_t *offset,
                        const char *action) {
    Launch *launch = access.warp->launch;
    Allocation *allocation = global_find(launch->memory, address, size, offset);
    if (allocation)
        return allocation;
    allocation = global_nearest(launch->memory, address, offset);
    if (allocation)
        report_begin(launch, "out of bounds: %zu bytes at offset %" PRId64 " of `%s`, which has %zu", size,
                     *offset, allocation->name, allocation->size);
    else
        report_begin(launch, "out of bounds: the global address %#" PRIx64 " is in no allocation", address);
    finish(access, action);
}

// The stores of single lanes in one instruction share an entry, which then names no lanes. Gives 0 once the
// list is full.
static uint32_t list_store(Launch *launch, Access store) {
    if (!(store.lanes & (store.lanes - 1)))
        store.lanes = 0;
    int count = launch->stores.count;
    if (count && !memcmp(&launch->stores.at[count - 1], &store, sizeof store))
        return (uint32_t)count;
    return count < STORE_LIMIT ? (uint32_t)VEC_PUSH(launch->arena, &launch->stores, store) + 1 : 0;
}

static Access last_store(const Launch *launch, WordOwner owner) {
    Access store = launch->stores.at[owner.store - 1];
    if (!store.lanes)
        store.lanes = LANE_BIT(owner.lane);
    return store;
}

static _Noreturn void report_race(GlobalAccess access, const Allocation *allocation, size_t offset,
                                  const Access *earlier) {
    Launch *launch = access.warp->launch;
    report_begin(launch, "race on `%s`: %s byte %zu is ordered before this access", allocation->name,
                 earlier->agent ? "no cp.async.bulk.wait_group (without .read) of the copy that writes"
                                : "no synchronisation with the thread that writes",
                 offset);
    report_shadow_access(launch, earlier, "first ");
    report_shadow_access(launch, &access.access, "then ");
    report_end(launch);
}

// In a cooperative launch their order is followed. Elsewhere nothing orders two clusters unless one acquires
// an atomic or a flag; then it is given the benefit of the doubt.
static void check_other_cluster(GlobalAccess access, const Allocation *allocation, size_t offset,
                                const char *action) {
    Launch *launch = access.warp->launch;
    WordOwner owner = allocation->owners[offset / WORD];
    const char *missing = launch->synchronises_globally ? NULL : "nothing orders the two";
    if (launch->residents)
        missing = owner.store ? across_missing(access, (int)owner.cluster - 1, (int)owner.store - 1) : NULL;
    if (!missing)
        return;
    report_begin(launch, "race on `%s`: %s number %u has also stored to byte %zu, and %s", allocation->name,
                 launch->block_count > 1 ? "cluster" : "block", owner.cluster - 1, offset, missing);
    finish(access, action);
}

// A store of the bytes that are already there does no harm. Either store may then be the one that a later
// access follows, so the word forgets both.
static void check_owners(GlobalAccess access, Allocation *allocation, size_t offset, size_t size,
                         const unsigned char *stored) {
    Launch *launch = access.warp->launch;
    uint32_t self = (uint32_t)(launch->cluster_index % OWNER_LIMIT) + 1;
    uint32_t store = stored && !access.strong ? list_store(launch, access.access) : 0;
    for (size_t at = offset, end = offset + size, count; at < end; at += count) {
        count = WORD - at % WORD < end - at ? WORD - at % WORD : end - at;
        WordOwner *owner = &allocation->owners[at / WORD];
        uint32_t bytes = ((1U << count) - 1) << at % WORD;
        bool foreign = owner->cluster != self, unordered = false;
        bool harmful = owner->bytes & bytes &&
                       (!stored || memcmp(stored + (at - offset), allocation->bytes + at, count) != 0);
        if (foreign && harmful)
            check_other_cluster(access, allocation, at, stored ? "writes it" : "reads it");
        if (!foreign && owner->store && owner->last_bytes & bytes) {
            Access earlier = last_store(launch, *owner);
            unordered = !access_is_over(access.warp, access.access.lanes, &earlier);
            if (unordered && harmful)
                report_race(access, allocation, at, &earlier);
        }
        if (stored && !access.strong)
            *owner = (WordOwner){self, (foreign ? 0 : owner->bytes) | bytes, unordered ? 0 : store,
                                 first_lane(access.access.lanes), bytes};
    }
}

// With programmatic dependent launch, the kernel before this one may still be using any of the caller's
// memory.
static void check_earlier_grid(GlobalAccess access, const Allocation *allocation, const char *action) {
    Launch *launch = access.warp->launch;
    if (!launch->checked || !launch->earlier_grid ||
        allocation - launch->memory->allocations >= launch->callers_allocations)
        return;
    if (launch->program->code.at[access.access.at].modifiers & MOD_NON_COHERENT)
        report_begin(launch,
                     "early access to `%s`: ld.global.nc, which a const __restrict__ pointer gives, may be "
                     "moved above griddepcontrol.wait",
                     allocation->name);
    else if (!order_all_know(access.warp, access.access.lanes, launch->earlier_grid, 1))
        report_begin(launch, "early access to `%s`: no griddepcontrol.wait is ordered before it",
                     allocation->name);
    else
        return;
    finish(access, action);
}

GlobalAccess global_access_of(Warp *warp, Lanes lanes, AccessKind kind, bool strong) {
    return (GlobalAccess){warp, accessor_of(warp, lanes, kind).access, strong};
}

const unsigned char *global_read(GlobalAccess access, DeviceAddress address, size_t size) {
    Launch *launch = access.warp->launch;
    int64_t offset;
    Allocation *allocation = find(access, address, size, &offset, "reads them");
    check_earlier_grid(access, allocation, "reads it");
    if (launch->checked && !global_is_written(allocation, offset, size)) {
        report_begin(launch,
                     "read of unwritten memory: of the %zu bytes at offset %" PRId64
                     " of `%s`, not all were uploaded or stored",
                     size, offset, allocation->name);
        finish(access, "reads them");
    }
    if (allocation->owned)
        check_owners(access, allocation, offset, size, NULL);
    return allocation->bytes + offset;
}

void global_write(GlobalAccess access, DeviceAddress address, const void *bytes, size_t size) {
    Launch *launch = access.warp->launch;
    int64_t offset;
    Allocation *allocation = find(access, address, size, &offset, "writes them");
    check_earlier_grid(access, allocation, "writes it");
    if (allocation->read_only) {
        report_begin(launch, "write to read-only memory: %s", allocation->name);
        finish(access, "writes there");
    }
    if (launch->checked) {
        allocation->owned = true;
        check_owners(access, allocation, offset, size, bytes);
    }
    if (memcmp(allocation->bytes + offset, bytes, size) != 0) {
        memcpy(allocation->bytes + offset, bytes, size);
        note_result(launch);
    }
    global_mark_written(allocation, offset, size);
}
