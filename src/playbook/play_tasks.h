/* What each task of a playbook does, for play.c. */
#pragma once

#include "playbook/play.h"

MUST_USE bool play_check_task(const struct play *play, size_t index, struct error *err);
/* Of the problems and baselines that its `tune` tasks would have now. */
struct digest play_inputs_digest(const struct play *play);
/* Does the task, and with a `tune` those after it that fit into its job. Sets `*end` past them. */
enum exit_status play_do_task(struct play *play, size_t index, size_t *end);
