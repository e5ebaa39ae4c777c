/* A binary on the GPU: its modules, its limits, its arguments and its launches. */
#include "platform/cuda/gpu.h"

#include "base/text.h"

#include <string.h>

enum { KEPT_MODULES = 24, MAX_THREADS = 1024, PORTABLE_CLUSTER_BLOCKS = 8 };

/* Configs that were compiled together share a module, so recent ones stay loaded. */
struct gpu_module {
    char *path;
    cu_module handle;
    size_t users;
    struct gpu_module *older;
};

struct gpu_step {
    struct gpu_module *module;
    cu_function function;
    const struct binary_step *built;
    struct cu_tensormap *tensormaps; /* a slot for each argument; NULL if none is a tensor map */
    cu_address tensormap_copies;     /* the same on the GPU, for those passed by pointer */
};

struct gpu_binary {
    size_t count;
    struct gpu_step steps[];
};

static struct gpu_module *newest_module;

static void unload_old_modules(void) {
    size_t kept = 0;
    for (struct gpu_module **link = &newest_module; *link;) {
        struct gpu_module *module = *link;
        if (module->users || ++kept <= KEPT_MODULES) {
            link = &module->older;
            continue;
        }
        *link = module->older;
        cuda.module_unload(module->handle);
        free(module->path);
        free(module);
    }
}

static bool use_module(const char *path, struct gpu_module **out, struct error *err) {
    struct gpu_module *module = newest_module;
    while (module && !text_equal(module->path, path))
        module = module->older;
    if (!module) {
        cu_module handle = NULL;
        unload_old_modules();
        if (!cuda_ok(cuda.module_load(&handle, path), "cannot load the compiled kernel", err))
            return false;
        module = xmalloc(sizeof *module);
        *module = (struct gpu_module){xstrdup(path), handle, 0, newest_module};
        newest_module = module;
    }
    module->users++;
    *out = module;
    return true;
}

static int attribute_of(cu_function function, unsigned attribute) {
    int value = 0;
    return cuda.function_get(&value, attribute, function) ? 0 : value;
}

static uint64_t volume(const uint32_t sizes[3]) {
    return (uint64_t)sizes[0] * sizes[1] * sizes[2];
}

static bool check_limits(const struct plan_step *step, cu_function function, struct error *err) {
    unsigned long long threads = volume(step->block);
    int max_threads = attribute_of(function, FUNCTION_MAX_THREADS);
    if (threads > MAX_THREADS)
        return error_set(err, ERROR_SPEC, "a block of %llu threads is over the limit of %d",
                         threads, MAX_THREADS);
    if (threads > (unsigned)max_threads)
        return error_set(err, ERROR_SPEC,
                         "a block of %llu threads is over the %d that the kernel's %d registers "
                         "and its launch bounds allow",
                         threads, max_threads, attribute_of(function, FUNCTION_REGISTERS));
    long long shared =
        (long long)step->shared_bytes + attribute_of(function, FUNCTION_STATIC_SHARED);
    int max_shared = driver_attribute(gpu.device, DEVICE_MAX_SHARED);
    if (shared > max_shared)
        return error_set(err, ERROR_SPEC,
                         "%lld bytes of shared memory are over this device's limit of %d", shared,
                         max_shared);
    return true;
}

/* Limits only rise: another config may be using the same function with more. */
static bool raise_limits(const struct plan_step *step, cu_function function, struct error *err) {
    int shared = (int)step->shared_bytes;
    return (shared <= attribute_of(function, FUNCTION_MAX_DYNAMIC_SHARED) ||
            driver_check(cuda.function_set(function, FUNCTION_MAX_DYNAMIC_SHARED, shared),
                         ERROR_SPEC, "cannot have that much shared memory", err)) &&
           (volume(step->cluster) <= PORTABLE_CLUSTER_BLOCKS ||
            driver_check(cuda.function_set(function, FUNCTION_LARGE_CLUSTERS, 1), ERROR_SPEC,
                         "cannot have so large a cluster", err));
}

static bool reserve_tensormaps(const struct plan_step *step, struct gpu_step *bound,
                               struct error *err) {
    size_t bytes = step->arg_count * sizeof *bound->tensormaps;
    for (size_t i = 0; i < step->arg_count; i++) {
        if (step->args[i].kind != ARG_TENSORMAP)
            continue;
        bound->tensormaps = aligned_alloc(_Alignof(struct cu_tensormap), bytes);
        if (!bound->tensormaps)
            abort();
        return cuda_ok(cuda.allocate(&bound->tensormap_copies, bytes), "cannot allocate", err);
    }
    return true;
}

static bool bind_step(const struct plan_step *step, struct gpu_step *bound, struct error *err) {
    return use_module(bound->built->path, &bound->module, err) &&
           cuda_ok(
               cuda.module_function(&bound->function, bound->module->handle, bound->built->symbol),
               "cannot load the compiled kernel", err) &&
           check_limits(step, bound->function, err) && raise_limits(step, bound->function, err) &&
           reserve_tensormaps(step, bound, err);
}

bool gpu_binary_bind(const struct plan *plan, const struct binary *binary, void **out,
                     struct error *err) {
    struct gpu_binary *bound = xcalloc(1, sizeof *bound + plan->step_count * sizeof *bound->steps);
    bound->count = plan->step_count;
    for (size_t i = 0; i < bound->count; i++) {
        bound->steps[i].built = &binary->steps[i];
        if (!bind_step(&plan->steps[i], &bound->steps[i], err)) {
            gpu_binary_unbind(bound);
            if (plan->step_count > 1)
                error_wrap(err, "%s", plan->steps[i].kernel);
            return false;
        }
    }
    *out = bound;
    return true;
}

void gpu_binary_unbind(void *bound) {
    struct gpu_binary *loaded = bound;
    for (size_t i = 0; i < loaded->count; i++) {
        struct gpu_step *step = &loaded->steps[i];
        if (step->module)
            step->module->users--;
        if (step->tensormap_copies)
            cuda.release(step->tensormap_copies);
        free(step->tensormaps);
    }
    free(loaded);
}

static bool stage_constants(const struct gpu_step *step, const struct launch *launch,
                            struct error *err) {
    for (size_t i = 0; i < launch->plan->buffer_count; i++) {
        const struct plan_buffer *buffer = &launch->plan->buffers[i];
        const char *symbol = json_get_text(step->built->constants, buffer->name, NULL);
        if (buffer->role != ROLE_CONSTANT || !symbol)
            continue;
        cu_address address = 0;
        size_t room = 0;
        if (!driver_check(cuda.module_global(&address, &room, step->module->handle, symbol),
                          ERROR_SPEC, buffer->name, err))
            return false;
        if (buffer->size_bytes > room)
            return error_set(err, ERROR_SPEC,
                             "the constant '%s' holds %zu bytes, but %zu are given", buffer->name,
                             room, buffer->size_bytes);
        if (!cuda_platform.copy(address, launch->buffers[i], buffer->size_bytes, err))
            return false;
    }
    return true;
}

static unsigned tensor_type(enum scalar_type type) {
    static const unsigned reals[] = {[TYPE_F16] = TENSOR_F16,
                                     [TYPE_BF16] = TENSOR_BF16,
                                     [TYPE_F32] = TENSOR_F32,
                                     [TYPE_F64] = TENSOR_F64};
    static const unsigned by_size[] = {
        [1] = TENSOR_U8, [2] = TENSOR_U16, [4] = TENSOR_U32, [8] = TENSOR_U64};
    size_t bytes = scalar_bytes(type);
    return scalar_is_real(type) && bytes > 1 ? reals[type] : by_size[bytes];
}

static bool stage_tensormaps(const struct gpu_step *bound, const struct plan_step *step,
                             const struct launch *launch, struct error *err) {
    for (size_t i = 0; i < step->arg_count; i++) {
        const struct plan_arg *arg = &step->args[i];
        if (arg->kind != ARG_TENSORMAP)
            continue;
        const struct plan_tensormap *map = &arg->tensormap;
        size_t buffer = arg->pointers[0].buffer;
        void *data = (void *)launch->buffers[buffer]; /* NOLINT(performance-no-int-to-ptr) */
        unsigned result = cuda.tensormap_encode(
            (struct CUtensorMap_st *)&bound->tensormaps[i],
            tensor_type(launch->plan->buffers[buffer].type.scalar), map->rank, data, map->dims,
            map->strides_bytes, map->box, map->element_strides, map->interleave, map->swizzle,
            map->l2_promotion, map->oob_fill);
        if (!driver_check(result, ERROR_SPEC, "the driver refuses this tensor map", err))
            return error_wrap(err, "'%s'", arg->name);
    }
    return cuda_platform.upload(bound->tensormap_copies, bound->tensormaps,
                                step->arg_count * sizeof *bound->tensormaps, err);
}

bool gpu_binary_stage(struct gpu_binary *loaded, const struct launch *launch, struct error *err) {
    for (size_t i = 0; i < loaded->count; i++) {
        const struct gpu_step *step = &loaded->steps[i];
        if (!stage_constants(step, launch, err) ||
            (step->tensormaps && !stage_tensormaps(step, &launch->plan->steps[i], launch, err)))
            return false;
    }
    return true;
}

bool gpu_binary_queue_step(const struct gpu_binary *loaded, const struct launch *launch,
                           size_t step, cu_stream stream, struct error *err) {
    const struct gpu_step *bound = &loaded->steps[step];
    const struct plan_step *planned = &launch->plan->steps[step];
    AUTO_FREE void **arguments = platform_arguments(planned, launch->buffers);
    AUTO_FREE cu_address *map_addresses = xcalloc(planned->arg_count, sizeof *map_addresses);
    for (size_t i = 0; i < planned->arg_count; i++) {
        if (planned->args[i].kind != ARG_TENSORMAP)
            continue;
        map_addresses[i] = bound->tensormap_copies + i * sizeof *bound->tensormaps;
        arguments[i] = bound->built->param_bytes[i] == sizeof(cu_address)
                           ? (void *)&map_addresses[i]
                           : &bound->tensormaps[i];
    }
    struct cu_launch_attribute cluster = {.id = LAUNCH_CLUSTER};
    struct cu_launch_config config = {.shared_bytes = planned->shared_bytes,
                                      .stream = stream,
                                      .attributes = &cluster,
                                      .attribute_count = planned->cluster[0] != 0};
    memcpy(cluster.cluster, planned->cluster, sizeof cluster.cluster);
    memcpy(config.grid, planned->grid, sizeof config.grid);
    memcpy(config.block, planned->block, sizeof config.block);
    unsigned result = gpu_launch(bound->function, &config, arguments);
    if (!result)
        return true;
    AUTO_FREE char *what =
        xprintf("cannot launch a grid of %ux%ux%u blocks of %ux%ux%u", config.grid[0],
                config.grid[1], config.grid[2], config.block[0], config.block[1], config.block[2]);
    return driver_check(result, ERROR_SPEC, what, err);
}
