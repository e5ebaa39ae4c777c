#include "fleet/link/link_toolkit.h"

#include "base/text.h"
#include "fleet/link/local_payload.h"

#include <sys/utsname.h>

/* Read once for all links. */
static struct {
    json_t *toolkit; /* {version, bytes, files: {path: {sha256}}} */
    json_t *sources; /* local paths by SHA-256 */
    struct error failure;
} local;

static void keep(const json_t *line, void *context) {
    (void)context;
    local.toolkit = json_share(json_object_get(line, "toolkit"));
    local.sources = json_share(json_object_get(line, "sources"));
}

bool toolkit_offer(const char *machine, struct uploads *uploads, const json_t **out,
                   struct error *err) {
    struct utsname system;
    uname(&system);
    if (!text_equal(machine, system.machine))
        return error_set(err, ERROR_HOST, "this machine is %s, and the host %.20s", system.machine,
                         machine);
    AUTO_JSON json_t *request = json_object();
    if (local.failure.kind ||
        (!local.toolkit && !local_payload_run("toolkit", request, keep, NULL, &local.failure)))
        return error_set(err, ERROR_HOST, "%s", local.failure.message);
    const char *sha256 = NULL;
    json_t *path = NULL;
    json_object_foreach (local.sources, sha256, path)
        uploads_offer_file(uploads, sha256, json_string_value(path));
    *out = local.toolkit;
    return true;
}
