#include "runtime/nvrtc.h"

#include "base/integer.h"
#include "runtime/toolkit.h"

#include <stdlib.h>
#include <string.h>

// Two values of nvrtcResult.
enum { NVRTC_SUCCESS = 0, NVRTC_ERROR_COMPILATION = 6 };

typedef struct Nvrtc {
    int (*version)(int *major, int *minor);
    int (*create)(void **program, const char *text, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*destroy)(void **program);
    const char *(*describe)(int result);
    Getter log, ptx, cubin, ir;
} Nvrtc;

static bool open_nvrtc(Arena *arena, Diag *diag, bool for_linking, Nvrtc *nvrtc) {
    static const Library NVRTC = {"NVRTC", "libnvrtc", "TWILL_NVRTC", "nvidia-cuda-nvrtc"};
    const Symbol wanted[] = {
        {"nvrtcVersion", &nvrtc->version},         {"nvrtcCreateProgram", &nvrtc->create},
        {"nvrtcCompileProgram", &nvrtc->compile},  {"nvrtcDestroyProgram", &nvrtc->destroy},
        {"nvrtcGetErrorString", &nvrtc->describe}, {"nvrtcGetProgramLogSize", &nvrtc->log.size},
        {"nvrtcGetProgramLog", &nvrtc->log.get},   {"nvrtcGetPTXSize", &nvrtc->ptx.size},
        {"nvrtcGetPTX", &nvrtc->ptx.get},          {"nvrtcGetCUBINSize", &nvrtc->cubin.size},
        {"nvrtcGetCUBIN", &nvrtc->cubin.get},      {"nvrtcGetLTOIRSize", &nvrtc->ir.size},
        {"nvrtcGetLTOIR", &nvrtc->ir.get},
    };
    return toolkit_open(arena, diag, &NVRTC, wanted, COUNT_OF(wanted) - (for_linking ? 0 : 2));
}

// The greatest number that stands just before `words` in the log.
static int figure_before(const char *log, const char *words) {
    int64_t greatest = 0;
    for (const char *at = strstr(log, words); at; at = strstr(at + 1, words)) {
        const char *digits = at;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        if (digits < at)
            greatest = max_of(greatest, strtol(digits, NULL, 10));
    }
    return (int)greatest;
}

AssemblerNotes assembler_notes(Arena *arena, const char *log) {
    AssemblerNotes notes = {.registers = figure_before(log, " registers"),
                            .spill_store_bytes = figure_before(log, " bytes spill stores"),
                            .spill_load_bytes = figure_before(log, " bytes spill loads"),
                            .stack_bytes = figure_before(log, " bytes stack frame")};
    Text warnings = {.arena = arena};
    for (const char *line = log; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (memmem(line, length, "(C75", 4)) {
            text_printf(&warnings, "%.*s\n", (int)length, line);
            notes.warning_count++;
        }
        line += length;
    }
    notes.warnings = text_string(&warnings);
    return notes;
}

static int compile(Arena *arena, const Nvrtc *nvrtc, void *program, const char *arch, bool for_linking) {
    const char *options[] = {arena_printf(arena, "--gpu-architecture=%s", arch),
                             "--std=c++17",
                             "-lineinfo",
                             "--ptxas-options=-v",
                             NULL,
                             NULL,
                             NULL};
    int count = 4, major = 0, minor = 0;
    if (for_linking) {
        options[count - 1] = "--dlink-time-opt";
        options[count++] = "--relocatable-device-code=true";
        options[count++] = "-DTWILL_LINKED_POLICY";
    }
    // From 12.9 on NVRTC may answer from the driver's cache, and then the assembler says nothing.
    nvrtc->version(&major, &minor);
    if (major * 100 + minor >= 1209)
        options[count++] = "--no-cache";
    return nvrtc->compile(program, count, options);
}

// With an `ir`, it makes that and not the image.
static bool build(Arena *arena, Diag *diag, const char *arch, const Source *cuda, KernelImage *image,
                  AssemblerNotes *notes, Source *ir) {
    Nvrtc nvrtc;
    if (!open_nvrtc(arena, diag, ir != NULL, &nvrtc))
        return false;
    void *program = NULL;
    int result =
        nvrtc.create(&program, arena_string(arena, cuda->text, cuda->size), cuda->path, 0, NULL, NULL);
    if (result != NVRTC_SUCCESS)
        return diag_fail(diag, STATUS_MISSING, "NVRTC could not start: %s", nvrtc.describe(result));
    result = compile(arena, &nvrtc, program, arch, ir != NULL);
    size_t size;
    const char *log = toolkit_fetch(arena, program, nvrtc.log, &size);
    *notes = assembler_notes(arena, log);
    *image = (KernelImage){.source = cuda, .registers = notes->registers};
    if (result == NVRTC_SUCCESS && ir) {
        ir->path = cuda->path;
        ir->text = toolkit_fetch(arena, program, nvrtc.ir, &ir->size);
    } else if (result == NVRTC_SUCCESS) {
        image->ptx = toolkit_fetch(arena, program, nvrtc.ptx, &size);
        image->cubin = toolkit_fetch(arena, program, nvrtc.cubin, &image->cubin_size);
    }
    nvrtc.destroy(&program);
    if (result == NVRTC_ERROR_COMPILATION)
        return diag_fail(diag, STATUS_BAD_INPUT, "%s does not compile:\n%s", cuda->path, log);
    return result == NVRTC_SUCCESS ||
           diag_fail(diag, STATUS_MISSING, "NVRTC failed with %s:\n%s", nvrtc.describe(result), log);
}

bool nvrtc_compile(Arena *arena, Diag *diag, const char *arch, const Source *cuda, KernelImage *image,
                   AssemblerNotes *notes) {
    IGNORE_LEAKS(true);
    bool built = build(arena, diag, arch, cuda, image, notes ? notes : &(AssemblerNotes){0}, NULL);
    IGNORE_LEAKS(false);
    return built;
}

bool nvrtc_compile_ir(Arena *arena, Diag *diag, const char *arch, const Source *cuda, Source *ir) {
    IGNORE_LEAKS(true);
    bool built = build(arena, diag, arch, cuda, &(KernelImage){0}, &(AssemblerNotes){0}, ir);
    IGNORE_LEAKS(false);
    return built;
}

void report_assembly(Text *report, const AssemblerNotes *notes) {
    text_printf(report, "assembler: %d registers a thread, ", notes->registers);
    if (notes->spill_store_bytes || notes->spill_load_bytes)
        text_printf(report, "%d bytes of spill stores, %d of spill loads", notes->spill_store_bytes,
                    notes->spill_load_bytes);
    else
        text_add(report, "no spills");
    if (notes->stack_bytes)
        text_printf(report, ", a stack frame of %d bytes", notes->stack_bytes);
    text_printf(report, "\n%s", notes->warnings);
}
