// Rule 3: which group each class of ops runs on.
#include "smt/encode.h"

// The compute classes, busiest first: deciding those first breaks the most symmetry.
static Ints order_classes(const Encoding *encoding) {
    const Problem *problem = encoding->problem;
    Ints order = {0};
    for (int class = 0; class < problem->classes.count; class ++) {
        if (problem->classes.pin[class] == LOADER)
            continue;
        int at = VEC_PUSH(encoding->formula.arena, &order, class);
        for (; at && problem->issue[order.at[at - 1]] < problem->issue[class]; at--)
            order.at[at] = order.at[at - 1];
        order.at[at] = class;
    }
    return order;
}

// Groups that nothing is pinned to are interchangeable, so they are taken in order:
//   on(class, g) => some earlier class is on the unpinned group before g
// This gives that condition for each group, and `no` where the group is ruled out.
static void find_allowed(Encoding *encoding, const Ints *order, int position, Term *allowed) {
    Formula *formula = &encoding->formula;
    const Classes *classes = &encoding->problem->classes;
    int class = order->at[position];
    Term previous_in_use = formula->yes;
    for (int group = 0; group < classes->wide; group++) {
        Terms users = {0};
        bool pinned = false, full = false;
        for (int i = 0; i < order->count; i++) {
            int other = order->at[i];
            bool there = i < position ? class_on(encoding, other, group) == formula->yes
                                      : classes->pin[other] == group;
            pinned |= classes->pin[other] == group;
            full |= there && window_parts_classes(formula->window, class, other);
            if (i < position)
                VEC_PUSH(formula->arena, &users, class_on(encoding, other, group));
        }
        allowed[group] = pinned ? formula->yes : previous_in_use;
        if (full)
            allowed[group] = formula->no;
        if (!pinned)
            previous_in_use = formula_any(formula, users.at, users.count);
    }
}

// Exactly one of on(class, g) holds.
static void place_class(Encoding *encoding, const Ints *order, int position) {
    Formula *formula = &encoding->formula;
    int groups = encoding->problem->graph->machine.groups, class = order->at[position], choices = 0;
    int pin = encoding->problem->classes.pin[class];
    Term allowed[MAX_GROUPS] = {0}, *on = &encoding->on[class * groups];
    if (pin != NONE) {
        on[pin] = formula->yes;
        return;
    }
    groups = encoding->problem->classes.wide;
    find_allowed(encoding, order, position, allowed);
    for (int group = 0; group < groups; group++)
        choices += allowed[group] != formula->no;
    for (int group = 0; group < groups; group++) {
        if (allowed[group] == formula->no)
            continue;
        on[group] = choices == 1 ? formula->yes : formula_flag(formula, "on");
        formula_assert(formula, ANY(formula, formula_not(formula, on[group]), allowed[group]));
        for (int other = 0; other < group; other++)
            formula_assert(formula,
                           ANY(formula, formula_not(formula, on[group]), formula_not(formula, on[other])));
    }
    formula_assert(formula, formula_any(formula, on, groups));
}

// same(a, b) <=> for some g, on(a, g) and on(b, g)
static Term share_a_group(Encoding *encoding, int a, int b) {
    Formula *formula = &encoding->formula;
    int groups = encoding->problem->graph->machine.groups;
    Term both[MAX_GROUPS];
    for (int group = 0; group < groups; group++)
        both[group] = ALL(formula, class_on(encoding, a, group), class_on(encoding, b, group));
    Term same = formula_any(formula, both, groups);
    if (window_parts_classes(formula->window, a, b)) {
        formula_assert(formula, formula_not(formula, same));
        return formula->no;
    }
    if (same == formula->yes || same == formula->no)
        return same;
    // As a flag with these clauses, it also tells where one class is from where the other is.
    Term flag = formula_flag(formula, "same"), differ = formula_not(formula, flag);
    for (int group = 0; group < groups; group++) {
        Term on_a = class_on(encoding, a, group), on_b = class_on(encoding, b, group);
        formula_assert(formula, ANY(formula, formula_not(formula, on_a), formula_not(formula, on_b), flag));
        formula_assert(formula, ANY(formula, formula_not(formula, on_a), on_b, differ));
        formula_assert(formula, ANY(formula, on_a, formula_not(formula, on_b), differ));
    }
    return flag;
}

// Implied by rule 4, but slow to derive from it:  for each g, sum of issue(class) * on(class, g) <= ii
static void limit_issue(Encoding *encoding, const Ints *order) {
    if (encoding->ii > MAX_NUMBER)
        return;
    for (int group = 0; group < encoding->problem->graph->machine.groups; group++) {
        Sum issue = {0};
        VEC_EACH (class, order)
            sum_add(&encoding->formula, &issue, class_on(encoding, *class, group),
                    encoding->problem->issue[*class]);
        formula_limit(&encoding->formula, encoding->formula.yes, &issue, encoding->ii);
    }
}

void encode_placement(Encoding *encoding) {
    Formula *formula = &encoding->formula;
    int count = encoding->problem->classes.count, groups = encoding->problem->graph->machine.groups;
    encoding->on = NEW(formula->arena, Term, count * groups);
    encoding->same = NEW(formula->arena, Term, count * count);
    for (int i = 0; i < count * groups; i++)
        encoding->on[i] = formula->no;
    if (encoding->problem->classes.clash[0] != NONE)
        formula_assert(formula, formula->no);
    Ints order = order_classes(encoding);
    for (int position = 0; position < order.count; position++)
        place_class(encoding, &order, position);
    for (int a = 0; a < count && encoding_goes_on(encoding); a++)
        for (int b = 0; b <= a; b++)
            encoding->same[a * count + b] = encoding->same[b * count + a] =
                a == b ? formula->yes : share_a_group(encoding, a, b);
    limit_issue(encoding, &order);
}

void encode_spread(Encoding *encoding) {
    for (int a = 0; a < encoding->problem->count; a++)
        for (int b = 0; b < a; b++)
            if (mirror_spreads(encoding->problem, a, b))
                formula_assert(&encoding->formula, formula_not(&encoding->formula, ops_same(encoding, a, b)));
}

void encode_crossing_limit(Encoding *encoding, int most) {
    Sum crossings = {0};
    VEC_EACH (edge, &encoding->problem->graph->edges)
        sum_add(&encoding->formula, &crossings, edge_crossing(encoding, edge), 1);
    formula_limit(&encoding->formula, encoding->formula.yes, &crossings, most);
}
