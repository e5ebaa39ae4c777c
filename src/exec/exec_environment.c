#include "exec/exec_environment.h"

#include "base/fs.h"
#include "cache/catalog/catalog.h"
#include "cache/catalog/program_kernels.h"
#include "model/python/shim.h"

static bool list_winner(void *lines, const struct catalog_item *item, struct error *err) {
    (void)err;
    AUTO_JSON json_t *best = history_best_event(item->history, true);
    if (!best)
        return true;
    AUTO_JSON json_t *winner = json_pack(
        "{so so sO sO sO sO}", "kernel", json_text(item->kernel), "code",
        json_text(json_get_text(item->identity, "code", "")), "device", item->device, "toolchain",
        item->toolchain, "shape", item->shape, "config", json_object_get(best, "config"));
    json_object_set_new(winner, "times", program_kernel_times(item->history));
    json_append_line(lines, winner);
    return true;
}

bool exec_environment_set(struct cache *cache, const char *tag, const char *on_miss,
                          struct error *err) {
    struct catalog_query query = {.tag = tag ? tag : "default", .only_discovered = true};
    AUTO_BUF struct buf winners = {0};
    if (!catalog_visit(cache, &query, list_winner, &winners, err))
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
