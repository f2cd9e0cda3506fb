#include "graph/json.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/names.h"
#include "base/suggest.h"
#include "base/yaml.h"
#include "graph/certificate.h"
#include "graph/choices.h"
#include "graph/schedule.h"
#include "graph/write.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

// Far above any interval or start that the limits of a graph allow, and far below overflow.
static const double LARGEST_CYCLE = 0x1p48;

static const char *const FINDERS[] = {[BY_BOUND] = "bound", [BY_SEARCH] = "search", [BY_Z3] = "z3"};

const char *graph_hash(Arena *arena, const Graph *graph) {
    Graph nameless = *graph_whole(graph);
    nameless.name = "";
    Text text = {.arena = arena};
    graph_write(&text, &nameless);
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < text.length; i++)
        hash = hash_byte(hash, (unsigned char)text.data[i]);
    return arena_printf(arena, "%016" PRIx64, hash);
}

static void write_member(Text *out, const char *before, const char *key, json_t *value) {
    text_add(out, before);
    json_write(out, json_string(key), JSON_ENCODE_ANY);
    text_add(out, ": ");
    json_write(out, value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
}

// An op's own ring has its name; with primes, where a declared ring has taken that.
static void write_depths(Text *out, const Graph *graph, const Schedule *schedule) {
    Names taken = {0};
    for (int i = 0; i < graph->rings.count + graph->ops.count; i++) {
        int op = i - graph->rings.count;
        const char *name = op < 0 ? graph->rings.at[i].name : graph->ops.at[op].name;
        int64_t depth = 0;
        if (op < 0)
            depth = schedule_ring_depth(graph, schedule, i);
        else if (graph->ops.at[op].ring == NONE)
            depth = schedule_crossing_depth(graph, schedule, op);
        if (!depth)
            continue;
        while (names_find(&taken, name) >= 0)
            name = arena_printf(out->arena, "%s'", name);
        write_member(out, taken.count ? ", " : "", name, json_integer(depth));
        names_set(out->arena, &taken, name, i);
    }
}

static json_t *picks_object(const Picks *picks) {
    json_t *object = json_object();
    VEC_EACH (pick, picks)
        json_object_set_new(object, pick->choice, json_string(pick->option));
    return object;
}

// All but the closing brace. Each member begins with `line`.
static void write_schedule(Text *out, const Graph *graph, const Schedule *schedule, const char *z3_version,
                           const char *line) {
    static const char *const PROOFS[] = {
        [PROOF_NONE] = "none", [PROOF_BOUND] = "bound", [PROOF_SOLVER] = "solver"};
    const char *next = arena_printf(out->arena, ",%s", line);
    write_member(out, arena_printf(out->arena, "{%s", line), "format_version", json_integer(FORMAT_VERSION));
    write_member(out, next, "twill_version", json_string(TWILL_VERSION));
    write_member(out, next, "z3_version", json_string(z3_version));
    write_member(out, next, "name", json_string(graph->name));
    write_member(out, next, "problem_hash", json_string(graph_hash(out->arena, graph)));
    if (schedule->strategy != STRATEGY_JOINT)
        write_member(out, next, "strategy", json_string(STRATEGY_NAMES[schedule->strategy]));
    write_member(out, next, "ii", json_integer(schedule->ii));
    write_member(out, next, "stages", json_integer(schedule->stages));
    write_member(out, next, "bound", json_integer(schedule->bound));
    write_member(out, next, "proof", json_string(PROOFS[schedule->proof]));
    if (schedule->proof == PROOF_SOLVER)
        write_member(out, next, "max_stages", json_integer(schedule->max_stages));
    if (schedule->found_by)
        write_member(out, next, "found_by", json_string(FINDERS[schedule->found_by]));
    if (schedule->proof != PROOF_NONE)
        write_member(out, next, "proved_by", json_string(FINDERS[schedule_prover(schedule)]));
    if (schedule->proof == PROOF_BOUND)
        write_member(out, next, "certificate", certificate_make(out->arena, graph));
    if (schedule->deeper_ii)
        write_member(out, next, "more_stages",
                     json_pack("{s:I, s:i}", "ii", (json_int_t)schedule->deeper_ii, "stages",
                               schedule->deeper_stages));
    if (schedule->rounded_ii)
        write_member(
            out, next, "rounded",
            json_pack("{s:I, s:f}", "ii", (json_int_t)schedule->rounded_ii, "scale", schedule->scale));
    if (graph->picks.count)
        write_member(out, next, "choices", picks_object(&graph->picks));
    text_printf(out, "%s\"ring_depths\": {", next);
    write_depths(out, graph, schedule);
    text_printf(out, "}%s\"ops\": {", next);
    for (int op = 0; op < graph->ops.count; op++) {
        json_t *group =
            schedule->group[op] == LOADER ? json_string("loader") : json_integer(schedule->group[op]);
        text_add(out, op ? next : line);
        write_member(out, "  ", graph->ops.at[op].name,
                     json_pack("{s:I, s:o}", "start", (json_int_t)schedule->start[op], "group", group));
    }
    text_printf(out, "%s}", line);
}

void schedule_write_json(Text *out, const Graph *graph, const Schedule *schedule, const char *z3_version) {
    write_schedule(out, graph, schedule, z3_version, "\n  ");
    for (int i = 0; schedule->others && i <= schedule->other_count; i++) {
        text_add(out, i ? ",\n    " : ",\n  \"alternatives\": [\n    ");
        write_schedule(out, graph, i ? &schedule->others[i - 1] : schedule, z3_version, "\n      ");
        text_add(out, i < schedule->other_count ? "\n    }" : "\n    }\n  ]");
    }
    text_add(out, "\n}\n");
}

typedef struct Reader {
    Arena *arena;
    Diag *diag;
    const Source *source;
    bool needs_same_ops; // as the graph has
} Reader;

// Jansson keeps no positions, but JSON is YAML. The path is up to three keys; it ends early at a NULL.
static Place locate(const Reader *reader, const char *first, const char *second, const char *third) {
    Diag ignored = {.arena = reader->arena};
    const char *const path[] = {first, second, third};
    const YamlNode *node = yaml_read(reader->arena, &ignored, reader->source);
    for (int i = 0; i < COUNT_OF(path) && path[i] && yaml_get(node, path[i]); i++)
        node = yaml_get(node, path[i]);
    return node ? node->place : (Place){reader->source, 1, 1};
}

// JSON does not tell 2 from 2.0.
static bool get_whole(const json_t *value, double largest, int64_t *whole) {
    double number = json_number_value(value);
    if (!json_is_number(value) || number != floor(number) || fabs(number) > largest)
        return false;
    *whole = (int64_t)number;
    return true;
}

static bool read_op(const Reader *reader, const char *name, const json_t *op, int64_t *start, int *group) {
    const json_t *where = json_object_get(op, "group");
    int64_t number = LOADER;
    if (!get_whole(json_object_get(op, "start"), LARGEST_CYCLE, start))
        return diag_at(reader->diag, locate(reader, "ops", name, "start"),
                       "op '%s' needs a 'start' that is a whole number up to 2^48", name);
    if (json_is_string(where) ? strcmp(json_string_value(where), "loader") != 0
                              : !get_whole(where, MAX_NUMBER, &number) || number < 0)
        return diag_at(reader->diag, locate(reader, "ops", name, "group"),
                       "op '%s' needs a 'group' that is \"loader\" or a whole number from 0", name);
    *group = (int)number;
    return true;
}

static bool check_names(const Reader *reader, json_t *ops, const Graph *graph) {
    Names known = {0};
    for (int op = 0; op < graph->ops.count; op++)
        names_set(reader->arena, &known, graph->ops.at[op].name, op);
    for (void *at = json_object_iter(ops); at; at = json_object_iter_next(ops, at)) {
        Suggestion suggestion = {.word = json_object_iter_key(at)};
        if (names_find(&known, suggestion.word) >= 0)
            continue;
        VEC_EACH (op, &graph->ops)
            if (!json_object_get(ops, op->name))
                suggestion_offer(&suggestion, op->name);
        return diag_fail(reader->diag, STATUS_NO,
                         "%s is not a valid schedule:\nshape: the graph has no op %s%s", reader->source->path,
                         suggestion.word, suggestion_text(reader->arena, &suggestion));
    }
    VEC_EACH (op, &graph->ops)
        if (!json_object_get(ops, op->name))
            return diag_fail(reader->diag, STATUS_NO,
                             "%s is not a valid schedule:\nshape: op %s has no start", reader->source->path,
                             op->name);
    return true;
}

static const char *copy_member(const Reader *reader, const json_t *root, const char *key) {
    const char *text = json_string_value(json_object_get(root, key));
    return text ? arena_printf(reader->arena, "%s", text) : NULL;
}

static void read_origin(const Reader *reader, const json_t *root, PartialSchedule *partial) {
    partial->version = copy_member(reader, root, "twill_version");
    partial->name = copy_member(reader, root, "name");
    partial->schedule.made_for = copy_member(reader, root, "problem_hash");
    const char *strategy = json_string_value(json_object_get(root, "strategy"));
    for (int i = 0; strategy && i < STRATEGY_COUNT; i++)
        if (!strcmp(strategy, STRATEGY_NAMES[i]))
            partial->schedule.strategy = (Strategy)i;
    const char *finder = json_string_value(json_object_get(root, "found_by"));
    for (Finder each = BY_SEARCH; finder && each <= BY_Z3; each++)
        if (!strcmp(finder, FINDERS[each]))
            partial->schedule.found_by = each;
}

static bool read_root(const Reader *reader, const json_t *root, const Graph *graph,
                      PartialSchedule *partial) {
    Schedule *schedule = &partial->schedule;
    json_t *ops = json_object_get(root, "ops"), *version = json_object_get(root, "format_version");
    if (version && json_number_value(version) != FORMAT_VERSION)
        return diag_at(reader->diag, locate(reader, "format_version", NULL, NULL),
                       "this version of Twill reads schedules whose 'format_version' is %d", FORMAT_VERSION);
    if (!get_whole(json_object_get(root, "ii"), LARGEST_CYCLE, &schedule->ii))
        return diag_at(reader->diag, locate(reader, "ii", NULL, NULL),
                       "a schedule needs an 'ii' that is a whole number up to 2^48, without quotes");
    if (!json_is_object(ops))
        return diag_at(reader->diag, locate(reader, "ops", NULL, NULL), "a schedule needs 'ops', an object");
    read_origin(reader, root, partial);
    if (reader->needs_same_ops && !check_names(reader, ops, graph))
        return false;
    for (int op = 0; op < graph->ops.count; op++) {
        const char *name = graph->ops.at[op].name;
        const json_t *entry = json_object_get(ops, name);
        if (!entry)
            continue;
        if (!read_op(reader, name, entry, &schedule->start[op], &schedule->group[op]))
            return false;
        partial->listed[op] = true;
        partial->common++;
    }
    partial->unknown = (int)json_object_size(ops) - partial->common;
    return true;
}

static bool read_source(const Reader *reader, const Graph *graph, PartialSchedule *partial) {
    *partial = (PartialSchedule){.schedule = schedule_new(reader->arena, graph, 1),
                                 .listed = NEW(reader->arena, bool, graph->ops.count)};
    Cleanup *cleanup;
    const json_t *root = json_read(reader->arena, reader->diag, reader->source, "invalid JSON", &cleanup);
    if (!root)
        return false;
    bool read = read_root(reader, root, graph, partial);
    cleanup_run(cleanup);
    return read;
}

bool schedule_read_json(Arena *arena, Diag *diag, const Source *source, const Graph *graph,
                        Schedule *schedule) {
    PartialSchedule whole;
    bool read = read_source(&(Reader){arena, diag, source, .needs_same_ops = true}, graph, &whole);
    *schedule = whole.schedule;
    return read;
}

bool schedule_read_partial(Arena *arena, Diag *diag, const Source *source, const Graph *graph,
                           PartialSchedule *partial) {
    return read_source(&(Reader){arena, diag, source, .needs_same_ops = false}, graph, partial);
}

static bool read_picks(const Reader *reader, json_t *choices, Picks *picks) {
    bool all_texts = !choices || json_is_object(choices);
    for (void *at = json_object_iter(choices); at; at = json_object_iter_next(choices, at)) {
        const char *choice = arena_printf(reader->arena, "%s", json_object_iter_key(at));
        Pick pick = {choice, copy_member(reader, choices, choice)};
        all_texts &= pick.option != NULL;
        VEC_PUSH(reader->arena, picks, pick);
    }
    return all_texts || diag_at(reader->diag, locate(reader, "choices", NULL, NULL),
                                "'choices' must give each choice its option, as a string");
}

bool schedule_read_picks(Arena *arena, Diag *diag, const Source *source, Picks *picks) {
    Cleanup *cleanup;
    const json_t *root = json_read(arena, diag, source, "invalid JSON", &cleanup);
    if (!root)
        return false;
    bool read = read_picks(&(Reader){arena, diag, source, false}, json_object_get(root, "choices"), picks);
    cleanup_run(cleanup);
    return read;
}
