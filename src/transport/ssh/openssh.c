#include "transport/ssh/openssh.h"

#include "base/process/process.h"
#include "base/text.h"
#include "transport/ssh/ssh_failure.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { SSHPASS_WRONG_PASSWORD = 5 };

static void add_words(struct strings *argv, const char *words) {
    strings_split(argv, words, " ");
}

/* Of two -o options the first wins, and of two flags the last. */
static void add_arguments(const struct openssh_call *call, enum openssh_mode mode, bool batch,
                          struct strings *argv) {
    if (mode == OPENSSH_RESOLVE)
        add_words(argv, "-G");
    else
        add_words(argv, "-oRemoteCommand=none -oClearAllForwardings=yes -oPermitLocalCommand=no");
    if (batch)
        add_words(argv, "-oBatchMode=yes");
    if (mode != OPENSSH_RESOLVE)
        add_words(argv, mode == OPENSSH_VERBOSE ? "-v" : "-oLogLevel=INFO");
    for (size_t i = 0; i < call->request->arguments.count; i++)
        if (!text_equal(call->request->arguments.items[i], "-q")) /* it would hide every cause */
            strings_add(argv, call->request->arguments.items[i]);
    if (call->timeout_s > 0 && mode != OPENSSH_RESOLVE)
        strings_adopt(argv, xprintf("-oConnectTimeout=%.0f", ceil(call->timeout_s)));
    add_words(argv, "-T -a -x --");
    strings_add(argv, call->request->address);
    if (mode != OPENSSH_RESOLVE)
        strings_add(argv, call->command);
}

bool openssh_start(const struct openssh_call *call, enum openssh_mode mode, struct buf *errors,
                   struct coprocess **out, struct error *err) {
    AUTO_STRINGS struct strings argv = {0};
    AUTO_STRINGS struct strings env = {0};
    /* ssh takes a password only from a terminal. Ansible, too, has sshpass type it. */
    AUTO_FREE char *sshpass =
        call->request->password && mode == OPENSSH_UNATTENDED ? process_find("sshpass") : NULL;
    if (sshpass) {
        strings_add(&argv, sshpass);
        strings_add(&argv, "-e");
        strings_adopt(&env, xprintf("SSHPASS=%s", call->request->password));
    }
    bool unattended = mode != OPENSSH_PROMPTING;
    if (unattended) /* BatchMode does not reach a jump host */
        strings_add(&env, "SSH_ASKPASS_REQUIRE=never");
    strings_add(&argv, call->program);
    add_arguments(call, mode, unattended && !sshpass && mode != OPENSSH_RESOLVE, &argv);
    struct coprocess_command command = {.argv = (const char *const *)argv.items,
                                        .env = (const char *const *)env.items,
                                        .dir = call->request->dir,
                                        .may_prompt = !unattended,
                                        .spare_helpers = call->may_share};
    return coprocess_new(&command, errors, out, err);
}

char *openssh_last_words(const char *errors) {
    enum { KEPT_LINES = 3 };
    AUTO_STRINGS struct strings lines = {0};
    AUTO_STRINGS struct strings said = {0};
    strings_split(&lines, errors, "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        if (!text_starts(lines.items[i], "debug") &&
            !text_starts(lines.items[i], "Warning: Permanently added") &&
            !strstr(lines.items[i], "UNKNOWN port 65535"))
            strings_add(&said, lines.items[i]);
    size_t skipped = said.count - MIN(said.count, KEPT_LINES);
    struct strings last = {said.count ? said.items + skipped : NULL, said.count - skipped};
    return last.count ? strings_join(&last, "; ") : xstrdup("ssh gave no reason");
}

/* What follows the last `label` up to one of `ends`, or `fallback`. The caller frees it. */
static char *text_after(const char *errors, const char *label, const char *ends,
                        const char *fallback) {
    const char *last = NULL;
    for (const char *at = errors; (at = strstr(at, label));)
        last = at += strlen(label);
    return last ? xstrndup(last, strcspn(last, ends)) : xstrdup(fallback);
}

static bool mentions(const char *errors, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(errors, *phrases))
            return true;
    return false;
}

static enum openssh_failure explain_host_key(const struct ssh_target *target, const char *errors,
                                             struct error *err) {
    if (strstr(errors, "REVOKED HOST KEY") || strstr(errors, "revoked by file")) {
        AUTO_FREE char *words = openssh_last_words(errors);
        ssh_fail_revoked_key(target, words, err);
        return OPENSSH_OTHER;
    }
    if (strstr(errors, "HAS CHANGED")) {
        AUTO_FREE char *key = text_after(errors, "remote host is\n", ".\r\n", "another key");
        AUTO_FREE char *record = text_after(errors, " key in /", "\r\n", "");
        AUTO_FREE char *place = *record ? xprintf("/%s", record) : xstrdup("known_hosts");
        ssh_fail_changed_key(target, key, place, err);
        return OPENSSH_OTHER;
    }
    AUTO_FREE char *key = text_after(errors, "Server host key: ", "\r\n", "");
    AUTO_FREE char *certificate = text_after(errors, "Server host certificate: ", ",\r\n", "");
    AUTO_FREE char *owner = text_after(errors, "Authenticating to ", " ", "the host");
    AUTO_FREE char *shown = *key || *certificate
                                ? xprintf("%s shows %s", owner, *certificate ? certificate : key)
                                : openssh_last_words(errors);
    ssh_fail_unknown_key(target, shown, err);
    return OPENSSH_UNKNOWN_KEY;
}

enum openssh_failure openssh_explain(const struct ssh_target *target, int status,
                                     const char *errors, struct error *err) {
    static const char *const bad_key[] = {"Host key verification failed", "revoked by file", NULL};
    static const char *const denied[] = {"Permission denied (", "Permission denied, please",
                                         "Too many authentication failures", NULL};
    static const char *const lasting[] = {"Unable to negotiate",
                                          "command-line",
                                          "usage: ssh",
                                          "Bad ",
                                          "Can't open user config",
                                          "No user exists",
                                          "administratively prohibited",
                                          ": not found",
                                          NULL};
    if (mentions(errors, bad_key))
        return explain_host_key(target, errors, err);
    AUTO_FREE char *words = openssh_last_words(errors);
    bool wrong_password = target->password && WEXITSTATUS(status) == SSHPASS_WRONG_PASSWORD;
    if (wrong_password || mentions(errors, denied)) {
        ssh_fail_login(target, wrong_password ? "the password was refused" : words, err);
        return OPENSSH_DENIED;
    }
    if (strstr(words, "Could not resolve hostname")) {
        ssh_fail_to_resolve(target, words, err);
        return OPENSSH_OTHER;
    }
    ssh_fail_to_connect(target, words, err);
    if (mentions(words, lasting)) {
        err->kind = ERROR_HOST;
        error_hint(err, "check the host's ssh arguments and ~/.ssh/config with `ssh -v`");
    }
    return OPENSSH_OTHER;
}
