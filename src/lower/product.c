// One sub-tile of an MMA, and where each step of it finds its operands. A is seen as M x K and B as N x K,
// so the two differ only in that A may come from registers or tensor memory.
#include "lower/lowering.h"

// Rows `window.top` and on of an operand, at the K step that begins at `window.left`.
typedef struct Piece {
    ValueId value;
    Window window;
    int rows;      // that matter
    int rows_read; // by wgmma
    int step;
    int bits;         // of an element
    bool is_all_rows; // it is the A of an MMA whose rows make one sub-tile
} Piece;

// Looks through transposes, slices and concatenations.
static Piece through_views(const Lowering *l, Piece piece) {
    while (value_has(value_at(l, piece.value), IS_VIEW) && !l->info[piece.value].joins_loads) {
        Window moved = piece.window;
        ValueId operand = view_step(l, piece.value, &moved, piece.rows, piece.step);
        if (operand == NONE)
            break;
        piece.value = operand;
        piece.window = moved;
    }
    return piece;
}

// A descriptor starts at a whole group of eight rows and a whole 32 bytes. Only some chips let K run down the
// rows of an 8-bit operand.
static bool is_describable(const Lowering *l, Piece piece, bool k_major) {
    int bytes = piece.bits / 8;
    int row = k_major ? piece.window.top : piece.window.left;
    int col = k_major ? piece.window.left : piece.window.top;
    bool transposes =
        bytes == 2 || (bytes == 1 && l->kernel->chip->transposes_bytes && piece.rows_read % MIN_PITCH == 0);
    return (k_major || transposes) && row % SWIZZLE_ROWS == 0 && col * bytes % MIN_PITCH == 0;
}

// Looks through views, and through a conversion that only relabels what is fetched.
static Piece underlying(const Lowering *l, Piece piece) {
    Piece base = through_views(l, piece);
    if (!only_relabels(l->program, value_at(l, base.value)))
        return base;
    Piece source = base;
    source.value = value_at(l, base.value)->args[0];
    source = through_views(l, source);
    return is_fetched_whole(l, source.value) && is_describable(l, source, !source.window.transposed) &&
                   is_matrix(value_at(l, source.value))
               ? source
               : base;
}

static Operand in_buffer(Lowering *l, Piece piece, BufferId buffer, bool k_major) {
    BufferExtent *extent = &l->extents.at[buffer];
    int top = piece.window.top;
    int left = piece.window.left;
    l->kernel->buffers.at[buffer].feeds_mma = true;
    int *needed_depth = k_major ? &extent->needed_cols : &extent->needed_rows;
    *needed_depth = (int)max_of(*needed_depth, left + piece.step);
    if (k_major) {
        bool repeats = piece.is_all_rows && piece.rows <= SWIZZLE_ROWS;
        extent->needed_rows =
            (int)max_of(extent->needed_rows, top + (repeats ? SWIZZLE_ROWS : piece.rows_read));
        return (Operand){buffer, top, left, true, repeats};
    }
    // Here the operand must start at a panel's edge, which narrower panels can give.
    extent->needed_cols = (int)max_of(extent->needed_cols, top + piece.rows_read);
    while (top * piece.bits / 8 % extent->pitch_limit)
        extent->pitch_limit /= 2;
    return (Operand){.buffer = buffer, .row = left, .col = top};
}

Operand loaded_operand(Lowering *l, ValueId load, int top, int rows, int k) {
    int bits = type_bits(value_at(l, load)->type);
    Piece piece = {load, {.top = top, .left = k}, rows, rows, MMA_STEP_BYTES * 8 / bits, bits, false};
    return in_buffer(l, piece, fetched_buffer(l, load), true);
}

static bool is_loaded(const Lowering *l, Piece base) {
    const Value *value = value_at(l, base.value);
    return is_fetched_whole(l, base.value) && is_matrix(value) &&
           is_describable(l, base, !base.window.transposed);
}

static bool is_fetched_load(const Lowering *l, ValueId v) {
    return value_at(l, v)->opcode == IR_LOAD && is_fetched_whole(l, v);
}

// Whether the first matrix that a value is computed from is read across its rows.
static bool reads_transposed(const Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    if (value->opcode == IR_TRANSPOSE)
        return !reads_transposed(l, value->args[0]);
    int operands = value->opcode == IR_APPLY ? function_arity(value->function) : value->opcode == IR_SLICE;
    for (int i = 0; i < operands; i++)
        if (is_matrix(value_at(l, value->args[i])))
            return reads_transposed(l, value->args[i]);
    return false;
}

// An MMA reads 16-bit elements either way round, so they are written as their threads have them.
static bool is_written_transposed(const Lowering *l, Piece base) {
    RegisterLayout layout = l->info[base.value].layout;
    if (type_bits(value_at(l, base.value)->type) != 16)
        return base.window.transposed;
    return layout.strips ? layout.transposed : reads_transposed(l, base.value);
}

static Operand shared_operand(Lowering *l, Piece piece) {
    Piece base = underlying(l, piece);
    if (is_loaded(l, base))
        return in_buffer(l, base, fetched_buffer(l, base.value), !base.window.transposed);
    const Value *value = value_at(l, base.value);
    bool stays = l->info[base.value].layout.strips && type_bits(value->type) == 16;
    bool transposed = is_written_transposed(l, base);
    bool k_major = transposed == base.window.transposed;
    if (is_matrix(value) && !is_fetched_load(l, base.value) && is_describable(l, base, k_major) &&
        base.window.top + base.rows_read <= frame_rows(value, base.window.transposed))
        return in_buffer(l, base, shared_matrix(l, base.value, transposed), k_major);
    if (stays && !k_major && !is_fetched_load(l, base.value) && is_matrix(value) &&
        is_describable(l, base, k_major) && !base.window.top &&
        frame_rows(value, base.window.transposed) == MAX_PITCH / 2 && piece.rows <= MAX_PITCH / 2 &&
        piece.rows_read > piece.rows) {
        // The rows past its one panel are padding, and may as well be that panel again.
        base.rows_read = piece.rows;
        Operand operand = in_buffer(l, base, shared_matrix(l, base.value, transposed), k_major);
        operand.repeats = true;
        return operand;
    }
    return in_buffer(l, piece, shared_matrix(l, piece.value, piece.window.transposed), true);
}

// The last step of an operand that has only `depth` columns left.
static Operand padded_operand(Lowering *l, Piece piece, int depth) {
    Piece filled = piece;
    filled.step = depth;
    Piece base = underlying(l, filled);
    base.step = piece.step;
    bool transposed = base.window.transposed;
    if (is_loaded(l, base) && base.window.left + depth == frame_cols(value_at(l, base.value), transposed) &&
        load_ends_in_zeros(l, base.value, transposed))
        return in_buffer(l, base, fetched_buffer(l, base.value), !transposed);
    BufferId buffer = padded_tail(l, piece.value, piece.window.transposed, piece.window.left, piece.step);
    piece.window.left = 0;
    return in_buffer(l, piece, buffer, true);
}

// An 8-bit A in registers has its K in another order. B can have the same for nothing if threads must
// transpose it anyway.
static bool can_permute(const Lowering *l, Piece b) {
    const Value *value = value_at(l, b.value);
    return is_fetched_load(l, b.value) && is_matrix(value) &&
           type_bits(accessed_tensor(l->program, value)->type) == 8 && value->cols % FRAGMENT_ROWS == 0 &&
           default_layout(l, value, true).strips == 1;
}

static bool is_short(const Kernel *kernel) {
    return kernel->subtile_rows < kernel->chip->most_rows;
}

// Whether its result is an accumulator that stays in tensor memory, or is added to by such an MMA.
static bool joins_resident(const Lowering *l, ValueId mma) {
    for (ValueId v = mma; v < l->program->values.count && l->info[mma].resident == NONE; v++)
        if (value_at(l, v)->opcode == IR_MMA && value_at(l, v)->args[ARG_ADDEND] == mma)
            mma = v;
    return l->info[mma].resident != NONE;
}

// In tensor memory an A must lie in the lanes of its result. A short sub-tile has only half of them, and an
// accumulator may move to the other half.
static bool has_result_lanes(const Lowering *l, const Value *product) {
    return !is_short(l->kernel) || !joins_resident(l, (ValueId)(product - l->program->values.at));
}

// Registers, or tensor memory, can serve an A of 16 or 8 bits that this sub-tile has or can compute.
static bool fits_registers(const Lowering *l, Piece a, Piece b) {
    const Value *value = value_at(l, a.value);
    bool takes_bytes = l->kernel->chip->tensor_columns || can_permute(l, b);
    if ((a.bits != 16 && !(a.bits == 8 && takes_bytes)) || value->cols % a.step)
        return false;
    a.step = value->cols;
    Piece base = underlying(l, a);
    const Value *source = value_at(l, base.value);
    if (value->cols > MAX_SUBTILE_COLS) // only a load goes to tensor memory a few columns at a time
        return is_loaded(l, base) && value->cols / 2 <= l->kernel->chip->tensor_columns;
    return value_has(source, IS_VIEW) || !is_matrix(source) ||
           in_own_registers(l, base.value, window_clipped(source, base.window));
}

// The MMAs of one line are told apart as their ops are.
const char *mma_choice(const Lowering *l, const Value *product, const char *part) {
    int number = 1;
    for (const Value *value = l->program->values.at; value < product; value++)
        number += value->opcode == IR_MMA && value->name == product->name;
    const char *version = number > 1 ? arena_printf(l->arena, ".v%d", number) : "";
    return arena_printf(l->arena, "%s.%s%s", product->name, part, version);
}

// An A that lies in shared memory is at first read there, and one that is computed is at first not sent
// there, unless it is short. A copy of one that the loop fetches would only add to the traffic.
static bool takes_registers(const Lowering *l, const Value *product, Piece a, Piece b) {
    static const char *const SHARED_FIRST[] = {"shared", "private", NULL};
    static const char *const PRIVATE_FIRST[] = {"private", "shared", NULL};
    if (!has_result_lanes(l, product) || !fits_registers(l, a, b))
        return false;
    bool loaded = true;
    for (Piece step = a; step.window.left < value_at(l, a.value)->cols; step.window.left += step.step)
        loaded &= is_loaded(l, underlying(l, step));
    bool is_shared = loaded || (is_short(l->kernel) && !l->split->short_operands);
    RegionId body = kernel_body(l->kernel);
    if (product->region != body || (loaded && value_at(l, a.value)->region == body))
        return !is_shared;
    return decide(l, mma_choice(l, product, "a"), is_shared ? SHARED_FIRST : PRIVATE_FIRST) == is_shared;
}

// `register_a` becomes the node of an A operand that `place_a` keeps in registers; else it is left as it is.
Product product_steps(Lowering *l, ValueId v, Window window, NodeId *register_a, PlaceOperand *place_a) {
    const Value *value = value_at(l, v);
    const Value *left = value_at(l, value->args[ARG_A]);
    int step = MMA_STEP_BYTES * 8 / type_bits(left->type);
    int rows = l->kernel->subtile_rows;
    Window a_window = {
        .top = window.top, .width = left->cols, .subtile = window.subtile, .strip = window.strip};
    Piece a = {
        value->args[ARG_A],    a_window,           (int)min_of(value->rows - window.top, rows), rows, step,
        type_bits(left->type), value->rows <= rows};
    Piece b = {value->args[ARG_B],
               {.transposed = true, .top = window.left},
               window.width,
               window.width,
               step,
               a.bits,
               false};

    bool computed = takes_registers(l, value, a, b);
    BufferId buffer = computed ? place_a(l, a.value, a.window, register_a) : NONE;
    bool permutes = computed && a.bits == 8 && buffer == NONE;
    Product product = {
        .type = left->type, .b_type = value_at(l, b.value)->type, .result = NONE, .addend = NONE};
    for (int k = 0; k < left->cols; k += step) {
        a.window.left = b.window.left = k;
        MmaStep operands;
        if (k + step > left->cols) {
            operands.a = padded_operand(l, a, left->cols - k);
            operands.b = padded_operand(l, b, left->cols - k);
        } else {
            operands.a =
                computed ? (Operand){.buffer = buffer, .col = k, .k_major = true} : shared_operand(l, a);
            operands.b =
                permutes ? in_buffer(l, b, permuted_transpose(l, b.value), true) : shared_operand(l, b);
        }
        VEC_PUSH(l->arena, &product.steps, operands);
    }
    return product;
}
