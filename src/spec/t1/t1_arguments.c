/* A T1 problem's Arguments and ReferenceArguments: `args`, `constants` and `verify`. */
#include "spec/t1/t1_reader.h"

#include "model/expr/dtype.h"

#include <string.h>

/* T1's "float16" is sixteen floats. */
static bool parse_type(const char *name, struct dtype *out) {
    static const char *const reals[] = {"half", "float", "double"};
    for (size_t i = 0; i < ARRAY_LEN(reals); i++) {
        int64_t lanes = 1;
        size_t length = strlen(reals[i]);
        if (!text_starts(name, reals[i]) || (name[length] && !text_to_int(name + length, &lanes)))
            continue;
        bool known =
            lanes >= 1 && lanes <= 16 && !(lanes & (lanes - 1)) && dtype_parse(reals[i], out);
        out->lanes = lanes;
        return known;
    }
    const char *bits = name + strcspn(name, "0123456789");
    bool sized = *bits && (text_starts(name, "int") || text_starts(name, "uint"));
    AUTO_FREE char *own = sized ? xprintf("%c%s", *name, bits) : xstrdup(name);
    return dtype_parse(own, out);
}

static bool read_type(const struct t1_reader *reader, const json_t *argument, struct dtype *out) {
    const char *name, *bytes = t1_text(argument, "TypeSize");
    if (!t1_need(reader, argument, "Type", &name))
        return false;
    if (!parse_type(name, out))
        return t1_fail(
            reader, json_object_get(argument, "Type"),
            "use bool, int8 to uint64, half, float or double; a spec can describe a struct",
            "the Type '%s' is not supported", name);
    int64_t size;
    if (bytes &&
        (!text_to_int(bytes, &size) || size != (int64_t)(scalar_bytes(out->scalar) * out->lanes)))
        return t1_fail(reader, json_object_get(argument, "TypeSize"), "correct it, or leave it out",
                       "a TypeSize of %s does not fit the Type '%s'", bytes, name);
    return true;
}

static char *random_fill(const struct t1_reader *reader, const json_t *argument,
                         struct dtype type) {
    const char *limit = t1_text(argument, "FillValue");
    if (t1_text(argument, "RandomSeed"))
        t1_notice(reader, json_object_get(argument, "RandomSeed"),
                  "RandomSeed is not used: random data is the same on every run and host");
    if (!scalar_is_real(type.scalar))
        return xprintf("randint(0, int(%s) + 1)", limit ? limit : "1");
    return t1_is_kernel_tuners(reader) ? xstrdup("normal(0, 1)")
                                       : xprintf("uniform(0, %s)", limit ? limit : "1");
}

/* Leaves `*out` NULL where the argument gives no content. */
static bool read_fill(struct t1_reader *reader, const json_t *argument, struct dtype type,
                      char **out) {
    const char *kind = t1_text(argument, "FillType"), *text;
    if (!kind && !t1_text(argument, "FillValue"))
        return true;
    if (text_equal(kind, "Random")) {
        *out = random_fill(reader, argument, type);
        return true;
    }
    bool constant = !kind || text_equal(kind, "Constant"), raw = text_equal(kind, "BinaryRaw");
    if (!constant && !raw && !text_equal(kind, "Generator"))
        return t1_fail(reader, json_object_get(argument, "FillType"),
                       "use Constant, Random, Generator, or BinaryRaw with a raw or .npy file",
                       "the FillType '%s' is not supported", kind);
    if (!t1_need(reader, argument, constant ? "FillValue" : "DataSource", &text))
        return false;
    *out = raw ? xprintf("file(\"%s\")", text) : t1_expression(reader, text);
    return true;
}

/* What a kernel writes is `inout` if it has a first content, since kernels add to their zeros. */
static bool read_role(const struct t1_reader *reader, const json_t *argument, bool filled,
                      const char **out) {
    const char *access = t1_text(argument, "AccessType"), *output = t1_text(argument, "Output");
    bool is_output = output && !text_equal(output, "0") && !text_equal(output, "false");
    bool only_read = text_equal(access, "ReadOnly"), only_written = text_equal(access, "WriteOnly");
    *out = only_read && !is_output ? "in" : only_written && !filled ? "out" : "inout";
    return !access || only_read || only_written || text_equal(access, "ReadWrite") ||
           t1_fail(reader, json_object_get(argument, "AccessType"),
                   "use ReadOnly, WriteOnly or ReadWrite", "the AccessType '%s' is not supported",
                   access);
}

static bool write_array(struct t1_reader *reader, const json_t *argument, struct dtype type,
                        const char *fill, struct buf *into) {
    const char *size = "1";
    bool is_symbol = text_equal(t1_text(argument, "MemoryType"), "Symbol");
    if ((!is_symbol || t1_text(argument, "Size")) && !t1_need(reader, argument, "Size", &size))
        return false;
    AUTO_FREE char *count = t1_expression(reader, size);
    dtype_format(into, type);
    buf_printf(into, "[%s]", count);
    if (fill)
        buf_printf(into, " = %s", fill);
    return true;
}

static bool write_scalar(const struct t1_reader *reader, const json_t *argument, struct dtype type,
                         const char *fill, struct buf *into) {
    const char *kind = t1_text(argument, "FillType");
    if (!fill || (kind && !text_equal(kind, "Constant") && !text_equal(kind, "Generator")))
        return t1_fail(reader, argument, "give it the FillType Constant and a FillValue",
                       "a Scalar with %s%s is not supported",
                       kind ? "the FillType " : "no FillValue", kind ? kind : "");
    dtype_format(into, type);
    buf_printf(into, " = %s", fill);
    return true;
}

static char *name_of(const json_t *argument, size_t index) {
    const char *name = t1_text(argument, "Name");
    return name && text_is_name(name) ? xstrdup(name) : xprintf("arg%zu", index);
}

static bool read_memory(struct t1_reader *reader, const json_t *argument, struct dtype type,
                        const char *fill, struct buf *into) {
    const char *memory, *role;
    if (!t1_need(reader, argument, "MemoryType", &memory))
        return false;
    if (text_equal(memory, "Scalar"))
        return write_scalar(reader, argument, type, fill, into);
    if (text_equal(memory, "Symbol"))
        return write_array(reader, argument, type, fill, into);
    if (!text_equal(memory, "Vector"))
        return t1_fail(reader, json_object_get(argument, "MemoryType"),
                       "use Scalar, Vector or Symbol; CUDA's local memory is SharedMemory",
                       "the MemoryType '%s' is not supported", memory);
    if (!read_role(reader, argument, fill, &role))
        return false;
    buf_printf(into, "%s ", role);
    return write_array(reader, argument, type, fill, into);
}

static bool read_argument(struct t1_reader *reader, const json_t *argument, size_t index) {
    struct dtype type;
    AUTO_FREE char *fill = NULL, *name = name_of(argument, index);
    AUTO_BUF struct buf text = {0};
    if (!t1_check_fields(reader, argument, "an argument",
                         "Name Type TypeSize Size MemoryType MemType AccessType Output FillType "
                         "FillValue DataSource RandomSeed") ||
        !read_type(reader, argument, &type) || !read_fill(reader, argument, type, &fill) ||
        !read_memory(reader, argument, type, fill, &text))
        return false;
    const char *section =
        text_equal(t1_text(argument, "MemoryType"), "Symbol") ? "constants" : "args";
    if (json_object_get(json_object_get(reader->t1->keys, section), name))
        return t1_fail(reader, argument, "rename one of them", "two arguments are named '%s'",
                       name);
    t1_set(reader, section, name, json_text(buf_text(&text)), argument);
    const char *copy = t1_text(argument, "MemType");
    if (text_equal(copy, "Constant") && text_equal(section, "args"))
        t1_set(reader, "constants", name, json_text(name), argument);
    else if (copy && !text_equal(copy, "Constant") && !text_equal(copy, "Global"))
        return t1_fail(reader, json_object_get(argument, "MemType"),
                       "use Constant, or leave it out", "the MemType '%s' is not supported", copy);
    return true;
}

static bool read_tolerance(const struct t1_reader *reader, const json_t *reference) {
    const char *method = t1_text(reference, "ValidationMethod");
    const char *threshold = t1_text(reference, "ValidationThreshold");
    bool relative = text_equal(method, "SideBySideRelativeComparison");
    bool summed = text_equal(method, "AbsoluteDifference");
    if (method && !relative && !summed && !text_equal(method, "SideBySideComparison"))
        return t1_fail(reader, json_object_get(reference, "ValidationMethod"),
                       "use SideBySideComparison or SideBySideRelativeComparison",
                       "the ValidationMethod '%s' is not supported", method);
    if (summed)
        t1_notice(reader, reference,
                  "AbsoluteDifference bounds each element's error here, not their sum");
    if (!threshold)
        return true;
    const char *bound = relative ? "rtol" : "atol";
    const char *earlier = t1_text(json_object_get(reader->t1->keys, "verify"), bound);
    if (earlier && !text_equal(earlier, threshold))
        return t1_fail(reader, reference, "give them all the same method and threshold",
                       "a ValidationThreshold that differs between references is not supported");
    t1_set(reader, "verify", bound, json_text(threshold), reference);
    t1_set(reader, "verify", relative ? "atol" : "rtol", json_text("0"), reference);
    return true;
}

static bool read_reference(struct t1_reader *reader, const json_t *reference,
                           const json_t *arguments, json_t *values) {
    const char *target, *kind;
    if (!t1_check_fields(reader, reference, "a reference argument",
                         "Name TargetName FillType FillValue DataSource RandomSeed "
                         "ValidationMethod ValidationThreshold") ||
        !t1_need(reader, reference, "TargetName", &target) ||
        !t1_need(reader, reference, "FillType", &kind))
        return false;
    if (text_equal(kind, "Random"))
        return t1_fail(reader, reference, "use Constant, Generator or BinaryRaw",
                       "a reference with the FillType 'Random' is not supported");
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        if (!text_equal(t1_text(json_array_get(arguments, i), "Name"), target))
            continue;
        AUTO_FREE char *fill = NULL, *name = name_of(json_array_get(arguments, i), i);
        if (!read_fill(reader, reference, (struct dtype){0}, &fill))
            return false;
        json_object_set_new(values, name,
                            origins_inherit(reader->origins, json_text(fill), reference));
        return read_tolerance(reader, reference);
    }
    return t1_fail(reader, json_object_get(reference, "TargetName"),
                   "give the Name of one of the Arguments", "no argument is named '%s'", target);
}

bool t1_read_arguments(struct t1_reader *reader) {
    const json_t *arguments, *references;
    if (!t1_list(reader, reader->kernel, "Arguments", &arguments) ||
        !t1_list(reader, reader->kernel, "ReferenceArguments", &references))
        return false;
    strings_release(&reader->sizing);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        if (!read_argument(reader, json_array_get(arguments, i), i))
            return false;
    AUTO_JSON json_t *values = json_object();
    for (size_t i = 0; i < json_array_size(references); i++)
        if (!read_reference(reader, json_array_get(references, i), arguments, values))
            return false;
    if (json_object_size(values))
        t1_set(reader, "verify", "values", TAKE(values), references);
    else if (reader->sizing.count) /* a parameter that sizes the data changes the answer */
        t1_set(reader, "verify", "per", strings_to_json(&reader->sizing), arguments);
    return true;
}
