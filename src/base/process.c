#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = STDERR_FILENO + 1 };

static void close_streams(void *state) {
    for (int stream = 0; stream < STREAMS; stream++)
        close(((const int *)state)[stream]);
}

static void spawn(const char *const *words, const int *streams, Finished *finished) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < STREAMS; stream++)
        posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    pid_t child;
    finished->started = !posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    while (finished->started && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    finished->succeeded = finished->started && !status;
}

static const Source *read_stream(Diag *diag, int stream, size_t limit) {
    return file_read(diag->arena, diag, arena_printf(diag->arena, "/proc/self/fd/%d", stream), limit);
}

bool process_run(Diag *diag, const char *const *words, const Source *input, size_t limit,
                 Finished *finished) {
    int *streams = NEW(diag->arena, int, STREAMS);
    bool ready = true;
    for (int stream = 0; stream < STREAMS; stream++)
        streams[stream] = NONE;
    Cleanup *closing = arena_defer(diag->arena, close_streams, streams);
    for (int stream = 0; ready && stream < STREAMS; stream++)
        ready = (streams[stream] = memfd_create("stream", MFD_CLOEXEC)) >= 0;
    if (ready && input)
        ready = pwrite(streams[STDIN_FILENO], input->text, input->size, 0) == (ssize_t)input->size;
    *finished = (Finished){0};
    if (ready) {
        spawn(words, streams, finished);
        finished->output = read_stream(diag, streams[STDOUT_FILENO], limit);
        finished->errors = read_stream(diag, streams[STDERR_FILENO], limit);
    } else {
        diag_fail(diag, STATUS_MISSING, "cannot start %s: %s", words[0], strerror(errno));
    }
    cleanup_run(closing);
    return finished->output && finished->errors;
}
