// Searches every combination of a split's options, those with the fewest unusual ones first. Each unusual
// option must gain the margin, so the tensor cores' own time limits how many can pay.
#include "base/integer.h"
#include "base/tunables.h"
#include "commands/choose.h"

typedef struct Combination {
    Split split;
    int unusual;     // of its picks
    Choices settled; // by their names alone: those that keep their options in all that follow from it
} Combination;

typedef struct Combiner {
    const Job *job;
    const Program *program;
    Best *best;
    VEC(Combination) queue;
    int64_t floor; // of `ii`, whatever the options
} Combiner;

static int count_unusual(const Job *job, const Kernel *kernel) {
    int count = 0;
    VEC_EACH (pick, &kernel->graph.picks)
        count += choice_is_open(job, pick->choice);
    return count;
}

// A combination with so many unusual options wins with an interval below this.
static int64_t target_for(const Combiner *c, int unusual) {
    int more = unusual - count_unusual(c->job, &c->best->kernel);
    int64_t target = c->best->schedule.ii;
    for (; more > 0; more--)
        target = interval_to_beat(target);
    return target;
}

// Each adds one pick. An option may bring new choices, so they are told apart by their names.
static void queue_successors(Combiner *c, Combination from, const Choices *choices) {
    Arena *arena = c->job->arena;
    Choices settled = {0};
    VEC_EACH (earlier, &from.settled)
        VEC_PUSH(arena, &settled, *earlier);
    VEC_EACH (choice, choices) {
        if (!choice_is_open(c->job, choice->name) || choices_find(&from.settled, choice->name) != NONE)
            continue;
        const char *name = arena_printf(arena, "%s", choice->name);
        VEC_PUSH(arena, &settled, (Choice){.name = name});
        for (int i = 1; i < choice->options.count; i++) {
            Pick pick = {name, arena_printf(arena, "%s", choice->options.at[i])};
            VEC_PUSH(arena, &c->queue,
                     (Combination){with_pick(c->job, from.split, pick), from.unusual + 1, settled});
        }
    }
}

// Gives the bound of its graph, if it can be lowered.
static int64_t visit(Combiner *c, Combination combination) {
    Arena *scratch = arena_child(c->job->arena);
    Kernel kernel;
    int64_t bound = lower_for_bound(scratch, c->job, c->program, &combination.split, &kernel);
    if (target_for(c, combination.unusual + 1) > c->floor)
        queue_successors(c, combination, &kernel.choices);
    arena_free(scratch);
    return bound;
}

static Split with_usual_options(const Job *job, Split split) {
    Picks kept = {0};
    VEC_EACH (pick, &split.picks)
        if (!choice_is_open(job, pick->choice))
            VEC_PUSH(job->arena, &kept, *pick);
    split.picks = kept;
    return split;
}

static int64_t multiplying_cycles(const Kernel *kernel) {
    int64_t cycles = 0;
    VEC_EACH (task, &kernel->tasks)
        if (task->op != NONE && task_multiplies(task))
            cycles += mma_cycles(kernel, task);
    return cycles;
}

bool combine_choices(const Job *job, const Program *program, SolveOptions options, Best *best) {
    if (options.budget && options.budget / COMBINING_PARTS < TRIAL_BUDGET) // any solve would overdraw it
        return false;
    int64_t visit_cost = best->kernel.tasks.count * LOWERING_UNITS_PER_TASK;
    int64_t visits =
        options.budget ? min_of(options.budget / visit_cost, MOST_COMBINATIONS) : MOST_COMBINATIONS;
    int64_t end = options.budget ? best->spent + options.budget / COMBINING_PARTS : INT64_MAX;
    Combiner c = {job, program, best, .floor = multiplying_cycles(&best->kernel)};
    VEC_PUSH(job->arena, &c.queue, (Combination){.split = with_usual_options(job, best->kernel.split)});
    bool is_settled = best->report.settled;
    for (int i = 0; i < c.queue.count; i++) {
        if (i >= visits || best->spent >= end || watch_cancelled(options.watch))
            return false;
        Combination next = c.queue.at[i];
        SolveOptions own = options;
        own.below = target_for(&c, next.unusual);
        own.budget = options.budget ? (end - best->spent) / 2 + 1 : 0;
        if (visit(&c, next) < own.below)
            is_settled &= try_split(job, program, &next.split, own, best);
    }
    return is_settled;
}
