/* Running a role of the payload as a Slurm batch job, from a login node. The job's folder holds
 * its id, so any relay can ask after it. See docs/clusters.md. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

#include <time.h>

struct slurm_batch {
    const char *dir;                /* the role's argument, and where its log goes */
    const char *payload, *role;     /* as in `PAYLOAD ROLE DIR` */
    const json_t *limits, *options; /* an order's; `options` may be NULL */
    int64_t minutes;                /* in place of the inventory's time limit, unless 0 */
};

struct slurm_place {
    bool gone; /* Slurm will not start it, or has ended it */
    double age_s;
    char words[160]; /* "Slurm job 7 (Resources)" */
};

bool slurm_is_used(const json_t *limits);

/* The options of sbatch that choose a node, and those that say when and for how long. */
void slurm_add_resources(const json_t *limits, struct strings *argv);
MUST_USE bool slurm_add_schedule(const struct slurm_batch *batch, time_t now, struct strings *argv,
                                 struct error *err);

/* Fine if the folder has its batch job already. */
MUST_USE bool slurm_submit(const struct slurm_batch *batch, struct error *err);
/* Submits a job folder's supervisor, or else removes the folder. Unless `tie_fd` is -1, the job is
 * cancelled when the other end of that pipe closes. */
MUST_USE bool slurm_launch(const char *dir, const char *payload, int tie_fd, struct error *err);

/* False unless the folder has a batch job. The longer that has waited, the more rarely Slurm is
 * really asked. A Slurm that does not answer still holds the job. */
bool slurm_look(const char *dir, struct slurm_place *out);
void slurm_cancel(const char *dir); /* fine without a batch job */
