// What the parts of `tune` share: tune.c orders them, and the rest are named below.
#ifndef TWILL_TUNE_TUNER_H
#define TWILL_TUNE_TUNER_H

#include "base/workers.h"
#include "commands/space.h"
#include "commands/tuned.h"
#include "results/findings.h"
#include "runtime/bench.h"

typedef struct Gpu {
    const char *name; // NULL if there is none that runs this kernel
    const char *lack; // then, why
    int capability, sms;
} Gpu;

typedef struct Tuner {
    Job *job; // loaded, with the file's own params
    Space space;
    Findings findings;
    Gpu gpu;
    int shard, shards; // it searches the points that leave `shard` when divided by `shards`
    Ints tasks;        // of the stage that is running: points, or indices of candidates
    int finished;      // of those tasks
    const char *doing;
    bool changed; // since the result was saved
    double next_save;
} Tuner;

bool job_tune(Job *job); // tune.c: the whole command

// stage.c
// Does each of the tuner's tasks in a worker, with progress, and saves the findings as they change.
bool tuner_run(Tuner *tuner, const char *doing, Workers workers);
bool tuner_save(Tuner *tuner); // to the file that -o names, unless that is a stream

// In a worker: sends candidates, or else a failure that ends the whole search. Gives the exit status.
int tuner_send(const Tuner *tuner, int output, const Candidates *candidates, const Diag *failure);
// Gives what was sent; or, if the worker crashed or hung, `pending` with that standing.
bool tuner_receive(Tuner *tuner, const WorkerReport *report, Candidate pending, Candidates *candidates);
bool tuner_take_candidate(void *context, int task, const WorkerReport *report); // in place of the listed one

// A job for a candidate's params and cluster, loaded; and solved and planned too if it has a schedule.
bool tuner_job(const Tuner *tuner, const Candidate *candidate, Job **job);
// The kernel with these params, at the file's own sizes, which are small.
bool tuner_read_small(const Tuner *tuner, Diag *diag, const int *params, Program *program);
BenchOptions tuner_bench_options(const Tuner *tuner);
const char *reason_of(const Diag *diag); // its first line, with a line number for its place

// resume.c
// Reads the results that the command names, and takes up the options of the first; and its kernel, unless a
// kernel file comes before it.
typedef VEC(Findings) Results;
bool tuner_read_results(Job *job, Results *results);
// Takes their candidates, and those that an earlier run of this search left in the file that -o names.
bool tuner_resume(Tuner *tuner, const Results *results);
// Adds what other runs of this search have saved in that file since. `findings` grows in `arena`.
bool tuner_add_saved(const Tuner *tuner, Arena *arena, Findings *findings);

// search.c: adds the candidates of each point that has none.
bool tuner_search(Tuner *tuner);

// simulate.c: assembles the best by prediction; and with no GPU, replays them.
bool tuner_simulate(Tuner *tuner, int top);

// measure.c
void tuner_list_points(Tuner *tuner, int points, bool all, bool (*wants)(const Tuner *, const Candidate *));
bool tuner_find_gpu(Tuner *tuner);
bool tuner_measure(Tuner *tuner, int top); // validates and times the best by prediction
Candidate *tuner_candidate(const Tuner *tuner, int task);
bool tuner_wants_counters(const Tuner *tuner, const Candidate *candidate);

// profile.c
bool tuner_profile(Tuner *tuner); // each candidate that was timed

#endif
