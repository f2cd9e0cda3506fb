// `tune`: checks what it is asked, runs its stages, and reports.
#include "tune/tuner.h"

#include "base/file.h"
#include "base/integer.h"
#include "results/result.h"
#include "runtime/census.h"
#include "runtime/data.h"
#include "tune/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TOP = 10 };

// I and I + N name one shard, so that arrays of jobs may count from 0 or from 1.
static bool read_shard(Tuner *tuner) {
    const char *text = tuner->job->options.shard;
    if (!text)
        return true;
    char *slash, *end = NULL;
    long index = strtol(text, &slash, 10),
         count = slash > text && *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (!end || *end || count < 1 || count > MAX_POINTS || index < 0 || index > count)
        return diag_fail(
            tuner->job->diag, STATUS_BAD_INPUT,
            "--shard takes I/N, with N from 1 to %d and I from 1 to N or from 0 to N - 1; not '%.60s'",
            MAX_POINTS, text);
    tuner->shard = (int)((index + count - 1) % count);
    tuner->shards = (int)count;
    return true;
}

// Before the work, not after it.
static bool check_csv(const Job *job) {
    const char *csv = job->options.csv, *output = job->options.output;
    if (!csv)
        return true;
    if (!strcmp(csv, "-"))
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "--csv takes a file; --format=csv writes to standard output");
    if (output && (!strcmp(csv, output) || file_same(csv, output)))
        return diag_fail(job->diag, STATUS_BAD_INPUT, "-o and --csv both name %s", csv);
    return !access(csv, W_OK) || (errno == ENOENT && !access(file_beside(job->arena, csv, "."), W_OK)) ||
           diag_fail(job->diag, STATUS_BAD_INPUT, "cannot write %s: %s", csv, strerror(errno));
}

static bool check_options(const Job *job) {
    const Options *options = &job->options;
    Options by_name = {.output = options->output, .format = -1};
    if (options_format(&by_name) > FORMAT_JSON)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "-o saves the result as JSON; --csv=FILE writes the rows, and --format prints them");
    if (options->profile && options->device == DEVICE_EMULATOR)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "--profile needs a GPU, not the emulator");
    return check_csv(job);
}

// The machine is the GPU's, unless something names one. A smaller GPU than the machine is predicted as it is.
static bool load(Tuner *tuner, bool merging) {
    Job *job = tuner->job;
    Gpu *gpu = &tuner->gpu;
    job->capability = gpu->capability;
    if (!job_load(job))
        return false;
    if (gpu->name && gpu->capability != job->target.chip->capability) {
        gpu->lack = arena_printf(job->arena, "the GPU (%s) is sm_%d, and the machine is sm_%d", gpu->name,
                                 gpu->capability, job->target.chip->capability);
        gpu->name = NULL;
    }
    return !gpu->name || merging || job->options.sms || gpu->sms >= job->target.sms ||
           options_set(job->arena, job->diag, &job->options, "sms", arena_printf(job->arena, "%d", gpu->sms));
}

// A tensor file or a size that is wrong would drop every candidate for one reason.
static bool check_problem(const Job *job) {
    const Options *options = &job->options;
    const char **paths = data_paths(job->diag, &job->program, "--in",
                                    (TensorFiles){options->inputs.at, options->inputs.count});
    Census census;
    return paths && census_take(job->diag, &job->program, paths, (uint64_t)options->seed, 1, &census) &&
           (census.work_tiles || diag_fail(job->diag, STATUS_BAD_INPUT,
                                           "at these sizes %s has no work tile to time", job->program.name));
}

static bool begin_findings(Tuner *tuner) {
    Job *job = tuner->job;
    if (!space_make(job, &tuner->space))
        return false;
    Findings *findings = &tuner->findings;
    *findings = (Findings){.name = yaml_get(job->root, "name")->text,
                           .kernel = job->root->place.source->text,
                           .arch = arena_printf(job->arena, "sm_%d", job->target.chip->capability),
                           .options = tuned_options(job),
                           .identity = tuned_identity(job, tuner->space.searched, tuner->space.automatic),
                           .points = tuner->space.points};
    VEC_EACH (param, &job->program.params)
        VEC_PUSH(job->arena, &findings->params, param->name);
    VEC_EACH (size, &job->program.sizes)
        VEC_PUSH(job->arena, &findings->sizes,
                 (Entry){size->name, arena_printf(job->arena, "%d", size->value.i)});
    return true;
}

static bool run_best(Tuner *tuner, int top) {
    const Options *options = &tuner->job->options;
    if (!tuner->gpu.name && (options->device == DEVICE_GPU || options->profile))
        return diag_fail(tuner->job->diag, STATUS_MISSING, "nothing was timed: %s", tuner->gpu.lack);
    if (!tuner_simulate(tuner, top))
        return false;
    if (tuner->gpu.name || options->device == DEVICE_EMULATOR)
        return tuner_measure(tuner, top) && (!options->profile || tuner_profile(tuner));
    text_printf(&tuner->job->summary, "note: %s: %s\n",
                tuner->findings.device
                    ? "nothing more was timed"
                    : "the ranking is simulated or predicted, and nothing was run or timed",
                tuner->gpu.lack);
    return true;
}

static void write_heading(Text *out, const Tuner *tuner, const int *counts) {
    const Findings *findings = &tuner->findings;
    text_printf(out, "%s for %s", findings->name, findings->arch);
    VEC_EACH (size, &findings->sizes)
        text_printf(out, "%s%s=%s", size == findings->sizes.at ? " at " : " ", size->name, size->value);
    text_printf(out, "\n%d of %d combinations of params", findings->searched, findings->points);
    const char *separator = tuner->space.automatic ? ", of the tile sizes " : ", of ";
    for (int i = 0; i < findings->params.count; i++)
        if (tuner->space.searched[i]) {
            text_printf(out, "%s%s", separator, findings->params.at[i]);
            separator = ", ";
        }
    separator = "; candidates: ";
    for (Standing standing = 0; standing < STANDING_COUNT; standing++)
        if (counts[standing]) {
            text_printf(out, "%s%d %s", separator, counts[standing], standing_name(standing));
            separator = ", ";
        }
    if (findings->device)
        text_printf(out, "\ntimed on %s", findings->device);
    text_add(out, "\n\n");
}

static void advise(const Tuner *tuner) {
    Job *job = tuner->job;
    const Candidate *best = tuner->findings.candidates.at;
    if (tuner->shards > 1 || !best || !candidate_is_usable(best))
        return;
    bool sized = false;
    VEC_EACH (define, &job->options.defines)
        VEC_EACH (size, &job->program.sizes)
            sized |=
                !strncmp(*define, size->name, strlen(size->name)) && (*define)[strlen(size->name)] == '=';
    if (!sized && job->program.sizes.count && best->figures.waves < 1)
        text_add(&job->summary,
                 "note: the file's own sizes do not fill the GPU; give the ones that matter with -D\n");
    if (job->options.output && !file_is_stream(job->options.output))
        text_printf(&job->summary, "note: 'twillc %s' builds the best, %s\n", job->options.output,
                    candidate_params(job->arena, &tuner->findings, best));
}

static void print(const Tuner *tuner, const int *counts, int shown) {
    Job *job = tuner->job;
    const Findings *findings = &tuner->findings;
    Format format = job->options.format >= 0 ? (Format)job->options.format : FORMAT_TEXT;
    if (format == FORMAT_TEXT) {
        write_heading(&job->output, tuner, counts);
        ranking_write(&job->output, findings, shown);
    } else if (format == FORMAT_JSON) {
        result_write(&job->output, findings);
    } else if (format == FORMAT_CSV) {
        Table all = ranking_data_set(job->arena, findings);
        table_write_csv(&job->output, &all);
    } else {
        Table best = ranking_table(job->arena, findings, shown);
        if (best.rows.count)
            (format == FORMAT_LATEX ? table_write_latex : table_write_markdown)(&job->output, &best);
    }
}

static bool write_csv(const Tuner *tuner) {
    Job *job = tuner->job;
    Table all = ranking_data_set(job->arena, &tuner->findings);
    Text csv = {.arena = job->arena};
    table_write_csv(&csv, &all);
    return file_write(job->diag, job->options.csv, csv.data, csv.length);
}

// A stream under -o gets the result, once and in place of the ranking.
static bool report(Tuner *tuner, int top) {
    Job *job = tuner->job;
    Findings *findings = &tuner->findings;
    sort_by_rank(&findings->candidates);
    int counts[STANDING_COUNT] = {0};
    VEC_EACH (candidate, &findings->candidates)
        counts[candidate->standing]++;
    bool streamed = job->options.output && file_is_stream(job->options.output);
    if (streamed && job->options.format < 0)
        job->options.format = FORMAT_JSON;
    print(tuner, counts, (int)max_of(top, DEFAULT_TOP));
    advise(tuner);
    if ((streamed && !job_write(job)) || (job->options.csv && !write_csv(tuner)))
        return false;
    int right = counts[STANDING_MEASURED] + counts[STANDING_EMULATED];
    if (!right && counts[STANDING_FAILED])
        return diag_fail(job->diag, STATUS_NO, "no candidate that was run gave the right result");
    // A shard may well have none.
    return right || counts[STANDING_PREDICTED] || findings->searched < findings->points ||
           diag_fail(job->diag, STATUS_NO, "no candidate can be used");
}

bool job_tune(Job *job) {
    Tuner *tuner = NEW(job->arena, Tuner, 1);
    *tuner = (Tuner){.job = job, .shards = 1};
    Results results = {0};
    if (!check_options(job) || !read_shard(tuner) || !tuner_read_results(job, &results) ||
        (job->options.device != DEVICE_EMULATOR && !tuner_find_gpu(tuner)) || !load(tuner, results.count))
        return false;
    if (job->chain)
        return steps_tune(job);
    if (!check_problem(job) || !begin_findings(tuner) || !tuner_resume(tuner, &results) || !tuner_save(tuner))
        return false;
    int top = job->options.top ? (int)job->options.top : DEFAULT_TOP;
    bool done = tuner_search(tuner) && run_best(tuner, top);
    if (done && tuner->shards > 1) // the last of the shards that share a file reports the whole search
        done = tuner_add_saved(tuner, job->arena, &tuner->findings);
    return report(tuner, top) && done;
}
