#include "fleet/provision/lease.h"

#include "base/clock.h"
#include "base/fs.h"
#include "fleet/link/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define LEASE_FILE "lease.json"

enum { LEASE_FORMAT = 1 };

static char *folder_of(const char *id) {
    AUTO_FREE char *root = path_xdg(XDG_STATE, "leases");
    return path_join(root, id);
}

static void lease_release(struct lease *lease) {
    fd_close(&lease->lock_fd);
    host_release(&lease->host);
    json_decref(lease->record);
    free(lease->dir);
}

static bool lock(struct lease *lease) {
    if (lease->lock_fd >= 0)
        return true;
    AUTO_FREE char *path = path_join(lease->dir, "lock");
    lease->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lease->lock_fd >= 0 && flock(lease->lock_fd, LOCK_EX | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK)
        fd_close(&lease->lock_fd);
    return lease->lock_fd >= 0;
}

bool lease_try_lock(struct lease *lease) {
    AUTO_FREE char *path = path_join(lease->dir, LEASE_FILE);
    return lock(lease) && fs_exists(path);
}

bool lease_save(const struct lease *lease, struct error *err) {
    AUTO_FREE char *path = path_join(lease->dir, LEASE_FILE);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, lease->record);
    return fs_publish(path, text.data, text.length, 0600, err);
}

bool lease_new(const struct host *host, const char *job_name, bool detached,
               struct lease_list *leases, struct error *err) {
    struct lease lease = {.id = job_id_new(), .host = host_copy(host), .lock_fd = -1};
    lease.dir = folder_of(lease.id.text);
    lease.record = json_pack("{si sf so sb}", "format", LEASE_FORMAT, "created", clock_unix_s(),
                             "host", host_to_json(host), "detached", detached);
    json_set_text(lease.record, "name", job_name);
    AUTO_FREE char *state = path_join(lease.dir, "state");
    if (fs_make_dirs(state, 0700, err) &&
        (lock(&lease) || error_errno(err, "cannot lock '%s'", lease.dir)) &&
        lease_save(&lease, err)) {
        *APPEND(leases->items, leases->count) = lease;
        return true;
    }
    fs_remove_tree(lease.dir);
    lease_release(&lease);
    return error_wrap(err, "cannot record the lease");
}

const struct lease_kind *lease_kind_of(const struct lease *lease) {
    enum launcher launcher = LAUNCHER_PROVIDER;
    struct error ignored;
    return launcher_of(&lease->host, &launcher, &ignored) && launcher == LAUNCHER_KUBERNETES
               ? &kubernetes_leases
               : &provider_leases;
}

struct host lease_derive_host(const struct lease *lease, const char *suffix) {
    struct host host = launcher_derive_host(&lease->host, suffix);
    json_set_text(host.vars, "tunectl_lease", lease->id.text);
    return host;
}

bool lease_end(struct lease *lease, struct error *err) {
    if (!lease_kind_of(lease)->give_back(lease, err)) {
        error_wrap(err, "lease %s may still be running", lease->id.text);
        return error_hint(err, "`tunectl clean` tries again; if you release it by hand, remove %s",
                          lease->dir);
    }
    fs_remove_tree(lease->dir);
    return true;
}

void lease_list_read(struct lease_list *into) {
    AUTO_FREE char *root = folder_of("");
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    if (!fs_list(root, &ids, &ignored))
        return;
    for (size_t i = 0; i < ids.count; i++) {
        struct lease lease = {.dir = folder_of(ids.items[i]), .lock_fd = -1};
        snprintf(lease.id.text, sizeof lease.id.text, "%s", ids.items[i]);
        AUTO_FREE char *path = path_join(lease.dir, LEASE_FILE);
        lease.record = json_load_file(path, 0, NULL);
        if (json_get_int(lease.record, "format", 0) == LEASE_FORMAT &&
            host_from_json(json_object_get(lease.record, "host"), &lease.host, &ignored))
            *APPEND(into->items, into->count) = lease;
        else
            lease_release(&lease);
    }
}

void lease_list_release(struct lease_list *leases) {
    for (size_t i = 0; i < leases->count; i++)
        lease_release(&leases->items[i]);
    free(leases->items);
    *leases = (struct lease_list){0};
}

const char *lease_job(const struct lease *lease) {
    return json_get_text(lease->record, "job", NULL);
}
