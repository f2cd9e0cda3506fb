// Errors as values: the first failure of a compilation, with its place and exit status.
#ifndef TWILL_BASE_DIAG_H
#define TWILL_BASE_DIAG_H

#include "base/text.h"

// The values are the command's exit statuses.
typedef enum Status { STATUS_OK, STATUS_NO, STATUS_BAD_INPUT, STATUS_MISSING } Status;

// An input file, held whole.
typedef struct Source {
    const char *path;
    const char *text;
    size_t size;
} Source;

// Lines and columns count from 1, columns in characters. A zeroed Place is nowhere.
typedef struct Place {
    const Source *source;
    int line, column;
} Place;

// A place with its byte offset. It moves only forward, so a walk through a file takes linear time.
typedef struct Cursor {
    Place place;
    size_t offset;
} Cursor;

Cursor cursor_at_start(const Source *source);
void cursor_seek_offset(Cursor *cursor, size_t offset);
void cursor_seek_place(Cursor *cursor, Place place);

Place place_at_offset(const Source *source, size_t offset);
size_t place_offset(Place place);

// Start one as `Diag diag = {.arena = arena}`. It keeps the first failure and ignores later ones. Its texts
// are copies, so it may outlive the source that it is about.
typedef struct Diag {
    Arena *arena;
    Status status;
    const char *path; // NULL if the failure has no place
    int line, column;
    const char *cause;   // its first line stands alone; details may follow. It ends in a newline
    const char *excerpt; // the source's line, and a caret under the column; or NULL
    const char *notes;   // whole lines; or NULL
} Diag;

// Both return false, so that a caller can `return diag_at(...)`. diag_at gives STATUS_BAD_INPUT.
bool diag_at(Diag *diag, Place place, const char *format, ...) __attribute__((format(printf, 3, 4)));
bool diag_fail(Diag *diag, Status status, const char *format, ...) __attribute__((format(printf, 3, 4)));

// Adds whole lines after the failure.
void diag_note(Diag *diag, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Copies a failure into the arena of `to`, unless that has one already. Returns false.
bool diag_copy(Diag *to, const Diag *from);

// `file:line:column: error: cause`, the excerpt and the notes; or "" if nothing failed.
const char *diag_text(const Diag *diag);

#endif
