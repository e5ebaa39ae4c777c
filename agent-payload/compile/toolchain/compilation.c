#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "base/process/spawn.h"
#include "compile/object/shared_object.h"
#include "compile/toolchain/diagnostics.h"

#include <signal.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LOG_BYTES = 4 << 20, MAX_OBJECT_BYTES = 1 << 30 };
enum { LEAST_ROOM_BYTES = 4 << 20 };

void compilation_release(struct compilation *compilation) {
    strings_release(&compilation->entries);
    strings_release(&compilation->symbols);
    buf_release(&compilation->object);
    buf_release(&compilation->log);
    buf_release(&compilation->ptx);
    json_decref(compilation->read);
}

enum trial_status compilation_fault(struct compilation *compilation, const struct error *err) {
    buf_truncate(&compilation->log, 0);
    buf_puts(&compilation->log, err->message);
    return TRIAL_HOST_FAULT;
}

bool compilation_describe(const struct compilation *compilation, const char *symbol,
                          struct unit_entry *entry) {
    if (compilation->request->on_host)
        return shared_object_describe(&compilation->object, symbol, entry);
    return cubin_describe(&compilation->cubin, symbol, &compilation->request->constants, entry);
}

void compilation_add_folders(const struct strings *folders, struct strings *args) {
    for (size_t i = 0; i < folders->count; i++)
        strings_adopt(args, xprintf("-I%s", *folders->items[i] ? folders->items[i] : "."));
}

char *compilation_write_unit(struct compilation *compilation, const char *text,
                             const char *suffix) {
    const char *source = compilation->request->source;
    AUTO_FREE char *path = xprintf("%s%.*stunectl-unit-%d%s", source[0] == '-' ? "./" : "",
                                   (int)(path_name(source) - source), source, getpid(), suffix);
    struct error err;
    if (fs_replace(path, text, strlen(text), 0600, &err))
        return TAKE(path);
    compilation_fault(compilation, &err);
    return NULL;
}

/* Tools misname a write that was cut short: gcc's "Invalid argument" may be a full disk. By now
 * they have removed what they wrote, so a little room is no proof that there was enough. */
static bool is_short_of_room(const char *dir) {
    struct statvfs disk;
    return statvfs(dir, &disk) == 0 && disk.f_blocks &&
           (uint64_t)disk.f_bavail * disk.f_frsize < LEAST_ROOM_BYTES;
}

/* SIGBUS comes of a mapped file on a disk that is full or gone. */
bool compilation_was_killed(int signal) {
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           signal == SIGBUS || signal == SIGXFSZ;
}

static enum trial_status classify_failure(struct compilation *compilation, const char *tool,
                                          int status) {
    struct error err;
    AUTO_FREE char *fault = diagnostics_host_fault(buf_text(&compilation->log));
    if (!fault && WIFSIGNALED(status)) {
        int number = WTERMSIG(status);
        error_format(&err, ERROR_HOST, "%s ended with %s", path_name(tool),
                     process_describe(status).text);
        compilation_fault(compilation, &err);
        return compilation_was_killed(number) ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR;
    }
    if (!fault && is_short_of_room(compilation->scratch))
        fault = xprintf("%s failed, and the disk under '%s' is full", path_name(tool),
                        compilation->scratch);
    if (!fault)
        return TRIAL_COMPILE_ERROR;
    error_format(&err, ERROR_HOST, "%s", fault);
    return compilation_fault(compilation, &err);
}

enum trial_status compilation_run(struct compilation *compilation, const struct strings *argv,
                                  const char *product) {
    /* Unlike process_run(), this keeps the tool in the worker's process group and session: so it
     * ends with the worker, and the worker's low priority counts against the rest of the job. */
    struct spawn tool = {.argv = (const char *const *)argv->items,
                         .output = SPAWN_PIPE,
                         .errors = SPAWN_AS_OUTPUT,
                         .cpu_limit_s = compilation->limit_s};
    struct error err;
    if (!spawn_program(&tool, &err))
        return compilation_fault(compilation, &err);
    while (buf_read(&compilation->log, tool.output) > 0)
        buf_truncate(&compilation->log, MIN(compilation->log.length, MAX_LOG_BYTES));
    fd_close(&tool.output);
    int status = spawn_wait(tool.pid);
    if (status != 0)
        return classify_failure(compilation, argv->items[0], status);
    if (!product)
        return TRIAL_OK;
    buf_truncate(&compilation->object, 0);
    if (!fs_exists(product)) {
        buf_puts(&compilation->log, "error: with these flags the compiler wrote no code\n");
        return TRIAL_COMPILE_ERROR;
    }
    bool ok = fs_read(product, MAX_OBJECT_BYTES, &compilation->object, &err);
    unlink(product);
    return ok ? TRIAL_OK : compilation_fault(compilation, &err);
}
