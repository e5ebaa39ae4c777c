/* A job's events for the user: as they are with --json, and in words on stderr. */
#pragma once

#include "base/json.h"
#include "base/map.h"

struct job_report {
    bool only_errors; /* for --detach, whose one line of output is the job */
    json_t *winners, *plans;
    json_t *unreached; /* the `search` events that the budget left without a winner */
    json_t *examples;  /* for each search, the first failed trial of each status */
    struct map said;
};

#define AUTO_JOB_REPORT __attribute__((cleanup(job_report_release)))

void job_report_hear(void *context, json_t *event); /* a job_listener, over a job_report */
void job_report_print_tables(struct job_report *report);
void job_report_release(struct job_report *report);
