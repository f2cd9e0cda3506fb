// Schedules and binaries kept on disk, each named by a hash of all that it was made from. An entry that is
// damaged counts as absent, and one that cannot be written is done without.
#ifndef TWILL_COMMANDS_CACHE_H
#define TWILL_COMMANDS_CACHE_H

#include "commands/job.h"

// Like job_solve and binary_image. `folder` is NULL for no cache.
bool cache_solve(Job *job, const char *folder);
const KernelImage *cache_compile(Diag *diag, const char *folder, Binary *binary, EntryPoint entry);

bool cache_has_image(Arena *arena, const char *folder, const Binary *binary); // of the aligned entry point

#endif
