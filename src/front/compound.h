// The functions of the language that are written with simpler operations. Each takes its operands' values.
#ifndef TWILL_FRONT_COMPOUND_H
#define TWILL_FRONT_COMPOUND_H

#include "ir/build.h"

enum { MAX_TOP = 64 };

typedef ValueId Compound(Builder *builder, Place place, const ValueId *operands);

Compound build_rowcumsum, build_colcumsum, build_inv_tril, build_interleave, build_scaled, build_rand,
    build_rowargmax;

// The `k` largest of each row in falling order; or their columns.
ValueId build_top(Builder *builder, Place place, ValueId operand, int k, bool gives_columns);

#endif
