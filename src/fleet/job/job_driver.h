/* The driver of a job, for the files of this folder. It has all the effects: links, timers, locks,
 * the cache and the listener. It applies what hosts say to the state (fleet/state), and carries out
 * what the scheduler decides (fleet/schedule). Each file calls only those above it here. */
#pragma once

#include "cache/history/history.h"
#include "cache/writer.h"
#include "fleet/job/baseline.h"
#include "fleet/job/job.h"
#include "fleet/schedule/schedule.h"

/* What this process keeps beside a host, a tuning and an assignment. None of it is recorded. */
struct host_session {
    struct connection *remote; /* NULL if this process has no need of the host */
    size_t described;          /* tasks whose `describe` was answered */
    bool reported;             /* a `host_error` was told of it */
    int losses;                /* of supervisors */
};

struct tuning_session {
    struct cache_writer *writer;
    json_t *best;           /* a cached `best` event, until it is told */
    json_t *to_pass_on;     /* trials that the other hosts have not heard of */
    bool is_hidden;         /* it is cached, but `best` would show a later result */
    json_t *crowned;        /* the config of the `best` event that was told */
    int64_t told_at_barred; /* the tuning's `barred_count` at that time */
    bool told, won, judged; /* the last by the baseline */
};

struct assignment_session {
    int64_t horizon; /* the journal's length when following began */
    bool stop_sent, release_sent;
    double sent_at_ms, push_ms, ended_at_ms;
    char *loss;       /* why its journal stopped short */
    bool folder_lost; /* it was on the host, and is not */
    json_t *profile;
};

/* What an enum job_mode asks for. */
struct job_duties {
    bool places; /* gives work to hosts */
    bool stores; /* puts what they find into the cache */
    bool waits;  /* stays until the job ends */
    bool plans;  /* only says what it would place */
};

struct job {
    struct job_state state;
    struct baseline baseline;
    /* By the indexes of the state's hosts, tunings and assignments: see job_track(). */
    struct host_view *views;
    struct host_session *hosts;
    struct tuning_session *tunings;
    struct assignment_session *assignments;
    size_t tracked_tunings, tracked_assignments;

    char *dir;
    struct fleet *fleet;
    struct cache *cache;
    const struct job_request *request; /* NULL for a job that was opened or joined */
    struct job_listener listener;
    struct job_duties duties;
    int lock_fd;     /* held by the process that drives; else -1 */
    int follower_fd; /* see job_store_follow() */
    bool cancelled;
    bool joined;       /* see job_was_joined() */
    bool only_reached; /* open no new connections */
    bool changed;      /* the record is behind */
    bool reconsider;   /* something happened that may free or finish work */
    int64_t inherited; /* trials from before it was joined */
    int64_t first_describe_id;
    uint64_t record_stamp;
    double place_at_ms, cancelled_at_ms, tick_at_ms, checkpoint_at_ms, checkpoint_gap_ms;
    struct map said; /* errors that were told, so as to tell each once */
    size_t bad_inputs;
    size_t regressions, unmeasured; /* shapes that were worse than the baseline, or not judged */
    struct error error;
};

/* job_driver.c */
struct job *job_alloc(struct fleet *fleet, const char *id);
void job_track(struct job *job); /* gives sessions to whatever the state has gained */
/* Reads the record, or what the driving process has added to it since the last call. */
MUST_USE bool job_load(struct job *job, struct error *err);
/* Puts all that was stored on disk, then the record that says so. False if the job broke. */
bool job_checkpoint(struct job *job);
void job_break(struct job *job, const struct error *err);
bool job_drives(const struct job *job);
bool job_has_work_to_place(const struct job *job); /* for whichever process drives */
bool job_places_work(const struct job *job);       /* and this one does */

void job_tell(struct job *job, json_t *event); /* takes the reference */
void job_note(struct job *job, const struct job_host *about, enum note_level level,
              const char *format, ...) PRINTF_LIKE(4);
bool job_is_news(struct job *job, const char *subject, const char *message); /* true only once */
void job_tell_cache_warnings(struct job *job);
json_t *tuning_new_event(const struct job_tuning *tuning, const char *name);
json_t *assignment_wait_event(const struct assignment *assignment); /* `waiting` or `resumed` */

struct link *host_link(const struct job *job, const struct job_host *host); /* NULL if none */
bool host_is_up(const struct job *job, const struct job_host *host);
void host_report(struct job *job, struct job_host *host, const struct error *err);
void host_fail(struct job *job, struct job_host *host, const struct error *err); /* and no work */
void assignment_request(const struct job *job, const struct assignment *assignment,
                        const char *request, json_t *fields); /* takes `fields`, or NULL */
void assignment_post(const struct job *job, const struct assignment *assignment,
                     struct message message);

/* tuning_cache.c */
struct cache_key tuning_key(const struct job *job, const struct job_tuning *tuning);
struct goal tuning_goal(const struct job *job, const struct job_tuning *tuning);
/* After a failure of these two, the tuning is finished or the job broken. */
MUST_USE bool tuning_history(struct job *job, struct job_tuning *tuning, struct history **out);
void tuning_load_backlog(struct job *job, struct job_tuning *tuning);
/* Asks the cache and the space whether there is anything to do. */
void tuning_consult(struct job *job, struct job_tuning *tuning);
/* Makes a hidden cached result the latest, unless the job has several for its shape and device. */
void tuning_restate(struct job *job, struct job_tuning *tuning);
/* If a sampled search has ended in a dispute or a remedy, stores how far it went. */
void tuning_keep_refusal(struct job *job, struct job_tuning *tuning);
/* Answers from records that do not say which of today's `libraries` and `macro_headers` they had,
 * if those files have not changed since before the first of them. */
void tuning_adopt(struct job *job, struct job_tuning *tuning, const json_t *toolchain,
                  double unchanged_s);
bool job_made(const struct job *job, const json_t *record);     /* it is from one of its journals */
bool job_may_reuse(const struct job *job, const json_t *trial); /* or is it to be tried again */
/* Strikes the trials that need no repeating from the backlog, and gives them to `visit`, if any. */
void tuning_visit_known(struct job *job, struct job_tuning *tuning, const struct history *history,
                        trial_visitor *visit, void *context);
/* Fails only if the record is at fault. Any other failure breaks the job. */
MUST_USE bool tuning_store(struct job *job, struct job_tuning *tuning, json_t *record,
                           struct error *err);
/* Both make what was stored readable. False if the job broke. */
bool tuning_publish(struct job *job, const struct job_tuning *tuning);
bool tuning_stop_storing(struct job *job, const struct job_tuning *tuning);

/* programs.c */
/* Gives `visit` the lines of a program's `known` blob, and gives a `not_before` past them. */
double program_visit_known(struct job *job, struct job_tuning *program, trial_visitor *visit,
                           void *context);
void program_catch_up(struct job *job, const struct part *found); /* with the other hosts */

/* baseline_check.c */
void baseline_judge(struct job *job, struct job_tuning *tuning); /* tells its `baseline` event */
void baseline_note_unchecked(struct job *job); /* the winners that the job did not come across */

/* outcome.c */
/* Finishes the tuning if its parts decide it, and then tells how it ended. */
void tuning_review(struct job *job, struct job_tuning *tuning);
void tuning_tell_unfinished(struct job *job, struct job_tuning *tuning);

/* host_survey.c */
void host_hear_description(struct job *job, const struct job_host *host, const json_t *news);
void hosts_review(struct job *job); /* brings the views up to date, and adds new hosts' tunings */

/* journal_reader.c */
/* Stores, applies and tells the next event. Fails if it is one that no supervisor writes. */
MUST_USE bool assignment_take_event(struct job *job, struct assignment *assignment,
                                    const json_t *line, struct error *err);
void job_pass_on_results(struct job *job); /* among the hosts that share a search */

/* follow.c */
void assignment_hear(struct job *job, struct assignment *assignment, const char *kind,
                     const json_t *news);
void assignments_tend(struct job *job); /* follows, stops and releases them, as is due */

/* submit.c */
/* Records the assignments from `first` on, and only then sends them. */
void assignments_send(struct job *job, size_t first);

/* actions.c */
void job_schedule(struct job *job); /* places work, and then balances it */

/* job_loop.c */
void job_settle_record(struct job *job); /* saves it, and closes it if nothing is left */
