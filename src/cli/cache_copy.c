#include "cli/cache_copy.h"

#include "cli/output.h"
#include "cli/winners.h"
#include "common/text.h"

enum exit_status cache_copy(struct cache *cache, enum remote_direction direction,
                            const struct remote_request *request) {
    struct remote_tally tally = {0};
    struct error err;
    if (!request->url) {
        error_set(&err, ERROR_USAGE, "no remote is given");
        error_hint(&err, "add a URL, or set TUNECTL_REMOTE");
        return output_error(&err);
    }
    bool done = remote_sync(cache, direction, request, &tally, &err),
         pull = direction == REMOTE_PULL;
    winners_print_warnings(cache);
    AUTO_FREE char *label = remote_label(request->url);
    if (done && pull && !tally.found_cache)
        output_warning("'%s' holds no cache", label);
    AUTO_FREE char *sentence =
        xprintf("copied %zu file%s (%s) %s '%s'; %zu there already, %zu skipped", tally.copied,
                tally.copied == 1 ? "" : "s", text_of_bytes((double)tally.bytes).text,
                pull ? "from" : "to", label, tally.present, tally.refused);
    if ((done || tally.copied) && !output_mode.quiet)
        output_result("%s", sentence);
    if (done || tally.copied)
        output_event(json_pack("{ss ss so sI sI sI sI}", "event", "cache_copied", "direction",
                               pull ? "pull" : "push", "remote", json_text(label), "copied",
                               (json_int_t)tally.copied, "present", (json_int_t)tally.present,
                               "skipped", (json_int_t)tally.refused, "bytes",
                               (json_int_t)tally.bytes));
    return !done ? output_error(&err) : tally.refused ? EXIT_PARTIAL : EXIT_DONE;
}
