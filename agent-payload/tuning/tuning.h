/* One problem, shape and device model, from its first compile to its result.
 *
 * A tuning decides, and does nothing itself: it asks a builder for binaries, hands out requests for
 * runners, and tells what it learns as events. It starts no process and reads only the clock that
 * it is given, so a test can play all those parts. Its owner does this:
 *
 *     if (tuning_begin(tuning, &start))
 *         tuning_start_search(tuning, builder);
 *     while (tuning_is_active(tuning)) {
 *         tuning_step(tuning, true);
 *         for each outcome of the builder:    tuning_take_built(tuning, &built);
 *         for each idle device:               tuning_next_request(tuning, &request), and run it;
 *         for each request that has ended:    tuning_take_reply(tuning, &request, &reply);
 *     }
 *     tuning_trim(tuning);
 *
 * Each config goes from idle through compiling, ready and running to done. When the search has
 * ended and none is left on that way, the best few race. The race's winner is audited, and if it
 * passes it is the result; else the others race again. */
#pragma once

#include "compile/builder.h"
#include "measure/runner_request.h"
#include "protocol/event.h"

/* What the tunings of an order have in common. */
struct order_context {
    struct options options;
    size_t workers;       /* compiles at once */
    const char *blob_dir; /* holds the files of `known` and `warm` */
    double (*clock_ms)(void);
    void (*emit)(void *listener, const struct event *event);
    void *listener;
    json_t *unsteady; /* [task, config] of each that is wrong now and then; the owner frees it */
    bool warned_of_foreign_work, warned_of_missing_file;
};

/* The job's time, as a tuning finds it when it begins. */
struct budget {
    double left_ms; /* until the job's deadline; INFINITY without one */
    size_t sharers; /* the tunings that this must suffice for, itself included */
    bool is_first;  /* no other has had any of it */
    double asked_s; /* its even share of --budget, for the record */
};

struct tuning_start {
    size_t slot_count; /* devices */
    bool shares_cores; /* they are the cores that compile */
    struct budget budget;
};

struct tuning;
/* Borrows all. `problem` is NULL for one that will only be finished. */
struct tuning *tuning_new(struct order_context *context, size_t task, const struct problem *problem,
                          const struct ordered_tuning *ordered);
void tuning_free(struct tuning *tuning);
/* Further fields for each of its trials, and for its result. Borrowed; each may be NULL. */
void tuning_annotate(struct tuning *tuning, const json_t *of_trials, const json_t *of_result);

bool tuning_is_waiting(const struct tuning *tuning); /* to begin */
bool tuning_is_active(const struct tuning *tuning);
/* False if that has finished it, as when `require` allows no config. */
bool tuning_begin(struct tuning *tuning, const struct tuning_start *start);
void tuning_start_search(struct tuning *tuning, struct builder *builder); /* which may finish it */
/* Asks for compiles and moves on to the race; call it after anything has happened. */
void tuning_step(struct tuning *tuning, bool may_compile);
void tuning_take_built(struct tuning *tuning, const struct built *built);
void tuning_take_message(struct tuning *tuning, const struct message *message); /* at any time */
/* It has had no device for that long, which costs it no budget. 0 says that it has one again. */
void tuning_excuse(struct tuning *tuning, double waited_ms);

/* The caller releases each request, after it has come back in one of the last two ways. */
struct request tuning_prepare_request(const struct tuning *tuning);
bool tuning_has_work(const struct tuning *tuning); /* for a device */
/* False if there is none, though it may have settled configs whose code another has run. */
bool tuning_next_request(struct tuning *tuning, struct request *out);
void tuning_take_reply(struct tuning *tuning, const struct request *request,
                       const struct reply *reply);
void tuning_take_back(struct tuning *tuning, const struct request *request); /* to be made again */

struct tuning_counts {
    size_t evaluated, compiling, in_flight;
};
struct tuning_counts tuning_counts(const struct tuning *tuning);

/* For a kind that searches itself, which names its configs a batch at a time. */
void tuning_set_batch(struct tuning *tuning, const struct config *configs, size_t count);
/* Once all of the batch is measured, here or by other hosts: its trials, which the caller frees. */
struct trial *tuning_take_batch(struct tuning *tuning, size_t *count);
void tuning_end_search(struct tuning *tuning, enum search_end end);

void tuning_emit(const struct tuning *tuning, struct event event); /* adds its id */
void tuning_note(const struct tuning *tuning, enum note_level level, const char *message);
/* Each tells its `finish`, whether it has begun or not. `key` is the spec's, or NULL. */
void tuning_finish(struct tuning *tuning, enum search_end end, const char *message);
void tuning_fail(struct tuning *tuning, const struct error *err, const char *key);
void tuning_give_up(struct tuning *tuning); /* the budget is spent */

/* What a finished tuning knows, until tuning_trim() frees that. */
enum tuning_choice {
    CHOICE_NONE,
    CHOICE_WORKS,   /* the winner, or else the best that ran */
    CHOICE_UNTRIED, /* the default, for want of time or of a share */
    CHOICE_SLOW,    /* none worked, and this one only took too long */
};
enum tuning_choice tuning_choice(const struct tuning *tuning, struct config *out);
/* Each config that ran, with the race's time where it has one. */
void tuning_visit_times(const struct tuning *tuning,
                        void (*visit)(void *context, const struct config *config, double time_ms),
                        void *context);
void tuning_trim(struct tuning *tuning);
