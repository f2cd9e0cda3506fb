// What the first block's warps spent their cycles on. Roles, trips and work tiles are found from the order in
// which instructions ran, since a cubin names none of them.
#include "replay/state.h"

#include <math.h>
#include <string.h>

enum { PLACES = 3, LEAST_ITERATIONS = 3 };

const char *stall_name(Stall stall) {
    static const char *const NAMES[STALLS] = {[STALL_NONE] = "issue",
                                              [STALL_FIXED] = "stall counts",
                                              [STALL_OTHER_WARP] = "other warps",
                                              [STALL_PIPE] = "busy pipe",
                                              [STALL_MMA_DISPATCH] = "mma dispatch",
                                              [STALL_REGISTERS] = "register reads",
                                              [STALL_SFU] = "sfu",
                                              [STALL_CODE] = "instruction cache",
                                              [STALL_MEMORY] = "memory",
                                              [STALL_MMA_QUEUE] = "mma queue",
                                              [STALL_MMA_RESULT] = "mma result",
                                              [STALL_MBARRIER] = "mbarrier",
                                              [STALL_BARRIER] = "barrier"};
    return NAMES[stall];
}

void record_span(Replay *replay, ReplaySpans *spans, Stall state, int warp) {
    ReplaySpan *last = spans->count ? &spans->at[spans->count - 1] : NULL;
    if (last && last->end == replay->now && last->state == state && last->warp == warp)
        last->end++;
    else if (spans->count < MOST_SPANS)
        VEC_PUSH(replay->arena, spans, (ReplaySpan){replay->now, replay->now + 1, state, warp});
}

void record_cycle(ReplayWarp *warp, int pc, Stall stall) {
    warp->visits[pc].stalled[stall]++;
    record_span(warp->replay, &warp->spans, stall >= STALL_MMA_QUEUE ? stall : STALL_NONE, warp->index);
}

void record_issue(ReplayWarp *warp, int pc) {
    Replay *replay = warp->replay;
    if (!warp->visits)
        return;
    Visits *visits = &warp->visits[pc];
    if (!visits->count++)
        visits->first = replay->now;
    visits->last = replay->now;
    warp->issued++;
    if (warp->active && sass_is(&replay->kernel->code.at[pc], SYNCHRONISES | MULTIPLIES | STORES))
        VEC_PUSH(replay->arena, &warp->milestones,
                 (Milestone){pc, replay->now, warp->issued, warp->block->mma_cycles});
}

static const Sass *instruction_at(const ReplayWarp *warp, int pc) {
    return &warp->replay->kernel->code.at[pc];
}

// The wait, signal or MMA that the warp ran most often, which lies in its steady loop; or NONE.
static int find_hottest(const ReplayWarp *warp) {
    int *counts = NEW(warp->replay->arena, int, warp->replay->kernel->code.count);
    int hottest = NONE;
    VEC_EACH (milestone, &warp->milestones) {
        if (sass_is(instruction_at(warp, milestone->pc), STORES))
            continue;
        counts[milestone->pc]++;
        if (hottest == NONE || counts[milestone->pc] > counts[hottest])
            hottest = milestone->pc;
    }
    return hottest;
}

// The milestones from one run of the hottest instruction up to the next.
typedef struct Iteration {
    const Milestone *first;
    int count;
} Iteration;
typedef VEC(Iteration) Iterations;

static Iterations find_iterations(const ReplayWarp *warp, int hottest) {
    Iterations iterations = {0};
    const Milestone *start = NULL;
    VEC_EACH (milestone, &warp->milestones) {
        if (milestone->pc != hottest)
            continue;
        if (start)
            VEC_PUSH(warp->replay->arena, &iterations, (Iteration){start, (int)(milestone - start)});
        start = milestone;
    }
    return iterations;
}

static bool are_alike(const Sass *a, const Sass *b) {
    return !strcmp(a->opcode, b->opcode) && input_of(a, 0)->kind == input_of(b, 0)->kind;
}

// An unrolled loop repeats itself.
static int count_repeats(const ReplayWarp *warp, Iteration iteration) {
    for (int period = 1; period < iteration.count; period++) {
        bool repeats = iteration.count % period == 0;
        for (int i = period; repeats && i < iteration.count; i++)
            repeats = are_alike(instruction_at(warp, iteration.first[i].pc),
                                instruction_at(warp, iteration.first[i - period].pc));
        if (repeats)
            return iteration.count / period;
    }
    return 1;
}

// The steady iterations have the usual count of milestones. Any other also leaves the loop, and enters it
// again.
static Iteration find_usual(const ReplayWarp *warp, const Iterations *iterations) {
    int *tally = NEW(warp->replay->arena, int, warp->milestones.count + 1);
    Iteration usual = {0};
    VEC_EACH (iteration, iterations)
        if (++tally[iteration->count] > tally[usual.count])
            usual = *iteration;
    return usual;
}

// Gives the MMAs that the warp issues in a trip.
static double measure_trips(const ReplayWarp *warp, int hottest, ReplayRole *role) {
    Iterations iterations = find_iterations(warp, hottest);
    Iteration usual = find_usual(warp, &iterations);
    Milestone total = {0};
    int count = 0;
    VEC_EACH (iteration, &iterations) {
        if (iteration->count != usual.count)
            continue;
        const Milestone *first = iteration->first;
        const Milestone *next = first + iteration->count;
        total.cycle += next->cycle - first->cycle;
        total.instructions += next->instructions - first->instructions;
        total.mma_cycles += next->mma_cycles - first->mma_cycles;
        if (++count <= LEAST_ITERATIONS)
            role->steady_cycle = first->cycle;
    }
    if (count < LEAST_ITERATIONS)
        return 0;
    double trips = (double)count * count_repeats(warp, usual);
    role->iteration_cycles = (double)total.cycle / count;
    role->trip_cycles = (double)total.cycle / trips;
    role->trip_instructions = (double)total.instructions / trips;
    role->trip_mma_cycles = total.mma_cycles / trips;
    int mmas = 0;
    for (int i = 0; i < usual.count; i++)
        mmas += sass_is(instruction_at(warp, usual.first[i].pc), MULTIPLIES);
    return mmas * count / trips;
}

// The loop over work tiles begins at the first instruction that runs again after the warp's first milestone
// in its steady loop. A last pass with less than a trip's work only finds that none is left, and may drain
// the pipeline.
static int count_work_tiles(const ReplayWarp *warp, int hottest, double trip_mmas) {
    const Visits *head = NULL;
    for (int pc = 0; pc < warp->replay->kernel->code.count; pc++) {
        const Visits *visits = &warp->visits[pc];
        if (visits->count > 1 && visits->last > warp->visits[hottest].first &&
            (!head || visits->first < head->first))
            head = visits;
    }
    if (!head || head->count >= warp->visits[hottest].count - 1)
        return 1;
    int traits = trip_mmas > 0 ? MULTIPLIES : MULTIPLIES | STORES;
    int work = 0;
    VEC_EACH (milestone, &warp->milestones)
        work += milestone->cycle > head->last && sass_is(instruction_at(warp, milestone->pc), traits);
    bool worked = work > 0 && work >= trip_mmas;
    return (int)head->count - !worked;
}

static StallPlace place_at(const ReplayWarp *warp, int pc) {
    const int32_t *stalled = warp->visits[pc].stalled;
    StallPlace place = {.instruction = pc, .runs = warp->visits[pc].count, .cause = STALL_FIXED};
    for (Stall stall = STALL_FIXED; stall < STALLS; stall++) {
        place.cycles += stalled[stall];
        if (stalled[stall] > stalled[place.cause])
            place.cause = stall;
    }
    return place;
}

static void find_stalls(const ReplayWarp *warp, ReplayRole *role) {
    StallPlace longest[PLACES + 1] = {0};
    for (int pc = 0; pc < warp->replay->kernel->code.count; pc++) {
        for (Stall stall = STALL_NONE; stall < STALLS; stall++)
            role->cycles[stall] += warp->visits[pc].stalled[stall];
        StallPlace place = place_at(warp, pc);
        int at = PLACES;
        for (; at > 0 && longest[at - 1].cycles < place.cycles; at--)
            longest[at] = longest[at - 1];
        longest[at] = place;
    }
    for (int i = 0; i < PLACES && longest[i].cycles; i++)
        VEC_PUSH(warp->replay->arena, &role->places, longest[i]);
}

static void list_loop(const ReplayWarp *warp, int hottest, ReplayRole *role) {
    role->iterations = warp->visits[hottest].count;
    for (int pc = 0; pc < warp->replay->kernel->code.count; pc++)
        if (2 * warp->visits[pc].count > role->iterations)
            VEC_PUSH(warp->replay->arena, &role->loop, place_at(warp, pc));
}

// Two warps of one warp group have the same role if each has run the other's hottest instruction.
static void find_roles(Replay *replay, Replayed *replayed) {
    const ReplayWarp *warps = replay->blocks[0].warps;
    int role_hottest = NONE;
    for (int i = 0; i < replay->warp_count; i++) {
        int hottest = find_hottest(&warps[i]);
        ReplayRole *last = replayed->roles.count ? &replayed->roles.at[replayed->roles.count - 1] : NULL;
        if (hottest == NONE || warps[i].milestones.count < LEAST_ITERATIONS)
            continue;
        if (last && i % GROUP_WARPS && last->first_warp + last->warps == i &&
            warps[i].visits[role_hottest].count && warps[last->first_warp].visits[hottest].count) {
            last->warps++;
            continue;
        }
        ReplayRole role = {.first_warp = i, .warps = 1, .spans = warps[i].spans};
        find_stalls(&warps[i], &role);
        list_loop(&warps[i], hottest, &role);
        double trip_mmas = measure_trips(&warps[i], hottest, &role);
        role.work_tiles = count_work_tiles(&warps[i], hottest, trip_mmas);
        VEC_PUSH(replay->arena, &replayed->roles, role);
        role_hottest = hottest;
    }
}

void list_unknown_opcodes(const Replay *replay, Replayed *replayed) {
    for (int pc = 0; pc < replay->kernel->code.count; pc++) {
        const Sass *instruction = &replay->kernel->code.at[pc];
        bool wanted = false;
        for (int i = 0; i < replay->warp_count && !instruction->info->name; i++)
            wanted |= replay->blocks[0].warps[i].visits[pc].count > 0;
        VEC_EACH (listed, &replayed->unknown_opcodes)
            wanted &= strcmp(*listed, instruction->opcode) != 0;
        if (wanted)
            VEC_PUSH(replay->arena, &replayed->unknown_opcodes, instruction->opcode);
    }
}

// A role that does the same thing twice in a trip seems to make two trips, so the slowest trip is the
// block's. Where there are MMAs, only the roles that issue them are asked.
static void choose_pacer(const Replay *replay, Replayed *replayed) {
    VEC_EACH (role, &replayed->roles) {
        const ReplayWarp *warp = &replay->blocks[0].warps[role->first_warp];
        if (replayed->mma_cycles > 0 && !warp->mmas_issued)
            continue;
        replayed->work_tiles = (int)max_of(replayed->work_tiles, role->work_tiles);
        if (role->trip_cycles > (replayed->pacer ? replayed->pacer->trip_cycles : 0))
            replayed->pacer = role;
    }
}

// A role that runs ahead of the others, or behind them, seems faster or slower over a short loop.
static const ReplayRole *median_role(const Replayed *replayed) {
    const ReplayRole *median = NULL;
    VEC_EACH (role, &replayed->roles) {
        int balance = 0; // of the roles that are no slower, over those that are
        VEC_EACH (other, &replayed->roles)
            if (other->trip_cycles > 0)
                balance += other->trip_cycles <= role->trip_cycles ? 1 : -1;
        if (role->trip_cycles > 0 && balance >= 0 && (!median || role->trip_cycles < median->trip_cycles))
            median = role;
    }
    return median;
}

static double nearest_trips(const ReplayRole *role, double estimate) {
    if (!role->unroll)
        return fmax(round(estimate), 1);
    return estimate > sqrt(role->unroll) ? role->unroll : 1;
}

void replayed_set_trip(Replayed *replayed, double cycles) {
    VEC_EACH (role, &replayed->roles) {
        if (role->trip_cycles <= 0)
            continue;
        double trips = nearest_trips(role, role->iteration_cycles / cycles);
        double scale = role->iteration_cycles / trips / role->trip_cycles;
        role->trip_cycles *= scale;
        role->trip_instructions *= scale;
        role->trip_mma_cycles *= scale;
    }
    replayed->pacer = median_role(replayed);
}

void summarise_replay(Replay *replay, Replayed *replayed) {
    replayed->kernel = replay->kernel;
    replayed->cycles = replay->now;
    replayed->mma_cycles = replay->blocks[0].mma_cycles;
    replayed->mma_spans = replay->blocks[0].mma_spans;
    replayed->data_branches = replay->data_branches;
    find_roles(replay, replayed);
    choose_pacer(replay, replayed);
    if (replayed->pacer)
        replayed_set_trip(replayed, replayed->pacer->trip_cycles);
    list_unknown_opcodes(replay, replayed);
}

double replayed_tile_overhead(const Replayed *replayed) {
    const ReplayRole *pacer = replayed->pacer;
    if (!pacer || pacer->trip_mma_cycles <= 0 || !replayed->finished)
        return NAN;
    double trips = replayed->mma_cycles / pacer->trip_mma_cycles;
    return ((double)replayed->cycles - trips * pacer->trip_cycles) / replayed->work_tiles;
}
