/* One table of flags drives a command's parsing, settings, help, manual and completion. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#include <stdio.h>

enum flag_kind {
    FLAG_SWITCH,   /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_LIST,     /* struct strings; may be repeated */
    FLAG_INT,      /* int64_t */
    FLAG_COUNT,    /* int64_t, at least 1 */
    FLAG_DURATION, /* double seconds, above 0 */
};

struct flag {
    const char *name;
    char letter;
    enum flag_kind kind;
    size_t offset;
    const char *meta; /* what the value is called in help; completion goes by it too */
    const char *help;
    const char *preset;  /* the value when none is given */
    const char *choices; /* "a|b|c" */
    bool setting;        /* may also come from TUNECTL_NAME, then from the user's config.yml */
    void (*suggest)(struct strings *values); /* for completion, where `choices` does not fit */
    char *(*join)(const char *earlier, const char *later); /* else the last FLAG_TEXT counts */
    const struct flag *group; /* instead of a flag: this table, whose struct lies at `offset` */
};

/* What a command line holds besides the flags' values. */
struct flag_words {
    struct strings operands;
    size_t dashes;        /* how many operands stood before a "--"; all, without one */
    struct strings typed; /* "NAME=VALUE" for each flag */
    bool met_unknown;     /* an unknown flag is why parsing failed */
};

/* Parses argv[0..argc) into `values` and `words`, both zeroed by the caller. Flags end at a "--",
 * and with `end_at_operand` also at the first operand. */
MUST_USE bool flags_parse(const struct flag *flags, bool end_at_operand, int argc, char **argv,
                          void *values, struct flag_words *words, struct error *err);
/* Gives every flag its setting or preset, as when none is typed. */
MUST_USE bool flags_fall_back(const struct flag *flags, void *values, struct error *err);
void flags_release(const struct flag *flags, void *values);

/* The flag of that name, with its offset from the start of `values`; false if there is none. */
bool flags_find(const struct flag *flags, const char *name, struct flag *out);
/* Sets one flag as if it were typed. A FLAG_TEXT borrows `text`. */
MUST_USE bool flag_set(const struct flag *flag, const char *text, void *values, struct error *err);

/* The flags with their groups opened out, ending in {0}. The caller frees it. */
struct flag *flags_flatten(const struct flag *flags);
