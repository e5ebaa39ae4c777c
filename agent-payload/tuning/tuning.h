/* One problem, shape and device model, from its first compile to its result. The supervisor drives
 * it; its parts are the sweep (sweep.c), the builds it waits for (builds.c), the share of a search
 * that falls to this host (share.c), its part of --budget (budget.c), and the finals (finals.c). */
#pragma once

#include "compile/pool/pool.h"
#include "measure/race.h"
#include "queue/sharing_policy.h"
#include "search/search.h"
#include "supervisor/device_slot.h"
#include "supervisor/supervisor.h"
#include "tuning/config_states.h"

/* What the tunings of a job have in common. */
struct job {
    const json_t *options, *limits;
    const struct job_site *site;
    struct journal *journal;
    struct sharing_policy *policy;
    struct pool *pool;
    size_t workers;
    struct task *tasks;
    json_t *profile;
    double program_compile_ms; /* Python programs compile outside the pool */
    bool warned_of_foreign_work, warned_of_missing_file;
};

struct built_reference {
    struct config config;
    json_t *program; /* NULL until it is built */
};

struct share {
    bool given;
    uint64_t buckets[SPACE_BUCKETS / 64];
    int64_t quota;  /* the most new configs; -1 for no limit */
    json_t *to_ack; /* the `share` event that is owed */
};

struct finals {
    struct entry *entrants[MAX_ENTRANTS];
    size_t count; /* 0 until they are chosen; any new trial sets it back */
    bool running;
    json_t *times; /* the runner's reply */
};

/* The job's time, as a tuning finds it when it begins. */
struct budget {
    double left_ms; /* until the job's deadline; INFINITY without one */
    size_t sharers; /* the tunings that this must suffice for, itself included */
    bool is_first;  /* no other has had any of it */
};

enum tuning_state { TUNING_WAITING, TUNING_ACTIVE, TUNING_FINISHED };

struct tuning {
    struct job *job;
    const json_t *ordered; /* its object in the order */
    size_t task;
    enum tuning_state state;
    struct share share;
    json_t *early_trials; /* `known` ones that came before it began */

    const struct problem *problem;
    const struct platform *platform;
    size_t stations;
    struct space *space;
    struct search *search;
    struct target *target;
    struct digest verdict;
    struct entries entries;
    struct entry *standard; /* the default config */
    struct built_reference *references;
    size_t reference_count;
    struct map by_work;
    struct finals finals;

    bool paused; /* it has no device */
    bool standard_built, announced, distrusts_batches;
    size_t reused, evaluated, lone_pending, faults_in_a_row;
    double best_cost, best_ms; /* of the best config so far; INFINITY without one */
    const char *end;           /* why the search ended; NULL while it goes on */
    double asked_budget_s;     /* its even share of --budget; `budget` has what others left */
    struct budget budget;
    double began_ms, first_trial_ms, progress_ms;
};

/* tuning.c */
void tuning_init(struct tuning *tuning, struct job *job, size_t task, const json_t *ordered);
/* It may finish at once. */
void tuning_begin(struct tuning *tuning, size_t stations, struct budget budget);
/* Asks for compiles and moves on to the finals; call after anything has happened. */
void tuning_step(struct tuning *tuning, bool may_compile);
bool tuning_has_work(const struct tuning *tuning); /* for a station */
json_t *tuning_prepare_request(const struct tuning *tuning);
json_t *tuning_next_request(struct tuning *tuning); /* NULL if there is none */
void tuning_take_outcome(struct tuning *tuning, const struct outcome *outcome);
/* The request was given up, and will be made again. */
void tuning_take_back(struct tuning *tuning, const json_t *request);
/* It had no device for that long, which costs it no budget. */
void tuning_excuse(struct tuning *tuning, double waited_ms);
/* Each appends `finish` and frees what the tuning holds. `key` is the spec's, or NULL. */
void tuning_finish(struct tuning *tuning, const char *end, const char *message);
void tuning_fail(struct tuning *tuning, const struct error *err, const char *key);

/* For its parts. */
json_t *tuning_event(const struct tuning *tuning, const char *name);
void tuning_note(const struct tuning *tuning, const char *level, const char *message);
void tuning_announce(struct tuning *tuning);
json_t *tuning_request(const struct tuning *tuning, const char *op);
double tuning_timeout_s(const struct tuning *tuning);
int64_t tuning_trial_limit(const struct tuning *tuning); /* 0 for none */
void tuning_fail_reference(struct tuning *tuning, struct error *err);

/* sweep.c */
struct entry *sweep_entry(struct tuning *tuning, const struct config *config);
void sweep_learn(struct tuning *tuning, const json_t *record); /* a trial from elsewhere */
void sweep_try(struct tuning *tuning, struct entry *entry, unsigned build_flags);
void sweep_feed(struct tuning *tuning);
void sweep_drop(struct tuning *tuning, struct entry *entry);
void sweep_stop(struct tuning *tuning, const char *end);
/* Journals entry->trial as the word on that config. `twin` did the same work, or is NULL. */
void sweep_settle(struct tuning *tuning, struct entry *entry, const char *message,
                  const struct entry *twin);
void sweep_fail_entry(struct tuning *tuning, struct entry *entry, enum trial_status status,
                      const char *message);
json_t *sweep_next_request(struct tuning *tuning);
void sweep_take_back(struct tuning *tuning, const json_t *request);
void sweep_take_outcome(struct tuning *tuning, const struct outcome *outcome);

/* builds.c */
void builds_submit(struct tuning *tuning, const struct config *config, enum plan_kind kind,
                   unsigned flags);
void builds_ask_lone(struct tuning *tuning, struct entry *entry);
void builds_ask_reference(struct tuning *tuning, const struct config *config);
bool builds_complete(const struct tuning *tuning, const struct entry *entry); /* reference too */
json_t *builds_runner_entry(const struct tuning *tuning, const struct entry *entry);
void builds_take(struct tuning *tuning, const struct built *built);

/* share.c */
void share_set(struct tuning *tuning, const json_t *source); /* from `share` and `quota` */
void share_apply(const struct tuning *tuning);               /* to the search */
bool share_holds(const struct tuning *tuning, const struct config *config);
void share_take_message(struct tuning *tuning, const json_t *message);
void share_acknowledge(struct tuning *tuning);

/* budget.c */
double budget_share_ms(const struct budget *budget);
bool budget_stops_search(const struct tuning *tuning);
bool budget_allows_no_winner(const struct tuning *tuning); /* it stopped the search too early */
void budget_give_up(struct tuning *tuning);                /* finishes it, begun or not */

/* finals.c */
void finals_step(struct tuning *tuning);
void finals_forget(struct tuning *tuning);
bool finals_ready(const struct tuning *tuning);
json_t *finals_request(struct tuning *tuning);
void finals_take_outcome(struct tuning *tuning, const struct outcome *outcome);
