// Strip mining: a kernel with no loop, whose rows are long, becomes loops over strips of their columns.
#ifndef TWILL_OPT_STRIPS_H
#define TWILL_OPT_STRIPS_H

#include "ir/program.h"

typedef struct StripOptions {
    int shared_bytes; // of a block
    int runs;         // among which the strips will be split, or 1
} StripOptions;

// Gives a program of the same meaning, if the rows are too long for a block or are to be split. Else, or if
// its lines do not allow that, it gives the program itself.
const Program *cut_into_strips(Arena *arena, const Program *program, StripOptions options);

// How many runs could each have a strip; 1 if the program cannot be cut.
int most_strips(Arena *arena, const Program *program);

// What keeps long rows from being cut; or NULL.
const char *why_rows_stay_whole(Arena *arena, const Program *program);

#endif
