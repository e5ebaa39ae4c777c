/* Element types of buffers and scalars. */
#pragma once

#include "base/buf.h"

enum scalar_type {
    TYPE_I8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_BOOL,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F32,
    TYPE_F64,
    TYPE_E4M3,
    TYPE_E5M2,
};

struct dtype {
    enum scalar_type scalar;
    unsigned lanes; /* 2 for float2 */
};

MUST_USE bool dtype_parse(const char *name, struct dtype *out);
/* The nearest name to one that dtype_parse() refused, or NULL. */
const char *dtype_suggest(const char *name);
void dtype_format(struct buf *into, struct dtype type); /* "f32", "f16x8" */
size_t dtype_bytes(struct dtype type);
size_t dtype_alignment(struct dtype type); /* as CUDA aligns its vector types */

const char *scalar_name(enum scalar_type type); /* "f32" */
size_t scalar_bytes(enum scalar_type type);
bool scalar_is_real(enum scalar_type type);
double scalar_load(enum scalar_type type, const void *from);
void scalar_store(enum scalar_type type, double number, void *into); /* rounds to nearest even */
void scalar_store_many(enum scalar_type type, const double *numbers, size_t count, void *into);
/* Keeps the low bits for an integer type, as a cast in C does. */
void scalar_store_integer(enum scalar_type type, int64_t number, void *into);
int64_t scalar_load_integer(enum scalar_type type,
                            const void *from); /* of a type that is not real */
/* Whether an integer type, or bool, can hold the number. */
bool scalar_holds(enum scalar_type type, int64_t number);
const char *scalar_cuda_name(enum scalar_type type); /* "float", "__half" */
