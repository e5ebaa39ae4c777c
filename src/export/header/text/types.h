#ifndef TUNECTL_TYPES_1
#define TUNECTL_TYPES_1

/* A name of NULL takes the winners of any device of that architecture. A number that is 0 is taken
 * from the device that was tuned. */
typedef struct {
    const char *name;
    int arch; /* 90 for sm_90 */
    int sm_count;
    long long max_shared;
} tunectl_device;

/* Initialises a tunectl_device from a cudaDeviceProp, which must outlive it. */
#define TUNECTL_CUDA_DEVICE(properties)                                                            \
    {                                                                                              \
        (properties).name, (properties).major * 10 + (properties).minor,                           \
            (properties).multiProcessorCount, (long long)(properties).sharedMemPerBlockOptin       \
    }

typedef struct {
    int kernel;                             /* its index in the KERNELS macro */
    unsigned grid[3], block[3], cluster[3]; /* without clusters, `cluster` is all 0 */
    unsigned shared_bytes;
} tunectl_launch;

typedef enum {
    TUNECTL_MATCH_NONE,    /* no config here can run this shape */
    TUNECTL_MATCH_DEFAULT, /* no winner of this device can */
    TUNECTL_MATCH_NEAREST, /* the best of the nearest tuned shape that can; not verified for this */
    TUNECTL_MATCH_EXACT
} tunectl_match;

static inline const char *tunectl_match_name(tunectl_match match) {
    static const char *const names[] = {"none", "default", "nearest", "exact"};
    return names[match];
}
#endif
