#include "transport/ssh/handshake.h"

#include "base/text.h"
#include "transport/ssh/keys.h"
#include "transport/ssh/ssh_failure.h"

/* libssh2 also offers SHA-1, CBC and arcfour. */
static const struct {
    enum algorithm_kind kind;
    int methods[2];
    const char *names;
} allowed[] = {
    {ALGORITHMS_KEX,
     {LIBSSH2_METHOD_KEX, LIBSSH2_METHOD_KEX},
     "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,"
     "ecdh-sha2-nistp521,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,"
     "diffie-hellman-group14-sha256"},
    {ALGORITHMS_CIPHER,
     {LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_CRYPT_SC},
     "aes128-ctr,aes192-ctr,aes256-ctr,aes128-gcm@openssh.com,aes256-gcm@openssh.com"},
    {ALGORITHMS_MAC,
     {LIBSSH2_METHOD_MAC_CS, LIBSSH2_METHOD_MAC_SC},
     "hmac-sha2-256,hmac-sha2-512,hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com"},
};

static const struct {
    const char *algorithm, *key_type;
} host_key_algorithms[] = {
    {"ssh-ed25519", "ssh-ed25519"},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"},
    {"rsa-sha2-512", "ssh-rsa"},
    {"rsa-sha2-256", "ssh-rsa"},
};

static size_t count_suitable(const struct strings *types) {
    size_t count = 0;
    for (size_t i = 0; i < types->count; i++)
        count += key_type_suits_libssh2(types->items[i]);
    return count;
}

const char *handshake_likes_openssh(const struct known_hosts *known) {
    AUTO_STRINGS struct strings types = {0};
    known_hosts_types(known, &types);
    if (known_hosts_has_authority(known))
        return "known_hosts names a certificate authority for the host";
    if (types.count && !count_suitable(&types))
        return "this libssh2 cannot check the host's recorded key, such as an RSA one";
    return NULL;
}

/* libssh2 would drop an unknown name by itself, but 1.10 does so with an overlapping memcpy(). */
static void add_if_supported(struct ssh_session *session, int method, const char *name,
                             struct buf *list) {
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(session->ssh, method, &supported);
    for (int i = 0; i < count; i++)
        if (text_equal(supported[i], name))
            buf_printf(list, "%s%s", list->length ? "," : "", name);
    if (count > 0)
        libssh2_free(session->ssh, (void *)supported);
}

static bool offer(struct ssh_session *session, const struct ssh_target *target,
                  enum algorithm_kind kind, int method, const struct strings *names) {
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < names->count; i++)
        if (ssh_target_allows(target, kind, names->items[i]))
            add_if_supported(session, method, names->items[i], &list);
    if (!list.length)
        return false;
    /* Extensions stand among the key exchanges, and only from 1.11.1 on does libssh2 add them to
     * our list. Without the first, a server never says that it takes RSA with SHA-2. */
    if (kind == ALGORITHMS_KEX && !libssh2_version(0x010b01)) {
        add_if_supported(session, method, "ext-info-c", &list);
        add_if_supported(session, method, "kex-strict-c-v00@openssh.com", &list);
    }
    return libssh2_session_method_pref(session->ssh, method, list.data) == 0;
}

static void add_host_key_algorithms(const struct strings *types, bool recorded,
                                    struct strings *names) {
    for (size_t i = 0; i < ARRAY_LEN(host_key_algorithms); i++)
        if (strings_contain(types, host_key_algorithms[i].key_type) == recorded)
            strings_add(names, host_key_algorithms[i].algorithm);
}

static bool offer_host_keys(struct ssh_session *session, const struct ssh_target *target,
                            const struct known_hosts *known) {
    AUTO_STRINGS struct strings types = {0};
    AUTO_STRINGS struct strings names = {0};
    known_hosts_types(known, &types);
    add_host_key_algorithms(&types, true, &names);
    /* If a recorded key is beyond libssh2, any other would look like a change that is none. */
    if (count_suitable(&types) == types.count)
        add_host_key_algorithms(&types, false, &names);
    return offer(session, target, ALGORITHMS_HOST_KEY, LIBSSH2_METHOD_HOSTKEY, &names);
}

static bool offer_algorithms(struct ssh_session *session, const struct ssh_target *target,
                             const struct known_hosts *known) {
    for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
        AUTO_STRINGS struct strings names = strings_of_parts(allowed[i].names, ",");
        for (size_t direction = 0; direction < 2; direction++)
            if (!offer(session, target, allowed[i].kind, allowed[i].methods[direction], &names))
                return false;
    }
    return offer_host_keys(session, target, known);
}

bool handshake_run(struct ssh_session *session, const struct ssh_target *target,
                   const struct known_hosts *known, struct error *err) {
    int result = offer_algorithms(session, target, known)
                     ? libssh2_session_handshake(session->ssh, session->socket)
                     : LIBSSH2_ERROR_KEX_FAILURE;
    if (result == 0)
        return true;
    if (result == LIBSSH2_ERROR_TIMEOUT || session->broken) {
        AUTO_FREE char *cause = xprintf("%s during the handshake", session_problem(session));
        return ssh_fail_to_connect(target, cause, err);
    }
    error_set(err, ERROR_HOST, "libssh2 and '%s' agree on no algorithms", target->label);
    return error_hint(err, "OpenSSH knows more of them: install it, and unset tunectl_transport");
}

bool handshake_check_key(struct ssh_session *session, const struct ssh_target *target,
                         const struct known_hosts *known, enum key_verdict *verdict,
                         struct error *err) {
    size_t length = 0;
    const char *blob = libssh2_session_hostkey(session->ssh, &length, NULL);
    if (!blob)
        return error_set(err, ERROR_HOST, "'%s' showed no host key", target->label);
    struct key_judgement judgement = known_hosts_judge(known, blob, length);
    AUTO_FREE char *key =
        xprintf("%s %s", key_type(blob, length).text, key_fingerprint(blob, length).text);
    AUTO_FREE char *record =
        judgement.file ? xprintf("%s:%zu", judgement.file, judgement.line) : NULL;
    *verdict = judgement.verdict;
    if (judgement.verdict == KEY_REVOKED)
        return ssh_fail_revoked_key(target, key, err);
    if (judgement.verdict == KEY_CHANGED && target->key_policy != KEYS_UNCHECKED)
        return ssh_fail_changed_key(target, key, record, err);
    if (judgement.verdict != KEY_UNKNOWN)
        return true;
    if (target->key_policy == KEYS_STRICT)
        return ssh_fail_unknown_key(target, key, err);
    /* As with OpenSSH, a file that cannot be written does not stop the login. */
    struct error ignored;
    bool recorded = target->user_known_hosts &&
                    known_hosts_append(target->known_hosts.items[0], known_hosts_name(known),
                                       target->hash_names, blob, length, &ignored);
    *verdict = recorded ? KEY_KNOWN : KEY_UNKNOWN;
    return true;
}
