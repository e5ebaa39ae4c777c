#include "cli/command.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "common/text.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The command's own struct follows this one in memory, so that one table covers both. */
struct global_args {
    _Alignas(max_align_t) const char *cache;
    struct output_mode mode;
    bool help;
};

#define FIELD(member) .offset = offsetof(struct global_args, member)
static const struct flag global_flags[] = {
    {"cache", 0, FLAG_TEXT, FIELD(cache), .meta = "DIR", .setting = true,
     .help = "the cache's folder (default: ~/.local/share/tunectl/cache)"},
    {"json", 0, FLAG_SWITCH, FIELD(mode.json), .help = "print events as JSON Lines"},
    {"quiet", 'q', FLAG_SWITCH, FIELD(mode.quiet), .help = "print nothing unless something fails"},
    {"verbose", 'v', FLAG_SWITCH, FIELD(mode.verbose), .help = "say what is done, and why"},
    {"help", 'h', FLAG_SWITCH, FIELD(help), .help = "show this help"},
    {0},
};

static void print_overview(FILE *stream) {
    fputs("tunectl finds the fastest correct config of a GPU kernel, here or over SSH.\n\n"
          "usage: tunectl COMMAND [FLAGS]\n\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`tunectl COMMAND --help` shows a command's flags.\n", stream);
}

static void print_help(const struct command *command, const struct flag *flags) {
    printf("usage: tunectl %s [FLAGS] %s\n\n%s\n\n", command->name,
           command->operands ? command->operands : "",
           command->details ? command->details : command->summary);
    flags_print_help(flags, stdout);
}

static bool is_setting(const char *name) {
    struct flag flag;
    for (const struct command *const *command = commands; *command; command++)
        if (flags_find((*command)->flags, name, &flag) && flag.setting)
            return true;
    return flags_find(global_flags, name, &flag) && flag.setting;
}

static bool check_operands(const struct command *command, const struct strings *operands,
                           struct error *err) {
    if (operands->count < command->min_operands)
        error_set(err, ERROR_USAGE, "%s needs %s", command->name, command->operands);
    else if (operands->count > command->max_operands)
        error_set(err, ERROR_USAGE, "%s does not take '%s'", command->name,
                  operands->items[command->max_operands]);
    else
        return true;
    return error_hint(err, "see `tunectl %s --help`", command->name);
}

static enum exit_status run_command(const struct command *command, int argc, char **argv,
                                    bool help) {
    static const struct flag no_flags[] = {{0}};
    const struct flag flags[] = {
        {.group = command->flags ? command->flags : no_flags, .offset = sizeof(struct global_args)},
        {.group = global_flags},
        {0},
    };
    AUTO_FREE struct global_args *global = xcalloc(1, sizeof *global + command->args_bytes);
    struct invocation call = {.args = global + 1};
    struct error err = {0};
    bool parsed =
        flags_parse(flags, argc, argv, global, &call.operands, &call.dashes, &call.typed, &err);
    output_mode = global->mode;
    call.cache = global->cache;

    enum exit_status status = EXIT_DONE;
    if (help || global->help)
        print_help(command, flags);
    else if (parsed && settings_check(is_setting, &err) &&
             check_operands(command, &call.operands, &err))
        status = command->run(&call);
    else
        status = output_error(&err);
    strings_release(&call.operands);
    strings_release(&call.typed);
    flags_release(flags, global);
    settings_release();
    return status;
}

/* Flags that every command has may stand before its name. Gives the name's place, or argc. */
static int find_command_word(int argc, char **argv) {
    int at = 1;
    while (at < argc && argv[at][0] == '-' && !text_equal(argv[at], "--version"))
        at += text_equal(argv[at], "--cache") ? 2 : 1;
    return MIN(at, argc);
}

static enum exit_status dispatch(int argc, char **argv) {
    bool help = argc > 1 && text_equal(argv[1], "help");
    argc -= help, argv += help;
    int at = find_command_word(argc, argv);
    if (at == argc) {
        help = help || text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
        print_overview(help ? stdout : stderr);
        return help ? EXIT_DONE : EXIT_USAGE;
    }
    struct nearest nearest = {.typed = argv[at]};
    if (text_equal(nearest.typed, "--version")) {
        puts("tunectl " TUNECTL_VERSION);
        return EXIT_DONE;
    }
    memmove(argv + 2, argv + 1, (at - 1) * sizeof *argv);
    for (const struct command *const *command = commands; *command; command++) {
        if (text_equal((*command)->name, nearest.typed))
            return run_command(*command, argc - 2, argv + 2, help);
        nearest_offer(&nearest, (*command)->name);
    }
    struct error err;
    error_set(&err, ERROR_USAGE, "unknown command '%s'", nearest.typed);
    if (nearest.best)
        error_hint(&err, "did you mean `tunectl %s`?", nearest.best);
    else
        error_hint(&err, "`tunectl --help` lists the commands");
    return output_error(&err);
}

/* Under `>&-`, the next file that we opened would take that number, and our output with it. */
static void occupy_standard_descriptors(void) {
    int fd = -1;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    fd_close(&fd);
}

int main(int argc, char **argv) {
    occupy_standard_descriptors();
    /* A closed pipe or a file-size limit must not end a run while it stores results. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return dispatch(argc, argv);
}
