#include "fleet/link/payload.h"

#include "base/embed.h"
#include "base/text.h"

#include <sys/utsname.h>

/* The digests are made by the build, so that no run waits for them. */
#define EMBED_PAYLOAD(name, path)                                                                  \
    EMBED_FILE(name, path);                                                                        \
    EMBED_FILE(name##_sha256, path ".sha256")
#define PAYLOAD(machine, name)                                                                     \
    { machine, name, name##_end - (name), name##_sha256 }

#ifdef DIST_PAYLOADS
EMBED_PAYLOAD(x86_64_payload, DIST_PAYLOADS "/x86_64/tunectl-payload");
EMBED_PAYLOAD(aarch64_payload, DIST_PAYLOADS "/aarch64/tunectl-payload");
#else
EMBED_PAYLOAD(native_payload, BUILD_DIR "/tunectl-payload.stripped");
#endif

bool payload_find(const char *machine, struct payload *out, struct error *err) {
    static struct utsname system;
    uname(&system);
    const struct payload payloads[] = {
#ifdef DIST_PAYLOADS
        PAYLOAD("x86_64", x86_64_payload),
        PAYLOAD("aarch64", aarch64_payload),
#else
        PAYLOAD(system.machine, native_payload),
#endif
    };
    const char *wanted = machine ? machine : system.machine;
    for (size_t i = 0; i < ARRAY_LEN(payloads); i++) {
        if (text_equal(payloads[i].machine, wanted)) {
            *out = payloads[i];
            return true;
        }
    }
    error_set(err, ERROR_HOST, "this build of tunectl has no payload for %s hosts", wanted);
    if (text_equal(wanted, "x86_64") || text_equal(wanted, "aarch64"))
        return error_hint(err, "`make dist` builds one with payloads for x86_64 and aarch64");
    return error_hint(err, "hosts must be x86_64 or aarch64");
}
