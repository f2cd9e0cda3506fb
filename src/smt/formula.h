// Formulas of difference logic over the ops' starts, and Z3 behind them. What a window already decides is
// folded away, so most of a rule's cases never reach Z3.
#ifndef TWILL_SMT_FORMULA_H
#define TWILL_SMT_FORMULA_H

#include "base/watch.h"
#include "smt/window.h"

#include <z3.h>

typedef Z3_ast Term; // a Boolean
typedef VEC(Term) Terms;

// constant + the weights of the terms that hold
typedef struct Sum {
    int64_t constant;
    Terms terms;
    VEC(int64_t) weights;
} Sum;

// A Z3 context, made when first needed and released with the arena.
typedef struct Engine Engine;
Engine *engine_new(Arena *arena);

typedef struct Formula {
    Arena *arena;
    Engine *engine;
    Z3_context z3;
    const TimeWindow *window;
    bool boolean;       // no start occurs in it, so Z3's SAT solver takes it
    const Watch *watch; // cancels a check; or NULL
    Term yes, no;
    int *root;           // of each op: the first op at a fixed distance from it, whose variable it shares
    Z3_ast *start;       // of each op that is its own root
    struct Atom **atoms; // of each pair of roots
    Terms assertions;
    int roots, flags, atom_count;
    int64_t size; // terms made
    bool refuted; // `no` was asserted
} Formula;

typedef enum Answer { ANSWER_YES, ANSWER_NO, ANSWER_UNKNOWN } Answer;

void formula_open(Arena *arena, Engine *engine, const TimeWindow *window, Formula *formula);

Term formula_flag(Formula *formula, const char *kind);                 // a fresh Boolean
Term formula_at_least(Formula *formula, int a, int b, int64_t cycles); // start[b] - start[a] >= cycles
Term formula_ordered(Formula *formula, Moment earlier, Moment later);  // earlier <= later
Term formula_not(Formula *formula, Term term);
Term formula_any(Formula *formula, const Term *terms, int count);
Term formula_all(Formula *formula, const Term *terms, int count);
#define TERMS(...) (Term[]){__VA_ARGS__}, (int)(sizeof((Term[]){__VA_ARGS__}) / sizeof(Term))
#define ANY(formula, ...) formula_any(formula, TERMS(__VA_ARGS__))
#define ALL(formula, ...) formula_all(formula, TERMS(__VA_ARGS__))

void formula_assert(Formula *formula, Term term);
void formula_assert_window(Formula *formula);

void sum_add(Formula *formula, Sum *sum, Term term, int64_t weight);             // weight >= 0
void formula_limit(Formula *formula, Term guard, const Sum *sum, int64_t limit); // guard => sum <= limit

// Spends at most about `effort` resource units, and adds them to `spent`. Above UINT32_MAX there is no
// limit. After ANSWER_YES the model can be
// read, until the engine's next check.
Answer formula_check(Formula *formula, int64_t effort, int64_t *spent);
bool formula_holds(const Formula *formula, Term term);
int64_t formula_start(const Formula *formula, int op);

#endif
