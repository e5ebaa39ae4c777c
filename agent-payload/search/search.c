#include "search/search.h"

#include "common/text.h"
#include "search/ledger.h"

#include <math.h>
#include <stdio.h>

enum strategy { STRATEGY_AUTO, STRATEGY_EXHAUSTIVE, STRATEGY_RANDOM, STRATEGY_MODEL };

static const char *const strategy_names[] = {"auto", "exhaustive", "random", "model"};

/* Goes through the space in order, to find what random draws keep missing. */
struct sweep {
    enum { SWEEP_UNUSED, SWEEP_UNDER_WAY, SWEEP_DONE } state;
    struct config at;
};

struct search {
    struct search_options options;
    enum strategy wanted, strategy;
    struct ledger ledger;
    struct rng rng;
    struct sweep sweep;
    double trial_ms;
    const char *end;
    char end_text[200];
};

struct search *search_new(const struct space *space, const struct search_options *options) {
    struct search *search = xcalloc(1, sizeof *search);
    search->options = *options;
    for (size_t i = 0; i < ARRAY_LEN(strategy_names); i++)
        if (text_equal(options->strategy, strategy_names[i]))
            search->wanted = i;
    search->strategy = search->wanted == STRATEGY_RANDOM ? STRATEGY_RANDOM : STRATEGY_EXHAUSTIVE;
    search->rng.state = rng_mix(options->seed);
    search->end = "";
    ledger_init(&search->ledger, space);
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    ledger_release(&search->ledger);
    free(search);
}

void search_set_share(struct search *search, const uint64_t buckets[SPACE_BUCKETS / 64]) {
    ledger_set_share(&search->ledger, buckets);
    search->sweep.state = SWEEP_UNUSED;
}

void search_hint(struct search *search, const json_t *record) {
    (void)search, (void)record;
}

void search_claim(struct search *search, const struct config *config) {
    ledger_claim(&search->ledger, config);
}

void search_tell(struct search *search, const struct trial *trial) {
    ledger_record(&search->ledger, trial);
}

void search_set_cost(struct search *search, double trial_ms) {
    search->trial_ms = trial_ms;
}

/* Any open config: in random order while draws still find one. False proves that none is left. */
static bool find_open(struct search *search, struct config *out) {
    const struct ledger *ledger = &search->ledger;
    struct sweep *sweep = &search->sweep;
    if (sweep->state == SWEEP_UNUSED) {
        if (ledger_draw(ledger, ANY_VARIANT, &search->rng, out))
            return true;
        bool any = ledger->share_fraction > 0 && space_size(ledger->space, NULL) > 0 &&
                   space_first(ledger->space, &sweep->at);
        sweep->state = any ? SWEEP_UNDER_WAY : SWEEP_DONE;
    }
    while (sweep->state == SWEEP_UNDER_WAY && !ledger_is_open(ledger, &sweep->at))
        if (!space_next(ledger->space, &sweep->at))
            sweep->state = SWEEP_DONE;
    *out = sweep->at;
    return sweep->state == SWEEP_UNDER_WAY;
}

enum search_answer search_ask(struct search *search, struct config *out) {
    struct ledger *ledger = &search->ledger;
    if (!find_open(search, out)) {
        search->end = "exhausted";
        snprintf(search->end_text, sizeof search->end_text, "tried all %zu configs", ledger->count);
        return SEARCH_OVER;
    }
    if (search->options.trials && ledger->count >= (size_t)search->options.trials) {
        search->end = "trials";
        snprintf(search->end_text, sizeof search->end_text, "reached %zu trials", ledger->count);
        return SEARCH_OVER;
    }
    ledger_claim(ledger, out);
    return SEARCH_TRY;
}

bool search_is_adaptive(const struct search *search) {
    return search->strategy == STRATEGY_MODEL;
}

const char *search_strategy(const struct search *search) {
    return strategy_names[search->strategy];
}

double search_planned(const struct search *search) {
    double all = search->ledger.count + ledger_open_count(&search->ledger);
    return search->options.trials ? fmin(all, search->options.trials) : all;
}

const char *search_end(const struct search *search) {
    return search->end;
}

const char *search_end_text(const struct search *search) {
    return search->end_text;
}
