/* Standing values for flags: TUNECTL_* variables, then $XDG_CONFIG_HOME/tunectl/config.yml. */
#pragma once

#include "base/error.h"

struct setting {
    const char *text; /* NULL if unset; lives until settings_release() */
    char origin[512]; /* the variable or the file, for errors */
};

/* `name` is a flag's: "max-age" reads TUNECTL_MAX_AGE, then the key max-age or max_age. */
MUST_USE bool setting_find(const char *name, struct setting *out, struct error *err);
/* Fails if the config file has a key that `is_known` refuses. */
MUST_USE bool settings_check(bool (*is_known)(const char *name), struct error *err);
void settings_release(void);

char *setting_variable(const char *name); /* "max-age" is TUNECTL_MAX_AGE; the caller frees it */
char *flag_name_of_key(const char *key);  /* "max_age" is "max-age"; the caller frees it */
