#include "api/context.h"

#include "base/yaml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *twill_version(void) {
    return TWILL_VERSION;
}

Twill *twill_new(void) {
    Twill *twill = calloc(1, sizeof *twill);
    if (!twill)
        return NULL;
    twill->lasting.trap = twill->given.trap = twill->work.trap = &twill->trap;
    twill->options = options_default();
    twill->options.watch.cancelled = &twill->cancelled;
    twill->plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (twill->plain)
        return twill;
    free(twill);
    return NULL;
}

void twill_free(Twill *twill) {
    if (!twill)
        return;
    arena_free(&twill->work);
    arena_free(&twill->given);
    arena_free(&twill->lasting);
    freelocale(twill->plain);
    free(twill);
}

void twill_on_progress(Twill *twill, TwillProgress *progress, void *context) {
    twill->options.watch.progress = progress;
    twill->options.watch.context = context;
}

void twill_cancel(Twill *twill) {
    atomic_store(&twill->cancelled, true);
}

void context_forget(Twill *twill) {
    Arena *arena = &twill->work;
    arena_free(arena);
    twill->schedule = NULL;
    twill->error = "";
    twill->diag = (Diag){.arena = arena};
    twill->job = (Job){.arena = arena, .diag = &twill->diag, .output.arena = arena, .summary.arena = arena};
}

// This allocates nothing.
static void report_trap(Twill *twill) {
    context_forget(twill);
    if (!twill->trap.broken[0]) {
        twill->diag.status = STATUS_MISSING;
        twill->error = "error: out of memory\n";
        return;
    }
    twill->diag.status = STATUS_NO;
    snprintf(twill->internal_error, sizeof twill->internal_error, "error: internal error: %s\n",
             twill->trap.broken);
    twill->error = twill->internal_error;
}

TwillStatus context_enter(Twill *twill, void (*work)(Twill *twill, void *state), void *state) {
    locale_t outside = uselocale(twill->plain);
    if (setjmp(twill->trap.jump)) {
        report_trap(twill);
    } else {
        work(twill, state);
        twill->error = diag_text(&twill->diag);
    }
    uselocale(outside);
    return (TwillStatus)twill->diag.status;
}

TwillStatus context_command(Twill *twill, void (*work)(Twill *twill, void *state), void *state) {
    TwillStatus status = context_enter(twill, work, state);
    atomic_store(&twill->cancelled, false);
    return status;
}

static const Source *copy_source(Arena *arena, const Source *source) {
    Source copy = {arena_printf(arena, "%s", source->path), arena_string(arena, source->text, source->size),
                   source->size};
    return arena_copy(arena, &copy, sizeof copy);
}

bool context_start_job(Twill *twill, Command command, const char *const *paths, int count) {
    context_forget(twill);
    Job *job = &twill->job;
    job->options = options_copy(job->arena, &twill->options);
    job->command = command;
    if (count < 1)
        return command == COMMAND_CALIBRATE || diag_fail(job->diag, STATUS_BAD_INPUT, "no file was given");
    for (int i = 0; i < count; i++) {
        if (!paths[i] && (i || !twill->text))
            return diag_fail(job->diag, STATUS_BAD_INPUT,
                             "a path is NULL, and no text or graph stands for it");
        VEC_PUSH(job->arena, &job->paths,
                 arena_printf(job->arena, "%s", paths[i] ? paths[i] : twill->text->path));
    }
    job->path = job->paths.at[0];
    if (paths[0])
        return true;
    job->root = yaml_read(job->arena, job->diag, copy_source(job->arena, twill->text)); // a kernel keeps it
    return job->root != NULL;
}

static void set_option(Twill *twill, void *state) {
    const char *const *words = state;
    context_forget(twill);
    options_set(&twill->lasting, &twill->diag, &twill->options, words[0] ? words[0] : "", words[1]);
}

TwillStatus twill_set(Twill *twill, const char *name, const char *value) {
    return context_enter(twill, set_option, (const char *[]){name, value});
}

static void unset_option(Twill *twill, void *name) {
    context_forget(twill);
    options_unset(&twill->diag, &twill->options, name ? name : "");
}

TwillStatus twill_unset(Twill *twill, const char *name) {
    return context_enter(twill, unset_option, (void *)name);
}

// The text may be the last call's output, so it is copied before that is forgotten.
static void use_text(Twill *twill, void *state) {
    const Source *source = state;
    twill->text = NULL;
    arena_free(&twill->given);
    if (source->size <= MAX_FILE_BYTES)
        twill->text = copy_source(&twill->given, source);
    context_forget(twill);
    if (!twill->text)
        diag_fail(&twill->diag, STATUS_BAD_INPUT, "the text is larger than the limit of %d bytes",
                  MAX_FILE_BYTES);
}

TwillStatus twill_use_text(Twill *twill, const char *name, const char *text, size_t size) {
    return context_enter(twill, use_text, &(Source){name ? name : "<text>", text, size});
}

const char *twill_output(const Twill *twill, size_t *size) {
    if (size)
        *size = twill->job.output.length;
    return text_string(&twill->job.output);
}

const char *twill_summary(const Twill *twill) {
    return text_string(&twill->job.summary);
}

const char *twill_error(const Twill *twill) {
    return twill->error ? twill->error : "";
}
