/* For commands that ask each of some hosts one thing. */
#pragma once

#include "cli/command.h"
#include "fleet/link/link.h"

struct host_visit {
    const struct host_list *hosts;
    struct link_options options;
    /* NULL to ask for nothing but the facts. It is made only when no host is still being reached,
     * so that what it does to a shared home cannot get in another's way. */
    const json_t *request;
    /* Called once for each host, as its answer comes: with the facts or the request's news, or
     * with NULL and the cause. Gives whether the host counts as failed. */
    bool (*hear)(size_t host_index, const json_t *answer, const struct error *err, void *context);
    void *context;
};

/* Reaches all hosts side by side, and prints their notes. Gives the command's exit status. */
enum exit_status host_visit_run(const struct host_visit *visit);

void host_visit_warn(const struct host_list *hosts); /* prints what their inventory warned of */
