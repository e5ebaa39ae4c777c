/* What every unit test includes. Tests run from the project's root. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Defines a test whose `dir`, given by IN_TEMP_DIR, is a fresh folder. */
#define TEST(name)                                                                                 \
    static void name##_body(const char *dir);                                                      \
    static void name(void **state) {                                                               \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(const char *dir __attribute__((unused)))
#define IN_TEMP_DIR(test) cmocka_unit_test_setup_teardown(test, temp_dir_make, temp_dir_remove)

/* cmocka leaves a failed test by longjmp; the abort() tells the static analyser so. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s: %s", #call, (err).message);                                              \
            abort();                                                                               \
        }                                                                                          \
    } while (0)
/* tests/run shows the reason beside the test's name. */
#define skip_because(format, ...)                                                                  \
    do {                                                                                           \
        print_message("# because " format "\n", ##__VA_ARGS__);                                    \
        skip();                                                                                    \
    } while (0)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
/* `expected` is written as for test_json(). */
#define assert_json(actual, expected) check_json(actual, expected, __FILE__, __LINE__)

int temp_dir_make(void **state);
int temp_dir_remove(void **state);

/* Writes DIR/NAME, making folders as needed, and gives the path, which the caller frees. */
char *test_file(const char *dir, const char *name, const char *text);
void put_file(const char *dir, const char *name, const char *text); /* the same, without the path */
int listen_on_loopback(int *port); /* gives the socket, on a free port */
/* JSON written with ' for ", to spare the backslashes. */
json_t *test_json(const char *text);

void check_contains(const char *text, const char *part, const char *file, int line);
void check_json(const json_t *actual, const char *expected, const char *file, int line);
