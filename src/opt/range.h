// Range analysis: the values that a 32-bit integer can have, where arithmetic wraps around.
#ifndef TWILL_OPT_RANGE_H
#define TWILL_OPT_RANGE_H

#include "ir/function.h"

// The multiples of 2^zero_bits from `low` to `high`, which are among them. `low` is an i32. `high` may lie
// past INT32_MAX, and the values there stand for the negative ones that they wrap to. So a sum that may just
// overflow is still known not to be a small negative number.
typedef struct Range {
    int64_t low, high;
    int zero_bits;
} Range;

Range range_between(int64_t low, int64_t high);
Range range_of_constant(int32_t value);
Range range_of_type(Type type); // of an integer type's elements

// The same values or more, with `high` an i32 too.
Range range_signed(Range range);

bool range_is_natural(Range range); // no value is negative
bool range_meets(Range range, int32_t low, int32_t high);

// Of a function of integers. Only FN_WHERE reads the third operand.
Range range_apply(Function function, const Range *operands);

// Whether the exact result of a sum, difference, product or negation may be no i32.
bool range_may_wrap(Function function, const Range *operands);

#endif
