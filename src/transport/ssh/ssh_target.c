#include "transport/ssh/ssh_target.h"

#include "base/text.h"
#include "transport/wildcard.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_S = 15, MAX_TIMEOUT_S = 86400 };

struct target_resolver {
    const struct ssh_request *request;
    struct ssh_options *options;
    struct ssh_target *target;
};

static char *token_value(const struct target_resolver *resolver, char token) {
    const struct ssh_target *target = resolver->target;
    switch (token) {
    case '%':
        return xstrdup("%");
    case 'h':
        return xstrdup(target->hostname ? target->hostname : resolver->request->address);
    case 'n':
        return xstrdup(resolver->request->address);
    case 'p':
        return xprintf("%d", target->port);
    case 'r':
        return xstrdup(target->user);
    case 'd':
        return ssh_expand_home("~");
    case 'u':
        return ssh_local_user();
    case 'i':
        return xprintf("%u", getuid());
    default:
        return NULL;
    }
}

static char *variable_value(const char *name, size_t length) {
    AUTO_FREE char *copy = xstrndup(name, length);
    return xstrdup_or_null(getenv(copy));
}

/* Replaces %h, ${NAME} and the like. */
static char *expand(const struct target_resolver *resolver, const char *text) {
    struct buf out = {0};
    for (const char *at = text; *at; at++) {
        const char *brace = text_starts(at, "${") ? strchr(at, '}') : NULL;
        if (!brace && (*at != '%' || !at[1])) {
            buf_putc(&out, *at);
            continue;
        }
        AUTO_FREE char *value =
            brace ? variable_value(at + 2, brace - at - 2) : token_value(resolver, at[1]);
        if (value)
            buf_puts(&out, value);
        else
            ssh_options_need_openssh(resolver->options, "only it can expand '%s'", text);
        at = brace ? brace : at + 1;
    }
    return buf_take(&out);
}

static void add_path(const struct target_resolver *resolver, const char *written,
                     struct strings *paths) {
    if (strcasecmp(written, "none") == 0)
        return;
    AUTO_FREE char *expanded = expand(resolver, written);
    AUTO_FREE char *path = ssh_request_path(resolver->request, expanded);
    strings_add_once(paths, path);
}

static void add_paths(const struct target_resolver *resolver, const char *keyword,
                      const char *defaults, struct strings *paths) {
    const struct strings *given = ssh_options_words(resolver->options, keyword);
    AUTO_STRINGS struct strings usual = strings_of_parts(defaults, " ");
    const struct strings *written = given ? given : &usual;
    for (size_t i = 0; i < written->count; i++)
        add_path(resolver, written->items[i], paths);
}

static bool refuse(const struct target_resolver *resolver, const char *what, const char *value,
                   const char *remedy, struct error *err) {
    error_set(err, ERROR_USAGE, "the %s of '%s' cannot be '%s'", what, resolver->request->label,
              value);
    return error_hint(err, "%s", remedy);
}

static bool resolve_destination(const struct target_resolver *resolver, struct error *err) {
    const struct ssh_options *options = resolver->options;
    struct ssh_target *target = resolver->target;
    const char *port = ssh_options_get(options, "port", "22");
    int64_t number;
    if (!text_to_int(port, &number) || number < 1 || number > 65535)
        return refuse(resolver, "port", port, "use a number from 1 to 65535", err);
    target->port = (int)number;

    const char *user = ssh_options_get(options, "user", NULL);
    target->user = user ? xstrdup(user) : ssh_local_user();
    if (!target->user)
        return refuse(resolver, "user", "", "this account has no name; set ansible_user", err);

    const char *hostname = ssh_options_get(options, "hostname", NULL);
    /* In an IPv6 address, '%' starts the name of an interface, whose case matters. */
    bool is_ipv6 = strchr(hostname ? hostname : resolver->request->address, ':');
    target->hostname = hostname && !is_ipv6
                           ? expand(resolver, hostname)
                           : xstrdup(hostname ? hostname : resolver->request->address);
    if (!is_ipv6)
        wildcard_lower(target->hostname);

    const char *family = ssh_options_get(options, "addressfamily", "any");
    target->family = strcasecmp(family, "inet") == 0    ? AF_INET
                     : strcasecmp(family, "inet6") == 0 ? AF_INET6
                                                        : AF_UNSPEC;
    const char *timeout = ssh_options_get(options, "connecttimeout", "none");
    if (!text_equal(timeout, "none") && !text_to_seconds(timeout, &target->timeout_s))
        return refuse(resolver, "ConnectTimeout", timeout, "give it in seconds", err);
    target->timeout_s =
        target->timeout_s > 0 ? MIN(target->timeout_s, MAX_TIMEOUT_S) : DEFAULT_TIMEOUT_S;
    return true;
}

static bool resolve_trust(const struct target_resolver *resolver, struct error *err) {
    const struct ssh_options *options = resolver->options;
    struct ssh_target *target = resolver->target;
    AUTO_FREE char *policy =
        wildcard_lower(xstrdup(ssh_options_get(options, "stricthostkeychecking", "ask")));
    if (wildcard_list_matches("no,off,false", policy))
        target->key_policy = KEYS_UNCHECKED;
    else if (text_equal(policy, "accept-new"))
        target->key_policy = KEYS_ACCEPT_NEW;
    else if (!wildcard_list_matches("yes,true,ask", policy))
        return refuse(resolver, "StrictHostKeyChecking", policy, "use yes, accept-new or no", err);

    const char *alias = ssh_options_get(options, "hostkeyalias", NULL);
    target->key_host = wildcard_lower(xstrdup(alias ? alias : target->hostname));
    target->key_port = alias ? 22 : target->port;
    target->hash_names = ssh_options_is_on(options, "hashknownhosts");
    add_paths(resolver, "userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2",
              &target->known_hosts);
    target->user_known_hosts = target->known_hosts.count;
    add_paths(resolver, "globalknownhostsfile",
              "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2", &target->known_hosts);

    static const char *const keywords[] = {[ALGORITHMS_KEX] = "kexalgorithms",
                                           [ALGORITHMS_HOST_KEY] = "hostkeyalgorithms",
                                           [ALGORITHMS_CIPHER] = "ciphers",
                                           [ALGORITHMS_MAC] = "macs"};
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        const char *list = ssh_options_get(options, keywords[i], NULL);
        target->algorithms[i] = xstrdup_or_null(list);
    }
    return true;
}

static char *resolve_agent(const struct target_resolver *resolver) {
    const char *agent = ssh_options_get(resolver->options, "identityagent", "SSH_AUTH_SOCK");
    if (text_equal(agent, "SSH_AUTH_SOCK") || (agent[0] == '$' && agent[1] != '{'))
        return xstrdup_or_null(getenv_or(agent + (agent[0] == '$'), NULL));
    AUTO_STRINGS struct strings paths = {0};
    add_path(resolver, agent, &paths);
    return paths.count ? xstrdup(paths.items[0]) : NULL;
}

static void resolve_credentials(const struct target_resolver *resolver) {
    const struct ssh_options *options = resolver->options;
    struct ssh_target *target = resolver->target;
    add_paths(resolver, "identityfile",
              "~/.ssh/id_rsa ~/.ssh/id_ecdsa ~/.ssh/id_ecdsa_sk ~/.ssh/id_ed25519 "
              "~/.ssh/id_ed25519_sk",
              &target->identities);
    target->identities_only = ssh_options_is_on(options, "identitiesonly");
    target->batch_mode = ssh_options_is_on(options, "batchmode");
    target->agent = resolve_agent(resolver);
    target->password = xstrdup_or_null(resolver->request->password);
}

bool ssh_target_new(const struct ssh_request *request, struct ssh_options *options,
                    struct ssh_target **out, struct error *err) {
    SCOPED(ssh_target) *target = xcalloc(1, sizeof *target);
    target->owners = 1;
    target->label = xstrdup(request->label);
    const struct target_resolver resolver = {request, options, target};
    if (!resolve_destination(&resolver, err) || !resolve_trust(&resolver, err))
        return false;
    resolve_credentials(&resolver);
    *out = TAKE(target);
    return true;
}

struct ssh_target *ssh_target_share(struct ssh_target *target) {
    target->owners++;
    return target;
}

void ssh_target_free(struct ssh_target *target) {
    if (!target || --target->owners > 0)
        return;
    free(target->label);
    free(target->hostname);
    free(target->user);
    free(target->key_host);
    strings_release(&target->known_hosts);
    strings_release(&target->identities);
    free(target->agent);
    free(target->password);
    for (size_t i = 0; i < ARRAY_LEN(target->algorithms); i++)
        free(target->algorithms[i]);
    free(target);
}

bool ssh_target_allows(const struct ssh_target *target, enum algorithm_kind kind,
                       const char *name) {
    const char *list = target->algorithms[kind];
    if (!list || list[0] == '+' || list[0] == '^')
        return true;
    return list[0] == '-' ? !wildcard_list_matches(list + 1, name)
                          : wildcard_list_matches(list, name);
}
