// --dump: runs the compiler as far as one pass, and prints what that pass leaves.
#include "commands/job.h"

#include "base/suggest.h"
#include "lower/lower.h"
#include "opt/opt.h"

typedef enum Stage { STAGE_OPT, STAGE_LOWERING, STAGE_PLANNING, STAGE_COUNT } Stage;

static const PassName *(*const PASSES[STAGE_COUNT])(int index) = {opt_pass, lowering_pass, planning_pass};

Dump job_dump(Job *job) {
    return (Dump){job->command == COMMAND_COMPILE ? job->options.dump : NULL, &job->output};
}

static void list_passes(Text *out) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        for (int i = 0; PASSES[stage](i); i++)
            text_printf(out, "%-12s%s\n", PASSES[stage](i)->name, PASSES[stage](i)->summary);
}

static bool find_stage(Job *job, Stage *stage) {
    Suggestion suggestion = {.word = job->options.dump};
    for (*stage = 0; *stage < STAGE_COUNT; ++*stage) {
        for (int i = 0; PASSES[*stage](i); i++) {
            if (dump_wants(job_dump(job), PASSES[*stage](i)->name))
                return true;
            suggestion_offer(&suggestion, PASSES[*stage](i)->name);
        }
    }
    return diag_fail(job->diag, STATUS_BAD_INPUT,
                     "there is no pass '%s'%s\nnote: --dump=list names the passes", job->options.dump,
                     suggestion_text(job->arena, &suggestion));
}

static bool run_stage(Job *job, Stage stage) {
    if (stage != STAGE_PLANNING && !job->is_kernel)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "this is a graph, so its first pass is '%s'",
                         planning_pass(0)->name);
    if (stage == STAGE_OPT)
        return job_optimise(job, job->diag, &job->program, job_dump(job));
    if (!job_solve(job))
        return false;
    if (stage == STAGE_PLANNING)
        return job_plan(job);
    // The solver has chosen among the splits, so the one that won is lowered again.
    Kernel again;
    // The kernel's own program may be another form, which the picks choose again.
    const Program *program = job_optimise(job, job->diag, &job->program, (Dump){0});
    if (!lower_program(job->arena, job->diag, program, &job->target, &job->kernel.split, job_dump(job),
                       &again))
        return false;
    if (dump_wants(job_dump(job), "choices") && again.choices.count)
        text_add(&job->output, job->beats_all_options
                                   ? "proved: no other combination gains 3% for each option that it adds\n"
                                   : "not proved: some combinations have not been ruled out\n");
    return true;
}

bool job_write_dump(Job *job) {
    if (job->options.emit != EMIT_DEFAULT)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--dump and --emit both choose the output; give one");
    if (dump_wants(job_dump(job), "list")) {
        list_passes(&job->output);
        return job_write(job);
    }
    Stage stage;
    return find_stage(job, &stage) && job_load(job) && run_stage(job, stage) && job_write(job);
}
