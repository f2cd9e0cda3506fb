// What other runs of `tune` found: the shards to merge, and the file that this run saves to, which earlier
// runs have written and other shards may be writing.
#include "tune/tuner.h"

#include "results/result.h"

#include <math.h>
#include <string.h>

bool tuner_read_results(Job *job, Results *results) {
    bool lacks_kernel = result_is_at(job->arena, job->path);
    for (int i = !lacks_kernel; i < job->paths.count; i++) {
        Findings findings;
        if (!result_load(job->arena, job->diag, job->paths.at[i], &findings))
            return false;
        VEC_PUSH(job->arena, results, findings);
    }
    if (lacks_kernel && !(job->root = result_kernel(job->arena, job->diag, job->path, &results->at[0])))
        return false;
    return !results->count || tuned_adopt(job, &results->at[0], true);
}

static const Entry *first_missing(const Entries *entries, const Entries *others, bool across_releases) {
    VEC_EACH (entry, entries) {
        bool found = across_releases && tuned_changes_with_release(entry);
        VEC_EACH (other, others)
            found |= !strcmp(entry->name, other->name) && !strcmp(entry->value, other->value);
        if (!found)
            return entry;
    }
    return NULL;
}

// The first thing that tells two searches apart, or NULL. Across releases, machines need only have one chip.
static const char *difference(const Findings *own, const Findings *other, bool across_releases) {
    const Entry *entry = first_missing(&own->identity, &other->identity, across_releases);
    if (!entry)
        entry = first_missing(&other->identity, &own->identity, across_releases);
    if (entry)
        return entry->name;
    if (across_releases && (!other->arch || strcmp(own->arch, other->arch) != 0))
        return "machine";
    bool alike = own->params.count == other->params.count;
    for (int i = 0; alike && i < own->params.count; i++)
        alike = findings_param(other, own->params.at[i]) >= 0;
    return alike || !other->candidates.count ? NULL : "params";
}

// Of two accounts of one candidate, the one that knows more. A failure on a device outweighs a success.
static int knowledge(const Candidate *candidate) {
    if (candidate->standing == STANDING_FAILED)
        return INT16_MAX;
    int known = candidate->schedule && candidate->standing != STANDING_PREDICTED;
    for (int figure = 0; figure < figure_count(); figure++)
        known += 2 * !isnan(figure_get(&candidate->figures, figure));
    return known;
}

static bool is_same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

// Findings that take in the candidates of others.
typedef struct Merger {
    const Tuner *tuner;
    Arena *arena;
    Findings *findings;
    Ints *of_point; // the indices of each point's candidates
    bool retries;   // what hung or crashed is forgotten, so that it is tried again
} Merger;

static Merger merger_into(const Tuner *tuner, Arena *arena, Findings *findings) {
    Merger merger = {tuner, arena, findings, .of_point = NEW(arena, Ints, tuner->space.points)};
    for (int i = 0; i < findings->candidates.count; i++)
        VEC_PUSH(arena, &merger.of_point[findings->candidates.at[i].point], i);
    return merger;
}

static void merge_candidate(const Merger *merger, Candidate candidate) {
    Candidates *all = &merger->findings->candidates;
    Ints *siblings = &merger->of_point[candidate.point];
    VEC_EACH (index, siblings) {
        Candidate *known = &all->at[*index];
        // One with no cluster stands for its whole point.
        if (isnan(known->figures.cluster) || isnan(candidate.figures.cluster) ||
            (known->figures.cluster == candidate.figures.cluster &&
             is_same_number(known->figures.alternative, candidate.figures.alternative))) {
            *known = knowledge(&candidate) > knowledge(known) ? candidate : *known;
            return;
        }
    }
    merger->findings->searched += !siblings->count;
    VEC_PUSH(merger->arena, siblings, VEC_PUSH(merger->arena, all, candidate));
}

static bool merge(const Merger *merger, const char *path, const Findings *other) {
    const Tuner *tuner = merger->tuner;
    Findings *own = merger->findings;
    const char *device = own->device ? own->device : tuner->gpu.name;
    if (other->device && device && strcmp(other->device, device) != 0)
        return diag_fail(tuner->job->diag, STATUS_BAD_INPUT,
                         "%s was timed on %.60s, and those times cannot be ranked with any on %.60s", path,
                         other->device, device);
    if (other->device)
        own->device = other->device;
    VEC_EACH (saved, &other->candidates) {
        Candidate candidate = *saved;
        int *params = NEW(merger->arena, int, other->params.count);
        for (int i = 0; i < other->params.count; i++)
            params[i] = saved->params[findings_param(other, own->params.at[i])];
        candidate.params = params;
        candidate.point = space_find(&tuner->space, candidate.params);
        bool again = merger->retries &&
                     (candidate.standing == STANDING_TIMED_OUT || candidate.standing == STANDING_CRASHED);
        if (again) {
            candidate.standing = STANDING_PREDICTED;
            candidate.reason = NULL;
        }
        if (candidate.point >= 0 && (!again || candidate.schedule))
            merge_candidate(merger, candidate);
    }
    return true;
}

// Anything else in that file is replaced, as any output is.
static bool resume_output(const Merger *merger) {
    Job *job = merger->tuner->job;
    const char *path = job->options.output;
    if (!path || !result_is_at(job->arena, path))
        return true;
    Findings earlier;
    if (!result_load(job->arena, job->diag, path, &earlier))
        return false;
    const char *differs = difference(merger->findings, &earlier, false);
    if (differs) {
        text_printf(&job->summary, "note: '%.60s' is not as in %s, so the search begins anew\n", differs,
                    path);
        return true;
    }
    if (earlier.searched)
        text_printf(&job->summary, "note: %s had %d of %d combinations of params already\n", path,
                    earlier.searched, earlier.points);
    return merge(merger, path, &earlier);
}

bool tuner_resume(Tuner *tuner, const Results *results) {
    Job *job = tuner->job;
    Merger merger = merger_into(tuner, job->arena, &tuner->findings);
    merger.retries = job->options.timeout != 0;
    for (int i = 0; i < results->count; i++) {
        const Findings *result = &results->at[i];
        const char *path = job->paths.at[job->paths.count - results->count + i];
        bool across_releases = tuned_is_of_earlier_release(result);
        const char *differs = difference(&tuner->findings, result, across_releases);
        if (differs)
            return diag_fail(job->diag, STATUS_BAD_INPUT, "%s is of another search: its '%.60s' differs",
                             path, differs);
        if (!merge(&merger, path, result))
            return false;
        if (across_releases)
            text_printf(&job->summary, "note: the figures in %s are those of an earlier release\n", path);
    }
    return resume_output(&merger);
}

bool tuner_add_saved(const Tuner *tuner, Arena *arena, Findings *findings) {
    const char *path = tuner->job->options.output;
    Findings saved;
    if (!path || !result_is_at(arena, path) || !result_load(arena, &(Diag){.arena = arena}, path, &saved))
        return true;
    if (difference(findings, &saved, false))
        return true;
    Merger merger = merger_into(tuner, arena, findings);
    return merge(&merger, path, &saved);
}
