/* The options of ssh_config(5) that apply to one host. As in OpenSSH, the first value wins. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

enum option_source { FROM_ARGUMENTS, FROM_CONFIG, FROM_SSH_G };

struct ssh_options {
    json_t *values;      /* a keyword in lower case: the list of its words */
    char *needs_openssh; /* why libssh2 must not be used, or NULL */
    char *likes_openssh; /* why it would serve worse, or NULL */
    bool incomplete;     /* the config holds something that only `ssh -G` can judge */
};

void ssh_options_release(struct ssh_options *options);

void ssh_options_set(struct ssh_options *options, const char *keyword, const char *word,
                     enum option_source source);
void ssh_options_set_words(struct ssh_options *options, const char *keyword,
                           const struct strings *words, enum option_source source);
void ssh_options_need_openssh(struct ssh_options *options, const char *format, ...) PRINTF_LIKE(2);

/* The option's first word, or `fallback`. */
const char *ssh_options_get(const struct ssh_options *options, const char *keyword,
                            const char *fallback);
bool ssh_options_is_on(const struct ssh_options *options, const char *keyword);

/* Splits "Keyword words" or "Keyword=words". Gives the keyword, which the caller frees, or NULL
 * if a quote is not closed. */
char *ssh_option_split(const char *line, struct strings *words);
