#include "platform/platform.h"

#include <string.h>

void **platform_arguments(const struct plan_step *step, const device_address *buffers) {
    void **arguments = xcalloc(step->arg_count, sizeof *arguments);
    for (size_t i = 0; i < step->arg_count; i++) {
        const struct plan_arg *arg = &step->args[i];
        for (size_t j = 0; arg->kind != ARG_TENSORMAP && j < arg->pointer_count; j++)
            memcpy(arg->bytes + arg->pointers[j].offset, &buffers[arg->pointers[j].buffer],
                   sizeof *buffers);
        arguments[i] = arg->bytes;
    }
    return arguments;
}
