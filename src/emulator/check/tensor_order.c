// Finds races on tensor memory (PTX ISA 9.7.16.6). Of two accesses that conflict, the second must know that
// the first is complete, unless they are MMAs in one pipeline. What passes between threads must also cross
// tcgen05.fence::before_thread_sync, for which a commit will do, and then tcgen05.fence::after_thread_sync.
#include "emulator/check/tensor_order.h"

static const struct {
    const char *action, *unfinished;
    bool writes, is_mma;
} USES[] = {
    [TENSOR_NONE] = {"", ""},
    [TENSOR_LOAD] = {"reads it with tcgen05.ld", "no tcgen05.wait::ld of the load that reads it"},
    [TENSOR_STORE] = {"writes it with tcgen05.st", "no tcgen05.wait::st of the store that writes it", true},
    [TENSOR_OPERAND] = {"reads it as an operand of an MMA", "no wait for a commit of the MMA that reads it",
                        false, true},
    [TENSOR_PRODUCT] = {"has it as the accumulator of an MMA",
                        "no wait for a commit of the MMA that writes it", true, true},
    [TENSOR_COPY] = {"writes it with tcgen05.cp", "no wait for a commit of the copy that writes it", true,
                     true},
    [TENSOR_FREE] = {"frees it", "", true},
};

TensorMemory *tensor_memory_of(Block *block) {
    Launch *launch = block->warps->launch;
    if (!block->tensor) {
        block->tensor = NEW(launch->cluster_arena, TensorMemory, 1);
        if (launch->checked)
            block->tensor->cells =
                arena_alloc(launch->cluster_arena, TENSOR_BANDS, sizeof *block->tensor->cells);
    }
    return block->tensor;
}

static const char *name_of_tensor_memory(Block *block, int column) {
    const TensorAllocation *allocation = &tensor_memory_of(block)->units[column / UNIT_COLUMNS];
    return name_of_columns(block, allocation->named_from + column - allocation->first);
}

void tensor_start_stream(Launch *launch, TensorStream *stream) {
    if (!stream->agent) {
        stream->agent = agent_create(launch);
        agent_create(launch);
    }
}

TensorAccess tensor_issue(Warp *warp, Lanes lanes, TensorStream *stream, TensorUse use) {
    tensor_start_stream(warp->launch, stream);
    return (TensorAccess){use,   stream->agent,           warp->number, instruction_index(warp),
                          lanes, .time = ++stream->issued};
}

static void fence_stream(Warp *warp, Lanes lanes, const TensorStream *stream) {
    if (stream->agent)
        order_learn(warp, lanes, stream->agent + 1, stream->issued);
}

void tensor_fence_before(Warp *warp, Lanes lanes) {
    fence_stream(warp, lanes, &warp->tensor.loads);
    fence_stream(warp, lanes, &warp->tensor.stores);
    EACH_LANE (lane, lanes)
        fence_stream(warp, LANE_BIT(lane), &warp->tensor.mmas[lane]);
}

static void remember(Launch *launch, VectorClock *into, const uint32_t *clock) {
    if (!*into)
        *into = clock_create(launch);
    clock_join(launch, *into, clock);
}

void tensor_fence_after(Warp *warp, Lanes lanes) {
    Launch *launch = warp->launch;
    if (!launch->checked)
        return;
    if (lanes == warp->live)
        remember(launch, &warp->tensor.fenced, warp->order.common);
    else
        EACH_LANE (lane, lanes)
            remember(launch, &warp->tensor.fenced_own[lane], warp->order.common);
    EACH_LANE (lane, lanes & warp->order.apart)
        remember(launch, &warp->tensor.fenced_own[lane], warp->order.own[lane]);
}

static bool knew_at_fence(const Warp *warp, Lanes lanes, int agent, uint32_t time) {
    const TensorWork *work = &warp->tensor;
    if (work->fenced && work->fenced[agent] >= time)
        return true;
    EACH_LANE (lane, lanes)
        if (!work->fenced_own[lane] || work->fenced_own[lane][agent] < time)
            return false;
    return true;
}

// The specification lists only MMAs with one accumulator, shape and kind. CUTLASS's attention also lets a
// thread's MMA overwrite what its earlier one reads as A. An MMA also follows its thread's copy, and
// CUTLASS's block-scaled GEMMs let the next copy overwrite those scales at once.
static bool is_pipelined(const Warp *warp, const TensorAccess *earlier, const TensorAccess *later) {
    if (earlier->use == TENSOR_COPY || later->use == TENSOR_COPY)
        return earlier->agent == later->agent && earlier->use != TENSOR_PRODUCT &&
               later->use != TENSOR_PRODUCT;
    if (later->use != TENSOR_PRODUCT || !USES[earlier->use].is_mma)
        return false;
    if (earlier->use == TENSOR_OPERAND)
        return earlier->agent == later->agent;
    return earlier->accumulator == later->accumulator && earlier->shape == later->shape &&
           (earlier->agent == later->agent ||
            knew_at_fence(warp, later->lanes, earlier->agent + 1, earlier->time));
}

// Gives the fence that an access lacks, or NULL.
static const char *missing_fence(const Warp *warp, const TensorAccess *earlier, const TensorAccess *later) {
    bool by_commit = USES[earlier->use].is_mma;
    if (warp->launch->options->implied_tensor_fences || later->use == TENSOR_FREE ||
        (!by_commit && earlier->warp == later->warp))
        return NULL;
    if (!by_commit && !order_all_know(warp, later->lanes, earlier->agent + 1, earlier->time))
        return "no tcgen05.fence::before_thread_sync lies between the first access and the synchronisation";
    if (!knew_at_fence(warp, later->lanes, earlier->agent, earlier->time) ||
        (!by_commit && !knew_at_fence(warp, later->lanes, earlier->agent + 1, earlier->time)))
        return "no tcgen05.fence::after_thread_sync lies between the synchronisation and the second access";
    return NULL;
}

static void report_access(Launch *launch, const TensorAccess *access, const char *when) {
    report_note(launch, access->at, "%s%s %s", when,
                name_of_threads(&launch->warps[access->warp], access->lanes), USES[access->use].action);
}

static _Noreturn void report_pair(Launch *launch, const TensorAccess *earlier, const TensorAccess *later) {
    if (earlier)
        report_access(launch, earlier, "first ");
    report_access(launch, later, earlier ? "then " : "");
    report_end(launch);
}

// `cleared` is the last access of its sort that was found to be in order.
static void require_order(Warp *warp, Block *block, int column, const TensorAccess *earlier,
                          const TensorAccess *later, TensorAccess *cleared) {
    if (earlier->agent == cleared->agent && earlier->time == cleared->time && earlier->use == cleared->use)
        return;
    *cleared = *earlier;
    if (is_pipelined(warp, earlier, later))
        return;
    Launch *launch = warp->launch;
    if (!order_all_know(warp, later->lanes, earlier->agent, earlier->time)) {
        report_begin(launch, "race on %s: %s is ordered before this access",
                     name_of_tensor_memory(block, column), USES[earlier->use].unfinished);
        report_pair(launch, earlier, later);
    }
    const char *fence = missing_fence(warp, earlier, later);
    if (fence) {
        report_begin(launch, "missing tcgen05 fence on %s: %s", name_of_tensor_memory(block, column), fence);
        report_pair(launch, earlier, later);
    }
}

static bool follows_allocation(const Warp *warp, Lanes lanes, const TensorAllocation *allocation) {
    if (allocation->warp == warp->number)
        return true;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        if (order_all_know(warp, lanes, thread_agent(allocation->warp, lane), allocation->time))
            return true;
    return false;
}

// A pair allocates as one, so a thread need only follow its own block's part in that.
static void check_allocated(Warp *warp, const TensorAccess *access, TensorRegion region) {
    Launch *launch = warp->launch;
    const TensorMemory *memory = tensor_memory_of(region.block);
    for (int column = region.column; column < region.column + region.columns;
         column = (column | (UNIT_COLUMNS - 1)) + 1) {
        int unit = column / UNIT_COLUMNS;
        if (column >= TENSOR_COLUMNS || !memory->units[unit].columns)
            report_begin(launch, "out of bounds: the address %#x of tensor memory is in no allocation",
                         region.band * BAND_LANES << 16 | column);
        else if (!memory->units[unit].live)
            report_begin(launch, "out of bounds: %s has been freed",
                         name_of_tensor_memory(region.block, column));
        else if (launch->checked &&
                 !follows_allocation(warp, access->lanes, &tensor_memory_of(warp->block)->units[unit]))
            report_begin(launch, "race on %s: nothing orders its allocation before this access",
                         name_of_tensor_memory(region.block, column));
        else
            continue;
        report_pair(launch, NULL, access);
    }
}

// A stream's accesses complete in order, so its last read stands for those before.
static void add_read(Arena *arena, TensorCell *cell, const TensorAccess *access) {
    VEC_EACH (read, &cell->reads) {
        if (read->agent == access->agent) {
            *read = *access;
            return;
        }
    }
    VEC_PUSH(arena, &cell->reads, *access);
}

void tensor_access(Warp *warp, const TensorAccess *access, TensorRegion region, bool read) {
    Launch *launch = warp->launch;
    check_allocated(warp, access, region);
    if (!launch->checked)
        return;
    TensorAccess cleared[2] = {0};
    for (int column = region.column; column < region.column + region.columns; column++) {
        TensorCell *cell = &region.block->tensor->cells[region.band][column];
        if (cell->write.use) {
            require_order(warp, region.block, column, &cell->write, access, &cleared[0]);
        } else if (read) {
            report_begin(launch,
                         "read of unwritten memory: nothing has written lanes %d to %d of %s, or nothing "
                         "waited for the write",
                         region.band * BAND_LANES, region.band * BAND_LANES + BAND_LANES - 1,
                         name_of_tensor_memory(region.block, column));
            report_pair(launch, NULL, access);
        }
        if (!USES[access->use].writes) {
            add_read(launch->cluster_arena, cell, access);
            continue;
        }
        VEC_EACH (earlier, &cell->reads)
            require_order(warp, region.block, column, earlier, access, &cleared[1]);
        cell->reads.count = 0;
        cell->write = access->use == TENSOR_FREE ? (TensorAccess){0} : *access;
    }
}
