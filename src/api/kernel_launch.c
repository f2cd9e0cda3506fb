// Launches a TwillKernel on a GPU, in the caller's memory and on the caller's stream.
#include "api/kernel_call.h"

#include "base/integer.h"
#include "runtime/execute.h"
#include "runtime/steps.h"
#include "runtime/workspace.h"
#include <string.h>

// Opens it if need be. `sm_count` gets how many of its SMs to use.
static Driver *find_gpu(Diag *diag, TwillKernel *kernel, int device, EntryPoint entry, int *sm_count) {
    if (device < 0 || device >= MAX_DEVICES) {
        diag_fail(diag, STATUS_BAD_INPUT, "a device's number is from 0 to %d, not %d", MAX_DEVICES - 1,
                  device);
        return NULL;
    }
    Cleanup *locked = kernel_lock(diag->arena, kernel);
    if (!kernel->gpus[device][entry])
        kernel->gpus[device][entry] =
            gpu_open_for(diag, kernel->launch->arch, device, "the emulator can run it");
    Driver *gpu = kernel->gpus[device][entry];
    cleanup_run(locked);
    int most = kernel->most_sms;
    if (gpu)
        *sm_count = most ? (int)min_of(most, gpu->sm_count) : gpu->sm_count;
    return gpu;
}

// NULL on error.
static DeviceBuffer *buffers_of(const Call *call) {
    DeviceBuffer *buffers = NEW(call->diag->arena, DeviceBuffer, call->program.tensors.count);
    for (int t = 0; t < call->program.tensors.count; t++)
        if (!call_check_type(call, t, false) || !call_buffer(call, call->diag, t, &buffers[t]))
            return NULL;
    return call_check_overlap(call) ? buffers : NULL;
}

static bool prepare(Diag *diag, TwillKernel *kernel, const TwillCall *given, int device, void *workspace,
                    Recalled *prepared) {
    Call call;
    const DeviceBuffer *buffers = call_start(diag, kernel, given, &call) ? buffers_of(&call) : NULL;
    if (!buffers)
        return false;
    if (kernel->signature.planned && !workspace)
        return diag_fail(diag, STATUS_BAD_INPUT,
                         "a planned kernel needs a workspace, from twill_kernel_plan");
    buffers = with_scratch(diag, &call.program, buffers, (uintptr_t)workspace);
    if (!buffers)
        return false;
    int sm_count = 0;
    EntryPoint entry = entry_for(kernel->launch, buffers);
    prepared->gpu = find_gpu(diag, kernel, device, entry, &sm_count);
    prepared->image = prepared->gpu ? kernel_image(diag, kernel, entry) : NULL;
    if (!prepared->image || !execute_prepare(diag, prepared->gpu, &call.program, kernel->launch, buffers,
                                             (uintptr_t)workspace, sm_count, &prepared->launch))
        return false;
    prepared->launch.dependent |= kernel->launch->dependent;
    return true;
}

// Whole words, so that it hashes quickly.
static void describe_call(Text *key, const TwillSignature *signature, const TwillCall *call, int device,
                          const void *workspace) {
    const int64_t head[] = {device, (int64_t)(uintptr_t)workspace, !call->sizes, !call->scalars};
    text_bytes(key, head, sizeof head);
    for (const TwillTensor *tensor = call->tensors; tensor < call->tensors + signature->tensor_count;
         tensor++) {
        int rank = (int)max_of(min_of(tensor->rank, MAX_RANK), 0);
        int64_t words[3 + 2 * MAX_RANK] = {(int64_t)(uintptr_t)tensor->data, tensor->rank};
        if (tensor->type)
            memcpy(&words[2], tensor->type, strnlen(tensor->type, sizeof words[2]));
        memcpy(&words[3], tensor->shape, sizeof(int64_t) * (size_t)rank);
        memcpy(&words[3 + rank], tensor->strides, sizeof(int64_t) * (size_t)rank);
        text_bytes(key, words, sizeof(int64_t) * (size_t)(3 + 2 * rank));
    }
    if (call->sizes)
        text_bytes(key, call->sizes, sizeof(int32_t) * (size_t)signature->size_count);
    if (call->scalars)
        text_bytes(key, call->scalars, sizeof(float) * (size_t)signature->scalar_count);
}

static Recalled *place_of(TwillKernel *kernel, const Text *key) {
    uint64_t hash = 0;
    for (size_t at = 0; at + sizeof hash <= key->length; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, key->data + at, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return &kernel->recalled[(hash >> 32) % RECALLED_LAUNCHES];
}

static bool start(Diag *diag, Recalled *recalled, void *stream) {
    recalled->launch.stream = stream;
    return !recalled->launch.grid[0] ||
           recalled->gpu->enqueue(recalled->gpu, diag, recalled->image, &recalled->launch);
}

bool kernel_launch(Diag *diag, TwillKernel *kernel, const TwillCall *given, int device, void *stream,
                   void *workspace) {
    Text key = {.arena = diag->arena};
    describe_call(&key, &kernel->signature, given, device, workspace);
    Recalled *recalled = place_of(kernel, &key);
    Cleanup *locked = kernel_lock(diag->arena, kernel);
    if (!recalled->key || recalled->key_size != key.length ||
        memcmp(recalled->key, key.data, key.length) != 0) {
        cleanup_run(locked);
        Diag own = {.arena = arena_child(diag->arena)};
        Recalled prepared = {.key = arena_copy(own.arena, key.data, key.length), .key_size = key.length};
        if (!prepare(&own, kernel, given, device, workspace, &prepared))
            return diag_copy(diag, &own);
        locked = kernel_lock(diag->arena, kernel);
        arena_free(&recalled->arena);
        *recalled = prepared;
        recalled->arena = *own.arena; // it takes the memory over
        *own.arena = (Arena){0};
    }
    bool started = start(diag, recalled, stream);
    cleanup_run(locked);
    return started;
}

bool kernel_zeros(Diag *diag, const TwillKernel *kernel, const TwillCall *given, size_t *bytes) {
    Call call;
    return call_start(diag, kernel, given, &call) &&
           workspace_zeros(diag, &call.program, kernel->launch, bytes);
}

bool kernel_plan(Diag *diag, TwillKernel *kernel, const TwillCall *given, int device, Text *out) {
    Call call;
    Workspace workspace;
    int sm_count = 0;
    if (!call_start(diag, kernel, given, &call) || !call_read_tables(&call) ||
        !find_gpu(diag, kernel, device, ENTRY_ALIGNED, &sm_count) ||
        !workspace_make(diag, &call.program, kernel->launch, call.arrays, sm_count, &workspace))
        return false;
    text_bytes(out, workspace.words, workspace.size);
    return true;
}
