#include "supervisor/supervisor.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/python/python_problem.h"
#include "supervisor/device_group.h"
#include "supervisor/discovery.h"

#include <math.h>
#include <sched.h>

enum { TICK_MS = 20 };

struct supervisor {
    struct job job;
    size_t task_count;
    struct tuning **tunings;
    size_t tuning_count;
    struct lane **lanes;
    size_t lane_count;
    struct tuning **programs;
    size_t program_count;
    bool cancelled;
};

static size_t allowed_cores(const json_t *limits) {
    cpu_set_t cores;
    int64_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return MAX(MIN(json_get_int(limits, "cpus", usable), usable), 1);
}

/* Then compiling and measuring take turns, and the compilers need not make way. */
static bool only_on_cores(const json_t *tasks) {
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *first =
            json_array_get(json_object_get(json_array_get(tasks, i), "tunings"), 0);
        if (!platform_for(json_object_get(first, "device"))->shares_cores)
            return false;
    }
    return true;
}

static struct lane *lane_for(struct supervisor *self, const json_t *ordered) {
    for (size_t i = 0; i < self->lane_count; i++)
        if (json_equal(self->lanes[i]->device, json_object_get(ordered, "device")))
            return self->lanes[i];
    struct lane *lane = *APPEND(self->lanes, self->lane_count) = xmalloc(sizeof *lane);
    lane_init(lane, &self->job, ordered);
    return lane;
}

static void read_task(struct supervisor *self, size_t index, const json_t *ordered) {
    struct task *task = &self->job.tasks[index];
    struct error err = {0};
    task->root = xprintf("%s/tasks/%zu", self->job.site->job_dir, index);
    bool valid = problem_new(json_object_get(ordered, "problem"), &task->problem, NULL, &err);
    const json_t *tunings = json_object_get(ordered, "tunings");
    for (size_t i = 0; i < json_array_size(tunings); i++) {
        struct tuning *tuning = *APPEND(self->tunings, self->tuning_count) =
            xmalloc(sizeof *tuning);
        tuning_init(tuning, &self->job, index, json_array_get(tunings, i));
        if (!valid) {
            tuning_fail(tuning, &err, NULL);
            continue;
        }
        if (problem_is_program(task->problem)) {
            *APPEND(self->programs, self->program_count) = tuning;
            continue;
        }
        lane_add(lane_for(self, tuning->ordered), tuning);
    }
}

static void read_inbox(struct supervisor *self) {
    for (json_t *message; (message = journal_next_message(self->job.journal));) {
        self->cancelled |= text_equal(json_get_text(message, "message", ""), "cancel");
        for (size_t i = 0; i < self->tuning_count; i++)
            if (json_get_int(self->tunings[i]->ordered, "id", 0) ==
                json_get_int(message, "tuning", -1))
                share_take_message(self->tunings[i], message);
        json_decref(message);
    }
}

static void hand_out(struct supervisor *self, const struct built *built) {
    for (size_t i = 0; i < self->lane_count; i++) {
        if (built->request.owner == self->lanes[i]) {
            lane_take_utility(self->lanes[i], built);
            return;
        }
    }
    struct tuning *tuning = built->request.owner;
    if (tuning->state == TUNING_ACTIVE)
        builds_take(tuning, built);
}

/* One pass over all that can move. True if another may move more without waiting. */
static bool advance(struct supervisor *self) {
    bool quiet = false, moved = false;
    for (size_t i = 0; i < self->lane_count; i++) {
        lane_step(self->lanes[i]);
        quiet |= lane_wants_quiet(self->lanes[i]);
    }
    sharing_report(self->job.policy);
    pool_pause(self->job.pool, quiet || !sharing_window_is_open(self->job.policy));
    /* The devices get their work first: starting compiles takes a while. */
    for (size_t i = 0; i < self->lane_count; i++)
        moved |= lane_dispatch(self->lanes[i]);
    pool_step(self->job.pool);
    for (struct built built; pool_take(self->job.pool, &built); moved = true) {
        hand_out(self, &built);
        built_release(&built);
    }
    return moved;
}

static void wait_for_news(const struct supervisor *self) {
    size_t room = self->job.workers;
    for (size_t i = 0; i < self->lane_count; i++)
        room += self->lanes[i]->station_count;
    AUTO_FREE struct pollfd *fds = xcalloc(room, sizeof *fds);
    size_t count = pool_watch(self->job.pool, fds);
    for (size_t i = 0; i < self->lane_count; i++)
        for (size_t j = 0; j < self->lanes[i]->station_count; j++)
            fds[count++] = child_watch(&self->lanes[i]->stations[j].runner);
    poll(fds, count, TICK_MS);
}

static bool is_over(const struct supervisor *self) {
    for (size_t i = 0; i < self->lane_count; i++)
        if (!lane_is_over(self->lanes[i]))
            return false;
    return true;
}

/* A program needs a device to itself, so they run in turn, after the lanes. */
static void run_programs(struct supervisor *self, double start_ms) {
    double budget_s = json_get_real(self->job.options, "budget_s", 0);
    int64_t next_id = (int64_t)self->tuning_count;
    for (size_t i = 0; self->program_count && i < self->lane_count; i++)
        lane_step(self->lanes[i]); /* leaves its devices */
    for (size_t i = 0; i < self->program_count; i++) {
        double left_ms = budget_s * 1e3 - (clock_ms() - start_ms) +
                         json_get_real(self->job.profile, "waiting for a turn", 0);
        struct tuning *program = self->programs[i];
        program->budget = (struct budget){budget_s > 0 ? fmax(left_ms, 1) : INFINITY,
                                          self->program_count - i, !i && !self->lane_count};
        if (self->cancelled)
            tuning_finish(program, "cancelled", "the job was cancelled");
        else if (budget_s > 0 && left_ms <= 0 && !program->budget.is_first)
            budget_give_up(program);
        else
            self->cancelled = !program_run(program, program->budget.left_ms, &next_id);
    }
}

static void release(struct supervisor *self) {
    pool_free(self->job.pool);
    for (size_t i = 0; i < self->lane_count; i++) {
        lane_release(self->lanes[i]);
        free(self->lanes[i]);
    }
    for (size_t i = 0; i < self->tuning_count; i++)
        free(self->tunings[i]);
    for (size_t i = 0; i < self->task_count; i++) {
        problem_free(self->job.tasks[i].problem);
        free(self->job.tasks[i].root);
    }
    sharing_free(self->job.policy);
    free(self->lanes);
    free(self->programs);
    free(self->tunings);
    free(self->job.tasks);
}

void supervisor_run(const json_t *order, const struct job_site *site, struct journal *journal) {
    double start_ms = clock_ms();
    const json_t *limits = json_object_get(order, "limits"),
                 *tasks = json_object_get(order, "tasks");
    struct supervisor self = {.task_count = json_array_size(tasks)};
    struct job *job = &self.job;
    *job = (struct job){.options = json_object_get(order, "options"),
                        .limits = limits,
                        .site = site,
                        .journal = journal,
                        .workers = allowed_cores(limits),
                        .tasks = xcalloc(self.task_count, sizeof *job->tasks),
                        .profile = json_object()};
    job->policy = sharing_new(job->options, limits, journal);
    job->pool = pool_new(&(struct pool_options){
        (int)job->workers, site->build_dir, json_get_text(limits, "cuda_home", NULL),
        .full_priority = only_on_cores(tasks), .env = json_get_text(limits, "env", NULL),
        .rebuild = json_get_bool(job->options, "rebuild")});
    for (size_t i = 0; i < self.task_count; i++)
        read_task(&self, i, json_array_get(tasks, i));

    while (!is_over(&self)) {
        journal_tick(journal);
        read_inbox(&self);
        for (size_t i = 0; self.cancelled && i < self.lane_count; i++)
            lane_cancel(self.lanes[i]);
        if (!advance(&self) && !is_over(&self))
            wait_for_news(&self);
    }
    run_programs(&self, start_ms);
    journal_append(journal,
                   json_pack("{ss sf sI sf so}", "event", "profile", "wall_ms",
                             clock_ms() - start_ms, "workers", (json_int_t)job->workers,
                             "compile_busy_ms", pool_busy_ms(job->pool) + job->program_compile_ms,
                             "phases", job->profile));
    release(&self);
    journal_append(journal, json_pack("{ss sb}", "event", "end", "cancelled", self.cancelled));
}
