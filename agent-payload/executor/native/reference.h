/* Gets the right answer from a reference of any kind. */
#pragma once

#include "executor/native/native.h"

/* `reference` is {config, program}; `key` names its outputs in the bench's stash. */
MUST_USE bool reference_answer(struct bench *bench, const json_t *reference, uint64_t key,
                               struct answer **out, struct error *err);
