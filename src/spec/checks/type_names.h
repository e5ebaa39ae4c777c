/* What a name in a declaration may stand for, by the typedefs, `using`s and macros of the sources.
 */
#pragma once

#include "base/json.h"
#include "spec/bundle/sources.h"

/* An array of texts, one for each definition at namespace scope: "const float *" for
 * `typedef const float *row;`. It holds a null if the name may stand for something else, too. */
json_t *type_name_meanings(const struct sources *sources, const char *name);
