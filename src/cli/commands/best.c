#include "cache/catalog.h"
#include "cache/shape.h"
#include "cli/output.h"
#include "cli/spec_flags.h"
#include "cli/winners.h"

#include <limits.h>

struct best_args {
    struct spec_request spec;
    const char *device, *toolchain, *tag;
    bool nearest;
};

#define FIELD(member) .offset = offsetof(struct best_args, member)
static const struct flag best_flags[] = {
    {"device", 'd', FLAG_TEXT, FIELD(device), .meta = "D",
     .help = "only this architecture (sm_90), or devices with this in their name"},
    {"toolchain", 0, FLAG_TEXT, FIELD(toolchain), .meta = "T",
     .help = "only this compiler or version (nvrtc, 13.0)"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "T", .setting = true,
     .help = "the results that were tuned under this tag"},
    {"nearest", 0, FLAG_SWITCH, FIELD(nearest),
     .help = "answer for an untuned shape or device with the nearest tuned one"},
    {.group = spec_flags, FIELD(spec)},
    {0},
};

/* The question about one kernel. */
struct question {
    struct cache *cache;
    const struct best_args *args;
    const struct spec *spec;
    struct champions champions;
    bool other_device; /* the champions stand in for a device that is not tuned */
    json_t *events;
};

static char *text_of_shape(const json_t *shape) {
    struct buf text = {0};
    assignments_format(&text, shape);
    return buf_take(&text);
}

static const char *device_name(const struct champion *champion) {
    return json_get_text(champion->device, "name", "");
}

static bool find_champions(const struct question *question, const char *device,
                           const char *toolchain, struct champions *into, struct error *err) {
    struct catalog_query query = {question->spec->problem, device, toolchain, question->args->tag};
    return catalog_champions(question->cache, &query, into, err);
}

/* For an architecture, the tuned one whose number is closest; for a name, every device. */
static bool stand_in_for_device(struct question *question, struct error *err) {
    const struct best_args *args = question->args;
    AUTO_CHAMPIONS struct champions all = {0};
    if (!find_champions(question, NULL, args->toolchain, &all, err))
        return false;
    const char *closest = NULL;
    int wanted = arch_number(args->device), least = INT_MAX;
    for (size_t i = 0; wanted && i < all.count; i++) {
        const char *arch = json_get_text(all.items[i].device, "arch", "");
        if (abs(arch_number(arch) - wanted) < least) {
            least = abs(arch_number(arch) - wanted);
            closest = arch;
        }
    }
    question->other_device = true;
    return find_champions(question, closest, args->toolchain, &question->champions, err);
}

static void add_answer(struct question *question, const struct champion *champion,
                       const json_t *asked) {
    json_t *event = json_copy(champion->event);
    json_array_append_new(question->events, event);
    AUTO_FREE char *tuned = text_of_shape(champion->shape), *wanted = text_of_shape(asked);
    if (champion->passed_over)
        output_progress("%s: showing %s for %s; --toolchain selects another", device_name(champion),
                        json_get_text(event, "toolchain", ""), *tuned ? tuned : "its one shape");
    if (question->other_device) {
        json_set_bool(event, "nearest", true);
        json_set_text(event, "asked_device", question->args->device);
    }
    if (shape_distance(asked, champion->shape) > 0) {
        json_set_bool(event, "nearest", true);
        json_set_shared(event, "asked_shape", asked);
        output_progress("%s is not tuned on %s; the nearest shape is %s, and the time is its own",
                        wanted, device_name(champion), tuned);
    }
}

static const struct champion *find_exactly(const struct champions *champions, const json_t *device,
                                           const json_t *shape) {
    for (size_t i = 0; i < champions->count; i++)
        if (json_equal(champions->items[i].shape, shape) &&
            json_equal(champions->items[i].device, device))
            return &champions->items[i];
    return NULL;
}

/* Marks in `answered` the spec's shapes that this device has an answer for. */
static void answer_for_device(struct question *question, const json_t *device, bool *answered) {
    const struct problem *problem = question->spec->problem;
    const struct champions *champions = &question->champions;
    AUTO_FREE bool *shown = xcalloc(champions->count, sizeof *shown);
    for (size_t i = 0; i < json_array_size(problem->shapes); i++) {
        const json_t *shape = json_array_get(problem->shapes, i);
        const struct champion *champion = find_exactly(champions, device, shape);
        if (!champion && question->args->nearest)
            champion = champions_nearest(champions, problem, device, shape);
        if (!champion)
            continue;
        add_answer(question, champion, shape);
        answered[i] = shown[champion - champions->items] = true;
    }
    for (size_t i = 0; i < champions->count && !question->args->spec.shapes.count; i++)
        if (!shown[i] && json_equal(champions->items[i].device, device))
            add_answer(question, &champions->items[i], champions->items[i].shape);
}

static bool is_first_of_device(const struct champions *champions, size_t index) {
    for (size_t i = index; i--;)
        if (json_equal(champions->items[i].device, champions->items[index].device))
            return false;
    return true;
}

static void list_tuned(const struct champions *all) {
    enum { MOST_LISTED = 40 };
    for (size_t i = 0; i < MIN(all->count, MOST_LISTED); i++) {
        const struct champion *champion = &all->items[i];
        AUTO_FREE char *shape = text_of_shape(champion->shape);
        output_progress("  tuned: %s (%s), %s%s%s", device_name(champion),
                        json_get_text(champion->device, "arch", ""),
                        json_get_text(champion->event, "toolchain", ""), *shape ? ", " : "", shape);
    }
    if (all->count > MOST_LISTED)
        output_progress("  and %zu more", all->count - MOST_LISTED);
}

/* `shape` is NULL where the kernel has no answer at all. */
static void report_missing(const struct question *question, const char *shape) {
    const struct best_args *args = question->args;
    struct error err;
    AUTO_CHAMPIONS struct champions all = {0};
    if (!find_champions(question, NULL, NULL, &all, &err))
        output_error(&err);
    AUTO_BUF struct buf what = {0};
    const char *const asked[][2] = {{" for %s", shape},
                                    {" on '%s'", args->device},
                                    {" with '%s'", args->toolchain},
                                    {" under the tag '%s'", args->tag}};
    for (size_t i = 0; i < ARRAY_LEN(asked); i++)
        if (asked[i][1])
            buf_printf(&what, asked[i][0], asked[i][1]);
    error_set(&err, ERROR_MISSING, "the cache has no winner of '%s'%s",
              question->spec->problem->name, buf_text(&what));
    const char *path = question->spec->path;
    if (all.count && !args->nearest)
        error_hint(&err, "tune it with `tunectl run %s`, or add --nearest", path);
    else if (!all.count && all.without_winner)
        error_hint(&err,
                   "no cached trial passes today's `require` and verification; `tunectl run %s` "
                   "tries what is missing",
                   path);
    else
        error_hint(&err, "tune it with `tunectl run %s`", path);
    output_error(&err);
    list_tuned(&all);
}

/* Whether all that was asked for by name has an answer. */
static bool answer(struct question *question) {
    const struct champions *champions = &question->champions;
    const json_t *shapes = question->spec->problem->shapes;
    if (question->other_device && champions->count)
        output_progress("'%s' is not tuned; these are the winners of the nearest that is",
                        question->args->device);
    AUTO_FREE bool *answered = xcalloc(json_array_size(shapes), sizeof *answered);
    for (size_t i = 0; i < champions->count; i++)
        if (is_first_of_device(champions, i))
            answer_for_device(question, champions->items[i].device, answered);

    AUTO_STRINGS struct strings missing = {0};
    for (size_t i = 0; i < json_array_size(shapes); i++)
        if (!answered[i])
            strings_adopt(&missing, text_of_shape(json_array_get(shapes, i)));
    AUTO_FREE char *listed = strings_join(&missing, "; ");
    bool by_name = question->args->spec.shapes.count;
    if (missing.count && (by_name || !champions->count))
        report_missing(question, by_name ? listed : NULL);
    else if (missing.count && !question->spec->problem->python)
        output_progress("%s is not tuned for %.500s", question->spec->problem->name, listed);
    return !missing.count || !by_name;
}

static enum exit_status run_best(const struct invocation *call) {
    struct best_args *args = call->args;
    args->spec.path = call->operands.items[0];
    AUTO_SPECS struct spec_list specs = {0};
    SCOPED(cache) *cache = NULL;
    struct error err;
    if (!spec_load(&args->spec, &specs, &err))
        return output_spec_error(args->spec.path, &err);
    if (!cache_open(call->cache, &cache, &err))
        return output_error(&err);

    AUTO_JSON json_t *events = json_array();
    bool all_answered = true;
    for (size_t i = 0; i < specs.count; i++) {
        struct question question = {cache, args, &specs.items[i], .events = events};
        bool read =
            find_champions(&question, args->device, args->toolchain, &question.champions, &err);
        if (read && !question.champions.count && args->device && args->nearest)
            read = stand_in_for_device(&question, &err);
        winners_print_warnings(cache);
        all_answered = read && answer(&question) && all_answered;
        champions_release(&question.champions);
        if (!read)
            return output_error(&err);
    }
    winners_print(events);
    return all_answered && json_array_size(events) ? EXIT_DONE : EXIT_NOT_CACHED;
}

const struct command command_best = {
    .name = "best",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "show a kernel's winners, from the cache alone",
    .details =
        "Shows the winner of each device and shape: the spec's shapes, then any others that\n"
        "were tuned. It reaches no host and runs nothing. Exits with 4 if there is no winner,\n"
        "or none for a --shape.\n\n"
        "  tunectl best gemm.cu --device H100 --shape M=4096,N=4096,K=4096\n"
        "  tunectl best gemm.cu --shape M=3000,N=3000,K=3000 --nearest --json",
    .flags = best_flags,
    .args_bytes = sizeof(struct best_args),
    .run = run_best,
};
