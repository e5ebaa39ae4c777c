#include "fleet/link/local_payload.h"

#include "base/process/process.h"
#include "base/process/spawn.h"
#include "fleet/link/payload.h"
#include "transport/environment.h"

#include <errno.h>

static bool start(const char *role, const json_t *request, struct spawn *spawn, struct error *err) {
    struct payload payload;
    if (!payload_find(NULL, &payload, err))
        return false;
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, request);
    AUTO_CLOSE int program =
        spawn_memory_file("tunectl-payload", payload.bytes, payload.size_bytes);
    AUTO_CLOSE int input = spawn_memory_file("request", line.data, line.length);
    if (program < 0 || input < 0)
        return error_errno(err, "cannot start the payload");
    AUTO_STRINGS struct strings env = {0};
    environment_drop_remote(&env);
    environment_drop_cloud_key(&env);
    const char *argv[] = {"tunectl-payload", role, NULL};
    *spawn = (struct spawn){.argv = argv,
                            .program_fd = program,
                            .env = (const char *const *)env.items,
                            .input = input,
                            .output = SPAWN_PIPE};
    if (spawn_program(spawn, err))
        return true;
    if (errno != EACCES && errno != EPERM)
        return false;
    error_set(err, ERROR_SYSTEM, "this system does not let tunectl run a program from memory");
    return error_hint(err, "see the sysctl vm.memfd_noexec");
}

static bool listen_to(int output, void (*heard)(const json_t *, void *), void *context,
                      struct error *err) {
    AUTO_BUF struct buf incoming = {0};
    bool ok = true;
    while (buf_read(&incoming, output) > 0) {
        for (const char *text; (text = buf_next_line(&incoming));) {
            AUTO_JSON json_t *line = json_loads(text, 0, NULL);
            if (text_equal(json_get_text(line, "event", NULL), "error"))
                ok = json_get_error(line, err);
            else if (line)
                heard(line, context);
        }
    }
    return ok;
}

bool local_payload_run(const char *role, const json_t *request,
                       void (*heard)(const json_t *line, void *context), void *context,
                       struct error *err) {
    struct spawn payload;
    if (!start(role, request, &payload, err))
        return false;
    bool ok = listen_to(payload.output, heard, context, err);
    fd_close(&payload.output);
    int status = spawn_wait(payload.pid);
    if (!ok || status == 0)
        return ok;
    return error_set(err, ERROR_SYSTEM, "the payload ended with %s", process_describe(status).text);
}
