#include "inventory/password.h"

#include "base/fs.h"
#include "base/text.h"
#include "inventory/destination.h"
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

/* The inventory, or each of "a.ini,b.yml", as seen from `dir`. */
static char *source_from(const char *dir, const char *source) {
    AUTO_FREE char *whole = path_from(dir, source);
    if (fs_exists(whole))
        return TAKE(whole);
    AUTO_STRINGS struct strings parts = {0}, paths = {0};
    strings_split(&parts, source, ",");
    for (size_t i = 0; i < parts.count; i++)
        strings_adopt(&paths, path_from(dir, parts.items[i]));
    return strings_join(&paths, ",");
}

/* Adds what the name now stands for: a host of the inventory, or a destination beside it. */
static bool find_again(const struct inventory *inventory, const char *name,
                       struct host_list *found) {
    size_t index;
    if (!map_get_text(&inventory->hosts.by_name, name, &index))
        return destination_is_explicit(name) &&
               inventory_select(inventory, name, found, &(bool){false}, &(struct error){0});
    struct host *host = APPEND(found->items, found->count);
    host->name = xstrdup(name);
    graph_resolve(inventory, &inventory->hosts.items[index], host);
    return true;
}

bool password_find(const struct host *host, char **out, struct error *err) {
    if (!read_password(host, out, err))
        return false;
    if (*out || !host->password_source || !host->dir)
        return true;
    AUTO_FREE char *source = source_from(host->dir, host->password_source);
    const struct inventory *inventory = load_once(source);
    AUTO_HOSTS struct host_list found = {0};
    if (!inventory || !find_again(inventory, host_listed_name(host), &found))
        return true;
    /* If the name now means another machine, the password is not this one's. */
    return !same_address(host, found.items) || read_password(found.items, out, err);
}
