#include "cli/flags/global_flags.h"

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

struct flag *global_flags_with(const struct command *command) {
    if (!command || !command->flags)
        return flags_flatten(global_flags);
    return flags_flatten((const struct flag[]){
        {.group = command->flags, .offset = sizeof(struct global_args)},
        {.group = global_flags},
        {0},
    });
}
