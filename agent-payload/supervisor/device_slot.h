/* One device and its runner, as the supervisor sees them. A slot enforces deadlines, replaces a
 * runner that dies, and repeats a crash in a fresh one before it believes it.
 *
 * A slot starts a runner when a request needs one. The exception is an executor with a setup of its
 * own, which runs a program: discovery.h starts that runner, and says when it can take requests. */
#pragma once

#include "measure/runner.h"
#include "queue/sharing_policy.h"
#include "tuning/tuning.h"

struct device_slot {
    struct runner_setup setup;
    struct child runner;
    struct child spare;     /* kept once a runner has crashed; it has the driver but no context */
    struct child retired;   /* killed, and not yet waited for */
    struct request request; /* OP_NONE while idle */
    bool is_delivered;      /* else it waits for a program to reach its call again */
    bool used;              /* this runner has run another config */
    bool faulted;           /* the host has already failed this request once */
    bool has_crashed;
    bool has_waiting_program; /* in the call that is being tuned */
    bool has_exited;          /* its runner ended by itself while idle, with this: */
    int exit_status;
    double since_ms; /* when it last became busy or idle */
    double sent_ms, polled_ms;
    struct profile *profile;

    /* These are its group's to keep. */
    struct device_claim *claim; /* NULL once the group is over */
    enum claim_advice advice;
    bool prepared; /* its runner was told of the tuning at hand */
    bool wary;     /* it has stepped aside, so its next request first listens for foreign work */
};

void slot_init(struct device_slot *slot, const struct runner_setup *setup, struct profile *profile);
void slot_release(struct device_slot *slot);
/* Ends its processes, which frees the device. Any request goes back to `tuning`, unless NULL. */
void slot_vacate(struct device_slot *slot, struct tuning *tuning);
/* For the next tuning: replaces its runners if they were started for other needs. */
void slot_suit(struct device_slot *slot, const struct executor *executor,
               const struct problem *problem);
/* Starts a runner with that executor's setup, which inherits `passed_fd`. */
MUST_USE bool slot_start_program(struct device_slot *slot, const void *setup, int passed_fd,
                                 struct error *err);

bool slot_is_free(const struct device_slot *slot);                 /* for a request, now */
void slot_send(struct device_slot *slot, struct request *request); /* takes it over */
/* Call when child_watch(&slot->runner) is ready, and at least every 100 ms. True once the request
 * has ended; the caller then releases both. */
bool slot_poll(struct device_slot *slot, struct request *request, struct reply *reply);
