#include "cache/history/summary.h"

#include "base/fs.h"
#include "cache/history/history.h"
#include "cache/store/layout.h"
#include "cache/store/ledger.h"

#include <string.h>

static json_t *winners_of(struct cache *cache, struct ledger *ledger) {
    json_t *winners = json_array();
    for (size_t i = 0; i < ledger->shape_count; i++) {
        SCOPED(history) *history = history_without_spec(cache, ledger, &ledger->by_shape[i], NULL);
        json_t *winner = history_best_event(history, true);
        json_object_del(winner, "event");
        json_object_del(winner, "cached");
        json_object_del(winner, "answer");
        if (winner)
            json_array_append_new(winners, winner);
    }
    return winners;
}

static bool write_summary(struct cache *cache, const char *folder, struct error *err) {
    SCOPED(ledger) *ledger = NULL;
    if (!cache_open_ledger(cache, folder, &ledger, err))
        return false;
    struct name problem = folder_part(folder, PART_PROBLEM);
    AUTO_JSON json_t *summary = json_pack(
        "{si ss ss so}", "format", CACHE_FORMAT, "problem", problem_name_hash(problem.text), "tag",
        folder_part(folder, PART_TAG).text, "winners", winners_of(cache, ledger));
    /* Sorted, so that equal records give an equal file, in whatever order they came. */
    AUTO_FREE char *text =
        json_dumps(summary, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    AUTO_FREE char *content = xprintf("%s\n", text);
    AUTO_FREE char *path = xprintf("%s/%s/" SUMMARY_FILE, cache_dir(cache), folder);
    return fs_replace(path, content, strlen(content), 0666, err);
}

void summary_write(struct cache *cache, const char *folder) {
    struct error err;
    if (!write_summary(cache, folder, &err))
        cache_warn(cache, "%s", err.message);
}
