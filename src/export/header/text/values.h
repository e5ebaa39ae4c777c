/* Internal from here on: the spec's expressions, with Python's meaning on checked 64-bit integers.
 * Headers share this by its guard, so other code needs another number in its names. */
#ifndef TUNECTL1_VALUES
#define TUNECTL1_VALUES
#define TUNECTL1_MAX 9223372036854775807LL
#define TUNECTL1_MIN (-TUNECTL1_MAX - 1)

typedef struct {
    char kind; /* 'i'nteger, 'r'eal, 't'oken, or 'f'ailed, as after a division by zero */
    long long integer;
    double real;
    const char *token;
} tunectl1_value;

static inline tunectl1_value tunectl1_int(long long integer) {
    tunectl1_value value = {'i', integer, (double)integer, ""};
    return value;
}
static inline tunectl1_value tunectl1_real(double real) {
    volatile double rounded = real; /* so that no multiply and add are fused */
    tunectl1_value value = {'r', 0, rounded, ""};
    return value;
}
static inline tunectl1_value tunectl1_token(const char *token) {
    tunectl1_value value = {token ? 't' : 'f', 0, 0, token};
    return value;
}
static inline tunectl1_value tunectl1_failed(void) {
    return tunectl1_token(NULL);
}

/* What an operation on both works in: 'i', 'r', or 0 if either is no number. */
static inline int tunectl1_kind(tunectl1_value a, tunectl1_value b) {
    if ((a.kind != 'i' && a.kind != 'r') || (b.kind != 'i' && b.kind != 'r'))
        return 0;
    return a.kind == b.kind ? a.kind : 'r';
}
static inline int tunectl1_is_true(tunectl1_value a) {
    return a.kind == 't' ? a.token[0] != 0 : a.real != 0;
}
static inline unsigned long long tunectl1_magnitude(long long a) {
    return a < 0 ? 0 - (unsigned long long)a : (unsigned long long)a;
}

static inline tunectl1_value tunectl1_trunc(tunectl1_value a) {
    if (a.kind == 'r' && a.real >= (double)TUNECTL1_MIN && a.real < -(double)TUNECTL1_MIN)
        return tunectl1_int((long long)a.real);
    return a.kind == 'i' ? a : tunectl1_failed();
}
static inline tunectl1_value tunectl1_floor(tunectl1_value a) {
    tunectl1_value whole = tunectl1_trunc(a);
    return whole.kind == 'i' && whole.real > a.real ? tunectl1_int(whole.integer - 1) : whole;
}
static inline tunectl1_value tunectl1_ceil(tunectl1_value a) {
    tunectl1_value whole = tunectl1_trunc(a);
    return whole.kind == 'i' && whole.real < a.real ? tunectl1_int(whole.integer + 1) : whole;
}
static inline tunectl1_value tunectl1_whole_if_it_is(tunectl1_value a) {
    tunectl1_value whole = tunectl1_trunc(a);
    return whole.kind == 'i' && whole.real == a.real ? whole : a;
}
static inline tunectl1_value tunectl1_float(tunectl1_value a) {
    return tunectl1_kind(a, a) ? tunectl1_real(a.real) : tunectl1_failed();
}

static inline tunectl1_value tunectl1_if(tunectl1_value test, tunectl1_value a, tunectl1_value b) {
    return test.kind == 'f' ? test : tunectl1_is_true(test) ? a : b;
}
static inline tunectl1_value tunectl1_and(tunectl1_value a, tunectl1_value b) {
    return tunectl1_if(a, b, a);
}
static inline tunectl1_value tunectl1_or(tunectl1_value a, tunectl1_value b) {
    return tunectl1_if(a, a, b);
}
static inline tunectl1_value tunectl1_not(tunectl1_value a) {
    return tunectl1_if(a, tunectl1_int(0), tunectl1_int(1));
}

static inline tunectl1_value tunectl1_lt(tunectl1_value a, tunectl1_value b) {
    if (!tunectl1_kind(a, b))
        return tunectl1_failed();
    if (a.real != b.real)
        return tunectl1_int(a.real < b.real);
    a = tunectl1_whole_if_it_is(a); /* a double may not tell long integers apart */
    b = tunectl1_whole_if_it_is(b);
    return tunectl1_int(a.kind == 'i' && (b.kind == 'r' || a.integer < b.integer));
}
static inline tunectl1_value tunectl1_eq(tunectl1_value a, tunectl1_value b) {
    if (a.kind == 'f' || b.kind == 'f')
        return tunectl1_failed();
    if (a.kind == 't' || b.kind == 't')
        return tunectl1_int(a.kind == b.kind && strcmp(a.token, b.token) == 0);
    a = tunectl1_whole_if_it_is(a);
    b = tunectl1_whole_if_it_is(b);
    return tunectl1_int(a.kind == b.kind && a.integer == b.integer && a.real == b.real);
}
static inline tunectl1_value tunectl1_ne(tunectl1_value a, tunectl1_value b) {
    return tunectl1_not(tunectl1_eq(a, b));
}
static inline tunectl1_value tunectl1_le(tunectl1_value a, tunectl1_value b) {
    return tunectl1_or(tunectl1_lt(a, b), tunectl1_eq(a, b));
}
static inline tunectl1_value tunectl1_gt(tunectl1_value a, tunectl1_value b) {
    return tunectl1_lt(b, a);
}
static inline tunectl1_value tunectl1_ge(tunectl1_value a, tunectl1_value b) {
    return tunectl1_le(b, a);
}
static inline tunectl1_value tunectl1_min(tunectl1_value a, tunectl1_value b) {
    return tunectl1_if(tunectl1_lt(b, a), b, a);
}
static inline tunectl1_value tunectl1_max(tunectl1_value a, tunectl1_value b) {
    return tunectl1_if(tunectl1_lt(a, b), b, a);
}

static inline tunectl1_value tunectl1_add(tunectl1_value a, tunectl1_value b) {
    long long x = a.integer, y = b.integer;
    if (tunectl1_kind(a, b) == 'i' && (y < 0 ? x >= TUNECTL1_MIN - y : x <= TUNECTL1_MAX - y))
        return tunectl1_int(x + y);
    return tunectl1_kind(a, b) == 'r' ? tunectl1_real(a.real + b.real) : tunectl1_failed();
}
static inline tunectl1_value tunectl1_sub(tunectl1_value a, tunectl1_value b) {
    long long x = a.integer, y = b.integer;
    if (tunectl1_kind(a, b) == 'i' && (y < 0 ? x <= TUNECTL1_MAX + y : x >= TUNECTL1_MIN + y))
        return tunectl1_int(x - y);
    return tunectl1_kind(a, b) == 'r' ? tunectl1_real(a.real - b.real) : tunectl1_failed();
}
static inline tunectl1_value tunectl1_mul(tunectl1_value a, tunectl1_value b) {
    long long x = a.integer, y = b.integer;
    unsigned long long most = tunectl1_magnitude((x < 0) != (y < 0) ? TUNECTL1_MIN : TUNECTL1_MAX);
    if (tunectl1_kind(a, b) == 'i' && (!y || tunectl1_magnitude(x) <= most / tunectl1_magnitude(y)))
        return tunectl1_int(x * y);
    return tunectl1_kind(a, b) == 'r' ? tunectl1_real(a.real * b.real) : tunectl1_failed();
}
static inline tunectl1_value tunectl1_plus(tunectl1_value a) {
    return tunectl1_mul(a, tunectl1_int(1));
}
static inline tunectl1_value tunectl1_neg(tunectl1_value a) {
    return tunectl1_mul(a, tunectl1_int(-1));
}
static inline tunectl1_value tunectl1_abs(tunectl1_value a) {
    return a.real < 0 ? tunectl1_neg(a) : tunectl1_add(a, tunectl1_int(0));
}
static inline tunectl1_value tunectl1_whole_pow(tunectl1_value a, tunectl1_value b) {
    tunectl1_value power = tunectl1_kind(a, b) ? tunectl1_int(1) : tunectl1_failed();
    for (long long rest = b.integer; rest > 0; rest /= 2, a = tunectl1_mul(a, a))
        power = rest % 2 ? tunectl1_mul(power, a) : power;
    return power;
}

/* Integers too long for a double are divided bit by bit, so that the result is rounded once. */
static inline tunectl1_value tunectl1_div(tunectl1_value a, tunectl1_value b) {
    unsigned long long top = tunectl1_magnitude(a.integer), bottom = tunectl1_magnitude(b.integer);
    if (!tunectl1_kind(a, b) || b.real == 0)
        return tunectl1_failed();
    if (!top || !bottom || (top | bottom) >> 53 == 0)
        return tunectl1_real(a.real / b.real);
    unsigned long long bits = top / bottom, rest = top % bottom;
    double scale = (a.integer < 0) != (b.integer < 0) ? -1 : 1;
    for (; bits >> 62 == 0; scale /= 2, rest = rest * 2 % bottom)
        bits = bits * 2 + rest * 2 / bottom;
    return tunectl1_real((double)(bits | (rest != 0)) * scale);
}
/* C's fmod(), without the maths library. Each subtraction is exact. */
static inline double tunectl1_fmod(double a, double b) {
    double rest = a < 0 ? -a : a, least = b < 0 ? -b : b, step = least;
    if (a - a != 0 || b != b)
        return (a - a) * b;
    while (step * 2 <= rest)
        step *= 2;
    for (; rest >= least; step /= 2)
        rest -= rest >= step ? step : 0;
    return a < 0 ? -rest : rest;
}
static inline tunectl1_value tunectl1_mod(tunectl1_value a, tunectl1_value b) {
    if (!tunectl1_kind(a, b) || b.real == 0)
        return tunectl1_failed();
    tunectl1_value rest = tunectl1_kind(a, b) == 'r'
                              ? tunectl1_real(tunectl1_fmod(a.real, b.real))
                              : tunectl1_int(b.integer == -1 ? 0 : a.integer % b.integer);
    return rest.real != 0 && (rest.real < 0) != (b.real < 0) ? tunectl1_add(rest, b) : rest;
}
static inline tunectl1_value tunectl1_floor_div(tunectl1_value a, tunectl1_value b) {
    long long x = a.integer, y = b.integer;
    if (!tunectl1_kind(a, b) || b.real == 0)
        return tunectl1_failed();
    if (tunectl1_kind(a, b) == 'i')
        return y == -1 ? tunectl1_neg(a) : tunectl1_int(x / y - (x % y && (x < 0) != (y < 0)));
    double rest = tunectl1_fmod(a.real, b.real);
    double about = (a.real - rest) / b.real - (rest != 0 && (rest < 0) != (b.real < 0));
    tunectl1_value below = tunectl1_floor(tunectl1_real(about));
    return tunectl1_real(below.kind == 'i' ? below.real + (about - below.real > 0.5) : about);
}
static inline tunectl1_value tunectl1_cdiv(tunectl1_value a, tunectl1_value b) {
    if (tunectl1_kind(a, b) != 'i')
        return tunectl1_neg(tunectl1_floor_div(tunectl1_neg(tunectl1_float(a)), b));
    return tunectl1_add(tunectl1_floor_div(a, b), tunectl1_int(tunectl1_mod(a, b).integer != 0));
}
static inline tunectl1_value tunectl1_round_up(tunectl1_value a, tunectl1_value b) {
    return a.kind == 'i' && b.integer == -1 ? a : tunectl1_mul(tunectl1_cdiv(a, b), b);
}

static inline tunectl1_value tunectl1_bits(tunectl1_value a, tunectl1_value b, long long bits) {
    return tunectl1_kind(a, b) == 'i' ? tunectl1_int(bits) : tunectl1_failed();
}
static inline tunectl1_value tunectl1_bit_and(tunectl1_value a, tunectl1_value b) {
    return tunectl1_bits(a, b, a.integer & b.integer);
}
static inline tunectl1_value tunectl1_bit_or(tunectl1_value a, tunectl1_value b) {
    return tunectl1_bits(a, b, a.integer | b.integer);
}
static inline tunectl1_value tunectl1_bit_xor(tunectl1_value a, tunectl1_value b) {
    return tunectl1_bits(a, b, a.integer ^ b.integer);
}
static inline tunectl1_value tunectl1_invert(tunectl1_value a) {
    return tunectl1_bits(a, a, ~a.integer);
}
static inline tunectl1_value tunectl1_shr(tunectl1_value a, tunectl1_value b) {
    return b.integer < 0 ? tunectl1_failed()
                         : tunectl1_bits(a, b, a.integer >> (b.integer < 63 ? b.integer : 63));
}
static inline tunectl1_value tunectl1_shl(tunectl1_value a, tunectl1_value b) {
    a = b.integer < 0 ? tunectl1_failed() : tunectl1_bits(a, b, a.integer);
    for (long long i = 0; i < b.integer && a.integer; i++)
        a = tunectl1_add(a, a);
    return a;
}

typedef struct {
    const char *name; /* NULL ends a table */
    int bytes;
} tunectl1_type;

static inline tunectl1_value tunectl1_sizeof(tunectl1_value a, const tunectl1_type *types) {
    for (; a.kind == 't' && types->name; types++)
        if (strcmp(a.token, types->name) == 0)
            return tunectl1_int(types->bytes);
    return tunectl1_failed();
}

/* Whether a config can run a shape, and whether its build in this header is the one for it. */
typedef struct {
    int allowed, built;
} tunectl1_fit;

static inline void tunectl1_require(tunectl1_fit *fit, tunectl1_value rule) {
    fit->allowed &= tunectl1_is_true(rule);
}
static inline void tunectl1_built_for(tunectl1_fit *fit, tunectl1_value is, tunectl1_value was) {
    fit->allowed &= is.kind != 'f';
    fit->built &= tunectl1_is_true(tunectl1_eq(is, was));
}
static inline unsigned tunectl1_size(tunectl1_fit *fit, tunectl1_value size, long long least,
                                     long long most) {
    size = tunectl1_whole_if_it_is(size);
    fit->allowed &= size.kind == 'i' && size.integer >= least && size.integer <= most;
    return (unsigned)size.integer;
}

/* Multiplies by the ratio of two sizes. Tokens that differ are further apart than any sizes. */
typedef struct {
    int differing, mismatches;
    double ratio;
} tunectl1_distance;

static inline void tunectl1_measure(tunectl1_distance *far, tunectl1_value a, tunectl1_value b) {
    double low = a.real < b.real ? a.real : b.real, high = a.real < b.real ? b.real : a.real;
    int differ = !tunectl1_is_true(tunectl1_eq(a, b));
    far->differing += differ;
    far->mismatches += differ && !tunectl1_kind(a, b);
    far->ratio *= low > 0 ? high / low : 1 + (high - low);
}
static inline int tunectl1_is_nearer(tunectl1_distance a, tunectl1_distance b) {
    if (a.mismatches != b.mismatches)
        return a.mismatches < b.mismatches;
    return a.ratio != b.ratio ? a.ratio < b.ratio : !a.differing && b.differing;
}

/* Fills in what `asked` leaves open, and tells whether it then is the tuned device. */
static inline int tunectl1_complete(const tunectl_device *asked, const tunectl_device *tuned,
                                    tunectl_device *both) {
    *both = asked ? *asked : *tuned;
    both->arch = both->arch ? both->arch : tuned->arch;
    both->sm_count = both->sm_count ? both->sm_count : tuned->sm_count;
    both->max_shared = both->max_shared ? both->max_shared : tuned->max_shared;
    return both->arch == tuned->arch && (!both->name || (strcmp(both->name, tuned->name) == 0 &&
                                                         both->sm_count == tuned->sm_count));
}
#endif
