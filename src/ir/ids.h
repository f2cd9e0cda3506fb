// The IR's objects lie in arrays and refer to each other by index. Each kind of index has a type of its own.
#ifndef TWILL_IR_IDS_H
#define TWILL_IR_IDS_H

#include "base/arena.h"

// An id is an enum, so it indexes and counts as an int does and can be NONE. But to assign or compare it to
// an id of another kind is an error: the build has -Werror=enum-conversion and -Werror=enum-compare.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declared name takes none
#define DEFINE_ID(Name) typedef enum Name { Name##_NONE = NONE } Name

DEFINE_ID(ValueId);
DEFINE_ID(RegionId);
DEFINE_ID(LoopId);
DEFINE_ID(CarryId);
DEFINE_ID(TensorId);

#endif
