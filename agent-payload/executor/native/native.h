/* The executor that loads a config's binary and launches it on the bench's platform, with buffers,
 * fills and a reference as the problem's plan says. */
#pragma once

#include "measure/executor.h"

extern const struct executor native_executor;

/* The process that compute-sanitizer watches. Its runner is on stdin. Gives its exit status. */
int racecheck_launch(void);

/* Fills use every core that the process may, but from now on at most this many. */
void fill_limit_threads(size_t most);
