#include "fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

void fuzz_check(const uint8_t *data, size_t size, Text *verdict) {
    Arena arena = {0};
    Diag diag = {.arena = &arena};
    Source input = {"input", arena_string(&arena, (const char *)data, size), size};
    bool accepted = fuzz_read(&arena, &diag, &input);
    if (accepted ? diag.status != STATUS_OK
                 : diag.status != STATUS_BAD_INPUT || !strstr(diag_text(&diag), "error: "))
        abort();
    if (verdict)
        text_add(verdict, accepted ? "accepted\n" : diag_text(&diag));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_check(data, size, NULL);
    return 0;
}
