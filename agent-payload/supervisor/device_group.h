/* The devices of one model on this host, and the order's tunings for that model, which have those
 * devices one after another. A program stands in that line as one tuning, and while it runs, each
 * kernel that it calls is the tuning at hand (discovery.h). */
#pragma once

#include "supervisor/supervision.h"

struct device_group;
/* `first` names the device model and its ids. */
struct device_group *group_new(struct supervision *shared, const struct ordered_tuning *first);
void group_free(struct device_group *group);
bool group_has_model(const struct device_group *group, const struct device *device);
/* Those without a result go first, then the oldest, so that a budget does not always run out before
 * the same ones. */
void group_add(struct device_group *group, size_t task, const struct ordered_tuning *ordered);
bool group_is_over(const struct device_group *group);

void group_take_message(struct device_group *group, const struct message *message);
void group_take_utility(struct device_group *group,
                        const struct built *built); /* it is the owner */
/* Takes what its children have said, and moves the tuning at hand on. */
bool group_step(struct device_group *group);
/* Gives each idle device work. It and group_step() are true if more may move without waiting. */
bool group_dispatch(struct device_group *group);
/* Whether it or another job measures on the cores, or it waits to: then nothing may compile. */
bool group_wants_quiet(const struct device_group *group);
/* Gives how many descriptors it has to watch, and fills them in unless `fds` is NULL. */
size_t group_watch(const struct device_group *group, struct pollfd *fds);
