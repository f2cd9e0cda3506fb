// `compare`: the strategies, and any outside schedules, side by side.
#include "commands/job.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/integer.h"
#include "report/comparison.h"

#include <string.h>
#include <strings.h>

typedef struct Subject {
    Job *loaded;
    Strings schedules;
} Subject;

typedef struct Comparison {
    Job *job;
    Strings paths;
    VEC(Subject) subjects;
    Entries entries;
    const char *untimed; // why no GPU timed the kernels
    Diag failure;        // becomes the command's, once the table is written
} Comparison;

// Only a name that ends in .json is looked into, since a pipe can be read but once.
static bool is_schedule(Arena *arena, const char *path) {
    const char *extension = strrchr(path, '.');
    Diag ignored = {.arena = arena};
    const Source *source = extension && !strcasecmp(extension, ".json")
                               ? file_read(arena, &ignored, path, MAX_FILE_BYTES)
                               : NULL;
    return source && yaml_get(yaml_read(arena, &ignored, source), "ii");
}

static bool add_subject(Comparison *comparison, const char *path) {
    Job *job = comparison->job;
    Job *loaded = job_fork(job, job->arena);
    loaded->path = path;
    VEC_PUSH(job->arena, &comparison->paths, path);
    VEC_PUSH(job->arena, &comparison->subjects, (Subject){.loaded = loaded});
    return job_load(loaded) || diag_copy(job->diag, loaded->diag);
}

static bool gather(Comparison *comparison) {
    Job *job = comparison->job;
    VEC_EACH (path, &job->paths) {
        if (!is_schedule(job->arena, *path)) {
            if (!add_subject(comparison, *path))
                return false;
        } else if (comparison->subjects.count) {
            VEC_PUSH(job->arena, &comparison->subjects.at[comparison->subjects.count - 1].schedules, *path);
        } else {
            return diag_fail(job->diag, STATUS_BAD_INPUT,
                             "%s is a schedule; name it after the file that it is for", *path);
        }
    }
    if (job->options.schedule && comparison->subjects.count != 1)
        return diag_fail(job->diag, STATUS_BAD_INPUT,
                         "with several files, name each schedule after its file, without --schedule");
    if (job->options.schedule)
        VEC_PUSH(job->arena, &comparison->subjects.at[0].schedules, job->options.schedule);
    return true;
}

// The first sentence of a text's first line.
static const char *first_sentence(Arena *arena, const char *text) {
    const char *line = arena_string(arena, text, strcspn(text, "\n"));
    const char *stop = strstr(line, ". ");
    return stop ? arena_string(arena, line, (size_t)(stop - line)) : line;
}

// The first line of a failure's cause, with the first sentence of the line that it announces or of a note.
// Where it begins "NAME has", the row has said that much.
static const char *reason(Arena *arena, const Job *failed) {
    static const char NOTE[] = "note: ";
    static const char HAS[] = " has ";
    const Diag *diag = failed->diag;
    const char *line = diag->cause;
    const char *name = failed->is_kernel ? failed->program.name : failed->graph.name;
    // A cause shows a name's control characters as spaces, so only the length is sure to be the same.
    size_t subject = name ? strnlen(line, strlen(name)) : 0;
    if (!strncmp(line + subject, HAS, strlen(HAS)))
        line += subject + strlen(HAS);
    int length = (int)strcspn(line, "\n");
    const char *next = line + length + 1;
    if (length && line[length - 1] == ':')
        return arena_printf(arena, "%.*s %s", length, line, first_sentence(arena, next));
    if (!*next && diag->notes && !diag->path)
        next = diag->notes;
    if (!strncmp(next, NOTE, strlen(NOTE)))
        return arena_printf(arena, "%.*s; %s", length, line, first_sentence(arena, next + strlen(NOTE)));
    return arena_string(arena, line, (size_t)length);
}

// As `bench` does. A wrong result is a failure; that a row cannot be timed is one only if timing was asked
// for.
static void add_speed(Comparison *comparison, const Job *solved, Entry *entry) {
    Arena *arena = comparison->job->arena;
    Arena *scratch = arena_child(solved->arena);
    Job *run = arena_copy(scratch, solved, sizeof *solved);
    run->arena = scratch;
    run->diag = arena_copy(scratch, &(Diag){.arena = scratch}, sizeof(Diag));
    run->command = COMMAND_BENCH;
    run->options.format = FORMAT_TEXT;
    bool timed = job_time(run);
    entry_add_speed(arena, entry, &run->speed);
    if (!timed && run->diag->status == STATUS_MISSING && run->options.device == DEVICE_AUTO) {
        comparison->untimed = reason(arena, run);
    } else if (!timed) {
        entry->note = reason(arena, run);
        if (run->diag->status == STATUS_NO || run->options.device != DEVICE_AUTO || run->options.inputs.count)
            diag_copy(&comparison->failure, run->diag);
    }
    arena_free(scratch);
}

static bool is_interrupted(const Comparison *comparison) {
    return watch_cancelled(&comparison->job->options.watch);
}

// A row for the schedule, and one for each alternative to it.
static void add_solved(Comparison *comparison, Job *fork, Entry blank, double seconds) {
    Arena *arena = comparison->job->arena;
    Schedule first = fork->schedule;
    for (int i = 0; i <= first.other_count; i++) {
        Entry entry = blank;
        fork->schedule = i ? first.others[i - 1] : first;
        entry.label = i ? arena_printf(arena, "%s #%d", blank.label, i + 1) : blank.label;
        entry_add_schedule(arena, &entry, &fork->graph, &fork->schedule,
                           fork->is_kernel ? &fork->kernel : NULL, fork->solved.settled);
        if (i)
            entry_add_changes(arena, &entry, &fork->graph, &first, &fork->schedule);
        else if (!fork->options.schedule)
            entry_add_solving(arena, &entry, seconds);
        if (fork->is_kernel && !is_interrupted(comparison))
            add_speed(comparison, fork, &entry);
        VEC_PUSH(arena, &comparison->entries, entry);
    }
}

// Solves the fork, or takes the schedule that its options name.
static bool add_rows(Comparison *comparison, int file, Job *fork, const char *label) {
    Arena *arena = comparison->job->arena;
    Entry entry = {.file = file, .label = label};
    watch_report(&fork->options.watch, arena_printf(fork->arena, "comparing %s: %s", fork->path, label), -1);
    bool loaded = job_load(fork);
    double began = seconds_now();
    if (loaded && job_solve(fork)) {
        add_solved(comparison, fork, entry, seconds_now() - began);
        return true;
    }
    entry.note = reason(arena, fork);
    VEC_PUSH(arena, &comparison->entries, entry);
    return false;
}

// A strategy with no schedule is a finding. It is a failure only if no strategy has one.
static void compare_strategies(Comparison *comparison, int file) {
    Job *job = comparison->job;
    Arena *scratch = arena_child(job->arena);
    Diag refusal = {.arena = job->arena};
    bool found = false;
    for (int strategy = 0; strategy < STRATEGY_COUNT && !is_interrupted(comparison); strategy++) {
        bool chosen = strategy == job->options.strategy;
        if (!chosen && options_given(&job->options, "strategy"))
            continue;
        Job *fork = job_fork(comparison->subjects.at[file].loaded, scratch);
        fork->options.strategy = strategy;
        fork->options.schedule = NULL;
        fork->options.alternatives = chosen ? job->options.alternatives : 0;
        found |= add_rows(comparison, file, fork, STRATEGY_NAMES[strategy]);
        diag_copy(&refusal, fork->diag);
        arena_free(scratch);
    }
    if (!found)
        diag_copy(&comparison->failure, &refusal);
}

static void compare_schedules(Comparison *comparison, int file) {
    const Subject *subject = &comparison->subjects.at[file];
    Arena *scratch = arena_child(comparison->job->arena);
    for (int i = 0; i < subject->schedules.count && !is_interrupted(comparison); i++) {
        Job *fork = job_fork(subject->loaded, scratch);
        fork->options.schedule = subject->schedules.at[i];
        fork->options.strategy = STRATEGY_JOINT;
        fork->options.alternatives = 0;
        if (!add_rows(comparison, file, fork, fork->options.schedule))
            diag_copy(&comparison->failure, fork->diag);
        else if (fork->carried_over)
            text_add(&comparison->job->summary, fork->carried_over);
        arena_free(scratch);
    }
}

// What a program has in place of strategies is its two ways to be launched.
static bool compare_programs(const Comparison *comparison, void (*write)(Text *, const Table *)) {
    Job *job = comparison->job;
    Table table = {0};
    VEC_EACH (subject, &comparison->subjects) {
        if (!subject->loaded->chain || subject->schedules.count)
            return diag_fail(job->diag, STATUS_BAD_INPUT,
                             "a program is compared only with programs; --step=N takes one of its kernels");
        if (!steps_compare(subject->loaded, &table))
            return diag_copy(job->diag, subject->loaded->diag);
    }
    write(&job->output, &table);
    return job_write(job);
}

bool job_compare(Job *job) {
    static void (*const WRITERS[])(Text *, const Table *) = {[FORMAT_TEXT] = table_write_text,
                                                             [FORMAT_JSON] = table_write_json,
                                                             [FORMAT_CSV] = table_write_csv,
                                                             [FORMAT_MARKDOWN] = table_write_markdown,
                                                             [FORMAT_LATEX] = table_write_latex};
    Comparison comparison = {.job = job, .failure.arena = job->arena};
    if (!gather(&comparison))
        return false;
    VEC_EACH (subject, &comparison.subjects)
        if (subject->loaded->chain)
            return compare_programs(&comparison, WRITERS[options_format(&job->options)]);
    for (int file = 0; file < comparison.subjects.count; file++) {
        compare_strategies(&comparison, file);
        compare_schedules(&comparison, file);
    }
    Format format = options_format(&job->options);
    bool named = comparison.subjects.count > 1 || format == FORMAT_CSV || format == FORMAT_JSON;
    Table table = comparison_table(job->arena, &comparison.entries, named ? comparison.paths.at : NULL);
    WRITERS[format](&job->output, &table);
    if (comparison.untimed)
        text_printf(&job->summary, "nothing was measured: %s\n", comparison.untimed);
    if (!job_write(job))
        return false;
    if (is_interrupted(&comparison))
        return diag_fail(job->diag, STATUS_NO, "interrupted; the table has the rows so far");
    return comparison.failure.status == STATUS_OK || diag_copy(job->diag, &comparison.failure);
}
