#include "fleet/payload.h"

#include "common/embed.h"
#include "common/text.h"

#include <sys/utsname.h>

EMBED_FILE(native_payload, BUILD_DIR "/tunectl-payload.stripped");

bool payload_find(const char *machine, struct payload *out, struct error *err) {
    static struct utsname system;
    uname(&system);
    if (machine && !text_equal(machine, system.machine)) {
        error_set(err, ERROR_HOST, "this build of tunectl has no payload for %s hosts", machine);
        return error_hint(err, "run tunectl from a machine of that kind");
    }
    *out = (struct payload){system.machine, native_payload, native_payload_end - native_payload};
    return true;
}
