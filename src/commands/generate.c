// From a job's schedule to its plan, its CUDA and its binary.
#include "commands/job.h"

#include "base/file.h"
#include "codegen/codegen.h"
#include "front/tokens.h"
#include "lower/lower.h"
#include "runtime/compile.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TRIPS = 12, MAX_STEALS = 1000000000 };

static bool read_policy(const Job *job, WorkChoice *choice) {
    static const char AT_MOST[] = "at-most-";
    static const char SUFFIX[] = ".cu";
    const char *word = job->options.policy;
    size_t length = strlen(word);
    choice->limited = true;
    choice->most_steals = GREEDY;
    if (length >= strlen(SUFFIX) && !strcmp(word + length - strlen(SUFFIX), SUFFIX)) {
        choice->policy = file_read(job->arena, job->diag, word, MAX_CUDA_BYTES);
        return choice->policy != NULL;
    }
    const char *digits = strncmp(word, AT_MOST, strlen(AT_MOST)) ? "" : word + strlen(AT_MOST);
    if (*digits && !digits[strspn(digits, "0123456789")] && strtoll(digits, NULL, 10) <= MAX_STEALS)
        choice->most_steals = (int)strtol(digits, NULL, 10);
    else if (strcmp(word, "greedy") != 0)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "--policy takes greedy, at-most-N with N from 0 to %d, or FILE.cu; not '%s'",
                         MAX_STEALS, word);
    return true;
}

// --policy implies stealing, and --devices a plan.
static bool choose_work(const Job *job, WorkChoice *choice) {
    const Options *options = &job->options;
    *choice = (WorkChoice){.tiles = (Tiles)options->tiles, .devices = (int)options->devices};
    choice->dependent = options->dependent_launch;
    choice->drains = options->no_overlap;
    choice->block_groups = job->within && !job->within->each ? job->within->groups : 0;
    if (choice->tiles == TILES_BY_TRIPS && (options->policy || options->devices))
        choice->tiles = options->policy ? TILES_STEAL : TILES_PLANNED;
    if (options->policy && choice->tiles != TILES_STEAL)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--policy applies only to --tiles=steal");
    if (options->devices && choice->tiles != TILES_PLANNED)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--devices applies only to --tiles=planned");
    if (options->devices > 1 && job->command == COMMAND_BENCH)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "'twillc bench' times one device, and takes no --devices");
    return !options->policy || read_policy(job, choice);
}

bool job_plan(Job *job) {
    if (job->chain)
        return steps_plan(job);
    WorkChoice choice;
    if (!choose_work(job, &choice))
        return false;
    if (!job->is_kernel) {
        program_of_graph(job->arena, &job->graph,
                         job->options.trips < 0 ? DEFAULT_TRIPS : (int)job->options.trips, &job->program);
        lower_graph(job->arena, &job->graph, &job->program, &job->kernel);
    }
    return plan_build(job->arena, job->diag, &job->kernel, &job->schedule, &choice, job_dump(job),
                      &job->plan) &&
           plan_check(job->arena, job->diag, &job->plan);
}

const Source *job_generate(Job *job) {
    Text text = {.arena = job->arena};
    if (job->chain)
        codegen_chain(&text, job->chain);
    else
        codegen_cuda(&text, &job->plan);
    Source source = {arena_printf(job->arena, "%s.cu", job->program.name), text.data, text.length};
    return arena_copy(job->arena, &source, sizeof source);
}

Binary *job_binary(Job *job, const Source *cuda) {
    const Source *known = job->assembled ? job->assembled->cuda : NULL;
    if (known && known->size == cuda->size && !memcmp(known->text, cuda->text, cuda->size) &&
        !strcmp(known->path, cuda->path))
        return job->assembled;
    Binary binary = {.arena = job->arena, .launch = &job->plan.launch, .cuda = cuda};
    return arena_copy(job->arena, &binary, sizeof binary);
}
