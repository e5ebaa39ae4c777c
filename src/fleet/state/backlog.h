/* The configs of a space that nobody has tried yet, by bucket. Buckets fill unevenly, so shares of
 * equal width would not be equal work; these are cut by count. A space too large to list is taken
 * to be spread evenly, which at that size it is. */
#pragma once

#include "model/space/space.h"
#include "protocol/share.h"

struct backlog;

struct backlog *backlog_new(const struct space *space); /* borrows the space's problem */
void backlog_free(struct backlog *backlog);
DEFINE_SCOPED(backlog);

void backlog_strike(struct backlog *backlog, const struct config *config); /* safe to repeat */
double backlog_count(const struct backlog *backlog, const struct share *share);

/* Moves the lowest buckets of `share` that hold `count` configs into a new share. */
struct share backlog_take(const struct backlog *backlog, struct share *share, double count);
