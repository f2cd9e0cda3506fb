#include "target/layout.h"

#include "base/integer.h"
#include "target/target.h"

SharedLayout layout_swizzled(Type type, int rows, int cols, int pitch_limit) {
    int bits = type_bits(type);
    int row_bytes = (int)round_up(ceil_div(cols * bits, 8), MIN_PITCH);
    int pitch = pitch_limit;
    while (row_bytes % pitch)
        pitch /= 2;
    return (SharedLayout){type, (int)round_up(rows, SWIZZLE_ROWS), row_bytes * 8 / bits, pitch, true, 0};
}

SharedLayout layout_plain(Type type, int rows, int cols) {
    return (SharedLayout){type,      rows,  (int)round_up(cols, MAX_PITCH * 8 / type_bits(type)),
                          MAX_PITCH, false, 0};
}

SharedLayout layout_folded(Type type, int lines, int line_rows, int cols, int panel_cols) {
    SharedLayout layout = {type, lines * line_rows, cols, panel_cols * type_bits(type) / 8, false, lines};
    while (layout_bytes(&layout) % layout_alignment(&layout))
        layout.cols += panel_cols;
    return layout;
}

int layout_panel_cols(const SharedLayout *layout) {
    return layout->pitch * 8 / type_bits(layout->type);
}

int layout_panels(const SharedLayout *layout) {
    return layout->cols / layout_panel_cols(layout);
}

// The swizzle pattern repeats every eight rows, and starts at an address that is a multiple of that.
int layout_alignment(const SharedLayout *layout) {
    return layout->swizzled ? layout->pitch * SWIZZLE_ROWS : MAX_PITCH;
}

int layout_bytes(const SharedLayout *layout) {
    return layout_panels(layout) * layout->rows * layout->pitch;
}

int layout_box_rows(const SharedLayout *layout, int pieces) {
    int rows = (int)min_of(layout->rows / pieces, MAX_BOX);
    while (layout->rows / pieces % rows)
        rows -= SWIZZLE_ROWS;
    return rows;
}

int layout_start(const SharedLayout *layout, int row, int col) {
    int byte = col * type_bits(layout->type) / 8;
    return (byte / layout->pitch * layout->rows + row) * layout->pitch + byte % layout->pitch;
}
