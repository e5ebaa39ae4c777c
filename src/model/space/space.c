#include "model/space/space.h"

#include "base/map.h"
#include "model/space/space_census.h"

/* How many steps a walk may take before it gives up. */
enum { FAULT_STEPS = 400000, FIND_STEPS = 3000000, GAP_STEPS = 100000000 };
enum { OPEN_SIZE = 1000 }; /* a guess at how many configs a framework's own search makes up */

/* One variant's part of the space. */
struct space_branch {
    struct ruleset rules;
    struct space_walk *in_order; /* these two are made when first needed */
    struct census *census;
    size_t *rows, row_count; /* in a space of a table, instead of all the above */
};

struct space {
    struct point point;
    const struct config_table *table;
    struct space_branch *branches; /* for each variant, searched or not */
    size_t branch_count;
    char **why_empty; /* a place for the sentence */
};

static struct space *space_alloc(struct point point) {
    struct space *space = xcalloc(1, sizeof *space);
    space->point = point;
    space->branch_count = problem_has_variants(point.problem) ? point.problem->params[0].total : 1;
    space->branches = xcalloc(space->branch_count, sizeof *space->branches);
    space->why_empty = xcalloc(1, sizeof *space->why_empty);
    return space;
}

static bool find(struct ruleset *rules, struct walk_request request, int64_t steps, bool *gave_up) {
    request.params = rules->params;
    SCOPED(space_walk) *walk = space_walk_new(rules, request);
    walk->steps_left = steps;
    bool found = space_walk_find(walk);
    if (gave_up)
        *gave_up = !found && walk->steps_left < 0;
    return found;
}

static bool report_fault(const struct ruleset *rules, const struct clause *clause,
                         struct error *err) {
    bool truth = false;
    if (expr_test(clause->expr, &rules->env, &truth, err))
        return true;
    AUTO_JSON json_t *config = config_to_json(rules->problem, &rules->env.config);
    AUTO_BUF struct buf where = {0};
    buf_puts(&where, json_object_size(config) ? " for " : "");
    assignments_format(&where, config);
    if (!err->hint[0])
        error_format_hint(err, "rules are checked in order: put one before it that refuses this");
    return error_wrap(err, "cannot evaluate the `require` rule '%s'%s", clause->rule->text,
                      buf_text(&where));
}

/* Looks for a config that reaches a clause and cannot be evaluated there. */
static bool check_rules(struct ruleset *rules, struct error *err) {
    for (size_t i = 0; i < rules->clause_count; i++) {
        struct walk_request request = {.clause_count = i + 1, .last_must_fail = true};
        if (find(rules, request, FAULT_STEPS, NULL) &&
            !report_fault(rules, &rules->clauses[i], err))
            return false;
    }
    return true;
}

bool space_new(const struct problem *problem, const json_t *shape, struct device_traits device,
               struct space **out, struct error *err) {
    if (!problem->kind->has_spec) {
        *out = space_of_table(problem, &problem->rows);
        (*out)->point = (struct point){problem, shape, device};
        return true;
    }
    SCOPED(space) *space = space_alloc((struct point){problem, shape, device});
    for (size_t variant = 0; variant < space->branch_count; variant++)
        ruleset_init(&space->branches[variant].rules, &space->point, variant);
    for (size_t variant = 0; variant < space_variant_count(space); variant++)
        if (!check_rules(&space->branches[variant].rules, err))
            return false;
    *out = TAKE(space);
    return true;
}

struct space *space_of_table(const struct problem *problem, const struct config_table *table) {
    struct space *space = space_alloc((struct point){problem});
    space->table = table;
    for (size_t row = 0; row < table->count; row++) {
        struct config config = config_table_get(table, row);
        struct space_branch *branch = &space->branches[space_variant_of(space, &config)];
        *APPEND(branch->rows, branch->row_count) = row;
    }
    return space;
}

void space_free(struct space *space) {
    if (!space)
        return;
    for (size_t i = 0; i < space->branch_count; i++) {
        struct space_branch *branch = &space->branches[i];
        space_walk_free(branch->in_order);
        census_free(branch->census);
        ruleset_release(&branch->rules);
        free(branch->rows);
    }
    free(space->branches);
    free(*space->why_empty);
    free(space->why_empty);
    free(space);
}

const struct problem *space_problem(const struct space *space) {
    return space->point.problem;
}

struct point space_point(const struct space *space, const struct config *config) {
    struct point point = space->point;
    point.config = *config;
    return point;
}

size_t space_variant_count(const struct space *space) {
    return problem_has_variants(space->point.problem) ? space->point.problem->params[0].count : 1;
}

size_t space_variant_of(const struct space *space, const struct config *config) {
    return problem_has_variants(space->point.problem) ? config->index[0] : 0;
}

static const struct census *census_of(const struct space *space, size_t variant) {
    struct space_branch *branch = &space->branches[variant];
    if (!branch->census)
        branch->census = census_new(&branch->rules, 1.0 / space_variant_count(space));
    return branch->census;
}

double space_variant_size(const struct space *space, size_t variant) {
    return space->table ? space->branches[variant].row_count : census_of(space, variant)->size;
}

double space_size(const struct space *space, bool *exact) {
    double size = 0;
    bool all_exact = true;
    for (size_t variant = 0; variant < space_variant_count(space); variant++) {
        size += space_variant_size(space, variant);
        all_exact &= space->table || census_of(space, variant)->exact;
    }
    bool is_open = space->point.problem->kind->searches_itself;
    if (exact)
        *exact = all_exact && !is_open && size <= 0x1p53;
    return is_open ? OPEN_SIZE : size;
}

static size_t draw_variant(const struct space *space, struct rng *rng) {
    if (space_variant_count(space) == 1)
        return 0;
    size_t chosen = 0;
    double position = rng_unit(rng) * space_size(space, NULL);
    for (size_t variant = 0; variant < space_variant_count(space) && position >= 0; variant++) {
        double size = space_variant_size(space, variant);
        chosen = size > 0 ? variant : chosen;
        position -= size;
    }
    return chosen;
}

bool space_draw(const struct space *space, int variant, struct rng *rng, struct config *out) {
    size_t chosen = variant == ANY_VARIANT ? draw_variant(space, rng) : (size_t)variant;
    const struct space_branch *branch = &space->branches[chosen];
    if (space_variant_size(space, chosen) == 0)
        return false;
    if (space->table) {
        *out = config_table_get(space->table, branch->rows[rng_below(rng, branch->row_count)]);
        return true;
    }
    census_draw(branch->census, rng);
    *out = branch->rules.env.config;
    return true;
}

bool space_contains(const struct space *space, const struct config *config) {
    if (space->table)
        return space->point.problem->kind->searches_itself ||
               config_table_find(space->table, config, NULL);
    const struct problem *problem = space->point.problem;
    size_t variant = space_variant_of(space, config);
    if (variant >= space_variant_count(space))
        return false;
    struct ruleset *rules = &space->branches[variant].rules;
    for (size_t i = problem_has_variants(problem); i < problem->param_count; i++)
        if (config->index[i] >= (rules->params & param_bit(i) ? problem->params[i].count : 1))
            return false;
    rules->env.config = *config;
    return ruleset_allows(rules, rules->params);
}

static bool has_any(const struct space *space, size_t variant) {
    struct ruleset *rules = &space->branches[variant].rules;
    bool gave_up = false;
    struct walk_request request = {.clause_count = rules->clause_count};
    return find(rules, request, FIND_STEPS / 10, &gave_up) ||
           (gave_up && space_variant_size(space, variant) > 0);
}

static void explain_empty(struct buf *into, struct ruleset *rules) {
    size_t last = 0;
    bool gave_up = false;
    while (find(rules, (struct walk_request){.clause_count = last + 1}, FIND_STEPS, &gave_up) &&
           last + 1 < rules->clause_count)
        last++;
    const struct rule *rule = rules->clauses[last].rule;
    buf_printf(into, "the `require` rule '%s' %s", rule->text,
               gave_up ? "is false for every config tried, of too many to try all"
                       : "leaves no config");
    if (rule != rules->clauses[0].rule)
        buf_puts(into, ", after the rules before it");
}

const char *space_why_empty(const struct space *space) {
    if (space->table)
        return space->table->count || space->point.problem->kind->searches_itself
                   ? NULL
                   : "the table has no rows";
    if (*space->why_empty)
        return *space->why_empty;
    for (size_t variant = 0; variant < space_variant_count(space); variant++)
        if (has_any(space, variant))
            return NULL;
    const struct problem *problem = space->point.problem;
    struct buf why = {0};
    for (size_t variant = 0; variant < space_variant_count(space); variant++) {
        if (problem_has_variants(problem))
            buf_printf(&why, "%sin variant '%s', ", variant ? "; " : "",
                       problem->params[0].texts[variant]);
        explain_empty(&why, &space->branches[variant].rules);
    }
    return *space->why_empty = buf_take(&why);
}

/* The spec's own values as it wrote them, or the default's where `fixed` has the bit. */
static struct domain written_domain(const struct problem_parts *parts, uint64_t fixed,
                                    size_t param) {
    if (fixed & param_bit(param))
        return (struct domain){&parts->default_config.index[param], 1};
    return (struct domain){parts->written_order[param], parts->written_count[param]};
}

static bool first_written(const struct space *space, uint64_t fixed, struct config *out) {
    const struct problem *problem = space->point.problem;
    struct domain domains[MAX_PARAMS] = {0};
    for (size_t i = 0; i < problem->param_count; i++)
        domains[i] = written_domain(problem->parts, fixed, i);
    for (size_t i = 0; i < (problem_has_variants(problem) ? domains[0].count : 1); i++) {
        size_t variant = problem_has_variants(problem) ? domains[0].indexes[i] : 0;
        struct ruleset *rules = &space->branches[variant].rules;
        struct walk_request request = {.clause_count = rules->clause_count, .domains = domains};
        struct walk_request in_order = request;
        in_order.written_order = true;
        /* Where the first is out of reach, any config that every host finds alike will do. */
        bool gave_up = false;
        if (find(rules, in_order, FIND_STEPS, &gave_up) ||
            (gave_up && find(rules, request, FIND_STEPS, NULL))) {
            *out = rules->env.config;
            return true;
        }
    }
    return false;
}

bool space_refuses_default(const struct space *space) {
    uint64_t fixed = space->table ? 0 : space->point.problem->parts->default_params;
    struct config config;
    return fixed && !first_written(space, fixed, &config);
}

bool space_default(const struct space *space, struct config *out) {
    if (space->table)
        return space_first(space, out);
    uint64_t fixed = space->point.problem->parts->default_params;
    return (fixed && first_written(space, fixed, out)) || first_written(space, 0, out) ||
           (!space_why_empty(space) && space_first(space, out)) ||
           space_draw(space, ANY_VARIANT, &(struct rng){0}, out);
}

static struct space_walk *walk_in_order(const struct space *space, size_t variant) {
    struct space_branch *branch = &space->branches[variant];
    if (!branch->in_order) {
        struct walk_request request = {branch->rules.params, branch->rules.clause_count,
                                       .written_order = true};
        branch->in_order = space_walk_new(&branch->rules, request);
    }
    branch->in_order->steps_left = GAP_STEPS;
    return branch->in_order;
}

static bool first_from(const struct space *space, size_t variant, struct config *config) {
    for (; variant < space_variant_count(space); variant++) {
        struct space_walk *walk = walk_in_order(space, variant);
        if (space_walk_find(walk)) {
            *config = walk->rules->env.config;
            return true;
        }
    }
    return false;
}

static bool table_row(const struct config_table *table, size_t row, struct config *config) {
    if (row < table->count)
        *config = config_table_get(table, row);
    return row < table->count;
}

bool space_first(const struct space *space, struct config *config) {
    return space->table ? table_row(space->table, 0, config) : first_from(space, 0, config);
}

bool space_next(const struct space *space, struct config *config) {
    size_t row = 0;
    if (space->table)
        return config_table_find(space->table, config, &row) &&
               table_row(space->table, row + 1, config);
    size_t variant = space_variant_of(space, config);
    struct space_walk *walk = walk_in_order(space, variant);
    walk->rules->env.config = *config;
    if (!walk_find_next(walk))
        return first_from(space, variant + 1, config);
    *config = walk->rules->env.config;
    return true;
}

unsigned space_bucket(const struct problem *problem, const struct config *config) {
    if (problem->kind->searches_itself) { /* each host numbers its values as it meets them */
        AUTO_JSON json_t *json = config_to_json(problem, config);
        struct digest digest = json_digest(json);
        return map_hash(digest.hex, sizeof digest.hex) >> 48;
    }
    return config_hash(config->index, problem->param_count) >> 48;
}
