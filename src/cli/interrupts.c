#include "cli/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static int ends[2] = {-1, -1};
static volatile sig_atomic_t untaken_interrupts;

static void on_signal(int number) {
    int saved = errno;
    /* Ctrl-C must work even while the loop is stuck, as on a dead file server. */
    if (number == SIGINT && ++untaken_interrupts > 2)
        _exit(128 + SIGINT);
    unsigned char byte = (unsigned char)number;
    (void)!write(ends[1], &byte, 1);
    errno = saved;
}

int interrupts_catch(void) {
    if (ends[0] >= 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return ends[0];
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    return ends[0];
}

int interrupts_take(void) {
    unsigned char byte = 0;
    if (read(ends[0], &byte, 1) != 1)
        return 0;
    untaken_interrupts = 0;
    return byte;
}
