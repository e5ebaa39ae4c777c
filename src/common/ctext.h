/* C, C++ and CUDA source read as text, without a preprocessor: tokens, directives, signatures. */
#pragma once

#include "common/buf.h"
#include "common/strings.h"

enum ctoken_kind {
    CTOKEN_END,
    CTOKEN_NAME,
    CTOKEN_NUMBER,
    CTOKEN_STRING,  /* or a character; raw strings included */
    CTOKEN_PUNCT,   /* one character */
    CTOKEN_COMMENT, /* of either kind */
};

struct ctoken {
    enum ctoken_kind kind;
    const char *start; /* within the text */
    size_t length;
    int line;
    bool starts_directive; /* the '#' that opens one */
    bool in_directive;
};

struct clexer {
    const char *at;
    int line;
    bool line_start, in_directive;
};

struct clexer clexer_of(const char *text);
struct ctoken clexer_next(struct clexer *lexer);
struct ctoken clexer_next_code(struct clexer *lexer); /* passes over comments */
bool ctoken_is(struct ctoken token, const char *text);

struct cinclude {
    char *name;
    bool angled;
    int line;
};

/* Every #include that names a file, whatever #if it stands under. */
struct cinclude *ctext_includes(const char *text, size_t *count);
void cincludes_free(struct cinclude *includes, size_t count);

struct cparam {
    char *declaration; /* "const float *__restrict__ a" */
    char *name;        /* NULL if it has none */
};

/* A function that the text defines. */
struct cfunction {
    char *name; /* with its namespaces: "ops::scale" */
    int line;
    bool is_kernel, is_static;
    struct cparam *params, *template_params;
    size_t param_count, template_count;
};

struct cfunction *ctext_functions(const char *text, size_t *count);
void cfunctions_free(struct cfunction *functions, size_t count);
