#include "base/text.h"
#include "cli/command.h"
#include "cli/flags/completion.h"
#include "cli/flags/flag_groups.h"
#include "cli/flags/help.h"
#include "cli/flags/manual.h"
#include "cli/flags/settings.h"
#include "cli/print/output.h"
#include "spec/file_kind.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool is_setting(const char *name) {
    struct flag flag;
    for (const struct command *const *command = commands; *command; command++)
        if (flags_find((*command)->flags, name, &flag) && flag.setting)
            return true;
    return flags_find(global_flags, name, &flag) && flag.setting;
}

static bool check_operands(const struct command *command, const struct strings *operands,
                           struct error *err) {
    size_t most = command_max_operands(command);
    if (!operands->count && most && *command->operands != '[')
        error_set(err, ERROR_USAGE, "%s needs %s", command->name, command->operands);
    else if (operands->count > most)
        error_set(err, ERROR_USAGE, "%s does not take '%s'", command->name, operands->items[most]);
    else
        return true;
    return error_hint(err, "see `tunectl %s --help`", command->name);
}

/* An unknown flag after a program is probably that program's. */
static void hint_at_dashes(const struct command *command, const struct strings *operands,
                           struct error *err) {
    if (!operands->count || kind_of_file(operands->items[operands->count - 1])->has_spec ||
        !command->operands || !strstr(command->operands, "-- ARGUMENTS"))
        return;
    AUTO_FREE char *usual = xstrdup(err->hint);
    error_hint(err, "the program's own arguments go after --; otherwise, %s", usual);
}

static enum exit_status run_command(const struct command *command, int argc, char **argv,
                                    bool help) {
    AUTO_FREE struct flag *flags = global_flags_with(command);
    AUTO_FREE struct global_args *global = xcalloc(1, sizeof *global + command->args_bytes);
    struct flag_words words = {0};
    struct error err = {0};
    bool parsed = flags_parse(flags, command->takes_command, argc, argv, global, &words, &err);
    if (words.met_unknown)
        hint_at_dashes(command, &words.operands, &err);
    output_mode = global->mode;
    struct invocation call = {
        global + 1,   words.operands, words.operands.count ? words.operands.items[0] : NULL,
        words.dashes, words.typed,    global->cache};

    enum exit_status status = EXIT_DONE;
    if (help || global->help)
        help_print_command(command, stdout);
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

static enum exit_status refuse_command(const char *word) {
    struct nearest nearest = {.typed = word};
    for (const struct command *const *command = commands; *command; command++)
        nearest_offer(&nearest, (*command)->name);
    struct error err;
    error_set(&err, ERROR_USAGE, "unknown command '%s'", word);
    bool is_playbook = text_ends(word, ".yml") && !text_ends(word, ".tune.yml");
    if (strchr(word, '.'))
        error_hint(&err, "did you mean `tunectl %s %s`?", is_playbook ? "play" : "run", word);
    else if (nearest.best)
        error_hint(&err, "did you mean `tunectl %s`?", nearest.best);
    else
        error_hint(&err, "`tunectl --help` lists the commands");
    return output_error(&err);
}

/* Flags that every command has may stand before its name. Gives the name's place, or argc. */
static int find_command_word(int argc, char **argv) {
    int at = 1;
    while (at < argc && argv[at][0] == '-' &&
           !text_is_any(argv[at], "--version --manual --complete"))
        at += text_equal(argv[at], "--cache") ? 2 : 1;
    return MIN(at, argc);
}

static enum exit_status dispatch(int argc, char **argv) {
    bool help = argc > 1 && text_equal(argv[1], "help");
    argc -= help, argv += help;
    int at = find_command_word(argc, argv);
    if (at == argc) {
        help = help || text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
        help_print_overview(help ? stdout : stderr);
        return help ? EXIT_DONE : EXIT_USAGE;
    }
    const struct command *command = command_find(argv[at]);
    if (command) {
        memmove(argv + 2, argv + 1, (at - 1) * sizeof *argv);
        return run_command(command, argc - 2, argv + 2, help);
    }
    if (text_equal(argv[at], "--version"))
        puts("tunectl " TUNECTL_VERSION);
    else if (text_equal(argv[at], "--manual"))
        manual_print(stdout);
    else if (text_equal(argv[at], "--complete"))
        completion_print(argc - at - 1, argv + at + 1, stdout);
    else
        return refuse_command(argv[at]);
    return EXIT_DONE;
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
    return output_finish(dispatch(argc, argv));
}
