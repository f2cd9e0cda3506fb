// Appends typed values to a program: promotion, broadcasting and constant folding.
//
// A function here that meets an error records it and still gives a value, of its best guess of the shape.
// The shapes of carried names are inferred by typing the loop with guesses that may be wrong.
#ifndef TWILL_IR_BUILD_H
#define TWILL_IR_BUILD_H

#include "ir/program.h"

typedef struct Builder {
    Arena *arena;
    Diag *diag;
    Program *program;
    RegionId region;  // of the values that come next
    const char *line; // their name
    bool tentative;   // carried names still have their inits' types, and this pass will not be the last
} Builder;

// The pointer is valid until the next value is added.
static inline const Value *built(const Builder *builder, ValueId value) {
    return &builder->program->values.at[value];
}

// A scalar with no operands, to be filled in and given to build_value.
Value value_of(Opcode opcode, Type type, Place place);
void value_set_tile(Value *value, int rows, int cols);
bool value_broadcasts_to(const Value *value, int rows, int cols);
const char *value_shape_text(Arena *arena, const Value *value); // "[64, 128]" or "a scalar"

// For a pass that builds one program from another: the name and the arguments of that, and NONE for each of
// its values.
Program *program_without_body(Arena *arena, const Program *old);
ValueId *no_values(Arena *arena, const Program *old);

// Each of these begins a region, and the values that come next lie in it.
void build_start(Builder *builder); // of a program that has no region yet
void build_loop_start(Builder *builder, Loop loop);
void build_loop_end(Builder *builder); // of the innermost loop that is open

Access *own_access(Builder *builder, Value *value); // gives it a copy, to edit
ValueId build_value(Builder *builder, Value value);
ValueId build_constant(Builder *builder, Place place, Type type, Element constant);
ValueId build_float(Builder *builder, Place place, float number);
ValueId build_integer(Builder *builder, Place place, int integer);
// An IR_PREV of the trip before, or an IR_LAST, with the type and the shape of `like`.
ValueId build_carried(Builder *builder, Opcode opcode, CarryId carry, ValueId like);
ValueId build_convert(Builder *builder, Place place, ValueId operand, Type type);
// To any type of a tensor or a tile. An integer type gives an i32 that is saturated to its range.
ValueId build_cast(Builder *builder, Place place, ValueId operand, Type type);
ValueId build_binary(Builder *builder, Place place, Function function, ValueId a, ValueId b);
ValueId build_with_integer(Builder *builder, Place place, Function function, ValueId a, int b);
ValueId build_where(Builder *builder, Place place, ValueId condition, ValueId a, ValueId b);
ValueId build_apply(Builder *builder, Place place, Function function, const ValueId *operands);
// The same, of operands that already have the types that the function takes.
ValueId build_typed_apply(Builder *builder, Place place, Function function, Type type,
                          const ValueId *operands);

// `function` is FN_ADD, FN_MIN or FN_MAX.
ValueId build_reduce(Builder *builder, Place place, Opcode opcode, Function function, ValueId operand);
Element reduction_identity(Function function, Type type);
ValueId build_indices(Builder *builder, Place place, Opcode opcode, int count); // IR_ROWS or IR_COLS
ValueId build_slice(Builder *builder, Place place, ValueId operand, int top, int left, int rows, int cols);
// `rows` and `cols` are tiles of integers that lie within the operand.
ValueId build_pick(Builder *builder, Place place, ValueId operand, ValueId rows, ValueId cols);
ValueId build_transpose(Builder *builder, Place place, ValueId operand);
ValueId build_join(Builder *builder, Place place, Opcode opcode, ValueId first, ValueId second);

void need_tile(Builder *builder, Place place, ValueId operand, const char *what);

// build_mma.c
bool types_multiply(Type a, Type b); // whether the tensor cores take these operands
Type product_type(Type operand);
ValueId build_mma(Builder *builder, Place place, ValueId a, ValueId b, ValueId c); // c may be -1

// Records an error, and gives a stand-in for the value that could not be made.
ValueId build_error(Builder *builder, Place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
