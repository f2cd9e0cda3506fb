// `calibrate`: measures a GPU, and writes a machine file.
#include "commands/job.h"

#include "graph/read.h"
#include "runtime/calibrate.h"

bool job_calibrate(Job *job) {
    if (!machine_read(job->arena, job->diag, NULL, job->options.machine, &job->machine) ||
        !target_read(job->diag, &job->machine, (Place){0}, &job->target))
        return false;
    Driver *driver = job->options.device == DEVICE_EMULATOR
                         ? emulator_open(job->diag, &(EmulatorOptions){.sm_count = 2})
                         : open_gpu_of(job->diag, job->target.chip->arch);
    if (!driver)
        return false;
    Cleanup *cleanup = driver_defer_close(job->arena, driver);
    Calibration calibration;
    bool done = calibrate(job->arena, job->diag, driver, &job->target, &calibration);
    cleanup_run(cleanup);
    if (!done)
        return false;
    report_machine(&job->output, &job->machine, &calibration);
    int measured = 0;
    VEC_EACH (figure, &calibration.figures)
        measured += figure->value > 0;
    text_printf(&job->summary, "%s: %d probes ran, and %d figures were measured\n", calibration.device,
                calibration.probes, measured);
    return job_write(job);
}
