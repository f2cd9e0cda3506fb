#include "results/result.h"

#include "base/file.h"
#include "base/json.h"
#include "report/escape.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char FORMAT[] = "twill-tune";
enum { VERSION = 1, MAX_RESULT_BYTES = 256 << 20 };

static json_t *text_or_null(Arena *arena, const char *text) {
    json_t *exact = text ? json_string(text) : json_null();
    return exact ? exact : json_string(printable(arena, text));
}

// Each name has the list of its values.
static json_t *lists_of(Arena *arena, const Entries *entries) {
    json_t *object = json_object();
    VEC_EACH (entry, entries) {
        if (!json_object_get(object, entry->name))
            json_object_set_new(object, entry->name, json_array());
        json_array_append_new(json_object_get(object, entry->name), text_or_null(arena, entry->value));
    }
    return object;
}

static json_t *row_of(Arena *arena, const Findings *findings, const Candidate *candidate) {
    json_t *params = json_object();
    for (int i = 0; i < findings->params.count; i++)
        json_object_set_new(params, findings->params.at[i], json_integer(candidate->params[i]));
    json_t *row = json_pack("{s:o, s:s}", "params", params, "status", standing_name(candidate->standing));
    if (candidate->reason)
        json_object_set_new(row, "reason", text_or_null(arena, candidate->reason));
    for (int figure = 0; figure < figure_count(); figure++) {
        double value = figure_get(&candidate->figures, figure);
        bool whole = value == floor(value) && fabs(value) < 0x1p53;
        if (isfinite(value))
            json_object_set_new(row, figure_name(figure),
                                whole ? json_integer((json_int_t)value) : json_real(value));
    }
    if (candidate->schedule)
        json_object_set_new(row, "schedule", json_loads(candidate->schedule, 0, NULL));
    return row;
}

// The format comes first, and each candidate has a line.
void result_write(Text *out, const Findings *findings) {
    Arena *arena = out->arena;
    json_write(out,
               json_pack("{s:s, s:i, s:s, s:o, s:o, s:i, s:i, s:o, s:o, s:o}", "format", FORMAT, "version",
                         VERSION, "name", findings->name, "arch", text_or_null(arena, findings->arch),
                         "device", text_or_null(arena, findings->device), "points", findings->points,
                         "searched", findings->searched, "options", lists_of(arena, &findings->options),
                         "identity", lists_of(arena, &findings->identity), "kernel",
                         text_or_null(arena, findings->kernel)),
               0);
    out->length--; // the object's closing brace
    text_add(out, ",\n \"candidates\": [");
    VEC_EACH (candidate, &findings->candidates) {
        text_add(out, candidate == findings->candidates.at ? "\n  " : ",\n  ");
        json_write(out, row_of(arena, findings, candidate), 0);
    }
    text_add(out, "\n]}\n");
}

// It begins as it was written, or as a tool that sorts keys leaves it.
bool result_is_meant(const Source *source) {
    const char *text = source->text + cursor_at_start(source).offset;
    char word[sizeof FORMAT + 1];
    return (sscanf(text, " { \"format\" : \"%11[^\"]", word) == 1 && !strcmp(word, FORMAT)) ||
           (sscanf(text, " { \"arch\" : \"sm_%*[0-9]\" , \"%11[^\"]", word) == 1 &&
            !strcmp(word, "candidates"));
}

bool result_is_at(Arena *arena, const char *path) {
    enum { HEAD_BYTES = 256 };
    const Source *head =
        file_is_stream(path) ? NULL : file_read_head(arena, &(Diag){.arena = arena}, path, HEAD_BYTES);
    return head && result_is_meant(head);
}

static const char *compact(Arena *arena, json_t *value) {
    Text text = {.arena = arena};
    json_write(&text, value, JSON_COMPACT);
    return text_string(&text);
}

const char *json_compact(Arena *arena, const char *json) {
    return compact(arena, json_loads(json, 0, NULL));
}

static const char *copy_text(Arena *arena, const json_t *text) {
    return json_is_string(text) ? arena_printf(arena, "%s", json_string_value(text)) : NULL;
}

static bool read_lists(Arena *arena, json_t *object, Entries *entries) {
    const char *name;
    json_t *list, *value;
    size_t index;
    json_object_foreach(object, name, list) {
        if (!json_is_array(list))
            return false;
        json_array_foreach(list, index, value) {
            if (!json_is_string(value))
                return false;
            VEC_PUSH(arena, entries, (Entry){arena_printf(arena, "%s", name), copy_text(arena, value)});
        }
    }
    return json_is_object(object);
}

// Gives the key that is wrong, or NULL. The first row names the params.
static const char *read_row(Arena *arena, json_t *row, Findings *findings) {
    json_t *params = json_object_get(row, "params"), *schedule = json_object_get(row, "schedule");
    for (void *at = json_object_iter(params); at && !findings->candidates.count;
         at = json_object_iter_next(params, at))
        VEC_PUSH(arena, &findings->params, arena_printf(arena, "%s", json_object_iter_key(at)));
    if (!json_is_object(params) || json_object_size(params) != (size_t)findings->params.count)
        return "params";
    int *values = NEW(arena, int, findings->params.count);
    for (int i = 0; i < findings->params.count; i++) {
        const json_t *value = json_object_get(params, findings->params.at[i]);
        double number = json_number_value(value);
        if (!json_is_number(value) || number != floor(number) || number < INT32_MIN || number > INT32_MAX)
            return "params";
        values[i] = (int)number;
    }
    Candidate candidate = candidate_new(0, values);
    const char *status = json_string_value(json_object_get(row, "status"));
    for (candidate.standing = 0; !status || strcmp(status, standing_name(candidate.standing)) != 0;)
        if (++candidate.standing == STANDING_COUNT)
            return "status";
    for (int figure = 0; figure < figure_count(); figure++) {
        const json_t *value = json_object_get(row, figure_name(figure));
        if (json_is_number(value))
            figure_set(&candidate.figures, figure, json_number_value(value));
        else if (value && !json_is_null(value))
            return figure_name(figure);
    }
    if (schedule ? !json_is_object(schedule) : candidate_is_usable(&candidate))
        return "schedule";
    if (schedule && !(candidate.figures.cluster >= 1 && candidate.figures.cluster <= INT16_MAX))
        return "cluster";
    candidate.reason = copy_text(arena, json_object_get(row, "reason"));
    candidate.schedule = schedule ? compact(arena, json_incref(schedule)) : NULL;
    VEC_PUSH(arena, &findings->candidates, candidate);
    return NULL;
}

static bool read_root(Arena *arena, Diag *diag, const char *path, json_t *root, Findings *findings) {
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, FORMAT) != 0)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is not a result of 'twillc tune'", path);
    double version = json_number_value(json_object_get(root, "version"));
    if (!version)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is damaged: 'version' is missing or wrong", path);
    if (version != VERSION)
        return diag_fail(diag, STATUS_BAD_INPUT,
                         "%s has version %g of the format, and this twillc reads version %d; tune again",
                         path, version, VERSION);
    *findings = (Findings){.name = copy_text(arena, json_object_get(root, "name")),
                           .kernel = copy_text(arena, json_object_get(root, "kernel")),
                           .arch = copy_text(arena, json_object_get(root, "arch")),
                           .device = copy_text(arena, json_object_get(root, "device")),
                           .points = (int)json_integer_value(json_object_get(root, "points")),
                           .searched = (int)json_integer_value(json_object_get(root, "searched"))};
    json_t *rows = json_object_get(root, "candidates");
    const char *wrong = NULL;
    if (!findings->name)
        wrong = "name";
    else if (!read_lists(arena, json_object_get(root, "options"), &findings->options))
        wrong = "options";
    else if (!read_lists(arena, json_object_get(root, "identity"), &findings->identity))
        wrong = "identity";
    else if (!json_is_array(rows))
        wrong = "candidates";
    if (wrong)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s is damaged: '%s' is missing or wrong", path, wrong);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        wrong = read_row(arena, json_array_get(rows, i), findings);
        if (wrong)
            return diag_fail(diag, STATUS_BAD_INPUT,
                             "%s is damaged: '%s' of candidate %zu is missing or wrong", path, wrong, i + 1);
    }
    return true;
}

static void release(void *json) {
    json_decref(json);
}

bool result_read(Arena *arena, Diag *diag, const Source *source, Findings *findings) {
    size_t mark = cursor_at_start(source).offset;
    json_error_t error;
    json_t *root = json_loadb(source->text + mark, source->size - mark, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return diag_at(diag,
                       place_at_offset(source, mark + (size_t)(error.position ? error.position - 1 : 0)),
                       "a result of 'twillc tune' is JSON, and this is not: %s", error.text);
    Cleanup *cleanup = arena_defer(arena, release, root);
    bool read = read_root(arena, diag, source->path, root, findings);
    cleanup_run(cleanup);
    return read;
}

bool result_load(Arena *arena, Diag *diag, const char *path, Findings *findings) {
    if (file_is_stream(path))
        return diag_fail(diag, STATUS_BAD_INPUT,
                         "a result of 'twillc tune' must be a regular file, and %s is not", path);
    const Source *source = file_read(arena, diag, path, MAX_RESULT_BYTES);
    return source && result_read(arena, diag, source, findings);
}

const YamlNode *result_kernel(Arena *arena, Diag *diag, const char *path, const Findings *findings) {
    if (!findings->kernel || strlen(findings->kernel) > MAX_FILE_BYTES) {
        diag_fail(diag, STATUS_BAD_INPUT, "%s is damaged: 'kernel' is missing or wrong", path);
        return NULL;
    }
    Source source = {arena_printf(arena, "%s (its kernel)", path), findings->kernel,
                     strlen(findings->kernel)};
    return yaml_read(arena, diag, arena_copy(arena, &source, sizeof source));
}
