// Kernel files: the outline, the expressions and their types.
#include "front/read.h"
#include "fuzz/fuzz.h"
#include "ir/print.h"
#include "ir/verify.h"

#include <stdlib.h>

bool fuzz_read(Arena *arena, Diag *diag, const Source *input) {
    const YamlNode *root = yaml_read(arena, diag, input);
    Program program;
    if (!root || !program_read(arena, diag, root, NULL, 0, &program))
        return false;
    if (program_fault(arena, &program))
        abort();
    program_print(&(Text){.arena = arena}, &program);
    return true;
}
