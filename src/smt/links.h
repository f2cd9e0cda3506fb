// Once every choice of order is made, the rules are links between two ops' starts:
//   start[to] + periods * ii >= start[from] + cycles
// They can all hold if no cycle of them is longer than its periods.
#ifndef TWILL_SMT_LINKS_H
#define TWILL_SMT_LINKS_H

#include <stdint.h>

#include "base/arena.h"

typedef struct Link {
    int from, to;
    int64_t periods, cycles;
    int next; // the one before it into the same op, or NONE
} Link;

typedef struct Links {
    Arena *arena;
    int ops;
    VEC(Link) all;
    int *last;      // of each op: the last link into it, or NONE
    int64_t *start; // of each op: what the last search found
    int *parent;    // of each op: the link that last moved it, or NONE
    int *visit;
    int64_t visited; // links, by all searches
} Links;

Links links_new(Arena *arena, int ops);
void links_clear(Links *links);

static inline void links_add(Links *links, int from, int to, int64_t periods, int64_t cycles) {
    Link link = {from, to, periods, cycles, links->last[to]};
    if (links->all.count == links->all.capacity) {
        links->last[to] = VEC_PUSH(links->arena, &links->all, link);
        return;
    }
    links->all.at[links->all.count] = link;
    links->last[to] = links->all.count++;
}

// Finds the earliest starts from 0 up, and gives `ii`. If there are none, gives a larger interval below which
// there are none either, or INT64_MAX if no larger one would help. It is fastest if most links follow
// `order`.
int64_t links_find_starts(Links *links, const int *order, int64_t ii);

#endif
