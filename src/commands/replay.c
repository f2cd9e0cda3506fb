// `twillc replay`, of a kernel file, or of a cubin and its launch file.
#include "commands/job.h"

#include "base/file.h"
#include "base/integer.h"
#include "replay/launch_file.h"
#include "report/replay.h"
#include "runtime/simulate.h"
#include "twill.h"

#include <string.h>

enum { MAX_CUBIN_BYTES = 256 << 20 };

static bool is_cubin(const Source *source) {
    static const char MAGIC[] = "\177ELF";
    return source->size >= strlen(MAGIC) && !memcmp(source->text, MAGIC, strlen(MAGIC));
}

static bool check_cubin_options(const Job *job) {
    static const char *const TAKEN[] = {"output", "emit", "format", "machine", "set", "sms", "blocks"};
    const TwillOption *option;
    for (int index = 0; (option = twill_option(index)); index++) {
        bool taken = !options_given(&job->options, option->name);
        for (int i = 0; i < COUNT_OF(TAKEN); i++)
            taken |= !strcmp(option->name, TAKEN[i]);
        if (!taken)
            return diag_fail(job->diag, STATUS_BAD_INPUT,
                             "--%s applies only to kernel files, and this is a cubin", option->name);
    }
    return true;
}

// The cubin's architecture chooses the machine, unless --machine does.
static bool load_target(Job *job, const SassKernel *kernel) {
    for (const Chip *const *chip = CHIPS; *chip && !job->options.machine; chip++)
        if ((*chip)->capability == kernel->capability)
            job->options.machine = (*chip)->machine;
    return job_load_machine(job) && job_spares_inputs(job) &&
           target_read(job->diag, &job->machine, (Place){0}, &job->target);
}

static bool replay_cubin(Job *job, Replayed *replayed) {
    Diag *diag = job->diag;
    const Source *cubin =
        check_cubin_options(job) ? file_read(job->arena, diag, job->paths.at[0], MAX_CUBIN_BYTES) : NULL;
    if (cubin && !is_cubin(cubin))
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is no cubin, and only a cubin takes a launch file",
                         cubin->path);
    const Source *file = cubin ? file_read(job->arena, diag, job->paths.at[1], MAX_FILE_BYTES) : NULL;
    const YamlNode *root = file ? yaml_read(job->arena, diag, file) : NULL;
    const char *entry = NULL;
    const char *listing = root && launch_file_entry(diag, root, &entry) ? disassemble(diag, cubin) : NULL;
    SassKernel *kernel = NEW(job->arena, SassKernel, 1);
    if (!listing || !sass_read(diag, listing, entry, kernel) || !load_target(job, kernel))
        return false;
    int sms = job->options.sms ? (int)min_of(job->options.sms, job->target.sms) : job->target.sms;
    ReplayLaunch launch = {.most_cycles = MOST_REPLAYED_CYCLES, .watch = &job->options.watch};
    launch.neighbours = (int)max_of(job->options.blocks - 1, 0);
    return launch_file_read(diag, root, kernel, sms * (1 + launch.neighbours), &launch) &&
           replay(diag, &job->target, kernel, &launch, replayed);
}

// Our loader's loop is never unrolled, so it shows whether the other roles ran their unrolled loops. It runs
// ahead of them, and so gives only a rough length for a trip.
static void match_roles(const Plan *plan, Replayed *replayed) {
    double trip_cycles = 0;
    VEC_EACH (found, &replayed->roles) {
        int thread = found->first_warp * WARP_THREADS;
        VEC_EACH (role, &plan->roles) {
            if (thread < role->first_thread || thread >= role->first_thread + role->threads)
                continue;
            found->name = role->name;
            found->unroll = role->unroll;
            if (role->group == LOADER && found->iteration_cycles > 0)
                trip_cycles = found->iteration_cycles;
        }
    }
    if (trip_cycles > 0)
        replayed_set_trip(replayed, trip_cycles);
}

bool job_replay_binary(Job *job, Binary *binary, int64_t most_cycles, Replayed *replayed) {
    RunOptions options = job_run_options(job, &job->options);
    if (!simulate_kernel(job->diag, &job->target, &job->program, binary, &options, most_cycles, replayed))
        return false;
    match_roles(&job->plan, replayed);
    return true;
}

static bool load_kernel_file(Job *job) {
    const char *extension = strrchr(job->path, '.');
    if (extension && !strcmp(extension, ".cubin"))
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "a cubin needs a launch file after it, with its grid, block and arguments");
    return job_load(job);
}

static bool replay_kernel_file(Job *job, Replayed *replayed) {
    if (!job->is_kernel)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "'twillc replay' takes a kernel file or a cubin, and this is a graph");
    Binary *binary = job_solve(job) && job_go_on(job) ? job_binary_to_run(job) : NULL;
    if (!binary || !job_replay_binary(job, binary, MOST_REPLAYED_CYCLES, replayed))
        return false;
    report_assembly(&job->summary,
                    &binary->notes[binary->images[ENTRY_ALIGNED].ptx ? ENTRY_ALIGNED : ENTRY_UNALIGNED]);
    return true;
}

bool job_replay(Job *job) {
    Emit emit = options_emit(&job->options);
    Format format = options_format(&job->options);
    if (options_given(&job->options, "emit") && emit != EMIT_SVG && emit != EMIT_TRACE &&
        emit != EMIT_LISTING)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "'twillc replay' takes --emit=listing, svg or trace");
    if (format > FORMAT_JSON)
        return diag_fail(job->diag, STATUS_BAD_INPUT, "'twillc replay' takes --format=text or json");
    if (job->paths.count < 2 && !load_kernel_file(job))
        return false;
    if (job->chain)
        return steps_replay(job);
    Replayed replayed;
    if (!(job->paths.count > 1 ? replay_cubin : replay_kernel_file)(job, &replayed))
        return false;
    if (emit == EMIT_SVG)
        report_replay_svg(&job->output, &replayed);
    else if (emit == EMIT_TRACE)
        report_replay_trace(&job->output, &replayed);
    else if (emit == EMIT_LISTING && options_given(&job->options, "emit"))
        report_replay_listing(&job->output, &replayed);
    else if (format == FORMAT_JSON)
        report_replay_json(&job->output, &replayed, job->schedule.ii);
    else
        report_replay(&job->output, &replayed, job->schedule.ii);
    return job_write(job);
}
