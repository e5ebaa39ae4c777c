#include "transport/ssh/login.h"

#include "base/text.h"
#include "transport/ssh/keys.h"
#include "transport/ssh/ssh_failure.h"
#include "transport/ssh/terminal.h"

#include <string.h>

enum { PASSPHRASE_ATTEMPTS = 3 };

struct login {
    struct ssh_session *session;
    const struct ssh_target *target;
    LIBSSH2_AGENT *agent;
    struct key_file *files;
    size_t file_count;
    const char *unsuitable; /* a kind of credential that was found, and that libssh2 cannot use */
    bool has_suitable, has_certificate, was_refused, connection_lost;
    struct strings attempts; /* in words, for the error */
};

/* By key file: the passphrase that opened it, or null if the user gave up. Whoever has claimed the
 * terminal may use this. */
static json_t *passphrases;

static bool suits(struct login *login, const char *type) {
    if (!*type || key_type_suits_libssh2(type))
        return login->has_suitable = true;
    login->has_certificate |= strstr(type, "-cert-") != NULL;
    login->unsuitable = text_equal(type, "ssh-rsa") ? "this libssh2 cannot sign with RSA keys"
                        : text_starts(type, "sk-")  ? "the key is on a hardware token"
                                                    : "libssh2 does not know the key's type";
    return false;
}

static const struct key_file *find_file(const struct login *login,
                                        const struct libssh2_agent_publickey *key) {
    for (size_t i = 0; i < login->file_count; i++)
        if (key_equals(&login->files[i].blob, key->blob, key->blob_len))
            return &login->files[i];
    return NULL;
}

static bool next_agent_key(struct login *login, struct libssh2_agent_publickey **key) {
    while (login->agent && libssh2_agent_get_identity(login->agent, key, *key) == 0)
        if ((!login->target->identities_only || find_file(login, *key)) &&
            suits(login, key_type((*key)->blob, (*key)->blob_len).text))
            return true;
    return false;
}

static void close_agent(struct login *login) {
    if (login->agent)
        libssh2_agent_free(login->agent);
    login->agent = NULL;
}

static void open_agent(struct login *login) {
    login->agent = libssh2_agent_init(login->session->ssh);
    if (!login->agent)
        return;
    libssh2_agent_set_identity_path(login->agent, login->target->agent);
    if (libssh2_agent_connect(login->agent) != 0 ||
        libssh2_agent_list_identities(login->agent) != 0)
        close_agent(login);
    for (struct libssh2_agent_publickey *key = NULL; next_agent_key(login, &key);)
        continue; /* notes what kinds it holds */
}

struct login *login_new(struct ssh_session *session, const struct ssh_target *target) {
    struct login *login = xmalloc(sizeof *login);
    *login = (struct login){.session = session, .target = target};
    for (size_t i = 0; i < target->identities.count; i++) {
        struct key_file file;
        if (!key_file_read(target->identities.items[i], &file)) {
            key_file_release(&file);
            continue;
        }
        login->has_certificate |= file.has_certificate;
        if (file.secret.length)
            suits(login, file.type.text);
        *APPEND(login->files, login->file_count) = file;
    }
    if (target->agent)
        open_agent(login);
    return login;
}

void login_free(struct login *login) {
    if (!login)
        return;
    close_agent(login);
    for (size_t i = 0; i < login->file_count; i++)
        key_file_release(&login->files[i]);
    free(login->files);
    strings_release(&login->attempts);
    free(login);
}

const char *login_likes_openssh(const struct login *login) {
    if (login->has_certificate)
        return "the key has a certificate";
    if (login->has_suitable || login->target->password)
        return NULL;
    return login->unsuitable ? login->unsuitable : "there is no key for libssh2 to offer";
}

static bool succeeded(struct login *login, int result) {
    login->was_refused |= result == LIBSSH2_ERROR_AUTHENTICATION_FAILED;
    login->connection_lost |= login->session->broken || result == LIBSSH2_ERROR_TIMEOUT;
    return result == 0;
}

/* `named` chooses the keys that an IdentityFile names, or the others. */
static bool try_agent(struct login *login, bool named) {
    for (struct libssh2_agent_publickey *key = NULL;
         !login->connection_lost && next_agent_key(login, &key);) {
        if ((find_file(login, key) != NULL) != named)
            continue;
        if (succeeded(login, libssh2_agent_userauth(login->agent, login->target->user, key)))
            return true;
        strings_add_once(&login->attempts, "the agent's keys were refused");
    }
    return false;
}

static bool sign_in(struct login *login, const struct key_file *file, const char *passphrase) {
    AUTO_BUF struct buf public_line = {0};
    if (file->blob.length) {
        buf_printf(&public_line, "%s ", file->type.text);
        base64_encode(file->blob.data, file->blob.length, &public_line);
    }
    const char *user = login->target->user;
    return succeeded(login,
                     libssh2_userauth_publickey_frommemory(
                         login->session->ssh, user, strlen(user), public_line.data,
                         public_line.length, file->secret.data, file->secret.length, passphrase));
}

static LIBSSH2_USERAUTH_PUBLICKEY_SIGN_FUNC(note_signature_wanted) {
    (void)session, (void)sig, (void)sig_len, (void)data, (void)data_len;
    *(bool *)*abstract = true;
    return -1;
}

/* Nobody should type the passphrase of a key that the host will not take. */
static bool host_wants(struct login *login, const struct key_file *file) {
    bool wanted = !file->blob.length;
    if (!wanted)
        succeeded(login, libssh2_userauth_publickey(login->session->ssh, login->target->user,
                                                    (const unsigned char *)file->blob.data,
                                                    file->blob.length, note_signature_wanted,
                                                    &(void *){&wanted}));
    return wanted;
}

/* After a failure: the host refused the key, or wants a second factor. libssh2 tells the latter
 * from a wrong passphrase only in its words. */
static bool key_was_opened(const struct login *login) {
    char *message = NULL;
    int code = libssh2_session_last_error(login->session->ssh, &message, NULL, 0);
    return code == LIBSSH2_ERROR_AUTHENTICATION_FAILED || text_starts(message, "Invalid signature");
}

static bool ask_and_sign_in(struct login *login, const struct key_file *file) {
    for (int i = 0; i < PASSPHRASE_ATTEMPTS && !login->connection_lost; i++) {
        AUTO_FREE char *question =
            xprintf("%s passphrase for key '%s': ", i ? "Wrong; enter the" : "Enter", file->path);
        AUTO_FREE char *passphrase = terminal_ask_secret(question);
        if (!passphrase)
            break;
        bool signed_in = sign_in(login, file, passphrase);
        if (signed_in || key_was_opened(login)) {
            json_object_set_new_nocheck(passphrases, file->path, json_string_nocheck(passphrase));
            return signed_in;
        }
    }
    if (!login->connection_lost)
        json_object_set_new_nocheck(passphrases, file->path, json_null());
    return false;
}

static bool unlock_and_sign_in(struct login *login, const struct key_file *file) {
    terminal_claim();
    passphrases = passphrases ? passphrases : json_object();
    bool asked_before = json_object_get(passphrases, file->path) != NULL;
    const char *known = json_get_text(passphrases, file->path, NULL);
    bool signed_in = !asked_before && ask_and_sign_in(login, file);
    terminal_release();
    return known ? sign_in(login, file, known) : signed_in;
}

static bool try_file(struct login *login, const struct key_file *file, bool may_prompt) {
    const char *outcome = "was refused";
    if (!file->secret.length) {
        outcome = "has no private half here";
    } else if (!suits(login, file->type.text)) {
        outcome = "is of a type that needs OpenSSH";
    } else if (!file->encrypted) {
        if (sign_in(login, file, ""))
            return true;
    } else if (host_wants(login, file)) {
        if (may_prompt && unlock_and_sign_in(login, file))
            return true;
        outcome = "needs its passphrase";
    }
    strings_adopt(&login->attempts, xprintf("key '%s' %s", file->path, outcome));
    return false;
}

static _Thread_local const char *password_to_answer;

static LIBSSH2_USERAUTH_KBDINT_RESPONSE_FUNC(answer_with_password) {
    (void)name, (void)name_len, (void)instruction, (void)instruction_len, (void)abstract;
    if (num_prompts == 1 && !prompts[0].echo) {
        responses[0].text = xstrdup(password_to_answer);
        responses[0].length = strlen(password_to_answer);
    }
}

static bool try_password(struct login *login) {
    LIBSSH2_SESSION *ssh = login->session->ssh;
    const char *user = login->target->user;
    const char *methods = libssh2_userauth_list(ssh, user, strlen(user));
    password_to_answer = login->target->password;
    strings_add(&login->attempts, "the password was refused");
    if (methods && !strstr(methods, "password") && strstr(methods, "keyboard-interactive"))
        return succeeded(login,
                         libssh2_userauth_keyboard_interactive(ssh, user, answer_with_password));
    return succeeded(login, libssh2_userauth_password(ssh, user, password_to_answer));
}

static bool try_files(struct login *login, bool encrypted, bool may_prompt) {
    for (size_t i = 0; i < login->file_count && !login->connection_lost; i++)
        if (login->files[i].encrypted == encrypted && try_file(login, &login->files[i], may_prompt))
            return true;
    return false;
}

bool login_run(struct login *login, struct login_rules rules, struct error *err) {
    /* A host allows few attempts, so the keys that were named go first; prompts come last. */
    if (try_agent(login, true) || try_files(login, false, false) || try_agent(login, false) ||
        (login->target->password && rules.may_send_password && !login->connection_lost &&
         try_password(login)) ||
        try_files(login, true, rules.may_prompt))
        return true;
    /* After too many refusals a host hangs up, and would again. */
    if (login->connection_lost && !login->was_refused)
        return error_set(err, ERROR_TRANSIENT, "cannot log in to '%s': %s", login->target->label,
                         session_problem(login->session));
    AUTO_FREE char *attempts = strings_join(&login->attempts, "; ");
    return ssh_fail_login(login->target, *attempts ? attempts : "found no key to offer", err);
}
