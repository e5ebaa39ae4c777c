#include "base/fs.h"
#include "base/text.h"
#include "cache/remote/remote.h"
#include "cache/upkeep/upkeep.h"
#include "cache/writer.h"
#include "cli/cache_copy.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "cli/print/winners.h"
#include "spec/file_kind.h"
#include "spec/layer.h"

#include <string.h>

struct cache_args {
    const char *tag, *remote;
    bool yes, all;
    double older_than_s;
    const char *place;    /* the folder or URL to copy from or to, or NULL */
    struct strings files; /* of a push; borrowed */
};

#define FIELD(member) .offset = offsetof(struct cache_args, member)
static const struct flag cache_flags[] = {
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "T", .help = "only what was tuned under this tag"},
    {"yes", 'y', FLAG_SWITCH, FIELD(yes), .help = "gc: go ahead and remove"},
    {"older-than", 0, FLAG_DURATION, FIELD(older_than_s), .meta = "90d",
     .help = "gc: also remove problems with no record since then, winners and all"},
    {"all", 0, FLAG_SWITCH, FIELD(all), .help = "push: the whole cache, other projects included"},
    {"remote", 0, FLAG_TEXT, FIELD(remote), .meta = "URL", .setting = true,
     .help = "push, pull: the remote, where no URL is given"},
    {0},
};

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static void emit(const char *name, json_t *fields) {
    json_t *event = json_pack("{ss}", "event", name);
    json_object_update(event, fields);
    output_event(event);
}

static void add_entry(struct table *table, const json_t *entry) {
    table_cell(table, "%s", json_get_text(entry, "kernel", ""));
    table_cell(table, "%.12s", json_get_text(entry, "problem", ""));
    table_cell(table, "%s", json_get_text(entry, "device", ""));
    table_cell(table, "%s", json_get_text(entry, "toolchain", ""));
    table_cell(table, "%s", json_get_text(entry, "tag", ""));
    table_cell(table, "%lld", (long long)json_get_int(entry, "shapes", 0));
    table_cell(table, "%lld", (long long)json_get_int(entry, "trials", 0));
    table_age(table, json_get_real(entry, "at", 0), "");
}

static enum exit_status list(struct cache *cache, const struct cache_args *args) {
    AUTO_JSON json_t *entries = json_array();
    struct error err;
    if (!cache_list(cache, args->tag, entries, &err))
        return output_error(&err);
    AUTO_TABLE struct table table =
        table_of("KERNEL|PROBLEM|DEVICE|TOOLCHAIN|TAG|SHAPES|TRIALS|AGE", "lllllrrr");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        emit("cache_entry", json_array_get(entries, i));
        add_entry(&table, json_array_get(entries, i));
    }
    table_print(&table);
    if (!json_array_size(entries))
        output_progress("'%s' holds no records", cache_dir(cache));
    return EXIT_DONE;
}

static enum exit_status verify(struct cache *cache, const struct cache_args *args) {
    struct audit audit = {0};
    struct error err;
    bool looked = cache_verify(cache, args->tag, &audit, &err);
    AUTO_STRINGS struct strings damage = audit.damage;
    for (size_t i = 0; i < damage.count; i++) {
        output_event(
            json_pack("{ss so}", "event", "cache_damage", "message", json_text(damage.items[i])));
        output_warning("%s", damage.items[i]);
    }
    if (!looked)
        return output_error(&err);
    output_event(json_pack("{ss sI sI sI sI}", "event", "cache_verified", "folders",
                           (json_int_t)audit.folders, "segments", (json_int_t)audit.segments,
                           "records", (json_int_t)audit.records, "damaged",
                           (json_int_t)damage.count));
    output_summary("%zu record%s in %zu segment%s can be read; %zu file%s damaged", audit.records,
                   plural(audit.records), audit.segments, plural(audit.segments), damage.count,
                   damage.count == 1 ? " is" : "s are");
    if (damage.count)
        output_progress("`tunectl cache pull` or `merge` restores a file from a sound copy; "
                        "`tunectl cache gc` removes a damaged segment");
    return damage.count ? EXIT_PARTIAL : EXIT_DONE;
}

static enum exit_status collect(struct cache *cache, const struct cache_args *args) {
    AUTO_JSON json_t *garbage = json_array();
    struct gc_request request = {args->yes, args->tag, args->older_than_s};
    struct error err;
    bool done = cache_gc(cache, &request, garbage, &err);
    int64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(garbage); i++) {
        json_t *item = json_array_get(garbage, i);
        bytes += json_get_int(item, "bytes", 0);
        json_set_bool(item, "removed", args->yes);
        emit("cache_garbage", item);
        output_summary("%s: %s", json_get_text(item, "path", ""),
                       json_get_text(item, "reason", ""));
    }
    if (!done)
        return output_error(&err);
    output_event(json_pack("{ss sI sb}", "event", "cache_collected", "bytes", (json_int_t)bytes,
                           "removed", args->yes));
    output_summary(!json_array_size(garbage) ? "nothing to remove"
                   : args->yes               ? "removed about %s"
                                             : "would remove about %s; --yes goes ahead",
                   text_of_bytes((double)bytes).text);
    return EXIT_DONE;
}

static enum exit_status merge(struct cache *cache, const struct cache_args *args) {
    const char *dir = args->place;
    if (dir && fs_is_dir(dir))
        return cache_copy(cache, REMOTE_PULL, (struct remote_request){dir, .tag = args->tag}, NULL,
                          NULL);
    AUTO_FREE char *label = remote_label(dir ? dir : "");
    return output_failure(
        ERROR_USAGE, "give the other cache's folder, the one that holds v1; a URL needs `pull`",
        dir ? "'%s' is not a folder" : "merge needs a folder", label);
}

static enum exit_status push(struct cache *cache, const struct cache_args *args) {
    SCOPED(project) *project = NULL;
    struct error err;
    if (!args->all && args->place &&
        !(project_new(cache, args->tag, &project, &err) &&
          project_add_paths(project, &args->files, ".",
                            "name the project's files or folder after the URL, or add --all",
                            &err)))
        return output_error(&err);
    return cache_copy(cache, REMOTE_PUSH, (struct remote_request){args->place, .tag = args->tag},
                      project, "--all");
}

static enum exit_status pull(struct cache *cache, const struct cache_args *args) {
    const char *url = args->place;
    if (url && *url && *url != '~' && !strstr(url, "://"))
        return merge(cache, args);
    return cache_copy(cache, REMOTE_PULL, (struct remote_request){url, .tag = args->tag}, NULL,
                      NULL);
}

static const struct cache_action {
    const char *name;
    bool takes_place;
    enum exit_status (*run)(struct cache *cache, const struct cache_args *args);
} actions[] = {
    {"ls", false, list},    {"verify", false, verify}, {"gc", false, collect},
    {"merge", true, merge}, {"push", true, push},      {"pull", true, pull},
};

/* By its name too, so that a misspelt file does not become a remote folder. */
static bool is_kernel_file(const char *word) {
    return !strstr(word, "://") && !fs_is_dir(word) &&
           (file_is_source(word) || sidecar_is_named(word) || text_ends(word, ".json"));
}

/* Gives the URL of a push, or NULL, and leaves the operands after it in `files`. */
static const char *split_push(const struct strings *operands, struct strings *files) {
    size_t first = operands->count > 1 && !is_kernel_file(operands->items[1]) ? 2 : 1;
    *files = (struct strings){operands->items + first, operands->count - first};
    return first == 2 ? operands->items[1] : NULL;
}

static bool check_files(const struct cache_args *args, struct error *err) {
    for (size_t i = 0; i < args->files.count; i++) {
        AUTO_FREE char *label = remote_label(args->files.items[i]);
        if (args->all)
            error_set(err, ERROR_USAGE, "--all pushes the whole cache, so it takes no files");
        else if (!fs_exists(args->files.items[i]))
            error_set(err, ERROR_USAGE, "there is no file or folder '%s'", label);
        else
            continue;
        return error_hint(err, "give one remote, and then the files or folders to push, or --all");
    }
    return true;
}

static bool find_action(const struct invocation *call, const struct cache_action **out,
                        struct error *err) {
    const struct cache_args *args = call->args;
    struct nearest nearest = {.typed = call->operand};
    const struct cache_action *action = actions;
    for (; action < actions + ARRAY_LEN(actions) && !text_equal(action->name, nearest.typed);
         action++)
        nearest_offer(&nearest, action->name);
    if (action == actions + ARRAY_LEN(actions)) {
        AUTO_FREE char *typed = remote_label(nearest.typed);
        error_set(err, ERROR_USAGE, "unknown action '%s'", typed);
        return nearest.best ? error_hint(err, "did you mean `tunectl cache %s`?", nearest.best)
                            : error_hint(err, "give ls, verify, gc, merge, push or pull");
    }
    if (action->run != push && call->operands.count > 1u + action->takes_place)
        error_set(err, ERROR_USAGE, "cache %s takes %s", action->name,
                  action->takes_place ? "one place" : "no operand");
    else if (action->run != collect && (args->yes || args->older_than_s > 0))
        error_set(err, ERROR_USAGE, "--yes and --older-than are only for gc");
    else if (action->run != push && args->all)
        error_set(err, ERROR_USAGE, "--all is only for push");
    else
        return *out = action, true;
    return error_hint(err, "see `tunectl cache --help`");
}

static enum exit_status run_cache(const struct invocation *call) {
    const struct cache_action *action = NULL;
    SCOPED(cache) *cache = NULL;
    struct error err;
    if (!find_action(call, &action, &err) || !cache_open(call->cache, &cache, &err))
        return output_error(&err);
    struct cache_args *args = call->args;
    const char *place =
        action->run == push ? split_push(&call->operands, &args->files) : call->operands.items[1];
    args->place = place || action->run == merge ? place : args->remote;
    if (!check_files(args, &err))
        return output_error(&err);
    enum exit_status status = action->run(cache, args);
    winners_print_warnings(cache);
    return status;
}

const struct command command_cache = {
    .name = "cache",
    /* They are counted here, where a URL's password is kept out of the error. */
    .operands = "ls|verify|gc|merge DIR|push [URL] [FILE...]|pull [URL]",
    .summary = "list, check, tidy and share the cache",
    .details =
        "  ls         what it holds\n"
        "  verify     reads every file and names the damaged ones\n"
        "  gc         shows what no reader can use; with --yes, removes it\n"
        "  merge DIR  adds another cache's records\n"
        "  push URL   copies this project's results to a remote: those of the files or folders\n"
        "             that follow, or else of the git checkout or folder that you are in\n"
        "  pull URL   copies from a remote what this cache lacks\n\n"
        "A URL is https://HOST/PATH (with TUNECTL_REMOTE_TOKEN or ~/.netrc), s3://BUCKET/PREFIX\n"
        "(with the AWS_* variables) or a folder.",
    .flags = cache_flags,
    .args_bytes = sizeof(struct cache_args),
    .run = run_cache,
};
