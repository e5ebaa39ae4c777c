#include "cli/flags/help.h"

#include "base/buf.h"
#include "cli/flags/flag_groups.h"

void help_print_overview(FILE *stream) {
    fputs("tunectl finds the fastest correct config of a GPU kernel, here or over SSH.\n\n"
          "usage: tunectl COMMAND [FLAGS]\n\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`tunectl COMMAND --help` shows a command's flags, and `tunectl --version` the "
          "release.\n",
          stream);
}

char *help_describe_flag(const struct flag *flag) {
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, flag->help);
    if (flag->choices)
        buf_printf(&text, ": %s", flag->choices);
    if (flag->preset)
        buf_printf(&text, " (default: %s)", flag->preset);
    return buf_take(&text);
}

void help_print_command(const struct command *command, FILE *stream) {
    fprintf(stream, "usage: tunectl %s [FLAGS] %s\n\n%s\n\n", command->name,
            command->operands ? command->operands : "",
            command->details ? command->details : command->summary);
    AUTO_FREE struct flag *flags = global_flags_with(command);
    for (const struct flag *flag = flags; flag->name; flag++) {
        AUTO_FREE char *letter = flag->letter ? xprintf("-%c,", flag->letter) : xstrdup("");
        AUTO_FREE char *usage = xprintf("--%s %s", flag->name, flag->meta ? flag->meta : "");
        AUTO_FREE char *description = help_describe_flag(flag);
        fprintf(stream, "  %-3s %-22s %s\n", letter, usage, description);
    }
}
