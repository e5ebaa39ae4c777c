/* Leases from a program of the user's: `PROGRAM up` prints an inventory, `PROGRAM down` ends it. */
#include "fleet/provision/lease.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "fleet/link/launcher.h"

#include <string.h>

#define DEFAULT_TIMEOUT_S 1800.0

enum { SHOWN_ERROR_BYTES = 1000 };

static char *inventory_path(const struct lease *lease) {
    return path_join(lease->dir, "inventory");
}

/* The full path is recorded, because `down` may run in another folder and with another PATH. */
static bool resolve_command(struct lease *lease, struct error *err) {
    AUTO_STRINGS struct strings words = {0};
    if (!host_var_words(&lease->host, "tunectl_provider", &words, err))
        return false;
    if (!words.count) {
        error_set(err, ERROR_USAGE, "the host names no provider");
        return error_hint(err, "set tunectl_provider to a program that takes `up` and `down`");
    }
    AUTO_FREE char *written = path_expand_home(words.items[0]);
    const char *dir = json_get_text(json_object_get(lease->document, "host"), "dir", ".");
    AUTO_FREE char *path = strchr(written, '/') ? path_join(dir, written) : process_find(written);
    AUTO_FREE char *program = path ? process_find(path) : NULL;
    if (!program) {
        error_set(err, ERROR_USAGE, "the provider '%s' is missing, or may not be run", written);
        return error_hint(err,
                          "give its full path in tunectl_provider, and allow it with chmod +x");
    }
    for (size_t i = 0; i < words.count; i++)
        strings_add(&lease->command, i ? words.items[i] : program);
    return lease_save(lease, err);
}

static bool call(const struct lease *lease, const char *verb, struct process *process,
                 struct error *err) {
    AUTO_STRINGS struct strings argv = {0}, env = {0};
    strings_add_all(&argv, &lease->command);
    strings_add(&argv, verb);
    strings_adopt(&env, xprintf("TUNECTL_LEASE=%s", lease->id.text));
    strings_adopt(&env, xprintf("TUNECTL_LEASE_DIR=%s/state", lease->dir));
    process->argv = (const char *const *)argv.items;
    process->env = (const char *const *)env.items;
    process->dir = lease->host.dir && fs_is_dir(lease->host.dir) ? lease->host.dir : NULL;
    process->timeout_s = DEFAULT_TIMEOUT_S;
    if (!launcher_duration(&lease->host, "tunectl_launch_timeout", &process->timeout_s, err) ||
        !process_run(process, err))
        return error_wrap(err, "the provider's `%s`", verb);
    if (process->status == 0)
        return true;
    struct buf *errors = &process->errors;
    buf_consume(errors, errors->length - MIN(errors->length, SHOWN_ERROR_BYTES));
    return error_set(err, ERROR_HOST, "the provider's `%s` failed (%s): %s", verb,
                     process_describe(process->status).text,
                     errors->length ? text_trim(errors->data) : "it gave no reason");
}

static bool ask(struct lease *lease, const struct listener *listener, struct error *err) {
    double timeout_s = 0; /* a bad one must stop `up`, and leave no `down` to fail */
    if (!launcher_duration(&lease->host, "tunectl_launch_timeout", &timeout_s, err) ||
        !resolve_command(lease, err))
        return false;
    listener->progress("%s: asking the provider for hosts", lease->host.name);
    int wake_fd = listener->catch_signals();
    AUTO_FREE char *path = inventory_path(lease);
    AUTO_PROCESS struct process up = {.stop_fd = &wake_fd};
    return call(lease, "up", &up, err) &&
           fs_publish(path, buf_text(&up.out), up.out.length, 0600, err);
}

static struct host host_from(const struct lease *lease, const struct host *printed) {
    struct host host = lease_derive_host(lease, printed->name);
    json_object_del(host.vars, "ansible_ssh_host");
    json_set_text(host.vars, "ansible_host", printed->name);
    json_object_update(host.vars, printed->vars);
    free(TAKE(host.password_source));
    return host;
}

static bool await(struct lease *lease, const struct listener *listener, struct host_list *into,
                  struct error *err) {
    (void)listener;
    AUTO_FREE char *path = inventory_path(lease);
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list printed = {0};
    bool by_arch = false;
    if (!inventory_load(path, &inventory, err)) {
        err->kind = ERROR_HOST;
        error_wrap(err, "the provider's `up` printed no inventory");
        return error_hint(err, "anything else that it prints belongs on stderr");
    }
    if (!inventory_select(inventory, "all", &printed, &by_arch, err))
        return error_wrap(err, "the provider's inventory");
    for (size_t i = 0; i < printed.count; i++) {
        struct host host = host_from(lease, &printed.items[i]);
        bool spread = launcher_spread(&host, into, err);
        host_release(&host);
        if (!spread)
            return false;
    }
    return printed.count || error_set(err, ERROR_HOST, "the provider's `up` printed no host");
}

static bool give_back(const struct lease *lease, struct error *err) {
    AUTO_FREE char *path = inventory_path(lease);
    AUTO_BUF struct buf printed = {0};
    if (fs_exists(path) && !fs_read(path, SIZE_MAX, &printed, err))
        return false;
    AUTO_PROCESS struct process down = {.input = buf_text(&printed)};
    return call(lease, "down", &down, err);
}

const struct lease_kind provider_leases = {ask, await, give_back};
