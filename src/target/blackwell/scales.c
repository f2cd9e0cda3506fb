// Block-scaled MMAs: MXFP8, MXFP4 and NVFP4. The loader copies each tile of scales to shared memory as atoms,
// and the issuer moves those to tensor memory just before it multiplies. Any other `scaled` operand is
// multiplied out by the groups.
#include "base/integer.h"
#include "ir/scaled.h"
#include "target/blackwell/blackwell.h"

static bool is_format(Type elements, Type scales, int block) {
    if (scales == TYPE_E8M0)
        return block == 32 && (elements == TYPE_E4M3 || elements == TYPE_E5M2 || elements == TYPE_E2M1);
    return scales == TYPE_E4M3 && elements == TYPE_E2M1 && block == 16;
}

static bool find_operand(const Lowering *l, const Value *mma, int operand, Scaling *found) {
    if (!find_scaling(l->program, mma, operand, found))
        return false;
    const Value *elements = value_at(l, found->elements);
    const Value *scales = value_at(l, found->scales);
    return is_format(elements->type, scales->type, found->block) && elements->opcode == IR_LOAD &&
           is_matrix(elements) && is_fetched_whole(l, found->elements) && scales->opcode == IR_LOAD &&
           l->info[found->scales].terms > 0 && scales->cols % ATOM_COLS == 0;
}

// Each sub-tile's scales of B must start at an atom.
static bool find_operands(const Lowering *l, ValueId v, Scaling *a, Scaling *b) {
    const Value *mma = value_at(l, v);
    if (!l->split->tall || !find_operand(l, mma, ARG_A, a) || !find_operand(l, mma, ARG_B, b))
        return false;
    RegisterLayout layout = l->info[v].layout;
    return a->block == b->block &&
           type_bits(value_at(l, a->elements)->type) == type_bits(value_at(l, b->elements)->type) &&
           (layout.strips == 1 || subtile_window(l, mma, layout, 0).width % ATOM_ROWS == 0);
}

bool blackwell_is_block_scaled(const Lowering *l, ValueId mma) {
    Scaling a;
    Scaling b;
    return find_operands(l, mma, &a, &b);
}

static BufferId atoms_of(Lowering *l, ValueId v) {
    if (l->info[v].atoms != NONE)
        return l->info[v].atoms;
    const Value *scales = value_at(l, v);
    int bytes = (int)round_up(scales->rows, ATOM_ROWS) * scales->cols;
    BufferId buffer =
        buffer_add(l, v, arena_printf(l->arena, "%s.scales", scales->name), scales->type, 1, bytes, true);
    l->kernel->buffers.at[buffer].fetched = true;
    l->kernel->buffers.at[buffer].feeds_mma = true;
    lower_fetch(l, v, (Transfer){.buffer = buffer, .copying = COPY_SCALES});
    return l->info[v].atoms = buffer;
}

Product blackwell_scaled_steps(Lowering *l, ValueId v, Window window) {
    Scaling a = {0};
    Scaling b = {0};
    find_operands(l, v, &a, &b);
    const Value *elements = value_at(l, a.elements);
    Product product = {.type = elements->type,
                       .b_type = value_at(l, b.elements)->type,
                       .result = NONE,
                       .addend = NONE,
                       .scale_block = a.block};
    for (int k = 0; k < elements->cols; k += MMA_STEP_BYTES * 8 / type_bits(elements->type)) {
        MmaStep step;
        step.a = loaded_operand(l, a.elements, window.top, l->kernel->subtile_rows, k);
        step.b = loaded_operand(l, b.elements, window.left, window.width, k);
        VEC_PUSH(l->arena, &product.steps, step);
    }
    product.scales[ARG_A] = (Operand){atoms_of(l, a.scales), .row = window.top};
    product.scales[ARG_B] = (Operand){atoms_of(l, b.scales), .row = window.left};
    // An atom takes as many columns as it has scales in a row.
    int columns = (1 + (int)ceil_div(window.width, ATOM_ROWS)) * value_at(l, a.scales)->cols;
    l->kernel->scale_columns = (int)max_of(l->kernel->scale_columns, columns);
    return product;
}
