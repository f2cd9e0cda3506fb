// The commands that execute a job's kernel: `run` and `bench`.
#include "commands/job.h"

#include "base/file.h"
#include "runtime/steps.h"

int job_emulated_sms(const Job *job) {
    if (job->chain)
        return EMULATED_QUEUES;
    return job->is_kernel ? job->target.sms : 0;
}

RunOptions job_run_options(const Job *job, const Options *given) {
    return (RunOptions){.device = (DeviceChoice)given->device,
                        .seed = (uint64_t)given->seed,
                        .sm_count = (int)given->sms,
                        .machine_sms = job_emulated_sms(job),
                        .completion = (Completion)given->completion,
                        .unchecked = given->no_checks,
                        .truncating = given->truncate,
                        .inputs = {given->inputs.at, given->inputs.count},
                        .outputs = {given->outputs.at, given->outputs.count},
                        .expected = {given->expected.at, given->expected.count},
                        .draws = given->draws,
                        .padded = options_given(given, "pad"),
                        .padding = (int)given->pad,
                        .offset = (int)given->offset,
                        .far_tensor = given->far,
                        .watch = given->watch};
}

static BenchOptions job_bench_options(const Job *job) {
    return (BenchOptions){.run = job_run_options(job, &job->options),
                          .repeats = (int)job->options.repeats,
                          .check_tiles = (int)job->options.check_tiles};
}

Binary *job_binary_to_run(Job *job) {
    if (!job_plan(job))
        return NULL;
    const char *edited = job->options.source;
    const Source *cuda =
        edited ? file_read(job->arena, job->diag, edited, MAX_CUDA_BYTES) : job_generate(job);
    return cuda ? job_binary(job, cuda) : NULL;
}

bool job_run(Job *job) {
    Binary *binary = job_binary_to_run(job);
    RunOptions options = job_run_options(job, &job->options);
    return binary && run_kernel(job->arena, job->diag, &job->program, binary, &options, &job->output);
}

bool job_time(Job *job) {
    Binary *binary = job_binary_to_run(job);
    if (!binary)
        return false;
    if (job->options.format > FORMAT_JSON)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "'twillc bench' takes --format=text or json");
    BenchOptions options = job_bench_options(job);
    bool predicted =
        job->chain ? steps_predict(job) : bench_predict(job->diag, &job->plan, &options, &job->speed);
    if (predicted && job->options.predict) {
        job->speed.validation = "";
        return true;
    }
    return predicted && bench_measure(job->arena, job->diag, binary, &options, &job->speed);
}

// A report that holds only the prediction is written too.
bool job_bench(Job *job) {
    bool timed = job_time(job);
    if (!job->speed.program)
        return false;
    if (options_format(&job->options) == FORMAT_JSON)
        report_speed_json(&job->output, &job->speed);
    else
        report_speed(&job->output, &job->speed);
    return job_write(job) && timed;
}
