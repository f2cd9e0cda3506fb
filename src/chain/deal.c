// Runs the planner of chain/dealer.h for the library, and puts its refusals into words.
#include "chain/chain.h"

Walk chain_walk(Arena *arena, const Program *arguments) {
    const Script *script = &arguments->chain->script;
    int32_t *sizes = NEW(arena, int32_t, script->size_count);
    for (int s = 0; s < script->size_count; s++)
        sizes[s] = arguments->sizes.at[s].value.i;
    return walk_start(script, sizes, NEW(arena, TermSpan, script->term_count));
}

Program chain_pass(Arena *arena, const Program *arguments, const Walk *walk, const Program *step) {
    Program pass = *step;
    pass.scalars = arguments->scalars;
    pass.sizes.at = arena_copy(arena, step->sizes.at, sizeof(Argument) * (size_t)step->sizes.count);
    for (int s = 0; s < pass.sizes.count; s++)
        pass.sizes.at[s].value.i = (int32_t)walk->spans[s].low;
    if (step->written) {
        Program written = chain_pass(arena, arguments, walk, step->written);
        pass.written = arena_copy(arena, &written, sizeof written);
    }
    return pass;
}

bool chain_measure(Diag *diag, const Program *arguments, int queues, Measure *measure) {
    const Chain *chain = arguments->chain;
    Walk walk = chain_walk(diag->arena, arguments);
    *measure = measure_script(&walk, queues);
    if (measure->fault == IS_PLANNABLE)
        return true;
    if (measure->fault == IS_TOO_LARGE)
        return diag_fail(diag, STATUS_BAD_INPUT,
                         "at these sizes %s is too large: a program runs at most %d steps, in %d records, "
                         "and a scratch tensor has at most 10^12 elements",
                         arguments->name, MOST_PASSES, MOST_RECORDS);
    const Complaint *complaint = &chain->complaints.at[measure->fault];
    if (!complaint->between)
        return diag_at(diag, complaint->place, "%s", complaint->before);
    return diag_at(diag, complaint->place, "%s %lld, %s %lld", complaint->before,
                   walk.spans[complaint->terms[0]].low, complaint->between,
                   walk.spans[complaint->terms[1]].low);
}

bool chain_deal(Diag *diag, const Program *arguments, int count, Queues *queues) {
    Measure measure;
    if (!chain_measure(diag, arguments, count, &measure))
        return false;
    uint32_t *workspace = NEW(diag->arena, uint32_t, measure.workspace_bytes / sizeof(uint32_t));
    uint32_t *plan = workspace + measure.scratch_bytes / sizeof(uint32_t);
    Arena *scratch = arena_child(diag->arena);
    Walk walk = chain_walk(scratch, arguments);
    deal_records(&walk, count, &measure, arena_alloc(scratch, measure.memory_bytes, 1), plan);
    arena_free(scratch);
    const uint32_t *head = plan + RECORDS_HEAD + arguments->sizes.count;
    *queues =
        (Queues){measure, count, workspace, head + AT_QUEUES, (const Record *)(plan + measure.first_record)};
    return check_queues(diag, queues);
}
