// The ways to cut tiles whose accumulators lie in tensor memory, the most promising first.
#include "target/blackwell/blackwell.h"

static bool computes_in_loop(const Program *program) {
    RegionId body = pipelined_body(program);
    VEC_EACH (value, &program->values)
        if (value->region == body && value->tile && value_has(value, COMPUTES) &&
            !only_relabels(program, value))
            return true;
    return false;
}

static Priority at_best_if_slow(Priority priority) {
    return priority == TRY_ALWAYS ? TRY_IF_SLOW : priority;
}

// Each cut comes with a choice of which tiles share tensor memory. A helper group can take the work that goes
// from tensor memory back to it, such as rescaling an accumulator.
static void offer_aliasings(const Offers *o, Split split) {
    split.helper = computes_in_loop(o->program);
    for (Aliasing aliasing = ALIASING_NONE; aliasing < ALIASING_ALL; aliasing++) {
        split.aliasing = aliasing;
        offer(o, split);
        split.priority = at_best_if_slow(split.priority);
    }
}

static void offer_with_tensor_memory(const Offers *o, Priority priority) {
    int groups = usual_groups(o);
    offer_aliasings(o, (Split){groups, 1, MAX_SUBTILE_COLS, .priority = priority});
    priority = at_best_if_slow(priority);
    if (o->found.fewest_subtiles == 1) {
        int pieces = (int)max_of(groups, 2);
        offer_aliasings(o, (Split){pieces, pieces, MAX_SUBTILE_COLS, .priority = priority});
    }
    offer_aliasings(o, (Split){groups, 1, MAX_SUBTILE_COLS, .direct_stores = true, .priority = priority});
}

static bool offer_without_mmas(const Offers *o) {
    if (o->subtiles)
        return offer_fixed(o, offer);
    offer_usual_cuts(o);
    offer_direct_stores(o);
    offer_last_resorts(o);
    return true;
}

// Sub-tiles of 128 rows run the tensor cores at their full rate, so they come before those of 64.
bool blackwell_offer_splits(Offers *o) {
    if (!o->found.has_mma)
        return offer_without_mmas(o);
    o->aliasing = ALIASING_ALL;
    Offers best = *o;
    if (o->found.has_tall) {
        best.tall = true;
        best.found = survey(o->program, 2 * FRAGMENT_ROWS);
    }
    if (o->subtiles)
        return offer_fixed(&best, offer_aliasings);
    offer_with_tensor_memory(&best, TRY_ALWAYS);
    if (best.tall)
        offer_with_tensor_memory(o, o->found.has_short ? TRY_IF_SLOW : TRY_LAST);
    offer_last_resorts(&best);
    offer_last_resorts(o);
    offer(o, (Split){usual_groups(o), 1, MAX_SUBTILE_COLS, .priority = TRY_LAST, .helper = true,
                     .short_operands = true, .aliasing = ALIASING_ALL});
    return true;
}
