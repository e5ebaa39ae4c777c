/* What the relay does to the job in a folder: it starts the supervisor, and sends it messages. */
#pragma once

#include "base/json.h"

/* Unless the job has a supervisor, starts `payload supervise DIR`: as a batch job, or else here,
 * and then waits until it has claimed the folder. On failure the folder is removed. Unless `tie_fd`
 * is -1, the job is cancelled when the other end of that pipe closes. */
MUST_USE bool job_control_launch(const char *dir, const char *payload, bool uses_slurm, int tie_fd,
                                 struct error *err);
MUST_USE bool job_control_post(const char *dir, const json_t *message, struct error *err);
