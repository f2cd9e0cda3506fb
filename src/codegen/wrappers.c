// Picks from the embedded CUDA files the wrappers that a kernel uses. In those files a line `//- name ...`
// begins each wrapper, and a wrapper uses only earlier ones. One with the names of an earlier one takes its
// place.
#include "base/embedded.h"
#include "codegen/emitter.h"

#include <ctype.h>
#include <string.h>

static const char MARK[] = "\n//- ";

typedef struct Wrapper {
    const char *names, *text;
} Wrapper;
typedef VEC(Wrapper) Wrappers;

static void add_wrapper(Arena *arena, Wrappers *wrappers, Wrapper wrapper) {
    VEC_EACH (earlier, wrappers) {
        if (!strcmp(earlier->names, wrapper.names)) {
            *earlier = wrapper;
            return;
        }
    }
    VEC_PUSH(arena, wrappers, wrapper);
}

static void split_file(Arena *arena, const char *name, Wrappers *wrappers) {
    const EmbeddedFile *file = EMBEDDED_CUDA;
    while (strcmp(file->name, name) != 0)
        file++;
    for (const char *mark = strstr(file->source.text, MARK), *next; mark; mark = next) {
        const char *names = mark + strlen(MARK);
        const char *text = strchr(names, '\n');
        next = strstr(text, MARK);
        add_wrapper(arena, wrappers,
                    (Wrapper){arena_string(arena, names, (size_t)(text - names)),
                              arena_string(arena, text, next ? (size_t)(next - text) : strlen(text))});
    }
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

// The kernel names a wrapper with `tw::`. Another wrapper names it bare, and not in a comment or a string.
static void add_words(Arena *arena, const char *code, bool qualified, Names *used) {
    for (const char *c = code; *c;) {
        size_t length = word_length(c);
        if (length && (!qualified || (c - code >= 4 && !strncmp(c - 4, "tw::", 4))))
            names_set(arena, used, arena_string(arena, c, length), 0);
        if (c[0] == '/' && c[1] == '/')
            length = strcspn(c, "\n");
        else if (*c == '"')
            length = 2 + strcspn(c + 1, "\"");
        c += length ? length : 1;
    }
}

static bool is_used(Arena *arena, const Wrapper *wrapper, const Names *used) {
    for (const char *name = wrapper->names; *name; name += word_length(name), name += *name == ' ')
        if (names_find(used, arena_string(arena, name, word_length(name))) >= 0)
            return true;
    return false;
}

const char *needed_wrappers(Arena *arena, const char *const *files, const char *const *more_files,
                            const char *code, const char *later) {
    Wrappers wrappers = {0};
    for (; *files; files++)
        split_file(arena, *files, &wrappers);
    for (; more_files && *more_files; more_files++)
        split_file(arena, *more_files, &wrappers);
    Names used = {0};
    add_words(arena, code, true, &used);
    add_words(arena, later, false, &used);
    const char *text = "";
    for (int i = wrappers.count; i-- > 0;) {
        if (is_used(arena, &wrappers.at[i], &used)) {
            add_words(arena, wrappers.at[i].text, false, &used);
            text = arena_printf(arena, "%s%s", wrappers.at[i].text, text);
        }
    }
    return text;
}
