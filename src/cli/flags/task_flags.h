/* A playbook task's flags. The command line comes first, then the task, its play, and the user's
 * settings. */
#pragma once

#include "playbook/play.h"

/* `typed` holds a "NAME=VALUE" for each flag on the command line. It and the playbook are borrowed.
 */
MUST_USE bool task_flags_read(const struct playbook *book, const struct play_task *task,
                              const struct strings *typed, struct task_args *into,
                              struct error *err);
void task_flags_release(struct task_args *args);
