#include "fleet/link/local_payload.h"

#include "base/fs.h"
#include "base/process.h"
#include "fleet/link/payload.h"
#include "transport/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 127 };

static int file_in_memory(const char *name, const char *bytes, size_t length) {
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && (!fs_write_all(fd, bytes, length) || lseek(fd, 0, SEEK_SET) != 0))
        fd_close(&fd);
    return fd;
}

/* Sets `*output` to the read end of its stdout. */
static bool start(const char *role, const json_t *request, pid_t *pid, int *output,
                  struct error *err) {
    struct payload payload;
    if (!payload_find(NULL, &payload, err))
        return false;
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, request);
    AUTO_CLOSE int program = file_in_memory("tunectl-payload", payload.bytes, payload.size_bytes);
    AUTO_CLOSE int input = file_in_memory("request", line.data, line.length);
    int ends[2];
    if (program < 0 || input < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start the payload");
    AUTO_CLOSE int write_end = ends[1];
    *output = ends[0];
    pid_t parent = getpid();
    *pid = fork();
    if (*pid == 0) {
        process_become_child(parent);
        environment_drop_remote();
        environment_drop_cloud_key();
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(write_end, STDOUT_FILENO) >= 0)
            fexecve(program, (char *const[]){"tunectl-payload", (char *)role, NULL}, environ);
        _exit(EXIT_CANNOT_RUN);
    }
    return *pid > 0 || error_errno(err, "cannot start the payload");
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
    AUTO_CLOSE int output = -1;
    pid_t pid = 0;
    if (!start(role, request, &pid, &output, err))
        return false;
    bool ok = listen_to(output, heard, context, err);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (!ok || status == 0)
        return ok;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_CANNOT_RUN) {
        error_set(err, ERROR_SYSTEM, "this system does not let tunectl run a program from memory");
        return error_hint(err, "see the sysctl vm.memfd_noexec");
    }
    return error_set(err, ERROR_SYSTEM, "the payload ended with %s", process_describe(status).text);
}
