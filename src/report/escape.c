#include "report/escape.h"

#include "base/text.h"
#include "base/utf8.h"

#include <string.h>

// The length of the character at `bytes`; 0 if it is malformed, a control, or one that XML forbids.
static int character_length(const char *bytes) {
    static const uint32_t LEAST[] = {0, 0, 0xA0, 0x800, 0x10000};
    unsigned char first = (unsigned char)*bytes;
    if (first < 0xC0 || first >= 0xF8)
        return first >= ' ' && first < 0x7F;
    int length = 2 + (first >= 0xE0) + (first >= 0xF0);
    uint32_t code = first & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if (!utf8_continues(bytes[i]))
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code < 0xE000;
    return code < LEAST[length] || surrogate || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF ? 0
                                                                                                    : length;
}

const char *printable(Arena *arena, const char *name) {
    Text out = {.arena = arena};
    while (*name) {
        int length = character_length(name);
        if (length)
            text_bytes(&out, name, (size_t)length);
        else
            text_add(&out, strchr("\t\n\r", *name) ? " " : "\uFFFD");
        name += length ? length : 1;
    }
    return text_string(&out);
}

int count_characters(const char *utf8) {
    int count = 0;
    for (; *utf8; utf8++)
        count += !utf8_continues(*utf8);
    return count;
}

const char *abbreviate(Arena *arena, const char *name, int most) {
    const char *whole = printable(arena, name), *cut = whole;
    if (count_characters(whole) <= most)
        return whole;
    for (int kept = 0; kept < most - 1; kept += !utf8_continues(*cut))
        cut++;
    return arena_printf(arena, "%.*s\u2026", (int)(cut - whole), whole);
}

// Each byte that `spellings` lists is spelt so, and each other one of `backslashed` gets a backslash.
static const char *substitute(Arena *arena, const char *name, const char *const spellings[128],
                              const char *backslashed) {
    Text out = {.arena = arena};
    for (const char *at = printable(arena, name); *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte < 128 && spellings[byte])
            text_add(&out, spellings[byte]);
        else if (strchr(backslashed, byte))
            text_printf(&out, "\\%c", byte);
        else
            text_bytes(&out, at, 1);
    }
    return text_string(&out);
}

const char *escape_xml(Arena *arena, const char *name) {
    static const char *const SPELLINGS[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;"};
    return substitute(arena, name, SPELLINGS, "");
}

// Graphviz expands HTML's entities in every label.
const char *escape_dot(Arena *arena, const char *name) {
    static const char *const SPELLINGS[128] = {['&'] = "&amp;"};
    return substitute(arena, name, SPELLINGS, "\\\"");
}

const char *escape_markdown(Arena *arena, const char *name) {
    static const char *const SPELLINGS[128] = {['&'] = "&amp;", ['<'] = "&lt;"};
    return substitute(arena, name, SPELLINGS, "\\`*_[]|~$");
}

// A bracket or a star at the start of a row would be taken by the \\ before it. Other scripts than
// Latin stop pdfLaTeX, so only an engine that reads Unicode gets them.
const char *escape_latex(Arena *arena, const char *name) {
    static const char *const SPELLINGS[128] = {['\\'] = "\\textbackslash{}",
                                               ['^'] = "\\textasciicircum{}",
                                               ['~'] = "\\textasciitilde{}",
                                               ['<'] = "\\textless{}",
                                               ['>'] = "\\textgreater{}",
                                               ['|'] = "\\textbar{}",
                                               ['['] = "{[}",
                                               ['*'] = "{*}",
                                               ['-'] = "{-}"};
    enum { BEYOND_LATIN = 0xC6 }; // the first byte of U+0180
    Text out = {.arena = arena};
    for (const char *at = substitute(arena, name, SPELLINGS, "#$%&_{}"); *at; at += character_length(at))
        text_printf(&out,
                    (unsigned char)*at < BEYOND_LATIN ? "%.*s" : "\\ifdefined\\Umathchar %.*s\\else?\\fi{}",
                    character_length(at), at);
    return text_string(&out);
}

const char *escape_csv(Arena *arena, const char *name) {
    static const char *const SPELLINGS[128] = {['"'] = "\"\""};
    const char *field = substitute(arena, name, SPELLINGS, ""), *first = field + strspn(field, " ");
    const char *quote = strpbrk(field, "\",;") ? "\"" : "";
    return arena_printf(arena, "%s%s%s%s", quote, *first && strchr("=+-@", *first) ? "'" : "", field, quote);
}
