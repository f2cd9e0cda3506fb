// Takes values of the expected kind out of YAML nodes.
#include "base/number.h"
#include "base/suggest.h"
#include "base/yaml.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const YamlNode *yaml_get(const YamlNode *map, const char *key) {
    for (int i = 0; map && map->kind == YAML_MAP && i < map->count; i++)
        if (!strcmp(map->keys[i]->text, key))
            return map->items[i];
    return NULL;
}

const YamlNode *yaml_with(Arena *arena, const YamlNode *map, const YamlNode *key, const YamlNode *value) {
    int count = map && map->kind == YAML_MAP ? map->count : 0;
    YamlNode copy = {.kind = YAML_MAP,
                     .place = (map ? map : key)->place,
                     .items = NEW(arena, const YamlNode *, count + 1),
                     .keys = NEW(arena, const YamlNode *, count + 1)};
    for (int i = 0; i < count + !yaml_get(map, key->text); i++) {
        bool changed = i == count || !strcmp(map->keys[i]->text, key->text);
        copy.keys[copy.count] = changed ? key : map->keys[i];
        copy.items[copy.count] = changed ? value : map->items[i];
        copy.count += copy.items[copy.count] != NULL;
    }
    return arena_copy(arena, &copy, sizeof copy);
}

// Quotes, escapes and folded lines make the file longer than the text, so each visible byte of the text
// is matched with the next like it in the file.
Place yaml_place_in(YamlWalk *walk, size_t offset) {
    const YamlNode *node = walk->text;
    const Source *source = node->place.source;
    if (!source || !node->text)
        return node->place;
    Cursor *cursor = &walk->cursor;
    if (!cursor->place.source)
        *cursor = (Cursor){node->place, node->offset};
    for (; node->text[walk->passed]; walk->passed++) {
        if (isspace((unsigned char)node->text[walk->passed]) || (node->text[walk->passed] & 0xC0) == 0x80)
            continue;
        const char *at =
            memchr(source->text + cursor->offset, node->text[walk->passed], source->size - cursor->offset);
        if (!at)
            return node->place;
        cursor_seek_offset(cursor, (size_t)(at - source->text));
        if (walk->passed >= offset)
            break;
        cursor_seek_offset(cursor, cursor->offset + 1);
    }
    return cursor->place;
}

static bool mismatch(Diag *diag, const YamlNode *node, const char *what, const char *expected) {
    if (node->kind == YAML_TEXT)
        return diag_at(diag, node->place, "%s must be %s, not '%.60s'", what, expected, node->text);
    static const char *const KINDS[] = {[YAML_NULL] = "empty", [YAML_LIST] = "a list", [YAML_MAP] = "a map"};
    return diag_at(diag, node->place, "%s must be %s, but is %s", what, expected, KINDS[node->kind]);
}

static bool is_among(const char *word, const char *const *known) {
    while (*known && strcmp(*known, word) != 0)
        known++;
    return *known != NULL;
}

static bool unknown_key(Diag *diag, const YamlNode *map, int index, const char *what,
                        const char *const *known) {
    const YamlNode *key = map->keys[index];
    Text advice = {.arena = diag->arena};
    text_add(&advice, suggest_among(diag->arena, key->text, known));
    if (!advice.length && key->in_flow && map->items[index]->kind == YAML_NULL)
        text_add(&advice, "; a key needs ': ' after it, and " YAML_FLOW_HINT);
    if (!advice.length)
        for (int i = 0; known[i]; i++)
            text_printf(&advice, "%s%s", i ? ", " : "; the keys are ", known[i]);
    return diag_at(diag, key->place, "unknown key '%.60s' in %s%s", key->text, what, text_string(&advice));
}

bool yaml_map(Diag *diag, const YamlNode *node, const char *what, const char *const *known) {
    if (!node || node->kind == YAML_NULL)
        return true;
    if (node->kind != YAML_MAP)
        return mismatch(diag, node, what, "a map");
    for (int i = 0; known && i < node->count; i++)
        if (!is_among(node->keys[i]->text, known))
            return unknown_key(diag, node, i, what, known);
    return true;
}

bool yaml_list(Diag *diag, const YamlNode *node, const char *what) {
    return !node || node->kind == YAML_NULL || node->kind == YAML_LIST ||
           mismatch(diag, node, what, "a list");
}

bool yaml_text(Diag *diag, const YamlNode *node, const char *what, const char **text) {
    if (!node)
        return true;
    if (node->kind == YAML_MAP && node->in_flow && node->count == 1)
        return diag_at(diag, node->place, "%s must be text; YAML ends a value at ': ', so put it in quotes",
                       what);
    if (node->kind != YAML_TEXT)
        return mismatch(diag, node, what, "text");
    *text = node->text;
    return true;
}

bool yaml_bool(Diag *diag, const YamlNode *node, const char *what, bool *value) {
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on"};
    if (!node)
        return true;
    for (int i = 0; node->kind == YAML_TEXT && i < COUNT_OF(WORDS); i++)
        if (!strcasecmp(node->text, WORDS[i])) {
            *value = i % 2;
            return true;
        }
    return mismatch(diag, node, what, "true or false");
}

// As YAML, JSON and Python write one: 4096, 4_096, 4096.0, 4.096e3, 0x1000, 0o10000, 0b1.
static bool read_whole(const char *text, double *number) {
    char digits[64] = {0}, *end;
    for (size_t count = 0; *text; text++) {
        if (count + 1 == sizeof digits)
            return false;
        if (*text != '_' || !count)
            digits[count++] = *text;
    }
    int base = 0;
    if (!strncmp(digits, "0o", 2))
        base = 8;
    else if (!strncmp(digits, "0b", 2))
        base = 2;
    const char *first = digits + (base ? 2 : 0);
    *number = base ? (double)strtoll(first, &end, base) : decimal_read(first, &end);
    return end > first && !*end && isfinite(*number) && *number == floor(*number);
}

bool yaml_int(Diag *diag, const YamlNode *node, const char *what, int least, int most, int *value) {
    double number;
    if (!node)
        return true;
    if (node->kind != YAML_TEXT || !read_whole(node->text, &number))
        return mismatch(diag, node, what, "a whole number");
    if (number < least || number > most)
        return mismatch(diag, node, what, arena_printf(diag->arena, "from %d to %d", least, most));
    *value = (int)number;
    return true;
}
