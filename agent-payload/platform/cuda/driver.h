/* The CUDA driver, loaded at run time. A process that has loaded it must not fork and use it. */
#pragma once

#include "base/error.h"
#include "platform/cuda/declarations.h"

extern struct cuda_driver {
    CUDA_FUNCTIONS(DECLARE_MEMBER) CUDA_OPTIONAL_FUNCTIONS(DECLARE_MEMBER)
} cuda;

/* One of the libraries that come with the driver, or NULL. */
void *driver_open_library(const char *name);

/* Loads and initialises it; creates no context. */
MUST_USE bool driver_load(struct error *err);

/* True for success. Otherwise an error with the driver's words after `what`, and of the kind that
 * platform.h asks for: `blame`, unless the result shows a faulted kernel or an unfit host. */
MUST_USE bool driver_check(unsigned result, enum error_kind blame, const char *what,
                           struct error *err);
#define cuda_ok(call, what, err) driver_check(call, ERROR_HOST, what, err)

int driver_attribute(int device, unsigned attribute);

struct gpu_id {
    char text[48]; /* "GPU-" or "MIG-" and the UUID, as nvidia-smi -L prints it */
};
struct gpu_id driver_gpu_id(int device);
