#include "runtime/npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, HEADER_ALIGNMENT = 64 };

static bool refuse(Diag *diag, const Npy *npy, const char *why) {
    return diag_fail(diag, STATUS_BAD_INPUT, "%s: %s", npy->path, why);
}

static uint64_t read_bits(const unsigned char *bytes, int count, bool big_endian) {
    uint64_t bits = 0;
    for (int i = 0; i < count; i++)
        bits = bits << 8 | bytes[big_endian ? i : count - 1 - i];
    return bits;
}

static bool read_type(Diag *diag, const YamlNode *node, Npy *npy) {
    static const char *const KNOWN[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f1", "f2",
                                        "f4", "f8", "V1", "V2",
                                        // NumPy's longdouble is that of the machine that saved it.
                                        sizeof(long double) == NPY_WIDEST_ELEMENT ? "f16" : "f8"};
    const char *text = node->kind == YAML_TEXT ? node->text : "a structure";
    for (int i = 0; i < COUNT_OF(KNOWN); i++)
        if (*text && strchr("<>|=", *text) && !strcmp(text + 1, KNOWN[i])) {
            npy->big_endian = text[0] == '>';
            npy->kind = text[1];
            npy->bytes = (int)strtol(text + 2, NULL, 10);
            return true;
        }
    return refuse(
        diag, npy,
        arena_printf(diag->arena,
                     "its elements (%.40s) are not plain real numbers; save array.astype('float32')", text));
}

// The header is a Python dict, which is YAML once its tuple has square brackets.
static bool read_header(Diag *diag, char *text, size_t length, Npy *npy) {
    for (size_t i = 0; i < length; i++)
        if (text[i] == '(' || text[i] == ')')
            text[i] = text[i] == '(' ? '[' : ']';
    Diag ignored = {.arena = diag->arena};
    Source source = {npy->path, text, length};
    const YamlNode *header = yaml_read(diag->arena, &ignored, &source);
    const YamlNode *type = yaml_get(header, "descr"), *shape = yaml_get(header, "shape");
    const YamlNode *order = yaml_get(header, "fortran_order");
    if (!type || !shape || !order || shape->kind != YAML_LIST ||
        !yaml_bool(&ignored, order, "", &npy->fortran_order))
        return refuse(diag, npy, "its header is damaged");
    if (shape->count > MAX_RANK)
        return refuse(diag, npy, "it has more dimensions than any tensor");
    npy->rank = shape->count;
    for (int dim = 0; dim < npy->rank; dim++)
        if (!yaml_int(&ignored, shape->items[dim], "", 0, INT32_MAX, &npy->shape[dim]))
            return refuse(diag, npy, "the shape in its header is damaged");
    return read_type(diag, type, npy);
}

bool npy_open(Diag *diag, const Source *file, Npy *npy) {
    const unsigned char *bytes = (const unsigned char *)file->text;
    *npy = (Npy){.path = file->path};
    if (file->size >= 2 && !memcmp(bytes, "PK", 2))
        return refuse(diag, npy, "this is an archive, such as .npz; save one array with numpy.save");
    if (file->size < MAGIC_BYTES + VERSION_BYTES + 4 || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        return refuse(diag, npy, "this is not a .npy file; write one with numpy.save");
    int version = bytes[MAGIC_BYTES], length_bytes = version == 1 ? 2 : 4;
    if (version < 1 || version > 3)
        return refuse(diag, npy, "only versions 1 to 3 of the .npy format are read");
    size_t start = MAGIC_BYTES + VERSION_BYTES + length_bytes;
    size_t length = read_bits(bytes + start - length_bytes, length_bytes, false);
    if (length > NPY_HEADER_LIMIT - start)
        return refuse(diag, npy, "its header is longer than that of any array of numbers");
    if (length > file->size - start)
        return refuse(diag, npy, "it ends inside its header");
    npy->data = bytes + start + length;
    npy->size = file->size - start - length;
    return read_header(diag, arena_string(diag->arena, file->text + start, length), length, npy);
}

bool npy_check_size(Diag *diag, const Npy *npy) {
    double wanted = npy->bytes, present = (double)npy->size;
    for (int dim = 0; dim < npy->rank; dim++)
        wanted *= npy->shape[dim];
    return wanted == present ||
           refuse(diag, npy,
                  arena_printf(diag->arena, "its header promises %.0f bytes of data, but it has %s", wanted,
                               present > wanted ? "more" : arena_printf(diag->arena, "%.0f", present)));
}

static double read_long_double(const Npy *npy, const unsigned char *bytes) {
    union {
        long double number;
        unsigned char bytes[NPY_WIDEST_ELEMENT];
    } element;
    bool native = npy->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    for (int i = 0; i < NPY_WIDEST_ELEMENT; i++)
        element.bytes[i] = bytes[native ? i : NPY_WIDEST_ELEMENT - 1 - i];
    return (double)element.number;
}

// ml_dtypes saves e5m2 as 'f1'. Its bf16 and e4m3 are bare bytes, which the tensor's `type` gives a meaning.
static double read_number(const Npy *npy, Type type, int64_t index) {
    const unsigned char *bytes = npy->data + index * npy->bytes;
    if (npy->bytes == NPY_WIDEST_ELEMENT)
        return read_long_double(npy, bytes);
    uint64_t bits = read_bits(bytes, npy->bytes, npy->big_endian);
    int unused = 64 - 8 * npy->bytes;
    switch (npy->kind) {
    case 'b':
        return bits != 0;
    case 'i':
        return (double)((int64_t)(bits << unused) >> unused);
    case 'u':
        return (double)bits;
    case 'V':
        return float_decode(type, (uint32_t)bits);
    default:
        break;
    }
    static const Type TYPES[] = {[1] = TYPE_E5M2, [2] = TYPE_F16, [4] = TYPE_F32};
    if (npy->bytes < 8)
        return float_decode(TYPES[npy->bytes], (uint32_t)bits);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

// Where the element of a row-major index stands in a column-major file.
static int64_t fortran_index(const Npy *npy, int64_t index) {
    int64_t position = 0;
    for (int dim = npy->rank - 1; dim >= 0; dim--) {
        position = position * npy->shape[dim] + index % npy->shape[dim];
        index /= npy->shape[dim];
    }
    return position;
}

bool npy_fill(Diag *diag, const Npy *npy, Array *array) {
    Type bare = npy->bytes == 2 ? TYPE_BF16 : TYPE_E4M3;
    if (npy->kind == 'V' && array->type != bare)
        return refuse(diag, npy,
                      arena_printf(diag->arena,
                                   "its elements are bare bytes, which are read only into a tensor of %s; "
                                   "save array.astype('float32')",
                                   type_name(bare)));
    for (int64_t i = 0; i < array->count; i++) {
        double number = read_number(npy, array->type, npy->fortran_order ? fortran_index(npy, i) : i);
        if (!type_holds(array->type, number))
            return refuse(diag, npy,
                          arena_printf(diag->arena, "%s would be %.17g, which is not a value of type %s",
                                       array_element_name(diag->arena, array, i), number,
                                       type_name(array->type)));
        array_set(array, i, number);
        array->rounded |= islessgreater(array_get(array, i), number);
    }
    return true;
}

Text npy_of(Arena *arena, const Array *array) {
    Text header = {.arena = arena}, file = {.arena = arena};
    text_printf(&header, "{'descr': '%c%c4', 'fortran_order': False, 'shape': (",
                __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<', type_is_float(array->type) ? 'f' : 'i');
    for (int dim = 0; dim < array->rank; dim++)
        text_printf(&header, "%d, ", array->shape[dim]);
    text_add(&header, ")}");
    while ((MAGIC_BYTES + VERSION_BYTES + 2 + header.length + 1) % HEADER_ALIGNMENT)
        text_add(&header, " ");
    text_add(&header, "\n");
    text_add(&file, MAGIC);
    text_bytes(&file, (unsigned char[]){1, 0, header.length & 0xFF, header.length >> 8}, VERSION_BYTES + 2);
    text_add(&file, text_string(&header));
    text_bytes(&file, array->period ? array_copy(arena, array).at : array->at,
               (size_t)array->count * sizeof(Element));
    return file;
}
