// The passes that give a program its canonical form, in order. The verifier runs after each.
#include "base/tunables.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "opt/rewrite.h"

#include <string.h>

// These look at a value's operands, and not at who else reads them.
static void apply_local_rules(Rewriter *r) {
    hoist(r);
    cancel_transposes(r);
    simplify(r);
    normalise_masks(r);
}

// Sharing values may let a local rule apply, and that may make more values equal.
static void clean_up(Rewriter *r) {
    apply_local_rules(r);
    for (int round = 0; round < MOST_REWRITE_ROUNDS && share_common_values(r); round++)
        apply_local_rules(r);
}

static void swap_operands(Rewriter *r) {
    absorb_transposes(r);
    clean_up(r);
}

static const struct {
    PassName name;
    void (*run)(Rewriter *);
} PASSES[] = {
    {{"parse", "the kernel file, typed"}, NULL},
    {{"dce", "without the values that no store depends on"}, compact},
    {{"hoist", "with invariant values outside their loops"}, hoist},
    {{"transposes", "without the transposes that cancel"}, cancel_transposes},
    {{"simplify", "without identities such as x * 1"}, simplify},
    {{"masks", "with each mask in a form that trips can skip"}, normalise_masks},
    {{"cse", "with equal values and loads shared"}, clean_up},
    {{"rescales", "with the scale outside the growth of a running maximum"}, normalise_rescales},
    {{"scales", "with the scale of an online softmax in its exponentials"}, move_scales},
    {{"pairs", "with interleaved columns computed where their pairs lie"}, keep_pairs_together},
    {{"swap", "with a transposed product as the product of transposes"}, swap_operands},
    {{"sums", "with accumulators inside their MMAs, and biases outside"}, place_addends},
    {{"nests", "with one loop for a nest that only accumulates"}, collapse_nests},
    {{"stores", "with a store for each part of a concatenation"}, split_stores},
    {{"fold", "with long rows folded into a matrix"}, fold_rows},
    {{"totals", "with a running total reduced across its threads only after the loop"}, sink_totals},
    {{"maxima", "with an online softmax merged across its threads only after the loop"}, spread_maxima},
    {{"clean", "the canonical form, which the lowering takes"}, clean_up},
};

const PassName *opt_pass(int index) {
    return index < COUNT_OF(PASSES) ? &PASSES[index].name : NULL;
}

static void verify(Arena *arena, const Program *program, const char *pass) {
    const char *fault = program_fault(arena, program);
    if (fault)
        invariant_broken(arena, "after the pass %s, %s", pass, fault);
}

Rewriter on_a_copy(Rewriter r) {
    r.program = r.builder.program = arena_copy(r.builder.arena, r.program, sizeof *r.program);
    r.program->swapped = r.program->in_step = r.program->in_pieces = NULL;
    return r;
}

static const Program *finished_form(Rewriter *r, const char *name) {
    clean_up(r);
    verify(r->builder.arena, r->program, name);
    return r->program;
}

static void add_form_in_pieces(const Rewriter *r) {
    if (!has_loads_to_cut(r->program))
        return;
    Rewriter other = on_a_copy(*r);
    cut_wide_loads(&other);
    r->program->in_pieces = finished_form(&other, "pieces");
}

static void add_other_forms(const Rewriter *r) {
    Program *program = r->program;
    add_form_in_pieces(r);
    if (may_gain_by_swapping(r->builder.arena, program, r->options.mma_rows)) {
        Rewriter other = on_a_copy(*r);
        swap_all_operands(&other);
        program->swapped = finished_form(&other, "operands");
        add_form_in_pieces(&other);
    }
    int index = index_for_common_trips(r->builder.arena, program);
    if (index != NONE) {
        Rewriter other = on_a_copy(*r);
        run_common_trips(&other, index);
        program->in_step = finished_form(&other, "trips");
    }
}

static Rewriter start_rewriting(Arena *arena, Diag *mistyped, const Program *source) {
    Program *program = arena_copy(arena, source, sizeof *source);
    memset(&program->merges, 0, sizeof program->merges);
    return (Rewriter){.builder = {.arena = arena, .diag = mistyped, .program = program}, .program = program};
}

Rewriter simplified_copy(Arena *arena, Diag *mistyped, const Program *source) {
    Rewriter r = start_rewriting(arena, mistyped, source);
    compact(&r);
    hoist(&r);
    cancel_transposes(&r);
    simplify(&r);
    share_common_values(&r);
    return r;
}

const Program *optimise(Arena *arena, const Program *source, OptOptions options, Dump dump) {
    Diag mistyped = {.arena = arena};
    Rewriter r = start_rewriting(arena, &mistyped, source);
    r.options = options;
    Program *program = r.program;
    program->source = source;
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        if (PASSES[i].run)
            PASSES[i].run(&r);
        verify(arena, program, PASSES[i].name.name);
        if (dump_wants(dump, PASSES[i].name.name))
            program_print(dump.out, program);
    }
    add_other_forms(&r);
    return program;
}
