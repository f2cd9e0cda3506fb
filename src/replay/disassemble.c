// Runs nvdisasm on a cubin.
#include "replay/sass.h"

#include "base/file.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LISTING_BYTES = 1 << 30 };

typedef struct Files {
    int cubin, listing;
} Files;

static void close_files(void *state) {
    const Files *files = state;
    close(files->cubin);
    close(files->listing);
}

// The child reads the cubin as its standard input. Gives its wait status, or NONE if it could not start.
static int run(const char *program, const Files *files) {
    char *words[] = {(char *)program, "-hex", "/dev/stdin", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, files->cubin, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, files->listing, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, files->listing, STDERR_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, program, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return NONE;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static int find_and_run(Arena *arena, const Files *files) {
    const char *chosen = getenv("TWILL_NVDISASM");
    if (chosen && *chosen)
        return run(chosen, files);
    const char *programs[] = {"nvdisasm", arena_printf(arena, "%s/bin/nvdisasm", cuda_home()),
                              TWILL_NVDISASM_PROGRAM};
    int status = NONE;
    for (int i = 0; i < COUNT_OF(programs) && status == NONE; i++)
        status = run(programs[i], files);
    return status;
}

static const char *read_listing(Diag *diag, const Source *cubin, const Files *files) {
    Arena *arena = diag->arena;
    if (files->cubin < 0 || files->listing < 0 ||
        write(files->cubin, cubin->text, cubin->size) != (ssize_t)cubin->size) {
        diag_fail(diag, STATUS_MISSING, "cannot hand the cubin to nvdisasm: %s", strerror(errno));
        return NULL;
    }
    int status = find_and_run(arena, files);
    if (status == NONE) {
        diag_fail(
            diag, STATUS_MISSING,
            "nvdisasm was not found; install the CUDA toolkit or PyPI's nvidia-cuda-nvdisasm, and put it "
            "on PATH or name it in TWILL_NVDISASM");
        return NULL;
    }
    const char *path = arena_printf(arena, "/proc/self/fd/%d", files->listing);
    const Source *listing = file_read(arena, diag, path, MAX_LISTING_BYTES);
    if (listing && status)
        diag_fail(diag, STATUS_BAD_INPUT, "nvdisasm cannot read %s: %.*s", cubin->path,
                  (int)strcspn(listing->text, "\n"), listing->text);
    return listing && !status ? listing->text : NULL;
}

const char *disassemble(Diag *diag, const Source *cubin) {
    Files *files = NEW(diag->arena, Files, 1);
    *files = (Files){NONE, NONE};
    Cleanup *closing = arena_defer(diag->arena, close_files, files);
    files->cubin = memfd_create("cubin", MFD_CLOEXEC);
    files->listing = memfd_create("listing", MFD_CLOEXEC);
    const char *listing = read_listing(diag, cubin, files);
    cleanup_run(closing);
    return listing;
}
