// A share of the loop's exponentials may be computed by a polynomial on the other units, which relieves the
// special function unit.
//
// Needs: nodes.
// Leaves: Kernel.polynomial.
#include "target/blackwell/blackwell.h"

void blackwell_choose_polynomial(Lowering *l) {
    static const char *const SHARES[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", NULL};
    VEC_EACH (node, &l->kernel->nodes)
        if (may_be_polynomial(l->kernel, node))
            l->kernel->polynomial = decide(l, "exp.polynomials", SHARES);
}
