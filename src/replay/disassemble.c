// Runs nvdisasm on a cubin.
#include "replay/sass.h"

#include "base/file.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTING_BYTES = 1 << 30 };

const char *disassemble(Diag *diag, const Source *cubin) {
    const char *chosen = getenv("TWILL_NVDISASM");
    bool is_chosen = chosen && *chosen;
    const char *programs[] = {is_chosen ? chosen : "nvdisasm",
                              arena_printf(diag->arena, "%s/bin/nvdisasm", cuda_home()),
                              TWILL_NVDISASM_PROGRAM};
    Finished finished = {0};
    for (int i = 0; i < (is_chosen ? 1 : COUNT_OF(programs)) && !finished.started; i++)
        if (!process_run(diag, (const char *[]){programs[i], "-hex", "/dev/stdin", NULL}, cubin,
                         MAX_LISTING_BYTES, &finished))
            return NULL;
    if (finished.succeeded)
        return finished.output->text;
    if (finished.started)
        diag_fail(diag, STATUS_BAD_INPUT, "nvdisasm cannot read %s: %.*s", cubin->path,
                  (int)strcspn(finished.errors->text, "\n"), finished.errors->text);
    else
        diag_fail(
            diag, STATUS_MISSING,
            "nvdisasm was not found; install the CUDA toolkit or PyPI's nvidia-cuda-nvdisasm, and put it "
            "on PATH or name it in TWILL_NVDISASM");
    return NULL;
}
