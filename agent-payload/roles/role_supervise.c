#include "base/fs.h"
#include "host/facts.h"
#include "host/workdir.h"
#include "jobdir/folder.h"
#include "jobdir/node.h"
#include "relay/shipped.h"
#include "relay/tidy.h"
#include "roles/roles.h"
#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* The relay waits for stdout to close. */
static void announce_start(void) {
    AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDOUT_FILENO);
}

/* A batch job has no tie, and no turn to wait for: Slurm has given it its devices. */
static bool adapt_to_slurm(const char *workdir, struct order *order, json_t **node,
                           struct error *err) {
    order->tied = false;
    if (!order->limits.queue_dir)
        order->limits.queue_dir = "none";
    return node_observe(workdir, &order->limits, node, err) && node_fit_order(*node, order, err);
}

static bool supervise(const char *dir, struct error *err) {
    AUTO_JSON json_t *document = NULL, *node = NULL;
    AUTO_FREE char *jobs = path_parent(dir);
    AUTO_FREE char *workdir = path_parent(jobs);
    AUTO_FREE char *blob_dir = path_join(workdir, WORKDIR_BLOBS);
    AUTO_FREE char *build_dir = xprintf("%s/" WORKDIR_BUILD "/%s", workdir, facts_machine());
    struct journal *journal = NULL;
    if (dir[0] != '/' || !workdir_is_private(dir) || chdir(dir) < 0)
        return error_set(err, ERROR_HOST, "'%s' is no job folder of this user's", dir);
    if (!folder_read_order(dir, &document, err) || !fs_make_dirs(build_dir, 0700, err))
        return false;
    __attribute__((cleanup(order_release))) struct order order = order_from_json(document);
    if ((order.limits.uses_slurm && !adapt_to_slurm(workdir, &order, &node, err)) ||
        !journal_open(dir, path_name(dir), &journal, err))
        return false;
    announce_start();
    if (order.tied)
        journal_tie(journal, STDIN_FILENO);
    /* Under a scheduler, only this process knows how many cores the job was given. */
    order.limits.cpus = facts_count_cores(&order.limits);
    shipped_use(workdir);
    bool untidy = tidy_is_due(workdir);
    supervisor_run(&order, &(struct job_site){dir, blob_dir, build_dir}, journal);
    if (!journal_close(journal))
        return error_set(err, ERROR_HOST, "the disk had no room for the job's last events");
    if (untidy)
        tidy_old(workdir);
    return true;
}

int role_supervise(int argc, char **argv) {
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct error err;
    if (argc != 2)
        error_set(&err, ERROR_USAGE, "usage: supervise JOB_FOLDER");
    else if (supervise(argv[1], &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
