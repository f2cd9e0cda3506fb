#include "runtime/buffer.h"

#include "base/integer.h"

#include <string.h>

enum { GUARD_BYTES = 1024, STRIDE_ALIGNMENT_BITS = 128 };
static const int64_t MAX_BUFFER_BYTES = (int64_t)1 << 32, FAR_BYTES = (int64_t)1 << 32;

// All ones is a NaN in every float type that has one, and not the NaN that a GPU makes.
static unsigned char poison_of(Type type) {
    return type_is_float(type) ? 0xFF : 0xA5;
}

static int64_t bytes_of(const Array *array, int64_t elements) {
    return ceil_div(elements * type_bits(array->type), 8);
}

static int64_t buffer_stride_bytes(const DeviceBuffer *buffer, int dim) {
    return bytes_of(buffer->array, buffer->strides[dim]);
}

View buffer_view(const DeviceBuffer *buffer) {
    const Array *array = buffer->array;
    long long shape[MAX_RANK] = {0}, strides[MAX_RANK] = {0};
    for (int dim = 0; dim < array->rank; dim++) {
        shape[dim] = array->shape[dim];
        strides[dim] = buffer->strides[dim];
    }
    return view_make(buffer->address, type_bits(array->type), array->rank, shape, strides);
}

// The last piece starts past both 2^32 bytes and 2^31 elements.
static bool spread_far(Diag *diag, DeviceBuffer *buffer) {
    const Array *array = buffer->array;
    if (array->rank < 2 || array->shape[0] < 2 || !array->count)
        return diag_fail(diag, STATUS_BAD_INPUT, "'%s' is %s, so no stride can make it span 4 GiB",
                         array->name, shape_text(diag->arena, array->shape, array->rank));
    buffer->pieces = array->shape[0];
    buffer->piece_bytes = buffer_stride_bytes(buffer, 0);
    int64_t span = max_of(FAR_BYTES, bytes_of(array, (int64_t)INT32_MAX + 1));
    int64_t pitch = max_of(span / (buffer->pieces - 1) + 1, buffer->piece_bytes + 2 * GUARD_BYTES);
    buffer->strides[0] = round_up(pitch, GUARD_BYTES) * 8 / type_bits(array->type);
    return true;
}

static bool lay_out(Diag *diag, Spacing spacing, DeviceBuffer *buffer) {
    const Array *array = buffer->array;
    int bits = type_bits(array->type);
    int64_t multiple = spacing.aligned ? STRIDE_ALIGNMENT_BITS / bits : ceil_div(8, bits), span = 1;
    for (int dim = array->rank - 1; dim >= 0; dim--) {
        buffer->strides[dim] = dim == array->rank - 1 ? 1 : round_up(span + spacing.padding, multiple);
        if (spacing.padding &&
            (double)buffer->strides[dim] * (double)max_of(array->shape[dim], 1) * bits / 8 >
                (double)MAX_BUFFER_BYTES)
            return diag_fail(diag, STATUS_BAD_INPUT, "with its padding, '%s' would take more than 4 GiB",
                             array->name);
        span = buffer->strides[dim] * max_of(array->shape[dim], 1);
    }
    buffer->pieces = 1;
    buffer->piece_bytes = array->count ? bytes_of(array, span) : 0;
    return !spacing.far || spread_far(diag, buffer);
}

// Where a row, counted from the start of its piece, begins in that piece's image.
static int64_t row_offset(const DeviceBuffer *buffer, int64_t row) {
    int64_t offset = GUARD_BYTES;
    for (int dim = buffer->array->rank - 2; dim >= 0; dim--) {
        offset += row % buffer->array->shape[dim] * buffer_stride_bytes(buffer, dim);
        row /= buffer->array->shape[dim];
    }
    return offset;
}

// An i64 loads as an i32, saturating. So the ends of that range stand for values far beyond it.
static int64_t widened(Type type, int32_t integer) {
    bool is_saturated = type == TYPE_I64 && (integer == INT32_MIN || integer == INT32_MAX);
    return is_saturated ? (int64_t)integer * (INT64_C(1) << 32) : integer;
}

// Device memory is little-endian.
static void encode_row(const Array *array, int64_t first, int count, unsigned char *bytes) {
    Type type = array->type;
    int size = type_bits(type) / 8;
    bool is_float = type_is_float(type);
    for (int i = 0; i < count; i++) {
        Element element = array_at(array, first + i);
        uint64_t bits = is_float ? float_encode(type, element.f) : (uint64_t)widened(type, element.i);
        if (!size)
            bytes[i / 2] = (unsigned char)(i % 2 ? bytes[i / 2] | bits << 4 : bits);
        for (int k = 0; k < size; k++)
            *bytes++ = (unsigned char)(bits >> 8 * k);
    }
}

static Element decode_element(Type type, const unsigned char *row, int64_t index) {
    int size = type_bits(type) / 8;
    uint64_t bits = size ? 0 : row[index / 2] >> index % 2 * 4 & 15;
    for (int k = 0; k < size; k++)
        bits |= (uint64_t)row[index * size + k] << 8 * k;
    if (type_is_float(type))
        return (Element){.f = float_decode(type, (uint32_t)bits)};
    int unused = type_least(type) < 0 ? 64 - type_bits(type) : 0;
    int64_t integer = (int64_t)(bits << unused) >> unused;
    return (Element){.i = (int32_t)max_of(INT32_MIN, min_of(integer, INT32_MAX))};
}

// A piece with its two guard zones, on the host.
typedef struct Image {
    unsigned char *bytes;
    size_t size;
    int width;    // of a row
    int64_t rows; // in a piece
} Image;

static Image image_of(Arena *arena, const DeviceBuffer *buffer) {
    const Array *array = buffer->array;
    Image image = {.size = (size_t)buffer->piece_bytes + 2 * GUARD_BYTES,
                   .width = array->shape[array->rank - 1]};
    image.bytes = NEW(arena, unsigned char, image.size);
    image.rows = array->count ? array->count / image.width / buffer->pieces : 0;
    return image;
}

static DeviceAddress image_address(const DeviceBuffer *buffer, int piece) {
    return buffer->address + (DeviceAddress)(piece * buffer_stride_bytes(buffer, 0)) - GUARD_BYTES;
}

bool buffer_create(Diag *diag, Driver *driver, const Array *array, Spacing spacing, DeviceBuffer *buffer) {
    *buffer = (DeviceBuffer){.array = array};
    if (!lay_out(diag, spacing, buffer))
        return false;
    int64_t before = bytes_of(array, spacing.offset) + GUARD_BYTES;
    int64_t span = (buffer->pieces - 1) * buffer_stride_bytes(buffer, 0) + buffer->piece_bytes;
    if (!driver->allocate(driver, diag, array->name, (size_t)(before + span + GUARD_BYTES), &buffer->address))
        return false;
    buffer->address += (DeviceAddress)before;
    return true;
}

static bool is_dense(const DeviceBuffer *buffer) {
    return buffer->pieces == 1 && buffer->piece_bytes == bytes_of(buffer->array, buffer->array->count);
}

static bool upload_rows(Arena *scratch, Diag *diag, Driver *driver, const DeviceBuffer *buffer,
                        const Array *array) {
    Image image = image_of(scratch, buffer);
    memset(image.bytes, poison_of(array->type), image.size);
    for (int piece = 0; piece < buffer->pieces; piece++) {
        for (int64_t row = 0; row < image.rows; row++)
            encode_row(array, (piece * image.rows + row) * image.width, image.width,
                       image.bytes + row_offset(buffer, row));
        if (!driver->upload(driver, diag, image_address(buffer, piece), image.bytes, image.size))
            return false;
    }
    return true;
}

// What is on the device is doubled until it fills the buffer.
static bool upload_period(Arena *scratch, Diag *diag, Driver *driver, const DeviceBuffer *buffer,
                          const Array *array) {
    size_t filled = (size_t)bytes_of(array, array->period), size = (size_t)buffer->piece_bytes;
    unsigned char *bytes = NEW(scratch, unsigned char, GUARD_BYTES + filled);
    memset(bytes, poison_of(array->type), GUARD_BYTES);
    encode_row(array, 0, (int)array->period, bytes + GUARD_BYTES);
    if (!driver->upload(driver, diag, buffer->address - GUARD_BYTES, bytes, GUARD_BYTES + filled) ||
        !driver->upload(driver, diag, buffer->address + size, bytes, GUARD_BYTES))
        return false;
    for (; filled < size; filled *= 2)
        if (!driver->copy(driver, diag, buffer->address + filled, buffer->address,
                          (size_t)min_of((int64_t)filled, (int64_t)(size - filled))))
            return false;
    return true;
}

bool buffer_upload(Diag *diag, Driver *driver, const DeviceBuffer *buffer, const Array *array) {
    Arena *scratch = arena_child(diag->arena);
    bool repeats = array->period && is_dense(buffer);
    bool done = (repeats ? upload_period : upload_rows)(scratch, diag, driver, buffer, array);
    arena_free(scratch);
    return done;
}

// Checks the poison from `start` up to `end`, which follows the element `before`, or -1.
static bool check_poison(Diag *diag, const Array *array, const Image *image, int64_t start, int64_t end,
                         int64_t before) {
    int64_t at = start;
    while (at < end && image->bytes[at] == poison_of(array->type))
        at++;
    if (at == end)
        return true;
    if (!array->count)
        return diag_fail(diag, STATUS_NO, "the kernel wrote outside '%s', which is empty", array->name);
    return diag_fail(diag, STATUS_NO, "the kernel wrote outside '%s', %lld bytes %s %s", array->name,
                     (long long)(start ? at - start + 1 : end - at), start ? "past" : "before",
                     array_element_name(diag->arena, array, start ? before : before + 1));
}

// Checks a piece's poison, and with `decodes` reads its rows.
static bool read_piece(Diag *diag, const DeviceBuffer *buffer, const Image *image, int piece, bool decodes,
                       Array *result) {
    int64_t checked = 0, done = piece * image->rows * image->width;
    for (int64_t row = 0; row < image->rows; row++, done += image->width) {
        int64_t offset = row_offset(buffer, row);
        if (!check_poison(diag, result, image, checked, offset, done - 1))
            return false;
        for (int i = 0; decodes && i < image->width; i++)
            result->at[done + i] = decode_element(result->type, image->bytes + offset, i);
        checked = offset + bytes_of(result, image->width);
    }
    return check_poison(diag, result, image, checked, (int64_t)image->size, done - 1);
}

bool buffer_download(Diag *diag, Driver *driver, const DeviceBuffer *buffer, const Indices *wanted,
                     Array *result) {
    Arena *scratch = arena_child(diag->arena);
    Image image = image_of(scratch, buffer);
    bool picks = wanted && is_dense(buffer), done = true;
    for (int piece = 0; done && piece < buffer->pieces; piece++)
        done = driver->download(driver, diag, image.bytes, image_address(buffer, piece), image.size) &&
               read_piece(diag, buffer, &image, piece, !picks, result);
    for (int i = 0; done && picks && i < wanted->count; i++)
        result->at[wanted->at[i]] = decode_element(result->type, image.bytes + GUARD_BYTES, wanted->at[i]);
    arena_free(scratch);
    return done;
}
