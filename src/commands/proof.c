// What stands behind a claim that a schedule is optimal, and where that claim ends.
#include "base/json.h"
#include "base/tunables.h"
#include "commands/job.h"
#include "graph/certificate.h"
#include "graph/json.h"
#include "graph/smt2.h"
#include "smt/core.h"
#include "smt/problem.h"
#include "smt/version.h"

#include <inttypes.h>
#include <string.h>

// A proof by search holds only within the stage limit, so the search is made again with the most stages.
void job_look_deeper(Job *job) {
    Schedule *schedule = &job->schedule;
    if (schedule->proof != PROOF_SOLVER || schedule->max_stages == MAX_STAGES || job->terse)
        return;
    if (job->is_kernel && pipelined_loop(&job->kernel)->once) // it takes no more
        return;
    SolveOptions options = {.max_stages = MAX_STAGES,
                            .budget = job->is_kernel ? TRIAL_BUDGET : DEEPER_BUDGET,
                            .below = schedule->ii,
                            .z3_alone = job->options.search,
                            .watch = &job->options.watch};
    Graph selected;
    Schedule deeper;
    if (job_solve_graph(job, &(Diag){.arena = job->arena}, &options, &selected, &deeper) != OUTCOME_SCHEDULE)
        return;
    schedule->deeper_ii = deeper.ii;
    schedule->deeper_stages = deeper.stages;
}

// Idle cycles turn a schedule with a smaller interval into one with `ii` - 1, unless some uses begin late.
static void write_core_script(Job *job) {
    const Schedule *schedule = &job->schedule;
    const Graph *graph = &job->graph;
    int64_t ii = schedule->ii - 1;
    SolveOptions options = {
        .max_stages = schedule->max_stages, .budget = CORE_BUDGET, .ii = ii, .watch = &job->options.watch};
    Core core = find_core(job->arena, graph, &options);
    text_printf(&job->output, "; The core of the loop: %d of its %d ops. The answer must be unsat.\n",
                core.graph->ops.count, graph->ops.count);
    if (!problem_new(job->arena, graph).monotone)
        text_printf(&job->output, "; Some uses begin late, so this speaks of ii %" PRId64 " alone.\n", ii);
    graph_write_smt2(&job->output, core.graph, ii, schedule->max_stages);
}

bool job_write_certificate(Job *job) {
    if (job->schedule.proof == PROOF_NONE)
        return diag_fail(job->diag, STATUS_NO,
                         "this schedule is not proved optimal, so it has no certificate");
    if (job->graph.offered && job->schedule.ii > 1) {
        text_add(&job->output, "; The whole loop, with all its choices. The answer must be unsat.\n");
        graph_write_smt2(&job->output, job->graph.offered, job->schedule.ii - 1, job->schedule.max_stages);
        return true;
    }
    if (job->schedule.proof == PROOF_SOLVER && job->schedule.ii > 1) {
        write_core_script(job);
        return true;
    }
    schedule_write_json(&job->output, &job->graph, &job->schedule, solver_version(job->arena));
    return true;
}

static bool judge_certificate(Job *job, const Source *source, const json_t *root) {
    const json_t *certificate = json_object_get(root, "certificate");
    if (!certificate)
        return true;
    Text argument = {.arena = job->arena};
    int64_t shown = certificate_check(job->arena, &job->graph, certificate, &argument);
    double claimed = json_number_value(json_object_get(root, "bound"));
    const char *made_for = job->schedule.made_for;
    if ((double)shown < claimed && made_for && !strcmp(made_for, graph_hash(job->arena, &job->graph)))
        return diag_fail(job->diag, STATUS_NO,
                         "%s is a valid schedule, but its certificate does not show a bound of %.0f: %s",
                         source->path, claimed, text_string(&argument));
    job->certificate_note =
        arena_printf(job->arena, "  its certificate %s that no ii is smaller: %s\n",
                     shown >= job->schedule.ii ? "shows" : "does not show", text_string(&argument));
    return true;
}

// A certificate that was made for another problem, or for a smaller interval, is no fault of the schedule.
bool job_check_certificate(Job *job, const Source *source) {
    Cleanup *cleanup;
    const json_t *root = json_read(job->arena, job->diag, source, "invalid JSON", &cleanup);
    if (!root)
        return false;
    bool holds = judge_certificate(job, source, root);
    cleanup_run(cleanup);
    return holds;
}
