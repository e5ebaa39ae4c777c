/* The executor that loads a config's binary and launches it on the bench's platform, with buffers,
 * fills and a reference as the problem's plan says. */
#pragma once

#include "measure/executor.h"

extern const struct executor native_executor;

/* The process that compute-sanitizer watches, given what a runner wrote for it. Gives its status.
 */
int racecheck_launch(const json_t *document);

/* Fills use every core that the process may, but from now on at most this many. */
void fill_limit_threads(size_t most);
