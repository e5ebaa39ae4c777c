/* The inside of a tuning, for the files of this folder. */
#pragma once

#include "search/search.h"
#include "tuning/config_states.h"
#include "tuning/tuning.h"

struct built_reference {
    struct config config;
    struct binary *binary; /* NULL until it is built */
};

struct finals {
    struct config_state *entrants[MAX_ENTRANTS];
    size_t count; /* 0 until they are chosen; any new trial sets it back */
    bool running;
    struct reply *reply; /* once they have raced */
};

/* What the framework's own search wants measured. */
struct config_batch {
    struct config_state **configs; /* NULL while there is none */
    size_t count;
    size_t done;        /* how much of it was, when that last grew... */
    double progress_ms; /* ...which was then */
    bool alone;         /* the other hosts of its share have fallen silent */
};

struct tuning {
    struct order_context *context;
    const struct ordered_tuning *ordered;
    const struct problem *problem;
    size_t task;
    enum { TUNING_WAITING, TUNING_ACTIVE, TUNING_FINISHED } state;
    const json_t *trial_annotations, *result_annotations;
    struct allotment allotment;
    bool owes_share;      /* the `share` event that confirms the allotment */
    json_t *early_trials; /* `known` ones that came before it began */

    struct tuning_start start;
    struct space *space;
    struct search *search;
    struct builder *builder;
    struct digest verdict;
    struct config_states configs;
    struct config_state *default_entry;
    struct config reference; /* the default, unless that has failed as one of a list */
    size_t reference_row;
    bool has_overruled;      /* evidence has put another config in the default's place */
    int64_t unusable_inputs; /* as in a request */
    const char *last_warning;
    struct built_reference *references;
    size_t reference_count;
    struct map by_work;
    struct config_batch batch;
    struct finals finals;

    bool paused; /* it has no device */
    bool default_built, announced, distrusts_batches;
    size_t reused, evaluated, lone_pending, faults_in_a_row;
    double best_cost, best_ms; /* of the best config so far; INFINITY without one */
    enum search_end end;       /* END_NONE while the search goes on */
    double began_ms, first_trial_ms, progress_ms;
};

static inline double now_ms_of(const struct tuning *tuning) {
    return tuning->context->clock_ms();
}

/* tuning.c */
void tuning_announce(struct tuning *tuning);
struct request tuning_request(const struct tuning *tuning, enum request_op op);
double tuning_timeout_s(const struct tuning *tuning);
int64_t tuning_trial_limit(const struct tuning *tuning); /* 0 for none */
void tuning_fail_reference(struct tuning *tuning, struct error *err);

/* sweep.c */
struct config_state *sweep_state_of(struct tuning *tuning, const struct config *config);
void sweep_learn(struct tuning *tuning, const json_t *record); /* a trial from elsewhere */
void sweep_try(struct tuning *tuning, struct config_state *entry, unsigned build_flags);
void sweep_feed(struct tuning *tuning);
void sweep_drop(struct tuning *tuning, struct config_state *entry);
void sweep_stop(struct tuning *tuning, enum search_end end);
/* Tells entry->trial as the latest of that config. `twin` did the same work, or is NULL. */
void sweep_settle(struct tuning *tuning, struct config_state *entry, const char *message,
                  const struct config_state *twin);
void sweep_fail(struct tuning *tuning, struct config_state *entry, enum trial_status status,
                const char *message);
bool sweep_next_request(struct tuning *tuning, struct request *out);
void sweep_take_back(struct tuning *tuning, const struct request *request);
void sweep_take_reply(struct tuning *tuning, const struct request *request,
                      const struct reply *reply);

/* judgements.c: what follows from a wrong result, for that config and for the reference. */
void judgements_learn(struct tuning *tuning, struct config_state *entry,
                      const struct trial_record *record);
void judgements_write(const struct tuning *tuning, const struct config_state *entry,
                      json_t *record);
void judgements_begin(const struct tuning *tuning, struct config_state *entry); /* of a new trial */
/* True if the request only met an input that is unfit for this kernel, and is to be made again. */
bool judgements_take_reply(struct tuning *tuning, const struct request *request,
                           const struct reply *reply);
void judgements_take_failure(struct tuning *tuning, struct config_state *entry,
                             const struct reply *reply);
void judgements_adopt_reference(struct tuning *tuning); /* that known trials name */
/* Tries again what an overruled reference judged, and fails what is barred. */
void judgements_revise(struct tuning *tuning);
/* Fails the tuning, and gives false, if no config can be crowned for what others have shown. */
bool judgements_allow_winner(struct tuning *tuning, double winner_ms, bool *is_disputed);

/* batch.c */
void batch_feed(struct tuning *tuning);

/* builds.c */
void builds_submit(struct tuning *tuning, const struct config *config, enum plan_kind kind,
                   unsigned flags);
void builds_ask_lone(struct tuning *tuning, struct config_state *entry);
void builds_ask_reference(struct tuning *tuning, const struct config *config);
/* Among a list of configs, the reference is the first that runs. Moves on to the next that may. */
void builds_skip_failed_references(struct tuning *tuning);
bool builds_complete(const struct tuning *tuning,
                     const struct config_state *entry); /* reference too */
/* Adds it to the request, with its reference and whatever is built of both. */
struct entrant *builds_add_entrant(const struct tuning *tuning, const struct config_state *entry,
                                   struct request *request);

/* needs.c finds out what another build must have to give a winner's code: a result's `build`. */
/* Starts the builds that will tell, unless they are on their way. True once `entry->needs` is set.
 */
bool needs_find(struct tuning *tuning, struct config_state *entry);
void needs_take(struct tuning *tuning, const struct built *built); /* one of BUILD_SURVEY */
json_t *needs_record(const struct config_state *winner);           /* NULL if there is no `build` */

/* tuning_share.c */
void share_set(struct tuning *tuning, const struct allotment *allotment);
void share_apply(const struct tuning *tuning); /* to the search */
bool share_holds(const struct tuning *tuning, const struct config *config);
void share_acknowledge(struct tuning *tuning);

/* budget.c */
double budget_share_ms(const struct budget *budget);
bool budget_stops_search(const struct tuning *tuning);
bool budget_allows_no_winner(const struct tuning *tuning); /* it stopped the search too early */

/* finals.c */
void finals_step(struct tuning *tuning);
void finals_forget(struct tuning *tuning);
bool finals_ready(const struct tuning *tuning);
struct request finals_request(struct tuning *tuning);
void finals_take_reply(struct tuning *tuning, const struct request *request,
                       const struct reply *reply);
