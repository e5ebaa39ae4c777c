/* Reads and writes a struct as a JSON object, by one table of its members:
 *
 *     static const struct json_field fields[] = {
 *         JSON_FIELD(struct note, message), JSON_OPTIONAL(struct note, seconds), {0}};
 *
 * A member's name is its key, so a misspelt one does not compile, and the reader and the writer
 * cannot disagree. A member is a bool, int64_t, double, const char * or json_t *, or an enum. */
#pragma once

#include "base/json.h"

enum member_type { MEMBER_BOOL, MEMBER_INT, MEMBER_REAL, MEMBER_TEXT, MEMBER_JSON, MEMBER_ENUM };

struct json_field {
    const char *key;
    enum member_type type;
    size_t offset;
    bool optional;            /* not written while it is 0 or false */
    const char *const *names; /* of an enum's values, then NULL; a value named "" is not written */
};

/* clang-format off */
#define MEMBER_TYPE(type, member)                                                                  \
    _Generic(((type *)0)->member, bool: MEMBER_BOOL, int64_t: MEMBER_INT, double: MEMBER_REAL,     \
             const char *: MEMBER_TEXT, const json_t *: MEMBER_JSON, json_t *: MEMBER_JSON)
#define JSON_NAMED(key, type, member) {key, MEMBER_TYPE(type, member), offsetof(type, member)}
#define JSON_FIELD(type, member) JSON_NAMED(#member, type, member)
#define JSON_OPTIONAL(type, member) {#member, MEMBER_TYPE(type, member), offsetof(type, member), true}
#define JSON_ENUM(type, member, names) {#member, MEMBER_ENUM, offsetof(type, member), false, names}
/* clang-format on */

/* A key that is absent, or of another type or an unknown name, leaves its member as it is: so set
 * the defaults first. Texts and JSON values are borrowed from `object`, which may be NULL. */
void json_fields_read(const struct json_field *fields, const json_t *object, void *into);
/* Adds the members to `object` and gives that back. NULL pointers are left out, and a real that is
 * not finite is null. */
json_t *json_fields_write(const struct json_field *fields, const void *from, json_t *object);

/* The index of `name` among `names`, which end with NULL; or `fallback`. */
int name_index(const char *const *names, const char *name, int fallback);
