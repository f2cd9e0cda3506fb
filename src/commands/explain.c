// `explain`: what sets a loop's interval, what would help, and where the machine's room goes.
#include "commands/job.h"

#include "base/plural.h"
#include "base/tunables.h"
#include "graph/bound.h"
#include "graph/json.h"
#include "report/cause.h"
#include "report/footprint.h"
#include "report/summary.h"
#include "report/usage.h"
#include "smt/relief.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static SolveOptions options_with(const Job *job, int64_t budget) {
    SolveOptions options = job_solve_options(job, budget);
    options.method = METHOD_DIFFERENCE;
    options.alternatives = 0;
    options.interval_only = true;
    return options;
}

// The core of the problem that the report's search refuted.
static const Core *write_core(Job *job, const SolveReport *report, int64_t ii, int64_t best) {
    SolveOptions options = options_with(job, CORE_BUDGET);
    options.ii = ii;
    options.max_stages = report->max_stages;
    Core *core = NEW(job->arena, Core, 1);
    *core = find_core(job->arena, report->graph, &options);
    const char *cause = report_cause(job->arena, core);
    if (best == ii + 1)
        text_printf(&job->output, "\nWhat sets ii %" PRId64 ": %s\n", best, cause);
    else if (ii)
        text_printf(&job->output, "\nWhat rules out ii %" PRId64 ": %s\n", ii, cause);
    else
        text_printf(&job->output, "\nWhat does not fit: %s\n", cause);
    text_printf(&job->output, "This much of the loop has no schedule %s%s:\n",
                ii ? arena_printf(job->arena, "with ii %" PRId64, ii) : "at any ii",
                core->minimal ? ", and with any of it left out it has one" : "");
    report_core(&job->output, core);
    return core;
}

// Where the interval was given, or the budget ran out, the one below may not be refuted. The bound always is.
static const Core *explain_interval(Job *job) {
    const Schedule *schedule = &job->schedule;
    SolveReport report = job->solved;
    if (!report.settled && schedule->ii > 1) {
        SolveOptions options = options_with(job, WHAT_IF_BUDGET);
        Schedule better;
        options.ii = 0;
        options.below = schedule->ii;
        options.report = &report;
        Outcome outcome = solve(job->arena, job->diag, &job->graph, &options, &better);
        if (outcome == OUTCOME_SCHEDULE)
            text_printf(&job->output,
                        "\nNothing sets ii %" PRId64 ": there is a schedule with ii %" PRId64 ".\n",
                        schedule->ii, better.ii);
        if (outcome == OUTCOME_SCHEDULE && report.settled)
            return better.ii > 1 ? write_core(job, &report, better.ii - 1, better.ii) : NULL;
        if (outcome != OUTCOME_INFEASIBLE) {
            int64_t refuted = graph_bound(job->arena, &job->graph).ii - 1;
            text_add(&job->output,
                     "\nThe least ii is not proved; a larger --budget may prove it or lower it.\n");
            report = (SolveReport){.graph = &job->graph, .max_stages = options.max_stages};
            return refuted ? write_core(job, &report, refuted, 0) : NULL;
        }
    }
    if (schedule->ii > 1)
        return write_core(job, &report, schedule->ii - 1, schedule->ii);
    text_add(&job->output, "\nWhat sets ii 1: a trip takes at least one cycle\n");
    return NULL;
}

static void write_relief(Text *out, const Relief *relief, int64_t now) {
    if (relief->ii)
        text_printf(out, "  %s gives %" PRId64 "%s", relief->change, relief->ii,
                    relief->settled ? "" : " or less");
    else if (relief->settled)
        text_printf(out, "  %s %s", relief->change, now ? "gains nothing" : "is not enough");
    else
        text_printf(out, "  %s gave no gain within the budget", relief->change);
    if (relief->ii && now && relief->ii != now)
        text_printf(out, ", %.1f%% %s", 100 * fabs((double)(now - relief->ii)) / (double)now,
                    relief->ii < now ? "less" : "more");
    if (relief->ii && relief->option)
        text_printf(out, " (%s)", relief->option);
    text_add(out, "\n");
}

// Another count of groups means other sub-tiles and other registers each, so a kernel is lowered again.
static void write_other_split(Job *job, int subtiles) {
    Arena *arena = arena_child(job->arena);
    Job *other = job_fork(job, arena);
    other->options.subtiles = subtiles;
    other->options.groups = other->options.ii = other->options.alternatives = 0;
    other->options.schedule = NULL;
    other->options.encoding = METHOD_DIFFERENCE;
    other->terse = true;
    if (job_load(other) && job_solve(other) &&
        strcmp(graph_hash(arena, &other->graph), graph_hash(arena, &job->graph)) != 0) {
        int groups = machine_wide_groups(&other->graph.machine);
        const char *change =
            arena_printf(arena, "cutting tiles into %d, on %d group%s,", subtiles, groups, plural(groups));
        write_relief(&job->output,
                     &(Relief){change, arena_printf(arena, "--subtiles=%d", subtiles), other->schedule.ii,
                               other->solved.settled},
                     job->schedule.ii);
    }
    arena_free(arena);
}

static void write_what_ifs(Job *job, const Core *core, int64_t now) {
    SolveOptions options = options_with(job, WHAT_IF_BUDGET);
    options.below = now;
    options.ii = now ? 0 : options.ii;
    int groups = machine_wide_groups(&job->graph.machine);
    const char *more_groups = "--set machine.groups=";
    if (job->options.groups)
        more_groups = groups < job->machine.groups ? "--groups=" : "without --groups, --set machine.groups=";
    Reliefs reliefs =
        find_reliefs(job->arena, &job->graph, &options, core, job->is_kernel ? NULL : more_groups);
    text_add(&job->output, "\nWhat if\n");
    for (int subtiles = 1; subtiles <= MAX_COMPUTE_GROUPS && job->is_kernel; subtiles++)
        write_other_split(job, subtiles);
    VEC_EACH (relief, &reliefs) {
        relief->option = job->is_kernel ? NULL : relief->option; // it would change the split too
        write_relief(&job->output, relief, now);
    }
}

// Sizes that have no work tile, or too many, leave this section out.
static void write_whole_kernel(Job *job) {
    BenchOptions options = {.run = job_run_options(job, &job->options)};
    Speed speed;
    if (!bench_predict(&(Diag){.arena = job->arena}, &job->plan, &options, &speed))
        return;
    text_add(&job->output, "\nThe whole kernel, at these sizes\n");
    report_prediction(&job->output, &speed);
}

static bool finish(Job *job) {
    if (watch_cancelled(&job->options.watch))
        text_add(&job->output, "\nThe search was interrupted, so this report is incomplete.\n");
    return job->diag->status == STATUS_OK && job_write(job);
}

static bool explain_failure(Job *job) {
    Diag refusal = *job->diag;
    *job->diag = (Diag){.arena = refusal.arena};
    SolveOptions options = job_solve_options(job, 0);
    options.report = &job->solved;
    text_printf(&job->output, "%s\n",
                report_no_schedule(job->arena, &job->graph, &options, OUTCOME_INFEASIBLE));
    write_what_ifs(job, write_core(job, &job->solved, job->options.ii, 0), 0);
    if (finish(job))
        *job->diag = refusal;
    return false;
}

bool job_explain(Job *job) {
    if (!job_load(job))
        return false;
    if (job->chain)
        return steps_explain(job);
    job->terse = !job->is_kernel;
    if (!job_solve(job))
        return !job->is_kernel && job->solved.refuted && explain_failure(job);
    text_add(&job->output, text_string(&job->summary));
    job->summary = (Text){.arena = job->arena};
    write_what_ifs(job, explain_interval(job), job->schedule.ii);
    report_usage(&job->output, &job->graph, &job->schedule);
    if (job->is_kernel && job_plan(job)) {
        report_footprint(&job->output, &job->plan);
        write_whole_kernel(job);
    }
    return finish(job);
}
