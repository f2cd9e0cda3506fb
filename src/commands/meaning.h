// Whether other tile sizes leave what a kernel computes as it is. A file may rely on its own, as when a tile
// must lie within one block of scales; validation cannot see that, since the reference changes alike.
#ifndef TWILL_COMMANDS_MEANING_H
#define TWILL_COMMANDS_MEANING_H

#include "runtime/array.h"

typedef struct Meaning {
    const Array *inputs, *outputs; // one for each tensor
    double rounding;               // the part of an output's largest value that another order may move it
} Meaning;

// Runs the reference on seeded data. False, with no error, if that would take long or cannot be done.
bool meaning_take(Arena *arena, const Program *program, Meaning *meaning);

// `other` is the same file at the same sizes. Where it differs, that is STATUS_NO.
bool meaning_is_kept(Diag *diag, const Meaning *meaning, const Program *other);

#endif
