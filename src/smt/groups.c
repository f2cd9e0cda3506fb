#include "base/integer.h"
#include "smt/repair.h"

#include <math.h>

typedef struct Chooser {
    const Problem *problem;
    int64_t ii;
    int *group;    // of each class, or NONE so far
    int64_t *work; // of each class: the issue of all its ops
    Need *needs;   // of each class: its peak is only that of its largest passing value
    int64_t registers;
    int64_t load[MAX_GROUPS];
    Need held[MAX_GROUPS];
} Chooser;

static Need held_with(const Chooser *chooser, int class, int group) {
    Need held = chooser->held[group], need = chooser->needs[class];
    return (Need){held.always + need.always, max_of(held.peak + need.always, need.peak + held.always)};
}

static bool has_room(const Chooser *chooser, int class, int group) {
    return chooser->load[group] + chooser->problem->issue[class] <= chooser->ii &&
           held_with(chooser, class, group).peak <= chooser->registers;
}

// The part of its time or of its registers that is taken, whichever is more.
static double fullness(const Chooser *chooser, int group) {
    return fmax((double)chooser->load[group] / (double)chooser->ii,
                (double)chooser->held[group].peak / ((double)chooser->registers + 1));
}

static void assign(Chooser *chooser, int class, int group) {
    chooser->group[class] = group;
    chooser->load[group] += chooser->problem->issue[class];
    chooser->held[group] = held_with(chooser, class, group);
}

static void estimate_needs(Arena *arena, Chooser *chooser) {
    const Pool *pool = problem_registers(chooser->problem);
    const Classes *classes = &chooser->problem->classes;
    chooser->needs = NEW(arena, Need, classes->count);
    chooser->registers = pool ? pool->capacity : 0;
    for (int class = 0; pool && class < classes->count; class ++) {
        Need *need = &chooser->needs[class];
        need->always = need->peak = pool->always[class];
        VEC_EACH (span, &pool->passing)
            if (classes->of[span->begin.op] == class)
                need->peak = max_of(need->peak, need->always + span->amount);
    }
}

static int busiest_unplaced(const Chooser *chooser) {
    int busiest = NONE;
    for (int class = 0; class < chooser->problem->classes.count; class ++)
        if (chooser->group[class] == NONE &&
            (busiest == NONE || chooser->work[class] > chooser->work[busiest]))
            busiest = class;
    return busiest;
}

// The group of whichever op is not in the class, if the other is; else below 0.
static int group_across(const Chooser *chooser, int a, int b, int class) {
    const int *of = chooser->problem->classes.of;
    if (of[a] == class)
        return chooser->group[of[b]];
    return of[b] == class ? chooser->group[of[a]] : NONE;
}

// Above all the group has room for the class; then it holds no other sub-tile; then it is linked to it.
static int best_group(const Chooser *chooser, int class) {
    const Problem *problem = chooser->problem;
    bool crowded[MAX_GROUPS] = {0};
    int score[MAX_GROUPS] = {0}, best = 0;
    for (int a = 0; a < problem->count && problem->has_mirror; a++)
        for (int b = problem->mirror[a].first; b < a; b++)
            if (group_across(chooser, a, b, class) >= 0 && mirror_spreads(problem, a, b))
                crowded[group_across(chooser, a, b, class)] = true;
    VEC_EACH (edge, &problem->graph->edges)
        if (group_across(chooser, edge->from, edge->to, class) >= 0)
            score[group_across(chooser, edge->from, edge->to, class)]++;
    for (int group = 0; group < problem->classes.wide; group++) {
        score[group] -=
            (has_room(chooser, class, group) ? 0 : 4 * MAX_EDGES) + (crowded[group] ? 2 * MAX_EDGES : 0);
        if (score[group] > score[best] ||
            (score[group] == score[best] && fullness(chooser, group) < fullness(chooser, best)))
            best = group;
    }
    return best;
}

int *choose_groups(Arena *arena, const Problem *problem, int64_t ii, Random *random) {
    const Classes *classes = &problem->classes;
    Chooser chooser = {.problem = problem, .ii = ii, .work = NEW(arena, int64_t, classes->count)};
    chooser.group = arena_copy(arena, classes->pin, sizeof(int) * (size_t)classes->count);
    for (int op = 0; op < problem->count; op++)
        chooser.work[classes->of[op]] += problem->graph->ops.at[op].issue;
    estimate_needs(arena, &chooser);
    for (int class = 0; class < classes->count; class ++)
        if (classes->pin[class] >= 0)
            assign(&chooser, class, classes->pin[class]);
    for (int class; (class = busiest_unplaced(&chooser)) != NONE;) {
        bool strays = random && random_below(random, classes->count) < 2;
        int group = strays ? random_below(random, classes->wide) : NONE;
        if (!strays || !has_room(&chooser, class, group))
            group = best_group(&chooser, class);
        assign(&chooser, class, group);
    }
    int *group = NEW(arena, int, problem->count);
    for (int op = 0; op < problem->count; op++)
        group[op] = chooser.group[classes->of[op]];
    return group;
}
