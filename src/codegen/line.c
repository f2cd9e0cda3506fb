// Indented lines of CUDA.
#include "codegen/emitter.h"

#include <string.h>

static void begin(Emitter *e) {
    text_printf(e->out, "%*s", 4 * e->indent, "");
}

void line(Emitter *e, const char *format, ...) {
    begin(e);
    va_list args;
    va_start(args, format);
    text_vprintf(e->out, format, args);
    va_end(args);
    text_add(e->out, "\n");
}

void open_block(Emitter *e, const char *format, ...) {
    begin(e);
    size_t before = e->out->length;
    va_list args;
    va_start(args, format);
    text_vprintf(e->out, format, args);
    va_end(args);
    text_add(e->out, e->out->length > before ? " {\n" : "{\n");
    e->indent++;
}

void close_block(Emitter *e, const char *after) {
    e->indent--;
    line(e, "}%s", after);
}

// `condition` may be NULL.
void else_block(Emitter *e, const char *condition) {
    e->indent--;
    if (condition)
        open_block(e, "} else if (%s)", condition);
    else
        open_block(e, "} else");
}

// Never two in a row, and none at the top of a block.
void blank(Emitter *e) {
    const char *end = text_string(e->out) + e->out->length;
    if (e->out->length >= 2 && end[-2] != '\n' && end[-2] != '{')
        text_add(e->out, "\n");
}

// A user's text must not end the comment, continue its line, or pass for one of the emulator's annotations.
const char *comment_text(Arena *arena, const char *text) {
    char *safe = arena_string(arena, text, strlen(text));
    for (char *c = safe; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\\?@\x7F", *c))
            *c = '_';
    return safe;
}

// What `emit` writes, as a string.
const char *capture(Emitter *e, void (*emit)(Emitter *)) {
    Text *out = e->out;
    Text text = {.arena = e->arena};
    e->out = &text;
    emit(e);
    e->out = out;
    return text_string(&text);
}
