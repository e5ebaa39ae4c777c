#include "cli/command.h"

#include "base/text.h"

#include <string.h>

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "commands.inc"
    NULL,
};

const struct command *command_find(const char *name) {
    const struct command *const *command = commands;
    while (*command && !text_equal((*command)->name, name))
        command++;
    return *command;
}

size_t command_max_operands(const struct command *command) {
    return !command->operands ? 0 : strstr(command->operands, "...") ? SIZE_MAX : 1;
}
