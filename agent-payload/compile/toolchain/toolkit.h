/* What is known of CUDA toolkits: their versions, and where they keep their headers. */
#pragma once

#include "base/strings.h"

int toolkit_version_number(const char *version); /* "12.8" is 1208 */
/* Whether CUDA `version` builds for `arch` ("sm_100", or NULL), and whether a driver of the series
 * `driver` (580; 0 is unknown) loads what it builds. */
bool toolkit_knows_arch(const char *version, const char *arch);
bool toolkit_suits_driver(const char *version, int driver);
int toolkit_driver_series(void); /* of this host */

void toolkit_header_dirs(const char *home, struct strings *dirs); /* adds them */
