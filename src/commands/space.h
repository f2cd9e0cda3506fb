// The values of a kernel's params that tuning tries. Each combination of them is a point.
#ifndef TWILL_COMMANDS_SPACE_H
#define TWILL_COMMANDS_SPACE_H

#include "commands/job.h"

enum { MAX_POINTS = 10000 };

typedef struct Space {
    int params, points;
    Ints *values;   // of each param; one alone if it is not searched
    bool *searched; // of each param
    bool automatic; // the file has no `tune` section, so the params and their values were chosen here
} Space;

// Of a job that has loaded its kernel. A param that -D sets is not searched.
bool space_make(const Job *job, Space *space);
int *space_point(Arena *arena, const Space *space, int point); // each param's value; the last changes fastest
int space_find(const Space *space, const int *values);         // their point, or -1

#endif
