// The matrix descriptors of an MMA's operands in shared memory.
#include "codegen/emitter.h"

enum { START_BITS = 0x3FFF, LEADING_SHIFT = 16 };

// The first descriptor into each buffer. The others are constant steps from it, of one instruction each.
struct Descriptors {
    const char *name;
    uint64_t descriptor;
};

static uint64_t descriptor_of(const Emitter *e, Operand operand) {
    const Buffer *buffer = &e->kernel->buffers.at[operand.buffer];
    uint64_t descriptor = layout_descriptor(&buffer->layout, operand.row, operand.col, operand.k_major);
    if (buffer->repeats && !operand.k_major && buffer->layout.cols == layout_panel_cols(&buffer->layout))
        descriptor &= ~((uint64_t)START_BITS << LEADING_SHIFT);
    return descriptor | e->kernel->chip->descriptor_bits;
}

static void emit_base(Emitter *e, Operand operand, Descriptors *bases) {
    if (operand.buffer == NONE || buffer_allocation(e->kernel, operand.buffer) || bases[operand.buffer].name)
        return;
    Descriptors *base = &bases[operand.buffer];
    *base = (Descriptors){arena_printf(e->arena, "t%d", e->temporaries++), descriptor_of(e, operand)};
    line(e, "const auto %s = matrices.describe(%s + %s, 0x%016llX);", base->name,
         slot_text(e, operand.buffer, 0), role_number(e, (int)(base->descriptor & START_BITS) * 16),
         (unsigned long long)(base->descriptor & ~(uint64_t)START_BITS));
}

const Descriptors *emit_descriptors(Emitter *e, const Product *product) {
    Descriptors *bases = NEW(e->arena, Descriptors, e->kernel->buffers.count);
    VEC_EACH (step, &product->steps) {
        emit_base(e, step->a, bases);
        emit_base(e, step->b, bases);
    }
    return bases;
}

const char *descriptor_text(const Emitter *e, const Descriptors *bases, Operand operand) {
    const Descriptors *base = &bases[operand.buffer];
    long long step = (long long)(descriptor_of(e, operand) - base->descriptor);
    return arena_printf(e->arena, "%s %c %lld", base->name, step < 0 ? '-' : '+', step < 0 ? -step : step);
}
