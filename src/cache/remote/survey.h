/* Which of a cache's files a store holds. Only a path that the layout could have made is kept, so
 * whatever a remote lists, what comes out is safe as a local path and in a URL. */
#pragma once

#include "base/map.h"
#include "cache/remote/store.h"
#include "cache/store/layout.h"

/* A NULL field takes any. */
struct survey_scope {
    const struct strings *problems; /* each a name_of_problem() */
    const char *tag;                /* a name_of_tag() */
};

struct store_survey {
    struct stored_list files; /* segments and problem.json */
    struct map seen;
    bool has_own_format;
    struct name newer_format; /* empty if there is none */
    size_t misnamed;
    char *first_misnamed;
};

#define AUTO_SURVEY __attribute__((cleanup(survey_release)))

MUST_USE bool survey_store(struct store *store, const struct survey_scope *scope,
                           struct store_survey *into, struct error *err);
const struct stored *survey_find(const struct store_survey *survey, const char *path); /* or NULL */
void survey_release(struct store_survey *survey);
