/* YAML read into JSON values that remember their lines. Nothing typed is changed: every scalar is
 * a string, and only an empty one is null. Anchors and `<<` work. Only the controller links this.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"

enum { YAML_MAX_DEPTH = 64 };

enum yaml_dialect {
    YAML_STRICT,  /* tags and duplicate keys are errors; {a: f(x, y), b: f32[N]} needs no quotes */
    YAML_ANSIBLE, /* the last duplicate wins; ~ and null are null; a scalar tagged !vault or !unsafe
                     is {"__ansible_vault": text} or {"__ansible_unsafe": text} */
};

struct yaml {
    json_t *root; /* null for an empty document */
    char *path;
    struct map lines;
};

/* `text` starts at line `first_line` of `path`. Errors are ERROR_SPEC and start "PATH:LINE: ". */
MUST_USE bool yaml_read(const char *text, const char *path, int first_line,
                        enum yaml_dialect dialect, struct yaml **out, struct error *err);
/* The same for the bytes of a file, in UTF-8 or UTF-16. */
MUST_USE bool yaml_read_bytes(const char *bytes, size_t length, const char *path, int first_line,
                              enum yaml_dialect dialect, struct yaml **out, struct error *err);
MUST_USE bool yaml_read_file(const char *path, enum yaml_dialect dialect, struct yaml **out,
                             struct error *err);
/* Hidden, or libyaml would call this in place of its own function of the name. */
__attribute__((visibility("hidden"))) void yaml_free(struct yaml *yaml);
DEFINE_SCOPED(yaml);

/* The line of a node (of its key, for a mapping's value), or 0 if it is not this document's. */
int yaml_line(const struct yaml *yaml, const json_t *node);
