// Kernel files for unit tests, from text or from examples/. Everything lives in one arena.
#ifndef TWILL_TESTS_KERNEL_H
#define TWILL_TESTS_KERNEL_H

#include "base/file.h"
#include "front/read.h"
#include "support/suite.h"

static Arena arena;
static Diag diag = {.arena = &arena};

// Forgets any earlier failure. `defines` are separated by spaces. NULL on error.
static inline Program *try_kernel(const char *text, const char *defines) {
    diag = (Diag){.arena = &arena};
    Source *source = NEW(&arena, Source, 1);
    *source = (Source){"k.yaml", text, strlen(text)};
    VEC(const char *) list = {0};
    char *rest = arena_printf(&arena, "%s", defines);
    for (char *define; (define = strtok_r(rest, " ", &rest));)
        VEC_PUSH(&arena, &list, define);
    const YamlNode *root = yaml_read(&arena, &diag, source);
    Program *program = NEW(&arena, Program, 1);
    return root && program_read(&arena, &diag, root, list.at, list.count, program) ? program : NULL;
}

static inline Program *kernel(const char *text, const char *defines) {
    Program *program = try_kernel(text, defines);
    ck_assert_msg(program, "%s", diag_text(&diag));
    return program;
}

static inline const char *example_text(const char *name) {
    const Source *source =
        file_read(&arena, &diag, arena_printf(&arena, "examples/%s.yaml", name), MAX_FILE_BYTES);
    ck_assert_ptr_nonnull(source);
    return source->text;
}

// The text with its first `old` changed.
static inline const char *edited(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    ck_assert_msg(at, "no \"%s\" to replace", old);
    return arena_printf(&arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

#endif
