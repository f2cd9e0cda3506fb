// --fit: the assembler has the last word on registers. While it spills or serialises MMAs, the loop is solved
// again with fewer.
#include "commands/job.h"

#include "base/integer.h"
#include "base/tunables.h"
#include "commands/cache.h"
#include "graph/schedule.h"

// A kernel that is in the cache has been fitted before.
static bool assemble(Job *job) {
    if (!job_plan(job))
        return false;
    job->assembled = job_binary(job, job_generate(job));
    return cache_has_image(job->arena, job->cache, job->assembled) ||
           binary_image(job->diag, job->assembled, ENTRY_ALIGNED);
}

static bool fits(const Job *job) {
    return assembly_is_clean(&job->assembled->notes[ENTRY_ALIGNED]);
}

// Of the graph's limit, what the fullest group leaves unused.
static int unused_registers(const Job *job) {
    int64_t peak = 0;
    for (int group = 0; group < schedule_groups(&job->graph, &job->schedule); group++)
        peak = max_of(peak, schedule_register_peak(job->arena, &job->graph, &job->schedule, group));
    return job->graph.machine.regs - (int)peak;
}

// The job's plan and binary point into the job, so each attempt is made in place.
static bool find_fit(Job *job) {
    Diag *diag = job->diag;
    job->diag = &(Diag){.arena = job->arena};
    job->terse = true;
    bool found = false;
    for (int attempt = 0; attempt < FIT_ATTEMPTS && !found; attempt++) {
        job->withheld_registers = (int)max_of(unused_registers(job), job->withheld_registers) + REGISTER_STEP;
        if (!job_go_on(job) || !choose_and_solve(job) || !assemble(job))
            break;
        found = fits(job);
    }
    job->diag = diag;
    return found;
}

bool job_fit(Job *job) {
    if (!assemble(job))
        return false;
    if (fits(job))
        return true;
    const Job first = *job;
    if (!find_fit(job)) {
        *job = first;
        job->fit_note =
            "note: no schedule with fewer registers was found that the assembler takes as it is\n";
        return true;
    }
    job->terse = first.terse;
    if (job->schedule.proof != PROOF_BOUND) {
        job->schedule.proof = PROOF_NONE;
        job->schedule.standing = "the best found that the assembler takes as it is";
    }
    job->fit_note =
        arena_printf(job->arena,
                     "note: the assembler spilled or serialised a schedule of ii %lld, so %d registers "
                     "were held back\n",
                     (long long)first.schedule.ii, job->withheld_registers);
    return true;
}
