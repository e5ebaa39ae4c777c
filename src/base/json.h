/* Conveniences over jansson. The readers take NULL, a missing key and a wrong type alike. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/strings.h"

#include <jansson.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Every decimal of up to 15 digits is written as it was read; 17 would turn 0.1 into noise. */
enum { JSON_REAL_DIGITS = 15 };

const char *json_get_text(const json_t *object, const char *key, const char *fallback);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
double json_get_real(const json_t *object, const char *key, double fallback);
bool json_get_bool(const json_t *object, const char *key);

/* A string from any bytes: jansson refuses invalid UTF-8, so that becomes U+FFFD. */
json_t *json_text(const char *text);
json_t *json_take_text(struct buf *text); /* the same, and empties it */
/* A new reference to a value that its holder promises not to change. */
json_t *json_share(const json_t *value);

void json_set_text(json_t *object, const char *key, const char *text); /* NULL sets nothing */
void json_set_int(json_t *object, const char *key, int64_t number);
void json_set_real(json_t *object, const char *key, double number); /* null unless finite */
void json_set_bool(json_t *object, const char *key, bool truth);
void json_set_shared(json_t *object, const char *key, const json_t *value); /* NULL sets nothing */

void strings_add_json(struct strings *list, const json_t *array); /* its strings alone */
json_t *strings_to_json(const struct strings *list);

/* An error as the fields `kind`, `message` and `hint`. Reading one gives false. */
void json_set_error(json_t *object, const struct error *err);
bool json_get_error(const json_t *object, struct error *err);

void json_append_line(struct buf *into, const json_t *value); /* compact, with a newline */
char *json_canonical(const json_t *value);      /* compact, keys sorted; the caller frees it */
struct digest json_digest(const json_t *value); /* of the canonical form */

MUST_USE bool json_read_file(const char *path, size_t limit_bytes, json_t **out, struct error *err);
