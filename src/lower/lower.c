// The passes of the lowering, in order.
#include "graph/write.h"
#include "lower/lowering.h"
#include "lower/split.h"

static void lower_extents(Lowering *l) {
    VEC_EACH (index, &l->program->grid)
        VEC_PUSH(l->arena, &l->kernel->grid, scalar_node(l, index->extent));
    VEC_EACH (tensor, &l->program->tensors)
        for (int d = 0; d < MAX_RANK; d++)
            VEC_PUSH(l->arena, &l->kernel->shapes,
                     d < tensor->rank ? scalar_node(l, tensor->shape[d]) : NONE);
}

static void lower_bounds(Lowering *l) {
    for (LoopId index = 0; index < l->program->loops.count; index++) {
        const Loop *loop = &l->program->loops.at[index];
        NodeId from = scalar_node(l, loop->from);
        NodeId to = scalar_node(l, loop->to);
        l->context = (Context){loop->to, loop->before, 0};
        NodeId trips = node_binary(l, FN_SUB, node_binary(l, FN_MAX, to, from), from);
        l->trips[index] = node_copy(l, trips, 0, 0, "trips");
    }
}

static bool pass_layouts(Lowering *l) {
    if (!analyse(l))
        return false;
    assign_layouts(l);
    choose_lazy_maximum(l);
    if (l->kernel->chip->place_values)
        l->kernel->chip->place_values(l);
    return true;
}

// Nodes are made on demand, from the stores backwards.
static bool pass_nodes(Lowering *l) {
    const Chip *chip = l->kernel->chip;
    lower_extents(l);
    lower_bounds(l);
    lower_stores(l);
    do
        fill_phis(l);
    while (chip->lower_pending && chip->lower_pending(l));
    settle_layouts(l);
    keep_fetches_apart(l);
    return true;
}

static bool pass_fuse(Lowering *l) {
    fuse(l);
    return true;
}

static bool pass_storage(Lowering *l) {
    const Chip *chip = l->kernel->chip;
    if (chip->alias_buffers && !chip->alias_buffers(l))
        return false;
    order_overwrites(l);
    return true;
}

static bool pass_reuse(Lowering *l) {
    find_reuse(l);
    return true;
}

static bool pass_shortcuts(Lowering *l) {
    find_mask_tests(l);
    find_rescales(l);
    l->kernel->chip->refine_tasks(l);
    return true;
}

static bool pass_graph(Lowering *l) {
    foresee_groups(l);
    charge_scalars(l, kernel_body(l->kernel));
    estimate_contention(l);
    make_graph(l);
    find_passes(l);
    time_sequential_loops(l);
    tie_tasks(l);
    if (!fit_machine(l))
        return false;
    allow_for_assembler(l);
    return true;
}

static void print_graph(Text *out, const Lowering *l) {
    graph_write(out, l->kernel->cautious ? l->kernel->cautious : &l->kernel->graph);
}

static const struct {
    PassName name;
    bool (*run)(Lowering *);
    void (*print)(Text *, const Lowering *);
} PASSES[] = {
    {{"layouts", "how each value is cut into sub-tiles"}, pass_layouts, print_layouts},
    {{"nodes", "the operations on each sub-tile"}, pass_nodes, print_nodes},
    {{"fuse", "the live nodes, and the result that each is fused into"}, pass_fuse, print_nodes},
    {{"tasks", "the fused nodes, with their variables and buffers"}, make_tasks, print_tasks},
    {{"storage", "the order that lets tasks reuse registers and tensor memory"}, pass_storage, print_tasks},
    {{"reuse", "the order of work tiles, and the loads that a cluster shares"}, pass_reuse, print_tasks},
    {{"shortcuts", "the work that most trips skip, and the chip's own refinements"},
     pass_shortcuts,
     print_tasks},
    {{"choices", "what the search may change, and the option that each has"}, NULL, print_choices},
    {{"graph", "the loop as the solver sees it"}, pass_graph, print_graph},
};

const PassName *lowering_pass(int index) {
    return index < COUNT_OF(PASSES) ? &PASSES[index].name : NULL;
}

bool lower_program(Arena *arena, Diag *diag, const Program *program, const Target *target, const Split *split,
                   Dump dump, Kernel *kernel) {
    *kernel = (Kernel){.arena = arena,
                       .program = program,
                       .chip = target->chip,
                       .target = target,
                       .loop = program->pipelined,
                       .split = *split,
                       .groups = split->groups + split->helper,
                       .subtile_rows = split->tall ? 2 * FRAGMENT_ROWS : FRAGMENT_ROWS,
                       .row_threads = QUAD_THREADS,
                       .teams = split->uses_teams ? 2 : 1,
                       .fastest = NONE,
                       .even_size = NONE,
                       .banded = NONE};

    Lowering l = {.arena = arena,
                  .diag = diag,
                  .program = program,
                  .split = split,
                  .kernel = kernel,
                  .lazy.maximum = NONE};
    if (program->swapped && decide(&l, OPERANDS_CHOICE, OPERAND_ORDERS))
        l.program = kernel->program = program->swapped;
    if (may_run_in_step(l.program, split) && decide(&l, TRIPS_CHOICE, TRIP_COUNTS))
        l.program = kernel->program = program->in_step;
    if (l.program->in_pieces && decide(&l, LOADS_CHOICE, LOAD_WAYS))
        l.program = kernel->program = l.program->in_pieces;
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        if (PASSES[i].run && !PASSES[i].run(&l))
            return false;
        const char *fault = kernel_fault(arena, kernel);
        if (fault)
            invariant_broken(arena, "after the pass %s, %s", PASSES[i].name.name, fault);
        if (dump_wants(dump, PASSES[i].name.name))
            PASSES[i].print(dump.out, &l);
    }
    return true;
}
