// --auto: chooses the params, the cluster, the split and the blocks of an SM that the model predicts to be
// fastest.
//
// Every point of `tune`'s space gets a time that it cannot beat, from the bound of its graph. Points are then
// solved in the order of those times, until none is left that could win.
#include "base/integer.h"
#include "base/tunables.h"
#include "commands/job.h"
#include "commands/meaning.h"
#include "commands/run_counts.h"
#include "commands/space.h"
#include "front/read.h"
#include "opt/runs.h"
#include "opt/strips.h"
#include "runtime/bench.h"
#include "runtime/predict.h"

#include <math.h>
#include <stdlib.h>

typedef struct Candidate {
    int point, runs, cluster, blocks; // 0 leaves the last three to the options
    Joiner joiner;                    // of those runs
    double milliseconds;              // by which it is ranked
    double predicted;                 // once it is solved
    bool is_last_resort;              // only such a split can lower it
    bool idles; // its SMs have work tiles waiting, and yet keep neither DRAM nor the tensor cores busy
} Candidate;

typedef VEC(Candidate) Candidates;

// A point whose tiles have no lowering, or no schedule.
typedef struct Misfit {
    int point;
    bool is_lowered;
} Misfit;

typedef struct Chooser {
    Job *job;
    Space space;
    int sms;
    const char **inputs; // the file of each tensor
    Candidates hopes;    // each with the time that it cannot beat
    Candidates solved;
    VEC(Misfit) misfits; // with the count of blocks that is being searched
} Chooser;

static void apply(const Chooser *chooser, Candidate candidate, Job *job) {
    const int *values = space_point(job->arena, &chooser->space, candidate.point);
    for (int i = 0; i < chooser->space.params; i++)
        if (chooser->space.searched[i])
            VEC_PUSH(job->arena, &job->options.defines,
                     arena_printf(job->arena, "%s=%d", chooser->job->program.params.at[i].name, values[i]));
    if (candidate.runs > 1) {
        job->options.split = candidate.runs;
        job->options.joiner = (int)candidate.joiner;
    }
    if (candidate.cluster)
        job->options.cluster = candidate.cluster;
    if (candidate.blocks)
        job->options.blocks = candidate.blocks;
}

// NULL if the file has no meaning with those params.
static Job *load_trial(const Chooser *chooser, Arena *arena, Candidate candidate) {
    Job *trial = job_fork(chooser->job, arena);
    trial->command = COMMAND_SOLVE;
    trial->terse = true;
    trial->options.schedule = NULL;
    trial->options.ii = trial->options.alternatives = 0;
    trial->options.budget = AUTO_BUDGET;
    apply(chooser, candidate, trial);
    return job_load(trial) ? trial : NULL;
}

static bool take_census(const Chooser *chooser, const Job *trial, const Program *program, Census *census) {
    Diag *diag = trial->diag;
    const char **paths = NEW(diag->arena, const char *, program->tensors.count);
    for (int t = 0; t < chooser->job->program.tensors.count; t++)
        paths[t] = chooser->inputs[t];
    return census_take(diag, program, paths, (uint64_t)chooser->job->options.seed,
                       chooser->sms * trial->target.blocks, census) &&
           census->work_tiles;
}

// A split is more than the model sees, and may give the caller a workspace to keep. So it must gain.
static double weighed_time(Candidate candidate, const Prediction *prediction) {
    return prediction->milliseconds * (candidate.runs ? AUTO_GAIN_PERCENT / 100.0 : 1);
}

// The speed that no schedule of the kernel can beat.
static bool predict_hope(const Chooser *chooser, const Kernel *kernel, const Census *census,
                         Prediction *hope) {
    return predict_at_best(&(Diag){.arena = kernel->arena}, kernel, census, chooser->sms, hope);
}

static bool may_split(const Job *trial) {
    const Options *options = &trial->options;
    return !options->split && !trial->step && options->tiles != TILES_PLANNED && !options->devices;
}

// Splitting leaves a loop's graph much as it is, so the trial's lowering serves every count of runs.
static bool split_kernel(const Job *trial, Candidate candidate, Kernel *kernel) {
    *kernel = trial->kernel;
    kernel->program = job_split_into_runs(trial, &(Diag){.arena = trial->arena}, &trial->program,
                                          candidate.runs, candidate.joiner);
    kernel->clustered &= !joiner_meets(candidate.joiner);
    kernel->paired &= !joiner_meets(candidate.joiner);
    return kernel->program;
}

// The width of a strip follows from the count of runs, so each has its own.
static bool lower_strips(const Chooser *chooser, const Job *trial, Candidate candidate, Kernel *kernel) {
    Job *split = load_trial(chooser, trial->arena, candidate);
    if (!split || !choose_by_bound(split))
        return false;
    *kernel = split->kernel;
    return true;
}

static double least_split_time(const Chooser *chooser, const Job *trial, Candidate candidate) {
    if (options_given(&trial->options, "join") && (int)candidate.joiner != trial->options.joiner)
        return INFINITY;
    if (!job_check_split(trial, &(Diag){.arena = trial->arena}, candidate.runs, candidate.joiner))
        return INFINITY;
    Kernel kernel;
    Census census;
    bool is_lowered = program_has_loop(&trial->program) ? split_kernel(trial, candidate, &kernel)
                                                        : lower_strips(chooser, trial, candidate, &kernel);
    if (!is_lowered || cluster_record_room(&kernel) > kernel.shared_limit / AUTO_RECORD_PARTS ||
        !take_census(chooser, trial, kernel.program, &census))
        return INFINITY;
    Prediction hope;
    return predict_hope(chooser, &kernel, &census, &hope) ? weighed_time(candidate, &hope) : INFINITY;
}

static void keep_better_split(const Chooser *chooser, const Job *trial, Candidate candidate,
                              Candidate *best) {
    candidate.milliseconds = least_split_time(chooser, trial, candidate);
    if (candidate.milliseconds < best->milliseconds)
        *best = candidate;
}

// Of those that cut every loop into equal runs. Stream-K has counts of its own.
static Candidate with_best_joiner(const Chooser *chooser, const Job *trial, Candidate candidate) {
    Candidate best = {.milliseconds = INFINITY};
    for (candidate.joiner = 0; candidate.joiner < JOINER_STREAM; candidate.joiner++)
        keep_better_split(chooser, trial, candidate, &best);
    return best;
}

static Candidate best_streamed(const Chooser *chooser, const Job *trial, Candidate candidate, Ints counts) {
    Candidate best = {.milliseconds = INFINITY};
    candidate.joiner = JOINER_STREAM;
    VEC_EACH (runs, &counts) {
        candidate.runs = *runs;
        keep_better_split(chooser, trial, candidate, &best);
    }
    return best;
}

static void add_hope(Chooser *chooser, Candidate candidate) {
    if (candidate.milliseconds < INFINITY)
        VEC_PUSH(chooser->job->arena, &chooser->hopes, candidate);
}

// A point with no lowering may only have an awkward size, so it rules out just its multiples; and none if a
// param is below the file's own, since it may be too small.
static bool is_outgrown(const Chooser *chooser, Arena *arena, Misfit misfit, const int *values) {
    const Space *space = &chooser->space;
    const int *smaller = space_point(arena, space, misfit.point);
    bool outgrown = true;
    for (int i = 0; i < space->params; i++) {
        if (space->searched[i] && misfit.is_lowered)
            outgrown &= values[i] >= smaller[i];
        else if (space->searched[i])
            outgrown &= smaller[i] >= space->values[i].at[0] && values[i] % smaller[i] == 0;
    }
    return outgrown;
}

// Only params that were found to be tile sizes are compared.
static bool is_too_large(const Chooser *chooser, Arena *arena, int point) {
    const int *values = space_point(arena, &chooser->space, point);
    VEC_EACH (misfit, &chooser->misfits)
        if (chooser->space.automatic && is_outgrown(chooser, arena, *misfit, values))
            return true;
    return false;
}

static void survey_splits(Chooser *chooser, const Job *trial, const Census *census, const Prediction *whole,
                          Candidate candidate) {
    Arena *arena = trial->arena;
    bool has_loop = program_has_loop(&trial->program);
    double trips = has_loop ? census->total.trips / census->work_tiles : most_strips(arena, &trial->program);
    int places = chooser->sms * trial->target.blocks;
    if (has_loop)
        add_hope(chooser,
                 best_streamed(chooser, trial, candidate, streamed_run_counts(arena, census, trips, places)));
    Ints counts = equal_run_counts(arena, census, whole, trips, places);
    VEC_EACH (runs, &counts) {
        candidate.runs = *runs;
        add_hope(chooser, with_best_joiner(chooser, trial, candidate));
    }
}

static void survey_point(Chooser *chooser, Arena *arena, Candidate candidate) {
    if (is_too_large(chooser, arena, candidate.point))
        return;
    Job *trial = load_trial(chooser, arena, candidate);
    if (!trial)
        return;
    if (!choose_by_bound(trial)) {
        VEC_PUSH(chooser->job->arena, &chooser->misfits, (Misfit){candidate.point, false});
        return;
    }
    Census census;
    if (!take_census(chooser, trial, trial->kernel.program, &census))
        return;
    candidate.is_last_resort = trial->kernel.split.priority == TRY_LAST;
    // The file's own params are always solved, so that no choice is slower than they are.
    bool is_as_given = !candidate.point && !candidate.blocks;
    Prediction whole;
    bool has_hope = predict_hope(chooser, &trial->kernel, &census, &whole);
    if (!has_hope && !is_as_given)
        return;
    candidate.milliseconds = is_as_given ? 0 : weighed_time(candidate, &whole);
    add_hope(chooser, candidate);
    if (has_hope && may_split(trial))
        survey_splits(chooser, trial, &census, &whole, candidate);
}

static bool idles(const Prediction *prediction) {
    double dram_busy = (prediction->launch_ms + prediction->least_dram_ms) / prediction->milliseconds;
    return 100 * dram_busy < AUTO_DRAM_PERCENT && 100 * prediction->tensor_busy < AUTO_TENSOR_PERCENT;
}

// The launcher drops a cluster that does not pay, unless its blocks multiply as one. So lone blocks gain
// little.
static bool may_win_alone(const Chooser *chooser, const Launch *launch, Candidate clustered) {
    double to_beat = chooser->solved.at[0].milliseconds * AUTO_ALONE_PERCENT / 100;
    return launch->cluster > 1 && (launch->cluster_required || clustered.milliseconds <= to_beat);
}

// Gives whether it is worth solving with no cluster too.
static bool solve_candidate(Chooser *chooser, Arena *arena, Candidate candidate) {
    Job *trial = load_trial(chooser, arena, candidate);
    if (!trial)
        return false;
    // Such a split has a large graph, which is slow to solve and seldom near the hope of another.
    trial->is_hasty = chooser->solved.count && !candidate.is_last_resort;
    bool is_solved = choose_and_solve(trial);
    if (!is_solved && trial->is_hasty && !candidate.runs)
        VEC_PUSH(chooser->job->arena, &chooser->misfits, (Misfit){candidate.point, true});
    if (!is_solved || trial->kernel.starves_mmas || !job_plan(trial))
        return false;
    BenchOptions options = {.run = job_run_options(trial, &trial->options)};
    Speed speed;
    if (!bench_predict(trial->diag, &trial->plan, &options, &speed))
        return false;
    candidate.predicted = speed.prediction.milliseconds;
    candidate.milliseconds = weighed_time(candidate, &speed.prediction);
    candidate.idles = idles(&speed.prediction);
    VEC_PUSH(chooser->job->arena, &chooser->solved, candidate);
    return may_win_alone(chooser, &trial->plan.launch, candidate);
}

// Of equals, the fewest blocks, the file's own params and the fewest runs come first.
static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left;
    const Candidate *b = right;
    if (a->milliseconds != b->milliseconds)
        return a->milliseconds < b->milliseconds ? -1 : 1;
    if (a->blocks != b->blocks)
        return a->blocks - b->blocks;
    if (a->point != b->point)
        return a->point - b->point;
    if (a->runs != b->runs)
        return a->runs - b->runs;
    return a->joiner != b->joiner ? (int)a->joiner - (int)b->joiner : a->cluster - b->cluster;
}

static void sort_candidates(Candidates *candidates) {
    if (candidates->count)
        qsort(candidates->at, (size_t)candidates->count, sizeof(Candidate), compare_candidates);
}

static bool read_small(const Chooser *chooser, Diag *diag, int point, Program *program) {
    const Job *job = chooser->job;
    const int *values = space_point(diag->arena, &chooser->space, point);
    Strings defines = {0};
    for (int i = 0; i < chooser->space.params; i++)
        VEC_PUSH(diag->arena, &defines,
                 arena_printf(diag->arena, "%s=%d", job->program.params.at[i].name, values[i]));
    return program_read(diag->arena, diag, job->root, defines.at, defines.count, program);
}

// Values that the file lists are its author's word. Others must compute what its own do, at its own sizes.
static bool keeps_meaning(const Chooser *chooser, Meaning *meaning, int point) {
    Diag ignored = {.arena = chooser->job->arena};
    Program small;
    if (!chooser->space.automatic || !point)
        return true;
    if (!meaning->outputs &&
        !(read_small(chooser, &ignored, 0, &small) && meaning_take(ignored.arena, &small, meaning)))
        return false;
    return read_small(chooser, &ignored, point, &small) && meaning_is_kept(&ignored, meaning, &small);
}

static void solve_hopes(Chooser *chooser, Arena *scratch) {
    const Options *options = &chooser->job->options;
    Meaning meaning = {0};
    Ints kept = {0};
    Ints changed = {0};
    int attempts = 0;
    VEC_EACH (hope, &chooser->hopes) {
        const Candidate *best = chooser->solved.count ? chooser->solved.at : NULL;
        if (best &&
            (attempts >= AUTO_ATTEMPTS || hope->milliseconds * AUTO_GAIN_PERCENT / 100 >= best->milliseconds))
            return;
        if (watch_cancelled(&options->watch) || ints_find(&changed, hope->point) >= 0 ||
            is_too_large(chooser, scratch, hope->point))
            continue;
        attempts++;
        double to_beat = best ? best->milliseconds : INFINITY;
        int known = chooser->solved.count;
        arena_free(scratch);
        Candidate alone = *hope;
        alone.cluster = 1;
        if (solve_candidate(chooser, scratch, *hope) && !options->cluster)
            solve_candidate(chooser, scratch, alone);
        bool wins = false;
        for (int i = known; i < chooser->solved.count; i++)
            wins |= chooser->solved.at[i].milliseconds < to_beat;
        if (wins && ints_find(&kept, hope->point) < 0)
            wins = keeps_meaning(chooser, &meaning, hope->point) ||
                   !ints_add(chooser->job->arena, &changed, hope->point);
        if (wins)
            ints_add(chooser->job->arena, &kept, hope->point);
        else
            chooser->solved.count = known;
        sort_candidates(&chooser->solved);
    }
}

static void search(Chooser *chooser, int blocks) {
    Job *job = chooser->job;
    Arena *scratch = arena_child(job->arena);
    chooser->hopes.count = chooser->misfits.count = 0;
    for (int point = 0; point < chooser->space.points && job_go_on(job); point++) {
        watch_report(&job->options.watch, "choosing params", (double)point / chooser->space.points);
        survey_point(chooser, scratch, (Candidate){.point = point, .blocks = blocks});
        arena_free(scratch);
    }
    sort_candidates(&chooser->hopes);
    solve_hopes(chooser, scratch);
    arena_free(scratch);
}

// Blocks that share an SM hide one another's latencies.
static bool wants_more_blocks(const Chooser *chooser) {
    const Job *job = chooser->job;
    return !job->options.blocks && !job->step && chooser->solved.count && chooser->solved.at[0].idles;
}

static void report_choice(const Chooser *chooser, Candidate best, int first_define) {
    Job *job = chooser->job;
    text_add(&job->summary, "auto:");
    for (int i = first_define; i < job->options.defines.count; i++)
        text_printf(&job->summary, " -D %s", job->options.defines.at[i]);
    if (best.cluster)
        text_printf(&job->summary, " --cluster=%d", best.cluster);
    if (best.runs)
        text_printf(&job->summary, " --split=%d", best.runs);
    if (best.joiner != JOINER_LAST)
        text_printf(&job->summary, " --join=%s", JOINER_NAMES[best.joiner]);
    if (best.blocks)
        text_printf(&job->summary, " --blocks=%d", best.blocks);
    if (!best.cluster && !best.runs && !best.blocks && first_define == job->options.defines.count)
        text_add(&job->summary, " as given");
    text_printf(&job->summary, ", predicted to take %.4g ms\n", best.predicted);
}

bool job_choose_for_sizes(Job *job) {
    Options *options = &job->options;
    options->automatic = false; // a fork of this job has its effect already
    Chooser chooser = {.job = job,
                       .sms = (int)min_of(job->target.sms, options->sms ? options->sms : INT32_MAX)};
    chooser.inputs = data_paths(job->diag, &job->program, "--in",
                                (TensorFiles){options->inputs.at, options->inputs.count});
    if (!chooser.inputs || !space_make(job, &chooser.space))
        return false;
    search(&chooser, 0);
    for (int blocks = 2; blocks <= MAX_SM_BLOCKS && wants_more_blocks(&chooser); blocks *= 2)
        search(&chooser, blocks);
    if (!job_go_on(job))
        return false;
    if (!chooser.solved.count) {
        text_add(&job->summary,
                 "auto: no choice has a prediction at these sizes, so the file's own params stand\n");
        return true;
    }
    int first_define = options->defines.count;
    apply(&chooser, chooser.solved.at[0], job);
    report_choice(&chooser, chooser.solved.at[0], first_define);
    return job_load(job);
}
