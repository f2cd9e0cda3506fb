// What a user could change where a kernel does not fit, or fits only slowly. Each note is found by trying it.
#include "commands/choose.h"

#include "base/tunables.h"
#include "front/read.h"
#include "graph/bound.h"
#include "lower/lower.h"
#include "opt/strips.h"
#include "report/summary.h"

static bool fits_with(const Job *job, const char *define) {
    Strings defines = {0};
    VEC_EACH (given, &job->options.defines)
        VEC_PUSH(job->arena, &defines, *given);
    VEC_PUSH(job->arena, &defines, define);
    Diag diag = {.arena = job->arena};
    Program *program = NEW(job->arena, Program, 1);
    SolveOptions options = {.max_stages = (int)job->options.max_stages,
                            .budget = TRIAL_BUDGET,
                            .interval_only = true,
                            .watch = &job->options.watch};
    if (!program_read(job->arena, &diag, job->root, defines.at, defines.count, program))
        return false;
    const Program *optimised = job_optimise(job, &diag, program, (Dump){0});
    return optimised && choose_best(job, optimised, options).found;
}

// Tries each param at the powers of two below it, the smallest change first.
static const char *fitting_define(const Job *job) {
    enum { HALVINGS = 4, SMALLEST = 16 };
    for (int halvings = 0; halvings < HALVINGS; halvings++) {
        VEC_EACH (param, &job->program.params) {
            if (param->value.i <= SMALLEST << halvings)
                continue;
            int value = 1 << (31 - __builtin_clz((unsigned)param->value.i - 1)) >> halvings;
            const char *define = arena_printf(job->arena, "%s=%d", param->name, value);
            Job trial = *job;
            trial.arena = arena_child(job->arena);
            bool fits = fits_with(&trial, define);
            arena_free(trial.arena);
            if (fits)
                return define;
        }
    }
    return NULL;
}

bool refuse_kernel(Job *job, const Diag *refusal) {
    *job->diag = *refusal;
    if (job->terse || job->command == COMMAND_TUNE)
        return false;
    SolveOptions options = job_solve_options(job, 0);
    options.report = &job->solved;
    diag_note(job->diag, "%s", report_misfit(job->arena, &options));
    if (refusal->status != STATUS_BAD_INPUT)
        return false;
    const char *obstacle = why_rows_stay_whole(job->arena, &job->program);
    if (obstacle)
        diag_note(job->diag,
                  "note: the rows cannot be cut into strips: %s. A `loop` can take a part of the columns in "
                  "each trip\n",
                  obstacle);
    const char *define = fitting_define(job);
    if (define)
        diag_note(job->diag, "note: -D %s would fit\n", define);
    else
        diag_note(job->diag, "note: smaller tiles, or fewer at once, would fit\n");
    return false;
}

const char *outside_note(const Job *job, const Best *best) {
    if (job->terse || job_is_narrowed(job) || !best_is_slow(best) || pipelined_loop(&best->kernel)->once)
        return "";
    const Kernel *blocked = best->blocked ? best->blocked : lower_without_outside_tile(&best->kernel);
    if (!blocked)
        return "";
    int64_t ii = best->schedule.ii;
    SolveOptions options = {.max_stages = (int)job->options.max_stages,
                            .budget = TRIAL_BUDGET,
                            .below = interval_to_beat(ii),
                            .interval_only = true,
                            .watch = &job->options.watch};
    const Graph *graph = &blocked->graph;
    Schedule faster;
    if (graph_bound(job->arena, graph).ii >= options.below ||
        solve(job->arena, &(Diag){.arena = job->arena}, graph, &options, &faster) != OUTCOME_SCHEDULE)
        return "";
    const Value *value = blocked->outside_misfit;
    return arena_printf(job->arena,
                        "note: `%s` on line %d is outside the loop, but takes room that the loop needs for "
                        "ii %lld; that costs %lld cycles a trip\n",
                        value->name, value->place.line, (long long)faster.ii, (long long)(ii - faster.ii));
}
