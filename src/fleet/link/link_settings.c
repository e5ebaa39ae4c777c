#include "fleet/link/link_settings.h"

#include "base/text.h"
#include "fleet/link/launcher.h"
#include "protocol/greeting.h"
#include "protocol/window.h"
#include "transport/wildcard.h"

#include <string.h>

#define PREFIX "tunectl_"
#define LEAST_LOAD 0.01

static bool read_env(const struct host *host, json_t *env, struct error *err) {
    const char *name = NULL;
    json_t *value = NULL;
    if (!host_var_mapping(host, PREFIX "env", env, err))
        return false;
    json_object_foreach (env, name, value) {
        if (!text_is_name(name)) {
            error_set(err, ERROR_USAGE, PREFIX "env: '%s' cannot name a variable", name);
            return error_hint(err, "use letters, digits and _");
        }
    }
    return true;
}

/* Whether it only chooses a device, a compiler or a folder for scratch files, or serves a login, a
 * scheduler or tunectl itself. What is chosen is part of a result's identity in its own right. */
static bool leaves_results_alone(const char *name) {
    return wildcard_list_matches(
        "*_VISIBLE_DEVICES,CUDA_DEVICE_ORDER,PATH,CUDA_HOME,CUDA_PATH,"
        "HOME,TMPDIR,TMP,TEMP,XDG_*,*_CACHE_DIR,CUDA_CACHE_*,HF_HOME,TRITON_HOME,TORCH_HOME,"
        "TZ,LANG,LC_*,TERM,*_PROXY,*_proxy,"
        "*_TOKEN,*_PASSWORD,*_SECRET,*_API_KEY,*_ACCESS_KEY,*_ACCESS_KEY_ID,"
        "SLURM_*,SBATCH_*,TUNECTL_*",
        name);
}

/* Values may be secrets, so only a digest goes into jobs' folders and the cache. */
static void note_env(json_t *env, json_t *limits) {
    AUTO_JSON json_t *counted = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (env, name, value)
        if (!leaves_results_alone(name))
            json_object_set(counted, name, value);
    if (json_object_size(counted))
        json_set_text(limits, "env", json_digest(counted).hex);
}

static bool read_limits(const struct host *host, json_t *limits, struct error *err) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (host->vars, name, value) {
        /* Those two may hold secrets, which do not belong in a job's folder. */
        if (!text_starts(name, PREFIX) || text_equal(name, PREFIX "env") ||
            text_equal(name, PREFIX "exec"))
            continue;
        const char *key = name + strlen(PREFIX), *text = NULL;
        if (json_is_array(value) || json_is_object(value))
            json_set_shared(limits, key, value);
        else if (host_var(host, name, &text, err))
            json_set_text(limits, key, text);
        else
            return false;
    }
    return true;
}

static bool read_cpus(json_t *limits, struct error *err) {
    const char *text = json_get_text(limits, "cpus", "");
    int64_t count = 0;
    if (!json_object_get(limits, "cpus"))
        return true;
    if (!text_to_int(text, &count) || count < 1) {
        error_set(err, ERROR_USAGE, PREFIX "cpus is '%s'", text);
        return error_hint(err, "give the number of cores to use, 1 or more");
    }
    json_set_int(limits, "cpus", count);
    return true;
}

/* A list becomes the text that an INI inventory would hold. */
static bool read_gpus(const struct host *host, json_t *limits, struct error *err) {
    AUTO_STRINGS struct strings items = {0};
    if (!host_var_list(host, PREFIX "gpus", &items, err))
        return false;
    AUTO_FREE char *joined = strings_join(&items, ",");
    json_object_del(limits, "gpus");
    json_set_text(limits, "gpus", items.count ? joined : NULL);
    return true;
}

/* "50%", or a bare 50 or 0.5, becomes 0.5. */
static bool read_max_load(json_t *limits, struct error *err) {
    const char *text = json_get_text(limits, "max_load", "");
    if (!json_object_get(limits, "max_load"))
        return true;
    bool has_percent = text_ends(text, "%");
    AUTO_FREE char *number = xstrndup(text, strlen(text) - has_percent);
    double share = 0;
    if (text_to_real(text_trim(number), &share) && (has_percent || share > 1))
        share /= 100;
    if (!(share >= LEAST_LOAD && share <= 1)) {
        error_set(err, ERROR_USAGE, PREFIX "max_load is '%s'", text);
        return error_hint(err,
                          "give the share of the time to keep a device busy, from 1%% to 100%%");
    }
    json_set_real(limits, "max_load", share);
    return true;
}

static bool read_patience(json_t *limits, struct error *err) {
    const char *text = json_get_text(limits, "patience", "");
    double seconds = 0;
    if (!json_object_get(limits, "patience"))
        return true;
    if (!text_to_seconds(text, &seconds)) {
        error_set(err, ERROR_USAGE, PREFIX "patience is '%s'", text);
        return error_hint(err, "give how long to wait for foreign work to end, such as 10m, or 0");
    }
    json_set_real(limits, "patience_s", seconds);
    return true;
}

static bool read_window(json_t *limits, struct error *err) {
    const json_t *list = json_object_get(limits, "window");
    AUTO_BUF struct buf joined = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        buf_printf(&joined, "%s%s", i ? "; " : "", item ? item : "?");
    }
    if (list && !json_is_string(list))
        json_set_text(limits, "window", buf_text(&joined));
    struct window window;
    return window_parse(json_get_text(limits, "window", NULL), &window, err) ||
           error_wrap(err, PREFIX "window");
}

static bool check_queue_dir(const json_t *limits, struct error *err) {
    const char *path = json_get_text(limits, "queue_dir", "");
    if (!json_object_get(limits, "queue_dir") || *path == '/' || text_equal(path, "none"))
        return true;
    error_set(err, ERROR_USAGE, PREFIX "queue_dir is '%s'", path);
    return error_hint(err, "give an absolute path, the same for all users of the host, or none");
}

bool link_settings_read(const struct host *host, struct link_settings *out, struct error *err) {
    *out = (struct link_settings){
        .limits = json_object(),
        .env = json_object(),
        .timeout_s = GREETING_TIMEOUT_S,
        .lost_after_s = GREETING_LOST_AFTER_S,
    };
    if (!read_limits(host, out->limits, err) || !read_env(host, out->env, err))
        return false;
    note_env(out->env, out->limits);
    return read_gpus(host, out->limits, err) && read_cpus(out->limits, err) &&
           read_max_load(out->limits, err) && read_patience(out->limits, err) &&
           read_window(out->limits, err) && check_queue_dir(out->limits, err) &&
           launcher_read_limits(host, out->limits, err) &&
           launcher_duration(host, PREFIX "link_timeout", &out->timeout_s, err) &&
           launcher_duration(host, PREFIX "lost_after", &out->lost_after_s, err);
}

void link_settings_release(struct link_settings *settings) {
    json_decref(settings->limits);
    json_decref(settings->env);
    *settings = (struct link_settings){0};
}
