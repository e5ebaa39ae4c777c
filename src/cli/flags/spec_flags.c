#include "cli/flags/spec_flags.h"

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
