#include "cache/history/shape.h"

#include <math.h>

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
