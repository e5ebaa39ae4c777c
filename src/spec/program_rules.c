#include "spec/program_rules.h"

#include "base/json_fields.h"
#include "base/text.h"
#include "model/problem/verify_rules.h"

#include <string.h>

static void add_once(json_t *verify, const char *key, const char *value) {
    AUTO_STRINGS struct strings values = {0};
    strings_add_json(&values, json_object_get(verify, key));
    strings_add_once(&values, value);
    json_object_set_new(verify, key, strings_to_json(&values));
}

static bool read_waiver(const char *check, json_t *verify, struct error *err) {
    if (name_index(audit_check_names, check, AUDIT_NONE) != AUDIT_NONE) {
        add_once(verify, "waive", check);
        return true;
    }
    AUTO_STRINGS struct strings names = {0};
    for (int i = AUDIT_NONE + 1; i < AUDIT_END; i++)
        strings_add(&names, audit_check_names[i]);
    AUTO_FREE char *listed = strings_join(&names, ", ");
    error_set(err, ERROR_USAGE, "there is no check '%s'", check);
    return error_hint(err, "the checks are %s", listed);
}

/* Such as `parts`, `energy.parts` or `output[0]`. */
static bool is_argument(const char *text) {
    return *text && *text != '.' && !text_ends(text, ".") && !strstr(text, "..") &&
           !strpbrk(text, ":= \t");
}

static bool check_unclaimed(const json_t *verify, const char *argument, const char *rule,
                            struct error *err) {
    for (const char *const *key = comparison_names + 1; *key; key++) {
        const json_t *others = json_object_get(verify, *key);
        for (size_t i = 0; i < json_array_size(others); i++) {
            const char *other = json_string_value(json_array_get(others, i));
            AUTO_FREE char *claimed = xstrndup(other, strcspn(other, ":"));
            AUTO_FREE char *whole = xprintf("%s=%s", *key, other);
            if (text_equal(claimed, argument) && !text_equal(whole, rule)) {
                error_set(err, ERROR_USAGE, "'%s' is under '%s' already", argument, whole);
                return error_hint(err, "give one rule for each argument");
            }
        }
    }
    return true;
}

static bool read_comparison(const char *rule, enum comparison comparison, json_t *verify,
                            struct error *err) {
    const char *key = comparison_names[comparison], *value = rule + strlen(key) + 1;
    const char *scores = strchr(value, ':');
    AUTO_FREE char *argument = xstrndup(value, strcspn(value, ":"));
    bool has_ties = comparison == COMPARE_TIES;
    if (!is_argument(argument) ||
        (has_ties ? !scores || !is_argument(scores + 1) : scores != NULL)) {
        error_set(err, ERROR_USAGE,
                  has_ties ? "it needs the indexes and the scores that they point into"
                           : "it needs one argument's name");
        return error_hint(err, "write %s=[KERNEL.]ARGUMENT%s; what a function returns is `output`",
                          key, has_ties ? ":SCORES" : "");
    }
    if (!check_unclaimed(verify, argument, rule, err))
        return false;
    add_once(verify, key, value);
    return true;
}

static bool read_rule(const char *rule, json_t *verify, struct error *err) {
    const char *equals = strchr(rule, '='), *value = equals ? equals + 1 : "";
    AUTO_FREE char *name = xstrndup(rule, strcspn(rule, "="));
    enum comparison comparison = name_index(comparison_names, name, COMPARE_VALUES);
    double number = 0;
    if (equals && comparison != COMPARE_VALUES)
        return read_comparison(rule, comparison, verify, err);
    if (text_equal(name, "waive"))
        return read_waiver(value, verify, err);
    if (text_equal(rule, "off"))
        json_set_bool(verify, "off", true);
    else if (text_is_any(rule, "trust=default trust=reference"))
        json_set_bool(verify, "trust", true);
    else if (text_is_any(name, "rtol atol") && text_to_real(value, &number) && number >= 0)
        json_set_real(verify, name, number);
    else {
        error_set(err, ERROR_USAGE, "it is not a rule");
        return error_hint(
            err,
            "give rtol=NUMBER, atol=NUMBER, waive=CHECK, trust=default, off, ties=ARGUMENT:SCORES, "
            "or ignore, reduce, unordered or random, as in ignore=[KERNEL.]ARGUMENT");
    }
    return true;
}

bool program_rules_read(const struct strings *typed, json_t *verify, struct error *err) {
    AUTO_STRINGS struct strings rules = {0};
    for (size_t i = 0; i < typed->count; i++)
        strings_split(&rules, typed->items[i], ",");
    for (size_t i = 0; i < rules.count; i++)
        if (!read_rule(rules.items[i], verify, err))
            return error_wrap(err, "--verify cannot take '%s'", rules.items[i]);
    return true;
}
