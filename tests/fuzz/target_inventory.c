/* The parts are an inventory, a pattern and group_vars/all.yml. No file is executable, so no script
 * runs, and no host is reached. */
#include "fuzz.h"

#include "base/fs.h"
#include "inventory/graph.h"
#include "inventory/inventory.h"

static void exercise_host(const struct host *host) {
    const char *name, *text;
    json_t *value;
    json_object_foreach (host->vars, name, value) {
        AUTO_STRINGS struct strings items = {0};
        AUTO_JSON json_t *mapping = json_object();
        struct error errors[4] = {0};
        const bool read[] = {host_var(host, name, &text, &errors[0]),
                             host_var_list(host, name, &items, &errors[1]),
                             host_var_words(host, name, &items, &errors[2]),
                             host_var_mapping(host, name, mapping, &errors[3])};
        for (size_t i = 0; i < ARRAY_LEN(read); i++)
            if (!read[i])
                check_refusal(&errors[i]);
    }
    json_decref(host_shown_vars(host));
    AUTO_JSON json_t *record = host_to_json(host);
    struct host again;
    struct error err = {0};
    assert_ok(host_from_json(record, &again, &err), err);
    host_release(&again);
}

static void select_hosts(const struct inventory *inventory, const char *pattern) {
    enum { HOSTS_TO_EXERCISE = 4 };
    AUTO_HOSTS struct host_list hosts = {0};
    struct error err = {0};
    bool by_arch = false;
    if (!inventory_select(inventory, pattern, &hosts, &by_arch, &err)) {
        check_refusal(&err);
        return;
    }
    for (size_t i = 0; i < MIN(hosts.count, HOSTS_TO_EXERCISE); i++) {
        exercise_host(&hosts.items[i]);
        if (by_arch)
            inventory_admits(inventory, pattern, hosts.items[i].name, "sm_90");
    }
}

/* Thousands of hosts are allowed, and would take all of the fuzzer's time. */
static bool has_long_range(struct input input) {
    for (size_t i = 0; i < input.length; i++) {
        const char *number = input.bytes + i + 1;
        size_t digits = input.bytes[i] == ':' ? strspn(number, "0123456789") : 0;
        long last =
            digits && number[digits] && strchr("]:", number[digits]) ? strtol(number, NULL, 10) : 0;
        if (last > 200 && last <= MAX_HOSTS)
            return true;
    }
    return false;
}

void fuzz_inventory(struct input input) {
    if (has_long_range(input))
        return;
    AUTO_FREE char *vars_dir = path_join(input.dir, "group_vars");
    struct error err = {0};
    assert_ok(fs_make_dirs(vars_dir, 0700, &err), err);
    AUTO_FREE char *path = input_save(input_next_part(&input), "hosts");
    struct input part = input_next_part(&input);
    AUTO_FREE char *pattern = part.length ? xstrndup(part.bytes, part.length) : xstrdup("all");
    free(input_save(input, "group_vars/all.yml"));
    SCOPED(inventory) *inventory = NULL;
    if (inventory_load(path, &inventory, &err))
        select_hosts(inventory, pattern);
    else
        check_refusal(&err);
}
