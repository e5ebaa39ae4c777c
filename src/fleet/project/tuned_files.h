/* Which file of this machine each problem was tuned from. The cache does not say, since it is
 * shared and a path is private. Job records do, and what a deleted record said is kept in
 * $XDG_STATE_HOME/tunectl/tuned-files. */
#pragma once

#include "base/json.h"

struct tuned_file {
    char *path; /* a kernel's source or a program; absolute */
    struct digest problem;
};

struct tuned_files {
    struct tuned_file *items;
    size_t count;
};

#define AUTO_TUNED_FILES __attribute__((cleanup(tuned_files_release)))

/* Both add to `into`, and pass over what cannot be read. */
void tuned_files_of_record(const json_t *job_record, struct tuned_files *into);
void tuned_files_of_deleted_jobs(struct tuned_files *into);
void tuned_files_release(struct tuned_files *files);

/* Call it before the job's record is deleted. */
void tuned_files_remember(const json_t *job_record);
