#include "base/file.h"

#include "base/integer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, UNSUPPORTED = -1 };

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool fail(Diag *diag, const char *verb, const char *path, int error) {
    return diag_fail(diag, STATUS_BAD_INPUT, "cannot %s %s: %s", verb, path, strerror(error));
}

// Stops once the text is longer than `limit`. These helpers give 0 or an errno.
static int read_some(int file, size_t limit, Text *text) {
    struct stat status;
    bool sized = !fstat(file, &status) && S_ISREG(status.st_mode) && (size_t)status.st_size <= limit;
    text->capacity =
        (sized ? (size_t)status.st_size : limit + 1) + 1; // pages that stay untouched cost nothing
    text->data = NEW(text->arena, char, text->capacity);
    char chunk[1 << 16];
    while (text->length <= limit) {
        ssize_t got = read(file, chunk, (size_t)min_of(sizeof chunk, (int64_t)(limit + 1 - text->length)));
        if (got > 0)
            text_bytes(text, chunk, (size_t)got);
        else if (!got || errno != EINTR)
            return got ? errno : 0;
    }
    return 0;
}

const Source *file_read_head(Arena *arena, Diag *diag, const char *path, size_t limit) {
    bool standard = !strcmp(path, "-");
    Source source = {.path = standard ? "<stdin>" : arena_string(arena, path, strlen(path))};
    Text text = {.arena = arena};
    int file = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = file < 0 ? errno : read_some(file, limit, &text);
    if (!standard && file >= 0)
        close(file);
    if (error)
        fail(diag, "read", source.path, error);
    source.text = text_string(&text);
    source.size = text.length;
    return error ? NULL : arena_copy(arena, &source, sizeof source);
}

const Source *file_read(Arena *arena, Diag *diag, const char *path, size_t limit) {
    struct stat file;
    bool too_large =
        strcmp(path, "-") != 0 && !stat(path, &file) && S_ISREG(file.st_mode) && (size_t)file.st_size > limit;
    const Source *source = too_large ? NULL : file_read_head(arena, diag, path, limit);
    if (!too_large && (!source || source->size <= limit))
        return source;
    diag_fail(diag, STATUS_BAD_INPUT, "%s is larger than the limit of %zu bytes",
              source ? source->path : path, limit);
    return NULL;
}

const char *file_beside(Arena *arena, const char *file, const char *path) {
    const char *slash = strrchr(file, '/');
    return *path == '/' || !slash ? path : arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
}

bool file_same(const char *a, const char *b) {
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) && is_same(&first, &second);
}

static int write_all(int file, const char *data, size_t size) {
    while (size) {
        ssize_t put = write(file, data, size);
        if (put < 0 && errno != EINTR)
            return errno;
        data += put > 0 ? put : 0;
        size -= put > 0 ? (size_t)put : 0;
    }
    return 0;
}

static int write_and_close(int file, const void *data, size_t size) {
    if (file < 0)
        return errno;
    int error = write_all(file, data, size);
    return close(file) && !error ? errno : error;
}

static const char *follow_links(Arena *arena, const char *path) {
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, sizeof target)) > 0; i++)
        path = file_beside(arena, path, arena_string(arena, target, (size_t)length));
    return path;
}

static const char *draft_name(Arena *arena, const char *path, int attempt) {
    return file_beside(arena, path, arena_printf(arena, ".twill-%d-%d", (int)getpid(), attempt));
}

// The draft gets its name only once it is whole, so a kill leaves no part of it. Gives UNSUPPORTED where the
// file system, as NFS, has no files without names.
static int draft_unnamed(Arena *arena, const char *path, const void *data, size_t size, const char **draft) {
    int file = open(file_beside(arena, path, "."), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0)
        return UNSUPPORTED;
    int error = write_all(file, data, size);
    for (int attempt = 0; !error && !*draft; attempt++) {
        const char *name = draft_name(arena, path, attempt);
        if (!linkat(AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", file), AT_FDCWD, name,
                    AT_SYMLINK_FOLLOW))
            *draft = name;
        else if (errno != EEXIST)
            error = UNSUPPORTED;
    }
    return close(file) && !error ? errno : error;
}

static int draft_named(Arena *arena, const char *path, const void *data, size_t size, const char **draft) {
    for (int attempt = 0;; attempt++) {
        const char *name = draft_name(arena, path, attempt);
        int file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0)
            *draft = name;
        if (file >= 0 || errno != EEXIST)
            return write_and_close(file, data, size);
    }
}

// `old` is the file that is there now, whose permissions stay; or NULL.
static int replace(Arena *arena, const char *path, const struct stat *old, const void *data, size_t size) {
    if (old && access(path, W_OK))
        return errno;
    const char *draft = NULL;
    int error = draft_unnamed(arena, path, data, size, &draft);
    if (error == UNSUPPORTED)
        error = draft_named(arena, path, data, size, &draft);
    if (draft && !error && ((old && chmod(draft, old->st_mode & 0777)) || rename(draft, path)))
        error = errno;
    if (draft && error)
        unlink(draft);
    return error;
}

// Replacing the file behind /dev/stdout would cut off what the shell writes to it before and after.
static bool is_standard_output(const struct stat *file) {
    struct stat output;
    return !fstat(STDOUT_FILENO, &output) && is_same(&output, file);
}

bool file_is_stream(const char *path) {
    struct stat file;
    return !strcmp(path, "-") || (!stat(path, &file) && (is_standard_output(&file) ||
                                                         !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))));
}

static int write_to(Arena *arena, const char *path, const void *data, size_t size) {
    struct stat old;
    if (!strcmp(path, "-"))
        return write_all(STDOUT_FILENO, data, size);
    if (stat(path, &old))
        return errno == ENOENT ? replace(arena, follow_links(arena, path), NULL, data, size) : errno;
    if (is_standard_output(&old))
        return write_all(STDOUT_FILENO, data, size);
    if (S_ISREG(old.st_mode))
        return replace(arena, follow_links(arena, path), &old, data, size);
    return write_and_close(open(path, O_WRONLY | O_CLOEXEC), data, size);
}

bool file_write(Diag *diag, const char *path, const void *data, size_t size) {
    int error = write_to(diag->arena, path, data, size);
    return !error || fail(diag, "write", strcmp(path, "-") ? path : "to standard output", error);
}

const char *cuda_home(void) {
    const char *home = getenv("CUDA_HOME");
    return home && *home ? home : "/usr/local/cuda";
}
