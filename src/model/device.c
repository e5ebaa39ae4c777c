#include "model/device.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

struct device device_of(const json_t *description) {
    bool is_cpu = text_equal(json_get_text(description, "kind", ""), device_kind_name(DEVICE_CPU));
    struct device device = {.kind = is_cpu ? DEVICE_CPU : DEVICE_GPU,
                            .name = json_get_text(description, "name", ""),
                            .arch = json_get_text(description, "arch", ""),
                            .traits.sm_count = 1,
                            .description = description};
    if (arch_number(device.arch))
        device.traits = (struct device_traits){arch_number(device.arch),
                                               (int)json_get_int(description, "sm_count", 1),
                                               json_get_int(description, "max_shared", 0)};
    return device;
}

bool device_equal(const struct device *a, const struct device *b) {
    return json_equal(a->description, b->description);
}

const char *device_kind_name(enum device_kind kind) {
    return kind == DEVICE_CPU ? "cpu" : "gpu";
}

int arch_number(const char *text) {
    if (strncasecmp(text, "sm", 2) != 0)
        return 0;
    char *end = NULL;
    long number = strtol(text + 2 + (text[2] == '_'), &end, 10);
    bool plausible = number > 0 && number < 10000 && (!*end || (isalpha(*end) && !end[1]));
    return plausible ? (int)number : 0;
}
