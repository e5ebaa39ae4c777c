/* The options of ssh_config(5) that apply to one host: those of its arguments, and then what
 * `ssh -G` makes of the config files. As in OpenSSH, the first value wins. */
#pragma once

#include "base/strings.h"

struct ssh_option {
    char *keyword; /* in lower case */
    struct strings words;
};

struct ssh_options {
    struct ssh_option *items;
    size_t count;
    char *needs_openssh; /* why libssh2 must not be used, or NULL */
    char *likes_openssh; /* why it would serve worse, or NULL */
};

void ssh_options_release(struct ssh_options *options);

void ssh_options_set(struct ssh_options *options, const char *keyword, const char *word);
/* The value of -o: "Keyword words" or "Keyword=words". */
void ssh_options_read_argument(const char *text, struct ssh_options *options);
void ssh_options_read_resolved(const char *ssh_g_output, struct ssh_options *options);
void ssh_options_need_openssh(struct ssh_options *options, const char *format, ...) PRINTF_LIKE(2);

/* NULL if it is not set. */
const struct strings *ssh_options_words(const struct ssh_options *options, const char *keyword);
/* The option's first word, or `fallback`. */
const char *ssh_options_get(const struct ssh_options *options, const char *keyword,
                            const char *fallback);
bool ssh_options_is_on(const struct ssh_options *options, const char *keyword);
