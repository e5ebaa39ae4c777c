#include "cache/store/layout.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/problem/identity.h"

#include <stdio.h>
#include <string.h>

enum { HASH_DIGITS = 64, ENCODED_BYTES = 100 };
static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

static struct name encode(const char *text) {
    struct name name = {"_"};
    for (size_t i = 0; text[i] && i < ENCODED_BYTES; i++) {
        name.text[i] = '_';
        if (strchr(plain, text[i]) && (i || text[i] != '.'))
            name.text[i] = text[i];
    }
    return name;
}

static struct name encode_fields(const json_t *object, const char *first, const char *second) {
    AUTO_FREE char *text =
        xprintf("%s_%s", json_get_text(object, first, ""), json_get_text(object, second, ""));
    return encode(text);
}

static void extend(struct name *name, const char *text, int length) {
    size_t used = strlen(name->text);
    snprintf(name->text + used, sizeof name->text - used, "%.*s", length, text);
}

struct name name_of_device(const json_t *device) {
    return encode_fields(device, "kind", "name");
}

struct name name_of_toolchain(const json_t *toolchain) {
    return encode_fields(toolchain, "name", "version");
}

struct name name_of_kernel(const char *kernel) {
    struct name name = encode(kernel);
    extend(&name, "-", 1);
    return name;
}

struct name name_of_problem(const struct problem *problem) {
    AUTO_JSON json_t *identity = identity_problem(problem);
    struct name name = name_of_kernel(problem->name);
    struct digest hash = json_digest(identity);
    extend(&name, hash.hex, HASH_DIGITS);
    return name;
}

/* Records do not say which tag they have, so two tags must never share a name. */
struct name name_of_tag(const char *tag) {
    if (!tag || !*tag)
        tag = "default";
    struct name name = encode(tag);
    if (!text_equal(name.text, tag)) {
        struct digest digest = sha256_of(tag, strlen(tag));
        extend(&name, "-", 1);
        extend(&name, digest.hex, 12);
    }
    return name;
}

bool name_is_valid(const char *text) {
    size_t length = strspn(text, plain);
    return length && length <= MAX_NAME_BYTES && !text[length] && text[0] != '.';
}

bool name_is_segment(const char *text) {
    return strspn(text, "0123456789abcdef") == HASH_DIGITS &&
           text_equal(text + HASH_DIGITS, SEGMENT_SUFFIX);
}

int name_format(const char *text) {
    int64_t format = 0;
    bool numbered = text[0] == 'v' && text_to_int(text + 1, &format);
    return numbered && format > 0 && format < 1000000 ? (int)format : 0;
}

char *folder_of(const struct problem *problem, const json_t *device, const json_t *toolchain,
                const char *tag) {
    return xprintf(FORMAT_DIR "/%s/%s/%s/%s", name_of_device(device).text,
                   name_of_toolchain(toolchain).text, name_of_problem(problem).text,
                   name_of_tag(tag).text);
}

struct name folder_part(const char *folder, enum folder_part part) {
    for (unsigned skipped = 0; skipped < part && *folder; folder++)
        skipped += *folder == '/';
    struct name name = {""};
    extend(&name, folder, (int)MIN(strcspn(folder, "/"), MAX_NAME_BYTES));
    return name;
}

const char *problem_name_hash(const char *name) {
    const char *dash = strrchr(name, '-');
    return dash && digest_is_valid(dash + 1) ? dash + 1 : NULL;
}

static bool part_is_valid(enum folder_part part, const char *name) {
    return name_is_valid(name) && (part != PART_FORMAT || text_equal(name, FORMAT_DIR)) &&
           (part != PART_PROBLEM || problem_name_hash(name));
}

bool folder_is_valid(const char *folder) {
    size_t length = PART_COUNT - 1;
    for (enum folder_part part = 0; part < PART_COUNT; part++) {
        struct name name = folder_part(folder, part);
        if (!part_is_valid(part, name.text))
            return false;
        length += strlen(name.text);
    }
    return length == strlen(folder);
}

static bool part_is_wanted(const struct folder_filter *filter, enum folder_part part,
                           const char *name) {
    if (!part_is_valid(part, name))
        return false;
    return part != PART_PROBLEM || !filter->kernel ||
           (text_starts(name, filter->kernel) && digest_is_valid(name + strlen(filter->kernel)));
}

static bool walk(const char *root, const char *above, enum folder_part part,
                 const struct folder_filter *filter, struct strings *folders, struct error *err) {
    AUTO_FREE char *dir = path_join(root, above);
    if (!fs_is_dir(dir))
        return true;
    if (part == PART_COUNT) {
        strings_add(folders, above);
        return true;
    }
    const char *only = part == PART_PROBLEM ? filter->problem
                       : part == PART_TAG   ? filter->tag
                                            : NULL;
    AUTO_STRINGS struct strings names = {0};
    if (only)
        strings_add(&names, only);
    else if (!fs_list(dir, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = path_join(above, names.items[i]);
        if (part_is_wanted(filter, part, names.items[i]) &&
            !walk(root, below, part + 1, filter, folders, err))
            return false;
    }
    return true;
}

bool folders_list(const char *root, const struct folder_filter *filter, struct strings *folders,
                  struct error *err) {
    return walk(root, FORMAT_DIR, PART_DEVICE, filter, folders, err);
}

bool folder_list_segments(const char *root, const char *folder, struct strings *names,
                          struct error *err) {
    AUTO_FREE char *dir = xprintf("%s/%s/" SEGMENT_DIR, root, folder);
    AUTO_STRINGS struct strings all = {0};
    if (fs_is_dir(dir) && !fs_list(dir, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (name_is_segment(all.items[i]))
            strings_add(names, all.items[i]);
    return true;
}

char *segment_path(const char *root, const char *folder, const char *name) {
    return xprintf("%s/%s/" SEGMENT_DIR "/%s", root, folder, name);
}

bool format_check(const char *where, const char *name, struct error *err) {
    if (name_format(name) <= CACHE_FORMAT)
        return true;
    error_set(err, ERROR_SYSTEM,
              "'%s' holds the newer cache format '%s', and this tunectl reads only '" FORMAT_DIR
              "'",
              where, name);
    return error_hint(err, "upgrade tunectl");
}

bool formats_check(const char *root, struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(root, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!format_check(root, names.items[i], err))
            return false;
    return true;
}
