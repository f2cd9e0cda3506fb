// The IR's verifier. It runs after the front end and after every pass of opt/.
#ifndef TWILL_IR_VERIFY_H
#define TWILL_IR_VERIFY_H

#include "ir/program.h"

// What is wrong with the program, or NULL if it is well formed.
const char *program_fault(Arena *arena, const Program *program);

#endif
