/* Holds up a threaded call at a random moment, as a busy machine would, so that its threads meet
 * where they otherwise seldom do. */
#pragma once

#include <stdbool.h>

void jitter_start(void);
/* Gives whether other threads have worked since the start. Only then is the next call held up. */
bool jitter_stop(double call_ms);
