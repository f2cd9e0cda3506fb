#include "runtime/toolkit.h"

#include "base/file.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

// The library is never closed: loading it takes longer than compiling a small kernel.
static void *load(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// NVRTC asks the loader for its built-ins by name. That finds a copy outside the loader's path only if it
// is loaded already.
static void *load_with_builtins(Arena *arena, const char *path) {
    void *library = load(path);
    const char *slash = strrchr(path, '/');
    if (!library || !slash)
        return library;
    Text pattern = {.arena = arena};
    for (const char *at = path; at <= slash; at++)
        text_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    text_add(&pattern, "libnvrtc-builtins.so.*");
    glob_t found;
    if (glob(text_string(&pattern), 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            load(found.gl_pathv[i]);
        globfree(&found);
    }
    return library;
}

// `folder` is empty or ends in a slash.
static void *load_from(Arena *arena, const char *folder, const char *file) {
    void *handle = load_with_builtins(arena, arena_printf(arena, "%s%s.so.13", folder, file));
    return handle ? handle : load_with_builtins(arena, arena_printf(arena, "%s%s.so.12", folder, file));
}

// Libraries from NVIDIA's Python packages share a folder, so the one that holds NVRTC serves the others too.
static const char *folder_of_nvrtc(Arena *arena) {
    const char *chosen = getenv("TWILL_NVRTC");
    const char *slash = chosen ? strrchr(chosen, '/') : NULL;
    if (!slash)
        return "";
    return arena_printf(arena, "%.*s/",
                        (int)(strstr(slash, ".so") ? (size_t)(slash - chosen) : strlen(chosen)), chosen);
}

static void *find_library(Arena *arena, Diag *diag, const Library *library) {
    const char *chosen = getenv(library->variable);
    void *handle;
    if (chosen && *chosen) {
        handle = load_from(arena, arena_printf(arena, "%s/", chosen), library->file);
        handle = handle ? handle : load_with_builtins(arena, chosen);
        if (!handle)
            diag_fail(diag, STATUS_MISSING, "%s should name %s or its folder: %s", library->variable,
                      library->file, dlerror());
        return handle;
    }
    const char *home = cuda_home();
    const char *folders[] = {folder_of_nvrtc(arena), "", arena_printf(arena, "%s/lib64/", home),
                             arena_printf(arena, "%s/lib/", home),
                             arena_printf(arena, "%s/", TWILL_NVRTC_FOLDER)};
    for (int i = 0; i < COUNT_OF(folders); i++) {
        handle = load_from(arena, folders[i], library->file);
        if (handle)
            return handle;
    }
    diag_fail(diag, STATUS_MISSING,
              "%s (%s.so.13 or .12) was not found. Install the CUDA toolkit and set CUDA_HOME, or "
              "run `pip install %s` and set %s to the library in that package",
              library->name, library->file, library->package, library->variable);
    return NULL;
}

bool toolkit_open(Arena *arena, Diag *diag, const Library *library, const Symbol *symbols, int count) {
    void *handle = find_library(arena, diag, library);
    for (int i = 0; handle && i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address) {
            diag_fail(diag, STATUS_MISSING, "the library loaded as %s has no %s; CUDA 12 or 13 is needed",
                      library->name, symbols[i].name);
            return false;
        }
        memcpy(symbols[i].function, &address, sizeof address);
    }
    return handle != NULL;
}

char *toolkit_fetch(Arena *arena, void *handle, Getter getter, size_t *size) {
    *size = 0;
    getter.size(handle, size);
    char *bytes = NEW(arena, char, *size + 1);
    if (*size)
        getter.get(handle, bytes);
    return bytes;
}
