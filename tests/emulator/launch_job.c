// Runs the launches that a JSON file describes, for the Python tests; tests/support/device.py writes the
// file. The result of each launch goes to standard output as JSON, and its buffers to files.
#include "base/file.h"
#include "emulator/emulator.h"
#include "runtime/nvrtc.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FILE_LIMIT = 1 << 30, MAX_BUFFERS = 16, MAX_ARGUMENTS = 64, MAX_ARGUMENT_BYTES = 4096 };

typedef struct Job {
    Arena *arena;
    Diag *diag;
    Driver *driver;
    const json_t *launch;
    DeviceAddress buffers[MAX_BUFFERS];
} Job;

static json_int_t integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static json_int_t element(const json_t *object, const char *key, int index) {
    return json_integer_value(json_array_get(json_object_get(object, key), index));
}

// A buffer's file holds its bytes from `offset` on; the rest is never written.
static bool upload_buffer(Job *job, Arena *scratch, const json_t *buffer, DeviceAddress *address) {
    const Source *data = file_read(scratch, job->diag, string(buffer, "file"), FILE_LIMIT);
    return data &&
           job->driver->allocate(job->driver, job->diag, string(buffer, "name"), integer(buffer, "size"),
                                 address) &&
           job->driver->upload(job->driver, job->diag, *address + integer(buffer, "offset"), data->text,
                               data->size);
}

static bool download_buffer(Job *job, Arena *scratch, const json_t *buffer, DeviceAddress *address) {
    size_t size = integer(buffer, "size") - integer(buffer, "offset");
    void *bytes = arena_alloc(scratch, size, 1);
    return job->driver->download(job->driver, job->diag, bytes, *address + integer(buffer, "offset"), size) &&
           file_write(job->diag, string(buffer, "result"), bytes, size);
}

static bool each_buffer(Job *job, bool (*transfer)(Job *, Arena *, const json_t *, DeviceAddress *)) {
    const json_t *buffers = json_object_get(job->launch, "buffers");
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(buffers); i++) {
        Arena scratch = {0};
        done = transfer(job, &scratch, json_array_get(buffers, i), &job->buffers[i]);
        arena_free(&scratch);
    }
    return done;
}

static bool encode_map(Job *job, const json_t *part, DeviceAddress base, unsigned char *to) {
    TensorMapShape shape = {.type = (MapType)integer(part, "type"),
                            .rank = (int)json_array_size(json_object_get(part, "extents")),
                            .base = base,
                            .swizzle = (int)integer(part, "swizzle")};
    for (int i = 0; i < TENSOR_MAP_MAX_RANK; i++) {
        shape.extents[i] = element(part, "extents", i);
        shape.box[i] = (uint32_t)element(part, "box", i);
        if (i)
            shape.strides[i - 1] = element(part, "strides", i - 1);
    }
    TensorMap map;
    if (!job->driver->encode_tensor_map(job->driver, job->diag, &shape, &map))
        return false;
    memcpy(to, &map, sizeof map);
    return true;
}

// An argument is a list of parts, each at an offset: bytes, the address of a buffer, or a tensor map of one.
static bool build_argument(Job *job, const json_t *parts, unsigned char *bytes) {
    size_t index, at;
    const json_t *part, *byte;
    json_array_foreach(parts, index, part) {
        unsigned char *to = bytes + integer(part, "at");
        DeviceAddress address = job->buffers[integer(part, "buffer")] + integer(part, "offset");
        if (json_object_get(part, "bytes")) {
            json_array_foreach(json_object_get(part, "bytes"), at, byte) {
                to[at] = (unsigned char)json_integer_value(byte);
            }
        } else if (!json_object_get(part, "box")) {
            memcpy(to, &address, sizeof address);
        } else if (!encode_map(job, part, address, to)) {
            return false;
        }
    }
    return true;
}

static bool run_launch(Job *job, const KernelImage *image) {
    void *arguments[MAX_ARGUMENTS];
    KernelLaunch launch = {.entry = string(job->launch, "entry"),
                           .shared_bytes = (unsigned)integer(job->launch, "shared"),
                           .arguments = arguments,
                           .timeout_seconds = (int)integer(job->launch, "seconds")};
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = (unsigned)element(job->launch, "grid", axis);
        launch.block[axis] = (unsigned)element(job->launch, "block", axis);
        launch.cluster[axis] = (unsigned)element(job->launch, "cluster", axis);
    }
    if (!each_buffer(job, upload_buffer))
        return false;
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        arguments[i] = arena_alloc(job->arena, MAX_ARGUMENT_BYTES, 1);
        if (!build_argument(job, json_array_get(json_object_get(job->launch, "arguments"), i), arguments[i]))
            return false;
    }
    return job->driver->launch(job->driver, job->diag, image, &launch) && each_buffer(job, download_buffer);
}

static void note_progress(void *context, const char *doing, double fraction) {
    (void)doing;
    json_array_append_new(json_object_get(context, "progress"), json_real(fraction));
}

static void note_conflicts(void *context, int line, uint64_t passes, uint64_t conflicts) {
    json_array_append_new(json_object_get(context, "banks"),
                          json_pack("[iII]", line, (json_int_t)passes, (json_int_t)conflicts));
}

static bool load_image(Job *job, KernelImage *image) {
    const char *cuda = string(job->launch, "cuda");
    const Source *source =
        file_read(job->arena, job->diag, cuda ? cuda : string(job->launch, "ptx"), FILE_LIMIT);
    if (!source)
        return false;
    if (cuda)
        return nvrtc_compile(job->arena, job->diag, string(job->launch, "target"), source, image, NULL);
    *image = (KernelImage){.ptx = source->text, .registers = (int)integer(job->launch, "registers")};
    return true;
}

// Of this program alone: getrusage would count the one that started it too.
static double peak_megabytes(Arena *arena) {
    const Source *status = file_read(arena, &(Diag){.arena = arena}, "/proc/self/status", FILE_LIMIT);
    const char *peak = status ? strstr(status->text, "VmHWM:") : NULL;
    return peak ? strtod(peak + strlen("VmHWM:"), NULL) / 1024 : 0;
}

// A launch that names no file runs the image of the one before it.
static json_t *run_job(Arena *arena, const json_t *launch, KernelImage *image) {
    Diag diag = {.arena = arena};
    Job job = {.arena = arena, .diag = &diag, .launch = launch};
    json_t *result = json_pack("{s[] s[]}", "progress", "banks");
    EmulatorOptions options = {.seed = integer(launch, "seed"),
                               .completion = (Completion)integer(launch, "completion"),
                               .unchecked = json_is_true(json_object_get(launch, "unchecked")),
                               .truncating = json_is_true(json_object_get(launch, "truncating")),
                               .implied_tensor_fences =
                                   json_is_true(json_object_get(launch, "implied_fences")),
                               .watch = &(Watch){.progress = note_progress, .context = result},
                               .context = result,
                               .bank_conflicts = note_conflicts};
    if ((!string(launch, "cuda") && !string(launch, "ptx")) || load_image(&job, image))
        job.driver =
            strcmp(string(launch, "device"), "gpu") ? emulator_open(&diag, &options) : gpu_open(&diag);
    const char *device = job.driver ? arena_printf(arena, "%s (%d SMs, capability %d)", job.driver->name,
                                                   job.driver->sm_count, job.driver->capability)
                                    : "";
    clock_t start = clock();
    if (job.driver) {
        run_launch(&job, image);
        job.driver->close(job.driver);
    }
    json_object_update_new(result, json_pack("{si ss ss}", "status", diag.status, "message", diag_text(&diag),
                                             "device", device));
    json_object_set_new(result, "seconds", json_real((double)(clock() - start) / CLOCKS_PER_SEC));
    json_object_set_new(result, "megabytes", json_real(peak_megabytes(arena)));
    return result;
}

int main(int count, char **arguments) {
    json_t *launches = count == 2 ? json_load_file(arguments[1], 0, NULL) : NULL;
    if (!launches) {
        fputs("usage: launch_job LAUNCHES.json\n", stderr);
        return 2;
    }
    Arena arena = {0};
    KernelImage image = {0};
    json_t *results = json_array(), *launch;
    size_t index;
    json_array_foreach(launches, index, launch) {
        json_array_append_new(results, run_job(&arena, launch, &image));
    }
    json_dumpf(results, stdout, 0);
    json_decref(results);
    json_decref(launches);
    arena_free(&arena);
    return 0;
}
