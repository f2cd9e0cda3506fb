// The entry points of kernels.
#include "api/kernel.h"

#include "api/context.h"
#include "commands/cache.h"

#include <stdlib.h>

typedef struct Order {
    const char *path, *cache;
    TwillKernel *kernel;
} Order;

// The kernel takes over the arena of the context's last call.
static void make(Twill *twill, void *state) {
    Order *order = state;
    TwillKernel made = {0};
    if (!context_start_job(twill, COMMAND_KERNEL, &order->path, 1) ||
        !kernel_make(&twill->job, order->cache, &made))
        return;
    order->kernel = malloc(sizeof made);
    if (!order->kernel)
        arena_exhausted(&twill->work);
    made.arena = twill->work;
    made.arena.trap = NULL;
    *order->kernel = made;
    order->kernel->binary.arena = &order->kernel->arena;
    pthread_mutex_init(&order->kernel->lock, NULL);
    twill->work = (Arena){.trap = &twill->trap};
    context_forget(twill);
}

TwillStatus twill_kernel_new(Twill *twill, const char *path, const char *cache, TwillKernel **kernel) {
    Order order = {path, cache, NULL};
    TwillStatus status = context_command(twill, make, &order);
    *kernel = order.kernel;
    return status;
}

void twill_kernel_free(TwillKernel *kernel) {
    if (!kernel)
        return;
    for (int device = 0; device < MAX_DEVICES; device++)
        for (EntryPoint entry = 0; entry < ENTRY_POINTS; entry++)
            if (kernel->gpus[device][entry])
                kernel->gpus[device][entry]->close(kernel->gpus[device][entry]);
    for (int i = 0; i < RECALLED_LAUNCHES; i++)
        arena_free(&kernel->recalled[i].arena);
    pthread_mutex_destroy(&kernel->lock);
    arena_free(&kernel->arena);
    free(kernel);
}

const TwillSignature *twill_kernel_signature(const TwillKernel *kernel) {
    return &kernel->signature;
}

static void unlock(void *lock) {
    pthread_mutex_unlock(lock);
}

Cleanup *kernel_lock(Arena *arena, TwillKernel *kernel) {
    Cleanup *locked = arena_defer(arena, unlock, &kernel->lock);
    pthread_mutex_lock(&kernel->lock);
    return locked;
}

const KernelImage *kernel_image(Diag *diag, TwillKernel *kernel, EntryPoint entry) {
    Cleanup *locked = kernel_lock(diag->arena, kernel);
    kernel->arena.trap = diag->arena->trap;
    const KernelImage *image = cache_compile(diag, kernel->cache, &kernel->binary, entry);
    cleanup_run(locked);
    return image;
}

typedef struct Request {
    enum { REQUEST_INFER, REQUEST_LAUNCH, REQUEST_PLAN, REQUEST_ZEROS, REQUEST_EMULATE } kind;
    const TwillKernel *kernel; // these two are writable where the entry point took them so
    const TwillCall *call;
    int device;
    void *stream, *workspace;
    bool repack;
    size_t *bytes;
} Request;

static void serve(Twill *twill, void *state) {
    const Request *request = state;
    Diag *diag = &twill->diag;
    TwillKernel *kernel = (TwillKernel *)request->kernel;
    context_forget(twill);
    if (request->kind == REQUEST_INFER)
        kernel_infer(diag, kernel, (TwillCall *)request->call);
    else if (request->kind == REQUEST_LAUNCH)
        kernel_launch(diag, kernel, request->call, request->device, request->stream, request->workspace);
    else if (request->kind == REQUEST_PLAN)
        kernel_plan(diag, kernel, request->call, request->device, &twill->job.output);
    else if (request->kind == REQUEST_ZEROS)
        kernel_zeros(diag, kernel, request->call, request->bytes);
    else
        kernel_emulate(diag, kernel, request->call, request->repack, &twill->options.watch);
}

TwillStatus twill_kernel_infer(Twill *twill, const TwillKernel *kernel, TwillCall *call) {
    return context_enter(twill, serve, &(Request){REQUEST_INFER, kernel, .call = call});
}

TwillStatus twill_kernel_launch(Twill *twill, TwillKernel *kernel, const TwillCall *call, int device,
                                void *stream, void *workspace) {
    return context_enter(twill, serve,
                         &(Request){REQUEST_LAUNCH, kernel, call, device, stream, .workspace = workspace});
}

TwillStatus twill_kernel_plan(Twill *twill, TwillKernel *kernel, const TwillCall *call, int device) {
    return context_enter(twill, serve, &(Request){REQUEST_PLAN, kernel, call, .device = device});
}

TwillStatus twill_kernel_zeros(Twill *twill, const TwillKernel *kernel, const TwillCall *call,
                               size_t *bytes) {
    return context_enter(twill, serve, &(Request){REQUEST_ZEROS, kernel, call, .bytes = bytes});
}

TwillStatus twill_kernel_emulate(Twill *twill, const TwillKernel *kernel, const TwillCall *call,
                                 bool repack) {
    return context_command(twill, serve, &(Request){REQUEST_EMULATE, kernel, call, .repack = repack});
}
