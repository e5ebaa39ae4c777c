/* What --help prints. */
#pragma once

#include "cli/command.h"

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command, FILE *stream);

/* A flag's help, with its choices and its default. The caller frees it. */
char *help_describe_flag(const struct flag *flag);
