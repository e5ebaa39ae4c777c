#include "cache/history/config_set.h"

void config_set_add(struct config_set *set, const json_t *config) {
    AUTO_FREE char *key = json_canonical(config);
    if (!set->list)
        set->list = json_array();
    if (map_add_text(&set->members, key))
        json_array_append_new(set->list, json_share(config));
}

bool config_set_has(const struct config_set *set, const json_t *config) {
    if (!set || !set->list)
        return false;
    AUTO_FREE char *key = json_canonical(config);
    return map_get_text(&set->members, key, NULL);
}

void config_set_release(struct config_set *set) {
    json_decref(TAKE(set->list));
    map_release(&set->members);
}
