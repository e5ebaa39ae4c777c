#include "cache/remote/libcurl.h"

#include <dlfcn.h>

struct libcurl libcurl;

static bool find_functions(void *library) {
    bool all = true;
#define X(name) all &= (libcurl.name = dlsym(library, "curl_" #name)) != NULL;
    LIBCURL_FUNCTIONS(X)
#undef X
    return all;
}

bool libcurl_load(struct error *err) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    static void *library;
    for (size_t i = 0; !library && i < ARRAY_LEN(names); i++) {
        void *found = dlopen(names[i], RTLD_NOW);
        if (found && find_functions(found) && libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
            library = found;
    }
    if (library)
        return true;
    error_set(err, ERROR_SYSTEM, "cannot load libcurl 7.66 or later");
    return error_hint(err, "install it; on Debian and Ubuntu the package is libcurl4");
}
