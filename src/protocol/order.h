/* All that one host does for one job, and the messages that change it later. docs/protocol.md
 * explains each field. What is read borrows its texts and JSON values from the document. */
#pragma once

#include "model/device.h"
#include "protocol/finish.h"
#include "protocol/share.h"

/* The flags of `run`. 0 and NULL mean "not given". */
struct options {
    const char *strategy, *window;
    int64_t trials, seed, priority;
    double budget_s, timeout_s;
    bool rebuild;
};

struct options options_from_json(const json_t *json);
json_t *options_to_json(const struct options *options);

/* What a host's tunectl_* variables ask of a job. The relay adds them to each order. */
struct limits {
    const char *cuda_home, *env, *python, *queue_dir, *window;
    int64_t cpus;
    double max_load, patience_s;
    const char *gpus; /* indexes and starts of UUIDs, separated by commas; NULL for all */

    bool uses_slurm;
    const char *cluster; /* the inventory's name for it */
    const char *slurm_partition, *slurm_gres, *slurm_account, *slurm_qos, *slurm_constraint;
    const json_t *slurm_args;
    int64_t slurm_time; /* in minutes; 0 for none */

    const json_t *document;
};

struct limits limits_from_json(const json_t *json); /* max_load and patience_s have defaults */

/* The part of a search that falls to a host. */
struct allotment {
    bool is_shared; /* else it has the whole search, and `share` is empty */
    struct share share;
    int64_t quota; /* the most new configs, or NO_QUOTA */
};
enum { NO_QUOTA = -1 };

/* False if there is a share, and it is malformed. The caller releases the share. */
MUST_USE bool allotment_from_json(const json_t *object, struct allotment *out);
json_t *allotment_to_json(const struct allotment *allotment, json_t *object);

/* One problem, shape and device model. */
struct ordered_tuning {
    int64_t id;
    struct device device;
    const json_t *shape, *ids, *conditions, *supersedes;
    const char *compiler;
    const char *known, *warm; /* blobs */
    struct allotment allotment;
    int64_t trials; /* replaces that of the options, unless it is 0 */
    double result_at;
    const json_t *barred;  /* configs that may not win, being unsteady on some shape; or NULL */
    const json_t *rejudge; /* those that an earlier version called wrong, to try again; or NULL */

    enum search_end race; /* unless END_NONE, it only races, and records this end */
    double searched_s;
    const json_t *entrants, *baseline;
    bool alone;
};

struct ordered_task {
    json_t *problem;
    struct ordered_tuning *tunings;
    size_t tuning_count;
};

struct order {
    const char *job, *stream, *host;
    struct options options;
    struct limits limits;
    bool tied;
    struct ordered_task *tasks;
    size_t task_count;
};

struct order order_from_json(const json_t *document);
json_t *order_to_json(const struct order *order); /* without `limits` and `tied` */
void order_release(struct order *order);          /* frees its two arrays, and the shares */

enum message_kind { MESSAGE_UNKNOWN, MESSAGE_CANCEL, MESSAGE_KNOWN, MESSAGE_SHARE };

/* For a running order's inbox. */
struct message {
    enum message_kind kind;
    int64_t tuning;
    const json_t *trials;       /* MESSAGE_KNOWN: other hosts' records */
    struct allotment allotment; /* MESSAGE_SHARE; NO_QUOTA leaves the quota as it is */
};

struct message message_from_json(const json_t *json); /* the caller releases its share */
json_t *message_to_json(const struct message *message);
