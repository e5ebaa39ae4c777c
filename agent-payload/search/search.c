#include "search/search.h"

#include "base/text.h"
#include "search/model.h"
#include "search/policy.h"

#include <ctype.h>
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
struct search_sweep {
    enum { SWEEP_UNUSED, SWEEP_UNDER_WAY, SWEEP_DONE } state;
    struct config at;
};

struct search {
    struct search_options options;
    int64_t quota;
    enum strategy wanted, latest; /* `latest` made the last proposal */
    struct logbook logbook;
    struct rng rng;
    struct search_sweep sweep;
    struct model *model; /* made when first needed */
    bool is_hinted;
    double trial_ms;
    enum search_end end;
    char end_text[200], framework_end_text[80];
};

struct search *search_new(const struct space *space, const struct search_options *options) {
    struct search *search = xcalloc(1, sizeof *search);
    const char *framework = space_problem(space)->framework;
    if (framework && *framework)
        snprintf(search->framework_end_text, sizeof search->framework_end_text,
                 "%c%.40s's search has ended", toupper((unsigned char)*framework), framework + 1);
    search->options = *options;
    search->quota = NO_QUOTA;
    for (size_t i = 0; i < ARRAY_LEN(strategy_names); i++)
        if (text_equal(options->strategy, strategy_names[i]))
            search->wanted = i;
    search->rng.state = rng_mix(options->seed);
    logbook_init(&search->logbook, space);
    return search;
}

void search_free(struct search *search) {
    if (!search)
        return;
    model_free(search->model);
    logbook_release(&search->logbook);
    free(search);
}

static struct model *model_of(struct search *search) {
    if (!search->model)
        search->model = model_new(&search->logbook, rng_next(&search->rng));
    return search->model;
}

void search_set_share(struct search *search, const uint64_t buckets[SPACE_BUCKETS / 64]) {
    logbook_set_share(&search->logbook, buckets);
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
    logbook_claim(&search->logbook, config);
}

void search_withdraw(struct search *search, const struct config *config) {
    logbook_withdraw(&search->logbook, config);
    search->sweep.state = SWEEP_UNUSED;
}

void search_tell(struct search *search, const struct trial *trial) {
    logbook_record(&search->logbook, trial);
}

void search_set_cost(struct search *search, double trial_ms) {
    search->trial_ms = isfinite(trial_ms) ? fmax(trial_ms, 0) : 0;
}

static struct allowance allowance_of(const struct search *search) {
    const struct logbook *logbook = &search->logbook;
    size_t fresh = logbook_fresh(logbook);
    struct allowance left = {INFINITY, INFINITY};
    if (fresh >= TRIALS_TO_TRUST_COST)
        left.trial_ms = search->trial_ms;
    if (search->quota != NO_QUOTA)
        left.trials = fmax((double)search->quota - logbook->claimed, 0);
    else if (search->options.trials)
        left.trials = fmax((double)search->options.trials - logbook->count, 0);
    if (search->options.budget_s > 0)
        left.time_ms = fmax(search->options.budget_s * 1000 - fresh * left.trial_ms, 0);
    return left;
}

static enum strategy strategy_of(const struct search *search) {
    if (search->wanted != STRATEGY_AUTO)
        return search->wanted;
    return policy_choose(&search->logbook, allowance_of(search), search->latest);
}

/* Any open config: in random order while draws still find one. */
static bool find_open(struct search *search, struct config *out) {
    const struct logbook *logbook = &search->logbook;
    struct search_sweep *sweep = &search->sweep;
    if (sweep->state == SWEEP_UNUSED) {
        if (logbook_draw(logbook, ANY_VARIANT, &search->rng, out))
            return true;
        bool any = logbook->share_fraction > 0 && space_size(logbook->space, NULL) > 0 &&
                   space_first(logbook->space, &sweep->at);
        sweep->state = any ? SWEEP_UNDER_WAY : SWEEP_DONE;
    }
    while (sweep->state == SWEEP_UNDER_WAY && !logbook_is_open(logbook, &sweep->at))
        if (!space_next(logbook->space, &sweep->at))
            sweep->state = SWEEP_DONE;
    *out = sweep->at;
    return sweep->state == SWEEP_UNDER_WAY;
}

PRINTF_LIKE(3)
static enum search_answer end(struct search *search, enum search_end reason, const char *format,
                              ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(search->end_text, sizeof search->end_text, format, args);
    va_end(args);
    search->end = reason;
    return SEARCH_OVER;
}

/* Such as "312 of 4362 configs". */
static char *coverage(const struct logbook *logbook) {
    bool exact = false;
    double size = space_size(logbook->space, &exact);
    if (!exact && size <= logbook->count)
        return xprintf("%zu configs", logbook->count);
    return xprintf(exact ? "%zu of %.0f configs" : "%zu of about %.2g configs", logbook->count,
                   size);
}

static enum search_answer end_exhausted(struct search *search) {
    const struct logbook *logbook = &search->logbook;
    bool exact = false;
    double size = space_size(logbook->space, &exact);
    if (exact && logbook->share_fraction < 1)
        return end(search, END_EXHAUSTED, "tried all %zu configs of this host's share",
                   logbook->in_share);
    if (!exact || size > logbook->count) /* the walk may have given up at a gap */
        return end(search, END_CONVERGED,
                   "found no further config that `require` allows, after %zu", logbook->count);
    if (logbook->count == 1)
        return end(search, END_EXHAUSTED, "tried the only config");
    return end(search, END_EXHAUSTED, "tried all %zu configs", logbook->count);
}

static enum search_answer end_converged(struct search *search) {
    const struct logbook *logbook = &search->logbook;
    AUTO_FREE char *tried = coverage(logbook);
    if (logbook->best_ms == INFINITY)
        return end(search, END_CONVERGED, "gave up after %s, none of which worked", tried);
    return end(search, END_CONVERGED,
               "converged after %s: the last %zu trials gained less than %g%%", tried,
               logbook->told - logbook->told_at_gain, GAIN_THAT_MATTERS * 100);
}

static enum search_answer end_at_limit(struct search *search) {
    AUTO_FREE char *tried = coverage(&search->logbook);
    return end(search, END_TRIALS, "reached the limit on trials after %s", tried);
}

static bool propose(struct search *search, enum strategy strategy, struct config *out) {
    bool is_guided = strategy == STRATEGY_MODEL ||
                     (search->is_hinted && search->logbook.count <= HINTED_SWEEP_TRIALS);
    return (is_guided && model_propose(model_of(search), out)) || find_open(search, out);
}

enum search_answer search_ask(struct search *search, struct config *out) {
    struct logbook *logbook = &search->logbook;
    struct allowance left = allowance_of(search);
    enum strategy strategy = strategy_of(search);
    bool is_stale = policy_patience_left(logbook, left, strategy) == 0;
    if (is_stale && logbook->pending)
        return SEARCH_WAIT; /* one of them may be a gain */
    if (is_stale || left.trials == 0) {
        if (!find_open(search, out))
            return end_exhausted(search);
        return is_stale ? end_converged(search) : end_at_limit(search);
    }
    if (!propose(search, strategy, out))
        return end_exhausted(search);
    search->latest = strategy;
    logbook_claim(logbook, out);
    return SEARCH_TRY;
}

/* The kernel's framework chooses its own configs, and this search only hears of them. */
static bool is_frameworks(const struct search *search) {
    return space_problem(search->logbook.space)->kind->searches_itself;
}

bool search_is_adaptive(const struct search *search) {
    return is_frameworks(search) || strategy_of(search) == STRATEGY_MODEL;
}

const char *search_strategy(const struct search *search) {
    const char *framework = space_problem(search->logbook.space)->framework;
    return is_frameworks(search) ? framework : strategy_names[strategy_of(search)];
}

double search_planned(const struct search *search) {
    const struct logbook *logbook = &search->logbook;
    if (search->end && search->sweep.state == SWEEP_DONE)
        return logbook->count;
    struct allowance left = allowance_of(search);
    double more = fmin(logbook_open_count(logbook), left.trials);
    double unasked = policy_patience_left(logbook, left, strategy_of(search)) - logbook->pending;
    if (left.trial_ms > 0)
        unasked = fmin(unasked, floor(left.time_ms / left.trial_ms) - logbook->pending);
    return logbook->count + fmax(fmin(more, unasked), 0);
}

enum search_end search_end(const struct search *search) {
    return search->end;
}

const char *search_end_text(const struct search *search) {
    return is_frameworks(search) ? search->framework_end_text : search->end_text;
}
