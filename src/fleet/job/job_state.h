/* The inside of a job, for the files of src/fleet that make it up.
 *
 * A *task* is a kernel, and a *tuning* one task on one shape, device model and toolchain. An
 * *order* is what one *member* (a host) is given at one time; it has a *part* of each of some
 * tunings. What is left to do is never stored: it is whatever no part covers. So a controller that
 * reads the record and the journals again comes to the same state. */
#pragma once

#include "base/map.h"
#include "cache/history/history.h"
#include "fleet/job/baseline.h"
#include "fleet/job/job.h"
#include "fleet/schedule/backlog.h"
#include "protocol/trial.h"

enum { STATUS_COUNT = TRIAL_HOST_FAULT + 1 };

struct task {
    json_t *record; /* path, problem, hash, local_paths, and `blame`: "FILE:LINE: " by key */
    struct problem *problem;
};

struct tuning {
    size_t index;
    size_t place; /* among the job's `planned`; for a found one, that of its program */
    const struct task *task;
    struct task *found; /* its own task, if a Python program called it: see programs.c */
    json_t *shape, *device, *toolchain, *conditions;
    json_t *host_files; /* as its hosts have those that the cache's records read; may be NULL */
    json_t *adopter;    /* the hosts' toolchain, if `toolchain` is an older form of it */
    bool any_compiler;  /* the host may still choose another toolchain */
    bool cached;        /* the cache had all that was asked for */
    bool is_hidden;     /* but `best` would show a later result */
    double size;        /* of the space */
    int64_t reused;
    double not_before;  /* see history.h: for the order that is being written */
    char only_race[16]; /* for a baseline's sake: how its cached search ended; else "" */
    json_t *searched;   /* and that search's `effort`, with gate.c's `result`; else NULL */
    json_t *finish; /* why it needs no more work, as in a `finish` event; NULL while it is open */

    bool told, won;
    json_t *best; /* a cached `best` event, until it is told */
    struct part **parts;
    size_t part_count;
    struct cache_writer *writer;
    struct map seen;           /* the status of each config that this job evaluated */
    struct backlog *backlog;   /* once it is shared */
    json_t *to_pass_on;        /* trials that the other hosts have not heard of */
    double best_cost, best_ms; /* of the best config so far */
    bool adaptive;
    char strategy[16];
};

enum part_kind { PART_WHOLE, PART_SHARED, PART_RACE };

struct part {
    struct assignment *order;
    struct tuning *tuning;
    size_t id; /* its `tuning` in the journal: its place in the order */
    enum part_kind kind;
    struct share share;
    int64_t quota;  /* the most configs it may evaluate; 0 is no limit */
    json_t *finish; /* its `finish` event, once it has one */
    int64_t counts[STATUS_COUNT];
    int64_t disturbed;

    bool started, racing;
    int64_t repeats; /* records about a config that was already heard of */
    double done, planned;
    double started_at, last_at; /* on the host's clock */
    double heard_at_ms;         /* when `last_at` arrived */
    double asked_at_ms;         /* when it was asked to give up work; 0 if no answer is due */
};

enum assignment_state {
    ORDER_SENT,
    ORDER_RUNNING,
    ORDER_HOME,     /* its journal has ended, and all of it is on this machine's disk */
    ORDER_RELEASED, /* and gone from the host */
};

struct assignment {
    char *stream;
    struct member *member;
    struct part **parts;
    size_t part_count;
    enum assignment_state state;
    bool abandoned; /* its host fell silent, and the work went to others */
    int64_t stored_seq;
    double seconds;    /* how long it has run, waiting aside */
    double not_before; /* puts its records after those that the cache held when it was sent */

    enum { FOLLOW_NOT, FOLLOW_ASKED, FOLLOW_ON, FOLLOW_OVER } follow;
    int64_t seq;     /* the last event handled */
    int64_t asides;  /* how many up to there were not trials */
    int64_t horizon; /* the journal's length when following began */
    bool ended, stop_sent, release_sent;
    double first_at, sent_at_ms, push_ms, ended_at_ms;
    char *loss;       /* why its journal stopped short */
    bool folder_lost; /* it was on the host, and is not */
    json_t *profile;
    json_t *wait;    /* its `waiting` event, while it waits */
    double waited_s; /* in all, by the latest such event */
};

struct member {
    struct host host;
    bool enrolled;   /* its devices have their tunings */
    json_t *archs;   /* the architectures that --hosts selects on it; NULL is all */
    bool unselected; /* --hosts selects none */
    json_t *failure; /* the last `host_error` that was told of it */

    struct remote *remote;
    json_t *descriptions; /* for each task, the answer to `describe` */
    size_t described;
    bool asked, ready, failed, blamed;
    struct assignment *order; /* its latest */
    int losses;
    bool was_up;
    double changed_at_ms;      /* when its connection last came or went; 0 if it never came */
    const struct part *awaits; /* the part that was asked to give it work */
};

struct job {
    struct job_id id;
    char *dir;
    json_t *settings; /* what the request said, and when: see job_start.c */
    json_t *rejected;
    struct task *tasks;
    struct member *members;
    struct tuning **tunings;
    struct tuning **planned; /* those that were not found, in the same order for all processes */
    size_t planned_count;
    struct assignment **orders;
    size_t task_count, member_count, tuning_count, order_count;
    bool gathered; /* every member is enrolled or has failed */
    bool over;     /* no more work will be placed */
    bool cancelled;

    struct fleet *fleet;
    struct cache *cache;
    const struct job_request *request; /* NULL for a job that was opened or joined */
    struct job_listener listener;
    enum job_mode mode;
    int lock_fd;       /* held by the driver; else -1 */
    int follower_fd;   /* see job_store_follow() */
    bool joined;       /* see job_was_joined() */
    bool only_reached; /* open no new connections */
    bool changed;      /* the record is behind */
    bool reconsider;   /* something happened that may free or finish work */
    int64_t inherited; /* trials from before it was joined */
    int64_t first_describe_id;
    uint64_t record_stamp;
    double arrived_at_ms, patience_ms, cancelled_at_ms;
    double tick_at_ms, checkpoint_at_ms, checkpoint_gap_ms;
    struct map streams; /* to orders */
    struct map said;    /* errors that were told, so as to tell each once */
    size_t bad_inputs;
    size_t regressions, unmeasured; /* shapes that the gate found worse, or could not judge */
    struct error error;
};

/* job.c */
struct job *job_alloc(struct fleet *fleet, const char *id);
bool job_drives(const struct job *job);
bool job_places_work(const struct job *job);
bool job_is_running(const struct job *job); /* some order is live */
const json_t *job_options(const struct job *job);
void job_tell(struct job *job, json_t *event); /* takes the reference */
void job_note(struct job *job, const struct member *about, const char *level, const char *format,
              ...) PRINTF_LIKE(4);
bool job_is_news(struct job *job, const char *subject, const char *message); /* true only once */
void job_tell_cache_warnings(struct job *job);
void job_break(struct job *job, const struct error *err);
/* Puts all that was stored on disk, then the record that says so. False if the job broke. */
bool job_checkpoint(struct job *job);

/* job_loop.c */
void job_settle_record(struct job *job); /* saves it, and closes it if nothing is left */

/* job_record.c */
MUST_USE bool job_add_task(struct job *job, json_t *record, struct error *err);
MUST_USE bool job_save(struct job *job, bool durable, struct error *err);
/* Reads the record, or what the driver has added to it since the last call. */
MUST_USE bool job_load(struct job *job, struct error *err);

/* member.c */
void member_hear_toolchains(struct job *job, struct member *member, const json_t *news);
void members_review(struct job *job);
void member_blame(struct job *job, struct member *member, const struct error *err);
void member_fail(struct job *job, struct member *member, const struct error *err);
struct link *member_link(const struct member *member); /* NULL if it has none */
bool member_is_up(const struct member *member);
bool member_is_idle(const struct member *member);
bool member_serves(const struct job *job, const struct member *member, const struct tuning *tuning);
/* The member's devices of the tuning's model, as its facts give them. */
json_t *member_devices(const struct member *member, const struct tuning *tuning);
double member_budget_s(const struct job *job, const struct member *member); /* INFINITY if none */
void member_release(struct member *member);

/* tuning.c */
struct tuning *tuning_add(struct job *job, const struct task *task, const json_t *shape,
                          const json_t *device, const json_t *toolchain);
struct goal tuning_goal(const struct job *job, const struct tuning *tuning);
bool job_may_reuse(const struct job *job, const json_t *trial); /* as far as --retune goes */
/* Asks the cache and the space whether there is anything to do. */
void tuning_consult(struct job *job, struct tuning *tuning);
/* Makes a hidden cached result the latest, unless the job has several for its shape and device. */
void tuning_restate(struct job *job, struct tuning *tuning);
/* Answers from records that do not say which of today's `libraries` and `macro_headers` they had,
 * if those files have not changed since before the first of them. */
void tuning_adopt(struct job *job, struct tuning *tuning, const json_t *toolchain,
                  double unchanged_s);
MUST_USE bool tuning_history(struct job *job, struct tuning *tuning, struct history **out);
/* Strikes the trials that need no repeating from the backlog, and gives them to `visit`, if any. */
void tuning_visit_known(struct job *job, struct tuning *tuning, const struct history *history,
                        trial_visitor *visit, void *context);
struct cache_key tuning_key(const struct job *job, const struct tuning *tuning);
struct backlog *tuning_backlog(struct job *job, struct tuning *tuning); /* NULL on failure */
MUST_USE bool tuning_store(struct job *job, struct tuning *tuning, json_t *record,
                           struct error *err);
/* Both make what was stored readable. False if the job broke. */
bool tuning_publish(struct job *job, struct tuning *tuning);
bool tuning_stop_storing(struct job *job, struct tuning *tuning);
/* Keeps it as the best so far if it is, and says so. */
bool tuning_offer_best(struct tuning *tuning, const struct config *config, double time_ms,
                       const struct figures *figures);
double job_shape_budget_s(const struct job *job);      /* one shape's fair share of --budget */
double tuning_searched_s(const struct tuning *tuning); /* wall time, on the busiest host */
int64_t tuning_evaluated(const struct tuning *tuning);
void tuning_free(struct tuning *tuning);

/* programs.c */
/* The tuning of a kernel that `program` calls, which is added if it is new. */
MUST_USE bool tuning_find(struct job *job, const struct tuning *program, json_t *document,
                          struct tuning **out, struct error *err);
MUST_USE bool part_take_found(struct job *job, struct part *program, json_t *event,
                              struct error *err);
/* Gives `visit` the lines of a program's `known` blob, and raises its `not_before` past them. */
void program_visit_known(struct job *job, struct tuning *program, trial_visitor *visit,
                         void *context);

/* verdict.c */
json_t *tuning_new_event(const struct tuning *tuning, const char *name);
/* Closes the tuning if its parts decide it, and then tells how it ended. */
void tuning_review(struct job *job, struct tuning *tuning);
void tuning_tell_unfinished(struct job *job, struct tuning *tuning);

/* order.c */
/* A NULL stream makes a new one. */
struct assignment *assignment_add(struct job *job, struct member *member, const char *stream);
struct part *assignment_add_part(struct assignment *order, struct tuning *tuning,
                                 enum part_kind kind);
void assignment_request(const struct assignment *order, const char *request, json_t *fields);
void assignment_post(const struct assignment *order, json_t *message);
bool assignment_is_live(const struct assignment *order); /* its host may still be at work on it */
bool assignment_is_replaying(const struct assignment *order);
bool part_is_live(const struct part *part);
bool part_covers(const struct part *part); /* its share is done, or being done */
int64_t part_evaluated(const struct part *part);
double part_left(const struct part *part);   /* configs, by its host's estimate */
double part_pace_s(const struct part *part); /* wall time for a config */
void assignment_free(struct assignment *order);

/* submit.c */
/* Records the orders from `first` on, and only then sends them. */
void assignments_send(struct job *job, size_t first);

/* waiting.c */
void assignment_take_waiting(struct job *job, struct assignment *order, const json_t *event);
/* Its batch job has not started; `place` says why. NULL once it has. */
void assignment_take_queued(struct job *job, struct assignment *order, const char *place);
/* The public `waiting` event, or NULL if the order does not wait. */
const json_t *assignment_wait(const struct assignment *order);
bool member_was_waiting(const struct member *member); /* when its latest order was last heard of */

/* journal_events.c */
/* Fails if the event is one that no supervisor writes. */
MUST_USE bool assignment_take_event(struct job *job, struct assignment *order, json_t *event,
                                    struct error *err);

/* follow.c */
void assignment_hear(struct job *job, struct assignment *order, const char *kind, json_t *news);
/* Follows, stops and releases orders, as their states call for. */
void assignments_tend(struct job *job);

/* placement.c */
void job_place_work(struct job *job);
/* How a search that hosts shared has ended, as an `end` of docs/protocol.md. */
const char *tuning_shared_end(const struct job *job, const struct tuning *tuning);

/* balance.c */
void job_balance(struct job *job);
void job_pass_on_results(struct job *job);
