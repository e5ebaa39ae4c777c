#include "search/search.h"

#include "common/text.h"
#include "search/model.h"
#include "search/policy.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    TRIALS_TO_TRUST_COST = 8,
    HINTED_SWEEP_TRIALS = 3, /* a sweep starts with the hints' best, to prune the others by */
    NO_QUOTA = -1,
};

static const char *const strategy_names[] = {"auto", "exhaustive", "random", "model"};

/* Goes through the space in order, to find what random draws keep missing. */
struct sweep {
    enum { SWEEP_UNUSED, SWEEP_UNDER_WAY, SWEEP_DONE } state;
    struct config at;
};

struct search {
    struct search_options options;
    int64_t quota;
    enum strategy wanted, latest; /* `latest` made the last proposal */
    struct ledger ledger;
    struct rng rng;
    struct sweep sweep;
    struct model *model; /* made when first needed */
    bool is_hinted;
    double trial_ms;
    const char *end;
    char end_text[200];
};

struct search *search_new(const struct space *space, const struct search_options *options) {
    struct search *search = xcalloc(1, sizeof *search);
    search->options = *options;
    search->quota = NO_QUOTA;
    for (size_t i = 0; i < ARRAY_LEN(strategy_names); i++)
        if (text_equal(options->strategy, strategy_names[i]))
            search->wanted = i;
    search->rng.state = rng_mix(options->seed);
    search->end = "";
    ledger_init(&search->ledger, space);
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    model_free(search->model);
    ledger_release(&search->ledger);
    free(search);
}

static struct model *model_of(struct search *search) {
    if (!search->model)
        search->model = model_new(&search->ledger, rng_next(&search->rng));
    return search->model;
}

void search_set_share(struct search *search, const uint64_t buckets[SPACE_BUCKETS / 64]) {
    ledger_set_share(&search->ledger, buckets);
    search->sweep.state = SWEEP_UNUSED;
}

void search_set_quota(struct search *search, int64_t quota) {
    search->quota = MAX(quota, 0);
}

void search_hint(struct search *search, const json_t *record) {
    if (search->wanted != STRATEGY_RANDOM)
        search->is_hinted |= model_hint(model_of(search), record);
}

void search_claim(struct search *search, const struct config *config) {
    ledger_claim(&search->ledger, config);
}

void search_withdraw(struct search *search, const struct config *config) {
    ledger_withdraw(&search->ledger, config);
    search->sweep.state = SWEEP_UNUSED;
}

void search_tell(struct search *search, const struct trial *trial) {
    ledger_record(&search->ledger, trial);
}

void search_set_cost(struct search *search, double trial_ms) {
    search->trial_ms = isfinite(trial_ms) ? fmax(trial_ms, 0) : 0;
}

static struct allowance allowance_of(const struct search *search) {
    const struct ledger *ledger = &search->ledger;
    size_t fresh = ledger_fresh(ledger);
    struct allowance left = {INFINITY, INFINITY};
    if (fresh >= TRIALS_TO_TRUST_COST)
        left.trial_ms = search->trial_ms;
    if (search->quota != NO_QUOTA)
        left.trials = fmax((double)search->quota - ledger->claimed, 0);
    else if (search->options.trials)
        left.trials = fmax((double)search->options.trials - ledger->count, 0);
    if (search->options.budget_s > 0)
        left.time_ms = fmax(search->options.budget_s * 1000 - fresh * left.trial_ms, 0);
    return left;
}

static enum strategy strategy_of(const struct search *search) {
    if (search->wanted != STRATEGY_AUTO)
        return search->wanted;
    return policy_choose(&search->ledger, allowance_of(search), search->latest);
}

/* Any open config: in random order while draws still find one. */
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

PRINTF_LIKE(3)
static enum search_answer end(struct search *search, const char *reason, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(search->end_text, sizeof search->end_text, format, args);
    va_end(args);
    search->end = reason;
    return SEARCH_OVER;
}

/* Such as "312 of 4362 configs". */
static char *coverage(const struct ledger *ledger) {
    bool exact = false;
    double size = space_size(ledger->space, &exact);
    return xprintf(exact && size < 1e15 ? "%zu of %.0f configs" : "%zu of about %.2g configs",
                   ledger->count, size);
}

static enum search_answer end_exhausted(struct search *search) {
    const struct ledger *ledger = &search->ledger;
    bool exact = false;
    double size = space_size(ledger->space, &exact);
    if (ledger->share_fraction < 1)
        return end(search, "exhausted", "tried all %zu configs of this host's share",
                   ledger->in_share);
    if (!exact && size > ledger->count)
        return end(search, "converged", "found no more than %zu configs that `require` allows",
                   ledger->count);
    if (ledger->count == 1)
        return end(search, "exhausted", "tried the only config");
    return end(search, "exhausted", "tried all %zu configs", ledger->count);
}

static enum search_answer end_converged(struct search *search) {
    const struct ledger *ledger = &search->ledger;
    AUTO_FREE char *tried = coverage(ledger);
    if (ledger->best_ms == INFINITY)
        return end(search, "converged", "gave up after %s, none of which worked", tried);
    return end(search, "converged", "converged after %s: the last %zu trials gained less than %g%%",
               tried, ledger->told - ledger->told_at_gain, GAIN_THAT_MATTERS * 100);
}

static enum search_answer end_at_limit(struct search *search) {
    AUTO_FREE char *tried = coverage(&search->ledger);
    return end(search, "trials", "reached the limit on trials after %s", tried);
}

static bool propose(struct search *search, enum strategy strategy, struct config *out) {
    bool is_guided = strategy == STRATEGY_MODEL ||
                     (search->is_hinted && search->ledger.count <= HINTED_SWEEP_TRIALS);
    return (is_guided && model_propose(model_of(search), out)) || find_open(search, out);
}

enum search_answer search_ask(struct search *search, struct config *out) {
    struct ledger *ledger = &search->ledger;
    struct allowance left = allowance_of(search);
    enum strategy strategy = strategy_of(search);
    bool is_stale = policy_patience_left(ledger, left, strategy) == 0;
    if (is_stale && ledger->pending)
        return SEARCH_WAIT; /* one of them may be a gain */
    if (is_stale || left.trials == 0) {
        if (!find_open(search, out))
            return end_exhausted(search);
        return is_stale ? end_converged(search) : end_at_limit(search);
    }
    if (!propose(search, strategy, out))
        return end_exhausted(search);
    search->latest = strategy;
    ledger_claim(ledger, out);
    return SEARCH_TRY;
}

bool search_is_adaptive(const struct search *search) {
    return strategy_of(search) == STRATEGY_MODEL;
}

const char *search_strategy(const struct search *search) {
    return strategy_names[strategy_of(search)];
}

double search_planned(const struct search *search) {
    const struct ledger *ledger = &search->ledger;
    if (*search->end && search->sweep.state == SWEEP_DONE)
        return ledger->count;
    struct allowance left = allowance_of(search);
    double more = fmin(ledger_open_count(ledger), left.trials);
    double unasked = policy_patience_left(ledger, left, strategy_of(search)) - ledger->pending;
    if (left.trial_ms > 0)
        unasked = fmin(unasked, floor(left.time_ms / left.trial_ms) - ledger->pending);
    return ledger->count + fmax(fmin(more, unasked), 0);
}

const char *search_end(const struct search *search) {
    return search->end;
}

const char *search_end_text(const struct search *search) {
    return search->end_text;
}
