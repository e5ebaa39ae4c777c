#include "transport/ssh/ssh_options.h"

#include "base/text.h"
#include "transport/ssh/wildcard.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Those that the libssh2 transport obeys, and those that mean nothing to one command without a
 * terminal or forwarding. */
static const char UNDERSTOOD[] =
    "hostname,port,user,identityfile,identitiesonly,identityagent,userknownhostsfile,"
    "globalknownhostsfile,stricthostkeychecking,hostkeyalias,hashknownhosts,connecttimeout,"
    "addressfamily,ciphers,macs,kexalgorithms,hostkeyalgorithms,batchmode,"
    "addkeystoagent,challengeresponseauthentication,clearallforwardings,compression,"
    "connectionattempts,controlmaster,controlpersist,dynamicforward,escapechar,"
    "exitonforwardfailure,forwardagent,forwardx11,forwardx11trusted,gssapiauthentication,"
    "gssapidelegatecredentials,ipqos,kbdinteractiveauthentication,localforward,loglevel,"
    "numberofpasswordprompts,passwordauthentication,remotecommand,remoteforward,requesttty,sendenv,"
    "serveralivecountmax,serveraliveinterval,tcpkeepalive,updatehostkeys,visualhostkey";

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
    json_decref(options->values);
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

void ssh_options_set_words(struct ssh_options *options, const char *keyword,
                           const struct strings *words, enum option_source source) {
    AUTO_FREE char *key = wildcard_lower(xstrdup(keyword));
    const struct special_option *special = find_special(key);
    if (!words->count || !(special || wildcard_list_matches(UNDERSTOOD, key))) {
        if (source == FROM_ARGUMENTS)
            ssh_options_need_openssh(options, "only it knows the option '%s'", keyword);
        options->incomplete |= source == FROM_CONFIG;
        return;
    }
    if (!options->values)
        options->values = json_object();
    json_t *list = json_object_get(options->values, key);
    if (list && !text_equal(key, "identityfile"))
        return;
    if (!list)
        json_object_set_new(options->values, key, list = json_array());
    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(list, json_string_nocheck(words->items[i]));
    if (special)
        note_special(options, special, words->items[0]);
}

void ssh_options_set(struct ssh_options *options, const char *keyword, const char *word,
                     enum option_source source) {
    AUTO_STRINGS struct strings words = {0};
    strings_add(&words, word);
    ssh_options_set_words(options, keyword, &words, source);
}

const char *ssh_options_get(const struct ssh_options *options, const char *keyword,
                            const char *fallback) {
    const json_t *word = json_array_get(json_object_get(options->values, keyword), 0);
    return word ? json_string_value(word) : fallback;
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

char *ssh_option_split(const char *line, struct strings *words) {
    line += strspn(line, " \t");
    size_t length = strcspn(line, " \t=");
    const char *at = line + length + strspn(line + length, " \t=");
    while (*at && *at != '#') {
        AUTO_BUF struct buf word = {0};
        at = read_word(at, &word);
        if (!at)
            return NULL;
        strings_adopt(words, buf_take(&word));
        at += strspn(at, " \t");
    }
    return xstrndup(line, length);
}
