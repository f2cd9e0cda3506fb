// Runs another program, and takes what it prints.
#ifndef TWILL_BASE_PROCESS_H
#define TWILL_BASE_PROCESS_H

#include "base/diag.h"

typedef struct Finished {
    bool started, succeeded;
    const Source *output, *errors;
} Finished;

// `words` ends with NULL, and its first is looked for on PATH. `input`, which may be NULL, is a file that the
// program has as its standard input. False, with an error, if its output cannot be kept or passes `limit`
// bytes.
bool process_run(Diag *diag, const char *const *words, const Source *input, size_t limit, Finished *finished);

#endif
