/* One device and its runner, as the supervisor sees them. A station enforces deadlines, replaces a
 * runner that dies, and repeats a crash in a fresh one before it believes it. */
#pragma once

#include "measure/runner.h"
#include "protocol/trial.h"

struct station {
    struct runner_setup setup;
    struct child runner;
    struct child spare;   /* kept once a runner has crashed; it has the driver but no context */
    struct child retired; /* killed, and not yet waited for */
    json_t *request;      /* NULL while idle */
    bool used;            /* this runner has run another config */
    bool faulted;         /* the host has already failed this request once */
    bool has_crashed;
    double since_ms; /* when it last became busy or idle */
    double polled_ms;
    json_t *profile;
};

/* How a request ended. */
struct outcome {
    json_t *request, *reply; /* the caller's; there may be no reply */
    enum trial_status status;
    enum bench_stage stage; /* where it failed */
    size_t entrant;         /* and with which of a race's entries */
    struct error error;
};

void station_init(struct station *station, const struct platform *platform, const char *device_id,
                  const struct task *tasks, json_t *profile);
void station_release(struct station *station);
/* Ends its processes, which frees the device, and forgets any request. */
void station_vacate(struct station *station);

/* Replaces its runners if they were started for a problem that asks otherwise of the device. */
void station_suit(struct station *station, const struct problem *problem);
void station_send(struct station *station, json_t *request); /* takes the reference */
/* Call when child_watch(&station->runner) is ready, and at least every 100 ms. True once the
 * request has ended. */
bool station_poll(struct station *station, struct outcome *out);
