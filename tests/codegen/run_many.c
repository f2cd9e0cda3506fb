// `twillc run`, with one compilation for many runs. compiled.py is its other end.
//
// usage: run_many FILE [OPTION=VALUE...]
//
// It prints a line of JSON on the compilation. Then it reads lines of OPTION=VALUE words, runs the kernel for
// each, and prints a line on that run. There `define` sets a size, and `source` names PTX to run in the place
// of the entry point that was compiled first. After the word `unjudged` only the emulator can object, which
// saves the reference's time.
#include "base/file.h"
#include "commands/job.h"
#include "runtime/compile.h"
#include "runtime/run.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 64 << 20 };

static bool set_option(Diag *diag, Options *options, char *word) {
    char *value = word;
    const char *name = strsep(&value, "=");
    return options_set(diag->arena, diag, options, name, value);
}

static bool set_size(Diag *diag, Program *program, const char *define) {
    size_t length = strcspn(define, "=");
    VEC_EACH (size, &program->sizes) {
        if (strlen(size->name) == length && !strncmp(size->name, define, length)) {
            size->value.i = (int)strtol(define + length + 1, NULL, 10);
            return true;
        }
    }
    return diag_fail(diag, STATUS_BAD_INPUT, "%s names no size", define);
}

static bool run_line(Diag *diag, const Job *job, Binary *binary, char *line, Text *report) {
    Arena *arena = diag->arena;
    Options given = options_default();
    Timing no_work_tile = {.checked = &(Ints){0}}, *timing = NULL;
    for (char *word; (word = strtok_r(line, " \n", &line));)
        if (!strcmp(word, "unjudged"))
            timing = &no_work_tile;
        else if (!set_option(diag, &given, word))
            return false;
    Program program = job->program;
    program.sizes.at = arena_copy(arena, program.sizes.at, program.sizes.count * sizeof(Argument));
    VEC_EACH (define, &given.defines)
        if (!set_size(diag, &program, *define))
            return false;
    Binary edited = *binary;
    if (given.source) {
        const Source *ptx = file_read(arena, diag, given.source, MAX_TEXT_BYTES);
        if (!ptx)
            return false;
        edited.images[job->options.entry].ptx = ptx->text;
    }
    RunOptions options = job_run_options(job, &given);
    options.machine_sms = 0;
    options.timing = timing;
    return run_kernel(arena, diag, &program, given.source ? &edited : binary, &options, report);
}

static void answer(const Diag *diag, json_t *fields) {
    json_object_set_new(fields, "status", json_integer(diag->status));
    json_object_set_new(fields, "message", json_string(diag_text(diag)));
    json_dumpf(fields, stdout, JSON_COMPACT);
    json_decref(fields);
    putchar('\n');
    fflush(stdout);
}

static void serve(const Job *job, Binary *binary) {
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        Arena arena = {0};
        Diag diag = {.arena = &arena};
        Text report = {.arena = &arena};
        run_line(&diag, job, binary, line, &report);
        answer(&diag, json_pack("{ss}", "report", text_string(&report)));
        arena_free(&arena);
    }
    free(line);
}

// NULL on error.
static Binary *compile(Job *job, char **words) {
    for (; *words; words++)
        if (!set_option(job->diag, &job->options, *words))
            return NULL;
    Binary *binary = job_load(job) && job_solve(job) ? job_binary_to_run(job) : NULL;
    return binary && binary_image(job->diag, binary, (EntryPoint)job->options.entry) ? binary : NULL;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return STATUS_BAD_INPUT;
    Arena arena = {0};
    Diag diag = {.arena = &arena};
    Job job = {.arena = &arena, .diag = &diag, .options = options_default(), .path = argv[1]};
    job.output.arena = job.summary.arena = &arena;
    Binary *binary = compile(&job, argv + 2);
    if (binary) {
        const AssemblerNotes *notes = &binary->notes[job.options.entry];
        int local_bytes = notes->spill_store_bytes + notes->spill_load_bytes + notes->stack_bytes;
        answer(&diag, json_pack("{ss ss si ss}", "cuda", binary->cuda->text, "ptx",
                                binary->images[job.options.entry].ptx, "local_bytes", local_bytes, "warnings",
                                notes->warnings));
        serve(&job, binary);
    } else {
        answer(&diag, json_object());
    }
    arena_free(&arena);
    return 0;
}
