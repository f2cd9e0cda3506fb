// What fold.c and fold_picks.c share.
#ifndef TWILL_OPT_FOLDER_H
#define TWILL_OPT_FOLDER_H

#include "opt/rewrite.h"

// For the tiles of one shape, `lines` by `length`.
typedef struct Folder {
    Rewriter *r;
    int lines, length;
    int line_rows, cols; // into which each line is folded
    int count;           // of the values that were there before
    bool *can_fold;      // of each of those
    const bool *results; // of each of those: it is computed for each line from the reductions
    const int *uses;     // of each of those
    const int *terms;    // of each of those
    ValueId *folded;     // of each of those, or NONE
    Ints carries;        // that are folded. Their new forms follow the old carries, in this order
} Folder;

// New values get the line and the region of this one.
static inline Builder *builder_at(const Folder *f, const Value *value) {
    f->r->builder.region = value->region;
    f->r->builder.line = value->name;
    return &f->r->builder;
}

// Long rows as the matrix, and a column as one of the matrix's height.
ValueId fold(Folder *f, ValueId v);

// fold_picks.c. Each gives the value's replacement.
Value pick_from_folded(Folder *f, Value part);  // a pick or a slice of a single row
Value reduce_lines(Folder *f, Value reduction); // a reduction down the columns of several

#endif
