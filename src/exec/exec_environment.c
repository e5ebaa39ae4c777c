#include "exec/exec_environment.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/catalog/catalog.h"
#include "cache/catalog/program_kernels.h"
#include "cache/history/assurance.h"
#include "cache/history/failures.h"
#include "model/python/shim.h"

struct winner_list {
    struct buf lines;
    const struct unfit_configs *unfit; /* NULL unless winners may serve other shapes */
};

/* What --on-miss nearest needs to know of a shape. Gives whether it has failures. */
static bool add_for_others(const struct catalog_item *item, const struct config_set *unfit,
                           const json_t *best, json_t *line) {
    json_t *config = json_object_get(best, "config");
    struct winner other;
    if (!config || !config_set_has(unfit, config))
        json_set_shared(line, "stand_in", config);
    else
        json_object_set_new(line, "stand_in",
                            history_stand_in(item->history, unfit, &other)
                                ? winner_config_to_json(item->history, &other)
                                : json_null());
    json_set_shared(line, "own_shape_only", json_object_get(best, "own_shape_only"));
    struct config_set failed = {0};
    history_add_failed(item->history, &failed);
    bool any = failed.list;
    json_set_shared(line, "failed", failed.list);
    config_set_release(&failed);
    return any;
}

static bool list_winner(void *context, const struct catalog_item *item, struct error *err) {
    (void)err;
    struct winner_list *list = context;
    AUTO_JSON json_t *best = history_best_event(item->history, true);
    AUTO_JSON json_t *line = json_pack(
        "{so so sO sO sO sO*}", "kernel", json_text(item->kernel), "code",
        json_text(json_get_text(item->identity, "code", "")), "device", item->device, "toolchain",
        item->toolchain, "shape", item->shape, "config", json_object_get(best, "config"));
    if (best)
        json_object_set_new(line, "times", program_kernel_times(item->history));
    AUTO_FREE char *doubt = assurance_doubt(best);
    json_set_text(line, "doubt", doubt);
    bool has_failures =
        list->unfit && add_for_others(item, unfit_configs_of(list->unfit, item), best, line);
    if (best || has_failures)
        json_append_line(&list->lines, line);
    return true;
}

bool exec_environment_set(struct cache *cache, const char *tag, const char *on_miss,
                          struct error *err) {
    struct catalog_query query = {.tag = tag ? tag : "default", .only_discovered = true};
    AUTO_UNFIT_CONFIGS struct unfit_configs unfit = {0};
    struct winner_list list = {.unfit = text_equal(on_miss, "nearest") ? &unfit : NULL};
    bool listed = (!list.unfit || unfit_configs_find(cache, &query, &unfit, err)) &&
                  catalog_visit(cache, &query, list_winner, &list, err);
    AUTO_BUF struct buf winners = list.lines;
    if (!listed)
        return false;
    /* Files are named by their content, so that programs which run at once never disturb each
     * other. */
    AUTO_FREE char *folder = path_xdg(XDG_CACHE, "exec");
    AUTO_FREE char *path = xprintf("%s/winners-%.16s.jsonl", folder,
                                   sha256_of(buf_text(&winners), winners.length).hex);
    if (!shim_load_in_children(folder, err) ||
        (!fs_exists(path) && !fs_publish(path, buf_text(&winners), winners.length, 0666, err)))
        return error_hint(err, "set XDG_CACHE_HOME to a folder that you can write to");
    setenv("TUNECTL_WINNERS", path, true);
    setenv("TUNECTL_ON_MISS", on_miss, true);
    return true;
}
