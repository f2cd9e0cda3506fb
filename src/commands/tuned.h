// What a result of `tune` keeps of a job, and how a job takes it up again.
#ifndef TWILL_COMMANDS_TUNED_H
#define TWILL_COMMANDS_TUNED_H

#include "commands/job.h"
#include "results/findings.h"

Entries tuned_options(const Job *job); // those given that a result keeps
// See Findings. `searched` says which params the search varies, and `automatic` that it chose their values.
Entries tuned_identity(const Job *job, const bool *searched, bool automatic);
bool tuned_is_of_earlier_release(const Findings *findings);
bool tuned_changes_with_release(const Entry *entry); // of an identity: the version, and the machine's costs
// Sets a result's options, unless they were given: those of its search, or only those that shape its kernel.
bool tuned_adopt(Job *job, const Findings *findings, bool of_search);

#endif
