/* compile_ways ARCH FILE...: builds every config of each file alone and as a sweep does, both from
 * a cold cache. Prints the times, and fails if the machine code of any config differs. */
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "support/pool_rig.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

struct sweep {
    struct strings codes;
    size_t batched;
    double wall_s, cpu_s;
};

static double children_cpu_s(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static bool sweep(const char *path, const char *arch, unsigned flags, struct sweep *out,
                  struct error *err) {
    char cache_dir[] = "/tmp/tunectl-bench-XXXXXX";
    if (!mkdtemp(cache_dir))
        return error_errno(err, "cannot make a folder");
    struct pool_options options = {(int)sysconf(_SC_NPROCESSORS_ONLN), cache_dir,
                                   .full_priority = true};
    double start_ms = clock_ms(), start_cpu_s = children_cpu_s();
    struct pool_rig rig = {0};
    bool ok = pool_rig_open(&rig, path, arch, options, err);
    if (ok)
        pool_rig_sweep(&rig, flags);
    out->wall_s = (clock_ms() - start_ms) / 1e3;
    for (size_t i = 0; ok && i < rig.count; i++) {
        strings_add(&out->codes, built_code(&rig.results[i]));
        out->batched += (rig.results[i].binary && rig.results[i].binary->batched);
    }
    pool_rig_release(&rig);
    out->cpu_s = children_cpu_s() - start_cpu_s;
    fs_remove_tree(cache_dir);
    return ok;
}

static bool compare(const char *path, const char *arch) {
    struct sweep alone = {0}, usual = {0};
    struct error err = {0};
    bool ok = sweep(path, arch, BUILD_ALONE, &alone, &err) && sweep(path, arch, 0, &usual, &err);
    size_t differing = 0;
    for (size_t i = 0; ok && i < MIN(alone.codes.count, usual.codes.count); i++)
        differing += !text_equal(alone.codes.items[i], usual.codes.items[i]);
    if (ok)
        printf("%-40s %7zu %9zu %6zu %7.1f %7.1f %7.1f %7.1f %6.2fx\n", path, alone.codes.count,
               usual.batched, differing, alone.wall_s, usual.wall_s, alone.cpu_s, usual.cpu_s,
               alone.cpu_s / usual.cpu_s);
    else
        printf("%s: %s\n", path, err.message);
    fflush(stdout);
    strings_release(&alone.codes);
    strings_release(&usual.codes);
    return ok && !differing;
}

int main(int argc, char **argv) {
    printf("%-40s %7s %9s %6s %15s %15s\n%-65s %7s %7s %7s %7s\n", "file", "configs", "shortcuts",
           "differ", "wall seconds", "CPU seconds", "", "alone", "sweep", "alone", "sweep");
    bool ok = argc > 2;
    for (int i = 2; i < argc; i++)
        ok &= compare(argv[i], argv[1]);
    return !ok;
}
