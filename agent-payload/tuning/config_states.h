/* Every config that a tuning has heard of, and how far each has come. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "platform/binary.h"
#include "protocol/trial.h"

enum config_stage {
    CONFIG_IDLE,
    CONFIG_COMPILING,
    CONFIG_READY,
    CONFIG_RUNNING,
    CONFIG_DONE,
    CONFIG_STAGES
};

/* What stands behind a trial's status. */
struct judgement {
    bool is_current; /* it comes of today's JUDGE_VERSION */
    bool unsteady, disputed;
    const char *remedy; /* kept like a message; or NULL */
    double refused_ms;
    bool is_against_other; /* the reference was not the default... */
    struct config against; /* ...but this config */
    bool is_overruled;     /* it was the reference itself, until that one proved it wrong */
};

struct audit_record {
    enum { AUDIT_AHEAD, AUDIT_NEARBY_AHEAD, AUDIT_OVER } stage;
    audit_checks passed;
    double deviation;
    json_t *unchecked;
    bool own_shape_only;
};

struct config_state {
    struct trial trial;
    double cost;           /* of the trial, under the objective */
    struct binary *binary; /* kept only while it may be launched again */
    json_t *needs;         /* see needs.c; NULL until known */
    uint64_t code;         /* of its machine code */
    uint64_t work;         /* of that and its launch: equal work need not be measured twice */
    const char *message;
    enum config_stage stage;
    size_t index; /* among all */
    bool in_space;
    bool reported;   /* this job has journalled a trial of it */
    bool batched;    /* its code has not been held against a lone build's */
    bool lone_asked; /* such a build is on its way */
    bool needs_asked;
    bool fails_without_features;
    bool cut_short;
    bool is_retried; /* its trial was held against a reference that has since been overruled */
    int64_t unusable_inputs; /* as in an entrant */
    struct judgement judgement;
    struct audit_record audit;
    bool revived; /* once dropped as slow, it is measured again in full */
    bool must_race;
    bool unraceable; /* outside the space and failing, so it has no trial to say so */
};

/* Its members never move, so a pointer to one stays good. {0} with `problem` set is an empty table.
 */
struct config_states {
    const struct problem *problem;
    struct config_state **all;
    size_t count, in_stage[CONFIG_STAGES];
    struct map by_config, by_message;
    struct strings messages;
    struct config_state **ready; /* oldest first */
    size_t ready_count;
};

void config_states_release(struct config_states *configs);
struct config_state *config_states_find(const struct config_states *configs,
                                        const struct config *config);
struct config_state *config_states_add(struct config_states *configs,
                                       const struct config *config); /* or finds */
void config_states_move(struct config_states *configs, struct config_state *entry,
                        enum config_stage stage);
/* A copy that lasts as long as the table, and that equal texts share. NULL and "" give NULL. */
const char *config_states_keep(struct config_states *configs, const char *text);
size_t config_states_in_flight(const struct config_states *configs);

bool config_has_time(const struct config_state *entry); /* done, ok and in the space */
bool config_precedes(const struct config_state *entry,
                     const struct config_state *other); /* or `other` is NULL */
const struct config_state *
config_states_best(const struct config_states *configs); /* pruned trials aside; or NULL */
/* A failed entry with the commonest cause, numbers aside, and how many share it. NULL if none. */
const struct config_state *config_states_commonest_failure(const struct config_states *configs,
                                                           size_t *sharing);
