// Fetches and stores, by TMA and by threads.
#include "codegen/emitter.h"

#include "codegen/operator.h"
#include <string.h>

typedef struct Move {
    const Node *node;
    const Transfer *transfer;
    const Tensor *tensor;
    RingId ring; // of a fetch
} Move;

static Move current_move(const Emitter *e) {
    const Node *node = node_at(e->kernel, e->task->node);
    const Transfer *transfer = &e->kernel->transfers.at[node->transfer];
    RingId ring = transfer->buffer == NONE ? NONE : e->plan->ring_of_buffer[transfer->buffer];
    return (Move){node, transfer, &e->program->tensors.at[transfer->tensor], ring};
}

// Gives each index of the first element a name, unless it is a single word.
static void name_origin(Emitter *e, const Move *move, const char **origin) {
    int rank = move->tensor->rank;
    print_expressions(e, rank, &move->node->args[ARG_TMA_INDEX(rank)], origin);
    for (int d = 0; d < rank; d++) {
        bool halves = d == rank - 1 && type_bits(move->tensor->type) == 4; // the map is of bytes
        if (!halves && !strchr(origin[d], ' '))
            continue;
        const char *name = claim_local(e, move->tensor->name, arena_printf(e->arena, "_index%d", d));
        line(e, halves ? "const int %s = (%s) >> 1;" : "const int %s = %s;", name, origin[d]);
        origin[d] = name;
    }
}

// Innermost first, as TMA takes them. `down` and `across` are added to the tile's two, unless they are "0".
static const char *coordinates(const Emitter *e, const Move *move, const char **origin, const char *down,
                               const char *across) {
    Text text = {.arena = e->arena};
    for (int d = move->tensor->rank; d-- > 0;) {
        const char *shift = d == move->tensor->col_dim ? across : "0";
        if (d == move->tensor->row_dim)
            shift = down;
        bool has_origin = strcmp(origin[d], "0") != 0;
        bool has_shift = strcmp(shift, "0") != 0;
        text_printf(&text, "%s%s%s%s", has_origin || !has_shift ? origin[d] : "",
                    has_origin && has_shift ? " + " : "", has_shift ? shift : "", d ? ", " : "");
    }
    return text_string(&text);
}

static bool is_for_pair(const Emitter *e) {
    return e->plan->rings.at[current_move(e).ring].joining == JOINS_DIRECTLY;
}

// Where in its buffer's slot a fetch's row `row` of its panel `panel` lands.
static const char *landing_text(const Emitter *e, const Move *move, int panel, int row) {
    const SharedLayout *whole = &e->kernel->buffers.at[move->transfer->buffer].layout;
    Part part = move->transfer->part;
    const char *slot = slot_text(e, move->transfer->buffer, 0);
    row += part.top;
    int col = part.left + panel * layout_panel_cols(whole);
    if (!row && !col)
        return slot;
    return arena_printf(e->arena, "%s + %s::start(%d, %d)", slot, e->names.layouts[move->transfer->buffer],
                        row, col);
}

const char *layout_text(const Emitter *e, const SharedLayout *layout) {
    const char *type = cuda_type(layout->type);
    if (layout->lines)
        return arena_printf(e->arena, "tw::Lines<tw::%s, %d, %d, %d>", type, layout->lines,
                            layout->rows / layout->lines, layout->cols);
    return arena_printf(e->arena, "tw::Tile<tw::%s, %d, %d, %s>", type, layout->rows, layout->pitch,
                        layout->swizzled ? "true" : "false");
}

// The type of the tile that a fetch fills.
static const char *tile_text(const Emitter *e, const Move *move) {
    const char *whole = e->names.layouts[move->transfer->buffer];
    int rows = fetched_layout(e->kernel, move->transfer).rows;
    if (rows == e->kernel->buffers.at[move->transfer->buffer].layout.rows)
        return whole;
    return arena_printf(e->arena, "tw::Rows<%s, %d>", whole, rows);
}

// In a multicast, each block fetches the rows from its own `half` on, for both.
static void emit_rows(Emitter *e, const Move *move, const char **origin, const char *barrier,
                      bool multicast) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    int map = plan_map(e->plan, move->transfer);
    int rows = multicast ? layout.rows / CLUSTER_BLOCKS : layout.rows;
    int box_rows = layout_box_rows(&layout, move->transfer->multicast ? CLUSTER_BLOCKS : 1);
    int box_cols = e->plan->launch.maps.at[map].box[move->tensor->rank - 1];
    const char *function = move->transfer->read_once ? "load_once" : "load";
    if (is_for_pair(e))
        function = "load_for_pair";
    for (int panel = 0; panel < layout_panels(&layout); panel++) {
        for (int row = 0; row < rows; row += box_rows) {
            const char *to = landing_text(e, move, panel, row);
            const char *down = arena_printf(e->arena, "%d", row);
            const char *across = arena_printf(e->arena, "%d", panel * box_cols);
            if (multicast) {
                to = arena_printf(e->arena, "%s + half * %s::pitch", to,
                                  e->names.layouts[move->transfer->buffer]);
                down = row ? arena_printf(e->arena, "half + %d", row) : "half";
            }
            line(e, "tw::tma_%s(%s, %s, {%s}, %s);", multicast ? "multicast" : function, to,
                 e->names.maps[map], coordinates(e, move, origin, down, across), barrier);
        }
    }
}

// Each block of a pair starts at its own half.
static void name_fetch_origin(Emitter *e, const Move *move, const char **origin) {
    const SharedLayout *layout = &e->kernel->buffers.at[move->transfer->buffer].layout;
    name_origin(e, move, origin);
    if (!move->transfer->halved)
        return;
    bool down = move->transfer->halved == AXIS_ROWS;
    const char **index = &origin[down ? move->tensor->row_dim : move->tensor->col_dim];
    *index =
        arena_printf(e->arena, "%s + int(cluster.rank) * %d", *index, down ? layout->rows : layout->cols);
}

static void emit_boxes(Emitter *e, const Move *move, const char *barrier) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    const char *origin[MAX_RANK];
    name_fetch_origin(e, move, origin);
    open_block(e, "if (tw::elect())");
    line(e, "tw::expect_bytes%s(%s, tw::bytes_of<%s, %d>);", is_for_pair(e) ? "_in_leader" : "", barrier,
         tile_text(e, move), layout_panels(&layout));
    if (move->transfer->multicast) {
        open_block(e, "if (cluster.size > 1)");
        line(e, "const int half = cluster.rank * %d;", layout.rows / CLUSTER_BLOCKS);
        emit_rows(e, move, origin, barrier, true);
        else_block(e, NULL);
    }
    emit_rows(e, move, origin, barrier, false);
    if (move->transfer->multicast)
        close_block(e, "");
    close_block(e, "");
}

static const char *ring_call(const Emitter *e, const Move *move, const char *method) {
    return arena_printf(e->arena, "%s.%s(%s)", e->names.rings[move->ring], method,
                        use_text(e, e->task->region));
}

// The loader's threads have written the slot, and say so in TMA's place.
static void emit_filled(Emitter *e, const Move *move) {
    if (task_fences(e).proxy)
        line(e, "tw::fence_async();");
    if (task_fences(e).cluster)
        line(e, "tw::fence_cluster();");
    line(e, "__syncwarp();");
    if (is_for_pair(e))
        line(e, "tw::Leader().arrive(%s);", ring_call(e, move, "full"));
    else
        line(e, "%s;", ring_call(e, move, "publish"));
}

// A tile that reaches past a written `end` lands on a barrier of the loader's own, which zeroes the rest.
static void emit_trimmed(Emitter *e, const Move *move) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    const char *rows = claim_local(e, move->tensor->name, "_rows");
    line(e, "const int %s = %s;", rows,
         print_expression(e, move->node->args[ARG_TMA_ROWS(move->tensor->rank)]));
    e->has_locals = true;
    line(e, "tw::Barrier *const landing = %s < %d ? &shared.%s[%d] : %s;", rows, move->transfer->rows,
         e->names.barriers[move->ring], 2 * e->plan->rings.at[move->ring].depth, ring_call(e, move, "full"));
    emit_boxes(e, move, "landing");
    open_block(e, "if (%s < %d)", rows, move->transfer->rows);
    const char *count = e->names.phases[move->ring];
    line(e, "tw::wait_for(landing, %s & 1, %s.name, \"fetched\", %s);", count, e->names.rings[move->ring],
         count);
    line(e, "%s++;", count);
    line(e, "tw::zero_rows<%s, %d>(%s, %s);", tile_text(e, move), layout_panels(&layout),
         landing_text(e, move, 0, 0), rows);
    emit_filled(e, move);
    close_block(e, "");
}

// From a row's first element to just past its last, in the tensor.
static int row_span(const Transfer *transfer) {
    if (transfer->copying == COPY_LONG_ROW)
        return transfer->rows * transfer->cols;
    int earlier_panels = transfer->panel_step ? (transfer->cols - 1) / FOLD_COLS : 0;
    return transfer->cols + earlier_panels * (transfer->panel_step - FOLD_COLS);
}

// The body of a function that gives where a row lies.
static void emit_row(Emitter *e, const Move *move) {
    int rank = move->tensor->rank;
    const char *texts[ARG_TMA_USABLE(MAX_RANK)];
    print_expressions(e, ARG_TMA_USABLE(rank), move->node->args, texts);
    line(e, "return tw::row_at<%d>(%s, %s, %s, %s);", row_span(move->transfer), texts[ARG_INSIDE],
         offset_text(e, move->transfer->tensor, texts + ARG_INDEX), texts[ARG_INDEX + rank - 1],
         texts[ARG_COLUMN_END(rank)]);
}

static const char *row_copier(const Emitter *e, const Move *move) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    const char *tile = tile_text(e, move);
    bool gathers = program_value(e->program, move->node->value)->access->gathers;
    if (move->transfer->copying == COPY_LONG_ROW)
        return arena_printf(e->arena, "%s<%s>", gathers ? "gather_lines" : "copy_lines", tile);
    if (move->transfer->copying == COPY_ODD_ROWS)
        return arena_printf(e->arena, "copy_odd_rows<%s, %d>", tile, copied_cols(e->kernel, move->transfer));
    const char *name = loader_keeps_rows(e->plan, e->role, move->transfer) ? "copy_uneven_rows" : "copy_rows";
    return arena_printf(e->arena, "%s<%s, %d>", name, tile, layout_panels(&layout));
}

static const char *kept_rows_name(const Emitter *e) {
    return e->names.kept_rows[e->task - e->kernel->tasks.at];
}

void emit_kept_rows(Emitter *e) {
    Move move = current_move(e);
    if (!loader_keeps_rows(e->plan, e->role, move.transfer))
        return;
    int outside = e->scope.count;
    open_block(e, "const tw::KeptRows<%s> %s(%s, [&](int ty) TWILL_INLINE", tile_text(e, &move),
               kept_rows_name(e), e->names.tensors[move.transfer->tensor]);
    const char *texts[1 + MAX_RANK];
    e->by_loader = true;
    print_expressions(e, move.tensor->rank, move.node->args, texts);
    e->by_loader = false;
    texts[move.tensor->rank] = "0";
    line(e, "return tw::Element{bool(%s), %s};", texts[ARG_INSIDE],
         offset_text(e, move.transfer->tensor, texts + ARG_INDEX));
    close_block(e, ");");
    e->scope.count = outside;
}

static void open_unless_kept_rows_serve(Emitter *e, const Move *move) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    const char *columns[2]; // the first, and the end
    print_expressions(e, 2, move->node->args + ARG_COLUMN_END(move->tensor->rank) - 1, columns);
    open_block(e, "if (!%s.template copy<%d>(%s, %s, %s, %s))", kept_rows_name(e), layout_panels(&layout),
               landing_text(e, move, 0, 0), ring_call(e, move, "full"), columns[0], columns[1]);
}

static void emit_row_copy(Emitter *e, const Move *move) {
    bool keeps_rows = loader_keeps_rows(e->plan, e->role, move->transfer);
    if (keeps_rows)
        open_unless_kept_rows_serve(e, move);
    open_block(e, "tw::%s(%s, %s, %s, [&](int ty) TWILL_INLINE", row_copier(e, move),
               landing_text(e, move, 0, 0), e->names.tensors[move->transfer->tensor],
               ring_call(e, move, "full"));
    e->by_loader = true;
    emit_row(e, move);
    e->by_loader = false;
    close_block(e, ");");
    if (keeps_rows)
        close_block(e, "");
    emit_filled(e, move);
}

static const char *scale_order(const Access *access) {
    if (!access->gathers)
        return "IN_ROWS";
    return access->in_blocks ? "IN_BLOCKS" : "ANYWHERE";
}

static void emit_copy(Emitter *e, const Move *move) {
    const Transfer *transfer = move->transfer;
    const char *slot = landing_text(e, move, 0, 0);
    const char *array = e->names.tensors[transfer->tensor];
    int cols = copied_cols(e->kernel, transfer);
    if (transfer->copying == COPY_SCALES)
        open_block(e, "tw::copy_scales<%d, %d, tw::SCALES_%s>(%s, %s, %s, [&](int ty, int tx) TWILL_INLINE",
                   transfer->rows, transfer->cols,
                   scale_order(program_value(e->program, move->node->value)->access), slot, array,
                   ring_call(e, move, "full"));
    else if (transfer->copying == COPY_WORDS)
        open_block(e, "tw::copy_words<%s, %d>(%s, %s, %s, [&](int ty, int tx) TWILL_INLINE",
                   tile_text(e, move), cols, slot, array, ring_call(e, move, "full"));
    else
        open_block(e, "tw::copy_tile<%s, %d>(%s, [&](int ty, int tx) TWILL_INLINE", tile_text(e, move), cols,
                   slot);
    const char *texts[1 + MAX_RANK];
    e->by_loader = true;
    print_expressions(e, 1 + move->tensor->rank, move->node->args, texts);
    e->by_loader = false;
    const char *offset = offset_text(e, move->transfer->tensor, texts + ARG_INDEX);
    if (copies_ahead(transfer))
        line(e, "return tw::Element{bool(%s), %s};", texts[ARG_INSIDE], offset);
    else
        line(e, "return (%s) ? tw::stored_at<tw::%s>(%s, %s) : 0;", texts[ARG_INSIDE],
             cuda_type(move->tensor->type), array, offset);
    close_block(e, ");");
    emit_filled(e, move);
}

static void emit_paths(Emitter *e, void (*by_tma)(Emitter *, const Move *),
                       void (*by_threads)(Emitter *, const Move *)) {
    Move move = current_move(e);
    if (!move.transfer->tma || !move.transfer->threads) {
        (move.transfer->tma ? by_tma : by_threads)(e, &move);
        return;
    }
    open_block(e, "if (%s)", print_expression(e, move.node->args[ARG_TMA_USABLE(move.tensor->rank)]));
    by_tma(e, &move);
    else_block(e, NULL);
    by_threads(e, &move);
    close_block(e, "");
}

// Among the coordinates, the one along which a box's rows run; 0 if it has one row.
static int down_coordinate(const Move *move) {
    return move->tensor->row_dim == NONE ? 0 : move->tensor->rank - 1 - move->tensor->row_dim;
}

static void emit_unmapped_fetch(Emitter *e, const Move *move) {
    SharedLayout layout = fetched_layout(e->kernel, move->transfer);
    const char *origin[MAX_RANK];
    const char *rows = "";
    name_fetch_origin(e, move, origin);
    if (move->transfer->trims)
        rows = arena_printf(e->arena, ", %s",
                            print_expression(e, move->node->args[ARG_TMA_ROWS(move->tensor->rank)]));
    line(e, "tw::load_box<%s, %d, %d>(%s, %s, {%s}%s);", tile_text(e, move), layout_panels(&layout),
         down_coordinate(move), landing_text(e, move, 0, 0), e->names.views[move->transfer->tensor],
         coordinates(e, move, origin, "0", "0"), rows);
    emit_filled(e, move);
}

static void emit_tma_fetch(Emitter *e, const Move *move) {
    open_block(e, "if (ALIGNED || %s.mapped)", e->names.views[move->transfer->tensor]);
    if (move->transfer->trims)
        emit_trimmed(e, move);
    else
        emit_boxes(e, move, ring_call(e, move, "full"));
    else_block(e, NULL);
    emit_unmapped_fetch(e, move);
    close_block(e, "");
}

void emit_fetch(Emitter *e) {
    const Transfer *transfer = current_move(e).transfer;
    emit_paths(e, emit_tma_fetch, finds_rows(transfer) ? emit_row_copy : emit_copy);
}

// Sends off one staged chunk, whose first element is at `corner`.
static void emit_chunk(Emitter *e, const Move *move, const char *layout) {
    const Transfer *transfer = move->transfer;
    const char *view = e->names.views[transfer->tensor];
    open_block(e, "if (ALIGNED || tw::tma_can_store<%s>(%s, corner))", layout, view);
    line(e, "tw::tma_%s(chunk, %s, corner);", transfer->adds ? "add" : "store",
         e->names.maps[plan_map(e->plan, transfer)]);
    else_block(e, NULL);
    line(e, "tw::store_box<%s, %s, %d>(chunk, %s, corner);", layout, transfer->adds ? "true" : "false",
         down_coordinate(move), view);
    close_block(e, "");
}

static void emit_staged(Emitter *e, const Move *move) {
    const SharedLayout *chunk = &move->transfer->staging;
    bool turns = move->transfer->turns;
    bool all_warps = move->transfer->rows == e->kernel->subtile_rows;
    if (!all_warps)
        open_block(e, "if (warp %% %d < %d)", GROUP_WARPS, move->transfer->rows / warp_rows(e->kernel));
    const char *origin[MAX_RANK];
    const char *top = claim_local(e, "warp_row", "");
    name_origin(e, move, origin);
    line(e, "const int %s = warp %% %d * %d;", top, GROUP_WARPS, warp_rows(e->kernel));
    if (task_fences(e).earlier)
        line(e, "tw::finish_stores();");
    int skipped = e->role->first_thread / WARP_THREADS - e->role->staging;
    const char *layout = layout_text(e, chunk);
    const char *call =
        arena_printf(e->arena, "tw::store_rows<%s, %d%s>(shared.staging[warp%s], ", layout, move->node->width,
                     turns ? ", true" : "", skipped ? arena_printf(e->arena, " - %d", skipped) : "");
    emit_pair_call(e, call, move->node->args[move->node->count - 1], chunk->type,
                   ", [&](const unsigned char *chunk, int tx) TWILL_INLINE {");
    e->indent++;
    line(e, "const int corner[] = {%s};",
         coordinates(e, move, origin, turns ? "tx" : top, turns ? top : "tx"));
    emit_chunk(e, move, layout);
    close_block(e, ");");
    if (!all_warps)
        close_block(e, "");
}

static void emit_pairs(Emitter *e, const Move *move) {
    const Transfer *transfer = move->transfer;
    const char *step = transfer->panel_step ? arena_printf(e->arena, ", %d, %s", transfer->panel_step,
                                                           transfer->ends_early ? "true" : "false")
                                            : "";
    const char *call = arena_printf(e->arena, "tw::store_%s<tw::%s, %s, %d%s>(%s, ",
                                    transfer->panel_step ? "lines" : "pairs", cuda_type(move->tensor->type),
                                    transfer->adds ? "true" : "false", transfer->cols, step,
                                    e->names.tensors[transfer->tensor]);
    emit_pair_call(e, call, move->node->args[move->node->count - 1], move->tensor->type,
                   ", [&](int ri, int ci) TWILL_INLINE {");
    e->indent++;
    emit_row(e, move);
    close_block(e, ");");
}

static void emit_elements(Emitter *e, const Move *move) {
    int count = 1 + move->tensor->rank;
    NodeId nodes[2 + MAX_RANK];
    memcpy(nodes, move->node->args, sizeof(int) * (size_t)count);
    nodes[count] = move->node->args[move->node->count - 1];
    open_block(e, "tw::for_each<%d, %d>([&](int ri, int ci) TWILL_INLINE", thread_rows(e->kernel),
               thread_cols(e->kernel, move->node->width));
    const char *texts[2 + MAX_RANK];
    print_expressions(e, count + 1, nodes, texts);
    line(e, "if (%s)", texts[ARG_INSIDE]);
    line(e, "    tw::%s<tw::%s>(%s, %s, %s);", move->transfer->adds ? "add_to" : "store",
         cuda_type(move->tensor->type), e->names.tensors[move->transfer->tensor],
         offset_text(e, move->transfer->tensor, texts + ARG_INDEX), texts[count]);
    close_block(e, ");");
}

// Where `end` moves, one trip may store by TMA what another stores by threads.
static void emit_direct(Emitter *e, const Move *move) {
    if (task_fences(e).earlier) {
        line(e, "tw::finish_stores();");
        line(e, "__syncwarp();");
    }
    (finds_rows(move->transfer) ? emit_pairs : emit_elements)(e, move);
    if (task_fences(e).global)
        line(e, "tw::fence_global();");
}

// Where the grid makes no whole clusters, the last block works along and stores nothing. NULL for a store
// that is always made.
static const char *store_condition(Emitter *e) {
    const Kernel *kernel = e->kernel;
    if (runs_stream(e->program) && task_deposits(kernel, e->task))
        return "stream.run.number > 0";
    if (!launch_may_pad(&e->plan->launch))
        return NULL;
    return arena_printf(e->arena, "%s < %s", e->names.grid[kernel->fastest],
                        print_expression(e, kernel->grid.at[kernel->fastest]));
}

void emit_store(Emitter *e) {
    const char *condition = store_condition(e);
    if (condition)
        open_block(e, "if (%s)", condition);
    emit_preludes(e, e->task->node);
    emit_paths(e, emit_staged, emit_direct);
    if (task_fences(e).lands)
        line(e, "tw::land_stores();");
    if (condition)
        close_block(e, "");
}
