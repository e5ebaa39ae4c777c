/* The builder for a kind that builds itself: it passes requests on to the shim in the program,
 * whose workers fill the framework's own cache on disk. Its binaries therefore have no steps. */
#pragma once

#include "base/process/child.h"
#include "compile/builder.h"

struct program_builder {
    struct builder builder;
    size_t workers;
    struct program_build {
        struct build_request request;
        bool is_sent;
    } * builds; /* those without an outcome, oldest first */
    size_t count;
};

void program_builder_init(struct program_builder *builder, const json_t *toolchain, size_t workers);
void program_builder_release(struct program_builder *builder);
void program_builder_send(struct program_builder *builder,
                          struct channel *shim);                  /* as many as fit */
void program_builder_send_again(struct program_builder *builder); /* to another shim */
/* An outcome that the shim's `built` gives; call it until it is false. With NULL, one that needs no
 * compile: the shim builds a reference when it is asked to run it. */
bool program_builder_take(struct program_builder *builder, const json_t *message,
                          struct built *out);
