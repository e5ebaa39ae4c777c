/* Carries out one order: searches, compiles and measures, through children that may crash. */
#pragma once

#include "jobdir/journal.h"

struct job_site {
    const char *job_dir;   /* private; task N's files are laid out under JOB_DIR/tasks/N/ */
    const char *blob_dir;  /* content by its SHA-256, uncompressed */
    const char *build_dir; /* the compile cache */
};

/* Returns once it has appended the `end` event and no child is left. */
void supervisor_run(const struct order *order, const struct job_site *site,
                    struct journal *journal);
