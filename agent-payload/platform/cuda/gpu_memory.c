/* Memory for the GPU: its own, its own between unmapped pages, or the host's. */
#include "platform/cuda/gpu.h"

#include "base/text.h"

#define FENCE_BYTES ((size_t)64 << 20)

/* Those allocations that cuMemFree() cannot take. */
static struct unusual_memory {
    device_address address;
    void *on_host; /* NULL if it is fenced */
} * unusual;
static size_t unusual_count;

static struct cu_memory_properties own_memory(void) {
    return (struct cu_memory_properties){MEMORY_PINNED, .location = {LOCATION_DEVICE, gpu.device}};
}

size_t gpu_page_bytes(void) {
    struct cu_memory_properties properties = own_memory();
    size_t bytes = 0;
    if (!cuda.granularity || !driver_attribute(gpu.device, DEVICE_MAPS_MEMORY) ||
        cuda.granularity(&bytes, (struct CUmemAllocationProp_st *)&properties, 0))
        return 0;
    return bytes;
}

static unsigned allocate_fenced(size_t size_bytes, cu_address *out) {
    struct cu_memory_properties properties = own_memory();
    struct cu_memory_access access = {properties.location, ACCESS_READ_WRITE};
    unsigned long long handle = 0;
    cu_address start = 0;
    unsigned result = cuda.reserve_addresses(&start, size_bytes + 2 * FENCE_BYTES, 0, 0, 0);
    if (result)
        return result;
    *out = start + FENCE_BYTES;
    result =
        cuda.create_memory(&handle, size_bytes, (struct CUmemAllocationProp_st *)&properties, 0);
    if (!result) {
        result = cuda.map(*out, size_bytes, 0, handle, 0);
        cuda.release_memory(handle); /* the mapping holds it from here on */
    }
    if (!result &&
        (result = cuda.set_access(*out, size_bytes, (struct CUmemAccessDesc_st *)&access, 1)))
        cuda.unmap(*out, size_bytes);
    if (result)
        cuda.free_addresses(start, size_bytes + 2 * FENCE_BYTES);
    else
        *APPEND(unusual, unusual_count) = (struct unusual_memory){*out};
    return result;
}

static unsigned allocate_on_host(size_t size_bytes, cu_address *out) {
    void *on_host = NULL;
    unsigned result = cuda.host_allocate(&on_host, size_bytes, HOST_MEMORY_MAPPED);
    if (!result && !(result = cuda.host_address(out, on_host, 0)))
        *APPEND(unusual, unusual_count) = (struct unusual_memory){*out, on_host};
    return result;
}

bool gpu_allocate(size_t size_bytes, enum memory_use use, device_address *out, struct error *err) {
    cu_address address = 0;
    unsigned result = use == MEMORY_FENCED ? allocate_fenced(size_bytes, &address)
                                           : cuda.allocate(&address, MAX(size_bytes, 1));
    if (result == RESULT_OUT_OF_MEMORY && use == MEMORY_COPY)
        result = allocate_on_host(MAX(size_bytes, 1), &address);
    AUTO_FREE char *what = xprintf("cannot allocate %s", text_of_bytes((double)size_bytes).text);
    if (!cuda_ok(result, what, err))
        return error_hint(err, "use a smaller shape, or a GPU with more memory free");
    *out = address;
    return true;
}

void gpu_release(device_address address, size_t size_bytes) {
    size_t at = 0;
    while (at < unusual_count && unusual[at].address != address)
        at++;
    if (at == unusual_count) {
        cuda.release(address);
        return;
    }
    struct error ignored; /* unlike cuMemFree(), these do not wait for queued work */
    (void)!gpu_wait(&ignored);
    if (unusual[at].on_host) {
        cuda.host_release(unusual[at].on_host);
    } else {
        cuda.unmap(address, size_bytes);
        cuda.free_addresses(address - FENCE_BYTES, size_bytes + 2 * FENCE_BYTES);
    }
    unusual[at] = unusual[--unusual_count];
}
