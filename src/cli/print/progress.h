/* The live display on a terminal: a line for each host, redrawn in place on stderr. */
#pragma once

#include "fleet/job/job.h"

struct progress {
    size_t lines; /* on the screen now */
    double drawn_at_ms;
};

/* Whether stderr is a terminal that can take it, and this process is in its foreground. */
bool progress_is_possible(void);

void progress_draw(struct progress *progress, const struct job *job); /* a few times a second */
void progress_erase(void *progress);

struct screen {
    size_t columns, rows;
    bool colour, unicode;
};

/* Appends the lines, which fit the screen. Gives their number. */
size_t progress_render(struct buf *into, const struct host_progress *hosts, size_t count,
                       const struct screen *screen);
