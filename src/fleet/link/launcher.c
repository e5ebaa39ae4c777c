#include "fleet/link/launcher.h"

#include "base/text.h"
#include "transport/route.h"

#include <math.h>
#include <string.h>

enum { MAX_COUNT = 1024 };

bool launcher_of(const struct host *host, enum launcher *out, struct error *err) {
    static const char *const names[] = {"direct", "slurm", "kubernetes", "provider"};
    const char *name = NULL;
    if (!host_first_var(host, (const char *[]){"tunectl_launcher", NULL}, &name, err))
        return false;
    if (!name)
        name = json_object_get(host->vars, "tunectl_provider") ? "provider" : "direct";
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (text_equal(names[i], name)) {
            *out = i;
            return true;
        }
    }
    error_set(err, ERROR_USAGE, "tunectl_launcher cannot be '%s'", name);
    return error_hint(err, "use direct, slurm, kubernetes or provider");
}

bool launcher_is_on_demand(const struct host *host) {
    enum launcher launcher = LAUNCHER_DIRECT;
    struct error ignored;
    return launcher_of(host, &launcher, &ignored) && launcher >= LAUNCHER_KUBERNETES;
}

bool launcher_count(const struct host *host, const char *variable, int64_t *out,
                    struct error *err) {
    const char *text = NULL;
    if (!host_var(host, variable, &text, err))
        return false;
    if (!text || (text_to_int(text, out) && *out >= 1 && *out <= MAX_COUNT))
        return true;
    error_set(err, ERROR_USAGE, "%s is '%s'", variable, text);
    return error_hint(err, "give a number from 1 to the limit of %d", MAX_COUNT);
}

bool launcher_duration(const struct host *host, const char *variable, double *seconds,
                       struct error *err) {
    const char *text = NULL;
    if (!host_var(host, variable, &text, err))
        return false;
    if (!text || (text_to_seconds(text, seconds) && *seconds >= 1))
        return true;
    error_set(err, ERROR_USAGE, "%s is '%s'", variable, text);
    return error_hint(err, "give a duration of a second or more, such as 30s or 12h");
}

/* As sbatch reads it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. */
static bool read_slurm_time(const char *text, double *seconds) {
    static const double units_s[] = {86400, 3600, 60, 1};
    AUTO_STRINGS struct strings parts = strings_of_parts(text, "-:");
    size_t first = text[strcspn(text, "-:")] == '-' ? 0 : parts.count == 3 ? 1 : 2;
    *seconds = 0;
    for (size_t i = 0; i < parts.count; i++) {
        int64_t count = 0;
        if (first + i >= ARRAY_LEN(units_s) || !text_to_int(parts.items[i], &count))
            return false;
        *seconds += (double)count * units_s[first + i];
    }
    return *text != '-';
}

static bool read_slurm_limits(const struct host *host, json_t *limits, struct error *err) {
    const char *time = json_get_text(limits, "slurm_time", NULL);
    double seconds = 0;
    if (time && !((read_slurm_time(time, &seconds) || text_to_seconds(time, &seconds)) &&
                  seconds > 0 && seconds < INT32_MAX)) {
        error_set(err, ERROR_USAGE, "tunectl_slurm_time is '%s'", time);
        return error_hint(err, "give a duration such as 4h, or one of Slurm's such as 04:00:00");
    }
    json_set_int(limits, "slurm_time", (int64_t)ceil(seconds / 60));
    AUTO_STRINGS struct strings words = {0};
    if (!host_var_words(host, "tunectl_slurm_args", &words, err))
        return false;
    json_object_set_new(limits, "slurm_args", strings_to_json(&words));
    json_set_text(limits, "cluster", host_listed_name(host));
    return true;
}

bool launcher_read_limits(const struct host *host, json_t *limits, struct error *err) {
    enum launcher launcher = LAUNCHER_DIRECT;
    if (!launcher_of(host, &launcher, err))
        return false;
    if (launcher_is_on_demand(host))
        return error_set(err, ERROR_USAGE, "a host on demand exists only while a job uses it");
    return launcher != LAUNCHER_SLURM || read_slurm_limits(host, limits, err);
}

struct host launcher_derive_host(const struct host *origin, const char *suffix) {
    struct host host = host_copy(origin);
    free(host.name);
    host.name = xprintf("%s/%s", origin->name, suffix);
    json_decref(host.vars);
    host.vars = json_deep_copy(origin->vars);
    json_set_text(host.vars, HOST_LISTED_AS, host_listed_name(origin));
    if (launcher_is_on_demand(origin)) {
        json_object_del(host.vars, "tunectl_launcher");
        json_object_del(host.vars, "tunectl_provider");
    }
    return host;
}

bool launcher_spread(const struct host *host, struct host_list *into, struct error *err) {
    enum launcher launcher = LAUNCHER_DIRECT;
    enum route_kind route = ROUTE_ANY_SSH;
    AUTO_STRINGS struct strings prefix = {0};
    int64_t count = 1;
    if (!launcher_of(host, &launcher, err) ||
        (launcher == LAUNCHER_SLURM && !launcher_count(host, "tunectl_slurm_nodes", &count, err)))
        return false;
    if (count == 1) {
        *APPEND(into->items, into->count) = host_copy(host);
        return true;
    }
    if (!route_choose(host, &route, &prefix, err))
        return false;
    for (int64_t i = 1; i <= count; i++) {
        AUTO_FREE char *number = xprintf("%lld", (long long)i);
        struct host *node = APPEND(into->items, into->count);
        *node = launcher_derive_host(host, number);
        if (route == ROUTE_LOCAL)
            json_set_text(node->vars, "tunectl_transport", "local");
        else if (!json_object_get(node->vars, "ansible_host"))
            json_set_text(node->vars, "ansible_host", host->name);
    }
    return true;
}
