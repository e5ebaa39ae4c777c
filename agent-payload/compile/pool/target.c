#include "base/fs.h"
#include "base/text.h"
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/std_headers.h"
#include "compile/toolchain/toolchain.h"
#include "compile/toolchain/toolkit.h"
#include "compile/toolchain/unused_params.h"
#include "platform/devices.h"
#include "protocol/host_files.h"

#include <string.h>

/* Raised when the text that compilers are given, their options or the outcomes change. */
#define BUILD_FORMAT "4"

static char *arch_with_features(const char *arch) {
    struct cuda_arch named = cuda_arch_parse(arch, "sm_");
    return xstrdup(
        named.features ? arch : cuda_arch_name(cuda_target_default(named.number).code, "sm_").text);
}

/* Whether the spec or the project supplies PyTorch's headers. */
static bool is_given_torch(const struct problem *problem, const struct source_set *sources) {
    AUTO_FREE char *flags =
        json_dumps(json_object_get(problem->document, "flags"), JSON_ENCODE_ANY);
    AUTO_FREE char *paths = strings_join(&sources->paths, "\n");
    return (flags && strstr(flags, "torch/include")) || strstr(paths, "ATen/") ||
           strstr(paths, "c10/");
}

static bool copy_sources(struct target *target, const char *root, struct error *err) {
    struct source_set *sources = &target->sources;
    const char *path;
    json_t *file;
    json_object_foreach (json_object_get(target->problem->document, "files"), path, file)
        if (json_object_get(file, "code"))
            strings_add(&sources->paths, path);
    if (!strings_contain(&sources->paths, target->problem->source))
        strings_add(&sources->paths, target->problem->source);
    strings_sort(&sources->paths);
    if (!source_set_read(sources, root, err))
        return false;
    if (target->arch && !is_given_torch(target->problem, sources))
        source_set_drop_torch(sources);
    if (!source_set_write(sources, target->tree, err))
        return false;
    struct sha256 hash;
    sha256_init(&hash);
    sha256_add_text(&hash, TUNECTL_VERSION " " BUILD_FORMAT);
    sha256_add_text(&hash, target->arch ? target->arch : "");
    sha256_add_text(&hash, target->arch ? std_headers_text() : "");
    for (size_t i = 0; i < sources->paths.count; i++) {
        sha256_add_text(&hash, sources->paths.items[i]);
        sha256_add_text(&hash, sources->texts.items[i]);
    }
    target->key = sha256_finish(&hash);
    return true;
}

static bool write_std_headers(struct pool *pool, struct error *err) {
    AUTO_FREE char *dir = build_store_path(pool->store, "include");
    if (!pool->std_dir && std_headers_write(dir, err))
        pool->std_dir = TAKE(dir);
    return pool->std_dir;
}

static bool find_compilers(struct target *target, const char *wanted, struct error *err) {
    AUTO_JSON json_t *compilers = NULL;
    const struct pool *pool = target->pool;
    struct toolchain_site site = {pool->options.cuda_home, pool->options.env,
                                  pool->options.cache_dir, pool->libraries};
    if (!compilers_for(target->problem, wanted, &site, target->arch, &compilers, err))
        return false;
    size_t i;
    json_t *compiler;
    json_array_foreach (compilers, i, compiler) {
        const char *name = json_get_text(compiler, "name", "");
        json_t **slot = text_equal(name, "nvrtc")  ? &target->nvrtc
                        : text_equal(name, "nvcc") ? &target->nvcc
                                                   : &target->cc;
        *slot = json_incref(compiler);
    }
    return true;
}

/* The notes outlast a change of values or shapes, but not of anything that is compiled. */
static void read_notes(struct target *target) {
    static const char *const keys[] = {"kernel", "flags", "prelude", "defines", "include"};
    AUTO_JSON json_t *identity = json_pack("{ss}", "notes", target->key.hex);
    json_set_shared(identity, "nvrtc", target->nvrtc);
    json_set_shared(identity, "nvcc", target->nvrtc ? NULL : target->nvcc);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_shared(identity, keys[i], json_object_get(target->problem->document, keys[i]));
    target->notes_key = json_digest(identity);
    target->notes = build_store_get(target->pool->store, target->notes_key.hex);
    if (!json_is_object(target->notes)) {
        json_decref(target->notes);
        target->notes = json_object();
    }
}

void target_note(struct target *target, const char *key, json_t *value) {
    json_object_set_new(target->notes, key, value);
    build_store_put(target->pool->store, target->notes_key.hex, target->notes, true);
}

void target_decide(struct target *target, const json_t *compiler, const char *reason,
                   bool remember) {
    target->compiler = compiler;
    target->builder.toolchain = toolchain_of(compiler);
    target->builder.reason = reason ? xstrdup(reason) : NULL;
    if (!remember)
        return;
    json_set_text(target->notes, "reason", reason);
    target_note(target, "compiler", json_text(json_get_text(compiler, "name", "")));
}

static void decide_if_plain(struct target *target, const char *wanted) {
    const char *noted = json_get_text(target->notes, "compiler", NULL);
    if (target->cc)
        target_decide(target, target->cc, NULL, false);
    else if (!target->nvrtc)
        target_decide(
            target, target->nvcc,
            text_equal(wanted, "auto") ? "using nvcc: this host has no usable NVRTC" : NULL, false);
    else if (!target->nvcc || text_equal(noted, "nvrtc"))
        target_decide(target, target->nvrtc, NULL, false);
    else if (text_equal(noted, "nvcc"))
        target_decide(target, target->nvcc, json_get_text(target->notes, "reason", NULL), false);
}

static bool set_up(struct target *target, const char *root, const char *compiler,
                   struct error *err) {
    if (!find_compilers(target, compiler, err) || !copy_sources(target, root, err) ||
        (target->nvrtc && !write_std_headers(target->pool, err)))
        return false;
    const json_t *cuda = target->nvrtc ? target->nvrtc : target->nvcc;
    if (!unused_params_check(target->problem, cuda ? cuda : target->cc, err))
        return false;
    read_notes(target);
    decide_if_plain(target, compiler);
    return true;
}

static void stop_batching(struct builder *builder);
static bool may_use_features(const struct builder *builder);
static const struct builder_ops pool_ops = {pool_submit, pool_appetite, pool_cancel, stop_batching,
                                            may_use_features};

bool pool_target(struct pool *pool, const struct problem *problem, const char *root,
                 const char *arch, const char *compiler, struct builder **out, struct error *err) {
    if (!pool->store) {
        *err = pool->store_error;
        return false;
    }
    if (problem->language != LANGUAGE_C && !cuda_arch_number(arch))
        return error_set(err, ERROR_HOST, "'%s' is not a CUDA architecture", arch ? arch : "");
    AUTO_FREE char *name = xprintf("sources-%zu", pool->targets.count);
    struct target *target = xmalloc(sizeof *target);
    *target =
        (struct target){.builder.ops = &pool_ops,
                        .pool = pool,
                        .problem = problem,
                        .arch = problem->language == LANGUAGE_C ? NULL : arch_with_features(arch),
                        .tree = build_store_path(pool->store, name)};
    if (!set_up(target, root, text_equal(compiler, "auto") ? problem->compiler : compiler, err)) {
        fs_remove_tree(target->tree);
        target_free(target);
        return false;
    }
    queue_push(&pool->targets, target);
    *out = &target->builder;
    return true;
}

void target_free(struct target *target) {
    for (size_t i = 0; i < target->demands.count; i++)
        demand_free(target->demands.items[i]);
    queue_release(&target->demands);
    json_t *owned[] = {target->nvrtc,
                       target->nvcc,
                       target->cc,
                       target->processor,
                       target->builder.toolchain,
                       target->notes,
                       target->builder.read};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        json_decref(owned[i]);
    source_set_release(&target->sources);
    free(target->arch);
    free(target->tree);
    free(target->builder.reason);
    free(target);
}

static bool may_reach_features(const char *text) {
    static const char *const signs[] = {"asm", "__CUDA_ARCH_F", "__CUDA_ARCH_S", "_HAS_", "__nvvm"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

static bool may_use_features(const struct builder *builder) {
    const struct target *target = target_of(builder);
    static const char harmless[] =
        "cuda.h cuda_runtime.h cuda_fp16.h cuda_bf16.h mma.h assert.h cassert float.h cfloat "
        "limits.h climits math.h cmath stddef.h cstddef stdint.h cstdint stdio.h cstdio stdlib.h "
        "cstdlib string.h cstring limits type_traits";
    const json_t *document = target->problem->document;
    AUTO_STRINGS struct strings external = {0};
    strings_add_json(&external, json_object_get(document, "external"));
    AUTO_FREE char *spec = json_canonical(document);
    bool may = may_reach_features(spec) || strstr(spec, "-include");
    for (size_t i = 0; i < external.count; i++)
        may |= !text_is_any(external.items[i], harmless);
    for (size_t i = 0; i < target->sources.texts.count; i++)
        may |= may_reach_features(target->sources.texts.items[i]);
    return may;
}

static void stop_batching(struct builder *builder) {
    struct target *target = target_of(builder);
    target_note(target, "alone", json_true());
    for (size_t i = 0; i < target->pool->families.count; i++) {
        struct family *family = target->pool->families.items[i];
        if (family->target == target)
            family_fall_back(family, WAY_ALONE);
    }
}

static const json_t *look_for_nvcc(struct target *target) {
    struct error ignored;
    return target->nvcc || find_compilers(target, "nvcc", &ignored) ? target->nvcc : NULL;
}

const json_t *target_nvcc(struct target *target) {
    return text_equal(target->problem->compiler, "nvrtc") ? NULL : look_for_nvcc(target);
}

const json_t *target_host_compiler(struct target *target, const json_t *recipe, struct error *err) {
    const char *source = json_get_text(recipe, "source", "");
    bool is_plain = !target->arch || text_ends(source, ".c") || text_ends(source, ".cpp") ||
                    text_ends(source, ".cc");
    if (!is_plain && look_for_nvcc(target))
        return target->nvcc;
    if (!target->cc) {
        if (!find_compilers(target, "cc", err))
            return NULL;
        json_set_shared(target->cc, "include",
                        json_object_get(target->nvrtc ? target->nvrtc : target->nvcc, "include"));
    }
    if (!target->processor)
        target->processor = cpu_describe();
    return target->cc;
}

struct digest target_key_for(const struct target *target, const json_t *compiler,
                             const json_t *recipe) {
    AUTO_JSON json_t *identity =
        json_pack("{ss so}", "target", target->key.hex, "toolchain", toolchain_of(compiler));
    json_set_shared(identity, "include", json_object_get(compiler, "include"));
    json_set_shared(identity, "recipe", recipe);
    json_set_shared(identity, "processor", compiler == target->cc ? target->processor : NULL);
    return json_digest(identity);
}
