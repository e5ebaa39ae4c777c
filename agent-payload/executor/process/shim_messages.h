/* The structs of measure/outputs.h as they travel to and from the shim. A key is a member's name.
 */
#pragma once

#include "base/json.h"
#include "measure/outputs.h"

json_t *scene_to_json(const struct scene *scene);
json_t *yardstick_to_json(const struct yardstick *yardstick);

struct arrangement arrangement_from_json(const json_t *json);
struct output output_from_json(const json_t *json);
struct difference difference_from_json(const json_t *json);
