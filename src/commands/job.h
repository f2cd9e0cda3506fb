// One command on one file: the stages of the compiler, in order.
#ifndef TWILL_COMMANDS_JOB_H
#define TWILL_COMMANDS_JOB_H

#include "chain/chain.h"
#include "commands/options.h"
#include "graph/choices.h"
#include "opt/opt.h"
#include "plan/plan.h"
#include "replay/replay.h"
#include "report/table.h"
#include "runtime/bench.h"
#include "smt/solve.h"

enum { MAX_CUDA_BYTES = 64 << 20 }; // of a file that the user gives

typedef enum Command {
    COMMAND_COMPILE,
    COMMAND_RUN,
    COMMAND_VERIFY,
    COMMAND_BENCH,
    COMMAND_CALIBRATE,
    COMMAND_EXPLAIN,
    COMMAND_COMPARE,
    COMMAND_TUNE,
    COMMAND_REPLAY,
    COMMAND_SOLVE,
    COMMAND_KERNEL // twill_kernel_new
} Command;

typedef struct Job {
    Arena *arena;
    Diag *diag;
    Options options;
    Command command;
    Strings paths;    // the files that the command names: several only for `compare`, `tune` and `replay`
    const char *path; // the one that job_load reads: at first, the first of them

    const YamlNode *root;
    const YamlNode *machine_map;  // after --set
    int capability;               // of the GPU, if that is to choose the machine; else 0
    const Source *given_schedule; // stands for the file that the option `schedule` names; or NULL
    Chain *chain;                 // if the file is a program; `program` then has its arguments
    struct Job **steps;           // of such a job: one for each of the chain's steps, or NULL for a loop
    const Chain *within;          // of those: the chain, and the step that this is; else NULL
    const ChainStep *step;
    Machine machine;
    bool is_kernel;
    Target target;
    Program program;
    Kernel kernel;
    Picks picks; // that --choose fixes
    Graph graph;
    Schedule schedule;
    SolveReport solved;       // of the search that gave the schedule, or none
    const char *carried_over; // the summary's note on what became of an earlier release's schedule; or NULL
    const char *cost_notes;   // and its notes on costs that `ii` leaves out; or NULL
    const char *certificate_note; // what `verify` made of one
    const char *fit_note;         // and its note on what --fit did; or NULL
    int withheld_registers;       // by --fit, from the limit of each group
    const char *cache;            // the folder of cached kernels; or NULL
    Binary *assembled;            // by --fit, of the plan; or NULL
    bool terse;                   // job_solve spends no time on saying why there is no schedule
    bool beats_all_options;       // of its kernel's choices
    bool is_hasty;                // it gives up before the last resorts among the splits
    Plan plan;
    Speed speed; // what job_time found

    Text output, summary;
} Job;

// Runs the job's command. For `tune`, which builds on this folder, it only checks the options.
bool job_perform(Job *job);

// A job on the same file that has run no stage yet, with its own diagnostic, output and copy of the options,
// all in `arena`. It shares `root`, so the file is read once; for another file, set `path` and clear `root`.
Job *job_fork(const Job *job, Arena *arena);

// The stages, in order.
bool job_load(Job *job);  // load.c: root, unless set; machine; and graph, or program and target
bool job_solve(Job *job); // solve.c: schedule and summary; for a kernel file, kernel and graph too
bool job_plan(Job *job);  // generate.c: plan; for a graph file, program and kernel too
const Source *job_generate(Job *job);             // generate.c: the plan's CUDA
Binary *job_binary(Job *job, const Source *cuda); // generate.c: of the plan, with nothing compiled yet

// Each takes a solved job, plans it if need be, and adds to its output.
bool job_emit(Job *job);                 // emit.c
bool job_needs_schedule(const Job *job); // false if job_emit can do without job_solve
bool job_run(Job *job);                  // execute.c
bool job_time(Job *job);                 // execute.c; fills in `speed` instead
bool job_bench(Job *job);                // execute.c; calls job_write

// execute.c
Binary *job_binary_to_run(Job *job);  // plans the job; of its CUDA or the user's edited copy. NULL on error
int job_emulated_sms(const Job *job); // unless --sms says; 0 for the emulator's own count
RunOptions job_run_options(const Job *job, const Options *given);

bool job_load_machine(Job *job);       // load.c: of job_load, only the machine
bool job_take_chip_defaults(Job *job); // defaults.c: changes the job's `root` for its target
bool job_fit(Job *job);                // fit.c: of a job that has a schedule; it may get another
bool job_replay_binary(Job *job, Binary *binary, int64_t most_cycles, Replayed *replayed); // replay.c

// Fails if the job was cancelled. Its best schedule is still worth emitting, but nothing long should start.
bool job_go_on(const Job *job);

bool job_spares_inputs(const Job *job); // overwrite.c: fails if an output is a file that the job reads
bool job_write(Job *job);               // moves the output to the file that -o names, if it names one

// Whole commands, each in its file. They run the stages that they need, from job_load to job_write.
bool job_explain(Job *job);
bool job_compare(Job *job);
bool job_calibrate(Job *job);
bool job_replay(Job *job);
bool job_write_dump(Job *job);

Dump job_dump(Job *job); // dump.c: what --dump asks of the passes

// solve.c: the job's options for the solver, with `budget` unless --budget was given.
SolveOptions job_solve_options(const Job *job, int64_t budget);

// solve.c: solves the job's graph. If that has choices, `selected` becomes the graph of the schedule.
Outcome job_solve_graph(const Job *job, Diag *diag, const SolveOptions *options, Graph *selected,
                        Schedule *schedule);

// tuned.c
// job_load, with the best candidate of a result. Unless `root` is set, the kernel is the result's own.
bool job_load_tuned(Job *job, const char *path);
void job_give_schedule(Job *job, const char *name, const char *json); // job_solve will verify and use it

// choose.c
const Program *job_split_into_runs(const Job *job, Diag *diag, const Program *program, int runs,
                                   Joiner joiner);
bool job_check_split(const Job *job, Diag *diag, int runs, Joiner joiner); // whether its options allow it
const Program *job_optimise(const Job *job, Diag *diag, const Program *program, Dump dump); // NULL on error
bool choose_and_solve(Job *job); // lowers the job's program into its kernel and its graph, and solves it
bool choose_by_bound(Job *job);  // of the usual splits, the kernel whose bound is least; with no schedule
typedef VEC(Kernel) Kernels;
bool choose_lowerings(Job *job, Kernels *kernels); // one for each split that fits, the most promising first

// automatic.c: of a loaded job, sets the options that --auto chooses, and loads it again.
bool job_choose_for_sizes(Job *job);

// dispatch.c
bool job_dispatch(Job *job);        // compiles a kernel for each value of --dispatch
bool job_take_dispatched(Job *job); // of a loaded job: the one of those that its sizes would launch

// steps.c: the stages, where the file is a program.
bool steps_load(Job *job);
bool steps_solve(Job *job);
bool steps_plan(Job *job);

// steps_report.c: what the commands make of a program.
bool steps_emit(Job *job, Emit kind);       // any kind that is not CUDA, or made from it
bool steps_predict(Job *job);               // into `speed`
bool steps_explain(Job *job);               // these four take a job that is loaded
bool steps_compare(Job *job, Table *table); // adds its rows
bool steps_replay(Job *job);
bool steps_tune(Job *job);

// python.c: the kernel file of `path`, which may name a function as FILE.py:NAME. NULL on error.
const Source *read_source(Arena *arena, Diag *diag, const char *path, const Strings *defines);

// carry_over.c
bool is_earlier_release(const char *version); // false for NULL
// Whether the source is a schedule that an earlier release made for a kernel of the job's name.
bool can_carry_over(const Job *job, const Source *source);
// Solves the job as much like that schedule as it can, and says how in the summary.
bool carry_over(Job *job, const Source *source, const Kernels *lowerings);

// proof.c
void job_look_deeper(Job *job); // notes in the schedule what more stages would give
bool job_write_certificate(Job *job);
bool job_check_certificate(Job *job, const Source *schedule); // true if it has none

#endif
