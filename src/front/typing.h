// One pass over an outline that turns its expressions into typed values.
#ifndef TWILL_FRONT_TYPING_H
#define TWILL_FRONT_TYPING_H

#include "front/outline.h"
#include "ir/build.h"

// Where one of the outline's initials stands.
typedef struct Carried {
    Value guess;  // the shape and type that this pass assumes; the only field that lasts between passes
    bool guessed; // false before the first pass
    ValueId init, value;
    CarryId carry;  // -1 until something reads it
    ValueId last;   // its IR_LAST, or -1
    ValueId merged; // what its line of `merge` gives, or -1
} Carried;

typedef struct Typing {
    Builder builder;
    const Outline *outline;
    ValueId *values; // of each symbol; -1 until it is defined
    Carried *carried;
    ValueId (*unblocked)[2]; // of each blocked tensor: its last two extents as they are written
    LoopId merging;          // the loop whose `merge` is being typed, or NONE
    Ints merge_values;       // of its lines so far
    SymbolKind reach;        // the last kind of symbol that may be used here
    const char *subject;     // what is being typed, where `reach` limits it
} Typing;

ValueId type_expression(Typing *typing, const Expr *expr);
ValueId type_line(Typing *typing, const Expr *expr); // also a store or an add_to
ValueId type_call(Typing *typing, const Expr *call);

ValueId type_integers(Typing *typing, const Expr *expr, const char *what); // an i32 scalar or tile
ValueId type_index(Typing *typing, const Expr *expr, const char *what);    // an i32 scalar value
int type_constant(Typing *typing, const Expr *expr, const char *what, int least,
                  int most); // the integer itself

// The symbol that a name stands for; NULL, with an error, if there is none or it is out of reach.
const Symbol *scope_find(Typing *typing, const Expr *name);
ValueId scope_value(Typing *typing, const Expr *name);
ValueId scope_prev(Typing *typing, const Expr *name, int distance);
// The value of a line as seen from the current region, which may be after its loop.
ValueId scope_line_value(Typing *typing, const Symbol *symbol, Place place);

// typing_merge.c
void type_merge(Typing *typing, LoopId loop);          // once the loop has ended
ValueId merge_value(Typing *typing, const Expr *name); // NONE if the name means what it does elsewhere
ValueId type_side(Typing *typing, const Expr *call, Opcode opcode); // left(x) or right(x)

// typing_scope.c
Carried *find_carried(const Typing *typing, const Symbol *symbol, LoopId loop); // or NULL
Value read_carried(Typing *typing, Carried *carried, Opcode opcode, Place place);

// typing_access.c
void block_tensor(Typing *typing, Tensor *tensor); // gives it the shape in which it lies
ValueId type_load(Typing *typing, const Expr *call);
ValueId type_store(Typing *typing, const Expr *call, Opcode opcode);

#endif
