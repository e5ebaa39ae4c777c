/* Reads what compilers print: NVRTC and nvcc, ptxas, gcc, clang and the linker. */
#pragma once

#include "base/strings.h"

/* Adds each error of a log: its own line, then the lines that show the source or explain it. */
void diagnostics_errors(const char *log, struct strings *errors);

/* The first errors in the compiler's words, without the host's folders. The caller frees it. */
char *diagnostics_message(const char *log);

/* The place and first sentence of such a message. The caller frees it. */
char *diagnostics_summary(const char *message);

/* Whether the first error lies in a file of the host, whose paths are the only absolute ones. */
bool diagnostics_start_in_host_file(const char *log);
/* The line that tells of a full disk, exhausted memory or a killed tool, or NULL. */
char *diagnostics_host_fault(const char *log);

/* Whether `other` has an error at the file and line of the first error of `message`. */
bool diagnostics_share_first_place(const char *message, const char *other);
bool diagnostics_have_place(const char *message); /* whether its first error names file and line */
