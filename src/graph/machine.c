#include "base/embedded.h"
#include "base/file.h"
#include "base/suggest.h"
#include "graph/read.h"

#include <string.h>
#include <unistd.h>

static const char DEFAULT_MACHINE[] = "h100";
static const char *const KEYS[] = {"units",     "groups",   "narrow", "regs",  "regs_total", "memories",
                                   "bandwidth", "in_order", "target", "costs", NULL};

int resource_find(const Resources *resources, const char *name) {
    for (int i = 0; i < resources->count; i++)
        if (!strcmp(resources->at[i].name, name))
            return i;
    return NONE;
}

static bool read_resources(Arena *arena, Diag *diag, const YamlNode *map, const char *what, int least,
                           Resources *resources) {
    if (!yaml_map(diag, map, what, NULL))
        return false;
    for (int i = 0; map && i < map->count; i++) {
        Resource resource = {.name = map->keys[i]->text};
        if (i == MAX_RESOURCES)
            return diag_at(diag, map->keys[i]->place, "%s has more than %d names", what, MAX_RESOURCES);
        const char *amount = arena_printf(arena, "'%s' in %s", resource.name, what);
        if (!yaml_int(diag, map->items[i], amount, least, MAX_NUMBER, &resource.amount))
            return false;
        VEC_PUSH(arena, resources, resource);
    }
    return true;
}

bool machine_from_map(Arena *arena, Diag *diag, const YamlNode *map, Machine *machine) {
    *machine = (Machine){.groups = 1, .regs = NONE, .regs_total = NONE};
    machine->target = yaml_get(map, "target");
    machine->costs = yaml_get(map, "costs");
    return yaml_map(diag, map, "a machine", KEYS) &&
           read_resources(arena, diag, yaml_get(map, "units"), "'units'", 1, &machine->units) &&
           read_resources(arena, diag, yaml_get(map, "memories"), "'memories'", 0, &machine->memories) &&
           read_resources(arena, diag, yaml_get(map, "bandwidth"), "'bandwidth'", 1, &machine->bandwidth) &&
           yaml_int(diag, yaml_get(map, "groups"), "'groups'", 1, MAX_GROUPS, &machine->groups) &&
           yaml_int(diag, yaml_get(map, "narrow"), "'narrow'", 0, machine->groups - 1, &machine->narrow) &&
           yaml_int(diag, yaml_get(map, "regs"), "'regs'", 0, MAX_NUMBER, &machine->regs) &&
           yaml_int(diag, yaml_get(map, "regs_total"), "'regs_total'", 0, MAX_NUMBER, &machine->regs_total) &&
           yaml_bool(diag, yaml_get(map, "in_order"), "'in_order'", &machine->in_order);
}

// `place` is where a file names the machine, or nowhere.
static const Source *find_source(Arena *arena, Diag *diag, const char *name, Place place) {
    Text built_in = {.arena = arena};
    Suggestion suggestion = {.word = name};
    for (const EmbeddedFile *file = EMBEDDED_MACHINES; file->name; file++) {
        if (!strcmp(file->name, name))
            return &file->source;
        suggestion_offer_strictly(&suggestion, file->name);
        text_printf(&built_in, "%s%s", built_in.length ? ", " : "", file->name);
    }
    const char *path = place.source ? file_beside(arena, place.source->path, name) : name;
    if (!access(path, F_OK))
        return file_read(arena, diag, path, MAX_FILE_BYTES);
    diag_at(diag, place, "machine '%s' is not built in (%s), and there is no file %s%s", name,
            text_string(&built_in), path, suggestion_text(arena, &suggestion));
    return NULL;
}

const YamlNode *machine_find(Arena *arena, Diag *diag, const YamlNode *node, const char *override) {
    if (!override && node && node->kind != YAML_TEXT)
        return node;
    const Source *source;
    if (!override && node)
        source = find_source(arena, diag, node->text, node->place);
    else
        source = find_source(arena, diag, override ? override : DEFAULT_MACHINE, (Place){0});
    return source ? yaml_read(arena, diag, source) : NULL;
}

bool machine_read(Arena *arena, Diag *diag, const YamlNode *node, const char *override, Machine *machine) {
    const YamlNode *map = machine_find(arena, diag, node, override);
    return map && machine_from_map(arena, diag, map, machine);
}

static const YamlNode *key_at(Arena *arena, const Source *setting, const char *name, size_t length) {
    YamlNode key = {.kind = YAML_TEXT,
                    .place = place_at_offset(setting, (size_t)(name - setting->text)),
                    .text = arena_string(arena, name, length)};
    return arena_copy(arena, &key, sizeof key);
}

// A misspelt name would declare a resource that nothing uses, and so silently change nothing.
static bool check_declared(Diag *diag, const YamlNode *map, const YamlNode *outer, const YamlNode *inner) {
    const YamlNode *names = yaml_get(map, outer->text);
    if (yaml_get(names, inner->text))
        return true;
    Suggestion suggestion = {.word = names ? inner->text : outer->text};
    const YamlNode *among = names ? names : map;
    for (int i = 0; among->kind == YAML_MAP && i < among->count; i++)
        suggestion_offer(&suggestion, among->keys[i]->text);
    return diag_at(diag, (names ? inner : outer)->place, "the machine has no '%.60s' under '%.60s'%s",
                   inner->text, outer->text,
                   suggestion.best ? suggestion_text(diag->arena, &suggestion)
                                   : "; to add a name, set the whole map");
}

const YamlNode *machine_change(Arena *arena, Diag *diag, const YamlNode *map, const char *setting) {
    static const char PREFIX[] = "machine.";
    Source *source = arena_copy(arena, &(Source){"--set", setting, strlen(setting)}, sizeof(Source));
    const char *equals = strchr(setting, '=');
    if (strncmp(setting, PREFIX, strlen(PREFIX)) != 0 || !equals || !equals[1]) {
        diag_at(diag, (Place){source, 1, 1}, "write it as machine.KEY=VALUE, as in machine.units.tc=2");
        return NULL;
    }
    // The value is read from a copy in which the key is blank, so that its places are those of the setting.
    char *blanked = arena_printf(arena, "%*s%s", (int)(equals + 1 - setting), "", equals + 1);
    source->text = blanked;
    const YamlNode *value = yaml_read(arena, diag, source);
    source->text = setting;
    if (!value)
        return NULL;
    value = value->kind == YAML_NULL ? NULL : value;
    const char *name = setting + strlen(PREFIX), *dot = name + strcspn(name, ".=");
    const YamlNode *key = key_at(arena, source, name, (size_t)(dot - name));
    if (dot < equals) {
        const YamlNode *inner = key_at(arena, source, dot + 1, (size_t)(equals - dot - 1));
        if (!check_declared(diag, map, key, inner))
            return NULL;
        value = yaml_with(arena, yaml_get(map, key->text), inner, value);
    }
    // A key that is removed must be known too.
    const YamlNode *alone = yaml_with(arena, NULL, key, key);
    return yaml_map(diag, alone, "a machine", KEYS) ? yaml_with(arena, map, key, value) : NULL;
}
