// No command writes over a file that it reads.
#include "commands/job.h"

#include "base/file.h"

#include <string.h>

static void add_path(Arena *arena, Strings *paths, const char *path) {
    const char *function = path ? strstr(path, ".py:") : NULL;
    if (path)
        VEC_PUSH(arena, paths, path);
    if (function)
        VEC_PUSH(arena, paths, arena_string(arena, path, (size_t)(function - path) + strlen(".py")));
}

// Of each "TENSOR=FILE".
static void add_tensor_paths(Arena *arena, Strings *paths, const Strings *pairs) {
    VEC_EACH (pair, pairs)
        add_path(arena, paths, strchr(*pair, '=') + 1);
}

// All but the tensors of --in.
static Strings files_read(const Job *job) {
    const Options *options = &job->options;
    Strings paths = {0};
    VEC_EACH (path, &job->paths)
        add_path(job->arena, &paths, *path);
    const char *const named[] = {options->schedule, options->tuned, options->source, options->policy};
    for (int i = 0; i < COUNT_OF(named); i++)
        add_path(job->arena, &paths, named[i]);
    add_path(job->arena, &paths, options->machine);
    for (int i = 0; job->chain && i < job->chain->steps.count; i++)
        add_path(job->arena, &paths, job->chain->steps.at[i].path);
    if (job->machine_map && job->machine_map->place.source)
        add_path(job->arena, &paths, job->machine_map->place.source->path);
    add_tensor_paths(job->arena, &paths, &options->expected);
    return paths;
}

static bool check_apart(Diag *diag, const Strings *written, const Strings *read) {
    VEC_EACH (output, written)
        VEC_EACH (input, read)
            if (file_same(*output, *input))
                return diag_fail(diag, STATUS_BAD_INPUT, "the output would replace the input, %s", *input);
    return true;
}

// The runtime compares --out with --in, since a tensor may update its own file.
bool job_spares_inputs(const Job *job) {
    const Options *options = &job->options;
    Strings read = files_read(job);
    Strings reports = {0};
    Strings tensors = {0};
    add_tensor_paths(job->arena, &tensors, &options->outputs);
    if (!check_apart(job->diag, &tensors, &read))
        return false;
    add_path(job->arena, &reports, options->output);
    add_path(job->arena, &reports, options->csv);
    add_tensor_paths(job->arena, &read, &options->inputs);
    return check_apart(job->diag, &reports, &read);
}
