#include "export/rebuild.h"

#include "base/fs.h"
#include "base/json_fields.h"
#include "model/expr/phrase.h"
#include "model/plan/plan_symbol.h"
#include "spec/bundle/paths.h"

#include <string.h>

/* A record may come from anyone's cache, so it can name a processor and nothing else. */
static bool is_machine_option(const char *word) {
    return text_starts(word, "-m") && !text_starts(word, "-mllvm") &&
           !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789=.+-_")];
}

static void init_for_c(struct rebuild *rebuild) {
    AUTO_STRINGS struct strings recorded = {0}, native = {0}, macros = {0};
    strings_add_json(&recorded, rebuild->notes.flags);
    for (size_t i = 0; i < recorded.count; i++)
        if (is_machine_option(recorded.items[i]))
            strings_add(&native, recorded.items[i]);
    bool is_x86 = text_equal(rebuild->pick->ranked->device.arch, "x86_64");
    if (!rebuild->notes.flags)
        strings_add(&native, is_x86 ? "-march=native" : "-mcpu=native");

    const struct strings *flags = &rebuild->plan->units->flags;
    bool names_model = false;
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        bool is_native = text_is_any(flag, "-march=native -mcpu=native");
        names_model |= text_starts(flag, is_x86 ? "-march=" : "-mcpu=");
        if (is_native)
            strings_add_all(&rebuild->flags, &native);
        for (size_t k = 0; text_equal(flag, "-mtune=native") && k < native.count; k++)
            if (text_starts(native.items[k], "-mtune="))
                flag = native.items[k];
        if (!is_native)
            strings_add(&rebuild->flags, flag);
    }
    strings_add(&rebuild->options, "-O2");
    if (!names_model)
        strings_add_all(&rebuild->options, &native);
    rebuild->lacks_processor = !rebuild->notes.flags && !names_model;

    strings_add_json(&macros, rebuild->notes.needs);
    for (size_t i = 0; i < macros.count; i++)
        if (text_is_name(macros.items[i]))
            strings_add(&rebuild->needed_macros, macros.items[i]);
}

static void init_for_cuda(struct rebuild *rebuild) {
    const struct plan_unit *unit = rebuild->plan->units;
    const json_t *needs = rebuild->notes.needs;
    struct cuda_arch arch = cuda_code_parse(json_string_value(json_array_get(needs, 0)));
    cuda_flags_for_export(&unit->flags, rebuild->plan->point.device.arch, &rebuild->flags);
    rebuild->needed = unit->target.is_given ? unit->target : (struct cuda_target){arch, arch};
    if (unit->target.is_given) {
        rebuild->notes.fails_without = false; /* that was found of the default target */
        return;
    }
    /* -arch=sm_90a also builds portable PTX, which a kernel that needs the features cannot be. */
    bool is_portable = unit->target.code.features == FEATURES_PORTABLE || (needs && !arch.number);
    strings_adopt(&rebuild->options,
                  is_portable ? xprintf("-arch=%s", cuda_code_name(unit->target.code).text)
                              : cuda_target_option(unit->target));
}

void rebuild_init(struct rebuild *rebuild, const struct pick *pick, const struct plan *plan) {
#define T struct build_notes
    static const struct json_field fields[] = {JSON_FIELD(T, flags),
                                               JSON_FIELD(T, needs),
                                               JSON_FIELD(T, fails_without),
                                               JSON_FIELD(T, headers_first),
                                               {0}};
#undef T
    *rebuild = (struct rebuild){pick, plan};
    json_fields_read(fields, pick->ranked->winner.build, &rebuild->notes);
    (plan->point.problem->language == LANGUAGE_CUDA ? init_for_cuda : init_for_c)(rebuild);
}

void rebuild_release(struct rebuild *rebuild) {
    strings_release(&rebuild->options);
    strings_release(&rebuild->flags);
    strings_release(&rebuild->needed_macros);
}

/* Where a file or folder of the tree that hosts get is on this machine; NULL if none travels. */
static char *local_path_of(const struct spec *spec, const char *placed) {
    size_t length = text_equal(placed, ".") ? 0 : strlen(placed);
    const char *name;
    json_t *local;
    json_object_foreach (spec->local_paths, name, local) {
        const char *path = json_string_value(local);
        if (strncmp(name, placed, length) != 0 || (length && name[length] && name[length] != '/'))
            continue;
        AUTO_FREE char *rest = xprintf("%s%s", length ? "" : "/", name + length);
        if (text_ends(path, rest))
            return xstrndup(path, strlen(path) - strlen(rest));
    }
    return NULL;
}

static char *relative_path(const char *from, const char *to) {
    AUTO_STRINGS struct strings here = {0}, there = {0}, steps = {0};
    strings_split(&here, from, "/");
    strings_split(&there, to, "/");
    size_t shared = 0;
    while (shared < MIN(here.count, there.count) &&
           text_equal(here.items[shared], there.items[shared]))
        shared++;
    for (size_t i = shared; i < here.count; i++)
        strings_add(&steps, "..");
    for (size_t i = shared; i < there.count; i++)
        strings_add(&steps, there.items[i]);
    return steps.count ? strings_join(&steps, "/") : xstrdup(".");
}

struct rebasing {
    const struct spec *spec;
    const char *base;
};

static char *rebase(void *context, const struct path_use *use) {
    const struct rebasing *rebasing = context;
    AUTO_FREE char *local = local_path_of(rebasing->spec, use->path);
    return local ? relative_path(rebasing->base, local) : NULL;
}

void rebuild_add_flags(const struct rebuild *rebuild, const char *base, struct strings *into) {
    const struct spec *spec = rebuild->pick->spec;
    const struct plan_unit *unit = rebuild->plan->units;
    AUTO_FREE char *home =
        path_parent(json_get_text(spec->local_paths, spec->problem->source, "."));
    struct rebasing rebasing = {spec, base ? base : home};
    strings_add_all(into, &rebuild->options);
    /* A prelude finds its headers as if it stood in the kernel's file. */
    AUTO_FREE char *to_home = relative_path(rebasing.base, home);
    if (strstr(unit->prelude, "include") && strchr(unit->prelude, '"'))
        strings_adopt(into, xprintf("-I%s", to_home));
    for (size_t i = 0; i < unit->include_dirs.count; i++) {
        AUTO_FREE char *path = rebase(&rebasing, &(struct path_use){unit->include_dirs.items[i]});
        if (path)
            strings_adopt(into, xprintf("-I%s", path));
    }
    AUTO_JSON json_t *document = json_pack("{so}", "flags", strings_to_json(&rebuild->flags));
    paths_visit(document, rebase, &rebasing);
    strings_add_json(into, json_object_get(document, "flags"));
}

/* nvcc cuts a -D at its commas and passes it through a shell. It also reads cuda_runtime.h after
 * the options, where tuning defines the parameters after that header, which uses these names. */
static bool suits_nvcc_option(const struct plan_symbol *symbol) {
    static const char taken[] =
        "C F2 T U align alignment base bytes code config count data delta depth dim distance "
        "extent fill first flags format height index kind layer len length level limit mask max "
        "method min mode offset pad param pass pitch precision radix range rank scope second shift "
        "size start state stream sum type unit val value width wrap";
    bool is_letter = !symbol->name[1] && symbol->name[0] >= 'a';
    return !is_letter && !text_is_any(symbol->name, taken) && !strpbrk(symbol->text, ",\"'\\$`");
}

void rebuild_write_system_includes(const struct problem *problem, struct buf *into) {
    AUTO_STRINGS struct strings names = {0};
    strings_add_json(&names, json_object_get(problem->document, "external"));
    for (size_t i = 0; i < names.count; i++)
        buf_printf(into, "#if __has_include(<%1$s>)\n#include <%1$s>\n#endif\n", names.items[i]);
}

/* TUNECTL stays out: it tells a source that it is being tuned. */
void rebuild_add_symbols(const struct rebuild *rebuild, const struct plan_unit *unit,
                         struct strings *options, struct buf *preamble) {
    bool in_c = rebuild->plan->point.problem->language == LANGUAGE_C;
    if (rebuild->notes.headers_first)
        rebuild_write_system_includes(rebuild->plan->point.problem, preamble);
    for (const struct plan_symbol *symbol = unit->symbols;
         symbol < unit->symbols + unit->symbol_count; symbol++) {
        if (text_equal(symbol->name, "TUNECTL"))
            continue;
        if (symbol->as_constexpr || rebuild->notes.headers_first ||
            !(in_c || suits_nvcc_option(symbol)))
            plan_symbol_write(preamble, symbol, in_c);
        else
            strings_adopt(options,
                          xprintf("-D%s=%s", symbol->name, plan_symbol_text(symbol, in_c)));
    }
    buf_puts(preamble, unit->prelude);
}

void rebuild_note_gaps(const struct rebuild *rebuild, struct strings *notices) {
    AUTO_FREE char *notice =
        xprintf("the cache does not say what `native` meant on %s, so build there, or record it "
                "with `tunectl run --retune`",
                rebuild->pick->ranked->device.name);
    if (rebuild->lacks_processor)
        strings_add_once(notices, notice);
}
