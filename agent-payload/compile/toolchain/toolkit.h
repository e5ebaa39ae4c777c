/* Finds this host's compilers, in milliseconds and without loading any. A compiler is
 *
 *   {"name": "nvrtc", "nvcc" or "cc", "version", "build", "path": the program or the library,
 *    "builtins": NVRTC's second library, "include": [the toolkit's header folders]}
 *
 * Where `cuda_home` is given, no other place is searched for CUDA. */
#pragma once

#include "base/json.h"

json_t *toolkit_list(const char *cuda_home); /* all of them, in the order searched */

/* The first CUDA compiler of that name that the driver can load from and that knows `arch` (which
 * may be NULL); failing that, the nearest. NULL if there is none at all. */
json_t *toolkit_choose(const char *name, const char *cuda_home, const char *arch);
json_t *toolkit_cc(void); /* or NULL */
/* Sets ERROR_HOST, saying where `wanted` ("auto" or a name) was sought, and gives false. */
bool toolkit_report_missing(const char *wanted, const char *cuda_home, struct error *err);

/* Whether CUDA `version` ("12.8") builds for `arch` ("sm_100"), and whether a driver of the series
 * `driver` (580; 0 is unknown) loads what it builds. */
bool toolkit_knows_arch(const char *version, const char *arch);
bool toolkit_suits_driver(const char *version, int driver);
int toolkit_driver_series(void); /* of this host */

int cuda_arch_number(const char *arch); /* 90 for "sm_90" and "sm_90a"; 0 for anything else */
