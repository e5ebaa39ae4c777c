#include "cli/flags/manual.h"

#include "base/embed.h"
#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/flags/help.h"
#include "cli/flags/settings.h"

#include <string.h>

EMBED_FILE(manual_template, "src/cli/flags/manual.man");

/* Left alone, roff would obey these or typeset them, and a pasted example would fail. */
static const char *roff_escape(char c) {
    static const char *const escapes[] = {['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
                                          ['"'] = "\\(dq", ['^'] = "\\(ha", ['~'] = "\\(ti"};
    return (unsigned char)c < ARRAY_LEN(escapes) ? escapes[(unsigned char)c] : NULL;
}

/* What stands in `backquotes` becomes bold. */
static void put_text(const char *text, FILE *stream) {
    bool bold = false;
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stream);
        if (*at == '`') {
            bold = !bold;
            fputs(bold ? "\\fB" : "\\fR", stream);
        } else if (roff_escape(*at)) {
            fputs(roff_escape(*at), stream);
        } else {
            fputc(*at, stream);
        }
    }
}

PRINTF_LIKE(2) static void put_line(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvprintf(format, arguments);
    va_end(arguments);
    put_text(text, stream);
    fputc('\n', stream);
}

/* Blank lines part the paragraphs, and an indented one is kept as it is laid out. */
static void put_details(const char *details, FILE *stream) {
    while (*details) {
        const char *end = strstr(details, "\n\n");
        int length = (int)(end ? (size_t)(end - details) : strlen(details));
        bool verbatim = *details == ' ';
        fputs(verbatim ? ".PP\n.EX\n" : ".PP\n", stream);
        put_line(stream, "%.*s", length, details);
        fputs(verbatim ? ".EE\n" : "", stream);
        details += length + strspn(details + length, "\n");
    }
}

static void put_flags(const struct flag *flags, FILE *stream) {
    AUTO_FREE struct flag *flat = flags_flatten(flags);
    for (const struct flag *flag = flat; flag->name; flag++) {
        AUTO_FREE char *letter = flag->letter ? xprintf("`-%c`, ", flag->letter) : xstrdup("");
        AUTO_FREE char *description = help_describe_flag(flag);
        AUTO_FREE char *variable = setting_variable(flag->name);
        fputs(".TP\n", stream);
        put_line(stream, "%s`--%s`%s%s", letter, flag->name, flag->meta ? " " : "",
                 flag->meta ? flag->meta : "");
        put_line(stream, "%s", description);
        if (flag->setting)
            put_line(stream, "[`%s`]", variable);
    }
}

static void put_summaries(FILE *stream) {
    for (const struct command *const *command = commands; *command; command++) {
        fputs(".TP 9\n", stream);
        put_line(stream, "`%s`\n%s", (*command)->name, (*command)->summary);
    }
}

static void put_command(const struct command *command, FILE *stream) {
    fputs(".SS ", stream);
    put_line(stream, "tunectl %s%s%s", command->name, command->operands ? " " : "",
             command->operands ? command->operands : "");
    put_details(command->details ? command->details : command->summary, stream);
    put_flags(command->flags, stream);
}

void manual_print(FILE *stream) {
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, manual_template);
    fputs(".TH TUNECTL 1 \"\" \"tunectl " TUNECTL_VERSION "\" \"User Commands\"\n", stream);
    for (const char *line; (line = buf_next_line(&text));) {
        if (text_equal(line, "{{summaries}}")) {
            put_summaries(stream);
        } else if (text_equal(line, "{{global flags}}")) {
            put_flags(global_flags, stream);
        } else if (text_equal(line, "{{commands}}")) {
            for (const struct command *const *command = commands; *command; command++)
                put_command(*command, stream);
        } else {
            fprintf(stream, "%s\n", line);
        }
    }
}
