#include "fleet/provision/lease.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/json_fields.h"
#include "fleet/job/job_store.h"
#include "fleet/link/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define LEASE_FILE "lease.json"

enum { LEASE_FORMAT = 1 };

static const struct json_field lease_fields[] = {JSON_FIELD(struct lease, created),
                                                 JSON_FIELD(struct lease, name),
                                                 JSON_FIELD(struct lease, job),
                                                 JSON_FIELD(struct lease, detached),
                                                 {0}};

static char *folder_of(const char *id) {
    AUTO_FREE char *root = path_xdg(XDG_STATE, "leases");
    return path_join(root, id);
}

static void lease_release(struct lease *lease) {
    fd_close(&lease->lock_fd);
    host_release(&lease->host);
    strings_release(&lease->command);
    json_decref(lease->document);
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
    AUTO_JSON json_t *record = json_fields_write(lease_fields, lease, json_copy(lease->document));
    if (lease->command.count)
        json_object_set_new(record, "command", strings_to_json(&lease->command));
    json_append_line(&text, record);
    return fs_publish(path, text.data, text.length, 0600, err);
}

bool lease_new(const struct host *host, const char *job_name, bool detached,
               struct lease_list *leases, struct error *err) {
    struct lease lease = {job_id_new(), host_copy(host),      clock_unix_s(),
                          job_name,     .detached = detached, .lock_fd = -1};
    lease.dir = folder_of(lease.id.text);
    lease.document = json_pack("{si so}", "format", LEASE_FORMAT, "host", host_to_json(host));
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

struct host lease_derive_host(const struct lease *lease, const char *suffix) {
    struct host host = launcher_derive_host(&lease->host, suffix);
    json_set_text(host.vars, "tunectl_lease", lease->id.text);
    return host;
}

void lease_list_read(struct lease_list *into) {
    AUTO_FREE char *root = folder_of("");
    AUTO_STRINGS struct strings ids = fs_list_quietly(root);
    struct error ignored;
    for (size_t i = 0; i < ids.count; i++) {
        struct lease lease = {.dir = folder_of(ids.items[i]), .lock_fd = -1};
        snprintf(lease.id.text, sizeof lease.id.text, "%s", ids.items[i]);
        AUTO_FREE char *path = path_join(lease.dir, LEASE_FILE);
        lease.document = json_load_file(path, 0, NULL);
        json_fields_read(lease_fields, lease.document, &lease);
        strings_add_json(&lease.command, json_object_get(lease.document, "command"));
        if (json_get_int(lease.document, "format", 0) == LEASE_FORMAT &&
            host_from_json(json_object_get(lease.document, "host"), &lease.host, &ignored))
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

/* Only a lease without a job is locked for this, so as not to get in the way of a job's driver. */
enum lease_use lease_use_of(struct lease *lease) {
    const char *job = lease->job;
    if (job ? job_store_has_mark(job, "job.json") && job_store_has_driver(job)
            : !lease_try_lock(lease))
        return LEASE_IN_USE;
    return job && lease->detached && job_store_is_unfinished(job) ? LEASE_DETACHED : LEASE_LEFT;
}
