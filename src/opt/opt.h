// The passes that give a program its canonical form.
#ifndef TWILL_OPT_OPT_H
#define TWILL_OPT_OPT_H

#include "ir/dump.h"
#include "ir/program.h"

typedef struct OptOptions {
    bool keeps_byte_sums; // sums of 8-bit products stay inside or outside their MMA, as they are written
} OptOptions;

// Gives a program of the same meaning, with the same tensors, sizes, scalars and grid.
const Program *optimise(Arena *arena, const Program *program, OptOptions options, Dump dump);

const PassName *opt_pass(int index); // NULL past the last

#endif
