/* Buffers from files: NumPy's .npy, versions 1 to 3, or raw bytes. */
#include "executor/native/fill.h"

#include "base/fs.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_HEADER_BYTES = 1 << 20 };

struct npy_header {
    char descr[16]; /* such as "<f4" */
    bool fortran_order;
    size_t count, long_axes; /* elements, and axes longer than 1 */
};

/* NumPy has no narrow reals but f16, so those come as bits: unsigned or opaque. */
static const struct {
    const char *kinds, *name;
} numpy_types[] = {
    [TYPE_I8] = {"i", "int8"},     [TYPE_I16] = {"i", "int16"},     [TYPE_I32] = {"i", "int32"},
    [TYPE_I64] = {"i", "int64"},   [TYPE_U8] = {"u", "uint8"},      [TYPE_U16] = {"u", "uint16"},
    [TYPE_U32] = {"u", "uint32"},  [TYPE_U64] = {"u", "uint64"},    [TYPE_BOOL] = {"b", "bool"},
    [TYPE_F16] = {"f", "float16"}, [TYPE_BF16] = {"uiV", "uint16"}, [TYPE_F32] = {"f", "float32"},
    [TYPE_F64] = {"f", "float64"}, [TYPE_E4M3] = {"uiVf", "uint8"}, [TYPE_E5M2] = {"uiVf", "uint8"},
};

/* Where the value of a key of the header's Python dictionary starts; "" if it has none. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key), *colon = at ? strchr(at, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool parse_header(const char *text, struct npy_header *out) {
    const char *descr = value_of(text, "descr"), *shape = value_of(text, "shape");
    *out = (struct npy_header){.count = 1};
    out->fortran_order = text_starts(value_of(text, "fortran_order"), "True");
    if (!*descr || *shape++ != '(')
        return false;
    snprintf(out->descr, sizeof out->descr, "%.*s", (int)strcspn(descr + 1, "'\""), descr + 1);
    if (*descr == '[')
        snprintf(out->descr, sizeof out->descr, "structured");
    for (char *end = NULL; *(shape += strspn(shape, " ,L")) != ')'; shape = end) {
        unsigned long long extent = strtoull(shape, &end, 10);
        if (end == shape || __builtin_mul_overflow(out->count, extent, &out->count))
            return false;
        out->long_axes += extent > 1;
    }
    return true;
}

/* Reads on from just after the magic string. */
static bool read_header(FILE *file, struct npy_header *out, struct error *err) {
    unsigned char version[2] = {0};
    uint32_t length = 0;
    bool has_version = fread(version, sizeof version, 1, file) == 1;
    if (has_version && (version[0] < 1 || version[0] > 3))
        return error_set(err, ERROR_SPEC, "it is of .npy version %d, and only 1 to 3 are known",
                         version[0]);
    if (has_version && fread(&length, version[0] == 1 ? 2 : 4, 1, file) == 1) {
        if (length > MAX_HEADER_BYTES)
            return error_set(err, ERROR_SPEC, "its .npy header is larger than the limit of %s",
                             text_of_bytes(MAX_HEADER_BYTES).text);
        AUTO_FREE char *text = xcalloc(length + 1, 1);
        if (fread(text, length, 1, file) == 1 && parse_header(text, out))
            return true;
    }
    error_set(err, ERROR_SPEC, "its .npy header is damaged");
    return error_hint(err, "save it again with numpy.save()");
}

/* How many scalars of the type each element holds: 2 for a complex one, and 0 if it is another. */
static size_t scalars_per_element(const char *descr, enum scalar_type type) {
    int64_t bytes = 0;
    if (!*descr || !strchr("<|=", *descr) || !descr[1] || !text_to_int(descr + 2, &bytes))
        return 0;
    if (descr[1] == 'c' && (type == TYPE_F32 || type == TYPE_F64))
        return (size_t)bytes == 2 * scalar_bytes(type) ? 2 : 0;
    return strchr(numpy_types[type].kinds, descr[1]) && (size_t)bytes == scalar_bytes(type);
}

static bool check_header(const struct npy_header *header, const struct plan_buffer *buffer,
                         struct error *err) {
    enum scalar_type type = buffer->type.scalar;
    size_t each = scalars_per_element(header->descr, type);
    size_t wanted = buffer->count * buffer->type.lanes;
    if (!each) {
        bool as_bits = strchr(numpy_types[type].kinds, 'V');
        error_set(err, ERROR_SPEC, "it holds %selements of NumPy's type '%s', but '%s' is %s",
                  *header->descr == '>' ? "big-endian " : "", header->descr, buffer->name,
                  scalar_name(type));
        return error_hint(err, "save %s with .%s(numpy.%s), or change the buffer's type",
                          as_bits ? "its bits" : "it", as_bits ? "view" : "astype",
                          numpy_types[type].name);
    }
    if (header->fortran_order && header->long_axes > 1) {
        error_set(err, ERROR_SPEC, "it is in Fortran order");
        return error_hint(err, "save numpy.ascontiguousarray(a) for rows, or a.T for columns");
    }
    if (wanted % each == 0 && header->count == wanted / each)
        return true;
    error_set(err, ERROR_SPEC, "it holds %zu elements, but '%s' has %zu", header->count,
              buffer->name, wanted / each);
    return error_hint(err, "make the buffer's count match, or give each shape its own file, as in "
                           "file(\"a_${N}.npy\")");
}

static bool refuse_errno(struct error *err) {
    return error_set(err, ERROR_SPEC, "%s", strerror(errno));
}

static bool read_content(FILE *file, const char *path, const struct plan_buffer *buffer, void *into,
                         struct error *err) {
    static const char magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};
    char start[sizeof magic];
    struct stat status;
    struct npy_header header;
    if (fstat(fileno(file), &status) != 0)
        return refuse_errno(err);
    bool is_npy = fread(start, sizeof start, 1, file) == 1 && !memcmp(start, magic, sizeof magic);
    if (!is_npy && text_ends(path, ".npy")) {
        error_set(err, ERROR_SPEC, "it is not in NumPy's format");
        return error_hint(err, "save it with numpy.save(), or rename it if it holds raw elements");
    }
    if (is_npy && !(read_header(file, &header, err) && check_header(&header, buffer, err)))
        return false;
    if (!is_npy && fseek(file, 0, SEEK_SET) != 0)
        return refuse_errno(err);
    size_t left = status.st_size - ftell(file);
    if (left != buffer->size_bytes) {
        error_set(err, ERROR_SPEC, "it holds %zu bytes of data, but '%s' takes %zu", left,
                  buffer->name, buffer->size_bytes);
        return error_hint(err, is_npy
                                   ? "it is cut short or damaged; save it again"
                                   : "a raw file holds just the buffer's elements, little-endian");
    }
    return fread(into, 1, left, file) == left || refuse_errno(err);
}

bool fill_from_file(const struct plan_buffer *buffer, const char *path, void *into,
                    struct error *err) {
    FILE *file = fopen(path, "rbe");
    bool read = file ? read_content(file, path, buffer, into, err) : refuse_errno(err);
    if (file)
        fclose(file);
    return read || error_wrap(err, "cannot use '%s'", path_name(path));
}
