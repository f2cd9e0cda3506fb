// What every stage of `tune` needs: workers, the candidates that they send back, progress and saving.
#include "tune/tuner.h"

#include "base/clock.h"
#include "base/file.h"
#include "front/read.h"
#include "results/result.h"
#include "tune/lock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 300, SAVE_SHARE = 20 }; // saving takes at most a twentieth of the time

static bool write_merged(const Tuner *tuner, Arena *arena, const char *path) {
    Findings merged = tuner->findings;
    merged.candidates = (Candidates){0};
    VEC_EACH (candidate, &tuner->findings.candidates)
        VEC_PUSH(arena, &merged.candidates, *candidate);
    if (!tuner_add_saved(tuner, arena, &merged))
        return false;
    sort_by_rank(&merged.candidates);
    Text text = {.arena = arena};
    result_write(&text, &merged);
    return file_write(tuner->job->diag, path, text.data, text.length);
}

// Shards may share the file, so each reads, merges and replaces it under a lock.
bool tuner_save(Tuner *tuner) {
    const char *path = tuner->job->options.output;
    double start = seconds_now();
    tuner->changed = false;
    if (!path || file_is_stream(path))
        return true;
    Arena *scratch = arena_child(tuner->job->arena);
    bool locked = tuner->shards == 1 || lock_take(scratch, tuner->job->diag, path);
    bool written = locked && write_merged(tuner, scratch, path);
    arena_free(scratch);
    tuner->next_save = start + SAVE_SHARE * (seconds_now() - start);
    return written;
}

static bool tick(void *context) {
    Tuner *tuner = context;
    const Watch *watch = &tuner->job->options.watch;
    char doing[100];
    snprintf(doing, sizeof doing, "%s, %d of %d", tuner->doing, tuner->finished, tuner->tasks.count);
    watch_report(watch, doing, (double)tuner->finished / tuner->tasks.count);
    if (watch_cancelled(watch))
        return diag_fail(tuner->job->diag, STATUS_NO, "interrupted%s",
                         tuner->job->options.output ? "; the same command goes on from here" : "");
    return !tuner->changed || seconds_now() < tuner->next_save || tuner_save(tuner);
}

bool tuner_run(Tuner *tuner, const char *doing, Workers workers) {
    const Options *options = &tuner->job->options;
    tuner->doing = doing;
    tuner->finished = 0;
    workers.tasks = tuner->tasks.count;
    workers.seconds = options->timeout ? (double)options->timeout : DEFAULT_TIMEOUT;
    workers.tick = tick;
    workers.ticked = tuner;
    bool done = workers_run(tuner->job->arena, tuner->job->diag, &workers);
    return (!tuner->changed || tuner_save(tuner)) && done;
}

// A failure travels as its status, its line and its column, and then its texts. Each ends in a zero byte.
static void write_failure(Text *out, const Diag *failure) {
    const char *texts[] = {failure->path, failure->cause, failure->excerpt, failure->notes};
    text_printf(out, "%d %d %d", failure->status, failure->line, failure->column);
    for (int i = 0; i < COUNT_OF(texts); i++) {
        text_bytes(out, "", 1);
        text_add(out, texts[i] ? texts[i] : "");
    }
}

static void read_failure(const char *text, Diag *failure) {
    char *end;
    failure->status = (Status)strtol(text, &end, 10);
    failure->line = (int)strtol(end, &end, 10);
    failure->column = (int)strtol(end, &end, 10);
    const char **texts[] = {&failure->path, &failure->cause, &failure->excerpt, &failure->notes};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        text += strlen(text) + 1;
        *texts[i] = *text ? text : NULL;
    }
}

// Candidates travel as a result of their own.
int tuner_send(const Tuner *tuner, int output, const Candidates *candidates, const Diag *failure) {
    Text text = {.arena = tuner->job->arena};
    Findings findings = {.name = tuner->findings.name, .params = tuner->findings.params};
    if (failure) {
        write_failure(&text, failure);
    } else {
        findings.candidates = *candidates;
        result_write(&text, &findings);
    }
    return write(output, text.data, text.length) != (ssize_t)text.length;
}

bool tuner_receive(Tuner *tuner, const WorkerReport *report, Candidate pending, Candidates *candidates) {
    Job *job = tuner->job;
    const char *text = text_string(&report->output);
    tuner->finished++;
    tuner->changed = true;
    *candidates = (Candidates){0};
    if (report->ending != ENDED_WELL || !*text) {
        pending.standing = report->ending == ENDED_LATE ? STANDING_TIMED_OUT : STANDING_CRASHED;
        pending.reason =
            arena_printf(job->arena, "its process %s", report->how ? report->how : "gave no answer");
        VEC_PUSH(job->arena, candidates, pending);
        return true;
    }
    if (*text > '0' + STATUS_OK && *text <= '0' + STATUS_MISSING) {
        read_failure(text, job->diag);
        return false;
    }
    Findings sent;
    if (!result_read(job->arena, job->diag, &(Source){"a worker's answer", text, report->output.length},
                     &sent))
        return false;
    *candidates = sent.candidates;
    VEC_EACH (candidate, candidates)
        candidate->point = pending.point;
    return true;
}

bool tuner_job(const Tuner *tuner, const Candidate *candidate, Job **job) {
    Job *fork = *job = job_fork(tuner->job, tuner->job->arena);
    fork->options.watch = (Watch){0};
    for (int i = 0; i < tuner->space.params; i++)
        if (tuner->space.searched[i])
            VEC_PUSH(fork->arena, &fork->options.defines,
                     arena_printf(fork->arena, "%s=%d", tuner->findings.params.at[i], candidate->params[i]));
    if (!isnan(candidate->figures.cluster))
        fork->options.cluster = (int64_t)candidate->figures.cluster;
    if (!candidate->schedule)
        return job_load(fork);
    fork->options.alternatives = 0;
    job_give_schedule(fork, "the saved schedule", candidate->schedule);
    return job_load(fork) && job_solve(fork) && job_plan(fork);
}

bool tuner_read_small(const Tuner *tuner, Diag *diag, const int *params, Program *program) {
    Arena *arena = diag->arena;
    const char **defines = NEW(arena, const char *, tuner->space.params);
    int count = 0;
    for (int i = 0; i < tuner->space.params; i++)
        defines[count++] = arena_printf(arena, "%s=%d", tuner->findings.params.at[i], params[i]);
    return program_read(arena, diag, tuner->job->root, defines, count, program);
}

BenchOptions tuner_bench_options(const Tuner *tuner) {
    const Options *given = &tuner->job->options;
    RunOptions run = {.device = (DeviceChoice)given->device,
                      .seed = (uint64_t)given->seed,
                      .sm_count = (int)given->sms,
                      .machine_sms = tuner->job->target.sms,
                      .unchecked = given->no_checks,
                      .inputs = {given->inputs.at, given->inputs.count}};
    return (BenchOptions){.run = run, .repeats = (int)given->repeats, .check_tiles = (int)given->check_tiles};
}

const char *reason_of(const Diag *diag) {
    int length = (int)strcspn(diag->cause, "\n");
    if (diag->path)
        return arena_printf(diag->arena, "line %d: %.*s", diag->line, length, diag->cause);
    return arena_string(diag->arena, diag->cause, (size_t)length);
}

bool tuner_take_candidate(void *context, int task, const WorkerReport *report) {
    Tuner *tuner = context;
    Candidates sent;
    if (!tuner_receive(tuner, report, *tuner_candidate(tuner, task), &sent))
        return false;
    *tuner_candidate(tuner, task) = sent.at[0];
    return true;
}
