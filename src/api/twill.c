// The commands of twill.h, and the schedule that they leave.
#include "api/context.h"
#include "tune/tuner.h"

typedef struct Request {
    Command command;
    const char *const *paths;
    int count;
} Request;

static const TwillSchedule *describe_schedule(const Job *job) {
    const Schedule *schedule = &job->schedule;
    TwillPlacement *ops = NEW(job->arena, TwillPlacement, job->graph.ops.count);
    for (int op = 0; op < job->graph.ops.count; op++)
        ops[op] =
            (TwillPlacement){.name = job->graph.ops.at[op].name,
                             .start = schedule->start[op],
                             .stage = (int)(schedule->start[op] / schedule->ii),
                             .group = schedule->group[op] == LOADER ? TWILL_LOADER : schedule->group[op]};
    TwillSchedule described = {.name = job->graph.name,
                               .ii = schedule->ii,
                               .bound = schedule->bound,
                               .optimal = schedule->proof != PROOF_NONE && !schedule->deeper_ii,
                               .stages = schedule->stages,
                               .op_count = job->graph.ops.count,
                               .ops = ops};
    return arena_copy(job->arena, &described, sizeof described);
}

static void serve(Twill *twill, void *state) {
    const Request *request = state;
    Job *job = &twill->job;
    if (!context_start_job(twill, request->command, request->paths, request->count))
        return;
    if (job->command == COMMAND_VERIFY)
        job->options.schedule = job->paths.at[1];
    if (!job_perform(job) || (job->command == COMMAND_TUNE && !job_tune(job)))
        return;
    if (job->schedule.start)
        twill->schedule = describe_schedule(job);
}

static TwillStatus perform(Twill *twill, Command command, const char *const *paths, int count) {
    return context_command(twill, serve, &(Request){command, paths, count});
}

TwillStatus twill_compile(Twill *twill, const char *path) {
    return perform(twill, COMMAND_COMPILE, &path, 1);
}

TwillStatus twill_solve(Twill *twill, const char *path) {
    return perform(twill, COMMAND_SOLVE, &path, 1);
}

TwillStatus twill_run(Twill *twill, const char *path) {
    return perform(twill, COMMAND_RUN, &path, 1);
}

TwillStatus twill_verify(Twill *twill, const char *path, const char *schedule_path) {
    return perform(twill, COMMAND_VERIFY, (const char *[]){path, schedule_path}, 2);
}

TwillStatus twill_bench(Twill *twill, const char *path) {
    return perform(twill, COMMAND_BENCH, &path, 1);
}

TwillStatus twill_replay(Twill *twill, const char *path, const char *launch_path) {
    return perform(twill, COMMAND_REPLAY, (const char *[]){path, launch_path}, launch_path ? 2 : 1);
}

TwillStatus twill_calibrate(Twill *twill) {
    return perform(twill, COMMAND_CALIBRATE, NULL, 0);
}

TwillStatus twill_explain(Twill *twill, const char *path) {
    return perform(twill, COMMAND_EXPLAIN, &path, 1);
}

TwillStatus twill_compare(Twill *twill, const char *const *paths, int count) {
    return perform(twill, COMMAND_COMPARE, paths, count);
}

TwillStatus twill_tune(Twill *twill, const char *const *paths, int count) {
    return perform(twill, COMMAND_TUNE, paths, count);
}

const TwillSchedule *twill_schedule(const Twill *twill) {
    return twill->schedule;
}

static void emit_again(Twill *twill, void *kind) {
    Job *job = &twill->job;
    if (!twill->schedule) {
        context_forget(twill);
        diag_fail(&twill->diag, STATUS_BAD_INPUT, "there is no schedule to emit; call twill_solve first");
        return;
    }
    twill->diag = (Diag){.arena = job->arena};
    job->output = (Text){.arena = job->arena};
    if (options_set(job->arena, job->diag, &job->options, "emit", kind))
        job_emit(job);
}

TwillStatus twill_emit(Twill *twill, const char *kind) {
    return context_command(twill, emit_again, (void *)kind);
}
