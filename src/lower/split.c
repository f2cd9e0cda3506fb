// The few sensible ways to cut a program's tiles and to count its groups. Each is lowered and solved.
#include "lower/split.h"

#include "base/integer.h"

Survey survey(const Program *program, int part_rows) {
    Survey found = {.most_parts = 1, .fewest_parts = MAX_COMPUTE_GROUPS};
    VEC_EACH (value, &program->values)
        found.has_mma |= value->opcode == IR_MMA;
    VEC_EACH (value, &program->values) {
        if (found.has_mma ? value->opcode != IR_MMA : !value->access || !is_matrix(value))
            continue;
        int parts = (int)(ceil_div(value->rows, part_rows) * ceil_div(value->cols, MAX_PART_COLS));
        found.has_tall |= value->rows > FRAGMENT_ROWS;
        found.has_short |= value->rows <= FRAGMENT_ROWS;
        if (parts >= found.most_parts)
            found.tallest = value->place;
        found.most_parts = (int)max_of(found.most_parts, parts);
        found.fewest_parts = (int)min_of(found.fewest_parts, parts);
    }
    return found;
}

void offer(const Offers *o, Split split) {
    split.groups = (int)min_of(split.groups, o->most_groups);
    split.clusters = o->clusters;
    split.tall = o->tall;
    split.helper &= split.groups < o->most_groups && split.groups <= 2;
    VEC_EACH (known, o->splits)
        if (known->groups == split.groups && known->col_parts == split.col_parts &&
            known->max_cols == split.max_cols && known->share_invariants == split.share_invariants &&
            known->spares == split.spares && known->direct_stores == split.direct_stores &&
            known->alternates == split.alternates && known->tall == split.tall &&
            known->helper == split.helper && known->sharing == split.sharing)
            return;
    VEC_PUSH(o->arena, o->splits, split);
}

// With and without cutting short tiles by columns. Whole rows need no exchange, so they come first.
static void offer_cuts(const Offers *o, Split split) {
    int groups = (int)min_of(split.groups, o->most_groups);
    split.col_parts = 1;
    if (o->found.most_parts >= groups || groups <= 2)
        offer(o, split);
    if (groups >= 2 * o->found.fewest_parts)
        split.col_parts = groups;
    offer(o, split);
}

// Narrower sub-tiles need fewer registers at a time.
void offer_last_resorts(const Offers *o) {
    for (int max_cols = MAX_PART_COLS; max_cols >= 64; max_cols /= 2)
        for (int groups = 2; groups <= MAX_COMPUTE_GROUPS; groups++)
            for (int shares = 0; shares < 2 && (groups != 3 || o->found.most_parts % 3 == 0); shares++)
                offer_cuts(o, (Split){.groups = groups,
                                      .max_cols = max_cols,
                                      .share_invariants = shares,
                                      .resort = RESORT_LAST,
                                      .sharing = o->sharing});
}

int usual_groups(const Offers *o) {
    int parts = o->found.most_parts;
    if (parts <= 3)
        return parts;
    return parts % 2 ? 3 : 2;
}

void offer_usual_cuts(const Offers *o) {
    offer_cuts(o, (Split){.groups = usual_groups(o), .max_cols = MAX_PART_COLS});
    if (o->found.most_parts == 1)
        offer_cuts(o, (Split){.groups = 2, .max_cols = MAX_PART_COLS});
    else if (o->found.most_parts >= 4)
        offer_cuts(o, (Split){.groups = 4, .max_cols = MAX_PART_COLS});
}

void offer_direct_stores(const Offers *o) {
    offer_cuts(o, (Split){.groups = usual_groups(o),
                          .max_cols = MAX_PART_COLS,
                          .direct_stores = true,
                          .resort = RESORT_IF_SLOW});
}

bool offer_fixed(const Offers *o, void (*offer_variants)(const Offers *, Split)) {
    if (o->subtiles < o->found.most_parts)
        return diag_at(o->diag, o->found.tallest,
                       "--subtiles=%d is too few: a sub-tile is at most %d x %d, so this tile needs %d",
                       o->subtiles, o->tall ? 2 * FRAGMENT_ROWS : FRAGMENT_ROWS, MAX_PART_COLS,
                       o->found.most_parts);
    for (int groups = o->subtiles; groups > 0; groups--) {
        Resort resort = groups < o->subtiles ? RESORT_LAST : RESORT_ALWAYS;
        offer_variants(o, (Split){groups, o->subtiles, MAX_PART_COLS, .resort = resort});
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
                     .clusters = clusters,
                     .found = survey(program, FRAGMENT_ROWS)};
    return target->chip->offer_splits(&offers);
}
