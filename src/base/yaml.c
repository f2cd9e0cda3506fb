// Builds the node tree from libyaml's events, so that a limit stops the parser as soon as it is passed.
#include "base/yaml.h"

#include "base/integer.h"
#include "base/names.h"
#include "base/yaml_json.h"

#include <iconv.h>
#include <string.h>
#include <yaml.h>

typedef VEC(const YamlNode *) Nodes;

// A node, with the count, the nesting and the bytes of text of its nodes once aliases are expanded.
typedef struct Anchor {
    const YamlNode *node;
    int size, height, bytes;
} Anchor;

typedef struct Reader {
    Arena *arena;
    Diag *diag;
    const Source *source;
    yaml_parser_t parser;
    yaml_event_t event;
    Names anchor_names;
    VEC(Anchor) anchors;
    Cursor cursor;
    int nodes, bytes;
    int deepest; // the deepest nesting within the node being read
} Reader;

// A merge key is told from a quoted "<<" by this very pointer.
static const char MERGE_KEY[] = "<<";

static Place place_of(const Reader *reader, yaml_mark_t mark) {
    return (Place){reader->source, (int)mark.line + 1, (int)mark.column + 1};
}

// What trips the parser often stands before the place that it names, on that line or the one above.
static bool follows(Place place, const char *text) {
    size_t from = place_offset((Place){place.source, (int)max_of(place.line - 1, 1), 1});
    return memmem(place.source->text + from, place_offset(place) - from, text, strlen(text));
}

static const char *hint_for(const char *problem, Place place) {
    if (follows(place, "\xC2\xA0"))
        return "; there is a non-breaking space before this, where YAML needs a plain one";
    const char *text = place.source->text + cursor_at_start(place.source).offset;
    if (!strncmp(text, "//", 2) ||
        (follows(place, "// ") && (*text == '{' || strstr(problem, "expected ':'"))))
        return "; a comment starts with '#', not '//'";
    if (strstr(problem, "cannot start any token"))
        return "; indent with spaces, not tabs, and leave out Markdown fences";
    if (strstr(problem, "mapping values are not allowed"))
        return "; YAML ends a value at ': ', so put a value that contains it in quotes, or check the "
               "indentation";
    if (strstr(problem, "expected ','") || strstr(problem, "unexpected ':'"))
        return "; " YAML_FLOW_HINT;
    return "";
}

static bool report_syntax(Reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return diag_fail(reader->diag, STATUS_MISSING, "out of memory");
    if (parser->error == YAML_READER_ERROR)
        return diag_at(reader->diag, place_at_offset(reader->source, parser->problem_offset),
                       "this is not UTF-8 text: %s", parser->problem);
    Place place = place_of(reader, parser->problem_mark);
    return diag_at(reader->diag, place, "%s%s%s%s", parser->problem, parser->context ? " " : "",
                   parser->context ? parser->context : "", hint_for(parser->problem, place));
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || report_syntax(reader);
}

static bool count_nodes(Reader *reader, int size, int depth, int bytes) {
    Place place = place_of(reader, reader->event.start_mark);
    reader->nodes += size;
    reader->bytes += bytes;
    reader->deepest = (int)max_of(reader->deepest, depth);
    if (depth > YAML_MAX_NESTING)
        return diag_at(reader->diag, place, "nested more than %d deep", YAML_MAX_NESTING);
    if (reader->nodes > YAML_MAX_NODES)
        return diag_at(reader->diag, place, "more than %d nodes once aliases are expanded", YAML_MAX_NODES);
    if (reader->bytes > YAML_MAX_TEXT_BYTES)
        return diag_at(reader->diag, place, "more than %d bytes of text once aliases are expanded",
                       YAML_MAX_TEXT_BYTES);
    return true;
}

static const YamlNode *read_alias(Reader *reader, int depth) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    int index = names_find(&reader->anchor_names, name);
    if (index < 0) {
        diag_at(reader->diag, place_of(reader, reader->event.start_mark),
                "no anchor '&%s' is complete above this alias", name);
        return NULL;
    }
    const Anchor *anchor = &reader->anchors.at[index];
    return count_nodes(reader, anchor->size, depth + anchor->height, anchor->bytes) ? anchor->node : NULL;
}

static bool spells_null(const char *text) {
    return !*text || !strcmp(text, "~") || !strcmp(text, "null") || !strcmp(text, "Null") ||
           !strcmp(text, "NULL");
}

static bool has_open_parenthesis(const char *text) {
    int open = 0;
    for (; *text; text++)
        open += (*text == '(') - (*text == ')');
    return open > 0;
}

static bool read_scalar(Reader *reader, YamlNode *node) {
    const char *value = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    bool plain = reader->event.data.scalar.plain_implicit;
    if (memchr(value, '\0', length))
        return diag_at(reader->diag, node->place, "text may not contain a NUL character");
    if (plain && node->in_flow && has_open_parenthesis(value))
        return diag_at(reader->diag, node->place, "'%.60s' is cut short; " YAML_FLOW_HINT, value);
    node->in_flow &= plain; // nothing cuts a quoted text short
    node->kind = plain && spells_null(value) ? YAML_NULL : YAML_TEXT;
    node->text = plain && !strcmp(value, MERGE_KEY) ? MERGE_KEY : arena_string(reader->arena, value, length);
    return true;
}

static const YamlNode *read_node(Reader *reader, int depth, bool in_flow);

static bool read_children(Reader *reader, int depth, bool in_flow, Nodes *children) {
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT || reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        const YamlNode *child = read_node(reader, depth, in_flow);
        if (!child)
            return false;
        VEC_PUSH(reader->arena, children, child);
    }
    return false;
}

typedef struct Entries {
    Nodes keys, values;
    Names taken;
} Entries;

static void add_entry(Arena *arena, Entries *entries, const YamlNode *key, const YamlNode *value) {
    if (key->kind == YAML_NULL) { // as a key, `null` is a name like any other
        YamlNode *name = arena_copy(arena, key, sizeof *key);
        name->kind = YAML_TEXT;
        key = name;
    }
    VEC_PUSH(arena, &entries->keys, key);
    VEC_PUSH(arena, &entries->values, value);
}

// The map's own keys win over merged ones, and an earlier merged map over a later one.
static bool merge(Reader *reader, Entries *entries, const YamlNode *value) {
    bool several = value->kind == YAML_LIST;
    for (int i = 0; i < (several ? value->count : 1); i++) {
        const YamlNode *map = several ? value->items[i] : value;
        if (map->kind != YAML_MAP)
            return diag_at(reader->diag, map->place, "'<<' takes a map or a list of maps");
        for (int k = 0; k < map->count; k++)
            if (names_find(&entries->taken, map->keys[k]->text) < 0) {
                names_set(reader->arena, &entries->taken, map->keys[k]->text, 0);
                add_entry(reader->arena, entries, map->keys[k], map->items[k]);
            }
    }
    return true;
}

static bool take_own_keys(Reader *reader, const Nodes *children, Names *taken) {
    for (int i = 0; i < children->count; i += 2) {
        const YamlNode *key = children->at[i];
        if (!key->text)
            return diag_at(reader->diag, key->place, "a key must be text");
        if (key->text == MERGE_KEY)
            continue;
        int first = names_find(taken, key->text);
        if (first >= 0)
            return diag_at(reader->diag, key->place, "key '%.60s' is repeated; it first stands on line %d",
                           key->text, children->at[first]->place.line);
        names_set(reader->arena, taken, key->text, i);
    }
    return true;
}

static bool read_map(Reader *reader, YamlNode *node, int depth) {
    Nodes children = {0};
    Entries entries = {0};
    bool flow = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    if (!read_children(reader, depth, flow, &children) || !take_own_keys(reader, &children, &entries.taken))
        return false;
    for (int i = 0; i + 1 < children.count; i += 2)
        if (children.at[i]->text != MERGE_KEY)
            add_entry(reader->arena, &entries, children.at[i], children.at[i + 1]);
        else if (!merge(reader, &entries, children.at[i + 1]))
            return false;
    node->kind = YAML_MAP;
    node->count = entries.keys.count;
    node->keys = entries.keys.at;
    node->items = entries.values.at;
    return true;
}

static bool read_list(Reader *reader, YamlNode *node, int depth) {
    Nodes children = {0};
    bool flow = reader->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    bool read = read_children(reader, depth, flow, &children);
    node->kind = YAML_LIST;
    node->count = children.count;
    node->items = children.at;
    return read;
}

static const char *anchor_of(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return (const char *)event->data.mapping_start.anchor;
    return (const char *)event->data.sequence_start.anchor;
}

static const char *anchor_name(const Reader *reader) {
    const yaml_event_t *event = &reader->event;
    const char *name = anchor_of(event);
    return name ? arena_string(reader->arena, name, strlen(name)) : NULL;
}

// Reads the node that the current event begins, inside `depth` collections.
static const YamlNode *read_node(Reader *reader, int depth, bool in_flow) {
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    YamlNode *node = NEW(reader->arena, YamlNode, 1);
    *node = (YamlNode){.place = place_of(reader, reader->event.start_mark), .in_flow = in_flow};
    cursor_seek_place(&reader->cursor, node->place);
    node->offset = reader->cursor.offset;
    const char *name = anchor_name(reader);
    int bytes = type == YAML_SCALAR_EVENT ? (int)reader->event.data.scalar.length : 0;
    int nodes_before = reader->nodes, bytes_before = reader->bytes, deepest_before = reader->deepest;
    reader->deepest = depth;
    if (!count_nodes(reader, 1, depth + (type != YAML_SCALAR_EVENT), bytes))
        return NULL;
    bool is_read;
    if (type == YAML_SCALAR_EVENT)
        is_read = read_scalar(reader, node);
    else if (type == YAML_MAPPING_START_EVENT)
        is_read = read_map(reader, node, depth + 1);
    else
        is_read = read_list(reader, node, depth + 1);
    if (!is_read)
        return NULL;
    if (name) {
        Anchor anchor = {node, reader->nodes - nodes_before, reader->deepest - depth,
                         reader->bytes - bytes_before};
        names_set(reader->arena, &reader->anchor_names, name,
                  VEC_PUSH(reader->arena, &reader->anchors, anchor));
    }
    reader->deepest = (int)max_of(reader->deepest, deepest_before);
    return node;
}

static bool advance_twice(Reader *reader) {
    if (!advance(reader))
        return false;
    return advance(reader);
}

// stream: STREAM-START (DOCUMENT-START node DOCUMENT-END)? STREAM-END
static const YamlNode *read_stream(Reader *reader) {
    if (!advance_twice(reader))
        return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT) {
        diag_at(reader->diag, (Place){reader->source, 1, 1}, "the file is empty");
        return NULL;
    }
    const YamlNode *root = advance(reader) ? read_node(reader, 0, false) : NULL;
    if (!root || !advance_twice(reader))
        return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT)
        return root;
    diag_at(reader->diag, place_of(reader, reader->event.start_mark), "a file may hold only one document");
    return NULL;
}

static void close_reader(void *state) {
    Reader *reader = state;
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

// libyaml reads UTF-16 too, but places and quoted lines count in the bytes of UTF-8.
static const Source *in_utf8(Arena *arena, Diag *diag, const Source *source) {
    if (strncmp(source->text, "\xFF\xFE", 2) != 0 && strncmp(source->text, "\xFE\xFF", 2) != 0)
        return source;
    size_t left = source->size, room = 2 * left;
    char *from = (char *)source->text, *text = NEW(arena, char, room + 1), *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
    }
    const Source *converted =
        arena_copy(arena, &(Source){source->path, text, (size_t)(to - text)}, sizeof(Source));
    if (left)
        diag_at(diag, place_at_offset(converted, converted->size),
                "the file cannot be read as UTF-16 from here on; save it as UTF-8");
    return left ? NULL : converted;
}

const YamlNode *yaml_read(Arena *arena, Diag *diag, const Source *source) {
    if (source->size > MAX_FILE_BYTES) {
        diag_fail(diag, STATUS_BAD_INPUT, "%s is larger than %d bytes", source->path, MAX_FILE_BYTES);
        return NULL;
    }
    source = in_utf8(arena, diag, source);
    if (!source)
        return NULL;
    Reader *reader = NEW(arena, Reader, 1);
    *reader = (Reader){.arena = arena, .diag = diag, .source = source, .cursor = cursor_at_start(source)};
    Cleanup *cleanup = arena_defer(arena, close_reader, reader);
    if (!yaml_parser_initialize(&reader->parser))
        arena_exhausted(arena);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)yaml_from_json(arena, source),
                                 source->size);
    const YamlNode *root = read_stream(reader);
    cleanup_run(cleanup);
    // Editors read this key, which says where the file's schema is.
    return yaml_get(root, "$schema") ? yaml_with(arena, root, &(YamlNode){.text = "$schema"}, NULL) : root;
}
