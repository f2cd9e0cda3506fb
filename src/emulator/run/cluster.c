// Sets up the blocks and warps of each cluster.
#include "emulator/check/check.h"

#include <string.h>

// Memory that no thread has written holds NaNs of every float type.
enum { UNWRITTEN_BYTE = 0xFF, CACHE_LINE = 64 };

static void *aligned_bytes(Arena *arena, size_t size) {
    unsigned char *bytes = arena_alloc(arena, size + CACHE_LINE, 1);
    return bytes + (0 - (uintptr_t)bytes) % CACHE_LINE;
}

void cluster_allocate(Launch *launch) {
    Arena *arena = launch->arena;
    const PtxProgram *program = launch->program;
    launch->blocks = NEW(arena, Block, launch->block_count);
    launch->warps = NEW(arena, Warp, launch->warp_count);
    for (int i = 0; i < launch->block_count; i++) {
        launch->blocks[i].shared = aligned_bytes(arena, launch->shared_end);
        launch->blocks[i].shadow = launch->checked ? shadow_create(launch) : NULL;
    }
    for (int i = 0; i < launch->warp_count; i++) {
        launch->warps[i].rows = aligned_bytes(arena, program->rows * sizeof(Row));
        launch->warps[i].registers = NEW(arena, RegisterState, program->rows);
        launch->warps[i].local = arena_alloc(arena, WARP_LANES, program->local_bytes);
    }
}

static void split_index(uint64_t index, const unsigned shape[3], uint32_t coordinates[3]) {
    for (int axis = 0; axis < 3; axis++) {
        coordinates[axis] = (uint32_t)(index % shape[axis]);
        index /= shape[axis];
    }
}

void cluster_first_block(const Launch *launch, uint64_t index, uint32_t id[3]) {
    unsigned clusters[3];
    for (int axis = 0; axis < 3; axis++)
        clusters[axis] = launch->grid[axis] / launch->cluster_shape[axis];
    split_index(index, clusters, id);
    for (int axis = 0; axis < 3; axis++)
        id[axis] *= launch->cluster_shape[axis];
}

static void block_specials(const Launch *launch, int rank, uint32_t *specials) {
    for (int axis = 0; axis < 3; axis++) {
        specials[SPECIAL_NTID + axis] = launch->block_shape[axis];
        specials[SPECIAL_NCTAID + axis] = launch->grid[axis];
        specials[SPECIAL_CLUSTER_NCTAID + axis] = launch->cluster_shape[axis];
        specials[SPECIAL_NCLUSTERID + axis] = launch->grid[axis] / launch->cluster_shape[axis];
    }
    split_index(launch->cluster_index, &specials[SPECIAL_NCLUSTERID], &specials[SPECIAL_CLUSTERID]);
    split_index(rank, launch->cluster_shape, &specials[SPECIAL_CLUSTER_CTAID]);
    for (int axis = 0; axis < 3; axis++)
        specials[SPECIAL_CTAID + axis] = specials[SPECIAL_CLUSTERID + axis] * launch->cluster_shape[axis] +
                                         specials[SPECIAL_CLUSTER_CTAID + axis];
    specials[SPECIAL_CLUSTER_CTARANK] = rank;
    specials[SPECIAL_CLUSTER_NCTARANK] = launch->block_count;
    specials[SPECIAL_IS_EXPLICIT_CLUSTER] = launch->has_clusters;
    specials[SPECIAL_NWARPID] = 64;
    specials[SPECIAL_NSMID] = launch->options->sm_count;
    specials[SPECIAL_SMID] = (launch->cluster_index * launch->block_count + rank) % launch->options->sm_count;
    specials[SPECIAL_GRIDID] = 1;
    specials[SPECIAL_DYNAMIC_SMEM_SIZE] = launch->shared_end - launch->dynamic_start;
    specials[SPECIAL_TOTAL_SMEM_SIZE] = launch->shared_end - SHARED_START;
}

static void lane_specials(const Warp *warp, int lane, uint32_t *specials) {
    split_index(warp->index * WARP_LANES + lane, warp->launch->block_shape, &specials[SPECIAL_TID]);
    specials[SPECIAL_LANEID] = lane;
    specials[SPECIAL_WARPID] = warp->index;
    specials[SPECIAL_LANEMASK_EQ] = LANE_BIT(lane);
    specials[SPECIAL_LANEMASK_LT] = LANE_BIT(lane) - 1;
    specials[SPECIAL_LANEMASK_LE] = LANE_BIT(lane) * 2 - 1;
    specials[SPECIAL_LANEMASK_GT] = ~specials[SPECIAL_LANEMASK_LE];
    specials[SPECIAL_LANEMASK_GE] = ~specials[SPECIAL_LANEMASK_LT];
}

static void fill_constants(Warp *warp, uint32_t *specials) {
    const Launch *launch = warp->launch;
    uint64_t window = (uint64_t)warp->block->rank << SHARED_RANK_SHIFT;
    const uint64_t bases[] = {[BASE_STATIC_SHARED] = window + SHARED_START,
                              [BASE_DYNAMIC_SHARED] = window + launch->dynamic_start,
                              [BASE_PARAMETERS] = launch->parameters,
                              [BASE_VARIABLES] = launch->variables};
    VEC_EACH (constant, &launch->program->constants) {
        PtxOperand operand = {.row = constant->row, .bits = 64};
        bool special = constant->base == BASE_SPECIAL;
        for (int lane = 0; lane < WARP_LANES; lane++) {
            if (special)
                lane_specials(warp, lane, specials);
            lane_write(warp, &operand, lane,
                       special ? specials[constant->value] : bases[constant->base] + constant->value);
        }
        warp->registers[constant->row].defined = ALL_LANES;
    }
}

static void start_warp(Launch *launch, Block *block, int index) {
    Warp *warp = &block->warps[index];
    int threads = launch->threads - index * WARP_LANES;
    *warp = (Warp){.launch = launch,
                   .block = block,
                   .group = &block->groups[index / GROUP_WARPS],
                   .index = index,
                   .number = (int)(warp - launch->warps),
                   .rows = warp->rows,
                   .registers = warp->registers,
                   .local = warp->local,
                   .current = launch->program->code.at,
                   .live = threads >= WARP_LANES ? ALL_LANES : LANE_BIT(threads) - 1,
                   .weight = 1 << 2 * random_below(&launch->random, 4),
                   .register_limit = launch->launch_registers,
                   .wgmma_fences = 1,
                   .order = {.time = 1, .common = clock_create(launch)}};
    memset(warp->registers, 0, launch->program->rows * sizeof *warp->registers);
    memset(warp->local, UNWRITTEN_BYTE, (size_t)WARP_LANES * launch->program->local_bytes);
    if (warp->group->size++ == 0) {
        warp->group->warps = warp;
        warp->group->agent = agent_create(launch);
    }
}

static void start_block(Launch *launch, int rank) {
    Block *block = &launch->blocks[rank];
    *block = (Block){.rank = rank,
                     .warps = &launch->warps[rank * launch->block_warps],
                     .groups = NEW(launch->cluster_arena, Warpgroup, launch->block_warps),
                     .live_warps = launch->block_warps,
                     .shared = block->shared,
                     .shadow = block->shadow,
                     .exited = clock_create(launch)};
    uint32_t specials[SPECIAL_COUNT] = {0};
    block_specials(launch, rank, specials);
    memcpy(block->id, &specials[SPECIAL_CTAID], sizeof block->id);
    memset(block->shared, UNWRITTEN_BYTE, launch->shared_end);
    if (block->shadow)
        shadow_clear(block->shadow);
    for (int index = 0; index < launch->block_warps; index++) {
        start_warp(launch, block, index);
        fill_constants(&block->warps[index], specials);
    }
}

void cluster_start(Launch *launch) {
    arena_free(launch->cluster_arena);
    launch->cluster_arena->trap = launch->arena->trap;
    launch->observes_globally = launch->synchronises_globally = false;
    launch->stores.count = 0;
    order_start(launch);
    phases_start(launch, &launch->cluster_barrier);
    for (int rank = 0; rank < launch->block_count; rank++)
        start_block(launch, rank);
}
