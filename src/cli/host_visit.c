#include "cli/host_visit.h"

#include "base/text.h"
#include "cli/print/output.h"
#include "fleet/link/links.h"

#include <math.h>
#include <unistd.h>

struct tally {
    size_t heard, failed, misused;
};

static void print_note(const char *host, const json_t *note) {
    const char *message = json_get_text(note, "message", "");
    if (text_equal(json_get_text(note, "level", ""), "warning"))
        output_warning("%s: %s", host, message);
    else if (text_equal(json_get_text(note, "level", ""), "notice"))
        output_progress("%s: %s", host, message);
    else
        output_detail("%s: %s", host, message);
}

/* Gives true if that was the host's last word. */
static bool take(const struct host_visit *visit, size_t index, const json_t *news,
                 struct tally *tally) {
    const char *name = json_get_text(news, "news", "");
    bool is_facts = text_equal(name, "facts");
    struct error err = {0};
    if (text_equal(name, "note"))
        print_note(visit->hosts->items[index].name, news);
    if (text_equal(name, "note") || (is_facts && visit->request))
        return false;
    const json_t *answer = is_facts ? json_object_get(news, "facts") : news;
    if (text_equal(name, "failed") || text_equal(name, "refused")) {
        json_get_error(news, &err);
        answer = NULL;
    }
    tally->heard++;
    tally->failed += visit->hear(index, answer, &err, visit->context);
    tally->misused += err.kind == ERROR_USAGE;
    return true;
}

static bool any_is_being_reached(struct link *const *each, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (each[i] && !link_is_up(each[i]))
            return true;
    return false;
}

enum exit_status host_visit_run(const struct host_visit *visit) {
    size_t count = visit->hosts->count;
    struct link_options options = visit->options;
    options.interactive = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    SCOPED(links) *links = links_new();
    AUTO_FREE struct link **each = xcalloc(count + 1, sizeof *each);
    for (size_t i = 0; i < count; i++)
        each[i] = links_add(links, &visit->hosts->items[i], &options, &each[i]);
    struct tally tally = {0};
    bool requested = !visit->request;
    while (tally.heard < count) {
        links_poll(links, NULL, 0, INFINITY);
        void *owner = NULL;
        for (json_t *news; (news = links_take_news(links, &owner)); json_decref(news)) {
            struct link **link = owner;
            if (take(visit, link - each, news, &tally))
                links_remove(links, TAKE(*link));
        }
        if (!requested && !any_is_being_reached(each, count)) {
            for (size_t i = 0; i < count; i++)
                if (each[i])
                    link_request(each[i], json_share(visit->request));
            requested = true;
        }
    }
    if (!tally.failed)
        return EXIT_DONE;
    if (tally.failed < count)
        return EXIT_PARTIAL;
    return tally.misused == count ? EXIT_USAGE : EXIT_NO_RESULT;
}

void host_visit_warn(const struct host_list *hosts) {
    for (size_t i = 0; i < hosts->warnings.count; i++)
        output_warning("%s", hosts->warnings.items[i]);
}
