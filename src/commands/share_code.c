// Groups that do the same steps in the same order share one copy of their code, and keep in step with each
// other. The graph counts neither gain. So a schedule in which they do may replace one with a smaller `ii`.
#include "base/integer.h"
#include "base/tunables.h"
#include "commands/choose.h"
#include "graph/schedule.h"
#include "smt/one_order.h"

#include <math.h>

// What the plan of a schedule shows.
typedef struct Code {
    bool is_shared; // by all groups that hold sub-tiles
    bool overflows; // the instruction cache
    double rating;  // the cycles of a trip with its code fetched, and more if that is rolled up or not shared
} Code;

static Code code_of(const Job *job, const Kernel *kernel, const Schedule *schedule) {
    Plan plan;
    if (!plan_quietly(job, kernel, schedule, &plan))
        return (Code){.rating = INFINITY};
    bool is_shared = plan.mirrored >= kernel->split.groups;
    double cycles = with_code_fetched(&plan, (double)schedule->ii);
    Code code = {.is_shared = is_shared, .overflows = cycles > (double)schedule->ii, .rating = cycles};
    if (!is_shared)
        code.rating += cycles / SPLIT_MARGIN;
    if (plan.rolls_tasks)
        code.rating += cycles * ROLLING_PERCENT / 100;
    return code;
}

// The graph in which the groups take the sub-tiles in turn.
static const Graph *graph_by_subtiles(Arena *arena, const Kernel *kernel) {
    Graph *variant = graph_variant(arena, &kernel->graph);
    VEC_EACH (task, &kernel->tasks) {
        Op *op = task->op == NONE ? NULL : &variant->ops.at[task->op];
        if (op && !op->variable_latency && op->group == NONE)
            op->group = node_at(kernel, task->node)->subtile % kernel->split.groups;
    }
    return variant;
}

typedef struct Sharing {
    const Job *job;
    const Kernel *kernel;
    SolveOptions options;
    Schedule schedule; // the best so far
    Code code;
} Sharing;

static void try_graph(Sharing *s, const Graph *graph) {
    SolveOptions options = s->options;
    options.below = (int64_t)ceil(s->code.rating);
    Schedule schedule;
    if (!solve_quietly(s->job, graph, options, &schedule))
        return;
    Code code = code_of(s->job, s->kernel, &schedule);
    if (code.is_shared && code.rating < s->code.rating) {
        s->schedule = schedule;
        s->code = code;
    }
}

static void replace_schedule(Arena *arena, Best *best, Schedule shared) {
    const Schedule *first = &best->schedule;
    if (shared.ii == first->ii) {
        schedule_copy_times(&best->kernel.graph, &shared, &best->schedule);
        best->schedule.stages = shared.stages;
        best->schedule.others = shared.others;
        best->schedule.other_count = shared.other_count;
        return;
    }
    const char *least = first->proof == PROOF_NONE ? "" : "the least, ";
    give_way(best, shared,
             arena_printf(arena, "taken before %s%lld, so that groups share their code", least,
                          (long long)first->ii));
}

// Gives the code of the schedule that it leaves in `best`.
static Code share_code(const Job *job, SolveOptions options, Best *best) {
    Sharing s = {job, &best->kernel, options, best->schedule, code_of(job, &best->kernel, &best->schedule)};
    if (s.code.is_shared || isinf(s.code.rating))
        return s.code;
    s.options.max_stages = best->schedule.stages;
    Graphs orders = graphs_in_one_order(job->arena, &best->kernel.graph, &best->schedule);
    for (int i = 0; i < orders.count && !s.code.is_shared; i++)
        try_graph(&s, orders.at[i]);
    try_graph(&s, graph_in_lockstep(job->arena, graph_by_subtiles(job->arena, &best->kernel)));
    if (s.code.is_shared)
        replace_schedule(job->arena, best, s.schedule);
    return s.code;
}

// If the loop still outgrows the instruction cache, a split that has lost by its `ii` may be faster.
void prefer_shared_code(const Job *job, const Program *program, const Splits *splits, SolveOptions options,
                        Best *best) {
    Code code = share_code(job, options, best);
    for (int i = 0; i < splits->count && code.overflows; i++) {
        Best rival = {.refusal.arena = job->arena, .unmet.arena = job->arena};
        SolveOptions hasty = options;
        hasty.budget = min_of(options.budget, TRIAL_BUDGET);
        hasty.below = interval_to_beat((int64_t)code.rating);
        try_split(job, program, &splits->at[i], hasty, &rival);
        if (!rival.found)
            continue;
        Code rivals = share_code(job, options, &rival);
        if (rivals.rating < (double)hasty.below) {
            *best = rival;
            code = rivals;
        }
    }
}
