/* A machine to tune on, with every inventory variable that applies to it. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

struct host {
    char *name; /* as the inventory or the user wrote it */
    struct strings groups;
    json_t *vars;          /* scalars keep their text */
    char *dir;             /* what relative paths in them start from; NULL is the working folder */
    char *password_source; /* the inventory, if that gives it an SSH password; else NULL */
};

struct host_list {
    struct host *items;
    size_t count;
    struct strings warnings; /* about the inventory that they came from, for the user */
};

#define AUTO_HOSTS __attribute__((cleanup(host_list_release)))

/* A host that tunectl made from one of the inventory has that one's name in this variable. */
#define HOST_LISTED_AS "tunectl_listed_as"
const char *host_listed_name(const struct host *host);

struct host host_copy(const struct host *host); /* shares the variables */
void host_release(struct host *host);
void host_list_release(struct host_list *list);

/* A variable's text, or NULL if it is unset. Fails for one that only Ansible could evaluate. */
MUST_USE bool host_var(const struct host *host, const char *name, const char **out,
                       struct error *err);
/* The first of `names`, which ends with NULL, that is set and not empty. */
MUST_USE bool host_first_var(const struct host *host, const char *const *names, const char **out,
                             struct error *err);
/* Adds the items of a list: a YAML one, or text such as "0,1" or "[0, 1]". */
MUST_USE bool host_var_list(const struct host *host, const char *name, struct strings *items,
                            struct error *err);
/* Adds the words of a command line, split as a shell would, or the items of a YAML list. */
MUST_USE bool host_var_words(const struct host *host, const char *name, struct strings *words,
                             struct error *err);
/* Sets texts in `object` from a YAML mapping, or from text such as "A=1 B='x y'" or "{A: 1}". */
MUST_USE bool host_var_mapping(const struct host *host, const char *name, json_t *object,
                               struct error *err);

/* Ansible's names for the SSH password, the strongest first. Ends with NULL. */
extern const char *const host_password_vars[];

/* A new object of the variables that may be shown: passwords and the like are masked. */
json_t *host_shown_vars(const struct host *host);
const char *host_shown_text(const char *name, const char *text); /* the same for one variable */

/* For job records, which must reach a host again without the inventory. Secrets are left out. */
json_t *host_to_json(const struct host *host);
MUST_USE bool host_from_json(const json_t *json, struct host *out, struct error *err);
