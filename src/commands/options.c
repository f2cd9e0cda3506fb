// Every option is declared here, once: twillc takes its parser and its help from this table.
#include "commands/options.h"

#include "base/embedded.h"
#include "base/plural.h"
#include "base/suggest.h"
#include "graph/graph.h"
#include "twill.h"

#include "opt/runs.h"
#include "target/target.h"
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum Kind { KIND_FLAG, KIND_TEXT, KIND_PAIRS, KIND_NUMBER, KIND_CHOICE } Kind;

typedef struct Declaration {
    TwillOption option;
    Kind kind;
    size_t field;
    int64_t least, most;
    const char *const *choices; // in the order of their enum
} Declaration;

static const char *const EMITS[] = {"cuda", "header", "json", "listing", "graph",       "smt2", "dot",
                                    "svg",  "trace",  "ptx",  "cubin",   "certificate", NULL};
static const char *const ENTRIES[] = {"aligned", "unaligned", NULL};
static const char *const DEVICES[] = {"auto", "gpu", "emulator", NULL};
static const char *const COMPLETIONS[] = {"seeded", "earliest", "latest", NULL};
static const char *const FORMATS[] = {"text", "json", "csv", "markdown", "latex", NULL};
static const char *const ENCODINGS[] = {"difference", "time-indexed", NULL};
static const char *const SEARCHES[] = {"default", "smt", NULL};
static const char *const LAUNCHES[] = {"one", "each", NULL};
static const char *const TILES[] = {"static", "planned", "steal", NULL};

enum {
    BENCH = TWILL_FOR_BENCH,
    EXECUTING = TWILL_FOR_RUN | TWILL_FOR_BENCH,
    EMITTING = TWILL_FOR_COMPILE | TWILL_FOR_RUN,
    TUNE = TWILL_FOR_TUNE,
    REPLAY = TWILL_FOR_REPLAY,
    GENERATING = TWILL_FOR_COMPILE | TWILL_FOR_KERNEL | EXECUTING | TUNE | REPLAY,
    SOLVING = GENERATING | TWILL_FOR_EXPLAIN | TWILL_FOR_COMPARE,
    READING = SOLVING | TWILL_FOR_VERIFY,
    TIMING = BENCH | TWILL_FOR_COMPARE | TUNE,
    EVERY = READING | TWILL_FOR_CALIBRATE,
};

#define FLAG(name) .kind = KIND_FLAG, .field = offsetof(Options, name)
#define TEXT(name) .kind = KIND_TEXT, .field = offsetof(Options, name)
#define PAIRS(name) .kind = KIND_PAIRS, .field = offsetof(Options, name)
#define NUMBER(name, from, to)                                                                               \
    .kind = KIND_NUMBER, .field = offsetof(Options, name), .least = (from), .most = (to)
#define CHOICE(name, words) .kind = KIND_CHOICE, .field = offsetof(Options, name), .choices = (words)

static const Declaration DECLARATIONS[] = {
    {{"output", 'o', "FILE", "write here, not to standard output",
      EVERY & ~(TWILL_FOR_VERIFY | TWILL_FOR_KERNEL)},
     TEXT(output)},
    {{"emit", 0, "KIND",
      "cuda, header, json, listing, graph, smt2, dot, svg, trace, ptx, cubin or certificate",
      EMITTING | REPLAY},
     CHOICE(emit, EMITS)},
    {{"dump", 0, "PASS", "print the compiler's IR after this pass; list names the passes", TWILL_FOR_COMPILE},
     TEXT(dump)},
    {{"entry", 0, "WHICH", "the entry point in ptx or cubin: aligned or unaligned", EMITTING},
     CHOICE(entry, ENTRIES)},
    {{"machine", 0, "NAME", "h100, b200 or a machine file, instead of the file's own", EVERY}, TEXT(machine)},
    {{"define", 'D', "NAME=VALUE", "set a param, a size or a scalar", READING}, PAIRS(defines)},
    {{"name", 0, "NAME", "another name for the kernel", READING}, TEXT(name)},
    {{"max-stages", 0, "N", "at most N stages (default 8)", READING}, NUMBER(max_stages, 1, MAX_STAGES)},
    {{"groups", 0, "N", "at most N compute groups", READING}, NUMBER(groups, 1, MAX_GROUPS)},
    {{"ii", 0, "N", "exactly this initiation interval", READING}, NUMBER(ii, 1, INT64_C(1) << 40)},
    {{"subtiles", 0, "N", "split a kernel's tiles into N", READING}, NUMBER(subtiles, 1, MAX_GROUPS)},
    {{"cluster", 0, "N", "at most N blocks share their loads: 1, or 2 (default)", READING},
     NUMBER(cluster, 1, 2)},
    {{"split", 0, "N", "split each work tile's loop into N runs, for different SMs", READING},
     NUMBER(split, 1, MAX_RUNS)},
    {{"join", 0, "WHO", "who joins those runs: last (default), all, cluster, or stream for stream-K",
      READING},
     CHOICE(joiner, JOINER_NAMES)},
    {{"blocks", 0, "N", "N blocks share each SM: 1 (default), 2 or 4", READING},
     NUMBER(blocks, 1, MAX_SM_BLOCKS)},
    {{"auto", 0, NULL, "choose the params, the cluster, the split and the blocks for these sizes",
      READING & ~TUNE},
     FLAG(automatic)},
    {{"dispatch", 0, "SIZE=A,B,...", "a kernel as --auto chooses it for each value, behind one launcher",
      EMITTING | BENCH | REPLAY},
     TEXT(dispatch)},
    {{"launches", 0, "HOW", "a program takes one launch, or a launch for each step", READING},
     CHOICE(launches, LAUNCHES)},
    {{"step", 0, "N", "take a program's Nth kernel alone", READING & ~TUNE}, NUMBER(step, 1, INT32_MAX)},
    {{"stop-after", 0, "N", "end a program once N steps have run", READING},
     NUMBER(stop_after, 1, INT32_MAX)},
    {{"dependent-launch", 0, NULL, "let the kernel start up while the one before it ends", READING},
     FLAG(dependent_launch)},
    {{"no-overlap", 0, NULL, "each work tile's loop drains before the next one's fills", READING},
     FLAG(no_overlap)},
    {{"schedule", 0, "FILE", "verify and use this schedule instead of solving", SOLVING & ~TUNE},
     TEXT(schedule)},
    {{"fit", 0, NULL, "solve with fewer registers until the assembler neither spills nor serialises",
      SOLVING},
     FLAG(fit)},
    {{"budget", 0, "N", "solver effort in Z3 resource units; 0 for no limit", READING},
     NUMBER(budget, 0, INT64_MAX)},
    {{"strategy", 0, "NAME", "joint, sequential, double-buffered, specialised, pipelined or two-phase",
      READING},
     CHOICE(strategy, STRATEGY_NAMES)},
    {{"encoding", 0, "NAME", "difference, or the published time-indexed", SOLVING},
     CHOICE(encoding, ENCODINGS)},
    {{"search", 0, "NAME", "default, or smt for Z3 alone", SOLVING}, CHOICE(search, SEARCHES)},
    {{"resolution", 0, "N", "the most that time-indexed costs add up to (default 300)", SOLVING},
     NUMBER(resolution, 1, 100000)},
    {{"no-transfers", 0, NULL, "no value crosses between compute groups", READING}, FLAG(no_transfers)},
    {{"set", 0, "KEY=VALUE", "change the machine, as in machine.groups=2", READING}, PAIRS(settings)},
    {{"choose", 0, "CHOICE=OPTION", "fix one of the loop's choices, which the solver would make", SOLVING},
     PAIRS(chosen)},
    {{"alternatives", 0, "N", "list up to N different schedules of equal ii", SOLVING},
     NUMBER(alternatives, 1, 1000)},
    {{"tiles", 0, "HOW", "work tiles reach blocks: static, planned or steal", SOLVING}, CHOICE(tiles, TILES)},
    {{"policy", 0, "POLICY", "when a block stops stealing: greedy, at-most-N or FILE.cu", GENERATING},
     TEXT(policy)},
    {{"devices", 0, "N", "plan the work tiles over N devices",
      GENERATING & ~(TWILL_FOR_KERNEL | TUNE | REPLAY)},
     NUMBER(devices, 1, 1024)},
    {{"tuned", 0, "FILE", "use what twillc tune saved", READING & ~TUNE}, TEXT(tuned)},
    {{"device", 0, "KIND", "auto, gpu or emulator", EXECUTING | TIMING | TWILL_FOR_CALIBRATE},
     CHOICE(device, DEVICES)},
    {{"in", 0, "NAME=F.npy", "read a tensor; the others are seeded random", GENERATING | TIMING},
     PAIRS(inputs)},
    {{"out", 0, "NAME=F.npy", "write a tensor", TWILL_FOR_RUN}, PAIRS(outputs)},
    {{"expect", 0, "NAME=F.npy", "compare an output with your own result too", TWILL_FOR_RUN},
     PAIRS(expected)},
    {{"draws", 0, "LIST", "of normal, alternating, paired and wide data (default: all)", TWILL_FOR_RUN},
     TEXT(draws)},
    {{"source", 0, "FILE", "run this edited copy of the generated CUDA", EXECUTING | REPLAY}, TEXT(source)},
    {{"seed", 0, "N", "of the data and of the emulator's timing",
      EXECUTING | TIMING | TWILL_FOR_KERNEL | REPLAY},
     NUMBER(seed, 0, INT64_MAX)},
    {{"trips", 0, "N", "trips of a graph's kernel", TWILL_FOR_RUN}, NUMBER(trips, 0, MAX_NUMBER)},
    {{"sms", 0, "N", "how many SMs to use or emulate",
      EXECUTING | TWILL_FOR_EXPLAIN | TIMING | TWILL_FOR_KERNEL | REPLAY},
     NUMBER(sms, 1, 1024)},
    {{"completion", 0, "WHEN", "emulated async work ends: seeded, earliest or latest",
      TWILL_FOR_RUN | TWILL_FOR_KERNEL},
     CHOICE(completion, COMPLETIONS)},
    {{"no-checks", 0, NULL, "emulate without looking for races", EXECUTING | TIMING | TWILL_FOR_KERNEL},
     FLAG(no_checks)},
    {{"truncate", 0, NULL, "emulated MMAs cut bits off as the tensor cores do", TWILL_FOR_RUN},
     FLAG(truncate)},
    {{"pad", 0, "N", "widen outer strides by N poisoned elements, and to 16 bytes", TWILL_FOR_RUN},
     NUMBER(pad, 0, MAX_NUMBER)},
    {{"offset", 0, "N", "put each tensor N elements past an aligned address", EXECUTING},
     NUMBER(offset, 0, 1024)},
    {{"far", 0, "TENSOR", "stretch this tensor's outermost stride over 4 GiB", TWILL_FOR_RUN}, TEXT(far)},
    {{"format", 0, "KIND", "text, json, csv, markdown or latex", TIMING | REPLAY}, CHOICE(format, FORMATS)},
    {{"predict", 0, NULL, "only predict the time, and run nothing", BENCH}, FLAG(predict)},
    {{"repeats", 0, "N", "timed launches (default 50)", TIMING}, NUMBER(repeats, 1, 100000)},
    {{"check-tiles", 0, "N", "work tiles to validate (default: some seconds' worth)", TIMING},
     NUMBER(check_tiles, 1, INT32_MAX)},
    {{"top", 0, "N", "validate and time the best N combinations of params (default 10)", TUNE},
     NUMBER(top, 1, 100000)},
    {{"jobs", 'j', "N", "candidates at a time (default: one for each core)", TUNE}, NUMBER(jobs, 1, 1024)},
    {{"timeout", 0, "SECONDS", "give up on a candidate after this long (default 300)", TUNE},
     NUMBER(timeout, 1, 1000000)},
    {{"shard", 0, "I/N", "search only part I of N", TUNE}, TEXT(shard)},
    {{"csv", 0, "FILE", "write a row for each candidate", TUNE}, TEXT(csv)},
    {{"profile", 0, NULL, "add Nsight Compute's counters and the power drawn", TUNE}, FLAG(profile)},
};

_Static_assert(COUNT_OF(DECLARATIONS) <= 8 * sizeof(OptionSet), "Options.given has a bit for each");

const TwillOption *twill_option(int index) {
    return index >= 0 && index < COUNT_OF(DECLARATIONS) ? &DECLARATIONS[index].option : NULL;
}

Options options_default(void) {
    return (Options){.emit = EMIT_DEFAULT,
                     .max_stages = DEFAULT_STAGES,
                     .budget = -1,
                     .trips = -1,
                     .format = -1,
                     .tiles = -1};
}

Options options_copy(Arena *arena, const Options *options) {
    Options copy = *options;
    for (int i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        if (DECLARATIONS[i].kind != KIND_PAIRS)
            continue;
        Strings *list = (Strings *)((char *)&copy + DECLARATIONS[i].field), original = *list;
        *list = (Strings){0};
        VEC_EACH (pair, &original)
            VEC_PUSH(arena, list, *pair);
    }
    return copy;
}

void options_describe(Text *out, const Options *options) {
    for (int i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        const Declaration *declared = &DECLARATIONS[i];
        const void *field = (const char *)options + declared->field;
        if (!(declared->option.commands & TWILL_FOR_COMPILE))
            continue;
        text_printf(out, "\n%s", declared->option.name);
        if (declared->kind == KIND_FLAG)
            text_printf(out, " %d", *(const bool *)field);
        else if (declared->kind == KIND_CHOICE)
            text_printf(out, " %d", *(const int *)field);
        else if (declared->kind == KIND_NUMBER)
            text_printf(out, " %" PRId64, *(const int64_t *)field);
        else if (declared->kind == KIND_PAIRS)
            VEC_EACH (pair, (const Strings *)field)
                text_printf(out, " %s", *pair);
        else if (*(const char *const *)field)
            text_printf(out, " %s", *(const char *const *)field);
    }
}

static int index_of(const char *name) {
    for (int i = 0; i < COUNT_OF(DECLARATIONS); i++)
        if (!strcmp(DECLARATIONS[i].option.name, name))
            return i;
    return -1;
}

bool options_given(const Options *options, const char *name) {
    int index = index_of(name);
    return index >= 0 && options->given >> index & 1;
}

static const char *value_text(Arena *arena, const Declaration *declared, const void *field) {
    switch (declared->kind) {
    case KIND_FLAG:
        return "";
    case KIND_CHOICE:
        return declared->choices[*(const int *)field];
    case KIND_NUMBER:
        return arena_printf(arena, "%" PRId64, *(const int64_t *)field);
    default:
        return *(const char *const *)field;
    }
}

Strings options_values(Arena *arena, const Options *options, const char *name) {
    Strings values = {0};
    if (!options_given(options, name))
        return values;
    const Declaration *declared = &DECLARATIONS[index_of(name)];
    const void *field = (const char *)options + declared->field;
    if (declared->kind == KIND_PAIRS)
        return *(const Strings *)field;
    VEC_PUSH(arena, &values, value_text(arena, declared, field));
    return values;
}

static const char *choice_of(const char *name, int index) {
    int option = index_of(name);
    const char *const *choice = option < 0 || index < 0 ? NULL : DECLARATIONS[option].choices;
    for (; choice && *choice && index; index--)
        choice++;
    return choice ? *choice : NULL;
}

const char *twill_option_choice(const char *name, int index) {
    if (!name || strcmp(name, "machine") != 0)
        return choice_of(name ? name : "", index);
    const EmbeddedFile *file = EMBEDDED_MACHINES;
    for (; file->name && index; index--)
        file++;
    return file->name;
}

static bool refuse(Diag *diag, const Declaration *declared, const char *value, const char *expected) {
    return diag_fail(diag, STATUS_BAD_INPUT, "--%s takes %s, not '%s'", declared->option.name, expected,
                     value);
}

static bool set_number(Diag *diag, const Declaration *declared, const char *value, int64_t *field) {
    char *end;
    errno = 0;
    int64_t number = strtoll(value, &end, 10);
    if (errno || *end || number < declared->least || number > declared->most)
        return refuse(diag, declared, value,
                      arena_printf(diag->arena, "a whole number from %" PRId64 " to %" PRId64,
                                   declared->least, declared->most));
    *field = number;
    return true;
}

static bool set_choice(Diag *diag, const Declaration *declared, const char *value, int *field) {
    Text words = {.arena = diag->arena};
    for (int i = 0; declared->choices[i]; i++) {
        if (!strcmp(declared->choices[i], value)) {
            *field = i;
            return true;
        }
        text_printf(&words, "%s%s", list_separator(i, !declared->choices[i + 1], " or "),
                    declared->choices[i]);
    }
    return refuse(diag, declared, value, text_string(&words));
}

static bool set_value(Arena *arena, Diag *diag, const Declaration *declared, const char *value, void *field) {
    if (declared->kind == KIND_FLAG && value && *value && strcmp(value, "true") != 0)
        return refuse(diag, declared, value, "true or false");
    if (declared->kind == KIND_FLAG)
        return *(bool *)field = true;
    if (!value || !*value)
        return diag_fail(diag, STATUS_BAD_INPUT, "--%s needs a value", declared->option.name);
    if (declared->kind == KIND_NUMBER)
        return set_number(diag, declared, value, field);
    if (declared->kind == KIND_CHOICE)
        return set_choice(diag, declared, value, field);
    const char *copy = arena_string(arena, value, strlen(value));
    if (declared->kind == KIND_TEXT)
        *(const char **)field = copy;
    else if (*value != '=' && strchr(value, '='))
        VEC_PUSH(arena, (Strings *)field, copy);
    else
        return refuse(diag, declared, value, declared->option.value);
    return true;
}

// NULL on error.
static const Declaration *find_option(Diag *diag, const char *name) {
    int index = index_of(name);
    if (index >= 0)
        return &DECLARATIONS[index];
    Suggestion suggestion = {.word = name};
    for (int i = 0; i < COUNT_OF(DECLARATIONS); i++)
        suggestion_offer(&suggestion, DECLARATIONS[i].option.name);
    diag_fail(diag, STATUS_BAD_INPUT, "there is no option '%s'%s", name,
              suggestion_text(diag->arena, &suggestion));
    return NULL;
}

bool options_set(Arena *arena, Diag *diag, Options *options, const char *name, const char *value) {
    const Declaration *declared = find_option(diag, name);
    if (declared && declared->kind == KIND_FLAG && value && !strcmp(value, "false"))
        return options_unset(diag, options, name);
    if (!declared || !set_value(arena, diag, declared, value, (char *)options + declared->field))
        return false;
    options->given |= (OptionSet)1 << (declared - DECLARATIONS);
    return true;
}

bool options_unset(Diag *diag, Options *options, const char *name) {
    static const size_t SIZES[] = {[KIND_FLAG] = sizeof(bool),
                                   [KIND_TEXT] = sizeof(char *),
                                   [KIND_PAIRS] = sizeof(Strings),
                                   [KIND_NUMBER] = sizeof(int64_t),
                                   [KIND_CHOICE] = sizeof(int)};
    const Declaration *declared = find_option(diag, name);
    if (!declared)
        return false;
    Options defaults = options_default();
    memcpy((char *)options + declared->field, (char *)&defaults + declared->field, SIZES[declared->kind]);
    options->given &= ~((OptionSet)1 << (declared - DECLARATIONS));
    return true;
}

bool options_fit(Diag *diag, const Options *options, int command) {
    static const char *const NAMES[] = {
        "'twillc run'",     "'twillc bench'",   "'twillc calibrate'", "compiling", "'twillc verify'",
        "'twillc explain'", "'twillc compare'", "'twillc tune'",      NULL,        "'twillc replay'"};
    for (int i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        const TwillOption *option = &DECLARATIONS[i].option;
        int commands = option->commands & ~TWILL_FOR_KERNEL; // a message names only twillc's
        if (!(options->given >> i & 1) || option->commands & command)
            continue;
        Text takers = {.arena = diag->arena};
        for (int k = 0; k < COUNT_OF(NAMES); k++)
            if (commands >> k & 1)
                text_printf(&takers, "%s%s", list_separator(takers.length > 0, commands >> k == 1, " and "),
                            NAMES[k]);
        return diag_fail(diag, STATUS_BAD_INPUT, "--%s applies only to %s", option->name,
                         text_string(&takers));
    }
    return true;
}

static bool output_ends_in(const Options *options, const char *extension) {
    const char *own = options->output ? strrchr(options->output, '.') : NULL;
    return own && !strcasecmp(own, extension);
}

Emit options_emit(const Options *options) {
    static const struct {
        const char *extension;
        Emit emit;
    } EXTENSIONS[] = {{".h", EMIT_HEADER},    {".hpp", EMIT_HEADER},  {".json", EMIT_JSON},
                      {".txt", EMIT_LISTING}, {".lst", EMIT_LISTING}, {".yaml", EMIT_GRAPH},
                      {".yml", EMIT_GRAPH},   {".smt2", EMIT_SMT2},   {".ptx", EMIT_PTX},
                      {".cubin", EMIT_CUBIN}, {".dot", EMIT_DOT},     {".gv", EMIT_DOT},
                      {".svg", EMIT_SVG},     {".trace", EMIT_TRACE}};
    if (options->emit != EMIT_DEFAULT)
        return options->emit;
    for (int i = 0; i < COUNT_OF(EXTENSIONS); i++)
        if (output_ends_in(options, EXTENSIONS[i].extension))
            return EXTENSIONS[i].emit;
    return EMIT_CUDA;
}

Format options_format(const Options *options) {
    static const char *const EXTENSIONS[] = {[FORMAT_TEXT] = ".txt",
                                             [FORMAT_JSON] = ".json",
                                             [FORMAT_CSV] = ".csv",
                                             [FORMAT_MARKDOWN] = ".md",
                                             [FORMAT_LATEX] = ".tex"};
    if (options->format >= 0)
        return options->format;
    for (int i = 0; i < COUNT_OF(EXTENSIONS); i++)
        if (output_ends_in(options, EXTENSIONS[i]))
            return i;
    return FORMAT_TEXT;
}
