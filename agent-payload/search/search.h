/* Chooses the configs to try. It is pure and asynchronous: ask while others are in flight, and tell
 * results in any order. It knows no back end and reads no clock, so a seed fixes its answers. */
#pragma once

#include "model/space/space.h"
#include "protocol/finish.h"
#include "protocol/trial.h"

struct search_options {
    const char *strategy; /* "auto", "exhaustive", "random" or "model" */
    uint64_t seed;
    int64_t trials;  /* the most to be told and asked, together; 0 is no limit */
    double budget_s; /* what the caller will allow; 0 is no limit. The caller enforces it. */
    int parallel;    /* for a replay: how many configs are compiled at once */
};

enum search_answer {
    SEARCH_TRY,  /* here is a config */
    SEARCH_WAIT, /* nothing until more is told */
    SEARCH_OVER, /* nothing more, unless the share or the quota grows */
};

struct search;

/* Borrows `space`. */
struct search *search_new(const struct space *space, const struct search_options *options);
void search_free(struct search *search);
DEFINE_SCOPED(search);

/* Asks only from the buckets whose bit is set; at first all are. May change at any time. */
void search_set_share(struct search *search, const uint64_t buckets[SPACE_BUCKETS / 64]);
/* Replaces `options.trials` by a limit on what is asked and claimed here, in all, so that other
 * hosts' trials do not use it up. 0 allows none. May change at any time. */
void search_set_quota(struct search *search, int64_t quota);
/* A `warm` line of docs/protocol.md: a trial from elsewhere, which guides and never counts. */
void search_hint(struct search *search, const json_t *record);

/* Never gives a config twice, nor one that was told or claimed. */
enum search_answer search_ask(struct search *search, struct config *out);
/* Marks a config that the caller tries unasked, such as the default, as in flight. */
void search_claim(struct search *search, const struct config *config);
/* Takes back one in flight that will not be told. It counts for nothing, and may be asked again. */
void search_withdraw(struct search *search, const struct config *config);
/* Any config, asked for or not; one outside the space is ignored. A later word on the same config
 * replaces the earlier. */
void search_tell(struct search *search, const struct trial *trial);
/* What a trial costs in wall time lately, all overlap included; `auto` decides by it. */
void search_set_cost(struct search *search, double trial_ms);

/* Whether results change what is asked next; if not, the caller may ask far ahead. */
bool search_is_adaptive(const struct search *search);
const char *search_strategy(const struct search *search); /* what `auto` has chosen so far */
double search_planned(const struct search *search); /* trials expected in all, told included */
/* After SEARCH_OVER: END_EXHAUSTED, END_CONVERGED or END_TRIALS, and a sentence for people. */
enum search_end search_end(const struct search *search);
const char *search_end_text(const struct search *search);
