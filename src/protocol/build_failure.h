/* Whose fault a failed build is, judged by the compiler's words. */
#pragma once

#include "base/base.h"

enum build_failure {
    BUILD_FAILURE_OF_CODE,
    BUILD_FAILURE_NO_HEADER,
    BUILD_FAILURE_NO_LIBRARY,
    BUILD_FAILURE_OF_HOST, /* such as a full disk, no memory or a killed compiler */
};

enum build_failure build_failure_of_line(const char *line);
enum build_failure build_failure_of(const char *message);     /* the first that is not the code's */
const char *build_failure_remedy(enum build_failure failure); /* NULL for the code's */

/* Whether a compile_error that no host `confirmed` (docs/protocol.md) may be the host's fault. */
bool build_failure_is_doubtful(const char *message);
