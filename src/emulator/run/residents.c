// A cooperative launch. Its clusters take turns, by the seed, and each runs until it can only sleep. So one
// that lacks a wait gets as far ahead of the others as it could on a GPU.
#include "emulator/check/check.h"

static void start_residents(const Launch *launch, Residents *residents) {
    for (uint64_t index = 0; index < launch->cluster_count; index++) {
        Launch *cluster = &residents->clusters[index];
        *cluster = *launch;
        cluster->cluster_arena = arena_child(launch->arena);
        cluster->cluster_index = index;
        cluster->random = (Random){launch->random.state + index};
        cluster_allocate(cluster);
        cluster_start(cluster);
    }
}

typedef enum Turn { TURN_SLEEPS, TURN_ENDS, TURN_STOPS } Turn;

// With `is_stuck`, every cluster has seen all that there will be to see.
static Turn take_turn(Launch *cluster, bool is_stuck) {
    if (setjmp(cluster->stopped))
        return TURN_STOPS;
    if (is_stuck)
        report_deadlock(cluster);
    if (!cluster_run(cluster))
        return TURN_SLEEPS;
    banks_report(cluster);
    return TURN_ENDS;
}

bool residents_run(Launch *launch) {
    int left = (int)launch->cluster_count;
    Residents *residents = launch->residents = NEW(launch->arena, Residents, 1);
    residents->clusters = NEW(launch->arena, Launch, left);
    residents->releases = releases_create(launch);
    start_residents(launch, residents);
    int *order = NEW(launch->arena, int, left);
    for (int i = 0; i < left; i++)
        order[i] = i;
    for (bool is_stuck = false; left;) {
        uint64_t signals = residents->signals;
        for (int waiting = left; waiting > 0; waiting--) {
            int place = random_below(&launch->random, waiting);
            int index = order[place];
            order[place] = order[waiting - 1];
            order[waiting - 1] = index;
            Turn turn = take_turn(&residents->clusters[index], is_stuck);
            if (turn == TURN_STOPS)
                return false;
            if (turn == TURN_ENDS)
                order[waiting - 1] = order[--left];
        }
        is_stuck = residents->signals == signals;
    }
    return true;
}
