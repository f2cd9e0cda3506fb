// What a schedule's machine code costs, which its graph does not count. The least `ii` may take much more
// code than one that is a little larger, and then gives way, unless it wins by the margin.
#include "base/integer.h"
#include "base/tunables.h"
#include "commands/choose.h"

// Of all roles, in one trip.
static int64_t body_instructions(const Kernel *kernel) {
    int64_t instructions = 0;
    VEC_EACH (task, &kernel->tasks)
        instructions += task->op == NONE ? 0 : task->instructions;
    return instructions;
}

// The prologue, the epilogue and the short loops repeat the loop's body, and the assembler's time grows
// faster than the code does.
static bool is_slow_to_assemble(const Best *best) {
    int64_t stages = best->schedule.stages;
    int64_t copies = stages + (stages - 1) * (stages - 2) / 2;
    return stages > MOST_SPECIALISED_STAGES ||
           (stages > 2 && copies * body_instructions(&best->kernel) > MOST_REPEATED_INSTRUCTIONS);
}

bool solve_quietly(const Job *job, const Graph *graph, SolveOptions options, Schedule *schedule) {
    options.report = NULL;
    return solve_graph(job, &(Diag){.arena = job->arena}, *graph, &options, schedule) == OUTCOME_SCHEDULE;
}

void give_way(Best *best, Schedule other, const char *reason) {
    other.bound = best->schedule.proof == PROOF_NONE ? best->schedule.bound : best->schedule.ii;
    other.proof = PROOF_NONE;
    other.standing = reason;
    best->schedule = other;
}

static void prefer_fewer_stages(const Job *job, SolveOptions options, Best *best) {
    for (int stages = 1; stages <= min_of(best->schedule.stages - 1, MOST_SPECIALISED_STAGES); stages *= 2) {
        Schedule shallow;
        options.max_stages = stages;
        if (solve_quietly(job, &best->kernel.graph, options, &shallow)) {
            give_way(best, shallow, "taken for its fewer stages");
            return;
        }
    }
}

void prefer_less_code(const Job *job, const Program *program, const Splits *splits, SolveOptions options,
                      Best *best) {
    options.below = best->schedule.ii + best->schedule.ii / SPLIT_MARGIN;
    options.budget = options.budget ? min_of(options.budget, ATTEMPT_BUDGET) : 0;
    if (best->schedule.proof == PROOF_NONE && is_slow_to_assemble(best))
        prefer_fewer_stages(job, options, best);
    bool studies_optimum = job->options.search || options_emit(&job->options) == EMIT_CERTIFICATE;
    if (!studies_optimum)
        prefer_shared_code(job, program, splits, options, best);
}

const char *long_code_note(const Job *job, const Best *best) {
    int64_t room = code_cache_bytes(best->kernel.target);
    Plan plan;
    if (body_instructions(&best->kernel) * INSTRUCTION_BYTES <= room ||
        !plan_quietly(job, &best->kernel, &best->schedule, &plan) || plan_loop_bytes(&plan) <= room)
        return "";
    return arena_printf(
        job->arena,
        "note: the loop outgrows the instruction cache, so a trip is predicted to take %.0f cycles\n",
        with_code_fetched(&plan, (double)best->schedule.ii));
}
