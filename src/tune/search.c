// The stage of `tune` that needs no GPU: each point is solved, with and without clusters, and each of its
// tied schedules is planned and its time predicted.
#include "tune/tuner.h"

#include "commands/meaning.h"
#include "graph/json.h"
#include "results/result.h"
#include "smt/version.h"
#include "tune/estimate.h"

#include <string.h>

enum { DEFAULT_ALTERNATIVES = 2 };

typedef struct Search {
    Tuner *tuner;
    Meaning meaning; // `inputs` is NULL if candidates are not held to it
} Search;

static Candidate dropped(Candidate candidate, const Diag *why) {
    candidate.standing = STANDING_DROPPED;
    candidate.reason = reason_of(why);
    return candidate;
}

// It is planned from its saved schedule, as --tuned will plan it.
static Candidate predicted(const Tuner *tuner, Candidate candidate, const Job *solved, Schedule schedule) {
    Text json = {.arena = solved->arena};
    schedule.others = NULL;
    schedule_write_json(&json, &solved->graph, &schedule, solver_version(solved->arena));
    candidate.schedule = json_compact(solved->arena, text_string(&json));
    BenchOptions options = tuner_bench_options(tuner);
    Job *job;
    return tuner_job(tuner, &candidate, &job) && estimate(job->diag, &job->plan, &options, &candidate.figures)
               ? candidate
               : dropped(candidate, job->diag);
}

static bool solve_candidate(const Tuner *tuner, const Candidate *candidate, Job **job) {
    if (!tuner_job(tuner, candidate, job))
        return false;
    Options *options = &(*job)->options;
    if (!options->alternatives && !options->encoding)
        options->alternatives = DEFAULT_ALTERNATIVES;
    return job_solve(*job) && job_plan(*job);
}

static void add_schedules(const Tuner *tuner, Candidate candidate, const Job *job, Candidates *found) {
    candidate.figures.cluster = job->plan.launch.cluster;
    for (int i = 0; i <= job->schedule.other_count; i++) {
        candidate.figures.alternative = i + 1;
        Candidate next = predicted(tuner, candidate, job, i ? job->schedule.others[i - 1] : job->schedule);
        const char *last = i ? found->at[found->count - 1].reason : NULL;
        if (!last || !next.reason || strcmp(last, next.reason) != 0) // else it is no fault of the schedule
            VEC_PUSH(job->arena, found, next);
    }
}

static Candidate candidate_at(const Tuner *tuner, int task) {
    int point = tuner->tasks.at[task];
    return candidate_new(point, space_point(tuner->job->arena, &tuner->space, point));
}

static bool keeps_meaning(const Search *search, Diag *diag, const int *params) {
    Program small;
    return !search->meaning.inputs || (tuner_read_small(search->tuner, diag, params, &small) &&
                                       meaning_is_kept(diag, &search->meaning, &small));
}

static int search_point(void *context, int task, int output) {
    const Search *search = context;
    const Tuner *tuner = search->tuner;
    Candidate candidate = candidate_at(tuner, task);
    Candidates found = {0};
    Job *job;
    if (!solve_candidate(tuner, &candidate, &job) || !keeps_meaning(search, job->diag, candidate.params)) {
        VEC_PUSH(job->arena, &found, dropped(candidate, job->diag));
        return tuner_send(tuner, output, &found, NULL);
    }
    add_schedules(tuner, candidate, job, &found);
    for (int cluster = job->plan.launch.cluster / 2; cluster; cluster = job->plan.launch.cluster / 2) {
        candidate.figures.cluster = cluster;
        if (!solve_candidate(tuner, &candidate, &job)) {
            Candidate misfit = dropped(candidate, job->diag);
            misfit.reason = arena_printf(job->arena, "in clusters of %d: %s", cluster, misfit.reason);
            VEC_PUSH(job->arena, &found, misfit);
            break;
        }
        add_schedules(tuner, candidate, job, &found);
    }
    return tuner_send(tuner, output, &found, NULL);
}

static bool take_point(void *context, int task, const WorkerReport *report) {
    Tuner *tuner = ((Search *)context)->tuner;
    Candidates found;
    if (!tuner_receive(tuner, report, candidate_at(tuner, task), &found))
        return false;
    VEC_EACH (candidate, &found)
        VEC_PUSH(tuner->job->arena, &tuner->findings.candidates, *candidate);
    tuner->findings.searched++;
    return true;
}

// Values that the file lists are its author's word. Those chosen here are held to the file's own.
static void take_meaning(Search *search) {
    const Tuner *tuner = search->tuner;
    Job *job = tuner->job;
    Program small;
    if (!tuner->space.automatic || tuner->space.points == 1 || !tuner->tasks.count)
        return;
    if (tuner_read_small(tuner, &(Diag){.arena = job->arena}, space_point(job->arena, &tuner->space, 0),
                         &small) &&
        meaning_take(job->arena, &small, &search->meaning))
        return;
    search->meaning.inputs = NULL;
    text_add(&job->summary, "note: the file's own sizes do not run quickly, so nothing checks that other "
                            "tile sizes compute the same\n");
}

bool tuner_search(Tuner *tuner) {
    Job *job = tuner->job;
    bool *known = NEW(job->arena, bool, tuner->space.points);
    VEC_EACH (candidate, &tuner->findings.candidates)
        known[candidate->point] = true;
    tuner->tasks = (Ints){0};
    for (int point = tuner->shard; point < tuner->space.points; point += tuner->shards)
        if (!known[point])
            VEC_PUSH(job->arena, &tuner->tasks, point);
    Search search = {.tuner = tuner};
    take_meaning(&search);
    return tuner_run(
        tuner, "solving",
        (Workers){
            .at_once = (int)job->options.jobs, .context = &search, .work = search_point, .take = take_point});
}
