// wgmma: its wrappers, its issue and its wait.
#include "target/hopper/hopper.h"

enum { OPERANDS_A_LINE = 8 };

static const char *ptx_type(Type type) {
    if (type == TYPE_I32)
        return "s32";
    return type == TYPE_I8 ? "s8" : type_name(type);
}

static const char *wrapper_name(const Emitter *e, const Node *mma) {
    const Product *product = &e->kernel->products.at[mma->product];
    const char *types = type_name(product->type);
    if (product->b_type != product->type)
        types = arena_printf(e->arena, "%s_%s", types, type_name(product->b_type));
    return arena_printf(e->arena, "wgmma_%s_n%d_%s", types, mma->width,
                        has_register_operand(mma) ? "rs" : "ss");
}

// The accumulator's registers, as the instruction names them or as its constraints.
static void emit_operands(Emitter *e, const Node *mma, bool constraints) {
    int count = mma->width / 2;
    const char *constraint = mma->type == TYPE_I32 ? "\"+r\"(d[%d])%s" : "\"+f\"(d[%d])%s";
    for (int first = 0; first < count; first += OPERANDS_A_LINE) {
        Text text = {.arena = e->arena};
        for (int i = first; i < count && i < first + OPERANDS_A_LINE; i++)
            text_printf(&text, constraints ? constraint : "%%%d%s", i, i + 1 < count ? ", " : "");
        if (constraints)
            line(e, "%s %.*s", first ? " " : ":", (int)text.length - (first + OPERANDS_A_LINE < count),
                 text.data);
        else
            line(e, "\"%s\"", text.data);
    }
}

// Only 16-bit types take the flags that say an operand is transposed, that is, not K-major. Only floats
// take the factors of A and B.
static void emit_wrapper(Emitter *e, const Node *mma) {
    Type type = e->kernel->products.at[mma->product].type;
    bool registers = has_register_operand(mma);
    int count = mma->width / 2;
    int b = count + (registers ? A_REGISTERS : 1);
    blank(e);
    line(e, "template <bool ACCUMULATE, int TRANSPOSE_A, int TRANSPOSE_B>");
    open_block(e, "TWILL_DEVICE void %s(%s (&d)[%d], %s, unsigned long long b)", wrapper_name(e, mma),
               c_type(mma->type), count, registers ? "const unsigned *a" : "unsigned long long a");
    line(e, "asm volatile(");
    e->indent++;
    line(e, "\"{ .reg .pred p; setp.ne.b32 p, %%%d, 0; \"", b + 1);
    line(e, "\"wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s {\"", mma->width,
         8 * MMA_STEP_BYTES / type_bits(type), ptx_type(mma->type), ptx_type(type),
         ptx_type(e->kernel->products.at[mma->product].b_type));
    emit_operands(e, mma, false);
    const char *a =
        registers ? arena_printf(e->arena, "{%%%d, %%%d, %%%d, %%%d}", count, count + 1, count + 2, count + 3)
                  : arena_printf(e->arena, "%%%d", count);
    const char *flags = "";
    if (type_bits(type) == 16 && registers)
        flags = arena_printf(e->arena, ", %%%d", b + 3);
    else if (type_bits(type) == 16)
        flags = arena_printf(e->arena, ", %%%d, %%%d", b + 2, b + 3);
    line(e, "\"}, %s, %%%d, p%s%s; }\"", a, b, mma->type == TYPE_F32 ? ", 1, 1" : "", flags);
    emit_operands(e, mma, true);
    line(e, ": %s, \"l\"(b), \"n\"((int)ACCUMULATE), \"n\"(TRANSPOSE_A), \"n\"(TRANSPOSE_B));",
         registers ? "\"r\"(a[0]), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3])" : "\"l\"(a)");
    e->indent--;
    close_block(e, "");
}

void hopper_emit_wrappers(Emitter *e) {
    Names written = {0};
    VEC_EACH (task, &e->kernel->tasks) {
        if (task->kind != TASK_MMA)
            continue;
        const Node *mma = node_at(e->kernel, task->node);
        if (names_find(&written, wrapper_name(e, mma)) < 0)
            emit_wrapper(e, mma);
        names_set(e->arena, &written, wrapper_name(e, mma), 0);
    }
}

static const char *operand_text(const Emitter *e, const Node *mma, Operand operand,
                                const Descriptors *bases) {
    if (operand.buffer != NONE)
        return descriptor_text(e, bases, operand);
    return arena_printf(e->arena, "%s + %d", input_text(e, task_input(e->task, mma->args[MMA_A])),
                        operand.col * type_bits(e->kernel->products.at[mma->product].type) / 8 /
                            MMA_STEP_BYTES * A_REGISTERS);
}

// The fence, the instructions and the commit stay in one basic block, or ptxas adds fences of its own.
void hopper_emit_mma(Emitter *e) {
    const Node *mma = node_at(e->kernel, e->task->node);
    const char *accumulator = variable_text(e, e->task->variable, 0);
    const Product *product = &e->kernel->products.at[mma->product];
    const Descriptors *bases = emit_descriptors(e, product);
    bool accumulates = e->task->accumulates && !e->overwrites;
    // We want the coalesced variable in the registers that the accumulator has. Passing it as the MMA's
    // ignored input (scale-d is 0) makes ptxas assign both the same registers.
    int coalesced = e->task->accumulates ? NONE : e->kernel->variables.at[e->task->variable].coalesced;
    if (coalesced != NONE)
        line(e, "tw::assign(%s, %s); // only so that they share registers", accumulator,
             variable_text(e, coalesced, 0));
    if (task_fences(e).mma) {
        line(e, "tw::%s(%s);", accumulates || coalesced != NONE ? "pin" : "forget", accumulator);
        line(e, "tw::mma_fence();");
    }
    VEC_EACH (step, &product->steps)
        line(e, "tw::%s<%s, %s, %s>(%s, %s, %s);", wrapper_name(e, mma),
             accumulates || step != product->steps.at ? "true" : "false", major_text(step->a),
             major_text(step->b), accumulator, operand_text(e, mma, step->a, bases),
             operand_text(e, mma, step->b, bases));
    if (!e->role->unwaited[e->task - e->kernel->tasks.at])
        line(e, "tw::mma_commit();");
}

void hopper_emit_wait(Emitter *e, const Step *step) {
    const Task *mma = &e->kernel->tasks.at[step->task - 1];
    if (step->pending != NONE)
        line(e, "tw::mma_wait<%d>(); // %s", step->pending,
             comment_text(e->arena, e->names.families[step->task - 1]));
    if (step->settles)
        line(e, "tw::pin(%s);", variable_text(e, mma->variable, 0));
}
