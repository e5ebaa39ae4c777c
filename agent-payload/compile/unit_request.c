#include "compile/unit_request.h"

#include "base/json_fields.h"
#include "base/text.h"

#include <string.h>

const char *const build_mode_names[] = {"alone", "trimmed", "shared", NULL};

#define T struct unit_request
static const struct json_field fields[] = {JSON_FIELD(T, source),
                                           JSON_FIELD(T, prelude),
                                           JSON_FIELD(T, arch),
                                           JSON_FIELD(T, code_arch),
                                           JSON_FIELD(T, on_host),
                                           JSON_FIELD(T, survey),
                                           {0}};
#undef T

static char *keep(struct unit_request *request, const char *text) {
    return arena_text(&request->arena, text, strlen(text));
}

static void add_symbol(struct unit_request *request, const char *name, const char *text,
                       bool as_constexpr) {
    *APPEND(request->symbols, request->symbol_count) =
        (struct plan_symbol){keep(request, name), keep(request, text), as_constexpr};
}

static struct unit_request *request_new(const struct plan *plan, const struct plan_unit *unit,
                                        bool on_host) {
    struct unit_request *request = xmalloc(sizeof *request);
    *request = (struct unit_request){.on_host = on_host, .holders = 1};
    request->source = keep(request, unit->source);
    request->prelude = keep(request, unit->prelude ? unit->prelude : "");
    for (size_t i = 0; i < unit->symbol_count; i++)
        add_symbol(request, unit->symbols[i].name, unit->symbols[i].text,
                   unit->symbols[i].as_constexpr);
    strings_add_all(&request->flags, &unit->flags);
    strings_add_all(&request->include_dirs, &unit->include_dirs);
    for (size_t i = 0; !on_host && i < plan->buffer_count; i++)
        if (plan->buffers[i].role == ROLE_CONSTANT)
            strings_add(&request->constants, plan->buffers[i].name);
    if (unit->target.is_given) {
        request->arch = keep(request, cuda_code_name(unit->target.source).text);
        request->code_arch = keep(request, cuda_code_name(unit->target.code).text);
    }
    return request;
}

struct unit_request *unit_request_share(struct unit_request *request) {
    request->holders++;
    return request;
}

void unit_request_free(struct unit_request *request) {
    if (--request->holders)
        return;
    strings_release(&request->flags);
    strings_release(&request->include_dirs);
    strings_release(&request->entries);
    strings_release(&request->constants);
    arena_release(&request->arena);
    free(request->symbols);
    free(request);
}

json_t *unit_request_write(const struct unit_request *request) {
    json_t *symbols = json_array();
    for (size_t i = 0; i < request->symbol_count; i++) {
        const struct plan_symbol *symbol = &request->symbols[i];
        json_array_append_new(symbols, json_pack("[oob]", json_text(symbol->name),
                                                 json_text(symbol->text), symbol->as_constexpr));
    }
    return json_fields_write(fields, request,
                             json_pack("{so so so so so}", "symbols", symbols, "flags",
                                       strings_to_json(&request->flags), "include_dirs",
                                       strings_to_json(&request->include_dirs), "entries",
                                       strings_to_json(&request->entries), "constants",
                                       strings_to_json(&request->constants)));
}

struct unit_request *unit_request_read(const json_t *json) {
    struct unit_request *request = xmalloc(sizeof *request);
    *request = (struct unit_request){.holders = 1};
    json_fields_read(fields, json, request);
    size_t i;
    json_t *symbol;
    json_array_foreach (json_object_get(json, "symbols"), i, symbol)
        add_symbol(request, json_string_value(json_array_get(symbol, 0)),
                   json_string_value(json_array_get(symbol, 1)),
                   json_is_true(json_array_get(symbol, 2)));
    strings_add_json(&request->flags, json_object_get(json, "flags"));
    strings_add_json(&request->include_dirs, json_object_get(json, "include_dirs"));
    strings_add_json(&request->entries, json_object_get(json, "entries"));
    strings_add_json(&request->constants, json_object_get(json, "constants"));
    return request;
}

void unit_request_kernel_names(const struct unit_request *request, struct strings *names) {
    for (size_t i = 0; i < request->entries.count; i++) {
        const char *entry = request->entries.items[i];
        AUTO_FREE char *qualified = xstrndup(entry, strcspn(entry, "<"));
        char *colon = strrchr(qualified, ':');
        strings_add(names, text_trim(colon ? colon + 1 : qualified));
    }
}

struct digest unit_request_group(const struct unit_request *request) {
    AUTO_STRINGS struct strings names = {0};
    unit_request_kernel_names(request, &names);
    AUTO_JSON json_t *identity = json_pack(
        "[ooobo]", json_text(request->source), json_text(request->prelude),
        strings_to_json(&request->include_dirs), request->on_host, strings_to_json(&names));
    return json_digest(identity);
}

static size_t add_entry(struct strings *entries, const char *kernel) {
    strings_add_once(entries, kernel);
    size_t index = 0;
    while (!text_equal(entries->items[index], kernel))
        index++;
    return index;
}

static bool is_on_host(const struct plan *plan, size_t step) {
    return plan->steps[step].on_host || plan->point.problem->language == LANGUAGE_C;
}

struct plan_requests plan_requests_of(const struct plan *plan) {
    struct plan_requests all = {.places = xcalloc(plan->step_count + 1, sizeof *all.places)};
    for (size_t i = 0; i < plan->step_count; i++) {
        size_t unit = plan->steps[i].unit, first = 0;
        while (plan->steps[first].unit != unit || is_on_host(plan, first) != is_on_host(plan, i))
            first++;
        size_t index = first < i ? all.places[first].request : all.count;
        if (index == all.count)
            *APPEND(all.items, all.count) =
                request_new(plan, &plan->units[unit], is_on_host(plan, i));
        all.places[i] = (struct step_place){
            index, add_entry(&all.items[index]->entries, plan->steps[i].kernel)};
    }
    return all;
}

void plan_requests_release(struct plan_requests *requests) {
    for (size_t i = 0; i < requests->count; i++)
        unit_request_free(requests->items[i]);
    free(requests->items);
    free(requests->places);
}
