/* A playbook's plays as one list of tasks (docs/playbooks.md). This checks their form; the keys
 * that are flags are left to the command. */
#pragma once

#include "base/strings.h"
#include "base/yaml.h"

enum play_action { PLAY_TUNE, PLAY_EXPORT, PLAY_PULL, PLAY_PUSH, PLAY_NOTIFY };
enum play_condition { PLAY_ALWAYS, PLAY_ON_SUCCESS, PLAY_ON_FAILURE };

extern const char *const play_action_names[]; /* ends with NULL */

struct play_task {
    enum play_action action;
    enum play_condition condition;
    bool has_condition;      /* it has a `when` */
    struct strings subjects; /* what follows the action; only `tune` may have several */
    const json_t *play, *keys;
};

struct playbook {
    struct yaml *yaml;
    char *dir; /* what its paths start from */
    struct digest digest;
    struct play_task *tasks;
    size_t count;
};

MUST_USE bool playbook_read(const char *path, struct playbook **out, struct error *err);
void playbook_free(struct playbook *book);
DEFINE_SCOPED(playbook);

/* Makes it an ERROR_USAGE that starts with the node's "FILE:LINE: ". Gives false. */
bool playbook_blame(const struct playbook *book, const json_t *node, struct error *err);

bool play_task_has_kernels(const struct play_task *task); /* it is a `tune` or an `export` */
/* Whether a key of the task is the spec's, where a flag has the same name. */
bool play_task_means_spec_key(const struct play_task *task, const char *key, const json_t *value);
char *play_task_subject(const struct play_task *task); /* without a URL's secrets; to be freed */

/* A path as the playbook means it. The caller frees it. */
char *playbook_path(const struct playbook *book, const char *written);
/* Adds the files that a pattern matches, sorted. It is an error if there is none. */
MUST_USE bool playbook_match(const struct playbook *book, const char *pattern,
                             struct strings *files, struct error *err);
/* A URL or a folder, with each ${NAME} taken from the environment. The caller frees `*out`. */
MUST_USE bool playbook_address(const struct playbook *book, const char *written, char **out,
                               struct error *err);
