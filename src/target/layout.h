// How a tile lies in shared memory, in the form that TMA writes and wgmma reads.
#ifndef TWILL_TARGET_LAYOUT_H
#define TWILL_TARGET_LAYOUT_H

#include "base/number.h"

enum { MIN_PITCH = 32, MAX_PITCH = 128, SWIZZLE_ROWS = 8 };

// The tile is cut into panels `pitch` bytes wide, one after another, each row-major. In a swizzled panel
// the 16-byte pieces of each row are permuted by the row's address.
typedef struct SharedLayout {
    Type type;
    int rows, cols; // with padding
    int pitch;
    bool swizzled;
    int lines; // unless 0, the rows are first cut into so many parts, each with its own panels
} SharedLayout;

// The widest panels, of at most `pitch_limit` bytes, that need next to no padding.
SharedLayout layout_swizzled(Type type, int rows, int cols, int pitch_limit);
SharedLayout layout_plain(Type type, int rows, int cols);
// With no padding but at its end.
SharedLayout layout_folded(Type type, int lines, int line_rows, int cols, int panel_cols);

int layout_panel_cols(const SharedLayout *layout);
int layout_panels(const SharedLayout *layout);
int layout_alignment(const SharedLayout *layout);
int layout_bytes(const SharedLayout *layout);
// Of each TMA box, where the rows are first cut into `pieces`. A box is one panel wide.
int layout_box_rows(const SharedLayout *layout, int pieces);

// In bytes from the tile's start, before swizzling: where the operand of an MMA that begins there lies.
int layout_start(const SharedLayout *layout, int row, int col);

#endif
