// The choices that the lowering leaves open. Any option gives a right kernel, so the search may try them all.
#include "base/text.h"
#include "lower/lowering.h"

int decide(const Lowering *l, const char *name, const char *const *options) {
    Kernel *kernel = l->kernel;
    int index = choices_find(&kernel->choices, name);
    bool is_new = index == NONE;
    if (is_new) {
        Choice choice = {.name = name};
        for (const char *const *option = options; *option; option++)
            VEC_PUSH(l->arena, &choice.options, *option);
        index = VEC_PUSH(l->arena, &kernel->choices, choice);
    }
    const char *picked = picks_find(&l->split->picks, name);
    int option = picked ? choice_find_option(&kernel->choices.at[index], picked) : NONE;
    if (is_new && option > 0)
        VEC_PUSH(l->arena, &kernel->graph.picks, (Pick){name, picked});
    return option == NONE ? 0 : option;
}

// The store of a value that has no name; or else the value itself.
static const Value *namesake(const Lowering *l, ValueId v) {
    VEC_EACH (value, &l->program->values)
        if (value_has(value, WRITES_MEMORY) && value->args[0] == v && !value_at(l, v)->named)
            return value;
    return value_at(l, v);
}

// Only a line's own result has a name for its choice, and what a line stores.
Residence value_residence(const Lowering *l, ValueId v) {
    static const char *const ONE_READER[] = {"kept", "parked", NULL};
    static const char *const SEVERAL_READERS[] = {"kept", "parked", "recomputed", NULL};
    const Value *value = value_at(l, v);
    const ValueInfo *info = &l->info[v];
    if (value->region != kernel_body(l->kernel) || !is_matrix(value) || !info->layout.strips ||
        value_has(value, IS_VIEW | READS_CARRY) || !namesake(l, v)->named)
        return KEPT;
    VEC_EACH (carry, &l->program->carries)
        if (carry->value == v)
            return KEPT;
    bool may_recompute = value->opcode == IR_APPLY && info->uses > 1;
    return (Residence)decide(l, value->name, may_recompute ? SEVERAL_READERS : ONE_READER);
}

void print_choices(Text *out, const Lowering *l) {
    if (!l->kernel->choices.count)
        text_add(out, "no choices\n");
    VEC_EACH (choice, &l->kernel->choices) {
        const char *picked = picks_find(&l->kernel->graph.picks, choice->name);
        text_printf(out, "%s: %s, of", choice->name, picked ? picked : choice->options.at[0]);
        VEC_EACH (option, &choice->options)
            text_printf(out, " %s", *option);
        text_add(out, "\n");
    }
}
