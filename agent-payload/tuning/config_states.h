/* Every config that a tuning has heard of, and how far each has come. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "protocol/trial.h"

enum entry_state {
    ENTRY_IDLE,
    ENTRY_COMPILING,
    ENTRY_READY,
    ENTRY_RUNNING,
    ENTRY_DONE,
    ENTRY_STATES
};

struct entry {
    struct trial trial;
    double cost;     /* of the trial, under the objective */
    json_t *program; /* kept only while it may be launched again */
    json_t *needs;   /* see tuning/needs.h; NULL until known */
    uint64_t code;   /* of its machine code */
    uint64_t work;   /* of that and its launch: equal work need not be measured twice */
    const char *message;
    enum entry_state state;
    bool in_space;
    bool reported;   /* this job has journalled a trial of it */
    bool batched;    /* its code has not been held against a lone build's */
    bool lone_asked; /* such a build is on its way */
    bool needs_asked;
    bool fails_without_features;
    bool cut_short;
    bool revived; /* once dropped as slow, it is measured again in full */
    bool must_race;
    bool unraceable; /* outside the space and failing, so it has no trial to say so */
};

/* Entries never move, so a pointer to one stays good. {0} with `problem` set is an empty table. */
struct entries {
    const struct problem *problem;
    struct entry **all;
    size_t count, in_state[ENTRY_STATES];
    struct map by_config, by_message;
    struct strings messages;
    struct entry **ready; /* oldest first */
    size_t ready_count;
};

void entries_release(struct entries *entries);
bool entries_index(const struct entries *entries, const struct config *config, size_t *at);
struct entry *entries_find(const struct entries *entries, const struct config *config);
struct entry *entries_add(struct entries *entries, const struct config *config); /* or finds */
void entries_move(struct entries *entries, struct entry *entry, enum entry_state state);
void entries_set_message(struct entries *entries, struct entry *entry, const char *message);
size_t entries_in_flight(const struct entries *entries);

bool entry_has_time(const struct entry *entry); /* done, ok and in the space */
bool entry_precedes(const struct entry *entry, const struct entry *other); /* or `other` is NULL */
const struct entry *entries_best(const struct entries *entries); /* pruned trials aside; or NULL */
/* A failed entry with the commonest cause, numbers aside, and how many share it. NULL if none. */
const struct entry *entries_commonest_failure(const struct entries *entries, size_t *sharing);
