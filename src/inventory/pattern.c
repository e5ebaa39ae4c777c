#include "inventory/pattern.h"

#include "base/text.h"
#include "inventory/destination.h"
#include "inventory/matcher.h"

#include <string.h>

enum { MAX_TERMS = 20000 };

static const char ARCH_PREFIX[] = "arch=", DIGITS[] = "0123456789";

char *pattern_arch(const char *text) {
    if (strncasecmp(text, "sm", 2) != 0)
        return NULL;
    const char *number = text + 2 + (text[2] == '_');
    size_t digits = strspn(number, DIGITS);
    const char *suffix = number + digits;
    if (digits < 2 || digits > 3 ||
        (*suffix && !text_equal(suffix, "a") && !text_equal(suffix, "f")))
        return NULL;
    return xprintf("sm_%.*s", (int)digits, number);
}

static bool is_named(const struct inventory *graph, const char *name) {
    return map_get_text(&graph->hosts.by_name, name, NULL) ||
           map_get_text(&graph->groups.by_name, name, NULL);
}

/* Whether the colons of `piece` belong to one term, rather than part several. */
static bool is_one_term(const struct inventory *graph, const char *piece, bool between_commas) {
    piece += *piece == '!' || *piece == '&';
    if (is_named(graph, piece) || destination_is_ipv6(piece) || (between_commas && *piece == '~'))
        return true;
    const char *port;
    free(destination_split_port(piece, &port));
    return !strpbrk(piece, " \t") && (text_starts(piece, "ssh://") ||
                                      (port && (!graph->source || destination_is_explicit(piece))));
}

static void split_at_colons(const char *piece, struct strings *terms) {
    while (*(piece += strspn(piece, ": \t\n"))) {
        const char *end = piece;
        for (bool inside = false; *end && (inside || !strchr(": \t\n", *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        strings_adopt(terms, xstrndup(piece, end - piece));
        piece = end;
    }
}

static void split_terms(const struct inventory *graph, const char *text, struct strings *terms) {
    AUTO_STRINGS struct strings pieces = strings_of_parts(text, ",");
    for (size_t i = 0; i < pieces.count; i++)
        if (is_one_term(graph, pieces.items[i], strchr(text, ',') != NULL))
            strings_add(terms, pieces.items[i]);
        else
            split_at_colons(pieces.items[i], terms);
}

/* "[2]", "[-1]", "[0:3]" or "[4:]" at the end of a term. Both ends count. */
struct term_slice {
    bool given;
    long long first, last;
};

static struct term_slice cut_slice(char *term) {
    char *open = strrchr(term, '['), *end = NULL;
    if (*term == '~' || !open || open == term || !strspn(open + 1 + (open[1] == '-'), DIGITS))
        return (struct term_slice){0};
    struct term_slice slice = {.given = true, .first = strtoll(open + 1, &end, 10)};
    slice.last = slice.first;
    if (open[1] != '-' && (*end == ':' || *end == '-')) {
        end++;
        slice.last = strspn(end, DIGITS) ? strtoll(end, &end, 10) : MAX_HOSTS;
    }
    if (!text_equal(end, "]"))
        return (struct term_slice){0};
    *open = '\0';
    return slice;
}

static bool apply_slice(struct term_slice slice, struct pattern_term *term, struct error *err) {
    long long count = (long long)term->hosts.count;
    if (slice.first < 0)
        slice.first = slice.last = slice.first + count;
    struct indexes kept = {0};
    for (long long i = slice.first; i >= 0 && i <= slice.last && i < count; i++)
        indexes_add(&kept, term->hosts.items[i]);
    indexes_release(&term->hosts);
    term->hosts = kept;
    if (kept.count)
        return true;
    error_set(err, ERROR_USAGE, "'%s' picks none of its %lld hosts", term->text, count);
    return error_hint(err, "places count from 0");
}

/* As in Ansible, a plain word that names a group is not looked for among the hosts. */
static bool find_matches(const struct inventory *graph, const char *text, struct indexes *hosts,
                         bool *matched, struct error *err) {
    size_t index;
    if (*text != '~' && !strpbrk(text, "*?[")) {
        *matched = map_get_text(&graph->groups.by_name, text, &index);
        if (*matched)
            graph_group_hosts(graph, index, hosts);
        if ((!*matched || strchr(text, '.')) && map_get_text(&graph->hosts.by_name, text, &index))
            indexes_add(hosts, index);
        *matched |= hosts->count > 0;
        return true;
    }
    SCOPED(matcher) *matcher = NULL;
    if (!matcher_new(text, &matcher, err))
        return false;
    bool matches = *matched = false;
    for (index = 0; index < graph->groups.count; index++) {
        if (!matcher_test(matcher, graph->groups.items[index].name, &matches, err))
            return false;
        if (matches)
            graph_group_hosts(graph, index, hosts);
        *matched |= matches;
    }
    for (index = 0; index < graph->hosts.count; index++) {
        if (!matcher_test(matcher, graph->hosts.items[index].name, &matches, err))
            return false;
        if (matches)
            indexes_add(hosts, index);
    }
    *matched |= hosts->count > 0;
    return true;
}

static bool report_unknown(const struct inventory *graph, const char *text, struct error *err) {
    if (!graph->source) {
        error_set(err, ERROR_USAGE, "'%s' selects from an inventory, and there is none", text);
        return error_hint(err,
                          "name one with -i or TUNECTL_INVENTORY; for an SSH host of that "
                          "name, write ssh://%s",
                          text);
    }
    error_set(err, ERROR_USAGE, "'%s' matches no host or group in the inventory '%s'", text,
              graph->source);
    struct nearest nearest = {.typed = text};
    const char *longer = NULL;
    for (size_t i = 0; i < graph->groups.count; i++)
        nearest_offer(&nearest, graph->groups.items[i].name);
    for (size_t i = 0; i < graph->hosts.count; i++) {
        const char *name = graph->hosts.items[i].name;
        nearest_offer(&nearest, name);
        if (text_starts(name, text) && name[strlen(text)] == '.')
            longer = name;
    }
    if (longer || nearest.best)
        return error_hint(err, "did you mean '%s'?", longer ? longer : nearest.best);
    if (strstr(text, "[:"))
        return error_hint(err, "a slice needs its start, as in [0:2]");
    return error_hint(err, "`tunectl hosts --list` shows the inventory; for a host outside it, "
                           "write ssh://HOST or USER@HOST");
}

static bool read_arch(const struct inventory *graph, const char *text, struct pattern_term *term,
                      struct error *err) {
    char *arch = pattern_arch(text);
    if (!arch) {
        error_set(err, ERROR_USAGE, "'%s' is not a GPU architecture", text);
        return error_hint(err, "write it as in arch=sm90 or arch=sm_121a");
    }
    bool has_candidates =
        graph->source || term->role != TERM_ADDS || report_unknown(graph, text, err);
    free(term->text);
    term->text = arch;
    term->kind = TERM_ARCH;
    graph_group_hosts(graph, GROUP_ALL, &term->hosts);
    return has_candidates;
}

/* Any name of this machine stands for the first such name in the inventory. */
static void read_loopback(const struct inventory *graph, struct pattern_term *term) {
    for (size_t i = 0; i < graph->hosts.count && !term->hosts.count; i++)
        if (destination_is_loopback(graph->hosts.items[i].name))
            indexes_add(&term->hosts, i);
    term->kind = term->hosts.count ? TERM_HOSTS : TERM_LOCAL;
}

static bool read_unlisted(const struct inventory *graph, struct pattern_term *term,
                          struct error *err) {
    const char *text = term->text;
    AUTO_FREE char *arch = pattern_arch(text);
    if (arch)
        return read_arch(graph, text, term, err);
    if (graph->source ? destination_is_loopback(text) : text_equal(text, "localhost")) {
        read_loopback(graph, term);
        return true;
    }
    if (!destination_is_explicit(text) && (graph->source || *text == '~' || strpbrk(text, "*?")))
        return report_unknown(graph, text, err);
    term->kind = TERM_DESTINATION;
    AUTO_JSON json_t *vars = json_object();
    return destination_parse(text, vars, err);
}

static bool resolve_term(const struct inventory *graph, struct pattern_term *term,
                         struct error *err) {
    size_t host;
    if (text_starts(term->text, ARCH_PREFIX))
        return read_arch(graph, term->text + strlen(ARCH_PREFIX), term, err);
    /* A host that is added by its exact name hides a group of that name. */
    if (map_get_text(&graph->hosts.by_name, term->text, &host) &&
        (term->role == TERM_ADDS || !map_get_text(&graph->groups.by_name, term->text, NULL))) {
        indexes_add(&term->hosts, host);
        return true;
    }
    AUTO_FREE char *name = xstrdup(term->text);
    struct term_slice slice = cut_slice(name);
    bool matched;
    if (!find_matches(graph, name, &term->hosts, &matched, err))
        return false;
    if (!matched)
        return read_unlisted(graph, term, err);
    return !slice.given || apply_slice(slice, term, err);
}

static bool add_term(const struct inventory *graph, const char *text, struct host_pattern *pattern,
                     struct error *err) {
    struct pattern_term *term = APPEND(pattern->terms, pattern->count);
    term->role = *text == '!' ? TERM_EXCLUDES : *text == '&' ? TERM_INTERSECTS : TERM_ADDS;
    term->text = xstrdup(text + (term->role != TERM_ADDS));
    if (!*term->text)
        return error_set(err, ERROR_USAGE, "nothing follows a '%s' in the pattern", text);
    if (!resolve_term(graph, term, err))
        return false;
    term->has_host = xcalloc(graph->hosts.count + 1, sizeof *term->has_host);
    for (size_t i = 0; i < term->hosts.count; i++)
        term->has_host[term->hosts.items[i]] = true;
    return true;
}

bool pattern_read(const struct inventory *graph, const char *text, struct host_pattern *pattern,
                  struct error *err) {
    AUTO_STRINGS struct strings terms = {0};
    split_terms(graph, text, &terms);
    if (!terms.count) {
        error_set(err, ERROR_USAGE, "the pattern of hosts is empty");
        return error_hint(err, "name a host or a group, or 'all'");
    }
    if (terms.count > MAX_TERMS)
        return error_set(err, ERROR_USAGE, "the pattern has more terms than the limit of %d",
                         MAX_TERMS);
    bool adds = false;
    for (size_t i = 0; i < terms.count; i++) {
        if (!add_term(graph, terms.items[i], pattern, err))
            return false;
        adds |= pattern->terms[i].role == TERM_ADDS;
    }
    return adds || add_term(graph, "all", pattern, err);
}

void pattern_release(struct host_pattern *pattern) {
    for (size_t i = 0; i < pattern->count; i++) {
        free(pattern->terms[i].text);
        free(pattern->terms[i].has_host);
        indexes_release(&pattern->terms[i].hosts);
    }
    free(pattern->terms);
}
