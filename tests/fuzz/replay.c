// Gives one file to a fuzzing target, with no libFuzzer, and prints the verdict.
#include "base/file.h"
#include "fuzz/fuzz.h"

#include <stdio.h>

int main(int argc, char **argv) {
    Arena arena = {0};
    Diag diag = {.arena = &arena};
    Text verdict = {.arena = &arena};
    const Source *input = file_read(&arena, &diag, argc > 1 ? argv[1] : "-", 1 << 24);
    if (input)
        fuzz_check((const uint8_t *)input->text, input->size, &verdict);
    fputs(input ? text_string(&verdict) : diag_text(&diag), stdout);
    arena_free(&arena);
    return (int)diag.status;
}
