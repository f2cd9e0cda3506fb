#include "runtime/compile.h"

#include "runtime/jitlink.h"

#include <string.h>

// Puts a line before a file, and keeps the numbers of its own.
static Source preceded(Arena *arena, const char *line, const Source *file) {
    Text text = {.arena = arena};
    text_printf(&text, "%s\n#line 1\n", line);
    text_bytes(&text, file->text, file->size);
    return (Source){file->path, text_string(&text), text.length};
}

static bool check_link(Diag *diag, const Source *policy, const KernelImage *image,
                       const AssemblerNotes *notes) {
    if (notes->warning_count)
        return diag_fail(diag, STATUS_NO,
                         "linked with %s, the kernel is not assembled as it was scheduled. A policy must be "
                         "inlined whole, with no call left:\n%s",
                         policy->path, notes->warnings);
    if (strstr(image->source->text, "setmaxnreg.") && !strstr(image->ptx, "setmaxnreg."))
        return diag_fail(diag, STATUS_NO, "linked with %s, the kernel has lost its setmaxnreg", policy->path);
    return true;
}

// With the declaration before it, a policy of another type does not compile.
static bool compile_linked(Arena *arena, Diag *diag, const Launch *launch, const Source *cuda,
                           KernelImage *image, AssemblerNotes *notes) {
    Source policy = preceded(arena, POLICY_DECLARATION ";", launch->work.policy), parts[2];
    *image = (KernelImage){.source = cuda};
    return nvrtc_compile_ir(arena, diag, launch->arch, &policy, &parts[1]) &&
           nvrtc_compile_ir(arena, diag, launch->arch, cuda, &parts[0]) &&
           jit_link(arena, diag, launch->arch, parts, COUNT_OF(parts), image, notes) &&
           check_link(diag, launch->work.policy, image, notes);
}

const KernelImage *binary_image(Diag *diag, Binary *binary, EntryPoint entry) {
    if (binary->images[entry].ptx)
        return &binary->images[entry];
    Arena *arena = binary->arena;
    const Launch *launch = binary->launch;
    EntryPoint other = entry == ENTRY_ALIGNED ? ENTRY_UNALIGNED : ENTRY_ALIGNED;
    Source cuda =
        preceded(arena, arena_printf(arena, "#define %s", entry_omitting_macro(other)), binary->cuda);
    KernelImage image;
    AssemblerNotes *notes = &binary->notes[entry];
    bool compiled = launch->work.policy ? compile_linked(arena, diag, launch, &cuda, &image, notes)
                                        : nvrtc_compile(arena, diag, launch->arch, &cuda, &image, notes);
    if (!compiled)
        return NULL;
    image.source = binary->cuda;
    binary->images[entry] = image;
    return &binary->images[entry];
}

bool binary_has_entry(const Binary *binary, EntryPoint entry) {
    const char *name = launch_entry(binary->launch, entry);
    if (name && binary->launch->of_steps) // which have their own
        return true;
    return name && memmem(binary->cuda->text, binary->cuda->size, name, strlen(name));
}
