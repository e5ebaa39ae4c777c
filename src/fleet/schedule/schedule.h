/* Decides which host does what. It is pure: it changes nothing, and uses no link, clock, cache or
 * file. The driver describes the situation, and carries out the actions in their order.
 * docs/architecture.md has a worked example. */
#pragma once

#include "fleet/state/state.h"

struct host_device {
    struct device device;
    const json_t *id, *conditions;
};

/* How a host would build a task: its answer to `describe` (docs/protocol.md). */
struct task_support {
    json_t *answer; /* NULL until it comes; the rest borrows from it */
    const json_t *toolchains, *files;
    double unchanged_s;
};

struct host_view {
    const struct job_host *host;
    bool linked;                 /* it is connected, or may yet be */
    bool up;                     /* it is connected */
    double changed_at_ms;        /* when `up` last changed; 0 if it never has */
    bool ready, failed;          /* it has described itself; it gets no more work */
    struct host_device *devices; /* its CPU, and the GPUs that --hosts selects */
    size_t device_count;
    struct task_support *support; /* by task */
};

struct situation {
    const struct job_state *state;
    const struct host_view *hosts; /* as those of the state */
    double now_ms;
    bool attached; /* the controller stays to the end */
};

enum action_kind {
    /* Questions for the cache. A list that has one has nothing else: answer, and schedule again. */
    ACTION_LOAD_BACKLOG, /* give `tuning` its backlog */
    ACTION_FIND_WINNER,  /* set its `has_winner`, or else finish it as `part` did, which failed */

    ACTION_ASSIGN,  /* give `host` a part of `tuning`. A host's parts make one new assignment. */
    ACTION_GIVE_UP, /* finish `tuning` as unreached */
    ACTION_ABANDON, /* stop counting on `assignment` */
    ACTION_SHRINK,  /* ask `part` to keep only `share` and `quota` */
    ACTION_AWAIT,   /* `host` waits for the answer of `part`; or, if that is NULL, no longer */
    ACTION_NOTE,    /* tell the `text` about `host` */
};

struct action {
    enum action_kind kind;
    const struct job_host *host;
    const struct job_tuning *tuning;
    const struct assignment *assignment;
    const struct part *part;
    /* As in struct part. */
    enum part_kind part_kind;
    struct share share;
    int64_t quota;
    double planned;
    enum search_end search_end;
    char *text;
};

struct action_list {
    struct action *items;
    size_t count;
    bool has_questions;
};

#define AUTO_ACTIONS __attribute__((cleanup(action_list_release)))
void action_list_release(struct action_list *list);
void action_list_add(struct action_list *list, struct action action); /* takes its share and text */

/* Gives the work that no part covers to idle hosts. */
struct action_list schedule_placement(const struct situation *situation);
/* Frees work from busy, waiting or silent hosts for those that are still idle after that. */
struct action_list schedule_balancing(const struct situation *situation);

bool support_fits(const struct task_support *support, const struct job_tuning *tuning);
bool host_is_idle(const struct host_view *view);
bool host_serves(const struct job_state *state, const struct host_view *view,
                 const struct job_tuning *tuning);
