/* Reads one job's journal as it grows, and turns it into news for the controller. */
#pragma once

#include "base/json.h"

struct follower;

/* Gives the events of the job in `dir` from number `after` + 1 on. If `inotify_fd` is not -1, it
 * becomes readable when the journal changes on this machine. */
struct follower *follower_new(const char *dir, int64_t after, double lost_after_s, int inotify_fd);
void follower_free(struct follower *follower);

/* The next `event`, `lost` or `note`, which is the caller's; NULL if there is none for now. */
json_t *follower_next(struct follower *follower);
bool follower_is_done(const struct follower *follower);
double follower_deadline_ms(const struct follower *follower); /* to ask again at the latest */
