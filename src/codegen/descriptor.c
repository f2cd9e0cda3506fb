// The matrix descriptors of an MMA's operands in shared memory. The first into each buffer gets a name, and
// the others are constant steps from it, of one instruction each.
#include "codegen/emitter.h"

// One for each buffer, each major axis, and each way of padding.
struct Descriptors {
    const char *name;
    Operand first;
};

enum { SLOTS_OF_BUFFER = 4 };

static int slot_of(Operand operand) {
    return SLOTS_OF_BUFFER * operand.buffer + 2 * operand.repeats + operand.k_major;
}

const char *major_text(Operand operand) {
    return operand.k_major ? "tw::K_MAJOR" : "tw::MN_MAJOR";
}

static void emit_base(Emitter *e, Operand operand, Descriptors *bases) {
    if (operand.buffer == NONE || buffer_allocation(e->kernel, operand.buffer) ||
        bases[slot_of(operand)].name)
        return;
    const Buffer *buffer = &e->kernel->buffers.at[operand.buffer];
    const char *name = claim_local(e, buffer->name, "_desc");
    const char *tile = e->names.layouts[operand.buffer];
    const char *row = role_number(e, operand.row);
    const char *col = role_number(e, operand.col);
    // Another operand may have narrowed the buffer's panels, and then the first is not all of it.
    bool repeats = operand.repeats && (operand.k_major || layout_panels(&buffer->layout) == 1);
    line(e, "const auto %s = matrices.describe<%s, %s%s>(%s, %s, %s);", name, tile, major_text(operand),
         repeats ? ", tw::REPEATED" : "", slot_text(e, operand.buffer, 0), row, col);
    bases[slot_of(operand)] = (Descriptors){name, operand};
}

const Descriptors *emit_descriptors(Emitter *e, const Product *product) {
    Descriptors *bases = NEW(e->arena, Descriptors, SLOTS_OF_BUFFER * e->kernel->buffers.count);
    VEC_EACH (step, &product->steps) {
        emit_base(e, step->a, bases);
        emit_base(e, step->b, bases);
    }
    return bases;
}

const char *descriptor_text(const Emitter *e, const Descriptors *bases, Operand operand) {
    const SharedLayout *layout = &e->kernel->buffers.at[operand.buffer].layout;
    const char *tile = e->names.layouts[operand.buffer];
    const char *name = bases[slot_of(operand)].name;
    Operand first = bases[slot_of(operand)].first;
    int down = operand.row - first.row;
    int across = operand.col - first.col;
    if (!down && !across)
        return name;
    int bytes = layout_start(layout, operand.row, operand.col) - layout_start(layout, first.row, first.col);
    if (down >= 0 && across >= 0 && layout_start(layout, down, across) == bytes)
        return arena_printf(e->arena, "%s + %s::step(%d, %d)", name, tile, down, across);
    return arena_printf(e->arena, "%s + (%s::step(%d, %d) - %s::step(%d, %d))", name, tile, operand.row,
                        operand.col, tile, first.row, first.col);
}
