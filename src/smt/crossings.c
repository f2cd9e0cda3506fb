// Refutes a limit on the edges that cross groups, by placing the classes in every way that leaves the groups
// time and registers. Where registers force the crossings, that spares starting Z3.
#include "base/integer.h"
#include "smt/window.h"

enum { MOST_TICKS = 100000 };

typedef struct Placer {
    TimeWindow *window;
    const Classes *classes;
    int *links; // by pair of classes: the edges between them
    int *group; // of each class: its pin, its place so far, or NONE
    int64_t last_tick;
} Placer;

static bool is_empty(const Placer *placer, int group) {
    for (int class = 0; class < placer->classes->count; class ++)
        if (placer->group[class] == group)
            return false;
    return true;
}

// Whether the class and those before it on the group have time to issue, and registers for each one's peak.
static bool has_room(const Placer *placer, int class, int group) {
    const TimeWindow *window = placer->window;
    int64_t issue = 0;
    int64_t always = 0;
    int64_t passing = 0;
    for (int other = 0; other <= class; other++) {
        if (other != class && placer->group[other] != group)
            continue;
        issue += window->problem->issue[other];
        always += window->needs[other].always;
        passing = max_of(passing, window->needs[other].peak - window->needs[other].always);
    }
    return issue <= window->ii && always + passing <= window->registers;
}

// The edges that cross between a class on `group` and the classes before it.
static int crossings_on(const Placer *placer, int class, int group) {
    int crossings = 0;
    for (int other = 0; other < class; other++)
        if (placer->group[other] != group)
            crossings += placer->links[class * placer->classes->count + other];

    return crossings;
}

static bool every_placement_fails(Placer *placer, int class, int spare);

static bool fails_on(Placer *placer, int class, int group, int spare) {
    int crossings = crossings_on(placer, class, group);
    placer->window->ticks += 4 * placer->classes->count;
    if (crossings > spare || !has_room(placer, class, group))
        return true;
    placer->group[class] = group;
    bool fails = every_placement_fails(placer, class + 1, spare - crossings);
    placer->group[class] = placer->classes->pin[class];
    return fails;
}

// Of the classes from `class` on, with `spare` crossings left. Empty groups are alike, so one is tried.
static bool every_placement_fails(Placer *placer, int class, int spare) {
    if (class == placer->classes->count || placer->window->ticks > placer->last_tick)
        return false;
    if (placer->classes->pin[class] != NONE)
        return fails_on(placer, class, placer->classes->pin[class], spare);
    bool tried_empty = false;
    for (int group = 0; group < placer->classes->wide; group++) {
        bool empty = is_empty(placer, group);
        if (!(empty && tried_empty) && !fails_on(placer, class, group, spare))
            return false;
        tried_empty |= empty;
    }
    return true;
}

bool window_crosses_more(TimeWindow *window, int most) {
    const Classes *classes = &window->problem->classes;
    Placer placer = {window, classes, NEW(window->arena, int, classes->count * classes->count),
                     arena_copy(window->arena, classes->pin, sizeof(int) * (size_t)classes->count),
                     window->ticks + MOST_TICKS};
    VEC_EACH (edge, &window->problem->graph->edges) {
        int from = classes->of[edge->from], to = classes->of[edge->to];
        placer.links[from * classes->count + to]++;
        placer.links[to * classes->count + from]++;
    }
    return every_placement_fails(&placer, 0, most);
}
