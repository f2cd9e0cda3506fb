#include "base/workers.h"

#include "base/clock.h"
#include "base/integer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MILLISECONDS = 200, OUT_OF_MEMORY = 99, MOST_OUTPUT = 64 << 20 };

typedef struct Slot {
    pid_t process; // 0 if the slot is free
    int task;
    double deadline;
    Text output;
} Slot;

typedef struct Pool {
    Arena *arena;
    const Workers *workers;
    int count, started, running;
    Slot *slots;
    struct pollfd *pipes; // of each slot; -1 if it is free
} Pool;

// Those that this process may use, which a batch system can limit.
static int count_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? (int)sysconf(_SC_NPROCESSORS_ONLN)
                                                      : CPU_COUNT(&cores);
}

// A worker leads a process group, so that what it starts is ended with it.
static _Noreturn void be_worker(const Pool *pool, pid_t parent, int output) {
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(EXIT_FAILURE);
    if (pool->arena->trap)
        if (setjmp(pool->arena->trap->jump)) // or it would go on as a second caller
            _exit(OUT_OF_MEMORY);
    _exit(pool->workers->work(pool->workers->context, pool->started, output));
}

static int start(Pool *pool, int slot) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    pid_t parent = getpid(), process = fork();
    int error = process < 0 ? errno : 0;
    if (!process)
        be_worker(pool, parent, ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return error;
    }
    setpgid(process, process);
    pool->slots[slot] =
        (Slot){process, pool->started++, seconds_now() + pool->workers->seconds, {.arena = pool->arena}};
    pool->pipes[slot] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    pool->running++;
    return 0;
}

// Gives the worker's status, as waitpid does.
static int reap(Pool *pool, int slot, bool by_force) {
    pid_t process = pool->slots[slot].process;
    int status = 0;
    if (by_force)
        kill(-process, SIGKILL);
    close(pool->pipes[slot].fd);
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        ;
    pool->slots[slot].process = 0;
    pool->pipes[slot].fd = -1;
    pool->running--;
    return status;
}

static void end_all(void *state) {
    Pool *pool = state;
    for (int slot = 0; slot < pool->count; slot++)
        if (pool->slots[slot].process)
            reap(pool, slot, true);
}

static const char *describe(Arena *arena, int status) {
    if (WIFSIGNALED(status))
        return arena_printf(arena, "was killed by a signal (%s)", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == OUT_OF_MEMORY
               ? "ran out of memory"
               : arena_printf(arena, "ended with status %d", WEXITSTATUS(status));
}

// Reads what the worker has written, and reports on it if it has ended or must end.
static bool attend(Pool *pool, int index) {
    Slot *slot = &pool->slots[index];
    const Workers *workers = pool->workers;
    char chunk[1 << 16];
    ssize_t got = pool->pipes[index].revents ? read(pool->pipes[index].fd, chunk, sizeof chunk) : -1;
    if (got > 0 && slot->output.length < MOST_OUTPUT) {
        text_bytes(&slot->output, chunk, (size_t)got);
        return true;
    }
    if (got && seconds_now() < slot->deadline)
        return true;
    int status = reap(pool, index, got != 0);
    WorkerReport report = {status ? ENDED_BADLY : ENDED_WELL, .output = slot->output};
    if (got)
        report.ending = ENDED_LATE;
    if (report.ending != ENDED_WELL)
        report.how = got ? arena_printf(pool->arena, "took more than %g s", workers->seconds)
                         : describe(pool->arena, status);
    return workers->take(workers->context, slot->task, &report);
}

static bool serve(Pool *pool, Diag *diag) {
    const Workers *workers = pool->workers;
    while (pool->started < workers->tasks || pool->running) {
        int error = 0;
        for (int slot = 0; !error && slot < pool->count && pool->started < workers->tasks; slot++)
            error = pool->slots[slot].process ? 0 : start(pool, slot);
        if (error && !pool->running)
            return diag_fail(diag, STATUS_MISSING, "cannot start a process: %s", strerror(error));
        if (workers->tick && !workers->tick(workers->ticked))
            return false;
        if (poll(pool->pipes, (nfds_t)pool->count, TICK_MILLISECONDS) < 0) {
            if (errno != EINTR)
                return diag_fail(diag, STATUS_MISSING, "cannot wait for processes: %s", strerror(errno));
            continue;
        }
        for (int slot = 0; slot < pool->count; slot++)
            if (pool->slots[slot].process && !attend(pool, slot))
                return false;
    }
    return true;
}

bool workers_run(Arena *arena, Diag *diag, const Workers *workers) {
    int count = (int)min_of(workers->tasks, workers->at_once ? workers->at_once : count_cores());
    Pool *pool = NEW(arena, Pool, 1);
    *pool = (Pool){arena, workers, count, .slots = NEW(arena, Slot, count),
                   .pipes = NEW(arena, struct pollfd, count)};
    for (int slot = 0; slot < count; slot++)
        pool->pipes[slot].fd = -1;
    Cleanup *cleanup = arena_defer(arena, end_all, pool);
    bool served = serve(pool, diag);
    cleanup_run(cleanup);
    return served;
}
