/* The devices of one model on this host, and the tunings that take turns on them. */
#pragma once

#include "tuning/tuning.h"

/* A station's right to its device. */
struct seat {
    struct device_claim *claim; /* NULL once the lane is over */
    enum claim_advice advice;
    bool prepared; /* its runner was told of the current tuning */
    bool wary;     /* it has stepped aside, so its next request first listens for foreign work */
    double sent_ms;
};

struct lane {
    struct job *job;
    const json_t *device;
    const struct platform *platform;
    struct station *stations;
    struct seat *seats; /* one for each station */
    size_t station_count;
    struct tuning **tunings;
    size_t tuning_count, current;
    double deadline_ms, stepped_ms;

    /* The payload's own GPU kernel, built like any other. */
    struct problem *utility_problem;
    char *utility_root;
    json_t *utility;
    struct error utility_error;
};

/* `first` names the device model and its ids. */
void lane_init(struct lane *lane, struct job *job, const json_t *first);
/* Those without a result go first, then the oldest, so that a budget does not always run out before
 * the same ones. */
void lane_add(struct lane *lane, struct tuning *tuning);
void lane_release(struct lane *lane);
bool lane_is_over(const struct lane *lane);
void lane_cancel(struct lane *lane);

void lane_take_utility(struct lane *lane, const struct built *built);
/* Takes the stations' outcomes, and moves the current tuning on. */
void lane_step(struct lane *lane);
/* Whether it or another job measures on the cores, or it waits to: then nothing may compile. */
bool lane_wants_quiet(const struct lane *lane);
/* Gives each idle station work. True if that finished trials without one. */
bool lane_dispatch(struct lane *lane);
