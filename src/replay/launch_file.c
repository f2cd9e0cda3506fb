#include "replay/launch_file.h"

#include "base/integer.h"
#include "base/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CLUSTER_BLOCKS = 16, MAX_EXTENT = 65535 };

bool launch_file_entry(Diag *diag, const YamlNode *root, const char **entry) {
    static const char *const KEYS[] = {"entry", "grid", "block", "cluster", "arguments", NULL};
    *entry = NULL;
    return yaml_map(diag, root, "a launch file", KEYS) &&
           yaml_text(diag, yaml_get(root, "entry"), "`entry`", entry);
}

// One number, or a list of up to three.
static bool read_extents(Diag *diag, const YamlNode *root, const char *key, int64_t most, int *extents) {
    const YamlNode *node = yaml_get(root, key);
    const char *what = arena_printf(diag->arena, "`%s`", key);
    extents[0] = extents[1] = extents[2] = 1;
    if (!node)
        return !strcmp(key, "cluster") || diag_at(diag, root->place, "a launch file needs %s", what);
    bool is_list = node->kind == YAML_LIST;
    if (is_list && (node->count < 1 || node->count > 3))
        return diag_at(diag, node->place, "%s has one to three extents", what);
    int64_t product = 1;
    for (int axis = 0; axis < (is_list ? node->count : 1); axis++) {
        if (!yaml_int(diag, is_list ? node->items[axis] : node, what, 1, axis ? MAX_EXTENT : INT32_MAX,
                      &extents[axis]))
            return false;
        product *= extents[axis];
    }
    return product <= most ||
           diag_at(diag, node->place, "the extents of %s multiply to more than %lld", what, (long long)most);
}

static bool read_bytes(Diag *diag, const YamlNode *node, int size, unsigned char *bytes) {
    static const char *const KEYS[] = {"bytes", NULL};
    const char *digits = "";
    if (!yaml_map(diag, node, "an argument", KEYS) ||
        !yaml_text(diag, yaml_get(node, "bytes"), "`bytes`", &digits))
        return false;
    if (strlen(digits) != 2 * (size_t)size || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return diag_at(diag, node->place,
                       "this parameter has %d bytes, so `bytes` needs %d hexadecimal digits", size, 2 * size);
    for (int i = 0; i < size; i++, digits += 2)
        bytes[i] = (unsigned char)strtol((char[]){digits[0], digits[1], 0}, NULL, 16);
    return true;
}

// A number with a point or an exponent is an f32. The host is little-endian, as the GPU is.
static bool read_argument(Diag *diag, const YamlNode *node, int size, unsigned char *bytes) {
    const char *text = "";
    if (node->kind == YAML_NULL)
        return true;
    if (node->kind == YAML_MAP)
        return read_bytes(diag, node, size, bytes);
    if (!yaml_text(diag, node, "an argument", &text))
        return false;
    char *end;
    errno = 0;
    int64_t whole = strtoll(text, &end, strchr(text, 'x') ? 16 : 10);
    bool fits =
        size == sizeof whole || (size > 0 && size < 8 && (whole < 0 ? -1 - whole : whole) >> 8 * size == 0);
    if (*text && !*end && !errno && fits) {
        memcpy(bytes, &whole, (size_t)size);
        return true;
    }
    bool is_whole = !*end;
    float real = (float)decimal_read(text, &end);
    if (is_whole || *end || size != sizeof real)
        return diag_at(diag, node->place, "`%s` is no value for a parameter of %d bytes", text, size);
    memcpy(bytes, &real, sizeof real);
    return true;
}

static bool read_arguments(Diag *diag, const YamlNode *root, const SassKernel *kernel, ReplayLaunch *launch) {
    const YamlNode *list = yaml_get(root, "arguments");
    if (!yaml_list(diag, list, "`arguments`"))
        return false;
    int count = list ? list->count : 0;
    if (count != kernel->parameters.count) {
        Text sizes = {.arena = diag->arena};
        VEC_EACH (parameter, &kernel->parameters)
            text_printf(&sizes, " %d", parameter->size);
        return diag_at(diag, (list ? list : root)->place,
                       "`arguments` has %d values, and the kernel takes %d, of these sizes in bytes:%s",
                       count, kernel->parameters.count, text_string(&sizes));
    }
    launch->arguments = NEW(diag->arena, void *, count);
    for (int i = 0; i < count; i++) {
        int size = kernel->parameters.at[i].size;
        launch->arguments[i] = NEW(diag->arena, unsigned char, size);
        if (!read_argument(diag, list->items[i], size, launch->arguments[i]))
            return false;
    }
    return true;
}

bool launch_file_read(Diag *diag, const YamlNode *root, const SassKernel *kernel, int places,
                      ReplayLaunch *launch) {
    if (!read_extents(diag, root, "grid", INT32_MAX, launch->grid) ||
        !read_extents(diag, root, "block", BLOCK_THREADS, launch->block) ||
        !read_extents(diag, root, "cluster", MAX_CLUSTER_BLOCKS, launch->cluster))
        return false;
    int blocks = 1;
    int cluster = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (launch->grid[axis] % launch->cluster[axis])
            return diag_at(diag, yaml_get(root, "cluster")->place,
                           "the grid is no whole number of these clusters");
        blocks *= launch->grid[axis];
        cluster *= launch->cluster[axis];
    }
    launch->resident = (int)max_of(min_of(blocks, places) / cluster, 1) * cluster;
    return read_arguments(diag, root, kernel, launch);
}
