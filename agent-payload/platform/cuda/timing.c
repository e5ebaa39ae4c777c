/* Times launches between events. The stream first waits at a gate, a word of host memory, until
 * everything is queued behind it; so a descheduled runner cannot stretch a time. */
#include "platform/cuda/gpu.h"

#include "base/clock.h"

#include <signal.h>
#include <sys/time.h>

#define IDLE_MS 500.0   /* after this long without work, a GPU may have lowered its clocks */
#define WAKE_UP_MS 10.0 /* how long it is then kept busy before anything is timed */
#define TOLERATED_SLACK 0.02
#define LONG_MS 0.25
enum { GATE_PATIENCE_US = 500000 };

static struct {
    volatile uint32_t *gate;
    cu_address gate_address;
    volatile uint32_t ticket;
    volatile sig_atomic_t forced;
    cu_event *events;
    size_t event_count;
    cu_stream other_streams[MAX_STREAMS];
    double last_run_ms;
} timing;

/* Should the driver wait for the stream while we queue, this ends the deadlock. */
static void force_gate(int signal_number) {
    (void)signal_number;
    timing.forced = true;
    *timing.gate = timing.ticket;
}

bool timing_open(struct error *err) {
    void *word = NULL;
    const char *what = "cannot set up the timing gate";
    if (!cuda_ok(cuda.host_allocate(&word, sizeof *timing.gate, HOST_MEMORY_MAPPED), what, err) ||
        !cuda_ok(cuda.host_address(&timing.gate_address, word, 0), what, err))
        return false;
    timing.gate = word;
    *timing.gate = 0;
    for (int i = 1; i < gpu.device_mode.streams; i++)
        if (!cuda_ok(cuda.stream_create(&timing.other_streams[i], STREAM_NON_BLOCKING),
                     "cannot create a stream", err))
            return false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = force_gate, .sa_flags = SA_RESTART}, NULL);
    return true;
}

static bool close_gate(struct error *err) {
    timing.ticket++;
    timing.forced = false;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = GATE_PATIENCE_US}, NULL);
    return cuda_ok(
        cuda.stream_wait_value(gpu.stream, timing.gate_address, timing.ticket, WAIT_UNTIL_AT_LEAST),
        "cannot close the timing gate", err);
}

static void open_gate(void) {
    __atomic_store_n(timing.gate, timing.ticket, __ATOMIC_SEQ_CST);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static bool make_events(size_t count, struct error *err) {
    while (timing.event_count < count)
        if (!cuda_ok(cuda.event_create(APPEND(timing.events, timing.event_count), 0),
                     "cannot create an event", err))
            return false;
    return true;
}

static bool wake_up(struct error *err) {
    double start_ms = clock_ms();
    while (start_ms - timing.last_run_ms > IDLE_MS && clock_ms() - start_ms < WAKE_UP_MS)
        if (!utility_queue_flush(err) || !gpu_wait(err))
            return false;
    return true;
}

static bool record(cu_event event, cu_stream stream, struct error *err) {
    return cuda_ok(cuda.event_record(event, stream), "cannot record an event", err);
}

/* Queues `count` launches, and says how many events it used. The time is summed over their pairs.
 */
typedef bool launch_queuer(void **bound, const struct launch *launches, size_t count,
                           size_t *events, struct error *err);

/* An event goes before and after each run of timed steps. */
static bool queue_alone(void **bound, const struct launch *launch, size_t count, size_t *events,
                        struct error *err) {
    (void)count;
    const struct plan *plan = launch->plan;
    for (size_t i = 0; i <= plan->step_count; i++) {
        bool timed = i < plan->step_count && plan->steps[i].timed, inside = *events % 2;
        if (timed != inside && !record(timing.events[(*events)++], gpu.stream, err))
            return false;
        if (i < plan->step_count && !gpu_binary_queue_step(*bound, launch, i, gpu.stream, err))
            return false;
    }
    return true;
}

static bool queue_all_steps(const struct gpu_binary *loaded, const struct launch *launch,
                            cu_stream stream, struct error *err) {
    for (size_t i = 0; i < launch->plan->step_count; i++)
        if (!gpu_binary_queue_step(loaded, launch, i, stream, err))
            return false;
    return true;
}

static bool await(cu_event event, cu_stream stream, struct error *err) {
    return cuda_ok(cuda.stream_wait_event(stream, event, 0), "cannot join the streams", err);
}

/* The other streams fork from ours at the first event, and join it before the second. */
static bool queue_together(void **bound, const struct launch *launches, size_t count,
                           size_t *events, struct error *err) {
    const cu_event *joins = timing.events + 1;
    *events = 2;
    bool ok = record(timing.events[0], gpu.stream, err) &&
              queue_all_steps(bound[0], launches, gpu.stream, err);
    for (size_t i = 1; ok && i < count; i++) {
        cu_stream stream = timing.other_streams[i];
        ok = await(timing.events[0], stream, err) &&
             queue_all_steps(bound[i], &launches[i], stream, err) &&
             record(joins[i], stream, err) && await(joins[i], gpu.stream, err);
    }
    return ok && record(timing.events[1], gpu.stream, err);
}

static bool time_queued(launch_queuer *queue, void **bound, struct launch *launch, size_t count,
                        struct error *err) {
    size_t crowd_event = MAX(launch->plan->step_count, count) + 1;
    if (!make_events(crowd_event + 2, err) || !wake_up(err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!gpu_binary_stage(bound[i], &launch[i], err))
            return false;
    /* Lines loaded with evict_last would outlive the flush. A GPU that cannot pin lines refuses. */
    bool cold = launch->plan->point.problem->cold_l2;
    if (cold)
        cuda.unpin_l2();
    /* A first launch may make the driver load code or grow local memory, which waits for the
     * stream. So it goes ungated, and counts only if queueing was brief beside the kernel. */
    bool queued = (launch->first || close_gate(err)) && (!cold || utility_queue_flush(err)) &&
                  (!launch->is_checked || utility_queue_poison(err)) &&
                  (!launch->is_crowded || utility_queue_crowd(timing.events[crowd_event], err));
    size_t events = 0;
    double queue_start_ms = clock_ms();
    queued = queued && queue(bound, launch, count, &events, err);
    double slack_ms = clock_ms() - queue_start_ms;
    queued =
        queued && (!launch->is_crowded || utility_end_crowd(timing.events[crowd_event + 1], err));
    open_gate();
    if (!queued || !gpu_wait(err))
        return false;
    timing.last_run_ms = clock_ms();

    launch->time_ms = 0;
    for (size_t i = 0; i < events; i += 2) {
        float part_ms = 0;
        if (!cuda_ok(cuda.event_elapsed(&part_ms, timing.events[i], timing.events[i + 1]),
                     "cannot read the time", err))
            return false;
        launch->time_ms += part_ms;
    }
    bool gated = !launch->first && !timing.forced;
    /* After the poison an SM may have to divide its memory anew, which only a long kernel hides. */
    launch->trusted = (gated || slack_ms < TOLERATED_SLACK * launch->time_ms) &&
                      (!launch->is_checked || launch->time_ms > LONG_MS);
    return true;
}

bool timing_run(void *bound, struct launch *launch, struct error *err) {
    return time_queued(queue_alone, &bound, launch, 1, err);
}

bool timing_run_together(void **bound, struct launch *launches, size_t count, struct error *err) {
    return time_queued(queue_together, bound, launches, count, err);
}

bool timing_repeat(void *bound, const struct launch *launch, struct error *err) {
    timing.last_run_ms = clock_ms();
    return queue_all_steps(bound, launch, gpu.stream, err);
}
