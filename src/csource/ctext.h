/* C, C++ and CUDA source read as text, without a preprocessor: tokens, directives, signatures. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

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
bool ctoken_is_any(struct ctoken token, const char *words); /* "if ifdef ifndef" */

struct ctokens {
    struct ctoken *items;
    size_t count;
};

#define AUTO_CTOKENS __attribute__((cleanup(ctokens_release)))

void ctokens_release(struct ctokens *tokens);
/* The tokens as written, with one space for each gap or comment. The caller frees it. */
char *ctokens_text(const struct ctoken *tokens, size_t count);
/* Replaces `words` with the rest of the directive whose '#' was just read. */
void clexer_read_directive(struct clexer *lexer, struct ctokens *words);
/* The same for the next directive, passing over code. False at the end of the text. */
bool clexer_next_directive(struct clexer *lexer, struct ctokens *words);

/* Some of the tokens of a list. */
struct cspan {
    const struct ctoken *at;
    size_t count;
};

static inline struct cspan cspan_slice(struct cspan span, size_t from, size_t to) {
    return (struct cspan){span.at + from, to - from};
}

const char *cname_unqualified(const char *name); /* "scale", within "ops::scale" */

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
    char *preset;      /* what follows its "=", which `declaration` leaves out; or NULL */
};

/* A function that the text defines. */
struct cfunction {
    char *name;        /* with its namespaces: "ops::scale" */
    int line;          /* of its name */
    size_t start, end; /* offsets of its first token, and just past its body */
    bool is_kernel, is_static;
    bool is_conditional; /* an #if cuts through its signature, so the lists may be wrong */
    struct cparam *params, *template_params;
    size_t param_count, template_count;
};

/* Those at namespace scope, whatever #if they stand under (but #if 0), so a name may repeat. */
struct cfunction *ctext_functions(const char *text, size_t *count);
void cfunctions_free(struct cfunction *functions, size_t count);
/* The default of the template parameter that follows `arguments`, with those written in place of
 * the earlier parameters that it names. NULL if it has none; the caller frees it. */
char *cfunction_next_preset(const struct cfunction *function, const struct strings *arguments);
