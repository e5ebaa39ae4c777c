#include "cache/history/shape.h"

#include <math.h>
#include <string.h>

static int compare_values(const json_t *a, const json_t *b) {
    if (!a || !b)
        return !!a - !!b;
    if (json_equal(a, b))
        return 0;
    if (json_is_number(a) != json_is_number(b))
        return json_is_number(a) ? -1 : 1;
    if (json_number_value(a) != json_number_value(b))
        return json_number_value(a) < json_number_value(b) ? -1 : 1;
    AUTO_FREE char *left = json_canonical(a), *right = json_canonical(b);
    return strcmp(left, right);
}

/* Lowers `*first` to the first key of `a`, by name, on which the objects differ. */
static void find_difference(const json_t *a, const json_t *b, const char **first) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)a, key, value)
        if ((!*first || strcmp(key, *first) < 0) && !json_equal(value, json_object_get(b, key)))
            *first = key;
}

int assignments_compare(const json_t *a, const json_t *b) {
    const char *key = NULL;
    find_difference(a, b, &key);
    find_difference(b, a, &key);
    return key ? compare_values(json_object_get(a, key), json_object_get(b, key)) : 0;
}

static double value_distance(const json_t *a, const json_t *b) {
    if (json_equal(a, b))
        return 0;
    if (!json_is_number(a) || !json_is_number(b))
        return SHAPE_MISMATCH;
    double x = json_number_value(a), y = json_number_value(b);
    return x > 0 && y > 0 ? fabs(log2(x) - log2(y)) : log2(1 + fabs(x - y));
}

double shape_distance(const json_t *a, const json_t *b) {
    double distance = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)a, key, value)
        distance += value_distance(value, json_object_get(b, key));
    json_object_foreach ((json_t *)b, key, value)
        distance += json_object_get(a, key) ? 0 : SHAPE_MISMATCH;
    return distance;
}
