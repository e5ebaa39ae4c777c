#include "model/expr/dtype.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name, *cuda_name;
    size_t bytes;
} scalars[] = {
    [TYPE_I8] = {"i8", "signed char", 1},
    [TYPE_I16] = {"i16", "short", 2},
    [TYPE_I32] = {"i32", "int", 4},
    [TYPE_I64] = {"i64", "long long", 8},
    [TYPE_U8] = {"u8", "unsigned char", 1},
    [TYPE_U16] = {"u16", "unsigned short", 2},
    [TYPE_U32] = {"u32", "unsigned int", 4},
    [TYPE_U64] = {"u64", "unsigned long long", 8},
    [TYPE_BOOL] = {"bool", "bool", 1},
    [TYPE_F16] = {"f16", "__half", 2},
    [TYPE_BF16] = {"bf16", "__nv_bfloat16", 2},
    [TYPE_F32] = {"f32", "float", 4},
    [TYPE_F64] = {"f64", "double", 8},
    [TYPE_E4M3] = {"e4m3", "__nv_fp8_e4m3", 1},
    [TYPE_E5M2] = {"e5m2", "__nv_fp8_e5m2", 1},
};

/* Other spellings, between bars. Those of `stems` also make vectors: float2, uchar4. */
static const struct {
    const char *stems, *others;
} spellings[] = {
    [TYPE_I8] = {"|char|", "|int8_t|"},
    [TYPE_I16] = {"|short|", "|int16_t|short int|signed short|"},
    [TYPE_I32] = {"|int|", "|int32_t|signed|signed int|"},
    [TYPE_I64] = {"|long|longlong|", "|int64_t|long int|long long int|ptrdiff_t|ssize_t|intptr_t|"},
    [TYPE_U8] = {"|uchar|", "|uint8_t|"},
    [TYPE_U16] = {"|ushort|", "|uint16_t|unsigned short int|"},
    [TYPE_U32] = {"|uint|", "|uint32_t|unsigned|"},
    [TYPE_U64] = {"|ulong|ulonglong|", "|uint64_t|unsigned long|unsigned long int|"
                                       "unsigned long long int|size_t|uintptr_t|"},
    [TYPE_BOOL] = {"", "|_Bool|"},
    [TYPE_F16] = {"|half|__half|", "|_Float16|__fp16|"},
    [TYPE_BF16] = {"|bfloat16|nv_bfloat16|__nv_bfloat16|", "|__bf16|"},
    [TYPE_F32] = {"|float|", ""},
    [TYPE_F64] = {"|double|", ""},
    [TYPE_E4M3] = {"", ""},
    [TYPE_E5M2] = {"", ""},
};

static bool is_listed(const char *list, const char *name, size_t length) {
    for (const char *bar = strchr(list, '|'); bar && bar[1]; bar = strchr(bar + 1, '|'))
        if (strncmp(bar + 1, name, length) == 0 && bar[1 + length] == '|')
            return true;
    return false;
}

/* How many lanes of `type` the name means, or 0. */
static unsigned lanes_named(enum scalar_type type, const char *name) {
    size_t length = strlen(name);
    if (!length || strchr(name, '|'))
        return 0;
    if (text_equal(name, scalars[type].name) || text_equal(name, scalars[type].cuda_name) ||
        is_listed(spellings[type].stems, name, length) ||
        is_listed(spellings[type].others, name, length))
        return 1;
    char last = name[length - 1];
    if (last >= '1' && last <= '4' && is_listed(spellings[type].stems, name, length - 1))
        return last - '0';
    if (!text_starts(name, scalars[type].name))
        return 0;
    const char *suffix = name + strlen(scalars[type].name);
    int64_t lanes = 0;
    bool is_vector = *suffix == 'x' && text_to_int(suffix + 1, &lanes) && lanes > 0;
    return is_vector && (lanes <= 4 || lanes == 8 || lanes == 16) ? (unsigned)lanes : 0;
}

bool dtype_parse(const char *name, struct dtype *out) {
    if (text_starts(name, "std::"))
        name += strlen("std::");
    for (size_t type = 0; type < ARRAY_LEN(scalars); type++) {
        unsigned lanes = lanes_named(type, name);
        if (lanes) {
            *out = (struct dtype){type, lanes};
            return true;
        }
    }
    return false;
}

const char *dtype_suggest(const char *name) {
    static const char *const elsewhere[][2] = {
        {"float16", "f16"}, {"float32", "f32"}, {"float64", "f64"}, {"fp16", "f16"},
        {"fp32", "f32"},    {"fp64", "f64"},    {"int8", "i8"},     {"int16", "i16"},
        {"int32", "i32"},   {"int64", "i64"},   {"uint8", "u8"},    {"uint16", "u16"},
        {"uint32", "u32"},  {"uint64", "u64"},  {"fp8", "e4m3"},
    };
    for (size_t i = 0; i < ARRAY_LEN(elsewhere); i++)
        if (text_equal(name, elsewhere[i][0]))
            return elsewhere[i][1];
    struct nearest nearest = {.typed = name};
    for (size_t type = 0; type < ARRAY_LEN(scalars); type++) {
        nearest_offer(&nearest, scalars[type].name);
        nearest_offer(&nearest, scalars[type].cuda_name);
    }
    return nearest.best;
}

void dtype_format(struct buf *into, struct dtype type) {
    buf_puts(into, scalar_name(type.scalar));
    if (type.lanes > 1)
        buf_printf(into, "x%u", type.lanes);
}

size_t dtype_bytes(struct dtype type) {
    return scalar_bytes(type.scalar) * type.lanes;
}

size_t dtype_alignment(struct dtype type) {
    return type.lanes == 3 ? scalar_bytes(type.scalar) : MIN(dtype_bytes(type), 16);
}

const char *scalar_name(enum scalar_type type) {
    return scalars[type].name;
}

const char *scalar_cuda_name(enum scalar_type type) {
    return scalars[type].cuda_name;
}

size_t scalar_bytes(enum scalar_type type) {
    return scalars[type].bytes;
}

bool scalar_is_real(enum scalar_type type) {
    return type >= TYPE_F16;
}

static bool is_signed_integer(enum scalar_type type) {
    return type <= TYPE_I64;
}

bool scalar_holds(enum scalar_type type, int64_t number) {
    unsigned bits = type == TYPE_BOOL ? 1 : 8 * scalar_bytes(type);
    if (is_signed_integer(type))
        return number >> (bits - 1) == number >> 63;
    return number >= 0 && (bits == 64 || number >> bits == 0);
}

/* A binary format narrower than float. e4m3 has no infinity, so it saturates, as CUDA's does. */
struct narrow_format {
    int exponent_bits, fraction_bits;
    unsigned overflow, nan; /* the codes of what is too large, and of a NaN */
};

static const struct narrow_format f16 = {5, 10, 0x7c00, 0x7e00}, bf16 = {8, 7, 0x7f80, 0x7fc0},
                                  e4m3 = {4, 3, 0x7e, 0x7f}, e5m2 = {5, 2, 0x7c, 0x7e};

union double_bits {
    double real;
    uint64_t bits;
};

static inline double power_of_two(int exponent) {
    return (union double_bits){.bits = (uint64_t)(1023 + exponent) << 52}.real;
}

static inline __attribute__((always_inline)) unsigned narrow(struct narrow_format format,
                                                             double number) {
    int bias = (1 << (format.exponent_bits - 1)) - 1, dropped = 52 - format.fraction_bits;
    uint64_t bits = (union double_bits){number}.bits, magnitude = bits & INT64_MAX;
    unsigned sign = (unsigned)(bits >> 63) << (format.exponent_bits + format.fraction_bits);
    if (__builtin_expect(!(fabs(number) >= power_of_two(1 - bias)), 0)) {
        if (isnan(number))
            return sign | format.nan;
        /* Adding this pushes out all that lies below the smallest subnormal, rounding it. */
        double pusher = power_of_two(1 - bias + dropped);
        return sign | (uint16_t)(union double_bits){fabs(number) + pusher}.bits;
    }
    magnitude += (UINT64_C(1) << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    uint64_t code = (magnitude >> dropped) - ((uint64_t)(1023 - bias) << format.fraction_bits);
    return sign | (unsigned)MIN(code, format.overflow);
}

static inline double widen(struct narrow_format format, unsigned code) {
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    unsigned sign_bit = 1u << (format.exponent_bits + format.fraction_bits);
    unsigned magnitude = code & (sign_bit - 1), implied = 1u << format.fraction_bits;
    int exponent = (int)(magnitude >> format.fraction_bits);
    double number = ((magnitude & (implied - 1)) + (exponent ? implied : 0)) *
                    power_of_two(MAX(exponent, 1) - bias - format.fraction_bits);
    if (magnitude > format.overflow)
        number = NAN;
    else if (magnitude == format.overflow && magnitude % implied == 0)
        number = INFINITY;
    return code & sign_bit ? -number : number;
}

/* Struct members and file contents need not be aligned. */
#define LOAD(type, from)                                                                           \
    ({                                                                                             \
        type loaded_;                                                                              \
        memcpy(&loaded_, from, sizeof loaded_);                                                    \
        loaded_;                                                                                   \
    })
#define STORE_EACH(type, converted)                                                                \
    for (size_t i = 0; i < count; i++) {                                                           \
        type stored = (type)(converted);                                                           \
        memcpy((char *)into + i * sizeof stored, &stored, sizeof stored);                          \
    }

int64_t scalar_load_integer(enum scalar_type type, const void *from) {
    bool is_signed = is_signed_integer(type);
    switch (scalar_bytes(type)) {
    case 1:
        return is_signed ? LOAD(int8_t, from) : LOAD(uint8_t, from);
    case 2:
        return is_signed ? LOAD(int16_t, from) : LOAD(uint16_t, from);
    case 4:
        return is_signed ? LOAD(int32_t, from) : (int64_t)LOAD(uint32_t, from);
    default:
        return LOAD(int64_t, from);
    }
}

double scalar_load(enum scalar_type type, const void *from) {
    switch (type) {
    case TYPE_F16:
        return widen(f16, LOAD(uint16_t, from));
    case TYPE_BF16:
        return widen(bf16, LOAD(uint16_t, from));
    case TYPE_F32:
        return LOAD(float, from);
    case TYPE_F64:
        return LOAD(double, from);
    case TYPE_E4M3:
        return widen(e4m3, LOAD(uint8_t, from));
    case TYPE_E5M2:
        return widen(e5m2, LOAD(uint8_t, from));
    case TYPE_U64:
        return (double)LOAD(uint64_t, from);
    default:
        return (double)scalar_load_integer(type, from);
    }
}

/* Every supported host is little-endian, so a number's first bytes are its low ones. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "buffers are little-endian");

void scalar_store_integer(enum scalar_type type, int64_t number, void *into) {
    if (scalar_is_real(type) || type == TYPE_BOOL)
        scalar_store(type, (double)number, into);
    else
        memcpy(into, &number, scalar_bytes(type));
}

static uint64_t saturate(enum scalar_type type, double number) {
    int bits = 8 * (int)scalar_bytes(type) - is_signed_integer(type);
    double limit = power_of_two(bits), whole = isnan(number) ? 0 : nearbyint(number);
    if (whole >= limit)
        return UINT64_MAX >> (64 - bits);
    if (whole >= 0)
        return (uint64_t)whole;
    return is_signed_integer(type) ? (uint64_t)(int64_t)fmax(whole, -limit) : 0;
}

void scalar_store_many(enum scalar_type type, const double *numbers, size_t count, void *into) {
    switch (type) {
    case TYPE_F16:
        STORE_EACH(uint16_t, narrow(f16, numbers[i]));
        break;
    case TYPE_BF16:
        STORE_EACH(uint16_t, narrow(bf16, numbers[i]));
        break;
    case TYPE_F32:
        STORE_EACH(float, numbers[i]);
        break;
    case TYPE_F64:
        STORE_EACH(double, numbers[i]);
        break;
    case TYPE_E4M3:
        STORE_EACH(uint8_t, narrow(e4m3, numbers[i]));
        break;
    case TYPE_E5M2:
        STORE_EACH(uint8_t, narrow(e5m2, numbers[i]));
        break;
    case TYPE_BOOL:
        STORE_EACH(uint8_t, numbers[i] != 0);
        break;
    default:
        for (size_t i = 0, bytes = scalar_bytes(type); i < count; i++)
            memcpy((char *)into + i * bytes, &(uint64_t){saturate(type, numbers[i])}, bytes);
    }
}

void scalar_store(enum scalar_type type, double number, void *into) {
    scalar_store_many(type, &number, 1, into);
}
