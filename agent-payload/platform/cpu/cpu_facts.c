#include "platform/devices.h"

#include "base/fs.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

/* The first processor's value for `key` in /proc/cpuinfo, or "". */
static char *field_of(const char *cpuinfo, const char *key) {
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, cpuinfo, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *colon = strchr(lines.items[i], ':');
        if (!colon)
            continue;
        *colon = '\0';
        if (text_equal(text_trim(lines.items[i]), key))
            return xstrdup(text_trim(colon + 1));
    }
    return xstrdup("");
}

/* Only those that a compiler uses: the others change with the kernel and the microcode. */
static char *instruction_sets(const char *cpuinfo) {
    static const char *const families[] = {"sse",  "ssse", "avx",   "amx",  "fma",  "bmi",
                                           "f16c", "sve",  "asimd", "fphp", "bf16", "i8mm"};
    AUTO_FREE char *x86 = field_of(cpuinfo, "flags");
    AUTO_FREE char *arm = field_of(cpuinfo, "Features");
    AUTO_STRINGS struct strings all = {0};
    AUTO_STRINGS struct strings kept = {0};
    strings_split(&all, *x86 ? x86 : arm, " ");
    for (size_t i = 0; i < all.count; i++)
        for (size_t j = 0; j < ARRAY_LEN(families); j++)
            if (text_starts(all.items[i], families[j]))
                strings_add(&kept, all.items[i]);
    strings_sort(&kept);
    return strings_join(&kept, " ");
}

static char *model_name(const char *cpuinfo, const char *machine) {
    AUTO_FREE char *name = field_of(cpuinfo, "model name");
    AUTO_FREE char *maker = field_of(cpuinfo, "CPU implementer");
    AUTO_FREE char *part = field_of(cpuinfo, "CPU part");
    if (*name)
        return TAKE(name);
    return *part ? xprintf("%s %s:%s", machine, maker, part) : xstrdup(machine);
}

json_t *cpu_describe(void) {
    /* Only the first processor: reading all of them takes long on a large machine. */
    AUTO_BUF struct buf cpuinfo = {0};
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && !strstr(buf_text(&cpuinfo), "\n\n") && buf_read(&cpuinfo, fd) > 0) {
    }
    struct utsname system;
    uname(&system);
    AUTO_FREE char *name = model_name(buf_text(&cpuinfo), system.machine);
    AUTO_FREE char *features = instruction_sets(buf_text(&cpuinfo));
    return json_pack("{s{ss so ss so} ss s{}}", "device", "kind", "cpu", "name", json_text(name),
                     "arch", system.machine, "features", json_text(features), "id", "cpu",
                     "conditions");
}
