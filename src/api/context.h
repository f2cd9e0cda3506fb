// What stands behind a Twill, and the one way into the library.
#ifndef TWILL_API_CONTEXT_H
#define TWILL_API_CONTEXT_H

#include "commands/job.h"
#include "twill.h"

#include <locale.h>

struct Twill {
    Trap trap;
    char internal_error[sizeof(((Trap *)0)->broken) + 32];
    locale_t plain; // the "C" locale
    atomic_bool cancelled;

    Arena lasting; // the options
    Options options;
    Arena given; // the text
    const Source *text;

    Arena work; // all of the last call
    Diag diag;
    const char *error; // the diagnostic as text
    Job job;
    const TwillSchedule *schedule;
};

// Calls `work`, and gives the status that it left in the diagnostic. Within it, a broken invariant or running
// out of memory becomes that status, and numbers are read and written alike whatever the program's locale.
TwillStatus context_enter(Twill *twill, void (*work)(Twill *twill, void *state), void *state);

// The same for a command, which spends a cancellation.
TwillStatus context_command(Twill *twill, void (*work)(Twill *twill, void *state), void *state);

void context_forget(Twill *twill); // the last call's results

// Forgets them, and readies `twill->job`. False if a path is NULL and no text stands for it.
bool context_start_job(Twill *twill, Command command, const char *const *paths, int count);

#endif
