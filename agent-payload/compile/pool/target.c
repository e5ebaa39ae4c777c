#include "base/fs.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/std_headers.h"
#include "compile/toolchain/unused_params.h"
#include "model/device.h"
#include "platform/devices.h"

#include <string.h>

/* Raised when the text that compilers are given, their options or the stored records change. */
#define BUILD_FORMAT "5"

static char *arch_with_features(const char *arch) {
    struct cuda_arch named = cuda_code_parse(arch);
    return xstrdup(named.features ? arch
                                  : cuda_code_name(cuda_target_default(named.number).code).text);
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

static bool write_std_headers(struct pool *pool, const struct compiler *compilers,
                              struct error *err) {
    AUTO_FREE char *dir = build_store_path(pool->store, "include");
    while (compilers && compilers->toolchain->dialect != DIALECT_BARE_CUDA)
        compilers = compilers->next;
    if (compilers && !pool->has_std_headers)
        pool->has_std_headers = std_headers_write(dir, err);
    return !compilers || pool->has_std_headers;
}

static bool find_compilers(struct target *target, const struct toolchain *wanted,
                           struct compiler **out, struct error *err) {
    const struct pool_options *options = &target->pool->options;
    struct toolchain_site site = {options->cuda_home, options->env, options->cache_dir,
                                  &target->libraries};
    if (!compilers_for(target->problem, wanted, &site, target->arch, out, err))
        return false;
    if ((*out)->toolchain->language == LANGUAGE_C) {
        AUTO_JSON json_t *processor = cpu_describe();
        target->processor = json_digest(processor);
    }
    return true;
}

#define T struct target_notes
static const struct json_field note_fields[] = {
    JSON_FIELD(T, compiler), JSON_FIELD(T, reason), JSON_OPTIONAL(T, alone), {0}};
#undef T

/* The notes outlast a change of values or shapes, but not of anything that is compiled. */
static void read_notes(struct target *target) {
    static const char *const keys[] = {"kernel", "flags", "prelude", "defines", "include"};
    AUTO_JSON json_t *identity =
        json_pack("{ss}", "notes", target_key_for(target, target->candidates, NULL).hex);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_shared(identity, keys[i], json_object_get(target->problem->document, keys[i]));
    target->notes_key = json_digest(identity);
    target->stored_notes = build_store_get(target->pool->store, target->notes_key.hex);
    json_fields_read(note_fields, target->stored_notes, &target->notes);
}

static void write_notes(const struct target *target) {
    AUTO_JSON json_t *record = json_fields_write(note_fields, &target->notes, json_object());
    build_store_put(target->pool->store, target->notes_key.hex, record, true);
}

void target_decide(struct target *target, struct compiler *compiler, const char *reason,
                   bool remember) {
    target->compiler = compiler;
    target->builder.toolchain = compiler_identity(compiler);
    target->builder.reason = xstrdup_or_null(reason);
    if (!remember)
        return;
    target->notes.compiler = compiler->toolchain->name;
    target->notes.reason = target->builder.reason;
    write_notes(target);
}

/* The compiler of that toolchain in a list, or NULL. */
static struct compiler *among(struct compiler *list, const struct toolchain *toolchain) {
    while (list && list->toolchain != toolchain)
        list = list->next;
    return list;
}

static void decide_if_plain(struct target *target, bool is_auto) {
    struct compiler *first = target->candidates;
    struct compiler *noted = among(first, toolchain_named(target->notes.compiler));
    const struct toolchain *usual = toolchain_next(NULL, first->toolchain->language);
    AUTO_FREE char *lack =
        xprintf("using %s: this host has no usable %s", first->toolchain->title, usual->title);
    if (!first->next)
        target_decide(target, first, is_auto && first->toolchain != usual ? lack : NULL, false);
    else if (noted)
        target_decide(target, noted, target->notes.reason, false);
}

static bool set_up(struct target *target, const char *root, const char *compiler,
                   struct error *err) {
    const struct toolchain *wanted = toolchain_named(compiler);
    for (size_t i = 0; i < target->pool->targets.count; i++) {
        const struct target *other = target->pool->targets.items[i];
        if (other->problem == target->problem)
            target->libraries = other->libraries;
    }
    if (!find_compilers(target, wanted, &target->candidates, err) ||
        !copy_sources(target, root, err) ||
        !write_std_headers(target->pool, target->candidates, err) ||
        !unused_params_check(target->problem, target->candidates, err))
        return false;
    read_notes(target);
    decide_if_plain(target, !wanted);
    return true;
}

static bool may_reach_features(const char *text) {
    static const char *const signs[] = {"asm",   "__CUDA_ARCH_F", "__CUDA_ARCH_S",
                                        "_HAS_", "__nvvm",        NULL};
    return text_any(text_holds, text, signs);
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
    target->notes.alone = true;
    write_notes(target);
    for (size_t i = 0; i < target->pool->groups.count; i++) {
        struct batch_group *group = target->pool->groups.items[i];
        if (group->target == target)
            batch_group_fall_back(group, MODE_ALONE);
    }
}

static const struct builder_ops pool_ops = {pending_build_submit, pool_appetite, pool_cancel,
                                            stop_batching, may_use_features};

bool pool_target(struct pool *pool, const struct problem *problem, const char *root,
                 const char *arch, const char *compiler, struct builder **out, struct error *err) {
    if (!pool->store) {
        *err = pool->store_error;
        return false;
    }
    if (problem->language != LANGUAGE_C && !(arch && arch_number(arch)))
        return error_set(err, ERROR_HOST, "'%s' is not a CUDA architecture", arch ? arch : "");
    AUTO_FREE char *name = xprintf("sources-%zu", pool->targets.count);
    struct target *target = xmalloc(sizeof *target);
    *target =
        (struct target){.builder.ops = &pool_ops,
                        .pool = pool,
                        .problem = problem,
                        .arch = problem->language == LANGUAGE_C ? NULL : arch_with_features(arch),
                        .tree = build_store_path(pool->store, name)};
    if (!set_up(target, root, toolchain_named(compiler) ? compiler : problem->compiler, err)) {
        fs_remove_tree(target->tree);
        target_free(target);
        return false;
    }
    queue_push(&pool->targets, target);
    *out = &target->builder;
    return true;
}

void target_free(struct target *target) {
    for (size_t i = 0; i < target->builds.count; i++)
        pending_build_free(target->builds.items[i]);
    queue_release(&target->builds);
    compiler_free(target->candidates);
    compiler_free(target->others);
    json_decref(target->stored_notes);
    json_decref(target->builder.toolchain);
    json_decref(target->builder.read);
    source_set_release(&target->sources);
    free(target->arch);
    free(target->tree);
    free(target->builder.reason);
    free(target);
}

/* Looks for one if the target has none yet. NULL if the host has none either. */
static struct compiler *compiler_of(struct target *target, const struct toolchain *toolchain,
                                    struct error *err) {
    struct compiler *compiler = among(target->candidates, toolchain);
    compiler = compiler ? compiler : among(target->others, toolchain);
    if (compiler || !find_compilers(target, toolchain, &compiler, err))
        return compiler;
    if (toolchain->language == LANGUAGE_C) /* host code may include the toolkit's headers */
        strings_add_all(&compiler->include_dirs, &target->candidates->include_dirs);
    compiler->next = target->others;
    target->others = compiler;
    return compiler;
}

struct compiler *target_next_compiler(struct target *target, const struct compiler *failed) {
    if (toolchain_named(target->problem->compiler))
        return NULL;
    const struct toolchain *toolchain = failed->toolchain;
    struct compiler *next = NULL;
    struct error ignored;
    while (!next && (toolchain = toolchain_next(toolchain, toolchain->language)))
        next = compiler_of(target, toolchain, &ignored);
    return next;
}

struct compiler *target_host_compiler(struct target *target, const char *source,
                                      struct error *err) {
    bool is_cuda = target->arch && !text_ends(source, ".c") && !text_ends(source, ".cpp") &&
                   !text_ends(source, ".cc");
    const struct toolchain *toolchain = NULL;
    struct compiler *compiler = NULL;
    while (is_cuda && !compiler && (toolchain = toolchain_next(toolchain, LANGUAGE_CUDA)))
        compiler = toolchain->builds_host_code ? compiler_of(target, toolchain, err) : NULL;
    return compiler ? compiler : compiler_of(target, toolchain_next(NULL, LANGUAGE_C), err);
}

struct digest target_key_for(const struct target *target, const struct compiler *compiler,
                             const struct unit_request *request) {
    bool is_native = compiler->toolchain->language == LANGUAGE_C;
    AUTO_JSON json_t *identity =
        json_pack("[ssooo]", target->key.hex, is_native ? target->processor.hex : "",
                  compiler_identity(compiler), strings_to_json(&compiler->include_dirs),
                  request ? unit_request_write(request) : json_null());
    return json_digest(identity);
}
