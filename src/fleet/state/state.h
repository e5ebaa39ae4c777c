/* What is known of a job. Nothing here uses a link, a clock, the cache or a file.
 *
 * A *task* is a kernel, and a *tuning* one task on one shape, device model and toolchain. An
 * *assignment* is what one host is given at one time (on the wire, an order); it has a *part* of
 * each of some tunings. What is left to do is never stored: it is whatever no part covers. So a
 * controller that reads the record and the journals again comes to the same state. */
#pragma once

#include "base/map.h"
#include "fleet/state/backlog.h"
#include "inventory/host.h"
#include "protocol/event.h"
#include "protocol/result.h"
#include "protocol/trial.h"

enum { STATUS_COUNT = TRIAL_HOST_FAULT + 1 };

/* What the command asked for. */
struct job_settings {
    json_t *document;                      /* the rest borrows from it */
    const char *cache, *name, *tag;        /* the last two may be NULL */
    const char *arch_pattern;              /* --hosts, if it selects by architecture */
    const char *fingerprint, *gated_hosts; /* digests: see job_start.c */
    const json_t *baseline, *options_document;
    struct options options;
    double max_age_s, created;
    bool retune, tied;
};

struct job_task {
    json_t *record; /* the rest borrows from it */
    const char *path, *hash;
    const json_t *local_paths; /* by the names of the problem's files */
    const json_t *key_places;  /* "FILE:LINE: " by the keys of the spec, and by "" */
    struct problem *problem;
};

struct job_host {
    size_t index;
    struct host host;
    bool surveyed;        /* its devices have their tunings */
    struct strings archs; /* those that the `arch_pattern` selects on it */
    bool unselected;      /* it selects none */
    struct error failure; /* the last that was told of it, or ERROR_NONE */
    struct assignment *latest;
    const struct part *awaits; /* the part that was asked to give it work */
};

struct job_tuning {
    size_t index;
    size_t place; /* among the job's `planned`; for a found one, that of its program */
    const struct job_task *task;
    const struct problem *problem; /* the task's, or `found` */
    struct problem *found;         /* a kernel that the task, a program, called */
    struct device device;
    json_t *shape, *toolchain, *conditions;
    json_t *host_files; /* as its hosts have those that the cache's records read; may be NULL */
    json_t *adopter;    /* the hosts' toolchain, if `toolchain` is an older form of it */
    bool any_compiler;  /* the host may still choose another toolchain */
    bool cached;        /* the cache had all that was asked for */
    double size;        /* of the space */
    int64_t reused;
    /* If a cached search only races again, for a baseline's sake: how it ended, and its `effort`.
     * If the race is only for a fingerprint, also the fields of its result that stay. */
    enum search_end only_race;
    json_t *searched, *kept_result;
    struct finish finish; /* why it needs no more work; END_NONE while it is open */
    /* If its winner was barred after it had finished: how many parts it had then, which no longer
     * decide it, and how many configs were barred. */
    int64_t overruled_parts, barred_count;

    struct part **parts;
    size_t part_count;
    struct map seen;           /* the status of each config that this job evaluated */
    struct backlog *backlog;   /* NULL until the scheduler asks for it */
    bool has_winner;           /* the cache has one; false until the scheduler asks */
    double best_cost, best_ms; /* of the best config so far */
    bool adaptive;
    char strategy[16];
};

enum part_kind { PART_WHOLE, PART_SHARED, PART_RACE };

struct part {
    struct assignment *assignment;
    struct job_tuning *tuning;
    size_t id; /* its `tuning` in the journal: its place in the assignment */
    enum part_kind kind;
    struct share share;
    int64_t quota;              /* the most configs it may evaluate; 0 is no limit */
    enum search_end search_end; /* of a race that is being sent: how the search before it ended */
    struct finish finish;
    int64_t counts[STATUS_COUNT], disturbed;

    bool started, racing;
    int64_t repeats; /* records about a config that was already heard of */
    double done, planned;
    double started_at, last_at; /* on the host's clock */
    double heard_at_ms;         /* when `last_at` arrived */
    double asked_at_ms;         /* when it was asked to give up work; 0 if no answer is due */
};

enum assignment_stage {
    ASSIGNMENT_SENT,
    ASSIGNMENT_RUNNING,
    ASSIGNMENT_FETCHED,  /* its journal has ended, and all of it is on this machine's disk */
    ASSIGNMENT_RELEASED, /* and gone from the host */
};

struct assignment_wait {
    enum wait_cause cause;
    int64_t position, until; /* 0 where they do not apply */
    char *holder, *message;  /* who has the device, or NULL; and what follows "waiting for" */
};

struct assignment {
    size_t index;
    char *stream;
    struct job_host *host;
    struct part **parts;
    size_t part_count;
    enum assignment_stage stage;
    bool abandoned; /* its host fell silent, and the work went to others */
    int64_t stored_seq;
    double seconds;    /* how long it has run, waiting aside */
    double not_before; /* puts its records after those that the cache held when it was sent */

    /* How far this process has read its journal. */
    enum { FOLLOW_NOT, FOLLOW_ASKED, FOLLOW_ON, FOLLOW_OVER } follow;
    int64_t seq, non_trials; /* events applied, and how many of them were not trials */
    bool ended;
    double first_at, waited_s;
    struct assignment_wait wait; /* the latest; see assignment_waits() */
};

struct job_state {
    char id[32];
    struct job_settings settings;
    json_t *rejected; /* a public event for each file, host or term that was refused */
    struct job_task *tasks;
    struct job_host *hosts;
    struct job_tuning **tunings;
    struct job_tuning **planned; /* those that were not found, in one order for all processes */
    struct assignment **assignments;
    size_t task_count, host_count, tuning_count, planned_count, assignment_count;
    struct map streams; /* to assignments */
    bool all_surveyed;  /* or failed */
    bool over;          /* no more work will be placed */
    json_t *record;     /* as it was last read, or NULL */
};

/* state.c. Tasks and hosts are all added first, since their arrays move. */
struct job_host *state_add_host(struct job_state *state, struct host host); /* takes `host` */
struct job_tuning *state_add_tuning(struct job_state *state, const struct job_task *task,
                                    const json_t *shape, const json_t *device,
                                    const json_t *toolchain);
/* The tuning of a kernel that `program` calls, which is added if it is new. NULL if malformed. */
struct job_tuning *state_find_tuning(struct job_state *state, const struct job_tuning *program,
                                     json_t *problem);
/* A NULL stream makes a new one. */
struct assignment *state_add_assignment(struct job_state *state, struct job_host *host,
                                        const char *stream);
struct part *assignment_add_part(struct assignment *assignment, struct job_tuning *tuning,
                                 enum part_kind kind);
void state_release(struct job_state *state);
void json_replace(json_t **owned, const json_t *value); /* shares `value`, which may be NULL */

bool state_is_running(const struct job_state *state); /* some assignment is live */
bool state_has_open_tunings(const struct job_state *state);
double state_shape_budget_s(const struct job_state *state); /* one shape's share of --budget */
/* What the host has left of --budget; INFINITY without that flag. */
double host_budget_s(const struct job_state *state, const struct job_host *host);
bool host_was_waiting(const struct job_host *host); /* when it was last heard of */

/* Keeps it as the best so far if it is, and says so. */
bool tuning_offer_best(struct job_tuning *tuning, const struct config *config, double time_ms,
                       const struct figures *figures);
/* Opens a finished tuning for one more race. `searched` is the effort of the result that fell. */
void tuning_reopen(struct job_tuning *tuning, const struct effort *searched, size_t barred_count);
void tuning_race_only(struct job_tuning *tuning, const struct effort *searched);
bool tuning_conclude(struct job_tuning *tuning); /* finishes it if a part decides it, and says so */
double tuning_searched_s(const struct job_tuning *tuning); /* wall time, on the busiest host */
int64_t tuning_evaluated(const struct job_tuning *tuning);

bool assignment_is_live(const struct assignment *assignment); /* its host may be at work on it */
bool assignment_is_replaying(const struct assignment *assignment); /* events that were stored */
bool assignment_waits(const struct assignment *assignment);

bool part_is_live(const struct part *part);
bool part_covers(const struct part *part); /* its share is done, or being done */
int64_t part_evaluated(const struct part *part);
double part_left(const struct part *part);                  /* configs, by its host's estimate */
double part_pace_s(const struct part *part, double now_ms); /* wall time for a config */

/* state_record.c: the job record of docs/jobs.md. */
json_t *job_settings_to_json(const struct job_settings *settings);
struct job_settings job_settings_from_json(const json_t *document);
MUST_USE bool state_add_task(struct job_state *state, json_t *record, struct error *err);
json_t *host_error_event(const char *name, const struct error *err);
json_t *state_to_json(const struct job_state *state, json_t *record); /* adds to it, and gives it */
/* Reads what never changes once the job has started: settings, tasks and hosts. */
MUST_USE bool state_read_request(struct job_state *state, const json_t *record, struct error *err);
/* Reads the rest, or what was added since the last call. False if the record is damaged. */
MUST_USE bool state_read_progress(struct job_state *state, const json_t *record);

/* state_events.c. The next line of a journal is first checked, which changes nothing, and then
 * applied. Between the two, the driver stores it. Each fails with ERROR_HOST. */
struct checked_event {
    struct event event; /* the caller releases it, even after a failure */
    struct part *part;  /* NULL if it is about the whole assignment */
    struct trial trial;
    bool revised;
    /* Set by applying it. */
    bool is_best, is_news; /* a trial is news if it is a config's first, or changes its status */
    struct part *added;    /* for a kernel that was found */
};

MUST_USE bool state_check_event(const struct job_state *state, const struct assignment *assignment,
                                const json_t *line, double now_unix_s, struct checked_event *out,
                                struct error *err);
MUST_USE bool state_apply_event(struct job_state *state, struct assignment *assignment,
                                struct checked_event *checked, double now_ms, struct error *err);
/* Its batch job has not started; `reason` says why. NULL once it has. True if that is a change. */
bool assignment_set_queued(struct assignment *assignment, const char *reason);
