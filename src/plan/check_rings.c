// Checks each ring's protocol. Every step is done once for each trip. So if, for one value, every writer does
// acquire, write and publish in that order, every reader does await, read and release, and the barriers count
// exactly those roles, then for every trip count a value is read only after all its writes, and its slot is
// written again only after all its reads.
#include "graph/structure.h"
#include "plan/planner.h"

// When a role does one kind of thing to a ring's value.
typedef struct Occurrences {
    int count;
    Position first, last;
} Occurrences;

typedef struct Protocol {
    Occurrences acquire, write, publish, await, read, release;
    int fetch_arrivals;
} Protocol;

static void note(Occurrences *occurrences, Position position) {
    if (!occurrences->count || position_before(position, occurrences->first))
        occurrences->first = position;
    if (!occurrences->count || position_before(occurrences->last, position))
        occurrences->last = position;
    occurrences->count++;
}

// The fetches of one slot publish it together.
static void note_task(const Plan *plan, RingId c, const Step *step, Position at, Protocol *found) {
    const Task *task = &plan->kernel->tasks.at[step->task];
    if (task_writes(plan, task, c)) {
        note(&found->write, at);
        if (task->kind == TASK_FETCH) {
            Position after = {at.region, found->write.last.stage, found->write.last.index + 1};
            found->publish = (Occurrences){1, after, after};
            found->fetch_arrivals++;
        }
    }
    VEC_EACH (input, &task->buffers)
        if (plan->ring_of_buffer[input->from] == c)
            note(&found->read, (Position){at.region, at.stage + input->distance, at.index});
}

static Protocol protocol_of(const Plan *plan, const Role *role, RingId c) {
    Protocol found = {0};
    Occurrences *const occurrences[] = {
        [STEP_ACQUIRE] = &found.acquire, [STEP_SEND] = &found.write,   [STEP_PUBLISH] = &found.publish,
        [STEP_AWAIT] = &found.await,     [STEP_RECEIVE] = &found.read, [STEP_RELEASE] = &found.release};
    for (RegionId region = 0; region < MAX_REGIONS; region++) {
        for (int i = 0; i < role->regions[region].count; i++) {
            const Step *step = &role->regions[region].at[i];
            Position at = {region, step->stage, i};
            if (step->kind == STEP_RUN || step->kind == STEP_RETIRE)
                note_task(plan, c, step, at, &found);
            else if (step_uses_slot(step) && step->ring == c)
                note(occurrences[step->kind], at);
        }
    }
    return found;
}

// Whether one wait and one signal, as often as the ring is written, enclose all the accesses.
static bool encloses(const Plan *plan, const RingBuffer *ring, Occurrences wait, Occurrences access,
                     Occurrences signal) {
    const Program *program = plan->kernel->program;
    int level = region_level(program, ring->region);
    if (!wait.count && !access.count && !signal.count)
        return true;
    if (wait.count != 1 || signal.count != 1 || !position_before(wait.first, signal.first) ||
        region_level(program, wait.first.region) != level ||
        region_level(program, signal.first.region) != level)
        return false;
    return !access.count ||
           (position_before(wait.first, access.first) && position_before(access.last, signal.first));
}

// A block must outlive the releases that its cluster sends it, so it waits for each role's last.
static bool check_drained(Diag *diag, const Plan *plan, const Role *role) {
    int last = last_multicast_release(plan, role);
    VEC_EACH (waiter, &plan->roles)
        VEC_EACH (step, &waiter->closing)
            if (step->kind == STEP_DRAIN && step->ring == last)
                return true;
    return last == NONE ||
           plan_fault(diag, role, plan->rings.at[last].name, "is not drained before the block ends");
}

// The region after the loop that follows this one.
static RegionId region_after(const Plan *plan, RegionId region) {
    const Program *program = plan->kernel->program;
    return loop_at(program, program->regions.at[region].next)->after;
}

// The last region of the same trip, or of the same work tile.
static RegionId closing_region(const Plan *plan, RegionId region) {
    while (plan->kernel->program->regions.at[region].next != NONE)
        region = region_after(plan, region);
    return region;
}

// A role may keep a tile in tensor memory unreleased only if it is the next to write there, and does so after
// its last read. That is safe for a group, whose warps keep to their own lanes, and for an MMA's own addend.
static bool overwrites_in_order(const Plan *plan, const Role *role, RingId c, Occurrences read) {
    VEC_EACH (next, &plan->rings) {
        Occurrences write = protocol_of(plan, role, (int)(next - plan->rings.at)).write;
        write.first.stage += acquire_lag(next);
        if (write.count && acquire_lag(next))
            write.first.region = closing_region(plan, write.first.region);
        if (next->follows == c && write.count && !position_before(write.first, read.last) &&
            !(role->single_warp && position_before(read.last, write.first)))
            return true;
    }
    return false;
}

// In tensor memory the planner leaves out a step that nobody would wait for or signal. This adds it to the
// protocol where leaving it out is safe.
static void complete(const Plan *plan, const Role *role, RingId c, bool is_read, Protocol *found) {
    const RingBuffer *ring = &plan->rings.at[c];
    Position start = {ring->region, NONE, NONE};
    Position end = {ring->region, INT32_MAX, 0};
    if (found->write.count && !found->acquire.count && !plan->rings.at[ring->follows].empty_count)
        note(&found->acquire, start);
    if (found->write.count && !found->publish.count && !is_read) {
        end.region =
            found->write.last.region == ring->region ? ring->region : region_after(plan, ring->region);
        note(&found->publish, end);
    }
    if (found->read.count && !found->release.count && overwrites_in_order(plan, role, c, found->read)) {
        end.region = closing_region(plan, ring->region);
        note(&found->release, end);
    }
}

static bool check_ring(Diag *diag, const Plan *plan, RingId c) {
    const RingBuffer *ring = &plan->rings.at[c];
    int full = 0;
    int empty = 0;
    bool is_read = false, in_tensor_memory = ring_allocation(plan, c);
    VEC_EACH (role, &plan->roles)
        is_read |= protocol_of(plan, role, c).read.count > 0;
    VEC_EACH (role, &plan->roles) {
        Protocol found = protocol_of(plan, role, c);
        int warps = role->team ? 0 : role->threads / WARP_THREADS;
        int blocks = role->group == issuer_group(plan->kernel) ? 1 : CLUSTER_BLOCKS; // that run it, in a pair
        int publishes = found.fetch_arrivals ? found.fetch_arrivals : found.publish.count * warps;
        full += publishes * (published_to(ring) == TO_BLOCK ? 1 : blocks);
        empty += found.release.count * warps * (ring->released_to == TO_BLOCK ? 1 : blocks);
        if (in_tensor_memory)
            complete(plan, role, c, is_read, &found);
        if (!encloses(plan, ring, found.acquire, found.write, found.publish))
            return plan_fault(diag, role, ring->name, "is not written between one acquire and one publish");
        if (!encloses(plan, ring, found.await, found.read, found.release))
            return plan_fault(diag, role, ring->name, "is not read between one wait and one release");
        RegionId published = in_tensor_memory && ring_allocation(plan, c)->outer_buffer == ring->buffer
                                 ? region_after(plan, ring->region)
                                 : ring->region;
        if ((found.publish.count && found.publish.first.region != published) ||
            (found.await.count && found.await.first.region < published))
            return plan_fault(diag, role, ring->name, "is awaited in an earlier section than publishes it");
    }
    if ((!in_tensor_memory && (!full || !empty)) || full != ring->full_count || empty != ring->empty_count)
        return plan_fault(diag, NULL, ring->name, "has barriers that count other arrivals than they get");
    if (ring->region != kernel_body(plan->kernel) && ring->depth % plan->kernel->teams)
        return plan_fault(diag, NULL, ring->name, "has a slot that teams use without taking turns");
    if (plan->period % (2 * ring->depth))
        return plan_fault(diag, NULL, ring->name, "loses its phase when the count of trips wraps");
    return true;
}

// Who waits for one of a ring's barriers.
typedef struct Waiters {
    bool issuer, others;
} Waiters;

static Waiters waiters_of(const Plan *plan, RingId c, StepKind kind) {
    Waiters waiters = {0};
    VEC_EACH (role, &plan->roles) {
        bool *waits = role->group == issuer_group(plan->kernel) ? &waiters.issuer : &waiters.others;
        for (RegionId region = 0; region < plan->kernel->program->regions.count; region++)
            VEC_EACH (step, &role->regions[region])
                *waits |= step->kind == kind &&
                          (kind == STEP_ACQUIRE ? plan->rings.at[step->ring].follows : step->ring) == c;
    }
    return waiters;
}

// A pair's issuer must hear of both blocks' slots, and the loader's threads signal only their own block. Any
// other role waits in its own block.
static bool check_joining(Diag *diag, const Plan *plan, RingId c) {
    const RingBuffer *ring = &plan->rings.at[c];
    Waiters full = plan->kernel->paired ? waiters_of(plan, c, STEP_AWAIT) : (Waiters){0};
    Waiters empty = plan->kernel->paired ? waiters_of(plan, c, STEP_ACQUIRE) : (Waiters){0};
    Joining needed = ring_needs_relay(plan, c) ? JOINS_BY_RELAY : JOINS_DIRECTLY;
    if (ring->joining != (full.issuer ? needed : JOINS_NOT) ||
        (empty.issuer && ring->released_to == TO_BLOCK))
        return plan_fault(diag, NULL, ring->name, "does not tell the pair's issuer of both blocks' slots");
    if ((full.issuer && full.others) || (empty.others && ring->released_to == TO_LEADER))
        return plan_fault(diag, NULL, ring->name,
                          "is signalled in the first block alone, but awaited in both");
    return true;
}

typedef struct Bytes {
    int begin, end;
} Bytes;

static Bytes bytes_of(const RingBuffer *ring, bool barriers) {
    if (!barriers)
        return (Bytes){ring->offset, ring->offset + ring->depth * ring->slot_bytes};
    int count = 2 * ring->depth + (ring->trim_barrier != NONE);
    return (Bytes){ring->barriers, ring->barriers + count * BARRIER_BYTES};
}

static bool check_addresses(Diag *diag, const Plan *plan) {
    for (int i = 0; i < 2 * plan->rings.count; i++) {
        const RingBuffer *ring = &plan->rings.at[i / 2];
        Bytes range = bytes_of(ring, i % 2);
        bool sound = range.begin >= plan->staging_bytes && range.end <= plan->launch.shared_bytes &&
                     ring->offset % ring->alignment == 0 && ring->slot_bytes % ring->alignment == 0;
        for (int j = 0; j < i; j++) {
            Bytes other = bytes_of(&plan->rings.at[j / 2], j % 2);
            sound &= max_of(range.begin, other.begin) >= min_of(range.end, other.end);
        }
        if (!sound)
            return plan_fault(diag, NULL, ring->name, "is misaligned, or overlaps another buffer");
    }
    return true;
}

bool check_rings(Diag *diag, const Plan *plan) {
    for (int c = 0; c < plan->rings.count; c++)
        if (!check_joining(diag, plan, c) || !check_ring(diag, plan, c))
            return false;
    VEC_EACH (role, &plan->roles)
        if (!check_drained(diag, plan, role))
            return false;
    return check_addresses(diag, plan);
}
