// The stage of `tune` that asks the assembler. Each of the best candidates is fitted, and its machine code
// replayed.
#include "tune/tuner.h"

#include "base/tunables.h"
#include "graph/json.h"
#include "results/result.h"
#include "runtime/predict.h"
#include "runtime/simulate.h"
#include "smt/version.h"
#include "tune/estimate.h"

#include <math.h>

// A block that was replayed to its end gives the time of the SMs, if no other has more to do. Otherwise only
// its trips are taken from the replay. The first block of a streamed loop joins no runs, so others have more.
static double simulated_ms(const Plan *plan, const Prediction *prediction, const Replayed *replayed) {
    double trip = replayed->pacer ? replayed->pacer->trip_cycles : prediction->trip_cycles;
    double cycles = prediction->loop_cycles / prediction->trip_cycles * trip + prediction->outside_cycles;
    // Where a cluster joins the runs, a block has only one of them.
    double blocks = plan->launch.joiner == JOINER_CLUSTER ? ceil(prediction->waves) : 1;
    if (replayed->finished && plan->launch.work.tiles == TILES_STATIC && plan->launch.joiner != JOINER_STREAM)
        cycles = (double)replayed->cycles * blocks;
    return prediction->launch_ms + with_dram(cycles / prediction->clock_mhz / 1e3, prediction->dram_ms);
}

// If the assembler does not take the candidate's schedule as it is, the candidate gets one that it does.
static bool assemble(const Tuner *tuner, Candidate *candidate, Job **job, Binary **binary) {
    if (!tuner_job(tuner, candidate, job))
        return false;
    *binary = job_binary(*job, job_generate(*job));
    if (!binary_image((*job)->diag, *binary, ENTRY_ALIGNED))
        return false;
    if (assembly_is_clean(&(*binary)->notes[ENTRY_ALIGNED]))
        return true;
    Job *fitted = *job;
    fitted->options.schedule = NULL;
    fitted->assembled = *binary;
    if (!job_fit(fitted))
        return false;
    *binary = fitted->assembled;
    Text json = {.arena = fitted->arena};
    schedule_write_json(&json, &fitted->graph, &fitted->schedule, solver_version(fitted->arena));
    candidate->schedule = json_compact(fitted->arena, text_string(&json));
    BenchOptions options = tuner_bench_options(tuner);
    return estimate(fitted->diag, &fitted->plan, &options, &candidate->figures);
}

static void simulate(const Tuner *tuner, Job *job, Binary *binary, Candidate *candidate) {
    BenchOptions options = tuner_bench_options(tuner);
    Speed speed;
    Replayed replayed;
    const AssemblerNotes *notes = &binary->notes[ENTRY_ALIGNED];
    candidate->figures.registers = notes->registers;
    candidate->figures.spill_bytes = notes->spill_store_bytes;
    if (notes->warning_count)
        candidate->reason = "the assembler serialises its MMAs";
    if (tuner->gpu.name)
        return;
    if (bench_predict(job->diag, &job->plan, &options, &speed) &&
        job_replay_binary(job, binary, TUNER_REPLAY_CYCLES, &replayed))
        candidate->figures.simulated_ms = simulated_ms(&job->plan, &speed.prediction, &replayed);
    else
        candidate->reason = arena_printf(job->arena, "not simulated: %s", reason_of(job->diag));
}

// Without NVRTC the prediction stands.
static int simulate_candidate(void *context, int task, int output) {
    const Tuner *tuner = context;
    Candidate candidate = *tuner_candidate(tuner, task);
    Job *job;
    Binary *binary;
    if (assemble(tuner, &candidate, &job, &binary)) {
        simulate(tuner, job, binary, &candidate);
    } else {
        candidate.reason = arena_printf(job->arena, "not assembled: %s", reason_of(job->diag));
        if (job->diag->status != STATUS_MISSING)
            candidate.standing = STANDING_DROPPED;
    }
    return tuner_send(tuner, output, &(Candidates){&candidate, 1, 1}, NULL);
}

static bool wants_assembly(const Tuner *tuner, const Candidate *candidate) {
    (void)tuner;
    return candidate->standing == STANDING_PREDICTED && isnan(candidate->figures.registers);
}

bool tuner_simulate(Tuner *tuner, int top) {
    sort_by_prediction(&tuner->findings.candidates);
    tuner_list_points(tuner, top, false, wants_assembly);
    return tuner_run(tuner, "assembling",
                     (Workers){.at_once = (int)tuner->job->options.jobs,
                               .context = tuner,
                               .work = simulate_candidate,
                               .take = tuner_take_candidate});
}
