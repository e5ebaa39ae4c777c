/* A pattern of --hosts, taken apart: what each of its terms names in an inventory. */
#pragma once

#include "inventory/graph.h"

enum term_role { TERM_ADDS, TERM_INTERSECTS, TERM_EXCLUDES };
enum term_kind { TERM_HOSTS, TERM_ARCH, TERM_LOCAL, TERM_DESTINATION };

struct pattern_term {
    enum term_role role;
    enum term_kind kind;
    char *text;           /* without its '!' or '&'; an architecture as "sm_90" */
    struct indexes hosts; /* in Ansible's order; an architecture may be on any */
    bool *has_host;       /* the same, by index */
};

/* At least one term adds. */
struct host_pattern {
    struct pattern_term *terms;
    size_t count;
};

#define AUTO_PATTERN __attribute__((cleanup(pattern_release)))

/* Release `pattern` also after a failure. */
MUST_USE bool pattern_read(const struct inventory *graph, const char *text,
                           struct host_pattern *pattern, struct error *err);
void pattern_release(struct host_pattern *pattern);

/* "sm_121" for "sm121a" and the like, or NULL. The caller frees it. */
char *pattern_arch(const char *text);
