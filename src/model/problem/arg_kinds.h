/* What a kernel's arguments can be: the terms that a parsed variant and its plans share. */
#pragma once

enum arg_kind { ARG_SCALAR, ARG_BUFFER, ARG_STRUCT, ARG_TENSORMAP };

/* A constant is a buffer that is copied into the __constant__ symbol of its name. */
enum buffer_role { ROLE_IN, ROLE_OUT, ROLE_INOUT, ROLE_SCRATCH, ROLE_CONSTANT };

enum fill_kind {
    FILL_RANDOM, /* in a range that suits the type */
    FILL_EXPR,
    FILL_FILE,
    FILL_COPY,
    FILL_BYTES,
};

enum { MAX_BUFFERS = 64 };
