// A kernel file has several sensible splits, and each has choices. They are lowered and solved, and the least
// `ii` wins.
#include "commands/choose.h"

#include "base/integer.h"
#include "base/names.h"
#include "base/tunables.h"
#include "graph/bound.h"
#include "graph/json.h"
#include "graph/schedule.h"
#include "graph/structure.h"
#include "lower/lower.h"
#include "lower/split.h"
#include "opt/runs.h"
#include "opt/strips.h"
#include "report/summary.h"
#include <limits.h>
#include <string.h>

// What rules out runs that wait for each other, or NULL.
static const char *meeting_obstacle(const Options *options, int runs, Joiner joiner) {
    bool steals = options->tiles == TILES_STEAL || options->policy;
    if (joiner == JOINER_STREAM)
        return steals ? "gives each SM its own share of the trips, so they cannot be stolen" : NULL;
    if (steals)
        return "keeps a work tile's runs together, so they cannot be stolen";
    if (joiner == JOINER_CLUSTER)
        return runs > MAX_CLUSTER_RUNS ? "takes at most 8 runs, and --join=all any number" : NULL;
    if (options->blocks > 1 || options->dependent_launch)
        return "needs a cooperative launch, which takes neither --blocks nor --dependent-launch";
    return NULL;
}

bool job_check_split(const Job *job, Diag *diag, int runs, Joiner joiner) {
    const char *obstacle =
        runs <= 1 || joiner == JOINER_LAST ? NULL : meeting_obstacle(&job->options, runs, joiner);
    return !obstacle || diag_fail(diag, STATUS_BAD_INPUT, "--join=%s %s", JOINER_NAMES[joiner], obstacle);
}

const Program *job_split_into_runs(const Job *job, Diag *diag, const Program *program, int runs,
                                   Joiner joiner) {
    Splitting splitting = {runs, joiner, .has_tensor_memory = job->target.chip->tensor_columns > 0};
    return split_into_runs(job->arena, diag, program, splitting);
}

const Program *job_optimise(const Job *job, Diag *diag, const Program *program, Dump dump) {
    int runs = (int)max_of(job->options.split, 1);
    int shared_bytes = job->target.machine.memories.at[job->target.shared_memory].amount;
    program = cut_into_strips(job->arena, program, (StripOptions){shared_bytes, runs});
    if (runs > 1)
        program = job_split_into_runs(job, diag, program, runs, (Joiner)job->options.joiner);
    OptOptions options = {.mma_rows = FRAGMENT_ROWS,
                          .folded_rows =
                              FRAGMENT_ROWS * (int)min_of(job->target.machine.groups, FOLDED_GROUPS),
                          .keeps_byte_sums = job->target.chip->truncates_byte_sums};
    return program ? optimise(job->arena, program, options, dump) : NULL;
}

bool lower_split(const Job *job, Diag *diag, const Program *program, const Split *split, Kernel *kernel) {
    if (!lower_program(job->arena, diag, program, &job->target, split, (Dump){0}, kernel))
        return false;
    Graph *const graphs[] = {&kernel->graph, kernel->cautious, kernel->half_cautious};
    for (int i = 0; i < COUNT_OF(graphs) && job->options.no_transfers; i++)
        if (graphs[i])
            *graphs[i] = *graph_without_transfers(job->arena, graphs[i], true);
    return true;
}

bool job_is_narrowed(const Job *job) {
    const Options *options = &job->options;
    return options->ii || options->max_stages < DEFAULT_STAGES || options->strategy != STRATEGY_JOINT ||
           options->no_transfers;
}

Outcome solve_graph(const Job *job, Diag *diag, Graph graph, const SolveOptions *options,
                    Schedule *schedule) {
    graph.machine.regs = (int)max_of(graph.machine.regs - job->withheld_registers, 1);
    return solve(job->arena, diag, arena_copy(job->arena, &graph, sizeof graph), options, schedule);
}

// Replaces a safer graph's schedule if this graph has one under so many percent of its interval.
static bool gains_by_risk(const Job *job, const Graph *graph, int percent, SolveOptions options,
                          Schedule *schedule) {
    SolveReport *given = options.report;
    SolveReport report = {0};
    options.report = &report;
    options.below = schedule->ii * percent / 100;
    if (options.ii || options.interval_only || graph_bound(job->arena, graph).ii >= options.below)
        return false;
    Schedule risky;
    if (solve_graph(job, &(Diag){.arena = job->arena}, *graph, &options, &risky) != OUTCOME_SCHEDULE)
        return false;
    report.spent += given->spent;
    *given = report;
    *schedule = risky;
    return true;
}

// The safest graph comes first. But it is better to risk a spill than to refuse a kernel, or to make it much
// slower.
static Outcome solve_kernel(const Job *job, Diag *diag, Kernel *kernel, const SolveOptions *options,
                            Schedule *schedule) {
    const Graph plain = kernel->graph;
    const Graph *const graphs[] = {kernel->cautious, kernel->half_cautious, &plain};
    const int percents[] = {100, HALF_RISK_PERCENT, RISK_PERCENT};
    Outcome outcome = OUTCOME_ERROR;
    for (int i = 0; i < COUNT_OF(graphs); i++) {
        if (!graphs[i])
            continue;
        if (outcome != OUTCOME_SCHEDULE)
            outcome = solve_graph(job, diag, *graphs[i], options, schedule);
        else if (!gains_by_risk(job, graphs[i], percents[i], *options, schedule))
            continue;
        if (outcome == OUTCOME_SCHEDULE)
            kernel->graph = *graphs[i];
        else if (outcome == OUTCOME_ERROR || options->below)
            break;
    }
    return outcome;
}

int64_t interval_to_beat(int64_t ii) {
    return ii - ii / SPLIT_MARGIN;
}

// Why such a split does not apply says nothing of what is wrong with a kernel.
static bool is_special(const Split *split) {
    return split->uses_teams || split->priority == TRY_IF_SLOW ||
           (split->aliasing != ALIASING_NONE && split->aliasing != ALIASING_ALL);
}

bool try_split(const Job *job, const Program *program, const Split *split, SolveOptions options, Best *best) {
    Diag diag = {.arena = job->arena};
    Kernel *kernel = NEW(job->arena, Kernel, 1);
    Schedule schedule;
    SolveReport report = {0};
    options.report = &report;
    bool is_settled = true;
    if (lower_split(job, &diag, program, split, kernel)) {
        if (job->options.chosen.count &&
            !picks_check(&best->unmet, &job->picks, &kernel->choices, "--choose"))
            return true;
        best->has_picks = true;
        if (best->found && !options.below)
            options.below = interval_to_beat(best->schedule.ii);
        if (best->found && graph_bound(job->arena, &kernel->graph).ii >= options.below)
            return true;
        const char *hash = graph_hash(job->arena, &kernel->graph);
        int refuted_below = names_find(&best->refused, hash);
        if (options.below && options.below <= refuted_below)
            return true;
        if (refuted_below >= 0 && best->refusal.status)
            return false;
        Outcome outcome = solve_kernel(job, &diag, kernel, &options, &schedule);
        best->spent += report.spent;
        if (outcome == OUTCOME_SCHEDULE) {
            *best = (Best){.found = true,
                           .has_picks = true,
                           .unmet = best->unmet,
                           .budget = options.budget,
                           .spent = best->spent,
                           .kernel = *kernel,
                           .schedule = schedule,
                           .report = report,
                           .blocked = best->blocked};
            return report.settled;
        }
        is_settled = report.refuted;
        names_set(job->arena, &best->refused, hash, is_settled ? (int)min_of(options.below, INT_MAX) : 0);
        if (!report.refuted || job_is_narrowed(job))
            diag_fail(&diag, STATUS_NO, "%s",
                      report_no_schedule(job->arena, &kernel->graph, &options, outcome));
        else
            lower_explain_misfit(&diag, kernel);
    }
    if (!best->blocked && kernel->outside_misfit)
        best->blocked = kernel;
    if (!best->found && !best->refusal.status && !is_special(split)) {
        best->refusal = diag;
        best->report = report;
    }
    return is_settled;
}

bool best_is_slow(const Best *best) {
    const Graph *graph = &best->kernel.graph;
    int64_t busiest = 0;
    for (int unit = 0; unit < graph->machine.units.count; unit++)
        busiest = max_of(busiest, unit_bound(graph, unit));
    for (int channel = 0; channel < graph->machine.bandwidth.count; channel++)
        busiest =
            max_of(busiest, graph_traffic(graph, channel) / graph->machine.bandwidth.at[channel].amount);
    return busiest * 100 < best->schedule.ii * GOOD_ENOUGH_PERCENT;
}

static bool has_chosen_operands(const Split *split) {
    return picks_find(&split->picks, OPERANDS_CHOICE) != NULL;
}

// That the best keeps a unit busy says nothing of the other order of operands, which has other work.
static bool is_worth_trying(const Split *split, const Best *best) {
    if (split->priority != TRY_IF_SLOW)
        return split->priority == TRY_ALWAYS;
    return best_is_slow(best) || has_chosen_operands(split) != has_chosen_operands(&best->kernel.split);
}

// A lowering that won on a small budget gets the whole.
static void settle(const Job *job, SolveOptions options, Best *best) {
    if (best->budget >= options.budget || best->report.settled)
        return;
    best->budget = options.budget;
    SolveReport report;
    Schedule better;
    options.report = &report;
    if (solve_graph(job, &(Diag){.arena = job->arena}, best->kernel.graph, &options, &better) !=
            OUTCOME_SCHEDULE ||
        better.ii > best->schedule.ii)
        return;
    best->schedule = better;
    best->report = report;
}

static bool is_planned(const Job *job) {
    return job->options.tiles == TILES_PLANNED || job->options.devices;
}

// A step's groups begin and end together, and have equal registers. A helper would take too many of those
// that accumulators need.
static bool suits_step(const Job *job, const Split *split) {
    return !split->uses_teams && (!split->helper || job->target.chip->tensor_columns);
}

static bool offer_form(const Job *job, Diag *diag, const Program *form, Picks picks, Splits *splits) {
    Splits offered = {0};
    if (!lower_splits(job->arena, diag, form, &job->target, (int)job->options.subtiles,
                      job->options.cluster != 1, &offered))
        return false;
    VEC_EACH (split, &offered) {
        split->picks = picks;
        split->is_planned = is_planned(job);
        if (!job->step || suits_step(job, split))
            VEC_PUSH(job->arena, splits, *split);
    }
    return true;
}

static void offer_common_trips(const Job *job, const Program *program, Splits *splits) {
    int count = picks_find(&job->picks, TRIPS_CHOICE) ? 0 : splits->count;
    for (int i = 0; i < count; i++)
        if (may_run_in_step(program, &splits->at[i]) && splits->at[i].priority == TRY_ALWAYS)
            VEC_PUSH(job->arena, splits, with_pick(job, splits->at[i], (Pick){TRIPS_CHOICE, TRIP_COUNTS[1]}));
}

// Swapped operands have other shapes, and so their own splits.
static bool offer_splits(const Job *job, Diag *diag, const Program *program, Splits *splits) {
    const char *order = program->swapped ? picks_find(&job->picks, OPERANDS_CHOICE) : NULL;
    bool is_swapped = order && !strcmp(order, OPERAND_ORDERS[1]);
    if (!offer_form(job, diag, is_swapped ? program->swapped : program, job->picks, splits))
        return false;
    if (!is_swapped)
        offer_common_trips(job, program, splits);
    if (!program->swapped || order || job->options.subtiles || is_planned(job))
        return true;
    Split swapped = with_pick(job, (Split){.picks = job->picks}, (Pick){OPERANDS_CHOICE, OPERAND_ORDERS[1]});
    return offer_form(job, diag, program->swapped, swapped.picks, splits);
}

static Best choose_split(const Job *job, const Program *program, SolveOptions options) {
    Best best = {.refusal.arena = job->arena, .unmet.arena = job->arena};
    Splits splits = {0};
    if (!offer_splits(job, &best.refusal, program, &splits))
        return best;
    Splits tried = {0};
    int first_fit = 0; // of those
    VEC_EACH (split, &splits) {
        if (watch_cancelled(options.watch) && (best.found || best.refusal.status))
            break;
        if (best.found && options.interval_only) // any schedule shows that it fits
            break;
        if (best.found && !is_worth_trying(split, &best))
            continue;
        if (job->is_hasty && split->priority == TRY_LAST)
            continue;
        SolveOptions own = options;
        if (best.found) // a rival of a split that fits gets less
            own.budget = min_of(options.budget, RIVAL_BUDGET);
        if (!best.found)
            first_fit = tried.count;
        try_split(job, program, split, own, &best);
        if (best.found || split->priority != TRY_LAST)
            VEC_PUSH(job->arena, &tried, *split);
    }
    if (options.interval_only || (options.ii && best.found))
        return best;
    make_choices(job, program, &tried, best.found ? first_fit : 0, options, &best);
    if (!best.found)
        return best;
    settle(job, options, &best);
    if (!options.ii && options.method == METHOD_DIFFERENCE && best.kernel.choices.count)
        best.beats_all_options = combine_choices(job, program, options, &best);
    settle(job, options, &best);
    if (!job_is_narrowed(job))
        prefer_less_code(job, program, &tried, options, &best);
    return best;
}

bool plan_quietly(const Job *job, const Kernel *kernel, const Schedule *schedule, Plan *plan) {
    return plan_build(job->arena, &(Diag){.arena = job->arena}, kernel, schedule, &(WorkChoice){0}, (Dump){0},
                      plan);
}

static bool drains_between_work_tiles(const Job *job, const Best *best) {
    Plan plan;
    return plan_quietly(job, &best->kernel, &best->schedule, &plan) && !plan_overlaps(&plan) &&
           !plan_streams_work_tiles(&plan);
}

// With no loop, only a seam between work tiles can overlap two stages, and not every plan has room for one.
Best choose_best(const Job *job, const Program *program, SolveOptions options) {
    if (program_has_loop(program))
        return choose_split(job, program, options);
    options.max_stages = (int)min_of(options.max_stages, job->step || job->options.no_overlap ? 1 : 2);
    Best best = choose_split(job, program, options);
    if (!best.found || best.schedule.stages == 1 || options.interval_only ||
        !drains_between_work_tiles(job, &best))
        return best;
    options.max_stages = 1;
    Best unpipelined = choose_split(job, program, options);
    return unpipelined.found ? unpipelined : best;
}

// The usual search has chosen the lowering, so that both have the same graph. Z3 learns nothing else from it.
static bool solve_by_z3_alone(Job *job, Best *best) {
    SolveOptions options = job_solve_options(job, GRAPH_BUDGET);
    options.max_stages = best->schedule.max_stages;
    options.report = &best->report;
    Outcome outcome = solve_graph(job, job->diag, best->kernel.graph, &options, &best->schedule);
    job->solved = best->report;
    return outcome == OUTCOME_SCHEDULE ||
           diag_fail(job->diag, STATUS_NO, "%s",
                     report_no_schedule(job->arena, &best->kernel.graph, &options, outcome));
}

bool choose_and_solve(Job *job) {
    if (!job_check_split(job, job->diag, (int)job->options.split, (Joiner)job->options.joiner))
        return false;
    const Program *program = job_optimise(job, job->diag, &job->program, (Dump){0});
    if (!program)
        return false;
    SolveOptions options =
        job_solve_options(job, job->options.encoding == METHOD_DIFFERENCE ? KERNEL_BUDGET : 0);
    options.z3_alone = false;
    Best best = choose_best(job, program, options);
    job->solved = best.report;
    if (!best.has_picks && best.unmet.status)
        return diag_copy(job->diag, &best.unmet);
    if (!best.found)
        return refuse_kernel(job, &best.refusal);
    if (job->options.search && !solve_by_z3_alone(job, &best))
        return false;
    job->kernel = best.kernel;
    job->beats_all_options = best.beats_all_options;
    job->graph = best.kernel.graph;
    job->schedule = best.schedule;
    job->cost_notes = arena_printf(job->arena, "%s%s", outside_note(job, &best), long_code_note(job, &best));
    return true;
}

bool choose_lowerings(Job *job, Kernels *kernels) {
    const Program *program = job_optimise(job, job->diag, &job->program, (Dump){0});
    Splits splits = {0};
    if (!program || !offer_splits(job, job->diag, program, &splits))
        return false;
    Diag refusal = {.arena = job->arena};
    VEC_EACH (split, &splits) {
        Kernel kernel;
        if (lower_split(job, &refusal, program, split, &kernel))
            VEC_PUSH(job->arena, kernels, kernel);
    }
    return kernels->count || refuse_kernel(job, &refusal);
}

bool choose_by_bound(Job *job) {
    const Program *program = job_optimise(job, job->diag, &job->program, (Dump){0});
    Splits splits = {0};
    if (!program || !offer_splits(job, job->diag, program, &splits))
        return false;
    int64_t least = INT64_MAX;
    VEC_EACH (split, &splits) {
        Kernel kernel;
        if ((split->priority != TRY_ALWAYS && least < INT64_MAX) ||
            !lower_split(job, &(Diag){.arena = job->arena}, program, split, &kernel))
            continue;
        int64_t bound = graph_bound(job->arena, &kernel.graph).ii;
        if (bound < least)
            job->kernel = kernel;
        least = min_of(least, bound);
    }
    if (least == INT64_MAX)
        return false;
    Split promising = with_promising_picks(job, program, job->kernel.split);
    return promising.picks.count == job->kernel.split.picks.count ||
           lower_split(job, job->diag, program, &promising, &job->kernel);
}
