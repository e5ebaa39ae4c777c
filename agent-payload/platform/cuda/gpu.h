/* The runner's GPU, shared by the files of this platform. All work goes down one stream, but for
 * the launches that measure throughput. */
#pragma once

#include "platform/cuda/driver.h"
#include "platform/platform.h"

extern struct gpu {
    int device;
    cu_stream stream;
    struct device_mode device_mode;
} gpu;

/* Makes a context on that GPU, and the stream. The driver must be loaded. */
MUST_USE bool gpu_open_stream(const char *id, struct error *err);
/* Waits for the stream, without holding a core for long. */
MUST_USE bool gpu_wait(struct error *err);
unsigned gpu_launch(cu_function function, const struct cu_launch_config *config, void **arguments);

/* gpu_binary.c */
struct gpu_binary;
MUST_USE bool gpu_binary_bind(const struct plan *plan, const struct binary *binary, void **out,
                              struct error *err);
void gpu_binary_unbind(void *bound);
/* Queues what must precede a launch outside its timing: constants and tensor maps. */
MUST_USE bool gpu_binary_stage(struct gpu_binary *loaded, const struct launch *launch,
                               struct error *err);
MUST_USE bool gpu_binary_queue_step(const struct gpu_binary *loaded, const struct launch *launch,
                                    size_t step, cu_stream stream, struct error *err);

/* utility_kernel.c */
char *utility_source(void);
MUST_USE bool utility_take(const struct binary *binary, struct error *err);
MUST_USE bool utility_inspect(struct inspection *list, size_t count, struct error *err);
MUST_USE bool utility_queue_flush(struct error *err);
MUST_USE bool utility_queue_poison(struct error *err); /* fills all shared memory with NaNs */
/* Other work on a stream of its own, from this point of ours on; and having ours wait for it. */
MUST_USE bool utility_queue_crowd(cu_event start, struct error *err);
MUST_USE bool utility_end_crowd(cu_event end, struct error *err);

/* gpu_memory.c */
size_t gpu_page_bytes(void);
MUST_USE bool gpu_allocate(size_t size_bytes, enum memory_use use, device_address *out,
                           struct error *err);
void gpu_release(device_address address, size_t size_bytes);

/* timing.c */
MUST_USE bool timing_open(struct error *err);
MUST_USE bool timing_run(void *bound, struct launch *launch, struct error *err);
MUST_USE bool timing_run_together(void **bound, struct launch *launches, size_t count,
                                  struct error *err);
MUST_USE bool timing_repeat(void *bound, const struct launch *launch, struct error *err);

/* partition.c */
MUST_USE bool partition_open(double sm_percent, cu_context *out, struct error *err);

/* meter.c */
MUST_USE bool meter_open(const char *gpu_id, struct error *err);
MUST_USE bool meter_start(struct error *err);
bool meter_is_done(void);
MUST_USE bool meter_stop(double *watts, struct error *err);

/* monitor.c */
void monitor_start(const char *gpu_id);
void monitor_expect(int processes);
enum disturbance monitor_disturbance(void);
