#include "model/cuda_target.h"

#include <stdio.h>
#include <string.h>

enum { FIRST_ARCH_WITH_FEATURES = 90, FIRST_ARCH_WITH_FAMILY = 100, TURING = 75 };

#define LIST_SEPARATORS ",[]\"'\\ "

static const char *const feature_suffixes[] = {"", "f", "a"};

struct cuda_arch cuda_arch_parse(const char *name, const char *prefix) {
    const char *number = name && text_starts(name, prefix) ? name + strlen(prefix) : "";
    size_t digits = strspn(number, "0123456789");
    for (size_t i = 0; (digits == 2 || digits == 3) && i < ARRAY_LEN(feature_suffixes); i++)
        if (text_equal(number + digits, feature_suffixes[i]))
            return (struct cuda_arch){(int)strtol(number, NULL, 10), (enum cuda_features)i};
    return (struct cuda_arch){0};
}

struct short_text cuda_arch_name(struct cuda_arch arch, const char *prefix) {
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%s%d%s", prefix, arch.number,
             feature_suffixes[arch.features]);
    return name;
}

struct cuda_arch cuda_code_parse(const char *name) {
    return cuda_arch_parse(name, "sm_");
}

struct short_text cuda_code_name(struct cuda_arch arch) {
    return cuda_arch_name(arch, "sm_");
}

bool cuda_arch_equal(struct cuda_arch a, struct cuda_arch b) {
    return a.number == b.number && a.features == b.features;
}

struct cuda_target cuda_target_default(int device_arch) {
    struct cuda_arch arch = {device_arch, device_arch >= FIRST_ARCH_WITH_FEATURES
                                              ? FEATURES_SPECIFIC
                                              : FEATURES_PORTABLE};
    return (struct cuda_target){arch, arch};
}

char *cuda_target_option(struct cuda_target target) {
    return xprintf("-gencode=arch=%s,code=%s", cuda_arch_name(target.source, "compute_").text,
                   cuda_code_name(target.code).text);
}

enum option_kind { OPTION_OTHER, OPTION_ARCH, OPTION_CODE, OPTION_GENCODE };

struct option {
    enum option_kind kind;
    const char *value; /* of one that names a target */
    size_t words;
};

static struct option option_at(const struct strings *flags, size_t index) {
    const char *word = flags->items[index], *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    enum option_kind kind = text_is_any(name, "-arch --gpu-architecture")   ? OPTION_ARCH
                            : text_is_any(name, "-code --gpu-code")         ? OPTION_CODE
                            : text_is_any(name, "-gencode --generate-code") ? OPTION_GENCODE
                                                                            : OPTION_OTHER;
    /* What follows -Xptxas and the like is another program's option. */
    bool forwards = text_starts(name, "-X") || text_ends(name, "-options");
    if (!equals && (kind || forwards) && index + 1 < flags->count)
        return (struct option){kind, flags->items[index + 1], 2};
    return (struct option){kind, equals ? equals + 1 : "", 1};
}

/* What a fat binary would hold. A `code` of number 0 is PTX, which the driver compiles. */
struct images {
    struct cuda_target *items;
    size_t count;
};

static void images_release(struct images *images) {
    free(images->items);
}
#define AUTO_IMAGES __attribute__((cleanup(images_release)))

static bool refuse_name(const char *name, struct error *err) {
    error_set(err, ERROR_SPEC, "'%s' is not a CUDA target", name);
    return error_hint(err, "write -arch=sm_90, -arch=native or "
                           "-gencode arch=compute_100f,code=sm_100f");
}

static bool is_real(struct cuda_arch arch) {
    return arch.number >= (arch.features == FEATURES_FAMILY     ? FIRST_ARCH_WITH_FAMILY
                           : arch.features == FEATURES_SPECIFIC ? FIRST_ARCH_WITH_FEATURES
                                                                : 1);
}

static bool ptx_suits(struct cuda_arch source, int arch) {
    return source.features == FEATURES_SPECIFIC
               ? source.number == arch
               : source.number <= arch &&
                     (source.features == FEATURES_PORTABLE || source.number / 10 == arch / 10);
}

static bool code_runs_on(struct cuda_arch code, int arch) {
    return code.number / 10 == arch / 10 && ptx_suits(code, arch);
}

static bool add_images(struct images *images, const char *virtual, const struct strings *codes,
                       struct error *err) {
    struct cuda_arch source = cuda_arch_parse(virtual, "compute_");
    if (!is_real(source) || !codes->count) {
        error_set(err, ERROR_SPEC, "a target in two parts needs a compute_NN and a code, not '%s'",
                  virtual);
        return error_hint(err, "write -arch=sm_90 alone, or -gencode arch=compute_90,code=sm_90");
    }
    for (size_t i = 0; i < codes->count; i++) {
        const char *name = codes->items[i];
        struct cuda_arch code = cuda_code_parse(name);
        if (text_starts(name, "lto_"))
            continue; /* for the linker; no device runs it */
        if (!is_real(code) && !is_real(cuda_arch_parse(name, "compute_")))
            return refuse_name(name, err);
        if (code.number && source.features == FEATURES_FAMILY)
            code.features = MAX(code.features, source.features);
        if (code.number && (!ptx_suits(source, code.number) || code.features < source.features)) {
            error_set(err, ERROR_SPEC, "%s cannot be compiled to %s", virtual, name);
            return error_hint(err, "give `arch` and `code` the same number and letter");
        }
        *APPEND(images->items, images->count) = (struct cuda_target){source, code, true};
    }
    return true;
}

/* Reads "arch=compute_90,code=[sm_90,compute_90]". The caller frees the `arch` that it gives. */
static char *split_gencode(const char *value, struct strings *codes) {
    AUTO_STRINGS struct strings parts = strings_of_parts(value, LIST_SEPARATORS);
    const char *virtual = value;
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        const char *code = text_starts(part, "code=") ? part + strlen("code=") : part;
        if (text_starts(part, "arch=") && virtual == value)
            virtual = part + strlen("arch=");
        else if (*code)
            strings_add(codes, code);
    }
    return xstrdup(virtual);
}

static bool add_lone_arch(struct images *images, const char *name, int device_arch,
                          struct error *err) {
    struct cuda_arch code = cuda_code_parse(name);
    if (text_is_any(name, "native all all-major")) {
        bool is_major = text_equal(name, "all-major") && device_arch != TURING;
        code.number = is_major ? device_arch / 10 * 10 : device_arch;
        if (!device_arch)
            return true;
    }
    struct cuda_arch source = code.number ? code : cuda_arch_parse(name, "compute_");
    if (!is_real(source))
        return refuse_name(name, err);
    *APPEND(images->items, images->count) = (struct cuda_target){source, code, true};
    if (code.number)
        *APPEND(images->items, images->count) = (struct cuda_target){source, .is_given = true};
    return true;
}

/* As nvcc: the last -arch counts, -code belongs to it, and each -gencode adds to them. */
static bool read_images(const struct strings *flags, int device_arch, struct images *images,
                        struct error *err) {
    AUTO_STRINGS struct strings codes = {0};
    const char *arch = NULL;
    bool has_code = false;
    for (size_t i = 0; i < flags->count; i += option_at(flags, i).words) {
        struct option option = option_at(flags, i);
        has_code |= option.kind == OPTION_CODE;
        if (option.kind == OPTION_ARCH) {
            arch = option.value;
        } else if (option.kind == OPTION_CODE) {
            strings_split(&codes, option.value, LIST_SEPARATORS);
        } else if (option.kind == OPTION_GENCODE) {
            AUTO_STRINGS struct strings own = {0};
            AUTO_FREE char *virtual = split_gencode(option.value, &own);
            if (!add_images(images, virtual, &own, err))
                return false;
        }
    }
    if (has_code)
        return add_images(images, arch ? arch : "-code alone", &codes, err);
    return !arch || add_lone_arch(images, arch, device_arch, err);
}

/* Machine code goes before PTX, then the later architecture, then the one with more features. */
static int rank_on(struct cuda_target image, int device_arch) {
    bool is_ptx = !image.code.number;
    struct cuda_arch arch = is_ptx ? image.source : image.code;
    if (is_ptx ? !ptx_suits(arch, device_arch) : !code_runs_on(arch, device_arch))
        return 0;
    return (is_ptx ? 0 : 10000) + arch.number * 10 + (int)arch.features;
}

static void list_archs(const struct images *images, struct strings *into) {
    for (size_t i = 0; i < images->count; i++) {
        struct cuda_target image = images->items[i];
        strings_add_once(into, cuda_code_name(image.code.number ? image.code : image.source).text);
    }
}

bool cuda_target_choose(const struct strings *flags, int device_arch, struct cuda_target *out,
                        struct error *err) {
    AUTO_IMAGES struct images images = {0};
    struct cuda_target best = cuda_target_default(device_arch);
    if (!cuda_flags_name_target(flags)) {
        *out = best;
        return true;
    }
    if (!read_images(flags, device_arch, &images, err))
        return false;
    int best_rank = 0;
    for (size_t i = 0; i < images.count; i++) {
        int rank = rank_on(images.items[i], device_arch);
        if (rank > best_rank)
            best = images.items[i], best_rank = rank;
    }
    if (!best_rank) {
        AUTO_STRINGS struct strings archs = {0};
        list_archs(&images, &archs);
        AUTO_FREE char *listed = strings_join(&archs, ", ");
        AUTO_FREE char *option = cuda_target_option(best);
        error_set(err, ERROR_SPEC, "code for %s cannot run on an sm_%d device",
                  archs.count ? listed : "the linker", device_arch);
        return error_hint(err,
                          "add %s to `flags`, remove the target to get each device's own, or "
                          "leave this device out",
                          option);
    }
    if (!best.code.number)
        best.code = (struct cuda_arch){device_arch, best.source.features};
    *out = best;
    return true;
}

bool cuda_flags_name_target(const struct strings *flags) {
    for (size_t i = 0; i < flags->count; i += option_at(flags, i).words)
        if (option_at(flags, i).kind)
            return true;
    return false;
}

void cuda_flags_list_archs(const struct strings *flags, struct strings *into) {
    AUTO_IMAGES struct images images = {0};
    struct error ignored; /* a plan reports it */
    if (read_images(flags, 0, &images, &ignored))
        list_archs(&images, into);
}

bool cuda_flags_name_only_defaults(const struct strings *flags) {
    AUTO_IMAGES struct images images = {0};
    struct error ignored;
    bool only = read_images(flags, TURING, &images, &ignored) && images.count;
    for (size_t i = 0; only && i < images.count; i++)
        only = images.items[i].source.features == FEATURES_SPECIFIC;
    return only;
}

void cuda_flags_without_targets(const struct strings *flags, struct strings *into) {
    for (size_t i = 0; i < flags->count;) {
        struct option option = option_at(flags, i);
        for (size_t end = i + option.words; i < end; i++)
            if (!option.kind)
                strings_add(into, flags->items[i]);
    }
}

void cuda_flags_for_export(const struct strings *flags, int device_arch, struct strings *into) {
    for (size_t i = 0; i < flags->count; i += option_at(flags, i).words) {
        struct option option = option_at(flags, i);
        AUTO_STRINGS struct strings codes = {0};
        if (option.kind == OPTION_ARCH && text_equal(option.value, "native")) {
            strings_adopt(into, xprintf("-arch=sm_%d", device_arch));
        } else if (option.kind == OPTION_CODE) {
            strings_split(&codes, option.value, LIST_SEPARATORS);
            for (size_t k = 0; k < codes.count; k++)
                strings_adopt(into, xprintf("-code=%s", codes.items[k]));
        } else if (option.kind == OPTION_GENCODE && strpbrk(option.value, "[\"'")) {
            AUTO_FREE char *virtual = split_gencode(option.value, &codes);
            for (size_t k = 0; k < codes.count; k++)
                strings_adopt(into, xprintf("-gencode=arch=%s,code=%s", virtual, codes.items[k]));
        } else {
            for (size_t k = 0; k < option.words; k++)
                strings_add(into, flags->items[i + k]);
        }
    }
}
