#include "cli/flags/flag_groups.h"

#include "export/selection.h"
#include "run/run.h"

#include <string.h>

#define FIELD(member) .offset = offsetof(struct global_args, member)
const struct flag global_flags[] = {
    {"cache", 0, FLAG_TEXT, FIELD(cache), .meta = "DIR", .setting = true,
     .help = "the cache's folder (default: ~/.local/share/tunectl/cache)"},
    {"json", 0, FLAG_SWITCH, FIELD(mode.json), .help = "print events as JSON Lines"},
    {"quiet", 'q', FLAG_SWITCH, FIELD(mode.quiet), .help = "print nothing unless something fails"},
    {"verbose", 'v', FLAG_SWITCH, FIELD(mode.verbose), .help = "say what is done, and why"},
    {"help", 'h', FLAG_SWITCH, FIELD(help), .help = "show this help"},
    {0},
};
#undef FIELD

struct flag *global_flags_with(const struct command *command) {
    if (!command || !command->flags)
        return flags_flatten(global_flags);
    return flags_flatten((const struct flag[]){
        {.group = command->flags, .offset = sizeof(struct global_args)},
        {.group = global_flags},
        {0},
    });
}

/* Bare names with a comma between them would be hosts, should the files be missing. */
static const char *path_mark(const char *source) {
    return *source && *source != '~' && !strpbrk(source, ",/") ? "./" : "";
}

static char *join_sources(const char *earlier, const char *later) {
    return xprintf("%s%s,%s%s", path_mark(earlier), earlier, path_mark(later), later);
}

const struct flag inventory_flags[] = {
    {"inventory", 'i', FLAG_TEXT, .meta = "PATH", .setting = true, .join = join_sources,
     .help = "an Ansible inventory: a file, a folder or a script; repeatable"},
    {0},
};

#define FIELD(member) .offset = offsetof(struct spec_request, member)
const struct flag spec_flags[] = {
    {"kernel", 'k', FLAG_TEXT, FIELD(kernel), .meta = "NAME",
     .help = "only this kernel of the file"},
    {"spec", 0, FLAG_TEXT, FIELD(spec_path), .meta = "FILE",
     .help = "read the spec from this file"},
    {"param", 'p', FLAG_LIST, FIELD(params), .meta = "NAME=A,B",
     .help = "search these values instead of the spec's; repeatable"},
    {"shape", 's', FLAG_LIST, FIELD(shapes), .meta = "M=1,N=2",
     .help = "this shape instead of the spec's; repeatable"},
    {"allow-path", 0, FLAG_LIST, FIELD(allow_paths), .meta = "DIR",
     .help = "let files under this folder travel too; repeatable"},
    {0},
};
#undef FIELD

#define FIELD(member) .offset = offsetof(struct selection_request, member)
const struct flag selection_flags[] = {
    {"device", 'd', FLAG_TEXT, FIELD(device), .meta = "D",
     .help = "only this architecture (sm_90), or devices with this in their name"},
    {"toolchain", 0, FLAG_TEXT, FIELD(toolchain), .meta = "T",
     .help = "only this compiler or version (nvrtc, 13.0)"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "T", .setting = true,
     .help = "the results that were tuned under this tag"},
    {.group = spec_flags, FIELD(spec)},
    {0},
};
#undef FIELD

#define FIELD(member) .offset = offsetof(struct options, member)
const struct flag search_flags[] = {
    {"strategy", 0, FLAG_TEXT, FIELD(strategy), .meta = "NAME", .preset = "auto",
     .choices = "auto|exhaustive|random|model", .setting = true, .help = "how to choose configs"},
    {"trials", 0, FLAG_COUNT, FIELD(trials), .meta = "N", .setting = true,
     .help = "stop at this many configs per device and shape, cached ones included"},
    {"budget", 0, FLAG_DURATION, FIELD(budget_s), .meta = "TIME", .setting = true,
     .help = "stop after this long on each host, such as 10m"},
    {"seed", 0, FLAG_INT, FIELD(seed), .meta = "N", .setting = true,
     .help = "fixes the search's random choices (default: 0)"},
    {0},
};
#undef FIELD

const struct flag connection_flags[] = {
    {"reconnect", 0, FLAG_DURATION, offsetof(struct connection_args, reconnect_s), .meta = "TIME",
     .preset = "1m", .setting = true,
     .help = "how long to try to reach a host again once it is lost"},
    {"remote", 0, FLAG_TEXT, offsetof(struct connection_args, remote), .meta = "URL",
     .setting = true, .help = "a shared cache to pull from before tuning, and push to after"},
    {0},
};

#define FIELD(member) .offset = offsetof(struct run_args, member)
const struct flag run_flags[] = {
    {"hosts", 'H', FLAG_TEXT, FIELD(hosts), .meta = "PATTERN", .setting = true,
     .help = "hosts, groups or architectures to tune on (default: this machine)"},
    {.group = inventory_flags, FIELD(inventory)},
    {.group = spec_flags, FIELD(spec)},
    {"include", 'I', FLAG_LIST, FIELD(spec.includes), .meta = "PATH",
     .help = "a file or folder that a Python program needs; repeatable"},
    {"arg", 0, FLAG_LIST, FIELD(spec.argv), .meta = "WORD",
     .help = "an argument for a Python program, like those after --; repeatable"},
    {"verify", 0, FLAG_LIST, FIELD(spec.verify), .meta = "RULE",
     .help = "how to check a Python program, such as rtol=X or reduce=KERNEL.ARG; repeatable"},
    {.group = search_flags, FIELD(options)},
    {"timeout", 0, FLAG_DURATION, FIELD(options.timeout_s), .meta = "TIME", .setting = true,
     .help = "give up on a launch that takes longer (default: 5s)"},
    {"retune", 0, FLAG_SWITCH, FIELD(retune), .help = "measure again, whatever the cache holds"},
    {"max-age", 0, FLAG_DURATION, FIELD(max_age_s), .meta = "TIME", .setting = true,
     .help = "reuse only results younger than this, such as 7d"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "TAG", .setting = true,
     .help = "keep these results apart from others, under this name"},
    {"priority", 0, FLAG_INT, FIELD(options.priority), .meta = "N", .setting = true,
     .help = "in the queue for a device, higher goes first (default: 0)"},
    {"window", 0, FLAG_TEXT, FIELD(options.window), .meta = "HOURS", .setting = true,
     .help = "work only at these times on the host's clock, such as 22:00-06:00"},
    {"baseline", 0, FLAG_LIST, FIELD(baselines), .meta = "FILE",
     .help = "time these exported winners again, and fail unless each holds; repeatable"},
    {"fail-slower", 0, FLAG_TEXT, FIELD(fail_slower), .meta = "PERCENT",
     .help = "how much slower than the baseline is too slow (default: 5%)"},
    {"detach", 'd', FLAG_SWITCH, FIELD(detach), .help = "start the job, print its id and leave"},
    {"name", 0, FLAG_TEXT, FIELD(name), .meta = "NAME",
     .help = "name the job; if one of that name is at the same work, join it"},
    {"cancel-on-exit", 0, FLAG_SWITCH, FIELD(cancel_on_exit), .setting = true,
     .help = "stop the job if this command ends or is killed"},
    {.group = connection_flags, FIELD(connection)},
    {"dry-run", 'n', FLAG_SWITCH, FIELD(dry_run), .help = "say what would be tuned, and where"},
    {0},
};
