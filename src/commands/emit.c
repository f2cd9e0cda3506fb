// The kinds of output that --emit chooses from.
#include "commands/job.h"

#include "codegen/codegen.h"
#include "graph/json.h"
#include "graph/smt2.h"
#include "graph/write.h"
#include "report/listing.h"
#include "report/pictures.h"
#include "smt/solve.h"
#include "smt/version.h"

#include <string.h>

static bool emit_compiled(Job *job, bool cubin) {
    EntryPoint entry = (EntryPoint)job->options.entry;
    if (!launch_entry(&job->plan.launch, entry))
        entry = ENTRY_ALIGNED; // which then takes any tensor
    Binary *binary = job_binary(job, job_generate(job));
    const KernelImage *image = binary_image(job->diag, binary, entry);
    if (!image)
        return false;
    if (!assembly_is_clean(&binary->notes[entry]))
        report_assembly(&job->summary, &binary->notes[entry]);
    text_bytes(&job->output, cubin ? image->cubin : image->ptx,
               cubin ? image->cubin_size : strlen(image->ptx));
    return true;
}

static bool emit_planned(Job *job, Emit kind) {
    switch (kind) {
    case EMIT_LISTING:
        report_listing(&job->output, &job->plan);
        return true;
    case EMIT_HEADER:
        if (job->chain)
            codegen_chain_header(&job->output, job->chain);
        else
            codegen_header(&job->output, &job->plan);
        return true;
    case EMIT_PTX:
    case EMIT_CUBIN:
        return emit_compiled(job, kind == EMIT_CUBIN);
    default:
        text_add(&job->output, job_generate(job)->text);
        return true;
    }
}

// A kernel's graph is that of the split that wins, so it needs the schedule too.
bool job_needs_schedule(const Job *job) {
    Emit emit = options_emit(&job->options);
    return job->command != COMMAND_COMPILE || job->options.schedule || job->is_kernel ||
           !(emit == EMIT_GRAPH || (emit == EMIT_SMT2 && job->options.ii));
}

bool job_emit(Job *job) {
    Emit kind = options_emit(&job->options);
    if (job->chain && kind != EMIT_CUDA && kind != EMIT_HEADER && kind != EMIT_PTX && kind != EMIT_CUBIN)
        return steps_emit(job, kind);
    switch (kind) {
    case EMIT_GRAPH:
        graph_write(&job->output, graph_whole(&job->graph));
        return true;
    case EMIT_JSON:
        schedule_write_json(&job->output, &job->graph, &job->schedule, solver_version(job->arena));
        return true;
    case EMIT_SMT2:
        graph_write_smt2(&job->output, graph_whole(&job->graph),
                         job->options.ii ? job->options.ii : job->schedule.ii, (int)job->options.max_stages);
        return true;
    case EMIT_CERTIFICATE:
        return job_write_certificate(job);
    case EMIT_DOT:
        report_dot(&job->output, &job->graph, &job->schedule);
        return true;
    case EMIT_SVG:
        report_svg(&job->output, &job->graph, &job->schedule, job->is_kernel ? &job->kernel : NULL);
        return true;
    case EMIT_TRACE:
        report_trace(&job->output, &job->graph, &job->schedule, job->is_kernel ? &job->kernel : NULL);
        return true;
    default:
        return job_plan(job) && emit_planned(job, kind);
    }
}
