#include "ir/updates.h"
#include "ir/alias.h"

// A store that depends on a loop's loads has waited for them all. But the loader would not wait for it in
// turn.
static bool follows_loop_of(Arena *arena, const Program *program, ValueId load, ValueId store) {
    LoopId ended =
        loop_between(program, program_value(program, store)->region, program_value(program, load)->region);
    bool *sources = NEW(arena, bool, program->values.count);
    sources[load] = true;
    return loop_parent(program, ended) == NONE && find_dependents(program, sources)[store];
}

static bool check_pair(Arena *arena, Diag *diag, const Program *program, ValueId l, ValueId s) {
    const Value *load = program_value(program, l);
    const Value *store = program_value(program, s);
    const char *tensor = accessed_tensor(program, load)->name;
    if (accesses_are_apart(program, load, store))
        return true;
    if (s < l)
        return diag_at(diag, load->place,
                       "'%s' loads '%s' after '%s' on line %d may have written it, which is not supported; "
                       "use the value "
                       "that was stored, or load it first",
                       load->name, tensor, store->name, store->place.line);
    if (region_reaches(program, load->region, store->region) || follows_loop_of(arena, program, l, s))
        return true;
    return diag_at(diag, store->place,
                   "'%s' may overwrite what '%s' on line %d loads from '%s' in another loop, which is not "
                   "supported; write to "
                   "another tensor",
                   store->name, load->name, load->place.line, tensor);
}

bool check_updates(Arena *arena, Diag *diag, const Program *program) {
    const int *uses = count_value_uses(arena, program);
    for (ValueId l = 0; l < program->values.count; l++) {
        const Value *load = program_value(program, l);
        for (ValueId s = 0; uses[l] && loads_in_place(program, load) && s < program->values.count; s++) {
            const Value *store = program_value(program, s);
            if (value_has(store, WRITES_MEMORY) && store->access->tensor == load->access->tensor &&
                !check_pair(arena, diag, program, l, s))
                return false;
        }
    }
    return true;
}
