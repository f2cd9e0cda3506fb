// Which tensors that are both loaded and stored the compiler can keep in order.
#ifndef TWILL_IR_UPDATES_H
#define TWILL_IR_UPDATES_H

#include "ir/program.h"

// Fails, naming the two lines, for a load and a store that may touch one element in any other way than:
// the load comes first, and the store lies where it could read that load, or depends on it.
bool check_updates(Arena *arena, Diag *diag, const Program *program);

#endif
