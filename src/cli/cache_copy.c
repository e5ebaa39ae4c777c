#include "cli/cache_copy.h"

#include "base/text.h"
#include "cli/print/output.h"
#include "cli/print/winners.h"

enum exit_status cache_copy(struct cache *cache, enum remote_direction direction,
                            struct remote_request request, const struct project *project,
                            const char *all) {
    struct remote_tally tally = {0};
    struct error err;
    if (!request.url)
        return output_failure(ERROR_USAGE, "add a URL, or set TUNECTL_REMOTE",
                              "no remote is given");
    request.problems = project ? project_problems(project) : NULL;
    bool done = remote_sync(cache, direction, &request, &tally, &err),
         pull = direction == REMOTE_PULL;
    winners_print_warnings(cache);
    AUTO_FREE char *label = remote_label(request.url);
    if (done && pull && !tally.found_cache)
        output_caution("'%s' holds no cache", label);
    if (done || tally.copied) {
        output_summary("copied %zu file%s (%s) %s '%s'; %zu there already, %zu skipped",
                       tally.copied, tally.copied == 1 ? "" : "s",
                       text_of_bytes((double)tally.bytes).text, pull ? "from" : "to", label,
                       tally.present, tally.refused);
        output_event(json_pack("{ss ss so sI sI sI sI}", "event", "cache_copied", "direction",
                               pull ? "pull" : "push", "remote", json_text(label), "copied",
                               (json_int_t)tally.copied, "present", (json_int_t)tally.present,
                               "skipped", (json_int_t)tally.refused, "bytes",
                               (json_int_t)tally.bytes));
    }
    if (done && project)
        cache_tell_left_out(project, all);
    return !done ? output_error(&err) : tally.refused ? EXIT_PARTIAL : EXIT_DONE;
}

void cache_tell_left_out(const struct project *project, const char *all) {
    size_t count = project_count_left_out(project);
    if (count)
        output_progress("left out %zu cached problem%s not of this project; `tunectl cache ls` "
                        "lists the whole cache, and %s takes it",
                        count, count == 1 ? " that is" : "s that are", all);
}
