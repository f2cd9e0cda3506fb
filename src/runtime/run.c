#include "runtime/run.h"

#include "base/integer.h"
#include "runtime/check.h"
#include "runtime/data.h"
#include "runtime/execute.h"
#include "runtime/steps.h"
#include "runtime/workspace.h"

#include <string.h>

typedef struct Run {
    Arena *arena;
    Diag *diag;
    const Program *program;
    const Launch *launch;
    const RunOptions *options;
    Driver *driver;
    Text *report;
    Binary *binary;
    const KernelImage *image;
    DeviceBuffer *buffers;
    KernelLaunch *calls; // one for each device that the work tiles are planned over
    int call_count;
    int far_tensor; // or -1
    int launches;
    uint64_t bank_conflicts;
} Run;

Driver *open_gpu_of(Diag *diag, const char *arch) {
    return gpu_open_for(diag, arch, 0, "use --device=emulator");
}

static void note_bank_conflicts(void *context, int line, uint64_t passes, uint64_t conflicts) {
    (void)line, (void)passes;
    ((Run *)context)->bank_conflicts += conflicts;
}

static Driver *open_device(Run *run) {
    Diag *diag = run->diag;
    const RunOptions *options = run->options;
    if (options->device == DEVICE_GPU)
        return open_gpu_of(diag, run->launch->arch);
    Diag ignored = {.arena = diag->arena};
    Driver *gpu = options->device == DEVICE_AUTO ? open_gpu_of(&ignored, run->launch->arch) : NULL;
    EmulatorOptions emulator = {.seed = options->seed,
                                .sm_count = options->sm_count ? options->sm_count : options->machine_sms,
                                .watch = &options->watch,
                                .completion = options->completion,
                                .unchecked = options->unchecked,
                                .truncating = options->truncating,
                                .context = run,
                                .bank_conflicts = note_bank_conflicts};
    return gpu ? gpu : emulator_open(diag, &emulator);
}

static Spacing spacing_of(const Run *run, int tensor) {
    const RunOptions *options = run->options;
    Spacing spacing = {
        .padding = options->padding, .offset = options->offset, .far = tensor == run->far_tensor};
    bool padded = options->padded || !binary_has_entry(run->binary, ENTRY_UNALIGNED);
    VEC_EACH (map, &run->launch->maps)
        spacing.aligned |= padded && map->tensor == tensor;
    return spacing;
}

static bool choose_entry(Run *run, EntryPoint *entry) {
    const DeviceBuffer *buffers = with_scratch(run->diag, run->program, run->buffers, 0);
    if (!buffers)
        return false;
    const DeviceBuffer *unaligned = first_unaligned(run->launch, buffers);
    *entry = entry_for(run->launch, buffers);
    if (!unaligned)
        return true;
    const char *name = unaligned->array->name;
    if (!binary_has_entry(run->binary, ENTRY_UNALIGNED))
        return diag_fail(run->diag, STATUS_BAD_INPUT,
                         "the rows of '%s' do not start and end on 16 bytes, and %s has no `%s` for such "
                         "tensors; generate it again",
                         name, run->binary->cuda->path, run->launch->unaligned_entry);
    text_printf(run->report,
                "entry: %s, the slower one, as the rows of %s do not start and end on 16 bytes\n",
                run->launch->unaligned_entry, name);
    return true;
}

static bool prepare(void *context, const Array *initial) {
    Run *run = context;
    run->buffers = NEW(run->arena, DeviceBuffer, run->program->tensors.count);
    for (int i = 0; i < run->program->tensors.count; i++)
        if (!buffer_create(run->diag, run->driver, &initial[i], spacing_of(run, i), &run->buffers[i]))
            return false;
    EntryPoint entry;
    if (!choose_entry(run, &entry))
        return false;
    run->image = binary_image(run->diag, run->binary, entry);
    if (run->image)
        report_assembly(run->report, &run->binary->notes[entry]);
    return run->image != NULL;
}

static bool prepare_calls(Run *run, const Program *program, const Array *initial) {
    Driver *driver = run->driver;
    int sm_count = driver->sm_count;
    if (run->options->sm_count > 0)
        sm_count = (int)min_of(sm_count, run->options->sm_count);
    Workspace workspace;
    if (!workspace_make(run->diag, program, run->launch, initial, sm_count, &workspace))
        return false;
    if (!run->launches && !program->chain)
        workspace_report(run->report, &run->launch->work, &workspace);
    run->call_count = (int)max_of(run->launch->work.devices, 1);
    run->calls = NEW(run->arena, KernelLaunch, run->call_count);
    for (int device = 0; device < run->call_count; device++) {
        DeviceAddress address = 0;
        if (!workspace_place(run->diag, driver, &workspace, device, &address))
            return false;
        const DeviceBuffer *buffers = with_scratch(run->diag, program, run->buffers, address);
        if (!buffers || !execute_prepare(run->diag, driver, program, run->launch, buffers, address, sm_count,
                                         &run->calls[device]))
            return false;
    }
    return true;
}

// The one device stands for each in turn. With a `series`, which may be NULL, the kernel is timed.
static bool launch_on_device(const Run *run, const Series *series) {
    Driver *driver = run->driver;
    for (const KernelLaunch *call = run->calls; call < run->calls + run->call_count; call++)
        if (call->grid[0] && !(series ? driver->time(driver, run->diag, run->image, call, series)
                                      : driver->launch(driver, run->diag, run->image, call)))
            return false;
    return true;
}

static Array *download(const Run *run, Arena *arena, const Expectation *expectation) {
    Array *results = NEW(arena, Array, run->program->tensors.count);
    for (int i = 0; i < run->program->tensors.count; i++) {
        results[i] = expectation->initial[i];
        if (!run->program->tensors.at[i].written)
            continue;
        results[i] = array_copy(arena, &results[i]);
        const Indices *wanted = expectation->judged ? &expectation->judged[i] : NULL;
        if (!buffer_download(run->diag, run->driver, &run->buffers[i], wanted, &results[i]))
            return NULL;
    }
    return results;
}

static Array *execute(void *context, Arena *arena, const Expectation *expectation) {
    Run *run = context;
    for (int i = 0; i < run->program->tensors.count; i++)
        if (!buffer_upload(run->diag, run->driver, &run->buffers[i], &expectation->initial[i]))
            return NULL;
    if (!prepare_calls(run, expectation->program, expectation->initial) || !launch_on_device(run, NULL))
        return NULL;
    if (!run->launches++ && run->driver->emulated)
        text_printf(run->report, "bank conflicts: %llu\n", (unsigned long long)run->bank_conflicts);
    return download(run, arena, expectation);
}

// What the user can have got wrong is found first, before anything slow.
static bool run_and_validate(Run *run) {
    Diag *diag = run->diag;
    const Program *program = run->program;
    const RunOptions *options = run->options;
    const Timing *timing = options->timing;
    Check check = {.program = program,
                   .inputs = data_paths(diag, program, "--in", options->inputs),
                   .outputs = data_paths(diag, program, "--out", options->outputs),
                   .expected = data_paths(diag, program, "--expect", options->expected),
                   .seed = options->seed,
                   .draws = timing ? 1 << DRAW_NORMAL : draws_named(diag, options->draws),
                   .work_tiles = timing ? timing->checked : NULL,
                   .watch = &options->watch,
                   .rescales = run->launch->rescales};
    run->far_tensor =
        options->far_tensor ? data_find_tensor(diag, program, "--far", options->far_tensor) : -1;
    return diag->status == STATUS_OK && data_check_outputs(diag, program, check.outputs, check.inputs) &&
           count_work_tiles(diag, program) >= 0 &&
           check_kernel(run->arena, diag, &check, &(Subject){run, prepare, execute}, run->report) &&
           (!timing || launch_on_device(run, &timing->series));
}

bool run_kernel(Arena *arena, Diag *diag, const Program *program, Binary *binary, const RunOptions *options,
                Text *report) {
    Run run = {.arena = arena,
               .diag = diag,
               .program = program,
               .launch = binary->launch,
               .options = options,
               .report = report,
               .binary = binary};
    run.driver = open_device(&run);
    if (!run.driver)
        return false;
    Cleanup *cleanup = driver_defer_close(arena, run.driver);
    text_printf(report, "device: %s%s\n", run.driver->emulated ? "" : "gpu, ", run.driver->name);
    if (options->timing) {
        options->timing->device = arena_printf(arena, "%s", run.driver->name);
        options->timing->sm_count = run.driver->sm_count;
    }
    bool right = run_and_validate(&run);
    cleanup_run(cleanup);
    return right;
}
