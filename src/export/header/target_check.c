/* A CUDA build can miss a winner's target in two ways. It may lack the architecture, which
 * __CUDA_ARCH_LIST__ shows. Or it may have sm_90 where sm_90a is needed, and that the preprocessor
 * cannot tell: -arch=sm_90a, which is right, also makes a pass for plain compute_90, with the very
 * macros of -arch=sm_90. Only the wrong build turns that pass into machine code. So the pass gets a
 * kernel that calls an undefined function, and ptxas stops with that function's name. A kernel
 * that cannot pass for compute_90 at all needs no such detour. */
#include "export/header/target_check.h"

#include <ctype.h>
#include <string.h>

#define ANY_TARGET "TUNECTL_ANY_TARGET"
#define FOR_DEVICE "defined(__CUDA_ARCH__) && !defined(" ANY_TARGET ")"

static const char arch_list_macros[] =
    "#ifndef TUNECTL1_BUILDS\n"
    "#define TUNECTL1_BUILDS(low, high) TUNECTL1_ANY_16(low, high, __CUDA_ARCH_LIST__)\n"
    "#define TUNECTL1_ANY_16(low, high, ...) \\\n"
    "    TUNECTL1_ANY_OF(low, high, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)\n"
    "#define TUNECTL1_ANY_OF(x, y, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) \\\n"
    "    (TUNECTL1_ANY_4(x, y, a, b, c, d) || TUNECTL1_ANY_4(x, y, e, f, g, h) || \\\n"
    "     TUNECTL1_ANY_4(x, y, i, j, k, l) || TUNECTL1_ANY_4(x, y, m, n, o, p))\n"
    "#define TUNECTL1_ANY_4(x, y, a, b, c, d) \\\n"
    "    ((x <= a && a <= y) || (x <= b && b <= y) || (x <= c && c <= y) || (x <= d && d <= y))\n"
    "#endif\n";

/* Declared in every pass, since the host's pass must know each kernel of the last one. */
static const char refusing_kernel[] =
    "#if defined(__NVCC__) && defined(__CUDACC__) && !defined(TUNECTL1_NEEDS_%1$s)\n"
    "#define TUNECTL1_NEEDS_%1$s\n"
    "extern \"C\" __device__ void the_tuned_kernel_needs_%1$s__compile_it_with_arch_%1$s();\n"
    "extern \"C++\" {\n"
    "template <int> __global__ void tunectl1_refuse_%1$s() {\n"
    "    the_tuned_kernel_needs_%1$s__compile_it_with_arch_%1$s();\n"
    "}\n"
    "template <int> constexpr int tunectl1_needs_%1$s() { return (void)&tunectl1_refuse_%1$s<0>, "
    "0; }\n"
    "}\n"
    "#endif\n";

static struct cuda_arch needed_arch(const struct tuned_winner *winner) {
    return winner->rebuild.needed.source;
}

void target_check_declare(struct buf *into, const struct tuned_kernel *tuned) {
    AUTO_STRINGS struct strings names = {0};
    bool any = false;
    for (size_t i = 0; i < tuned->winner_count; i++) {
        struct cuda_arch arch = needed_arch(&tuned->winners[i]);
        any |= arch.number != 0;
        if (arch.features != FEATURES_PORTABLE && !tuned->winners[i].rebuild.notes.fails_without)
            strings_add_once(&names, cuda_code_name(arch).text);
    }
    buf_puts(into, any ? arch_list_macros : "");
    for (size_t i = 0; i < names.count; i++)
        buf_printf(into, refusing_kernel, names.items[i]);
    buf_puts(into, any ? "\n" : "");
}

static void append_if_no_device_is_served(struct buf *into, const struct tuned_kernel *tuned) {
    AUTO_STRINGS struct strings terms = {0};
    for (size_t i = 0; i < tuned->winner_count; i++) {
        const struct rebuild *rebuild = &tuned->winners[i].rebuild;
        struct cuda_arch arch = rebuild->needed.source;
        bool is_exact = rebuild->needed.is_given || arch.features == FEATURES_SPECIFIC;
        int high = is_exact ? arch.number : rebuild->plan->point.device.arch;
        AUTO_FREE char *term =
            xprintf("TUNECTL1_BUILDS(%d, %d)", is_exact ? high * 10 : high / 10 * 100, high * 10);
        strings_add_once(&terms, term);
    }
    AUTO_FREE char *served = strings_join(&terms, " || ");
    buf_printf(into, "#if " FOR_DEVICE " && defined(__CUDA_ARCH_LIST__) && \\\n    !(%s)\n",
               served);
}

static void append_if_features_lack(struct buf *into, struct cuda_arch arch) {
    buf_printf(into,
               "#elif " FOR_DEVICE " && __CUDA_ARCH__ == %d && \\\n"
               "    !defined(__CUDA_ARCH_%sSPECIFIC__) && !defined(__CUDA_ARCH_FEAT_SM%d_ALL)",
               arch.number * 10, arch.features == FEATURES_FAMILY ? "FAMILY_" : "", arch.number);
}

static char *cuda_message(const struct tuned_kernel *tuned, struct cuda_target target) {
    AUTO_FREE char *option = cuda_target_option(target);
    AUTO_FREE char *kernel = c_name(tuned->problem->name);
    return xprintf("%s was tuned for %s: compile it with %s, or define " ANY_TARGET, kernel,
                   cuda_code_name(target.code).text, option);
}

/* Whether the winner needs a target that no earlier one of its build does. */
static bool adds_need(const struct tuned_kernel *tuned, const struct tuned_winner *winner) {
    for (const struct tuned_winner *other = tuned->winners; other < winner; other++)
        if (other->build == winner->build &&
            cuda_arch_equal(needed_arch(other), needed_arch(winner)))
            return false;
    return needed_arch(winner).number;
}

static void check_cuda_build(struct buf *into, const struct tuned_kernel *tuned, size_t build) {
    bool has_begun = false;
    for (const struct tuned_winner *winner = tuned->winners;
         winner < tuned->winners + tuned->winner_count; winner++) {
        if (winner->build != build || !adds_need(tuned, winner))
            continue;
        AUTO_FREE char *message = cuda_message(tuned, winner->rebuild.needed);
        if (!has_begun) {
            append_if_no_device_is_served(into, tuned);
            buf_printf(into, "#error \"%s\"\n", message);
        }
        has_begun = true;
        if (needed_arch(winner).features == FEATURES_PORTABLE)
            continue;
        append_if_features_lack(into, needed_arch(winner));
        if (winner->rebuild.notes.fails_without) {
            buf_printf(into, "\n#error \"%s\"\n", message);
            continue;
        }
        buf_printf(into,
                   "\n#ifdef __NVCC__\nstatic_assert(!tunectl1_needs_%s<0>(), \"\");\n"
                   "#else\n#error \"%s\"\n#endif\n",
                   cuda_code_name(needed_arch(winner)).text, message);
    }
    buf_puts(into, has_begun ? "#endif\n" : "");
}

/* What a build for this device has: what `build` needs there if it won, else what any winner does.
 */
static char *c_condition(const struct tuned_kernel *tuned, size_t device, size_t build) {
    bool has_won = false;
    for (size_t i = 0; i < tuned->winner_count; i++)
        has_won |= tuned->winners[i].device == device && tuned->winners[i].build == build;
    AUTO_STRINGS struct strings macros = {0};
    for (const struct tuned_winner *winner = tuned->winners;
         winner < tuned->winners + tuned->winner_count; winner++)
        for (size_t k = 0; winner->device == device && (winner->build == build || !has_won) &&
                           k < winner->rebuild.needed_macros.count;
             k++)
            strings_add_once(&macros, winner->rebuild.needed_macros.items[k]);
    AUTO_FREE char *machine = c_name(tuned->devices[device]->arch);
    AUTO_FREE char *all = strings_join(&macros, ") && defined(");
    return macros.count ? xprintf("!(defined(%s))", all) : xprintf("!defined(__%s__)", machine);
}

static void check_c_build(struct buf *into, const struct tuned_kernel *tuned, size_t build) {
    const struct rebuild *needy = NULL;
    for (size_t i = tuned->winner_count; i--;)
        if (tuned->winners[i].build == build && tuned->winners[i].rebuild.needed_macros.count)
            needy = &tuned->winners[i].rebuild;
    if (!needy)
        return;
    buf_puts(into, "#if !defined(" ANY_TARGET ")");
    for (size_t i = 0; i < tuned->device_count; i++) {
        AUTO_FREE char *condition = c_condition(tuned, i, build);
        buf_printf(into, " && \\\n    %s", condition);
    }
    AUTO_STRINGS struct strings options = {0};
    const struct strings *lists[] = {&needy->options, &needy->flags};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (size_t k = 0; k < lists[i]->count; k++)
            if (text_starts(lists[i]->items[k], "-m"))
                strings_add(&options, lists[i]->items[k]);
    AUTO_FREE char *macros = strings_join(&needy->needed_macros, " ");
    AUTO_FREE char *listed = strings_join(&options, " ");
    AUTO_FREE char *message =
        xprintf("%s was tuned with %s: compile it with %s, or define " ANY_TARGET,
                tuned->problem->name, macros, listed);
    buf_puts(into, "\n#error ");
    c_string(into, message);
    buf_puts(into, "\n#endif\n");
}

void target_check_build(struct buf *into, const struct tuned_kernel *tuned, size_t build) {
    (tuned->problem->language == LANGUAGE_CUDA ? check_cuda_build : check_c_build)(into, tuned,
                                                                                   build);
}

/* Where a template argument starts that is a number, or NULL. */
static const char *first_number(const char *kernel) {
    for (const char *at = kernel; (at = strpbrk(at, "<,"));) {
        at += 1 + strspn(at + 1, " ");
        if (isdigit((unsigned char)*at) || text_starts(at, "true") || text_starts(at, "false"))
            return at;
    }
    return NULL;
}

/* The macro may be expanded where no declaration can stand. So a template argument gets the call
 * that instantiates the refusing kernel, in a way that keeps its value and its type. */
static void append_refusing_kernels(struct buf *into, const struct tuned_kernel *tuned,
                                    struct cuda_arch arch) {
    for (size_t i = 0; i < tuned->kernels.count; i++) {
        const char *kernel = tuned->kernels.items[i], *number = first_number(kernel);
        size_t length = number ? strcspn(number, ",>") : 0;
        if (number)
            buf_printf(into, " \\\n    X(%zu, %.*s((void)tunectl1_needs_%s<0>(), %.*s)%s)", i,
                       (int)(number - kernel), kernel, cuda_code_name(arch).text, (int)length,
                       number, number + length);
        else
            buf_printf(into, " \\\n    X(%zu, %s)", i, kernel);
    }
    buf_putc(into, '\n');
}

static void append_failing_kernels(struct buf *into, const char *prefix, const char *message) {
    buf_printf(into,
               "#undef %1$s_KERNELS\n#define %1$s_KERNELS(X) _Pragma(\"GCC error \\\"%2$s\\\"\")\n",
               prefix, message);
}

void target_check_kernels(struct buf *into, const struct tuned_kernel *tuned,
                          const char *macro_prefix) {
    AUTO_FREE char *kernels = strings_join(&tuned->kernels, " ");
    AUTO_STRINGS struct strings seen = {0};
    if (!strchr(kernels, '<'))
        return; /* naming a kernel that is no template compiles nothing */
    for (const struct tuned_winner *winner = tuned->winners;
         winner < tuned->winners + tuned->winner_count; winner++) {
        struct cuda_arch arch = needed_arch(winner);
        if (!arch.number || strings_contain(&seen, cuda_code_name(arch).text))
            continue;
        AUTO_FREE char *message = cuda_message(tuned, winner->rebuild.needed);
        if (!seen.count) {
            append_if_no_device_is_served(into, tuned);
            append_failing_kernels(into, macro_prefix, message);
        }
        strings_add(&seen, cuda_code_name(arch).text);
        if (arch.features == FEATURES_PORTABLE)
            continue;
        append_if_features_lack(into, arch);
        if (winner->rebuild.notes.fails_without) {
            buf_putc(into, '\n');
            append_failing_kernels(into, macro_prefix, message);
            continue;
        }
        buf_printf(into, " && defined(__NVCC__)\n#undef %1$s_KERNELS\n#define %1$s_KERNELS(X)",
                   macro_prefix);
        append_refusing_kernels(into, tuned, arch);
    }
    buf_puts(into, seen.count ? "#endif\n" : "");
}
