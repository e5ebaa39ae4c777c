#include "host/facts.h"

#include "base/fs.h"
#include "base/text.h"
#include "platform/devices.h"

#include <glob.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { SMALL_FILE_BYTES = 1 << 20 };

/* Empty if it cannot be read. */
static char *read_small(const char *dir, const char *name) {
    AUTO_FREE char *path = xprintf("%s%s", dir, name);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!fs_read(path, SMALL_FILE_BYTES, &text, &ignored) || !text.length)
        return xstrdup("");
    return xstrdup(text_trim(text.data));
}

static const struct utsname *this_system(void) {
    static struct utsname system;
    if (!system.sysname[0])
        uname(&system);
    return &system;
}

const char *facts_hostname(void) {
    return this_system()->nodename;
}

const char *facts_machine(void) {
    return this_system()->machine;
}

char *facts_boot_id(void) {
    return read_small("", "/proc/sys/kernel/random/boot_id");
}

/* cgroup v2 has "QUOTA PERIOD" in one file, and v1 a file for each. "max" and -1 are no quota. */
static double quota_in(const char *dir) {
    AUTO_FREE char *both = read_small(dir, "/cpu.max");
    AUTO_FREE char *quota = read_small(dir, "/cpu.cfs_quota_us");
    AUTO_FREE char *period = read_small(dir, "/cpu.cfs_period_us");
    AUTO_FREE char *text = xprintf("%s %s %s", both, quota, period);
    char *rest = NULL;
    double quota_us = strtod(text, &rest), period_us = strtod(rest, NULL);
    return quota_us > 0 && period_us > 0 ? quota_us / period_us : INFINITY;
}

/* `group` is cut down to the root on the way. */
static double quota_up_from(const char *root, const char *mount, char *group) {
    double cores = INFINITY;
    for (;;) {
        AUTO_FREE char *dir = xprintf("%s%s%s", root, mount, group);
        cores = fmin(cores, quota_in(dir));
        char *slash = strrchr(group, '/');
        if (!slash)
            return cores;
        *slash = '\0';
    }
}

int64_t facts_cpu_quota(const char *root) {
    AUTO_FREE char *text = read_small(root, "/proc/self/cgroup");
    AUTO_STRINGS struct strings lines = strings_of_parts(text, "\n");
    double cores = INFINITY;
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i], *group = strchr(line, '/');
        if (group && text_starts(line, "0::"))
            cores = fmin(cores, quota_up_from(root, "/sys/fs/cgroup", group));
        else if (group && (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
            cores = fmin(cores, quota_up_from(root, "/sys/fs/cgroup/cpu", group));
    }
    return isfinite(cores) ? (int64_t)ceil(cores) : INT64_MAX;
}

int64_t facts_count_cores(const struct limits *limits) {
    cpu_set_t allowed[8]; /* room for 8192 */
    int64_t cores = sched_getaffinity(0, sizeof allowed, allowed) == 0
                        ? CPU_COUNT_S(sizeof allowed, allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t quota = facts_cpu_quota(""), cap = limits && limits->cpus ? limits->cpus : INT64_MAX;
    return MAX(MIN(cores, MIN(quota, cap)), 1);
}

static void read_logind(const char *root, struct strings *lines) {
    static const char *const patterns[] = {
        "/usr/lib/systemd/logind.conf",          "/etc/systemd/logind.conf",
        "/usr/lib/systemd/logind.conf.d/*.conf", "/run/systemd/logind.conf.d/*.conf",
        "/etc/systemd/logind.conf.d/*.conf",
    };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        AUTO_FREE char *pattern = xprintf("%s%s", root, patterns[i]);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t k = 0; k < found.gl_pathc; k++) {
            AUTO_FREE char *text = read_small("", found.gl_pathv[k]);
            strings_split(lines, text, "\n");
        }
        globfree(&found);
    }
}

/* What follows the last "NAME =" among the lines. */
static const char *setting(const struct strings *lines, const char *name, const char *fallback) {
    for (size_t i = lines->count; i-- > 0;) {
        const char *rest = text_starts(lines->items[i], name) ? lines->items[i] + strlen(name) : "";
        if (rest[strspn(rest, " \t")] == '=')
            return rest + strspn(rest, " \t=");
    }
    return fallback;
}

static bool lists(const char *words, const char *word) {
    AUTO_STRINGS struct strings list = strings_of_parts(words, " \t");
    return strings_contain(&list, word);
}

bool facts_logout_kills(const char *root, const char *user) {
    AUTO_STRINGS struct strings lines = {0};
    read_logind(root, &lines);
    const char *only = setting(&lines, "KillOnlyUsers", "");
    /* The stock file shows each built-in default as a comment. */
    const char *built_in = setting(&lines, "#KillUserProcesses", "no");
    if (lists(setting(&lines, "KillExcludeUsers", "root"), user))
        return false;
    if (*only)
        return lists(only, user);
    return lists("yes true on 1", setting(&lines, "KillUserProcesses", built_in));
}

/* pam_systemd sets XDG_SESSION_ID in the logins that logind will end. */
static bool is_killed_at_logout(void) {
    const char *user = getenv("USER");
    return getenv("XDG_SESSION_ID") && getenv("SSH_CONNECTION") &&
           facts_logout_kills("", user ? user : "");
}

json_t *facts_basic(const struct limits *limits) {
    json_t *facts = json_pack("{s[] s[]}", "gpus", "toolchains");
    double load = NAN;
    getloadavg(&load, 1);
    json_set_text(facts, "hostname", facts_hostname());
    json_set_text(facts, "machine", facts_machine());
    json_set_int(facts, "cores", facts_count_cores(limits));
    json_set_real(facts, "load", round(load * 100) / 100);
    json_set_bool(facts, "logout_kills", is_killed_at_logout());
    json_object_set_new(facts, "cpu", cpu_describe());
    return facts;
}
