#include "inventory/inventory.h"

#include "common/text.h"
#include "inventory/destination.h"

struct inventory {
    char *path;
};

bool inventory_load(const char *path, struct inventory **out, struct error *err) {
    if (path)
        return error_set(err, ERROR_USAGE, "this build reads no inventory files");
    *out = xcalloc(1, sizeof **out);
    return true;
}

void inventory_free(struct inventory *inventory) {
    free(inventory);
}

bool inventory_select(const struct inventory *inventory, const char *pattern,
                      struct host_list *into, bool *by_arch, struct error *err) {
    (void)inventory;
    AUTO_STRINGS struct strings terms = {0};
    strings_split(&terms, pattern ? pattern : "localhost", ",");
    for (size_t i = 0; i < terms.count; i++) {
        struct host *host = APPEND(into->items, into->count);
        *host = (struct host){.name = xstrdup(terms.items[i]), .vars = json_object()};
        if (!destination_parse(host->name, host->vars, err))
            return false;
    }
    *by_arch = false;
    return true;
}

bool inventory_admits(const struct inventory *inventory, const char *pattern, const char *host_name,
                      const char *arch) {
    (void)inventory, (void)pattern, (void)host_name, (void)arch;
    return true;
}

void inventory_pattern_archs(const struct inventory *inventory, const char *pattern,
                             struct strings *archs) {
    (void)inventory, (void)pattern, (void)archs;
}
