// What the passes on long rows share: strips.c, which makes loops of them, and fold.c, which makes matrices.
#ifndef TWILL_OPT_ROWS_H
#define TWILL_OPT_ROWS_H

#include "base/tunables.h"
#include "ir/build.h"

static inline bool is_long(const Value *value) {
    return value->cols >= LEAST_LONG_ROW;
}

// Whether an access's columns are one dimension of its tensor, so that it can be moved and cut along that.
bool moves_by_columns(const Program *program, const Value *access);

// Each gives the value an access of its own.
void shift_columns(Builder *builder, Value *access, ValueId by);
void end_at_last_column(Builder *builder, Value *access); // so that a wider tile touches no more than it

// The operand of a reduction, with what changes no result in the columns that are not `inside`.
ValueId mask_padding(Builder *builder, const Value *reduction, ValueId operand, ValueId inside);

// align.c
// If a kernel's long rows would be aligned by moving all their strips a few columns left, one of their loads.
const Value *find_misaligned_load(const Program *program);
int most_lead(const Program *program, const Value *load);
// By how many columns, for a load whose indices are the builder's values.
ValueId build_lead(Builder *builder, const Value *load);

#endif
