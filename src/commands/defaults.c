// `params_for`: a kernel file's defaults for one chip, which take the place of those under `params`.
#include "base/suggest.h"
#include "commands/job.h"

static const char *const *chip_names(Arena *arena) {
    Strings names = {0};
    for (const Chip *const *chip = CHIPS; *chip; chip++)
        VEC_PUSH(arena, &names, (*chip)->name);
    VEC_PUSH(arena, &names, NULL);
    return names.at;
}

static bool check_defaults(Diag *diag, const YamlNode *params, const YamlNode *defaults) {
    if (!yaml_map(diag, defaults, "a chip's params", NULL))
        return false;
    for (int i = 0; i < defaults->count; i++) {
        const YamlNode *key = defaults->keys[i];
        if (yaml_get(params, key->text))
            continue;
        Suggestion suggestion = {.word = key->text};
        for (int known = 0; params && known < params->count; known++)
            suggestion_offer(&suggestion, params->keys[known]->text);
        return diag_at(diag, key->place, "'%.60s' is not under 'params'%s", key->text,
                       suggestion_text(diag->arena, &suggestion));
    }
    return true;
}

bool job_take_chip_defaults(Job *job) {
    const YamlNode *params = yaml_get(job->root, "params");
    const YamlNode *chips = yaml_get(job->root, "params_for");
    if (!chips)
        return true;
    if (!yaml_map(job->diag, params, "'params'", NULL) ||
        !yaml_map(job->diag, chips, "'params_for'", chip_names(job->arena)))
        return false;
    for (int i = 0; i < chips->count; i++)
        if (!check_defaults(job->diag, params, chips->items[i]))
            return false;
    const YamlNode *defaults = yaml_get(chips, job->target.chip->name);
    for (int i = 0; defaults && i < defaults->count; i++)
        params = yaml_with(job->arena, params, defaults->keys[i], defaults->items[i]);
    static const YamlNode KEY = {.text = "params"};
    job->root = yaml_with(job->arena, job->root, &KEY, params);
    return true;
}
