/* NVRTC has no C library. These stand in for the standard headers that kernels commonly include,
 * with what those offer to device code. A file that needs more is built by nvcc. */
#pragma once

#include "base/error.h"

/* What nvcc lets device code use without an #include. */
#define STD_HEADERS_IMPLIED "tunectl_implied.h"

MUST_USE bool std_headers_write(const char *dir, struct error *err);
const char *std_headers_text(void); /* all of them, for keys */
