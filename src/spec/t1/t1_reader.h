/* What the parts of the T1 reader share. Every scalar of the file is a string. */
#pragma once

#include "base/text.h"
#include "spec/t1/t1.h"

struct t1_reader {
    const json_t *root, *kernel; /* the file, and its KernelSpecification */
    struct t1 *t1;
    struct origins *origins;
    struct strings *notices;
    struct strings sizing; /* parameters whose largest value sizes a buffer */
    size_t
        expanded_bytes; /* that `ProblemSize` and lists of values have stood for in expressions */
    struct error *err;
};

#define t1_fail(reader, node, hint, ...)                                                           \
    (error_format((reader)->err, ERROR_SPEC, __VA_ARGS__),                                         \
     error_format_hint((reader)->err, "%s", hint),                                                 \
     origins_blame((reader)->origins, (reader)->root, node, (reader)->err))

void t1_notice(const struct t1_reader *reader, const json_t *node, const char *format, ...)
    PRINTF_LIKE(3);
/* `known` is a list of words. `object` is called `name` in messages. */
MUST_USE bool t1_check_fields(const struct t1_reader *reader, const json_t *object,
                              const char *name, const char *known);
/* NULL for a field that is absent, null or empty. */
const char *t1_text(const json_t *object, const char *field);
MUST_USE bool t1_need(const struct t1_reader *reader, const json_t *object, const char *field,
                      const char **out);
MUST_USE bool t1_list(const struct t1_reader *reader, const json_t *object, const char *field,
                      const json_t **out);

/* Sets keys[section][name], or keys[name] without a section, to `value`, which this takes. */
void t1_set(const struct t1_reader *reader, const char *section, const char *name, json_t *value,
            const json_t *from);
/* Writes `ProblemSize[0]`, `max(PARAMETER)` and the like out as numbers. The caller frees it. */
char *t1_expression(struct t1_reader *reader, const char *text);
bool t1_is_kernel_tuners(const struct t1_reader *reader);

MUST_USE bool t1_read_space(struct t1_reader *reader);
MUST_USE bool t1_read_arguments(struct t1_reader *reader);
