#include "target/layout.h"

#include "base/integer.h"
#include "target/target.h"

SharedLayout layout_swizzled(Type type, int rows, int cols, int pitch_limit) {
    int bits = type_bits(type);
    int row_bytes = (int)round_up(ceil_div(cols * bits, 8), MIN_PITCH);
    int pitch = pitch_limit;
    while (row_bytes % pitch)
        pitch /= 2;
    return (SharedLayout){type, (int)round_up(rows, SWIZZLE_ROWS), row_bytes * 8 / bits, pitch, true};
}

SharedLayout layout_plain(Type type, int rows, int cols) {
    return (SharedLayout){type, rows, (int)round_up(cols, MAX_PITCH * 8 / type_bits(type)), MAX_PITCH, false};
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

// Bits 0, 16 and 32 hold the start, the leading offset and the stride offset in units of 16 bytes, and bit
// 62 the swizzle. The stride offset steps over eight rows. The leading offset steps to the next panel, which
// a K-major operand never reaches: its 32 bytes of K lie in one.
uint64_t layout_descriptor(const SharedLayout *layout, int row, int col, bool k_major) {
    int panel_cols = layout_panel_cols(layout);
    int panel_bytes = layout->rows * layout->pitch;
    uint64_t start =
        col / panel_cols * panel_bytes + row * layout->pitch + col % panel_cols * type_bits(layout->type) / 8;
    uint64_t leading = k_major ? 16 : panel_bytes;
    uint64_t stride = (uint64_t)SWIZZLE_ROWS * layout->pitch;
    uint64_t swizzle =
        1 + __builtin_ctz((unsigned)(MAX_PITCH / layout->pitch)); // 1 for 128 bytes, 2 for 64, 3 for 32
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | swizzle << 62;
}
