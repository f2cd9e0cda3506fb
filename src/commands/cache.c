#include "commands/cache.h"

#include "base/file.h"
#include "graph/json.h"
#include "graph/write.h"
#include "smt/version.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ENTRY_BYTES = 256 << 20 };

// Part of every key.
static const char FORMAT[] = "twill cache 2, of " TWILL_VERSION;

typedef unsigned __int128 Hash;

// The PTX, with its NUL, and the cubin follow it.
typedef struct ImageHeader {
    Hash checksum; // of all that follows it
    uint64_t ptx_size;
    uint32_t registers, spill_bytes;
} ImageHeader;

// FNV-1a
static Hash hash_of(const char *bytes, size_t size) {
    Hash hash = (Hash)0x6C62272E07BB0142 << 64 | 0x62B821756295C58D;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * ((Hash)1 << 88 | 0x13B);
    return hash;
}

static const char *entry_path(const char *folder, Text *key, const char *extension) {
    text_add(key, FORMAT);
    Hash hash = hash_of(key->data, key->length);
    return arena_printf(key->arena, "%s/%016" PRIx64 "%016" PRIx64 ".%s", folder, (uint64_t)(hash >> 64),
                        (uint64_t)hash, extension);
}

static void store(const char *path, const Text *entry) {
    file_write(&(Diag){.arena = entry->arena}, path, entry->data, entry->length);
}

// Comments and layout make no difference.
static void describe_tree(Text *key, const YamlNode *node) {
    const char *text = node && node->text ? node->text : "";
    int count = node ? node->count : 0;
    text_printf(key, "%d %d %zu %s", node ? (int)node->kind : -1, count, strlen(text), text);
    for (int i = 0; i < count; i++) {
        describe_tree(key, node->keys ? node->keys[i] : NULL);
        describe_tree(key, node->items[i]);
    }
}

static const char *schedule_path(const Job *job, const char *folder) {
    Text key = {.arena = job->arena};
    describe_tree(&key, job->root);
    describe_tree(&key, job->machine.target);
    describe_tree(&key, job->machine.costs);
    graph_write(&key, &(Graph){.name = "machine", .machine = job->machine});
    options_describe(&key, &job->options);
    return entry_path(folder, &key, "json");
}

// A stored schedule is verified like anyone's.
static bool recall_schedule(Job *job, const char *path) {
    Job *trial = job_fork(job, job->arena);
    trial->options.schedule = path;
    trial->options.fit = false; // it was fitted before it was stored
    text_add(&trial->summary, text_string(&job->summary));
    if (!job_load(trial) || !job_solve(trial))
        return false;
    trial->diag = job->diag;
    *job = *trial;
    return true;
}

bool cache_solve(Job *job, const char *folder) {
    job->cache = folder;
    if (!folder || job->options.schedule || job->chain || job->step)
        return job_solve(job);
    const char *path = schedule_path(job, folder);
    if (!access(path, R_OK) && recall_schedule(job, path))
        return true;
    if (!job_solve(job))
        return false;
    Text entry = {.arena = job->arena};
    schedule_write_json(&entry, &job->graph, &job->schedule, solver_version(job->arena));
    if (!watch_cancelled(&job->options.watch))
        store(path, &entry);
    return true;
}

static const char *image_path(Arena *arena, const char *folder, const Binary *binary, EntryPoint entry) {
    const Launch *launch = binary->launch;
    Text key = {.arena = arena};
    text_bytes(&key, binary->cuda->text, binary->cuda->size);
    text_add(&key, launch_entry(launch, entry));
    text_add(&key, launch->arch);
    if (launch->work.policy)
        text_bytes(&key, launch->work.policy->text, launch->work.policy->size);
    return entry_path(folder, &key, "image");
}

static Hash checksum_of(const char *entry, size_t size) {
    return hash_of(entry + sizeof(Hash), size - sizeof(Hash));
}

static bool recall_image(Arena *arena, const char *path, const Source *cuda, KernelImage *image,
                         AssemblerNotes *notes) {
    const Source *entry = file_read(arena, &(Diag){.arena = arena}, path, MAX_ENTRY_BYTES);
    ImageHeader header;
    if (!entry || entry->size < sizeof header)
        return false;
    memcpy(&header, entry->text, sizeof header);
    size_t rest = entry->size - sizeof header;
    if (header.checksum != checksum_of(entry->text, entry->size) || header.ptx_size > rest)
        return false;
    const char *ptx = entry->text + sizeof header;
    *image =
        (KernelImage){.ptx = ptx,
                      .cubin = arena_copy(arena, ptx + header.ptx_size, rest - header.ptx_size), // aligned
                      .cubin_size = rest - header.ptx_size,
                      .registers = (int)header.registers,
                      .source = cuda};
    notes->spill_store_bytes = (int)header.spill_bytes;
    return true;
}

static void store_image(Arena *arena, const char *path, const KernelImage *image,
                        const AssemblerNotes *notes) {
    ImageHeader header = {.ptx_size = strlen(image->ptx) + 1,
                          .registers = (uint32_t)image->registers,
                          .spill_bytes = (uint32_t)notes->spill_store_bytes};
    Text entry = {.arena = arena};
    text_bytes(&entry, &header, sizeof header);
    text_bytes(&entry, image->ptx, header.ptx_size);
    text_bytes(&entry, image->cubin, image->cubin_size);
    header.checksum = checksum_of(entry.data, entry.length);
    memcpy(entry.data, &header, sizeof header);
    store(path, &entry);
}

const KernelImage *cache_compile(Diag *diag, const char *folder, Binary *binary, EntryPoint entry) {
    KernelImage *image = &binary->images[entry];
    if (binary->cached[entry] || !folder)
        return binary_image(diag, binary, entry);
    const char *path = image_path(diag->arena, folder, binary, entry);
    if (!recall_image(binary->arena, path, binary->cuda, image, &binary->notes[entry])) {
        if (!binary_image(diag, binary, entry))
            return NULL;
        store_image(diag->arena, path, image, &binary->notes[entry]);
    }
    binary->cached[entry] = true;
    return image;
}

bool cache_has_image(Arena *arena, const char *folder, const Binary *binary) {
    return folder && !access(image_path(arena, folder, binary, ENTRY_ALIGNED), R_OK);
}
