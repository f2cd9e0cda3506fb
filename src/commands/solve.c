// Finds a job's schedule, or loads and verifies the one that it was given.
#include "commands/job.h"
#include "smt/select.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/tunables.h"
#include "graph/bound.h"
#include "graph/json.h"
#include "graph/schedule.h"
#include "report/summary.h"
#include "smt/solve.h"

#include <inttypes.h>
#include <string.h>

// Whether the source is a valid schedule of the graph.
static bool read_valid(Diag *diag, const Source *source, const Graph *graph, Schedule *schedule) {
    Arena *arena = diag->arena;
    if (!schedule_read_json(arena, diag, source, graph, schedule))
        return false;
    Text broken = {.arena = arena};
    if (schedule_verify(arena, graph, schedule, &broken))
        return true;
    if (schedule->made_for && strcmp(schedule->made_for, graph_hash(arena, graph)) != 0)
        text_add(&broken, "note: its problem_hash is not this loop's: the file, machine or options differ");
    return diag_fail(diag, STATUS_NO, "%s is not a valid schedule:\n%s", source->path, text_string(&broken));
}

// Validity counts most, then having the same ops, and then being the graph that it was made for.
static int fitness(Arena *arena, const Source *source, const Graph *graph) {
    Schedule schedule;
    if (!schedule_read_json(arena, &(Diag){.arena = arena}, source, graph, &schedule))
        return 0;
    bool valid = schedule_verify(arena, graph, &schedule, NULL);
    bool made_for_it = schedule.made_for && !strcmp(schedule.made_for, graph_hash(arena, graph));
    return 1 + 2 * valid + made_for_it;
}

// False if no lowering has the schedule's ops.
static bool take_fittest(Job *job, const Source *source, const Kernels *lowerings) {
    int best = -1;
    VEC_EACH (kernel, lowerings) {
        int score = fitness(job->arena, source, &kernel->graph);
        if (score > best) {
            best = score;
            job->kernel = *kernel;
            job->graph = kernel->graph;
        }
    }
    return best > 0;
}

// A schedule of the graph that --emit=graph wrote names no choices. They are those that the solver makes.
static void take_own_choices(Job *job, const Source *source) {
    const Job before = *job; // a kernel points into its job, so the attempt is made in place
    job->diag = &(Diag){.arena = job->arena};
    job->terse = true;
    bool fits = choose_and_solve(job) && fitness(job->arena, source, &job->graph);
    const Kernel kernel = job->kernel;
    *job = before;
    if (!fits)
        return;
    job->kernel = kernel;
    job->graph = kernel.graph;
}

static bool accept_schedule(Job *job, const Source *source) {
    Schedule *schedule = &job->schedule;
    schedule_normalise(&job->graph, schedule);
    if (job->options.ii && job->options.ii != schedule->ii)
        return diag_fail(job->diag, STATUS_NO, "%s has ii %" PRId64 ", not the %" PRId64 " of --ii",
                         source->path, schedule->ii, job->options.ii);
    if (schedule->stages > MAX_STAGES && job->command != COMMAND_VERIFY)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "%s has %d stages, and the limit is %d", source->path,
                         schedule->stages, MAX_STAGES);
    schedule->bound = graph_bound(job->arena, &job->graph).ii;
    schedule->proof = schedule->ii == schedule->bound ? PROOF_BOUND : PROOF_NONE;
    if (job->graph.offered) { // other options may do better
        const Graph *whole = job->graph.offered;
        const int *open = picks_options(job->arena, &(Picks){0}, &whole->menu->choices);
        schedule->bound = graph_bound(job->arena, graph_select(job->arena, whole, open)).ii;
        schedule->proof = PROOF_NONE;
    }
    return true;
}

// A graph file's schedule must settle all its choices.
static bool select_graph(Job *job, const Source *source) {
    const Graph *whole = arena_copy(job->arena, graph_whole(&job->graph), sizeof *whole);
    if (!whole->menu)
        return true;
    const Choices *choices = &whole->menu->choices;
    if (!picks_check(job->diag, &job->picks, choices, source->path))
        return false;
    VEC_EACH (choice, choices)
        if (!picks_find(&job->picks, choice->name))
            return diag_fail(job->diag, STATUS_NO,
                             "%s is not a valid schedule:\nshape: the choice %s has no option", source->path,
                             choice->name);
    job->graph = *graph_select(job->arena, whole, picks_options(job->arena, &job->picks, choices));
    return true;
}

static bool load_schedule(Job *job) {
    const Source *source = job->given_schedule;
    if (!source)
        source = file_read(job->arena, job->diag, job->options.schedule, MAX_FILE_BYTES);
    job->picks = (Picks){0};
    if (!source || !schedule_read_picks(job->arena, job->diag, source, &job->picks) ||
        !select_graph(job, source))
        return false;
    Kernels lowerings = {0};
    if (job->is_kernel && !choose_lowerings(job, &lowerings))
        return false;
    if (!take_fittest(job, source, &lowerings) && job->is_kernel && !job->picks.count &&
        !can_carry_over(job, source))
        take_own_choices(job, source);

    Diag refusal = {.arena = job->arena};
    if (read_valid(&refusal, source, &job->graph, &job->schedule))
        return accept_schedule(job, source) &&
               (job->command != COMMAND_VERIFY || job_check_certificate(job, source));
    if (refusal.status == STATUS_NO && can_carry_over(job, source)) {
        if (job->command != COMMAND_VERIFY)
            return carry_over(job, source, &lowerings);
        diag_note(&refusal, "note: an earlier release wrote it, so --schedule adapts it\n");
    }
    *job->diag = refusal;
    return false;
}

SolveOptions job_solve_options(const Job *job, int64_t budget) {
    const Options *given = &job->options;
    return (SolveOptions){.max_stages = (int)given->max_stages,
                          .budget = given->budget < 0 ? budget : given->budget,
                          .ii = given->ii,
                          .strategy = (Strategy)given->strategy,
                          .lowered = job->is_kernel,
                          .method = (Method)given->encoding,
                          .z3_alone = given->search,
                          .resolution = (int)given->resolution,
                          .alternatives = (int)given->alternatives,
                          .watch = &given->watch};
}

Outcome job_solve_graph(const Job *job, Diag *diag, const SolveOptions *options, Graph *selected,
                        Schedule *schedule) {
    const Graph *whole = arena_copy(job->arena, graph_whole(&job->graph), sizeof *whole);
    if (whole->menu)
        return solve_choices(job->arena, diag, whole, &job->picks, options, selected, schedule);
    return solve(job->arena, diag, whole, options, schedule);
}

static bool solve_graph(Job *job) {
    SolveOptions options =
        job_solve_options(job, job->options.encoding == METHOD_DIFFERENCE ? GRAPH_BUDGET : 0);
    options.report = &job->solved;
    Outcome outcome = job_solve_graph(job, job->diag, &options, &job->graph, &job->schedule);
    if (outcome == OUTCOME_BUDGET || outcome == OUTCOME_INFEASIBLE)
        return diag_fail(job->diag, STATUS_NO, "%s\n%s",
                         report_no_schedule(job->arena, &job->graph, &options, outcome),
                         job->terse ? "" : report_misfit(job->arena, &options));
    return outcome == OUTCOME_SCHEDULE;
}

static bool check_options(const Job *job) {
    const Options *options = &job->options;
    if (options->alternatives && options->encoding != METHOD_DIFFERENCE)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--alternatives needs the default encoding");
    if (options->chosen.count && options->schedule && !job->given_schedule)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "a schedule has its own choices, so --schedule takes no --choose");
    if (options->search && options->encoding != METHOD_DIFFERENCE)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--search needs the default encoding");
    if (options->fit && (!job->is_kernel || (options->schedule && !job->given_schedule)))
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "--fit solves a kernel file, so it takes no graph and no --schedule");
    if (options->resolution && options->encoding != METHOD_TIME_INDEXED)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--resolution applies only to --encoding=time-indexed");
    if (job->command == COMMAND_COMPILE && options_emit(options) == EMIT_SMT2 &&
        options->strategy != STRATEGY_JOINT)
        return diag_fail(
            job->diag, STATUS_BAD_INPUT,
            "--emit=smt2 states the joint problem; narrow it with --max-stages or --no-transfers");
    return true;
}

static bool find_schedule(Job *job) {
    if (job->options.schedule)
        return load_schedule(job);
    if (!job->is_kernel)
        return solve_graph(job);
    bool fits = job->command == COMMAND_KERNEL || (job->options.fit && job->command != COMMAND_TUNE);
    return choose_and_solve(job) && (!fits || job_fit(job));
}

bool job_solve(Job *job) {
    if (job->chain)
        return steps_solve(job);
    int64_t ii = job->options.ii;
    if (job->command == COMMAND_COMPILE && options_emit(&job->options) == EMIT_SMT2 && !job->options.schedule)
        job->options.ii = 0; // the script is how a user asks whether that interval has a schedule
    if (!check_options(job) || !find_schedule(job))
        return false;
    job_look_deeper(job);
    report_summary(&job->summary, &job->graph, &job->schedule);
    if (job->is_kernel)
        report_padding(&job->summary, &job->kernel, &job->schedule);
    if (job->cost_notes)
        text_add(&job->summary, job->cost_notes);
    if (job->certificate_note)
        text_add(&job->summary, job->certificate_note);
    if (job->fit_note)
        text_add(&job->summary, job->fit_note);
    job->options.ii = ii;
    return true;
}
