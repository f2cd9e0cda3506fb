// Refutes a window by counting: ops that take turns cannot all fit between the bounds that they have.
// This is the pigeonhole argument that a clause learner finds slowly.
#include "base/integer.h"
#include "smt/window.h"

// A check that would take more steps than this is made from the origin alone.
enum { MOST_STEPS = 1000000 };

// One trip's turn lies somewhere from `first` up to `last`.
typedef struct Slot {
    int64_t first, last, cycles;
} Slot;

// Keeps the `count` slots in the order of their ends. For so few, that is several times faster than qsort.
static void insert_slot(Slot *slots, int count, Slot slot) {
    for (; count && slots[count - 1].last > slot.last; count--)
        slots[count] = slots[count - 1];
    slots[count] = slot;
}

// From `begin` on, takes the next trip of each turn, and sees whether those that end soonest fit.
static bool fit_after(const TimeWindow *window, const Slot *slots, int count, int64_t begin, Slot *next) {
    for (int i = 0; i < count; i++) {
        Slot slot = slots[i];
        slot.last += ceil_div(begin - slot.first, window->ii) * window->ii;
        insert_slot(next, i, slot);
    }
    for (int i = 0; i < count; i++) {
        begin += next[i].cycles;
        if (begin > next[i].last)
            return false;
    }
    return true;
}

// Times count from the start of `anchor`. A turn that is free to move by a whole period fits anywhere.
static bool fit_around(TimeWindow *window, const Turns *turns, int anchor, Slot *slots) {
    int count = 0;
    VEC_EACH (turn, turns) {
        int64_t least = window_least(window, anchor, turn->op), most = window_most(window, anchor, turn->op);
        if (most - least < window->ii)
            slots[count++] = (Slot){least, most + turn->cycles, turn->cycles};
    }
    window->ticks += 20 * count * count;
    for (int i = 0; i < count; i++)
        if (!fit_after(window, slots, count, slots[i].first, slots + count))
            return false;
    return true;
}

bool window_overloaded(TimeWindow *window) {
    VEC_EACH (turns, &window->problem->turns) {
        Slot *slots = NEW(window->arena, Slot, 2 * turns->count);
        if (!fit_around(window, turns, window->size - 1, slots))
            return true;
        for (int i = 0; i < turns->count && turns->count * turns->count * turns->count * 20 <= MOST_STEPS;
             i++)
            if (!fit_around(window, turns, turns->at[i].op, slots))
                return true;
    }
    return false;
}
