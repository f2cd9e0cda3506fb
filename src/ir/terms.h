// Tiles of which any one element can be computed by itself, as the loader must for the indices of a gather.
#ifndef TWILL_IR_TERMS_H
#define TWILL_IR_TERMS_H

#include "ir/program.h"

// Of each value that is made of indices and of tensors that nothing writes, the terms of one element. It is
// 0 for any other, and past MOST_INDEX_TERMS.
const int *count_terms(Arena *arena, const Program *program);

// The sum over a value's operands; or NONE if one of them has none.
int operand_terms(const Program *program, const Value *value, const int *terms);

#endif
