#include "supervisor/supervisor.h"

#include "base/clock.h"
#include "executor/native/native.h"
#include "supervisor/device_group.h"

#include <sched.h>

enum { TICK_MS = 20 };

struct supervisor {
    struct supervision shared;
    struct device_group **groups;
    size_t group_count;
    bool cancelled;
};

static size_t allowed_cores(const struct limits *limits) {
    cpu_set_t cores;
    int64_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return limits->cpus > 0 ? MIN(limits->cpus, usable) : usable;
}

/* Then compiling and measuring take turns, and the compilers need not make way. */
static bool only_on_cores(const struct order *order) {
    for (size_t i = 0; i < order->task_count; i++)
        if (order->tasks[i].tuning_count &&
            !platform_for(&order->tasks[i].tunings->device)->shares_cores)
            return false;
    return true;
}

static struct device_group *group_for(struct supervisor *self,
                                      const struct ordered_tuning *ordered) {
    for (size_t i = 0; i < self->group_count; i++)
        if (group_has_model(self->groups[i], &ordered->device))
            return self->groups[i];
    return *APPEND(self->groups, self->group_count) = group_new(&self->shared, ordered);
}

static void read_task(struct supervisor *self, size_t index) {
    const struct ordered_task *ordered = &self->shared.order->tasks[index];
    struct host_task *task = &self->shared.tasks[index];
    struct error err = {0};
    task->root = xprintf("%s/tasks/%zu", self->shared.job_dir, index);
    bool valid = problem_new(ordered->problem, &task->problem, NULL, &err);
    for (const struct ordered_tuning *tuning = ordered->tunings;
         tuning < ordered->tunings + ordered->tuning_count; tuning++) {
        self->shared.next_tuning_id++;
        if (valid)
            group_add(group_for(self, tuning), index, tuning);
        else
            journal_tell(
                self->shared.journal,
                &(struct event){EVENT_FINISH, tuning->id, .finish = finish_of_error(&err, NULL)});
    }
}

static void read_inbox(struct supervisor *self) {
    for (json_t *json; (json = journal_next_message(self->shared.journal)); json_decref(json)) {
        struct message message = message_from_json(json);
        self->cancelled |= message.kind == MESSAGE_CANCEL;
        for (size_t i = 0; message.kind != MESSAGE_UNKNOWN && i < self->group_count; i++)
            group_take_message(self->groups[i], &message);
        share_release(&message.allotment.share);
    }
}

static void hand_out(struct supervisor *self, const struct built *built) {
    for (size_t i = 0; i < self->group_count; i++) {
        if (built->request.owner == self->groups[i]) {
            group_take_utility(self->groups[i], built);
            return;
        }
    }
    tuning_take_built(built->request.owner, built);
}

/* One pass over all that can move. True if another may move more without waiting. */
static bool advance(struct supervisor *self) {
    struct supervision *shared = &self->shared;
    bool quiet = false, moved = false;
    for (size_t i = 0; i < self->group_count; i++) {
        moved |= group_step(self->groups[i]);
        quiet |= group_wants_quiet(self->groups[i]);
    }
    sharing_report(shared->policy);
    pool_pause(shared->pool, quiet || !sharing_window_is_open(shared->policy));
    /* The devices get their work first: starting compiles takes a while. */
    for (size_t i = 0; i < self->group_count; i++)
        moved |= group_dispatch(self->groups[i]);
    pool_step(shared->pool);
    for (struct built built; pool_take(shared->pool, &built); moved = true) {
        hand_out(self, &built);
        built_release(&built);
    }
    return moved;
}

static void wait_for_news(const struct supervisor *self) {
    size_t room = self->shared.context.workers;
    for (size_t i = 0; i < self->group_count; i++)
        room += group_watch(self->groups[i], NULL);
    AUTO_FREE struct pollfd *fds = xcalloc(room, sizeof *fds);
    size_t count = pool_watch(self->shared.pool, fds);
    for (size_t i = 0; i < self->group_count; i++)
        count += group_watch(self->groups[i], fds + count);
    poll(fds, count, TICK_MS);
}

static bool is_over(const struct supervisor *self) {
    for (size_t i = 0; i < self->group_count; i++)
        if (!group_is_over(self->groups[i]))
            return false;
    return true;
}

static void release(struct supervisor *self) {
    pool_free(self->shared.pool);
    for (size_t i = 0; i < self->group_count; i++)
        group_free(self->groups[i]);
    for (size_t i = 0; i < self->shared.order->task_count; i++) {
        problem_free(self->shared.tasks[i].problem);
        free(self->shared.tasks[i].root);
    }
    sharing_free(self->shared.policy);
    free(self->groups);
    free(self->shared.tasks);
}

static void append_to_journal(void *journal, const struct event *event) {
    journal_tell(journal, event);
}

void supervisor_run(const struct order *order, const struct job_site *site,
                    struct journal *journal) {
    double start_ms = clock_ms();
    size_t workers = allowed_cores(&order->limits);
    struct supervisor self = {{
        .order = order,
        .job_dir = site->job_dir,
        .journal = journal,
        .policy = sharing_new(order, journal),
        .pool = pool_new(
            &(struct pool_options){(int)workers, site->build_dir, order->limits.cuda_home,
                                   .full_priority = only_on_cores(order), .env = order->limits.env,
                                   .rebuild = order->options.rebuild}),
        .tasks = xcalloc(order->task_count, sizeof(struct host_task)),
        .context = {order->options, workers, site->blob_dir, clock_ms, append_to_journal, journal},
    }};
    AUTO_JSON json_t *unsteady = self.shared.context.unsteady = json_array();
    fill_limit_threads(workers); /* runners inherit it */
    for (size_t i = 0; i < order->task_count; i++)
        read_task(&self, i);

    while (!is_over(&self)) {
        journal_tick(journal);
        read_inbox(&self);
        if (!advance(&self) && !is_over(&self))
            wait_for_news(&self);
    }
    AUTO_JSON json_t *phases = profile_to_json(&self.shared.profile);
    struct event_profile profile = {clock_ms() - start_ms,
                                    pool_busy_ms(self.shared.pool) + self.shared.program_compile_ms,
                                    (int64_t)workers, phases};
    journal_tell(journal, &(struct event){EVENT_PROFILE, NO_TUNING, .profile = profile});
    release(&self);
    journal_tell(journal, &(struct event){EVENT_END, NO_TUNING, .cancelled = self.cancelled});
}
