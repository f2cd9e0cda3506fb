// One copy of the code for groups that mirror each other (plan/mirror.c). The first group's code is printed,
// and each number in which the groups may differ becomes a function of the group.
#include "codegen/emitter.h"

#include <stdlib.h>

// `numbers` has one for each group.
static const char *choice_text(const Emitter *e, const int *numbers, int groups) {
    Text choice = {.arena = e->arena};
    for (int group = 0; group + 1 < groups; group++)
        text_printf(&choice, "group == %d ? %d : ", group, numbers[group]);
    return arena_printf(e->arena, "(%s%d)", text_string(&choice), numbers[groups - 1]);
}

static const char *number_text(const Emitter *e, const int *numbers, int groups) {
    int first = numbers[0];
    int step = numbers[1] - first;
    bool is_linear = true;
    for (int group = 0; group < groups; group++)
        is_linear &= numbers[group] == first + group * step;
    if (!is_linear)
        return choice_text(e, numbers, groups);
    if (!step)
        return arena_printf(e->arena, "%d", first);
    if (!first && step == 1)
        return "group";
    const char *scaled = abs(step) == 1 ? "group" : arena_printf(e->arena, "%d * group", abs(step));
    if (!first && step > 0)
        return arena_printf(e->arena, "(%s)", scaled);
    return arena_printf(e->arena, "(%d %c %s)", first, step < 0 ? '-' : '+', scaled);
}

const char *role_number(Emitter *e, int value) {
    int n = VEC_PUSH(e->arena, &e->mirrors.met, value);
    if (e->mirrors.groups < 2)
        return arena_printf(e->arena, "%d", value);
    INVARIANT(e->arena, n < e->mirrors.numbers[0].count);
    int numbers[MAX_COMPUTE_GROUPS];
    for (int group = 0; group < e->mirrors.groups; group++)
        numbers[group] = e->mirrors.numbers[group].at[n];
    return number_text(e, numbers, e->mirrors.groups);
}

// Where each group has a ring of its own, the code names the first one's, moved to where the group's lies.
// ptxas makes a choice between constants again where it needs it, and would keep a product in a register.
static void emit_own_ring(Emitter *e, const Role *roles, int count, RingId index) {
    const RingBuffer *first = &e->plan->rings.at[index];
    int barriers[MAX_COMPUTE_GROUPS] = {0};
    int slots[MAX_COMPUTE_GROUPS] = {0};
    bool is_shared = true;
    for (int group = 1; group < count; group++) {
        const RingBuffer *own = &e->plan->rings.at[roles[group].counterparts[index]];
        is_shared &= own == first;
        barriers[group] = (own->barriers - first->barriers) / BARRIER_BYTES;
        slots[group] =
            ring_allocation(e->plan, index) ? own->column - first->column : own->offset - first->offset;
    }
    if (is_shared)
        return;
    const char *name = claim_local(e, arena_printf(e->arena, "own_%s", e->names.rings[index]), "");
    line(e, "const auto %s = %s.moved(%s, %s);", name, e->names.rings[index], choice_text(e, barriers, count),
         first->slot_bytes || ring_allocation(e->plan, index) ? choice_text(e, slots, count) : "0");
    e->names.rings[index] = name;
}

static void emit_one_role(Emitter *e, const Role *role) {
    int outside = e->scope.count;
    e->role = role;
    e->mirrors.met = (Ints){0};
    emit_role(e);
    e->scope.count = outside;
}

// The groups meet their numbers in one order, so a dry run for each collects them.
void emit_roles(Emitter *e, const Role *roles, int count) {
    const char **rings = e->names.rings;
    int outside = e->scope.count;
    e->names.rings = arena_copy(e->arena, rings, sizeof *rings * (size_t)e->plan->rings.count);
    for (RingId ring = 0; ring < e->plan->rings.count; ring++)
        emit_own_ring(e, roles, count, ring);

    Text *out = e->out;
    Ints *numbers = NEW(e->arena, Ints, count);
    for (int r = 0; count > 1 && r < count; r++) {
        Text unwanted = {.arena = e->arena};
        e->out = &unwanted;
        emit_one_role(e, &roles[r]);
        numbers[r] = e->mirrors.met;
        INVARIANT(e->arena, numbers[r].count == numbers[0].count);
    }
    e->out = out;
    e->mirrors = (Mirrors){.groups = count, .numbers = numbers};
    emit_one_role(e, roles);
    e->mirrors = (Mirrors){0};
    e->role = NULL;
    e->names.rings = rings;
    e->scope.count = outside;
}
