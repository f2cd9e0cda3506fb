#include "smt/formula.h"

#include "base/integer.h"
#include "smt/interrupt.h"

#include <string.h>

// A context keeps every term that it has made, so one that has made this many is replaced.
enum { CONTEXT_TERMS = 200000 };

struct Engine {
    Z3_context z3;
    Z3_solver solver;
    Z3_model model;
    int64_t terms, units; // made and spent in this context
};

// start[b] - start[a] >= cycles, in a list for each pair a < b.
typedef struct Atom {
    struct Atom *next;
    int64_t cycles;
    Term term;
} Atom;

static void drop_solver(Engine *engine) {
    if (engine->model)
        Z3_model_dec_ref(engine->z3, engine->model);
    if (engine->solver)
        Z3_solver_dec_ref(engine->z3, engine->solver);
    engine->model = NULL;
    engine->solver = NULL;
}

static void close_engine(void *state) {
    Engine *engine = state;
    drop_solver(engine);
    if (engine->z3)
        Z3_del_context(engine->z3);
    *engine = (Engine){0};
}

Engine *engine_new(Arena *arena) {
    Engine *engine = NEW(arena, Engine, 1);
    arena_defer(arena, close_engine, engine);
    return engine;
}

// Given well-formed terms, Z3 fails only for lack of memory.
static void *made(const Formula *formula, void *object) {
    if (!object)
        arena_exhausted(formula->arena);
    return object;
}

static Z3_ast counted(Formula *formula, Z3_ast term) {
    formula->size++;
    formula->engine->terms++;
    return made(formula, term);
}

static void open_context(Formula *formula) {
    Engine *engine = formula->engine;
    if (engine->terms > CONTEXT_TERMS)
        close_engine(engine);
    if (!engine->z3) {
        engine->z3 = made(formula, Z3_mk_context(NULL));
        Z3_set_error_handler(engine->z3, NULL);
    }
    formula->z3 = engine->z3;
}

static Z3_ast constant(Formula *formula, const char *kind, int number, Z3_sort sort) {
    Z3_symbol name = Z3_mk_string_symbol(formula->z3, arena_printf(formula->arena, "%s%d", kind, number));
    return counted(formula, Z3_mk_const(formula->z3, name, sort));
}

static Z3_ast integer(Formula *formula, int64_t value) {
    return made(formula, Z3_mk_int64(formula->z3, value, Z3_mk_int_sort(formula->z3)));
}

void formula_open(Arena *arena, Engine *engine, const TimeWindow *window, Formula *formula) {
    int count = window->problem->count;
    *formula = (Formula){.arena = arena, .engine = engine, .window = window};
    open_context(formula);
    formula->yes = Z3_mk_true(formula->z3);
    formula->no = Z3_mk_false(formula->z3);
    formula->root = NEW(arena, int, count);
    formula->start = NEW(arena, Z3_ast, count);
    formula->atoms = NEW(arena, Atom *, count * count);
    for (int op = 0; op < count; op++) {
        int root = 0;
        while (window_least(window, root, op) != window_most(window, root, op))
            root++;
        formula->root[op] = root;
        formula->roots += root == op;
        if (root == op)
            formula->start[op] = constant(formula, "start", op, Z3_mk_int_sort(formula->z3));
    }
}

Term formula_flag(Formula *formula, const char *kind) {
    return constant(formula, kind, formula->flags++, Z3_mk_bool_sort(formula->z3));
}

// Between roots. Over the integers, the atom from b to a is the negation of one from a to b.
static Term atom(Formula *formula, int a, int b, int64_t cycles) {
    if (a > b)
        return formula_not(formula, atom(formula, b, a, 1 - cycles));
    Atom **list = &formula->atoms[a * formula->window->problem->count + b];
    for (const Atom *known = *list; known; known = known->next)
        if (known->cycles == cycles)
            return known->term;
    Z3_ast difference =
        made(formula, Z3_mk_sub(formula->z3, 2, (Z3_ast[]){formula->start[b], formula->start[a]}));
    Atom fresh = {*list, cycles,
                  counted(formula, Z3_mk_ge(formula->z3, difference, integer(formula, cycles)))};
    *list = arena_copy(formula->arena, &fresh, sizeof fresh);
    formula->atom_count++;
    return fresh.term;
}

static int64_t after_root(const Formula *formula, int op) {
    return window_least(formula->window, formula->root[op], op);
}

Term formula_at_least(Formula *formula, int a, int b, int64_t cycles) {
    if (cycles <= window_least(formula->window, a, b))
        return formula->yes;
    if (cycles > window_most(formula->window, a, b))
        return formula->no;
    return atom(formula, formula->root[a], formula->root[b],
                cycles + after_root(formula, a) - after_root(formula, b));
}

// All thresholds within one gap mean the same, so they share the atom at its end.
Term formula_ordered(Formula *formula, Moment earlier, Moment later) {
    int64_t cycles = window_lag(formula->window, earlier, later);
    cycles = window_skip_gap(formula->window, earlier.op, later.op, cycles);
    return formula_at_least(formula, earlier.op, later.op, cycles);
}

Term formula_not(Formula *formula, Term term) {
    if (term == formula->yes || term == formula->no)
        return term == formula->yes ? formula->no : formula->yes;
    Z3_app app = Z3_to_app(formula->z3, term);
    if (Z3_get_decl_kind(formula->z3, Z3_get_app_decl(formula->z3, app)) == Z3_OP_NOT)
        return Z3_get_app_arg(formula->z3, app, 0);
    return made(formula, Z3_mk_not(formula->z3, term));
}

static Term join(Formula *formula, const Term *terms, int count, bool all) {
    Term neutral = all ? formula->yes : formula->no, decisive = all ? formula->no : formula->yes;
    Term few[8], *open = count <= COUNT_OF(few) ? few : NEW(formula->arena, Term, count);
    unsigned kept = 0;
    for (int i = 0; i < count; i++) {
        if (terms[i] == decisive)
            return decisive;
        if (terms[i] != neutral && (!kept || open[kept - 1] != terms[i]))
            open[kept++] = terms[i];
    }
    if (kept < 2)
        return kept ? open[0] : neutral;
    return counted(formula, (all ? Z3_mk_and : Z3_mk_or)(formula->z3, kept, open));
}

Term formula_any(Formula *formula, const Term *terms, int count) {
    return join(formula, terms, count, false);
}

Term formula_all(Formula *formula, const Term *terms, int count) {
    return join(formula, terms, count, true);
}

void formula_assert(Formula *formula, Term term) {
    formula->refuted |= term == formula->no;
    if (term != formula->yes)
        VEC_PUSH(formula->arena, &formula->assertions, term);
}

// No two roots are a fixed distance apart, so the bounds that a third root implies can all go at once.
static bool is_implied(const Formula *formula, int a, int b) {
    const TimeWindow *window = formula->window;
    for (int via = 0; via < window->problem->count; via++)
        if (formula->start[via] && via != a && via != b &&
            window_least(window, a, via) + window_least(window, via, b) == window_least(window, a, b))
            return true;
    return false;
}

void formula_assert_window(Formula *formula) {
    int count = formula->window->problem->count;
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++)
            if (a != b && formula->start[a] && formula->start[b] && !is_implied(formula, a, b))
                formula_assert(formula, atom(formula, a, b, window_least(formula->window, a, b)));
}

void sum_add(Formula *formula, Sum *sum, Term term, int64_t weight) {
    weight = min_of(weight, 2 * (int64_t)MAX_NUMBER); // past every limit, and within Z3's coefficients
    if (term == formula->yes)
        sum->constant += weight;
    else if (term != formula->no && weight) {
        VEC_PUSH(formula->arena, &sum->terms, term);
        VEC_PUSH(formula->arena, &sum->weights, weight);
    }
}

static int64_t sum_most(const Sum *sum) {
    int64_t most = sum->constant;
    VEC_EACH (weight, &sum->weights)
        most += *weight;
    return most;
}

static Term at_most(Formula *formula, const Sum *sum, int64_t limit) {
    int count = sum->terms.count;
    formula->size += count;
    int *weights = NEW(formula->arena, int, count);
    for (int i = 0; i < count; i++)
        weights[i] = (int)sum->weights.at[i];
    return counted(formula, Z3_mk_pble(formula->z3, (unsigned)count, sum->terms.at, weights, (int)limit));
}

// A term that alone passes the limit becomes a clause, which is all that a unit of capacity 1 needs.
void formula_limit(Formula *formula, Term guard, const Sum *sum, int64_t limit) {
    Term excused = formula_not(formula, guard);
    int64_t room = limit - sum->constant;
    if (room < 0 || guard == formula->no) {
        formula_assert(formula, excused);
        return;
    }
    Sum rest = {0};
    for (int i = 0; i < sum->terms.count; i++)
        if (sum->weights.at[i] > room)
            formula_assert(formula, ANY(formula, excused, formula_not(formula, sum->terms.at[i])));
        else
            sum_add(formula, &rest, sum->terms.at[i], sum->weights.at[i]);
    if (sum_most(&rest) > room)
        formula_assert(formula, ANY(formula, excused, at_most(formula, &rest, room)));
}

static Z3_symbol symbol(const Formula *formula, const char *name) {
    return Z3_mk_string_symbol(formula->z3, name);
}

static Z3_solver tactic_solver(const Formula *formula) {
    Z3_tactic tactic = made(formula, Z3_mk_tactic(formula->z3, "smt"));
    Z3_tactic_inc_ref(formula->z3, tactic);
    Z3_solver solver = Z3_mk_solver_from_tactic(formula->z3, tactic);
    Z3_tactic_dec_ref(formula->z3, tactic);
    return solver;
}

// Z3's dense difference-logic solver is several times faster on machine integers than on rationals. It runs
// so only in a tactic that is told the logic and finds over nine atoms to each variable. With fewer, that
// tactic turns to simplex, so there the solver on rationals is asked for by its number.
static void open_solver(Formula *formula, int64_t effort) {
    Z3_context z3 = formula->z3;
    bool dense = formula->atom_count > 10 * (formula->roots + formula->flags);
    drop_solver(formula->engine);
    Z3_solver solver;
    if (formula->boolean)
        solver = made(formula, Z3_mk_solver_for_logic(z3, symbol(formula, "QF_FD")));
    else
        solver = made(formula, dense ? tactic_solver(formula) : Z3_mk_simple_solver(z3));
    Z3_solver_inc_ref(z3, formula->engine->solver = solver);
    Z3_params params = made(formula, Z3_mk_params(z3));
    Z3_params_inc_ref(z3, params);
    if (dense)
        Z3_params_set_symbol(z3, params, symbol(formula, "logic"), symbol(formula, "QF_IDL"));
    else if (!formula->boolean)
        Z3_params_set_uint(z3, params, symbol(formula, "arith.solver"), 3);
    if (!formula->boolean)
        Z3_params_set_uint(z3, params, symbol(formula, "relevancy"), 0);
    Z3_params_set_uint(z3, params, symbol(formula, "rlimit"), effort > UINT32_MAX ? 0 : (unsigned)effort);
    Z3_params_set_bool(z3, params, symbol(formula, "ctrl_c"), false); // signals are the caller's
    Z3_solver_set_params(z3, solver, params);
    Z3_params_dec_ref(z3, params);
}

// Z3 counts over the life of a context.
static int64_t units_since_last_check(const Formula *formula) {
    Z3_context z3 = formula->z3;
    Z3_stats stats = made(formula, Z3_solver_get_statistics(z3, formula->engine->solver));
    Z3_stats_inc_ref(z3, stats);
    int64_t before = formula->engine->units;
    for (unsigned i = 0; i < Z3_stats_size(z3, stats); i++)
        if (!strcmp(Z3_stats_get_key(z3, stats, i), "rlimit count"))
            formula->engine->units = Z3_stats_is_uint(z3, stats, i)
                                         ? Z3_stats_get_uint_value(z3, stats, i)
                                         : (int64_t)Z3_stats_get_double_value(z3, stats, i);
    Z3_stats_dec_ref(z3, stats);
    return (uint32_t)(formula->engine->units - before);
}

Answer formula_check(Formula *formula, int64_t effort, int64_t *spent) {
    if (formula->refuted)
        return ANSWER_NO;
    Engine *engine = formula->engine;
    open_solver(formula, effort);
    VEC_EACH (assertion, &formula->assertions)
        Z3_solver_assert(formula->z3, engine->solver, *assertion);
    Z3_lbool answer = check_watched(formula->z3, engine->solver, formula->watch);
    if (Z3_get_error_code(formula->z3) == Z3_MEMOUT_FAIL)
        arena_exhausted(formula->arena);
    *spent += units_since_last_check(formula);
    if (answer != Z3_L_TRUE)
        return answer == Z3_L_FALSE ? ANSWER_NO : ANSWER_UNKNOWN;
    engine->model = made(formula, Z3_solver_get_model(formula->z3, engine->solver));
    Z3_model_inc_ref(formula->z3, engine->model);
    return ANSWER_YES;
}

static Z3_ast value_of(const Formula *formula, Z3_ast term) {
    Z3_ast value = NULL;
    Z3_model_eval(formula->z3, formula->engine->model, term, true, &value);
    return made(formula, value);
}

bool formula_holds(const Formula *formula, Term term) {
    return value_of(formula, term) == formula->yes;
}

int64_t formula_start(const Formula *formula, int op) {
    int64_t start = 0;
    Z3_get_numeral_int64(formula->z3, value_of(formula, formula->start[formula->root[op]]), &start);
    return start + after_root(formula, op);
}
