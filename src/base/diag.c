#include "base/diag.h"
#include "base/integer.h"

#include <stdlib.h>
#include <string.h>

// Of a longer line, this many characters are shown on either side of the caret.
enum { CONTEXT = 100 };

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static bool ends_line(const char *at, const char *end) {
    return *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
}

static bool begins_character(char c) {
    return (c & 0xC0) != 0x80;
}

Cursor cursor_at_start(const Source *source) {
    bool marked = source->size >= 3 && !memcmp(source->text, "\xEF\xBB\xBF", 3);
    return (Cursor){{source, 1, 1}, marked ? 3 : 0};
}

// Passes one character; false at the end of the source.
static bool step(Cursor *cursor) {
    const Source *source = cursor->place.source;
    const char *at = source->text + cursor->offset, *end = source->text + source->size;
    if (at == end)
        return false;
    bool next_line = ends_line(at, end);
    cursor->place.line += next_line;
    cursor->place.column = next_line ? 1 : cursor->place.column + 1;
    for (at++; !next_line && at < end && !begins_character(*at);)
        at++;
    cursor->offset = (size_t)(at - source->text);
    return true;
}

void cursor_seek_offset(Cursor *cursor, size_t offset) {
    while (cursor->offset < offset && step(cursor))
        ;
}

void cursor_seek_place(Cursor *cursor, Place place) {
    const Place *now = &cursor->place;
    while ((now->line < place.line || (now->line == place.line && now->column < place.column)) &&
           step(cursor))
        ;
}

Place place_at_offset(const Source *source, size_t offset) {
    Cursor cursor = cursor_at_start(source);
    cursor_seek_offset(&cursor, offset);
    return cursor.place;
}

size_t place_offset(Place place) {
    Cursor cursor = cursor_at_start(place.source);
    cursor_seek_place(&cursor, place);
    return cursor.offset;
}

static void quote_line(Text *out, Place place) {
    const char *end = place.source->text + place.source->size;
    int first = place.column > CONTEXT ? place.column - CONTEXT : 1, column = 0;
    const char *line = place.source->text + place_offset((Place){place.source, place.line, 1});
    text_add(out, "  ");
    for (const char *at = line; at < end && !is_line_end(*at); at++) {
        unsigned char c = (unsigned char)*at;
        column += begins_character(*at);
        if (column > place.column + CONTEXT)
            break;
        if (column >= first)
            text_bytes(out, c < ' ' || c == 0x7F ? " " : at, 1);
    }
    text_printf(out, "\n  %*s^\n", place.column - first, "");
}

// A name from a file must not steer the terminal.
static const char *printable(Arena *arena, const char *text) {
    char *copy = arena_string(arena, text, strlen(text));
    for (char *at = copy; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n' && *at != '\t')
            *at = ' ';
    return copy;
}

// A line that was translated from Python ends in "#@ LINE COLUMN<tab>PATH<tab>TEXT", which says where from.
static bool blame_origin(Diag *failure, Place place) {
    Arena *arena = failure->arena;
    const char *start = place.source->text + place_offset((Place){place.source, place.line, 1});
    char *mark = strstr(arena_string(arena, start, strcspn(start, "\r\n")), " #@ ");
    char *path = mark ? strchr(mark, '\t') : NULL;
    char *text = path ? strchr(path + 1, '\t') : NULL;
    if (!text)
        return false;
    *text++ = '\0';
    failure->path = printable(arena, path + 1);
    failure->line = (int)strtol(mark + strlen(" #@ "), &mark, 10);
    failure->column = (int)min_of(max_of(strtol(mark, NULL, 10), 1), (int64_t)strlen(text) + 1);
    Text excerpt = {.arena = arena};
    quote_line(&excerpt, (Place){&(Source){failure->path, text, strlen(text)}, 1, failure->column});
    failure->excerpt = text_string(&excerpt);
    return true;
}

static void record(Diag *diag, Status status, Place place, const char *format, va_list args)
    __attribute__((format(printf, 4, 0)));

static void record(Diag *diag, Status status, Place place, const char *format, va_list args) {
    if (diag->status != STATUS_OK)
        return;
    Text cause = {.arena = diag->arena};
    text_vprintf(&cause, format, args);
    if (!cause.length || cause.data[cause.length - 1] != '\n')
        text_add(&cause, "\n");
    Diag failure = {diag->arena, status, .cause = printable(diag->arena, text_string(&cause))};
    if (place.source && !blame_origin(&failure, place)) {
        Text excerpt = {.arena = diag->arena};
        quote_line(&excerpt, place);
        failure.path = printable(diag->arena, place.source->path);
        failure.line = place.line;
        failure.column = place.column;
        failure.excerpt = text_string(&excerpt);
    }
    *diag = failure;
}

bool diag_at(Diag *diag, Place place, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(diag, STATUS_BAD_INPUT, place, format, args);
    va_end(args);
    return false;
}

bool diag_fail(Diag *diag, Status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(diag, status, (Place){0}, format, args);
    va_end(args);
    return false;
}

void diag_note(Diag *diag, const char *format, ...) {
    Text notes = {.arena = diag->arena};
    if (diag->notes)
        text_add(&notes, diag->notes);
    va_list args;
    va_start(args, format);
    text_vprintf(&notes, format, args);
    va_end(args);
    diag->notes = text_string(&notes);
}

bool diag_copy(Diag *to, const Diag *from) {
    if (to->status != STATUS_OK)
        return false;
    Arena *arena = to->arena;
    *to = *from;
    to->arena = arena;
    const char **texts[] = {&to->path, &to->cause, &to->excerpt, &to->notes};
    for (int i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            *texts[i] = arena_printf(arena, "%s", *texts[i]);
    return false;
}

const char *diag_text(const Diag *diag) {
    if (diag->status == STATUS_OK)
        return "";
    Text text = {.arena = diag->arena};
    if (diag->path)
        text_printf(&text, "%s:%d:%d: ", diag->path, diag->line, diag->column);
    text_printf(&text, "error: %s", diag->cause);
    if (diag->excerpt)
        text_add(&text, diag->excerpt);
    if (diag->notes)
        text_add(&text, diag->notes);
    return text_string(&text);
}
