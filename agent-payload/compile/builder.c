#include "compile/builder.h"

void built_release(struct built *built) {
    binary_free(TAKE(built->binary));
    json_decref(TAKE(built->findings));
    free(TAKE(built->message));
    free(TAKE(built->hint));
}
