#include "base/fs.h"
#include "base/text.h"
#include "cache/catalog/catalog.h"
#include "cli/print/output.h"
#include "cli/print/winners.h"
#include "model/python/shim.h"

#include <signal.h>
#include <unistd.h>

struct exec_args {
    const char *on_miss, *tag;
};

#define FIELD(member) .offset = offsetof(struct exec_args, member)
static const struct flag exec_flags[] = {
    {"on-miss", 0, FLAG_TEXT, FIELD(on_miss), .meta = "WHAT", .preset = "tune",
     .choices = "tune|nearest|fail", .setting = true, .help = "for a call that has no winner"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "T", .setting = true,
     .help = "the results that were tuned under this tag"},
    {0},
};

static bool list_winner(void *lines, const struct catalog_item *item, struct error *err) {
    (void)err;
    AUTO_JSON json_t *best = history_best_event(item->history, true);
    if (!best)
        return true;
    AUTO_JSON json_t *winner = json_pack(
        "{so so sO sO sO sO}", "kernel", json_text(item->kernel), "code",
        json_text(json_get_text(item->identity, "code", "")), "device", item->device, "toolchain",
        item->toolchain, "shape", item->shape, "config", json_object_get(best, "config"));
    /* Only Triton shows the program what each config took, and Helion's lists are long. */
    bool shows_times = text_equal(json_get_text(item->toolchain, "name", ""), "triton");
    json_object_set_new(winner, "times", shows_times ? history_times(item->history) : json_array());
    json_append_line(lines, winner);
    return true;
}

/* Files are named by their content, so that programs which run at once never disturb each other. */
static bool hand_over(const char *folder, const struct buf *winners, struct error *err) {
    AUTO_FREE char *python_path = NULL;
    AUTO_FREE char *path = xprintf("%s/winners-%.16s.jsonl", folder,
                                   sha256_of(buf_text(winners), winners->length).hex);
    if (!shim_install(folder, &python_path, err) ||
        (!fs_exists(path) && !fs_publish(path, buf_text(winners), winners->length, 0666, err)))
        return error_hint(err, "set XDG_CACHE_HOME to a folder that you can write to");
    setenv("PYTHONPATH", python_path, true);
    setenv("TUNECTL_WINNERS", path, true);
    return true;
}

static enum exit_status run_exec(const struct invocation *call) {
    const struct exec_args *args = call->args;
    struct catalog_query query = {.tag = args->tag ? args->tag : "default", .only_python = true};
    SCOPED(cache) *cache = NULL;
    AUTO_BUF struct buf winners = {0};
    AUTO_FREE char *folder = path_xdg(XDG_CACHE, "exec");
    struct error err;
    if (!cache_open(call->cache, &cache, &err) ||
        !catalog_visit(cache, &query, list_winner, &winners, &err) ||
        !hand_over(folder, &winners, &err))
        return output_error(&err);
    winners_print_warnings(cache);
    setenv("TUNECTL_ON_MISS", args->on_miss, true);
    signal(SIGPIPE, SIG_DFL);
    execvp(call->operands.items[0], call->operands.items);
    error_format_errno(&err, "cannot run '%s'", call->operands.items[0]);
    error_format_hint(&err, "give the whole command: tunectl exec -- python train.py");
    err.kind = ERROR_USAGE;
    return output_error(&err);
}

const struct command command_exec = {
    .name = "exec",
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_command = true,
    .summary = "run a Triton or Helion program with its tuned configs",
    .details =
        "Becomes COMMAND. Every Python that it starts takes its configs from the cache, for the\n"
        "GPU at hand, instead of autotuning. Where the cache has none, --on-miss decides:\n\n"
        "  tune     the framework autotunes, as it would without tunectl\n"
        "  nearest  the winner of the nearest shape serves, else the default config\n"
        "  fail     the program exits with 4\n\n"
        "  tunectl exec -- python train.py\n"
        "  tunectl exec --on-miss fail -- torchrun --nproc-per-node 8 train.py",
    .flags = exec_flags,
    .args_bytes = sizeof(struct exec_args),
    .run = run_exec,
};
