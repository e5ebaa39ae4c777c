/* Started by src/fleet/link/bootstrap.sh, in one of two ways:
 *
 *     PAYLOAD relay --install PAYLOAD SHA256    checks a payload just pushed, and gives it its name
 *     PAYLOAD relay MARK FORMER WORKDIR...      serves, with its greeting in TUNECTL_RELAY
 *
 * FORMER is a workdir whose jobs are served but which gets no new ones, or is empty.
 */
#include "base/fs.h"
#include "base/process/spawn.h"
#include "base/text.h"
#include "host/workdir.h"
#include "relay/relay.h"
#include "roles/roles.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define GREETING "TUNECTL_RELAY"

static bool install(const char *staged, const char *sha256, struct error *err) {
    struct digest found;
    if (!fs_digest(staged, &found, err))
        return false;
    if (!text_equal(found.hex, sha256))
        return error_set(err, ERROR_HOST, "the payload was changed on its way");
    AUTO_FREE char *dir = path_parent(staged);
    AUTO_FREE char *path = path_join(dir, sha256);
    return rename(staged, path) == 0 || error_errno(err, "cannot write '%s'", path);
}

static bool serve(const char *mark, const char *former, char **workdirs, struct error *err) {
    const char *text = getenv(GREETING);
    AUTO_JSON json_t *greeting = json_loads(text ? text : "", 0, NULL);
    if (!greeting)
        return error_set(err, ERROR_USAGE, "only tunectl can start the relay");
    unsetenv(GREETING);
    /* A supervisor must not hold open a pipe that whoever started tunectl waits on. */
    spawn_withhold_open_files();
    /* What a library prints must not land among the frames. */
    AUTO_CLOSE int output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    struct relay_setup setup = {program_invocation_name, mark,
                                .greeting = greeting_from_json(greeting)};
    while (*workdirs)
        strings_add(&setup.candidates, *workdirs++);
    strings_add_all(&setup.workdirs, &setup.candidates);
    if (*former)
        strings_add_once(&setup.workdirs, former);
    workdir_touch(setup.payload);
    bool served = relay_serve(&setup, STDIN_FILENO, output_fd, err);
    strings_release(&setup.candidates);
    strings_release(&setup.workdirs);
    return served;
}

int role_relay(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    struct error err;
    if (argc < 4)
        error_set(&err, ERROR_USAGE, "usage: relay MARK FORMER WORKDIR...");
    else if (argc == 4 && text_equal(argv[1], "--install")
                 ? install(argv[2], argv[3], &err)
                 : serve(argv[1], argv[2], argv + 3, &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
