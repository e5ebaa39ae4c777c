#include "cli/inventory_flags.h"

const struct flag inventory_flags[] = {
    {"inventory", 'i', FLAG_TEXT, .meta = "PATH", .setting = true,
     .help = "an Ansible inventory: a file, a folder or a script"},
    {0},
};
