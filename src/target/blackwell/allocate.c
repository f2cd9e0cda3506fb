// Rings in tensor memory. The aliased buffers of an allocation use its columns in rotation: the writer of
// each waits until the buffer before it is empty. An accumulator's allocation has one more ring, outside the
// loop, which its writers acquire before the loop and publish after it.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "target/blackwell/blackwell.h"

static RingBuffer *ring_of(const Planner *p, BufferId buffer) {
    return &p->plan->rings.at[p->plan->ring_of_buffer[buffer]];
}

static void add_tile(Planner *p, BufferId buffer, int depth) {
    const Buffer *tile = &p->kernel->buffers.at[buffer];
    RingBuffer ring = {.name = tile->name, .buffer = buffer, .variable = NONE, .region = tile->region};
    ring.depth = depth;
    ring.alignment = 4;
    ring.trim_barrier = NONE;
    ring.follows = p->plan->rings.count;
    p->plan->ring_of_buffer[buffer] = VEC_PUSH(p->arena, &p->plan->rings, ring);
}

void blackwell_add_rings(Planner *p) {
    const Kernel *kernel = p->kernel;
    VEC_EACH (allocation, &kernel->allocations) {
        int count = allocation->buffers.count;
        VEC_EACH (aliased, &allocation->buffers)
            add_tile(p, *aliased,
                     allocation->graph_ring == NONE
                         ? 1
                         : (int)schedule_ring_depth(&kernel->graph, p->schedule, allocation->graph_ring));
        for (int i = 0; i < count; i++) {
            RingBuffer *ring = ring_of(p, allocation->buffers.at[i]);
            ring->follows = p->plan->ring_of_buffer[allocation->buffers.at[(i + count - 1) % count]];
            ring->same_trip = i > 0;
        }
        if (count && allocation->outer_buffer != NONE)
            add_tile(p, allocation->outer_buffer, 1);
    }
}

static int allocation_columns(const Plan *plan, const Allocation *allocation) {
    return allocation->buffers.count
               ? plan->rings.at[plan_column_owner(plan, allocation)].depth * allocation->columns
               : 0;
}

static int spare_columns(const Planner *p, bool upper) {
    int spare = tile_columns(p->kernel);
    VEC_EACH (allocation, &p->kernel->allocations)
        spare -= allocation->upper == upper ? allocation_columns(p->plan, allocation) : 0;
    return spare;
}

// All the accumulators get a second slot, or none, since the next work tile's MMAs need them all.
static void double_accumulators(const Planner *p) {
    int wanted[2] = {0};
    VEC_EACH (allocation, &p->kernel->allocations)
        wanted[allocation->upper] +=
            allocation->outer_buffer != NONE ? allocation_columns(p->plan, allocation) : 0;
    if (wanted[0] > spare_columns(p, false) || wanted[1] > spare_columns(p, true))
        return;
    VEC_EACH (allocation, &p->kernel->allocations)
        if (allocation->buffers.count && allocation->outer_buffer != NONE &&
            ring_of(p, allocation->outer_buffer)->empty_count)
            ring_of(p, allocation->outer_buffer)->depth = SPARE_TMEM_SLOTS;
}

// Each ring that lacks one slot of that depth gets it, as far as there is room.
static void deepen_rings(const Planner *p, int depth) {
    VEC_EACH (allocation, &p->kernel->allocations)
        if (allocation->graph_ring != NONE &&
            allocation_columns(p->plan, allocation) == (depth - 1) * allocation->columns &&
            allocation->columns <= spare_columns(p, false))
            VEC_EACH (aliased, &allocation->buffers)
                ring_of(p, *aliased)->depth = depth;
}

void blackwell_allocate(Planner *p) {
    const Kernel *kernel = p->kernel;
    if (!kernel->has_issuer)
        return;
    p->plan->chip_bytes = kernel->paired ? 2 * BARRIER_BYTES : BARRIER_BYTES;
    double_accumulators(p);
    for (int depth = SPARE_TMEM_SLOTS; depth <= RESERVED_TMEM_SLOTS; depth++)
        deepen_rings(p, depth);
    int next[2] = {0};
    VEC_EACH (allocation, &kernel->allocations) {
        if (!allocation->buffers.count)
            continue;
        VEC_EACH (aliased, &allocation->buffers)
            ring_of(p, *aliased)->column = next[allocation->upper];
        p->plan->rings.at[plan_column_owner(p->plan, allocation)].column = next[allocation->upper];
        next[allocation->upper] += allocation_columns(p->plan, allocation);
    }
}

// The barrier at which a pair's issuers meet, and the word that receives tensor memory's address.
int blackwell_place_shared(Planner *p, int offset) {
    Plan *plan = p->plan;
    if (p->kernel->paired) {
        plan->exit_barrier = (int)round_up(offset, BARRIER_BYTES);
        offset = plan->exit_barrier + BARRIER_BYTES;
    }
    if (!p->kernel->has_issuer)
        return offset;
    // Two blocks on one SM could each wait for the other's tensor memory through their clusters. So a block
    // in a cluster pads its shared memory to more than half of the SM's.
    int padding = p->kernel->clustered ? MAX_SHARED_BYTES / 2 - offset : 0;
    plan->tmem_address = offset;
    plan->tmem_address_bytes = (int)round_up(max_of(1, padding), BARRIER_BYTES);
    return offset + plan->tmem_address_bytes;
}

// Whether a task of that kind waits for the ring to be empty.
static bool is_acquired_by(const Plan *plan, RingId ring, TaskKind kind) {
    VEC_EACH (task, &plan->kernel->tasks)
        for (RingId next = 0; task->kind == kind && next < plan->rings.count; next++)
            if (task_writes(plan, task, next) && plan->rings.at[next].follows == ring)
                return true;
    return false;
}

// The arrivals at a barrier that both blocks signal. The issuer's commits count once.
static int for_both_blocks(int arrivals, int commits) {
    return commits + (arrivals - commits) * CLUSTER_BLOCKS;
}

// In a pair, both blocks signal the barriers that the issuer waits for.
static void count_for_pair(const Planner *p, int issuer) {
    Plan *plan = p->plan;
    for (RingId c = 0; c < plan->rings.count; c++) {
        RingBuffer *ring = &plan->rings.at[c];
        if (role_reads(p, &p->assigned[issuer], c))
            ring->joining = ring_needs_relay(plan, c) ? JOINS_BY_RELAY : JOINS_DIRECTLY;
        if (is_acquired_by(plan, c, TASK_TMEM_MMA)) {
            ring->released_to = is_acquired_by(plan, c, TASK_SHARE) ? TO_CLUSTER : TO_LEADER;
            ring->empty_count = for_both_blocks(ring->empty_count, role_releases(p, &p->assigned[issuer], c));
        }
        if (ring->full_count && published_to(ring) != TO_BLOCK)
            ring->full_count = for_both_blocks(ring->full_count, role_arrivals(p, issuer, c));
    }
}

void blackwell_count_arrivals(Planner *p) {
    VEC_EACH (role, &p->plan->roles) {
        if (p->kernel->has_issuer && role->group != LOADER)
            p->plan->tensor_threads += role->threads;
        if (p->kernel->paired && role->group == issuer_group(p->kernel))
            count_for_pair(p, (int)(role - p->plan->roles.at));
    }
}
