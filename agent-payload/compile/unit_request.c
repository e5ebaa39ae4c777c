#include "compile/unit_request.h"

#include "base/text.h"
#include "csource/header_walk.h"

#include <string.h>

static json_t *constants_of(const struct plan *plan) {
    json_t *names = json_array();
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].role == ROLE_CONSTANT)
            json_array_append_new(names, json_text(plan->buffers[i].name));
    return names;
}

static json_t *recipe_new(const struct plan *plan, const struct plan_unit *unit, bool host) {
    json_t *symbols = json_array();
    for (size_t i = 0; i < unit->symbol_count; i++) {
        const struct plan_symbol *symbol = &unit->symbols[i];
        json_array_append_new(symbols, json_pack("[oob]", json_text(symbol->name),
                                                 json_text(symbol->text), symbol->as_constexpr));
    }
    json_t *recipe =
        json_pack("{so so so so so sb s[] so}", "source", json_text(unit->source), "prelude",
                  json_text(unit->prelude ? unit->prelude : ""), "symbols", symbols, "flags",
                  strings_to_json(&unit->flags), "include", strings_to_json(&unit->include_dirs),
                  "host", host, "entries", "constants", host ? json_array() : constants_of(plan));
    if (unit->target.is_given)
        json_object_set_new(recipe, "target",
                            json_pack("{ss ss}", "source",
                                      cuda_arch_name(unit->target.source, "sm_").text, "code",
                                      cuda_arch_name(unit->target.code, "sm_").text));
    return recipe;
}

static size_t add_entry(json_t *recipe, const char *kernel) {
    json_t *entries = json_object_get(recipe, "entries"), *entry;
    size_t i;
    json_array_foreach (entries, i, entry)
        if (text_equal(json_string_value(entry), kernel))
            return i;
    json_array_append_new(entries, json_text(kernel));
    return i;
}

static bool is_on_host(const struct plan *plan, size_t step) {
    return plan->steps[step].on_host || plan->point.problem->language == LANGUAGE_C;
}

struct recipes recipes_of(const struct plan *plan) {
    struct recipes recipes = {json_array(), xcalloc(plan->step_count + 1, sizeof *recipes.places)};
    for (size_t i = 0; i < plan->step_count; i++) {
        size_t unit = plan->steps[i].unit, first = 0;
        while (plan->steps[first].unit != unit || is_on_host(plan, first) != is_on_host(plan, i))
            first++;
        size_t index = first < i ? recipes.places[first].recipe : json_array_size(recipes.list);
        if (first == i)
            json_array_append_new(recipes.list,
                                  recipe_new(plan, &plan->units[unit], is_on_host(plan, i)));
        size_t entry = add_entry(json_array_get(recipes.list, index), plan->steps[i].kernel);
        recipes.places[i] = (struct step_place){index, entry};
    }
    return recipes;
}

void recipes_release(struct recipes *recipes) {
    json_decref(recipes->list);
    free(recipes->places);
    *recipes = (struct recipes){0};
}

void recipe_kernel_names(const json_t *recipe, struct strings *names) {
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(recipe, "entries"), i, entry) {
        const char *text = json_string_value(entry);
        AUTO_FREE char *qualified = xstrndup(text, strcspn(text, "<"));
        char *colon = strrchr(qualified, ':');
        strings_add(names, text_trim(colon ? colon + 1 : qualified));
    }
}

struct digest recipe_family(const json_t *recipe) {
    AUTO_STRINGS struct strings names = {0};
    recipe_kernel_names(recipe, &names);
    AUTO_JSON json_t *family =
        json_pack("[OOOOo]", json_object_get(recipe, "source"), json_object_get(recipe, "prelude"),
                  json_object_get(recipe, "include"), json_object_get(recipe, "host"),
                  strings_to_json(&names));
    return json_digest(family);
}

char *outcome_name(const char *key, enum way way) {
    static const char *const suffixes[] = {"", ".trimmed", ".shared"};
    return xprintf("%s%s", key, suffixes[way]);
}

json_t *outcome_of_failure(enum trial_status status, const char *message, const char *hint) {
    json_t *outcome = json_pack("{ss}", "status", trial_status_name(status));
    json_set_text(outcome, "message", message);
    json_set_text(outcome, "hint", hint && *hint ? hint : NULL);
    return outcome;
}

enum trial_status outcome_status(const json_t *outcome) {
    return trial_status_named(json_get_text(outcome, "status", ""));
}

bool outcomes_have_same_code(const json_t *a, const json_t *b) {
    const json_t *others = json_object_get(b, "entries");
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(a, "entries"), i, entry)
        if (!text_equal(json_get_text(entry, "code", NULL),
                        json_get_text(json_array_get(others, i), "code", NULL)))
            return false;
    return outcome_status(a) == TRIAL_OK && outcome_status(b) == TRIAL_OK;
}
