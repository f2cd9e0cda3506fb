// Compiles CUDA text with NVRTC, which is opened at run time.
#ifndef TWILL_RUNTIME_NVRTC_H
#define TWILL_RUNTIME_NVRTC_H

#include "driver/driver.h"

// What the assembler said of a file. With several functions, each figure is the greatest.
typedef struct AssemblerNotes {
    int registers, spill_store_bytes, spill_load_bytes, stack_bytes;
    int warning_count;
    const char *warnings; // its C75nn lines (serialised wgmma, ignored setmaxnreg), or ""
} AssemblerNotes;

AssemblerNotes assembler_notes(Arena *arena, const char *log);
static inline bool assembly_is_clean(const AssemblerNotes *notes) {
    return !notes->spill_store_bytes && !notes->spill_load_bytes && !notes->warning_count;
}

void report_assembly(Text *report, const AssemblerNotes *notes);

// Fills `image`, and `notes` unless it is NULL. Without NVRTC the status is STATUS_MISSING; text that does
// not compile is STATUS_BAD_INPUT, with the compiler's log.
bool nvrtc_compile(Arena *arena, Diag *diag, const char *arch, const Source *cuda, KernelImage *image,
                   AssemblerNotes *notes);

// Compiles for link-time optimisation, with TWILL_LINKED_POLICY defined. The text of `ir` is binary.
bool nvrtc_compile_ir(Arena *arena, Diag *diag, const char *arch, const Source *cuda, Source *ir);

#endif
