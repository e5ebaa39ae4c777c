#include "inventory/destination.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

static const char SCHEME[] = "ssh://";

bool destination_is_explicit(const char *term) {
    return text_starts(term, SCHEME) || (term[0] != '@' && strchr(term, '@'));
}

bool destination_is_ipv6(const char *text) {
    struct in6_addr address;
    AUTO_FREE char *unscoped = xstrndup(text, strcspn(text, "%"));
    return inet_pton(AF_INET6, unscoped, &address) == 1;
}

bool destination_is_loopback(const char *name) {
    return text_is_any(name, "localhost 127.0.0.1 ::1");
}

static size_t count_colons_outside_brackets(const char *text) {
    size_t count = 0;
    for (bool inside = false; *text; text++) {
        inside = *text == '[' || (inside && *text != ']');
        count += *text == ':' && !inside;
    }
    return count;
}

char *destination_split_port(const char *text, const char **port) {
    const char *colon = strrchr(text, ':');
    *port = NULL;
    if (!colon || colon == text || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return xstrdup(text);
    bool bracketed = text[0] == '[' && strchr(text, ']') == colon - 1;
    if (!bracketed && count_colons_outside_brackets(text) != 1)
        return xstrdup(text);
    *port = colon + 1;
    return xstrndup(text + bracketed, colon - text - 2 * bracketed);
}

bool destination_parse(const char *term, json_t *vars, struct error *err) {
    bool is_url = text_starts(term, SCHEME);
    AUTO_FREE char *copy = xstrdup(term + (is_url ? strlen(SCHEME) : 0));
    if (is_url && text_ends(copy, "/"))
        copy[strlen(copy) - 1] = '\0';
    char *at = strrchr(copy, '@');
    if (at)
        *at = '\0';
    const char *port;
    AUTO_FREE char *written = destination_split_port(at ? at + 1 : copy, &port);
    char *address = written;
    if (address[0] == '[' && text_ends(address, "]")) {
        address[strlen(address) - 1] = '\0';
        address++;
    }
    int64_t number = 22;
    if (!*address || *address == '-' || strpbrk(address, "/*?[]") || (at && !*copy) ||
        (strchr(address, ':') && !destination_is_ipv6(address)) ||
        (port && (!text_to_int(port, &number) || number < 1 || number > 65535))) {
        error_set(err, ERROR_USAGE, "'%s' is not an SSH destination", term);
        return error_hint(err, "write HOST, USER@HOST or ssh://USER@HOST:PORT");
    }
    if (!text_equal(address, term))
        json_set_text(vars, "ansible_host", address);
    json_set_text(vars, "ansible_user", at ? copy : NULL);
    json_set_text(vars, "ansible_port", port);
    return true;
}
