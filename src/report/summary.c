#include "report/summary.h"

#include "base/plural.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "graph/structure.h"
#include "report/cause.h"

#include <inttypes.h>

static void write_interval(Text *out, const Graph *graph, const Schedule *schedule) {
    Bound bound = graph_bound(out->arena, graph);
    text_printf(out, "%s: ii %" PRId64 " in %d stage%s, ", graph->name, schedule->ii, schedule->stages,
                plural(schedule->stages));
    if (schedule->proof == PROOF_BOUND) {
        text_printf(out, "optimal: it meets the bound from %s\n", bound.cause);
        return;
    }
    if (schedule->proof == PROOF_SOLVER)
        text_printf(out, "optimal within %d stage%s", schedule->max_stages, plural(schedule->max_stages));
    else
        text_add(out, schedule->standing ? schedule->standing : "as given");
    text_printf(out, "; the bound from %s is %" PRId64, bound.cause, bound.ii);
    if (schedule->bound > bound.ii)
        text_printf(out, ", and every ii below %" PRId64 " is refuted", schedule->bound);
    text_add(out, "\n");
}

static void write_picks(Text *out, const Picks *picks) {
    for (int i = 0; i < picks->count; i++)
        text_printf(out, "%s%s=%s", i ? ", " : "  choices: ", picks->at[i].choice, picks->at[i].option);
    text_add(out, picks->count ? "\n" : "");
}

static void write_origin(Text *out, const Schedule *schedule) {
    static const char *const FINDERS[] = {
        [BY_BOUND] = "the bound", [BY_SEARCH] = "Twill's search", [BY_Z3] = "Z3"};
    Finder prover = schedule_prover(schedule);
    if (schedule->found_by)
        text_printf(out, "  found by %s%s%s\n", FINDERS[schedule->found_by], prover ? ", and proved by " : "",
                    prover ? FINDERS[prover] : "");
    if (schedule->deeper_ii)
        text_printf(out, "note: more stages do better: --max-stages=%d gives ii %" PRId64 "\n",
                    schedule->deeper_stages, schedule->deeper_ii);
}

static void write_groups(Text *out, const Graph *graph, const Schedule *schedule) {
    const char *separator = "  groups: ";
    for (int group = LOADER; group < graph->machine.groups; group++) {
        int ops = 0;
        for (int op = 0; op < graph->ops.count; op++)
            ops += schedule->group[op] == group;
        if (!ops)
            continue;
        int64_t registers = group == LOADER ? 0 : schedule_register_peak(out->arena, graph, schedule, group);
        text_printf(out, "%s%s has %d op%s", separator,
                    group == LOADER ? "loader" : arena_printf(out->arena, "%d", group), ops, plural(ops));
        if (registers)
            text_printf(out, " and %" PRId64 " register%s", registers, plural(registers));
        separator = "; ";
    }
    text_add(out, "\n");
}

static void write_units(Text *out, const Graph *graph, const Schedule *schedule) {
    const Resources *units = &graph->machine.units;
    text_add(out, units->count ? "  units busy:" : "  units: none");
    for (int unit = 0; unit < units->count; unit++)
        text_printf(out, "%s %s %.0f%%", unit ? "," : "", units->at[unit].name,
                    100 * unit_share(graph, unit, schedule->ii));
    text_add(out, "\n");
}

// Each group's ops in the order of their cycles in the period; a prime for each trip that an op lags.
static void write_order(Text *out, const Graph *graph, const Schedule *schedule) {
    Ints order = graph_topological_order(out->arena, graph);
    for (int i = 1; i < order.count; i++)
        for (int at = i; at && schedule->start[order.at[at]] % schedule->ii <
                                   schedule->start[order.at[at - 1]] % schedule->ii;
             at--) {
            int op = order.at[at];
            order.at[at] = order.at[at - 1];
            order.at[at - 1] = op;
        }
    for (int group = 0; group < schedule_groups(graph, schedule); group++) {
        text_add(out, group ? " |" : "");
        VEC_EACH (op, &order) {
            if (schedule->group[*op] != group)
                continue;
            text_printf(out, " %s", graph->ops.at[*op].name);
            for (int64_t stage = schedule->start[*op] / schedule->ii; stage > 0; stage--)
                text_add(out, "'");
        }
    }
}

static void write_alternatives(Text *out, const Graph *graph, const Schedule *schedule) {
    for (int i = 0; schedule->others && i <= schedule->other_count; i++) {
        const Schedule *each = i ? &schedule->others[i - 1] : schedule;
        text_printf(out, "  alternative %d, in %d stage%s:", i + 1, each->stages, plural(each->stages));
        write_order(out, graph, each);
        text_add(out, "\n");
    }
}

// An 8-bit MMA has twice the rate.
static double useful_tensor_cycles(const Kernel *kernel) {
    const Program *program = kernel->program;
    bool *counted = NEW(kernel->arena, bool, program->values.count);
    double cycles = 0;
    VEC_EACH (task, &kernel->tasks) {
        int v = task_multiplies(task) && task->op != NONE ? node_at(kernel, task->node)->value : NONE;
        if (v == NONE || counted[v])
            continue;
        counted[v] = true;
        const Value *product = &program->values.at[v], *a = &program->values.at[product->args[0]];
        cycles += (double)product->rows * product->cols * a->cols * type_bits(a->type) / 8 /
                  kernel->target->mma_flops;
    }
    return cycles;
}

void report_padding(Text *out, const Kernel *kernel, const Schedule *schedule) {
    double useful = useful_tensor_cycles(kernel) / (double)schedule->ii;
    if (useful < 0.97 * unit_share(&kernel->graph, kernel->target->tc, schedule->ii))
        text_printf(
            out,
            "  useful work of tc: %.0f%%; the rest of its time goes to padding, or to MMAs that are narrow "
            "or wait for shared memory\n",
            100 * useful);
}

void report_summary(Text *out, const Graph *graph, const Schedule *schedule) {
    write_interval(out, graph, schedule);
    write_groups(out, graph, schedule);
    write_units(out, graph, schedule);
    write_picks(out, &graph->picks);
    if (schedule->rounded_ii)
        text_printf(
            out, "  with costs rounded to steps of %.2f cycles, ii was %" PRId64 " steps, or %.0f cycles\n",
            schedule->scale, schedule->rounded_ii, schedule->scale * (double)schedule->rounded_ii);
    write_alternatives(out, graph, schedule);
    write_origin(out, schedule);
}

const char *report_no_schedule(Arena *arena, const Graph *graph, const SolveOptions *options,
                               Outcome outcome) {
    Text out = {.arena = arena};
    Bound bound = graph_bound(arena, graph);
    const SolveReport *report = options->report;
    int groups = machine_wide_groups(&graph->machine);
    if (outcome == OUTCOME_BUDGET && watch_cancelled(options->watch))
        return arena_printf(arena, "interrupted before a schedule of %s was found", graph->name);
    if (outcome == OUTCOME_BUDGET)
        return arena_printf(
            arena, "the budget of %" PRId64 " ran out before a schedule of %s was found; raise --budget",
            options->budget, graph->name);
    text_printf(&out, "%s has no schedule", graph->name);
    if (options->strategy != STRATEGY_JOINT)
        text_printf(&out, " under --strategy=%s", STRATEGY_NAMES[options->strategy]);
    if (options->ii)
        text_printf(&out, " with ii %" PRId64, options->ii);
    if (report->obstacle)
        text_printf(&out, ": %s", report->obstacle);
    else if (options->ii && options->ii < bound.ii)
        text_printf(&out, ": the bound from %s is %" PRId64, bound.cause, bound.ii);
    else
        text_printf(&out, " within %d stage%s and %d group%s%s", report->max_stages,
                    plural(report->max_stages), groups, plural(groups), options->ii ? "" : ", at any ii");
    return text_string(&out);
}

const char *report_misfit(Arena *arena, const SolveOptions *options) {
    enum { BUDGET = 4000000 };
    if (!options->report->refuted)
        return "";
    SolveOptions quick = {.max_stages = options->report->max_stages,
                          .budget = BUDGET,
                          .ii = options->ii,
                          .watch = options->watch};
    Core core = find_core(arena, options->report->graph, &quick);
    Text out = {.arena = arena};
    text_printf(&out, "note: the cause is %s. This much of the loop has no schedule by itself:\n",
                report_cause(arena, &core));
    report_core(&out, &core);
    return text_string(&out);
}
