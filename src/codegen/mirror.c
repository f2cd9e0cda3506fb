// One copy of the code for groups that mirror each other (plan/mirror.c). The first group's code is printed,
// and each number in which the groups may differ becomes a function of the group.
#include "codegen/emitter.h"

#include <stdlib.h>

// The n-th such number of each group.
static const char *number_text(const Emitter *e, int n) {
    const Mirrors *mirrors = &e->mirrors;
    int first = mirrors->numbers[0].at[n];
    int step = mirrors->numbers[1].at[n] - first;
    bool is_linear = true;
    for (int group = 0; group < mirrors->groups; group++)
        is_linear &= mirrors->numbers[group].at[n] == first + group * step;
    if (!is_linear) {
        Text choice = {.arena = e->arena};
        for (int group = 0; group + 1 < mirrors->groups; group++)
            text_printf(&choice, "group == %d ? %d : ", group, mirrors->numbers[group].at[n]);
        return arena_printf(e->arena, "(%s%d)", choice.data, mirrors->numbers[mirrors->groups - 1].at[n]);
    }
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
    return number_text(e, n);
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
}
