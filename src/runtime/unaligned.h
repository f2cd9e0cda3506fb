// What a dense tensor costs if, at the given sizes, its rows turn out to start at no multiple of 16 bytes.
// The kernel's own costs take such a tensor to be aligned, since its code serves every size.
#ifndef TWILL_RUNTIME_UNALIGNED_H
#define TWILL_RUNTIME_UNALIGNED_H

#include "lower/kernel.h"

typedef struct Unaligned {
    double fetching; // cycles of the loader
    double storing;  // more cycles of each group
} Unaligned;

// Of a trip of the loop with that index, less its inner loops. With NULL, of a work tile outside all loops.
Unaligned unaligned_cycles(const Kernel *kernel, const char *index);

#endif
