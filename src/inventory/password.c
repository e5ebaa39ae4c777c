#include "inventory/password.h"

#include "common/fs.h"
#include "common/text.h"
#include "inventory/graph.h"
#include "inventory/inventory.h"

/* The hosts of a job share their inventory, which may be a slow script. */
static const struct inventory *load_once(const char *source) {
    static char *loaded_source;
    static struct inventory *loaded;
    if (text_equal(source, loaded_source))
        return loaded;
    inventory_free(TAKE(loaded));
    free(loaded_source);
    loaded_source = xstrdup(source);
    struct error ignored;
    return inventory_load(source, &loaded, &ignored) ? loaded : NULL;
}

static bool read_password(const struct host *host, char **out, struct error *err) {
    const char *password;
    if (!host_first_var(host, host_password_vars, &password, err))
        return false;
    *out = xstrdup_or_null(password);
    return true;
}

static bool same_address(const struct host *a, const struct host *b) {
    static const char *const names[] = {"ansible_host", "ansible_ssh_host"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!text_equal(json_get_text(a->vars, names[i], host_listed_name(a)),
                        json_get_text(b->vars, names[i], host_listed_name(b))))
            return false;
    return true;
}

bool password_find(const struct host *host, char **out, struct error *err) {
    if (!read_password(host, out, err))
        return false;
    if (*out || !host->password_source || !host->dir)
        return true;
    AUTO_FREE char *expanded = path_expand_home(host->password_source);
    AUTO_FREE char *source = path_join(host->dir, expanded);
    const struct inventory *inventory = load_once(source);
    size_t index;
    if (!inventory || !map_get_text(&inventory->hosts.by_name, host_listed_name(host), &index))
        return true;
    struct host listed = {.name = xstrdup(host->name)};
    graph_resolve(inventory, &inventory->hosts.items[index], &listed);
    /* If the name now means another machine, the password is not this one's. */
    bool ok = !same_address(host, &listed) || read_password(&listed, out, err);
    host_release(&listed);
    return ok;
}
