// Whole files in and out. The path "-" is standard input or standard output.
#ifndef TWILL_BASE_FILE_H
#define TWILL_BASE_FILE_H

#include "base/diag.h"

// NULL on error, as when the file has more than `limit` bytes. A NUL follows the text.
const Source *file_read(Arena *arena, Diag *diag, const char *path, size_t limit);
// The same, but a longer file is cut after `limit` + 1 bytes.
const Source *file_read_head(Arena *arena, Diag *diag, const char *path, size_t limit);

// A regular file, or a link's target, is replaced whole or not at all. Devices and pipes are written to.
bool file_write(Diag *diag, const char *path, const void *data, size_t size);

bool file_same(const char *a, const char *b); // both name one regular file

bool file_is_stream(const char *path); // file_write would add to it, not replace it

// `path` as seen from the folder that holds `file`.
const char *file_beside(Arena *arena, const char *file, const char *path);

const char *cuda_home(void); // the toolkit's folder: $CUDA_HOME, or else the usual one

#endif
