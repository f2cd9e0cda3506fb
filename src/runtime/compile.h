// Compiles a kernel's text as its launch description says: for its architecture, and with its policy.
#ifndef TWILL_RUNTIME_COMPILE_H
#define TWILL_RUNTIME_COMPILE_H

#include "plan/launch.h"
#include "runtime/nvrtc.h"

// A kernel's text, and an image for each entry point. Few launches need the second, so each is compiled
// alone.
typedef struct Binary {
    Arena *arena; // that holds the images
    const Launch *launch;
    const Source *cuda;
    KernelImage images[ENTRY_POINTS]; // with no PTX until it is compiled
    AssemblerNotes notes[ENTRY_POINTS];
    bool cached[ENTRY_POINTS]; // the image is in the cache on disk
} Binary;

// Compiles the entry point unless that is done. NULL on error. A linked policy that costs the kernel its
// setmaxnreg, or draws a C75nn message from the assembler, is STATUS_NO.
const KernelImage *binary_image(Diag *diag, Binary *binary, EntryPoint entry);

// A copy of the generated file that an earlier release wrote has only the first.
bool binary_has_entry(const Binary *binary, EntryPoint entry);

#endif
