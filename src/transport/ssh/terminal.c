#include "transport/ssh/terminal.h"

#include "base/fs.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static atomic_bool claimed;

/* While it is claimed: the terminal, and its modes before anyone turned its echo off. */
static int terminal = -1;
static struct termios modes;
static bool restores_at_exit;

static void restore_modes(void) {
    pthread_mutex_lock(&lock);
    if (terminal >= 0)
        tcsetattr(terminal, TCSANOW, &modes);
    fd_close(&terminal);
    pthread_mutex_unlock(&lock);
}

static bool claim(bool wait) {
    pthread_mutex_lock(&lock);
    while (wait && claimed)
        pthread_cond_wait(&released, &lock);
    bool won = !claimed;
    if (won) {
        claimed = true;
        terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
        if (terminal >= 0 && tcgetattr(terminal, &modes) != 0)
            fd_close(&terminal);
        restores_at_exit = restores_at_exit || atexit(restore_modes) == 0;
    }
    pthread_mutex_unlock(&lock);
    return won;
}

bool terminal_try_claim(void) {
    return claim(false);
}

void terminal_claim(void) {
    claim(true);
}

void terminal_release(void) {
    restore_modes();
    pthread_mutex_lock(&lock);
    claimed = false;
    pthread_cond_signal(&released);
    pthread_mutex_unlock(&lock);
}

bool terminal_is_claimed(void) {
    return claimed;
}

char *terminal_ask_secret(const char *question) {
    struct termios silent = modes;
    silent.c_lflag = (silent.c_lflag & ~ECHO) | ECHONL | ICANON;
    AUTO_BUF struct buf shown = {0};
    buf_puts(&shown, "\r\033[K");
    text_escape_terminal(&shown, question, false);
    if (terminal < 0 || tcsetattr(terminal, TCSANOW, &silent) != 0 ||
        !fs_write_all(terminal, shown.data, shown.length))
        return NULL;
    char answer[1024];
    ssize_t length = TEMP_FAILURE_RETRY(read(terminal, answer, sizeof answer));
    tcsetattr(terminal, TCSANOW, &modes);
    char *secret = length > 1 ? xstrndup(answer, length - 1) : NULL;
    explicit_bzero(answer, sizeof answer);
    return secret;
}
