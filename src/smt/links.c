#include "smt/links.h"

#include "base/integer.h"

Links links_new(Arena *arena, int ops) {
    Links links = {.arena = arena,
                   .ops = ops,
                   .last = NEW(arena, int, ops),
                   .start = NEW(arena, int64_t, ops),
                   .parent = NEW(arena, int, ops),
                   .visit = NEW(arena, int, ops)};
    links_clear(&links);
    return links;
}

void links_clear(Links *links) {
    links->all.count = 0;
    for (int op = 0; op < links->ops; op++)
        links->last[op] = NONE;
}

// One pass of Bellman-Ford. Gives whether any op moved.
static bool push_starts(Links *links, const int *order, int64_t ii) {
    bool moved = false;
    for (int i = 0; i < links->ops; i++) {
        int op = order[i];
        for (int index = links->last[op]; index != NONE; index = links->all.at[index].next) {
            const Link *link = &links->all.at[index];
            int64_t least = links->start[link->from] + link->cycles - link->periods * ii;
            if (least <= links->start[op])
                continue;
            links->start[op] = least;
            links->parent[op] = index;
            moved = true;
        }
    }
    links->visited += links->all.count;
    return moved;
}

static int parent_op(const Links *links, int op) {
    return links->parent[op] == NONE ? NONE : links->all.at[links->parent[op]].from;
}

// A cycle among the links that last moved each op is too long. Gives an op on one, or NONE.
static int find_cycle(Links *links) {
    for (int op = 0; op < links->ops; op++)
        links->visit[op] = NONE;
    for (int first = 0; first < links->ops; first++) {
        int op = first;
        for (; op != NONE && links->visit[op] == NONE; op = parent_op(links, op))
            links->visit[op] = first;
        if (op != NONE && links->visit[op] == first)
            return op;
    }
    return NONE;
}

static int64_t cycle_interval(const Links *links, int first) {
    int64_t cycles = 0;
    int64_t periods = 0;
    int op = first;
    do {
        const Link *link = &links->all.at[links->parent[op]];
        cycles += link->cycles;
        periods += link->periods;
        op = link->from;
    } while (op != first);
    return periods > 0 ? ceil_div(cycles, periods) : INT64_MAX;
}

int64_t links_find_starts(Links *links, const int *order, int64_t ii) {
    for (int op = 0; op < links->ops; op++) {
        links->start[op] = 0;
        links->parent[op] = NONE;
    }
    while (push_starts(links, order, ii)) {
        int op = find_cycle(links);
        if (op != NONE)
            return cycle_interval(links, op);
    }
    return ii;
}
