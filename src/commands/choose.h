// What the searches among a kernel's splits and among their options share.
#ifndef TWILL_COMMANDS_CHOOSE_H
#define TWILL_COMMANDS_CHOOSE_H

#include "base/names.h"
#include "commands/job.h"

typedef struct Best {
    bool found;
    Kernel kernel;
    Schedule schedule;
    SolveReport report;    // of the best split, or else of the one that `refusal` is about
    Diag refusal;          // of the most promising split
    const Kernel *blocked; // the first split that only something outside its loop ruled out, or NULL
    Diag unmet;            // why --choose does not fit the first split that it does not
    int64_t budget;        // on which the schedule was found
    int64_t spent;         // by the solver, on all splits
    // The hashes of graphs with no schedule so far, each with the `ii` below which it has none; or with 0.
    Names refused;
    bool beats_all_options; // no other combination of its split's options wins
    bool has_picks;         // some lowering has every choice that --choose names
} Best;

// choose.c
bool lower_split(const Job *job, Diag *diag, const Program *program, const Split *split, Kernel *kernel);
// With the registers that --fit withholds taken off.
Outcome solve_graph(const Job *job, Diag *diag, Graph graph, const SolveOptions *options, Schedule *schedule);
// With the usual way of the work tiles, and no message if it fails.
bool plan_quietly(const Job *job, const Kernel *kernel, const Schedule *schedule, Plan *plan);
int64_t interval_to_beat(int64_t ii);
// It wins with an `ii` under `options.below`; or, if that is 0, by the margin. False if the budget left it
// open what the split could gain.
bool try_split(const Job *job, const Program *program, const Split *split, SolveOptions options, Best *best);
Best choose_best(const Job *job, const Program *program, SolveOptions options);
bool best_is_slow(const Best *best); // it keeps no unit or bandwidth nearly always busy
// Whether a kernel that has no schedule might have one with other options, and so is not at fault.
bool job_is_narrowed(const Job *job);

// advice.c
bool refuse_kernel(Job *job, const Diag *refusal); // gives false
// What a value outside the loop costs, if it rules out a faster split or deeper rings; else "".
const char *outside_note(const Job *job, const Best *best);

// combine.c: false unless it has shown that no other combination wins.
bool combine_choices(const Job *job, const Program *program, SolveOptions options, Best *best);

// pick.c
bool choice_is_open(const Job *job, const char *choice);
// The bound of the split's graph; or INT64_MAX if it does not fit, and the kernel then has only its choices.
int64_t lower_for_bound(Arena *arena, const Job *job, const Program *program, const Split *split,
                        Kernel *kernel);
Split with_promising_picks(const Job *job, const Program *program, Split split);
Split with_pick(const Job *job, Split split, Pick pick);
void make_choices(const Job *job, const Program *program, const Splits *splits, int first,
                  SolveOptions options, Best *best);

// less_code.c
const char *long_code_note(const Job *job, const Best *best); // or "", if the loop fits the instruction cache
void prefer_less_code(const Job *job, const Program *program, const Splits *splits, SolveOptions options,
                      Best *best);
bool solve_quietly(const Job *job, const Graph *graph, SolveOptions options, Schedule *schedule);
void give_way(Best *best, Schedule other, const char *reason); // to one that is not proved best

// share_code.c
void prefer_shared_code(const Job *job, const Program *program, const Splits *splits, SolveOptions options,
                        Best *best);

#endif
