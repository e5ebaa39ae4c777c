/* Following a playbook for the user. However many jobs that takes, --json shows one `job` event
 * first and one `done` last. */
#pragma once

#include "cli/command.h"
#include "playbook/play_record.h"
#include "run/run.h"

enum exit_status monitor_play(const struct invocation *call); /* of `tunectl play` */
/* Takes the record. */
enum exit_status monitor_recorded_play(struct play_record *record,
                                       const struct connection_args *connection);
