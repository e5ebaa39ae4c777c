#include "model/space/space_walk.h"

enum { MAX_REMEMBERED = 1 << 18 };

enum outcome { OUTCOME_UNKNOWN, OUTCOME_TRUE, OUTCOME_FALSE, OUTCOME_FAILED };

static uint64_t clause_params(const struct ruleset *rules, const struct clause *clause) {
    return clause->expr->reads.params & rules->params;
}

static void add_clauses(struct ruleset *rules, const struct rule *rule, const struct expr *expr) {
    if (expr->op == EXPR_AND) {
        for (unsigned i = 0; i < expr->count; i++)
            add_clauses(rules, rule, expr->operands[i]);
        return;
    }
    struct clause *clause = APPEND(rules->clauses, rules->clause_count);
    *clause = (struct clause){expr, rule};
    double cases = 1;
    FOR_EACH_PARAM(param, clause_params(rules, clause)) {
        cases *= rules->problem->params[param].total;
    }
    if (cases <= MAX_REMEMBERED)
        clause->outcomes = xcalloc(cases, 1);
}

void ruleset_init(struct ruleset *rules, const struct point *point, uint16_t variant) {
    const struct problem *problem = point->problem;
    *rules = (struct ruleset){.problem = problem, .variant = variant};
    point_env(point, &rules->env);
    rules->env.config = (struct config){.index = {variant}};
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].use != USE_VARIANT &&
            config_is_active(problem, &rules->env.config, i))
            rules->params |= param_bit(i);
    for (size_t i = 0; i < problem->parts->rule_count; i++) {
        const struct rule *rule = &problem->parts->rules[i];
        if (rule->variant < 0 || rule->variant == variant)
            add_clauses(rules, rule, rule->expr);
    }
}

void ruleset_release(struct ruleset *rules) {
    for (size_t i = 0; i < rules->clause_count; i++)
        free(rules->clauses[i].outcomes);
    free(rules->clauses);
}

static enum outcome evaluate(const struct ruleset *rules, const struct expr *expr) {
    struct error ignored;
    bool truth = false;
    if (!expr_test(expr, &rules->env, &truth, &ignored))
        return OUTCOME_FAILED;
    return truth ? OUTCOME_TRUE : OUTCOME_FALSE;
}

static enum outcome outcome_of(const struct ruleset *rules, struct clause *clause) {
    if (!clause->outcomes)
        return evaluate(rules, clause->expr);
    size_t at = 0;
    FOR_EACH_PARAM(param, clause_params(rules, clause)) {
        at = at * rules->problem->params[param].total + rules->env.config.index[param];
    }
    if (clause->outcomes[at] == OUTCOME_UNKNOWN)
        clause->outcomes[at] = evaluate(rules, clause->expr);
    return clause->outcomes[at];
}

bool ruleset_allows(struct ruleset *rules, uint64_t params) {
    for (size_t i = 0; i < rules->clause_count; i++) {
        struct clause *clause = &rules->clauses[i];
        uint64_t reads = clause_params(rules, clause);
        if ((!reads || reads & params) && outcome_of(rules, clause) != OUTCOME_TRUE)
            return false;
    }
    return true;
}

uint64_t ruleset_tied_to(const struct ruleset *rules, size_t param) {
    uint64_t tied = param_bit(param);
    for (uint64_t before = 0; before != tied;) {
        before = tied;
        for (size_t i = 0; i < rules->clause_count; i++)
            if (clause_params(rules, &rules->clauses[i]) & tied)
                tied |= clause_params(rules, &rules->clauses[i]);
    }
    return tied;
}

static uint16_t domain_at(struct domain domain, size_t position) {
    return domain.indexes ? domain.indexes[position] : position;
}

static struct bounds domain_bounds(const struct param *param, struct domain domain) {
    struct bounds bounds = bounds_of_value(param->values[domain.count ? domain_at(domain, 0) : 0]);
    for (size_t i = 1; i < domain.count; i++)
        bounds = bounds_join(bounds, bounds_of_value(param->values[domain_at(domain, i)]));
    return bounds;
}

/* How much nearer to being bound `param` brings the clauses. */
static double urgency(const struct space_walk *walk, size_t clause_count, uint64_t unbound,
                      size_t param) {
    double sum = 0;
    for (size_t i = 0; i < clause_count; i++) {
        const struct clause *clause = &walk->rules->clauses[i];
        uint64_t missing = clause_params(walk->rules, clause) & unbound;
        double count = __builtin_popcountll(missing);
        if (missing & param_bit(param))
            sum += clause == walk->must_fail ? 1e6 : 1 / (count * count * count);
    }
    return sum;
}

static size_t most_urgent(const struct space_walk *walk, size_t clause_count, uint64_t unbound) {
    size_t best = 0;
    double best_urgency = -1;
    FOR_EACH_PARAM(param, unbound) {
        double candidate = urgency(walk, clause_count, unbound, param);
        if (candidate > best_urgency) {
            best = param;
            best_urgency = candidate;
        }
    }
    return best;
}

static enum outcome wanted_of(const struct space_walk *walk, const struct clause *clause) {
    return clause == walk->must_fail ? OUTCOME_FAILED : OUTCOME_TRUE;
}

static void add_check(struct walk_level *level, struct clause *clause, uint64_t reads) {
    struct walk_check *check = APPEND(level->checks, level->check_count);
    *check = (struct walk_check){clause, reads, !(reads & level->unbound), .expr = clause->expr};
    if (check->is_bound && !clause->outcomes)
        check->residual = residual_new(clause->expr, level->param);
    if (!check->is_bound || !clause->outcomes)
        check->steps = clause->expr->nodes / (check->is_bound ? 6 : 2);
}

static void add_level(struct space_walk *walk, const struct walk_request *request, size_t index,
                      uint64_t unbound) {
    struct ruleset *rules = walk->rules;
    const struct param *param = &rules->problem->params[index];
    struct walk_level *level = &walk->levels[walk->depth++];
    level->param = index;
    level->unbound = unbound;
    level->domain =
        request->domains ? request->domains[index] : (struct domain){.count = param->count};
    walk->open[index] = domain_bounds(param, level->domain);
    for (size_t i = 0; i < request->clause_count; i++) {
        uint64_t reads = clause_params(rules, &rules->clauses[i]);
        if (reads & param_bit(index) && !(reads & ~request->params))
            add_check(level, &rules->clauses[i], reads);
    }
}

struct space_walk *space_walk_new(struct ruleset *rules, struct walk_request request) {
    struct space_walk *walk = xcalloc(1, sizeof *walk);
    walk->rules = rules;
    if (request.last_must_fail)
        walk->must_fail = &rules->clauses[request.clause_count - 1];
    for (uint64_t unbound = request.params; unbound;) {
        size_t param = request.written_order ? (size_t)__builtin_ctzll(unbound)
                                             : most_urgent(walk, request.clause_count, unbound);
        unbound &= ~param_bit(param);
        add_level(walk, &request, param, unbound);
    }
    for (size_t i = 0; i < request.clause_count; i++)
        if (!clause_params(rules, &rules->clauses[i]) &&
            outcome_of(rules, &rules->clauses[i]) != wanted_of(walk, &rules->clauses[i]))
            walk->hopeless = true;
    return walk;
}

void space_walk_free(struct space_walk *walk) {
    for (size_t i = 0; walk && i < walk->depth; i++) {
        for (size_t k = 0; k < walk->levels[i].check_count; k++)
            residual_free(walk->levels[i].checks[k].residual);
        free(walk->levels[i].checks);
    }
    free(walk);
}

static bool may_be_met(const struct space_walk *walk, const struct clause *clause,
                       uint64_t unbound) {
    struct bounds bounds = bounds_of(clause->expr, &walk->rules->env, unbound, walk->open);
    return clause == walk->must_fail ? bounds.may_fail : !bounds_are_false(bounds);
}

static bool is_met(const struct space_walk *walk, const struct walk_check *check) {
    enum outcome outcome = check->clause->outcomes ? outcome_of(walk->rules, check->clause)
                                                   : evaluate(walk->rules, check->expr);
    return outcome == wanted_of(walk, check->clause);
}

/* Before a level tries its values, under new choices above it. */
static void prepare(const struct space_walk *walk, const struct walk_level *level) {
    for (size_t i = 0; i < level->check_count; i++)
        if (level->checks[i].residual)
            level->checks[i].expr = residual_refresh(level->checks[i].residual, &walk->rules->env);
}

/* Chooses a value, and gives the parameters to blame if a clause is against it, else 0. */
static uint64_t choose(struct space_walk *walk, const struct walk_level *level, size_t position) {
    walk->steps_left--;
    walk->rules->env.config.index[level->param] = domain_at(level->domain, position);
    for (size_t i = 0; i < level->check_count; i++) {
        const struct walk_check *check = &level->checks[i];
        walk->steps_left -= check->steps;
        if (check->is_bound ? !is_met(walk, check)
                            : !may_be_met(walk, check->clause, level->unbound))
            return check->reads;
    }
    return 0;
}

/* A prime above any count of values visits each once, whatever it is multiplied by. */
static size_t random_stride(struct rng *rng, size_t count) {
    static const size_t primes[] = {65537, 65539, 65543, 65551, 65557, 65563, 65579, 65581};
    return primes[rng_below(rng, ARRAY_LEN(primes))] % count;
}

/* Tries the values from `first` on. Otherwise `*blame` gets the parameters that caused the failure:
 * a level that is not among them need not try its other values (conflict-directed backjumping). */
static bool descend(struct space_walk *walk, size_t depth, size_t first, uint64_t *blame) {
    if (depth == walk->depth) {
        *blame = UINT64_MAX;
        return !walk->visit || !walk->visit(walk->context);
    }
    const struct walk_level *level = &walk->levels[depth];
    size_t count = level->domain.count;
    bool shuffled = walk->shuffle && count > 1;
    size_t position = shuffled ? rng_below(walk->shuffle, count) : first;
    size_t stride = shuffled ? random_stride(walk->shuffle, count) : 1;
    *blame = 0;
    prepare(walk, level);
    for (size_t tried = first; tried < count && walk->steps_left >= 0; tried++) {
        uint64_t culprits = choose(walk, level, position);
        if (!culprits && descend(walk, depth + 1, 0, &culprits))
            return true;
        if (!(culprits & param_bit(level->param))) {
            *blame = culprits;
            return false;
        }
        *blame |= culprits;
        position += position + stride < count ? stride : stride - count;
    }
    return false;
}

bool space_walk_find(struct space_walk *walk) {
    uint64_t blame = 0;
    return !walk->hopeless && descend(walk, 0, 0, &blame);
}

bool walk_find_next(struct space_walk *walk) {
    for (size_t depth = walk->depth; depth--;) {
        uint64_t blame = 0;
        size_t current = walk->rules->env.config.index[walk->levels[depth].param];
        if (descend(walk, depth, current + 1, &blame))
            return true;
    }
    return false;
}

double space_walk_probe(struct space_walk *walk, struct rng *rng) {
    double paths = !walk->hopeless;
    for (size_t depth = 0; depth < walk->depth && paths > 0; depth++) {
        const struct walk_level *level = &walk->levels[depth];
        size_t allowed = 0, kept = 0;
        prepare(walk, level);
        for (size_t position = 0; position < level->domain.count; position++)
            if (!choose(walk, level, position) && rng_below(rng, ++allowed) == 0)
                kept = position;
        paths *= allowed;
        walk->rules->env.config.index[level->param] = domain_at(level->domain, kept);
    }
    return paths;
}
