// A lane of tensor memory holds a row, and a thread can load its own lane alone. It then reduces that row
// with no shuffle, and has one value of each row's statistics in place of four. But it needs every column's
// value of a vector that runs along the rows, and reduces down the columns with more shuffles.
//
// Needs: layouts.
// Leaves: Kernel.row_threads.
#include "target/blackwell/blackwell.h"

// Whether a value has an element for each column of its frame, and none for each row.
static bool runs_along_rows(const Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    bool transposed = (value_has(value, REDUCES) ? l->info[v].source : l->info[v].layout).transposed;
    return value->tile && l->info[v].loaded && frame_rows(value, transposed) == 1 &&
           frame_cols(value, transposed) > 1;
}

static bool suits_whole_rows(const Lowering *l) {
    bool reduces = false;
    for (ValueId v = 0; v < l->program->values.count; v++) {
        if (!l->info[v].live || value_at(l, v)->region != kernel_body(l->kernel))
            continue;
        if (runs_along_rows(l, v))
            return false;
        reduces |= value_has(value_at(l, v), REDUCES);
    }
    return reduces;
}

// Folded rows are laid out for four threads. And the runs of a split loop exchange whole tiles through global
// memory, where neighbouring threads should have neighbouring columns.
static bool may_hold_whole_rows(const Lowering *l) {
    VEC_EACH (value, &l->program->values)
        if (is_folded(value))
            return false;
    return l->split->tall && l->split->helper && !l->program->runs;
}

void blackwell_choose_lanes(Lowering *l) {
    static const char *const WHOLE_FIRST[] = {"1", "4", NULL};
    static const char *const SHARED_FIRST[] = {"4", "1", NULL};
    if (!may_hold_whole_rows(l))
        return;
    bool is_usual = suits_whole_rows(l);
    int option = decide(l, "row.threads", is_usual ? WHOLE_FIRST : SHARED_FIRST);
    if (option == (is_usual ? 0 : 1))
        l->kernel->row_threads = 1;
}
