// The stage of `tune` that runs candidates. Each candidate has the GPU to itself, in a process of its own;
// the caller never opens the driver, which does not survive a fork.
#include "tune/tuner.h"

#include "base/integer.h"
#include "runtime/compile.h"
#include "tune/power.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROBE_SECONDS = 60, FINALISTS_SHARE = 4 };
static const double LEAST_LAUNCH_MS = 0.1; // with the emptying of the cache before it

static int probe(void *context, int task, int output) {
    (void)task;
    Diag diag = {.arena = ((Tuner *)context)->job->arena};
    Driver *gpu = gpu_open(&diag);
    if (!gpu)
        return dprintf(output, "0 0 %s", reason_of(&diag)) < 0;
    dprintf(output, "%d %d %s", gpu->capability, gpu->sm_count, gpu->name);
    gpu->close(gpu);
    return 0;
}

static bool take_probe(void *context, int task, const WorkerReport *report) {
    (void)task;
    Tuner *tuner = context;
    Gpu *gpu = &tuner->gpu;
    if (report->ending != ENDED_WELL || !report->output.length) {
        gpu->lack = arena_printf(tuner->job->arena, "the process that opened the GPU %s",
                                 report->how ? report->how : "gave no answer");
        return true;
    }
    char *rest;
    gpu->capability = (int)strtol(report->output.data, &rest, 10);
    gpu->sms = (int)strtol(rest, &rest, 10);
    *(gpu->capability ? &gpu->name : &gpu->lack) = rest + 1;
    return true;
}

bool tuner_find_gpu(Tuner *tuner) {
    Workers one = {.tasks = 1, .seconds = PROBE_SECONDS, .context = tuner, .work = probe, .take = take_probe};
    return workers_run(tuner->job->arena, tuner->job->diag, &one);
}

// Lists the wanted candidates of the first `points` points, in the candidates' order: the first of each, or
// all.
void tuner_list_points(Tuner *tuner, int points, bool all, bool (*wants)(const Tuner *, const Candidate *)) {
    const Candidates *candidates = &tuner->findings.candidates;
    bool *chosen = NEW(tuner->job->arena, bool, tuner->space.points);
    tuner->tasks = (Ints){0};
    for (int i = 0; i < candidates->count; i++) {
        const Candidate *candidate = &candidates->at[i];
        if (isnan(candidate->figures.predicted_ms) || (chosen[candidate->point] ? !all : points-- <= 0))
            continue;
        chosen[candidate->point] = true;
        if (wants(tuner, candidate))
            VEC_PUSH(tuner->job->arena, &tuner->tasks, i);
    }
}

Candidate *tuner_candidate(const Tuner *tuner, int task) {
    return &tuner->findings.candidates.at[tuner->tasks.at[task]];
}

static bool is_emulating(const Tuner *tuner) {
    return tuner->job->options.device == DEVICE_EMULATOR;
}

bool tuner_wants_counters(const Tuner *tuner, const Candidate *candidate) {
    bool lacks = tuner->job->options.profile && candidate->standing == STANDING_MEASURED;
    for (int i = 0; i < NCU_COUNTERS; i++)
        lacks &= isnan(candidate->figures.counters[i]) != 0;
    return lacks;
}

// The power is read while a candidate is timed, so one that was timed without --profile is timed again.
static bool wants_run(const Tuner *tuner, const Candidate *candidate) {
    if (candidate->standing == STANDING_PREDICTED)
        return true;
    return !is_emulating(tuner) &&
           (candidate->standing == STANDING_EMULATED ||
            (tuner_wants_counters(tuner, candidate) && isnan(candidate->figures.power_w)));
}

static bool adds_to_a_tensor(const Program *program) {
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_ADD_TO)
            return true;
    return false;
}

// A sample of work tiles cannot judge what several of them add up. The file's own sizes can be judged whole.
static bool validate_sums(const Tuner *tuner, Job *job, const int *params, Binary *binary, RunOptions run) {
    Program small;
    run.inputs.count = 0;
    run.draws = DRAW_NAMES[DRAW_NORMAL];
    run.device = is_emulating(tuner) ? DEVICE_EMULATOR : DEVICE_GPU;
    if (!tuner_read_small(tuner, job->diag, params, &small))
        return false;
    small.name = job->program.name;
    return run_kernel(job->arena, job->diag, &small, binary, &run, &(Text){.arena = job->arena});
}

static bool compile_and_time(const Tuner *tuner, Job *job, Candidate *candidate) {
    Figures *figures = &candidate->figures;
    BenchOptions options = tuner_bench_options(tuner);
    Binary *binary = job_binary(job, job_generate(job));
    if (!binary_image(job->diag, binary, ENTRY_ALIGNED))
        return false;
    figures->registers = binary->notes[ENTRY_ALIGNED].registers;
    figures->spill_bytes = binary->notes[ENTRY_ALIGNED].spill_store_bytes;
    PowerMeter *meter = job->options.profile && !is_emulating(tuner) ? power_start(job->arena) : NULL;
    if (meter)
        options.repeats =
            (int)fmax(options.repeats, ceil(POWER_MILLISECONDS / (figures->predicted_ms + LEAST_LAUNCH_MS)));
    if (is_emulating(tuner))
        options.repeats = 1;
    Speed speed;
    bool timed = bench_predict(job->diag, &job->plan, &options, &speed) &&
                 bench_measure(job->arena, job->diag, binary, &options, &speed);
    Figures measured = *figures;
    power_stop(meter, &measured.power_w, &measured.power_limit_w);
    bool unjudged = timed && speed.checked_tiles < speed.work_tiles && adds_to_a_tensor(&job->program);
    if (!timed || (unjudged && !validate_sums(tuner, job, candidate->params, binary, options.run)))
        return false;
    if (speed.emulated)
        return true;
    measured.repeats = speed.times.count;
    measured.measured_ms = speed.times.median;
    measured.p10_ms = speed.times.low;
    measured.p90_ms = speed.times.high;
    *figures = measured;
    return true;
}

// What is wrong with the data or is missing is no fault of the candidate, and would be wrong for all.
static int run_candidate(void *context, int task, int output) {
    const Tuner *tuner = context;
    Candidate candidate = *tuner_candidate(tuner, task);
    Job *job;
    bool right = tuner_job(tuner, &candidate, &job) && compile_and_time(tuner, job, &candidate);
    bool compiled = !isnan(candidate.figures.registers);
    if (job->diag->status == STATUS_MISSING || (job->diag->status == STATUS_BAD_INPUT && compiled))
        return tuner_send(tuner, output, NULL, job->diag);
    candidate.standing = is_emulating(tuner) ? STANDING_EMULATED : STANDING_MEASURED;
    if (!right)
        candidate.standing = STANDING_FAILED;
    candidate.reason = right ? NULL : reason_of(job->diag);
    return tuner_send(tuner, output, &(Candidates){&candidate, 1, 1}, NULL);
}

static bool take_run(void *context, int task, const WorkerReport *report) {
    Tuner *tuner = context;
    if (!tuner_take_candidate(tuner, task, report))
        return false;
    if (tuner_candidate(tuner, task)->standing == STANDING_MEASURED)
        tuner->findings.device = tuner->gpu.name;
    return true;
}

static bool run_listed(Tuner *tuner, const char *doing) {
    int at_once = is_emulating(tuner) ? (int)tuner->job->options.jobs : 1;
    return tuner_run(
        tuner, doing,
        (Workers){.at_once = at_once, .context = tuner, .work = run_candidate, .take = take_run});
}

// Many points are predicted to be within a few percent, and their tied schedules are predicted alike. So each
// of the best points has one candidate timed, and then the fastest of them have all theirs.
bool tuner_measure(Tuner *tuner, int top) {
    sort_by_prediction(&tuner->findings.candidates);
    tuner_list_points(tuner, top, false, wants_run);
    if (!run_listed(tuner, is_emulating(tuner) ? "emulating" : "timing"))
        return false;
    if (is_emulating(tuner))
        return true;
    sort_by_rank(&tuner->findings.candidates);
    tuner_list_points(tuner, (int)ceil_div(top, FINALISTS_SHARE), true, wants_run);
    return run_listed(tuner, "timing other clusters and schedules");
}
