// From an address in a state space to checked bytes.
#include "emulator/instructions/instructions.h"

#include <inttypes.h>
#include <string.h>

void decode_address_space(Decoder *decoder) {
    decoder->in->space = decoder_space(decoder);
    // A variable is in its own space, whatever the instruction says: `.param` is global or local.
    for (int i = 0; i < decoder->argument_count; i++)
        if (decoder->arguments[i].is_address && decoder->arguments[i].space != SPACE_GENERIC)
            decoder->in->space = decoder->arguments[i].space;
}

static Located locate_in_shared(Warp *warp, StateSpace space, uint32_t address, uint32_t size) {
    const Launch *launch = warp->launch;
    int rank = (int)(address >> SHARED_RANK_SHIFT);
    uint32_t offset = (uint32_t)low_bits(address, SHARED_RANK_SHIFT);
    if (rank >= launch->block_count)
        warp_fault(warp, "out of bounds: the shared address %#x is in no block of the cluster", address);
    if (space == SPACE_SHARED && rank != warp->block->rank)
        warp_fault(warp,
                   "out of bounds: this instruction takes only its own block's shared memory, not rank %d's",
                   rank);
    if (offset < SHARED_START || (uint64_t)offset + size > launch->shared_end)
        warp_fault(warp, "out of bounds: %u bytes at offset %d of dynamic shared memory, which has %u", size,
                   (int)offset - (int)launch->dynamic_start, launch->shared_end - launch->dynamic_start);
    return (Located){SPACE_SHARED, &launch->blocks[rank], offset};
}

static StateSpace space_of_generic(uint64_t address) {
    if (address - SHARED_WINDOW <= UINT32_MAX)
        return SPACE_CLUSTER;
    return address - LOCAL_WINDOW <= UINT32_MAX ? SPACE_LOCAL : SPACE_GLOBAL;
}

Located locate(Warp *warp, StateSpace space, uint64_t address, uint32_t size, uint32_t alignment) {
    if (space == SPACE_GENERIC)
        space = space_of_generic(address);
    Located place = {space, NULL, space == SPACE_LOCAL ? (uint32_t)address : address};
    if (space == SPACE_SHARED || space == SPACE_CLUSTER)
        place = locate_in_shared(warp, space, (uint32_t)address, size);
    if (space == SPACE_LOCAL && place.address + size > (uint64_t)warp->launch->program->local_bytes)
        warp_fault(warp, "out of bounds: %u bytes at offset %d of local memory, which has %d", size,
                   (int)place.address, warp->launch->program->local_bytes);
    if (!(address & (alignment - 1)))
        return place;
    int64_t offset;
    const Allocation *allocation = global_nearest(warp->launch->memory, address, &offset);
    const char *name = place.block ? name_of_shared(place.block, (uint32_t)place.address) : "memory";
    warp_fault(warp, "misaligned address: this access to %s is %d bytes past a multiple of %u",
               allocation && space == SPACE_GLOBAL ? allocation->name : name,
               (int)(address & (alignment - 1)), alignment);
}

Located locate_shared(Warp *warp, StateSpace space, uint64_t address, uint32_t size, uint32_t alignment) {
    Located place = locate(warp, space, address, size, alignment);
    if (!place.block)
        warp_fault(warp, "out of bounds: the address %#" PRIx64 " is not in shared memory", address);
    return place;
}

// Strong accesses to one address pass on what their threads know.
static VectorClock flag_clock(Launch *launch, Located place) {
    VectorClock *clock = &launch->flags[place.address / 4 % FLAG_CLOCKS];
    if (!*clock)
        *clock = clock_create(launch);
    return *clock;
}

static unsigned char *local_bytes(const Warp *warp, unsigned lane, Located place) {
    return warp->local + (size_t)lane * warp->launch->program->local_bytes + place.address;
}

void located_read(Warp *warp, Lanes lanes, Located place, void *bytes, uint32_t size) {
    unsigned modifiers = warp->current->modifiers;
    bool strong = modifiers & MOD_STRONG;
    if (place.space == SPACE_LOCAL) {
        memcpy(bytes, local_bytes(warp, first_lane(lanes), place), size);
    } else if (place.space == SPACE_GLOBAL) {
        warp->launch->observes_globally |= strong && warp->current->outputs;
        warp->launch->synchronises_globally |= modifiers & MOD_ACQUIRE && warp->current->outputs;
        memcpy(bytes, global_read(global_access_of(warp, lanes, ACCESS_LOAD, strong), place.address, size),
               size);
    } else {
        Accessor accessor = accessor_of(warp, lanes, strong ? ACCESS_STRONG_LOAD : ACCESS_LOAD);
        lifetime_visit(warp, lanes, place.block);
        shadow_access(place.block, &accessor, (uint32_t)place.address, size);
        memcpy(bytes, place.block->shared + place.address, size);
    }
    if (!strong || !warp->launch->checked || !warp->current->outputs)
        return;
    order_acquire(warp, lanes, flag_clock(warp->launch, place), modifiers);
    if (warp->launch->residents && place.space == SPACE_GLOBAL)
        across_acquire(warp, lanes, place.address, size, modifiers);
}

void located_write(Warp *warp, Lanes lanes, Located place, const void *bytes, uint32_t size) {
    unsigned modifiers = warp->current->modifiers;
    bool strong = modifiers & MOD_STRONG;
    if (place.space == SPACE_LOCAL) {
        memcpy(local_bytes(warp, first_lane(lanes), place), bytes, size);
    } else if (place.space == SPACE_GLOBAL) {
        global_write(global_access_of(warp, lanes, ACCESS_STORE, strong), place.address, bytes, size);
    } else {
        Accessor accessor = accessor_of(warp, lanes, strong ? ACCESS_STRONG_STORE : ACCESS_STORE);
        accessor.changes_nothing = !memcmp(place.block->shared + place.address, bytes, size);
        lifetime_visit(warp, lanes, place.block);
        shadow_access(place.block, &accessor, (uint32_t)place.address, size);
        memcpy(place.block->shared + place.address, bytes, size);
        if (!accessor.changes_nothing)
            note_signal(warp->launch);
    }
    if (strong && warp->launch->checked && (modifiers & MOD_RELEASE || warp->order.fenced))
        order_release(warp, lanes, flag_clock(warp->launch, place), modifiers);
    if (!strong || !warp->launch->residents || place.space != SPACE_GLOBAL)
        return;
    warp->launch->residents->signals++;
    if (warp->launch->checked && modifiers & MOD_RELEASE)
        across_release(warp, lanes, place.address);
}
