// FILE.py:NAME stands for the kernel file that the Python package makes of that function.
#include "base/file.h"
#include "base/process.h"
#include "commands/job.h"

#include <stdlib.h>
#include <string.h>

// The defines go along, since an `if` on a param is decided there.
static const Source *translate(Arena *arena, Diag *diag, const char *path, const Strings *defines) {
    const char *chosen = getenv("TWILL_PYTHON");
    const char *command[] = {chosen && *chosen ? chosen : "python3", "-m", "twill._load", path};
    Strings words = {0};
    for (int i = 0; i < COUNT_OF(command); i++)
        VEC_PUSH(arena, &words, command[i]);
    VEC_EACH (define, defines)
        VEC_PUSH(arena, &words, *define);
    VEC_PUSH(arena, &words, NULL);
    Finished finished;
    if (!process_run(diag, words.at, NULL, MAX_FILE_BYTES, &finished))
        return NULL;
    if (finished.succeeded)
        return arena_copy(arena, &(Source){path, finished.output->text, finished.output->size},
                          sizeof(Source));
    if (finished.started)
        diag_fail(diag, STATUS_BAD_INPUT, "%s gives no kernel:\n%s", path, finished.errors->text);
    else
        diag_fail(diag, STATUS_MISSING, "%s needs %s, with the package twill; TWILL_PYTHON may name another",
                  path, command[0]);
    return NULL;
}

const Source *read_source(Arena *arena, Diag *diag, const char *path, const Strings *defines) {
    const char *extension = strrchr(path, '.');
    if (extension && (!strcmp(extension, ".py") || !strncmp(extension, ".py:", strlen(".py:"))))
        return translate(arena, diag, path, defines);
    return file_read(arena, diag, path, MAX_FILE_BYTES);
}
