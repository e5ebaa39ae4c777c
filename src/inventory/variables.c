#include "inventory/variables.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

#define OWN_PREFIX "tunectl_"
#define ANSIBLE_PREFIX "ansible_"

static const char *const own_variables[] = {"arch",
                                            "cpus",
                                            "cuda_home",
                                            "env",
                                            "exec",
                                            "gpus",
                                            "kubectl",
                                            "kubernetes_gpu_resource",
                                            "kubernetes_gpus",
                                            "kubernetes_image",
                                            "kubernetes_labels",
                                            "kubernetes_memory",
                                            "kubernetes_node_selector",
                                            "kubernetes_pods",
                                            "kubernetes_priority_class",
                                            "kubernetes_service_account",
                                            "kubernetes_time",
                                            "kubernetes_tolerations",
                                            "launch_timeout",
                                            "launcher",
                                            "link_timeout",
                                            "lost_after",
                                            "max_load",
                                            "pass_env",
                                            "patience",
                                            "provider",
                                            "python",
                                            "queue_dir",
                                            "slurm_account",
                                            "slurm_args",
                                            "slurm_constraint",
                                            "slurm_gres",
                                            "slurm_nodes",
                                            "slurm_partition",
                                            "slurm_qos",
                                            "slurm_time",
                                            "transport",
                                            "window",
                                            "workdir",
                                            NULL};

/* Ansible has many more, so only what is one slip away from these is doubted. */
static const char *const connection_variables[] = {
    "connection",           "host", "port", "user", "ssh_common_args", "ssh_extra_args",
    "ssh_private_key_file", NULL,
};

static struct nearest find_nearest(const char *typed, const char *const *names) {
    struct nearest nearest = {.typed = typed};
    for (; *names; names++) {
        if (strcasecmp(*names, typed) == 0)
            return (struct nearest){.typed = typed, .best = *names};
        nearest_offer(&nearest, *names);
    }
    return nearest;
}

static void warn_once(struct strings *warnings, char *warning) {
    enum { MAX_WARNINGS = 20 };
    if (warnings->count >= MAX_WARNINGS || strings_contain(warnings, warning))
        free(warning);
    else
        strings_adopt(warnings, warning);
}

static bool check_name(const struct host *host, const char *name, struct strings *warnings,
                       struct error *err) {
    bool is_own = text_starts_any_case(name, OWN_PREFIX);
    if (!is_own && !text_starts_any_case(name, ANSIBLE_PREFIX))
        return true;
    const char *prefix = is_own ? OWN_PREFIX : ANSIBLE_PREFIX;
    struct nearest nearest =
        find_nearest(name + strlen(prefix), is_own ? own_variables : connection_variables);
    if (text_starts(name, prefix) && text_equal(nearest.best, nearest.typed))
        return true;
    if (is_own && nearest.best) {
        error_set(err, ERROR_USAGE, "'%s' has the unknown variable '%s'", host->name, name);
        return error_hint(err, "did you mean '%s%s'?", prefix, nearest.best);
    }
    if (is_own)
        warn_once(warnings, xprintf("the inventory sets '%s', which tunectl does not know", name));
    else if (nearest.best && nearest.distance <= 1)
        warn_once(warnings, xprintf("the inventory sets '%s'; did you mean '%s%s'?", name, prefix,
                                    nearest.best));
    return true;
}

bool variables_check(const struct host *hosts, size_t count, struct strings *warnings,
                     struct error *err) {
    AUTO_MAP struct map checked = {0}; /* hosts share most names */
    for (const struct host *host = hosts; host < hosts + count; host++) {
        const char *name;
        json_t *value;
        json_object_foreach (host->vars, name, value) {
            if (map_add_text(&checked, name) && !check_name(host, name, warnings, err))
                return false;
        }
    }
    return true;
}
