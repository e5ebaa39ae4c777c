/* Runs C functions from shared objects on this machine's cores. */
#include "platform/platform.h"

#include "base/clock.h"
#include "base/map.h"
#include "platform/cpu/jitter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* Unmapped space around each allocation turns a write far outside it into a crash. */
#define MOAT_BYTES ((size_t)16 << 20)
enum { CACHE_LINE_BYTES = 64 };

struct bound_step {
    void *library;
    void (*call)(void **arguments);
    fenv_t arithmetic;
};

struct cpu_binary {
    size_t count;
    struct bound_step steps[];
};

static int schedstat = -1;

static void *pointer_to(device_address address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static bool cpu_load(const struct device_mode *device_mode, struct error *err) {
    (void)device_mode, (void)err;
    return true;
}

static bool cpu_open(const char *id, struct error *err) {
    (void)id, (void)err;
    schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    return true;
}

static void cpu_release(device_address address, size_t size_bytes) {
    munmap(pointer_to(address - MOAT_BYTES), size_bytes + 2 * MOAT_BYTES);
}

static size_t cpu_page_bytes(void) {
    return (size_t)getpagesize();
}

static bool cpu_allocate(size_t size_bytes, enum memory_use use, device_address *out,
                         struct error *err) {
    (void)use; /* all of it is fenced */
    char *area =
        mmap(NULL, size_bytes + 2 * MOAT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return error_errno(err, "cannot allocate %zu bytes", size_bytes);
    device_address address = (uintptr_t)area + MOAT_BYTES;
    if (mprotect(area + MOAT_BYTES, size_bytes, PROT_READ | PROT_WRITE) < 0) {
        error_errno(err, "cannot allocate %zu bytes", size_bytes);
        cpu_release(address, size_bytes);
        return false;
    }
    *out = address;
    return true;
}

static bool cpu_copy(device_address to, device_address from, size_t size_bytes, struct error *err) {
    (void)err;
    memcpy(pointer_to(to), pointer_to(from), size_bytes);
    return true;
}

static bool cpu_upload(device_address to, const void *from, size_t size_bytes, struct error *err) {
    return cpu_copy(to, (uintptr_t)from, size_bytes, err);
}

static bool cpu_download(void *to, device_address from, size_t size_bytes, struct error *err) {
    return cpu_copy((uintptr_t)to, from, size_bytes, err);
}

static bool cpu_set(device_address to, unsigned char byte, size_t size_bytes, struct error *err) {
    (void)err;
    memset(pointer_to(to), byte, size_bytes);
    return true;
}

static bool cpu_inspect(struct inspection *list, size_t count, struct error *err) {
    (void)err;
    for (size_t i = 0; i < count; i++) {
        struct inspection part = list[i];
        inspect_part(&part, 0, 1);
        list[i] = part;
    }
    return true;
}

static void cpu_unbind(void *bound) {
    struct cpu_binary *loaded = bound;
    for (size_t i = 0; i < loaded->count; i++)
        if (loaded->steps[i].library)
            dlclose(loaded->steps[i].library);
    free(loaded);
}

/* Loading a library built with -ffast-math may turn denormals off for the whole thread. That must
 * hold for its own calls, and for no other config's. It happens only if the library was not loaded
 * yet, so the outcome is remembered. */
static void open_library(const char *path, struct bound_step *step) {
    static struct map by_path;
    static fenv_t *modes;
    static size_t mode_count;
    fenv_t ours;
    fegetenv(&ours);
    step->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    fegetenv(&step->arithmetic);
    fesetenv(&ours);
    size_t index = 0;
    if (modes && map_get_text(&by_path, path, &index)) {
        step->arithmetic = modes[index];
    } else if (step->library) {
        map_put_text(&by_path, path, mode_count);
        *APPEND(modes, mode_count) = step->arithmetic;
    }
}

static bool cpu_bind(const struct plan *plan, const struct binary *binary, void **out,
                     struct error *err) {
    struct cpu_binary *bound =
        xcalloc(1, sizeof *bound + plan->step_count * sizeof bound->steps[0]);
    bound->count = plan->step_count;
    for (size_t i = 0; i < bound->count; i++) {
        struct bound_step *step = &bound->steps[i];
        open_library(binary->steps[i].path, step);
        if (step->library)
            step->call = dlsym(step->library, binary->steps[i].symbol);
        if (!step->call) {
            error_set(err, ERROR_HOST, "cannot load the compiled function: %s", dlerror());
            cpu_unbind(bound);
            return false;
        }
    }
    /* OpenMP's idle threads would crash if its code went away with the kernel that loaded it. */
    dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    dlopen("libomp.so.5", RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    *out = bound;
    return true;
}

static void evict(const char *start, size_t size_bytes) {
#if defined(__x86_64__)
    static int has_fast_flush = -1;
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (has_fast_flush < 0)
        has_fast_flush = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT;
    for (size_t at = 0; at < size_bytes; at += CACHE_LINE_BYTES) {
        if (has_fast_flush)
            __asm__ volatile("clflushopt %0" : : "m"(start[at]));
        else
            __asm__ volatile("clflush %0" : : "m"(start[at]));
    }
    __asm__ volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
    for (size_t at = 0; at < size_bytes; at += CACHE_LINE_BYTES)
        __asm__ volatile("dc civac, %0" : : "r"(start + at) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
#else
#error "tunectl's payload runs on x86-64 and aarch64"
#endif
}

/* How long this thread has been ready to run while others had the cores. */
static double time_kept_waiting_ms(void) {
    char text[96] = "";
    if (schedstat < 0 || pread(schedstat, text, sizeof text - 1, 0) <= 0)
        return 0;
    const char *second = strchr(text, ' ');
    return second ? strtod(second, NULL) / 1e6 : 0;
}

/* The time without what other processes took. Waits are read inside the outer pair of clocks, so
 * none is subtracted that was not counted. */
static double time_call(const struct bound_step *step, void **arguments) {
    fenv_t ours;
    fegetenv(&ours);
    fesetenv(&step->arithmetic);
    double outer_start = clock_ms(), waited = time_kept_waiting_ms(), start = clock_ms();
    step->call(arguments);
    double inner = clock_ms() - start;
    waited = time_kept_waiting_ms() - waited;
    double without_waits = clock_ms() - outer_start - waited;
    fesetenv(&ours);
    return without_waits > 0 ? fmin(inner, without_waits) : inner;
}

static bool cpu_run(void *bound, struct launch *launch, struct error *err) {
    (void)err;
    const struct cpu_binary *loaded = bound;
    const struct plan *plan = launch->plan;
    for (size_t i = 0; plan->point.problem->cold_l2 && i < plan->buffer_count; i++)
        evict(pointer_to(launch->buffers[i]), plan->buffers[i].size_bytes);
    launch->time_ms = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        AUTO_FREE void **arguments = platform_arguments(&plan->steps[i], launch->buffers);
        if (launch->is_crowded)
            jitter_start();
        double time_ms = time_call(&loaded->steps[i], arguments);
        launch->used_threads |= launch->is_crowded && jitter_stop(time_ms);
        launch->time_ms += plan->steps[i].timed ? time_ms : 0;
    }
    /* A first call pays for page faults, which only a long one can hide. */
    launch->trusted = !launch->first || launch->time_ms > 5;
    return true;
}

const struct platform cpu_platform = {
    .shares_cores = true,
    .load = cpu_load,
    .open = cpu_open,
    .alignment = CACHE_LINE_BYTES,
    .page_bytes = cpu_page_bytes,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .upload = cpu_upload,
    .download = cpu_download,
    .copy = cpu_copy,
    .set = cpu_set,
    .inspect = cpu_inspect,
    .bind = cpu_bind,
    .unbind = cpu_unbind,
    .run = cpu_run,
};
