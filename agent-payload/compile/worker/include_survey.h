/* What a unit's text includes and defines, read without a preprocessor. It tells whether system
 * headers can be moved ahead of the parameters without changing what they mean. */
#pragma once

#include "base/map.h"
#include "compile/unit_request.h"

struct include_survey {
    struct strings includes; /* of headers that do not travel, with their <> or "" */
    struct strings macros;   /* that the prelude, the source and its local headers define */
    size_t early_macros;     /* how many of them come before the last of `includes` */
    bool counts;             /* __COUNTER__ appears */
    struct map tested;       /* the names in the #if lines of the system headers reached */
    size_t header_bytes;     /* the size of those headers */
};

#define AUTO_INCLUDE_SURVEY __attribute__((cleanup(include_survey_release)))

/* Reads the problem's files from the working folder. `system_dirs` are the compiler's own. */
void include_survey_take(struct include_survey *survey, const struct unit_request *request,
                         const struct strings *system_dirs);
void include_survey_release(struct include_survey *survey);

/* Whether a macro of this name may change what system headers declare. */
bool include_survey_reaches_system(const struct include_survey *survey, const char *name);
/* False if the text itself sets such a macro before including them. */
bool include_survey_allows_hoisting(const struct include_survey *survey);
