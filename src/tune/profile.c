// The stage of `tune` that collects counters. Nsight Compute must start the program that it profiles, so it
// is given `twillc bench`, and files in a private folder.
#include "tune/tuner.h"

#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Profiler {
    Tuner *tuner;
    const char *folder, *kernel, *schedule;
} Profiler;

static void remove_files(void *state) {
    const Profiler *profiler = state;
    unlink(profiler->kernel);
    unlink(profiler->schedule);
    rmdir(profiler->folder);
}

// This program, unless it only links the library.
static const char *find_twillc(Arena *arena) {
    char path[PATH_MAX] = {0};
    bool found = readlink("/proc/self/exe", path, sizeof path - 1) > 0 && !strcmp(basename(path), "twillc");
    return found ? arena_printf(arena, "%s", path) : "twillc";
}

static Strings bench_command(const Profiler *profiler, const Job *job) {
    Arena *arena = job->arena;
    const char *const first[] = {find_twillc(arena), "bench",           profiler->kernel, "--device=gpu",
                                 "--repeats=1",      "--check-tiles=1", "--schedule",     profiler->schedule,
                                 "--name",           job->program.name};
    Strings words = {0};
    for (int i = 0; i < COUNT_OF(first); i++)
        VEC_PUSH(arena, &words, first[i]);
    // The copy of the kernel file cannot find a machine file that lies beside the original.
    const YamlNode *machine = yaml_get(job->root, "machine");
    const char *beside =
        machine && machine->text ? file_beside(arena, job->root->place.source->path, machine->text) : "";
    if (!strcmp(job->machine_map->place.source->path, beside))
        VEC_PUSH(arena, &words, arena_printf(arena, "--machine=%s", beside));
    Entries options = tuned_options(job);
    VEC_EACH (option, &options)
        if (strcmp(option->name, "alternatives") != 0)
            VEC_PUSH(arena, &words,
                     arena_printf(arena, "--%s%s%s", option->name, *option->value ? "=" : "", option->value));
    VEC_PUSH(arena, &words, arena_printf(arena, "--cluster=%d", (int)job->options.cluster));
    VEC_PUSH(arena, &words, NULL);
    return words;
}

static int profile_candidate(void *context, int task, int output) {
    const Profiler *profiler = context;
    const Candidate *candidate = tuner_candidate(profiler->tuner, task);
    Job *job;
    if (!tuner_job(profiler->tuner, candidate, &job) ||
        !file_write(job->diag, profiler->schedule, candidate->schedule, strlen(candidate->schedule)))
        return dprintf(output, "%s", diag_text(job->diag)) < 0;
    const char *entries = arena_printf(job->arena, "regex:^%s", job->plan.launch.entry);
    ncu_exec(job->arena, entries, bench_command(profiler, job).at, output);
    dprintf(output, "==ERROR== not found; install Nsight Compute, and put ncu on PATH or set CUDA_HOME\n");
    return EXIT_FAILURE;
}

static bool take_profile(void *context, int task, const WorkerReport *report) {
    Tuner *tuner = ((Profiler *)context)->tuner;
    Arena *arena = tuner->job->arena;
    Candidate *candidate = tuner_candidate(tuner, task);
    candidate->reason = ncu_parse(arena, text_string(&report->output), candidate->figures.counters);
    if (candidate->reason && report->ending == ENDED_LATE)
        candidate->reason = arena_printf(arena, "ncu %s", report->how);
    tuner->finished++;
    tuner->changed = true;
    return true;
}

bool tuner_profile(Tuner *tuner) {
    Job *job = tuner->job;
    tuner->tasks = (Ints){0};
    for (int i = 0; i < tuner->findings.candidates.count; i++)
        if (tuner_wants_counters(tuner, &tuner->findings.candidates.at[i]))
            VEC_PUSH(job->arena, &tuner->tasks, i);
    if (!tuner->tasks.count)
        return true;
    const char *temporary = getenv("TMPDIR");
    char *folder = arena_printf(job->arena, "%s/twill-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return diag_fail(job->diag, STATUS_BAD_INPUT, "cannot make %s: %s", folder, strerror(errno));
    Profiler *profiler = NEW(job->arena, Profiler, 1);
    *profiler = (Profiler){tuner, folder, arena_printf(job->arena, "%s/kernel.yaml", folder),
                           arena_printf(job->arena, "%s/schedule.json", folder)};
    Cleanup *cleanup = arena_defer(job->arena, remove_files, profiler);
    const Source *kernel = job->root->place.source;
    bool done =
        file_write(job->diag, profiler->kernel, kernel->text, kernel->size) &&
        tuner_run(
            tuner, "profiling",
            (Workers){.at_once = 1, .context = profiler, .work = profile_candidate, .take = take_profile});
    cleanup_run(cleanup);
    int lacking = 0;
    VEC_EACH (index, &tuner->tasks)
        lacking += tuner_wants_counters(tuner, &tuner->findings.candidates.at[*index]);
    return done && (lacking < tuner->tasks.count ||
                    diag_fail(job->diag, STATUS_MISSING, "no candidate was profiled: %s",
                              tuner_candidate(tuner, 0)->reason));
}
