// What the passes of opt/ share. A pass edits the program in place: it adds values at the end, and leaves
// those that nothing reads any more. `compact` then restores the order and drops them.
#ifndef TWILL_OPT_REWRITE_H
#define TWILL_OPT_REWRITE_H

#include "ir/build.h"
#include "opt/opt.h"

typedef struct Rewriter {
    Builder builder; // a rule's new values get the region and the line of the value that it rewrites
    Program *program;
    OptOptions options;
    Ints readers; // of each value: the operands, carries and loop bounds that name it
} Rewriter;

// A copy, since building a value moves the others.
static inline Value value_copy(const Rewriter *r, ValueId value) {
    return *program_value(r->program, value);
}

static inline bool has_one_reader(const Rewriter *r, ValueId value) {
    return value >= r->readers.count || r->readers.at[value] == 1;
}

// Gives what is to stand for the value, or NONE to leave it; or the value itself, having edited it. A
// replacement of another shape or type is not taken.
typedef ValueId Rule(Rewriter *r, ValueId value);

// Applies the rule to each value in turn, again and again until nothing changes. True if anything did.
bool rewrite(Rewriter *r, Rule *rule);

// Gives the program arrays of its own, with only what is needed, in the order that the verifier asks for.
void compact(Rewriter *r);

// Replaces all but operands that names a value by its entry in `map`.
void map_roots(Program *program, const ValueId *map);

bool is_constant(const Rewriter *r, ValueId value, float number);
ValueId rewrite_apply(Rewriter *r, Place place, Function function, ValueId a, ValueId b);
ValueId rewrite_operands(Rewriter *r, Value like, const ValueId *args); // the same operation, of their shape

// opt.c: for what comes before the passes. The copy has no merges, and equal values in it are shared.
Rewriter simplified_copy(Arena *arena, Diag *mistyped, const Program *source);

Rewriter on_a_copy(Rewriter r); // opt.c: the two share their arrays until the copy is compacted

// The passes, a file for each.
void hoist(Rewriter *r);
bool share_common_values(Rewriter *r); // true if it found any
void simplify(Rewriter *r);
void cancel_transposes(Rewriter *r);
void absorb_transposes(Rewriter *r);
void place_addends(Rewriter *r);
void normalise_masks(Rewriter *r);
void normalise_rescales(Rewriter *r); // softmax.c
void move_scales(Rewriter *r);
void collapse_nests(Rewriter *r);
void split_stores(Rewriter *r);
void keep_pairs_together(Rewriter *r);
void fold_rows(Rewriter *r);
void sink_totals(Rewriter *r);
void spread_maxima(Rewriter *r);
bool may_gain_by_swapping(Arena *arena, const Program *program, int mma_rows);
void swap_all_operands(Rewriter *r);
int index_for_common_trips(Arena *arena, const Program *program); // of the grid; NONE if there is none
void run_common_trips(Rewriter *r, int index);
bool has_loads_to_cut(const Program *program);
void cut_wide_loads(Rewriter *r);

// cse.c: whether they are one value, or equal constants. Either may be NONE.
bool same_operand(const Program *program, ValueId a, ValueId b);

// totals.c: whether it reduces a column with that function, as a whole or within each warp.
bool totals_column(const Value *value, Function function);

// transposes.c: whether threads compute it, so that it lies in registers.
bool is_computed(const Program *program, ValueId value);

// sums.c: whether a sum may move into or out of this MMA.
bool may_move_sum(const Rewriter *r, ValueId mma);

#endif
