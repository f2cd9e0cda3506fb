// Searches the options of the lowering's choices: by their bounds for each split, and by their schedules for
// the best.
#include <ctype.h>
#include <string.h>

#include "base/integer.h"
#include "base/tunables.h"
#include "commands/choose.h"
#include "graph/bound.h"
#include "lower/split.h"

Split with_pick(const Job *job, Split split, Pick pick) {
    Picks picks = {0};
    VEC_EACH (earlier, &split.picks)
        VEC_PUSH(job->arena, &picks, *earlier);
    VEC_PUSH(job->arena, &picks, pick);
    split.picks = picks;
    return split;
}

// The order of the operands is settled with the split.
bool choice_is_open(const Job *job, const char *choice) {
    return !picks_find(&job->picks, choice) && strcmp(choice, OPERANDS_CHOICE) != 0;
}

int64_t lower_for_bound(Arena *arena, const Job *job, const Program *program, const Split *split,
                        Kernel *kernel) {
    Job trial = *job;
    trial.arena = arena;
    bool fits = lower_split(&trial, &(Diag){.arena = arena}, program, split, kernel);
    return fits ? graph_bound(arena, &kernel->graph).ii : INT64_MAX;
}

static int64_t bound_of(const Job *job, const Program *program, const Split *split) {
    Arena *scratch = arena_child(job->arena);
    int64_t bound = lower_for_bound(scratch, job, program, split, &(Kernel){0});
    arena_free(scratch);
    return bound;
}

typedef struct Promise {
    Pick pick;
    int64_t bound;
} Promise;
typedef VEC(Promise) Promises;

// The option that alone lowers the split's bound most, if it does so by the margin. Options that are numbers
// ask for more and more of one thing, which is of no use once it has ceased to help.
static Promise best_promise(const Job *job, const Program *program, const Split *split, const Choice *choice,
                            int64_t usual) {
    Promise promise = {.bound = interval_to_beat(usual)};
    int64_t previous = usual;
    for (int i = 1; i < choice->options.count; i++) {
        Pick pick = {choice->name, choice->options.at[i]};
        Split trial = with_pick(job, *split, pick);
        int64_t bound = bound_of(job, program, &trial);
        if (bound < promise.bound)
            promise = (Promise){pick, bound};
        if (isdigit((unsigned char)pick.option[0]) && bound >= previous)
            break;
        previous = bound;
    }
    return promise;
}

// Of each choice that has one. The best come first.
static Promises find_promises(const Job *job, const Program *program, const Split *split,
                              const Choices *choices, int64_t usual) {
    Promises promises = {0};
    VEC_EACH (choice, choices) {
        Promise promise = choice_is_open(job, choice->name) ? best_promise(job, program, split, choice, usual)
                                                            : (Promise){0};
        if (!promise.pick.choice)
            continue;
        int at = VEC_PUSH(job->arena, &promises, promise);
        for (; at && promises.at[at - 1].bound > promise.bound; at--)
            promises.at[at] = promises.at[at - 1];
        promises.at[at] = promise;
    }
    return promises;
}

// A split may be good only with other options. These are the ones that lower its bound, or make it fit.
Split with_promising_picks(const Job *job, const Program *program, Split split) {
    Kernel kernel;
    int64_t bound = lower_for_bound(job->arena, job, program, &split, &kernel);
    if (bound == INT64_MAX && kernel.choices.count > MOST_MISFIT_CHOICES)
        return split;
    Promises promises = find_promises(job, program, &split, &kernel.choices, bound);
    VEC_EACH (promise, &promises) {
        Split trial = with_pick(job, split, promise->pick);
        int64_t lower = promise == promises.at ? promise->bound : bound_of(job, program, &trial);
        if (lower < interval_to_beat(bound)) {
            split = trial;
            bound = lower;
        }
    }
    return split;
}

// The best of the other options must win by the margin. Any that replaces one which has won needs none.
static void improve_choice(const Job *job, const Program *program, const Choice *choice, SolveOptions options,
                           int64_t end, Best *best) {
    const Split first = best->kernel.split;
    for (int i = 0; i < choice->options.count && best->spent < end && !watch_cancelled(options.watch); i++) {
        const char *current = picks_find(&best->kernel.split.picks, choice->name);
        if (!strcmp(choice->options.at[i], current ? current : choice->options.at[0]))
            continue;
        Split split = with_pick(job, first, (Pick){choice->name, choice->options.at[i]});
        options.below = current ? best->schedule.ii : 0;
        options.budget = options.budget ? (end - best->spent) / 2 + 1 : 0;
        try_split(job, program, &split, options, best);
    }
}

void make_choices(const Job *job, const Program *program, const Splits *splits, int first,
                  SolveOptions options, Best *best) {
    int64_t budget = options.budget ? min_of(options.budget, CHOICES_BUDGET) : 0;
    options.budget = (budget + 1) / 2;
    // A later split must win by the margin. So those before the `first` that fits as it is come last.
    for (int i = 0; i < splits->count; i++) {
        const Split *split = &splits->at[(first + i) % splits->count];
        Split promising = with_promising_picks(job, program, *split);
        if (promising.picks.count > split->picks.count && !watch_cancelled(options.watch))
            try_split(job, program, &promising, options, best);
    }
    if (!best->found || options.ii)
        return;
    const Choices choices = best->kernel.choices;
    int64_t end = budget ? best->spent + budget : INT64_MAX;
    // Round the choices, until all have been tried beside the last option that won.
    for (int i = 0, left = choices.count; left > 0; i = (i + 1) % choices.count, left--) {
        int64_t ii = best->schedule.ii;
        if (choice_is_open(job, choices.at[i].name))
            improve_choice(job, program, &choices.at[i], options, end, best);
        if (best->schedule.ii < ii)
            left = choices.count;
    }
}
