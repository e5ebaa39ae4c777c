/* Running a role of the payload as a Slurm batch job, from a login node. The job's folder holds
 * its id, so any relay can ask after it. See docs/clusters.md. */
#pragma once

#include "protocol/order.h"

struct slurm_batch {
    const char *dir;            /* the role's argument, and where its log goes */
    const char *payload, *role; /* as in `PAYLOAD ROLE DIR` */
    const struct limits *limits;
    struct options options;
    int64_t minutes; /* in place of the inventory's time limit, unless 0 */
};

struct slurm_place {
    bool gone; /* Slurm will not start it, or has ended it */
    double age_s;
    char words[160]; /* "Slurm job 7 (Resources)" */
};

/* The options of sbatch that choose a node. */
void slurm_add_resources(const struct limits *limits, struct strings *argv);

/* Fine if the folder has its batch job already. */
MUST_USE bool slurm_submit(const struct slurm_batch *batch, struct error *err);
/* Has the folder's batch job cancelled when the other end of the pipe `tie_fd` closes. */
MUST_USE bool slurm_tie(const char *dir, int tie_fd, struct error *err);

/* False unless the folder has a batch job. The longer that has waited, the more rarely Slurm is
 * really asked. A Slurm that does not answer still holds the job. */
bool slurm_look(const char *dir, struct slurm_place *out);
void slurm_cancel(const char *dir); /* fine without a batch job */
