// What can be told of two accesses to one tensor, and of how an index moves with a loop.
#ifndef TWILL_IR_ALIAS_H
#define TWILL_IR_ALIAS_H

#include "ir/program.h"

// Whether they touch no common element, in any trips of one work tile.
bool accesses_are_apart(const Program *program, const Value *a, const Value *b);

// Whether they touch the same elements in each trip.
bool accesses_coincide(const Program *program, const Value *a, const Value *b);

// Whether it lies elsewhere in each trip of the loop, whatever the loops inside that do.
bool access_steps_with(const Program *program, const Value *access, LoopId loop);

// Whether, at any sizes, this store alone writes every element of its tensor. False if that is not plain to
// see.
bool store_covers_tensor(const Program *program, const Value *store);

// Of each value, whether it depends on one of the `sources`, in this trip or an earlier one. It edits and
// gives that array.
bool *find_dependents(const Program *program, bool *sources);

// Of each value, whether it depends on an earlier trip of the loop.
const bool *find_recurring(Arena *arena, const Program *program, LoopId loop);

#endif
