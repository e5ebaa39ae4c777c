/* For tests that write a user's files into a folder and load them. */
#pragma once

#include "spec/spec.h"
#include "support/test.h"

/* Loads DIR/request.path, which must work. The caller releases the list. */
struct spec_list load_specs(const char *dir, struct spec_request request);
/* The document of a file's only spec. */
json_t *load_document(const char *dir, struct spec_request request);
/* Loading must fail, with `message` in the error and `hint` in its hint. */
void assert_refused(const char *dir, struct spec_request request, const char *message,
                    const char *hint);

#define REQUEST(...) ((struct spec_request){.path = __VA_ARGS__})
#define LIST(...)                                                                                  \
    { (char *[]){__VA_ARGS__}, ARRAY_LEN(((char *[]){__VA_ARGS__})) }
#define assert_key(document, key, expected) assert_json(json_object_get(document, key), expected)
