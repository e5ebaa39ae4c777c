/* What is known of CUDA toolkits: where they lie, and what their versions can do. */
#pragma once

#include "base/strings.h"

int toolkit_version_number(const char *version); /* "12.8" is 1208 */
/* Whether CUDA `version` builds for `arch` ("sm_100", or NULL), and whether a driver of the series
 * `driver` (580; 0 is unknown) loads what it builds. */
bool toolkit_knows_arch(const char *version, const char *arch);
bool toolkit_suits_driver(const char *version, int driver);
int toolkit_driver_series(void); /* of this host */

void toolkit_header_dirs(const char *home, struct strings *dirs); /* adds them */

/* The folders that may hold a toolkit, likeliest first. They are listed only as they are asked for,
 * because looking through a home on NFS is slow. */
struct toolkit_homes {
    const char *only; /* look nowhere but here; may be NULL */
    struct strings found;
    size_t given, stage;
};

#define AUTO_HOMES __attribute__((cleanup(toolkit_homes_release)))

const char *toolkit_homes_next(struct toolkit_homes *homes); /* NULL after the last */
void toolkit_homes_release(struct toolkit_homes *homes);

#define TOOLKIT_HOMES_SEARCHED                                                                     \
    "CUDA_HOME, PATH, /usr/local/cuda*, /opt, /usr, conda and Python environments"

/* Adds the paths under `dir` that match a glob with braces. Of the matches of one alternative, the
 * highest version comes first. */
void paths_matching(struct strings *into, const char *dir, const char *pattern);
