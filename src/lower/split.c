// The sensible ways to cut a program's tiles and to count its groups. The chip puts them in order, and
// commands/choose.c lowers and solves each.
#include "lower/split.h"

#include "base/integer.h"

Survey survey(const Program *program, int subtile_rows) {
    Survey found = {
        .most_subtiles = 1, .fewest_subtiles = MAX_COMPUTE_GROUPS, .has_mma = program_has_mma(program)};
    VEC_EACH (value, &program->values) {
        if (found.has_mma ? value->opcode != IR_MMA : !value->access || !is_matrix(value))
            continue;
        int subtiles = (int)(ceil_div(value->rows, subtile_rows) * ceil_div(value->cols, MAX_SUBTILE_COLS));
        found.has_tall |= value->rows > FRAGMENT_ROWS;
        found.has_short |= value->rows <= FRAGMENT_ROWS;
        if (subtiles >= found.most_subtiles)
            found.tallest = value->place;
        found.most_subtiles = (int)max_of(found.most_subtiles, subtiles);
        found.fewest_subtiles = (int)min_of(found.fewest_subtiles, subtiles);
    }
    return found;
}

static bool same_cut(const Split *a, const Split *b) {
    return a->groups == b->groups && a->strips == b->strips && a->max_cols == b->max_cols &&
           a->share_invariants == b->share_invariants && a->separate_results == b->separate_results &&
           a->direct_stores == b->direct_stores && a->uses_teams == b->uses_teams && a->tall == b->tall &&
           a->helper == b->helper && a->aliasing == b->aliasing && a->short_operands == b->short_operands;
}

void offer(const Offers *o, Split split) {
    split.groups = (int)min_of(split.groups, o->most_groups);
    split.clusters = o->clusters;
    split.tall = o->tall;
    split.helper &= split.groups < o->most_groups && split.groups <= 2;
    VEC_EACH (known, o->splits)
        if (same_cut(known, &split))
            return;
    VEC_PUSH(o->arena, o->splits, split);
}

// With and without cutting short tiles by columns. Whole rows need no exchange, so they come first.
static void offer_cuts(const Offers *o, Split split) {
    int groups = (int)min_of(split.groups, o->most_groups);
    split.strips = 1;
    if (o->found.most_subtiles >= groups || groups <= 2)
        offer(o, split);
    if (groups >= 2 * o->found.fewest_subtiles)
        split.strips = groups;
    offer(o, split);
}

// Narrower sub-tiles need fewer registers at a time.
void offer_last_resorts(const Offers *o) {
    for (int max_cols = MAX_SUBTILE_COLS; max_cols >= 64; max_cols /= 2)
        for (int groups = 2; groups <= MAX_COMPUTE_GROUPS; groups++)
            for (int shares = 0; shares < 2 && (groups != 3 || o->found.most_subtiles % 3 == 0); shares++)
                offer_cuts(o, (Split){.groups = groups,
                                      .max_cols = max_cols,
                                      .share_invariants = shares,
                                      .priority = TRY_LAST,
                                      .aliasing = o->aliasing});
}

int usual_groups(const Offers *o) {
    int subtiles = o->found.most_subtiles;
    if (subtiles <= 3)
        return subtiles;
    return subtiles % 2 ? 3 : 2;
}

void offer_usual_cuts(const Offers *o) {
    offer_cuts(o, (Split){.groups = usual_groups(o), .max_cols = MAX_SUBTILE_COLS});
    if (o->found.most_subtiles == 1)
        offer_cuts(o, (Split){.groups = 2, .max_cols = MAX_SUBTILE_COLS});
    else if (o->found.most_subtiles >= 4)
        offer_cuts(o, (Split){.groups = 4, .max_cols = MAX_SUBTILE_COLS});
}

void offer_direct_stores(const Offers *o) {
    offer_cuts(o, (Split){.groups = usual_groups(o),
                          .max_cols = MAX_SUBTILE_COLS,
                          .direct_stores = true,
                          .priority = TRY_IF_SLOW});
}

bool offer_fixed(const Offers *o, void (*offer_variants)(const Offers *, Split)) {
    if (o->subtiles < o->found.most_subtiles)
        return diag_at(o->diag, o->found.tallest,
                       "--subtiles=%d is too few: a sub-tile is at most %d x %d, so this tile needs %d",
                       o->subtiles, o->tall ? 2 * FRAGMENT_ROWS : FRAGMENT_ROWS, MAX_SUBTILE_COLS,
                       o->found.most_subtiles);
    for (int groups = o->subtiles; groups > 0; groups--) {
        Priority priority = groups < o->subtiles ? TRY_LAST : TRY_ALWAYS;
        offer_variants(o, (Split){groups, o->subtiles, MAX_SUBTILE_COLS, .priority = priority});
    }
    return true;
}

bool lower_splits(Arena *arena, Diag *diag, const Program *program, const Target *target, int subtiles,
                  bool clusters, Splits *splits) {
    Offers offers = {.arena = arena,
                     .diag = diag,
                     .program = program,
                     .splits = splits,
                     .subtiles = subtiles,
                     .most_groups = (int)min_of(target->machine.groups, MAX_COMPUTE_GROUPS),
                     .clusters = clusters && target->blocks == 1,
                     .found = survey(program, FRAGMENT_ROWS)};
    return target->chip->offer_splits(&offers);
}
