#include "transport/coprocess.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "base/process/spawn.h"
#include "transport/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT_ERROR_BYTES = 4096, READS_PER_STEP = 8, EXIT_GRACE_MS = 2000 };

struct coprocess {
    pid_t pid; /* 0 once reaped */
    int input, output, error_output;
    struct buf *errors;
    bool ends_alone, has_spoken;
    int status;
    double silent_since_ms; /* when its stdout ended */
    double looked_ms;       /* when its exit was last looked for */
};

/* Children that were told to end and had not yet. Waiting for one could block the loop. */
static pid_t dying[1024];
static size_t dying_count;

static void reap_dying(void) {
    for (size_t i = dying_count; i-- > 0;)
        if (waitpid(dying[i], NULL, WNOHANG) != 0)
            dying[i] = dying[--dying_count];
}

static int nonblocking(int fd) {
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

static char *find_program(const struct coprocess_command *command) {
    if (!strchr(command->argv[0], '/'))
        return process_find(command->argv[0]);
    return path_from(command->dir ? command->dir : "", command->argv[0]);
}

bool coprocess_new(const struct coprocess_command *command, struct buf *errors,
                   struct coprocess **out, struct error *err) {
    const char *name = command->argv[0];
    AUTO_FREE char *program = find_program(command);
    if (!program || access(program, X_OK) != 0) {
        error_set(err, ERROR_HOST, "cannot find the program '%s' on this machine", name);
        return error_hint(err, "install it, or put its folder on PATH");
    }
    reap_dying();
    AUTO_STRINGS struct strings env = {0};
    if (command->inherits == INHERITS_NO_CLOUD_KEY)
        environment_drop_cloud_key(&env);
    for (const char *const *entry = command->env; entry && *entry; entry++)
        strings_add(&env, *entry);
    environment_drop_remote(&env);
    struct spawn spawn = {
        .argv = command->argv,
        .program = program,
        .env = (const char *const *)env.items,
        .clears_env = command->inherits == INHERITS_NOTHING,
        .dir = command->dir && access(command->dir, X_OK) == 0 ? command->dir : NULL,
        .input = SPAWN_PIPE,
        .output = SPAWN_PIPE,
        .errors = SPAWN_PIPE,
        .closes_files = true, /* libssh2 leaves the agent's socket inheritable */
        .group = command->may_prompt ? SPAWN_SAME_GROUP : SPAWN_OWN_SESSION,
        .ignores_keyboard = command->may_prompt,
    };
    if (!spawn_program(&spawn, err))
        return false;
    *out = xmalloc(sizeof **out);
    **out = (struct coprocess){.pid = spawn.pid,
                               .input = nonblocking(spawn.input),
                               .output = nonblocking(spawn.output),
                               .error_output = nonblocking(spawn.errors),
                               .errors = errors,
                               .ends_alone = command->spare_helpers || command->may_prompt};
    return true;
}

static void send_signal(const struct coprocess *process, int number) {
    kill(process->ends_alone ? process->pid : -process->pid, number);
}

void coprocess_free(struct coprocess *process) {
    if (!process)
        return;
    fd_close(&process->input);
    fd_close(&process->output);
    fd_close(&process->error_output);
    reap_dying();
    if (process->pid) {
        send_signal(process, SIGTERM);
        send_signal(process, SIGCONT);
        if (dying_count < ARRAY_LEN(dying))
            dying[dying_count++] = process->pid;
    }
    free(process);
}

void errors_trim(struct buf *errors) {
    if (errors->length > KEPT_ERROR_BYTES)
        buf_consume(errors, errors->length - KEPT_ERROR_BYTES);
}

/* Closes `*fd` at its end. */
static void read_available(int *fd, struct buf *into) {
    for (int i = 0; i < READS_PER_STEP && *fd >= 0; i++) {
        ssize_t count = buf_read(into, *fd);
        if (count < 0 && errno == EAGAIN)
            return;
        if (count <= 0)
            fd_close(fd);
    }
}

static void write_available(struct coprocess *process, struct buf *outgoing) {
    while (outgoing->length && process->input >= 0 && buf_write(outgoing, process->input) < 0) {
        if (errno == EAGAIN)
            return;
        fd_close(&process->input); /* its last words are still to be read */
    }
}

static bool has_ended(struct coprocess *process) {
    if (!process->silent_since_ms) {
        process->silent_since_ms = clock_ms();
        fd_close(&process->input);
    }
    process->looked_ms = clock_ms();
    if (process->pid && waitpid(process->pid, &process->status, WNOHANG) != 0)
        process->pid = 0;
    return !process->pid || clock_ms() > process->silent_since_ms + EXIT_GRACE_MS;
}

enum transport_state coprocess_step(struct coprocess *process, struct buf *outgoing,
                                    struct buf *incoming) {
    size_t before = incoming->length;
    read_available(&process->output, incoming);
    process->has_spoken |= incoming->length > before;
    if (process->has_spoken)
        write_available(process, outgoing);
    bool ended = process->output < 0 && has_ended(process);
    read_available(&process->error_output, process->errors);
    errors_trim(process->errors);
    return ended ? TRANSPORT_CLOSED : process->has_spoken ? TRANSPORT_OPEN : TRANSPORT_CONNECTING;
}

size_t coprocess_watch(const struct coprocess *process, bool has_outgoing,
                       struct pollfd fds[TRANSPORT_MAX_FDS]) {
    size_t count = 0;
    if (process->output >= 0)
        fds[count++] = (struct pollfd){.fd = process->output, .events = POLLIN};
    if (process->error_output >= 0)
        fds[count++] = (struct pollfd){.fd = process->error_output, .events = POLLIN};
    if (has_outgoing && process->has_spoken && process->input >= 0)
        fds[count++] = (struct pollfd){.fd = process->input, .events = POLLOUT};
    return count;
}

double coprocess_deadline_ms(const struct coprocess *process) {
    if (process->output >= 0)
        return INFINITY;
    /* An exit wakes no descriptor, and mostly follows the end of the output at once. */
    return process->looked_ms + 0.5 + (process->looked_ms - process->silent_since_ms) / 2;
}

bool coprocess_has_spoken(const struct coprocess *process) {
    return process->has_spoken;
}

int coprocess_status(const struct coprocess *process) {
    return process->status;
}
