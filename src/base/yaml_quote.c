#include "base/yaml_quote.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

static bool is_plain(const char *name) {
    static const char *const RESERVED[] = {"null", "true", "false", "yes", "no", "on", "off"};
    for (int i = 0; i < COUNT_OF(RESERVED); i++)
        if (!strcasecmp(name, RESERVED[i]))
            return false;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c > 0x7F || (!isalnum(*c) && *c != '_' && *c != '.'))
            return false;
    return isalpha((unsigned char)*name) || *name == '_';
}

// The bytes of the UTF-8 character at `at`, and its code point.
static int decode(const unsigned char *at, unsigned *point) {
    int length = 1 + (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
    int i = 1;
    *point = length == 1 ? *at : *at & (0x7FU >> length);
    for (; i < length && at[i]; i++)
        *point = *point << 6 | (at[i] & 0x3FU);
    return i;
}

// Controls, and what YAML takes for a line break, a byte order mark or no character.
static bool needs_escape(unsigned point) {
    return point < 0x20 || (point >= 0x7F && point < 0xA0) || point == 0x2028 || point == 0x2029 ||
           point == 0xFEFF || point == 0xFFFE || point == 0xFFFF;
}

const char *yaml_quote(Arena *arena, const char *name) {
    if (is_plain(name))
        return name;
    Text out = {.arena = arena};
    text_add(&out, "\"");
    while (*name) {
        unsigned point;
        int length = decode((const unsigned char *)name, &point);
        if (needs_escape(point))
            text_printf(&out, "\\u%04X", point);
        else
            text_printf(&out, "%s%.*s", point == '"' || point == '\\' ? "\\" : "", length, name);
        name += length;
    }
    text_add(&out, "\"");
    return text_string(&out);
}
