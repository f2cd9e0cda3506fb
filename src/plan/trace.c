// The steps that a role takes, in the order in which its printed code takes them.
#include "plan/planner.h"

static void run_block(Arena *arena, const Block *block, int iteration, int trips, Instances *instances) {
    VEC_EACH (step, &block->steps) {
        int trip = iteration - step->stage;
        if (block->kind != BLOCK_GUARDED || step->kind == STEP_ROTATE || (trip >= 0 && trip < trips))
            VEC_PUSH(arena, instances, (Instance){.step = step, .trip = trip});
    }
}

// `kinds` has a bit for each kind of block that is wanted.
static void run_blocks(Arena *arena, const Role *role, unsigned kinds, int trips, Instances *instances) {
    bool is_short = trips < role->stages - 1;
    VEC_EACH (block, &role->blocks) {
        if (!trips || !(kinds >> block->kind & 1) || is_short != block_is_short(block) ||
            (block->kind == BLOCK_SHORT && block->trips != trips))
            continue;
        int first = block->iteration + (block->kind == BLOCK_EPILOGUE ? trips : 0);
        int end = first + 1;
        if (block->kind == BLOCK_STEADY || block->kind == BLOCK_GUARDED)
            end = block->kind == BLOCK_STEADY ? trips : trips + role->stages - 1;
        for (int iteration = first; iteration < end; iteration++)
            run_block(arena, block, iteration, trips, instances);
    }
}

Instances role_trace(Arena *arena, const Role *role, int trips) {
    Instances instances = {0};
    run_blocks(arena, role, ~0U, trips, &instances);
    return instances;
}

typedef struct Tracer {
    Arena *arena;
    const Role *role;
    const Ints *trip_counts;
    Instances instances;
} Tracer;

static void add_steps(Tracer *t, int tile, RegionId region, int first, int end) {
    for (int i = first; i < end; i++)
        VEC_PUSH(t->arena, &t->instances, (Instance){&t->role->regions[region].at[i], NONE, tile});
}

static void add_blocks(Tracer *t, int tile, unsigned kinds) {
    int first = t->instances.count;
    run_blocks(t->arena, t->role, kinds, t->trip_counts->at[tile], &t->instances);
    for (int i = first; i < t->instances.count; i++)
        t->instances.at[i].tile = tile;
}

static void add_seam(Tracer *t, int tile, int first, int end) {
    const Steps *steady = &t->role->blocks.at[t->role->stages - 1].steps;
    for (int i = first; i < end; i++) {
        Step *step = &steady->at[i % steady->count];
        Instance instance = {step, i / steady->count - step->stage, tile};
        if (instance.trip < 0)
            instance.trip += t->trip_counts->at[--instance.tile];
        VEC_PUSH(t->arena, &t->instances, instance);
    }
}

static bool fills_pipeline(const Tracer *t, int tile) {
    return tile >= 0 && tile < t->trip_counts->count && t->trip_counts->at[tile] >= t->role->stages - 1;
}

// Ends the work tile before this one, and gives whether that has filled this one's pipeline.
static bool end_earlier_tile(Tracer *t, int tile) {
    bool joins = fills_pipeline(t, tile - 1) && fills_pipeline(t, tile);
    if (joins)
        add_seam(t, tile, 0, seam_tail(t->role));
    else
        add_blocks(t, tile - 1, 1U << BLOCK_EPILOGUE);
    add_steps(t, tile - 1, AFTER_LOOP, 0, t->role->regions[AFTER_LOOP].count);
    return joins;
}

Instances role_run(Arena *arena, const Role *role, const Ints *trip_counts) {
    Tracer t = {arena, role, trip_counts, {0}};
    for (int tile = 0; tile <= trip_counts->count; tile++) {
        bool exists = tile < trip_counts->count;
        VEC_PUSH(arena, &t.instances, (Instance){NULL, NONE, tile});
        add_steps(&t, tile, BEFORE_LOOP, 0, exists ? role->early : 0);
        bool joins = role->overlaps && tile > 0 && end_earlier_tile(&t, tile);
        if (!exists)
            break;
        add_steps(&t, tile, BEFORE_LOOP, role->early, role->regions[BEFORE_LOOP].count);
        if (joins)
            add_seam(&t, tile, seam_tail(role), seam_length(role));
        add_blocks(&t, tile,
                   ~((unsigned)joins << BLOCK_PROLOGUE | (unsigned)role->overlaps << BLOCK_EPILOGUE));
        if (!role->overlaps)
            add_steps(&t, tile, AFTER_LOOP, 0, role->regions[AFTER_LOOP].count);
    }
    return t.instances;
}
