#include "transport/ssh/ssh_options.h"

#include "base/buf.h"
#include "base/text.h"
#include "transport/wildcard.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Those that the libssh2 transport obeys, and those that mean nothing to one command without a
 * terminal or forwarding. */
static const char UNDERSTOOD[] =
    "hostname port user identityfile identitiesonly identityagent userknownhostsfile "
    "globalknownhostsfile stricthostkeychecking hostkeyalias hashknownhosts connecttimeout "
    "addressfamily ciphers macs kexalgorithms hostkeyalgorithms batchmode "
    "addkeystoagent challengeresponseauthentication clearallforwardings compression "
    "connectionattempts controlmaster controlpersist dynamicforward escapechar "
    "exitonforwardfailure forwardagent forwardx11 forwardx11trusted gssapiauthentication "
    "gssapidelegatecredentials ipqos kbdinteractiveauthentication localforward loglevel "
    "numberofpasswordprompts passwordauthentication remotecommand remoteforward requesttty sendenv "
    "serveralivecountmax serveraliveinterval tcpkeepalive updatehostkeys visualhostkey";

/* Those that only OpenSSH obeys, unless they have one of their `idle` values. */
static const struct special_option {
    const char *name, *idle;
    bool essential; /* ignoring it would reach or trust something that the user did not mean */
} special_options[] = {
    {"ProxyJump", "none", true},
    {"ProxyCommand", "none", true},
    {"BindAddress", "", true},
    {"BindInterface", "", true},
    {"KnownHostsCommand", "none", true},
    {"RevokedHostKeys", "none", true},
    {"RequiredRSASize", "1024", false},
    {"CheckHostIP", "no,false", false},
    {"VerifyHostKeyDNS", "no,false", false},
    {"NoHostAuthenticationForLocalhost", "no,false", false},
    {"ControlPath", "none", false},
    {"CertificateFile", "none", false},
    {"PKCS11Provider", "none", false},
    {"HostbasedAuthentication", "no,false", false},
    {"PubkeyAuthentication", "yes,true", false},
    {"PreferredAuthentications", "publickey*", false},
    {"SetEnv", "", false},
};

void ssh_options_release(struct ssh_options *options) {
    for (size_t i = 0; i < options->count; i++) {
        free(options->items[i].keyword);
        strings_release(&options->items[i].words);
    }
    free(options->items);
    free(options->needs_openssh);
    free(options->likes_openssh);
    *options = (struct ssh_options){0};
}

void ssh_options_need_openssh(struct ssh_options *options, const char *format, ...) {
    char reason[256];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    if (!options->needs_openssh)
        options->needs_openssh = xstrdup(reason);
}

static const struct special_option *find_special(const char *keyword) {
    for (size_t i = 0; i < ARRAY_LEN(special_options); i++)
        if (strcasecmp(special_options[i].name, keyword) == 0)
            return &special_options[i];
    return NULL;
}

static void note_special(struct ssh_options *options, const struct special_option *option,
                         const char *word) {
    AUTO_FREE char *value = wildcard_lower(xstrdup(word));
    if (wildcard_list_matches(option->idle, value))
        return;
    if (option->essential)
        ssh_options_need_openssh(options, "%s is set", option->name);
    else if (!options->likes_openssh)
        options->likes_openssh = xprintf("%s is set", option->name);
}

static struct ssh_option *find_option(const struct ssh_options *options, const char *keyword) {
    for (size_t i = 0; i < options->count; i++)
        if (text_equal(options->items[i].keyword, keyword))
            return &options->items[i];
    return NULL;
}

/* False for an option that is not known here. */
static bool set_words(struct ssh_options *options, const char *keyword,
                      const struct strings *words) {
    AUTO_FREE char *key = wildcard_lower(xstrdup(keyword));
    const struct special_option *special = find_special(key);
    if (!words->count || !(special || text_is_any(key, UNDERSTOOD)))
        return false;
    struct ssh_option *option = find_option(options, key);
    if (option && !text_equal(key, "identityfile"))
        return true;
    if (!option) {
        option = APPEND(options->items, options->count);
        option->keyword = TAKE(key);
    }
    strings_add_all(&option->words, words);
    if (special)
        note_special(options, special, words->items[0]);
    return true;
}

void ssh_options_set(struct ssh_options *options, const char *keyword, const char *word) {
    set_words(options, keyword, &(struct strings){(char *[]){(char *)word, NULL}, 1});
}

const struct strings *ssh_options_words(const struct ssh_options *options, const char *keyword) {
    const struct ssh_option *option = find_option(options, keyword);
    return option ? &option->words : NULL;
}

const char *ssh_options_get(const struct ssh_options *options, const char *keyword,
                            const char *fallback) {
    const struct strings *words = ssh_options_words(options, keyword);
    return words ? words->items[0] : fallback;
}

bool ssh_options_is_on(const struct ssh_options *options, const char *keyword) {
    const char *word = ssh_options_get(options, keyword, "no");
    return strcasecmp(word, "yes") == 0 || strcasecmp(word, "true") == 0;
}

/* Unlike a shell's, a backslash here escapes only a quote, a blank or itself. */
static const char *read_word(const char *at, struct buf *word) {
    char quote = 0;
    for (; *at && (quote || !strchr(" \t", *at)); at++) {
        if (*at == '\\' && at[1] && strchr(quote ? "\"'\\" : "\"'\\ ", at[1]))
            buf_putc(word, *++at);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            buf_putc(word, *at);
    }
    return quote ? NULL : at;
}

void ssh_options_read_argument(const char *text, struct ssh_options *options) {
    const char *at = text + strspn(text, " \t");
    AUTO_FREE char *keyword = xstrndup(at, strcspn(at, " \t="));
    AUTO_STRINGS struct strings words = {0};
    at += strlen(keyword);
    for (at += strspn(at, " \t="); *at && *at != '#'; at += strspn(at, " \t")) {
        AUTO_BUF struct buf word = {0};
        at = read_word(at, &word);
        if (!at)
            return ssh_options_need_openssh(options, "only it can read the option '%s'", text);
        strings_adopt(&words, buf_take(&word));
    }
    if (!set_words(options, keyword, &words))
        ssh_options_need_openssh(options, "only it knows the option '%s'", keyword);
}

/* `ssh -G` quotes nothing, so a word that starts no path continues the one before it. */
static void split_paths(const char *text, struct strings *paths) {
    while (*text) {
        const char *end = text + 1;
        while (*end && !(end[0] == ' ' && (end[1] == '/' || end[1] == '~')))
            end++;
        strings_adopt(paths, xstrndup(text, end - text));
        text = end + (*end != '\0');
    }
}

void ssh_options_read_resolved(const char *ssh_g_output, struct ssh_options *options) {
    AUTO_STRINGS struct strings lines = strings_of_parts(ssh_g_output, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *keyword = lines.items[i], *value = strchr(keyword, ' ');
        if (!value)
            continue;
        *value++ = '\0';
        AUTO_STRINGS struct strings words = {0};
        if (text_ends(keyword, "knownhostsfile"))
            split_paths(value, &words);
        else
            strings_add(&words, value);
        set_words(options, keyword, &words);
    }
}
