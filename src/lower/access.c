// Loads and stores of global memory. Each takes TMA where TMA can serve it, and threads where not; if only
// the running kernel can tell, it gets both.
#include "ir/alias.h"
#include "lower/lowering.h"

static NodeId extent_node(const Lowering *l, const Value *value, int dim) {
    return l->kernel->shapes.at[value->access->tensor * MAX_RANK + dim];
}

static NodeId both(Lowering *l, NodeId a, NodeId b) {
    return node_binary(l, FN_AND, a, b);
}

static Range range_at(const Lowering *l, NodeId node) {
    return node_at(l->kernel, node)->range;
}

static NodeId not_negative(Lowering *l, NodeId index) {
    if (range_is_natural(range_at(l, index)))
        return node_int(l, 1);
    return node_binary(l, FN_GREATER_EQUAL, index, node_int(l, 0));
}

// Whether a dense tensor's rows have a fixed length that is no multiple of 16 bytes.
static bool has_odd_rows(const Lowering *l, const Value *value) {
    const Tensor *tensor = accessed_tensor(l->program, value);
    const Node *inner = node_at(l->kernel, extent_node(l, value, tensor->rank - 1));
    return tensor->rank > 1 && inner->kind == NODE_CONSTANT &&
           (int64_t)inner->constant.i * type_bits(tensor->type) % (8 * MAP_ALIGNMENT);
}

static bool can_be_mapped(const Lowering *l, const Value *value) {
    const Tensor *tensor = accessed_tensor(l->program, value);
    return tensor->rank <= MAX_MAP_RANK && tensor->col_dim == tensor->rank - 1 && !has_odd_rows(l, value) &&
           !value->access->gathers && !is_folded(value) && !tensor->scratch;
}

static NodeId is_aligned(Lowering *l, NodeId index, Type type) {
    int elements = 8 * MAP_ALIGNMENT / type_bits(type);
    if (range_at(l, index).zero_bits >= __builtin_ctz((unsigned)elements))
        return node_int(l, 1);
    NodeId rest = node_binary(l, FN_BIT_AND, index, node_int(l, elements - 1));
    return node_binary(l, FN_EQUAL, rest, node_int(l, 0));
}

// Whether a tile with this side may start before the tensor and reach into it.
static bool may_straddle(const Lowering *l, NodeId origin, int side) {
    return range_meets(range_at(l, origin), 1 - side, -1);
}

// TMA stores no box at a negative coordinate. A tile that would wrap around to one lies outside the tensor,
// as does one that lies wholly at negative ones, so both are moved to TMA_OUTSIDE. One that straddles 0
// stays.
static NodeId store_origin(Lowering *l, NodeId origin, int side) {
    NodeId outside = node_int(l, TMA_OUTSIDE);
    NodeId moved = origin;
    if (signed_range(l, origin).high + side - 1 > INT32_MAX)
        moved = node_binary(l, FN_MIN, origin, outside);
    if (may_straddle(l, origin, side))
        return moved;
    return node_where(l, not_negative(l, origin), moved, outside);
}

// How many elements from `index` on lie before `end`. It wraps only for a box that lies before the tensor.
static NodeId room_before(Lowering *l, NodeId end, NodeId index) {
    const Range operands[] = {range_at(l, end), range_at(l, index)};
    if (range_may_wrap(FN_SUB, operands)) {
        end = node_binary(l, FN_MAX, end, node_int(l, 0));
        if (!range_is_natural(operands[1]))
            end = node_binary(l, FN_MIN, end, node_int(l, TMA_OUTSIDE));
    }
    return node_binary(l, FN_SUB, end, index);
}

// Sets TMA's operands for `box`, a part of the tile. An `end` across the box's rows is left to a fetch's
// ARG_TMA_ROWS; a store must lie wholly before it, and may start at no negative index.
static void address_tma(Lowering *l, const Value *value, Window box, int rows, bool mappable, Node *node) {
    const Tensor *tensor = accessed_tensor(l->program, value);
    bool stores = value->opcode != IR_LOAD;
    int rank = tensor->rank;
    NodeId *indices = &node->args[ARG_TMA_INDEX(rank)];
    node->count = ARG_TMA_INDEX(rank) + rank;
    for (int i = ARG_TMA_USABLE(rank); !mappable && i < node->count; i++)
        node->args[i] = node_int(l, 0);
    if (!mappable)
        return;
    NodeId usable = node_int(l, 1);
    NodeId exists = node_int(l, 1);
    node->args[ARG_TMA_ROWS(rank)] = node_int(l, rows);
    for (int d = 0; d < rank; d++) {
        bool down = d == (box.transposed ? tensor->col_dim : tensor->row_dim);
        bool across = d == (box.transposed ? tensor->row_dim : tensor->col_dim);
        NodeId origin = scalar_node(l, value->access->index[d]);
        int side = access_extent(l->program, value, d);
        indices[d] = node_offset(l, stores ? store_origin(l, origin, side) : origin, across * box.left);
        if (d == rank - 1) // a sub-tile's rows keep the alignment
            usable = both(l, usable, is_aligned(l, indices[d], tensor->type));
        if (down && stores)
            indices[d] =
                node_binary(l, FN_ADD, indices[d], node_top(l, box.top, frame_rows(value, box.transposed)));
        exists = both(l, exists, node_binary(l, FN_GREATER, extent_node(l, value, d), node_int(l, 0)));
        if (stores && may_straddle(l, origin, side))
            usable = both(l, usable, not_negative(l, indices[d]));
        if (value->access->end[d] == NONE)
            continue;
        NodeId end = scalar_node(l, value->access->end[d]);
        if (!down && !across) {
            exists = both(l, exists, node_binary(l, FN_LESS, indices[d], end));
            continue;
        }
        NodeId room = room_before(l, end, indices[d]);
        if (down && !stores)
            node->args[ARG_TMA_ROWS(rank)] = room;
        else
            usable =
                both(l, usable, node_binary(l, FN_GREATER_EQUAL, room, node_int(l, down ? rows : box.width)));
    }
    node->args[ARG_TMA_USABLE(rank)] = usable;
    indices[0] = node_where(l, exists, indices[0], node_int(l, TMA_OUTSIDE));
}

static TransferId add_transfer(Lowering *l, const Value *value, Node node, Transfer transfer) {
    int rank = accessed_tensor(l->program, value)->rank;
    const Node *usable = node_at(l->kernel, node.args[ARG_TMA_USABLE(rank)]);
    transfer.tensor = value->access->tensor;
    transfer.tma = !node_is_zero(usable);
    transfer.threads = !node_is_true(usable);
    node.transfer = VEC_PUSH(l->arena, &l->kernel->transfers, transfer);
    VEC_PUSH(l->arena, &l->effects, node_make(l, node));
    return node.transfer;
}

// Whether tiles of this width, side by side from a moving column, would mostly start where TMA cannot.
static bool has_odd_starts(Lowering *l, const Value *load) {
    const Tensor *tensor = accessed_tensor(l->program, load);
    if (load->access->gathers || load->cols * type_bits(tensor->type) % (8 * MAP_ALIGNMENT) == 0)
        return false;
    NodeId column = scalar_node(l, load->access->index[tensor->col_dim]);
    return !node_is_true(node_at(l->kernel, is_aligned(l, column, tensor->type)));
}

// TMA is used only beside COPY_ELEMENTS, where that may be needed.
static Copying fetch_copying(Lowering *l, const Value *load) {
    const Tensor *tensor = accessed_tensor(l->program, load);
    Copying singly = type_bits(tensor->type) == 32 ? COPY_WORDS : COPY_ELEMENTS;
    if (is_folded(load))
        return COPY_LONG_ROW;
    if (tensor->col_dim != tensor->rank - 1 || (tensor->row_dim == NONE && !load->access->gathers))
        return singly;
    int row_bits = load->cols * type_bits(tensor->type);
    bool is_odd = has_odd_rows(l, load) || has_odd_starts(l, load);
    if (is_odd && row_bits % 32 == 0 && row_bits <= 8 * MAX_PITCH)
        return COPY_ODD_ROWS;
    if (load->access->gathers)
        return COPY_ROWS;
    return is_odd || !can_be_mapped(l, load) ? singly : COPY_ELEMENTS;
}

static bool has_same_rows(const Lowering *l, const Value *load, const Node *fetch) {
    const Kernel *kernel = l->kernel;
    int column = ARG_INDEX + accessed_tensor(l->program, load)->rank - 1;
    if (load->region != kernel_body(kernel) || pipelined_loop(kernel)->once)
        return false;
    for (int arg = ARG_INSIDE; arg < column; arg++)
        if (node_at(kernel, fetch->args[arg])->earliest >= load->region)
            return false;
    return !node_at(kernel, fetch->args[column])->varies && !node_at(kernel, fetch->args[column + 1])->varies;
}

// `transfer` says where in which buffer it lands, and whether as scales.
void lower_fetch(Lowering *l, ValueId v, Transfer transfer) {
    const Value *value = value_at(l, v);
    const Tensor *tensor = accessed_tensor(l->program, value);
    Context outer = enter(l, v, 0);
    bool folded = is_folded(value);
    bool scales = transfer.copying == COPY_SCALES;
    bool line = tensor->row_dim == NONE && !folded && !value->access->gathers && !scales;
    if (!scales)
        transfer.copying = fetch_copying(l, value);
    Node node = {.kind = NODE_FETCH};
    // Threads also fill the buffer's padding, which for a matrix is settled later.
    int cols = line ? layout_plain(tensor->type, 1, value->cols).cols : MAX_TILE_EXTENT;
    NodeId row = node_row_below(l, MAX_TILE_EXTENT);
    NodeId col = node_col(l, cols);
    // The loader counts a folded tile's lines, whose indices are in each of their rows.
    NodeId index_row = folded ? node_binary(l, FN_MUL, row, node_int(l, WARP_ROWS)) : row;
    NodeId indices[MAX_RANK];
    for (int d = 0; d < tensor->rank; d++)
        indices[d] = index_element(l, value->access->index[d], index_row, col);
    bool by_rows = finds_rows(&transfer);
    NodeId when = node_int(l, 1);
    if (!folded && (value->access->gathers || scales || (tensor->written && !line)))
        when = node_binary(l, FN_LESS, row, node_int(l, value->rows));
    if (tensor->written && !by_rows)
        when = both(l, when, node_binary(l, FN_LESS, col, node_int(l, value->cols)));
    address_element(l, value, indices, row, by_rows ? NONE : col, when, &node);
    address_tma(l, value, (Window){.width = value->cols}, value->rows,
                transfer.copying == COPY_ELEMENTS && can_be_mapped(l, value), &node);
    transfer.rows = folded ? value->access->fold.rows : value->rows;
    transfer.cols = value->cols;
    transfer.same_rows = transfer.copying == COPY_ROWS && has_same_rows(l, value, &node);
    LoopId around = region_loop(l->program, value->region);
    transfer.shifts =
        folded && has_odd_rows(l, value) && (around == NONE || !loop_at(l->program, around)->aligns);
    TransferId index = add_transfer(l, value, node, transfer);
    Transfer *added = &l->kernel->transfers.at[index];
    added->trims = added->tma && !line && value->access->end[tensor->row_dim] != NONE;
    l->kernel->loader_copies |= (added->threads && !(line && added->copying == COPY_WORDS)) || added->trims;
    l->context = outer;
}

static bool moves_along(const Lowering *l, const Value *load, int dim) {
    return dim != NONE && value_at(l, load->access->index[dim])->opcode != IR_CONSTANT;
}

// TMA's box takes in the buffer's padding. Beside a tile that is updated in place, that is what another work
// tile stores. So threads fetch such a tile.
void keep_fetches_apart(Lowering *l) {
    VEC_EACH (node, &l->kernel->nodes) {
        if (node->kind != NODE_FETCH)
            continue;
        const Value *load = value_at(l, node->value);
        const Tensor *tensor = accessed_tensor(l->program, load);
        Transfer *fetch = &l->kernel->transfers.at[node->transfer];
        SharedLayout box = fetched_layout(l->kernel, fetch);
        bool overreaches = (box.rows > fetch->rows && moves_along(l, load, tensor->row_dim)) ||
                           (box.cols > fetch->cols && moves_along(l, load, tensor->col_dim));
        if (!tensor->written || !fetch->tma || !overreaches)
            continue;
        fetch->tma = fetch->trims = false;
        fetch->threads = l->kernel->loader_copies = true;
    }
}

// A single value has no sub-tile of its own. Where the groups hold the parts of a folded row, each of them
// has a copy of its store, so that they can share their code.
static int copies_of_store(const Lowering *l, const Value *store) {
    const Tensor *tensor = accessed_tensor(l->program, store);
    if (store->rows * store->cols > 1 || l->info[store->args[0]].layout.strips || tensor->scratch ||
        tensor->read)
        return 1;
    int copies = 1;
    VEC_EACH (load, &l->program->values)
        if (load->opcode == IR_LOAD && load->access->fold.lines == 1)
            copies = (int)max_of(copies, ceil_div(load->rows, l->kernel->subtile_rows));
    return (int)min_of(copies, l->split->groups);
}

// Which threads store which elements of a window: none of its padding, and each element once. All sub-tiles
// make the same test of their rows.
static NodeId owned(Lowering *l, const Value *value, Window window, bool by_rows) {
    int height = l->kernel->subtile_rows;
    int copies = copies_of_store(l, value);
    int rows = frame_rows(value, window.transposed);
    int cols = frame_cols(value, window.transposed) - window.left;
    NodeId row = node_row(l);
    if (copies > 1)
        row = node_row_within(l, window.subtile * height, copies * height);
    else if (rows > height)
        row = window_row_of(l, value, window);
    NodeId when = rows % height ? node_binary(l, FN_LESS, row, node_int(l, rows)) : node_int(l, 1);
    if (cols < window.width && !by_rows)
        when = both(l, when, node_binary(l, FN_LESS, node_col(l, window.width), node_int(l, cols)));
    return when;
}

// Each warp stages its own rows, a panel at a time, and sends them on with TMA.
static bool can_be_staged(const Lowering *l, const Value *value, Window window) {
    Type type = accessed_tensor(l->program, value)->type;
    int bits = type_bits(type);
    if (l->split->direct_stores || !can_be_mapped(l, value) || !is_matrix(value) ||
        frame_rows(value, window.transposed) % warp_rows(l->kernel) ||
        window.left + window.width > frame_cols(value, window.transposed))
        return false;
    if (window.transposed) // stmatrix turns them
        return bits == 16;
    return window.width * bits % (8 * MIN_PITCH) == 0 && window.left * bits % (8 * MAP_ALIGNMENT) == 0 &&
           bits >= 8 && bits <= 32;
}

// A warp with twice the rows stages half the columns, where that keeps its writes out of each other's banks.
static SharedLayout staging_chunk(const Lowering *l, Type type, Window window) {
    int pitch = l->split->tall && type_bits(type) == 16 ? MAX_PITCH / 2 : MAX_PITCH;
    if (window.transposed && type_bits(type) == 16) {
        int rows = pitch / 2;
        while (window.width % rows)
            rows /= 2;
        return layout_swizzled(type, rows, warp_rows(l->kernel), MAX_PITCH);
    }
    SharedLayout chunk = layout_swizzled(type, warp_rows(l->kernel), window.width, pitch);
    chunk.cols = layout_panel_cols(&chunk);
    return chunk;
}

static bool may_repeat(const Program *program, const Value *store) {
    for (LoopId loop = region_loop(program, store->region); loop != NONE; loop = loop_parent(program, loop))
        if (store->opcode == IR_STORE && !access_steps_with(program, store, loop))
            return true;
    return false;
}

// The column of the tensor at which each row of the window starts.
static NodeId row_origin(Lowering *l, const Value *value, Window window, NodeId origin) {
    Fold fold = value->access->fold;
    if (!fold.lines)
        return node_offset(l, origin, window.left);
    NodeId row = window_row_of(l, value, window);
    if (fold.lines > 1)
        row = node_binary(l, FN_BIT_AND, row, node_int(l, WARP_ROWS - 1));
    NodeId down = node_binary(l, FN_MUL, row, node_int(l, FOLD_COLS));
    return node_binary(l, FN_ADD, node_offset(l, origin, window.left * fold.rows), down);
}

// Gives whether the threads move whole rows.
static bool address_store(Lowering *l, const Value *value, Window window, Node *node) {
    const Tensor *tensor = accessed_tensor(l->program, value);
    bool by_rows = tensor->col_dim == tensor->rank - 1 && !window.transposed && !window.one_col;
    INVARIANT(l->arena, by_rows || !is_folded(value));
    NodeId indices[MAX_RANK];
    for (int d = 0; d < tensor->rank; d++)
        indices[d] = window_node(l, value->access->index[d], window);
    NodeId down = window_row_of(l, value, window);
    if (value->access->fold.lines > 1)
        down = node_binary(l, FN_SHIFT_RIGHT, down, node_int(l, __builtin_ctz(WARP_ROWS)));
    NodeId across = by_rows ? NONE : window_col(l, window);
    if (by_rows)
        indices[tensor->col_dim] = row_origin(l, value, window, indices[tensor->col_dim]);
    NodeId when = owned(l, value, window, by_rows);
    address_element(l, value, indices, window.transposed ? across : down, window.transposed ? down : across,
                    when, node);
    return by_rows;
}

// Whether the columns of a folded store may end within its lines.
static bool may_end_early(const Lowering *l, const Value *store, const Node *node) {
    const Tensor *tensor = accessed_tensor(l->program, store);
    Range origin = signed_range(l, node->args[ARG_INDEX + tensor->col_dim]);
    Range end = signed_range(l, node->args[ARG_COLUMN_END(tensor->rank)]);
    return origin.high + (node->width - FOLD_COLS) * store->access->fold.rows + FOLD_COLS > end.low;
}

static void store_subtile(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    NodeId stored = window_node(l, value->args[0], window);
    Node node = {.kind = NODE_STORE, .varies = DATA_TILE, .width = window.width};
    bool by_rows = address_store(l, value, window, &node);
    int rows = (int)min_of(frame_rows(value, window.transposed) - window.top, l->kernel->subtile_rows);
    address_tma(l, value, window, rows, can_be_staged(l, value, window), &node);
    node.args[node.count++] = stored;

    SharedLayout chunk = staging_chunk(l, accessed_tensor(l->program, value)->type, window);
    Transfer transfer = {.buffer = NONE, .adds = value->opcode == IR_ADD_TO, .rows = rows, .staging = chunk};
    transfer.cols = (int)min_of(value->cols - window.left, window.width);
    transfer.copying = by_rows ? COPY_ROWS : COPY_ELEMENTS;
    transfer.turns = window.transposed;
    transfer.panel_step = value->access->fold.rows * FOLD_COLS;
    transfer.ends_early = is_folded(value) && may_end_early(l, value, &node);
    transfer.repeats = may_repeat(l->program, value);
    order_update(l, value, &transfer);
    TransferId index = add_transfer(l, value, node, transfer);
    if (l->kernel->transfers.at[index].tma)
        l->kernel->staging_chunk = (int)max_of(l->kernel->staging_chunk, layout_bytes(&chunk));
}

void lower_store(Lowering *l, ValueId v) {
    const Value *store = value_at(l, v);
    RegisterLayout layout = l->info[v].source;
    int count = subtile_count(l, store, layout) * copies_of_store(l, store);
    for (int subtile = 0; subtile < count; subtile++) {
        Context outer = enter(l, v, subtile);
        store_subtile(l, v, subtile_window(l, store, layout, subtile));
        l->context = outer;
    }
}

// The scratch tensors are stored first, so that each role's stores come before its arrival.
NodeId arrival_node(Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    int rounds = 0; // before this one
    for (ValueId earlier = 0; earlier < v; earlier++) {
        const Value *other = value_at(l, earlier);
        rounds += other->opcode == IR_ARRIVE;
        if (value_has(other, WRITES_MEMORY) && other->region == value->region &&
            accessed_tensor(l->program, other)->scratch)
            lower_store(l, earlier);
    }
    NodeId counter = node_int(l, runs_meet(l->program) ? rounds : 0);
    NodeId expected = node_int(l, l->program->runs);
    if (value->position < l->program->runs) {
        NodeId size = node_int(l, value->position);
        NodeId bunch = node_binary(l, FN_FLOOR_DIV, scalar_node(l, value->args[1]), size);
        NodeId rest = node_binary(l, FN_SUB, expected, node_binary(l, FN_MUL, bunch, size));
        counter = node_offset(l, bunch, 1);
        expected = node_binary(l, FN_MIN, size, rest);
    }
    NodeId work_tile = scalar_node(l, value->args[0]);
    return node_make(
        l, (Node){.kind = NODE_ARRIVE, .type = TYPE_I32, .count = 3, .args = {work_tile, counter, expected}});
}
